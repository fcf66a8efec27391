//! TensorBoard's event files: TFRecords that each hold one of TensorFlow's `Event` messages.

use std::path::Path;

use crc::{CRC_32_ISCSI, Crc};
use prost::Message;
use saccade_support::InputError;

use super::log::Log;
use super::unix_time;

const SESSION_START: i32 = 1;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub(crate) struct EventFile(Log);

impl EventFile {
    /// A new file, which tells TensorBoard to forget what a run that was killed had logged after `env_steps`.
    pub(crate) fn open(folder: &Path, env_steps: u64) -> Result<Self, InputError> {
        // TensorBoard reads a run's files in order of name.
        let name = format!("events.out.tfevents.{:.6}.saccade", unix_time());
        let mut file = Self(Log::open(folder.join(name))?);
        file.write(Event { file_version: Some("brain.Event:2".to_owned()), ..Event::default() })?;
        let session_log = Some(SessionLog { status: SESSION_START });
        file.write(Event { step: env_steps + 1, session_log, ..Event::default() })?;
        Ok(file)
    }

    pub(crate) fn add(&mut self, step: u64, scalars: &[(&str, f64)]) -> Result<(), InputError> {
        let values = scalars.iter().map(|&(tag, value)| Scalar { tag: tag.to_owned(), value: Some(value as f32) });
        self.write(Event { step, summary: Some(Summary { values: values.collect() }), ..Event::default() })
    }

    fn write(&mut self, event: Event) -> Result<(), InputError> {
        let message = Event { wall_time: unix_time(), ..event }.encode_to_vec();
        let length = (message.len() as u64).to_le_bytes();
        self.0.append(&[&length[..], &masked_crc(&length), &message, &masked_crc(&message)].concat())
    }
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    static CASTAGNOLI: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);
    CASTAGNOLI.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}
