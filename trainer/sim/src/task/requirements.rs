//! What a task's terms require of the rest of its file, and of the physics.

use saccade_contract::Contract;
use saccade_physics::{Model, Outputs};
use saccade_support::document::suggest;

use crate::randomise::Hurdles;
use crate::source::TaskSpec;
use crate::terms::{Equations, Field, PrivilegedTerm, Reward};
use crate::values::{SpecError, invalid};

/// Some terms only make sense with another part of the file.
pub(super) fn check(spec: &TaskSpec, contract: &Contract, model: &Model) -> Result<(), SpecError> {
    if spec.robot.is_some() && !spec.observation.sensed.is_empty() {
        return invalid("`observation.sensed`: no robot can supply these", "move them to `privileged`");
    }
    if let Some((name, _)) = spec.measures.iter().find(|(_, term)| term.describe(contract, model).1 != 1) {
        return invalid(format!("`measures.{name}`: it is not one number"), "use a term such as distance or progress");
    }
    if let Some(name) = spec.averaged_measures.iter().find(|name| !spec.measures.contains_key(*name)) {
        return Err((
            format!("`averaged_measures`: there is no measure `{name}`"),
            suggest(name, spec.measures.keys()),
        ));
    }
    if spec.observation.history.steps > 1 && !spec.observation.sensed.is_empty() {
        return invalid("`observation.history` does not cover `sensed` terms", "take one of them out");
    }
    if spec.equations.is_some_and(|equations| spec.robot.is_some() || !equations.fit(model)) {
        return invalid("`equations`: they do not fit this scene", "use the built-in task's scene");
    }
    let has_reward = |is_it: fn(&Reward) -> bool| spec.reward.iter().any(is_it);
    let observes = |name: &str| spec.privileged_terms().any(|term| term.describe(contract, model).0 == name);
    if has_reward(|term| matches!(term, Reward::SwingCost { .. })) && spec.equations != Some(Equations::Pendulum) {
        return invalid("the term `swing_cost` finds no pendulum", "use it only in a variation of Pendulum-v1");
    }
    let about_hurdles = ["hurdles_ahead", "hurdles_cleared"].into_iter().find(|name| observes(name));
    if let Some(name) = about_hurdles.filter(|_| Hurdles::among(&spec.terrain).is_none()) {
        return invalid(format!("the term `{name}` finds no hurdles"), "add a `hurdles` term to `terrain`");
    }
    if spec.progress.is_none() && (observes("progress") || has_reward(|term| matches!(term, Reward::Progress { .. }))) {
        return invalid("the term `progress` has nothing to watch", "add `progress = { body = \"NAME\" }`");
    }
    Ok(())
}

/// What to read at a reset, and after a step. Contacts and dynamics at a reset take a forward pass, so they are left
/// as zeros unless some observation needs that.
pub(super) fn outputs(spec: &TaskSpec, contacts: bool) -> [Outputs; 2] {
    let needs_forward = |term: &PrivilegedTerm| match term {
        PrivilegedTerm::Mujoco(term) => !matches!(term.field, Field::Qpos | Field::Qvel),
        _ => matches!(
            term,
            PrivilegedTerm::Velocity { .. } | PrivilegedTerm::Spin { .. } | PrivilegedTerm::SpeedError(_)
        ),
    };
    let dynamics = spec.progress.is_some() || spec.privileged_terms().any(needs_forward);
    let is_cfrc_ext = |term: &_| matches!(term, PrivilegedTerm::Mujoco(term) if term.field == Field::CfrcExt);
    let has_contact_cost = spec.reward.iter().any(|term| matches!(term, Reward::ContactCost { .. }));
    let external_forces = has_contact_cost || spec.privileged_terms().any(is_cfrc_ext);
    // Terms reach poses and velocities through points and feet.
    let poses = !spec.points.is_empty() || spec.reward.iter().any(Reward::reads_bodies);
    let at_reset = Outputs { poses, dynamics, contacts: contacts && dynamics, ..Outputs::default() };
    [at_reset, Outputs { dynamics: dynamics || poses, contacts, external_forces, ..at_reset }]
}
