//! Whole runs of SDPG, a few iterations long.

use std::path::Path;
use std::sync::Arc;

use saccade_learn::{Agent, AgentSettings, Algorithm, Device};
use saccade_sim::{PhysicsBackend, Task};

use crate::{agent, checkpoint, graph_after, iterated, on_threads, refusal};

const TINY: &str = "budget.steps=2000 rollout.groups=4 rollout.copies=2 estimator.batch=16 estimator.steps=1 \
                    estimator.hidden=[16] actor.hidden=[16] critic.hidden=[16] encoder.features=8";

fn sdpg(seed: u64, more: &str) -> Agent {
    sdpg_on("so101-reach", seed, more)
}

fn sdpg_on(task: &str, seed: u64, more: &str) -> Agent {
    Agent::new(Arc::new(Task::load(task).unwrap()), settings(&format!("{TINY} {more}")), seed).unwrap()
}

fn settings(overrides: &str) -> AgentSettings {
    AgentSettings::new(Algorithm::Sdpg, &Vec::from_iter(overrides.split_whitespace())).unwrap()
}

#[test]
fn the_same_seed_gives_the_same_policy_on_any_number_of_threads() {
    let options = "estimator.batch=200 rollout.groups=40 rollout.exploring=0.5 rollout.explore_from=best \
        rollout.noise_blocks=2 returns.gae=true";
    let run = |threads, seed| on_threads(threads, || graph_after(sdpg(seed, options), 3));
    assert!(run(1, 1) == run(5, 1));
    assert!(run(1, 1) != run(1, 2));
}

#[test]
fn a_resumed_run_ends_as_if_it_had_never_stopped() {
    for sees in ["actor.sees=estimate", "actor.sees=features"] {
        let saved = checkpoint(&iterated(sdpg(3, sees), 5));
        let whole = graph_after(sdpg(3, sees), 12);
        assert!(graph_after(Agent::load(saved.path()).unwrap(), 7) == whole, "{sees}");
        assert!(graph_after(Agent::load(saved.path()).unwrap(), 6) != whole, "{sees}");
    }
}

#[test]
fn every_option_changes_what_is_learned_and_survives_a_checkpoint() {
    // The large outputs saturate some actions, which is where clamping in the loss matters.
    let base = "actor.output_scale=1 schedule.warmup=1 rollout.copies=4";
    let mut seen = Vec::new();
    for options in [
        "",
        "physics=mujoco",
        "observation.action_repeat=2",
        "returns.actor_trace=false",
        "returns.normalise=false",
        "returns.normalise_over=batch",
        "returns.top_k=2",
        "returns.causal=false",
        "returns.reward_scale=0.1",
        "returns.normalise_rewards=true",
        "returns.final_gamma=0.99",
        "rollout.mirrored_noise=false",
        "rollout.noise_hold=2",
        "rollout.noise_blocks=2",
        "rollout.exploring=0.5",
        "rollout.exploring=0.5 rollout.explore_from=best",
        "rollout.penalty_ramp=1",
        "returns.gae=true",
        "actor.mean_penalty=0.1",
        "actor.noise=fixed",
        "actor.noise=fixed actor.final_log_std=-3",
        "actor.noise=state_dependent",
        "actor.noise=state_dependent actor.hidden=[]",
        "actor.clamp_in_loss=true",
        "actor.step_size=2",
        "actor.max_mean=3",
        "actor.weight_decay=0.1",
        "actor.rnn_hidden_dim=4",
        "critic.samples=32",
        "critic.entropy=true",
        "critic.nominal_only=true",
        "critic.scheduled=false",
        "schedule.shape=linear",
        "schedule.shape=constant",
        "schedule.iterations=5",
        "observation.kind=pixels",
        "observation.kind=pixels estimator.examples=3",
        "observation.kind=pixels estimator.stand_in=0.2",
        "observation.kind=pixels estimator.stand_in=0.2 estimator.stand_in_noise=0.5",
        "observation.kind=pixels actor.sees=features estimator.steps=1",
        "observation.kind=pixels actor.sees=features estimator.steps=0",
        "observation.kind=pixels actor.rnn_hidden_dim=4",
        "observation.kind=pixels actor.sees=features actor.rnn_hidden_dim=4",
    ] {
        let begin = || sdpg_on("hopper", 0, &format!("{base} {options}"));
        let saved = checkpoint(&iterated(begin(), 2));
        let whole = graph_after(begin(), 5);
        assert!(graph_after(Agent::load(saved.path()).unwrap(), 3) == whole, "{options} does not resume");
        assert!(!seen.contains(&whole), "{options} changes nothing");
        seen.push(whole);
    }
}

