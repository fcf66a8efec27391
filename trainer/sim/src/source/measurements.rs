//! Centres a task's scene and its randomisation on what was measured of one real robot.

use saccade_contract::{ActionMapping, Contract, Intrinsics, Joint, Pose, PoseError, Response, Robot, RobotCamera};
use saccade_physics::{JointAddress, Model, Object};
use serde::{Deserialize, Serialize};

use super::{CameraSpec, TaskSpec};
use crate::randomise::{DynamicsTerm, JointSpread, VisualTerm};
use crate::values::{Interval, OrOne, SpecError, geoms_named, invalid};

/// The name under which a task carries the photo of its robot's desk.
pub(crate) const DESK_PHOTO: &str = "the desk";
/// Other episodes keep their random tables, so that a tidied desk does not break the policy.
const DESK_PHOTO_PROBABILITY: f64 = 0.5;
/// The greatest for a fixed camera, and for one that the robot brings down to the desk.
const DESK_PHOTO_ZOOM: [f64; 2] = [1.5, 4.0];
/// A measured delay is varied by this fraction of itself, or by these seconds if that is more.
const DELAY_SPREAD: [f64; 2] = [0.25, 0.02];
/// In radians, either way from the measured backlash.
const BACKLASH_SPREAD: f64 = 0.008;
/// A measured gain is scaled by this.
const GAIN_SPREAD: Interval = Interval { low: 0.75, high: 1.3 };
/// Metres, degrees of turn and degrees of view by which a camera is varied if the task does not know it.
const CAMERA_SPREAD: [f64; 3] = [0.01, 1.0, 1.0];
/// The same for a fixed camera whose pose has been measured. It is so far from the scene that, varied by more, it
/// would tell less of where things are than calibration does.
const MEASURED_CAMERA_SPREAD: [f64; 3] = [0.005, 0.5, 0.5];
/// The start of the name of a geom that holds a camera. The camera's name follows.
pub(super) const BRACKET: &str = "saccade_bracket_";
/// A camera farther than this from its bracket, in metres, is held in some other way.
const OFF_BRACKET: f64 = 0.02;

/// What a robot file says of one robot's cameras, servos, limits and delays. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurements {
    cameras: Vec<RobotCamera>,
    servos: Vec<MeasuredServo>,
    command_delay: Option<f64>,
    #[serde(default)]
    joints: Vec<Joint>,
    /// Whether its cameras and spreads replace the task's. A task of format 1 kept its own, and could only widen them.
    #[serde(rename = "outranks_task", default)]
    overrides_task: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct MeasuredServo {
    joint: String,
    zero_error: Option<f64>,
    response: Option<Response>,
    max_torque: Option<f64>,
}

impl Measurements {
    /// All but the robot's addresses and pictures, which have no place in a policy.
    pub fn of(robot: &Robot) -> Self {
        let mut cameras = robot.cameras.clone();
        cameras.iter_mut().for_each(|camera| (camera.source, camera.reference) = Default::default());
        let servos = robot.servos.iter().map(|servo| MeasuredServo {
            joint: servo.joint.clone(),
            zero_error: servo.zero_error,
            response: servo.response.map(|response| {
                let squared = robot.transmission(&servo.joint).powi(2);
                Response { gain: response.gain / squared, damping: response.damping / squared, ..response }
            }),
            max_torque: Some(servo.max_torque),
        });
        let joints = robot.joints.iter().map(|joint| joint.scaled(robot.transmission(&joint.name))).collect();
        Self {
            cameras,
            servos: servos.collect(),
            command_delay: robot.link.command_delay,
            joints,
            overrides_task: true,
        }
    }

