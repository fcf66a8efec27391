//! Reading users' files within a size limit, and writing files without losing what was there.

mod backup;
mod write;

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

pub use self::backup::take_backups;
pub use self::write::{create_with_backup, move_to_backup, write_atomic, write_with_backup};
use crate::InputError;

/// Settings, task, scene and robot files are a few kilobytes; anything past this is some other file.
const MAX_TEXT_BYTES: u64 = 4 << 20;
/// Detecting an encoding is slow from the first byte that is not ASCII, and a mesh may have a hundred megabytes more.
const DETECTION_BYTES: usize = 64 << 10;
/// chardetng takes its prior from a top-level domain. A few accents prove little, and are most often Windows-1252.
const WESTERN_DOMAIN: &[u8] = b"fr";

/// The folder of the native libraries, the Rerun viewer and Gymnasium's models.
///
/// A program from one of the archives has its own, in `lib/saccade` beside its `bin`. Any other uses [`user_folder`].
pub fn native_folder() -> PathBuf {
    let bundled = env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.join("lib/saccade")));
    bundled.filter(|folder| folder.is_dir()).unwrap_or_else(user_folder)
}

/// The per-user folder into which `scripts/setup` installs. `SACCADE_HOME` moves it.
pub fn user_folder() -> PathBuf {
    let default = || dirs::data_dir().unwrap_or_default().join("saccade");
    path_variable("SACCADE_HOME").unwrap_or_else(default).join("native")
}

/// An environment variable that holds a path, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The sorted entries of a folder whose names have one of these `endings`, in any letter case.
pub fn list(folder: &Path, endings: &[&str]) -> io::Result<Vec<PathBuf>> {
    let is_wanted = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        // macOS leaves a hidden `._name.jpg` beside each image.
        !name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending))
    };
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().filter(is_wanted).map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// `path` as the disk spells it. A file made on Windows or macOS may refer to another in any letter case.
pub fn in_any_case(path: &Path) -> PathBuf {
    let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), path.exists()) else {
        return path.to_owned();
    };
    let folder = in_any_case(folder);
    let entries = fs::read_dir(folder_of(&folder.join(name))).into_iter().flatten().flatten();
    let spelled = entries.map(|entry| entry.file_name()).filter(|other| other.eq_ignore_ascii_case(name)).min();
    folder.join(spelled.as_deref().unwrap_or(name))
}

/// The real path of an existing file, unless `..` or a link leads it out of `folder`.
pub fn confined(path: &Path, folder: &Path) -> Option<PathBuf> {
    let (path, folder) = (path.canonicalize().ok()?, folder.canonicalize().ok()?);
    path.starts_with(folder).then_some(path)
}

/// Reads a whole regular file of at most `max_bytes`.
pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>, InputError> {
    let fail = |cause: &dyn std::fmt::Display, remedy: &str| InputError::new(path.display(), cause, remedy);
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => fail(&"there is no such file", "check the path"),
        _ => fail(&format!("cannot be read: {error}"), "check the path and the file's permissions"),
    };
    // Checked before opening, because opening a pipe or a serial port can wait for ever.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(fail(&"is a folder or a device, not a file", "give the path of a file"));
    }
    if metadata.len() > max_bytes {
        let cause = format!("is {} bytes, and the limit is {} MiB", metadata.len(), max_bytes >> 20);
        return Err(fail(&cause, "check that this is the file you meant"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes)).map_err(unreadable)?;
    Ok(bytes)
}

/// Reads a text file of at most 4 MiB, with any line ending: UTF-8, UTF-16 with a byte-order mark, or a code page.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    decode_text(&read_bytes(path, MAX_TEXT_BYTES)?)
        .ok_or_else(|| InputError::new(path.display(), "is not a text file", "check the path, or save it as UTF-8"))
}

/// As [`read_text`] decodes a file. None if the bytes are not text.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_BYTES)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    let (text, _, malformed) = detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow).decode(bytes);
    // Some Windows tools end a file with Ctrl-Z or a NUL, and text pasted from a web page has no-break spaces.
    let text = text.trim_end_matches(['\u{1a}', '\0']).replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    (!malformed && !text.contains('\0')).then_some(text)
}

/// The folder that holds a file, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_way_of_saving_text_reads_the_same() {
        let clean = "name = \"café\"\nrate = 20\n";
        let utf16 = |to_bytes: fn(u16) -> [u8; 2], mark: &str| -> Vec<u8> {
            format!("{mark}{clean}").encode_utf16().flat_map(to_bytes).collect()
        };
        let saved: [Vec<u8>; 8] = [
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n").into(),
            clean.replace('\n', "\r").into(),
            clean.replace(' ', "\u{a0}").into(),
            format!("{clean}\u{1a}").into(),
            b"name = \"caf\xe9\"\nrate = 20\n".into(),
            utf16(u16::to_le_bytes, "\u{feff}"),
            utf16(u16::to_be_bytes, "\u{feff}"),
        ];
        for bytes in saved {
            assert_eq!(decode_text(&bytes).as_deref(), Some(clean), "{bytes:?}");
        }
        assert_eq!(decode_text(&utf16(u16::to_le_bytes, "")), None);
        assert_eq!(decode_text(b"\x89PNG\0\0\0\r"), None);
    }

    #[test]
    fn a_few_letters_in_a_code_page_are_read_in_it() {
        use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
        for (text, encoding) in [
            ("file = 'pièce.stl'", WINDOWS_1252),
            ("# 20 °C, 5 µm", WINDOWS_1252),
            ("name = 'камера слева'", WINDOWS_1251),
            ("# 左のカメラです", SHIFT_JIS),
        ] {
            assert_eq!(decode_text(&encoding.encode(text).0).as_deref(), Some(text));
        }
    }

    #[test]
    fn oversized_missing_and_special_files_are_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let big = folder.path().join("big.toml");
        File::create(&big).unwrap().set_len(MAX_TEXT_BYTES + 1).unwrap();
        for (path, cause) in [
            (big, "the limit is 4 MiB"),
            (folder.path().join("absent.toml"), "no such file"),
            (folder.path().to_owned(), "not a file"),
        ] {
            let message = read_text(&path).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(path.to_str().unwrap()), "{message}");
        }
    }
}
