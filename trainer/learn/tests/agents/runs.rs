use saccade_infer::Policy;
use saccade_learn::{Agent, Algorithm, Device};
use safetensors::SafeTensors;

use crate::{agent, checkpoint, graph_after, iterated, on_threads, refusal, weights};

const SMALL_IMAGES: &str = "observation.kind=pixels observation.size=16 features_dim=4 \
                            convolutions=[{channels=2,kernel=4,stride=4,padding=0}]";

fn assert_each_differs_and_resumes(task: &str, lines: &[impl AsRef<str>]) {
    let mut seen = Vec::new();
    for line in lines.iter().map(AsRef::as_ref) {
        let saved = checkpoint(&iterated(agent(task, line).unwrap(), 5));
        let whole = graph_after(agent(task, line).unwrap(), 9);
        assert!(graph_after(Agent::load(saved.path()).unwrap(), 4) == whole, "{line} does not resume");
        assert!(graph_after(Agent::load(saved.path()).unwrap(), 0) != whole, "{line} learns nothing");
        assert!(!seen.contains(&whole), "{line} changes nothing");
        seen.push(whole);
    }
}

#[test]
fn each_option_of_ppo_changes_what_is_learned_and_survives_a_checkpoint() {
    let lines = [
        "ppo",
        "ppo-kl",
        "ppo-kl d_target=1e-9",
        "ppo clip_range=0.0001",
        "ppo clip_range_vf=0.0001",
        "ppo learning_rate=lin_0.0003",
        "ppo target_kl=0.01",
        "ppo stop_kl=1e-9",
        "ppo var=0.5",
        "ppo use_sde=true",
        "ppo use_sde=true sde_sample_freq=4",
        "ppo use_sde=true use_expln=true log_std_init=1",
        "ppo ent_coef=0.1",
        "ppo ortho_init=false",
        "ppo normalize_advantage=false",
        "ppo norm_obs=true",
        "ppo norm_reward=true",
        "ppo activation_fn=nn.GELU",
        "ppo activation_fn=elu",
        "ppo activation_fn=nn.LeakyReLU",
    ];
    assert_each_differs_and_resumes("Pendulum-v1", &lines);
}

#[test]
fn each_actor_critic_and_option_changes_what_is_learned_and_survives_a_checkpoint() {
    let lines = [
        "sac",
        "sac-n",
        "tqc",
        "droq",
        "crossq",
        "crossq renorm_warmup_steps=2",
        "td3",
        "ddpg",
        "drqv2",
        "rlpd offline_ratio=0",
        "rlpd offline_ratio=0 num_sampled_critic_targets=1",
        "rlpd offline_ratio=0 critic_utd=3 actor_utd=2",
        "rlpd offline_ratio=0 use_bootstrap_critics=true bootstrap_mask_prob=0.5",
        "td3 noise_type=normal",
        "td3 noise_type=ornstein-uhlenbeck",
        "sac policy=SimbaPolicy",
        "crossq policy=SimbaPolicy",
        "sac n_steps=3",
        "sac param_resets=[16,28]",
        "sac policy_delay=1",
        "sac gradient_steps=-1",
        "sac qf_learning_rate=0.01",
        "sac optimizer_class=optax.adamw weight_decay=0.1",
        "sac ent_coef=0.1",
        "sac ent_coef=auto_0.1",
        "sac backup_entropy=false",
        "sac use_sde=true",
        "sac normalize=true",
        "sac n_envs=3",
        "sac buffer_size=12",
        "sac train_freq=[1,'episode']",
    ];
    assert_each_differs_and_resumes("Pendulum-v1", &lines);
}

#[test]
fn discrete_actions_are_learned_and_survive_a_checkpoint() {
    let lines = ["ppo", "ppo-kl", "dqn", "dqn n_steps=3", "dqn norm_obs=true", "dqn weight_average=1"];
    assert_each_differs_and_resumes("CartPole-v1", &lines);
}

