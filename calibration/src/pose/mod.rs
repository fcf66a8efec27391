//! Cameras' poses and joints' zeros together, from pictures of the board and the marker at a series of arm poses.

mod estimate;
mod overlay;
mod planner;
mod report;

use std::fmt::Display;

use saccade_contract::{Pose, Robot};
use saccade_support::InputError;

use self::estimate::{Estimate, Paper, View};
pub use self::overlay::Overlay;
use self::planner::Planner;
pub use self::report::{CameraFit, PoseFit};
use crate::clearance::half_size;
use crate::print::BASE_LINE_GAP;
use crate::{Clearance, Picture, Sighting, Target};

/// Corners that miss a flat target by more than this, in pixels, were misread.
const MAX_FLAT_ERROR: f64 = 1.5;
/// After this many poses, a board that no camera sees, or a model that does not fit, is given up on.
const PATIENCE: usize = 6;

/// Where [`Target::board`] lies when its line is against the front of the robot's base, or with the middle of that
/// line at `line`. The robot looks along x, and the board's top is towards it.
pub fn board_pose(robot: &Robot, line: Option<[f64; 2]>) -> Pose {
    let base_front = robot.bodies.first().map(|base| {
        let reach = base.shapes.iter().map(|shape| {
            let (pose, half) = (base.pose.then(&shape.pose), half_size(&shape.geometry));
            let along_x = |axis: glam::DVec3| (pose.apply((axis * half).into())[0] - pose.position[0]).abs();
            pose.position[0] + glam::DVec3::AXES.map(along_x).iter().sum::<f64>()
        });
        [reach.fold(base.pose.position[0], f64::max), base.pose.position[1]]
    });
    let [x, y] = line.or(base_front).unwrap_or_default();
    Pose { position: [x + BASE_LINE_GAP, y - Target::board().size()[0] / 2.0, 0.0], orientation: [0.0, 1.0, 1.0, 0.0] }
}

/// What does not change during a survey.
#[derive(Clone, Debug)]
struct Setting {
    robot: Robot,
    /// Each surveyed camera's index in the robot, and that of the body which carries it.
    cameras: Vec<(usize, Option<usize>)>,
    board: Pose,
}

/// Chooses poses, takes the pictures from each, and solves.
#[derive(Clone, Debug)]
pub struct Survey {
    setting: Setting,
    subject: String,
    planner: Planner,
    /// The angles that the robot reported at each pose.
    stations: Vec<Vec<f64>>,
    views: Vec<View>,
    estimate: Estimate,
}

impl Survey {
    /// For the robot's cameras with these indices, and the board at `board`. The marker is on the robot's last body,
    /// wherever it was stuck. Errors name `subject`.
    pub fn new(robot: &Robot, cameras: &[usize], board: Pose, subject: impl Display) -> Result<Self, InputError> {
        if robot.bodies.iter().all(|body| body.shapes.is_empty()) {
            let remedy = "start from the file that `saccade devices --write` makes";
            return Err(InputError::new(subject, "has no bodies with shapes, so no safe move can be planned", remedy));
        }
        let carrier = |camera: usize| {
            robot.bodies.iter().position(|body| Some(&body.name) == robot.cameras[camera].parent.as_ref())
        };
        let cameras = cameras.iter().map(|&camera| (camera, carrier(camera))).collect();
        let setting = Setting { robot: robot.clone(), cameras, board };
        let (planner, estimate) = (Planner::new(robot), Estimate::as_written(&setting));
        Ok(Self { setting, subject: subject.to_string(), planner, stations: Vec::new(), views: Vec::new(), estimate })
    }

