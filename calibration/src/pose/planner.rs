//! Chooses the next pose: first to find the targets, and then to learn the most for the time that the move takes.

use glam::DVec3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Joint, Pose, Robot};

use super::Survey;
use super::estimate::{Paper, View};
use crate::clearance::farthest;
use crate::plane::{pixel_of, tilt};
use crate::solve::{deviations, information};
use crate::{Clearance, Sighting, Target};

const CANDIDATES: usize = 30_000;
/// Tries at poses near those that show the board, each up to this many radians away in every joint.
const NEIGHBOURS: usize = 4000;
const NEIGHBOURHOOD: f64 = 0.3;
/// How many of the nearest poses that show something are weighed against each other.
const WEIGHED: usize = 400;
/// Kept from each end of a joint's range, which covers a zero that is 7° off.
const RANGE_MARGIN: f64 = 0.175;
/// A gripper that opens wider may swing its marker into the wrist.
const MAX_GRIPPER_ANGLE: f64 = 1.0;
/// A pose this near an earlier one, in radians, would mostly repeat it, or repeat its failure.
const NEW_POSE: f64 = 0.3;
/// After this many poses, the search for a target is over.
const BOARD_SEARCH_POSES: usize = 6;
const MARKER_SEARCH_POSES: usize = 15;
/// In radians. About as far as a camera and the zeros may be off together.
const NEW_AIM: f64 = 0.3;
/// What the detector needs: a square of this many pixels, at no more than this slant.
const MIN_SQUARE_PIXELS: f64 = 19.0;
const MAX_TILT: f64 = 0.9;
/// Where the marker is sought: within this slope of a camera's axis, and with squares of this many times the least
/// size. The second is for a camera that stands too far off for the first.
const MARKER_WINDOWS: [[f64; 2]; 2] = [[0.22, 1.2], [0.35, 0.9]];
/// Settling and taking the pictures lasts about as long as turning a joint by this many radians.
const STOP_COST: f64 = 0.8;

#[derive(Clone, Debug)]
pub(super) struct Planner {
    clearance: Clearance,
    /// The part of each joint's range that is used.
    ranges: Vec<[f64; 2]>,
    /// Clear poses, as true angles.
    candidates: Vec<Vec<f64>>,
    targets: [(Paper, Target); 2],
}

impl Planner {
    pub(super) fn new(robot: &Robot) -> Self {
        let (clearance, mut rng) = (Clearance::new(robot), Pcg32::seed_from_u64(0));
        let usable = |Joint { name, range: [low, high], .. }: &Joint| {
            let margin = RANGE_MARGIN.min((high - low) / 4.0);
            let is_gripper = robot.servos.iter().any(|servo| &servo.joint == name && servo.relax_last);
            let [low, high] = [low + margin, high - margin];
            [low, if is_gripper { high.min(low + MAX_GRIPPER_ANGLE) } else { high }]
        };
        let ranges: Vec<[f64; 2]> = robot.joints.iter().map(usable).collect();
        let mut draw = |[low, high]: &[f64; 2]| low + (high - low) * rng.random::<f64>();
        let drawn = (0..CANDIDATES).map(|_| ranges.iter().map(&mut draw).collect::<Vec<_>>());
        let candidates = drawn.filter(|angles| clearance.is_clear(angles)).collect();
        let targets = [(Paper::Board, Target::board()), (Paper::Marker, Target::marker())];
        Self { clearance, ranges, candidates, targets }
    }

    pub(super) fn choose(&self, survey: &Survey, from: &[f64]) -> Option<Vec<f64>> {
        let Survey { estimate, stations, .. } = survey;
        let reported = |angles: &Vec<f64>| angles.iter().zip(&estimate.offsets).map(|(angle, by)| angle + by).collect();
        let mut poses: Vec<Vec<f64>> =
            self.candidates.iter().chain(&self.over_the_board(survey)).map(reported).collect();
        poses.retain(|pose| stations.iter().all(|station| farthest(station, pose) > NEW_POSE));
        poses.sort_by(|one, other| farthest(from, one).total_cmp(&farthest(from, other)));

        let mut scored = if stations.len() <= BOARD_SEARCH_POSES { self.by_aim(survey, &poses) } else { Vec::new() };
        for window in MARKER_WINDOWS {
            if scored.is_empty() && !survey.has_seen(Paper::Marker) && stations.len() <= MARKER_SEARCH_POSES {
                scored = self.by_novelty(survey, &poses, window);
            }
        }
        if scored.is_empty() {
            scored = self.by_information(survey, &poses);
        }
        let worth = |(gain, pose): &(f64, &Vec<f64>)| gain / (STOP_COST + farthest(from, pose));
        scored.sort_by(|one, other| worth(other).total_cmp(&worth(one)));
        let start = estimate.true_angles(from);
        let mut best = scored.into_iter().map(|(_, pose)| pose);
        best.find(|pose| self.clearance.is_straight_way(&start, &estimate.true_angles(pose))).cloned()
    }

