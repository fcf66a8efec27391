use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use saccade_control::{Controls, RunOptions};
use saccade_support::{InputError, document};

/// How long a recorded run waits for its operator to mark the last episode.
const REVIEW: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// The policy, from `saccade-lab` or `saccade wrap`
    #[arg(value_name = "POLICY.onnx")]
    pub(super) policy: PathBuf,
    /// The robot's port, joints, servos and cameras
    #[arg(long, value_name = "ROBOT.toml")]
    pub(super) robot: PathBuf,
    /// Record the run for the Rerun viewer. An earlier recording is kept under a numbered name
    #[arg(long, value_name = "FILE.rrd")]
    pub(super) record: Option<PathBuf>,
    /// Draw a built-in robot in Rerun with its maker's meshes, which are in this folder
    #[arg(long, value_name = "DIR")]
    pub(super) meshes: Option<PathBuf>,
    /// Stream the run to a Rerun viewer, at 127.0.0.1:9876 unless another address is given
    #[arg(long, value_name = "HOST:PORT", num_args = 0..=1, default_missing_value = "127.0.0.1:9876")]
    pub(super) viewer: Option<String>,
    /// Stop this many seconds after arming
    #[arg(long, value_name = "N", value_parser = positive_seconds)]
    seconds: Option<Duration>,
    /// Stop after this many episodes
    #[arg(long, value_name = "N", value_parser = positive_count)]
    episodes: Option<u64>,
    /// How long to hold still at the start pose before each episode
    #[arg(long, value_name = "SECONDS", default_value = "0.5", value_parser = seconds)]
    pause: Duration,
    /// Run the policy on what the robot senses, but never arm it
    #[arg(long)]
    dry_run: bool,
    /// Wait for Enter before the move to the start pose, and before each step. A Go2 waits before it stands and walks
    #[arg(long)]
    pub(super) step: bool,
    /// Slow everything down: 0.25 makes the same moves in four times as long. A Go2 refuses it, as it would fall
    #[arg(long, value_name = "SHARE", default_value_t = 1.0)]
    speed: f64,
    /// Give one of the policy's commands a value; may be repeated
    #[arg(long = "command", value_name = "NAME=VALUE")]
    commands: Vec<String>,
    /// Steer with a gamepad: the first one, or this /dev/input/event device
    #[arg(long, value_name = "DEVICE", num_args = 0..=1, default_missing_value = "auto")]
    pub(super) gamepad: Option<PathBuf>,
    /// Read keys from standard input even if it is not a terminal
    #[arg(long)]
    pub(super) keys: bool,
    /// Print warnings and how the run ended, but not each stage of it
    #[arg(long, conflicts_with = "step")]
    pub(super) quiet: bool,
    /// Append a line of JSON to this file or pipe at each stage of the run
    #[arg(long, value_name = "FILE")]
    pub(super) events: Option<PathBuf>,
}

impl Args {
    pub(super) fn options(&self) -> RunOptions {
        let Self { seconds: duration, episodes, pause, speed, step: step_by_step, dry_run, .. } = *self;
        let can_mark = self.record.is_some() && !dry_run && (self.keys || std::io::stdin().is_terminal());
        let review = if can_mark { REVIEW } else { Duration::ZERO };
        RunOptions { duration, episodes, pause, speed, step_by_step, dry_run, review }
    }

    pub(super) fn set_commands(&self, controls: &Controls) -> Result<(), InputError> {
        for assignment in &self.commands {
            let fail = |cause: &str, remedy: String| InputError::new(format!("--command {assignment}"), cause, remedy);
            // A name may have an equals sign in it, and a number cannot.
            let (name, value) = assignment.rsplit_once('=').unwrap_or((assignment, ""));
            let known = || controls.commands().map(|(command, _)| command);
            let Some((index, command)) = known().enumerate().find(|(_, command)| command.name == name.trim()) else {
                let nearest = document::suggest(name, known().map(|command| &command.name));
                return Err(fail("the policy has no such command", nearest));
            };
            let [low, high] = command.range;
            match value.trim().parse() {
                Ok(value) if (low..=high).contains(&value) => controls.set_command(index, value),
                _ => return Err(fail("is not a value that it takes", format!("give a number from {low} to {high}"))),
            }
        }
        Ok(())
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0 to 1e9, such as 2.5")
}

fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = seconds(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or("give a number of seconds above 0 and up to 1e9, such as 2.5")
}

fn positive_count(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number from 1 up")
}
