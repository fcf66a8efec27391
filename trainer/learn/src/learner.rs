//! What an algorithm adds to an [`crate::Agent`].

use saccade_nn::{Optimiser, Parameters};
use saccade_support::InputError;

use crate::context::Context;
use crate::dataset::RealExample;
use crate::networks::Actor;
use crate::tensor_file::{NamedTensor, TensorFile};

/// Parameters, with the prefix that a checkpoint gives their names.
pub(crate) type Named<P> = Vec<(&'static str, P)>;

/// A new learner, after the actor and the parameters that go into its [`Context`].
pub(crate) type Built<L = dyn Learner> = (Actor, Parameters, Box<L>);

/// Collects experience and updates the actor. The agent keeps the budget, the history, checkpoints and export.
pub(crate) trait Learner: Send {
    /// Prepares a new run. One that resumes calls [`Learner::load`] instead.
    fn start(&mut self, context: &mut Context) -> Result<(), InputError>;

    /// One round of collection and updates, which it describes in `context.report`.
    fn iterate(&mut self, context: &mut Context) -> Result<(), InputError>;

    /// Brings its copies of `context.parameters` up to date, after those were replaced.
    fn sync_targets(&mut self, _: &Context) {}

    /// False if it has no state estimator that they fit.
    fn add_real_examples(&mut self, _: &[RealExample]) -> bool {
        false
    }

    /// Its own networks' parameters and its optimisers' states, all but `context.parameters`.
    fn parameters(&self) -> Named<&Parameters>;

    /// The same, in the same order.
    fn parameters_mut(&mut self) -> Named<&mut Parameters>;

    /// Those of its networks, so that the agent can count their skipped steps.
    fn optimisers(&mut self) -> Vec<&mut Optimiser>;

    /// The rest of its state: some as JSON, and any large tensors.
    fn save(&self) -> (serde_json::Result<String>, Vec<NamedTensor<'_>>);

    /// Takes back what [`Learner::save`] gave. `context` has been restored already.
    fn load(&mut self, context: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError>;
}
