//! What an algorithm adds to an [`crate::Agent`].

use saccade_nn::{Optimiser, Parameters};
use saccade_support::InputError;

use crate::context::Context;
use crate::tensor_file::{Table, TensorFile};

/// Parameters, with the prefix that a checkpoint gives their names.
pub(crate) type Named<P> = Vec<(&'static str, P)>;

/// Collects experience and updates the actor. The agent keeps the budget, the history, checkpoints and export.
pub(crate) trait Learner: Send {
    /// Prepares a new run. One that resumes calls [`Learner::load`] instead.
    fn start(&mut self, context: &mut Context) -> Result<(), InputError>;

    /// One round of collection and updates, which it describes in `context.report`. `progress` is the share of the
    /// budget that has been spent.
    fn iterate(&mut self, context: &mut Context, progress: f64) -> Result<(), InputError>;

    /// Its own networks' parameters and its optimisers' states, all but `context.parameters`.
    fn parameters(&self) -> Named<&Parameters>;

    /// The same, in the same order.
    fn parameters_mut(&mut self) -> Named<&mut Parameters>;

    /// Those of its networks, so that the agent can count their skipped steps.
    fn optimisers(&mut self) -> Vec<&mut Optimiser>;

    /// The rest of its state: some as JSON, and any large tables.
    fn save(&self) -> (serde_json::Result<String>, Vec<Table<'_>>);

    /// Takes back what [`Learner::save`] gave. `context` has been restored already.
    fn load(&mut self, context: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError>;
}
