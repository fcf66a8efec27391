//! The robot's DDS types, with Unitree's names for their fields, and their CRC.

use crc::{CRC_32_MPEG_2, Crc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// How many of a message's twenty motors a Go2 has: FR, FL, RR and RL, each as hip, thigh and calf.
pub const MOTORS: usize = 12;
/// The position and speed that mean no target. They must never go with a gain.
const NO_TARGET: [f32; 2] = [2.146e9, 16_000.0];
/// The larger of the two C structs.
const MAX_STRUCT_BYTES: usize = 1180;
static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_MPEG_2);

/// A type that a topic carries.
pub trait Message: Serialize + DeserializeOwned + 'static {
    /// As discovery announces it.
    const TYPE_NAME: &str;
}

/// The CRC covers a message as C lays it out, with zeros for padding, and not the bytes that are sent.
trait CLayout {
    const ALIGN: usize;
    fn put(&self, out: &mut CStruct);
}

struct CStruct {
    bytes: [u8; MAX_STRUCT_BYTES],
    len: usize,
}

macro_rules! numbers {
    ($($kind:ty),*) => {$(
        impl CLayout for $kind {
            const ALIGN: usize = size_of::<Self>();

            fn put(&self, out: &mut CStruct) {
                let start = out.len.next_multiple_of(Self::ALIGN);
                out.len = start + size_of::<Self>();
                out.bytes[start..out.len].copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u8, u16, i16, u32, i32, f32);

impl<T: CLayout, const N: usize> CLayout for [T; N] {
    const ALIGN: usize = T::ALIGN;

    fn put(&self, out: &mut CStruct) {
        self.iter().for_each(|element| element.put(out));
    }
}

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[expect(missing_docs, reason = "they are Unitree's")]
        pub struct $name { $(pub $field: $kind),* }

        impl CLayout for $name {
            const ALIGN: usize = {
                let mut most = 1;
                $(if <$kind>::ALIGN > most { most = <$kind>::ALIGN })*
                most
            };

            fn put(&self, out: &mut CStruct) {
                out.len = out.len.next_multiple_of(Self::ALIGN);
                $(self.$field.put(out);)*
                out.len = out.len.next_multiple_of(Self::ALIGN);
            }
        }
    )*};
}

// The remote's 40 bytes are two rows, because serde has no array of over 32.
structs! {
    /// A motor's torque is `tau` + `kp` × (`q` − measured) + `kd` × (`dq` − measured), while `mode` is 1.
    MotorCmd { mode: u8, q: f32, dq: f32, tau: f32, kp: f32, kd: f32, reserve: [u32; 3] }
    /// For the battery.
    BmsCmd { off: u8, reserve: [u8; 3] }
    /// What `rt/lowcmd` carries.
    LowCmd {
        head: [u8; 2], level_flag: u8, frame_reserve: u8, sn: [u32; 2], version: [u32; 2], bandwidth: u16,
        motor_cmd: [MotorCmd; 20], bms_cmd: BmsCmd, wireless_remote: [[u8; 20]; 2], led: [u8; 12], fan: [u8; 2],
        gpio: u8, reserve: u32, crc: u32,
    }
    /// The quaternion is w, x, y, z.
    ImuState { quaternion: [f32; 4], gyroscope: [f32; 3], accelerometer: [f32; 3], rpy: [f32; 3], temperature: u8 }
    /// One motor's reading.
    MotorState {
        mode: u8, q: f32, dq: f32, ddq: f32, tau_est: f32, q_raw: f32, dq_raw: f32, ddq_raw: f32, temperature: u8,
        lost: u32, reserve: [u32; 2],
    }
    /// `soc` is the charge, in percent.
    BmsState {
        version_high: u8, version_low: u8, status: u8, soc: u8, current: i32, cycle: u16, bq_ntc: [u8; 2],
        mcu_ntc: [u8; 2], cell_vol: [u16; 15],
    }
    /// What `rt/lowstate` carries.
    LowState {
        head: [u8; 2], level_flag: u8, frame_reserve: u8, sn: [u32; 2], version: [u32; 2], bandwidth: u16,
        imu_state: ImuState, motor_state: [MotorState; 20], bms_state: BmsState, foot_force: [i16; 4],
        foot_force_est: [i16; 4], tick: u32, wireless_remote: [[u8; 20]; 2], bit_flag: u8, adc_reel: f32,
        temperature_ntc1: u8, temperature_ntc2: u8, power_v: f32, power_a: f32, fan_frequency: [u16; 4], reserve: u32,
        crc: u32,
    }
}

/// Of every little-endian word but the last, each fed with its top bit first.
fn checksum(message: &impl CLayout) -> u32 {
    let mut laid_out = CStruct { bytes: [0; MAX_STRUCT_BYTES], len: 0 };
    message.put(&mut laid_out);
    let covered = &mut laid_out.bytes[..laid_out.len - 4];
    covered.chunks_exact_mut(4).for_each(<[u8]>::reverse);
    CRC.checksum(covered)
}

impl MotorCmd {
    /// Driven, with no target and no gains.
    pub const IDLE: Self =
        Self { mode: 1, q: NO_TARGET[0], dq: NO_TARGET[1], tau: 0.0, kp: 0.0, kd: 0.0, reserve: [0; 3] };
}

impl LowCmd {
    /// Its topic.
    pub const TOPIC: &str = "rt/lowcmd";

    /// With its header and CRC. The slots that a Go2 has no motor for are idle.
    pub fn new(motors: [MotorCmd; MOTORS]) -> Self {
        let motor_cmd = std::array::from_fn(|slot| motors.get(slot).copied().unwrap_or(MotorCmd::IDLE));
        let command = Self { head: [0xfe, 0xef], level_flag: 0xff, motor_cmd, ..Self::default() };
        Self { crc: command.checksum(), ..command }
    }

    /// What `crc` should be.
    pub fn checksum(&self) -> u32 {
        checksum(self)
    }
}

impl LowState {
    /// Its topic.
    pub const TOPIC: &str = "rt/lowstate";

    /// What `crc` should be.
    pub fn checksum(&self) -> u32 {
        checksum(self)
    }
}

/// A call to one of the robot's services.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are Unitree's")]
pub struct Request {
    pub id: i64,
    pub api_id: i64,
    pub lease_id: i64,
    pub priority: i32,
    pub noreply: bool,
    pub parameter: String,
    pub binary: Vec<u8>,
}

/// The answer to the request with its `id`. A `status` of zero is success.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are Unitree's")]
pub struct Response {
    pub id: i64,
    pub api_id: i64,
    pub status: i32,
    pub data: String,
    pub binary: Vec<u8>,
}

impl Message for LowCmd {
    const TYPE_NAME: &str = "unitree_go::msg::dds_::LowCmd_";
}

impl Message for LowState {
    const TYPE_NAME: &str = "unitree_go::msg::dds_::LowState_";
}

impl Message for Request {
    const TYPE_NAME: &str = "unitree_api::msg::dds_::Request_";
}

impl Message for Response {
    const TYPE_NAME: &str = "unitree_api::msg::dds_::Response_";
}

#[cfg(test)]
mod tests {
    use super::*;

    fn struct_len(message: &impl CLayout) -> usize {
        let mut laid_out = CStruct { bytes: [0; MAX_STRUCT_BYTES], len: 0 };
        message.put(&mut laid_out);
        laid_out.len
    }

    #[test]
    fn the_structs_and_the_starting_commands_crc_are_the_makers() {
        assert_eq!([struct_len(&LowCmd::default()), struct_len(&LowState::default())], [812, 1180]);
        assert_eq!(LowCmd::new([MotorCmd::IDLE; MOTORS]).crc, 0x06e5_77cd);
    }
}
