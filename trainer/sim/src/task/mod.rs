//! Tasks as data: an MJCF scene and a TOML file of named terms.

mod actuation;
mod crop;
mod describe;
mod feasible;
mod fitted;
mod mirror;
mod object;
mod ranges;
mod requirements;
mod resolve;
mod scaffold;
mod timing;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use saccade_contract::{Contract, EstimateTerm};
use saccade_physics::{Coupling, Data, JointAddress, Model, Object, Outputs, Real};
use saccade_protocol::JointLimits;
use saccade_support::InputError;

pub use self::mirror::Mirror;
pub use self::object::{Colour, ObjectOptions, ObjectShape};
pub use self::ranges::Ranges;
pub use self::scaffold::Scaffold;
pub(crate) use self::timing::LineShape;
use crate::randomise::{JointSpread, TerrainTerm};
use crate::scene_builder::RenderAssets;
use crate::source::{self, DESK_PHOTO, Measurements, Mounted, ObservationConfig, ObservationKind, Source, TaskSpec};
use crate::terms::{self, Condition, Point, PrivilegedTerm, Progress, TermContext};

/// A task whose every name has been checked against its scene.
pub struct Task {
    pub(crate) source: Source,
    pub(crate) scene: Mounted,
    lineage: Vec<String>,
    pub(crate) reward_names: Vec<String>,
    pub(crate) assets: RenderAssets,
    pub(crate) reset_outputs: Outputs,
    pub(crate) step_outputs: Outputs,
    pub(crate) spec: TaskSpec,
    pub(crate) model: Arc<Model>,
    /// The same, colliding by its fitted primitives.
    pub(crate) simd_model: Arc<Model>,
    pub(crate) unsupported: OnceLock<Option<String>>,
    pub(crate) contract: Contract,
    /// Of the robot's joints, in the order of their actuators.
    pub(crate) addresses: Vec<JointAddress>,
    /// For each of them, the joints that follow it.
    pub(crate) mimics: Vec<Vec<Coupling>>,
    /// The free joint of a robot that is not fixed to the world.
    pub(crate) base: Option<usize>,
    /// Numbers that the reward terms keep from one step to the next.
    pub(crate) memory_len: usize,
    pub(crate) joint_spreads: Vec<JointSpread>,
    pub(crate) limits: Vec<JointLimits>,
    pub(crate) rest_pose: Vec<f64>,
    points: Vec<Point>,
    /// Numbers in the policy's state that a robot measures. Any others are the simulator's own terms.
    pub(crate) measured_len: usize,
    /// Physics steps in one control step.
    pub(crate) substeps: usize,
}

