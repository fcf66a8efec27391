//! The records that programs read back from a recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use saccade_camera::Frame;
use saccade_contract::{Contract, Robot};
use serde::{Deserialize, Serialize};

/// The version of the JSON in [`Setup`] and [`Step`] records. A new optional key does not change it.
pub(crate) const FORMAT: u32 = 1;

/// A record with its format beside its own keys.
#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    record: &'a T,
}

pub(crate) fn to_json(record: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(&Versioned { format: FORMAT, record })
}

/// What stays the same throughout a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The policy's contract.
    pub contract: Contract,
    /// The robot file.
    pub robot: Robot,
    /// Drawn in place of their bodies' shapes. They are not read back.
    #[serde(skip)]
    pub meshes: Vec<crate::BodyMesh>,
    /// The policy file, so that the recording alone can be diagnosed. [`crate::Reader::policy`] reads it back.
    #[serde(skip)]
    pub policy: Option<Arc<[u8]>>,
}

impl Setup {
    /// Recordings get passed around, so a network camera's login and query, which may hold a password, are left out.
    pub fn new(contract: Contract, mut robot: Robot) -> Self {
        for camera in &mut robot.cameras {
            if let Some((scheme, rest)) = camera.source.split_once("://") {
                let address = rest.split('?').next().unwrap_or_default();
                // If a `@` follows the `?`, the login and the query cannot be told apart, so the whole address goes.
                let is_ambiguous = rest[address.len()..].contains('@');
                let address = address.rsplit('@').next().filter(|_| !is_ambiguous).unwrap_or_default();
                camera.source = format!("{scheme}://{address}");
            }
        }
        Self { contract, robot, meshes: Vec::new(), policy: None }
    }
}

/// One control period of an armed robot. Angles are in radians, in the order of [`Robot::joints`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Counts the steps given to the recorder, which sets it. A gap shows that steps were dropped.
    pub index: u64,
    /// When the step began, in seconds since the program started.
    pub time: f64,
    /// The episode under way or being prepared, from zero.
    pub episode: u64,
    /// The state that the firmware reported.
    pub firmware_state: String,
    /// Measured angles.
    pub position: Vec<f64>,
    /// Measured speeds. Older recordings have none.
    #[serde(default)]
    pub velocity: Vec<f64>,
    /// Present for a robot with legs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// The targets that the firmware was applying.
    pub target: Vec<f64>,
    /// Which limits held each target back since the last step: 1 for position, 2 for speed, 4 for acceleration.
    #[serde(default)]
    pub clamped: Vec<u8>,
    /// Each servo's condition, as last reported.
    #[serde(default)]
    pub servos: Vec<ServoState>,
    /// The goal that this step sent.
    pub goal: Vec<f64>,
    /// One for each of [`Contract::cameras`].
    pub frames: Vec<CameraFrame>,
    /// What the policy saw and did. None whenever it was not driving.
    pub decision: Option<Decision>,
}

impl Step {
    /// Preallocates for any step of this run, so that filling it in allocates nothing.
    pub(crate) fn preallocate(&mut self, Setup { contract, robot, .. }: &Setup) {
        let joints = robot.joints.len();
        self.firmware_state.reserve(32_usize.saturating_sub(self.firmware_state.len()));
        self.position.resize(joints, 0.0);
        self.velocity.resize(joints, 0.0);
        self.target.resize(joints, 0.0);
        self.goal.resize(joints, 0.0);
        self.clamped.resize(joints, 0);
        self.servos.resize(joints, ServoState::default());
        self.frames.resize(contract.cameras.len(), CameraFrame::default());
        for (frame, camera) in self.frames.iter_mut().zip(&contract.cameras) {
            frame.image.resize(camera.input_len(), 0);
            frame.raw = None;
        }
        let decision = self.decision.get_or_insert_default();
        decision.previous_goal.resize(contract.joints.len(), 0.0);
        decision.commands.resize(contract.commands.len(), 0.0);
        decision.state.resize(contract.state_len(), 0.0);
        decision.hidden.resize(contract.hidden_size, 0.0);
        decision.queue.clear();
        decision.queue.reserve(contract.chunk_len());
        decision.estimate.resize(contract.estimate_len(), 0.0);
        decision.action.resize(contract.action_len(), 0.0);
    }
}

/// The body of a robot with legs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Base {
    /// In the world, as w, x, y, z.
    pub orientation: [f64; 4],
    /// In its own frame.
    pub angular_velocity: [f64; 3],
    /// For each leg in the order of the joints, in its sensor's own unit.
    pub foot_force: [f64; 4],
    /// In percent.
    pub battery: f64,
}

/// One servo's condition. What it cannot measure is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServoState {
    /// In degrees Celsius.
    pub temperature: Option<f64>,
    /// In volts.
    pub voltage: Option<f64>,
    /// Signed effort, in percent of its torque.
    pub load: Option<f64>,
    /// The link protocol's fault bits.
    pub faults: u8,
}

/// The frame that a step had from one camera.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CameraFrame {
    /// The camera's count of its frames.
    pub sequence: u64,
    /// From its arrival to the step's setpoint.
    pub age_ms: f64,
    /// The image that was made from it, as packed RGB rows. With a decision it is the policy's whole input, so any
    /// earlier frames come first. Stored as bytes beside the JSON.
    #[serde(skip)]
    pub image: Vec<u8>,
    /// As received. [`crate::Reader`] leaves it empty unless it is opened [with frames](crate::Reader::read_all).
    #[serde(skip)]
    pub raw: Option<Frame>,
}

/// All that went into and came out of the policy at one step, besides the images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// Counts the episode's policy steps, from zero.
    pub step: u64,
    /// The goal that the action moved, in the order of [`Contract::joints`].
    pub previous_goal: Vec<f64>,
    /// The user's commands, in the order of [`Contract::commands`].
    #[serde(default)]
    pub commands: Vec<f64>,
    /// The state input.
    pub state: Vec<f32>,
    /// A recurrent policy's hidden state before the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<f32>,
    /// What was left of an action chunk before the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queue: Vec<f32>,
    /// The output.
    pub action: Vec<f32>,
    /// The policy's state estimate, if it has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub estimate: Vec<f32>,
    /// Time spent decoding and resampling frames.
    pub image_ms: f64,
    /// Time spent in the network.
    pub inference_ms: f64,
    /// All of the step's work up to the making of this record.
    pub compute_ms: f64,
}

/// A line in a run's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// As in [`Step::time`].
    pub time: f64,
    /// How much it matters.
    pub level: Level,
    /// What happened.
    pub text: String,
    /// Present if it says how an episode went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<EpisodeOutcome>,
}

/// How an episode went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EpisodeOutcome {
    /// As in [`Step::episode`].
    pub episode: u64,
    /// Whether it succeeded.
    pub success: bool,
    /// Whether the operator said so, which overrides what the gripper's readings do.
    pub marked: bool,
}

impl EpisodeOutcome {
    /// The one that counts for each episode that has any.
    pub fn of_each(events: &[Event]) -> BTreeMap<u64, Self> {
        let mut outcomes: Vec<Self> = events.iter().filter_map(|event| event.outcome).collect();
        outcomes.sort_by_key(|outcome| outcome.marked);
        outcomes.into_iter().map(|outcome| (outcome.episode, outcome)).collect()
    }
}

/// How much an event matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// The run is going as planned.
    Info,
    /// A check found something that may matter.
    Warning,
    /// The run stopped early.
    Error,
}