    /// Hardly one random pose in a thousand shows a carried camera the board, so more are grown from those that do.
    fn over_the_board(&self, survey: &Survey) -> Vec<Vec<f64>> {
        let (Survey { setting, estimate, stations, .. }, (paper, board)) = (survey, &self.targets[0]);
        let shows_board = |angles: &Vec<f64>| {
            let bodies = setting.robot.body_poses(angles);
            let mut carried = (0..setting.cameras.len()).filter(|&camera| setting.cameras[camera].1.is_some());
            carried.any(|camera| self.foresee(survey, camera, (*paper, board), &bodies).is_some())
        };
        let visited: Vec<_> = stations.iter().map(|angles| estimate.true_angles(angles)).collect();
        let mut grown: Vec<Vec<f64>> =
            self.candidates.iter().chain(&visited).filter(|it| shows_board(it)).cloned().collect();
        if grown.is_empty() {
            return grown;
        }
        let (first, mut rng) = (grown.len(), Pcg32::seed_from_u64(stations.len() as u64));
        for _ in 0..NEIGHBOURS {
            let parent = &grown[rng.random_range(0..grown.len())];
            let nudged = |(angle, &[low, high]): (&f64, &[f64; 2])| {
                (angle + rng.random_range(-NEIGHBOURHOOD..NEIGHBOURHOOD)).clamp(low, high)
            };
            let near: Vec<f64> = parent.iter().zip(&self.ranges).map(nudged).collect();
            if shows_board(&near) && self.clearance.is_clear(&near) {
                grown.push(near);
            }
        }
        grown.split_off(first)
    }

