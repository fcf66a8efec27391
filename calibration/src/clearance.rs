//! Keeps planned moves away from the desk, the fixed cameras and the robot's own parts, all taken as balls.

use glam::DVec3;
use saccade_contract::{Geometry, Pose, Robot, Shape};

/// In metres. Zeros that are each 7° off can put a small arm's tip this much lower than it is thought to be.
const ABOVE_DESK: f64 = 0.08;
const BETWEEN_PARTS: f64 = 0.015;
const AROUND_FIXED_CAMERA: f64 = 0.12;
/// A fixed camera is taken to stand on something this thick, unless it looks down more steeply than this sine or is
/// this near the robot's own foot. It then hangs from something that cannot be guessed.
const AROUND_STAND: f64 = 0.07;
const STEEPEST_ON_STAND: f64 = 0.87;
const NEAREST_STAND: f64 = 0.2;
/// For what the robot carries but its file does not draw.
const CARRIED_CAMERA: f64 = 0.025;
const CARRIED_MARKER: f64 = 0.045;
/// A move is checked at least this often, in radians.
const STRIDE: f64 = 0.04;

/// Balls that move together.
#[derive(Clone, Debug)]
struct Part {
    /// None for the world.
    body: Option<usize>,
    balls: Vec<(DVec3, f64)>,
    /// Whether it is drawn, and so can hide something.
    is_solid: bool,
}

/// Knows nothing of what else is on the desk.
#[derive(Clone, Debug)]
pub struct Clearance {
    robot: Robot,
    parts: Vec<Part>,
    /// A part, and another or the desk. Those that are near even in the middle pose are neighbours, and not listed.
    pairs: Vec<(usize, Option<usize>)>,
}

impl Clearance {
    /// For a robot that stands on a desk at z = 0.
    pub fn new(robot: &Robot) -> Self {
        let shaped = robot.bodies.iter().enumerate().filter(|(_, body)| !body.shapes.is_empty());
        let mut parts: Vec<Part> = shaped
            .map(|(index, body)| Part {
                body: Some(index),
                balls: body.shapes.iter().flat_map(balls).collect(),
                is_solid: true,
            })
            .collect();
        let ball = |body, centre, radius| Part { body, balls: vec![(centre, radius)], is_solid: false };
        let marker = parts.last().map(|last| {
            let middle = last.balls.iter().map(|(centre, _)| centre).sum::<DVec3>() / last.balls.len() as f64;
            ball(last.body, middle, CARRIED_MARKER)
        });
        parts.extend(marker);
        for camera in &robot.cameras {
            let body = robot.bodies.iter().position(|body| Some(&body.name) == camera.parent.as_ref());
            let mut part =
                ball(body, camera.pose.position.into(), body.map_or(AROUND_FIXED_CAMERA, |_| CARRIED_CAMERA));
            part.balls.extend(stand(robot, &camera.pose).filter(|_| body.is_none()));
            parts.push(part);
        }
        let pairs = (0..parts.len()).flat_map(|one| (0..one).map(Some).chain([None]).map(move |other| (one, other)));
        let mut clearance = Self { robot: robot.clone(), pairs: pairs.collect(), parts };
        let in_the_middle = clearance.shortfalls(&clearance.middle());
        let is_world = |part: usize| clearance.parts[part].body.is_none();
        let matters = |&((one, other), short): &((usize, Option<usize>), f64)| {
            short == 0.0 || other.is_some_and(|other| is_world(one) != is_world(other))
        };
        clearance.pairs =
            clearance.pairs.iter().copied().zip(in_the_middle).filter(matters).map(|(pair, _)| pair).collect();
        clearance
    }

    /// Every joint in the middle of its range.
    pub fn middle(&self) -> Vec<f64> {
        self.robot.joints.iter().map(|joint| (joint.range[0] + joint.range[1]) / 2.0).collect()
    }

    /// Whether nothing is too near anything else.
    pub fn is_clear(&self, angles: &[f64]) -> bool {
        self.shortfalls(angles).iter().all(|&short| short == 0.0)
    }

    /// The poses to pass through in straight lines, ending with `to`. Nothing on the way is nearer to anything than
    /// is allowed, or than it is at one of the ends, so a robot can rise from where it rests and go back there.
    pub fn way(&self, from: &[f64], to: &[f64]) -> Option<Vec<Vec<f64>>> {
        if self.is_straight_way(from, to) {
            return Some(vec![to.to_vec()]);
        }
        // Through the middle pose, or with some joints moving before the others.
        let staged = (1..from.len())
            .flat_map(|count| [[from, to], [to, from]].map(|[first, rest]| [&first[..count], &rest[count..]].concat()));
        let mut stops = [self.middle()].into_iter().chain(staged);
        let allowed = self.allowance(from, to);
        let stop =
            stops.find(|stop| self.stays_within(from, stop, &allowed) && self.stays_within(stop, to, &allowed))?;
        Some(vec![stop, to.to_vec()])
    }

