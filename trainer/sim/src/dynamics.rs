//! Physical randomisation: what is drawn for each episode, and how it is put into MuJoCo.

use mujoco_rs::prelude::MjModel;
use rand::RngExt;
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};

use crate::measurements::JointSpread;
use crate::moment::Layout;
use crate::physics::Physics;
use crate::stage;
use crate::task::{Mistake, Named, Names, Span, Task, TaskSpec, require_within};
use crate::terrain::Ground;

/// Delay lines are kept for each environment, so their length is bounded.
const MAX_DELAY_SECONDS: f64 = 1.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum DynamicsTerm {
    Size { geom: Named, scale: Span },
    Friction { geom: Named, sliding: Span },
    Damping { scale: Span },
    ServoGain { scale: Span, spread: Option<f64> },
    ServoTorque { scale: Span },
    ServoAcceleration { limit: Span },
    JointOffset { degrees: Span },
    Backlash { degrees: Span },
    CommandDelay { seconds: Span },
    CameraDelay { seconds: Span },
}

impl DynamicsTerm {
    pub(crate) fn resolve(&mut self, names: &Names, model: &MjModel) -> Result<(), Mistake> {
        let needs_servos = matches!(
            self,
            Self::ServoGain { .. }
                | Self::ServoTorque { .. }
                | Self::ServoAcceleration { .. }
                | Self::JointOffset { .. }
                | Self::Backlash { .. }
                | Self::CommandDelay { .. }
        );
        if needs_servos && names.joints.is_empty() {
            return Err(("it is about servos, and the task has no robot".to_owned(), "take it out".to_owned()));
        }
        match self {
            Self::Size { geom, scale } => {
                geom.resolve("geom", &names.geoms)?;
                if stage::primitive(model, geom.index).is_none() {
                    return Err((
                        format!("`{}` is a mesh or a height field", geom.name),
                        "resize only primitives".to_owned(),
                    ));
                }
                scale.require_within("scale", 0.1, 10.0)
            }
            Self::Friction { geom, sliding } => {
                geom.resolve("geom", &names.geoms).and(sliding.require_within("sliding", 0.0, 100.0))
            }
            Self::ServoGain { scale, spread } => scale.require_within("scale", 0.01, 100.0).and(require_within(
                "spread",
                spread.unwrap_or(0.0),
                0.0,
                1.0,
            )),
            Self::ServoTorque { scale } | Self::Damping { scale } => scale.require_within("scale", 0.01, 100.0),
            Self::ServoAcceleration { limit } => limit.require_within("limit", 0.1, 1e4),
            Self::JointOffset { degrees } => degrees.require_within("degrees", -45.0, 45.0),
            Self::Backlash { degrees } => degrees.require_within("degrees", 0.0, 45.0),
            Self::CommandDelay { seconds } | Self::CameraDelay { seconds } => {
                seconds.require_within("seconds", 0.0, MAX_DELAY_SECONDS)
            }
        }
    }
}

/// The least and greatest gain that a servo is drawn with, in N·m/rad.
pub(crate) fn gain_range(spec: &TaskSpec, model: &MjModel, servo: usize, measured: &JointSpread) -> [f64; 2] {
    let scale =
        |term: &DynamicsTerm| if let DynamicsTerm::ServoGain { scale, .. } = term { Some(*scale) } else { None };
    let scale = measured.gain.or(spec.dynamics.iter().rev().find_map(scale));
    scale.map_or([1.0; 2], |scale| [scale.low, scale.high]).map(|share| share * model.actuator_gainprm()[servo][0])
}

/// One joint's departures from the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServoTraits {
    pub(crate) gain: f64,
    /// What the encoder reads, minus the true angle.
    pub(crate) offset: f64,
    /// The whole width of the play, in radians.
    pub(crate) backlash: f64,
}

/// What is drawn for one episode, apart from its looks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    pub(crate) servos: Vec<ServoTraits>,
    /// Geoms and their scales.
    pub(crate) sizes: Vec<(usize, f64)>,
    pub(crate) frictions: Vec<(usize, f64)>,
    pub(crate) command_delay: f64,
    pub(crate) camera_delay: f64,
    #[serde(default)]
    damping: Option<f64>,
    /// The servos' stall torque, as a share of the model's.
    #[serde(default)]
    torque: Option<f64>,
    /// Of the servos' own ramp, in radians a second squared.
    #[serde(default)]
    pub(crate) acceleration: Option<f64>,
    #[serde(default)]
    pub(crate) commands: Vec<f64>,
    #[serde(default)]
    pub(crate) layout: Layout,
}

