//! Safetensors files of float32 tensors, with everything else as versioned JSON in the header.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use saccade_contract::{InputError, document, files};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One of the formats that are stored this way.
pub(crate) struct FileKind {
    /// The newest version, which the JSON states as `format`.
    pub(crate) format: u32,
    pub(crate) header_key: &'static str,
    pub(crate) max_bytes: u64,
    /// What errors call it, and their remedies.
    pub(crate) noun: &'static str,
    pub(crate) if_damaged: &'static str,
    pub(crate) if_too_large: &'static str,
}

/// A tensor's name, shape and values.
pub(crate) type Table = (String, Vec<usize>, Vec<f32>);

impl FileKind {
    pub(crate) fn write(&self, path: &Path, header: &impl Serialize, tables: &[Table]) -> Result<(), InputError> {
        let encode = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let mut views = Vec::new();
            for (name, shape, values) in tables {
                views.push((name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?));
            }
            let header = HashMap::from([(self.header_key.to_owned(), serde_json::to_string(header)?)]);
            Ok(safetensors::serialize(views, Some(header))?)
        };
        let unmade = |error| InputError::new(path.display(), format!("cannot be made: {error}"), self.if_too_large);
        files::write_atomic(path, &encode().map_err(unmade)?)
    }

    pub(crate) fn read(&'static self, path: &Path) -> Result<TensorFile, InputError> {
        Ok(TensorFile { kind: self, path: path.to_owned(), bytes: files::read_bytes(path, self.max_bytes)? })
    }
}

pub(crate) struct TensorFile {
    kind: &'static FileKind,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl TensorFile {
    pub(crate) fn header<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let (_, header) = SafeTensors::read_metadata(&self.bytes).map_err(|error| self.damaged(error))?;
        let json = header.metadata().as_ref().and_then(|entries| entries.get(self.kind.header_key));
        let json = json.ok_or_else(|| self.damaged(format!("its header has no `{}`", self.kind.header_key)))?;
        document::parse_json(json, self.path.display(), self.kind.format)
    }

    pub(crate) fn tensors(&self) -> Result<SafeTensors<'_>, InputError> {
        SafeTensors::deserialize(&self.bytes).map_err(|error| self.damaged(error))
    }

    pub(crate) fn damaged(&self, cause: impl Display) -> InputError {
        let cause = format!("is cut off, damaged or not {} ({cause})", self.kind.noun);
        InputError::new(self.path.display(), cause, self.kind.if_damaged)
    }
}