#[test]
fn every_kind_of_input_trains_and_exports_with_either_encoder() {
    for (task, preset, options, shapes, state_len) in [
        ("so101-lift", "tuned", "observation.cameras=['wrist','front']", vec![vec![64, 64, 3]; 2], 24),
        ("so101-lift", "tuned", "observation.depth=true observation.frames=2", vec![vec![2, 64, 64, 1]], 24),
        ("so101-lift", "tuned", "observation.kind=state", vec![], 41),
        ("walker", "tuned", "", vec![], 17),
        ("hopper", "tuned", "observation.kind=pixels", vec![vec![3, 32, 32, 3]], 0),
        ("walker", "authors", "observation.kind=pixels", vec![vec![3, 84, 84, 3]], 0),
    ] {
        let small = "rollout.groups=2 rollout.copies=2 rollout.horizon=2 estimator.batch=4 estimator.stand_in=0";
        let overrides: Vec<String> =
            format!("{small} encoder.features=4 {options}").split_whitespace().map(String::from).collect();
        let task = Arc::new(Task::load(task).unwrap());
        let settings = AgentSettings::for_task(Algorithm::Sdpg, &task, Some(preset), None, &overrides).unwrap();
        let mut agent = Agent::new(task, settings, 0).unwrap();
        assert!((0..2).all(|_| agent.iterate().unwrap().actor_loss.is_finite()));
        let export = agent.export("test.onnx".as_ref()).unwrap();
        let contract = export.file.contract();
        assert_eq!(contract.cameras.iter().map(|camera| camera.input_shape()).collect::<Vec<_>>(), shapes);
        assert_eq!(contract.state_len(), state_len, "{options}");
        assert!(export.max_abs_error < 1e-4, "{options}");
    }
}

#[test]
fn each_of_the_papers_tasks_with_a_small_model_trains_and_is_end_to_end_from_pixels() {
    for (name, kinds) in [
        ("go2-walk", "state"),
        ("go2-terrain", "state pixels"),
        ("g1-walk", "state"),
        ("g1-hurdles", "state pixels"),
        ("shadow-cube", "state pixels"),
    ] {
        let task = Arc::new(Task::load(name).unwrap());
        for kind in kinds.split(' ') {
            let overrides = format!("rollout.groups=2 rollout.copies=2 rollout.horizon=2 observation.kind={kind}");
            let overrides = Vec::from_iter(overrides.split(' ').map(String::from));
            let settings = AgentSettings::for_task(Algorithm::Sdpg, &task, None, None, &overrides).unwrap();
            let mut agent = Agent::new(task.clone(), settings, 0).unwrap();
            for report in [(); 2].map(|()| agent.iterate().unwrap()) {
                assert!(
                    report.actor_loss.is_finite() && report.estimator_loss.is_none() && report.diverged == 0,
                    "{name}"
                );
            }
            assert!(agent.export("test.onnx".as_ref()).unwrap().file.bytes().len() < 3_000_000, "{name}");
        }
    }
}

