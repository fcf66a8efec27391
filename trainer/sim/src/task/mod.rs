//! Tasks as data: an MJCF scene and a TOML file of named terms.

mod actuation;
mod condition;
mod field;
mod needs;
mod progress;
mod resolve;
mod reward;
mod senses;
mod sight;
mod spec;
mod true_state;
mod values;

use std::path::Path;

use mujoco_rs::prelude::{MjModel, MjtCamLight, MjtObjBase};
use saccade_contract::Contract;
use saccade_protocol::JointLimits;
use saccade_support::InputError;

pub(crate) use self::actuation::servo_drive;
use self::condition::Condition;
use self::needs::Needs;
pub(crate) use self::progress::Progress;
pub use self::senses::{ObservationConfig, ObservationKind};
use self::sight::Point;
pub(crate) use self::sight::Sight;
pub(crate) use self::spec::TaskSpec;
use self::true_state::TrueState;
pub(crate) use self::values::{Mistake, Named, Names, Span, one, require_within};
use crate::measurements::{DESK_PHOTO, JointSpread, Measurements};
use crate::props::Props;
use crate::source::{self, Mounted, Source};
use crate::stage;

/// A task whose every name has been checked against its scene.
pub struct Task {
    pub(crate) source: Source,
    pub(crate) scene: Mounted,
    lineage: Vec<String>,
    pub(crate) reward_names: Vec<String>,
    pub(crate) props: Props,
    pub(crate) needs: Needs,
    pub(crate) spec: TaskSpec,
    pub(crate) model: MjModel,
    pub(crate) contract: Contract,
    pub(crate) drives: Vec<Drive>,
    pub(crate) joint_spreads: Vec<JointSpread>,
    pub(crate) limits: Vec<JointLimits>,
    pub(crate) rest_pose: Vec<f64>,
    points: Vec<Point>,
    /// Numbers in the policy's state that a robot measures. Any others are the simulator's own terms.
    pub(crate) measured_len: usize,
    /// Physics steps in one control step.
    pub(crate) substeps: usize,
}

/// Where MuJoCo keeps one of the robot's joints. Its actuator has the same index as this.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Drive {
    pub(crate) joint: usize,
    pub(crate) position: usize,
    pub(crate) velocity: usize,
    /// The angles that it can reach and be sent to.
    pub(crate) range: [f64; 2],
}

