//! `saccade-lab diagnose`: ranks the likely causes of a robot's failure, from its recording alone.
//!
//! Each cause's score is a measurement divided by the most that training covered, so above 1 it is likely.

mod geometry;
mod images;
mod picture;
mod servos;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use saccade_support::InputError;
use saccade_support::escape::shell_path;
use serde::Serialize;

use crate::output::check_extension;
use crate::real::Recording;
use crate::runs::policy_at;
use crate::task_choice::task_for;

/// A delay counts once it is this many seconds longer than any in training, which is about how well it is measured.
const DELAY_TOLERANCE: f64 = 0.03;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `saccade run --record` wrote
    #[arg(value_name = "RUN.rrd")]
    recording: PathBuf,
    /// The policy that made it [default: the copy in the recording]
    #[arg(long, value_name = "POLICY.onnx")]
    policy: Option<PathBuf>,
    /// A task to use in place of the one inside the policy file
    #[arg(long)]
    task: Option<String>,
    /// Also draw the policy's real images above simulated ones for the same joint angles
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    MovedCamera,
    ZeroOff,
    SoftServos,
    Delay,
    DimLight,
    ObjectColour,
    UnfamiliarScene,
    None,
}

impl Kind {
    fn title_and_remedy(self) -> (&'static str, &'static str) {
        match self {
            Self::MovedCamera => (
                "A camera has moved",
                "put it back, or run `saccade calibrate pose` and then `saccade-lab train --init POLICY --robot ROBOT.toml`",
            ),
            Self::ZeroOff => (
                "A joint's zero is off",
                "tighten the servo's horn, and run `saccade calibrate joints` and `saccade calibrate pose`",
            ),
            Self::SoftServos => (
                "The servos are softer than in training",
                "check the supply's voltage, or run `saccade calibrate dynamics` and then `saccade-lab train --init POLICY --robot ROBOT.toml`",
            ),
            Self::Delay => (
                "A delay is longer than in training",
                "connect the camera and the board directly, or run `saccade calibrate dynamics` and then `saccade-lab train --init POLICY --robot ROBOT.toml`",
            ),
            Self::DimLight => {
                ("The images are darker than in training", "add a lamp, or lengthen the camera's exposure")
            }
            Self::ObjectColour => (
                "No object of the trained colour is in view",
                "put the object in view, or train for yours: `saccade-lab tasks new --like TASK --colour '#RRGGBB'` and then `train --init POLICY`",
            ),
            Self::UnfamiliarScene => (
                "The policy is unsure of what it sees",
                "record 40 episodes, and run `saccade-lab train --init POLICY --real RUN.rrd`",
            ),
            Self::None => (
                "Nothing that was measured lies outside training",
                "if it fails all the same, check the object's size and place, and run `saccade-lab train --init POLICY --real RUN.rrd`",
            ),
        }
    }
}

#[derive(Serialize)]
struct Cause {
    cause: Kind,
    score: f64,
    evidence: String,
    remedy: &'static str,
}

impl Cause {
    fn new(cause: Kind, score: f64, evidence: String) -> Self {
        Self { cause, score, evidence, remedy: cause.title_and_remedy().1 }
    }

    /// Of the camera or of the commands, against the `longest` in training.
    fn of_delay(what: &str, seconds: f64, longest: f64) -> Self {
        let evidence = format!("{what} {:.0} ms; training had up to {:.0} ms", seconds * 1e3, longest * 1e3);
        Self::new(Kind::Delay, seconds / (longest + DELAY_TOLERANCE), evidence)
    }
}

#[derive(Serialize)]
pub(crate) struct Diagnosis {
    episodes: usize,
    /// Of those that have an outcome.
    successes: usize,
    failures: usize,
    /// The likeliest first.
    causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    picture: Option<PathBuf>,
}

impl Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} episodes: {} succeeded and {} failed.", self.episodes, self.successes, self.failures)?;
        let likely = self.causes.iter().position(|cause| cause.cause == Kind::None).unwrap_or(0).max(1);
        for (rank, Cause { cause, evidence, remedy, .. }) in (1..).zip(&self.causes[..likely]) {
            write!(out, "\n{rank}. {}.\n   evidence: {evidence}\n   remedy: {remedy}", cause.title_and_remedy().0)?;
        }
        write!(out, "\nAlso measured:")?;
        let others = self.causes[likely..].iter().filter(|cause| cause.cause != Kind::None);
        others.into_iter().try_for_each(|cause| write!(out, "\n   {}", cause.evidence))?;
        self.picture
            .iter()
            .try_for_each(|file| write!(out, "\n{} shows real images above simulated ones.", file.display()))
    }
}

pub(crate) fn run(args: &Args) -> Result<Diagnosis> {
    args.picture.iter().try_for_each(|file| check_extension(file, "an image", &["png"]))?;
    let mut recording = Recording::read(&args.recording)?;
    let refuse = |cause: &str, remedy: &str| InputError::new(args.recording.display(), cause, remedy);
    let policy = args.policy.as_deref().map(policy_at).transpose()?.or(recording.policy.take());
    let policy = policy.ok_or_else(|| refuse("holds no copy of its policy", "name that with --policy"))?;
    recording.check_fits(policy.contract(), &policy.path().display().to_string())?;
    let task = Arc::new(task_for(&policy, args.task.as_deref())?);
    if task.has_free_robot() {
        bail!(refuse(
            "is of a robot with legs, and only arms can be diagnosed",
            "look at it in Rerun, and with `saccade inspect`"
        ));
    }

    let mut causes = geometry::causes(&recording, &task);
    causes.extend(servos::causes(&recording, &task));
    causes.extend(images::causes(&recording, &policy, &task)?);
    if causes.is_empty() {
        let remedy = format!("`saccade inspect {}` says why it stopped", shell_path(&args.recording));
        bail!(refuse("ends before the robot moved", &remedy));
    }
    // Each of these also disturbs the measurements of those after it, which then count only as symptoms.
    for (cause, symptoms) in [
        (Kind::MovedCamera, &[Kind::ZeroOff, Kind::ObjectColour, Kind::Delay][..]),
        (Kind::DimLight, &[Kind::ZeroOff, Kind::ObjectColour]),
    ] {
        if causes.iter().any(|it| it.cause == cause && it.score > 1.0) {
            causes.iter_mut().filter(|it| symptoms.contains(&it.cause)).for_each(|it| it.score = it.score.min(1.0));
        }
    }
    let fixed = "no measurement is beyond its limit".to_owned();
    causes.insert(0, Cause::new(Kind::None, 1.0, fixed));
    // An unsure policy is a symptom of every other cause.
    let order = |it: &Cause| if it.cause == Kind::UnfamiliarScene { it.score.min(1.0 + 1e-9) } else { it.score };
    causes.sort_by(|one, other| order(other).total_cmp(&order(one)));

    args.picture.iter().try_for_each(|file| picture::write(&recording, &task, file))?;
    let count = |success: bool| recording.outcomes.values().filter(|outcome| outcome.success == success).count();
    let (successes, failures, picture) = (count(true), count(false), args.picture.clone());
    Ok(Diagnosis { episodes: recording.episodes().count(), successes, failures, causes, picture })
}
