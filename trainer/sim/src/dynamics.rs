//! Physical randomisation: what is drawn for each episode, and how it is put into MuJoCo.

use glam::DQuat;
use mujoco_rs::prelude::{MjModel, MjtJoint};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};

use crate::physics::Physics;
use crate::task::{Mistake, Named, Names, Span, Task};

/// Delay lines are kept for each environment, so their length is bounded.
const MAX_DELAY_SECONDS: f64 = 1.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum DynamicsTerm {
    Size { geom: Named, scale: Span },
    Friction { geom: Named, sliding: Span },
    ServoGain { scale: Span },
    JointOffset { degrees: Span },
    Backlash { degrees: Span },
    CommandDelay { seconds: Span },
    CameraDelay { seconds: Span },
}

impl DynamicsTerm {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        let needs_servos = !matches!(self, Self::Size { .. } | Self::Friction { .. } | Self::CameraDelay { .. });
        if needs_servos && names.joints.is_empty() {
            return Err(("it is about servos, and the task has no robot".to_owned(), "take it out".to_owned()));
        }
        match self {
            Self::Size { geom, scale } => {
                geom.resolve("geom", &names.geoms).and(scale.require_within("scale", 0.1, 10.0))
            }
            Self::Friction { geom, sliding } => {
                geom.resolve("geom", &names.geoms).and(sliding.require_within("sliding", 0.0, 100.0))
            }
            Self::ServoGain { scale } => scale.require_within("scale", 0.01, 100.0),
            Self::JointOffset { degrees } => degrees.require_within("degrees", -45.0, 45.0),
            Self::Backlash { degrees } => degrees.require_within("degrees", 0.0, 45.0),
            Self::CommandDelay { seconds } | Self::CameraDelay { seconds } => {
                seconds.require_within("seconds", 0.0, MAX_DELAY_SECONDS)
            }
        }
    }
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

/// One episode's physical parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    pub(crate) servos: Vec<ServoTraits>,
    /// Geoms and their scales.
    pub(crate) sizes: Vec<(usize, f64)>,
    pub(crate) frictions: Vec<(usize, f64)>,
    pub(crate) command_delay: f64,
    pub(crate) camera_delay: f64,
}

impl Dynamics {
    pub(crate) fn draw(task: &Task, rng: &mut Pcg32) -> Self {
        let exact = ServoTraits { gain: 1.0, offset: 0.0, backlash: 0.0 };
        let mut drawn = Self { servos: vec![exact; task.drives.len()], ..Self::default() };
        for term in &task.spec.dynamics {
            let servos = drawn.servos.iter_mut();
            match term {
                DynamicsTerm::Size { geom, scale } => drawn.sizes.push((geom.index, scale.draw(rng))),
                DynamicsTerm::Friction { geom, sliding } => drawn.frictions.push((geom.index, sliding.draw(rng))),
                DynamicsTerm::ServoGain { scale } => servos.for_each(|servo| servo.gain = scale.draw(rng)),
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
        drawn
    }

    /// Every episode of a task sets the same fields, so nothing is left over from the last one.
    pub(crate) fn apply(&self, task: &Task, physics: &mut Physics) {
        for (actuator, servo) in self.servos.iter().enumerate() {
            physics.set_servo(&task.model, actuator, servo.gain, task.max_torque[actuator]);
        }
        for &(geom, scale) in &self.sizes {
            physics.set_geom_scale(&task.model, geom, scale);
        }
        for &(geom, friction) in &self.frictions {
            physics.set_sliding_friction(geom, friction);
        }
    }
}

/// Where a loose object starts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Placement {
    body: Named,
    x: Span,
    y: Span,
    #[serde(default)]
    yaw_degrees: Span,
}

impl Placement {
    pub(crate) fn resolve(&mut self, names: &Names, model: &MjModel) -> Result<(), Mistake> {
        self.body.resolve("body", &names.bodies)?;
        let joint = usize::try_from(model.body_jntadr()[self.body.index]);
        if joint.is_ok_and(|joint| model.jnt_type()[joint] == MjtJoint::mjJNT_FREE) {
            return Ok(());
        }
        Err((format!("body `{}` is not loose", self.body.name), "give it a <freejoint/>".to_owned()))
    }

    /// Sets the body down at rest, at the height it has in the scene plus whatever its resized geom has grown.
    pub(crate) fn apply(&self, original: &MjModel, physics: &mut Physics, rng: &mut Pcg32) {
        let body = self.body.index;
        let joint = original.body_jntadr()[body] as usize;
        let (position, velocity) = (original.jnt_qposadr()[joint] as usize, original.jnt_dofadr()[joint] as usize);
        let half_height = |model: &MjModel, geom: usize| model.geom_aabb()[geom][5];
        let growth = (0..original.geom_bodyid().len())
            .filter(|&geom| original.geom_bodyid()[geom] as usize == body)
            .map(|geom| half_height(physics.model(), geom) - half_height(original, geom))
            .reduce(f64::max);

        let (x, y, z) = (self.x.draw(rng), self.y.draw(rng), original.body_pos()[body][2] + growth.unwrap_or(0.0));
        let [w, i, j, k] = original.body_quat()[body];
        let turn = DQuat::from_rotation_z(self.yaw_degrees.draw(rng).to_radians()) * DQuat::from_xyzw(i, j, k, w);
        physics.data.qpos_mut()[position..][..7].copy_from_slice(&[x, y, z, turn.w, turn.x, turn.y, turn.z]);
        physics.data.qvel_mut()[velocity..][..6].fill(0.0);
    }
}
