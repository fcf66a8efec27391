//! The way from a Rerun stream to a file or a viewer.

use std::error::Error;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use rerun::blueprint::{Blueprint, BlueprintActivation};
use rerun::log::ChunkBatcherConfig;
use rerun::sink::{GrpcSink, LogSink};
use rerun::{RecordingStream, RecordingStreamBuilder};

use crate::destination::Destination;
use crate::sink::Sink;

pub(crate) type WriteResult<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// How long the end of a run waits for a disk that has stalled, and for a viewer that has.
pub(crate) const DISK_PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const VIEWER_PATIENCE: Duration = Duration::from_secs(1);
/// Beyond this Rerun makes the writer wait, so that a slow disk fills our queue rather than memory.
const MAX_BYTES_IN_FLIGHT: u64 = 8 << 20;

pub(crate) struct Outlet {
    pub(crate) stream: RecordingStream,
    /// None for a viewer.
    file: Option<Sink>,
}

impl Outlet {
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

    /// Whether everything so far has been written.
    pub(crate) fn check(&self) -> WriteResult {
        Ok(self.file.iter().try_for_each(Sink::check)?)
    }

    pub(crate) fn finish(self) -> WriteResult {
        self.stream.flush_blocking()?;
        drop(self.stream);
        Ok(self.file.iter().try_for_each(Sink::finish)?)
    }
}

/// What a writing thread came to.
pub(crate) fn await_result(result: &Receiver<WriteResult>, patience: Duration) -> Result<(), String> {
    match result.recv_timeout(patience) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(RecvTimeoutError::Disconnected) => Err("the thread that was writing it crashed".to_owned()),
        Err(RecvTimeoutError::Timeout) => Err(format!("writing did not finish within {} s", patience.as_secs())),
    }
}
