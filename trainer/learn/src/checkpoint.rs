//! Checkpoints: an algorithm's tensors by name, and the rest of its state.

use std::path::Path;

use saccade_support::InputError;
use safetensors::Dtype;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::nn::to_vec;
use crate::tensor_file::{FileKind, Table, TensorFile};

pub(crate) const CHECKPOINT: FileKind = FileKind {
    format: 1,
    header_key: "saccade.checkpoint",
    max_bytes: 8 << 30,
    noun: "a saccade checkpoint",
    if_damaged: "copy it again from where it was made, or train anew",
    if_too_large: "train with fewer environments or a smaller estimator.memory",
};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    sdpg: T,
}

fn shape_of(tensor: &Tensor) -> Vec<usize> {
    tensor.size().into_iter().map(|side| side as usize).collect()
}

pub(crate) fn tables<'a>(tensors: &[(String, Tensor)]) -> Vec<Table<'a>> {
    tensors.iter().map(|(name, tensor)| (name.clone(), shape_of(tensor), to_vec(tensor).into())).collect()
}

pub(crate) fn save(path: &Path, state: &impl Serialize, tensors: &[(String, Tensor)]) -> Result<(), InputError> {
    CHECKPOINT.write(path, &Versioned { format: CHECKPOINT.format, sdpg: state }, &tables(tensors))
}

/// The file, and the part of its state that is not tensors.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<(TensorFile, T), InputError> {
    let file = CHECKPOINT.read(path)?;
    let Versioned { sdpg, .. } = file.header()?;
    Ok((file, sdpg))
}

/// Overwrites each tensor with the stored one of the same name.
pub(crate) fn restore(file: &TensorFile, tensors: Vec<(String, Tensor)>) -> Result<(), InputError> {
    let stored = file.tensors()?;
    for (name, mut tensor) in tensors {
        let view = stored.tensor(&name).map_err(|error| file.damaged(error))?;
        if view.dtype() != Dtype::F32 || view.shape() != shape_of(&tensor) {
            return Err(file.damaged(format!("`{name}` does not have the shape that its settings give")));
        }
        tensor.copy_(&Tensor::from_data_size(view.data(), &tensor.size(), Kind::Float));
    }
    Ok(())
}
