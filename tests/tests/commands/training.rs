use std::fs;

use rustix::process::Signal;

use crate::harness::{POLICY, Workdir, project, wait_until};

#[test]
fn a_short_run_improves_on_an_untrained_policy_and_exports_a_valid_file() {
    let dir = Workdir::new();
    let train = |steps: u64| dir.run(&format!("saccade-lab train --task so101-reach --steps {steps}")).expect(0);
    let score = |run: &str| dir.run(&format!("saccade-lab eval {run}")).expect(0)["mean_return"].as_f64().unwrap();
    let (untrained, trained) = (train(1), train(100_000));
    assert_eq!([&untrained["run_dir"], &trained["run_dir"]], ["runs/sdpg/so101-reach_1", "runs/sdpg/so101-reach_2"]);
    assert!(trained["env_steps"].as_u64() >= Some(100_000) && trained["seconds"].is_f64());
    let [before, after] = ["runs/sdpg/so101-reach_1", "runs/sdpg/so101-reach_2"].map(score);
    assert!(after > 1.5 * before, "{before} to {after}");

    let exported = dir.run("saccade-lab export runs/sdpg/so101-reach_2 -o copy.onnx").expect(0);
    assert!(exported["max_abs_error"].as_f64().unwrap() < 1e-4);
    let in_run_folder = dir.read("runs/sdpg/so101-reach_2/policy.onnx");
    assert!(dir.read("copy.onnx") == in_run_folder);
    for file in ["copy.onnx", POLICY] {
        assert!(dir.python("check_onnx.py", &[file])["max_abs_error"].as_f64().unwrap() < 1e-4);
    }
}

#[test]
fn ctrl_c_saves_a_run_that_can_be_resumed_and_is_never_overwritten() {
    let dir = Workdir::new();
    let mut training = dir.start("saccade-lab train --task so101-reach --minutes 60 --out mine");
    assert!(training.read_message().contains("Ctrl-C saves"));
    assert!(training.read_message().contains("left"));
    dir.run("saccade-lab train --resume --out mine").expect_saying(2, &["in use by another training run"]);
    training.signal(Signal::INT);
    let stopped = training.finish().expect_saying(0, &["saccade-lab train --resume --out mine"]);
    assert_eq!(stopped["interrupted"], true);
    assert_eq!(dir.run("saccade-lab eval mine --episodes 3").expect(0)["episodes"], 3);

    dir.run("saccade-lab train --task so101-reach --out mine").expect_saying(2, &["already holds a run"]);
    let steps = stopped["env_steps"].as_u64().unwrap() + 1;
    let resumed = dir.run(&format!("saccade-lab train --resume --out mine --steps {steps}")).expect(0);
    assert!((steps..steps + 2000).contains(&resumed["env_steps"].as_u64().unwrap()) && resumed["interrupted"] == false);
}

#[test]
fn the_shipped_policy_reaches_the_cube_and_needs_its_camera_to() {
    let dir = Workdir::new();
    let success = |flags: &str| dir.run(&format!("saccade-lab eval POLICY {flags}")).expect(0)["success_rate"].as_f64();
    assert!(success("") >= Some(0.9));
    assert!(success("--blank-images").is_some_and(|rate| rate < 0.15));
}

#[test]
fn a_policy_of_format_1_still_runs_in_the_task_that_it_carries() {
    let dir = Workdir::new();
    dir.copy("runtime/contract/fixtures/policy-1.onnx", "old.onnx");
    let scores = dir.run("saccade-lab eval old.onnx --episodes 2").expect(0);
    assert!(scores["task"] == "so101-reach" && scores["mean_return"].as_f64() > Some(0.0));
}

#[test]
fn bench_reports_every_rate() {
    let speeds = Workdir::new().run("saccade-lab bench --seconds 0.01").expect(0);
    for rate in ["physics_steps", "frames", "opengl_frames", "updates", "encoder_images"] {
        assert!(speeds[format!("{rate}_per_second")].as_f64() > Some(0.0), "{speeds}");
    }
    assert!(
        ["speedup_over_mujoco", "encoder_backward_share_of_peak"].iter().all(|key| speeds[key].as_f64() > Some(0.0))
    );
    assert_eq!(speeds["physics_identical"], true);
}

#[test]
fn a_model_that_needs_mujoco_trains_there_and_one_line_says_why() {
    let dir = Workdir::new();
    let task = "format = 1\nextends = 'hopper'\nscene_edits = [{ tag = 'option', set.viscosity = '0.01' }]";
    fs::write(dir.path("syrup.toml"), task).unwrap();
    let train = |flags: &str| dir.start(&format!("saccade-lab train --steps 1 --eval-freq 0 {flags}")).finish();
    train("--task syrup.toml --out syrup").expect_saying(0, &["trains in MuJoCo", "fluid forces"]);
    dir.run("saccade-lab eval syrup --simd").expect_saying(2, &["fluid forces", "leave out --simd"]);
    for flags in ["--task hopper", "--task syrup.toml --set physics=mujoco"] {
        assert!(!train(flags).messages.contains("MuJoCo"), "{flags}");
    }
}

