//! What one of a robot's cameras should see of it, by the robot file. Each shape counts as its bounding box.

use glam::{DAffine3, DVec3};

use crate::{Intrinsics, Pose, Robot, RobotCamera};

/// Nothing nearer to the lens than this is seen, in metres.
const NEAR: f64 = 0.01;
/// The spacing of an outline's points, in radians.
const SPACING: f64 = 0.015;
/// A point belongs to the outline if no shape lies this far outside it, in radians.
const CLEARANCE: f64 = 0.004;
const MAX_POINTS_ON_EDGE: f64 = 64.0;

/// A camera and its robot, at one set of joint angles. Points are in the world frame unless stated.
#[derive(Clone, Debug)]
pub struct CameraView<'a> {
    lens: &'a Intrinsics,
    /// The world pose of the optical frame.
    pub camera: Pose,
    /// The world pose of each of [`Robot::bodies`].
    pub bodies: Vec<Pose>,
    /// The body that carries the camera.
    pub parent: Option<usize>,
    from_world: DAffine3,
    boxes: Vec<Bounds>,
}

#[derive(Clone, Debug)]
struct Bounds {
    body: usize,
    /// From the optical frame.
    to_own: DAffine3,
    half_size: DVec3,
}

impl<'a> CameraView<'a> {
    /// `angles` are in the robot's order.
    pub fn new(robot: &Robot, camera: &'a RobotCamera, angles: &[f64]) -> Self {
        let bodies = robot.body_poses(angles);
        let parent = camera.parent_body(robot);
        let pose = camera.world_pose(robot, &bodies);
        let shapes = (0..).zip(&robot.bodies).flat_map(|(index, body)| body.shapes.iter().map(move |it| (index, it)));
        let boxes = shapes.map(|(body, shape): (usize, _)| Bounds {
            body,
            to_own: bodies[body].then(&shape.pose).inverse().then(&pose).affine(),
            half_size: shape.geometry.half_size().into(),
        });
        let (boxes, from_world) = (boxes.collect(), pose.inverse().affine());
        Self { lens: &camera.intrinsics, camera: pose, bodies, parent, from_world, boxes }
    }

    /// The pixel at which a point appears, if it is in the image. The robot may hide it.
    pub fn pixel(&self, point: [f64; 3]) -> Option<[f64; 2]> {
        self.project(self.from_world.transform_point3(point.into()))
    }

    /// The body that is seen in a direction, in normalised image coordinates, and its depth. Each shape is taken to be
    /// `margin` metres larger.
    pub fn hit(&self, [x, y]: [f64; 2], margin: f64) -> Option<(usize, f64)> {
        let depth = |Bounds { body, to_own, half_size }: &Bounds| {
            let (start, inverse) = (to_own.translation, to_own.transform_vector3(DVec3::new(x, y, 1.0)).recip());
            let [one, other] = [-*half_size - margin, *half_size + margin].map(|corner| (corner - start) * inverse);
            let (enters, leaves) = (one.min(other).max_element(), one.max(other).min_element());
            // A box that holds the camera itself is its mount.
            (NEAR < enters && enters < leaves).then_some((*body, enters))
        };
        self.boxes.iter().filter_map(depth).min_by(|one, other| one.1.total_cmp(&other.1))
    }

    /// Where a ray in a direction meets the level plane at `height`, within `reach` metres.
    pub fn on_plane(&self, [x, y]: [f64; 2], height: f64, reach: f64) -> Option<[f64; 3]> {
        let above = self.camera.position[2];
        let depth = (above - height) / (above - self.camera.apply([x, y, 1.0])[2]);
        (NEAR..reach).contains(&depth).then(|| self.camera.apply([x * depth, y * depth, depth]))
    }

