//! The parameters, and the least-squares problem over them.

use nalgebra::DMatrix;
use saccade_contract::Pose;

use super::{HandEye, Rig};
use crate::Detection;
use crate::solve::{information, minimise, perturb, vec3};

/// Prior standard deviations of a joint's zero, of a camera's or the marker's position and rotation, and of the board's
/// position. The board's rotation is held fixed, as it alone determines the first joint's zero.
pub(super) const ZERO_PRIOR: f64 = 0.12;
const POSE_PRIOR: [f64; 2] = [0.3, 1.0];
const BOARD_PRIOR: [f64; 3] = [0.003, 0.003, 0.001];
/// The assumed corner noise, in pixels.
pub(super) const PIXEL_NOISE: f64 = 0.3;
/// The corners of one view share its joint readings' errors, so they count as this many independent ones.
const EFFECTIVE_CORNERS: f64 = 6.0;
/// The scale of the pseudo-Huber loss.
const HUBER_PIXELS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TargetKind {
    Board,
    Marker,
}

#[derive(Clone, Debug)]
pub(super) struct View {
    pub(super) reading: usize,
    /// An index into [`Rig::cameras`].
    pub(super) camera: usize,
    pub(super) kind: TargetKind,
    pub(super) detection: Detection,
}

impl View {
    pub(super) fn weight(&self) -> f64 {
        (EFFECTIVE_CORNERS / self.detection.0.len() as f64).sqrt() / PIXEL_NOISE
    }
}

/// As a parameter vector: the joint offsets, six for each camera, three for the board and six for the marker.
#[derive(Clone, Debug)]
pub(super) struct Estimate {
    /// Each joint's reading minus its true angle.
    pub(super) offsets: Vec<f64>,
    /// Each in its parent's frame.
    pub(super) cameras: Vec<Pose>,
    pub(super) board: Pose,
    /// In the last body's frame.
    marker: Pose,
}

impl Estimate {
    pub(super) fn nominal(Rig { robot, cameras, board, .. }: &Rig) -> Self {
        let cameras = cameras.iter().map(|&(index, _)| robot.cameras[index].pose).collect();
        Self { offsets: vec![0.0; robot.joints.len()], cameras, board: *board, marker: Pose::IDENTITY }
    }

    /// The index of a camera's first parameter. The board's follow the last camera's.
    pub(super) fn camera_start(&self, camera: usize) -> usize {
        self.offsets.len() + 6 * camera
    }

    pub(super) fn zeros(&self) -> Vec<f64> {
        vec![0.0; self.camera_start(self.cameras.len()) + 9]
    }

    pub(super) fn perturbed(&self, delta: &[f64]) -> Self {
        let cameras = self.cameras.iter().zip(delta[self.camera_start(0)..].chunks(6));
        let rest = &delta[self.camera_start(self.cameras.len())..];
        Self {
            offsets: self.offsets.iter().zip(delta).map(|(offset, delta)| offset + delta).collect(),
            cameras: cameras.map(|(pose, delta)| perturb(pose, delta)).collect(),
            board: self.board.displaced(vec3(rest), [0.0; 3]),
            marker: perturb(&self.marker, &rest[3..]),
        }
    }

    /// The true angles of a robot that reports these.
    pub(super) fn true_angles(&self, reported: &[f64]) -> Vec<f64> {
        reported.iter().zip(&self.offsets).map(|(angle, offset)| angle - offset).collect()
    }

    pub(super) fn bodies(&self, rig: &Rig, reported: &[f64]) -> Vec<Pose> {
        rig.robot.body_poses(&self.true_angles(reported))
    }

    pub(super) fn camera_in_world(&self, rig: &Rig, camera: usize, bodies: &[Pose]) -> Pose {
        rig.parent(camera, bodies).then(&self.cameras[camera])
    }

    pub(super) fn target_in_world(&self, kind: TargetKind, bodies: &[Pose]) -> Pose {
        if kind == TargetKind::Board { self.board } else { bodies[bodies.len() - 1].then(&self.marker) }
    }

