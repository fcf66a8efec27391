//! Turns MuJoCo's state into a scene for the renderer.

use std::sync::Arc;

use glam::{Affine3A, DMat3, DVec3, Vec2, Vec3Swizzles};
use mujoco_rs::prelude::{MjModel, MjtGeomBase};
use saccade_contract::Intrinsics;

use crate::looks::{Looks, written_colour};
use crate::physics::Physics;
use crate::props;
use crate::render::{Camera, Scene, Shape, Solid};
use crate::task::{Mistake, Names, Task};
use crate::terrain::TerrainTerm;

/// MuJoCo shows geom groups 0 to 2 by default, and models keep collision shapes in the others.
pub(crate) fn is_visible(model: &MjModel, geom: usize) -> bool {
    model.geom_group()[geom] <= 2 && written_colour(model, geom)[3] > 0.0
}

/// None for what is not a primitive.
pub(crate) fn primitive(model: &MjModel, geom: usize) -> Option<Shape> {
    let size = DVec3::from(model.geom_size()[geom]).as_vec3a();
    Some(match model.geom_type()[geom] {
        MjtGeomBase::mjGEOM_PLANE => {
            Shape::Plane { half_size: Vec2::select(size.xy().cmpgt(Vec2::ZERO), size.xy(), Vec2::INFINITY) }
        }
        MjtGeomBase::mjGEOM_BOX => Shape::Box { half_size: size },
        MjtGeomBase::mjGEOM_SPHERE => Shape::Ellipsoid { half_size: size.xxx() },
        MjtGeomBase::mjGEOM_ELLIPSOID => Shape::Ellipsoid { half_size: size },
        MjtGeomBase::mjGEOM_CYLINDER => Shape::Cylinder { radius: size.x, half_length: size.y },
        MjtGeomBase::mjGEOM_CAPSULE => Shape::Capsule { radius: size.x, half_length: size.y },
        _ => return None,
    })
}

/// From a model that may have been resized or reshaped.
fn shape(task: &Task, model: &MjModel, geom: usize) -> Option<Shape> {
    let data = model.geom_dataid()[geom] as usize;
    let is_reshaped =
        |term: &TerrainTerm| matches!(term, TerrainTerm::Bumps { geom: bumpy, .. } if bumpy.index == geom);
    match model.geom_type()[geom] {
        MjtGeomBase::mjGEOM_MESH => Some(Shape::Mesh(task.props.meshes[data].clone())),
        MjtGeomBase::mjGEOM_HFIELD if task.spec.terrain.iter().any(is_reshaped) => {
            Some(Shape::Mesh(Arc::new(props::height_field(model, data))))
        }
        MjtGeomBase::mjGEOM_HFIELD => Some(Shape::Mesh(task.props.height_fields[data].clone())),
        _ => primitive(model, geom),
    }
}

/// A policy must not be trained on pictures that silently leave something out.
pub(crate) fn check_drawable(model: &MjModel, names: &Names) -> Result<(), Mistake> {
    let is_field = |geom: usize| model.geom_type()[geom] == MjtGeomBase::mjGEOM_SDF;
    match (0..names.geoms.len()).find(|&geom| is_visible(model, geom) && is_field(geom)) {
        None => Ok(()),
        Some(geom) => Err((
            format!("a geom of body `{}` is a distance field", names.bodies[model.geom_bodyid()[geom] as usize]),
            "the renderer cannot draw it; replace it with a mesh, or hide it with group=\"3\"".to_owned(),
        )),
    }
}

/// Triangles in the meshes and height fields that are drawn.
pub(crate) fn triangles(task: &Task) -> usize {
    let shapes = (0..task.model.geom_type().len()).filter(|&geom| is_visible(&task.model, geom));
    let count = |geom| if let Some(Shape::Mesh(mesh)) = shape(task, &task.model, geom) { mesh.triangles() } else { 0 };
    shapes.map(count).sum()
}

/// Fills `scene` from physics whose poses are up to date.
pub(crate) fn set(scene: &mut Scene, task: &Task, physics: &Physics, looks: &Looks) {
    let (model, data) = (physics.model(), &physics.data);
    let solid = |geom: usize| {
        let (look, pose) = (&looks.geoms[geom], rigid(&data.geom_xmat()[geom], data.geom_xpos()[geom]));
        let paint = if look.is_repainted { None } else { task.props.paint(model, geom) };
        Some(Solid { shape: shape(task, model, geom)?, pose, colour: look.colour, pattern: look.pattern, paint })
    };
    let is_shown = |geom: &usize| is_visible(model, *geom) && !looks.geoms[*geom].is_hidden;
    scene.solids.clear();
    // Floors come first in a model. Drawn last, they are not shaded where something hides them.
    scene.solids.extend((0..looks.geoms.len()).rev().filter(is_shown).filter_map(solid));
    (scene.light, scene.background, scene.exposure, scene.noise) =
        (looks.light, looks.background, looks.exposure, looks.noise);
    scene.backdrop.clone_from(&looks.backdrop);
}

/// The scene's camera number `index`, with the lens `view`.
pub(crate) fn camera(physics: &Physics, looks: &Looks, index: usize, view: &Intrinsics) -> Camera {
    let error = looks.cameras[index];
    // MuJoCo's cameras look along −z with y up.
    let optical = Affine3A::from_rotation_x(std::f32::consts::PI);
    let placed = rigid(&physics.data.cam_xmat()[index], physics.data.cam_xpos()[index]);
    let carrier = rigid(&physics.data.xmat()[physics.model().cam_bodyid()[index] as usize], [0.0; 3]);
    // The error is that of the whole camera, of which the view may be a crop.
    let spread = |more: f64| ((physics.model().cam_fovy()[index] + more).to_radians() / 2.0).tan();
    let off_middle = |axis: f64, side: u32| (axis - (f64::from(side) - 1.0) / 2.0) as f32;
    Camera {
        pose: Affine3A::from_translation(carrier.transform_vector3(error.shift)) * placed * optical * error.turn,
        focal_length: (view.fy * spread(0.0) / spread(error.fov_degrees)) as f32,
        principal_point: Vec2::new(off_middle(view.cx, view.width), off_middle(view.cy, view.height)),
    }
}

fn rigid(rows: &[f64; 9], position: [f64; 3]) -> Affine3A {
    Affine3A::from_mat3_translation(DMat3::from_cols_array(rows).transpose().as_mat3(), DVec3::from(position).as_vec3())
}
