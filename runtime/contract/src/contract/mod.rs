//! The contract between a policy and whatever runs it: inputs, outputs and their units.

pub(crate) mod action;
pub(crate) mod camera;
pub(crate) mod estimate;
pub(crate) mod observation;
pub(crate) mod tensors;

use std::path::Path;

use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use self::observation::{broadcast, one_or_many};
use crate::validation::{is_default, require, require_unique};
use crate::{ActionMapping, EstimateTerm, History, Joint, ObservationTerm, PolicyCamera, Tensors, UserCommand};

pub(crate) const FORMAT: u32 = 2;
const MAX_CAMERAS: usize = 8;
const MAX_ACTION_STEPS: usize = 1024;
const MAX_HIDDEN_SIZE: usize = 1 << 20;

/// Everything needed to feed a policy and to act on its output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub(crate) format: u32,
    /// The [`crate::Robot::model`] it was trained for, if it was trained for a robot.
    pub robot: Option<String>,
    /// In the policy's order, with the limits it was trained under.
    pub joints: Vec<Joint>,
    /// Each servo's torque limit in training, as a fraction of its maximum: no value, one for all, or one per joint.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub max_torque: Vec<f64>,
    /// The range of each servo's position gain in training, in N·m/rad. Empty if the policy does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servo_gain: Vec<[f64; 2]>,
    /// For motors that take PD gains with each target: kp in N·m/rad, as no value, one for all, or one per joint.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub stiffness: Vec<f64>,
    /// Likewise kd, in N·m·s/rad.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub damping: Vec<f64>,
    /// The angles from which an episode starts.
    pub start_pose: Vec<f64>,
    /// Seconds between steps.
    pub control_period: f64,
    /// Steps in an episode, or none for a policy that runs until stopped.
    pub episode_steps: Option<u32>,
    /// The image inputs, in order.
    #[serde(default)]
    pub cameras: Vec<PolicyCamera>,
    /// The parts of the state input, in order.
    pub observation: Vec<ObservationTerm>,
    /// How earlier steps are kept in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: History,
    /// The inputs that the operator sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<UserCommand>,
    /// What the output means.
    pub action: ActionMapping,
    /// For a graph that gives a chunk of actions: how many are applied before it runs again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub n_action_steps: Option<usize>,
    /// The parts of its state estimate, if it outputs one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estimate: Vec<EstimateTerm>,
    /// The gripper's joint, if an episode succeeds by ending with an object held in the air.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifts_with: Option<String>,
    /// The range of camera latency in training, in seconds.
    #[serde(default)]
    pub camera_delay: [f64; 2],
    /// The range of latency from the limiter to the servos in training, in seconds.
    #[serde(default)]
    pub command_delay: [f64; 2],
    /// The size of a recurrent policy's hidden state, which is zeros at an episode's start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden_size: usize,
    /// For a graph that saccade did not write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tensors: Tensors,
}

impl Contract {
    /// A contract with no robot, inputs or episodes, to be filled in and then checked.
    pub fn new(control_period: f64, action: ActionMapping) -> Self {
        Self {
            format: FORMAT,
            robot: None,
            joints: Vec::new(),
            max_torque: Vec::new(),
            servo_gain: Vec::new(),
            stiffness: Vec::new(),
            damping: Vec::new(),
            start_pose: Vec::new(),
            control_period,
            episode_steps: None,
            cameras: Vec::new(),
            observation: Vec::new(),
            history: History::default(),
            commands: Vec::new(),
            action,
            n_action_steps: None,
            estimate: Vec::new(),
            lifts_with: None,
            camera_delay: [0.0; 2],
            command_delay: [0.0; 2],
            hidden_size: 0,
            tensors: Tensors::default(),
        }
    }

