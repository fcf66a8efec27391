//! Whether a camera has moved since its reference view was taken.
//!
//! Only what keeps its place in the image counts: the desk and the robot's base for a fixed camera, and the body that
//! carries it for any other. Clutter and shadows add edges and take some away, but they do not shift the rest.

use saccade_contract::{CameraView, Robot, RobotCamera};

use crate::alignment::Alignment;
use crate::edges::{EdgePoint, Edges, LEVELS};

/// Each pair is for a fixed camera, and for one on the robot.
/// The side of the square that gives one point, in pixels.
const CELL: [usize; 2] = [6, 2];
/// How far the robot may lie outside its shapes, in metres.
pub(crate) const MARGIN: [f64; 2] = [0.015, 0.004];
/// How far the image is searched, in radians.
const REACH: [f64; 2] = [0.2, 0.45];
/// Edges match if they agree this well, as a share of how the reference agrees with itself.
const MATCH: [f32; 2] = [0.3, 0.32];
/// Along a desk's grain a climb stops short of a move. So the search is widened unless the edges agree this well, and
/// nearly as well without the climb: at least the second share.
const SURE: [(f32, f32); 2] = [(0.5, 0.95), (MATCH[1], 0.0)];
/// A move counts if without it the edges agree less than this share as well.
const EXPLAINED: f32 = 0.85;
/// A smaller flow is no move, in radians. Two centimetres along its axis give a camera half a metre away 0.014.
const TOLERANCE: [f64; 2] = [0.007, 0.014];
/// What is not on the desk is taken to be this many metres away.
const FAR: f64 = 2.0;
/// How far the gripper's true outline may lie from that of its shapes, in radians.
const BAND: f64 = 0.07;
const MIN_POINTS: usize = 20;

/// What a comparison found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CameraMotion {
    /// It is where it was.
    Still,
    /// Its image has shifted by this many radians, if that could be measured.
    Moved(Option<f64>),
    /// Too little of the scene is as it was to tell.
    Unclear,
}

/// The edges of a reference view.
pub struct Reference {
    points: [Vec<EdgePoint>; LEVELS],
    own_score: f32,
    /// Which of each pair of constants applies.
    kind: usize,
}

/// A comparison in progress.
pub struct ReferenceCheck {
    alignment: Option<Alignment>,
    /// The score without a move, once the search has been widened.
    unmoved: Option<f32>,
    own_score: f32,
    kind: usize,
}

impl Reference {
    /// From its image, and the joints' `angles` then.
    pub fn new(robot: &Robot, camera: &RobotCamera, edges: &Edges, angles: &[f64]) -> Self {
        let view = CameraView::new(robot, camera, angles);
        let kind = usize::from(view.parent.is_some());
        let is_base = |body: usize| robot.bodies[body].parent.is_none() && robot.bodies[body].hinge.is_none();
        let depth = |direction| match (view.hit(direction, MARGIN[kind]), view.parent) {
            (Some((body, depth)), parent) => parent.map_or(is_base(body), |parent| parent == body).then_some(depth),
            (None, Some(_)) => None,
            (None, None) => {
                Some(view.on_plane(direction, 0.0, FAR).map_or(FAR, |at| view.camera.inverse().apply(at)[2]))
            }
        };
        let mut points: [_; LEVELS] = std::array::from_fn(|level| edges.points(level, CELL[kind], kind == 1, depth));
        // The rest are the desk's texture just beside the gripper, or shading, and neither comes again.
        if let Some(parent) = view.parent {
            let lines = EdgePoint::of_outline(&view).into_iter().filter(|(body, _)| *body == parent);
            let outline = Vec::from_iter(lines.flat_map(|(_, line)| line));
            let is_on_outline = |point: &EdgePoint| outline.iter().any(|own| point.is_along(own, BAND));
            points.iter_mut().for_each(|points| points.retain(is_on_outline));
        }
        Self { own_score: edges.score(0, &points[0], |at| at), points, kind }
    }

    /// Starts to compare a frame with it. What the arm hides in `view` is left out.
    pub fn check(&self, edges: Edges, view: &CameraView) -> ReferenceCheck {
        let is_seen = |&EdgePoint { position: at, .. }: &EdgePoint| {
            let hit = view.hit([at.x / at.z, at.y / at.z], MARGIN[0]).filter(|_| self.kind == 0);
            hit.is_none_or(|(_, depth)| depth > at.z - MARGIN[0])
        };
        let points = self.points.each_ref().map(|points| points.iter().copied().filter(is_seen).collect::<Vec<_>>());
        let alignment = (points[0].len() >= MIN_POINTS).then(|| Alignment::new(vec![(edges, points)], 0.0)).flatten();
        ReferenceCheck { alignment, unmoved: None, own_score: self.own_score, kind: self.kind }
    }
}

impl ReferenceCheck {
    /// Does about a millisecond of the work, and gives the result once there is one.
    pub fn advance(&mut self) -> Option<CameraMotion> {
        let Some(alignment) = &mut self.alignment else { return Some(CameraMotion::Unclear) };
        let (found, kind) = (alignment.advance()?, self.kind);
        let (matches, has_moved) = (found.score >= MATCH[kind] * self.own_score, found.flow > TOLERANCE[kind]);
        match self.unmoved {
            Some(_) if matches && !has_moved => Some(CameraMotion::Still),
            None => {
                let (unmoved, (agreement, share)) = (alignment.unmoved_score(), SURE[kind]);
                if !has_moved && found.score >= agreement * self.own_score && unmoved >= share * found.score {
                    return Some(CameraMotion::Still);
                }
                self.unmoved = Some(unmoved);
                self.alignment = Alignment::new(self.alignment.take()?.into_frames(), REACH[kind]);
                None
            }
            Some(unmoved) if matches && unmoved < EXPLAINED * found.score => {
                Some(CameraMotion::Moved(Some(found.flow)))
            }
            Some(_) if matches => Some(CameraMotion::Still),
            // The body that carries a camera is always in front of it.
            Some(unmoved) if kind == 1 && unmoved < MATCH[kind] * self.own_score / 2.0 => {
                Some(CameraMotion::Moved(None))
            }
            Some(_) => Some(CameraMotion::Unclear),
        }
    }

    /// Does all of the work.
    pub fn finish(mut self) -> CameraMotion {
        loop {
            if let Some(motion) = self.advance() {
                return motion;
            }
        }
    }
}