    /// Poses that should show the board to a carried camera that has yet to see it. That camera may not point as its
    /// file says, so they count by how much of the board they show, and by how new its place in the picture is.
    fn by_aim<'a>(&self, survey: &Survey, poses: &'a [Vec<f64>]) -> Vec<(f64, &'a Vec<f64>)> {
        let (Survey { setting, estimate, stations, views, .. }, (paper, board)) = (survey, &self.targets[0]);
        let is_lost = |&camera: &usize| {
            setting.cameras[camera].1.is_some() && views.iter().all(|it| (it.camera, it.paper) != (camera, *paper))
        };
        let Some(camera) = (0..setting.cameras.len()).find(is_lost) else { return Vec::new() };
        let middle = estimate.board.apply([board.size()[0] / 2.0, board.size()[1] / 2.0, 0.0]);
        let aim =
            |bodies: &[Pose]| DVec3::from(estimate.camera_in_world(setting, camera, bodies).inverse().apply(middle));
        let tried: Vec<DVec3> = stations.iter().map(|angles| aim(&estimate.bodies(setting, angles))).collect();
        let promise = |pose: &'a Vec<f64>| {
            let bodies = estimate.bodies(setting, pose);
            let corners = self.foresee(survey, camera, (*paper, board), &bodies)?.0.len() as f64;
            let own = aim(&bodies);
            let novelty = tried.iter().map(|tried| tried.angle_between(own)).fold(NEW_AIM, f64::min);
            Some((novelty * corners.powi(3), pose))
        };
        poses.iter().filter_map(promise).collect()
    }

    /// Poses that show a fixed camera the last body, by how new the side is that they show.
    fn by_novelty<'a>(
        &self,
        survey: &Survey,
        poses: &'a [Vec<f64>],
        [slope, size]: [f64; 2],
    ) -> Vec<(f64, &'a Vec<f64>)> {
        let Survey { setting, estimate, stations, .. } = survey;
        let Some(camera) = setting.cameras.iter().position(|(_, carrier)| carrier.is_none()) else { return Vec::new() };
        let (eye, lens) = (&estimate.cameras[camera], setting.lens(camera));
        let side_shown = |angles: &[f64]| {
            let bodies = estimate.bodies(setting, angles);
            let (last, ends) = (&bodies[bodies.len() - 1], [None, Some(bodies.len() - 1)]);
            let point = eye.inverse().apply(last.position);
            let is_central = (0..2).all(|axis| point[axis].abs() < slope * point[2]);
            let is_near = lens.fx * Target::marker().side / point[2] > size * MIN_SQUARE_PIXELS;
            let is_hidden = || self.clearance.hides(&bodies, [eye.position, last.position].map(DVec3::from), ends);
            (is_central && is_near && !is_hidden()).then(|| DVec3::from(last.inverse().apply(eye.position)))
        };
        let tried: Vec<DVec3> = stations.iter().filter_map(|angles| side_shown(angles)).collect();
        let novelty = |side: DVec3| tried.iter().map(|tried| tried.angle_between(side)).fold(2.0, f64::min).powi(2);
        poses.iter().filter_map(|pose| Some((novelty(side_shown(pose)?), pose))).take(WEIGHED).collect()
    }

    /// Poses that show a target, by how much they would shrink the doubt about the zeros and the cameras.
    fn by_information<'a>(&self, survey: &Survey, poses: &'a [Vec<f64>]) -> Vec<(f64, &'a Vec<f64>)> {
        let Survey { setting, estimate, .. } = survey;
        let known = survey.problem(&[]).information(estimate);
        let doubt =
            |known| deviations(known)[..estimate.first_of(setting.cameras.len())].iter().map(|sd| sd.ln()).sum();
        let before: f64 = doubt(known.clone());
        let gain = |pose: &[f64], views: &[View]| {
            let residuals = |by: &[f64]| {
                let estimate = estimate.nudged(by);
                let bodies = estimate.bodies(setting, pose);
                let mut residuals = Vec::new();
                for view in views {
                    let misses = view.sighting.misses(setting.lens(view.camera), estimate.seen(setting, view, &bodies));
                    residuals.extend(misses.flatten().map(|pixels| pixels * view.weight()));
                }
                residuals
            };
            before - doubt(&known + information(&estimate.zeros(), &residuals))
        };
        // Each camera and target gets its share, or the commonest pairing would crowd out the rest.
        let pairings = (0..setting.cameras.len()).flat_map(|camera| self.targets.iter().map(move |it| (camera, it)));
        let pairings: Vec<_> = pairings
            .filter(|&(camera, (paper, _))| match paper {
                Paper::Board => setting.cameras[camera].1.is_some(),
                Paper::Marker => survey.has_seen(Paper::Marker),
            })
            .collect();
        let (mut scored, mut counts) = (Vec::new(), vec![0; pairings.len()]);
        for pose in poses {
            let (bodies, mut views) = (estimate.bodies(setting, pose), Vec::new());
            for (&(camera, (paper, target)), count) in pairings.iter().zip(&mut counts).filter(|(_, n)| **n < WEIGHED) {
                if let Some(sighting) = self.foresee(survey, camera, (*paper, target), &bodies) {
                    views.push(View { station: 0, camera, paper: *paper, sighting });
                    *count += 1;
                }
            }
            scored.extend((!views.is_empty()).then(|| (gain(pose, &views), pose)));
        }
        scored
    }

    /// What a camera would see of a target, if that is most of it.
    fn foresee(&self, survey: &Survey, camera: usize, sought: (Paper, &Target), bodies: &[Pose]) -> Option<Sighting> {
        let (Survey { setting, estimate, .. }, (paper, target)) = (survey, sought);
        let (eye, lens) = (estimate.camera_in_world(setting, camera, bodies), setting.lens(camera));
        let (in_world, middle @ [x, y]) =
            (estimate.paper_in_world(paper, bodies), target.size().map(|side| side / 2.0));
        let seen = eye.inverse().then(&in_world);
        let (slant, centre) = (tilt(&seen, middle), DVec3::from(seen.apply([x, y, 0.0])));
        let is_legible = lens.fx * target.side / centre.length() * slant.cos().sqrt() > MIN_SQUARE_PIXELS;
        if slant > MAX_TILT || centre.z < 0.0 || !is_legible {
            return None;
        }
        let [across, down] = lens.field_of_view().map(|angle| 0.9 * (angle / 2.0).tan());
        let ends = [setting.cameras[camera].1, (paper == Paper::Marker).then(|| bodies.len() - 1)];
        let pixel = |place @ [x, y]: [f64; 2]| {
            let (point, way) = (seen.apply([x, y, 0.0]), [eye.position, in_world.apply([x, y, 0.0])].map(DVec3::from));
            let is_inside = point[0].abs() < across * point[2] && point[1].abs() < down * point[2];
            (is_inside && !self.clearance.hides(bodies, way, ends)).then(|| (place, pixel_of(lens, point)))
        };
        let needed = target.corners().count() * if paper == Paper::Board { 3 } else { 5 } / 5;
        Sighting::new(target.corners().filter_map(pixel)).filter(|sighting| sighting.0.len() >= needed)
    }
}
