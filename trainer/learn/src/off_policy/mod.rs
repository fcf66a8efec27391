//! The loop that the actor-critics and DQN share: collect into a replay buffer, then update from samples of it.

mod actor_critic;
mod augmentation;
mod buffer;
mod dataset;
mod dqn;
mod exploration;
mod replay;

use rand_pcg::Pcg32;
use saccade_nn::{Network, Optimiser, Parameters};
use saccade_sim::Outcome;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::actor_critic::ActorCritic;
use self::dqn::Dqn;
use self::exploration::ActionNoise;
use self::replay::{Replay, RingLengths};
use crate::config::{OffPolicyConfig, UpdateConfig};
use crate::context::Context;
use crate::env::Spaces;
use crate::learner::{Built, Learner, Named};
use crate::tensor_file::{NamedTensor, TensorFile};

/// The part of an off-policy algorithm that learns from the replay buffer.
trait Updater: Send {
    /// Called after each step of the environments.
    fn on_step(&mut self, _: &Context, _: &OffPolicyConfig) {}

    /// Makes the updates that `steps` steps of each environment earn, and counts them in `updates`.
    fn train(&mut self, context: &mut Context, replay: &Replay, steps: usize, updates: &mut u64);

    fn target(&mut self) -> &mut Parameters;

    /// Those of the networks.
    fn optimisers(&mut self) -> Vec<&mut Optimiser>;

    /// See [`Learner::parameters`].
    fn parameters(&self) -> Named<&Parameters>;

    fn parameters_mut(&mut self) -> Named<&mut Parameters>;
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct State {
    /// Added to the buffer since it was last empty.
    stored_steps: u64,
    updates: u64,
    resets: usize,
    action_noise: ActionNoise,
    /// Only in a checkpoint: see [`Replay::save`].
    ring_lengths: RingLengths,
}

pub(crate) struct OffPolicy {
    updater: Box<dyn Updater>,
    policy: Network,
    replay: Replay,
    state: State,
}

impl OffPolicy {
    pub(crate) fn build(spaces: &Spaces, config: &OffPolicyConfig, rng: &mut Pcg32) -> Result<Built, InputError> {
        let (actor, parameters, updater) = match &config.update {
            UpdateConfig::ActorCritic(own) => ActorCritic::build(spaces, &config.common, own, rng)?,
            UpdateConfig::Dqn(own) => Dqn::build(spaces, &config.common, own, rng)?,
        };
        let (policy, replay) = (actor.network(), Replay::new(spaces, config));
        Ok((actor, parameters, Box::new(Self { updater, policy, replay, state: State::default() })))
    }

    /// Gives how many steps each environment took.
    fn collect(&mut self, context: &mut Context) -> Result<usize, InputError> {
        let (action_len, frequency, mut steps) = (context.spaces.actions.len(), self.replay.config.train_freq, 0);
        while frequency.count > if frequency.of_episodes { context.report.episodes.len() } else { steps } {
            let actions = self.act(context, steps);
            let Self { updater, replay, state, .. } = self;
            let batch = context.step_and_reset(&actions, replay.config.common.gamma)?;
            for (env, action) in actions.chunks(action_len).enumerate() {
                let (reward, outcome) = match (replay.config.sparse_reward, batch.outcomes[env]) {
                    (true, Outcome::Truncated | Outcome::Terminated) => {
                        (f32::from(batch.successes[env]), Outcome::Terminated)
                    }
                    (true, outcome) => (0.0, outcome),
                    (false, outcome) => (batch.rewards[env], outcome),
                };
                replay.buffer.push(env, action, reward, outcome, &batch.next_obs);
                if batch.outcomes[env] != Outcome::Running {
                    replay.begin_episode(context, env);
                    state.action_noise.reset(env, action_len);
                }
            }
            steps += 1;
            state.stored_steps += batch.next_obs.len as u64;
            updater.on_step(context, &replay.config);
        }
        Ok(steps)
    }

    fn begin_episodes(&mut self, context: &mut Context) {
        (0..context.env.len()).for_each(|env| self.replay.begin_episode(context, env));
    }
}

impl Learner for OffPolicy {
    fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        context.update_obs_statistics();
        self.replay.start(context)?;
        self.begin_episodes(context);
        Ok(())
    }

    fn iterate(&mut self, context: &mut Context) -> Result<(), InputError> {
        let steps = self.collect(context)?;
        let Self { updater, replay, state, .. } = self;
        if let UpdateConfig::Dqn(_) = replay.config.update {
            context.report.metrics.push(("rollout/exploration_rate", context.report.noise_std));
        }
        if state.stored_steps <= replay.config.learning_starts {
            return Ok(());
        }
        // The buffer, the temperature and the normaliser survive a reset.
        let due = replay.config.param_resets.partition_point(|&step| step <= context.env_steps);
        if std::mem::replace(&mut state.resets, due) < due {
            context.parameters.reset(&mut context.rng);
            *updater.target() = context.parameters.clone();
            updater.optimisers().into_iter().for_each(|optimiser| optimiser.state.fill(0.0));
        }
        updater.train(context, replay, steps, &mut state.updates);
        context.report.metrics.push(("train/learning_rate", replay.config.common.learning_rate.at(context.progress)));
        Ok(())
    }

    fn sync_targets(&mut self, context: &Context) {
        *self.updater.target() = context.parameters.clone();
    }

    fn parameters(&self) -> Named<&Parameters> {
        self.updater.parameters()
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        self.updater.parameters_mut()
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        self.updater.optimisers()
    }

    fn save(&self) -> (serde_json::Result<String>, Vec<NamedTensor<'_>>) {
        let (ring_lengths, tensors) = self.replay.save();
        (serde_json::to_string(&State { ring_lengths, ..self.state.clone() }), tensors)
    }

    /// Without its buffer, a run collects `learning_starts` steps with its policy before it learns again.
    fn load(&mut self, context: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError> {
        self.state = serde_json::from_str(json).map_err(|error| file.damaged(error))?;
        self.replay.load(&context.spaces, &self.state.ring_lengths, file)?;
        let has_buffer = self.state.ring_lengths[0].is_some();
        if !has_buffer {
            self.state.stored_steps = 0;
        }
        if !has_buffer || context.env.task().is_none() {
            self.begin_episodes(context);
        }
        Ok(())
    }
}
