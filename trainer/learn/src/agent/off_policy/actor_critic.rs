//! The updates of SAC, TQC, DroQ, CrossQ, TD3, DDPG, DrQ-v2 and RLPD, which differ only in their settings.

use std::ops::Range;
use std::sync::Mutex;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use tch::{Kind, Tensor};

use super::buffer::Sample;
use super::critics::Critics;
use super::{exploration, targets};
use crate::agent::arena::Arena;
use crate::agent::core::{Core, normals};
use crate::agent::network::{BatchMoments, Builder, Eyes, Initialiser, Output, Pass, Percept, Policy, squashed};
use crate::agent::settings::{ActorKind, Consensus, Values};
use crate::nn::{self, Blueprint, Optimiser, ParameterId, Torch, Tuning, Weights, to_vec};

const FOR_TEMPERATURE: Tuning = Tuning { momentum_decay: 0.9, epsilon: 1e-8, max_norm: 0.0, weight_decay: 0.0 };

/// The networks beyond the policy, before they have weights.
pub(in crate::agent) struct Plan {
    critics: Critics,
    of_actor: Range<ParameterId>,
}

pub(super) struct ActorCritic {
    critics: Critics,
    /// It trains the encoders too.
    pub(super) critic_optimiser: Optimiser,
    pub(super) actor_optimiser: Optimiser,
    /// The logarithm of the entropy bonus's weight.
    pub(super) temperature: Weights,
    pub(super) temperature_optimiser: Optimiser,
}

/// None if the convolutions do not fit.
pub(super) fn describe(blueprint: &mut Blueprint, arena: &Arena, settings: &Values) -> Option<(Eyes, Policy, Plan)> {
    // Each as in the library that its published results come from.
    let (output, initialiser) = match settings.actor {
        ActorKind::Stochastic => (Output::SquashedGaussian, Initialiser::LECUN),
        ActorKind::Deterministic => (Output::Squashed, Initialiser::Uniform),
        ActorKind::Scheduled => (Output::Squashed, Initialiser::LECUN),
    };
    let eyes =
        Eyes::describe(&mut Builder::new(blueprint, "encoder", settings, Initialiser::ORTHOGONAL), &arena.contract)?;
    let critics = Critics::describe(
        Builder::new(blueprint, "critics", settings, initialiser),
        &eyes,
        arena.actions.len(),
        settings,
    );
    let start = blueprint.next_id();
    let policy = Policy::describe(
        &mut Builder::new(blueprint, "policy", settings, initialiser),
        &eyes,
        arena.actions.len(),
        output,
    );
    let of_actor = start..policy.trained_end;
    Some((eyes, policy, Plan { critics, of_actor }))
}

/// The noise and the dropout of one update, which no shard's thread has a say in.
struct Chance {
    noise: Vec<f32>,
    noise_len: usize,
    dropout_seed: u64,
}

impl Chance {
    fn new(core: &mut Core, rows: usize, settings: &Values, progress: f64) -> Self {
        let noise_len = core.brain.policy.noise_len;
        let mut noise = normals(noise_len * if settings.use_sde { 1 } else { rows }, &mut core.rng);
        let deviation = match settings.actor {
            ActorKind::Stochastic => None,
            ActorKind::Deterministic => Some(settings.target_policy_noise),
            ActorKind::Scheduled => Some(exploration::scheduled_std(settings, progress)),
        };
        if let Some(deviation) = deviation {
            let limit = settings.target_noise_clip as f32;
            noise.iter_mut().for_each(|value| *value = (*value * deviation as f32).clamp(-limit, limit));
        }
        Self { noise, noise_len, dropout_seed: core.rng.random() }
    }

    fn for_shard(&self, torch: &Torch, rows: &[usize]) -> (Tensor, Pcg32) {
        let own = if self.noise.len() == self.noise_len { &[0] } else { rows };
        (torch.rows(&self.noise, self.noise_len, own), Pcg32::seed_from_u64(self.dropout_seed ^ rows[0] as u64))
    }
}

/// Actions with noise, through which gradients flow, and their log probabilities if the actor is stochastic.
fn act(
    policy: &Policy,
    torch: &mut Torch,
    percept: &Percept<Tensor>,
    noise: &Tensor,
    pass: Option<&mut Pass>,
    kind: ActorKind,
) -> (Tensor, Option<Tensor>) {
    if kind == ActorKind::Stochastic {
        let [actions, log_probabilities] = squashed(&policy.distribution(torch, percept, pass), noise);
        return (actions, Some(log_probabilities));
    }
    let clean = policy.outputs(torch, percept, pass).tanh();
    // The gradient passes the clipping as if it were not there.
    (((&clean + noise).clamp(-1.0, 1.0) - &clean).detach() + clean, None)
}

