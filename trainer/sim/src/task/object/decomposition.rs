//! A mesh as convex hulls, by V-HACD, and a primitive fitted to each.

use std::f64::consts::PI;
use std::fmt::Write;

use glam::{DAffine3, DMat3, DQuat, DVec3};
use parry3d::math::Vector;
use parry3d::transformation::try_convex_hull;
use parry3d::transformation::vhacd::{VHACD, VHACDParameters};

use super::surface::{Surface, bounds};
use super::{numbers, pose_attributes};
use crate::source::escaped;
use crate::values::FITTED;

/// A hull keeps only its farthest corner in each of this many directions.
const DIRECTIONS: u8 = 96;
/// In m³. MuJoCo refuses a mesh with next to no volume.
const MIN_VOLUME: f64 = 5e-9;

pub(super) struct Hull {
    corners: Vec<DVec3>,
    faces: Vec<[u32; 3]>,
    pub(super) volume: f64,
    centre: DVec3,
}

/// At most `max_hulls`, a power of two. A part is split while it lacks over `concavity` of the whole hull's volume.
pub(super) fn decompose(surface: &Surface, max_hulls: u32, concavity: f32) -> Vec<Hull> {
    // The library's tolerances suit lengths near one.
    let points = Vec::from_iter(surface.vertices.iter().map(|vertex| to_parry(*vertex)));
    let parameters = VHACDParameters { max_convex_hulls: max_hulls, concavity, ..VHACDParameters::default() };
    let parts = VHACD::decompose(&parameters, &points, &surface.faces, true);
    let hulls = parts.compute_exact_convex_hulls(&points, &surface.faces).into_iter();
    let hulls = hulls.filter_map(|(corners, _)| Hull::new(&Vec::from_iter(corners.into_iter().map(from_parry))));
    let hulls = Vec::from_iter(hulls);
    // V-HACD takes the steps between its voxels for hollows, and so splits even a ball.
    match Hull::new(&surface.vertices) {
        Some(whole) if whole.volume < (1.0 + f64::from(concavity)) * volume(&hulls) => vec![whole],
        _ => hulls,
    }
}

fn to_parry(point: DVec3) -> Vector {
    Vector::from_array((point * 100.0).as_vec3().to_array())
}

fn from_parry(point: Vector) -> DVec3 {
    DVec3::from(point.to_array().map(f64::from)) / 100.0
}

pub(super) fn centre_of_mass(hulls: &[Hull]) -> DVec3 {
    hulls.iter().map(|hull| hull.centre * hull.volume).sum::<DVec3>() / volume(hulls)
}

pub(super) fn volume(hulls: &[Hull]) -> f64 {
    hulls.iter().map(|hull| hull.volume).sum()
}

