//! The robot file.

pub(crate) mod calibration;
pub(crate) mod controls;
mod edit;
pub(crate) mod go2;
pub(crate) mod link;
pub(crate) mod maker;
pub(crate) mod reference;
pub(crate) mod servo;

use std::fmt::Display;
use std::path::Path;

use glam::DVec3;
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use crate::validation::{require, require_unique};
use crate::{CameraControls, Inertial, Intrinsics, Joint, Link, Pose, PoseError, ReferenceView, Safety, Servo};

const FORMAT: u32 = 2;

/// One particular robot, as its robot file describes it: how to reach it, its joints, cameras and shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Robot {
    format: u32,
    /// The kind of robot, such as `so101`. A policy runs only on the kind it was trained for.
    pub model: String,
    /// What the user must still verify in this file. The robot is not armed until this is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_check: Vec<String>,
    /// How to reach it.
    pub link: Link,
    /// For a robot with legs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub safety: Option<Safety>,
    /// In the microcontroller's order, with the hard limits that it enforces.
    pub joints: Vec<Joint>,
    /// What drives each joint. A robot without them can be drawn, but not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servos: Vec<Servo>,
    /// Policies bind to these by name.
    #[serde(default)]
    pub cameras: Vec<RobotCamera>,
    /// The kinematic chain, parents first.
    #[serde(default)]
    pub bodies: Vec<Body>,
}

/// A camera on or near the robot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RobotCamera {
    /// Policies bind to a robot's cameras by this name.
    pub name: String,
    /// Where frames come from: a V4L2 device, the `http://` address of an MJPEG stream, or a folder of JPEG files.
    pub source: String,
    /// The pixel format to request. Without it, MJPEG if the device has that, and otherwise YUYV.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<FrameFormat>,
    /// The frame rate to request.
    #[serde(default = "default_fps")]
    pub fps: f64,
    /// The V4L2 controls that are set when it is opened.
    #[serde(default, skip_serializing_if = "CameraControls::is_empty")]
    pub controls: CameraControls,
    /// Seconds from a frame's exposure to its arrival, if that has been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<f64>,
    /// The body that it is mounted on, or none for a camera fixed in the world.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Its optical frame (x right, y down, z forward) in the parent's.
    pub pose: Pose,
    /// The uncertainty of that pose, if it has been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pose_error: Option<PoseError>,
    /// At the size of the frames that it delivers.
    pub intrinsics: Intrinsics,
    /// What it saw when its pose was calibrated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<ReferenceView>,
}

/// How a camera device encodes its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameFormat {
    /// Compressed, so that several cameras fit one USB bus.
    Mjpeg,
    /// Uncompressed.
    Yuyv,
    /// Depth, in 16 bits of millimetres.
    Z16,
}

fn default_fps() -> f64 {
    30.0
}

impl RobotCamera {
    /// A camera fixed in the world.
    pub fn new(name: impl Into<String>, source: impl Into<String>, pose: Pose, intrinsics: Intrinsics) -> Self {
        Self {
            name: name.into(),
            source: source.into(),
            format: None,
            fps: default_fps(),
            controls: CameraControls::new(),
            delay: None,
            parent: None,
            pose,
            pose_error: None,
            intrinsics,
            reference: None,
        }
    }

    /// Whether it delivers depth images.
    pub fn has_depth(&self) -> bool {
        self.format == Some(FrameFormat::Z16)
    }

    /// The index in [`Robot::bodies`] of the body that it is mounted on.
    pub fn parent_body(&self, robot: &Robot) -> Option<usize> {
        robot.bodies.iter().position(|body| Some(&body.name) == self.parent.as_ref())
    }

    /// The world pose of its optical frame, given those of the robot's `bodies`.
    pub fn world_pose(&self, robot: &Robot, bodies: &[Pose]) -> Pose {
        self.parent_body(robot).map_or(self.pose, |parent| bodies[parent].then(&self.pose))
    }

