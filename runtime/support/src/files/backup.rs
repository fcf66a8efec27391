//! Keeps a file that is about to be replaced under a numbered name: `mine.onnx` as `mine.1.onnx`, then `mine.2.onnx`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::folder_of;

static UNREPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A message for each backup that any thread has made since the last call. A program shows them to its user.
pub fn take_backups() -> Vec<String> {
    std::mem::take(&mut UNREPORTED.lock().unwrap_or_else(PoisonError::into_inner))
}

/// `path` stays, so that it never goes missing before its successor is renamed over it.
pub(super) fn copy(path: &Path) -> io::Result<()> {
    numbered(path, |kept| match fs::hard_link(path, kept) {
        // FAT and some network file systems have no links.
        Err(error) if error.kind() != ErrorKind::AlreadyExists => claiming(kept, || {
            fs::copy(path, kept)?;
            File::open(kept)?.sync_all()
        }),
        linked => linked,
    })
}

pub(super) fn rename(path: &Path) -> io::Result<()> {
    numbered(path, |kept| claiming(kept, || fs::rename(path, kept)))
}

/// Only one of several processes can create a file, so none fills a name that another has taken.
fn claiming(name: &Path, fill: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    File::create_new(name)?;
    fill().inspect_err(|_| drop(fs::remove_file(name)))
}

/// Has `keep` try the numbers above the largest so far, so that the newest backup has the highest.
fn numbered(path: &Path, keep: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let siblings = fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
    let mut number = siblings.filter_map(|entry| number_in(entry.file_name(), path)).max().map_or(0, u64::from);
    loop {
        number += 1;
        let kept = with_number(path, number);
        match keep(&kept) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
            Ok(()) => {
                let message = format!("The earlier {} is kept as {}.", path.display(), kept.display());
                UNREPORTED.lock().unwrap_or_else(PoisonError::into_inner).push(message);
                return Ok(());
            }
        }
    }
}

/// The extension stays last, so that whatever opened the file opens its backup.
fn with_number(path: &Path, number: u64) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{number}"));
    path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]).for_each(|part| name.push(part));
    path.with_file_name(name)
}

fn number_in(name: OsString, original: &Path) -> Option<u32> {
    let is_its_backup = |&number: &u32| with_number(original, number.into()).file_name() == Some(&name);
    name.to_string_lossy().rsplit('.').take(2).filter_map(|part| part.parse().ok()).find(is_its_backup)
}
