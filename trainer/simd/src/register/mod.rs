//! Numbers, masks and vectors. Comparing numbers gives a mask and a mask selects them, so they are one module.

mod lanes;
mod mask;
mod vector;

pub use lanes::Lanes;
pub use mask::Mask;
pub use vector::Vec3;
