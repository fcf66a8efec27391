//! Whole runs of every algorithm, on small networks.

mod datasets;
mod distillation;
mod init;
mod learning;
mod own_environments;
mod runs;
mod sdpg;
mod shipped;
mod zoo_files;

use std::sync::Arc;

use saccade_learn::{Agent, AgentSettings};
use saccade_sim::Task;
use saccade_support::InputError;
use tempfile::NamedTempFile;

/// `line` is an algorithm and then settings, parted by spaces. They overlay some that make a run quick.
fn small_settings(line: &str) -> Result<AgentSettings, InputError> {
    let mut words = line.split_whitespace();
    let name = words.next().unwrap();
    let of_family = match name {
        "ppo" | "ppo-kl" => "n_envs=2 n_steps=16 n_epochs=2",
        "dqn" => "learning_starts=8 train_freq=4 buffer_size=500 target_update_interval=8",
        _ => "learning_starts=8 train_freq=4 buffer_size=500 gradient_steps=2 policy_delay=2",
    };
    let shared = "budget.steps=400 net_arch=[8,8] batch_size=16".split(' ');
    AgentSettings::new(name.parse()?, &shared.chain(of_family.split(' ')).chain(words).collect::<Vec<_>>())
}

fn agent(task: &str, line: &str) -> Result<Agent, InputError> {
    Agent::new(Arc::new(Task::load(task).unwrap()), small_settings(line)?, 0)
}

fn iterated(mut agent: Agent, iterations: usize) -> Agent {
    (0..iterations).for_each(|_| drop(agent.iterate().unwrap()));
    agent
}

/// The weights alone: a policy file's metadata names its settings, so any two runs' files differ.
fn graph_after(agent: Agent, iterations: usize) -> Vec<u8> {
    let export = iterated(agent, iterations).export("test.onnx".as_ref()).unwrap();
    let bytes = export.file.bytes();
    bytes[..bytes.windows(12).position(|key| key == b"saccade.task").unwrap()].to_vec()
}

fn checkpoint(agent: &Agent) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    agent.save(file.path()).unwrap();
    file
}

fn on_threads<T: Send>(threads: usize, run: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run)
}

/// The weights whose names start so, as a checkpoint has them.
fn weights(agent: &Agent, prefix: &str) -> Vec<u8> {
    let bytes = std::fs::read(checkpoint(agent)).unwrap();
    let mut tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.retain(|(name, _)| name.starts_with(prefix));
    tensors.sort_by(|first, second| first.0.cmp(&second.0));
    assert!(!tensors.is_empty(), "{prefix}");
    tensors.iter().flat_map(|(_, tensor)| tensor.data().to_vec()).collect()
}

fn refusal<T>(result: Result<T, InputError>) -> String {
    result.err().expect("it was accepted").to_string()
}
