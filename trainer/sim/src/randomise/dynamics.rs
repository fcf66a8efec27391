//! Dynamics randomisation: what is sampled for each episode, and how that becomes [`ModelParams`].

use rand_pcg::Pcg32;
use saccade_contract::Pose;
use saccade_physics::{GeomType, Model, ModelParams, Object};
use serde::{Deserialize, Serialize};

use super::{Clutter, ClutterParams, Push, SensorNoise, TerrainParams, TerrainTerm};
use crate::values::{Geoms, Interval, Named, Names, SpecError, invalid, require_within};

/// Delay lines are kept for each environment, so their length is bounded.
const MAX_DELAY_SECONDS: f64 = 1.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum DynamicsTerm {
    /// The size of a primitive geom, at constant mass.
    Size { geom: Geoms, scale: Interval },
    /// A geom's sliding friction.
    Friction { geom: Geoms, sliding: Interval },
    /// A body's mass and inertia, log-uniformly.
    Mass { body: Named, scale: Interval },
    /// [Things around a body](#clutter). By default `similar` = 0.
    Clutter(Clutter),
    /// The damping of all joints.
    Damping { scale: Interval },
    /// Each servo's position gain (kp), independently. With `spread`, all share one log-uniform sample, like servos on
    /// one supply, and each deviates from it by up to that fraction, within `scale`.
    ServoGain { scale: Interval, spread: Option<f64> },
    /// The stall torque of all servos.
    ServoTorque { scale: Interval },
    /// The servos' internal acceleration limit in rad/s², applied after the delay. One log-uniform sample for all.
    ServoAcceleration { limit: Interval },
    /// Each encoder's zero offset.
    JointOffset { degrees: Interval },
    /// Each joint's backlash.
    Backlash { degrees: Interval },
    /// Actuation delay, from the limiter to the servo, of at most 1 s.
    CommandDelay { seconds: Interval },
    /// Image latency, of at most 1 s.
    CameraDelay { seconds: Interval },
    /// Once in each interval of `seconds`, the base's velocity changes by up to `speed` along x and y.
    Push(Push),
    /// Uniform noise on those readings, at each step. Each is 0 by default.
    SensorNoise(SensorNoise),
}

impl DynamicsTerm {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        let is_of_scene = matches!(
            self,
            Self::Size { .. }
                | Self::Friction { .. }
                | Self::Mass { .. }
                | Self::Clutter(_)
                | Self::Damping { .. }
                | Self::CameraDelay { .. }
        );
        if !is_of_scene && names.joints.names.is_empty() {
            return invalid("it is about servos, and the task has no robot", "take it out");
        }
        match self {
            Self::Size { geom, scale } => {
                names.resolve_geoms([&mut *geom])?;
                let mut types = geom.indices.iter().map(|&index| names.model.geom_type(index));
                if types.any(|kind| matches!(kind, GeomType::Mesh | GeomType::HeightField | GeomType::Sdf)) {
                    return invalid(format!("`{}` is a mesh or a height field", geom.name), "resize only primitives");
                }
                scale.require_within("scale", 0.1, 10.0)
            }
            Self::Friction { geom, sliding } => {
                names.resolve_geoms([geom]).and(sliding.require_within("sliding", 0.0, 100.0))
            }
            Self::Mass { body, scale } => names.bodies.resolve([body]).and(scale.require_within("scale", 0.01, 100.0)),
            Self::Clutter(clutter) => clutter.resolve(names),
            Self::Push(_)
                if (0..names.model.count(Object::Body)).all(|body| names.model.free_joint(body).is_none()) =>
            {
                invalid("the robot is fixed to the world", "take it out, or give its base a <freejoint/>")
            }
            Self::Push(push) => push.check(),
            Self::SensorNoise(_) => Ok(()),
            Self::ServoGain { scale, spread } => {
                scale.require_within("scale", 0.01, 100.0)?;
                require_within("spread", spread.unwrap_or(0.0), 0.0, 1.0)
            }
            Self::ServoTorque { scale } | Self::Damping { scale } => scale.require_within("scale", 0.01, 100.0),
            Self::ServoAcceleration { limit } => limit.require_within("limit", 0.1, 1e4),
            Self::JointOffset { degrees } => degrees.require_within("degrees", -45.0, 45.0),
            Self::Backlash { degrees } => degrees.require_within("degrees", 0.0, 45.0),
            Self::CommandDelay { seconds } | Self::CameraDelay { seconds } => {
                seconds.require_within("seconds", 0.0, MAX_DELAY_SECONDS)
            }
        }
    }

    fn sample(&self, episode: &mut EpisodeParams, rng: &mut Pcg32) {
        let servos = episode.servos.iter_mut();
        match self {
            Self::Size { geom, scale } => episode.sizes.extend(geom.each_with(scale.sample(rng))),
            Self::Friction { geom, sliding } => episode.frictions.extend(geom.each_with(sliding.sample(rng))),
            Self::Mass { body, scale } => episode.masses.push((body.index, scale.sample_log_uniform(rng))),
            Self::Clutter(clutter) => episode.sizes.extend(clutter.sample_sizes(rng)),
            Self::Damping { scale } => episode.damping = Some(scale.sample(rng)),
            Self::ServoGain { scale, spread: None } => servos.for_each(|servo| servo.gain = scale.sample(rng)),
            Self::ServoGain { scale, spread: Some(spread) } => {
                let (shared, own) = (scale.sample_log_uniform(rng), Interval::symmetric(*spread));
                servos.for_each(|servo| servo.gain = (shared * (1.0 + own.sample(rng))).clamp(scale.low, scale.high));
            }
            Self::ServoTorque { scale } => episode.torque = Some(scale.sample(rng)),
            Self::ServoAcceleration { limit } => episode.acceleration = Some(limit.sample_log_uniform(rng)),
            Self::JointOffset { degrees } => servos.for_each(|servo| servo.offset = degrees.sample(rng).to_radians()),
            Self::Backlash { degrees } => servos.for_each(|servo| servo.backlash = degrees.sample(rng).to_radians()),
            Self::CommandDelay { seconds } => episode.command_delay = seconds.sample(rng),
            Self::CameraDelay { seconds } => episode.camera_delay = seconds.sample(rng),
            Self::Push(_) | Self::SensorNoise(_) => {}
        }
    }
}

