//! One MuJoCo model with its working memory. All of this crate's `unsafe` is here.
#![expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]

use std::sync::Once;

use glam::DVec3;
use mujoco_rs::prelude::*;
use mujoco_rs::wrappers::fun::mju_ray_geom;
use mujoco_rs::wrappers::{MjContact, MjVfs};
use saccade_contract::Pose;

use crate::moment::SceneState;
use crate::terrain::TerrainTerm;

/// Everything that a step reads, including the solver's warm start, so that a restored state replays exactly.
const STATE: u32 = MjtState::mjSTATE_TIME as u32
    | MjtState::mjSTATE_PHYSICS as u32
    | MjtState::mjSTATE_WARMSTART as u32
    | MjtState::mjSTATE_PLUGIN as u32;

const SCENE_FILE: &str = "saccade-scene.xml";

const DIVERGENCE: [MjtWarning; 3] =
    [MjtWarning::mjWARN_BADQPOS, MjtWarning::mjWARN_BADQVEL, MjtWarning::mjWARN_BADQACC];

/// Nothing in a sound simulation moves or turns this fast. MuJoCo's own limit, 1e10, would swamp any statistics.
const DIVERGED_SPEED: f64 = 1e4;

/// Compiles MJCF text, with the files that it names. The error is MuJoCo's own message.
pub(crate) fn compile<'a>(mjcf: &'a str, files: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<MjModel, String> {
    static LOG_HANDLER: Once = Once::new();
    // SAFETY: every use of MuJoCo starts here, and `Once` holds other threads back until this returns.
    LOG_HANDLER.call_once(|| unsafe { set_log_handler(report_fatal_errors) });
    let mut folder = MjVfs::new();
    for (name, bytes) in files.chain([(SCENE_FILE, mjcf.as_bytes())]) {
        folder.add_from_buffer(name, bytes).map_err(|error| error.to_string())?;
    }
    let mut model = MjModel::from_xml_vfs(SCENE_FILE, &folder).map_err(|error| error.to_string())?;
    // The mid phase keeps bounding boxes from compile time, which go stale when a geom is resized or moved.
    model.opt_mut().disableflags |= MjtDisableBit::mjDSBL_MIDPHASE as i32;
    Ok(model)
}

/// MuJoCo's own handler writes warnings to standard output and to a file in the working folder. The ones that
/// matter are read from its counters instead.
fn report_fatal_errors(message: &MjLogMessage) {
    if message.level() == MjtLogLevel::mjLOG_ERROR {
        eprintln!("MuJoCo: {}", message.subject());
    }
}

pub(crate) struct Physics {
    pub(crate) data: MjData<Box<MjModel>>,
    /// After a divergence, the degree of freedom that showed it.
    pub(crate) runaway: usize,
}

impl Physics {
    pub(crate) fn new(model: &MjModel) -> Self {
        Self { data: MjData::new(Box::new(model.clone())), runaway: 0 }
    }

    pub(crate) fn model(&self) -> &MjModel {
        self.data.model()
    }

    pub(crate) fn save(&self, state: &mut Vec<f64>) {
        state.resize(self.state_len(), 0.0);
        self.data.read_state_into(STATE, state);
    }

    pub(crate) fn state_len(&self) -> usize {
        self.model().state_size(STATE)
    }

    pub(crate) fn restore(&mut self, state: &[f64]) {
        self.data.set_state(state, STATE).expect("the state was saved from this model");
    }

    /// Advances one time step. False if the simulation diverged, after which its state is of no use.
    pub(crate) fn step(&mut self) -> bool {
        self.data.step();
        let mut runaway = self.data.qvel().iter().position(|speed| speed.is_nan() || speed.abs() >= DIVERGED_SPEED);
        for kind in DIVERGENCE {
            let warning = &mut self.data.warning_mut()[kind as usize];
            if std::mem::take(&mut warning.number) > 0 {
                runaway = Some(warning.lastinfo as usize);
            }
        }
        self.runaway = runaway.unwrap_or(0);
        runaway.is_none()
    }

    /// Arranges the scene, which `original` describes, as it was `age` steps before `moment`. Only fit for drawing
    /// afterwards.
    pub(crate) fn show(&mut self, original: &MjModel, terrain: &[TerrainTerm], moment: &SceneState, age: usize) {
        for &(geom, scale) in &moment.sizes {
            self.set_geom_scale(original, geom, scale);
        }
        for (position, &seen) in self.data.qpos_mut().iter_mut().zip(moment.positions_at(age, original.qpos0().len())) {
            *position = f64::from(seen);
        }
        moment.layout.apply(terrain, self);
        self.data.kinematics();
        self.data.com_pos();
        self.data.camlight();
    }

    /// The total normal force, in newtons, of the last step's contacts between `geom` and geoms that `counts`.
    pub(crate) fn contact_force(&self, geom: usize, counts: impl Fn(usize) -> bool) -> f64 {
        let touches = |contact: &MjContact| match contact.geom.map(usize::try_from) {
            [Ok(first), Ok(second)] => (first == geom && counts(second)) || (second == geom && counts(first)),
            _ => false,
        };
        let contacts = self.data.contact().iter().enumerate();
        contacts.filter(|(_, contact)| touches(contact)).map(|(index, _)| self.data.contact_force(index)[0]).sum()
    }

