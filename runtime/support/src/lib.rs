//! Plumbing for every other crate: input errors, bounded reads, atomic writes, versioned documents and console output.

pub mod console;
pub mod document;
mod error;
pub mod escape;
pub mod files;
pub mod jpeg;
pub mod npz;
pub mod process;

pub use error::InputError;
