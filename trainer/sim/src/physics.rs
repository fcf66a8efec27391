//! One MuJoCo model with its working memory. All of this crate's `unsafe` is here.
#![expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]

use std::sync::Once;

use glam::DVec3;
use mujoco_rs::prelude::*;
use mujoco_rs::wrappers::MjContact;

use crate::moment::Moment;

/// Everything that a step reads, including the solver's warm start, so that a restored state replays exactly.
const STATE: u32 = MjtState::mjSTATE_TIME as u32
    | MjtState::mjSTATE_PHYSICS as u32
    | MjtState::mjSTATE_WARMSTART as u32
    | MjtState::mjSTATE_PLUGIN as u32;

const DIVERGENCE: [MjtWarning; 3] =
    [MjtWarning::mjWARN_BADQPOS, MjtWarning::mjWARN_BADQVEL, MjtWarning::mjWARN_BADQACC];

/// Nothing in a sound simulation moves or turns this fast. MuJoCo's own limit, 1e10, would swamp any statistics.
const DIVERGED_SPEED: f64 = 1e4;

/// Compiles MJCF text. The error is MuJoCo's own message.
pub(crate) fn compile(mjcf: &str) -> Result<MjModel, String> {
    static LOG_HANDLER: Once = Once::new();
    // SAFETY: every use of MuJoCo starts here, and `Once` holds other threads back until this returns.
    LOG_HANDLER.call_once(|| unsafe { set_log_handler(report_fatal_errors) });
    let mut model = MjModel::from_xml_string(mjcf).map_err(|error| error.to_string())?;
    // The mid phase keeps bounding boxes from compile time, which go stale when a geom is resized.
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
}

impl Physics {
    pub(crate) fn new(model: &MjModel) -> Self {
        Self { data: MjData::new(Box::new(model.clone())) }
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
        let warnings = self.data.warning_mut();
        DIVERGENCE.iter().map(|&kind| std::mem::take(&mut warnings[kind as usize].number)).sum::<i32>() == 0
            && self.data.qvel().iter().all(|speed| speed.abs() < DIVERGED_SPEED)
    }

    /// Arranges the scene, which `original` describes, as it was `age` steps before `moment`. Only fit for drawing
    /// afterwards.
    pub(crate) fn show(&mut self, original: &MjModel, moment: &Moment, age: usize) {
        for &(geom, scale) in &moment.sizes {
            self.set_geom_scale(original, geom, scale);
        }
        for (position, &seen) in self.data.qpos_mut().iter_mut().zip(moment.positions_at(age, original.qpos0().len())) {
            *position = f64::from(seen);
        }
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

    /// Whether two geoms pushed on each other in the last step.
    pub(crate) fn touch(&self, geom: usize, other: usize) -> bool {
        self.contact_force(geom, |touching| touching == other) > 0.0
    }

    /// Sets a position actuator's stiffness, and its strength as a share of what `original` gives it.
    pub(crate) fn set_servo(&mut self, original: &MjModel, actuator: usize, gain: f64, strength: f64) {
        // A servo with no force limit cannot be weakened by degrees, but it can be switched off.
        let stiffness = if strength > 0.0 { original.actuator_gainprm()[actuator][0] * gain } else { 0.0 };
        let model = self.parameters();
        // SAFETY: a position actuator's first gain is a plain number; only other kinds keep indices there.
        let gains = unsafe { model.actuator_gainprm_mut() };
        gains[actuator][0] = stiffness;
        model.actuator_biasprm_mut()[actuator][1] = -stiffness;
        model.actuator_forcerange_mut()[actuator] = original.actuator_forcerange()[actuator].map(|f| f * strength);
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

    fn parameters(&mut self) -> &mut MjModel {
        // SAFETY: callers only write real-valued parameters, never a size, an index or the model as a whole.
        unsafe { self.data.model_mut() }
    }
}

/// Gives a geom one of the model's materials.
pub(crate) fn set_material(model: &mut MjModel, geom: usize, material: usize) {
    assert!(material < model.mat_rgba().len(), "there is no such material");
    // SAFETY: the index was just checked against the model's materials.
    let materials = unsafe { model.geom_matid_mut() };
    materials[geom] = material as i32;
}
