//! `saccade replay`. The recorded inputs are given as they were, so a different action changes nothing after it.

use std::path::PathBuf;

use saccade_contract::{Contract, PolicyCamera, PolicyFile, PolicyState};
use saccade_infer::Policy;
use saccade_record::Reader;
use saccade_support::{InputError, console};
use serde::Serialize;

/// How many of the largest differences, and of the first gaps, are listed.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording from `saccade run --record`
    #[arg(value_name = "FILE.rrd")]
    recording: PathBuf,
    /// The policy that made it, or another with the same inputs
    #[arg(long, value_name = "POLICY.onnx")]
    policy: PathBuf,
}

#[derive(Default, Serialize)]
struct Comparison {
    steps: u64,
    differing_steps: u64,
    max_abs_difference: f32,
    joints: Vec<JointDifference>,
    first: Option<Difference>,
    largest: Vec<Difference>,
    /// Records that the recording dropped, and the seconds at which the first few gaps end.
    missing_records: u64,
    gaps: Vec<f64>,
}

#[derive(Serialize)]
struct JointDifference {
    joint: String,
    max_abs_difference: f32,
    mean_abs_difference: f64,
}

/// The joint whose action differs most at one step.
#[derive(Clone, Serialize)]
struct Difference {
    time: f64,
    episode: u64,
    step: u64,
    joint: String,
    recorded: f32,
    replayed: f32,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let (file, reader) = (PolicyFile::load(&args.policy)?, Reader::open(&args.recording)?);
    if let Some(part) = incompatibility(&reader.setup().contract, file.contract()) {
        let cause = format!("its {part} are not those in {}", args.recording.display());
        return Err(InputError::new(args.policy.display(), cause, "use a policy for the same task").into());
    }
    let mut policy = Policy::new(&file)?;
    let unchanged = |joint: String| JointDifference { joint, max_abs_difference: 0.0, mean_abs_difference: 0.0 };
    let joints = file.contract().joints.iter().map(|joint| unchanged(joint.name.clone())).collect();
    let mut comparison = Comparison { joints, ..Comparison::default() };
    let (mut state, mut next_index) = ([PolicyState::new(file.contract())], 0);
    for step in reader {
        let step = step?;
        if step.index > next_index {
            comparison.missing_records += step.index - next_index;
            comparison.gaps.extend((comparison.gaps.len() < LISTED).then_some(step.time));
        }
        next_index = step.index.saturating_add(1);
        let Some(decision) = &step.decision else { continue };
        state[0].set_inputs(&decision.state, step.frames.iter().map(|frame| &frame.image[..]));
        state[0].hidden.clone_from(&decision.hidden);
        state[0].queue.clone_from(&decision.queue);
        policy.act(&mut state)?;
        comparison.add((step.time, step.episode, decision.step), &decision.action, &state[0].action);
    }
    console::answer(json, serde_json::to_value(&comparison)?, comparison.describe())
}

fn incompatibility(recorded: &Contract, given: &Contract) -> Option<&'static str> {
    let is_same = |(one, other): (&PolicyCamera, &PolicyCamera)| one.name == other.name && one.view == other.view;
    recorded
        .difference(given)
        .or((!recorded.cameras.iter().zip(&given.cameras).all(is_same)).then_some("camera views"))
        .or((recorded.hidden_size != given.hidden_size).then_some("hidden states"))
        .or((recorded.chunk_len() != given.chunk_len()).then_some("action chunks"))
}

impl Comparison {
    fn add(&mut self, (time, episode, step): (f64, u64, u64), recorded: &[f32], replayed: &[f32]) {
        self.steps += 1;
        // An output that is not a number differs by as much as anything can.
        let errors: Vec<f32> =
            recorded.iter().zip(replayed).map(|(then, now)| (then - now).abs().min(f32::MAX)).collect();
        for (joint, &error) in self.joints.iter_mut().zip(&errors) {
            joint.max_abs_difference = joint.max_abs_difference.max(error);
            joint.mean_abs_difference += (f64::from(error) - joint.mean_abs_difference) / self.steps as f64;
        }
        let worst = (0..errors.len()).max_by(|&one, &other| errors[one].total_cmp(&errors[other]));
        let Some(worst) = worst.filter(|&worst| errors[worst] > 0.0) else { return };
        self.differing_steps += 1;
        self.max_abs_difference = self.max_abs_difference.max(errors[worst]);
        let joint = self.joints[worst].joint.clone();
        let difference =
            Difference { time, episode, step, joint, recorded: recorded[worst], replayed: replayed[worst] };
        self.first.get_or_insert_with(|| difference.clone());
        let place = self.largest.partition_point(|kept| (kept.recorded - kept.replayed).abs() >= errors[worst]);
        self.largest.insert(place, difference);
        self.largest.truncate(LISTED);
    }

    fn describe(&self) -> Vec<String> {
        let Self { steps, differing_steps, max_abs_difference, missing_records, .. } = self;
        let mut lines = vec![match (steps, differing_steps) {
            (0, _) => "The recording has no policy steps.".to_owned(),
            (_, 0) => format!("All {steps} actions are reproduced exactly."),
            _ => format!("{differing_steps} of {steps} actions differ, by up to {max_abs_difference:.2e}."),
        }];
        if let Some(first) = &self.first {
            let row = |Difference { time, episode, step, joint, recorded, replayed }: &Difference| {
                let change = format!("{joint} was {recorded:+.7}, and is {replayed:+.7}");
                format!("  {time:8.2} s  episode {episode}, step {step}: {change}")
            };
            for JointDifference { joint, max_abs_difference: worst, mean_abs_difference: mean } in &self.joints {
                lines.push(format!("  {joint:<16}mean {mean:.2e}, worst {worst:.2e}"));
            }
            lines.extend(["The first:".to_owned(), row(first), "The largest:".to_owned()]);
            lines.extend(self.largest.iter().map(row));
        }
        if let Some(first) = self.gaps.first() {
            let dropped = format!("{missing_records} records were dropped during the run");
            lines.push(format!("{dropped}, the first just before {first:.2} s."));
        }
        lines
    }
}
