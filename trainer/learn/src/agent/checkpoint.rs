//! Checkpoints: every parameter by name, with the rest of the run as JSON in the header.

use std::path::Path;
use std::sync::Arc;

use rand_pcg::Pcg32;
use saccade_sim::{Batch, PhysicsBackend, Snapshot, Task};
use saccade_support::{InputError, files};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::average::{Average, Returns};
use super::{Agent, migration};
use crate::algorithm::Algorithm;
use crate::config::AgentSettings;
use crate::env::{Actions, CustomVecEnv, Environment, Shards, VecEnv};
use crate::history::History;
use crate::normalise::VecNormalize;
use crate::tensor_file::{FileKind, TensorFile, Values, floats};

const CHECKPOINT: FileKind = FileKind {
    format: 2,
    header_keys: &["saccade.checkpoint", "saccade.agent"],
    max_bytes: 8 << 30,
    noun: "a saccade checkpoint",
    if_damaged: "copy it again from where it was made, or train anew",
    if_too_large: "train with fewer environments or a smaller estimator.memory",
};

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    algorithm: Algorithm,
    settings: Value,
    seed: u64,
    env_steps: u64,
    seconds: f64,
    rng: Pcg32,
    normaliser: VecNormalize,
    history: Option<History>,
    /// The state's length and the action space, by which a custom environment is recognised.
    spaces: Option<(usize, Actions)>,
    /// None for a custom environment, whose state is its own.
    simulation: Option<Simulation>,
    average_returns: Option<Returns>,
    /// What [`crate::learner::Learner::save`] gave.
    learner: String,
}

#[derive(Serialize, Deserialize)]
struct Simulation {
    task: String,
    environments: Snapshot,
    #[serde(rename = "totals")]
    episode_returns: Vec<Option<f64>>,
}

/// How far a checkpoint's run had come, and on what.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// See [`Agent::env_steps`].
    pub env_steps: u64,
    /// As [`Task::to_json`] gives it. None for a custom environment.
    pub task: Option<String>,
}

impl CheckpointInfo {
    /// Reads only the header of what [`Agent::save`] wrote.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let header = migration::upgrade(CHECKPOINT.read_header(path)?);
        let task = header["simulation"]["task"].as_str().map(str::to_owned);
        Ok(Self { env_steps: header["env_steps"].as_u64().unwrap_or(0), task })
    }
}

impl Agent {
    /// Writes everything needed to resume. With a task and any replay buffer, it resumes exactly.
    ///
    /// Of several ranks the first writes, for them all, a file that any number of ranks can resume from.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let (context, world, (learner, mut tensors)) = (&self.context, &self.context.world, self.learner.save());
        for (prefix, parameters) in self.parameters() {
            tensors.extend(parameters.specs().iter().enumerate().map(|(id, spec)| {
                (format!("{prefix}.{}", spec.name), spec.shape.clone(), Values::Floats(parameters.get(id)))
            }));
        }
        let header = Header {
            format: CHECKPOINT.format,
            algorithm: self.settings.algorithm(),
            settings: serde_json::json!(self.settings.table()),
            seed: self.seed,
            env_steps: context.env_steps,
            seconds: self.seconds,
            rng: context.rng.clone(),
            normaliser: context.normaliser.gathered(world),
            history: Some(self.history.clone()),
            spaces: Some((context.actor.state_len, context.spaces.actions.clone())),
            simulation: context.env.shards().map(|shards| Simulation {
                task: shards.first().task().to_json(),
                environments: world.gather(vec![shards.snapshot()]).into_iter().collect(),
                episode_returns: world.gather(context.episode_returns.clone()),
            }),
            average_returns: self.average.as_ref().and_then(|average| average.returns),
            learner: learner.expect("a learner's state is plain data"),
        };
        if world.is_first() { files::write_atomic(path, &CHECKPOINT.encode(path, &header, &tensors)?) } else { Ok(()) }
    }

    /// Reads what [`Agent::save`] wrote of a run on a task, onto the CPU.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let (file, mut header) = read(path)?;
        let Some(Simulation { task, environments, episode_returns }) = header.simulation.take() else {
            return Err(InputError::new(path.display(), "is of a custom environment", "open it with Agent::load_with"));
        };
        let misfit = || file.damaged("its environments do not fit its task");
        let make_env = |count, seed, physics| {
            let task = Arc::new(Task::from_json(&task, &path.display().to_string())?);
            let mut batch = Batch::with_backend(task, count, seed, physics);
            if batch.restore(environments) { Ok(Shards::new(batch)) } else { Err(misfit()) }
        };
        let mut agent = Self::restore(&file, header, make_env)?;
        if episode_returns.len() != agent.context.episode_returns.len() {
            return Err(misfit());
        }
        agent.context.episode_returns = episode_returns;
        Ok(agent)
    }

    /// As [`Agent::load`], for an environment of your own, in which new episodes begin.
    pub fn load_with<E: Environment + 'static>(path: &Path, make: impl FnMut() -> E) -> Result<Self, InputError> {
        let (file, header) = read(path)?;
        // So that the episodes are not those of the run's start.
        let env_steps = header.env_steps;
        Self::restore(&file, header, |count, seed, _| CustomVecEnv::new(make, count, seed ^ env_steps))
    }

    fn restore<V: VecEnv + 'static>(
        file: &TensorFile,
        header: Header,
        make_env: impl FnOnce(usize, u64, PhysicsBackend) -> Result<V, InputError>,
    ) -> Result<Self, InputError> {
        let origin = file.path.display();
        let settings = AgentSettings::stored(header.algorithm, header.settings, &origin.to_string())?;
        let mut agent = Self::build(make_env, settings, header.seed)?;
        let context = &mut agent.context;
        let own = (context.actor.state_len, context.spaces.actions.clone());
        if let Some((state_len, actions)) = header.spaces.filter(|saved| *saved != own) {
            let cause = format!("is for {state_len} observed numbers and the actions {actions:?}");
            return Err(InputError::new(origin, cause, "give it the environment that it was trained in"));
        }
        if !context.normaliser.restore(header.normaliser) {
            return Err(file.damaged("its normaliser does not fit its settings"));
        }
        (context.rng, context.env_steps) = (header.rng, header.env_steps);
        agent.learner.load(context, &header.learner, file)?;
        agent.average = Average::new(&context.parameters, agent.settings.config.weight_average());
        agent.average.iter_mut().for_each(|average| average.returns = header.average_returns);

        let stored = file.tensors()?;
        for (prefix, parameters) in agent.parameters_mut() {
            for (id, spec) in parameters.specs().clone().iter().enumerate() {
                let name = format!("{prefix}.{}", spec.name);
                let view = stored.tensor(&name).map_err(|error| file.damaged(error))?;
                if view.dtype() != Dtype::F32 || view.shape() != spec.shape {
                    return Err(file.damaged(format!("`{name}` does not have the shape that its settings give")));
                }
                parameters.get_mut(id).iter_mut().zip(floats(view.data())).for_each(|(value, stored)| *value = stored);
            }
        }
        Ok(Self { history: header.history.unwrap_or_default(), seconds: header.seconds, ..agent })
    }
}

fn read(path: &Path) -> Result<(TensorFile, Header), InputError> {
    let file = CHECKPOINT.read(path)?;
    let header = serde_json::from_value(migration::upgrade(file.header()?)).map_err(|error| file.damaged(error))?;
    Ok((file, header))
}
