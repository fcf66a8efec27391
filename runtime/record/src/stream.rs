//! A Rerun stream to a file or a viewer, and the thread that writes to it.

use std::error::Error;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use re_sdk::blueprint::{Blueprint, BlueprintActivation};
use re_sdk::log::ChunkBatcherConfig;
use re_sdk::sink::{GrpcSink, LogSink};
use re_sdk::{RecordingStream, RecordingStreamBuilder};

use crate::destination::Destination;
use crate::sink::Sink;

pub(crate) type WriteResult<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// How long the end of a run waits for a stalled disk, and for a stalled viewer.
pub(crate) const DISK_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const VIEWER_TIMEOUT: Duration = Duration::from_secs(1);
/// Beyond this Rerun blocks the writer, so that a slow disk fills our queue rather than memory.
const MAX_BYTES_IN_FLIGHT: u64 = 8 << 20;

pub(crate) struct RerunStream {
    pub(crate) stream: RecordingStream,
    /// None for a viewer.
    file: Option<Sink>,
}

impl RerunStream {
    pub(crate) fn open(application: &'static str, destination: Destination, layout: &Blueprint) -> WriteResult<Self> {
        let (sink, file): (Box<dyn LogSink>, _) = match destination {
            Destination::Bytes(output) => {
                let file = Sink::new(output)?;
                (Box::new(file.clone()), Some(file))
            }
            Destination::Viewer(address) => (Box::new(GrpcSink::new(address)), None),
        };
        let batching = ChunkBatcherConfig { max_bytes_in_flight: MAX_BYTES_IN_FLIGHT, ..ChunkBatcherConfig::DEFAULT };
        let (_, store, properties, _, hooks, _) = RecordingStreamBuilder::new(application).into_args();
        let stream = RecordingStream::new(store, properties, Some(batching), hooks, sink)?;
        stream.set_log_time_enabled(false);
        stream.set_log_tick_enabled(false);
        layout.send(&stream, BlueprintActivation::default())?;
        Ok(Self { stream, file })
    }

    /// Returns the first write error so far.
    pub(crate) fn check(&self) -> WriteResult {
        Ok(self.file.iter().try_for_each(Sink::check)?)
    }

    pub(crate) fn finish(self) -> WriteResult {
        self.stream.flush_blocking()?;
        drop(self.stream);
        Ok(self.file.iter().try_for_each(Sink::finish)?)
    }
}

/// A thread that is joined with a timeout, so that a stalled disk or viewer cannot hang the program.
pub(crate) struct WriterThread {
    result: Receiver<WriteResult>,
    pub(crate) timeout: Duration,
}

impl WriterThread {
    pub(crate) fn spawn(timeout: Duration, write: impl FnOnce() -> WriteResult + Send + 'static) -> io::Result<Self> {
        let (report, result) = mpsc::sync_channel(1);
        thread::Builder::new().name("recorder".to_owned()).spawn(move || report.send(write()).ok())?;
        Ok(Self { result, timeout })
    }

    pub(crate) fn join(self) -> Result<(), String> {
        let seconds = self.timeout.as_secs();
        match self.result.recv_timeout(self.timeout) {
            Ok(result) => result.map_err(|error| error.to_string()),
            Err(RecvTimeoutError::Disconnected) => Err("the thread that was writing it crashed".to_owned()),
            Err(RecvTimeoutError::Timeout) => Err(format!("writing did not finish within {seconds} s")),
        }
    }
}