/// Batch statistics need the whole batch on one thread.
fn shard(core: &Core, settings: &Values) -> usize {
    if settings.batch_norm { settings.batch_size } else { core.shard() }
}

impl ActorCritic {
    pub(super) fn new(plan: Plan, core: &mut Core, settings: &Values) -> Self {
        let mut temperature = Blueprint::default();
        temperature.constant("log", 1, settings.ent_coef.first.max(f64::MIN_POSITIVE).ln());
        let temperature = Weights::new(temperature, &mut core.rng);
        Self {
            critic_optimiser: Optimiser::adam(&core.weights, 0..plan.critics.trained_end, settings.tuning()),
            actor_optimiser: Optimiser::adam(&core.weights, plan.of_actor, settings.tuning()),
            temperature_optimiser: Optimiser::adam(&temperature, 0..1, FOR_TEMPERATURE),
            critics: plan.critics,
            temperature,
        }
    }

    /// The parameters whose target copies are used.
    pub(super) fn followed(&self, settings: &Values) -> Range<ParameterId> {
        let of_actor = &self.actor_optimiser.trained;
        0..if settings.actor == ActorKind::Deterministic { of_actor.end } else { of_actor.start }
    }

    fn entropy_weight(&self) -> f64 {
        self.temperature.flat.double_value(&[0]).exp()
    }

    /// Gives the loss, and the encoders' features of `sample.seen` for the actor's update to use again.
    pub(super) fn update_critics(
        &mut self,
        core: &mut Core,
        target: &Weights,
        sample: &Sample,
        settings: &Values,
        progress: f64,
    ) -> (f64, Vec<f32>) {
        let rows: Vec<usize> = (0..sample.rewards.len()).collect();
        let chance = Chance::new(core, rows.len(), settings, progress);
        let mut judges: Vec<i64> = (0..settings.n_critics as i64).collect();
        if (1..settings.n_critics).contains(&settings.num_sampled_critic_targets) {
            judges = judges.partial_shuffle(&mut core.rng, settings.num_sampled_critic_targets).0.to_vec();
        }
        let entropy_weight = if settings.backup_entropy { self.entropy_weight() } else { 0.0 };
        let (brain, critics, action_len) = (&core.brain, &self.critics, core.arena.actions.len());
        let target = Mutex::new(if settings.target_networks { target } else { &core.weights }.share());

        let shard_loss = |torch: &mut Torch, rows: &[usize]| {
            let ((noise, mut rng), mut moments) = (chance.for_shard(torch, rows), BatchMoments::new(settings));
            let (mut present, mut target) =
                (torch.without_gradients(), Torch::frozen(&target.lock().expect("no thread panics")));
            let reached = brain.eyes.look(&mut present, &sample.reached, rows);
            let actor = if settings.actor == ActorKind::Deterministic { &mut target } else { &mut present };
            let (next_actions, log_probabilities) = act(&brain.policy, actor, &reached, &noise, None, settings.actor);
            let next_input = critics.input(&mut target, &reached, &next_actions);
            let seen = brain.eyes.look(torch, &sample.seen, rows);
            let input = critics.input(torch, &seen, &torch.rows(&sample.actions, action_len, rows));

            let mut pass = Pass { rng: &mut rng, moments: Some(&mut moments) };
            let (values, next_values) = if settings.batch_norm && !settings.target_networks {
                // CrossQ: one pass, so that both halves are normalised by the same statistics.
                let halves = critics.values(torch, &Tensor::cat(&[input, next_input], 0), &mut pass).chunk(2, 1);
                (
                    halves[0].shallow_clone(),
                    halves[1].detach().index_select(0, &Tensor::from_slice(&judges).to(noise.device())),
                )
            } else {
                let mut target = if judges.len() < settings.n_critics { target.only_members(&judges) } else { target };
                (
                    critics.values(torch, &input, &mut pass),
                    critics.values(&mut target, &next_input, &mut Pass { rng: &mut rng, moments: None }),
                )
            };
            let bonuses = log_probabilities.map_or(vec![0.0; rows.len()], |logs| to_vec(&(logs * -entropy_weight)));
            let (loss, slopes) =
                critic_loss(sample, rows, [&to_vec(&values), &to_vec(&next_values), &bonuses], settings);
            let stand_in = nn::with_slopes(&values, &slopes);
            (stand_in, (loss * rows.len() as f64, seen.features.map(|features| to_vec(&features)), moments))
        };
        let (_, gradient, shards) =
            nn::gradient_and(&core.weights, &self.critic_optimiser.trained, &rows, shard(core, settings), shard_loss);
        let rate = if settings.qf_learning_rate > 0.0 {
            settings.qf_learning_rate
        } else {
            settings.learning_rate.at(progress)
        };
        let is_sound = self.critic_optimiser.step(&mut core.weights, gradient, rate);
        let (mut total, mut all_features) = (0.0, Vec::new());
        for (loss, features, moments) in shards {
            total += loss / rows.len() as f64;
            all_features.append(&mut features.unwrap_or_default());
            if is_sound {
                moments.merge_into(&mut core.weights);
            }
        }
        (total, all_features)
    }