#[test]
fn a_mirrored_actor_answers_the_mirrored_state_with_the_mirrored_action() {
    let agent = iterated(sdpg_on("go2-walk", 0, "actor.mirror=true actor.output_scale=1"), 3);
    let mirror = agent.task().unwrap().mirror().unwrap();
    let reflect =
        |values: &[f32], by: &[(usize, f32)]| Vec::from_iter(by.iter().map(|&(from, sign)| sign * values[from]));
    let state = Vec::from_iter((0..mirror.state.len()).map(|index| (index as f32).sin() / 4.0));
    let [action, other] = [state.clone(), reflect(&state, &mirror.state)].map(|state| agent.predict(&state).unwrap());
    assert!(action.iter().zip(&other).any(|(one, other)| (one - other).abs() > 0.05));
    assert!(reflect(&action, &mirror.action).iter().zip(other).all(|(one, other)| (one - other).abs() < 1e-3));
    assert!(agent.export("test.onnx".as_ref()).unwrap().max_abs_error < 1e-4);
    let hopper = Agent::new(Task::load("hopper").unwrap().into(), settings("actor.mirror=true"), 0);
    assert!(refusal(hopper).contains("has no mirror symmetry"));
}

#[test]
fn watching_changes_nothing_that_is_learned() {
    let mut watched = sdpg(0, "");
    assert!(watched.watch(&[4]).unwrap_err().to_string().contains("from 0 to 3"));
    watched.watch(&[3, 0]).unwrap();
    let steps = watched.iterate().unwrap().watched;
    assert!(steps.len() == 8 && steps[0].len() == 2 && steps[0][0] != steps[0][1] && steps[0][0] != steps[1][0]);
    assert!(graph_after(watched, 2) == graph_after(sdpg(0, ""), 3));
}

/// A built-in task with one thing changed in its file or its scene.
fn variant(name: &str, old: &str, new: &str) -> Arc<Task> {
    let json = Task::load(name).unwrap().to_json();
    let [old, new] = [old, new].map(|text| text.replace('"', "\\\""));
    assert!(json.contains(&old), "{old}");
    Arc::new(Task::from_json(&json.replace(&old, &new), name).unwrap())
}

#[test]
fn diverged_simulations_are_counted_across_a_resume_and_poison_nothing() {
    let explosive = variant("hopper", "gear=\"200\"", "gear=\"2e7\"");
    let mut agent = Agent::new(explosive, settings("returns.normalise_rewards=true"), 0).unwrap();
    let iterations: Vec<_> = (0..5).map(|_| agent.iterate().unwrap()).collect();
    assert!(iterations.iter().all(|iteration| iteration.diverged > 0 && iteration.critic_loss < 100.0));
    let resumed = Agent::load(checkpoint(&agent).path()).unwrap();
    assert_eq!(resumed.history().diverged(), iterations.iter().map(|iteration| iteration.diverged).sum::<u64>());
    assert!(resumed.export("test.onnx".as_ref()).unwrap().max_abs_error < 1e-4);
}

#[test]
fn a_hurried_group_starts_afresh_on_success_and_reports_nothing() {
    let always_succeeds = variant("so101-reach", "distance = 0.02", "distance = 2");
    let overrides = "rollout.groups=4 rollout.hurried=0.5 estimator.steps=0";
    let mut agent = Agent::new(always_succeeds, settings(overrides), 0).unwrap();
    agent.watch(&[0, 1, 2, 3]).unwrap();
    let iterations: Vec<_> = (0..16).map(|_| agent.iterate().unwrap()).collect();
    let restarted =
        |group: usize| iterations[0].watched[0][group].visual_seed() != iterations[1].watched[0][group].visual_seed();
    assert_eq!([0, 1, 2, 3].map(restarted), [false, false, true, true]);
    // In 128 steps each of the other two has one shortened episode, which is not reported either, and one whole one.
    assert_eq!(iterations.iter().map(|iteration| iteration.episodes.len()).sum::<usize>(), 2);
}