    fn check(&self, Robot { bodies, joints, .. }: &Robot) -> Result<(), String> {
        check_parent(self.parent.as_ref(), bodies)?;
        let has_every_angle = |reference: &ReferenceView| reference.angles.len() == joints.len();
        require!(self.reference.iter().all(has_every_angle), "its reference view needs an angle for each joint");
        require!((1.0..=1000.0).contains(&self.fps), "fps is {}, and must be 1 to 1000", self.fps);
        require!(self.delay.is_none_or(|delay| (0.0..=2.0).contains(&delay)), "its delay must be 0 to 2 seconds");
        let is_plausible =
            |error: PoseError| [error.position, error.angle].iter().all(|part| (0.0..=1.0).contains(part));
        require!(self.pose_error.is_none_or(is_plausible), "each part of its pose_error must be 0 to 1");
        self.pose.check().and_then(|()| self.intrinsics.check())
    }
}

/// A rigid body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Body {
    /// Unique within the robot.
    pub name: String,
    /// An earlier body, or none for a body fixed in the world.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// In the parent's frame, with its joint at zero.
    pub pose: Pose,
    /// The joint that turns it about its own origin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hinge: Option<BodyJoint>,
    /// The joint that moves it along a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slide: Option<BodyJoint>,
    /// Its mass properties, which system identification needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inertial: Option<Inertial>,
    /// Its visual geoms.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Shape>,
}

impl Body {
    /// A body fixed in the world, with no shapes.
    pub fn new(name: impl Into<String>, pose: Pose) -> Self {
        Self { name: name.into(), parent: None, pose, hinge: None, slide: None, inertial: None, shapes: vec![] }
    }
}

/// How one of [`Robot::joints`] moves a body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BodyJoint {
    /// The joint's name.
    pub joint: String,
    /// In the body's frame.
    pub axis: [f64; 3],
    /// The body's motion for each unit of the joint's, as in a URDF's `<mimic>`.
    #[serde(default = "unit", skip_serializing_if = "is_unit")]
    pub multiplier: f64,
}

fn unit() -> f64 {
    1.0
}

fn is_unit(multiplier: &f64) -> bool {
    *multiplier == 1.0
}

impl BodyJoint {
    /// One that is not a mimic.
    pub fn new(joint: impl Into<String>, axis: [f64; 3]) -> Self {
        Self { joint: joint.into(), axis, multiplier: 1.0 }
    }
}

/// A visual geom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// Its form and size.
    pub geometry: Geometry,
    /// In the body's frame.
    pub pose: Pose,
    /// Red, green and blue.
    pub colour: [u8; 3],
}

/// A primitive centred on its origin. Cylinders and capsules lie along z.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Geometry {
    Box { half_size: [f64; 3] },
    Ellipsoid { half_size: [f64; 3] },
    Cylinder { radius: f64, half_length: f64 },
    Capsule { radius: f64, half_length: f64 },
}

impl Geometry {
    /// Of its bounding box.
    pub fn half_size(&self) -> [f64; 3] {
        match *self {
            Self::Box { half_size } | Self::Ellipsoid { half_size } => half_size,
            Self::Cylinder { radius, half_length } => [radius, radius, half_length],
            Self::Capsule { radius, half_length } => [radius, radius, half_length + radius],
        }
    }
}

impl Robot {
    /// A robot on `port` at the default baud rate, with no servos, cameras or bodies.
    pub fn new(model: impl Into<String>, port: impl Into<String>, joints: Vec<Joint>) -> Self {
        let (model, link) = (model.into(), Link::new(port.into()));
        let (to_check, safety, servos, cameras, bodies) = Default::default();
        Self { format: FORMAT, model, to_check, link, safety, joints, servos, cameras, bodies }
    }

