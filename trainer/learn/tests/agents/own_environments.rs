use saccade_learn::{Actions, Agent, AgentSettings, Algorithm, Environment, Outcome, Step};

use crate::{checkpoint, refusal, small_settings};

/// Each episode is one step. One door pays 1 and terminates. The other pays 0.6 and ends as `ending` says.
///
/// After a time limit the future still counts, so at γ = 0.8 always taking the second is worth 3 and not 0.6.
#[derive(Clone)]
pub(crate) struct Doors {
    pub(crate) actions: Actions,
    pub(crate) ending: Outcome,
    pub(crate) reward_scale: f32,
}

impl Environment for Doors {
    fn observation_len(&self) -> usize {
        1
    }

    fn actions(&self) -> Actions {
        self.actions.clone()
    }

    fn reset(&mut self, _seed: u64) -> Vec<f32> {
        vec![1.0]
    }

    fn step(&mut self, action: &[f32]) -> Step {
        let (reward, outcome) = if action[0] > 0.5 { (0.6, self.ending) } else { (1.0, Outcome::Terminated) };
        Step::new(vec![1.0], self.reward_scale * reward, outcome)
    }
}

fn doors(ending: Outcome) -> Doors {
    Doors { actions: Actions::Continuous(vec![[0.0, 1.0]]), ending, reward_scale: 1.0 }
}

#[test]
fn a_time_limit_bootstraps_and_a_termination_does_not() {
    for (line, actions) in [
        ("ppo n_epochs=4", Actions::Discrete(2)),
        ("dqn train_freq=1", Actions::Discrete(2)),
        ("sac train_freq=2 tau=0.1 ent_coef=0.05 learning_starts=200", doors(Outcome::Running).actions),
    ] {
        let takes_second_door = |ending: Outcome| {
            let settings = small_settings(&format!("{line} gamma=0.8 learning_rate=0.01")).unwrap();
            let mut agent =
                Agent::with_environment(|| Doors { actions: actions.clone(), ..doors(ending) }, settings, 0).unwrap();
            agent.learn(1000).unwrap();
            agent.predict(&[1.0]).unwrap()[0] > 0.5
        };
        assert_eq!([Outcome::Truncated, Outcome::Terminated].map(takes_second_door), [true, false], "{line}");
    }
}

#[test]
fn a_saved_agent_predicts_the_same_and_opens_only_with_its_own_environment() {
    let make = || doors(Outcome::Truncated);
    let mut agent = Agent::with_environment(make, small_settings("td3 norm_obs=true").unwrap(), 0).unwrap();
    agent.learn(40).unwrap();
    let saved = checkpoint(&agent);
    assert!(agent.export(saved.path()).unwrap().max_abs_error < 1e-4);

    let mut loaded = Agent::load_with(saved.path(), make).unwrap();
    assert_eq!(loaded.predict(&[1.01]).unwrap(), agent.predict(&[1.01]).unwrap());
    loaded.learn(40).unwrap();
    assert_eq!(loaded.env_steps(), 80);
    assert!(refusal(loaded.predict(&[1.0, 2.0])).contains("has 2 numbers"));
    assert!(refusal(Agent::load(saved.path())).contains("Agent::load_with"));
    let wider = || Doors { actions: Actions::Continuous(vec![[0.0, 2.0]]), ..make() };
    assert!(refusal(Agent::load_with(saved.path(), wider)).contains("the environment that it was trained in"));
}

#[test]
fn updates_that_are_not_finite_are_counted_and_end_the_run_when_they_persist() {
    for line in ["ppo", "sac"] {
        let overflowing = || Doors { reward_scale: 3e38, ..doors(Outcome::Truncated) };
        let mut agent = Agent::with_environment(overflowing, small_settings(line).unwrap(), 0).unwrap();
        agent.learn(32).unwrap();
        assert!(agent.history().skipped_updates() >= 4, "{line}");
        assert!(refusal(agent.learn(2000)).contains("in a row had a gradient that is not finite"), "{line}");
    }
}

#[test]
fn sdpg_refuses_an_environment_that_it_cannot_copy() {
    let settings = AgentSettings::new(Algorithm::Sdpg, &[]).unwrap();
    assert!(refusal(Agent::with_environment(|| doors(Outcome::Truncated), settings, 0)).contains("cannot be copied"));
}

#[test]
fn an_impossible_action_space_is_refused() {
    let ranges = [vec![], vec![[1.0, 1.0]], vec![[0.0, f32::INFINITY]], vec![[f32::NAN, 1.0]]];
    for actions in ranges.map(Actions::Continuous).into_iter().chain([0, 1].map(Actions::Discrete)) {
        let make = || Doors { actions: actions.clone(), ..doors(Outcome::Truncated) };
        let message = refusal(Agent::with_environment(make, small_settings("ppo").unwrap(), 0));
        assert!(message.contains("correct its `actions`"), "{actions:?}: {message}");
    }
}
