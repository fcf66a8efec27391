//! The unknowns, and the least squares problem that finds them.

use nalgebra::DMatrix;
use saccade_contract::{Intrinsics, Pose};

use super::{Setting, Survey};
use crate::Sighting;
use crate::solve::{information, minimise, three};

/// Standard deviations, before any picture, of: a joint's zero; a camera's or the marker's place and turn; and the
/// board's place along x, y and z. The board's turn is taken as known, as it alone fixes the first joint's zero.
pub(super) const ZERO_PRIOR: f64 = 0.12;
const LOOSE_PRIOR: [f64; 2] = [0.3, 1.0];
const BOARD_PRIOR: [f64; 3] = [0.003, 0.003, 0.001];
/// The least that a corner is taken to be off by, in pixels.
pub(super) const PIXEL_NOISE: f64 = 0.3;
/// One picture's corners share the errors of its joint readings, so they count as only this many.
const CORNERS_WORTH: f64 = 6.0;
/// Beyond this many pixels, a miss pulls no harder.
const HUBER_PIXELS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Paper {
    Board,
    Marker,
}

#[derive(Clone, Debug)]
pub(super) struct View {
    pub(super) station: usize,
    /// Among the surveyed ones.
    pub(super) camera: usize,
    pub(super) paper: Paper,
    pub(super) sighting: Sighting,
}

impl View {
    pub(super) fn weight(&self) -> f64 {
        (CORNERS_WORTH / self.sighting.0.len() as f64).sqrt() / PIXEL_NOISE
    }
}

impl Setting {
    pub(super) fn lens(&self, camera: usize) -> &Intrinsics {
        &self.robot.cameras[self.cameras[camera].0].intrinsics
    }

    pub(super) fn carrier(&self, camera: usize, bodies: &[Pose]) -> Pose {
        self.cameras[camera].1.map_or(Pose::IDENTITY, |body| bodies[body])
    }
}

/// As parameters: the offsets, six for each camera, three for the board and six for the marker.
#[derive(Clone, Debug)]
pub(super) struct Estimate {
    /// What each joint reads, less its true angle.
    pub(super) offsets: Vec<f64>,
    /// Each in its carrier's frame.
    pub(super) cameras: Vec<Pose>,
    pub(super) board: Pose,
    /// In the last body's frame.
    marker: Pose,
}

impl Estimate {
    pub(super) fn as_written(Setting { robot, cameras, board }: &Setting) -> Self {
        let cameras = cameras.iter().map(|&(index, _)| robot.cameras[index].pose).collect();
        Self { offsets: vec![0.0; robot.joints.len()], cameras, board: *board, marker: Pose::IDENTITY }
    }

    /// Where the parameters of `camera` begin. After the last camera's come the board's.
    pub(super) fn first_of(&self, camera: usize) -> usize {
        self.offsets.len() + 6 * camera
    }

