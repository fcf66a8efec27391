//! The Python subprocess that runs Optuna and the Weights & Biases client, and their installation.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use saccade_support::{InputError, files};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::escape::redact_passwords;
use crate::output::{Summary, say};

const SOURCE: &str = include_str!("../bridge/bridge.py");
const REQUIREMENTS: &str = include_str!("../bridge/requirements.txt");
const PYTHON: &str = "python3";

/// `saccade-lab bridge`.
pub(crate) fn run() -> Result<Summary, InputError> {
    let folder = install()?.to_string_lossy().into_owned();
    let text = format!("Optuna and the Weights & Biases client are in {folder}");
    Ok(Summary { json: json!({ "folder": folder }), text })
}

/// Installs the packages for this user, unless they are there already. Returns their folder.
fn install() -> Result<PathBuf, InputError> {
    let no_python =
        |error| InputError::new(PYTHON, format!("does not start: {error}"), "install Python 3.10 or later, with pip");
    let version = Command::new(PYTHON).arg("--version").output().map_err(no_python)?.stdout;
    let wanted = [&version, REQUIREMENTS.as_bytes()].concat();
    let folder = files::user_folder().join("bridge");
    let (script, marker) = (folder.join("bridge.py"), folder.join(".installed"));
    let contains = |file: &Path, bytes: &[u8]| fs::read(file).is_ok_and(|held| held == bytes);
    if !contains(&marker, &wanted) {
        let failed = |error| {
            let remedy = "check the network and that `python3 -m pip` works, then run `saccade-lab bridge`";
            InputError::new(folder.display(), format!("the Python packages could not be installed: {error}"), remedy)
        };
        let _lock = lock(&folder).map_err(failed)?;
        if !contains(&marker, &wanted) {
            download(&folder).map_err(failed)?;
            files::write_atomic(&marker, &wanted)?;
        }
    }
    if !contains(&script, SOURCE.as_bytes()) {
        files::write_atomic(&script, SOURCE.as_bytes())?;
    }
    Ok(folder)
}

/// Several processes may find the packages missing at once.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.with_extension("lock"))?;
    lock.lock().map(|()| lock)
}

fn download(folder: &Path) -> io::Result<()> {
    say!("Installing Optuna and the Weights & Biases client with pip, once, into {}", folder.display());
    fs::remove_dir_all(folder)?;
    let mut pip = Command::new(PYTHON);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-warn-conflicts", "--target"]);
    pip.arg(folder).args(REQUIREMENTS.lines()).env("PIP_ROOT_USER_ACTION", "ignore");
    let status = pip.stdin(Stdio::null()).stdout(io::stderr()).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("pip ended with {status}"))) }
}

pub(crate) struct Bridge {
    process: Child,
    responses: BufReader<ChildStdout>,
    subject: String,
    remedy: &'static str,
}

impl Bridge {
    /// Its errors name `subject` and suggest `remedy`.
    pub(crate) fn start(subject: &str, remedy: &'static str) -> Result<Self, InputError> {
        let mut command = Command::new(PYTHON);
        // Python finds packages beside its script first. In its own process group it survives Ctrl-C to clean up.
        command.arg(install()?.join("bridge.py")).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().map_err(|error| InputError::new(PYTHON, error, "install Python 3"))?;
        let responses = BufReader::new(process.stdout.take().expect("it was piped"));
        Ok(Self { process, responses, subject: redact_passwords(subject), remedy })
    }

    /// Calls a method of the script's `Bridge`.
    pub(crate) fn call<T: DeserializeOwned>(&mut self, method: &str, arguments: Value) -> Result<T, InputError> {
        let mut exchange = || -> io::Result<Result<T, String>> {
            let request = format!("{}\n", json!([method, arguments]));
            self.process.stdin.as_mut().expect("it was piped").write_all(request.as_bytes())?;
            let mut response = String::new();
            self.responses.read_line(&mut response)?;
            Ok(serde_json::from_str(&response)?)
        };
        let response = exchange().unwrap_or_else(|error| Err(format!("the Python process gave no answer ({error})")));
        response
            .map_err(|cause| InputError::new(&self.subject, redact_passwords(cause.trim_end_matches('.')), self.remedy))
    }
}

impl Drop for Bridge {
    /// Waiting closes its standard input, on which it exits.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
