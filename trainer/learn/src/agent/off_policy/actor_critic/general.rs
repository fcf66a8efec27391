//! The critics' and the actor's gradients, for any networks and on any device.

use std::sync::Mutex;

use rand::SeedableRng;
use rand_pcg::Pcg32;
use tch::Tensor;

use super::critics::Critics;
use super::{Sums, Update};
use crate::agent::core::Core;
use crate::agent::network::{BatchMoments, Pass, Percept, Policy, Squashed};
use crate::agent::settings::{ActorKind, Consensus, Values};
use crate::nn::{self, Torch, Weights, to_vec};

pub(super) fn critics_gradient(
    core: &Core,
    critics: &Critics,
    target: &Weights,
    update: &Update,
) -> (Tensor, Vec<Sums>) {
    let Update { sample, settings, judges, .. } = update;
    let (brain, action_len, target) = (&core.brain, core.arena.actions.len(), Mutex::new(target.share()));
    let shard_loss = |torch: &mut Torch, rows: &[usize]| {
        let ((noise, mut rng), mut moments) = (chance(update, &brain.policy, torch, rows), BatchMoments::new(settings));
        let (mut present, mut target) =
            (torch.without_gradients(), Torch::frozen(&target.lock().expect("no thread panics")));
        let reached = brain.eyes.look(&mut present, &sample.reached, rows);
        let actor = if settings.actor == ActorKind::Deterministic { &mut target } else { &mut present };
        let (next_actions, drawn) = act(&brain.policy, actor, &reached, &noise, None, settings.actor);
        let next_input = critics.input(&mut target, &reached, &next_actions);
        let seen = brain.eyes.look(torch, &sample.seen, rows);
        let input = critics.input(torch, &seen, &torch.rows(&sample.actions, action_len, rows));

        let mut pass = Pass { rng: &mut rng, moments: Some(&mut moments) };
        let (values, next_values) = if settings.batch_norm && !settings.target_networks {
            // CrossQ: one pass, so that both halves are normalised by the same statistics.
            let halves = critics.values(torch, &Tensor::cat(&[input, next_input], 0), &mut pass).chunk(2, 1);
            (
                halves[0].shallow_clone(),
                halves[1].detach().index_select(0, &Tensor::from_slice(judges).to(noise.device())),
            )
        } else {
            let mut target = if judges.len() < settings.n_critics { target.only_members(judges) } else { target };
            (
                critics.values(torch, &input, &mut pass),
                critics.values(&mut target, &next_input, &mut Pass { rng: &mut rng, moments: None }),
            )
        };
        let log_probabilities = drawn.map_or(vec![0.0; rows.len()], |drawn| drawn.log_probabilities);
        let (sums, slopes) = update.critics_loss(rows, &to_vec(&values), &to_vec(&next_values), &log_probabilities);
        let features = seen.features.as_ref().map(to_vec).unwrap_or_default();
        (nn::with_slopes(&values, &slopes), Sums { features, moments: Some(moments), ..sums })
    };
    let (_, gradient, shards) =
        nn::gradient_and(&core.weights, &update.trained, &update.rows, shard(core, settings), shard_loss);
    (gradient, shards)
}

/// `features` are the encoders' for the whole sample, or else empty.
pub(super) fn actors_gradient(
    core: &Core,
    critics: &Critics,
    features: &[f32],
    update: &Update,
) -> (Tensor, Vec<Sums>) {
    let (Update { sample, settings, .. }, brain) = (update, &core.brain);
    let shard_loss = |torch: &mut Torch, rows: &[usize]| {
        let ((noise, mut rng), mut moments) = (chance(update, &brain.policy, torch, rows), BatchMoments::new(settings));
        let seen = if features.is_empty() {
            brain.eyes.look(torch, &sample.seen, rows)
        } else {
            brain.eyes.recall(torch, features, &sample.seen, rows)
        };
        let mut pass = Pass { rng: &mut rng, moments: Some(&mut moments) };
        let (actions, drawn) = act(&brain.policy, torch, &seen, &noise, Some(&mut pass), settings.actor);
        let mut judges =
            if settings.consensus == Consensus::First { torch.only_members(&[0]) } else { torch.without_gradients() };
        let input = critics.input(&mut judges, &seen, &actions);
        let values = critics.values(&mut judges, &input, &mut Pass { rng: &mut rng, moments: None });
        let log_probabilities = drawn.as_ref().map_or(&[][..], |drawn| &drawn.log_probabilities);
        let (sums, slopes) = update.actors_loss(rows, &to_vec(&values), log_probabilities);
        let mut stand_in = nn::with_slopes(&values, &slopes);
        if let Some(drawn) = drawn {
            stand_in += drawn.stand_in(update.entropy_weight / rows.len() as f32);
        }
        (stand_in, Sums { moments: Some(moments), ..sums })
    };
    let (_, gradient, shards) =
        nn::gradient_and(&core.weights, &update.trained, &update.rows, shard(core, settings), shard_loss);
    (gradient, shards)
}

/// A shard's noise, and the source of its dropout.
fn chance(update: &Update, policy: &Policy, torch: &Torch, rows: &[usize]) -> (Tensor, Pcg32) {
    let own = if update.noise.len() == policy.noise_len { &[0] } else { rows };
    (torch.rows(&update.noise, policy.noise_len, own), Pcg32::seed_from_u64(update.dropout_seed ^ rows[0] as u64))
}

/// Actions with noise, through which gradients flow, and how they were drawn if the actor is stochastic.
fn act(
    policy: &Policy,
    torch: &mut Torch,
    percept: &Percept<Tensor>,
    noise: &Tensor,
    pass: Option<&mut Pass>,
    kind: ActorKind,
) -> (Tensor, Option<Squashed>) {
    if kind == ActorKind::Stochastic {
        let drawn = Squashed::new(&policy.distribution(torch, percept, pass), noise);
        return (drawn.actions.shallow_clone(), Some(drawn));
    }
    let clean = policy.outputs(torch, percept, pass).tanh();
    // The gradient passes the clipping as if it were not there.
    (((&clean + noise).clamp(-1.0, 1.0) - &clean).detach() + clean, None)
}

/// Batch statistics need the whole batch on one thread.
fn shard(core: &Core, settings: &Values) -> usize {
    if settings.batch_norm { settings.batch_size } else { core.shard() }
}
