//! Runs that start from a policy's weights.

use std::sync::Arc;

use saccade_contract::PolicyFile;
use saccade_learn::{Agent, AgentSettings, Algorithm};
use saccade_nn::onnx;
use saccade_sim::Task;

use crate::{checkpoint, iterated, weights};

const TINY: &str =
    "budget.steps=100000 rollout.groups=4 estimator.batch=8 estimator.hidden=[16] actor.hidden=[16] encoder.features=8";

fn agent(algorithm: Algorithm, task: &str, seed: u64, overrides: &str) -> Agent {
    let settings = AgentSettings::new(algorithm, &Vec::from_iter(overrides.split_whitespace())).unwrap();
    Agent::new(Arc::new(Task::load(task).unwrap()), settings, seed).unwrap()
}

fn policy(agent: &Agent) -> PolicyFile {
    agent.export("policy.onnx".as_ref()).unwrap().file
}

#[test]
fn a_run_starts_with_the_policys_actions_in_any_algorithm() {
    for (algorithm, overrides) in
        [(Algorithm::Sdpg, TINY), (Algorithm::Ppo, "normalize=true n_steps=64"), (Algorithm::Sac, "")]
    {
        let (trained, mut new) =
            (iterated(agent(algorithm, "Pendulum-v1", 1, overrides), 3), agent(algorithm, "Pendulum-v1", 2, overrides));
        let action = |agent: &Agent| agent.predict(&[0.6, 0.8, -2.0]).unwrap();
        assert_ne!(action(&new), action(&trained));
        assert_eq!(new.init_from(&policy(&trained)).unwrap(), [""; 0]);
        assert_eq!(action(&new), action(&trained), "{algorithm}");
    }
}

#[test]
fn target_networks_start_from_the_policy_too() {
    for (algorithm, task) in [(Algorithm::Td3, "Pendulum-v1"), (Algorithm::Dqn, "CartPole-v1")] {
        let [first, mut new] = [1, 2].map(|seed| agent(algorithm, task, seed, "net_arch=[8] buffer_size=100"));
        new.init_from(&policy(&first)).unwrap();
        assert!(weights(&new, "target.") == weights(&new, "networks."), "{algorithm}");
    }
}

#[test]
fn a_frozen_actor_keeps_its_weights_and_normalisation_through_training_and_a_checkpoint() {
    let trained = policy(&iterated(agent(Algorithm::Sdpg, "so101-lift", 1, TINY), 3));
    let mut new =
        agent(Algorithm::Sdpg, "so101-lift", 2, &format!("{TINY} actor.frozen=0.5 observation.cameras=['front']"));
    assert_eq!(new.init_from(&trained).unwrap(), [""; 0]);
    let new = iterated(Agent::load(checkpoint(&iterated(new, 2)).path()).unwrap(), 2);
    let [before, after] = [&trained, &policy(&new)].map(|file| onnx::weights(file.bytes()));
    let changes = before.iter().filter(|(name, _)| !name.starts_with("constant")).map(|(name, (_, values))| {
        let new = &after[&name.replace("wrist", "front")].1;
        (name, values.iter().zip(new).map(|(old, new)| (old - new).abs() / old.abs().max(1.0)).fold(0.0, f32::max))
    });
    for (name, change) in changes {
        let is_trained = name.starts_with("encoder") || name.starts_with("estimator");
        assert!(if is_trained { (1e-6..0.1).contains(&change) } else { change < 1e-6 }, "{name}: {change}");
    }
}

#[test]
fn layers_that_do_not_fit_are_named_and_a_policy_with_none_that_do_is_refused() {
    let lift = policy(&agent(Algorithm::Sdpg, "so101-lift", 1, TINY));
    let fresh = agent(Algorithm::Sdpg, "so101-place", 2, TINY).init_from(&lift).unwrap();
    assert!(
        fresh.iter().any(|name| name.starts_with("estimator.output"))
            && !fresh.iter().any(|name| name.starts_with("encoder"))
    );
    let refusal = agent(Algorithm::Sac, "Pendulum-v1", 0, "").init_from(&lift).unwrap_err().to_string();
    assert!(refusal.contains("policy.onnx: has no layer that fits"), "{refusal}");
}
