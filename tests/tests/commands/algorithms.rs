use crate::harness::Workdir;

/// Returns in Gymnasium at which each task counts as solved. Pendulum has none, so that is ours.
const SOLVED: [(&str, f64); 4] = [
    ("sac-n/Pendulum-v1", -190.0),
    ("ppo/CartPole-v1", 475.0),
    ("dqn/MountainCar-v0", -110.0),
    ("sac/MountainCarContinuous-v0", 90.0),
];

fn mean_return(dir: &Workdir, policy: &str) -> f64 {
    dir.run(&format!("saccade-lab eval {policy}")).expect(0)["mean_return"].as_f64().unwrap()
}

#[test]
fn the_shipped_policies_solve_the_classic_tasks() {
    let dir = Workdir::new();
    for (policy, solved) in SOLVED {
        let score = mean_return(&dir, policy);
        assert!(score >= solved, "{policy}: {score}");
    }
}

#[test]
fn a_zoo_file_trains_a_policy_that_resumes_and_exports() {
    let dir = Workdir::new();
    let zoo = "CartPole-v1:\n  n_timesteps: !!float 8e3\n  n_envs: 8\n  n_steps: 32\n  learning_rate: lin_0.002\n";
    dir.write("ppo.yml", zoo);
    let trained = dir.run("saccade-lab train --task CartPole-v1 --algo ppo --config ppo.yml").expect(0);
    let run = "runs/ppo/CartPole-v1_1";
    assert!(trained["run_dir"] == run && trained["env_steps"] == 8192, "{trained}");
    assert!(mean_return(&dir, run) > 100.0);
    assert!(dir.python("check_onnx.py", &[&format!("{run}/policy.onnx")])["max_abs_error"].as_f64() < Some(1e-4));

    let resume = |flags: &str| dir.run(&format!("saccade-lab train --resume --out {run} --steps 8300 {flags}"));
    resume("--algo dqn").expect_saying(2, &["began with another --algo"]);
    assert_eq!(resume(&format!("--config {run}/settings.toml")).expect(0)["env_steps"], 8448);
    dir.run("saccade-lab train --task CartPole-v1 --config ppo.yml").expect_saying(2, &["ppo.yml", "--algo"]);
    dir.run("saccade-lab train --task CartPole-v1").expect_saying(2, &["discrete"]);
    dir.run("saccade-lab train --task AntBulletEnv-v0 --algo ppo").expect_saying(2, &["needs PyBullet"]);
}

#[test]
fn saved_episodes_serve_as_a_dataset_from_state_and_from_pixels() {
    let dir = Workdir::new();
    for (policy, task) in [("sac/MountainCarContinuous-v0", "MountainCarContinuous-v0"), ("POLICY", "so101-reach")] {
        dir.run(&format!("saccade-lab eval {policy} --episodes 2 --save saved.safetensors")).expect(0);
        let flags = "--steps 20 --set learning_starts=16 --set batch_size=8 --set buffer_size=100 --set net_arch=[8]";
        let train = format!("saccade-lab train --task {task} --algo rlpd --dataset saved.safetensors {flags}");
        assert_eq!(dir.run(&train).expect(0)["env_steps"], 20);
    }
}

#[test]
fn zoo_files_that_pyyaml_reads_train() {
    let dir = Workdir::new();
    dir.copy("tests/cases/zoo", "zoo");
    dir.edit("zoo/repeated.yml", "n_steps: 64", "n_steps: 32\n  n_steps: 64");
    for (name, setting) in [("repeated", "n_steps = 64"), ("device", "n_steps = 64"), ("saved-config", "gamma = 0.93")]
    {
        dir.run(&format!("saccade-lab train --task Pendulum-v1 --algo ppo --config zoo/{name}.yml --out {name}"))
            .expect(0);
        assert!(dir.text(&format!("{name}/settings.toml")).contains(setting), "{name}");
    }
}

#[test]
fn init_inherits_the_normalisation_and_in_the_same_algorithm_the_layers() {
    let dir = Workdir::new();
    let train = |out: &str, flags: &str| {
        let small = "--preset plain --steps 8 --eval-episodes 1 --set net_arch=[8] --set buffer_size=100";
        dir.run(&format!("saccade-lab train --task Pendulum-v1 --out {out} {small} {flags}")).expect(0);
        dir.text(&format!("{out}/settings.toml"))
    };
    let inherited = ["norm_obs = true", "clip_obs = 5", "projection = 7", "batch_norm_actor = false", "use_sde = true"];
    train("first", &format!("--algo sac --set {}", inherited.map(|line| line.replace(' ', "")).join(" --set ")));
    for (algorithm, expected) in [("sac", [true; 5]), ("tqc", [true, true, false, false, false])] {
        let settings = train(algorithm, &format!("--algo {algorithm} --init first"));
        assert_eq!(inherited.map(|line| settings.contains(line)), expected, "{settings}");
    }
}
