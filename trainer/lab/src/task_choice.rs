//! Arguments that select a task and its meshes.

use std::path::PathBuf;
use std::sync::Arc;

use saccade_contract::{Contract, GO2_MODEL, PolicyFile};
use saccade_learn::Agent;
use saccade_sim::Task;
use saccade_support::InputError;

#[derive(clap::Args, Clone, Default)]
pub(crate) struct Meshes {
    /// Render a built-in robot with its maker's meshes, which are in this folder
    #[arg(long = "meshes", value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
    /// Also give its gripper the collision shapes of the maker's model in that folder
    #[arg(long, requires = "folder")]
    pub(crate) collisions: bool,
}

impl Meshes {
    pub(crate) fn apply(&self, task: Task) -> Result<Task, InputError> {
        let Some(folder) = &self.folder else { return Ok(task) };
        if self.collisions { task.with_maker_collisions(folder)? } else { task }.with_meshes(folder)
    }
}

/// The task that the policy was trained on, or else the one named by `--task`, with the policy's observation settings.
pub(crate) fn task_for(file: &PolicyFile, chosen: Option<&str>) -> Result<Task, InputError> {
    let origin = file.path().display().to_string();
    let own = file.metadata().task.as_ref().map(|embedded| Task::from_json(embedded, &origin)).transpose()?;
    let task = match (chosen, own) {
        (Some(chosen), Some(own)) => {
            Task::load(chosen)?.with_observation(own.observation_config())?.fitted_to(own.measurements())?
        }
        (Some(chosen), None) => Task::load(chosen)?,
        (None, Some(own)) => own,
        (None, None) => return Err(InputError::new(origin, "holds no task", "name one with --task")),
    };
    let robot_and_rate = |contract: &Contract| (contract.robot.clone(), contract.control_period);
    let (trained, offered) = (file.contract(), task.contract());
    let other_robot = (robot_and_rate(trained) != robot_and_rate(offered)).then_some("robot and rate");
    let Some(part) = trained.difference(offered).or(other_robot) else { return Ok(task) };
    let cause = format!("its {part} are not those of the task `{}`", task.name());
    Err(InputError::new(origin, cause, "use the task that it was trained on, or a variation that keeps them"))
}

pub(crate) fn is_for_go2(file: &PolicyFile) -> bool {
    file.contract().robot.as_deref() == Some(GO2_MODEL)
}

pub(crate) fn task_of(agent: &Agent) -> &Arc<Task> {
    agent.task().expect("this program makes and loads agents only with tasks")
}
