//! Builds the renderer's scene and cameras from a model and its data.

mod assets;
mod viewer;

use std::sync::Arc;

use glam::{Affine3A, DMat3, DVec3, Vec2, Vec3Swizzles};
use saccade_contract::Intrinsics;
use saccade_physics::{Data, GeomType, Model, ModelParams, Object};
use saccade_render::{Camera, Geom, Scene, Shape};

pub(crate) use self::assets::RenderAssets;
pub(crate) use self::viewer::outline;
use crate::randomise::{GeomAppearance, VisualParams};
use crate::values::{SpecError, invalid};

/// A policy must not be trained on images that silently leave something out.
pub(crate) fn check_renderable(model: &Model) -> Result<(), SpecError> {
    let is_sdf = |&geom: &usize| model.is_visible(geom) && model.geom_type(geom) == GeomType::Sdf;
    let Some(geom) = (0..model.count(Object::Geom)).find(is_sdf) else { return Ok(()) };
    let body = model.name(Object::Body, model.geom_bodyid(geom)).unwrap_or_default();
    let remedy = "the renderer cannot draw it; replace it with a mesh, or hide it with group=\"3\"";
    invalid(format!("a geom of body `{body}` is a distance field"), remedy)
}

/// One environment, whose `data` has its poses and cameras.
#[derive(Clone, Copy)]
pub(crate) struct SceneBuilder<'a> {
    pub(crate) model: &'a Model,
    pub(crate) params: &'a ModelParams,
    pub(crate) data: &'a Data,
    pub(crate) visual: &'a VisualParams,
}

impl SceneBuilder<'_> {
    pub(crate) fn fill(&self, assets: &RenderAssets, scene: &mut Scene) {
        let Self { model, params, data, visual } = *self;
        let build = |geom: usize| {
            let (appearance, size) = (&visual.geoms[geom], DVec3::from(params.geom_size(model, geom)).as_vec3a());
            let shape = match (model.geom_type(geom), model.geom_dataid(geom)) {
                (GeomType::Plane, _) => {
                    Shape::Plane { half_size: Vec2::select(size.xy().cmpgt(Vec2::ZERO), size.xy(), Vec2::INFINITY) }
                }
                (GeomType::Box, _) => Shape::Box { half_size: size },
                (GeomType::Sphere, _) => Shape::Ellipsoid { half_size: size.xxx() },
                (GeomType::Ellipsoid, _) => Shape::Ellipsoid { half_size: size },
                (GeomType::Cylinder, _) => Shape::Cylinder { radius: size.x, half_length: size.y },
                (GeomType::Capsule, _) => Shape::Capsule { radius: size.x, half_length: size.y },
                (GeomType::HeightField, field) if let Some(heights) = params.hfield(field, 0) => {
                    Shape::Mesh(Arc::new(assets::height_field(model, field, heights)))
                }
                _ => Shape::Mesh(assets.mesh(model, geom)?.clone()),
            };
            let material = if appearance.hides_texture { None } else { assets.material(model, geom, size) };
            let pose = rigid(&data.geom_xmat[geom], data.geom_xpos[geom]);
            let GeomAppearance { colour, pattern, procedural, .. } = *appearance;
            Some(Geom { shape, pose, colour, pattern, procedural, material })
        };
        let is_shown = |&geom: &usize| self.is_there(geom) && !visual.geoms[geom].is_hidden;
        scene.geoms.clear();
        // Floors come first in a model. Drawn last, they are not shaded where something hides them.
        scene.geoms.extend((0..visual.geoms.len()).rev().filter(is_shown).filter_map(build));
        (scene.light, scene.background) = (visual.light, visual.background);
        (scene.exposure, scene.noise) = (visual.exposure, visual.noise);
        scene.backdrop.clone_from(&visual.backdrop);
    }

    fn is_there(&self, geom: usize) -> bool {
        self.model.is_visible(geom) && self.params.geom_scale[geom] > 0.0
    }

    /// The scene's camera number `index`, with the lens `view`.
    pub(crate) fn camera(&self, index: usize, view: &Intrinsics) -> Camera {
        let (Self { model, data, .. }, offset) = (*self, self.visual.cameras[index]);
        // MuJoCo's cameras look along −z with y up.
        let optical = Affine3A::from_rotation_x(std::f32::consts::PI);
        let placed = rigid(&data.cam_xmat[index], data.cam_xpos[index]);
        let parent_body = rigid(&data.xmat[model.cam_bodyid(index)], [0.0; 3]);
        // The offset is that of the whole camera, of which the view may be a crop.
        let half_tangent = |more: f64| ((model.cam_fovy()[index] + more).to_radians() / 2.0).tan();
        let off_middle = |axis: f64, side: u32| (axis - (f64::from(side) - 1.0) / 2.0) as f32;
        let shift = Affine3A::from_translation(parent_body.transform_vector3(offset.shift));
        Camera {
            pose: shift * placed * optical * offset.turn,
            focal_length: (view.fy * half_tangent(0.0) / half_tangent(offset.fov_degrees)) as f32,
            principal_point: Vec2::new(off_middle(view.cx, view.width), off_middle(view.cy, view.height)),
        }
    }
}

fn rigid(rows: &[f64; 9], position: [f64; 3]) -> Affine3A {
    Affine3A::from_mat3_translation(DMat3::from_cols_array(rows).transpose().as_mat3(), DVec3::from(position).as_vec3())
}
