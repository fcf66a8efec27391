//! Networks, their parameters and optimisers, the back ends that compute them, and the ONNX writer.
//!
//! A [`Network`] is a graph of [`Layer`]s, which every back end and the ONNX writer follow. There is one way to a
//! gradient: [`Network::forward`] gives the outputs, the caller's loss gives their gradient, and [`Pass::backward`]
//! takes that to the parameters and the input. [`Parameters`] are plain slices, whatever computes with them.

mod backend;
mod device;
mod kernels;
mod layer;
mod network;
pub mod onnx;
mod optimiser;
mod parameters;
mod shards;
mod specs;

pub use backend::{Input, Mode, Pass};
pub use device::Device;
pub use kernels::{multiply_adds, tanh};
pub use layer::{BatchRenorm, FrameGains, Layer, Sequential};
pub use network::{Network, Node};
pub use optimiser::{AdamConfig, Optimiser, OptimiserKind};
pub use parameters::{Gradient, Parameters};
pub use shards::{IMAGE_SHARD, VECTOR_SHARD, gather, mean_gradient, predict};
pub use specs::{Init, ParamId, ParamSpec, ParamSpecs};
