//! Next-best-view planning: first to find the targets, then for the most information gain per second of motion.

use glam::DVec3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Joint, Pose, Robot};

use super::HandEye;
use super::estimate::{TargetKind, View};
use crate::collision::joint_distance;
use crate::pnp::{project, tilt};
use crate::solve::{information, std_devs};
use crate::{CollisionChecker, Detection, Target};

const CANDIDATES: usize = 30_000;
/// Samples around the poses that see the board, each within this many radians in every joint.
const NEIGHBOURS: usize = 4000;
const NEIGHBOURHOOD: f64 = 0.3;
/// How many of the nearest poses that see a target are scored.
const MAX_SCORED: usize = 400;
/// Kept from each end of a joint's range, which covers a zero that is 7° off.
const RANGE_MARGIN: f64 = 0.175;
/// A gripper that opens wider may swing its marker into the wrist.
const MAX_GRIPPER_ANGLE: f64 = 1.0;
/// The least distance from a visited pose, in radians.
const MIN_POSE_DISTANCE: f64 = 0.3;
/// After this many poses, the search for a target is over.
const BOARD_SEARCH_POSES: usize = 6;
const MARKER_SEARCH_POSES: usize = 15;
/// The angle at which a viewing direction counts as new: about the combined error of a camera's pose and the zeros.
const NOVEL_ANGLE: f64 = 0.3;
/// What the detector needs: a square of this many pixels, at no more than this slant.
const MIN_SQUARE_PIXELS: f64 = 19.0;
const MAX_TILT: f64 = 0.9;
/// Search windows for the marker: the largest tangent from the optical axis, and the least square size as a multiple of
/// the detector's. The second is for a camera that is too far away for the first.
const MARKER_WINDOWS: [[f64; 2]; 2] = [[0.22, 1.2], [0.35, 0.9]];
/// Settling and taking the images lasts about as long as turning a joint by this many radians.
const STOP_COST: f64 = 0.8;

/// The poses that a calibration may visit.
#[derive(Clone, Debug)]
pub(super) struct Workspace {
    checker: CollisionChecker,
    /// The part of each joint's range that is used.
    ranges: Vec<[f64; 2]>,
    /// Collision-free poses, as true angles.
    candidates: Vec<Vec<f64>>,
}

impl Workspace {
    pub(super) fn new(robot: &Robot) -> Self {
        let (checker, mut rng) = (CollisionChecker::new(robot), Pcg32::seed_from_u64(0));
        let usable = |Joint { name, range: [low, high], .. }: &Joint| {
            let margin = RANGE_MARGIN.min((high - low) / 4.0);
            let is_gripper = robot.servos.iter().any(|servo| &servo.joint == name && servo.relax_last);
            let [low, high] = [low + margin, high - margin];
            [low, if is_gripper { high.min(low + MAX_GRIPPER_ANGLE) } else { high }]
        };
        let ranges: Vec<[f64; 2]> = robot.joints.iter().map(usable).collect();
        let mut draw = |[low, high]: &[f64; 2]| low + (high - low) * rng.random::<f64>();
        let drawn = (0..CANDIDATES).map(|_| ranges.iter().map(&mut draw).collect::<Vec<_>>());
        let candidates = drawn.filter(|angles| checker.is_free(angles)).collect();
        Self { checker, ranges, candidates }
    }
}

impl HandEye {
    /// The most informative pose that a collision-free straight move from `from` reaches.
    pub fn next_pose(&self, from: &[f64]) -> Option<Vec<f64>> {
        let Self { estimate, readings, workspace, .. } = self;
        let reported = |angles: &Vec<f64>| angles.iter().zip(&estimate.offsets).map(|(a, b)| a + b).collect();
        let mut poses: Vec<Vec<f64>> =
            workspace.candidates.iter().chain(&self.sample_near_board()).map(reported).collect();
        poses.retain(|pose| readings.iter().all(|reading| joint_distance(reading, pose) > MIN_POSE_DISTANCE));
        poses.sort_by(|one, other| joint_distance(from, one).total_cmp(&joint_distance(from, other)));

        let mut scored = if readings.len() <= BOARD_SEARCH_POSES { self.by_direction(&poses) } else { Vec::new() };
        for window in MARKER_WINDOWS {
            if scored.is_empty() && !self.has_seen(TargetKind::Marker) && readings.len() <= MARKER_SEARCH_POSES {
                scored = self.by_novelty(&poses, window);
            }
        }
        if scored.is_empty() {
            scored = self.by_information(&poses);
        }
        let gain_rate = |(gain, pose): &(f64, &Vec<f64>)| gain / (STOP_COST + joint_distance(from, pose));
        scored.sort_by(|one, other| gain_rate(other).total_cmp(&gain_rate(one)));
        let start = estimate.true_angles(from);
        let mut best = scored.into_iter().map(|(_, pose)| pose);
        best.find(|pose| workspace.checker.is_line_free(&start, &estimate.true_angles(pose))).cloned()
    }

