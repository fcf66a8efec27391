//! The way from a Rerun stream to a file or a viewer.

use std::error::Error;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use rerun::blueprint::{Blueprint, BlueprintActivation};
use rerun::external::re_uri::ProxyUri;
use rerun::log::ChunkBatcherConfig;
use rerun::sink::{GrpcSink, LogSink};
use rerun::{RecordingStream, RecordingStreamBuilder};
use saccade_contract::InputError;

use crate::sink::{Output, Sink};

pub(crate) type WriteResult<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// How long the end of a run waits for a disk that has stalled, and for a viewer that has.
pub(crate) const DISK_PATIENCE: Duration = Duration::from_secs(10);
pub(crate) const VIEWER_PATIENCE: Duration = Duration::from_secs(1);
/// Beyond this Rerun makes the writer wait, so that a slow disk fills our queue rather than memory.
const MAX_BYTES_IN_FLIGHT: u64 = 8 << 20;

pub(crate) enum Destination {
    Bytes(Output),
    Viewer(ProxyUri),
}

impl Destination {
    pub(crate) fn file(path: &Path) -> io::Result<Self> {
        Ok(Self::Bytes(Box::new(File::create(path)?)))
    }

    pub(crate) fn viewer(address: &str) -> Result<Self, InputError> {
        let url = if address.contains("://") { address.to_owned() } else { format!("rerun+http://{address}/proxy") };
        let not_one = |error| unreachable_viewer(address, &format!("is not a viewer's address: {error}"));
        url.parse().map(Self::Viewer).map_err(not_one)
    }
}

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
        Err(_) => Err(format!("writing did not finish within {} s", patience.as_secs())),
    }
}

/// Whether a recording could be written to `path`, which is left as it was.
pub(crate) fn check_path(path: &Path) -> Result<(), InputError> {
    // This also keeps a slip on the command line from replacing a policy or a robot file.
    if path.extension().is_none_or(|extension| extension != "rrd") {
        return Err(InputError::new(path.display(), "is not a recording's name", "end the name with .rrd"));
    }
    probe(path).map_err(|error| unwritable(path, &error))
}

fn probe(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(existing) if existing.is_file() => File::options().write(true).open(path).map(drop),
        Ok(_) => Err(io::Error::other("it is a folder or a device")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let written = File::create_new(path)?.write_all(&[0]);
            fs::remove_file(path).and(written)
        }
        Err(error) => Err(error),
    }
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> InputError {
    let remedy = "choose a file in a folder that exists, that you can write to and that has free space";
    InputError::new(path.display(), format!("cannot be written: {error}"), remedy)
}

pub(crate) fn unreachable_viewer(address: &str, cause: &impl Display) -> InputError {
    InputError::new(address, cause.to_string(), "give a host and a port, such as 127.0.0.1:9876")
}