#[test]
fn a_hurried_groups_episodes_last_hurried_steps() {
    let mut agent = sdpg(0, "observation.kind='state' rollout.hurried=0.5 rollout.hurried_steps=10");
    agent.watch(&[0, 3]).unwrap();
    let steps: Vec<_> = (0..5).flat_map(|_| agent.iterate().unwrap().watched).collect();
    let restarts = |env: usize| {
        let has_restarted = |&step: &usize| steps[step][env].visual_seed() != steps[step - 1][env].visual_seed();
        (1..steps.len()).filter(has_restarted).collect::<Vec<_>>()
    };
    assert_eq!([restarts(0), restarts(1)], [vec![], vec![3, 13, 23, 33]]);
}

#[test]
fn an_exploring_group_leaves_the_actors_own_path_and_its_episodes_are_not_reported() {
    let run = |exploring: &str| {
        let options = format!("observation.kind='state' rollout.groups=4 actor.frozen=1 rollout.exploring={exploring}");
        let mut agent = sdpg(0, &options);
        agent.watch(&[0, 3]).unwrap();
        let iterations = Vec::from_iter((0..32).map(|_| agent.iterate().unwrap()));
        let starts = [0, 1].map(|env| iterations[1].watched[0][env].privileged().to_vec());
        (starts, iterations.iter().map(|iteration| iteration.episodes.len()).sum::<usize>())
    };
    let (([first, last], episodes), ([same, moved], fewer)) = (run("0"), run("0.5"));
    assert!(first == same && last != moved);
    assert!(0 < fewer && fewer < episodes, "{fewer} of {episodes}");
}

#[test]
fn hurdles_grow_over_the_ramp_and_are_whole_after_it() {
    let tallest_late = |ramp: &str| {
        let mut agent = sdpg_on("walker-hurdles", 0, &format!("observation.kind='state' budget.steps=100000 {ramp}"));
        agent.watch(&[0, 1, 2, 3]).unwrap();
        // By then the first episodes, which began before the ramp, have ended.
        let late = (0..200).map(|_| agent.iterate().unwrap()).skip(50).flat_map(|iteration| iteration.watched.concat());
        late.map(|env| *env.privileged().last().unwrap()).fold(0.0, f32::max)
    };
    let (growing, grown) = (tallest_late("rollout.terrain_ramp=1"), tallest_late("rollout.terrain_ramp=0.01"));
    assert!((0.001..0.35 * 0.192).contains(&growing) && (0.1..=0.35).contains(&grown), "{growing} {grown}");
}

