//! A user's mesh in metres, and where it stands.

use std::collections::BTreeSet;
use std::f64::consts::TAU;
use std::path::Path;

use glam::{DAffine3, DQuat, DVec2, DVec3};
use saccade_support::InputError;

use super::{MAX_LENGTH, MIN_SIZE, numbers, pose_attributes};
use crate::source::{escaped, read_triangles};

/// Of a mesh's size.
const TOLERANCE: f32 = 0.002;
/// In metres.
pub(super) const STEP: f64 = 0.001;

pub(super) struct Surface {
    pub(super) vertices: Vec<DVec3>,
    pub(super) faces: Vec<[u32; 3]>,
    /// From the file's units to metres, and from its frame to the present one.
    scale: f64,
    pose: DAffine3,
}

impl Surface {
    pub(super) fn new(vertices: Vec<DVec3>, faces: Vec<[u32; 3]>) -> Self {
        Self { vertices, faces, scale: 1.0, pose: DAffine3::IDENTITY }
    }

    /// A file in millimetres, or in metres if it would otherwise be under a millimetre long.
    pub(super) fn read(path: &Path) -> Result<Self, InputError> {
        let (vertices, faces) = read_triangles(path, TOLERANCE)?;
        let mut surface = Self::new(vertices, faces);
        surface.scale = if surface.size().max_element() < 1.0 { 1.0 } else { 1e-3 };
        surface.vertices.iter_mut().for_each(|vertex| *vertex *= surface.scale);
        check_size(surface.size(), path.display())?;
        // Far from its origin, the decomposition's single precision would be too coarse.
        surface.transform(DAffine3::from_translation(-surface.bottom_centre()));
        Ok(surface)
    }

    fn size(&self) -> DVec3 {
        let [low, high] = bounds(&self.vertices);
        high - low
    }

    pub(super) fn bottom_centre(&self) -> DVec3 {
        let [low, high] = bounds(&self.vertices);
        low.midpoint(high).with_z(low.z)
    }

    pub(super) fn transform(&mut self, by: DAffine3) {
        self.vertices.iter_mut().for_each(|vertex| *vertex = by.transform_point3(*vertex));
        self.pose = by * self.pose;
    }

    /// The turn that lays it on a table: none if it stands firmly as it is, and otherwise onto its firmest side.
    pub(super) fn resting_turn(&self, centre_of_mass: DVec3) -> DQuat {
        // The tangent of the tilt at which it topples.
        let firmness = |turn: &DQuat| {
            let turned = Vec::from_iter(self.vertices.iter().map(|vertex| *turn * (*vertex - centre_of_mass)));
            let bottom = bounds(&turned)[0].z;
            let foot =
                Vec::from_iter(turned.iter().filter(|vertex| vertex.z < bottom + STEP).map(|vertex| vertex.truncate()));
            let reach = |step: u8| {
                let outward = DVec2::from_angle(TAU * f64::from(step) / 32.0);
                foot.iter().map(|corner| corner.dot(outward)).fold(f64::MIN, f64::max)
            };
            (0..32).map(reach).fold(f64::MAX, f64::min) / -bottom
        };
        let sides = [DVec3::Z, -DVec3::Z, DVec3::X, -DVec3::X, DVec3::Y, -DVec3::Y];
        let turns = sides.map(|up| DQuat::from_rotation_arc(up, DVec3::Z));
        let firmest = turns.into_iter().max_by(|one, other| firmness(one).total_cmp(&firmness(other)));
        firmest.filter(|_| firmness(&DQuat::IDENTITY) < 20_f64.to_radians().tan()).unwrap_or_default()
    }

    /// Points along every edge, which is where a mesh's extremes within any slab are.
    pub(super) fn outline(&self) -> Vec<DVec3> {
        let edges =
            self.faces.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).map(|[a, b]| [a.min(b), a.max(b)]);
        let points = |edge: [u32; 2]| {
            let [from, to] = edge.map(|corner| self.vertices[corner as usize]);
            let parts = (from.distance(to) / (STEP / 2.0)) as u32 + 1;
            (0..=parts).map(move |part| from.lerp(to, f64::from(part) / f64::from(parts)))
        };
        BTreeSet::from_iter(edges).into_iter().flat_map(points).collect()
    }

    /// The height of its highest point above the origin, if any is there.
    pub(super) fn height_at_origin(&self) -> Option<f64> {
        let height = |face: &[u32; 3]| {
            let corners @ [a, b, c] = face.map(|corner| self.vertices[corner as usize]);
            let weights = DVec3::new(b.cross(c).z, c.cross(a).z, a.cross(b).z);
            let weights = weights / weights.element_sum();
            (weights.is_finite() && weights.min_element() >= -1e-6)
                .then(|| weights.dot(corners.map(|corner| corner.z).into()))
        };
        self.faces.iter().filter_map(height).reduce(f64::max)
    }

    /// The attributes of a geom that only shows the file, which the task file knows as `path`, and its `<mesh>`.
    pub(super) fn visual(&self, mesh: &str, path: &str) -> [String; 2] {
        let (pose, scale) =
            (pose_attributes(self.pose.translation, DQuat::from_mat3(&self.pose.matrix3)), numbers([self.scale; 3]));
        [
            format!(r#"type="mesh" mesh="{mesh}" {pose} mass="0" contype="0" conaffinity="0""#),
            format!("<mesh name=\"{mesh}\" file=\"{}\" scale=\"{scale}\" inertia=\"shell\"/>\n", escaped(path)),
        ]
    }
}

pub(super) fn bounds(points: &[DVec3]) -> [DVec3; 2] {
    points.iter().fold([DVec3::INFINITY, DVec3::NEG_INFINITY], |[low, high], &point| [low.min(point), high.max(point)])
}

pub(super) fn check_size(size: DVec3, subject: impl std::fmt::Display) -> Result<(), InputError> {
    let [thinnest, longest] = [size.min_element(), size.max_element()].map(|metres| metres * 1e3);
    let cause = match () {
        () if thinnest < MIN_SIZE * 1e3 => format!("is {thinnest:.1} mm thin, and the jaws need {} mm", MIN_SIZE * 1e3),
        () if longest > MAX_LENGTH * 1e3 => {
            format!("is {longest:.0} mm long, and the workspace takes {} mm", MAX_LENGTH * 1e3)
        }
        () => return Ok(()),
    };
    Err(InputError::new(subject, cause, "check that its sizes are in millimetres, or choose another"))
}