#[test]
fn a_policy_scores_alike_on_both_physics() {
    let dir = Workdir::new();
    for (policy, episodes) in [("hopper", 32), ("so101-lift", 100)] {
        let [mujoco, simd] = ["", "--simd"].map(|flag| {
            dir.run(&format!("saccade-lab eval {policy} --episodes {episodes} {flag}")).expect(0)["mean_return"]
                .as_f64()
        });
        assert!(
            mujoco != simd && (simd.unwrap() / mujoco.unwrap() - 1.0).abs() < 0.03,
            "{policy}: {mujoco:?} {simd:?}"
        );
    }
}

#[test]
fn a_killed_run_resumes_to_the_very_policy_of_one_that_was_left_alone() {
    let dir = Workdir::new();
    let train = "saccade-lab train --task hopper --steps 300000";
    let whole = dir.run(&format!("{train} --out whole")).expect(0);

    let training = dir.start(&format!("{train} --out killed --checkpoint-seconds 0"));
    let curve_has_begun = || fs::read_to_string(dir.path("killed/curve.csv")).is_ok_and(|csv| csv.lines().count() > 1);
    wait_until("a checkpoint", curve_has_begun);
    training.signal(Signal::KILL);
    drop(training);
    assert!(!dir.has("killed/policy.onnx"));
    dir.run("saccade-lab export killed -o so-far.onnx").expect(0);
    assert!(dir.run("saccade inspect so-far.onnx").expect(0)["training"]["env_steps"].as_u64() > Some(0));

    dir.run("saccade-lab train --resume --out killed --obs pixels").expect_saying(2, &["began with another --obs"]);
    let resumed = dir.run(&format!("{train} --out killed --resume --threads 1")).expect(0);
    assert_eq!([&resumed["env_steps"], &resumed["mean_return"]], [&whole["env_steps"], &whole["mean_return"]]);
    assert_eq!(resumed["fingerprints"], whole["fingerprints"]);
    // The metadata after this key holds the seconds taken.
    let [whole, resumed] = ["whole", "killed"].map(|run| {
        let file = dir.read(&format!("{run}/policy.onnx"));
        file[..file.windows(12).position(|bytes| bytes == b"saccade.task").unwrap()].to_vec()
    });
    assert!(whole == resumed);
}

#[test]
fn the_other_shipped_policies_do_their_tasks_and_are_small() {
    let dir = Workdir::new();
    for (name, episodes, key, least) in [
        ("so101-lift", 400, "success_rate", 0.85),
        ("hopper", 10, "mean_return", 3000.0),
        ("hopper-pixels", 4, "mean_return", 2000.0),
        ("walker-pixels", 4, "mean_return", 2000.0),
        ("walker", 10, "mean_return", 2500.0),
    ] {
        assert!(fs::copy(project(&format!("models/policies/{name}.onnx")), dir.path("it.onnx")).unwrap() < 3_000_000);
        let scores = dir.run(&format!("saccade-lab eval it.onnx --episodes {episodes}")).expect(0);
        assert!(scores[key].as_f64() >= Some(least), "{scores}");
        assert!(dir.python("check_onnx.py", &["it.onnx"])["max_abs_error"].as_f64().unwrap() < 1e-4);
    }
    dir.run("saccade-lab trial it.onnx").expect_saying(2, &["walker: exists only in simulation"]);
}

#[test]
fn the_shipped_hurdler_clears_hurdles_by_sight() {
    let dir = Workdir::new();
    let [seeing, blind] = ["", "--blank-images"].map(|flag| {
        let scores = dir.run(&format!("saccade-lab eval walker-hurdles --episodes 20 {flag}")).expect(0);
        scores["measures"]["hurdles_cleared"].as_f64().unwrap()
    });
    assert!(seeing >= 5.0 && seeing >= 2.0 * blind, "{seeing} {blind}");
}

#[test]
fn each_of_several_seeds_gets_the_run_that_it_would_have_had_alone() {
    let dir = Workdir::new();
    let train = "saccade-lab train --task hopper --steps 3000 --eval-freq=0";
    let several = dir.run(&format!("{train} --seeds 4,7 --out several")).expect(0);
    let alone = dir.run(&format!("{train} --seed 7 --out alone")).expect(0);
    assert_eq!(several["runs"][1]["fingerprints"], alone["fingerprints"]);
    assert_ne!(several["runs"][0]["fingerprints"], alone["fingerprints"]);
    assert!(dir.has("several/seed_4/policy.onnx") && dir.has("several/seed_7/policy.onnx"));
}

#[test]
fn a_recurrent_policy_is_scored_in_its_own_task_and_in_a_named_one() {
    let dir = Workdir::new();
    dir.run("saccade-lab train --task hopper --steps 3000 --set actor.rnn_hidden_dim=8 --out run").expect(0);
    let [own, named] =
        ["", " --task hopper"].map(|task| dir.run(&format!("saccade-lab eval run --episodes 3{task}")).expect(0));
    assert!(own["mean_return"].is_f64() && own["mean_return"] == named["mean_return"]);
}