    /// Hardly one random pose in a thousand shows a mounted camera the board, so more are sampled around those that do.
    fn sample_near_board(&self) -> Vec<Vec<f64>> {
        let Self { rig, estimate, readings, workspace, .. } = self;
        let shows_board = |angles: &Vec<f64>| {
            let bodies = rig.robot.body_poses(angles);
            let mut mounted = (0..rig.cameras.len()).filter(|&camera| rig.is_mounted(camera));
            mounted.any(|camera| self.predict(camera, TargetKind::Board, &bodies).is_some())
        };
        let visited: Vec<_> = readings.iter().map(|angles| estimate.true_angles(angles)).collect();
        let mut sampled: Vec<Vec<f64>> =
            workspace.candidates.iter().chain(&visited).filter(|it| shows_board(it)).cloned().collect();
        if sampled.is_empty() {
            return sampled;
        }
        let (first, mut rng) = (sampled.len(), Pcg32::seed_from_u64(readings.len() as u64));
        for _ in 0..NEIGHBOURS {
            let parent = &sampled[rng.random_range(0..sampled.len())];
            let perturbed = |(angle, &[low, high]): (&f64, &[f64; 2])| {
                (angle + rng.random_range(-NEIGHBOURHOOD..NEIGHBOURHOOD)).clamp(low, high)
            };
            let near: Vec<f64> = parent.iter().zip(&workspace.ranges).map(perturbed).collect();
            if shows_board(&near) && workspace.checker.is_free(&near) {
                sampled.push(near);
            }
        }
        sampled.split_off(first)
    }