impl Task {
    /// The names that [`Task::load`] knows.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        source::built_in_names()
    }

    /// Loads a built-in task by name, or a task file by path.
    pub fn load(name_or_path: &str) -> Result<Self, InputError> {
        Self::build(Source::find(name_or_path)?, name_or_path)
    }

    /// The whole task, scene included, for a policy file or a checkpoint to carry.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.source).expect("strings and numbers always serialise")
    }

    /// Loads what [`Task::to_json`] wrote. Errors name `origin`.
    pub fn from_json(json: &str, origin: &str) -> Result<Self, InputError> {
        Self::build(Source::from_json(json, origin)?, origin)
    }

    /// The same task file, with a policy that is given what `senses` says. Errors name the task.
    pub fn with_observation(&self, senses: &ObservationConfig) -> Result<Self, InputError> {
        let mut source = self.source.clone();
        source.senses = senses.clone();
        Self::build(source, self.name())
    }

    /// The same task, with its built-in robot drawn by the maker's meshes in `folder`. The physics stays the same.
    pub fn with_meshes(&self, folder: &Path) -> Result<Self, InputError> {
        Self::build(self.source.with_meshes(&self.spec, folder)?, self.name())
    }

    /// The same task, centred on one robot's measurements in place of any that it had.
    pub fn fitted_to(&self, measurements: &Measurements) -> Result<Self, InputError> {
        let mut source = self.source.clone();
        source.measurements = measurements.clone();
        Self::build(source, self.name())
    }

    /// The same task and cameras, with its robot as the scene has it. Only a camera that the scene lacks stays fitted.
    pub fn unfitted(&self) -> Result<Self, InputError> {
        let mut source = self.source.clone();
        source.measurements = source.measurements.of_cameras(&self.scene.cameras);
        source.senses.cameras = Some(self.contract.cameras.iter().map(|camera| camera.name.clone()).collect());
        Self::build(source, self.name())
    }

    /// The same task, with a JPEG or PNG photo of a desk in place of its table in half of the episodes.
    pub fn with_desk_photo(&self, file: &Path) -> Result<Self, InputError> {
        Self::build(self.source.with_photo(DESK_PHOTO, file)?, self.name())
    }

    /// Whether it carries a photo, such as one of its owner's desk.
    pub fn has_photos(&self) -> bool {
        self.source.has_any_photo()
    }

    /// What it has been centred on.
    pub fn measurements(&self) -> &Measurements {
        &self.source.measurements
    }

    /// How its policy's inputs differ from those in its file.
    pub fn observation_config(&self) -> &ObservationConfig {
        &self.source.senses
    }

    /// Whether its policy is given pixels or state.
    pub fn observation_kind(&self) -> ObservationKind {
        self.source.senses.kind_for(&self.spec)
    }

    /// The name in its file.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Whether it has this name, or extends a task that has.
    pub fn is_or_extends(&self, name: &str) -> bool {
        self.lineage.iter().any(|known| known == name)
    }

    /// The names of [`crate::Env::measures`].
    pub fn measure_names(&self) -> impl Iterator<Item = &str> {
        self.spec.measures.keys().map(String::as_str)
    }

    /// Triangles in the meshes and height fields that its cameras draw.
    pub fn triangles(&self) -> usize {
        stage::triangles(self)
    }

    /// The scene's camera that best shows an onlooker what happens: one that is not riding on the robot, if any is.
    pub fn spectator_camera(&self) -> Option<&str> {
        let model = &self.model;
        let rides = |&camera: &usize| {
            model.cam_bodyid()[camera] != 0 && model.cam_mode()[camera] == MjtCamLight::mjCAMLIGHT_FIXED
        };
        let named =
            (0..model.cam_mode().len()).filter(|&camera| model.id_to_name(MjtObjBase::mjOBJ_CAMERA, camera).is_some());
        model.id_to_name(MjtObjBase::mjOBJ_CAMERA, named.min_by_key(rides)?)
    }

    /// One line about it.
    pub fn description(&self) -> &str {
        &self.spec.description
    }

    /// What a policy for this task observes and commands.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// What an output of −1 and of 1 mean, for each actuator. A robot's actions have no other unit.
    pub fn action_ranges(&self) -> Vec<[f64; 2]> {
        if self.drives.is_empty() {
            self.model.actuator_ctrlrange().to_vec()
        } else {
            vec![[-1.0, 1.0]; self.drives.len()]
        }
    }

    /// Steps until the time limit.
    pub fn episode_steps(&self) -> u32 {
        self.spec.episode_steps
    }

    /// Numbers in [`crate::Env::privileged`].
    pub fn privileged_len(&self) -> usize {
        let terms = &self.spec.observation;
        self.measured_len + TrueState::total_len(&terms.sensed, self) + TrueState::total_len(&terms.privileged, self)
    }

    /// Numbers in [`crate::Env::estimate`].
    pub fn estimate_len(&self) -> usize {
        TrueState::total_len(&self.spec.observation.estimate, self)
    }

    /// The most steps that any camera looks back over, the present one included.
    pub(crate) fn frames(&self) -> usize {
        self.contract.cameras.iter().map(|camera| camera.frames).max().unwrap_or(1)
    }

    /// Numbers in the [`crate::SceneState::positions`] of one of its environments.
    pub fn scene_state_len(&self) -> usize {
        self.frames() * self.model.qpos0().len()
    }

    /// Whether every success condition holds, if the task has any.
    pub(crate) fn success(&self, sight: Sight) -> Option<bool> {
        (!self.spec.success.is_empty()).then(|| Condition::all_hold(&self.spec.success, sight))
    }

    /// Whether a body is in the same tree as one of the robot's joints.
    pub(crate) fn is_robot_body(&self, body: usize) -> bool {
        let root_of = |body: usize| self.model.body_rootid()[body];
        self.drives.iter().any(|drive| root_of(self.model.jnt_bodyid()[drive.joint] as usize) == root_of(body))
    }

    fn is_robot_geom(&self, geom: usize) -> bool {
        self.is_robot_body(self.model.geom_bodyid()[geom] as usize)
    }

    fn build(source: Source, origin: &str) -> Result<Self, InputError> {
        let layers = source.layers(origin)?;
        let mut spec = layers.spec()?;
        source.senses.apply(&mut spec, source.measurements.camera_names()).map_err(|mistake| layers.blame(mistake))?;
        let (scene, model) = source.compile_mounted(&spec, &format!("{origin}: {}", spec.scene))?;
        resolve::task(source, &layers, spec, scene, model).map_err(|mistake| layers.blame(mistake))
    }
}
