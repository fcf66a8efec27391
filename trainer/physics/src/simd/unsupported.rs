//! Which models the SIMD back end can simulate. Collision detection checks the geoms.

use std::fmt;

use mujoco_rs::prelude::*;

use crate::{Model, Object};

/// The feature that keeps a model in MuJoCo, as a short phrase such as "fluid forces".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(pub String);

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}

/// Each kind of thing must be one that is known to be simulated, so a kind that MuJoCo adds is refused.
pub(super) fn check(model: &Model) -> Result<(), Unsupported> {
    let actuators = (0..model.count(Object::Actuator)).flat_map(|actuator| actuator_features(model, actuator));
    let mut features = options(model.mj.opt()).into_iter().chain(elements(&model.mj)).chain(actuators);
    features.find(|(_, is_used)| *is_used).map_or(Ok(()), |(feature, _)| Err(Unsupported(feature.to_owned())))
}

/// Features, each with whether the model uses it.
type Features = Vec<(&'static str, bool)>;

fn options(opt: &MjOption) -> Features {
    let integrators = [MjtIntegrator::mjINT_EULER, MjtIntegrator::mjINT_IMPLICITFAST, MjtIntegrator::mjINT_RK4];
    let is_enabled = |flag: MjtEnableBit| opt.enableflags & flag as i32 != 0;
    let only_report = [MjtEnableBit::mjENBL_ENERGY, MjtEnableBit::mjENBL_FWDINV, MjtEnableBit::mjENBL_INVDISCRETE];
    let other_flags = only_report.into_iter().fold(opt.enableflags, |flags, flag| flags & !(flag as i32));
    vec![
        (
            "an integrator other than Euler, implicitfast and RK4",
            !integrators.map(|known| known as i32).contains(&opt.integrator),
        ),
        ("fluid forces", opt.density != 0.0 || opt.viscosity != 0.0),
        ("the noslip solver", opt.noslip_iterations > 0),
        ("the override flag", is_enabled(MjtEnableBit::mjENBL_OVERRIDE)),
        ("sleeping", is_enabled(MjtEnableBit::mjENBL_SLEEP)),
        ("the diagexact flag", is_enabled(MjtEnableBit::mjENBL_DIAGEXACT)),
        ("an optional flag", other_flags != 0),
    ]
}

fn elements(mj: &MjModel) -> Features {
    let is_scalar = |kind: &MjtEq| matches!(kind, MjtEq::mjEQ_JOINT | MjtEq::mjEQ_TENDON);
    let polynomials =
        [mj.jnt_stiffnesspoly(), mj.dof_dampingpoly(), mj.tendon_stiffnesspoly(), mj.tendon_dampingpoly()];
    vec![
        ("a flex", mj.nflex() > 0),
        ("a plugin", mj.nplugin() > 0),
        ("an actuator or a sensor with a delay or a history", mj.nhistory() > 0),
        ("a spatial tendon", mj.wrap_type().iter().any(|&kind| kind != MjtWrap::mjWRAP_JOINT)),
        ("a tendon with an actuatorfrcrange", mj.tendon_actfrclimited().contains(&true)),
        (
            "an equality between bodies",
            mj.eq_type().iter().zip(mj.eq_active0()).any(|(kind, &is_active)| is_active && !is_scalar(kind)),
        ),
        ("polynomial stiffness or damping", polynomials.iter().any(|array| is_used(array.as_flattened()))),
        ("a joint with actuatorgravcomp", mj.jnt_actgravcomp().contains(&true)),
        ("an actuator with several controls or forces", [mj.nu(), mj.nout()] != [mj.nactuator(); 2]),
    ]
}

fn actuator_features(model: &Model, actuator: usize) -> Features {
    let mj = &model.mj;
    let is_transmitted = match mj.actuator_trntype()[actuator] {
        MjtTrn::mjTRN_JOINT | MjtTrn::mjTRN_TENDON => true,
        MjtTrn::mjTRN_JOINTINPARENT => model.is_scalar_joint(mj.actuator_trnid()[actuator][0] as usize),
        _ => false,
    };
    let is_affine = matches!(mj.actuator_gaintype()[actuator], MjtGain::mjGAIN_FIXED | MjtGain::mjGAIN_AFFINE)
        && matches!(mj.actuator_biastype()[actuator], MjtBias::mjBIAS_NONE | MjtBias::mjBIAS_AFFINE);
    let is_filter = matches!(
        (mj.actuator_dyntype()[actuator], mj.actuator_actnum()[actuator]),
        (MjtDyn::mjDYN_NONE, 0) | (MjtDyn::mjDYN_INTEGRATOR | MjtDyn::mjDYN_FILTER | MjtDyn::mjDYN_FILTEREXACT, 1)
    );
    let own = [mj.actuator_damping()[actuator], mj.actuator_armature()[actuator]];
    vec![
        ("an actuator that drives neither a joint nor a tendon", !is_transmitted),
        ("an actuator whose gain or bias is not affine, such as a muscle", !is_affine),
        ("an actuator whose dynamics are not a filter or an integrator", !is_filter),
        ("an actuator with several controls or forces", mj.actuator_ctrlnum()[actuator] != 1),
        ("an actuator's own damping or armature", is_used(&own) || is_used(&mj.actuator_dampingpoly()[actuator])),
    ]
}

fn is_used(values: &[f64]) -> bool {
    values.iter().any(|&value| value != 0.0)
}