/// The geoms of a body with these hulls, each with `attributes`, and their `<mesh>` elements. If it has a mass it is
/// an object, and a round part gets a round primitive.
pub(super) fn mjcf(hulls: &[Hull], name: &str, mesh: &str, mass: Option<f64>, attributes: &str) -> [String; 2] {
    let (mut geoms, mut meshes, name) = (String::new(), String::new(), escaped(name));
    for (index, hull) in hulls.iter().enumerate() {
        let (own, fitted) = (mass.unwrap_or(0.0) * hull.volume / volume(hulls), hull.primitive(mass.is_some()));
        let vertices = numbers(hull.corners.iter().flat_map(DVec3::to_array));
        let _ = writeln!(meshes, r#"<mesh name="{mesh}_{index}" vertex="{vertices}"/>"#);
        let _ = writeln!(
            geoms,
            r#"<geom name="{name}/hull{index}" type="mesh" mesh="{mesh}_{index}" mass="{own:.7}" group="3" {attributes}/>"#
        );
        let _ = writeln!(geoms, r#"<geom name="{name}{FITTED}{index}" {fitted} mass="0" group="4" {attributes}/>"#);
    }
    [geoms, meshes]
}

/// A name for a mesh that no other shape in the scene has.
pub(super) fn mesh_name(hulls: &[Hull], role: &str) -> String {
    let corners = numbers(hulls.iter().flat_map(|hull| &hull.corners).flat_map(DVec3::to_array));
    format!("{role}_{:08x}", crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(corners.as_bytes()))
}

impl Hull {
    /// None for a sliver.
    fn new(points: &[DVec3]) -> Option<Self> {
        // Stretched to a cube, so that a thin part keeps the corners of its rim.
        let [low, high] = bounds(points);
        let farthest = |step: u8| {
            let (z, turn) = (
                1.0 - (2.0 * f64::from(step) + 1.0) / f64::from(DIRECTIONS),
                f64::from(step) * PI * (3.0 - 5_f64.sqrt()),
            );
            let direction = (glam::DVec2::from_angle(turn) * (1.0 - z * z).sqrt()).extend(z) / (high - low + 1e-4);
            (0..points.len()).max_by(|&one, &other| points[one].dot(direction).total_cmp(&points[other].dot(direction)))
        };
        let kept = std::collections::BTreeSet::from_iter((0..DIRECTIONS).filter_map(farthest));
        let (corners, faces) =
            try_convex_hull(&Vec::from_iter(kept.into_iter().map(|index| to_parry(points[index])))).ok()?;
        let corners = Vec::from_iter(corners.into_iter().map(from_parry));
        let (mut volume, mut moment) = (0.0, DVec3::ZERO);
        for face in &faces {
            let [a, b, c] = face.map(|corner| corners[corner as usize] - corners[0]);
            let own = a.dot(b.cross(c)).abs() / 6.0;
            (volume, moment) = (volume + own, moment + (a + b + c) / 4.0 * own);
        }
        (volume > MIN_VOLUME).then(|| Self { centre: corners[0] + moment / volume, corners, faces, volume })
    }

    pub(super) fn transform(&mut self, by: DAffine3) {
        self.corners.iter_mut().chain([&mut self.centre]).for_each(|point| *point = by.transform_point3(*point));
    }

    /// The smallest box around it that has a face and an edge along its own: the axes, the centre and the half size.
    fn smallest_box(&self) -> (DMat3, DVec3, DVec3) {
        let frames = self.faces.iter().flat_map(|face| {
            let [a, b, c] = face.map(|corner| self.corners[corner as usize]);
            let normal = (b - a).cross(c - a).try_normalize();
            [b - a, c - b, a - c].into_iter().filter_map(move |edge| {
                let (x, z) = (edge.try_normalize()?, normal?);
                Some(DMat3::from_cols(x, z.cross(x), z))
            })
        });
        let boxes = frames.chain([DMat3::IDENTITY]).map(|axes| {
            let [low, high] = bounds(&Vec::from_iter(self.corners.iter().map(|corner| axes.transpose() * *corner)));
            (axes, axes * low.midpoint(high), (high - low) / 2.0)
        });
        boxes.min_by(|one, other| one.2.element_product().total_cmp(&other.2.element_product())).expect("there is one")
    }

    /// The attributes of the primitive that is most like it.
    fn primitive(&self, may_be_round: bool) -> String {
        let (axes, centre, half) = self.smallest_box();
        let (longest, filled) = (half.max_position(), self.volume / (8.0 * half.element_product()));
        let [one, other] = [half[(longest + 1) % 3], half[(longest + 2) % 3]];
        let (is_round, radius) =
            (may_be_round && filled <= 0.85 && one.max(other) <= 1.15 * one.min(other), one.midpoint(other));
        if is_round && half[longest] > 1.2 * radius {
            let pose = pose_attributes(centre, DQuat::from_rotation_arc(DVec3::Z, axes.col(longest)));
            format!(r#"type="capsule" size="{}" {pose}"#, numbers([radius, half[longest] - radius]))
        } else if is_round && filled < 0.6 {
            // Around its centre of mass, or it would roll away.
            format!(r#"type="sphere" size="{}" pos="{}""#, numbers([radius]), numbers(self.centre.to_array()))
        } else {
            let pose = pose_attributes(centre, DQuat::from_mat3(&axes));
            format!(r#"type="box" size="{}" {pose}"#, numbers(half.to_array()))
        }
    }
}