/// Measured ranges for one joint, which replace those of the task's own terms.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JointSpread {
    pub(crate) gain: Option<Interval>,
    pub(crate) offset: Option<Interval>,
    pub(crate) backlash: Option<Interval>,
}

impl JointSpread {
    /// The least and greatest factor on the joint's gain.
    pub(crate) fn gain_range(&self, terms: &[DynamicsTerm]) -> [f64; 2] {
        let scale = |term: &_| if let DynamicsTerm::ServoGain { scale, .. } = term { Some(*scale) } else { None };
        self.gain.or(terms.iter().rev().find_map(scale)).map_or([1.0; 2], |scale| [scale.low, scale.high])
    }
}

/// One joint's departures from the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServoParams {
    pub(crate) gain: f64,
    /// What the encoder reads, minus the true angle.
    pub(crate) offset: f64,
    /// The total width of the dead zone, in radians.
    pub(crate) backlash: f64,
}

/// What is sampled for one episode, apart from its appearance. Checkpoints store these fields by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EpisodeParams {
    pub(crate) servos: Vec<ServoParams>,
    /// Geoms and their scales.
    pub(crate) sizes: Vec<(usize, f64)>,
    pub(crate) frictions: Vec<(usize, f64)>,
    /// Bodies and their scales.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) masses: Vec<(usize, f64)>,
    pub(crate) command_delay: f64,
    pub(crate) camera_delay: f64,
    #[serde(default)]
    damping: Option<f64>,
    /// The servos' stall torque, as a fraction of the model's.
    #[serde(default)]
    torque: Option<f64>,
    /// Of the servos' own ramp, in radians a second squared.
    #[serde(default)]
    pub(crate) acceleration: Option<f64>,
    #[serde(default)]
    pub(crate) commands: Vec<f64>,
    #[serde(default)]
    pub(crate) layout: Layout,
    /// See [`crate::Difficulty`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) push_rate: Option<f64>,
}

impl EpisodeParams {
    /// All but the commands and the layout. `measured` has an entry for each joint.
    pub(crate) fn sample(terms: &[DynamicsTerm], measured: &[JointSpread], rng: &mut Pcg32) -> Self {
        let exact = ServoParams { gain: 1.0, offset: 0.0, backlash: 0.0 };
        let mut episode = Self { servos: vec![exact; measured.len()], ..Self::default() };
        terms.iter().for_each(|term| term.sample(&mut episode, rng));
        for (servo, spread) in episode.servos.iter_mut().zip(measured) {
            servo.gain = spread.gain.map_or(servo.gain, |range| range.sample(rng));
            servo.offset = spread.offset.map_or(servo.offset, |range| range.sample(rng));
            servo.backlash = spread.backlash.map_or(servo.backlash, |range| range.sample(rng));
        }
        episode
    }

    /// Every episode of a task sets the same fields, so nothing is left over from the last one.
    pub(crate) fn apply(&self, max_torque: impl Fn(usize) -> f64, params: &mut ModelParams) {
        for (actuator, servo) in self.servos.iter().enumerate() {
            params.scale_servo(actuator, servo.gain, max_torque(actuator) * self.torque.unwrap_or(1.0));
        }
        self.sizes.iter().for_each(|&(geom, scale)| params.geom_scale[geom] = scale);
        self.frictions.iter().for_each(|&(geom, friction)| params.geom_friction[geom] = friction);
        self.masses.iter().for_each(|&(body, scale)| params.mass_scale[body] = scale);
        params.damping_scale = self.damping.unwrap_or(1.0);
    }
}

/// An episode's static bodies, terrain and clutter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// Bodies and their poses.
    pub(crate) fixtures: Vec<(usize, Pose)>,
    #[serde(rename = "ground")]
    pub(crate) terrain: Option<TerrainParams>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) clutter: Option<ClutterParams>,
}

impl Layout {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn fits(&self, model: &Model) -> bool {
        self.fixtures.iter().all(|&(body, _)| (1..model.count(Object::Body)).contains(&body))
    }

    /// Hurdles are laid out around `qpos`.
    pub(crate) fn apply(&self, terms: &[TerrainTerm], model: &Model, qpos: &[f64], params: &mut ModelParams) {
        self.fixtures.iter().for_each(|&(body, pose)| params.set_body_pose(body, pose));
        if let Some(terrain) = self.terrain {
            terms.iter().for_each(|term| term.apply(terrain, model, qpos, params));
        }
    }
}