    /// The pose of a view's target in its camera's frame.
    pub(super) fn target_in_camera(&self, rig: &Rig, view: &View, bodies: &[Pose]) -> Pose {
        self.camera_in_world(rig, view.camera, bodies).inverse().then(&self.target_in_world(view.kind, bodies))
    }

    /// Initialises a camera's or the marker's pose from its first detection, where the target is at `seen`.
    pub(super) fn initialise(&mut self, rig: &Rig, earlier: &[View], view: &View, angles: &[f64], seen: &Pose) {
        let bodies = self.bodies(rig, angles);
        let mut same_target = earlier.iter().filter(|other| other.kind == view.kind);
        match view.kind {
            TargetKind::Board if same_target.all(|other| other.camera != view.camera) => {
                let in_world = self.board.then(&seen.inverse());
                self.cameras[view.camera] = rig.parent(view.camera, &bodies).inverse().then(&in_world);
            }
            TargetKind::Marker if earlier.iter().all(|other| other.kind != TargetKind::Marker) => {
                let in_world = self.camera_in_world(rig, view.camera, &bodies).then(seen);
                self.marker = bodies[bodies.len() - 1].inverse().then(&in_world);
            }
            _ => {}
        }
    }
}

impl HandEye {
    /// Refines the estimate. The zeros of the joints in `held` stay fixed.
    pub(super) fn solve(&mut self, held: &[usize]) {
        let weights = self.weights();
        let delta = minimise(&self.estimate.zeros(), &|delta| self.residuals(held, &weights, delta));
        self.estimate = self.estimate.perturbed(&delta);
    }

    pub(super) fn information(&self, held: &[usize]) -> DMatrix<f64> {
        let weights = self.weights();
        information(&self.estimate.zeros(), &|delta| self.residuals(held, &weights, delta))
    }

    fn weights(&self) -> Vec<f64> {
        // A fixed camera's views of the board are identical, so they share one view's weight.
        let repeats = |view: &View| match view.kind {
            TargetKind::Board if !self.rig.is_mounted(view.camera) => {
                self.views.iter().filter(|other| (other.kind, other.camera) == (view.kind, view.camera)).count()
            }
            _ => 1,
        };
        self.views.iter().map(|view| view.weight() / (repeats(view) as f64).sqrt()).collect()
    }

    fn residuals(&self, held: &[usize], weights: &[f64], delta: &[f64]) -> Vec<f64> {
        let (Self { rig, readings, views, estimate: start, .. }, estimate) = (self, self.estimate.perturbed(delta));
        let bodies: Vec<_> = readings.iter().map(|angles| estimate.bodies(rig, angles)).collect();
        let mut residuals = Vec::new();
        for (view, weight) in views.iter().zip(weights) {
            let seen = estimate.target_in_camera(rig, view, &bodies[view.reading]);
            for residual @ [x, y] in view.detection.residuals(rig.lens(view.camera), seen) {
                let huber = (2.0 / (1.0 + (1.0 + (x * x + y * y) / HUBER_PIXELS.powi(2)).sqrt())).sqrt();
                residuals.extend(residual.map(|pixels| pixels * huber * weight));
            }
        }
        let prior = |joint| if held.contains(&joint) { 1e-6 } else { ZERO_PRIOR };
        residuals.extend(estimate.offsets.iter().enumerate().map(|(joint, offset)| offset / prior(joint)));
        let [shift, _] = rig.board.displacement_to(&estimate.board);
        residuals.extend(shift.iter().zip(BOARD_PRIOR).map(|(shift, deviation)| shift / deviation));
        // Weak priors, for poses that no view constrains.
        let cameras = delta[start.camera_start(0)..].chunks(3).zip((0..start.cameras.len()).flat_map(|_| POSE_PRIOR));
        let marker = delta[delta.len() - 6..].chunks(3).zip(POSE_PRIOR);
        residuals.extend(cameras.chain(marker).flat_map(|(deltas, std)| deltas.iter().map(move |delta| delta / std)));
        residuals
    }
}
