//! What an object is put into: its floor, rim and opening, and the places that the rewards lead through.

use std::fmt::Write;
use std::path::PathBuf;

use glam::DVec3;
use saccade_contract::Pose;
use saccade_physics::{GeomType, Model, Object};
use saccade_support::InputError;

use super::solid::Solid;
use super::surface::{Surface, bounds};
use super::{Keys, MIN_SIZE, decomposition, quoted, quoted_key};
use crate::source::{GraspSpec, escaped};

/// A box's faces, by corners that are numbered with a bit for each axis.
const BOX_FACES: [[u32; 4]; 6] = [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]];
/// The half side of a square that lies within an opening, as a share of its radius.
const SQUARE: f64 = 0.75;
/// In metres: the least room for the jaws between the object and the container, and how much more there may be.
const GAPS: [f64; 2] = [0.037, 0.06];

/// In metres from the middle of its base.
pub(super) struct Container {
    floor: f64,
    rim: f64,
    /// Of its opening, half-way up.
    radius: f64,
    outer_radius: f64,
}

impl Container {
    /// Also puts it in the scene, as the body `name`.
    pub(super) fn of_mesh(
        (file, path): &(PathBuf, String),
        name: &str,
        max_height: f64,
        keys: &mut Keys,
    ) -> Result<Self, InputError> {
        let surface = Surface::read(file)?;
        let refuse = |cause: &str, remedy: &str| InputError::new(file.display(), cause, remedy);
        let container = Self::new(&surface)
            .ok_or_else(|| refuse("is not hollow from above", "export it with its opening towards +z"))?;
        if container.rim > max_height {
            let cause = format!(
                "is {:.0} mm tall, and the arm passes over at most {} mm",
                container.rim * 1e3,
                max_height * 1e3
            );
            return Err(refuse(&cause, "choose a lower one"));
        }
        let hulls = decomposition::decompose(&surface, 32, 0.004);
        if hulls.is_empty() {
            return Err(refuse("has walls with no thickness", "export it again, as a closed solid"));
        }
        let mesh = decomposition::mesh_name(&hulls, "container");
        let [visual, asset] = surface.visual(&mesh, path);
        let [geoms, meshes] = decomposition::mjcf(&hulls, name, &mesh, None, r#"contype="0" conaffinity="1""#);
        let shown = format!(r#"<geom name="{0}" material="{0}" {visual}/>"#, escaped(name));
        keys.replace_body(name, 0.0, &format!("{shown}\n{geoms}"), &(asset + &meshes));
        Ok(container)
    }

    /// From the boxes of a scene's body.
    pub(super) fn of_body(model: &Model, name: &str) -> Option<Self> {
        let (mut vertices, mut faces) = (Vec::new(), Vec::new());
        for geom in
            model.body_geoms(model.id(Object::Body, name)?).filter(|&geom| model.geom_type(geom) == GeomType::Box)
        {
            let (pose, first) = (
                Pose { position: model.geom_pos()[geom], orientation: model.geom_quat()[geom] },
                vertices.len() as u32,
            );
            let corner = |bits: usize| {
                [0, 1, 2].map(|axis| model.geom_size()[geom][axis] * if bits >> axis & 1 == 1 { 1.0 } else { -1.0 })
            };
            vertices.extend((0..8).map(|bits| DVec3::from(pose.apply(corner(bits)))));
            faces.extend(
                BOX_FACES
                    .into_iter()
                    .flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]])
                    .map(|face| face.map(|at| first + at)),
            );
        }
        Self::new(&Surface::new(vertices, faces))
    }

    /// None unless it is hollow.
    fn new(surface: &Surface) -> Option<Self> {
        let (floor, rim) = (surface.height_at_origin().unwrap_or(0.0), bounds(&surface.vertices)[1].z);
        let (outline, distance) = (surface.outline(), |point: &DVec3| point.truncate().length());
        let radius = outline.iter().filter(|point| point.z > floor.midpoint(rim)).map(distance).reduce(f64::min)?;
        let outer_radius = outline.iter().map(distance).reduce(f64::max)?;
        (rim - floor >= MIN_SIZE && radius >= MIN_SIZE).then_some(Self { floor, rim, radius, outer_radius })
    }

    pub(super) fn receive(
        &self,
        solid: &Solid,
        grasp: &GraspSpec,
        name: &str,
        keys: &mut Keys,
    ) -> Result<(), InputError> {
        let Self { floor, rim, radius, outer_radius } = *self;
        if solid.radius > radius {
            let [needed, opening] = [solid.radius, radius].map(|metres| 2e3 * metres);
            let cause = format!("needs an opening of {needed:.0} mm, and its container has {opening:.0} mm");
            return Err(InputError::new("the object", cause, "give --into a wider container"));
        }
        let (half, held, over) = (SQUARE * radius, solid.grasp_height, rim + solid.grasp_height);
        // On a sloping wall it comes to rest higher than on the floor.
        let resting = floor + held + ((rim - floor - held) / 2.0).max(0.0025);
        let inside = |height: f64| {
            let (point, of) = (quoted(&grasp.object), quoted(name));
            format!(
                "{{ term = \"inside\", point = {point}, of = {of}, half_size = [{half:.4}, {half:.4}, {height:.4}] }}"
            )
        };
        let _ = writeln!(keys.parameters, "arrived = {}\nplaced = {}", inside(over + 0.03), inside(resting));
        let _ = writeln!(keys.parameters, "carry_heights = [0, {:.4}]", rim + 0.02);
        let _ = writeln!(keys.parameters, "above = [0, 0, {:.4}]\nclear = [0, 0, {:.4}]", over + 0.025, over + 0.045);
        let nearest = outer_radius.min(radius + 0.02) + solid.radius + GAPS[0];
        let apart =
            format!("{{ from = {}, distance = [{nearest:.3}, {:.3}] }}", quoted(&grasp.object), nearest + GAPS[1]);
        let side = (nearest + 0.01).max(0.12);
        let _ = writeln!(keys.top, "place.{} = {{ y = [-{side:.3}, {side:.3}], apart = {apart} }}", quoted_key(name));
        Ok(())
    }
}