    pub(crate) fn is_straight_way(&self, from: &[f64], to: &[f64]) -> bool {
        self.stays_within(from, to, &self.allowance(from, to))
    }

    /// Whether a part of the robot is between two points, other than the bodies that those are on.
    pub(crate) fn hides(&self, bodies: &[Pose], [eye, point]: [DVec3; 2], ends: [Option<usize>; 2]) -> bool {
        let way = point - eye;
        let mut others = self.parts.iter().filter(|part| part.is_solid && !ends.contains(&part.body));
        others.any(|part| {
            placed(part, bodies).any(|(centre, radius)| {
                let along = ((centre - eye).dot(way) / way.length_squared()).clamp(0.0, 1.0);
                centre.distance(eye + way * along) < 0.8 * radius
            })
        })
    }

    fn allowance(&self, from: &[f64], to: &[f64]) -> Vec<f64> {
        self.shortfalls(from).iter().zip(self.shortfalls(to)).map(|(one, other)| one.max(other) + 0.003).collect()
    }

    fn stays_within(&self, from: &[f64], to: &[f64], allowed: &[f64]) -> bool {
        let strides = (farthest(from, to) / STRIDE).ceil();
        (1..=strides as usize).all(|stride| {
            let angles = from.iter().zip(to).map(|(from, to)| from + (to - from) * stride as f64 / strides);
            self.shortfalls(&angles.collect::<Vec<_>>()).iter().zip(allowed).all(|(short, allowed)| short <= allowed)
        })
    }

    /// For each pair, how many metres too near it is.
    fn shortfalls(&self, angles: &[f64]) -> Vec<f64> {
        let bodies = self.robot.body_poses(angles);
        let parts: Vec<Vec<_>> = self.parts.iter().map(|part| placed(part, &bodies).collect()).collect();
        let of_ball = |(centre, radius): (DVec3, f64), other: Option<usize>| match other {
            None => ABOVE_DESK + radius - centre.z,
            Some(other) => (parts[other].iter())
                .map(|&(its_centre, its_radius)| BETWEEN_PARTS + radius + its_radius - centre.distance(its_centre))
                .fold(0.0, f64::max),
        };
        let of_pair =
            |&(one, other): &(usize, _)| parts[one].iter().map(|&ball| of_ball(ball, other)).fold(0.0, f64::max);
        self.pairs.iter().map(of_pair).collect()
    }
}

/// The most that any joint turns between two poses.
pub(crate) fn farthest(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (to - from).abs()).fold(0.0, f64::max)
}

/// A column of balls from a fixed camera down to the desk.
fn stand(robot: &Robot, camera: &Pose) -> impl Iterator<Item = (DVec3, f64)> {
    let (top, foot) = (DVec3::from(camera.position), robot.bodies.first().map_or([0.0; 3], |base| base.pose.position));
    let looks_down = top.z - camera.apply([0.0, 0.0, 1.0])[2];
    let stands = looks_down < STEEPEST_ON_STAND && (top - DVec3::from(foot)).truncate().length() > NEAREST_STAND;
    let count = if stands { (top.z / AROUND_STAND).clamp(0.0, 30.0) as u8 } else { 0 };
    (1..=count).map(move |step| (top - DVec3::Z * AROUND_STAND * f64::from(step), AROUND_STAND))
}

fn placed<'a>(part: &'a Part, bodies: &'a [Pose]) -> impl Iterator<Item = (DVec3, f64)> {
    let pose = part.body.map_or(&Pose::IDENTITY, |body| &bodies[body]);
    part.balls.iter().map(|&(centre, radius)| (pose.apply(centre.into()).into(), radius))
}

pub(crate) fn half_size(geometry: &Geometry) -> DVec3 {
    match *geometry {
        Geometry::Box { half_size } | Geometry::Ellipsoid { half_size } => half_size.into(),
        Geometry::Cylinder { radius, half_length } => DVec3::new(radius, radius, half_length),
        Geometry::Capsule { radius, half_length } => DVec3::new(radius, radius, half_length + radius),
        _ => DVec3::ZERO,
    }
}

/// A row of balls along the shape's longest side.
fn balls(shape: &Shape) -> impl Iterator<Item = (DVec3, f64)> {
    let half = half_size(&shape.geometry).abs();
    let along = DVec3::AXES[half.max_position()] * half;
    let radius = (half - along).length().max(0.003);
    let count = (along.length() / radius).ceil().clamp(1.0, 8.0);
    (0..count as usize).map(move |index| {
        let centre = along * ((2.0 * index as f64 + 1.0) / count - 1.0);
        (shape.pose.apply(centre.into()).into(), radius)
    })
}
