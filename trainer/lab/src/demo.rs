//! `saccade-lab demo`: trains, evaluates and runs a policy on the twin, in one command.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;
use saccade_contract::PolicyFile;
use saccade_sim::{OpenGlCamera, OpenGlOptions, Task};
use serde::Serialize;

use crate::cluster::Cluster;
use crate::episodes::Plan;
use crate::output::say;
use crate::task_choice::task_for;
use crate::{eval, train, trial};

const TASK: &str = "so101-lift-plain";
const EVAL_EPISODES: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long to train
    #[arg(long, value_name = "M", default_value_t = 2.0)]
    minutes: f64,
    /// How many episodes to run on the simulated robot
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    episodes: u32,
    /// The training seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The run folder [default: runs/sdpg/so101-lift-plain_N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
pub(crate) struct Demo {
    train: train::Trained,
    /// These two are left out when training was interrupted.
    eval: Option<eval::Scores>,
    pub(crate) trial: Option<trial::TrialReport>,
}

impl Display for Demo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.train)?;
        match (&self.eval, &self.trial) {
            (Some(eval), Some(trial)) => write!(out, "\n{eval}\n{trial}"),
            _ => Ok(()),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<Demo> {
    // Fail before the minutes of training if the last stage cannot run.
    trial::robot_program()?;
    OpenGlCamera::new(&Task::load(TASK)?, &OpenGlOptions::new(0, [64, 64]))?;

    say!("1/3: learning to pick up a cube from pixels, in simulation");
    say!("To be quick, this is {TASK}: a bare table with no shadows. For a real desk, train so101-lift.");
    let training = train::Args::timed(TASK, args.minutes, args.seed, args.out.clone());
    let train = train::run(&training, &Cluster::default())?.expect("a process by itself is the first");
    if train.interrupted {
        return Ok(Demo { train, eval: None, trial: None });
    }
    say!("2/3: scoring the exported file on {EVAL_EPISODES} fresh episodes");
    let file = PolicyFile::load(&train.policy)?;
    let task = task_for(&file, None)?.into();
    let eval = eval::Scores::of(&Plan::new(EVAL_EPISODES, 0).play(&file, &task)?, &file, &task);
    say!("3/3: running it in real time with the robot program, over serial, on a simulated robot");
    let trial =
        trial::run(&trial::Args::without_shadows(&train.policy, args.episodes, train.run_dir.join("trial.rrd")))?;
    Ok(Demo { train, eval: Some(eval), trial: Some(trial) })
}