#[test]
fn averaging_the_weights_changes_nothing_that_is_learned() {
    let [plain, averaged] = ["dqn weight_average=0", "dqn weight_average=1"]
        .map(|line| iterated(agent("CartPole-v1", line).unwrap(), 9).iterate().unwrap().critic_loss);
    assert!(plain > 0.0 && plain == averaged, "{plain} {averaged}");
}

#[test]
fn a_target_actor_takes_over_the_running_statistics() {
    let untrained = agent("Pendulum-v1", "td3 batch_norm=true tau=1").unwrap();
    let initial = weights(&untrained, "target.policy.running");
    let trained = iterated(untrained, 5);
    let [target, online] = ["target", "networks"].map(|set| weights(&trained, &format!("{set}.policy.running")));
    assert!(target == online && target != initial);
}

#[test]
fn pixels_are_learned_from_and_survive_a_checkpoint() {
    let off_policy = ["drqv2", "sac", "drqv2 image_shift=0"].map(|line| format!("{line} save_replay_buffer=true"));
    let lines = off_policy.into_iter().chain(["ppo".to_owned()]).map(|line| format!("{line} {SMALL_IMAGES}"));
    for task in ["so101-reach", "Pendulum-v1"] {
        assert_each_differs_and_resumes(task, &Vec::from_iter(lines.clone()));
    }
}

#[test]
fn a_privileged_critic_changes_what_is_learned_and_leaves_the_encoder_to_the_actor() {
    for algorithm in ["ppo normalize=true", "sac normalize=true save_replay_buffer=true"] {
        let lines =
            [false, true].map(|privileged| format!("{algorithm} {SMALL_IMAGES} privileged_critic={privileged}"));
        assert_each_differs_and_resumes("so101-reach", &lines);
        let untrained = agent("so101-reach", &lines[1]).unwrap();
        let (encoder, task) = (weights(&untrained, "networks.encoder"), untrained.task().unwrap().clone());
        let trained = iterated(untrained, 5);
        assert!(weights(&trained, "networks.encoder") != encoder, "{algorithm}");
        assert!(trained.export("test.onnx".as_ref()).unwrap().file.contract().state_len() < task.privileged_len());
    }
}

#[test]
fn a_run_without_its_buffer_collects_again_before_it_learns() {
    let file = checkpoint(&iterated(agent("Pendulum-v1", "sac save_replay_buffer=false").unwrap(), 5));
    let [saved, collecting, learning] =
        [0, 2, 3].map(|iterations| graph_after(Agent::load(file.path()).unwrap(), iterations));
    assert!(saved == collecting && saved != learning);
}

#[test]
fn the_same_seed_gives_the_same_policy_on_any_number_of_threads() {
    for line in ["ppo n_envs=40 batch_size=300", "droq n_envs=3 batch_size=300"] {
        let run = |threads| on_threads(threads, || graph_after(agent("Pendulum-v1", line).unwrap(), 4));
        assert!(run(1) == run(5), "{line}");
    }
}

#[test]
fn the_export_takes_raw_observations_and_acts_as_predict_does() {
    for line in
        ["ppo normalize=true learning_rate=0.01", "sac normalize=true weight_average=0.5", "crossq policy=SimbaPolicy"]
    {
        let agent = iterated(agent("Pendulum-v1", line).unwrap(), 8);
        let (file, observation) = (agent.export("test.onnx".as_ref()).unwrap().file, [0.6, -0.8, 1.5]);
        let mut states = [saccade_contract::PolicyState::new(file.contract())];
        states[0].set_inputs(&observation, []);
        Policy::new(&file).unwrap().act(&mut states).unwrap();
        let action = &states[0].action;
        // The pendulum's torque runs from −2 to 2.
        let torque = agent.predict(&observation).unwrap()[0];
        assert!(torque.abs() > 1e-3 && (2.0 * action[0] - torque).abs() < 1e-4, "{line}: {action:?} {torque}");
    }
}

