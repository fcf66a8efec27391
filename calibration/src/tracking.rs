//! Finds a camera's delay and a joint's wrong zero in the frames of an ordinary run, with no printed target.
//!
//! The joints' angles say where the robot's outline should be in each frame and, for a camera on the robot, how the
//! desk's texture should move from one frame to a later one. The fit is what makes those edges agree best.

use glam::DVec3;
use saccade_contract::{CameraView, Pose, Robot, RobotCamera};

use crate::edges::{EdgePoint, Edges};

/// The level of [`Edges`] that is compared, and the side of the square that gives one point of the desk.
const LEVEL: usize = 1;
const CELL: usize = 7;
/// The delays that are tried, in seconds, and the one for which the points are chosen.
const DELAY_STEP: f64 = 0.01;
const DELAYS: u32 = 50;
const USUAL_DELAY: f64 = 0.05;
const MAX_OFFSET_DEGREES: i32 = 16;
/// The desk is followed to this many metres away, and no nearer to the robot's shapes than the margin.
const DESK_REACH: f64 = 0.6;
const MARGIN: f64 = 0.015;

/// A frame's edges, and when it arrived.
pub type TimedEdges = (f64, Edges);

/// Frames of one camera, with the edges that they should show.
pub struct Tracking<'a> {
    robot: &'a Robot,
    camera: &'a RobotCamera,
    angles: &'a dyn Fn(f64) -> Vec<f64>,
    pairs: Vec<Pair<'a>>,
}

struct Pair<'a> {
    frames: &'a [TimedEdges; 2],
    /// Seen in the first frame.
    desk: Vec<EdgePoint>,
    /// Of each body that moves in the image, in that body's frame.
    outlines: Vec<(usize, Vec<EdgePoint>)>,
}

/// What [`Tracking::fit`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackingFit {
    /// From a frame's exposure to its arrival, in seconds.
    pub delay: f64,
    /// The one that explains the most, and then the one that explains the most of what is left.
    pub zeros: [ZeroError; 2],
}

/// How much greater a joint's true angle seems than its reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ZeroError {
    /// In the robot's order.
    pub joint: usize,
    /// In radians.
    pub offset: f64,
    /// How much better the edges then agree, on a scale from −1 to 1.
    pub improvement: f32,
}

impl<'a> Tracking<'a> {
    /// Each pair of frames is a fraction of a second apart. `angles` gives the joints' readings at any time.
    pub fn new(
        robot: &'a Robot,
        camera: &'a RobotCamera,
        frames: &'a [[TimedEdges; 2]],
        angles: &'a dyn Fn(f64) -> Vec<f64>,
    ) -> Self {
        let pair = |frames: &'a [TimedEdges; 2]| {
            let (time, edges) = &frames[0];
            let view = CameraView::new(robot, camera, &angles(time - USUAL_DELAY));
            let on_desk = |direction| {
                let is_free = view.parent.is_some() && view.hit(direction, MARGIN).is_none();
                is_free.then(|| view.on_plane(direction, 0.0, DESK_REACH).map(|_| 1.0))?
            };
            let mut outlines = EdgePoint::of_outline(&view);
            outlines.retain(|(body, _)| Some(*body) != view.parent);
            for (body, points) in &mut outlines {
                let to_body = view.bodies[*body].inverse().then(&view.camera);
                points.iter_mut().for_each(|point| point.position = to_body.apply(point.position.into()).into());
            }
            Pair { frames, desk: edges.points(LEVEL, CELL, false, on_desk), outlines }
        };
        Self { robot, camera, angles, pairs: frames.iter().map(pair).collect() }
    }

    /// None if there is nothing to follow.
    pub fn fit(&self) -> Option<TrackingFit> {
        let best_delay = |offsets: &[f64]| {
            let delays = (0..DELAYS).map(|step| f64::from(step) * DELAY_STEP);
            delays.map(|delay| (self.score(delay, offsets), delay)).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let mut offsets = vec![0.0; self.robot.joints.len()];
        let (_, delay) = best_delay(&offsets).filter(|(score, _)| *score > 0.0)?;
        let [Some(first), Some(second)] = [(); 2].map(|()| {
            let found = self.best_zero(delay, &offsets)?;
            offsets[found.joint] += found.offset;
            Some(found)
        }) else {
            return None;
        };
        Some(TrackingFit { delay: best_delay(&offsets)?.1, zeros: [first, second] })
    }

    fn best_zero(&self, delay: f64, offsets: &[f64]) -> Option<ZeroError> {
        let (plain, degrees) = (self.score(delay, offsets), -MAX_OFFSET_DEGREES..=MAX_OFFSET_DEGREES);
        let tried = |(joint, degrees): (usize, i32)| {
            let (mut offsets, offset) = (offsets.to_vec(), f64::from(degrees).to_radians());
            offsets[joint] += offset;
            ZeroError { joint, offset, improvement: self.score(delay, &offsets) - plain }
        };
        let all = (0..offsets.len()).flat_map(|joint| degrees.clone().map(move |degrees| (joint, degrees)));
        all.map(tried).max_by(|one, other| one.improvement.total_cmp(&other.improvement))
    }

    /// The mean agreement of the desk's points, added to that of the outlines'.
    fn score(&self, delay: f64, offsets: &[f64]) -> f32 {
        let mut sums = [[0.0; 2]; 2];
        for Pair { frames, desk, outlines } in &self.pairs {
            let [(first, bodies), (second, _)] = frames.each_ref().map(|(time, _)| {
                let mut angles = (self.angles)(time - delay);
                angles.iter_mut().zip(offsets).for_each(|(angle, offset)| *angle += offset);
                let bodies = self.robot.body_poses(&angles);
                (self.camera.world_pose(self.robot, &bodies), bodies)
            });
            let mut add = |kind: usize, edges: &Edges, points: &[EdgePoint], transform: &dyn Fn(DVec3) -> DVec3| {
                sums[kind][0] += edges.score(LEVEL, points, transform) * points.len() as f32;
                sums[kind][1] += points.len() as f32;
            };
            let (to_world, to_second) = (first.affine(), second.inverse().affine());
            add(0, &frames[1].1, desk, &|direction| {
                let (eye, ray) = (to_world.translation, to_world.transform_vector3(direction));
                to_second.transform_point3(eye - ray * eye.z / ray.z.min(-1e-3))
            });
            for (body, points) in outlines {
                let to_camera = Pose::then(&first.inverse(), &bodies[*body]).affine();
                add(1, &frames[0].1, points, &|at| to_camera.transform_point3(at));
            }
        }
        sums.iter().map(|[sum, count]| sum / count.max(1.0)).sum()
    }
}
