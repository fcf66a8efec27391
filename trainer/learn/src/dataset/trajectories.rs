//! What `eval --save` writes: every episode's steps as safetensors tables, with the task in the header.

use std::collections::HashMap;
use std::path::Path;

use saccade_sim::{SceneState, Task};
use saccade_support::{InputError, files};
use serde::{Deserialize, Serialize};

use super::Episode;
use crate::tensor_file::{FileKind, Values, floats};

const TRAJECTORIES: FileKind = FileKind {
    format: 1,
    header_keys: &["saccade.trajectories"],
    max_bytes: 1 << 30,
    noun: "a file of trajectories",
    if_damaged: "make one with `saccade-lab eval --save`",
    if_too_large: "save fewer episodes",
};
const TABLES: [&str; 4] = ["positions", "observations", "actions", "rewards"];
const EXTENSION: &str = "safetensors";
/// Keeps the header within what safetensors reads.
const MAX_EPISODES: usize = 100_000;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    task: String,
    episodes: Vec<Summary>,
}

/// All of an episode but its tables.
#[derive(Serialize, Deserialize)]
struct Summary {
    steps: usize,
    #[serde(rename = "look_seed")]
    visual_seed: u64,
    start: SceneState,
    terminated: bool,
    success: Option<bool>,
}

impl Summary {
    /// Its rows and columns in each of [`TABLES`].
    fn shapes(&self, task: &Task) -> [[usize; 2]; 4] {
        let (steps, observations, contract) = (self.steps, self.steps.saturating_add(1), task.contract());
        let (positions, states) = (self.start.positions().len(), contract.state_len());
        [[observations, positions], [observations, states], [steps, contract.action_len()], [steps, 1]]
    }
}

/// Refuses, before any episode is run, what [`write`] should not write.
pub fn check_room(path: &Path, task: &Task, episodes: usize) -> Result<(), InputError> {
    let refuse = |cause: &str, remedy: &str| Err(InputError::new(path.display(), cause, remedy));
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION)) {
        return refuse("is not a name for trajectories", &format!("end it in .{EXTENSION}"));
    }
    // A checkpoint has the same extension.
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

/// Writes episodes that were recorded in `task` as one file, with a backup of one that is there.
pub fn write(path: &Path, task: &Task, episodes: Vec<Episode>) -> Result<(), InputError> {
    let (mut summaries, mut joined) = (Vec::new(), TABLES.map(|_| (vec![0; 2], Vec::new())));
    for Episode { observations, actions, rewards, terminated, success, scene, visual_seed, .. } in episodes {
        let (start, positions) = scene.expect("it was recorded in a task");
        let summary = Summary { steps: rewards.len(), visual_seed, start, terminated, success };
        let own = summary.shapes(task).into_iter().zip([positions, observations, actions, rewards]);
        for ((shape, table), ([rows, columns], values)) in joined.iter_mut().zip(own) {
            *shape = vec![shape[0] + rows, columns];
            table.extend(values);
        }
        summaries.push(summary);
    }
    let tensors = TABLES.into_iter().zip(&joined);
    let tables =
        Vec::from_iter(tensors.map(|(name, (shape, table))| (name.into(), shape.clone(), Values::Floats(table))));
    let header = Header { format: TRAJECTORIES.format, task: task.to_json(), episodes: summaries };
    files::write_with_backup(path, &TRAJECTORIES.encode(path, &header, &tables)?)
}

/// Reads what [`write`] wrote.
pub fn read(path: &Path) -> Result<(Task, Vec<Episode>), InputError> {
    let file = TRAJECTORIES.read(path)?;
    let Header { task, episodes, .. } = file.header()?;
    let (task, stored) = (Task::from_json(&task, &path.display().to_string())?, file.tensors()?);
    let mut unread: HashMap<&str, &[u8]> = stored.iter().map(|(name, view)| (name, view.data())).collect();
    let read_episode = |summary: Summary| {
        if !summary.start.fits(&task) {
            return Err(file.damaged("an episode does not fit its task"));
        }
        let mut tables = TABLES.map(|_| Vec::new());
        for ((name, [rows, columns]), values) in TABLES.into_iter().zip(summary.shapes(&task)).zip(&mut tables) {
            let len = rows.saturating_mul(columns * size_of::<f32>());
            let own = unread.get_mut(name).and_then(|table| table.split_off(..len));
            values.extend(floats(own.ok_or_else(|| file.damaged(format!("`{name}` is too short")))?));
        }
        let Summary { visual_seed, start, terminated, success, .. } = summary;
        let [positions, observations, actions, rewards] = tables;
        let scene = Some((start, positions));
        Ok(Episode { observations, actions, rewards, terminated, success, scene, visual_seed, images: Vec::new() })
    };
    let episodes = episodes.into_iter().map(read_episode).collect::<Result<_, _>>()?;
    Ok((task, episodes))
}