    /// Reads and checks a contract from a TOML file.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let contract: Self = document::parse_toml(&files::read_text(path)?, path.display(), FORMAT)?;
        let invalid = |cause| InputError::new(path.display(), cause, "correct it (see docs/wrapping.md)");
        contract.check().map_err(invalid)?;
        Ok(Self { format: FORMAT, ..contract })
    }

    /// The torque limit of one of [`Contract::joints`] in training, as a fraction of its maximum.
    pub fn trained_torque(&self, joint: usize) -> f64 {
        broadcast(&self.max_torque, joint, 1.0)
    }

    /// The range of its position gain in training, in N·m/rad, if the policy says.
    pub fn trained_gain(&self, joint: usize) -> Option<[f64; 2]> {
        self.servo_gain.get(joint).copied()
    }

    /// The kp and kd that go with one joint's targets, if the policy has any.
    pub fn pd_gains(&self, joint: usize) -> Option<[f64; 2]> {
        (!self.stiffness.is_empty()).then(|| [&self.stiffness, &self.damping].map(|gains| broadcast(gains, joint, 0.0)))
    }

    /// The size of the graph's action output, which holds a chunk's actions one after another.
    pub fn chunk_len(&self) -> usize {
        self.n_action_steps.unwrap_or(1) * self.action_len()
    }

    /// Says what, if anything, makes this contract unusable.
    pub fn check(&self) -> Result<(), String> {
        let (period, joints) = (self.control_period, self.joints.len());
        require!((0.001..=1.0).contains(&period), "the control period is {period} s, and must be 0.001 to 1 s");
        require!(self.episode_steps != Some(0), "an episode has no steps");
        Joint::check_all(&self.joints)?;

        require!(self.hidden_size <= MAX_HIDDEN_SIZE, "the hidden state has more than {MAX_HIDDEN_SIZE} numbers");
        let is_chunk = |steps| (1..=MAX_ACTION_STEPS).contains(&steps);
        require!(self.n_action_steps.is_none_or(is_chunk), "n_action_steps must be 1 to {MAX_ACTION_STEPS}");
        self.estimate.iter().try_for_each(EstimateTerm::check)?;
        self.check_servos()?;
        self.check_action()?;
        self.check_observation()?;
        require!(self.start_pose.len() == joints, "{} start angles for {joints} joints", self.start_pose.len());
        for (Joint { name, range: [low, high], .. }, start) in self.joints.iter().zip(&self.start_pose) {
            require!((low..=high).contains(&start), "`{name}` starts at {start}, outside its range [{low}, {high}]");
        }

        require!(self.cameras.len() <= MAX_CAMERAS, "there are more than {MAX_CAMERAS} cameras");
        require_unique("cameras", self.cameras.iter().map(|camera| &camera.name))?;
        let check =
            |camera: &PolicyCamera| camera.check().map_err(|cause| format!("camera `{}`: {cause}", camera.name));
        self.cameras.iter().try_for_each(check)
    }

    fn check_servos(&self) -> Result<(), String> {
        let (joints, caps, gains) = (self.joints.len(), self.max_torque.len(), self.servo_gain.len());
        require!([0, 1, joints].contains(&caps), "max_torque has {caps} values for {joints} joints");
        require!([0, joints].contains(&gains), "servo_gain has {gains} ranges for {joints} joints");
        require!(self.stiffness.is_empty() == self.damping.is_empty(), "stiffness and damping go together");
        for (key, gains) in [("stiffness", &self.stiffness), ("damping", &self.damping)] {
            require!([0, 1, joints].contains(&gains.len()), "{key} has {} values for {joints} joints", gains.len());
            require!(gains.iter().all(|&gain| gain >= 0.0), "{key} must not be negative");
        }
        for fraction in &self.max_torque {
            require!((0.001..=1.0).contains(fraction), "max_torque is {fraction}, and must be between 0.001 and 1");
        }
        for [low, high] in &self.servo_gain {
            require!(0.0 < *low && low <= high, "servo_gain is [{low}, {high}], which must be positive and not fall");
        }
        Ok(())
    }

    /// The first part in which `other` would feed a network, or read its output, differently.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let input = |camera: &PolicyCamera| (camera.input_shape(), camera.max_depth);
        let parts = [
            (self.joints.iter().map(|joint| &joint.name).eq(other.joints.iter().map(|joint| &joint.name)), "joints"),
            (self.cameras.iter().map(input).eq(other.cameras.iter().map(input)), "camera views"),
            ((&self.observation, self.history) == (&other.observation, other.history), "observation terms"),
            (self.action == other.action, "action's units"),
        ];
        parts.into_iter().find_map(|(same, part)| (!same).then_some(part))
    }
}
