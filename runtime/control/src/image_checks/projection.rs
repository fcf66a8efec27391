//! The optical flow that a move should cause. Directions are normalised image coordinates.

use saccade_contract::{Pose, Robot, RobotCamera, Shape};

/// A ray is taken to end on the desk at z = 0, but within these many metres.
const DEPTHS: [f64; 2] = [0.05, 1.0];
/// A part is surely in view within this fraction of the image's width and height.
const SURELY_IN_VIEW: f64 = 0.8;

pub(super) struct Projection<'a> {
    robot: &'a Robot,
    camera: &'a RobotCamera,
    /// The body that the camera is mounted on.
    parent: Option<usize>,
    /// Before the move, and after it.
    bodies: [Vec<Pose>; 2],
    optical_frame: [Pose; 2],
}

impl<'a> Projection<'a> {
    pub(super) fn new(robot: &'a Robot, camera: &'a RobotCamera) -> Self {
        let parent = camera.parent_body(robot);
        Self { robot, camera, parent, bodies: [(); 2].map(|()| robot.body_poses(&[])), optical_frame: [camera.pose; 2] }
    }

    pub(super) fn is_on_robot(&self) -> bool {
        self.parent.is_some()
    }

    pub(super) fn set_move(&mut self, from: &[f64], to: &[f64]) {
        for (end, angles) in [from, to].into_iter().enumerate() {
            let (bodies, mounted) = (&mut self.bodies[end], &self.camera.pose);
            self.robot.body_poses_into(angles, bodies);
            self.optical_frame[end] = self.parent.map_or(*mounted, |parent| bodies[parent].then(mounted));
        }
    }

    /// The direction at these fractions of the image's width and height.
    pub(super) fn direction(&self, [across, down]: [f64; 2]) -> [f64; 2] {
        let lens = &self.camera.intrinsics;
        lens.unproject([across * f64::from(lens.width), down * f64::from(lens.height)])
    }

    /// How far the scene that lay in `direction` has shifted.
    pub(super) fn flow(&self, direction @ [x, y]: [f64; 2]) -> [f64; 2] {
        let [before, after] = &self.optical_frame;
        let height = before.position[2];
        let descent = height - before.apply([x, y, 1.0])[2];
        let depth = if descent > 0.0 { (height / descent).clamp(DEPTHS[0], DEPTHS[1]) } else { DEPTHS[1] };
        let [x, y, z] = after.inverse().apply(before.apply([x * depth, y * depth, depth]));
        [x / z.max(DEPTHS[0]) - direction[0], y / z.max(DEPTHS[0]) - direction[1]]
    }

    /// The mean [`Self::flow`] in the image's four quarters, which is zero for a fixed camera.
    pub(super) fn scene_flow(&self) -> f64 {
        let quarters = [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]];
        quarters.map(|place| self.flow(self.direction(place))).map(|[x, y]| x.hypot(y) / 4.0).iter().sum()
    }

    /// The three largest flows among the robot's shapes that are in view, greatest first.
    pub(super) fn robot_flows(&self) -> [f64; 3] {
        let lens = &self.camera.intrinsics;
        let reach =
            [f64::from(lens.width) / lens.fx, f64::from(lens.height) / lens.fy].map(|span| SURELY_IN_VIEW * span / 2.0);
        let mut greatest = [0.0_f64; 3];
        for (body, shape) in self.shapes() {
            let [from, to] = [0, 1].map(|end| {
                let [x, y, z] =
                    self.optical_frame[end].inverse().apply(self.bodies[end][body].apply(shape.pose.position));
                (x.abs() < z * reach[0] && y.abs() < z * reach[1]).then_some([x / z, y / z])
            });
            if let Some((from, to)) = from.zip(to) {
                greatest[2] = greatest[2].max((to[0] - from[0]).hypot(to[1] - from[1]));
                greatest.sort_unstable_by(|one, other| other.total_cmp(one));
            }
        }
        greatest
    }

    /// Whether a shape, as a box that is `margin` metres larger, lies in `direction` before or after the move.
    pub(super) fn shows_robot(&self, [x, y]: [f64; 2], margin: f64) -> bool {
        self.shapes().any(|(body, shape)| {
            (0..2).any(|end| {
                let optical_frame = self.bodies[end][body].then(&shape.pose).inverse().then(&self.optical_frame[end]);
                let (ahead, half_size) = (optical_frame.apply([x, y, 1.0]), shape.geometry.half_size());
                let (mut enters, mut leaves) = (f64::NEG_INFINITY, f64::INFINITY);
                for ((start, ahead), half) in optical_frame.position.into_iter().zip(ahead).zip(half_size) {
                    let [one, other] = [-half - margin, half + margin].map(|face| (face - start) / (ahead - start));
                    (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
                }
                // A box that holds the camera itself is its mount.
                0.0 < enters && enters < leaves
            })
        })
    }

    fn shapes(&self) -> impl Iterator<Item = (usize, &'a Shape)> + use<'a> {
        (0..).zip(&self.robot.bodies).flat_map(|(index, body)| body.shapes.iter().map(move |shape| (index, shape)))
    }
}
