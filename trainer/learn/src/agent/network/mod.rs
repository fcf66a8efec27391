//! The networks of the standard algorithms, as descriptions.

mod brain;
mod builder;
mod distribution;
mod eyes;
mod renorm;
mod stack;

pub(super) use brain::{Brain, Output, Policy};
pub(super) use builder::{Builder, Initialiser};
pub(super) use distribution::{Distribution, squashed};
pub(super) use eyes::{Eyes, Percept, Projection};
pub(super) use renorm::BatchMoments;
pub(super) use stack::{Pass, Stack};
