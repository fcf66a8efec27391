//! Arguments that name a task, or a policy that carries one.

use std::path::PathBuf;

use saccade_contract::{Contract, PolicyFile};
use saccade_sim::Task;
use saccade_support::InputError;

use crate::runs::policy_at;
use crate::task_choice::{is_for_go2, task_for};

#[derive(clap::Args)]
pub(crate) struct TaskOrPolicy {
    /// A built-in task or the path of a task file
    #[arg(long, required_unless_present = "policy")]
    task: Option<String>,
    /// Take the task from this policy file, run folder or shipped policy, as that policy sees it
    #[arg(long, value_name = "POLICY.onnx")]
    policy: Option<PathBuf>,
}

impl TaskOrPolicy {
    /// If it is for a Go2: the contract, and whether the task has a course. A wrapped policy needs no task.
    pub(crate) fn of_go2(&self) -> Result<Option<(Contract, bool)>, InputError> {
        let file = self.policy.as_deref().map(policy_at).transpose()?;
        if file.as_ref().is_some_and(|file| !is_for_go2(file)) {
            return Ok(None);
        }
        let embedded = file
            .as_ref()
            .and_then(|file| Some(Task::from_json(file.metadata().task.as_ref()?, &file.path().to_string_lossy())));
        let task = self.task.as_deref().map(Task::load).or(embedded).transpose()?;
        let contract =
            file.as_ref().map(PolicyFile::contract).or(task.as_ref().filter(|it| it.is_go2()).map(Task::contract));
        Ok(contract.map(|contract| (contract.clone(), task.as_ref().is_some_and(Task::has_course))))
    }

    pub(crate) fn load(&self) -> Result<Task, InputError> {
        match &self.policy {
            Some(policy) => task_for(&policy_at(policy)?, self.task.as_deref()),
            None => Task::load(self.task.as_deref().unwrap_or_default()),
        }
    }
}
