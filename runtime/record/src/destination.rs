//! The file or viewer that receives a recording.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use re_uri::ProxyUri;
use saccade_support::{InputError, files};

use crate::sink::Output;

/// Where an [`EnvViewer`](crate::EnvViewer) or an [`ImageLog`](crate::ImageLog) goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ViewerTarget {
    /// An `.rrd` file.
    File(PathBuf),
    /// The host and port of a running viewer.
    Viewer(String),
}

impl ViewerTarget {
    /// Validates the target without modifying it.
    pub fn check(&self) -> Result<(), InputError> {
        match self {
            Self::File(path) => check_path(path),
            Self::Viewer(address) => Destination::viewer(address).map(drop),
        }
    }

    /// Creates a file, with a backup of one that is there. A viewer is not contacted yet.
    pub(crate) fn open(&self) -> Result<Destination, InputError> {
        self.check()?;
        match self {
            Self::File(path) => Destination::file(path).map_err(|error| unwritable(path, &error)),
            Self::Viewer(address) => Destination::viewer(address),
        }
    }
}

impl Display for ViewerTarget {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Viewer(address) => address.fmt(out),
        }
    }
}

pub(crate) enum Destination {
    Bytes(Output),
    Viewer(ProxyUri),
}

impl Destination {
    pub(crate) fn file(path: &Path) -> io::Result<Self> {
        Ok(Self::Bytes(Box::new(files::create_with_backup(path)?)))
    }

    pub(crate) fn viewer(address: &str) -> Result<Self, InputError> {
        let url = if address.contains("://") { address.to_owned() } else { format!("rerun+http://{address}/proxy") };
        let not_one = |error| unreachable_viewer(address, &format!("is not a viewer's address: {error}"));
        url.parse().map(Self::Viewer).map_err(not_one)
    }
}

/// Checks that a recording can be written to `path`, without modifying it.
pub(crate) fn check_path(path: &Path) -> Result<(), InputError> {
    // This also stops a typo from replacing a policy or a robot file.
    if path.extension().is_none_or(|extension| extension != "rrd") {
        return Err(InputError::new(path.display(), "is not a recording's name", "end the name with .rrd"));
    }
    probe(path).map_err(|error| unwritable(path, &error))
}

fn probe(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        // The earlier file will be renamed, which its folder must allow.
        Ok(existing) if existing.is_file() => {
            File::options().write(true).open(path)?;
            tempfile::tempfile_in(path.canonicalize()?.with_file_name(""))?.write_all(&[0])
        }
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
