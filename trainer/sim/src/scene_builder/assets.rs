//! A task's meshes, textures and photos, in the form in which the renderer draws them.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{Vec2, Vec3A, Vec3Swizzles, Vec4};
use saccade_physics::{GeomType, Model, Object};
use saccade_render::{Material, Mesh, Primitive, Texture, UvMapping};

use crate::randomise::Backdrops;

pub(crate) struct RenderAssets {
    meshes: Vec<Arc<Mesh>>,
    height_fields: Vec<Arc<Mesh>>,
    textures: Vec<Option<Arc<Texture>>>,
    pub(crate) backdrops: Backdrops,
}

impl RenderAssets {
    pub(crate) fn new(model: &Model, photos: HashMap<String, Arc<Texture>>) -> Self {
        let texture = |index| model.texture(index).map(|(width, texels)| Arc::new(Texture::new(width, texels)));
        let textures: Vec<_> = (0..model.count(Object::Texture)).map(texture).collect();
        let field = |index| Arc::new(height_field(model, index, model.hfield_data(index)));
        Self {
            meshes: (0..model.mesh_facenum().len()).map(|index| Arc::new(mesh(model, index))).collect(),
            height_fields: (0..model.hfield_size().len()).map(field).collect(),
            backdrops: Backdrops { skybox: model.skybox().and_then(|index| textures[index].clone()), photos },
            textures,
        }
    }

    /// None for a primitive.
    pub(crate) fn mesh(&self, model: &Model, geom: usize) -> Option<&Arc<Mesh>> {
        match model.geom_type(geom) {
            GeomType::Mesh => self.meshes.get(model.geom_dataid(geom)),
            GeomType::HeightField => self.height_fields.get(model.geom_dataid(geom)),
            _ => None,
        }
    }

    /// Maps a geom's texture onto it as MuJoCo's own renderer does.
    pub(super) fn material(&self, model: &Model, geom: usize, size: Vec3A) -> Option<Material> {
        let material = model.geom_matid(geom)?;
        let ((index, is_cube), [x, y, z]) = (model.colour_texture(material)?, size.to_array());
        let half_size = match model.geom_type(geom) {
            GeomType::Sphere => Vec3A::splat(x),
            GeomType::Capsule | GeomType::Cylinder => Vec3A::new(x, x, y),
            _ => Vec3A::new(x, y, z),
        };
        // A uniform texture has a size of its own. Any other is stretched over the geom, if that has an edge.
        let to_unit = Vec3A::select(half_size.cmpgt(Vec3A::ZERO), half_size.recip(), Vec3A::ONE);
        let scale = if model.mat_texuniform()[material] { Vec3A::ONE } else { to_unit };
        let per_metre = Vec2::from(model.mat_texrepeat()[material]) * scale.xy() / 2.0;
        let unwrapped =
            |primitive| UvMapping::Primitive { primitive, to_unit, repeats: 2.0 * per_metre * half_size.xy() };
        let planar = |middle: Vec2| {
            UvMapping::Planar([Vec4::new(per_metre.x, 0.0, 0.0, middle.x), Vec4::new(0.0, -per_metre.y, 0.0, middle.y)])
        };
        let uv_mapping = match model.geom_type(geom) {
            _ if is_cube => UvMapping::Cube(scale),
            GeomType::Box => unwrapped(Primitive::Box),
            GeomType::Sphere | GeomType::Ellipsoid => unwrapped(Primitive::Sphere),
            GeomType::Capsule | GeomType::Cylinder => unwrapped(Primitive::Cylinder),
            GeomType::Plane if x > 0.0 && y > 0.0 => planar(per_metre * half_size.xy()),
            GeomType::Plane => planar(per_metre * half_size.xy() - 0.5),
            _ => planar(Vec2::splat(-0.5)),
        };
        Some(Material { texture: self.textures[index].clone()?, uv_mapping })
    }
}

fn mesh(model: &Model, index: usize) -> Mesh {
    let (vertices, faces, texcoords) = model.mesh(index);
    let faces: Vec<_> = faces.iter().map(|face| face.map(i32::cast_unsigned)).collect();
    let texcoords: Vec<_> = texcoords.iter().map(|face| face.map(Vec2::from)).collect();
    Mesh::new(vertices.iter().map(|&vertex| vertex.into()).collect(), &faces, &texcoords)
}

pub(super) fn height_field(model: &Model, index: usize, heights: &[f32]) -> Mesh {
    Mesh::height_field(heights, model.hfield_ncol(index), model.hfield_size()[index].map(|length| length as f32))
}
