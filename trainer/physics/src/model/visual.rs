//! A model's cameras, lights, colours, meshes and textures.

use mujoco_rs::prelude::*;
use saccade_contract::Pose;

use super::{Model, Object, addresses};

/// Between a camera's optical frame and MuJoCo's frame for it, in either direction.
pub(crate) const HALF_TURN_ABOUT_X: Pose = Pose { orientation: [0.0, 1.0, 0.0, 0.0], ..Pose::IDENTITY };
/// `mjTEXROLE_RGB` and `mjTEXROLE_RGBA`.
const COLOUR_ROLES: [usize; 2] = [1, 8];

/// A mesh's vertices, its faces, and either three texture coordinates for each face or none at all.
pub type MeshData<'a> = (&'a [[f32; 3]], &'a [[i32; 3]], Vec<[[f32; 2]; 3]>);

impl Model {
    fields!(f64: cam_fovy);
    fields!([f64; 3]: cam_pos);
    fields!([f64; 4]: cam_quat);
    fields!(i32: light_bodyid, mesh_facenum);
    fields!(bool: mat_texuniform);
    fields!([f32; 2]: mat_texrepeat);
    fields!(index: cam_bodyid);
    fields!(optional_index: geom_matid);

    /// The centre and the extent of the scene, as MuJoCo estimates them.
    pub fn extent(&self) -> ([f64; 3], f64) {
        (self.mj.stat().center, self.mj.stat().extent)
    }

    /// A camera's optical frame (x right, y down, z forward) in its body's.
    pub fn optical_pose(&self, camera: usize) -> Pose {
        Pose { position: self.cam_pos()[camera], orientation: self.cam_quat()[camera] }.then(&HALF_TURN_ABOUT_X)
    }

    /// Changes it.
    pub fn set_optical_pose(&mut self, camera: usize, pose: &Pose) {
        let Pose { position, orientation } = pose.then(&HALF_TURN_ABOUT_X);
        (self.mj.cam_pos_mut()[camera], self.mj.cam_quat_mut()[camera]) = (position, orientation);
    }

    /// Sets a camera's vertical field of view, in degrees. If it has a `sensorsize`, OpenGL still goes by that.
    pub fn set_fovy(&mut self, camera: usize, degrees: f64) {
        self.mj.cam_fovy_mut()[camera] = degrees;
    }

    /// Removes a camera's `sensorsize`.
    pub fn clear_sensor_size(&mut self, camera: usize) {
        self.mj.cam_sensorsize_mut()[camera] = [0.0; 2];
    }

    /// Whether a camera is not orthographic.
    pub fn is_perspective(&self, camera: usize) -> bool {
        self.mj.cam_projection()[camera] == MjtProjection::mjPROJ_PERSPECTIVE
    }

    /// Whether a camera's `mode` is `fixed`.
    pub fn is_fixed_camera(&self, camera: usize) -> bool {
        self.mj.cam_mode()[camera] == MjtCamLight::mjCAMLIGHT_FIXED
    }

    /// The body that the first tracking camera follows.
    pub fn tracked_body(&self) -> Option<usize> {
        let tracks = |mode: &_| matches!(mode, MjtCamLight::mjCAMLIGHT_TRACK | MjtCamLight::mjCAMLIGHT_TRACKCOM);
        self.mj.cam_mode().iter().position(tracks).map(|camera| self.cam_bodyid(camera))
    }

    /// Turns the first `count` lights off.
    pub fn disable_lights(&mut self, count: usize) {
        self.mj.light_active_mut()[..count].fill(false);
    }

    /// Gives a geom an opaque colour.
    pub fn set_colour(&mut self, geom: usize, [red, green, blue]: [f32; 3]) {
        self.mj.geom_rgba_mut()[geom] = [red, green, blue, 1.0];
    }

    /// A geom's own `rgba`, or its material's if its own is the default grey.
    pub fn geom_colour(&self, geom: usize) -> [f32; 4] {
        let own = self.mj.geom_rgba()[geom];
        self.geom_matid(geom)
            .filter(|_| own == [0.5, 0.5, 0.5, 1.0])
            .map_or(own, |material| self.mj.mat_rgba()[material])
    }

    /// MuJoCo shows geom groups 0 to 2 by default, and models keep collision shapes in the others.
    pub fn is_visible(&self, geom: usize) -> bool {
        self.mj.geom_group()[geom] <= 2 && self.geom_colour(geom)[3] > 0.0
    }

    /// Moves a geom to a group that is not shown.
    pub fn hide(&mut self, geom: usize) {
        self.mj.geom_group_mut()[geom] = 3;
    }

    /// Gives a geom one of the model's materials, untinted.
    pub fn set_material(&mut self, geom: usize, material: usize) {
        assert!(material < self.count(Object::Material), "there is no such material");
        // SAFETY: the index was just checked against the model's materials.
        let materials = unsafe { self.mj.geom_matid_mut() };
        materials[geom] = material as i32;
        self.mj.geom_rgba_mut()[geom] = [1.0; 4];
    }

    /// A material's colour texture, and whether that is a cube map.
    pub fn colour_texture(&self, material: usize) -> Option<(usize, bool)> {
        let texture =
            COLOUR_ROLES.iter().find_map(|&role| usize::try_from(self.mj.mat_texid()[material][role]).ok())?;
        Some((texture, self.mj.tex_type()[texture] != MjtTexture::mjTEXTURE_2D))
    }

    /// The first texture that is a skybox.
    pub fn skybox(&self) -> Option<usize> {
        self.mj.tex_type().iter().position(|kind| *kind == MjtTexture::mjTEXTURE_SKYBOX)
    }

    /// A texture's width and its RGB texels. None for one that MuJoCo has not decoded.
    pub fn texture(&self, index: usize) -> Option<(usize, Vec<[u8; 3]>)> {
        let mj = &self.mj;
        let [width, height, channels] =
            [mj.tex_width(), mj.tex_height(), mj.tex_nchannel()].map(|all| all[index] as usize);
        let bytes =
            mj.tex_data().get(usize::try_from(mj.tex_adr()[index]).ok()?..)?.get(..width * height * channels)?;
        let texel = |texel: &[u8]| texel.first_chunk().copied().unwrap_or([texel[0]; 3]);
        (!bytes.is_empty()).then(|| (width, bytes.chunks_exact(channels).map(texel).collect()))
    }

    /// Overwrites a texture's bytes, from its first.
    pub fn set_texture(&mut self, index: usize, bytes: &[u8]) {
        let first = self.mj.tex_adr()[index] as usize;
        self.mj.tex_data_mut()[first..][..bytes.len()].copy_from_slice(bytes);
    }

    /// One of its meshes.
    pub fn mesh(&self, index: usize) -> MeshData<'_> {
        let (mj, own) = (&self.mj, |first: &[i32], count: &[i32]| addresses(first[index], count[index]));
        let faces = own(mj.mesh_faceadr(), mj.mesh_facenum());
        let texcoords = usize::try_from(mj.mesh_texcoordadr()[index]).map_or(Vec::new(), |first| {
            let uv = |corner: i32| mj.mesh_texcoord()[first + corner as usize];
            mj.mesh_facetexcoord()[faces.clone()].iter().map(|face| face.map(uv)).collect()
        });
        (&mj.mesh_vert()[own(mj.mesh_vertadr(), mj.mesh_vertnum())], &mj.mesh_face()[faces], texcoords)
    }
}
