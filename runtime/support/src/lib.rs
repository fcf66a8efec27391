//! What every other crate needs of files and messages: input errors, bounded reads, atomic writes and versioned documents.

pub mod document;
mod error;
pub mod escape;
pub mod files;
mod spelling;

pub use error::InputError;
