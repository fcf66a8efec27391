//! Networks as descriptions, which both libtorch and the ONNX writer follow, and what trains them.

mod blas;
mod dense;
mod device;
mod layers;
mod normaliser;
mod optimiser;
mod shards;
mod torch;
mod weights;

pub(crate) use dense::{Activations, Dense, Gradient, add_to};
pub use device::Device;
pub(crate) use layers::{
    Blueprint, Graph, Layer, NORM_EPSILON, RENORM_EPSILON, Renorm, Standardise, convolved, convolved_len,
};
pub(crate) use normaliser::Normaliser;
pub(crate) use optimiser::{Optimiser, Tuning};
pub(crate) use shards::{IMAGE_SHARD, VECTOR_SHARD, dense_gradient, gradient, gradient_and, predict};
pub(crate) use torch::{Torch, to_vec, with_slopes};
pub(crate) use weights::{Initial, ParameterId, Weights};
