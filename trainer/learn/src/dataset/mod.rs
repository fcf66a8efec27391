//! Saved episodes: tables of their steps, with the task and each episode's particulars in the header.

pub(crate) mod npz;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use saccade_sim::{Env, Outcome, SceneState, Task, Transition};
use saccade_support::{InputError, files};
use serde::{Deserialize, Serialize};

use crate::tensor_file::{FileKind, floats};

const TRAJECTORIES: FileKind = FileKind {
    format: 1,
    header_keys: &["saccade.trajectories"],
    max_bytes: 1 << 30,
    noun: "a file of trajectories",
    if_damaged: "make one with `saccade-lab eval --save`",
    if_too_large: "save fewer episodes",
};
const EXTENSION: &str = "safetensors";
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
pub struct Trajectory {
    steps: usize,
    look_seed: u64,
    start: SceneState,
    /// Whether the task or a divergence ended it, rather than the time limit.
    pub(crate) terminated: bool,
    success: Option<bool>,
    #[serde(skip)]
    positions: Vec<f32>,
    #[serde(skip)]
    pub(crate) observations: Vec<f32>,
    #[serde(skip)]
    pub(crate) actions: Vec<f32>,
    #[serde(skip)]
    rewards: Vec<f32>,
}

impl Trajectory {
    /// An episode of no steps yet.
    pub fn starting_at(env: &Env) -> Self {
        Self {
            steps: 0,
            look_seed: env.visual_seed(),
            start: env.scene_state(),
            terminated: false,
            success: None,
            positions: env.scene_state().positions().to_vec(),
            observations: env.policy_state().to_vec(),
            actions: Vec::new(),
            rewards: Vec::new(),
        }
    }

    /// `env` is as the step left it.
    pub fn push(&mut self, action: &[f32], transition: &Transition, env: &Env) {
        self.steps += 1;
        self.terminated = matches!(transition.outcome, Outcome::Terminated | Outcome::Diverged);
        self.success = transition.success;
        self.positions.extend(env.scene_state().positions());
        self.observations.extend(env.policy_state());
        self.actions.extend(action);
        self.rewards.push(transition.reward);
    }

    /// What the cameras saw after so many steps, if the episode lasted that long.
    pub fn scene_state(&self, steps: usize) -> Option<SceneState> {
        self.positions
            .chunks_exact(self.start.positions().len().max(1))
            .nth(steps)
            .map(|row| self.start.with_positions(row))
    }

    /// Chooses the episode's colours, light and camera errors.
    pub fn visual_seed(&self) -> u64 {
        self.look_seed
    }

    /// Whether the task's success test held at the last step, if the task has one.
    pub fn success(&self) -> Option<bool> {
        self.success
    }

    /// One for each step.
    pub fn rewards(&self) -> &[f32] {
        &self.rewards
    }

    /// Refuses, before any episode is run, what [`Trajectory::save_all`] should not write.
    pub fn check_room(path: &Path, task: &Task, episodes: usize) -> Result<(), InputError> {
        let refuse = |cause: &str, remedy: &str| Err(InputError::new(path.display(), cause, remedy));
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION)) {
            return refuse("is not a name for trajectories", &format!("end it in .{EXTENSION}"));
        }
        // A checkpoint has the same ending.
        if path.exists() && TRAJECTORIES.read(path).and_then(|file| file.header::<Header>()).is_err() {
            return refuse("exists, and holds something other than trajectories", "choose another name");
        }
        let width = task.contract().state_len() + task.contract().action_len() + task.scene_state_len() + 1;
        let episode_bytes = (task.episode_steps() as usize + 1) * width * size_of::<f32>();
        // Half the limit leaves room for the header.
        let most = (TRAJECTORIES.max_bytes as usize / 2 / episode_bytes).min(MAX_EPISODES);
        if episodes > most {
            return refuse(&format!("cannot hold {episodes} episodes"), &format!("save at most {most}"));
        }
        Ok(())
    }

    /// Writes episodes of `task` as one file, with a backup of one that is there.
    pub fn save_all(path: &Path, task: &Task, mut episodes: Vec<Self>) -> Result<(), InputError> {
        let mut joined: BTreeMap<&str, ([usize; 2], Vec<f32>)> = BTreeMap::new();
        for (name, values, [rows, columns]) in episodes.iter_mut().flat_map(|episode| episode.tables(task)) {
            let (shape, table) = joined.entry(name).or_default();
            table.extend(std::mem::take(values));
            *shape = [shape[0] + rows, columns];
        }
        let tables: Vec<_> =
            joined.into_iter().map(|(name, (shape, table))| (name.into(), shape.into(), table.into())).collect();
        let header = Header { format: TRAJECTORIES.format, task: task.to_json(), episodes };
        files::write_with_backup(path, &TRAJECTORIES.encode(path, &header, &tables)?)
    }

    /// Reads what [`Trajectory::save_all`] wrote.
    pub fn load_all(path: &Path) -> Result<(Task, Vec<Self>), InputError> {
        let file = TRAJECTORIES.read(path)?;
        let Header { task, mut episodes, .. } = file.header()?;
        let (task, stored) = (Task::from_json(&task, &path.display().to_string())?, file.tensors()?);
        let mut unread: HashMap<&str, &[u8]> = stored.iter().map(|(name, view)| (name, view.data())).collect();
        for episode in &mut episodes {
            if !episode.start.fits(&task) {
                return Err(file.damaged("an episode does not fit its task"));
            }
            for (name, values, [rows, columns]) in episode.tables(&task) {
                let len = rows.saturating_mul(columns * size_of::<f32>());
                let own = unread.get_mut(name).and_then(|table| table.split_off(..len));
                let own = own.ok_or_else(|| file.damaged(format!("`{name}` is too short")))?;
                *values = floats(own).collect();
            }
        }
        Ok((task, episodes))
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
