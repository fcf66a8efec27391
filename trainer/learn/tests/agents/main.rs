//! Whole runs of the standard algorithms, on small networks.

mod datasets;
mod own_environments;
mod runs;
mod sdpg;
mod shipped;
mod zoo_files;

use std::sync::Arc;

use saccade_learn::{Agent, AgentSettings};
use saccade_sim::Task;
use saccade_support::InputError;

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

fn refusal<T>(result: Result<T, InputError>) -> String {
    result.err().expect("it was accepted").to_string()
}
