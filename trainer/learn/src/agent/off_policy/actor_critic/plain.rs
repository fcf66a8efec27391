//! The gradients of `general`, without libtorch's autograd, for networks of linear layers and ReLU that learn from state.

use tch::Tensor;

use super::critics::Critics;
use super::{Sums, Update};
use crate::agent::core::Core;
use crate::agent::network::{LOG_STD_RANGE, squashed_log_density};
use crate::agent::settings::{ActorKind, Consensus, Values};
use crate::nn::{self, Activations, Dense, Gradient, Weights, add_to};

pub(super) struct Plain {
    trunk: Dense,
    /// For the means and, if the actor is stochastic, the log deviations.
    heads: Vec<Dense>,
    critics: Vec<Dense>,
    state_len: usize,
    action_len: usize,
}

/// The actor's pass over some rows.
struct Acted {
    hidden: Activations,
    heads: Vec<Activations>,
    actions: Vec<f32>,
    log_probabilities: Vec<f32>,
}

impl Plain {
    /// None if the networks are not that plain.
    pub(super) fn new(core: &Core, critics: &Critics, settings: &Values) -> Option<Self> {
        let (trunk, heads) = core.brain.policy.layers().filter(|_| core.arena.contract.cameras.is_empty())?;
        let of_critics = critics.layers()?;
        let member = |member| Dense::new(&of_critics, &core.weights, member);
        Some(Self {
            trunk: Dense::new(&trunk, &core.weights, 0)?,
            heads: heads.into_iter().map(|head| Dense::new(&[head], &core.weights, 0)).collect::<Option<_>>()?,
            critics: (0..settings.n_critics).map(member).collect::<Option<_>>()?,
            state_len: core.arena.contract.state_len(),
            action_len: core.arena.actions.len(),
        })
    }

    pub(super) fn critics_gradient(&self, core: &Core, target: &Weights, update: &Update) -> (Tensor, Vec<Sums>) {
        let (Update { sample, settings, judges, .. }, [weights, target]) =
            (update, [&core.weights, target].map(Weights::numbers));
        nn::dense_gradient(&core.weights, &update.trained, &update.rows, core.shard(), |rows, gradient| {
            let [seen, reached] = [&sample.seen, &sample.reached].map(|of| part(&of.states, self.state_len, rows));
            let actor = if settings.actor == ActorKind::Deterministic { target } else { weights };
            let next = self.act(actor, reached, part(&update.noise, self.action_len, rows));
            let (next_input, mut next_values) = (self.input(reached, &next.actions), Vec::new());
            for &judge in judges {
                next_values.extend(self.critics[judge as usize].forward(target, &next_input).output());
            }
            let input = self.input(seen, part(&sample.actions, self.action_len, rows));
            let (passes, values) = assess(&self.critics, weights, &input);
            let (sums, slopes) = update.critics_loss(rows, &values, &next_values, &next.log_probabilities);
            for ((critic, pass), slopes) in
                self.critics.iter().zip(passes).zip(slopes.chunks(values.len() / self.critics.len()))
            {
                critic.backward(weights, &pass, slopes, Some(gradient));
            }
            sums
        })
    }

    pub(super) fn actors_gradient(&self, core: &Core, update: &Update) -> (Tensor, Vec<Sums>) {
        let weights = core.weights.numbers();
        let judges = if update.settings.consensus == Consensus::First { &self.critics[..1] } else { &self.critics };
        nn::dense_gradient(&core.weights, &update.trained, &update.rows, core.shard(), |rows, gradient| {
            let seen = part(&update.sample.seen.states, self.state_len, rows);
            let noise = part(&update.noise, self.action_len, rows);
            let acted = self.act(weights, seen, noise);
            let (passes, values) = assess(judges, weights, &self.input(seen, &acted.actions));
            let (sums, slopes) = update.actors_loss(rows, &values, &acted.log_probabilities);
            let mut by_action = vec![0.0; acted.actions.len()];
            for ((critic, pass), slopes) in judges.iter().zip(passes).zip(slopes.chunks(values.len() / judges.len())) {
                let by_input = critic.backward(weights, &pass, slopes, None);
                let each_row =
                    by_action.chunks_mut(self.action_len).zip(by_input.chunks(self.state_len + self.action_len));
                each_row.for_each(|(by_action, by_input)| add_to(by_action, &by_input[self.state_len..]));
            }
            self.teach_actor(weights, &acted, [noise, &by_action], update.entropy_weight / rows.len() as f32, gradient);
            sums
        })
    }