impl Dynamics {
    pub(crate) fn draw(task: &Task, height_share: f64, rng: &mut Pcg32) -> Self {
        let exact = ServoTraits { gain: 1.0, offset: 0.0, backlash: 0.0 };
        let mut drawn = Self { servos: vec![exact; task.drives.len()], ..Self::default() };
        for term in &task.spec.dynamics {
            let servos = drawn.servos.iter_mut();
            match term {
                DynamicsTerm::Size { geom, scale } => drawn.sizes.push((geom.index, scale.draw(rng))),
                DynamicsTerm::Friction { geom, sliding } => drawn.frictions.push((geom.index, sliding.draw(rng))),
                DynamicsTerm::Damping { scale } => drawn.damping = Some(scale.draw(rng)),
                DynamicsTerm::ServoGain { scale, spread: None } => {
                    servos.for_each(|servo| servo.gain = scale.draw(rng))
                }
                DynamicsTerm::ServoGain { scale, spread: Some(spread) } => {
                    let (shared, own) = (scale.draw_logarithmic(rng), Span::around_zero(*spread));
                    servos.for_each(|servo| servo.gain = (shared * (1.0 + own.draw(rng))).clamp(scale.low, scale.high));
                }
                DynamicsTerm::ServoTorque { scale } => drawn.torque = Some(scale.draw(rng)),
                DynamicsTerm::ServoAcceleration { limit } => drawn.acceleration = Some(limit.draw_logarithmic(rng)),
                DynamicsTerm::JointOffset { degrees } => {
                    servos.for_each(|servo| servo.offset = degrees.draw(rng).to_radians());
                }
                DynamicsTerm::Backlash { degrees } => {
                    servos.for_each(|servo| servo.backlash = degrees.draw(rng).to_radians());
                }
                DynamicsTerm::CommandDelay { seconds } => drawn.command_delay = seconds.draw(rng),
                DynamicsTerm::CameraDelay { seconds } => drawn.camera_delay = seconds.draw(rng),
            }
        }
        for (servo, spread) in drawn.servos.iter_mut().zip(&task.joint_spreads) {
            servo.gain = spread.gain.map_or(servo.gain, |span| span.draw(rng));
            servo.offset = spread.offset.map_or(servo.offset, |span| span.draw(rng));
            servo.backlash = spread.backlash.map_or(servo.backlash, |span| span.draw(rng));
        }
        let ranges =
            task.contract.commands.iter().map(|command| Span { low: command.range[0], high: command.range[1] });
        drawn.commands = ranges.map(|range| range.draw(rng)).collect();
        drawn.layout.ground = (!task.spec.terrain.is_empty()).then(|| Ground { seed: rng.random(), height_share });
        drawn
    }

    /// The scene as it was written, with each command at its default.
    pub(crate) fn as_written(task: &Task) -> Self {
        Self { commands: task.contract.commands.iter().map(|command| command.default).collect(), ..Self::default() }
    }

    /// Sets the task's objects down, and lays the ground.
    pub(crate) fn place_objects(&mut self, task: &Task, physics: &mut Physics, rng: &mut Pcg32) {
        let fixtures = task.spec.place.iter().filter_map(|placement| placement.apply(&task.model, physics, rng));
        self.layout.fixtures = fixtures.collect();
        self.layout.apply(&task.spec.terrain, physics);
    }

    /// Every episode of a task sets the same fields, so nothing is left over from the last one.
    pub(crate) fn apply(&self, task: &Task, physics: &mut Physics) {
        for (actuator, servo) in self.servos.iter().enumerate() {
            let strength = task.contract.trained_torque(actuator) * self.torque.unwrap_or(1.0);
            physics.set_servo(&task.model, actuator, servo.gain, strength);
        }
        for &(geom, scale) in &self.sizes {
            physics.set_geom_scale(&task.model, geom, scale);
        }
        for &(geom, friction) in &self.frictions {
            physics.set_sliding_friction(geom, friction);
        }
        self.damping.iter().for_each(|&scale| physics.set_damping(&task.model, scale));
    }
}