    /// The robot's silhouette: polylines that lie in the image, each with its body.
    pub fn outline(&self) -> Vec<(usize, Vec<[f64; 3]>)> {
        let mut lines = Vec::new();
        for Bounds { body, to_own, half_size } in &self.boxes {
            let (eye, to_camera) = (to_own.translation, to_own.inverse());
            for (axis, signs) in (0..3).flat_map(|axis| [[1, 1], [1, -1], [-1, 1], [-1, -1]].map(|it| (axis, it))) {
                let (mut middle, mut faces_eye) = (DVec3::ZERO, [false; 2]);
                for (side, sign) in signs.map(f64::from).into_iter().enumerate() {
                    let across = (axis + 1 + side) % 3;
                    (middle[across], faces_eye[side]) =
                        (sign * half_size[across], sign * eye[across] > half_size[across]);
                }
                if faces_eye[0] != faces_eye[1] {
                    let along = DVec3::AXES[axis] * *half_size;
                    let ends = [middle - along, middle + along].map(|end| to_camera.transform_point3(end));
                    lines.extend(self.uncovered(ends, to_camera.translation).into_iter().map(|line| (*body, line)));
                }
            }
        }
        lines
    }

    /// The parts of a box's edge that have only the scene beyond them. The arguments are in the optical frame.
    fn uncovered(&self, [from, to]: [DVec3; 2], centre: DVec3) -> Vec<Vec<[f64; 3]>> {
        let normal = from.cross(to);
        let outwards = normal.truncate().normalize_or_zero() * -normal.dot(centre).signum() * CLEARANCE;
        let steps = (from.angle_between(to) / SPACING).ceil().clamp(1.0, MAX_POINTS_ON_EDGE) as u32;
        let points: Vec<_> = (0..=steps).map(|step| from.lerp(to, f64::from(step) / f64::from(steps))).collect();
        let is_hidden = |point: &DVec3| {
            self.project(*point).is_none() || self.hit((point.truncate() / point.z + outwards).into(), 0.0).is_some()
        };
        let lines = points.split(is_hidden).filter(|line| line.len() > 1);
        lines.map(|line| line.iter().map(|&point| self.camera.apply(point.into())).collect()).collect()
    }

    fn project(&self, DVec3 { x, y, z }: DVec3) -> Option<[f64; 2]> {
        // A distortion model folds back outside the image, so rays are clipped as well as pixels.
        let [across, down] = self.lens.half_extent().map(|extent| 1.3 * extent * z);
        let pixel = (z > NEAR && x.abs() < across && y.abs() < down).then(|| self.lens.project([x / z, y / z]))?;
        let is_within = |at: f64, side: u32| (0.0..=f64::from(side - 1)).contains(&at);
        (is_within(pixel[0], self.lens.width) && is_within(pixel[1], self.lens.height)).then_some(pixel)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Body, Geometry, Shape};

    #[test]
    fn the_outline_of_two_overlapping_boxes_is_that_of_their_union() {
        let plate = |x: f64| Shape {
            geometry: Geometry::Box { half_size: [0.1, 0.1, 1e-6] },
            pose: Pose { position: [x, 0.0, 1.0], ..Pose::IDENTITY },
            colour: [0; 3],
        };
        let mut robot = Robot::new("plates", "", Vec::new());
        robot.bodies.push(Body { shapes: vec![plate(-0.05), plate(0.05)], ..Body::new("base", Pose::IDENTITY) });
        let camera = RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(640, 480, 1.0));
        let view = CameraView::new(&robot, &camera, &[]);
        let points: Vec<_> = view.outline().into_iter().flat_map(|(_, line)| line).collect();
        let is_at = |value: f64, edge: f64| (value.abs() - edge).abs() < 1e-4;
        assert!(points.iter().all(|&[x, y, _]| is_at(x, 0.15) || is_at(y, 0.1)), "{points:?}");
        assert!([-0.15, 0.15].iter().all(|side| points.iter().any(|[x, y, _]| x * side > 0.02 && y.abs() < 0.02)));
        assert!(view.hit([0.14, 0.0], 0.0).is_some() && view.hit([0.16, 0.0], 0.0).is_none());
    }
}