    /// How far one of the scene's hinges or slides is from where the scene has it.
    pub(crate) fn coordinate(&self, joint: usize) -> f64 {
        let address = self.model().jnt_qposadr()[joint] as usize;
        self.data.qpos()[address] - self.model().qpos0()[address]
    }

    /// How far straight below `point` the nearest of the world's own geoms is, leaving out meshes.
    pub(crate) fn drop_to_ground(&self, point: DVec3) -> Option<f64> {
        let (model, data, from, down) = (self.model(), &self.data, point.to_array(), [0.0, 0.0, -1.0]);
        let distance = |geom: usize| match model.geom_type()[geom] {
            MjtGeomBase::mjGEOM_HFIELD => data.ray_hfield(geom, &from, &down, None),
            MjtGeomBase::mjGEOM_MESH | MjtGeomBase::mjGEOM_SDF => -1.0,
            kind => {
                let (position, axes) = (&data.geom_xpos()[geom], &data.geom_xmat()[geom]);
                mju_ray_geom(position, axes, &model.geom_size()[geom], &from, &down, kind, None)
            }
        };
        (0..model.body_geomnum()[0] as usize).map(distance).filter(|&metres| metres >= 0.0).reduce(f64::min)
    }

    /// Whether two geoms pushed on each other in the last step.
    pub(crate) fn touch(&self, geom: usize, other: usize) -> bool {
        self.contact_force(geom, |touching| touching == other) > 0.0
    }

    /// Sets a position actuator's stiffness, and its strength as a share of what `original` gives it.
    pub(crate) fn set_servo(&mut self, original: &MjModel, actuator: usize, gain: f64, strength: f64) {
        // A servo with no force limit cannot be weakened by degrees, but it can be switched off.
        let stiffness = if strength > 0.0 { original.actuator_gainprm()[actuator][0] * gain } else { 0.0 };
        let model = self.parameters();
        set_stiffness(model, actuator, stiffness);
        model.actuator_forcerange_mut()[actuator] = original.actuator_forcerange()[actuator].map(|f| f * strength);
        if strength <= 0.0 {
            self.settle_servo(actuator);
        }
    }

    /// A servo that filters its control would otherwise start out pulling towards zero.
    pub(crate) fn settle_servo(&mut self, actuator: usize) {
        let model = self.model();
        let position = model.jnt_qposadr()[model.actuator_trnid()[actuator][0] as usize] as usize;
        if let Ok(address) = usize::try_from(model.actuator_actadr()[actuator]) {
            self.data.act_mut()[address] = self.data.qpos()[position];
        }
    }

    /// Resizes a geom relative to `original`. Its mass stays as it was.
    pub(crate) fn set_geom_scale(&mut self, original: &MjModel, geom: usize, scale: f64) {
        let model = self.parameters();
        model.geom_size_mut()[geom] = (DVec3::from(original.geom_size()[geom]) * scale).into();
        model.geom_rbound_mut()[geom] = original.geom_rbound()[geom] * scale;
        model.geom_aabb_mut()[geom] = original.geom_aabb()[geom].map(|length| length * scale);
    }

    pub(crate) fn set_sliding_friction(&mut self, geom: usize, friction: f64) {
        self.parameters().geom_friction_mut()[geom][0] = friction;
    }

    pub(crate) fn set_damping(&mut self, original: &MjModel, scale: f64) {
        let dampings = self.parameters().dof_damping_mut();
        dampings.iter_mut().zip(original.dof_damping()).for_each(|(damping, written)| *damping = written * scale);
    }

    /// Moves a body that has no joint.
    pub(crate) fn move_body(&mut self, body: usize, pose: &Pose) {
        let model = self.parameters();
        model.body_pos_mut()[body] = pose.position;
        model.body_quat_mut()[body] = pose.orientation;
    }

    pub(crate) fn move_geom(&mut self, geom: usize, position: [f64; 3]) {
        let model = self.parameters();
        model.geom_pos_mut()[geom] = position;
        // MuJoCo does not read the place of a geom that it found at its body's origin.
        model.geom_sameframe_mut()[geom] = MjtSameFrame::mjSAMEFRAME_NONE;
    }

    /// A height field's rows, from 0 to 1.
    pub(crate) fn heights_mut(&mut self, field: usize) -> &mut [f32] {
        let model = self.parameters();
        let (first, count) = (model.hfield_adr()[field], model.hfield_nrow()[field] * model.hfield_ncol()[field]);
        &mut model.hfield_data_mut()[first as usize..][..count as usize]
    }

    fn parameters(&mut self) -> &mut MjModel {
        // SAFETY: callers only write real-valued parameters and flags, never a size, an index or the model as a whole.
        unsafe { self.data.model_mut() }
    }
}

/// For a position actuator only.
pub(crate) fn set_stiffness(model: &mut MjModel, actuator: usize, stiffness: f64) {
    // SAFETY: a position actuator's first gain is a plain number; only other kinds keep indices there.
    let gains = unsafe { model.actuator_gainprm_mut() };
    gains[actuator][0] = stiffness;
    model.actuator_biasprm_mut()[actuator][1] = -stiffness;
}

/// Gives a geom one of the model's materials.
pub(crate) fn set_material(model: &mut MjModel, geom: usize, material: usize) {
    assert!(material < model.mat_rgba().len(), "there is no such material");
    // SAFETY: the index was just checked against the model's materials.
    let materials = unsafe { model.geom_matid_mut() };
    materials[geom] = material as i32;
}
