//! The networks of the standard algorithms, as descriptions.

mod brain;
mod builder;
mod distribution;
mod eyes;
mod renorm;
mod stack;

pub(super) use brain::{Brain, LOG_STD_RANGE, Output, Policy};
pub(super) use builder::{Builder, Initialiser};
pub(super) use distribution::{Distribution, Squashed, squashed_log_density};
pub(super) use eyes::{Eyes, Percept, Projection};
pub(super) use renorm::BatchMoments;
pub(super) use stack::{Pass, Stack};
