//! A task's meshes, textures and photos, in the form in which the renderer draws them.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DVec3, Vec2, Vec3A, Vec3Swizzles, Vec4};
use mujoco_rs::prelude::{MjModel, MjtGeomBase, MjtTexture};

use crate::looks::LookTerm;
use crate::render::{Form, Mesh, Paint, Texture, Wrapping};
use crate::source::Source;
use crate::task::Mistake;

/// Where a material lists its colour texture, and the one with an alpha channel that may stand for it.
const COLOUR_ROLES: [usize; 2] = [1, 8];

pub(crate) struct Props {
    pub(crate) meshes: Vec<Arc<Mesh>>,
    pub(crate) height_fields: Vec<Arc<Mesh>>,
    textures: Vec<Option<Arc<Texture>>>,
    pub(crate) sky: Option<Arc<Texture>>,
    /// By the path that the task file gives.
    pub(crate) photos: HashMap<String, Arc<Texture>>,
}

impl Props {
    pub(crate) fn new(model: &MjModel, source: &Source, looks: &[LookTerm]) -> Result<Self, Mistake> {
        let textures: Vec<_> = (0..model.tex_type().len()).map(|index| texture(model, index).map(Arc::new)).collect();
        let sky = model.tex_type().iter().position(|kind| *kind == MjtTexture::mjTEXTURE_SKYBOX);
        let photo = |file: &String| {
            let missing = || (format!("it does not carry the photo `{file}`"), "copy it again".to_owned());
            Ok((file.clone(), Arc::new(source.photo(file).ok_or_else(missing)?)))
        };
        Ok(Self {
            meshes: (0..model.mesh_facenum().len()).map(|index| Arc::new(mesh(model, index))).collect(),
            height_fields: (0..model.hfield_adr().len()).map(|index| Arc::new(height_field(model, index))).collect(),
            sky: sky.and_then(|index| textures[index].clone()),
            photos: looks.iter().flat_map(LookTerm::photo_files).map(photo).collect::<Result<_, Mistake>>()?,
            textures,
        })
    }

    /// Wraps a geom's texture around it as MuJoCo's own renderer does.
    pub(crate) fn paint(&self, model: &MjModel, geom: usize) -> Option<Paint> {
        let material = usize::try_from(model.geom_matid()[geom]).ok()?;
        let index = COLOUR_ROLES.iter().find_map(|&role| usize::try_from(model.mat_texid()[material][role]).ok())?;
        let [x, y, z] = DVec3::from(model.geom_size()[geom]).as_vec3().to_array();
        let half_size = match model.geom_type()[geom] {
            MjtGeomBase::mjGEOM_SPHERE => Vec3A::splat(x),
            MjtGeomBase::mjGEOM_CAPSULE | MjtGeomBase::mjGEOM_CYLINDER => Vec3A::new(x, x, y),
            _ => Vec3A::new(x, y, z),
        };
        // A uniform texture has a size of its own. Any other is stretched over the geom, if that has an edge.
        let to_unit = Vec3A::select(half_size.cmpgt(Vec3A::ZERO), half_size.recip(), Vec3A::ONE);
        let scale = if model.mat_texuniform()[material] { Vec3A::ONE } else { to_unit };
        let per_metre = Vec2::from(model.mat_texrepeat()[material]) * scale.xy() / 2.0;
        let around = |form| Wrapping::Around { form, to_unit, repeats: 2.0 * per_metre * half_size.xy() };
        let flat = |middle: Vec2| {
            Wrapping::Flat([Vec4::new(per_metre.x, 0.0, 0.0, middle.x), Vec4::new(0.0, -per_metre.y, 0.0, middle.y)])
        };
        let wrapping = match model.geom_type()[geom] {
            _ if model.tex_type()[index] != MjtTexture::mjTEXTURE_2D => Wrapping::Cube(scale),
            MjtGeomBase::mjGEOM_BOX => around(Form::Box),
            MjtGeomBase::mjGEOM_SPHERE | MjtGeomBase::mjGEOM_ELLIPSOID => around(Form::Ball),
            MjtGeomBase::mjGEOM_CAPSULE | MjtGeomBase::mjGEOM_CYLINDER => around(Form::Rod),
            MjtGeomBase::mjGEOM_PLANE if x > 0.0 && y > 0.0 => flat(per_metre * half_size.xy()),
            MjtGeomBase::mjGEOM_PLANE => flat(per_metre * half_size.xy() - 0.5),
            _ => flat(Vec2::splat(-0.5)),
        };
        Some(Paint { texture: self.textures[index].clone()?, wrapping })
    }
}

fn mesh(model: &MjModel, index: usize) -> Mesh {
    let own = |first: &[i32], count: &[i32]| first[index] as usize..(first[index] + count[index]) as usize;
    let vertices = model.mesh_vert()[own(model.mesh_vertadr(), model.mesh_vertnum())].iter().map(|&at| at.into());
    let own_faces = own(model.mesh_faceadr(), model.mesh_facenum());
    let faces: Vec<_> = model.mesh_face()[own_faces.clone()].iter().map(|face| face.map(i32::cast_unsigned)).collect();
    let in_texture: Vec<[Vec2; 3]> = usize::try_from(model.mesh_texcoordadr()[index]).map_or(Vec::new(), |first| {
        let place = |corner: i32| model.mesh_texcoord()[first + corner as usize].into();
        model.mesh_facetexcoord()[own_faces].iter().map(|face| face.map(place)).collect()
    });
    Mesh::new(vertices.collect(), &faces, &in_texture)
}

/// With the heights that `model` holds now.
pub(crate) fn height_field(model: &MjModel, index: usize) -> Mesh {
    let (rows, columns) = (model.hfield_nrow()[index] as usize, model.hfield_ncol()[index] as usize);
    let heights = &model.hfield_data()[model.hfield_adr()[index] as usize..][..rows * columns];
    Mesh::height_field(heights, columns, model.hfield_size()[index].map(|length| length as f32))
}

/// None for one that MuJoCo has not decoded.
fn texture(model: &MjModel, index: usize) -> Option<Texture> {
    let [width, height, channels] =
        [model.tex_width(), model.tex_height(), model.tex_nchannel()].map(|all| all[index] as usize);
    let bytes =
        model.tex_data().get(usize::try_from(model.tex_adr()[index]).ok()?..)?.get(..width * height * channels)?;
    let texels = bytes.chunks_exact(channels.max(1)).map(|texel| texel.first_chunk().copied().unwrap_or([texel[0]; 3]));
    (!bytes.is_empty()).then(|| Texture::new(width, texels.collect()))
}