#[test]
fn what_cannot_work_is_refused_before_training() {
    for (task, line, cause) in [
        ("CartPole-v1", "sac", "has discrete actions, which sac cannot learn"),
        ("Pendulum-v1", "dqn", "has continuous actions, which dqn cannot learn"),
        ("Pendulum-v1", "rlpd", "RLPD has no dataset"),
        ("Pendulum-v1", "sac num_sampled_critic_targets=3", "more than there are critics"),
        ("Pendulum-v1", "sac clip_range=0.2", "`clip_range` is not a setting of sac"),
        ("Pendulum-v1", "ppo gamma=1.5", "gamma"),
        ("so101-reach", "drqv2 buffer_size=10_000_000_000", "GB of memory"),
        ("so101-reach", "ppo n_steps=4_000_000 n_envs=100", "a rollout: would take"),
    ] {
        let message = refusal(agent(task, line));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_agent_of_each_format_still_trains_and_exports() {
    for file in ["agent-1", "checkpoint-2"] {
        let agent = Agent::load(format!("fixtures/{file}.safetensors").as_ref()).unwrap();
        assert_eq!((agent.settings().algorithm(), agent.seed(), agent.env_steps()), (Algorithm::Sac, 7, 24));
        assert!(iterated(agent, 2).export("test.onnx".as_ref()).unwrap().max_abs_error < 1e-4);
    }
}

#[test]
fn a_checkpoint_of_any_format_with_a_damaged_header_is_refused_by_name() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (fixture, keys) in [
        (
            "agent-1",
            "settings algorithm rng normalisation state_len arena arena/totals method method/off_policy/tallies",
        ),
        ("checkpoint-1", "sdpg sdpg/settings sdpg/counters sdpg/normaliser/moments sdpg/running_totals sdpg/memory"),
        ("checkpoint-2", "settings normaliser simulation/task learner"),
    ] {
        let bytes = std::fs::read(format!("fixtures/{fixture}.safetensors")).unwrap();
        let entries = SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap();
        let (name, json) = entries.into_iter().next().unwrap();
        for key in keys.split(' ') {
            let mut header: serde_json::Value = json.parse().unwrap();
            *header.pointer_mut(&format!("/{key}")).unwrap() = "damaged".into();
            let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
            let damaged = safetensors::serialize(tensors, Some([(name.clone(), header.to_string())].into()));
            std::fs::write(&file, damaged.unwrap()).unwrap();
            let message = Agent::load(file.path()).err().unwrap_or_else(|| panic!("{fixture} {key}")).to_string();
            assert!(message.starts_with(file.path().to_str().unwrap()), "{fixture} {key}: {message}");
        }
    }
}

#[test]
fn the_native_back_end_learns_what_libtorch_does() {
    // With so large an epsilon, steps are in proportion to the gradients.
    let shared = "learning_rate=0.05 adam_epsilon=1 batch_size=300 net_arch=[128,96]";
    let lines = ["sac", "tqc", "td3", "ddpg", "drqv2", "sac-n num_sampled_critic_targets=2 use_bootstrap_critics=true"];
    // Batch normalisation amplifies rounding at every step, so its steps are smaller.
    for line in lines.into_iter().chain(["droq", "crossq learning_rate=0.005", "ppo"]) {
        let (algorithm, own) = line.split_once(' ').unwrap_or((line, ""));
        let tau = if algorithm == "ppo" { "" } else { "tau=0.5" };
        let [untrained, native, torch] =
            [(0, Device::CPU), (9, Device::CPU), (9, Device::LIBTORCH_CPU)].map(|(iterations, device)| {
                let mut agent = agent("Pendulum-v1", &format!("{algorithm} {shared} {tau} {own}")).unwrap();
                agent.move_to(device);
                iterated(agent, iterations).predict(&[0.6, -0.8, 0.5]).unwrap()[0]
            });
        assert!((native - torch).abs() < (native - untrained).abs() / 1000.0, "{line}: {untrained} {native} {torch}");
    }
}
