//! The task file, as written. `docs/tasks.md` is its reference.

use std::collections::BTreeMap;

use saccade_contract::ObservationTerm;
use serde::Deserialize;

use super::condition::Condition;
use super::reward::Reward;
use super::sight::Point;
use super::true_state::TrueState;
use super::values::{Named, PerJoint};
use crate::dynamics::{DynamicsTerm, Placement};
use crate::looks::LookTerm;

pub(super) const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskSpec {
    #[serde(rename = "format")]
    _format: u32,
    pub(super) name: String,
    #[serde(default)]
    pub(super) description: String,
    pub(super) scene: String,
    pub(super) control_rate: f64,
    pub(crate) episode_steps: u32,
    /// How far each hinge and slide that is not a robot's is scattered at an episode's start.
    #[serde(default)]
    pub(crate) start_spread: f64,
    /// None for a task that exists only in simulation.
    pub(crate) robot: Option<RobotSpec>,
    pub(super) action: ActionSpec,
    #[serde(default)]
    pub(super) points: BTreeMap<String, Point>,
    pub(crate) observation: ObservationSpec,
    pub(crate) reward: Vec<Reward>,
    /// All must hold.
    #[serde(default)]
    pub(crate) success: Vec<Condition>,
    /// Any one ends the episode.
    #[serde(default)]
    pub(crate) terminate: Vec<Condition>,
    #[serde(default)]
    pub(crate) place: Vec<Placement>,
    #[serde(default)]
    pub(crate) dynamics: Vec<DynamicsTerm>,
    #[serde(default)]
    pub(crate) looks: Vec<LookTerm>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RobotSpec {
    pub(super) model: String,
    pub(super) max_speed: PerJoint,
    pub(super) max_acceleration: PerJoint,
    /// The share of each servo's torque that it may use. All of it, if this is left out.
    pub(super) max_torque: Option<PerJoint>,
    #[serde(default)]
    pub(crate) relax_last: Vec<Named>,
    pub(super) start_pose: PerJoint,
    #[serde(default)]
    pub(crate) start_spread: f64,
    /// Where the robot is before it is switched on.
    pub(super) rest_pose: Option<PerJoint>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum ActionSpec {
    JointDelta { max_step: PerJoint, max_lead: f64 },
    Direct {},
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObservationSpec {
    #[serde(default)]
    pub(crate) cameras: Vec<CameraSpec>,
    #[serde(default)]
    pub(super) policy: Vec<ObservationTerm>,
    #[serde(default)]
    pub(crate) privileged: Vec<TrueState>,
    #[serde(default)]
    pub(crate) estimate: Vec<TrueState>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CameraSpec {
    pub(crate) camera: Named,
    pub(super) width: u32,
    pub(super) height: u32,
    #[serde(default = "one_frame")]
    pub(super) frames: usize,
    #[serde(default)]
    pub(super) depth: bool,
    pub(super) max_depth: Option<f64>,
}

impl CameraSpec {
    pub(super) fn square(name: &str, side: u32) -> Self {
        Self { camera: name.to_owned().into(), width: side, height: side, frames: 1, depth: false, max_depth: None }
    }
}

fn one_frame() -> usize {
    1
}
