//! What a task's terms need, from the rest of its file and from MuJoCo.

use mujoco_rs::prelude::MjModel;
use saccade_contract::Contract;

use super::field::Field;
use super::reward::Reward;
use super::spec::TaskSpec;
use super::true_state::TrueState;
use super::values::Mistake;
use crate::equations::Equations;
use crate::terrain::Hurdles;

/// Work that MuJoCo only does when asked, and that some term depends on.
pub(crate) struct Needs {
    /// At an episode's start.
    pub(crate) forward_pass: bool,
    /// After each step.
    pub(crate) contact_forces: bool,
}

fn true_states(spec: &TaskSpec) -> impl Iterator<Item = &TrueState> {
    let terms = &spec.observation;
    terms.sensed.iter().chain(&terms.privileged).chain(&terms.estimate).chain(spec.measures.values())
}

/// Some terms only make sense with another part of the file.
pub(super) fn check(spec: &TaskSpec, contract: &Contract, model: &MjModel) -> Result<(), Mistake> {
    let refuse = |cause: String, remedy: &str| Err((cause, remedy.to_owned()));
    if spec.robot.is_some() && !spec.observation.sensed.is_empty() {
        return refuse("`observation.sensed`: no robot can supply these".to_owned(), "move them to `privileged`");
    }
    if let Some((name, _)) = spec.measures.iter().find(|(_, term)| term.describe(contract, model).1 != 1) {
        return refuse(format!("`measures.{name}`: it is not one number"), "use a term such as distance or progress");
    }
    if spec.equations.is_some_and(|equations| spec.robot.is_some() || !equations.fit(model)) {
        return refuse("`equations`: they do not fit this scene".to_owned(), "use the built-in task's scene");
    }
    let is_about_swing = spec.reward.iter().any(|term| matches!(term, Reward::SwingCost { .. }));
    if is_about_swing && spec.equations != Some(Equations::Pendulum) {
        return refuse(
            "the term `swing_cost` finds no pendulum".to_owned(),
            "use it only in a variation of Pendulum-v1",
        );
    }
    let is_about_hurdles =
        |term: &&TrueState| matches!(term, TrueState::HurdlesAhead { .. } | TrueState::HurdlesCleared {});
    if let Some(term) = true_states(spec).find(is_about_hurdles).filter(|_| Hurdles::among(&spec.terrain).is_none()) {
        let cause = format!("the term `{}` finds no hurdles", term.describe(contract, model).0);
        return refuse(cause, "add a `hurdles` term to `terrain`");
    }
    let is_about_progress = spec.reward.iter().any(|term| matches!(term, Reward::Progress { .. }))
        || true_states(spec).any(|term| matches!(term, TrueState::Progress {}));
    if is_about_progress && spec.progress.is_none() {
        return refuse("the term `progress` has nothing to watch".to_owned(), "add `progress = { body = \"NAME\" }`");
    }
    Ok(())
}

pub(super) fn of_mujoco(spec: &TaskSpec) -> Needs {
    let fields = || {
        true_states(spec)
            .filter_map(|term| if let TrueState::Mujoco { field, .. } = term { Some(*field) } else { None })
    };
    let reads_motion =
        true_states(spec).any(|term| matches!(term, TrueState::Velocity { .. } | TrueState::Spin { .. }));
    Needs {
        forward_pass: reads_motion
            || spec.progress.is_some()
            || fields().any(|field| !matches!(field, Field::Qpos | Field::Qvel)),
        contact_forces: fields().any(|field| field == Field::CfrcExt)
            || spec.reward.iter().any(|term| matches!(term, Reward::ContactCost { .. })),
    }
}
