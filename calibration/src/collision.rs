//! Collision checking against the desk, the fixed cameras and the robot's own links, all approximated by spheres.

use glam::DVec3;
use saccade_contract::{Body, Pose, Robot, Shape};

/// Clearances, in metres. Zero errors of 7° in each joint can lower a small arm's tip by the first.
const ABOVE_DESK: f64 = 0.08;
const BETWEEN_LINKS: f64 = 0.015;
const AROUND_FIXED_CAMERA: f64 = 0.12;
/// A fixed camera is assumed to be on a stand of this radius, unless the sine of its downward pitch or its distance
/// from the robot's base rules that out. It then hangs from a mount of unknown shape.
const AROUND_STAND: f64 = 0.07;
const STEEPEST_ON_STAND: f64 = 0.87;
const NEAREST_STAND: f64 = 0.2;
/// Radii of what the robot carries but its file has no geom for.
const CARRIED_CAMERA: f64 = 0.025;
const CARRIED_MARKER: f64 = 0.045;
/// The largest joint step between collision checks, in radians.
const MAX_STEP: f64 = 0.04;

/// Spheres that are rigidly attached to one body.
#[derive(Clone, Debug)]
struct Collider {
    /// None for the world.
    body: Option<usize>,
    spheres: Vec<(DVec3, f64)>,
    /// Whether it has real geoms, and so can occlude a target.
    is_solid: bool,
}

/// Checks joint poses and paths. Other objects on the desk are unknown to it.
#[derive(Clone, Debug)]
pub struct CollisionChecker {
    robot: Robot,
    colliders: Vec<Collider>,
    /// The pairs to check; None is the desk. Pairs in contact at the mid pose are adjacent links, and are excluded.
    pairs: Vec<(usize, Option<usize>)>,
}

impl CollisionChecker {
    /// For a robot that stands on a desk at z = 0.
    pub fn new(robot: &Robot) -> Self {
        let shaped = robot.bodies.iter().enumerate().filter(|(_, body)| !body.shapes.is_empty());
        let solid = |(index, body): (usize, &Body)| {
            let spheres = body.shapes.iter().flat_map(spheres).collect();
            Collider { body: Some(index), spheres, is_solid: true }
        };
        let mut colliders: Vec<Collider> = shaped.map(solid).collect();
        let sphere = |body, centre, radius| Collider { body, spheres: vec![(centre, radius)], is_solid: false };
        let marker = colliders.last().map(|last| {
            let centroid = last.spheres.iter().map(|(centre, _)| centre).sum::<DVec3>() / last.spheres.len() as f64;
            sphere(last.body, centroid, CARRIED_MARKER)
        });
        colliders.extend(marker);
        for camera in &robot.cameras {
            let body = camera.parent_body(robot);
            let mut collider =
                sphere(body, camera.pose.position.into(), body.map_or(AROUND_FIXED_CAMERA, |_| CARRIED_CAMERA));
            collider.spheres.extend(stand(robot, &camera.pose).filter(|_| body.is_none()));
            colliders.push(collider);
        }
        let pairs =
            (0..colliders.len()).flat_map(|one| (0..one).map(Some).chain([None]).map(move |other| (one, other)));
        let mut checker = Self { robot: robot.clone(), pairs: pairs.collect(), colliders };
        let at_mid_pose = checker.penetrations(&checker.mid_pose());
        let is_world = |collider: usize| checker.colliders[collider].body.is_none();
        let matters = |&((one, other), depth): &((usize, Option<usize>), f64)| {
            depth == 0.0 || other.is_some_and(|other| is_world(one) != is_world(other))
        };
        checker.pairs = checker.pairs.iter().copied().zip(at_mid_pose).filter(matters).map(|(pair, _)| pair).collect();
        checker
    }

    /// Every joint in the middle of its range.
    pub fn mid_pose(&self) -> Vec<f64> {
        self.robot.joints.iter().map(|joint| (joint.range[0] + joint.range[1]) / 2.0).collect()
    }

    /// Whether every clearance is kept.
    pub fn is_free(&self, angles: &[f64]) -> bool {
        self.penetrations(angles).iter().all(|&depth| depth == 0.0)
    }

    /// Waypoints for straight moves in joint space, ending with `to`. No clearance is violated by more than it is at
    /// either end, so the robot can leave its rest pose and return to it.
    pub fn plan_path(&self, from: &[f64], to: &[f64]) -> Option<Vec<Vec<f64>>> {
        if self.is_line_free(from, to) {
            return Some(vec![to.to_vec()]);
        }
        // Through the mid pose, or with some joints moving before the others.
        let staged = (1..from.len())
            .flat_map(|count| [[from, to], [to, from]].map(|[first, rest]| [&first[..count], &rest[count..]].concat()));
        let mut vias = [self.mid_pose()].into_iter().chain(staged);
        let allowed = self.tolerances(from, to);
        let via = vias.find(|via| self.stays_within(from, via, &allowed) && self.stays_within(via, to, &allowed))?;
        Some(vec![via, to.to_vec()])
    }

