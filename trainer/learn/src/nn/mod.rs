//! Networks as descriptions, which both libtorch and the ONNX writer follow, and what trains them.

mod actor;
mod device;
mod layers;
mod normaliser;
mod optimiser;
mod shards;
mod torch;
mod weights;

pub(crate) use actor::Actor;
pub use device::Device;
pub(crate) use layers::{Blueprint, Graph, Layer, NORM_EPSILON, Standardise};
pub(crate) use normaliser::Normaliser;
pub(crate) use optimiser::Optimiser;
pub(crate) use shards::{IMAGE_SHARD, VECTOR_SHARD, gradient, predict};
pub(crate) use torch::{Torch, to_vec};
pub(crate) use weights::{ParameterId, Weights};
