//! Paints the board and the marker out of a reference view. They are gone during runs, and on a plain desk their edges
//! would outnumber those that stay.

use glam::Vec3;
use saccade_contract::{CameraView, Intrinsics, Pose, ReferenceView};

use super::HandEye;
use super::estimate::TargetKind;
use crate::Target;
use crate::reference::MARGIN;

/// How far the paper and its tape reach beyond the board's and the marker's pattern, in metres.
const PADDING: [f64; 2] = [0.04, 0.015];
const SMOOTHING_PASSES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pixel {
    Target,
    /// It is kept, but lends the fill no colour, as the slope from there to the desk's would be an edge.
    Robot,
    Scene,
}

impl HandEye {
    /// Fills the targets in from their surroundings, in one camera's image at one pose, each indexed in the order given.
    /// `rgb` is packed rows, shrunk by [`ReferenceView::reduction`].
    pub fn erase_targets(&self, reading: usize, camera: usize, rgb: &mut [u8]) {
        // Only the gripper's outline counts for a camera on the robot, and a fill would move that.
        if self.rig.is_mounted(camera) {
            return;
        }
        let mut measured = self.rig.robot.cameras[self.rig.cameras[camera].0].clone();
        measured.pose = self.estimate.cameras[camera];
        let view = CameraView::new(&self.rig.robot, &measured, &self.estimate.true_angles(&self.readings[reading]));
        let marker = self.estimate.target_in_world(TargetKind::Marker, &view.bodies);
        erase(
            &view,
            &measured.intrinsics,
            self.estimate.board,
            self.has_seen(TargetKind::Marker).then_some(marker),
            rgb,
        );
    }
}

/// The poses are in the world.
fn erase(view: &CameraView, lens: &Intrinsics, board: Pose, marker: Option<Pose>, rgb: &mut [u8]) {
    let reduction = ReferenceView::reduction(lens);
    let (width, rgb) = (lens.width.div_ceil(reduction) as usize, rgb.as_chunks_mut::<3>().0);
    let [board_size, marker_size] = [Target::board().size(), Target::marker().size()];
    let classify = |at: usize| {
        let ray = lens.unproject([at % width, at / width].map(|it| (it as f64 + 0.5) * f64::from(reduction) - 0.5));
        let meets = |target: Pose, size, padding| meets_sheet(&target.inverse().then(&view.camera), ray, size, padding);
        let on_marker = marker.is_some_and(|marker| meets(marker, marker_size, PADDING[1]));
        if on_marker || (meets(board, board_size, PADDING[0]) && view.hit(ray, 0.0).is_none()) {
            Pixel::Target
        } else if view.hit(ray, MARGIN[0]).is_some() {
            Pixel::Robot
        } else {
            Pixel::Scene
        }
    };
    let kinds: Vec<Pixel> = (0..rgb.len()).map(classify).collect();
    fill(rgb, &kinds, width);
}

/// Whether a ray meets a padded pattern of this `size`, from a `camera` whose pose is in the pattern's frame.
fn meets_sheet(camera: &Pose, [x, y]: [f64; 2], size: [f64; 2], padding: f64) -> bool {
    let depth = camera.position[2] / (camera.position[2] - camera.apply([x, y, 1.0])[2]);
    let point = camera.apply([x * depth, y * depth, depth]);
    depth > 0.0 && point.iter().zip(size).all(|(at, side)| (-padding..side + padding).contains(at))
}

/// Relaxes each pixel of a target towards its neighbours' mean, starting from the mean of the scene along the border.
fn fill(rgb: &mut [[u8; 3]], kinds: &[Pixel], width: usize) {
    let neighbours = |at: usize| {
        let (column, last) = (at % width, width - 1);
        let all =
            [(column > 0).then(|| at - 1), (column < last).then_some(at + 1), at.checked_sub(width), Some(at + width)];
        all.into_iter().flatten().filter(move |&other| kinds.get(other).is_some_and(|&kind| kind != Pixel::Robot))
    };
    let mut colours: Vec<Vec3> = rgb.iter().map(|pixel| Vec3::from(pixel.map(f32::from))).collect();
    let holes: Vec<usize> = (0..kinds.len()).filter(|&at| kinds[at] == Pixel::Target).collect();
    let border = holes.iter().copied().flat_map(neighbours).filter(|&at| kinds[at] == Pixel::Scene);
    let start = mean(&colours, border).unwrap_or(Vec3::splat(128.0));
    for &at in &holes {
        colours[at] = start;
    }
    for &at in (0..SMOOTHING_PASSES).flat_map(|_| &holes) {
        colours[at] = mean(&colours, neighbours(at)).unwrap_or(start);
    }
    for at in holes {
        rgb[at] = colours[at].to_array().map(|level| level.round() as u8);
    }
}

fn mean(colours: &[Vec3], pixels: impl Iterator<Item = usize>) -> Option<Vec3> {
    let (sum, count) = pixels.fold((Vec3::ZERO, 0.0_f32), |(sum, count), at| (sum + colours[at], count + 1.0));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use saccade_contract::{Robot, RobotCamera};

    use super::*;

    #[test]
    fn the_board_and_the_marker_leave_no_edges_and_the_rest_is_kept() {
        let camera = RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(160, 120, 1.0));
        let view = CameraView::new(&Robot::new("arm", "", Vec::new()), &camera, &[]);
        let mut desk = vec![100_u8; 3 * 160 * 120];
        desk[..3 * 160].fill(0);
        let mut rgb = desk.clone();
        for (at, pixel) in rgb.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let (x, y) = (at % 160, at / 160);
            if ((54..106).contains(&x) && (41..79).contains(&y)) || ((116..132).contains(&x) && (87..99).contains(&y)) {
                pixel.fill([0, 255][(x / 4 + y / 4) % 2]);
            }
        }
        let at = |position| Pose { position, ..Pose::IDENTITY };
        erase(&view, &camera.intrinsics, at([-0.12, -0.09, 0.6]), Some(at([0.2, 0.15, 0.6])), &mut rgb);
        assert_eq!(rgb.iter().zip(&desk).position(|(found, expected)| found != expected), None);
    }
}
