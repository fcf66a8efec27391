//! What a checkpoint of a trainer holds.

use std::path::Path;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_nn::Parameters;
use saccade_sim::{Snapshot, Task};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::estimator::Memory;
use super::trainer::{Counters, Trainer};
use crate::checkpoint;
use crate::normalise::VecNormalize;
use crate::progress::History;
use crate::settings::Settings;

/// The part of a checkpoint that is not tensors.
#[derive(Serialize, Deserialize)]
struct Saved {
    task: String,
    settings: Settings,
    counters: Counters,
    rng: Pcg32,
    environments: Snapshot,
    running_totals: Vec<Option<f64>>,
    memory: Memory,
    #[serde(flatten)]
    normaliser: StoredNormaliser,
    #[serde(default)]
    history: History,
}

#[derive(Serialize, Deserialize)]
struct StoredNormaliser {
    normaliser: Moments,
    rewards: Option<RewardScale>,
}

#[derive(Serialize, Deserialize)]
struct RewardScale {
    running_returns: Vec<f64>,
    spread: Moments,
}

/// For each element, its mean and the sum of its squared distances from that.
#[derive(Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    moments: Vec<[f64; 2]>,
}

impl StoredNormaliser {
    fn of(normaliser: &VecNormalize) -> Self {
        let json = json!(normaliser);
        let floats = |list: &Value| Vec::<f64>::deserialize(list).unwrap_or_default();
        let moments = |running: &Value| {
            let count = running["count"].as_f64().unwrap_or_default();
            let each = floats(&running["mean"]).into_iter().zip(floats(&running["variance"]));
            Moments { count, moments: each.map(|(mean, variance)| [mean, variance * count]).collect() }
        };
        let rewards = RewardScale { running_returns: floats(&json["discounted"]), spread: moments(&json["returns"]) };
        Self { normaliser: moments(&json["states"]), rewards: Some(rewards) }
    }

    fn read(self, settings: &Settings) -> Option<VecNormalize> {
        let running = |Moments { count, moments }| {
            let variance = |squares: f64| if count > 0.0 { squares / count } else { 1.0 };
            let (mean, variance): (Vec<_>, Vec<_>) =
                moments.into_iter().map(|[mean, squares]| (mean, variance(squares))).unzip();
            json!({ "count": count, "mean": mean, "variance": variance })
        };
        let unused = RewardScale { running_returns: vec![0.0; settings.rollout.groups], spread: Moments::default() };
        let RewardScale { running_returns, spread } = self.rewards.unwrap_or(unused);
        let returns = settings.returns.normalise_rewards.then(|| running(spread));
        serde_json::from_value(
            json!({ "states": running(self.normaliser), "returns": returns, "discounted": running_returns }),
        )
        .ok()
    }
}

impl Trainer {
    /// Writes everything needed to go on exactly as if training had not stopped.
    ///
    /// In a team the first member writes, for them all, a file that any number of processes can go on from.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let saved = Saved {
            task: self.task().to_json(),
            settings: self.settings.clone(),
            counters: self.counters,
            rng: self.rng.clone(),
            environments: self.group.gather(vec![self.groups.batch.snapshot()]).into_iter().collect(),
            running_totals: self.group.gather(self.groups.running_totals.clone()),
            memory: self.memory.clone(),
            normaliser: StoredNormaliser::of(&self.normaliser.gathered(&self.group)),
            history: self.history.clone(),
        };
        if self.group.is_first() { checkpoint::save(path, &saved, &self.tensors()) } else { Ok(()) }
    }

    /// Reads what [`Trainer::save`] wrote, onto the CPU.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let (file, saved) = checkpoint::read::<Saved>(path)?;
        let task = Arc::new(Task::from_json(&saved.task, &path.display().to_string())?);
        saved.settings.check(path.display())?;
        let mut trainer = Self::new(task.clone(), saved.settings, saved.counters.seed)?;
        let fits = trainer.groups.batch.restore(saved.environments)
            && saved.running_totals.len() == trainer.groups.running_totals.len()
            && saved.memory.fits(&task)
            && saved.normaliser.read(&trainer.settings).is_some_and(|saved| trainer.normaliser.restore(saved));
        if !fits {
            return Err(file.damaged("its environments do not fit its task"));
        }
        checkpoint::restore(&file, trainer.tensors_mut())?;
        trainer.groups.running_totals = saved.running_totals;
        Ok(Self { counters: saved.counters, rng: saved.rng, memory: saved.memory, history: saved.history, ..trainer })
    }

    pub(super) fn tensors(&self) -> Vec<(&'static str, &Parameters)> {
        let Self { parameters, policy, critic, estimator, .. } = self;
        let mut sets = vec![
            ("actor", parameters),
            ("temperature", &policy.temperature.log),
            ("critic", &critic.parameters),
            ("target_critic", &critic.target),
            ("optimiser.policy", &policy.optimiser.state),
            ("optimiser.temperature", &policy.temperature.optimiser.state),
            ("optimiser.critic", &critic.optimiser.state),
        ];
        sets.extend(estimator.as_ref().map(|estimator| ("optimiser.estimator", &estimator.optimiser.state)));
        sets
    }

    pub(super) fn tensors_mut(&mut self) -> Vec<(&'static str, &mut Parameters)> {
        let Self { parameters, policy, critic, estimator, .. } = self;
        let mut sets = vec![
            ("actor", parameters),
            ("temperature", &mut policy.temperature.log),
            ("critic", &mut critic.parameters),
            ("target_critic", &mut critic.target),
            ("optimiser.policy", &mut policy.optimiser.state),
            ("optimiser.temperature", &mut policy.temperature.optimiser.state),
            ("optimiser.critic", &mut critic.optimiser.state),
        ];
        sets.extend(estimator.as_mut().map(|estimator| ("optimiser.estimator", &mut estimator.optimiser.state)));
        sets
    }
}
