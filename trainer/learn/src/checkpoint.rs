//! Checkpoints: an algorithm's tensors by name, and the rest of its state.

use std::path::Path;

use saccade_nn::Parameters;
use saccade_support::InputError;
use safetensors::Dtype;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::tensor_file::{Cells, FileKind, Table, TensorFile, floats};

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

pub(crate) fn tables<'a>(sets: &[(&str, &'a Parameters)]) -> Vec<Table<'a>> {
    let of_set = |&(prefix, parameters): &(&str, &'a Parameters)| {
        let specs = parameters.specs().iter().enumerate();
        Vec::from_iter(specs.map(|(id, spec)| {
            (format!("{prefix}.{}", spec.name), spec.shape.clone(), Cells::Floats(parameters.get(id).into()))
        }))
    };
    sets.iter().flat_map(of_set).collect()
}

pub(crate) fn save(path: &Path, state: &impl Serialize, tensors: &[(&str, &Parameters)]) -> Result<(), InputError> {
    CHECKPOINT.write(path, &Versioned { format: CHECKPOINT.format, sdpg: state }, &tables(tensors))
}

/// The file, and the part of its state that is not tensors.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<(TensorFile, T), InputError> {
    let file = CHECKPOINT.read(path)?;
    let Versioned { sdpg, .. } = file.header()?;
    Ok((file, sdpg))
}

/// Overwrites each tensor with the stored one of the same name.
pub(crate) fn restore(file: &TensorFile, sets: Vec<(&str, &mut Parameters)>) -> Result<(), InputError> {
    let stored = file.tensors()?;
    for (prefix, parameters) in sets {
        for (id, spec) in parameters.specs().clone().iter().enumerate() {
            let name = format!("{prefix}.{}", spec.name);
            let view = stored.tensor(&name).map_err(|error| file.damaged(error))?;
            if view.dtype() != Dtype::F32 || view.shape() != spec.shape {
                return Err(file.damaged(format!("`{name}` does not have the shape that its settings give")));
            }
            parameters.get_mut(id).iter_mut().zip(floats(view.data())).for_each(|(value, stored)| *value = stored);
        }
    }
    Ok(())
}
