//! Projects the robot model into a camera's image.

use glam::DVec3;
use saccade_contract::{Pose, Shape};

use super::HandEye;
use super::estimate::Estimate;
use crate::Target;
use crate::pnp::project;

/// Segments per edge, so that edges follow the lens distortion.
const SEGMENTS: u8 = 8;
const EDGES: [[f64; 2]; 4] = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];

/// Polylines and points, in pixels.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// The wireframes of the robot and the board, as calibrated.
    pub measured: Vec<Vec<[f64; 2]>>,
    /// The same, as the robot file had it.
    pub before: Vec<Vec<[f64; 2]>>,
    /// The corners that were found in the image.
    pub corners: Vec<[f64; 2]>,
}

impl HandEye {
    /// The overlay for one camera's image at one pose, each indexed in the order given.
    pub fn overlay(&self, reading: usize, camera: usize) -> Overlay {
        let views = self.views.iter().filter(|view| (view.reading, view.camera) == (reading, camera));
        Overlay {
            measured: self.outline(&self.estimate, reading, camera),
            before: self.outline(&Estimate::nominal(&self.rig), reading, camera),
            corners: views.flat_map(|view| view.detection.pixels()).collect(),
        }
    }

    fn outline(&self, estimate: &Estimate, reading: usize, camera: usize) -> Vec<Vec<[f64; 2]>> {
        let (bodies, lens) = (estimate.bodies(&self.rig, &self.readings[reading]), self.rig.lens(camera));
        let from_world = estimate.camera_in_world(&self.rig, camera, &bodies).inverse();
        let board = DVec3::from((Target::board().size().into(), 0.0)) / 2.0;
        let mut boxes = vec![(estimate.board.then(&Pose { position: board.into(), ..Pose::IDENTITY }), board)];
        for (body, pose) in self.rig.robot.bodies.iter().zip(&bodies) {
            let bounding_box = |shape: &Shape| (pose.then(&shape.pose), DVec3::from(shape.geometry.half_size()));
            boxes.extend(body.shapes.iter().map(bounding_box));
        }
        // A distortion model folds back outside the image, so rays are clipped as well as pixels.
        let ([across, down], size) =
            (lens.field_of_view().map(|angle| 1.3 * (angle / 2.0).tan()), [lens.width, lens.height]);
        let pixel = |point @ [x, y, z]: [f64; 3]| {
            let is_inside = |pixel: &[f64; 2]| (0..2).all(|axis| (0.0..f64::from(size[axis])).contains(&pixel[axis]));
            (x.abs() < across * z && y.abs() < down * z).then(|| project(lens, point)).filter(is_inside)
        };
        let mut lines = Vec::new();
        for (pose, half) in boxes {
            let pose = from_world.then(&pose);
            for (axis, sides) in (0..3).flat_map(|axis| EDGES.map(|sides| (axis, sides))) {
                let along = |segment: u8| {
                    let mut unit = [2.0 * f64::from(segment) / f64::from(SEGMENTS) - 1.0, sides[0], sides[1]];
                    unit.rotate_right(axis);
                    pixel(pose.apply((half * DVec3::from(unit)).into()))
                };
                lines.push((0..=SEGMENTS).filter_map(along).collect::<Vec<_>>());
            }
        }
        lines.retain(|line| line.len() > 1);
        lines
    }
}
