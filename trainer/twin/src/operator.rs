//! What the operator of a real robot does during calibration.

use std::f64::consts::TAU;
use std::str::FromStr;
use std::time::Duration;

use glam::{DVec2, DVec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_calibrate::{Target, board_pose};
use saccade_contract::{Geometry, Intrinsics, Pose, Robot};
use saccade_sim::{Card, CardFrame, World};

/// How long the board is held in each place.
const HOLD: Duration = Duration::from_millis(450);
/// From one stop to the other and back.
const SWEEP_SECONDS: f64 = 3.0;
/// How far a joint is turned to show its direction, in radians, and how fast a hand is at most.
const TURN: f64 = 0.8;
const HAND_SPEED: f64 = 10.0;
/// How far the board's line is from the base along x and y, in metres, and how far it is turned, in radians.
const BOARD_SLIP: [f64; 3] = [0.001, 0.001, 0.002];

/// What a simulated operator is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// Nothing, with the printed targets put away.
    #[default]
    Idle,
    /// Turning every unpowered joint from stop to stop, again and again.
    Sweep,
    /// Turning one unpowered joint a good way, and holding the arm there.
    Turn {
        /// Its index.
        joint: usize,
        /// Whether its angle rises.
        rises: bool,
    },
    /// Showing the board to every camera, in one place after another.
    Wave,
    /// Nothing, having laid the board against the base and taped the marker to the gripper.
    Cards,
}

impl FromStr for Operator {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let ["turn", number, sign @ ("+" | "-")] = text.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(number @ 1..) = number.parse::<usize>()
        {
            return Ok(Self::Turn { joint: number - 1, rises: sign == "+" });
        }
        let all = [("idle", Self::Idle), ("sweep", Self::Sweep), ("wave", Self::Wave), ("cards", Self::Cards)];
        let known = all.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        let remedy = "give `person` one of idle, sweep, wave, cards and a turn such as `turn 2 +`";
        known.map(|(_, operator)| operator).ok_or(remedy.to_owned())
    }
}

/// The operator's hold on an unpowered arm. It moves without jumps, as a servo counts its encoder's wrap-arounds.
pub(crate) struct Hand {
    pub(crate) operator: Operator,
    /// How long they have been at it.
    pub(crate) elapsed: Duration,
    /// Each joint's stops, and where it rests.
    travels: Vec<([f64; 2], f64)>,
    /// Where the joints were when the operator began. None once they have let go.
    began: Option<Vec<f64>>,
}

impl Hand {
    pub(crate) fn new(robot: &Robot, world: &World) -> Self {
        let travels = robot.joints.iter().enumerate().map(|(at, joint)| (joint.range, world.angle(at))).collect();
        Self { operator: Operator::Idle, elapsed: Duration::ZERO, travels, began: None }
    }

    pub(crate) fn begin(&mut self, operator: Operator, world: &World) {
        (self.operator, self.elapsed) = (operator, Duration::ZERO);
        if matches!(operator, Operator::Sweep | Operator::Turn { .. }) {
            self.began = Some((0..self.travels.len()).map(|joint| world.angle(joint)).collect());
        }
    }

    /// Moves the joints for these `seconds`, or gives false. When done, the operator lays the arm down and lets go.
    pub(crate) fn guide(&mut self, seconds: f64, world: &mut World) -> bool {
        let Some(began) = &self.began else { return false };
        let mut is_there = true;
        for (index, (&(stops @ [low, high], rest), &began)) in self.travels.iter().zip(began).enumerate() {
            let wanted = match self.operator {
                Operator::Sweep => swept(stops, self.elapsed),
                Operator::Turn { joint, rises } if joint == index => {
                    (began + if rises { TURN } else { -TURN }).clamp(low, high)
                }
                Operator::Turn { .. } => began,
                _ => rest,
            };
            let (left, reach) = (wanted - world.angle(index), HAND_SPEED * seconds);
            world.set_angle(index, wanted - left + left.clamp(-reach, reach));
            is_there &= left.abs() <= reach;
        }
        if is_there && !matches!(self.operator, Operator::Sweep | Operator::Turn { .. }) {
            self.began = None;
        }
        true
    }
}

/// The board, and then the marker.
pub(crate) fn cards() -> Vec<Card> {
    let card = |(image, size): (saccade_calibrate::GrayImage, _)| Card { pixels: image.size, grey: image.pixels, size };
    [Target::board(), Target::marker()].iter().map(Target::render).map(card).collect()
}

/// Where a swept joint is. It rests a moment at each stop.
fn swept([low, high]: [f64; 2], elapsed: Duration) -> f64 {
    let fraction = (1.1 * (elapsed.as_secs_f64() * TAU / SWEEP_SECONDS).sin()).clamp(-1.0, 1.0);
    (low + high + fraction * (high - low)) / 2.0
}

/// The board on the desk and the marker on the gripper, neither quite straight.
pub(crate) fn placed_targets(robot: &Robot, seed: u64) -> Vec<(CardFrame, Pose)> {
    let mut rng = Pcg32::seed_from_u64(seed);
    let mut up_to = |most: f64| rng.random_range(-most..most);
    let ([x, y, turn], [width, height]) = (BOARD_SLIP.map(&mut up_to), Target::board().size());
    let middle = Pose { position: [width / 2.0, height / 2.0, -0.0001], ..Pose::IDENTITY };
    let board = board_pose(robot, None).then(&middle).displaced([x, y, 0.0], [0.0, 0.0, turn]);

    // Just outside the last body's farthest box along x, which on the SO-101 is the outside of the moving jaw.
    let shapes = robot.bodies.last().map_or(&[][..], |body| &body.shapes);
    let outside = shapes.iter().map(|shape| match shape.geometry {
        Geometry::Box { half_size: [x, ..] } => shape.pose.position[0] + x,
        _ => 0.0,
    });
    let centre =
        shapes.iter().map(|shape| DVec3::from(shape.pose.position)).sum::<DVec3>() / shapes.len().max(1) as f64;
    let position = [outside.fold(0.01, f64::max) + 0.004, centre.y - 0.01, centre.z];
    let marker = Pose { position, orientation: [0.5, -0.5, -0.5, 0.5] };
    let marker = marker.displaced([0.0, up_to(0.004), up_to(0.004)], [up_to(0.03), up_to(0.03), up_to(0.2)]);
    vec![(CardFrame::World, board), (CardFrame::Tip, marker)]
}

/// The board before a camera: round and round the image, tilted this way and that.
pub(crate) fn waved_board(lens: &Intrinsics, elapsed: Duration) -> Vec<(CardFrame, Pose)> {
    let number = (elapsed.as_millis() / HOLD.as_millis()) as u64;
    let mut rng = Pcg32::seed_from_u64(number);
    let spot = DVec2::new((number % 3) as f64, (number / 3 % 3) as f64) - 1.0;
    let size = DVec2::new(lens.width.into(), lens.height.into());
    let way = DVec2::from(lens.unproject((size * (0.5 + 0.24 * spot)).into())).extend(1.0).normalize();
    let distance = lens.fx * Target::board().size()[0] / (size.x * rng.random_range(0.45..0.7));
    let facing = glam::DQuat::from_rotation_arc(DVec3::Z, way).to_scaled_axis();
    let tilt = DVec2::from_angle(rng.random_range(0.0..TAU)) * rng.random_range(0.2..0.7);
    let pose = Pose::IDENTITY.displaced((way * distance).into(), facing.into());
    vec![(CardFrame::Camera, pose.displaced([0.0; 3], tilt.extend(rng.random_range(-0.3..0.3)).into()))]
}
