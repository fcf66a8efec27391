//! Teaches SAC to slide a puck to the middle of a line, in an environment written in Rust.

use saccade_learn::{Actions, Agent, AgentSettings, Algorithm, Environment, Outcome, Step};

const EPISODE_STEPS: u32 = 20;
const MAX_MOVE: f32 = 0.2;

#[derive(Default)]
struct Puck {
    place: f32,
    steps: u32,
}

impl Environment for Puck {
    fn observation_len(&self) -> usize {
        1
    }

    fn actions(&self) -> Actions {
        Actions::Continuous(vec![[-MAX_MOVE, MAX_MOVE]])
    }

    fn reset(&mut self, seed: u64) -> Vec<f32> {
        *self = Self { place: (seed % 201) as f32 / 100.0 - 1.0, steps: 0 };
        vec![self.place]
    }

    fn step(&mut self, action: &[f32]) -> Step {
        self.place += action[0];
        self.steps += 1;
        let outcome = if self.steps == EPISODE_STEPS { Outcome::Truncated } else { Outcome::Running };
        Step::new(vec![self.place], -self.place.abs(), outcome)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let settings = AgentSettings::new(Algorithm::Sac, &["net_arch=[32, 32]", "learning_rate=0.003", "gamma=0.9"])?;
    let mut agent = Agent::with_environment(Puck::default, settings, 0)?;
    agent.learn(2000)?;

    let checkpoint = std::env::temp_dir().join(format!("puck-{}.safetensors", std::process::id()));
    agent.save(&checkpoint)?;
    let agent = Agent::load_with(&checkpoint, Puck::default)?;
    std::fs::remove_file(checkpoint)?;

    for place in [-0.8, 0.0, 0.8] {
        println!("At {place:+.1} it moves by {:+.2}", agent.predict(&[place])?[0]);
    }
    Ok(())
}
