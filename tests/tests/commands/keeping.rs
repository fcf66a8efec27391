//! No command destroys a file.

use std::fs;

use crate::harness::{Desk, POLICY, project};
use crate::real_time::in_real_time;

const CART: &str = "saccade-lab train --task CartPole-v1 --algo ppo --set n_envs=1 --set n_epochs=1";

fn bytes(desk: &Desk, name: &str) -> Vec<u8> {
    fs::read(desk.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// `line` must write `name` anew, keep what was there and say so.
#[track_caller]
fn assert_keeps(desk: &Desk, line: &str, name: &str) {
    if !desk.path(name).exists() {
        fs::write(desk.path(name), "all my own work").unwrap();
    }
    let (before, kept) = (bytes(desk, name), name.replace('.', ".1."));
    desk.run(line).expect_saying(0, &[&format!("{name} is kept as"), &kept]);
    assert!(bytes(desk, &kept) == before && bytes(desk, name) != before, "{line}");
}

#[track_caller]
fn assert_refuses(desk: &Desk, line: &str, name: &str, cause: &str) {
    let before = bytes(desk, name);
    desk.run(line).expect_saying(2, &[cause]);
    assert!(bytes(desk, name) == before, "{line}");
}

#[test]
fn the_robot_program_keeps_what_is_in_its_way() {
    let desk = Desk::new();
    desk.python("make_model.py", &["model.onnx"]);
    fs::copy(desk.path(POLICY), desk.path("mine.onnx")).unwrap();
    for (fixture, name) in [
        ("contract/fixtures/contract-1.toml", "contract.toml"),
        ("contract/fixtures/robot-1.toml", "robot.toml"),
        ("calibrate/fixtures/joints-1.toml", "cal.toml"),
        ("calibrate/fixtures/lens-1.toml", "lens.toml"),
    ] {
        fs::copy(project("runtime").join(fixture), desk.path(name)).unwrap();
    }
    for (line, name) in [
        ("wrap model.onnx --contract contract.toml -o mine.onnx", "mine.onnx"),
        ("calibrate import lens.toml -o cal.toml", "cal.toml"),
        ("calibrate import lens.toml --robot robot.toml", "robot.toml"),
        ("calibrate import lens.toml --size 256x192 -o lens.toml", "lens.toml"),
        ("calibrate board", "board.pdf"),
    ] {
        assert_keeps(&desk, &format!("saccade {line}"), name);
    }
    desk.run("saccade wrap model.onnx --contract contract.toml -o mine.onnx").expect(0);
    assert!(!desk.path("mine.2.onnx").exists());
}

#[test]
fn a_run_keeps_an_earlier_recording_and_outlives_a_limit_on_its_own() {
    in_real_time(|desk| {
        let _twin = desk.twin("");
        let run = "saccade run POLICY --robot robot.toml";
        assert_keeps(desk, &format!("{run} --dry-run --seconds 0.3 --record keep.rrd"), "keep.rrd");
        assert_keeps(desk, "saccade check POLICY --robot robot.toml --snapshots .", "front.jpg");
        assert_refuses(desk, &format!("{run} --events robot.toml"), "robot.toml", "something other than events");

        let limited = desk.run_within("--fsize=100000", &format!("{run} --seconds 2 --record cut.rrd"));
        assert_eq!(limited.expect_saying(1, &["cut.rrd: was not written in full"])["stop_reason"], "seconds");
    });
}

#[test]
fn the_lab_keeps_what_is_in_its_way_and_leaves_a_runs_files_to_the_run() {
    let desk = Desk::new();
    desk.run(&format!("{CART} --steps 128 --save-freq 64 --out run")).expect(0);
    desk.run("saccade-lab eval run --episodes 1 --save saved.safetensors").expect(0);
    fs::copy(desk.path(POLICY), desk.path("mine.onnx")).unwrap();
    fs::write(desk.path("my.log"), "what I did today\n").unwrap();
    for (line, name, cause) in [
        ("train --resume --out run/best --steps 256", "run/best/policy.onnx", "cp -r run/best NEW"),
        ("train --resume --out run/checkpoints/64 --steps 256", "run/checkpoints/64/policy.onnx", "is kept by the run"),
        ("plot run --table run/monitor.csv", "run/monitor.csv", "belongs to the run"),
        ("export run/checkpoints/64 -o run/best/policy.onnx", "run/best/policy.onnx", "belongs to the run"),
        ("tune --task CartPole-v1 --algo ppo --storage my.log", "my.log", "other than Optuna's journal"),
    ] {
        assert_refuses(&desk, &format!("saccade-lab {line}"), name, cause);
    }
    for (line, name) in [
        ("export run -o mine.onnx", "mine.onnx"),
        ("plot run -o plot.svg", "plot.svg"),
        ("plot run -o plot.svg --table scores.csv", "scores.csv"),
        ("eval run --episodes 2 --save saved.safetensors", "saved.safetensors"),
        ("replay saved.safetensors --view seen.rrd", "seen.rrd"),
        ("preview --task hopper --episodes 1", "preview.png"),
        ("video POLICY --episodes 1 --seconds 1 --size 16 -o film.gif", "film.gif"),
        ("train --resume --out run --steps 256", "run/policy.onnx"),
    ] {
        assert_keeps(&desk, &format!("saccade-lab {line}"), name);
    }
    desk.edit("run/settings.toml", "n_epochs = 1", "n_epochs = 7");
    assert_keeps(&desk, "saccade-lab train --resume --out run", "run/settings.toml");
}

#[test]
fn a_new_run_takes_no_name_or_figure_from_logs_that_were_in_its_folder() {
    let desk = Desk::new();
    fs::create_dir(desk.path("run")).unwrap();
    for file in ["run.json", "monitor.csv", "evaluations.json"] {
        fs::copy(project("trainer/lab/fixtures/run-1").join(file), desk.path("run").join(file)).unwrap();
    }
    let train = "saccade-lab train --task Pendulum-v1 --algo sac --steps 20 --seed 9 --eval-episodes 1 --out run";
    assert_keeps(&desk, train, "run/monitor.csv");
    let record = desk.json("run/run.json");
    assert!(record["task"] == "Pendulum-v1" && record["algorithm"] == "sac" && record["seed"] == 9, "{record}");
    assert!(desk.json("run/evaluations.json")["best"]["returns"][0].as_f64().unwrap() < 0.0);
    let scores = desk.run("saccade-lab plot run --evaluations -o plot.svg").expect(0)["scores"][0].clone();
    assert_eq!([&scores["task"], &scores["label"]], ["Pendulum-v1", "sac"]);
}