#[test]
fn episodes_played_on_true_state_are_not_counted_with_those_played_on_the_estimate() {
    let mut agent = sdpg(0, "budget.steps=3000 estimator.stand_in=0.6");
    while agent.progress() < 0.6 {
        assert!(agent.iterate().unwrap().used_stand_in);
    }
    assert!(agent.history().latest().episodes >= 4);
    let on_estimate = agent.iterate().unwrap();
    assert!(!on_estimate.used_stand_in && agent.history().latest().episodes == on_estimate.episodes.len());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_agrees_with_the_cpu_on_an_update() {
    compare_updates(Device::cuda().unwrap());
}

#[test]
fn libtorch_agrees_with_the_native_back_end_on_an_update() {
    compare_updates(Device::LIBTORCH_CPU);
}

fn compare_updates(other: Device) {
    let agents: [fn() -> Agent; 4] = [
        || sdpg(0, "actor.sees=estimate schedule.warmup=1"),
        || sdpg(0, "actor.sees=features schedule.warmup=1"),
        || agent("Pendulum-v1", "ppo").unwrap(),
        || agent("Pendulum-v1", "sac").unwrap(),
    ];
    for make in agents {
        let [wanted, got] = [Device::CPU, other].map(|device| {
            let mut agent = make();
            agent.move_to(device);
            // The last iteration's losses show the updates before it.
            let last = iterated(agent, 3).iterate().unwrap();
            [last.actor_loss, last.critic_loss, last.estimator_loss.unwrap_or(1.0)]
        });
        let agree = wanted.iter().zip(got).all(|(wanted, got)| (wanted - got).abs() < 0.01 * wanted.abs());
        assert!(agree, "{wanted:?} {got:?}");
    }
}

#[test]
fn without_a_gpu_cuda_is_refused_with_a_remedy() {
    match Device::cuda() {
        Ok(_) => assert!(Path::new("/dev/nvidiactl").exists()),
        Err(refusal) => assert!(refusal.to_string().contains("or use --device cpu"), "{refusal}"),
    }
}

#[test]
fn onnx_runtime_agrees_with_the_trainer_on_free_and_saturated_actions() {
    let differences = "observation.frames=3 encoder.features=0 encoder.image_gain=4 encoder.difference_gain=8";
    for options in ["actor.sees=estimate", "actor.sees=features", &format!("actor.sees=features {differences}")] {
        let mut agent = sdpg(0, &format!("{options} actor.output_scale=4"));
        agent.iterate().unwrap();
        let export = agent.export("test.onnx".as_ref()).unwrap();
        assert!(export.max_abs_error < 1e-4, "{}", export.max_abs_error);
        let strengths: Vec<f32> =
            export.file.metadata().reference.iter().flat_map(|case| &case.action).map(|value| value.abs()).collect();
        assert!(strengths.iter().any(|strength| (strength - 2_f32.tanh()).abs() < 1e-6), "{strengths:?}");
        assert!(strengths.iter().any(|&strength| strength < 0.9), "{strengths:?}");
    }
}

#[test]
fn a_run_of_format_1_still_trains_and_exports() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let mut agent = Agent::load(&fixtures.join("checkpoint-1.safetensors")).unwrap();
    let (task, file) = (agent.task().unwrap().clone(), fixtures.join("settings-1.toml"));
    assert_eq!(agent.settings(), &AgentSettings::for_task(Algorithm::Sdpg, &task, None, Some(&file), &[]).unwrap());
    assert_eq!((agent.seed(), agent.env_steps(), task.name()), (7, 96, "so101-reach"));
    assert!(agent.iterate().unwrap().critic_loss.is_finite());
    assert!(agent.export("test.onnx".as_ref()).unwrap().max_abs_error < 1e-4);
}

#[test]
fn settings_of_format_2_are_read_whole() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/settings-2.toml");
    let read =
        AgentSettings::for_task(Algorithm::Sdpg, &Task::load("walker").unwrap(), None, Some(&file), &[]).unwrap();
    let mut written: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    assert_eq!(written.remove("format"), Some(2.into()));
    for (section, key, default) in [
        ("rollout", "noise_blocks", toml::Value::from(1)),
        ("rollout", "exploring", 0.into()),
        ("rollout", "explore_from", "random".into()),
        ("rollout", "penalty_ramp", 0.into()),
        ("returns", "gae", false.into()),
        ("actor", "mean_penalty", 0.into()),
    ] {
        assert_eq!(written[section].as_table_mut().unwrap().insert(key.to_owned(), default), None);
    }
    assert_eq!((read.table(), read.physics()), (&written, PhysicsBackend::Mujoco));
}

#[test]
fn the_simd_physics_is_chosen_where_it_is_faster_unless_mujoco_is_asked_for() {
    let physics = |line| settings(line).physics();
    assert_eq!(physics("rollout.groups=2 rollout.copies=1"), PhysicsBackend::Simd);
    assert_eq!(physics("rollout.groups=1 rollout.copies=2"), PhysicsBackend::Mujoco);
    assert_eq!(physics("physics=mujoco"), PhysicsBackend::Mujoco);
}

#[test]
fn a_cut_off_checkpoint_is_refused_by_name() {
    let saved = checkpoint(&sdpg(0, ""));
    let whole = std::fs::read(&saved).unwrap();
    for length in [0, 7, 100, whole.len() / 2, whole.len() - 1] {
        std::fs::write(&saved, &whole[..length]).unwrap();
        let message = refusal(Agent::load(saved.path()));
        assert!(message.contains(&format!("{}: is cut off", saved.path().display())), "{message}");
    }
}