    /// Takes one picture from each camera before anything moves, and finds the fixed ones from the board: a tripod
    /// stands anywhere. Gives the robot with its cameras there, which is what all moves must keep clear of.
    pub fn find_fixed_cameras(&mut self, pictures: &[Picture]) -> Result<Robot, InputError> {
        for (camera, picture) in pictures.iter().enumerate().take(self.setting.cameras.len()) {
            let ((index, None), lens) = (self.setting.cameras[camera], self.setting.lens(camera)) else { continue };
            let name = &self.setting.robot.cameras[index].name;
            let Some(sighting) = Target::board().find(picture) else {
                let remedy = "lay the sheet from `saccade calibrate board` flat before the base, well lit, and aim the \
                              camera down at it from 40 to 60 cm away";
                return Err(InputError::new(&self.subject, format!("camera `{name}` has no board in view"), remedy));
            };
            let Some(seen) = sighting.locate(lens).filter(|&seen| sighting.error(lens, seen) <= MAX_FLAT_ERROR) else {
                let cause = format!("camera `{name}` sees a board that is bent, or its lens is not as the file says");
                return Err(InputError::new(&self.subject, cause, "tape it flat, or run `saccade calibrate camera`"));
            };
            self.setting.robot.cameras[index].pose = self.setting.board.then(&seen.inverse());
        }
        let (robot, clearance) = (&self.setting.robot, Clearance::new(&self.setting.robot));
        if !clearance.is_clear(&clearance.middle()) {
            let cause = "a fixed camera or its stand is where the robot would be in the middle of its joints' ranges";
            return Err(InputError::new(&self.subject, cause, "move the camera 10 cm back or to one side"));
        }
        (self.planner, self.estimate) = (Planner::new(robot), Estimate::as_written(&self.setting));
        Ok(robot.clone())
    }

    /// Takes one picture from each camera, with the robot still at `angles`. Gives the number of targets seen.
    pub fn look(&mut self, angles: &[f64], pictures: &[Picture]) -> Result<usize, InputError> {
        let find = |picture: &Picture| [Target::board(), Target::marker()].map(|target| target.find(picture));
        self.add(angles, pictures.iter().map(find).collect())
    }

    /// Takes each camera's sightings of the board and of the marker.
    fn add(&mut self, angles: &[f64], sightings: Vec<[Option<Sighting>; 2]>) -> Result<usize, InputError> {
        let (station, before) = (self.stations.len(), self.views.len());
        self.stations.push(angles.to_vec());
        for (camera, found) in sightings.into_iter().enumerate().take(self.setting.cameras.len()) {
            for (paper, sighting) in [Paper::Board, Paper::Marker].into_iter().zip(found) {
                let lens = self.setting.lens(camera);
                let Some((pose, sighting)) = sighting.and_then(|seen| Some((seen.locate(lens)?, seen))) else {
                    continue;
                };
                if sighting.error(lens, pose) <= MAX_FLAT_ERROR {
                    let view = View { station, camera, paper, sighting };
                    self.estimate.start_from(&self.setting, &self.views, &view, angles, &pose);
                    self.views.push(view);
                }
            }
        }
        if self.stations.len() >= PATIENCE && !self.has_seen(Paper::Board) {
            return Err(self.no_board());
        }
        if self.views.last().is_some_and(|last| station - last.station >= PATIENCE) {
            let cause =
                format!("{PATIENCE} poses in a row showed no target, where the robot file says that they would");
            let remedy = "check each servo's `reversed`, and that the board is well lit and has not moved";
            return Err(InputError::new(&self.subject, cause, remedy));
        }
        if self.views.len() > before {
            self.estimate = self.problem(&[]).solve(&self.estimate);
        }
        self.check_plausible(self.stations.len() >= PATIENCE)?;
        Ok(self.views.len() - before)
    }

    /// The pose that would tell most, of those that a clear, straight move from `from` reaches.
    pub fn next_pose(&self, from: &[f64]) -> Option<Vec<f64>> {
        self.planner.choose(self, from)
    }

    fn has_seen(&self, paper: Paper) -> bool {
        self.views.iter().any(|view| view.paper == paper)
    }

    fn no_board(&self) -> InputError {
        let remedy = "lay the sheet from `saccade calibrate board` flat before the base, well lit and in a camera's \
                      view; if it is, run `saccade calibrate camera` first";
        InputError::new(&self.subject, "there is no board in view", remedy)
    }
}
