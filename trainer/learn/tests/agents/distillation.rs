use std::sync::Arc;

use saccade_learn::{Agent, AgentSettings, Algorithm};
use saccade_sim::Task;
use saccade_support::InputError;

use crate::{checkpoint, graph_after, iterated, refusal};

fn student(task: &str, teacher: &str, more: &str) -> Result<Agent, InputError> {
    let task = Arc::new(Task::load(task).unwrap());
    let teacher = format!("teacher={}/../../models/policies/{teacher}.onnx", env!("CARGO_MANIFEST_DIR"));
    let overrides = Vec::from_iter(more.split(' ').map(String::from).chain([teacher]));
    Agent::new(task.clone(), AgentSettings::for_task(Algorithm::Distillation, &task, None, None, &overrides)?, 0)
}

/// Doing nothing returns about −1,200 here, and the teacher about −150.
#[test]
fn a_student_comes_to_act_as_its_teacher() {
    let mut student = student("Pendulum-v1", "sac-n/Pendulum-v1", "rollout.groups=32").unwrap();
    student.learn(60_000).unwrap();
    let mean_return = student.history().latest().mean_return.unwrap();
    assert!(mean_return > -300.0, "{mean_return}");
}

#[test]
fn a_recurrent_student_from_pixels_resumes_exactly() {
    let settings = "budget.steps=500 observation.kind=pixels rollout.groups=4 actor.rnn_hidden_dim=4";
    let begin = || student("hopper", "hopper", settings).unwrap();
    let saved = checkpoint(&iterated(begin(), 2));
    assert!(graph_after(Agent::load(saved.path()).unwrap(), 2) == graph_after(begin(), 4));
}

#[test]
fn a_checkpoint_outlives_its_teachers_file() {
    let teacher = tempfile::NamedTempFile::new().unwrap();
    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/policies/sac-n/Pendulum-v1.onnx");
    std::fs::copy(shipped, teacher.path()).unwrap();
    let named = format!("teacher={}", teacher.path().display());
    let settings = AgentSettings::new(Algorithm::Distillation, &["budget.steps=500", "rollout.groups=4", &named]);
    let student = Agent::new(Task::load("Pendulum-v1").unwrap().into(), settings.unwrap(), 0).unwrap();
    let saved = checkpoint(&student);
    teacher.close().unwrap();
    assert!(graph_after(Agent::load(saved.path()).unwrap(), 1) == graph_after(student, 1));
}

#[test]
fn a_teacher_must_be_a_policy_for_the_task_from_state() {
    for (teacher, cause) in
        [("walker", "observation terms"), ("hopper-pixels", "camera views"), ("absent", "absent.onnx")]
    {
        let message = refusal(student("hopper", teacher, "observation.kind=pixels"));
        assert!(message.contains(cause), "{message}");
    }
    assert!(refusal(student("hopper", "hopper", "observation.action_repeat=1")).contains("control steps"));
    let settings = AgentSettings::new(Algorithm::Distillation, &[]).unwrap();
    assert!(refusal(Agent::new(Task::load("hopper").unwrap().into(), settings, 0)).contains("has no teacher"));
}