impl Task {
    /// The names that [`Task::load`] knows.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        source::built_in_tasks().map(|(name, _)| name)
    }

    /// Loads a built-in task by name, or a task file by path.
    pub fn load(name_or_path: &str) -> Result<Self, InputError> {
        resolve::task(Source::find(name_or_path)?, name_or_path)
    }

    /// A task's description, and the megabytes that its robot model takes to download, without loading it.
    pub fn summary(name_or_path: &str) -> Result<(String, u32), InputError> {
        Source::summary(name_or_path)
    }

    /// The whole task, with its scene unless that is in a package, for a policy file or a checkpoint to carry.
    pub fn to_json(&self) -> String {
        self.source.to_json()
    }

    /// Loads what [`Task::to_json`] wrote. Errors name `origin`.
    pub fn from_json(json: &str, origin: &str) -> Result<Self, InputError> {
        resolve::task(Source::from_json(json, origin)?, origin)
    }

    /// The same task file, with a policy that is given what `config` says. Errors name the task.
    pub fn with_observation(&self, config: &ObservationConfig) -> Result<Self, InputError> {
        self.rebuild(|source| source.observation = config.clone())
    }

    /// The same task, with its built-in robot drawn by the maker's meshes in `folder`. The physics stays the same.
    pub fn with_meshes(&self, folder: &Path) -> Result<Self, InputError> {
        resolve::task(source::with_meshes(&self.source, &self.spec, folder)?, self.name())
    }

    /// The same task, with its built-in robot's gripper colliding by the shapes of the maker's model in `folder`.
    pub fn with_maker_collisions(&self, folder: &Path) -> Result<Self, InputError> {
        resolve::task(source::with_maker_collisions(&self.source, &self.spec, folder)?, self.name())
    }

    /// The same task, centred on one robot's measurements in place of any that it had.
    pub fn fitted_to(&self, measurements: &Measurements) -> Result<Self, InputError> {
        self.rebuild(|source| source.measurements = measurements.clone())
    }

    /// The same task and cameras, with its robot as the scene has it. Only a camera that the scene lacks stays fitted.
    pub fn unfitted(&self) -> Result<Self, InputError> {
        self.rebuild(|source| {
            source.measurements = source.measurements.of_cameras(&self.scene.cameras);
            source.observation.cameras = Some(self.contract.cameras.iter().map(|camera| camera.name.clone()).collect());
        })
    }

    /// The same task, with a JPEG or PNG photo of a desk in place of its table in half of the episodes.
    pub fn with_desk_photo(&self, file: &Path) -> Result<Self, InputError> {
        resolve::task(self.source.with_photo(DESK_PHOTO, file)?, self.name())
    }

    /// The same task, as a file that extends it with these lines of TOML would give it, under the same name.
    pub fn extended(&self, keys: &str) -> Result<Self, InputError> {
        resolve::task(self.source.extended(self.name(), keys)?, self.name())
    }

    /// Whether it has a `course` of stairs and slopes.
    pub fn has_course(&self) -> bool {
        self.spec.terrain.iter().any(|term| matches!(term, TerrainTerm::Course(_)))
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
        &self.source.observation
    }

    /// Whether its policy is given pixels or state.
    pub fn observation_kind(&self) -> ObservationKind {
        self.source.observation.kind_for(&self.spec)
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

    /// The names of its stages, in the order of the bits of [`crate::Transition::stages`].
    pub fn stage_names(&self) -> impl Iterator<Item = &str> {
        self.spec.stages.iter().map(|stage| stage.name.as_str())
    }

    /// Triangles in the meshes and height fields that its cameras draw.
    pub fn triangles(&self) -> usize {
        let visible = (0..self.model.count(Object::Geom)).filter(|&geom| self.model.is_visible(geom));
        visible.filter_map(|geom| self.assets.mesh(&self.model, geom)).map(|mesh| mesh.triangles()).sum()
    }

    /// The scene's camera that is best for a video: one that is not mounted on the robot, if there is any.
    pub fn spectator_camera(&self) -> Option<&str> {
        let model = &self.model;
        let is_onboard = |&camera: &usize| model.cam_bodyid(camera) != 0 && model.is_fixed_camera(camera);
        let named = (0..model.count(Object::Camera)).filter(|&camera| model.name(Object::Camera, camera).is_some());
        model.name(Object::Camera, named.min_by_key(is_onboard)?)
    }

    /// Whether it has a robot whose base has a free joint.
    pub fn has_free_robot(&self) -> bool {
        self.base.is_some()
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
        let joints = self.addresses.len();
        if joints == 0 { self.model.actuator_ctrlrange().to_vec() } else { vec![[-1.0, 1.0]; joints] }
    }

    /// Numbers in [`crate::Env::privileged`].
    pub fn privileged_len(&self) -> usize {
        let terms = &self.spec.observation;
        self.measured_len + self.total_len(&terms.sensed) + self.total_len(&terms.privileged)
    }

    /// Numbers in [`crate::Env::estimate`].
    pub fn estimate_len(&self) -> usize {
        self.total_len(&self.spec.observation.estimate)
    }

    /// How a policy file describes them.
    pub fn estimate_terms(&self) -> Vec<EstimateTerm> {
        let describe = |privileged: &PrivilegedTerm| {
            let (term, width) = privileged.describe(&self.contract, &self.model);
            let plain = EstimateTerm { term: term.to_owned(), width, point: None, origin: [0.0; 3], scale: None };
            let PrivilegedTerm::Position { point, origin, scale } = privileged else { return plain };
            let (point, origin) = (Some(point.name.clone()), origin.unwrap_or_default());
            EstimateTerm { point, origin, scale: Some(scale.0), ..plain }
        };
        self.spec.observation.estimate.iter().map(describe).collect()
    }

    /// The depth of the deepest frame stack.
    pub(crate) fn frames(&self) -> usize {
        self.contract.cameras.iter().map(|camera| camera.frames).max().unwrap_or(1)
    }

    /// Numbers in the [`crate::SceneState::positions`] of one of its environments.
    pub fn scene_state_len(&self) -> usize {
        self.frames() * self.model.nq()
    }

    /// With none of what only an environment has, such as a goal or a last action.
    pub(crate) fn context<'a, R: Real>(&'a self, data: &'a Data<R>, commands: &'a [R]) -> TermContext<'a, R> {
        TermContext {
            model: &self.model,
            data,
            points: &self.points,
            addresses: &self.addresses,
            start_pose: &self.contract.start_pose,
            terrain: &self.spec.terrain,
            commands,
            episodes: &[],
            stages: &[],
            command_delay: R::default(),
            goal: &[],
            last_action: &[],
            progress: Progress::default(),
        }
    }

    /// Where every success condition holds, if the task has any.
    pub(crate) fn success<R: Real>(&self, context: &TermContext<R>) -> Option<R::Mask> {
        (!self.spec.success.is_empty()).then(|| Condition::all(&self.spec.success, context))
    }

    pub(crate) fn is_terminal<R: Real>(&self, context: &TermContext<R>) -> R::Mask {
        Condition::any(&self.spec.terminate, context)
    }

    /// Puts one of the robot's joints at a position, and with it those that follow it.
    pub(crate) fn set_joint(&self, joint: usize, position: f64, qpos: &mut [f64]) {
        qpos[self.addresses[joint].qpos] = position;
        for Coupling { mimic, multiplier, offset, .. } in &self.mimics[joint] {
            qpos[self.model.jnt_qposadr(*mimic)] = offset + multiplier * position;
        }
    }

    pub(crate) fn is_robot_body(&self, body: usize) -> bool {
        terms::is_robot_body(&self.model, &self.addresses, body)
    }

    fn total_len(&self, terms: &[PrivilegedTerm]) -> usize {
        terms.iter().map(|term| term.describe(&self.contract, &self.model).1).sum()
    }

    fn rebuild(&self, change: impl FnOnce(&mut Source)) -> Result<Self, InputError> {
        let mut source = self.source.clone();
        change(&mut source);
        resolve::task(source, self.name())
    }
}
