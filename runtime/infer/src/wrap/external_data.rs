//! Folds weights that an exporter wrote beside a model into the model itself.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use prost::Message as _;
use saccade_contract::PolicyFile;
use saccade_contract::onnx::Entry;
use saccade_support::{InputError, files};

use crate::protobuf::{self, DAMAGED, EXTERNAL_DATA, MAX_DEPTH, Message, TOO_DEEP};

/// Of `TensorProto`.
const RAW_DATA: usize = 9;
const DATA_LOCATION: usize = 14;

/// `model` is the contents of the file `path`.
pub(super) fn fold(model: &[u8], path: &Path) -> Result<Vec<u8>, InputError> {
    let room = PolicyFile::MAX_BYTES.saturating_sub(model.len() as u64);
    Folder { path, files: HashMap::new(), room_to_read: room, room_to_write: room }.message(model, Message::Model, 0)
}

struct Folder<'a> {
    path: &'a Path,
    files: HashMap<PathBuf, Vec<u8>>,
    room_to_read: u64,
    room_to_write: u64,
}

impl Folder<'_> {
    fn message(&mut self, bytes: &[u8], message: Message, depth: usize) -> Result<Vec<u8>, InputError> {
        if depth > MAX_DEPTH {
            return Err(self.damaged(TOO_DEEP));
        }
        let (mut folded, mut entries) = (Vec::with_capacity(bytes.len()), HashMap::new());
        for field in protobuf::fields(bytes) {
            let field = field.map_err(|cause| self.damaged(cause))?;
            match (message, field.number, message.child(field.number)) {
                (Message::Tensor, EXTERNAL_DATA, _) => {
                    let Entry { key, value } = Entry::decode(field.contents).map_err(|_| self.damaged(DAMAGED))?;
                    entries.insert(key, value);
                }
                (Message::Tensor, DATA_LOCATION, _) => {}
                (_, number, Some(child)) => {
                    protobuf::push_field(&mut folded, number, &self.message(field.contents, child, depth + 1)?);
                }
                _ => folded.extend(field.encoded),
            }
        }
        if !entries.is_empty() {
            protobuf::push_field(&mut folded, RAW_DATA, self.weights(&entries)?);
        }
        Ok(folded)
    }

    fn weights(&mut self, entries: &HashMap<String, String>) -> Result<&[u8], InputError> {
        let file = self.locate(entries.get("location").ok_or_else(|| self.damaged(DAMAGED))?)?;
        let number = |key: &str| entries.get(key).map(|text| text.parse::<usize>()).transpose();
        let (Ok(offset), Ok(length)) = (number("offset"), number("length")) else { return Err(self.damaged(DAMAGED)) };
        let too_large = || {
            let cause = format!("is over the limit of {} MiB with its weights", PolicyFile::MAX_BYTES >> 20);
            InputError::new(self.path.display(), cause, "export a smaller network")
        };
        if !self.files.contains_key(&file) {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            self.room_to_read = self.room_to_read.checked_sub(size).ok_or_else(too_large)?;
            self.files.insert(file.clone(), files::read_bytes(&file, PolicyFile::MAX_BYTES)?);
        }
        let rest = self.files[&file].get(offset.unwrap_or(0)..);
        let weights = rest.and_then(|rest| rest.get(..length.unwrap_or(rest.len()))).ok_or_else(|| {
            let cause = format!("is too short for the weights of {}", self.path.display());
            InputError::new(file.display(), cause, "copy both files again, from the same export")
        })?;
        self.room_to_write = self.room_to_write.checked_sub(weights.len() as u64).ok_or_else(too_large)?;
        Ok(weights)
    }

    fn locate(&self, location: &str) -> Result<PathBuf, InputError> {
        let outside = || {
            let cause = format!("keeps weights in {location:?}, which is outside its folder");
            InputError::new(self.path.display(), cause, "export it again, with its weights inside it or beside it")
        };
        let (folder, relative) = (files::folder_of(self.path), PathBuf::from(location.replace('\\', "/")));
        if !relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        let file = files::in_any_case(&folder.join(relative));
        if !file.exists() {
            let cause = format!("there is no such file, and {} keeps its weights in it", self.path.display());
            return Err(InputError::new(file.display(), cause, "copy it from where the model was exported"));
        }
        files::confined(&file, folder).ok_or_else(outside)
    }

    fn damaged(&self, cause: &str) -> InputError {
        InputError::new(self.path.display(), cause, "copy or export it again")
    }
}