    /// Without whatever `earlier` is too old to hold, so that the two can be compared.
    pub fn in_format_of(mut self, earlier: &Self) -> Self {
        if !earlier.overrides_task {
            (self.joints, self.overrides_task) = (Vec::new(), false);
            self.servos.iter_mut().for_each(|servo| servo.max_torque = None);
        }
        self
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The robot's cameras, if it has any and they take the place of the task's.
    pub(crate) fn camera_names(&self) -> Option<Vec<String>> {
        let names = self.cameras.iter().map(|camera| camera.name.clone());
        (self.overrides_task && !self.cameras.is_empty()).then(|| names.collect())
    }

    /// The robot's camera of this name, with no source.
    pub fn camera(&self, name: &str) -> Option<&RobotCamera> {
        self.cameras.iter().find(|camera| camera.name == name)
    }

    /// Its lens, if it is fixed in the world.
    pub(crate) fn fixed_lens(&self, name: &str) -> Option<&Intrinsics> {
        self.camera(name).filter(|camera| camera.parent.is_none()).map(|camera| &camera.intrinsics)
    }

    /// Only where these cameras are, and their lenses.
    pub(crate) fn of_cameras(&self, names: &[String]) -> Self {
        let mut cameras: Vec<_> = names.iter().filter_map(|name| self.camera(name).cloned()).collect();
        cameras.iter_mut().for_each(|camera| camera.delay = None);
        Self { cameras, ..Self::default() }
    }

    /// Holds each joint to the robot's own limits, where those are tighter.
    pub(crate) fn fit_limits(&self, contract: &mut Contract) -> Result<(), SpecError> {
        for (index, joint) in contract.joints.iter_mut().enumerate() {
            let Some(own) = self.joints.iter().find(|own| own.name == joint.name) else { continue };
            let (name, start, [low, high]) = (&own.name, contract.start_pose[index], own.range);
            joint.tighten(own);
            if !(low..=high).contains(&start) || joint.range[0] >= joint.range[1] {
                let cause = format!("`{name}` starts at {start}, outside the robot's range [{low}, {high}]");
                let remedy = "widen that range in the robot file, or start the task within it";
                return invalid(format!("`robot.start_pose`: {cause}"), remedy);
            }
            // Outputs that ask for more than the joint's speed would all do the same.
            if let ActionMapping::JointDelta { max_step, .. } = &mut contract.action
                && own.max_speed <= joint.max_speed
            {
                max_step[index] = max_step[index].min(own.max_speed * contract.control_period);
            }
            let cap = self.servos.iter().find(|servo| &servo.joint == name).and_then(|servo| servo.max_torque);
            contract.max_torque[index] = contract.max_torque[index].min(cap.unwrap_or(1.0));
        }
        Ok(())
    }

    /// Moves the cameras, and sets the ranges of the delays.
    pub(crate) fn fit_cameras(&self, spec: &mut TaskSpec, model: &mut Model) {
        let mut delays = Vec::new();
        for camera in &self.cameras {
            let Some(index) = camera_index(model, camera) else { continue };
            move_camera(model, index, &camera.pose);
            let Some(view) = spec.observation.cameras.iter().find(|view| view.camera.name == camera.name) else {
                continue;
            };
            model.set_fovy(index, widest_view(&camera.intrinsics, view, model.cam_fovy()[index]));
            // On average a frame has also waited half a period when a step takes it.
            delays.extend(camera.delay.map(|delay| delay + 0.5 / camera.fps.max(1.0)));
            if self.overrides_task {
                spread_camera(&mut spec.looks, camera);
            }
            camera.pose_error.iter().for_each(|error| widen_to_error(&mut spec.looks, &camera.name, error));
        }
        if let Some(seconds) = delay_range(&delays) {
            spec.dynamics.retain(|term| !matches!(term, DynamicsTerm::CameraDelay { .. }));
            spec.dynamics.push(DynamicsTerm::CameraDelay { seconds });
        }
        if let Some(seconds) = delay_range(self.command_delay.as_slice()) {
            spec.dynamics.retain(|term| !matches!(term, DynamicsTerm::CommandDelay { .. }));
            spec.dynamics.push(DynamicsTerm::CommandDelay { seconds });
        }
    }

    /// Gives the model the measured gains and damping.
    pub(crate) fn fit_servos(&self, spec: &TaskSpec, model: &mut Model, joints: &[JointAddress]) -> Vec<JointSpread> {
        let offset_of = |term: &DynamicsTerm| match term {
            DynamicsTerm::JointOffset { degrees } => degrees.high.to_radians(),
            _ => 0.0,
        };
        let own_offset = spec.dynamics.iter().map(offset_of).fold(0.0, f64::max);
        let fit = |(actuator, address): (usize, &JointAddress)| {
            let name = model.name(Object::Joint, address.joint);
            let servo = self.servos.iter().find(|servo| Some(servo.joint.as_str()) == name)?;
            let offset = servo.zero_error.filter(|&error| error > own_offset).map(Interval::symmetric);
            let backlash = servo.response.map(|Response { gain, damping, backlash }| {
                model.set_gains(actuator, gain, 0.0);
                model.set_damping(address.dof, damping);
                Interval { low: (backlash - BACKLASH_SPREAD).max(0.0), high: backlash + BACKLASH_SPREAD }
            });
            let gain = (self.overrides_task && servo.response.is_some()).then_some(GAIN_SPREAD);
            Some(JointSpread { gain, offset, backlash })
        };
        joints.iter().enumerate().map(fit).map(Option::unwrap_or_default).collect()
    }
}

/// Shows the desk's photo in place of the surfaces on which the task draws textures.
pub(crate) fn show_desk(TaskSpec { looks, observation, .. }: &mut TaskSpec, model: &Model) {
    let is_on_robot =
        |view: &CameraSpec| model.id(Object::Camera, &view.camera.name).is_some_and(|it| model.cam_bodyid(it) != 0);
    let most = DESK_PHOTO_ZOOM[usize::from(observation.cameras.iter().any(is_on_robot))];
    let (files, instead_of) =
        (vec![DESK_PHOTO.to_owned()], Some(looks.iter().filter_map(VisualTerm::surface).cloned().collect()));
    let zoom = Some(Interval { low: 1.0, high: most });
    looks.push(VisualTerm::Photo { files, instead_of, zoom, share: OrOne(DESK_PHOTO_PROBABILITY) });
}

/// The model's camera with the name and the parent of a robot's.
pub(super) fn camera_index(model: &Model, camera: &RobotCamera) -> Option<usize> {
    model.id(Object::Camera, &camera.name).filter(|&index| model.body_name(model.cam_bodyid(index)) == camera.parent)
}

/// The geoms that hold a camera on this one's body. They lie just behind it, and must not blind it when it is shifted a little.
pub(crate) fn bracket(model: &Model, camera: usize) -> Vec<usize> {
    let is_bracket = |&geom: &usize| model.name(Object::Geom, geom).is_some_and(|name| name.starts_with(BRACKET));
    model.body_geoms(model.cam_bodyid(camera)).filter(is_bracket).collect()
}

/// Puts a camera's optical frame at `pose` in its body's.
pub(crate) fn move_camera(model: &mut Model, camera: usize, pose: &Pose) {
    let [shift, _] = model.optical_pose(camera).displacement_to(pose);
    if glam::DVec3::from(shift).length() > OFF_BRACKET {
        let own = geoms_named(model, &format!("{BRACKET}{}", model.name(Object::Camera, camera).unwrap_or_default()));
        bracket(model, camera).into_iter().filter(|geom| own.contains(geom)).for_each(|geom| model.hide(geom));
    }
    model.set_optical_pose(camera, pose);
}

/// The widest vertical field of view, up to `degrees`, that the lens covers at a view of this shape.
fn widest_view(lens: &Intrinsics, view: &CameraSpec, degrees: f64) -> f64 {
    let is_covered = |degrees: &f64| {
        let down = (degrees.to_radians() / 2.0).tan();
        let across = down * f64::from(view.width) / f64::from(view.height);
        let outline = (0..9).map(|at| lens.project([across * f64::from(at % 3 - 1), down * f64::from(at / 3 - 1)]));
        let is_within = |at: f64, side: u32| (-0.51..f64::from(side) - 0.49).contains(&at);
        outline.into_iter().all(|[x, y]| is_within(x, lens.width) && is_within(y, lens.height))
    };
    let mut narrower = (0..720).map(|step| degrees - 0.25 * f64::from(step)).take_while(|&degrees| degrees > 1.0);
    narrower.find(is_covered).unwrap_or(degrees)
}

/// Varies a camera that the task does not, and a fixed one that has been measured by less.
fn spread_camera(looks: &mut Vec<VisualTerm>, RobotCamera { name, parent, pose_error, .. }: &RobotCamera) {
    if !looks.iter().any(|term| matches!(term, VisualTerm::Camera { camera, .. } if &camera.name == name)) {
        let [shift, turn_degrees, fov_degrees] = CAMERA_SPREAD;
        looks.push(VisualTerm::Camera { camera: name.clone().into(), shift, turn_degrees, fov_degrees });
    }
    for term in looks.iter_mut().filter(|_| parent.is_none() && pose_error.is_some()) {
        if let VisualTerm::Camera { camera, shift, turn_degrees, fov_degrees } = term
            && &camera.name == name
        {
            let spreads = [shift, turn_degrees, fov_degrees].into_iter().zip(MEASURED_CAMERA_SPREAD);
            spreads.for_each(|(spread, most)| *spread = spread.abs().min(most));
        }
    }
}

/// Widens a camera's randomisation to what its measurement may be off by.
fn widen_to_error(looks: &mut Vec<VisualTerm>, name: &str, error: &PoseError) {
    let own = looks.iter_mut().rev().find_map(|term| match term {
        VisualTerm::Camera { camera, shift, turn_degrees, .. } if camera.name == name => Some((shift, turn_degrees)),
        _ => None,
    });
    let (camera, least @ (shift, turn_degrees)) = (name.to_owned().into(), (error.position, error.angle.to_degrees()));
    match own {
        Some((shift, turn)) => (*shift, *turn) = (shift.abs().max(least.0), turn.abs().max(least.1)),
        None => looks.push(VisualTerm::Camera { camera, shift, turn_degrees, fov_degrees: 0.0 }),
    }
}

/// A range that holds all of these delays, with room to spare.
fn delay_range(delays: &[f64]) -> Option<Interval> {
    let [fraction, least] = DELAY_SPREAD;
    let [low, high] = [f64::min, f64::max].map(|pick| delays.iter().copied().reduce(pick));
    Some(Interval { low: (low? - (low? * fraction).max(least)).max(0.0), high: high? + (high? * fraction).max(least) })
}