    /// Also steers the temperature. Gives the loss. `features` may be empty.
    pub(super) fn update_actor(
        &mut self,
        core: &mut Core,
        sample: &Sample,
        features: &[f32],
        settings: &Values,
        progress: f64,
    ) -> f64 {
        let rows: Vec<usize> = (0..sample.rewards.len()).collect();
        let mut chance = Chance::new(core, rows.len(), settings, progress);
        if settings.actor == ActorKind::Deterministic {
            chance.noise.fill(0.0);
        }
        let (brain, critics, entropy_weight) = (&core.brain, &self.critics, self.entropy_weight());
        let shard_loss = |torch: &mut Torch, rows: &[usize]| {
            let ((noise, mut rng), mut moments) = (chance.for_shard(torch, rows), BatchMoments::new(settings));
            let seen = if features.is_empty() {
                brain.eyes.look(torch, &sample.seen, rows)
            } else {
                brain.eyes.recall(torch, features, &sample.seen, rows)
            };
            let mut pass = Pass { rng: &mut rng, moments: Some(&mut moments) };
            let (actions, log_probabilities) =
                act(&brain.policy, torch, &seen, &noise, Some(&mut pass), settings.actor);
            let mut judges = if settings.consensus == Consensus::First {
                torch.only_members(&[0])
            } else {
                torch.without_gradients()
            };
            let input = critics.input(&mut judges, &seen, &actions);
            let mut values = critics.values(&mut judges, &input, &mut Pass { rng: &mut rng, moments: None });
            if settings.consensus == Consensus::Min {
                values = values.mean_dim(2, false, None).min_dim(0, false).0;
            }
            let Some(log_probability) = log_probabilities.map(|logs| logs.mean(Kind::Float)) else {
                return (-values.mean(Kind::Float), (0.0, moments));
            };
            let summed = log_probability.double_value(&[]) * rows.len() as f64;
            (log_probability * entropy_weight - values.mean(Kind::Float), (summed, moments))
        };
        let (loss, gradient, shards) =
            nn::gradient_and(&core.weights, &self.actor_optimiser.trained, &rows, shard(core, settings), shard_loss);
        if !self.actor_optimiser.step(&mut core.weights, gradient, settings.learning_rate.at(progress)) {
            return loss;
        }
        let entropy = -shards.iter().map(|(summed, _)| summed).sum::<f64>() / rows.len() as f64;
        shards.into_iter().for_each(|(_, moments)| moments.merge_into(&mut core.weights));
        if settings.actor == ActorKind::Stochastic && settings.ent_coef.is_learned {
            let excess = entropy - settings.target_entropy.for_actions(core.arena.actions.len());
            self.temperature_optimiser.step(
                &mut self.temperature,
                Tensor::from_slice(&[excess as f32]),
                settings.learning_rate.at(0.0),
            );
        }
        loss
    }
}

/// The sum over the critics of each one's mean loss, and its derivative by each of `values`.
///
/// `values` and `next_values` are members by rows by outputs. `bonuses` is each next action's, for its entropy.
fn critic_loss(
    sample: &Sample,
    rows: &[usize],
    [values, next_values, bonuses]: [&[f32]; 3],
    settings: &Values,
) -> (f64, Vec<f32>) {
    let (outputs, member_len) = (settings.n_quantiles, rows.len() * settings.n_quantiles);
    let (mut total, mut slopes, mut wanted) = (0.0, vec![0.0; values.len()], Vec::new());
    for (place, &row) in rows.iter().enumerate() {
        wanted.clear();
        next_values.chunks_exact(member_len).for_each(|member| wanted.extend(&member[place * outputs..][..outputs]));
        targets::reduce(&mut wanted, outputs, settings.top_quantiles_to_drop_per_net);
        wanted
            .iter_mut()
            .for_each(|value| *value = sample.rewards[row] + sample.discounts[row] * (*value + bonuses[place]));
        for member in 0..settings.n_critics {
            let start = member * member_len + place * outputs;
            let weight =
                sample.critic_weights.get(row * settings.n_critics + member).unwrap_or(&1.0) / rows.len() as f32;
            let slopes = &mut slopes[start..][..outputs];
            total += f64::from(weight * targets::loss(&values[start..][..outputs], &wanted, slopes));
            slopes.iter_mut().for_each(|slope| *slope *= weight);
        }
    }
    (total, slopes)
}
