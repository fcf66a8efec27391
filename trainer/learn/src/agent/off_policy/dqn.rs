//! Deep Q-learning (Mnih et al., 2015).

use std::sync::Mutex;

use saccade_contract::Contract;
use tch::{Kind, Reduction};

use super::buffer::Sample;
use crate::agent::core::Core;
use crate::agent::network::{Builder, Eyes, Initialiser, Output, Policy};
use crate::agent::settings::Values;
use crate::nn::{self, Blueprint, Optimiser, Torch, Weights};

/// The policy's scores are the action values. None if the convolutions do not fit.
pub(super) fn describe(
    blueprint: &mut Blueprint,
    contract: &Contract,
    choices: usize,
    settings: &Values,
) -> Option<(Eyes, Policy)> {
    let eyes = Eyes::describe(&mut Builder::new(blueprint, "encoder", settings, Initialiser::Uniform), contract)?;
    let policy = Policy::describe(
        &mut Builder::new(blueprint, "policy", settings, Initialiser::Uniform),
        &eyes,
        choices,
        Output::Scores,
    );
    Some((eyes, policy))
}

/// Gives the loss.
pub(super) fn update(
    optimiser: &mut Optimiser,
    core: &mut Core,
    target: &Weights,
    sample: &Sample,
    learning_rate: f64,
) -> f64 {
    let (brain, target) = (&core.brain, Mutex::new(target.share()));
    let rows: Vec<usize> = (0..sample.rewards.len()).collect();
    let (loss, gradient) = nn::gradient(&core.weights, &optimiser.trained, &rows, core.shard(), |torch, rows| {
        let mut target = Torch::frozen(&target.lock().expect("no thread panics"));
        let (reached, seen) =
            (brain.eyes.look(&mut target, &sample.reached, rows), brain.eyes.look(torch, &sample.seen, rows));
        let best = brain.policy.outputs(&mut target, &reached, None).amax(1, false);
        let wanted = torch.column(&sample.rewards, rows) + torch.column(&sample.discounts, rows) * best;
        let taken = torch.rows(&sample.actions, 1, rows).to_kind(Kind::Int64);
        brain.policy.outputs(torch, &seen, None).gather(1, &taken, false).squeeze_dim(1).huber_loss(
            &wanted,
            Reduction::Mean,
            1.0,
        )
    });
    optimiser.step(&mut core.weights, gradient, learning_rate);
    loss
}