    pub(crate) fn is_line_free(&self, from: &[f64], to: &[f64]) -> bool {
        self.stays_within(from, to, &self.tolerances(from, to))
    }

    /// Whether a link occludes the segment between two points, ignoring the bodies that those are on.
    pub(crate) fn occludes(&self, bodies: &[Pose], [origin, point]: [DVec3; 2], ends: [Option<usize>; 2]) -> bool {
        let mut others = self.colliders.iter().filter(|collider| collider.is_solid && !ends.contains(&collider.body));
        others.any(|collider| {
            // In the body's frame, which takes two transforms rather than one for each sphere.
            let to_body = collider.body.map_or(Pose::IDENTITY, |body| bodies[body].inverse());
            let [origin, point] = [origin, point].map(|end| DVec3::from(to_body.apply(end.into())));
            let ray = point - origin;
            collider.spheres.iter().any(|&(centre, radius)| {
                let along = ((centre - origin).dot(ray) / ray.length_squared()).clamp(0.0, 1.0);
                centre.distance(origin + ray * along) < 0.8 * radius
            })
        })
    }

    fn tolerances(&self, from: &[f64], to: &[f64]) -> Vec<f64> {
        self.penetrations(from).iter().zip(self.penetrations(to)).map(|(one, other)| one.max(other) + 0.003).collect()
    }

    fn stays_within(&self, from: &[f64], to: &[f64], allowed: &[f64]) -> bool {
        let steps = (joint_distance(from, to) / MAX_STEP).ceil();
        (1..=steps as usize).all(|step| {
            let angles = from.iter().zip(to).map(|(from, to)| from + (to - from) * step as f64 / steps);
            self.penetrations(&angles.collect::<Vec<_>>()).iter().zip(allowed).all(|(depth, allowed)| depth <= allowed)
        })
    }

    /// For each pair, by how many metres it violates its clearance.
    fn penetrations(&self, angles: &[f64]) -> Vec<f64> {
        let bodies = self.robot.body_poses(angles);
        let colliders: Vec<Vec<_>> =
            self.colliders.iter().map(|collider| in_world(collider, &bodies).collect()).collect();
        let of_sphere = |(centre, radius): (DVec3, f64), other: Option<usize>| match other {
            None => ABOVE_DESK + radius - centre.z,
            Some(other) => (colliders[other].iter())
                .map(|&(its_centre, its_radius)| BETWEEN_LINKS + radius + its_radius - centre.distance(its_centre))
                .fold(0.0, f64::max),
        };
        let of_pair = |&(one, other): &(usize, _)| {
            colliders[one].iter().map(|&sphere| of_sphere(sphere, other)).fold(0.0, f64::max)
        };
        self.pairs.iter().map(of_pair).collect()
    }
}

/// The largest difference in any joint.
pub(crate) fn joint_distance(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (to - from).abs()).fold(0.0, f64::max)
}

/// A column of spheres from a fixed camera down to the desk.
fn stand(robot: &Robot, camera: &Pose) -> impl Iterator<Item = (DVec3, f64)> {
    let (top, foot) = (DVec3::from(camera.position), robot.bodies.first().map_or([0.0; 3], |base| base.pose.position));
    let looks_down = top.z - camera.apply([0.0, 0.0, 1.0])[2];
    let stands = looks_down < STEEPEST_ON_STAND && (top - DVec3::from(foot)).truncate().length() > NEAREST_STAND;
    let count = if stands { (top.z / AROUND_STAND).clamp(0.0, 30.0) as u8 } else { 0 };
    (1..=count).map(move |step| (top - DVec3::Z * AROUND_STAND * f64::from(step), AROUND_STAND))
}

fn in_world<'a>(collider: &'a Collider, bodies: &'a [Pose]) -> impl Iterator<Item = (DVec3, f64)> {
    let pose = collider.body.map_or(&Pose::IDENTITY, |body| &bodies[body]);
    collider.spheres.iter().map(|&(centre, radius)| (pose.apply(centre.into()).into(), radius))
}

/// A row of spheres along the shape's longest axis.
fn spheres(shape: &Shape) -> impl Iterator<Item = (DVec3, f64)> {
    let half = DVec3::from(shape.geometry.half_size()).abs();
    let along = DVec3::AXES[half.max_position()] * half;
    let radius = (half - along).length().max(0.003);
    let count = (along.length() / radius).ceil().clamp(1.0, 8.0);
    (0..count as usize).map(move |index| {
        let centre = along * ((2.0 * index as f64 + 1.0) / count - 1.0);
        (shape.pose.apply(centre.into()).into(), radius)
    })
}