    pub(super) fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.first_of(self.cameras.len()) + 9]
    }

    pub(super) fn nudged(&self, by: &[f64]) -> Self {
        let moved = |pose: &Pose, by: &[f64]| pose.displaced(three(by), three(&by[3..]));
        let rest = &by[self.first_of(self.cameras.len())..];
        Self {
            offsets: self.offsets.iter().zip(by).map(|(offset, by)| offset + by).collect(),
            cameras: self.cameras.iter().zip(by[self.first_of(0)..].chunks(6)).map(|(at, by)| moved(at, by)).collect(),
            board: self.board.displaced(three(rest), [0.0; 3]),
            marker: moved(&self.marker, &rest[3..]),
        }
    }

    /// The true angles of a robot that reports these.
    pub(super) fn true_angles(&self, reported: &[f64]) -> Vec<f64> {
        reported.iter().zip(&self.offsets).map(|(angle, offset)| angle - offset).collect()
    }

    pub(super) fn bodies(&self, setting: &Setting, reported: &[f64]) -> Vec<Pose> {
        setting.robot.body_poses(&self.true_angles(reported))
    }

    pub(super) fn camera_in_world(&self, setting: &Setting, camera: usize, bodies: &[Pose]) -> Pose {
        setting.carrier(camera, bodies).then(&self.cameras[camera])
    }

    pub(super) fn paper_in_world(&self, paper: Paper, bodies: &[Pose]) -> Pose {
        if paper == Paper::Board { self.board } else { bodies[bodies.len() - 1].then(&self.marker) }
    }

    /// The pose of what `view` shows, in its camera's frame.
    pub(super) fn seen(&self, setting: &Setting, view: &View, bodies: &[Pose]) -> Pose {
        self.camera_in_world(setting, view.camera, bodies).inverse().then(&self.paper_in_world(view.paper, bodies))
    }

    /// A first sighting, which is at `seen` in its camera's frame, says more than any guess.
    pub(super) fn start_from(&mut self, setting: &Setting, earlier: &[View], view: &View, angles: &[f64], seen: &Pose) {
        let bodies = self.bodies(setting, angles);
        let mut alike = earlier.iter().filter(|other| other.paper == view.paper);
        match view.paper {
            Paper::Board if alike.all(|other| other.camera != view.camera) => {
                let in_world = self.board.then(&seen.inverse());
                self.cameras[view.camera] = setting.carrier(view.camera, &bodies).inverse().then(&in_world);
            }
            Paper::Marker if earlier.iter().all(|other| other.paper != Paper::Marker) => {
                let in_world = self.camera_in_world(setting, view.camera, &bodies).then(seen);
                self.marker = bodies[bodies.len() - 1].inverse().then(&in_world);
            }
            _ => {}
        }
    }
}

pub(super) struct Problem<'a> {
    survey: &'a Survey,
    /// Joints whose zeros are to stay as they are.
    held: &'a [usize],
    weights: Vec<f64>,
}

impl Survey {
    pub(super) fn problem<'a>(&'a self, held: &'a [usize]) -> Problem<'a> {
        // A fixed camera's pictures of the board are all the same picture.
        let repeats = |view: &View| match (view.paper, self.setting.cameras[view.camera].1) {
            (Paper::Board, None) => {
                self.views.iter().filter(|other| (other.paper, other.camera) == (view.paper, view.camera)).count()
            }
            _ => 1,
        };
        let weights = self.views.iter().map(|view| view.weight() / (repeats(view) as f64).sqrt()).collect();
        Problem { survey: self, held, weights }
    }
}

impl Problem<'_> {
    pub(super) fn solve(&self, start: &Estimate) -> Estimate {
        start.nudged(&minimise(&start.zeros(), &|by| self.residuals(start, by)))
    }

    pub(super) fn information(&self, at: &Estimate) -> DMatrix<f64> {
        information(&at.zeros(), &|by| self.residuals(at, by))
    }

    fn residuals(&self, start: &Estimate, by: &[f64]) -> Vec<f64> {
        let (Survey { setting, stations, views, .. }, estimate) = (self.survey, start.nudged(by));
        let bodies: Vec<_> = stations.iter().map(|angles| estimate.bodies(setting, angles)).collect();
        let mut residuals = Vec::new();
        for (view, weight) in views.iter().zip(&self.weights) {
            let seen = estimate.seen(setting, view, &bodies[view.station]);
            for miss @ [x, y] in view.sighting.misses(setting.lens(view.camera), seen) {
                let softening = (2.0 / (1.0 + (1.0 + (x * x + y * y) / HUBER_PIXELS.powi(2)).sqrt())).sqrt();
                residuals.extend(miss.map(|pixels| pixels * softening * weight));
            }
        }
        let offsets = estimate.offsets.iter().enumerate();
        residuals
            .extend(offsets.map(|(joint, offset)| offset / if self.held.contains(&joint) { 1e-6 } else { ZERO_PRIOR }));
        let [shift, _] = setting.board.displacement_to(&estimate.board);
        residuals.extend(shift.iter().zip(BOARD_PRIOR).map(|(shift, deviation)| shift / deviation));
        // These only keep what no picture shows where it is.
        let loose = by[start.first_of(0)..].chunks(3).zip((0..start.cameras.len()).flat_map(|_| LOOSE_PRIOR));
        let marker = by[by.len() - 6..].chunks(3).zip(LOOSE_PRIOR);
        residuals.extend(loose.chain(marker).flat_map(|(by, deviation)| by.iter().map(move |by| by / deviation)));
        residuals
    }
}
