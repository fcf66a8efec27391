//! Numbers, vectors and rotations with one value in each SIMD lane, for every instruction set that `pulp` knows.
//!
//! Everything here must inline into a function that `pulp` compiles for the instruction set, such as the body of
//! [`vectorize!`]. A closure that is not inlined into one calls each instruction as a function.
//!
//! Every operation is correctly rounded or built from such, and a multiplication is fused only where the source says
//! so. All instruction sets therefore give the same numbers, provided that `min` and `max` see no NaN.

mod register;
mod rotation;
mod trigonometry;

pub use pulp::{Arch, Simd};
pub use register::{Lanes, Mask, Vec3};
pub use rotation::{Mat3, Quat};

/// For [`vectorize!`]. The bound makes the closure an `FnOnce`. Any other kind is called through a shim, which is not
/// compiled for the instruction set.
#[doc(hidden)]
#[inline(always)]
pub fn vectorize_once<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

/// Evaluates `body` in a function that is compiled for the instruction set of `simd`.
#[macro_export]
macro_rules! vectorize {
    ($simd:expr, $body:expr) => {
        $crate::vectorize_once(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
