//! Saved episodes: one safetensors file of tables, with the task and each episode's particulars as versioned JSON.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use saccade_contract::{InputError, document, files};
use saccade_sim::{Env, Moment, Outcome, Task, Transition};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const HEADER_KEY: &str = "saccade.trajectories";
const EXTENSION: &str = "safetensors";
const MAX_BYTES: u64 = 1 << 30;
/// Keeps the header within what safetensors reads.
const MAX_EPISODES: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    task: String,
    episodes: Vec<Trajectory>,
}

/// One episode. Its tables have a row for each step, and the first two also one for where it ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trajectory {
    steps: usize,
    pub(crate) look_seed: u64,
    start: Moment,
    /// Whether the task or a divergence ended it, rather than the time limit.
    terminated: bool,
    pub(crate) success: Option<bool>,
    #[serde(skip)]
    positions: Vec<f32>,
    #[serde(skip)]
    observations: Vec<f32>,
    #[serde(skip)]
    actions: Vec<f32>,
    #[serde(skip)]
    pub(crate) rewards: Vec<f32>,
}

impl Trajectory {
    pub(crate) fn starting_at(env: &Env) -> Self {
        Self {
            steps: 0,
            look_seed: env.look_seed(),
            start: env.moment(),
            terminated: false,
            success: None,
            positions: env.moment().positions().to_vec(),
            observations: env.policy_state().to_vec(),
            actions: Vec::new(),
            rewards: Vec::new(),
        }
    }

    /// `env` is as the step left it.
    pub(crate) fn push(&mut self, action: &[f32], transition: &Transition, env: &Env) {
        self.steps += 1;
        self.terminated = matches!(transition.outcome, Outcome::Terminated | Outcome::Diverged);
        self.success = transition.success;
        self.positions.extend(env.moment().positions());
        self.observations.extend(env.policy_state());
        self.actions.extend(action);
        self.rewards.push(transition.reward);
    }

    /// What the cameras saw after so many steps, if the episode lasted that long.
    pub(crate) fn moment(&self, steps: usize) -> Option<Moment> {
        self.positions
            .chunks_exact(self.start.positions().len().max(1))
            .nth(steps)
            .map(|row| self.start.with_positions(row))
    }

    /// Each table with its name, and the rows and columns that it must have.
    fn tables(&mut self, task: &Task) -> [(&'static str, &mut Vec<f32>, [usize; 2]); 4] {
        let (steps, contract) = (self.steps, task.contract());
        [
            ("positions", &mut self.positions, [steps.saturating_add(1), self.start.positions().len()]),
            ("observations", &mut self.observations, [steps.saturating_add(1), contract.state_len()]),
            ("actions", &mut self.actions, [steps, contract.action_len()]),
            ("rewards", &mut self.rewards, [steps, 1]),
        ]
    }
}

/// Refuses, before any episode is run, what [`save`] should not write.
pub(crate) fn check_room(path: &Path, task: &Task, episodes: usize) -> Result<(), InputError> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION)) {
        return Err(InputError::new(
            path.display(),
            "is not a name for trajectories",
            format!("end it in .{EXTENSION}"),
        ));
    }
    // A checkpoint has the same ending.
    if path.exists() && files::read_bytes(path, MAX_BYTES).and_then(|bytes| read_header(&bytes, path)).is_err() {
        return Err(InputError::new(
            path.display(),
            "exists, and holds something other than trajectories",
            "choose another name",
        ));
    }
    let width = task.contract().state_len() + task.contract().action_len() + task.moment_len() + 1;
    let episode_bytes = (task.episode_steps() as usize + 1) * width * size_of::<f32>();
    // Half the limit leaves room for the header.
    let most = (MAX_BYTES as usize / 2 / episode_bytes).min(MAX_EPISODES);
    if episodes > most {
        return Err(InputError::new(
            path.display(),
            format!("cannot hold {episodes} episodes"),
            format!("save at most {most}"),
        ));
    }
    Ok(())
}

pub(crate) fn save(path: &Path, task: &Task, mut episodes: Vec<Trajectory>) -> Result<(), InputError> {
    let mut joined: HashMap<&str, (Vec<f32>, [usize; 2])> = HashMap::new();
    for (name, values, [rows, columns]) in episodes.iter_mut().flat_map(|episode| episode.tables(task)) {
        let (table, shape) = joined.entry(name).or_default();
        table.extend(std::mem::take(values));
        *shape = [shape[0] + rows, columns];
    }
    let encode = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let mut views = Vec::new();
        for (name, (table, shape)) in &joined {
            views.push((name, TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(table))?));
        }
        let header = serde_json::to_string(&Header { format: FORMAT, task: task.to_json(), episodes })?;
        Ok(safetensors::serialize(views, Some(HashMap::from([(HEADER_KEY.to_owned(), header)])))?)
    };
    let unmade = |error| InputError::new(path.display(), format!("cannot be made: {error}"), "save fewer episodes");
    files::write_atomic(path, &encode().map_err(unmade)?)
}

pub(crate) fn load(path: &Path) -> Result<(Task, Vec<Trajectory>), InputError> {
    let bytes = files::read_bytes(path, MAX_BYTES)?;
    let Header { task, mut episodes, .. } = read_header(&bytes, path)?;
    let task = Task::from_json(&task, &path.display().to_string())?;
    let stored = SafeTensors::deserialize(&bytes).map_err(|error| damaged(path, error))?;
    let mut unread: HashMap<&str, &[u8]> = stored.iter().map(|(name, view)| (name, view.data())).collect();
    for episode in &mut episodes {
        if !episode.start.fits(&task) {
            return Err(damaged(path, "an episode does not fit its task"));
        }
        for (name, values, [rows, columns]) in episode.tables(&task) {
            let len = rows.saturating_mul(columns * size_of::<f32>());
            let own = unread.get_mut(name).and_then(|table| table.split_off(..len));
            let own = own.ok_or_else(|| damaged(path, format!("`{name}` is too short")))?;
            *values = own.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number)).collect();
        }
    }
    Ok((task, episodes))
}

fn read_header(bytes: &[u8], path: &Path) -> Result<Header, InputError> {
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|error| damaged(path, error))?;
    let json = metadata.metadata().as_ref().and_then(|entries| entries.get(HEADER_KEY));
    document::parse_json(json.ok_or_else(|| damaged(path, "it holds no episodes"))?, path.display(), FORMAT)
}

fn damaged(path: &Path, cause: impl Display) -> InputError {
    let cause = format!("is cut off, damaged or not a file of trajectories ({cause})");
    InputError::new(path.display(), cause, "make one with `saccade-lab eval --save`")
}