    /// Reads and checks a robot file.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        Self::from_toml(&files::read_text(path)?, path.display())
    }

    /// Parses and checks the text of a robot file. Errors name `origin`.
    pub fn from_toml(text: &str, origin: impl Display) -> Result<Self, InputError> {
        // Each format only adds keys to the one before.
        let robot = Self { format: FORMAT, ..document::parse_toml(text, &origin, FORMAT)? };
        robot.check().map_err(|cause| InputError::new(origin, cause, "correct it (see docs/robot.md)"))?;
        Ok(robot)
    }

    /// The text of its robot file, or what is wrong with it.
    pub fn to_toml(&self) -> Result<String, String> {
        self.check().and_then(|()| toml::to_string(self).map_err(|error| error.to_string()))
    }

    /// Writes a robot file, with a backup of a different one that is there.
    pub fn save(&self, path: &Path) -> Result<(), InputError> {
        let invalid = |cause| InputError::new(path.display(), cause, "correct the robot's description");
        files::write_with_backup(path, self.to_toml().map_err(invalid)?.as_bytes())
    }

    /// The servo that drives a joint.
    pub fn servo(&self, joint: &str) -> Option<&Servo> {
        self.servos.iter().find(|servo| servo.joint == joint)
    }

    /// A joint's motion for each radian of its servo: 1 for a hinge, and metres for a slide.
    pub fn transmission(&self, joint: &str) -> f64 {
        self.servo(joint).and_then(|servo| servo.metres_per_radian).unwrap_or(1.0)
    }

    /// Forward kinematics: the world pose of each of [`Robot::bodies`], for `angles` in the order of
    /// [`Robot::joints`].
    pub fn body_poses(&self, angles: &[f64]) -> Vec<Pose> {
        let mut poses = Vec::with_capacity(self.bodies.len());
        self.body_poses_into(angles, &mut poses);
        poses
    }

    /// [`Robot::body_poses`] into a buffer that can be used again.
    pub fn body_poses_into(&self, angles: &[f64], poses: &mut Vec<Pose>) {
        poses.clear();
        for body in &self.bodies {
            let parent = self.bodies.iter().zip(&*poses).find(|(other, _)| Some(&other.name) == body.parent.as_ref());
            let mut pose = parent.map_or(&Pose::IDENTITY, |(_, pose)| pose).then(&body.pose);
            let motion = |BodyJoint { joint, multiplier, .. }: &BodyJoint| {
                let angle = self.joints.iter().zip(angles).find(|(own, _)| &own.name == joint);
                angle.map_or(0.0, |(_, angle)| angle * self.transmission(joint) * multiplier)
            };
            if let Some(slide) = &body.slide {
                let position = (DVec3::from(slide.axis).normalize() * motion(slide)).into();
                pose = pose.then(&Pose { position, ..Pose::IDENTITY });
            }
            if let Some(hinge) = &body.hinge {
                pose = pose.then(&Pose::from_axis_angle(hinge.axis, motion(hinge)));
            }
            poses.push(pose);
        }
    }

    fn check(&self) -> Result<(), String> {
        require!(!self.joints.is_empty(), "it has no joints");
        require!(self.link.baud > 0, "its baud rate is zero");
        let delay = self.link.command_delay.unwrap_or(0.0);
        require!((0.0..=2.0).contains(&delay), "link.command_delay is {delay}, and must be 0 to 2 seconds");
        Joint::check_all(&self.joints).and_then(|()| self.check_go2())?;
        if !self.servos.is_empty() {
            self.provision()?;
        }
        require_unique("cameras", self.cameras.iter().map(|camera| &camera.name))?;
        require_unique("bodies", self.bodies.iter().map(|body| &body.name))?;
        for camera in &self.cameras {
            camera.check(self).map_err(|cause| format!("camera `{}`: {cause}", camera.name))?;
        }
        for (index, body) in self.bodies.iter().enumerate() {
            self.check_body(body, &self.bodies[..index]).map_err(|cause| format!("body `{}`: {cause}", body.name))?;
        }
        Ok(())
    }

    fn check_body(&self, body: &Body, earlier: &[Body]) -> Result<(), String> {
        check_parent(body.parent.as_ref(), earlier)?;
        for BodyJoint { joint, axis, .. } in body.hinge.iter().chain(&body.slide) {
            require!(self.joints.iter().any(|known| &known.name == joint), "there is no joint `{joint}`");
            require!(DVec3::from(*axis).length_squared().is_normal(), "its joint's axis has no length");
        }
        body.inertial.iter().try_for_each(Inertial::check)?;
        body.shapes.iter().map(|shape| &shape.pose).chain([&body.pose]).try_for_each(Pose::check)
    }
}

fn check_parent(parent: Option<&String>, candidates: &[Body]) -> Result<(), String> {
    let missing = parent.filter(|&parent| candidates.iter().all(|body| &body.name != parent));
    missing.map_or(Ok(()), |parent| Err(format!("its parent `{parent}` is not a body listed before it")))
}
