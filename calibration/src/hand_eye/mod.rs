//! Hand-eye calibration: camera extrinsics and joint zeros together, from views of the board and the marker at a series
//! of arm poses.

mod erase;
mod estimate;
mod overlay;
mod planner;
mod report;

use std::fmt::Display;

use saccade_contract::{Intrinsics, Pose, Robot};
use saccade_support::InputError;

use self::estimate::{Estimate, TargetKind, View};
pub use self::overlay::Overlay;
use self::planner::Workspace;
pub use self::report::{CameraFit, PoseFit};
use crate::print::BASE_LINE_GAP;
use crate::{CollisionChecker, Detection, GrayImage, Target};

/// A detection whose PnP reprojection error exceeds this many pixels is an outlier.
const MAX_PNP_ERROR: f64 = 1.5;
/// Poses after which an unseen board, or a model that does not fit, is an error.
const MAX_BLIND_POSES: usize = 6;

/// The pose of [`Target::board`] with its base line against the front of the robot's base, or centred on `line`. The
/// robot faces along x, and the board's top edge is towards it.
pub fn board_pose(robot: &Robot, line: Option<[f64; 2]>) -> Pose {
    let base_front = robot.bodies.first().map(|base| {
        let reach = base.shapes.iter().map(|shape| {
            let (pose, half) = (base.pose.then(&shape.pose), glam::DVec3::from(shape.geometry.half_size()));
            let along_x = |axis: glam::DVec3| (pose.apply((axis * half).into())[0] - pose.position[0]).abs();
            pose.position[0] + glam::DVec3::AXES.map(along_x).iter().sum::<f64>()
        });
        [reach.fold(base.pose.position[0], f64::max), base.pose.position[1]]
    });
    let [x, y] = line.or(base_front).unwrap_or_default();
    Pose { position: [x + BASE_LINE_GAP, y - Target::board().size()[0] / 2.0, 0.0], orientation: [0.0, 1.0, 1.0, 0.0] }
}

/// The target's pose in the camera's frame, unless the detection does not fit a plane.
fn inlier_pose(detection: &Detection, lens: &Intrinsics) -> Option<Pose> {
    detection.solve_pnp(lens).filter(|&pose| detection.error(lens, pose) <= MAX_PNP_ERROR)
}

/// What is constant during a calibration.
#[derive(Clone, Debug)]
struct Rig {
    robot: Robot,
    /// Each calibrated camera's index in the robot, and that of its parent body.
    cameras: Vec<(usize, Option<usize>)>,
    board: Pose,
    /// Indexed by [`TargetKind`].
    targets: [Target; 2],
}

impl Rig {
    fn lens(&self, camera: usize) -> &Intrinsics {
        &self.robot.cameras[self.cameras[camera].0].intrinsics
    }

    fn is_mounted(&self, camera: usize) -> bool {
        self.cameras[camera].1.is_some()
    }

    fn parent(&self, camera: usize, bodies: &[Pose]) -> Pose {
        self.cameras[camera].1.map_or(Pose::IDENTITY, |body| bodies[body])
    }
}

/// An incremental calibration: it plans the next pose, takes the images from it, and solves again.
#[derive(Clone, Debug)]
pub struct HandEye {
    rig: Rig,
    subject: String,
    workspace: Workspace,
    /// The angles that the robot reported at each pose.
    readings: Vec<Vec<f64>>,
    views: Vec<View>,
    estimate: Estimate,
}

impl HandEye {
    /// For the robot's cameras with these indices, and the board at `board`. The marker is on the robot's last body,
    /// wherever it was stuck. Errors name `subject`.
    pub fn new(robot: &Robot, cameras: &[usize], board: Pose, subject: impl Display) -> Result<Self, InputError> {
        if robot.bodies.iter().all(|body| body.shapes.is_empty()) {
            let remedy = "start from the file that `saccade devices --write` makes";
            return Err(InputError::new(subject, "has no bodies with shapes, so no safe move can be planned", remedy));
        }
        let cameras = cameras.iter().map(|&camera| (camera, robot.cameras[camera].parent_body(robot))).collect();
        let rig = Rig { robot: robot.clone(), cameras, board, targets: [Target::board(), Target::marker()] };
        let (workspace, estimate) = (Workspace::new(robot), Estimate::nominal(&rig));
        Ok(Self { rig, subject: subject.to_string(), workspace, readings: Vec::new(), views: Vec::new(), estimate })
    }

