//! Tells a camera that the robot carries from one that stands still, by what a move does to its picture.
//!
//! Pictures are compared tile by tile, as the correlation of their fine detail, which no change of exposure moves. A tile
//! with no detail says nothing. After a move there and back, neither does one that has not come back too, as where a hand
//! has passed.

use saccade_camera::Thumbnail;
use saccade_contract::{Robot, RobotCamera};

use super::projection::Projection;
use super::swing;

/// A tile's side in a thumbnail's pixels. A 640×480 frame has 48 tiles.
const TILE: usize = 10;
const FEWEST_TILES: usize = 12;
/// The root mean square of the detail, in levels of 255, that counts as texture. The twin's noise and JPEG give up to
/// 0.6, and its desk 4 to 6.
const TEXTURE: f32 = 1.5;
/// Correlations.
const SAME: f32 = 0.8;
const DIFFERENT: f32 = 0.5;
/// With its play and friction, a joint comes back to within this many pixels.
const PLAY: isize = 2;
/// How far the robot may lie outside its shapes, in metres, as a carried and as a fixed camera sees it.
const MARGINS: [f64; 2] = [0.005, 0.03];
/// A lesser swing, in radians, tells nothing.
const LEAST_SWING: f64 = 0.06;
/// The shares of the tiles beside the robot that show a scene to be standing still, and to be moving. The second is more
/// than an arm's shadow covers. On the twin a fixed camera has over 0.6 still and 0.1 moving, and the wrist's 0.2 and over 0.6.
const STILL_SHARE: f64 = 0.25;
const MOVING_SHARE: f64 = 0.45;

/// Whether a picture is that of the camera in the robot file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Right,
    /// With what gives it away.
    Wrong(&'static str),
    Unclear,
}

pub(crate) struct Mounting<'a> {
    camera: &'a RobotCamera,
    projection: Projection<'a>,
}

/// A picture, and the joints' angles in it.
pub(crate) type View<'a> = (&'a Thumbnail, &'a [f64]);

#[derive(Debug, Default)]
struct Tally {
    tiles: usize,
    still: usize,
    moved: usize,
}

impl<'a> Mounting<'a> {
    /// None if the frames are too small to tell anything.
    pub(crate) fn new(robot: &'a Robot, camera: &'a RobotCamera, frame: &Thumbnail) -> Option<Self> {
        (tiles(frame).count() >= FEWEST_TILES).then(|| Self { camera, projection: Projection::new(robot, camera) })
    }

    /// `back` is the picture once the robot has returned to where it was `before`.
    pub(crate) fn judge(&mut self, before: View, after: View, back: Option<&Thumbnail>) -> Verdict {
        if swing(before.1, after.1) < LEAST_SWING {
            return Verdict::Unclear;
        }
        self.projection.set_move(before.1, after.1);
        let (is_carried, lens, size) = (self.projection.is_carried(), &self.camera.intrinsics, before.0.size());
        let pixels_per_radian = lens.fx * size[0] as f64 / f64::from(lens.width);
        let (first, second, third) = (Detail::of(before.0), Detail::of(after.0), back.map(Detail::of));
        let (mut scene, mut robot) = (Tally::default(), Tally::default());
        for tile in tiles(before.0) {
            let direction =
                self.projection.direction([0, 1].map(|axis| (tile[axis] + TILE / 2) as f64 / size[axis] as f64));
            let shows_robot = self.projection.shows_robot(direction, MARGINS[usize::from(!is_carried)]);
            let tally = if shows_robot { &mut robot } else { &mut scene };
            tally.tiles += 1;
            if texture(before.0, tile) < TEXTURE {
                continue;
            }
            let likeness = first.correlation(&second, tile, [0, 0]);
            // Stripes that run along the flow look still to a camera that moves.
            let flow = self.projection.flow(direction).map(|radians| (radians * pixels_per_radian).round() as isize);
            let would_show = !is_carried || first.correlation(&first, tile, flow) < DIFFERENT;
            let shifts = || (-PLAY..=PLAY).flat_map(|down| (-PLAY..=PLAY).map(move |across| [across, down]));
            let came_back = |third: &Detail| shifts().any(|shift| first.correlation(third, tile, shift) > SAME);
            tally.still += usize::from(likeness > SAME && would_show);
            tally.moved += usize::from(likeness < DIFFERENT && third.as_ref().is_none_or(came_back));
        }

        let [still, moved] =
            [scene.still, scene.moved].map(|count| count as f64 / scene.tiles.max(FEWEST_TILES) as f64);
        let (is_still, is_moving) =
            (still >= STILL_SHARE && still > 2.0 * moved, moved >= MOVING_SHARE && moved > still);
        let robot_is_elsewhere = robot.tiles >= FEWEST_TILES / 2 && scene.moved > 3 * robot.moved.max(1);
        match is_carried {
            true if is_moving => Verdict::Right,
            true if is_still => Verdict::Wrong("the scene in it stands still while the robot should be carrying it"),
            false if is_moving => {
                Verdict::Wrong("the whole scene in it moves with the robot, and it should stand still")
            }
            false if robot_is_elsewhere => Verdict::Wrong("the robot moves in another part of it than it should"),
            false if is_still => Verdict::Right,
            _ => Verdict::Unclear,
        }
    }
}

