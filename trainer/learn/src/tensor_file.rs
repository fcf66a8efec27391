//! Safetensors files of floats and bytes, with everything else as versioned JSON in the header.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use saccade_support::{InputError, document, files};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The safetensors format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Good files that are easily given by mistake, by their first bytes.
const OTHER_KINDS: [(&[u8], &str); 3] =
    [(b"RRF2", "a Rerun recording"), (b"PAR1", "a Parquet table"), (b"\x89HDF", "an HDF5 file")];

/// One of the formats that are stored this way.
pub(crate) struct FileKind {
    /// The newest version, which the JSON states as `format`.
    pub(crate) format: u32,
    /// The entry that holds the JSON. Any after the first are those of older formats.
    pub(crate) header_keys: &'static [&'static str],
    pub(crate) max_bytes: u64,
    /// What errors call it, and their remedies.
    pub(crate) noun: &'static str,
    pub(crate) if_damaged: &'static str,
    pub(crate) if_too_large: &'static str,
}

/// A tensor's name, shape and values.
pub(crate) type NamedTensor<'a> = (String, Vec<usize>, Values<'a>);

pub(crate) enum Values<'a> {
    Floats(&'a [f32]),
    Bytes(&'a [u8]),
}

pub(crate) fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number))
}

impl FileKind {
    /// Errors name `path`.
    pub(crate) fn encode(
        &self,
        path: &Path,
        header: &impl Serialize,
        tensors: &[NamedTensor],
    ) -> Result<Vec<u8>, InputError> {
        let encode = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let mut views = Vec::new();
            for (name, shape, values) in tensors {
                let (kind, bytes) = match *values {
                    Values::Floats(floats) => (Dtype::F32, bytemuck::cast_slice(floats)),
                    Values::Bytes(bytes) => (Dtype::U8, bytes),
                };
                views.push((name, TensorView::new(kind, shape.clone(), bytes)?));
            }
            let header = HashMap::from([(self.header_keys[0].to_owned(), serde_json::to_string(header)?)]);
            let bytes = safetensors::serialize(views, Some(header))?;
            if bytes.len() as u64 > self.max_bytes {
                return Err(format!("it would be over the {} MiB that can be read back", self.max_bytes >> 20).into());
            }
            Ok(bytes)
        };
        let unmade = |error| InputError::new(path.display(), format!("cannot be made: {error}"), self.if_too_large);
        encode().map_err(unmade)
    }

    /// Reads only the header, which is a small part of a large file.
    pub(crate) fn read_header<T: DeserializeOwned>(&self, path: &Path) -> Result<T, InputError> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(rename = "__metadata__")]
            entries: HashMap<String, String>,
        }
        let read = || -> Result<String, Box<dyn std::error::Error>> {
            let mut file = BufReader::new(path.is_file().then(|| File::open(path)).ok_or("no file")??);
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let json = file.take(u64::from_le_bytes(length).min(MAX_HEADER_BYTES));
            let Header { entries } = serde_json::from_reader(json)?;
            Ok(self.json_in(&entries).ok_or("its header is another kind's")?.clone())
        };
        document::parse_json(&read().map_err(|error| self.damaged(path, error))?, path.display(), self.format)
    }

    fn json_in<'a>(&self, entries: &'a HashMap<String, String>) -> Option<&'a String> {
        self.header_keys.iter().find_map(|key| entries.get(*key))
    }

    fn damaged(&self, path: &Path, cause: impl Display) -> InputError {
        InputError::new(path.display(), format!("is cut off, damaged or not {} ({cause})", self.noun), self.if_damaged)
    }

    pub(crate) fn read(&'static self, path: &Path) -> Result<TensorFile, InputError> {
        let bytes = files::read_bytes(path, self.max_bytes)?;
        if let Some((_, other)) = OTHER_KINDS.iter().find(|(start, _)| bytes.starts_with(start)) {
            return Err(InputError::new(path.display(), format!("is {other}, and not {}", self.noun), self.if_damaged));
        }
        Ok(TensorFile { kind: self, path: path.to_owned(), bytes })
    }
}

pub(crate) struct TensorFile {
    kind: &'static FileKind,
    pub(crate) path: PathBuf,
    bytes: Vec<u8>,
}

impl TensorFile {
    pub(crate) fn header<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let (_, header) = SafeTensors::read_metadata(&self.bytes).map_err(|error| self.damaged(error))?;
        let json = header.metadata().as_ref().and_then(|entries| self.kind.json_in(entries));
        let cause = format!("holds other tensors, and is not {}", self.kind.noun);
        let json = json.ok_or_else(|| InputError::new(self.path.display(), cause, self.kind.if_damaged))?;
        document::parse_json(json, self.path.display(), self.kind.format)
    }

    pub(crate) fn tensors(&self) -> Result<SafeTensors<'_>, InputError> {
        SafeTensors::deserialize(&self.bytes).map_err(|error| self.damaged(error))
    }

    pub(crate) fn damaged(&self, cause: impl Display) -> InputError {
        self.kind.damaged(&self.path, cause)
    }
}
