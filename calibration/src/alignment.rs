//! Finds the motion of a camera that brings expected edges onto those of its images.
//!
//! It tries a grid of turns at the coarsest scale, and climbs from the best few in all six degrees of freedom. The work
//! comes in pieces of about a millisecond, so that a control loop can do it between setpoints.

use glam::{DAffine3, DQuat, DVec3};

use crate::edges::{EdgePoint, Edges, LEVELS};

/// The grid's spacing, and the first step of a climb at each level, in pixels.
const GRID: f64 = 3.0;
const FIRST_STEP: [f64; LEVELS] = [0.5, 1.0, 2.0];
const HALVINGS: i32 = 2;
const MAX_ROUNDS: u32 = 40;
const STARTS: usize = 6;

/// Turns about the camera's x and y axes. Then, about the points' centre: turns about three axes, and an approach.
type Motion = [f64; 6];

/// An image, and the edges that are expected in it at each level.
pub(crate) type Frame = (Edges, [Vec<EdgePoint>; LEVELS]);

/// How a camera seems to have moved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Displacement {
    /// The root mean square of how far that shifts the edges in its image, in radians.
    pub(crate) flow: f64,
    /// How well they then agree, at the finest scale, from −1 to 1.
    pub(crate) score: f32,
}

/// A search in progress.
pub(crate) struct Alignment {
    frames: Vec<Frame>,
    centre: DVec3,
    /// What each part of a [`Motion`] must be to move the points by about a pixel.
    per_pixel: Motion,
    /// The grid reaches this many places each way.
    reach: i32,
    next_row: i32,
    tried: Vec<(f32, Motion)>,
    climbs: Vec<Climb>,
    best: Option<(f32, Motion)>,
}

struct Climb {
    motion: Motion,
    level: usize,
    halvings: i32,
    rounds: u32,
}

impl Alignment {
    /// With a `reach` of zero it only climbs from where the camera should be. None if there are no points.
    pub(crate) fn new(frames: Vec<Frame>, reach: f64) -> Option<Self> {
        let positions: Vec<DVec3> = frames.iter().flat_map(|(_, points)| &points[0]).map(|it| it.position).collect();
        let (focal, count) = (frames.first().filter(|_| !positions.is_empty())?.0.lens.fx, positions.len() as f64);
        // Near points move most when the camera does, so they count for most.
        let centre =
            positions.iter().map(|at| *at / at.z).sum::<DVec3>() / positions.iter().map(|at| at.z.recip()).sum::<f64>();
        let spread = positions.iter().map(|at| (*at / at.z).distance_squared(centre / centre.z)).sum::<f64>() / count;
        let (pixel, radius) = (focal.recip(), spread.sqrt().max(0.05));
        let orbit = (pixel / radius.powi(2)).min(0.04);
        let per_pixel = [pixel, pixel, orbit, orbit, pixel / radius, pixel / radius];
        let reach = (reach * focal / GRID).ceil() as i32;
        let start = Climb { motion: [0.0; 6], level: if reach == 0 { 0 } else { LEVELS - 1 }, halvings: 0, rounds: 0 };
        let next_row = if reach == 0 { 1 } else { -reach };
        Some(Self { frames, centre, per_pixel, reach, next_row, tried: Vec::new(), climbs: vec![start], best: None })
    }

    /// How well the edges agree if the camera has not moved.
    pub(crate) fn unmoved_score(&self) -> f32 {
        self.score(0, &[0.0; 6])
    }

    /// Does one piece of the work. After the last, it gives the result.
    pub(crate) fn advance(&mut self) -> Option<Displacement> {
        if self.next_row <= self.reach {
            self.try_row();
            return None;
        }
        let Some(mut climb) = self.climbs.pop() else {
            return self.best.map(|(score, motion)| Displacement { flow: self.flow(&motion), score });
        };
        let (score, has_risen) = self.climb(&mut climb);
        climb.rounds += 1;
        if !has_risen || climb.rounds == MAX_ROUNDS {
            (climb.halvings, climb.rounds) = (climb.halvings + 1, 0);
        }
        if climb.halvings == HALVINGS && climb.level > 0 {
            (climb.level, climb.halvings) = (climb.level - 1, 0);
        }
        if climb.halvings < HALVINGS {
            self.climbs.push(climb);
        } else if self.best.is_none_or(|(best, _)| score > best) {
            self.best = Some((score, climb.motion));
        }
        None
    }

    pub(crate) fn into_frames(self) -> Vec<Frame> {
        self.frames
    }

    fn try_row(&mut self) {
        let spacing = GRID * self.per_pixel[0];
        for column in -self.reach..=self.reach {
            let motion = [f64::from(self.next_row) * spacing, f64::from(column) * spacing, 0.0, 0.0, 0.0, 0.0];
            self.tried.push((self.score(LEVELS - 1, &motion), motion));
        }
        self.next_row += 1;
        if self.next_row <= self.reach {
            return;
        }
        self.tried.sort_by(|one, other| other.0.total_cmp(&one.0));
        for &(_, motion) in &self.tried {
            let is_near = |climb: &Climb| (0..2).all(|axis| (climb.motion[axis] - motion[axis]).abs() < 1.5 * spacing);
            if self.climbs.len() <= STARTS && !self.climbs.iter().any(is_near) {
                self.climbs.push(Climb { motion, level: LEVELS - 1, halvings: 0, rounds: 0 });
            }
        }
    }

    /// One step along each axis on which that helps. Gives the score, and whether any did.
    fn climb(&self, Climb { motion, level, halvings, .. }: &mut Climb) -> (f32, bool) {
        let (mut best, mut has_risen) = (self.score(*level, motion), false);
        for (axis, sign) in (0..6).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
            let mut tried = *motion;
            tried[axis] += sign * FIRST_STEP[*level] * 0.5_f64.powi(*halvings) * self.per_pixel[axis];
            // No mount lets a camera go this far, and a large motion could gather all the points on one edge.
            let score = if tried[2..].iter().all(|part| part.abs() < 0.6) { self.score(*level, &tried) } else { -1.0 };
            if score > best {
                (best, *motion, has_risen) = (score, tried, true);
            }
        }
        (best, has_risen)
    }

    fn transform(&self, &[pitch, yaw, about_x, about_y, roll, approach]: &Motion) -> DAffine3 {
        let orbit = DQuat::from_scaled_axis(DVec3::new(about_x, about_y, 0.0) + self.centre.normalize() * roll);
        let moved = DAffine3::from_rotation_translation(orbit, self.centre * (1.0 - approach) - orbit * self.centre);
        DAffine3::from_quat(DQuat::from_scaled_axis(DVec3::new(pitch, yaw, 0.0))) * moved
    }

    fn score(&self, level: usize, motion: &Motion) -> f32 {
        let transform = self.transform(motion);
        let score = |(edges, points): &Frame| edges.score(level, &points[level], |at| transform.transform_point3(at));
        self.frames.iter().map(score).sum::<f32>() / self.frames.len() as f32
    }

    fn flow(&self, motion: &Motion) -> f64 {
        let (transform, points) = (self.transform(motion), self.frames.iter().flat_map(|(_, points)| &points[0]));
        let angles: Vec<f64> =
            points.map(|it| it.position.angle_between(transform.transform_point3(it.position))).collect();
        (angles.iter().map(|angle| angle * angle).sum::<f64>() / angles.len() as f64).sqrt()
    }
}
