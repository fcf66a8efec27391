//! The parameters of a pair's contacts, from its `<pair>` or from those of its two geoms.

use mujoco_rs::mujoco_c::{mjMINMU, mjMINVAL};
use saccade_simd::{Lanes, Simd};

use crate::Model;
use crate::simd::contact::{ContactGroup, Geom};
use crate::simd::unsupported::Unsupported;

/// Where a pair's sliding friction comes from. That of a geom differs by lane.
#[derive(Clone, Copy, Debug)]
pub(super) enum Friction {
    Explicit(f32),
    /// The geom with the higher priority.
    Geom(usize),
    Greater,
}

impl Friction {
    #[inline(always)]
    pub(super) fn mix<S: Simd>(self, [a, b]: [usize; 2], geoms: &[Geom<S>]) -> Lanes<S> {
        let friction = match self {
            Self::Explicit(friction) => geoms[a].friction.splat(friction),
            Self::Geom(geom) => geoms[geom].friction,
            Self::Greater => geoms[a].friction.max(geoms[b].friction),
        };
        friction.max(friction.splat(mjMINMU as f32))
    }
}

/// A pair's group, its sliding friction and its gap.
type Parameters = (ContactGroup, Friction, f64);

/// Those of a `<pair>`.
pub(super) fn explicit(model: &Model, pair: usize, bodies: [usize; 2]) -> Result<Parameters, Unsupported> {
    let mj = &model.mj;
    let (condim, [sliding, across, torsional, rolling, rolling_across]) =
        (mj.pair_dim()[pair], mj.pair_friction()[pair]);
    refuse_unmodelled(model, [mj.pair_geom1()[pair], mj.pair_geom2()[pair]].map(|geom| geom as usize))?;
    refuse(mj.pair_adhesion()[pair] != 0.0, "contact adhesion")?;
    refuse(mj.pair_solreffriction()[pair] != [0.0; 2], "a contact pair with solreffriction")?;
    let is_anisotropic = (condim >= 3 && sliding != across) || (condim == 6 && rolling != rolling_across);
    refuse(is_anisotropic, "a contact pair with anisotropic friction")?;
    let group = ContactGroup {
        bodies,
        condim: condim as usize,
        torsional_friction: torsional.max(mjMINMU),
        rolling_friction: rolling.max(mjMINMU),
        solref: mj.pair_solref()[pair],
        solimp: mj.pair_solimp()[pair],
        margin: mj.pair_margin()[pair],
    };
    Ok((group, Friction::Explicit(sliding as f32), mj.pair_gap()[pair]))
}

/// Those of two geoms. Margins and gaps add up. For the rest, a geom of higher priority has its way.
pub(super) fn mixed(model: &Model, geoms: [usize; 2], bodies: [usize; 2]) -> Result<Parameters, Unsupported> {
    let mj = &model.mj;
    refuse_unmodelled(model, geoms)?;
    let sum = |values: &[f64]| values[geoms[0]] + values[geoms[1]];
    let ([a, b], friction) = match geoms.map(|geom| mj.geom_priority()[geom]) {
        [first, second] if first == second => (geoms, Friction::Greater),
        [first, second] => {
            let geom = geoms[usize::from(second > first)];
            ([geom; 2], Friction::Geom(geom))
        }
    };
    let weight = match [a, b].map(|geom| Some(mj.geom_solmix()[geom]).filter(|&solmix| solmix >= mjMINVAL)) {
        [Some(first), Some(second)] => first / (first + second),
        [Some(_), None] => 1.0,
        [None, Some(_)] => 0.0,
        [None, None] => 0.5,
    };
    let blend = |first: f64, second: f64| weight * first + (1.0 - weight) * second;
    let (solref, solimp) = (mj.geom_solref(), mj.geom_solimp());
    // A negative `solref` is minus a stiffness and a damping, so the lesser is the stiffer.
    let is_direct = solref[a][0] <= 0.0 || solref[b][0] <= 0.0;
    let mix_solref = |first: f64, second: f64| if is_direct { first.min(second) } else { blend(first, second) };
    let greater = |kind: usize| mj.geom_friction()[a][kind].max(mj.geom_friction()[b][kind]).max(mjMINMU);
    let group = ContactGroup {
        bodies,
        condim: mj.geom_condim()[a].max(mj.geom_condim()[b]) as usize,
        torsional_friction: greater(1),
        rolling_friction: greater(2),
        solref: std::array::from_fn(|index| mix_solref(solref[a][index], solref[b][index])),
        solimp: std::array::from_fn(|index| blend(solimp[a][index], solimp[b][index])),
        margin: sum(mj.geom_margin()),
    };
    Ok((group, friction, sum(mj.geom_gap())))
}

fn refuse_unmodelled(model: &Model, geoms: [usize; 2]) -> Result<(), Unsupported> {
    let mj = &model.mj;
    refuse(geoms.iter().any(|&geom| mj.geom_adhesion()[geom] != 0.0), "contact adhesion")?;
    refuse(geoms.iter().any(|&geom| mj.geom_surfacevel()[geom] != [0.0; 6]), "a geom with a surface velocity")
}

fn refuse(is_present: bool, feature: &str) -> Result<(), Unsupported> {
    if is_present { Err(Unsupported(feature.into())) } else { Ok(()) }
}