    /// Locates the fixed cameras from one image each of the board, before anything moves, as a tripod may be anywhere.
    /// Returns the robot with its cameras there, for collision checking.
    pub fn find_fixed_cameras(&mut self, images: &[GrayImage]) -> Result<Robot, InputError> {
        for (camera, image) in images.iter().enumerate().take(self.rig.cameras.len()) {
            let ((index, None), lens) = (self.rig.cameras[camera], self.rig.lens(camera)) else { continue };
            let name = &self.rig.robot.cameras[index].name;
            let Some(detection) = Target::board().detect(image) else {
                let remedy = "lay the sheet from `saccade calibrate board` flat before the base, well lit, and aim the \
                              camera down at it from 40 to 60 cm away";
                return Err(InputError::new(&self.subject, format!("camera `{name}` has no board in view"), remedy));
            };
            let Some(seen) = inlier_pose(&detection, lens) else {
                let cause = format!("camera `{name}` sees a board that is bent, or its lens is not as the file says");
                return Err(InputError::new(&self.subject, cause, "tape it flat, or run `saccade calibrate camera`"));
            };
            self.rig.robot.cameras[index].pose = self.rig.board.then(&seen.inverse());
        }
        let (robot, checker) = (&self.rig.robot, CollisionChecker::new(&self.rig.robot));
        if !checker.is_free(&checker.mid_pose()) {
            let cause = "a fixed camera or its stand is where the robot would be in the middle of its joints' ranges";
            return Err(InputError::new(&self.subject, cause, "move the camera 10 cm back or to one side"));
        }
        (self.workspace, self.estimate) = (Workspace::new(robot), Estimate::nominal(&self.rig));
        Ok(robot.clone())
    }

    /// Adds one image from each camera, taken with the robot at rest at `angles`. Returns the number of detections.
    pub fn add_images(&mut self, angles: &[f64], images: &[GrayImage]) -> Result<usize, InputError> {
        let (reading, before) = (self.readings.len(), self.views.len());
        self.readings.push(angles.to_vec());
        for (camera, image) in images.iter().enumerate().take(self.rig.cameras.len()) {
            for kind in [TargetKind::Board, TargetKind::Marker] {
                let Some(detection) = self.rig.targets[kind as usize].detect(image) else { continue };
                let Some(pose) = inlier_pose(&detection, self.rig.lens(camera)) else { continue };
                let view = View { reading, camera, kind, detection };
                self.estimate.initialise(&self.rig, &self.views, &view, angles, &pose);
                self.views.push(view);
            }
        }
        if self.readings.len() >= MAX_BLIND_POSES && !self.has_seen(TargetKind::Board) {
            return Err(self.no_board());
        }
        if self.views.last().is_some_and(|last| reading - last.reading >= MAX_BLIND_POSES) {
            let cause =
                format!("{MAX_BLIND_POSES} poses in a row showed no target, where the robot file says that they would");
            let remedy = "check each servo's `reversed`, and that the board is well lit and has not moved";
            return Err(InputError::new(&self.subject, cause, remedy));
        }
        if self.views.len() > before {
            self.solve(&[]);
        }
        self.check_plausible(self.readings.len() >= MAX_BLIND_POSES)?;
        Ok(self.views.len() - before)
    }

    fn has_seen(&self, kind: TargetKind) -> bool {
        self.views.iter().any(|view| view.kind == kind)
    }

    fn no_board(&self) -> InputError {
        let remedy = "lay the sheet from `saccade calibrate board` flat before the base, well lit and in a camera's \
                      view; if it is, run `saccade calibrate camera` first";
        InputError::new(&self.subject, "there is no board in view", remedy)
    }
}
