use std::path::PathBuf;
use std::sync::Arc;

use saccade_learn::{Agent, AgentSettings, Algorithm};
use saccade_sim::Task;
use saccade_support::{InputError, document};

use crate::refusal;

const FILE: &str = r#"
default:
  gamma: 0.5
First-v0: &first
  n_timesteps: !!float 2e4
  learning_rate: lin_3e-4
  gamma: 0.9
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  policy_kwargs: "dict(activation_fn=nn.ReLU,
                       net_arch=dict(pi=[8], vf=[16, 16]),)"
Second-v0:
  <<: *first
  gamma: 0.8
  n_steps: 1_024
  target_kl: 0.03
Wrapped-v0:
  env_wrapper: some.Wrapper
Sly-v0:
  policy_kwargs: "__import__('os').getcwd()"
"#;

fn entry(id: &str) -> Result<AgentSettings, InputError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ppo.yml"), FILE).unwrap();
    AgentSettings::from_zoo(Algorithm::Ppo, &folder.path().join("ppo.yml"), id)
}

fn published(algorithm: &str) -> PathBuf {
    PathBuf::from(std::env::var("SACCADE_PUBLIC_DATA").unwrap()).join(format!("zoo-hyperparams/{algorithm}.yml"))
}

#[test]
fn an_entry_means_what_it_does_in_the_zoo() {
    let spelled_out = "budget.steps=20000 learning_rate=lin_0.0003 gamma=0.8 n_steps=1024 stop_kl=0.03 norm_obs=true \
                       activation_fn=relu net_arch={pi=[8],qf=[16,16]}";
    for (id, overrides) in [("Second-v0", spelled_out), ("Unlisted-v0", "gamma=0.5")] {
        let overrides = Vec::from_iter(overrides.split(' '));
        assert_eq!(entry(id).unwrap(), AgentSettings::new(Algorithm::Ppo, &overrides).unwrap());
    }
}

#[test]
fn letter_case_makes_no_difference() {
    let clean = ["policy=SimbaPolicy", "ent_coef=auto_0.1", "train_freq=[1,'episode']", "net_arch={pi=[8],qf=[4]}"];
    let shouted = clean.map(str::to_uppercase);
    assert_eq!(
        AgentSettings::new(Algorithm::Sac, &shouted.each_ref().map(String::as_str)).unwrap(),
        AgentSettings::new(Algorithm::Sac, &clean).unwrap()
    );
}

#[test]
fn wrappers_and_calls_are_refused_by_name() {
    assert!(refusal(entry("Wrapped-v0")).contains("entry Wrapped-v0: saccade does not support `env_wrapper`"));
    assert!(refusal(entry("Sly-v0")).contains("entry Sly-v0: `policy_kwargs`"));
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn every_published_entry_loads_or_names_what_is_unsupported() {
    let mut loaded = 0;
    for name in ["crossq", "ddpg", "dqn", "ppo", "sac", "td3", "tqc"] {
        let (algorithm, file) = (name.parse().unwrap(), published(name));
        let entries: serde_json::Value = document::parse_yaml(&std::fs::read_to_string(&file).unwrap()).unwrap();
        for id in entries.as_object().unwrap().keys() {
            match Task::load(id) {
                Ok(task) => {
                    let small_buffer = Vec::from_iter((name != "ppo").then(|| "buffer_size=1000".to_owned()));
                    let settings = AgentSettings::for_task(algorithm, &task, None, Some(&file), &small_buffer).unwrap();
                    Agent::new(Arc::new(task), settings, 0).unwrap();
                    loaded += 1;
                }
                Err(error) => {
                    assert!(error.to_string().starts_with(id), "{error}");
                    let Err(error) = AgentSettings::from_zoo(algorithm, &file, id) else { continue };
                    assert!(error.to_string().contains("saccade does not support `"), "{error}");
                }
            }
        }
    }
    assert_eq!(loaded, 46);
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn the_benchmarks_tuned_settings_are_the_zoos() {
    let on_pendulum = ["ppo", "sac", "tqc", "crossq", "td3", "ddpg"].map(|name| (name, "Pendulum-v1"));
    let others = [
        ("ppo", "CartPole-v1"),
        ("dqn", "CartPole-v1"),
        ("sac", "Ant-v4"),
        ("dqn", "MountainCar-v0"),
        ("sac", "MountainCarContinuous-v0"),
    ];
    for (name, id) in on_pendulum.into_iter().chain(others) {
        let (task, file) = (Task::load(id).unwrap(), published(name));
        let unaveraged = ["weight_average=0".to_owned()];
        let [ours, theirs] = [None, Some(file.as_path())]
            .map(|config| AgentSettings::for_task(name.parse().unwrap(), &task, None, config, &unaveraged).unwrap());
        assert_eq!(ours, theirs, "{name} on {id}");
    }
}
