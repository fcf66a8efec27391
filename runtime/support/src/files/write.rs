//! Writing files atomically, and without losing what was there.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{backup, folder_of};
use crate::InputError;

/// Writes a file that a user has named. A different one that is there gets [a backup](super::take_backups).
///
/// A link stays a link, and what it leads to is written. After a crash the file is either the old one or the new one.
pub fn write_with_backup(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    let write = || -> io::Result<()> {
        let path = &follow_link(path)?;
        let is_as_long = fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() == bytes.len() as u64);
        if is_as_long && fs::read(path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        let mut new = write_temporary(path, bytes)?;
        if !path.exists() {
            // Another process may get there first.
            let Err(refused) = new.persist_noclobber(path) else { return Ok(()) };
            new = refused.file;
        }
        if path.exists() {
            backup::copy(path)?;
        }
        Ok(new.persist(path).map(drop)?)
    };
    write().map_err(|error| unwritable(path, &error))
}

/// Replaces one of a program's own files, such as a checkpoint. For any that a user names, use [`write_with_backup`].
pub fn write_atomic(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    let written = write_temporary(path, bytes).and_then(|new| Ok(new.persist(path)?));
    written.map(drop).map_err(|error| unwritable(path, &error))
}

/// Creates a file that will grow, such as a recording. One that is there gets [a backup](super::take_backups).
pub fn create_with_backup(path: &Path) -> io::Result<File> {
    let path = &follow_link(path)?;
    let old = permissions_of(path)?;
    if old.is_some() {
        backup::rename(path)?;
    }
    let file = File::create_new(path)?;
    inherit(&file, old);
    Ok(file)
}

/// Renames a file as [a backup](super::take_backups), if it is there.
pub fn move_to_backup(path: &Path) -> Result<(), InputError> {
    let moved = permissions_of(path).and_then(|old| old.map_or(Ok(()), |_| backup::rename(path)));
    moved.map_err(|error| unwritable(path, &error))
}

fn follow_link(path: &Path) -> io::Result<PathBuf> {
    if !path.is_symlink() {
        return Ok(path.to_owned());
    }
    path.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::other("it is a link that leads nowhere"),
        _ => error,
    })
}

/// None if nothing is there.
fn permissions_of(path: &Path) -> io::Result<Option<fs::Permissions>> {
    match fs::metadata(path) {
        Ok(old) if !old.is_file() => Err(io::Error::other("it is a folder or a device")),
        old => Ok(old.ok().map(|old| old.permissions())),
    }
}

/// A robot file may be private for its camera's password. A file system with no permissions refuses, which is harmless.
fn inherit(file: &File, old: Option<fs::Permissions>) {
    old.into_iter().for_each(|permissions| drop(file.set_permissions(permissions)));
}

/// The whole new file, on the disk beside `path`, whose folder is created.
fn write_temporary(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let old = permissions_of(path)?;
    fs::create_dir_all(folder_of(path))?;
    // `File::create_new` honours the umask, where a temporary file would be private to its owner.
    let mut new = tempfile::Builder::new().make_in(folder_of(path), |path| File::create_new(path))?;
    inherit(new.as_file(), old);
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    Ok(new)
}

fn unwritable(path: &Path, error: &io::Error) -> InputError {
    let remedy = "choose a file in a folder that you can write to and that has free space";
    InputError::new(path.display(), format!("cannot be written: {error}"), remedy)
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn contents(folder: &Path) -> BTreeMap<String, String> {
        let read = |path: PathBuf| (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap());
        fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
    }

    #[track_caller]
    fn assert_holds(folder: &Path, files: &[(&str, &str)]) {
        assert_eq!(contents(folder), files.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect());
    }

    #[test]
    fn an_atomic_write_replaces_the_file_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/policy.onnx");
        write_atomic(&path, b"first").unwrap();
        write_atomic(&path, b"second").unwrap();
        assert_holds(path.parent().unwrap(), &[("policy.onnx", "second")]);
        assert!(write_atomic(folder.path(), b"not over a folder").is_err());
    }

    #[test]
    fn each_different_file_is_kept_and_the_newest_has_the_highest_number() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for text in ["one", "one", "two", "six"] {
            write_with_backup(&at("a.7.onnx"), text.as_bytes()).unwrap();
        }
        fs::remove_file(at("a.7.1.onnx")).unwrap();
        create_with_backup(&at("a.7.onnx")).unwrap().write_all(b"ten").unwrap();
        write_with_backup(&at("a"), b"bare").unwrap();
        (0..2).for_each(|_| move_to_backup(&at("a")).unwrap());
        let files = [("a.7.2.onnx", "two"), ("a.7.3.onnx", "six"), ("a.7.onnx", "ten"), ("a.1", "bare")];
        assert_holds(folder.path(), &files);
        let message = format!("The earlier {} is kept as {}.", at("a").display(), at("a.1").display());
        assert!(backup::take_backups().contains(&message));
    }

    #[test]
    fn a_link_stays_a_link_and_a_private_file_stays_private() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link] = ["real.toml", "link.toml"].map(|name| folder.path().join(name));
        symlink(&real, &link).unwrap();
        assert!(write_with_backup(&link, b"new").unwrap_err().to_string().contains("leads nowhere"));
        fs::write(&real, "old").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
        write_with_backup(&link, b"new").unwrap();
        create_with_backup(&link).unwrap();
        let files = [("link.toml", ""), ("real.toml", ""), ("real.1.toml", "old"), ("real.2.toml", "new")];
        assert_holds(folder.path(), &files);
        assert!(link.is_symlink());
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn backups_made_at_once_never_share_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("a.txt");
        fs::write(path, "old").unwrap();
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| backup::copy(path).unwrap()))));
        let names: BTreeSet<_> = (1..=8).map(|number| format!("a.{number}.txt")).chain(["a.txt".to_owned()]).collect();
        assert_eq!(contents(folder.path()).into_keys().collect::<BTreeSet<_>>(), names);
    }
}
