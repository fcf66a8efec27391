//! A compiled model: its bodies and geoms here, and its joints' limits, actuators and appearance in the submodules.
#![expect(unsafe_code, reason = "the bindings cannot check a log handler, nor what a model's numbers index")]

use std::ops::Range;
use std::sync::Once;

use mujoco_rs::prelude::*;
use mujoco_rs::wrappers::MjVfs;
use saccade_contract::Pose;

use crate::Real;

/// Accessors for `mjModel`: its sizes, whole arrays by their element type, and entries of the arrays of indices.
macro_rules! fields {
    (index: $($name:ident),+) => {$(
        #[doc = concat!("An entry of `mjModel.", stringify!($name), "`.")]
        pub fn $name(&self, index: usize) -> usize {
            self.mj.$name()[index] as usize
        }
    )+};
    (optional_index: $($name:ident),+) => {$(
        #[doc = concat!("An entry of `mjModel.", stringify!($name), "`, or none for −1.")]
        pub fn $name(&self, index: usize) -> Option<usize> {
            self.mj.$name()[index].try_into().ok()
        }
    )+};
    (size: $($name:ident),+) => {$(
        #[doc = concat!("`mjModel.", stringify!($name), "`.")]
        pub fn $name(&self) -> usize {
            self.mj.$name() as usize
        }
    )+};
    ($element:ty: $($name:ident),+) => {$(
        #[doc = concat!("`mjModel.", stringify!($name), "`.")]
        pub fn $name(&self) -> &[$element] {
            self.mj.$name()
        }
    )+};
}

mod actuators;
mod joints;
pub(crate) mod visual;

pub use self::actuators::JointAddress;
pub use self::joints::Coupling;
pub use self::visual::MeshData;

/// What a [`crate::State`] holds.
pub(crate) const STATE: u32 = MjtState::mjSTATE_FULLPHYSICS as u32 | MjtState::mjSTATE_WARMSTART as u32;
const SCENE_FILE: &str = "saccade-scene.xml";

/// The kinds of thing that have names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are MJCF's elements")]
pub enum Object {
    Body,
    Joint,
    Geom,
    Site,
    Camera,
    Material,
    Texture,
    Actuator,
    Key,
}

/// A geom's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are MJCF's values")]
pub enum GeomType {
    Plane,
    HeightField,
    Sphere,
    Capsule,
    Ellipsoid,
    Cylinder,
    Box,
    Mesh,
    Sdf,
}

/// An MJCF model, compiled by MuJoCo.
#[derive(Clone)]
pub struct Model {
    pub(crate) mj: MjModel,
    pub(crate) initial_state: Vec<f64>,
}

impl Model {
    /// Compiles MJCF text, with the files that it names. The error is MuJoCo's message.
    pub fn compile<'a>(mjcf: &'a str, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Self, String> {
        static LOG_HANDLER: Once = Once::new();
        // SAFETY: every use of MuJoCo starts here, and `Once` holds other threads back until this returns.
        LOG_HANDLER.call_once(|| unsafe { set_log_handler(report_fatal_errors) });
        let mut vfs = MjVfs::new();
        for (name, bytes) in files.into_iter().chain([(SCENE_FILE, mjcf.as_bytes())]) {
            vfs.add_from_buffer(name, bytes).map_err(|error| error.to_string())?;
        }
        Self::from_compiled(MjModel::from_xml_vfs(SCENE_FILE, &vfs).map_err(|error| error.to_string())?)
    }

    pub(crate) fn from_compiled(mut mj: MjModel) -> Result<Self, String> {
        // The mid phase keeps bounding boxes from compile time, which go stale when a geom is resized or moved.
        mj.opt_mut().disableflags |= MjtDisableBit::mjDSBL_MIDPHASE as i32;
        let initial_state = MjData::try_new(&mj).map_err(|error| error.to_string())?.state(STATE).into();
        Ok(Self { mj, initial_state })
    }

    fields!(size: nq, nv, nu);
    fields!(f64: qpos0, dof_damping, dof_frictionloss, dof_armature, body_mass, geom_rbound);
    fields!([f64; 3]: body_inertia, jnt_pos, jnt_axis, geom_pos, geom_size, geom_friction);
    fields!([f64; 4]: geom_quat, hfield_size);
    fields!([f64; 6]: geom_aabb);
    fields!(index: body_parentid, body_rootid, body_weldid, body_jntnum, jnt_bodyid, jnt_qposadr, jnt_dofadr);
    fields!(index: dof_jntid, dof_bodyid, geom_bodyid, geom_dataid, site_bodyid, hfield_nrow, hfield_ncol);
    fields!(optional_index: body_mocapid);

    /// In seconds.
    pub fn timestep(&self) -> f64 {
        self.mj.opt().timestep
    }

    /// Changes it.
    pub fn set_timestep(&mut self, seconds: f64) {
        self.mj.opt_mut().timestep = seconds;
    }

    /// How many there are of a kind.
    pub fn count(&self, kind: Object) -> usize {
        self.objects(kind).1
    }

