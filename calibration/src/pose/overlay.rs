//! The model as a camera would see it, for drawing over that camera's picture.

use glam::DVec3;
use saccade_contract::Pose;

use super::Survey;
use super::estimate::Estimate;
use crate::Target;
use crate::clearance::half_size;
use crate::plane::pixel_of;

/// An edge is drawn in this many pieces, so that it bends with the lens.
const PIECES: u8 = 8;

/// In pixels.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overlay {
    /// Lines along the robot's parts and around the board, as measured.
    pub measured: Vec<Vec<[f64; 2]>>,
    /// The same, as the robot file had it.
    pub before: Vec<Vec<[f64; 2]>>,
    /// The corners that were found in the picture.
    pub corners: Vec<[f64; 2]>,
}

impl Survey {
    /// For the picture that a camera took at a pose. Both count in the order in which they were given.
    pub fn overlay(&self, station: usize, camera: usize) -> Overlay {
        let views = self.views.iter().filter(|view| (view.station, view.camera) == (station, camera));
        Overlay {
            measured: self.outline(&self.estimate, station, camera),
            before: self.outline(&Estimate::as_written(&self.setting), station, camera),
            corners: views.flat_map(|view| view.sighting.pixels()).collect(),
        }
    }

    fn outline(&self, estimate: &Estimate, station: usize, camera: usize) -> Vec<Vec<[f64; 2]>> {
        let (bodies, lens) = (estimate.bodies(&self.setting, &self.stations[station]), self.setting.lens(camera));
        let from_world = estimate.camera_in_world(&self.setting, camera, &bodies).inverse();
        let board = DVec3::from((Target::board().size().into(), 0.0)) / 2.0;
        let mut boxes = vec![(estimate.board.then(&Pose { position: board.into(), ..Pose::IDENTITY }), board)];
        for (body, pose) in self.setting.robot.bodies.iter().zip(&bodies) {
            boxes.extend(body.shapes.iter().map(|shape| (pose.then(&shape.pose), half_size(&shape.geometry))));
        }
        // A lens's model folds back on itself outside its picture, so directions are cut off as well as pixels.
        let ([across, down], size) =
            (lens.field_of_view().map(|angle| 1.3 * (angle / 2.0).tan()), [lens.width, lens.height]);
        let pixel = |point @ [x, y, z]: [f64; 3]| {
            let is_inside = |pixel: &[f64; 2]| (0..2).all(|axis| (0.0..f64::from(size[axis])).contains(&pixel[axis]));
            (x.abs() < across * z && y.abs() < down * z).then(|| pixel_of(lens, point)).filter(is_inside)
        };
        let mut lines = Vec::new();
        for (pose, half) in boxes {
            let pose = from_world.then(&pose);
            for (axis, sides) in
                (0..3).flat_map(|axis| [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]].map(|it| (axis, it)))
            {
                let along = |piece: u8| {
                    let mut shares = [2.0 * f64::from(piece) / f64::from(PIECES) - 1.0, sides[0], sides[1]];
                    shares.rotate_right(axis);
                    pixel(pose.apply((half * DVec3::from(shares)).into()))
                };
                lines.push((0..=PIECES).filter_map(along).collect::<Vec<_>>());
            }
        }
        lines.retain(|line| line.len() > 1);
        lines
    }
}
