//! `saccade-lab eval`: always from the policy file, so that what is scored is what a robot would run.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_infer::Policy;
use saccade_learn::Trajectory;
use saccade_sim::{Batch, Images, Outcome};
use serde::Serialize;

use crate::run_folder;
use crate::task_choice::{Meshes, task_for};

/// Episodes that run side by side.
const WAVE: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A policy file, or a run folder that holds one
    #[arg(value_name = "RUN_DIR|POLICY.onnx")]
    policy: PathBuf,
    /// How many episodes
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    episodes: u32,
    /// Chooses the episodes. They differ from those of training with the same seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// A task to use in place of the one inside the policy file
    #[arg(long)]
    task: Option<String>,
    #[command(flatten)]
    meshes: Meshes,
    /// Show the policy plain grey images, to see how much it relies on its cameras
    #[arg(long)]
    blank_images: bool,
    /// Save every episode, for `saccade-lab replay` to show later
    #[arg(long, value_name = "FILE.safetensors")]
    save: Option<PathBuf>,
}

#[derive(Serialize)]
pub(crate) struct Scores {
    task: String,
    episodes: u32,
    mean_return: f64,
    std_return: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    success_rate: Option<f64>,
    /// Episodes that ended because their simulation did.
    diverged: usize,
    /// The mean of each of the task's own, at an episode's last step.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    measures: BTreeMap<String, f64>,
}

impl Display for Scores {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, {} simulated episodes: ", self.task, self.episodes)?;
        if let Some(rate) = self.success_rate {
            write!(out, "success {:.1}%, ", rate * 100.0)?;
        }
        write!(out, "return {:.1} ± {:.1}", self.mean_return, self.std_return)?;
        self.measures.iter().try_for_each(|(name, mean)| write!(out, ", {name} {mean:.2}"))?;
        if self.diverged > 0 { write!(out, ". In {} the simulation diverged.", self.diverged) } else { Ok(()) }
    }
}

impl Args {
    pub(crate) fn new(policy: &Path, episodes: u32) -> Self {
        Self {
            policy: policy.to_owned(),
            episodes,
            seed: 0,
            task: None,
            meshes: Meshes::default(),
            blank_images: false,
            save: None,
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<Scores> {
    let file = PolicyFile::load(&run_folder::policy_of(&args.policy))?;
    let mut policy = Policy::new(&file)?;
    let task = Arc::new(args.meshes.put_on(task_for(&file, args.task.as_deref())?)?);

    let count = args.episodes as usize;
    if let Some(path) = &args.save {
        Trajectory::check_room(path, &task, count)?;
    }
    let mut batch = Batch::new(task.clone(), count.min(WAVE), args.seed);
    let mut episodes = Vec::new();
    while episodes.len() < count {
        episodes.extend(run_wave(&mut policy, &mut batch, args)?);
        batch.reset_where(|_| true);
    }
    episodes.truncate(count);
    if let Some(path) = &args.save {
        Trajectory::save_all(
            path,
            &task,
            episodes.iter_mut().filter_map(|episode| episode.trajectory.take()).collect(),
        )?;
    }

    let mean_return = episodes.iter().map(|episode| episode.total).sum::<f64>() / count as f64;
    let variance = episodes.iter().map(|episode| (episode.total - mean_return).powi(2)).sum::<f64>() / count as f64;
    let successes: Option<f64> = episodes.iter().map(|episode| episode.success.map(f64::from)).sum();
    let mean_of =
        |index: usize| episodes.iter().map(|episode| f64::from(episode.measures[index])).sum::<f64>() / count as f64;
    Ok(Scores {
        measures: (0..).zip(task.measure_names()).map(|(index, name)| (name.to_owned(), mean_of(index))).collect(),
        task: task.name().to_owned(),
        episodes: args.episodes,
        mean_return,
        std_return: variance.sqrt(),
        success_rate: successes.map(|successes| successes / count as f64),
        diverged: episodes.iter().filter(|episode| episode.outcome == Outcome::Diverged).count(),
    })
}

struct Episode {
    total: f64,
    success: Option<bool>,
    outcome: Outcome,
    measures: Vec<f32>,
    /// Only kept if it is to be saved.
    trajectory: Option<Trajectory>,
}

impl Episode {
    fn is_running(&self) -> bool {
        self.outcome == Outcome::Running
    }
}

/// Exactly one episode from each environment, so that short episodes are not over-represented.
fn run_wave(policy: &mut Policy, batch: &mut Batch, args: &Args) -> Result<Vec<Episode>> {
    let all: Vec<usize> = (0..batch.envs().len()).collect();
    let begin = |env| {
        let trajectory = args.save.is_some().then(|| Trajectory::starting_at(env));
        Episode { total: 0.0, success: None, outcome: Outcome::Running, measures: Vec::new(), trajectory }
    };
    let mut episodes: Vec<Episode> = batch.envs().iter().map(begin).collect();
    let action_len = policy.contract().action_len();
    let (mut actions, mut images) = (vec![0.0; all.len() * action_len], Images::default());
    while episodes.iter().any(Episode::is_running) {
        batch.render(&all, &mut images);
        if args.blank_images {
            images.rgb.iter_mut().for_each(|camera| camera.fill(128));
        }
        let states: Vec<f32> = batch.envs().iter().flat_map(|env| env.policy_state()).copied().collect();
        policy.act(&images.rgb, &states, &mut actions)?;
        let transitions = batch.step(&actions).to_vec();
        for (index, episode) in episodes.iter_mut().enumerate().filter(|(_, episode)| episode.is_running()) {
            let (transition, action) = (&transitions[index], &actions[index * action_len..][..action_len]);
            episode.total += f64::from(transition.reward);
            (episode.success, episode.outcome) = (transition.success, transition.outcome);
            batch.envs()[index].measures().clone_into(&mut episode.measures);
            episode.trajectory.iter_mut().for_each(|kept| kept.push(action, transition, &batch.envs()[index]));
        }
    }
    Ok(episodes)
}
