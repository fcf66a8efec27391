//! `saccade-lab eval`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_learn::trajectories;
use saccade_sim::{Outcome, PhysicsBackend, Task};
use saccade_support::InputError;
use serde::Serialize;

use crate::episodes::{EvalEpisode, Plan};
use crate::room::{EPISODES_IN_A_ROOM, RoomArgs};
use crate::runs::PolicyChoice;
use crate::stages::Stages;
use crate::statistics::mean;

#[derive(clap::Args)]
#[command(mut_arg("photos", |flag| flag.requires("opengl")), mut_arg("no_shadows", |flag| flag.requires("opengl")))]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    /// How many episodes
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    episodes: u32,
    /// Chooses the episodes. They differ from those of training with the same seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Show the policy plain grey images, to see how much it relies on its cameras
    #[arg(long)]
    blank_images: bool,
    /// Simulate with the SIMD physics that training uses, and not with MuJoCo
    #[arg(long)]
    simd: bool,
    /// Show the policy the twin's room, drawn by MuJoCo's OpenGL renderer, in place of the task's `looks`
    #[arg(long)]
    opengl: bool,
    #[command(flatten)]
    room: RoomArgs,
    /// With --opengl, leave out motion blur and automatic exposure and white balance
    #[arg(long, requires = "opengl")]
    no_webcam: bool,
    /// Save every episode, for `saccade-lab replay` to show later
    #[arg(long, value_name = "FILE.safetensors")]
    save: Option<PathBuf>,
}

#[derive(Serialize)]
pub(crate) struct Scores {
    policy: String,
    pub(crate) task: String,
    pub(crate) episodes: usize,
    pub(crate) mean_return: f64,
    pub(crate) std_return: f64,
    mean_length: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) success_rate: Option<f64>,
    #[serde(skip_serializing_if = "Stages::is_empty")]
    stages: Stages,
    /// Episodes that ended because the simulation diverged.
    diverged: usize,
    /// The mean of each of the task's `measures`, at an episode's last step.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    measures: BTreeMap<String, f64>,
}

impl Scores {
    pub(crate) fn of(episodes: &[EvalEpisode], file: &PolicyFile, task: &Task) -> Self {
        let mean_return = mean(episodes.iter().map(|episode| episode.total));
        let successes: Option<Vec<bool>> = episodes.iter().map(|episode| episode.success).collect();
        let mean_of = |index: usize| mean(episodes.iter().map(|episode| episode.measures[index]));
        Self {
            policy: file.path().display().to_string(),
            measures: (0..).zip(task.measure_names()).map(|(index, name)| (name.to_owned(), mean_of(index))).collect(),
            task: task.name().to_owned(),
            episodes: episodes.len(),
            mean_return,
            std_return: mean(episodes.iter().map(|episode| (episode.total - mean_return).powi(2))).sqrt(),
            mean_length: mean(episodes.iter().map(|episode| episode.steps)),
            success_rate: successes.map(mean),
            stages: Stages::of(task, &Vec::from_iter(episodes.iter().map(|episode| episode.stages))),
            diverged: episodes.iter().filter(|episode| episode.outcome == Outcome::Diverged).count(),
        }
    }
}

impl Display for Scores {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} on {}, {} simulated episodes: ", self.policy, self.task, self.episodes)?;
        if let Some(rate) = self.success_rate {
            write!(out, "success {:.1}%, ", rate * 100.0)?;
        }
        write!(out, "return {:.1} ± {:.1}", self.mean_return, self.std_return)?;
        self.measures.iter().try_for_each(|(name, mean)| write!(out, ", {name} {mean:.2}"))?;
        if self.diverged > 0 {
            write!(out, ". In {} the simulation diverged.", self.diverged)?;
        }
        if self.stages.is_empty() { Ok(()) } else { write!(out, "\n{}", self.stages.summary()) }
    }
}

pub(crate) fn run(args: &Args) -> Result<Scores> {
    let (file, task) = args.policy.load()?;
    let (task, count) = (Arc::new(task), args.episodes as usize);
    if let Some(path) = &args.save {
        trajectories::check_room(path, &task, count)?;
    }
    let mut plan =
        Plan { blank_images: args.blank_images, keep_trajectories: args.save.is_some(), ..Plan::new(count, args.seed) };
    if args.simd {
        if let Some(feature) = task.needs_mujoco() {
            let cause = format!("the SIMD physics does not support {feature}");
            return Err(InputError::new(task.name(), cause, "leave out --simd").into());
        }
        plan.physics = PhysicsBackend::Simd;
    }
    if args.opengl {
        (plan.room, plan.environments) = (Some((args.room.room()?, !args.no_webcam)), EPISODES_IN_A_ROOM);
    }
    let mut episodes = plan.play(&file, &task)?;
    if let Some(path) = &args.save {
        let recorded = episodes.iter_mut().filter_map(|episode| episode.trajectory.take()).collect();
        trajectories::write(path, &task, recorded)?;
    }
    Ok(Scores::of(&episodes, &file, &task))
}
