//! What a policy observes, where a run overrides its task file.

use serde::{Deserialize, Serialize};

use super::spec::{CameraSpec, TaskSpec};
use crate::values::{SpecError, invalid};

/// For a camera that the task file does not list, when it lists none to go by.
const SIDE: u32 = 64;

/// Whether a policy observes pixels or privileged state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObservationKind {
    /// The task's cameras, and what its robot can measure.
    Pixels,
    /// All that the critic sees, and no cameras. No real robot can supply that.
    State,
}

/// Changes to what a task's policy is given. Whatever is `None` stays as the task file has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ObservationConfig {
    /// Unless the task file says, pixels for a task with a robot, and state for one without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ObservationKind>,
    /// Any of the scene's cameras.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cameras: Option<Vec<String>>,
    /// Pixels along each side of every image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// How many steps' images each camera gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<usize>,
    /// Whether every camera gives depth in place of colour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<bool>,
    /// The policy observes and acts only at every so many of the task's control steps, and its action is held between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_repeat: Option<u32>,
}

impl ObservationConfig {
    /// Whether it changes nothing.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn kind_for(&self, spec: &TaskSpec) -> ObservationKind {
        let default = if spec.robot.is_some() { ObservationKind::Pixels } else { ObservationKind::State };
        self.kind.or(spec.observation.kind).unwrap_or(default)
    }

    /// Rewrites the task's list of cameras. Unless this chooses them, a task that lists any gets the robot's own.
    pub(crate) fn apply(&self, spec: &mut TaskSpec, of_robot: Option<Vec<String>>) -> Result<(), SpecError> {
        let kind = self.kind_for(spec);
        let listed = std::mem::take(&mut spec.observation.cameras);
        if kind == ObservationKind::State {
            return Ok(());
        }
        let named = |name: &String| {
            let camera = name.clone().into();
            match listed.iter().find(|view| view.camera.name == *name).or(listed.first()) {
                Some(like) => CameraSpec { camera, ..like.clone() },
                None => CameraSpec { camera, width: SIDE, height: SIDE, frames: 1, depth: false, max_depth: None },
            }
        };
        let chosen = self.cameras.clone().or(of_robot.filter(|_| !listed.is_empty()));
        let mut cameras = chosen.map_or(listed.clone(), |names| names.iter().map(named).collect());
        if cameras.is_empty() && spec.observation.policy.is_empty() && spec.observation.sensed.is_empty() {
            let remedy = "name one of the scene's cameras in `observation.cameras`, or train with --obs state";
            return invalid("the policy would see nothing", remedy);
        }
        for view in &mut cameras {
            (view.width, view.height) = self.size.map_or((view.width, view.height), |side| (side, side));
            (view.frames, view.depth) = (self.frames.unwrap_or(view.frames), self.depth.unwrap_or(view.depth));
        }
        spec.observation.cameras = cameras;
        Ok(())
    }
}