/// The top left pixel of each.
fn tiles(frame: &Thumbnail) -> impl Iterator<Item = [usize; 2]> + use<> {
    let [columns, rows] = frame.size().map(|side| side / TILE);
    (0..columns * rows).map(move |index| [index % columns * TILE, index / columns * TILE])
}

fn pixels([left, top]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (0..TILE * TILE).map(move |index| [left + index % TILE, top + index / TILE])
}

/// A pixel less the mean of four that are two away, which leaves nothing of a lamp's or a lens's smooth shading.
fn detail(frame: &Thumbnail, [x, y]: [usize; 2]) -> f32 {
    let ([width, height], grey) = (frame.size(), frame.grey());
    let (at, across, down) = (y * width + x, x.min(width - 1 - x).min(2), y.min(height - 1 - y).min(2) * width);
    grey[at] - (grey[at - across] + grey[at + across] + grey[at - down] + grey[at + down]) / 4.0
}

fn texture(frame: &Thumbnail, tile: [usize; 2]) -> f32 {
    pixels(tile).map(|pixel| detail(frame, pixel).powi(2)).sum::<f32>().sqrt() / TILE as f32
}

/// The share of the picture that has texture.
pub(super) fn textured_share(frame: &Thumbnail) -> f64 {
    tiles(frame).filter(|&tile| texture(frame, tile) >= TEXTURE).count() as f64 / tiles(frame).count().max(1) as f64
}

/// The [`detail`] of every pixel.
struct Detail {
    size: [usize; 2],
    values: Vec<f32>,
}

impl Detail {
    fn of(frame: &Thumbnail) -> Self {
        let size @ [width, height] = frame.size();
        Self { size, values: (0..width * height).map(|at| detail(frame, [at % width, at / width])).collect() }
    }

    /// Between one of its tiles, and the place in `other` that lies `shift` from there.
    fn correlation(&self, other: &Self, tile: [usize; 2], shift: [isize; 2]) -> f32 {
        let ([width, height], mut sums) = (self.size, [0.0; 3]);
        for [x, y] in pixels(tile) {
            let (its_x, its_y) = (x.saturating_add_signed(shift[0]), y.saturating_add_signed(shift[1]));
            let this = self.values[y * width + x];
            let that = other.values[its_y.min(height - 1) * width + its_x.min(width - 1)];
            sums = [sums[0] + this * that, sums[1] + this * this, sums[2] + that * that];
        }
        sums[0] / (sums[1] * sums[2]).sqrt().max(f32::MIN_POSITIVE)
    }
}
