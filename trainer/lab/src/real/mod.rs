//! A recording of a robot, as `diagnose`, `train --real` and `dataset export` read it.

pub(crate) mod appearance;
pub(crate) mod labels;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use saccade_camera::Decoder;
use saccade_contract::{Binding, Contract, PolicyFile, ReferenceView, Robot, RobotCamera};
use saccade_record::{EpisodeOutcome, Reader, Step};
use saccade_sim::World;
use saccade_support::InputError;

pub(crate) struct Recording {
    pub(crate) path: PathBuf,
    pub(crate) contract: Contract,
    pub(crate) robot: Robot,
    pub(crate) binding: Binding,
    pub(crate) steps: Vec<Step>,
    pub(crate) outcomes: BTreeMap<u64, EpisodeOutcome>,
    pub(crate) policy: Option<PolicyFile>,
}

impl Recording {
    pub(crate) fn read(path: &Path) -> Result<Self, InputError> {
        let mut reader = Reader::open(path)?;
        let (steps, contract, robot) =
            (reader.read_all()?, reader.setup().contract.clone(), reader.setup().robot.clone());
        let (binding, outcomes) =
            (Binding::new(&contract, &robot, path.display())?, EpisodeOutcome::of_each(reader.events()));
        Ok(Self { path: path.to_owned(), contract, robot, binding, steps, outcomes, policy: reader.policy()? })
    }

    /// The steps at which the policy drove. An episode that lost steps ends where it first did.
    pub(crate) fn episodes(&self) -> impl Iterator<Item = &[Step]> {
        let number = |step: &Step| step.decision.as_ref().map(|decision| decision.step);
        let stretches =
            self.steps.chunk_by(move |one, next| number(one).is_some_and(|own| number(next) == Some(own + 1)));
        stretches.filter(move |steps| number(&steps[0]) == Some(0))
    }

    /// None if nobody judged it.
    pub(crate) fn succeeded(&self, episode: &[Step]) -> Option<bool> {
        self.outcomes.get(&episode[0].episode).map(|outcome| outcome.success)
    }

    /// The robot's `angles` as the policy's joints, in its units.
    pub(crate) fn of_policy(&self, angles: &[f64]) -> Vec<f64> {
        self.binding
            .joints
            .iter()
            .zip(&self.binding.transmissions)
            .map(|(&joint, scale)| angles[joint] * scale)
            .collect()
    }

    pub(crate) fn pose_robot(&self, world: &mut World, step: &Step) {
        world.set_positions(&self.of_policy(&step.position));
    }

    /// The joints' readings at any time, by linear interpolation. There must be a step.
    pub(crate) fn angles_at(&self, time: f64) -> Vec<f64> {
        let next = self.steps.partition_point(|step| step.time < time).min(self.steps.len() - 1);
        let (before, after) = (&self.steps[next.saturating_sub(1)], &self.steps[next]);
        let share = ((time - before.time) / (after.time - before.time).max(1e-9)).clamp(0.0, 1.0);
        before.position.iter().zip(&after.position).map(|(from, to)| from + (to - from) * share).collect()
    }

    /// The policy's colour cameras, each with its index in a step's frames.
    pub(crate) fn cameras(&self) -> impl Iterator<Item = (usize, &RobotCamera)> {
        let cameras = self.binding.cameras.iter().map(|(index, _)| &self.robot.cameras[*index]);
        cameras.enumerate().filter(|(_, camera)| !camera.has_depth())
    }

    /// Refuses a policy or task whose inputs are not those that were recorded.
    pub(crate) fn check_fits(&self, contract: &Contract, name: &str) -> Result<(), InputError> {
        let Some(part) = self.contract.difference(contract) else { return Ok(()) };
        let cause = format!("its {part} are not those of {name}");
        Err(InputError::new(self.path.display(), cause, "use the policy that made the recording"))
    }
}

/// A step's frame as packed RGB rows, shrunk as a reference view is, if it was recorded.
pub(crate) fn small_frame(step: &Step, (index, camera): (usize, &RobotCamera)) -> Option<Vec<u8>> {
    let lens = &camera.intrinsics;
    let mut decoder = Decoder::new(lens.width, lens.height, ReferenceView::reduction(lens));
    decoder.decode(step.frames[index].raw.as_ref()?).ok().map(<[u8]>::to_vec)
}

/// At most `count` of them, evenly spread.
pub(crate) fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(items.len());
    (0..count).map(move |index| &items[(2 * index + 1) * items.len() / (2 * count)])
}
