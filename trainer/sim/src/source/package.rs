//! Robot models in other projects' Python packages, which are downloaded on first use and never embedded in a policy.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use saccade_support::{InputError, console, files};
use serde::Deserialize;

static PACKAGES: LazyLock<BTreeMap<String, Package>> =
    LazyLock::new(|| toml::from_str(include_str!("../../../../models/robots/packages.toml")).expect("a test reads it"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    version: String,
    /// Of its wheel.
    pub(super) sha256: String,
    pub(super) megabytes: u32,
    licence: String,
    folders: Vec<String>,
}

impl Package {
    /// For a scene written `NAME:PATH`: the package, its name and the path.
    pub(super) fn of_scene(scene: &str) -> Option<(&'static Self, &str, &str)> {
        let (name, path) = scene.split_once(':')?;
        Some((PACKAGES.get(name)?, name, path))
    }

    /// The folder of its files, into which they are downloaded unless they are there.
    pub(super) fn install(&self, name: &str) -> Result<PathBuf, InputError> {
        let (parent, Self { version, megabytes, licence, .. }) = (files::user_folder().join("models"), self);
        let folder = parent.join(format!("{name}-{version}"));
        if folder.is_dir() {
            return Ok(folder);
        }
        console::note(format_args!(
            "Downloading {name} {version} with pip, once, for a robot model: {megabytes} MB, licence {licence}."
        ));
        // Another process may have been quicker.
        self.download(name, &parent, &folder)
            .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
            .map_err(|error| {
                let remedy = "check the network and that `python3 -m pip` works, and try again";
                InputError::new(folder.display(), format!("{name} {version} could not be installed: {error}"), remedy)
            })?;
        Ok(folder)
    }

    /// `folder` appears whole or not at all.
    fn download(&self, name: &str, parent: &Path, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(parent)?;
        let scratch = tempfile::tempdir_in(parent)?;
        let [requirements, unpacked] = ["requirements.txt", "unpacked"].map(|name| scratch.path().join(name));
        fs::write(&requirements, format!("{name}=={} --hash=sha256:{}", self.version, self.sha256))?;
        let mut pip = Command::new("python3");
        // A wheel is only unpacked, so none of the package's code runs.
        pip.args([
            "-m",
            "pip",
            "download",
            "--quiet",
            "--disable-pip-version-check",
            "--no-deps",
            "--only-binary=:all:",
        ]);
        pip.args(["--ignore-requires-python", "--require-hashes", "--requirement"])
            .arg(&requirements)
            .arg("--dest")
            .arg(scratch.path());
        let status = pip.stdin(Stdio::null()).stdout(io::stderr()).status()?;
        let wheel = files::list(scratch.path(), &[".whl"])?.pop().filter(|_| status.success());
        let mut wheel =
            zip::ZipArchive::new(File::open(wheel.ok_or(io::Error::other(format!("pip ended with {status}")))?)?)?;
        for index in 0..wheel.len() {
            let mut entry = wheel.by_index(index)?;
            let is_licence = entry.name().contains(".dist-info/") && entry.name().contains("LICEN");
            let is_kept =
                entry.is_file() && (is_licence || self.folders.iter().any(|kept| entry.name().starts_with(kept)));
            let Some(file) = entry.enclosed_name().filter(|_| is_kept).map(|path| unpacked.join(path)) else {
                continue;
            };
            fs::create_dir_all(files::folder_of(&file))?;
            io::copy(&mut entry, &mut File::create(file)?)?;
        }
        fs::rename(unpacked, folder)
    }
}