    fn act(&self, weights: &[f32], states: &[f32], noise: &[f32]) -> Acted {
        let hidden = self.trunk.forward(weights, states);
        let heads: Vec<_> = self.heads.iter().map(|head| head.forward(weights, hidden.output())).collect();
        let mut log_probabilities = vec![0.0; states.len() / self.state_len];
        let action = |(at, (mean, &noise)): (usize, (&f32, &f32))| {
            let Some(log_stds) = heads.get(1) else { return (mean.tanh() + noise).clamp(-1.0, 1.0) };
            let log_std = bounded(log_stds.output()[at]);
            let sample = mean + log_std.exp() * noise;
            log_probabilities[at / self.action_len] += squashed_log_density(sample, noise, log_std);
            sample.tanh()
        };
        let actions = heads[0].output().iter().zip(noise).enumerate().map(action).collect();
        Acted { hidden, heads, actions, log_probabilities }
    }

    /// The loss has these derivatives by the actions, and `by_log_probability` by each log probability.
    fn teach_actor(
        &self,
        weights: &[f32],
        Acted { hidden, heads, actions, .. }: &Acted,
        [noise, by_action]: [&[f32]; 2],
        by_log_probability: f32,
        gradient: &mut Gradient,
    ) {
        let mut slopes = vec![vec![0.0; actions.len()]; heads.len()];
        for (at, action) in actions.iter().enumerate() {
            let through_tanh = |squashed: f32| by_action[at] * (1.0 - squashed * squashed);
            let Some(log_stds) = heads.get(1) else {
                slopes[0][at] = through_tanh(heads[0].output()[at].tanh());
                continue;
            };
            let log_std = log_stds.output()[at];
            slopes[0][at] = through_tanh(*action) + by_log_probability * 2.0 * action;
            if bounded(log_std) == log_std {
                slopes[1][at] = slopes[0][at] * log_std.exp() * noise[at] - by_log_probability;
            }
        }
        let mut by_hidden = vec![0.0; hidden.output().len()];
        for ((head, pass), slopes) in self.heads.iter().zip(heads).zip(slopes) {
            add_to(&mut by_hidden, &head.backward(weights, pass, &slopes, Some(gradient)));
        }
        self.trunk.backward(weights, hidden, &by_hidden, Some(gradient));
    }

    fn input(&self, states: &[f32], actions: &[f32]) -> Vec<f32> {
        let rows = states.chunks(self.state_len).zip(actions.chunks(self.action_len));
        rows.flat_map(|(state, action)| state.iter().chain(action)).copied().collect()
    }
}

/// A shard's rows are consecutive.
fn part<'a>(table: &'a [f32], width: usize, rows: &[usize]) -> &'a [f32] {
    &table[rows[0] * width..][..rows.len() * width]
}

fn bounded(log_std: f32) -> f32 {
    log_std.clamp(LOG_STD_RANGE[0] as f32, LOG_STD_RANGE[1] as f32)
}

/// Each critic's pass, and their values as members by rows by outputs.
fn assess(critics: &[Dense], weights: &[f32], input: &[f32]) -> (Vec<Activations>, Vec<f32>) {
    let passes: Vec<_> = critics.iter().map(|critic| critic.forward(weights, input)).collect();
    let values = passes.iter().flat_map(Activations::output).copied().collect();
    (passes, values)
}