    /// Scores poses for a mounted camera that has not seen the board yet. Its nominal pose may be wrong, so they score
    /// by the corners in view and by the novelty of the viewing direction.
    fn by_direction<'a>(&self, poses: &'a [Vec<f64>]) -> Vec<(f64, &'a Vec<f64>)> {
        let Self { rig, estimate, readings, views, .. } = self;
        let lacks_board = |&camera: &usize| {
            rig.is_mounted(camera) && views.iter().all(|it| (it.camera, it.kind) != (camera, TargetKind::Board))
        };
        let Some(camera) = (0..rig.cameras.len()).find(lacks_board) else { return Vec::new() };
        let [width, height] = Target::board().size();
        let middle = estimate.board.apply([width / 2.0, height / 2.0, 0.0]);
        let direction =
            |bodies: &[Pose]| DVec3::from(estimate.camera_in_world(rig, camera, bodies).inverse().apply(middle));
        let tried: Vec<DVec3> = readings.iter().map(|angles| direction(&estimate.bodies(rig, angles))).collect();
        let score = |pose: &'a Vec<f64>| {
            let bodies = estimate.bodies(rig, pose);
            let corners = self.predict(camera, TargetKind::Board, &bodies)?.0.len() as f64;
            let own = direction(&bodies);
            let novelty = tried.iter().map(|tried| tried.angle_between(own)).fold(NOVEL_ANGLE, f64::min);
            Some((novelty * corners.powi(3), pose))
        };
        poses.iter().filter_map(score).collect()
    }

    /// Scores poses that show a fixed camera the last body, by the novelty of the side that faces it.
    fn by_novelty<'a>(&self, poses: &'a [Vec<f64>], [slope, size]: [f64; 2]) -> Vec<(f64, &'a Vec<f64>)> {
        let Self { rig, estimate, readings, workspace, .. } = self;
        let Some(camera) = rig.cameras.iter().position(|(_, parent)| parent.is_none()) else { return Vec::new() };
        let (origin, lens) = (&estimate.cameras[camera], rig.lens(camera));
        let side_shown = |angles: &[f64]| {
            let bodies = estimate.bodies(rig, angles);
            let (last, ends) = (&bodies[bodies.len() - 1], [None, Some(bodies.len() - 1)]);
            let point = origin.inverse().apply(last.position);
            let is_central = (0..2).all(|axis| point[axis].abs() < slope * point[2]);
            let is_near = lens.fx * Target::marker().side / point[2] > size * MIN_SQUARE_PIXELS;
            let is_hidden =
                || workspace.checker.occludes(&bodies, [origin.position, last.position].map(DVec3::from), ends);
            (is_central && is_near && !is_hidden()).then(|| DVec3::from(last.inverse().apply(origin.position)))
        };
        let tried: Vec<DVec3> = readings.iter().filter_map(|angles| side_shown(angles)).collect();
        let novelty = |side: DVec3| tried.iter().map(|tried| tried.angle_between(side)).fold(2.0, f64::min).powi(2);
        poses.iter().filter_map(|pose| Some((novelty(side_shown(pose)?), pose))).take(MAX_SCORED).collect()
    }

    /// Scores poses by the reduction in the summed log standard deviations of the zeros and the camera poses.
    fn by_information<'a>(&self, poses: &'a [Vec<f64>]) -> Vec<(f64, &'a Vec<f64>)> {
        let Self { rig, estimate, .. } = self;
        let prior = self.information(&[]);
        let uncertainty =
            |prior| std_devs(prior)[..estimate.camera_start(rig.cameras.len())].iter().map(|sd| sd.ln()).sum();
        let before: f64 = uncertainty(prior.clone());
        let gain = |pose: &[f64], views: &[View]| {
            let residuals = |delta: &[f64]| {
                let estimate = estimate.perturbed(delta);
                let bodies = estimate.bodies(rig, pose);
                let mut residuals = Vec::new();
                for view in views {
                    let errors =
                        view.detection.residuals(rig.lens(view.camera), estimate.target_in_camera(rig, view, &bodies));
                    residuals.extend(errors.flatten().map(|pixels| pixels * view.weight()));
                }
                residuals
            };
            before - uncertainty(&prior + information(&estimate.zeros(), &residuals))
        };
        // Each camera-target pair has its own quota, or the commonest would crowd out the rest.
        let is_informative = |&(camera, kind): &(usize, _)| match kind {
            TargetKind::Board => rig.is_mounted(camera),
            TargetKind::Marker => self.has_seen(kind),
        };
        let pairs =
            (0..rig.cameras.len()).flat_map(|camera| [(camera, TargetKind::Board), (camera, TargetKind::Marker)]);
        let pairs: Vec<_> = pairs.filter(is_informative).collect();
        let (mut scored, mut counts) = (Vec::new(), vec![0; pairs.len()]);
        for pose in poses {
            let (bodies, mut views) = (estimate.bodies(rig, pose), Vec::new());
            for (&(camera, kind), count) in pairs.iter().zip(&mut counts).filter(|(_, n)| **n < MAX_SCORED) {
                if let Some(detection) = self.predict(camera, kind, &bodies) {
                    views.push(View { reading: 0, camera, kind, detection });
                    *count += 1;
                }
            }
            scored.extend((!views.is_empty()).then(|| (gain(pose, &views), pose)));
        }
        scored
    }

    /// The predicted detection, if most of the target is visible.
    fn predict(&self, camera: usize, kind: TargetKind, bodies: &[Pose]) -> Option<Detection> {
        let (Self { rig, estimate, workspace, .. }, target) = (self, &self.rig.targets[kind as usize]);
        let (origin, lens) = (estimate.camera_in_world(rig, camera, bodies), rig.lens(camera));
        let (in_world, middle @ [x, y]) =
            (estimate.target_in_world(kind, bodies), target.size().map(|side| side / 2.0));
        let seen = origin.inverse().then(&in_world);
        let (slant, centre) = (tilt(&seen, middle), DVec3::from(seen.apply([x, y, 0.0])));
        let is_detectable = lens.fx * target.side / centre.length() * slant.cos().sqrt() > MIN_SQUARE_PIXELS;
        if slant > MAX_TILT || centre.z < 0.0 || !is_detectable {
            return None;
        }
        let [across, down] = lens.field_of_view().map(|angle| 0.9 * (angle / 2.0).tan());
        let ends = [rig.cameras[camera].1, (kind == TargetKind::Marker).then(|| bodies.len() - 1)];
        let pixel = |object_point @ [x, y]: [f64; 2]| {
            let point = seen.apply([x, y, 0.0]);
            let ray = [origin.position, in_world.apply([x, y, 0.0])].map(DVec3::from);
            let is_inside = point[0].abs() < across * point[2] && point[1].abs() < down * point[2];
            (is_inside && !workspace.checker.occludes(bodies, ray, ends)).then(|| (object_point, project(lens, point)))
        };
        let needed = target.corners().count() * if kind == TargetKind::Board { 3 } else { 5 } / 5;
        Detection::new(target.corners().filter_map(pixel)).filter(|detection| detection.0.len() >= needed)
    }
}