    /// None for one with no name.
    pub fn name(&self, kind: Object, index: usize) -> Option<&str> {
        self.mj.id_to_name(self.objects(kind).0, index).filter(|name| !name.is_empty())
    }

    /// The index of the one with this name.
    pub fn id(&self, kind: Object, name: &str) -> Option<usize> {
        self.mj.name_to_id(self.objects(kind).0, name)
    }

    /// A body's name in a robot file, where the world has none and every other body has one.
    pub fn body_name(&self, body: usize) -> Option<String> {
        (body != 0).then(|| self.name(Object::Body, body).map_or_else(|| format!("body_{body}"), str::to_owned))
    }

    /// In its parent's frame.
    pub fn body_pose(&self, body: usize) -> Pose {
        Pose { position: self.mj.body_pos()[body], orientation: self.mj.body_quat()[body] }
    }

    /// A body's centre of mass and principal axes, in its own frame.
    pub fn inertial_pose(&self, body: usize) -> Pose {
        Pose { position: self.mj.body_ipos()[body], orientation: self.mj.body_iquat()[body] }
    }

    /// A body's own geoms.
    pub fn body_geoms(&self, body: usize) -> Range<usize> {
        addresses(self.mj.body_geomadr()[body], self.mj.body_geomnum()[body])
    }

    /// A body's free joint, if it has one.
    pub fn free_joint(&self, body: usize) -> Option<usize> {
        let joint = usize::try_from(self.mj.body_jntadr()[body]).ok();
        joint.filter(|&joint| self.mj.jnt_type()[joint] == MjtJoint::mjJNT_FREE)
    }

    /// Whether a joint is a hinge or a slide, and so has one coordinate.
    pub fn is_scalar_joint(&self, joint: usize) -> bool {
        matches!(self.mj.jnt_type()[joint], MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE)
    }

    /// How far a hinge or a slide is from its reference position.
    pub fn displacement<R: Real>(&self, joint: usize, qpos: &[R]) -> R {
        qpos[self.jnt_qposadr(joint)] - self.qpos0()[self.jnt_qposadr(joint)]
    }

    /// A geom's type.
    pub fn geom_type(&self, geom: usize) -> GeomType {
        use GeomType::*;
        [Plane, HeightField, Sphere, Capsule, Ellipsoid, Cylinder, Box, Mesh, Sdf][self.mj.geom_type()[geom] as usize]
    }

    /// Whether a geom collides with any, other than in an explicit pair.
    pub fn can_collide(&self, geom: usize) -> bool {
        self.mj.geom_contype()[geom] != 0 || self.mj.geom_conaffinity()[geom] != 0
    }

    /// Keeps a geom from colliding, other than in an explicit pair.
    pub fn disable_collisions(&mut self, geom: usize) {
        (self.mj.geom_contype_mut()[geom], self.mj.geom_conaffinity_mut()[geom]) = (0, 0);
    }

    /// A height field's rows, from 0 to 1.
    pub fn hfield_data(&self, field: usize) -> &[f32] {
        &self.mj.hfield_data()[self.hfield_range(field)]
    }

    pub(crate) fn hfield_range(&self, field: usize) -> Range<usize> {
        let first = self.mj.hfield_adr()[field] as usize;
        first..first + self.hfield_nrow(field) * self.hfield_ncol(field)
    }

    fn objects(&self, kind: Object) -> (MjtObjBase, usize) {
        match kind {
            Object::Body => (MjtObjBase::mjOBJ_BODY, self.mj.body_pos().len()),
            Object::Joint => (MjtObjBase::mjOBJ_JOINT, self.mj.jnt_type().len()),
            Object::Geom => (MjtObjBase::mjOBJ_GEOM, self.mj.geom_type().len()),
            Object::Site => (MjtObjBase::mjOBJ_SITE, self.mj.site_bodyid().len()),
            Object::Camera => (MjtObjBase::mjOBJ_CAMERA, self.mj.cam_fovy().len()),
            Object::Material => (MjtObjBase::mjOBJ_MATERIAL, self.mj.mat_rgba().len()),
            Object::Texture => (MjtObjBase::mjOBJ_TEXTURE, self.mj.tex_type().len()),
            Object::Key => (MjtObjBase::mjOBJ_KEY, self.mj.key_time().len()),
            Object::Actuator => (MjtObjBase::mjOBJ_ACTUATOR, self.mj.actuator_trnid().len()),
        }
    }
}

/// MuJoCo's own handler writes warnings to standard output and to a file in the working folder. The ones that
/// matter are read from its counters instead.
fn report_fatal_errors(message: &MjLogMessage) {
    if message.level() == MjtLogLevel::mjLOG_ERROR {
        eprintln!("MuJoCo: {}", message.subject());
    }
}

/// The range of an address and a count in `mjModel`, where the address of nothing is −1.
pub(crate) fn addresses(first: i32, count: i32) -> Range<usize> {
    first.max(0) as usize..(first.max(0) + count) as usize
}
