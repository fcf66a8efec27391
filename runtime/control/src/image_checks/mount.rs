//! Tells an eye-in-hand camera from a fixed one, by what a move does to its image.
//!
//! Images are high-pass filtered and compared tile by tile, by normalised cross-correlation, which exposure does not
//! affect. Tiles with no texture are ignored. So are those that a move there and back does not restore, as where a hand
//! has passed.

use saccade_camera::Thumbnail;
use saccade_contract::{Robot, RobotCamera};

use super::arm_rotation;
use super::projection::Projection;

/// A tile's side in a thumbnail's pixels. A 640×480 frame has 48 tiles.
const TILE: usize = 10;
const MIN_TILES: usize = 12;
/// The root mean square of the high-pass image, in levels of 255, that counts as texture. The twin's noise and JPEG
/// give up to 0.6, and its desk 4 to 6.
const TEXTURE: f32 = 1.5;
/// Correlations.
const SAME: f32 = 0.8;
const DIFFERENT: f32 = 0.5;
/// With its backlash and friction, a joint comes back to within this many pixels.
const BACKLASH: isize = 2;
/// How far the robot may lie outside its shapes, in metres, for an eye-in-hand and a fixed camera.
const MARGINS: [f64; 2] = [0.005, 0.03];
/// A smaller rotation, in radians, is inconclusive.
const MIN_ROTATION: f64 = 0.06;
/// The fractions of the tiles beside the robot that show a scene to be standing still, and to be moving. The second is
/// more than an arm's shadow covers. On the twin a fixed camera has over 0.6 still and 0.1 moving, and the wrist's 0.2
/// and over 0.6.
const STILL_FRACTION: f64 = 0.25;
const MOVING_FRACTION: f64 = 0.45;

/// Whether an image comes from the camera in the robot file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Right,
    /// With the evidence.
    Wrong(&'static str),
    Unclear,
}

pub(crate) struct MountCheck<'a> {
    camera: &'a RobotCamera,
    projection: Projection<'a>,
}

/// An image, and the joints' angles when it was taken.
pub(crate) type View<'a> = (&'a Thumbnail, &'a [f64]);

#[derive(Debug, Default)]
struct TileCounts {
    tiles: usize,
    still: usize,
    moved: usize,
}

impl<'a> MountCheck<'a> {
    /// None for a depth camera, which has no thumbnail, and if the frames are too small to tell anything.
    pub(crate) fn new(robot: &'a Robot, camera: &'a RobotCamera, frame: &Thumbnail) -> Option<Self> {
        let can_tell = !camera.has_depth() && tiles(frame).count() >= MIN_TILES;
        can_tell.then(|| Self { camera, projection: Projection::new(robot, camera) })
    }

    /// `back` is the image once the robot has returned to where it was `before`.
    pub(crate) fn verify(&mut self, before: View, after: View, back: Option<&Thumbnail>) -> Verdict {
        if arm_rotation(before.1, after.1) < MIN_ROTATION {
            return Verdict::Unclear;
        }
        self.projection.set_move(before.1, after.1);
        let (is_on_robot, lens, size) = (self.projection.is_on_robot(), &self.camera.intrinsics, before.0.size);
        let pixels_per_radian = lens.fx * size[0] as f64 / f64::from(lens.width);
        let (first, second, third) = (HighPass::of(before.0), HighPass::of(after.0), back.map(HighPass::of));
        let (mut scene, mut robot) = (TileCounts::default(), TileCounts::default());
        for tile in tiles(before.0) {
            let direction =
                self.projection.direction([0, 1].map(|axis| (tile[axis] + TILE / 2) as f64 / size[axis] as f64));
            let shows_robot = self.projection.shows_robot(direction, MARGINS[usize::from(!is_on_robot)]);
            let counts = if shows_robot { &mut robot } else { &mut scene };
            counts.tiles += 1;
            if texture(before.0, tile) < TEXTURE {
                continue;
            }
            let correlation = first.correlation(&second, tile, [0, 0]);
            // Stripes that run along the flow look still to a camera that moves.
            let flow = self.projection.flow(direction).map(|radians| (radians * pixels_per_radian).round() as isize);
            let would_show = !is_on_robot || first.correlation(&first, tile, flow) < DIFFERENT;
            let shifts =
                || (-BACKLASH..=BACKLASH).flat_map(|down| (-BACKLASH..=BACKLASH).map(move |across| [across, down]));
            let came_back = |third: &HighPass| shifts().any(|shift| first.correlation(third, tile, shift) > SAME);
            counts.still += usize::from(correlation > SAME && would_show);
            counts.moved += usize::from(correlation < DIFFERENT && third.as_ref().is_none_or(came_back));
        }

        let [still, moved] = [scene.still, scene.moved].map(|count| count as f64 / scene.tiles.max(MIN_TILES) as f64);
        let (is_still, is_moving) =
            (still >= STILL_FRACTION && still > 2.0 * moved, moved >= MOVING_FRACTION && moved > still);
        let robot_is_elsewhere = robot.tiles >= MIN_TILES / 2 && scene.moved > 3 * robot.moved.max(1);
        match is_on_robot {
            true if is_moving => Verdict::Right,
            true if is_still => Verdict::Wrong("the scene in it stands still while it should move with the robot"),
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
    let [columns, rows] = frame.size.map(|side| side / TILE);
    (0..columns * rows).map(move |index| [index % columns * TILE, index / columns * TILE])
}

fn pixels([left, top]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    (0..TILE * TILE).map(move |index| [left + index % TILE, top + index / TILE])
}

/// A pixel less the mean of four that are two away, which leaves nothing of a lamp's or a lens's smooth shading.
fn high_pass(frame: &Thumbnail, [x, y]: [usize; 2]) -> f32 {
    let ([width, height], grey) = (frame.size, &frame.grey);
    let (at, across, down) = (y * width + x, x.min(width - 1 - x).min(2), y.min(height - 1 - y).min(2) * width);
    grey[at] - (grey[at - across] + grey[at + across] + grey[at - down] + grey[at + down]) / 4.0
}

fn texture(frame: &Thumbnail, tile: [usize; 2]) -> f32 {
    pixels(tile).map(|pixel| high_pass(frame, pixel).powi(2)).sum::<f32>().sqrt() / TILE as f32
}

/// The fraction of the image that has texture.
pub(super) fn textured_fraction(frame: &Thumbnail) -> f64 {
    tiles(frame).filter(|&tile| texture(frame, tile) >= TEXTURE).count() as f64 / tiles(frame).count().max(1) as f64
}

/// The [`high_pass`] of every pixel.
struct HighPass {
    size: [usize; 2],
    values: Vec<f32>,
}

impl HighPass {
    fn of(frame: &Thumbnail) -> Self {
        let size @ [width, height] = frame.size;
        Self { size, values: (0..width * height).map(|at| high_pass(frame, [at % width, at / width])).collect() }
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

#[cfg(test)]
mod tests {
    use saccade_contract::{FrameFormat, Intrinsics, Pose};

    use super::*;

    #[test]
    fn a_depth_camera_is_not_probed() {
        let (robot, frame) = (Robot::new("arm", "", Vec::new()), Thumbnail::new([80, 60]));
        let mut camera = RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(80, 60, 1.0));
        assert!(MountCheck::new(&robot, &camera, &frame).is_some());
        camera.format = Some(FrameFormat::Z16);
        assert!(MountCheck::new(&robot, &camera, &frame).is_none());
    }
}
