//! Runs a policy file with ONNX Runtime.
//!
//! ONNX Runtime is loaded when the first [`Policy`] is made: from `ORT_DYLIB_PATH` if that is set, and otherwise from
//! [`saccade_support::files::native_folder`].

mod graph;
mod library;
mod policy;
mod protobuf;
mod screening;
mod wrap;

pub use graph::InferenceError;
pub use policy::Policy;
pub use wrap::{Wrapped, adapt, wrap};
