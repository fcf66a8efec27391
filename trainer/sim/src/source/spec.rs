//! The task file, as written. `docs/tasks.md` is its reference.

use std::collections::BTreeMap;

use saccade_contract::{History, ObservationTerm, UserCommand};
use serde::Deserialize;

use super::scene::SceneEdit;
use super::{ObservationKind, ServoSpec};
use crate::randomise::{Clutter, DynamicsTerm, Placement, Resampling, TerrainTerm, VisualTerm};
use crate::terms::{Condition, Equations, ForwardProgress, Point, PrivilegedTerm, Reward, Stage};
use crate::values::{Named, OrOne, PerJoint};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TaskSpec {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(rename = "extends")]
    _extends: Option<String>,
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) description: String,
    pub(crate) scene: String,
    #[serde(default)]
    pub(crate) scene_edits: Vec<SceneEdit>,
    /// MJCF sections to put after the scene's own.
    pub(crate) scene_additions: Option<String>,
    pub(crate) mesh_tolerance: Option<f32>,
    /// The scene's keyframe that episodes start from, in place of its `qpos0`.
    pub(crate) keyframe: Option<String>,
    /// Moves the scene in place of MuJoCo.
    pub(crate) equations: Option<Equations>,
    pub(crate) control_rate: f64,
    pub(crate) episode_steps: u32,
    /// How far each hinge and slide that is not a robot's is scattered at an episode's start.
    #[serde(default)]
    pub(crate) start_spread: f64,
    pub(crate) start_noise: Option<StartNoise>,
    /// None for a task that exists only in simulation.
    pub(crate) robot: Option<RobotSpec>,
    pub(crate) action: ActionSpec,
    #[serde(default)]
    pub(crate) points: BTreeMap<String, Point>,
    #[serde(default)]
    pub(crate) commands: Vec<UserCommand>,
    pub(crate) resample_commands: Option<Resampling>,
    pub(crate) progress: Option<ForwardProgress>,
    pub(crate) observation: ObservationSpec,
    pub(crate) reward: Vec<Reward>,
    /// A factor on the sum of the rewards.
    pub(crate) reward_scale: OrOne,
    /// A floor under that.
    pub(crate) min_reward: Option<f64>,
    /// All must hold.
    #[serde(default)]
    pub(crate) success: Vec<Condition>,
    /// Any one ends the episode.
    #[serde(default)]
    pub(crate) terminate: Vec<Condition>,
    #[serde(default)]
    pub(crate) stages: Vec<Stage>,
    pub(crate) grasp: Option<GraspSpec>,
    /// What `eval` reports of an episode's last step.
    #[serde(default)]
    pub(crate) measures: BTreeMap<String, PrivilegedTerm>,
    /// Those of them that are means over the episode instead.
    #[serde(default)]
    pub(crate) averaged_measures: Vec<String>,
    #[serde(default)]
    pub(crate) terrain: Vec<TerrainTerm>,
    #[serde(default)]
    pub(crate) place: Vec<Placement>,
    #[serde(default)]
    pub(crate) dynamics: Vec<DynamicsTerm>,
    #[serde(default)]
    pub(crate) looks: Vec<VisualTerm>,
}

impl TaskSpec {
    pub(crate) fn clutter(&self) -> Option<&Clutter> {
        self.dynamics
            .iter()
            .find_map(|term| if let DynamicsTerm::Clutter(clutter) = term { Some(clutter) } else { None })
    }

    pub(crate) fn privileged_terms(&self) -> impl Iterator<Item = &PrivilegedTerm> {
        let terms = &self.observation;
        terms.sensed.iter().chain(&terms.privileged).chain(&terms.estimate).chain(self.measures.values())
    }
}

/// What `tasks new` must know to put another object in the task.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GraspSpec {
    /// Each is the name of a body, of its geoms, and of its entries in `place` and `looks`.
    pub(crate) object: String,
    pub(crate) container: Option<String>,
    /// The site that is brought to the object.
    pub(crate) site: String,
    /// A site at the fixed jaw's tip, with x towards the moving jaw and z towards the palm.
    pub(crate) fixed_tip: String,
    /// The geom at the moving jaw's tip, and its joint.
    pub(crate) moving_tip: String,
    pub(crate) joint: String,
    pub(crate) max_width: f64,
    pub(crate) max_height: f64,
    pub(crate) max_grams: f64,
}

/// On every number of MuJoCo's `qpos` and `qvel`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StartNoise {
    pub(crate) position: f64,
    pub(crate) velocity: f64,
    pub(crate) velocity_deviation: f64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RobotSpec {
    pub(crate) model: String,
    /// If there are any, they take the place of the scene's actuators.
    #[serde(default)]
    pub(crate) actuators: Vec<ServoSpec>,
    /// False for a robot whose own controller passes targets straight to its motors.
    pub(crate) limiter: Option<bool>,
    pub(crate) max_speed: PerJoint,
    pub(crate) max_acceleration: PerJoint,
    /// The fraction of each servo's torque that it may use. All of it, if this is left out.
    pub(crate) max_torque: Option<PerJoint>,
    /// The resolution of the speeds that the servos report, in radians a second.
    pub(crate) speed_resolution: Option<f64>,
    #[serde(default)]
    pub(crate) relax_last: Vec<Named>,
    pub(crate) start_pose: PerJoint,
    #[serde(default)]
    pub(crate) start_spread: f64,
    /// Where the robot is before it is switched on.
    pub(crate) rest_pose: Option<PerJoint>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum ActionSpec {
    JointDelta { max_step: PerJoint, max_lead: PerJoint },
    JointPosition { scale: PerJoint },
    Direct {},
    Discrete { choices: Vec<Vec<f64>> },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObservationSpec {
    /// What its policy is given unless a run chooses.
    pub(crate) kind: Option<ObservationKind>,
    #[serde(default)]
    pub(crate) cameras: Vec<CameraSpec>,
    /// Crops a robot file's fixed cameras to the places of `place`, and to this many metres above them.
    pub(crate) crop_height: Option<f64>,
    #[serde(default)]
    pub(crate) policy: Vec<ObservationTerm>,
    #[serde(default)]
    pub(crate) history: History,
    /// Keeps the privileged terms from the policy even when it is trained from state.
    #[serde(default)]
    pub(crate) asymmetric: bool,
    /// Privileged terms that a policy with no robot is given beside its pixels.
    #[serde(default)]
    pub(crate) sensed: Vec<PrivilegedTerm>,
    #[serde(default)]
    pub(crate) privileged: Vec<PrivilegedTerm>,
    #[serde(default)]
    pub(crate) estimate: Vec<PrivilegedTerm>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CameraSpec {
    pub(crate) camera: Named,
    pub(crate) width: u32,
    pub(crate) height: u32,
    #[serde(default = "one_frame")]
    pub(crate) frames: usize,
    #[serde(default)]
    pub(crate) depth: bool,
    pub(crate) max_depth: Option<f64>,
}

fn one_frame() -> usize {
    1
}
