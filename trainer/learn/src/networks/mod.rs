//! The networks that the algorithms share.

mod actor;
mod builder;
mod encoder;
mod gaussian;
mod gru;
mod speed;
mod symmetry;
mod temperature;

pub(crate) use self::gru::Gru;
pub(crate) use self::symmetry::Symmetry;
pub(crate) use actor::{Actor, Head, LogStd};
pub(crate) use builder::{Builder, Initialiser, Regularisation};
pub(crate) use encoder::Encoder;
pub(crate) use gaussian::{Gaussian, mean_std, normals};
pub use speed::EncoderSpeed;
pub(crate) use temperature::Temperature;
