//! Each algorithm on a small problem whose optimum is known.

use std::sync::Arc;

use saccade_learn::{Actions, Agent, AgentSettings, Algorithm, Environment, Outcome, Step};
use saccade_sim::Task;

use crate::small_settings;

/// A point on a line. Only the second of an episode's two moves pays, by the distance from the middle *before* it. So
/// the first must go straight there, which only a critic that bootstraps can know.
struct TwoMoves {
    is_discrete: bool,
    position: f32,
    steps: f32,
}

impl Environment for TwoMoves {
    fn observation_len(&self) -> usize {
        2
    }

    fn actions(&self) -> Actions {
        if self.is_discrete { Actions::Discrete(3) } else { Actions::Continuous(vec![[-1.0, 3.0]]) }
    }

    fn reset(&mut self, seed: u64) -> Vec<f32> {
        (self.position, self.steps) = ((seed % 3) as f32 - 1.0, 0.0);
        vec![self.position, self.steps]
    }

    /// An action of 1 stays put.
    fn step(&mut self, action: &[f32]) -> Step {
        let (reward, outcome) =
            if self.steps == 0.0 { (0.0, Outcome::Running) } else { (-self.position.powi(2), Outcome::Terminated) };
        (self.position, self.steps) = (self.position + action[0] - 1.0, self.steps + 1.0);
        Step::new(vec![self.position, self.steps], reward, outcome)
    }
}

#[test]
fn every_standard_algorithm_finds_the_optimal_first_move() {
    for algorithm in
        Algorithm::all().filter(|&algorithm| !matches!(algorithm, Algorithm::Sdpg | Algorithm::Distillation))
    {
        let (own, steps) = match algorithm {
            Algorithm::Ppo | Algorithm::PpoKl => ("n_steps=64 n_epochs=4 learning_rate=lin_0.01", 6000),
            Algorithm::Dqn => ("", 2000),
            Algorithm::Td3 | Algorithm::Ddpg => ("tau=0.05 learning_starts=400 noise_type=normal", 2000),
            Algorithm::DrqV2 => ("tau=0.05 n_steps=1", 2000),
            _ => ("tau=0.05 ent_coef=0.02 offline_ratio=0", 2000),
        };
        let settings =
            small_settings(&format!("{algorithm} net_arch=[32,32] batch_size=64 learning_rate=lin_0.01 {own}"));
        let make = || TwoMoves { is_discrete: algorithm == Algorithm::Dqn, position: 0.0, steps: 0.0 };
        let mut agent = Agent::with_environment(make, settings.unwrap(), 0).unwrap();
        agent.learn(steps).unwrap();
        let moves = [-1.0, 0.0, 1.0].map(|position| agent.predict(&[position, 0.0]).unwrap()[0]);
        let is_optimal = moves.iter().zip([2.0, 1.0, 0.0]).all(|(got, best)| (got - best).abs() < 0.3);
        assert!(is_optimal, "{algorithm}: {moves:?}");
    }
}

/// SDPG needs a task. Doing nothing returns about −1,200 here, and the optimum is about −150.
#[test]
fn sdpg_swings_the_pendulum_up() {
    let task = Arc::new(Task::load("Pendulum-v1").unwrap());
    let settings = AgentSettings::for_task(Algorithm::Sdpg, &task, None, None, &[]).unwrap();
    let mut agent = Agent::new(task, settings, 0).unwrap();
    agent.learn(500_000).unwrap();
    let mean_return = agent.history().latest().mean_return.unwrap();
    assert!(mean_return > -300.0, "{mean_return}");
}
