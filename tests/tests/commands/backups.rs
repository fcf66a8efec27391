//! No command destroys a file.

use crate::harness::{POLICY, Workdir};
use crate::wrapping::write_model;

const CART: &str = "saccade-lab train --task CartPole-v1 --algo ppo --set n_envs=1 --set n_epochs=1";

/// `line` must write `name` anew, keep what was there and say so.
#[track_caller]
pub(crate) fn assert_keeps(dir: &Workdir, line: &str, name: &str) {
    if !dir.has(name) {
        dir.write(name, "all my own work");
    }
    let (before, kept) = (dir.read(name), name.replace('.', ".1."));
    dir.run(line).expect_saying(0, &[&format!("{name} is kept as"), &kept]);
    assert!(dir.read(&kept) == before && dir.read(name) != before, "{line}");
}

#[track_caller]
pub(crate) fn assert_refuses(dir: &Workdir, line: &str, name: &str, cause: &str) {
    let before = dir.read(name);
    dir.run(line).expect_saying(2, &[cause]);
    assert!(dir.read(name) == before, "{line}");
}

#[test]
fn the_robot_program_keeps_what_is_in_its_way() {
    let dir = Workdir::new();
    write_model(&dir);
    dir.write("mine.onnx", dir.read(POLICY));
    for (fixture, name) in [
        ("runtime/contract/fixtures/robot-1.toml", "robot.toml"),
        ("calibration/fixtures/joints-1.toml", "cal.toml"),
        ("calibration/fixtures/lens-1.toml", "lens.toml"),
    ] {
        dir.copy(fixture, name);
    }
    for (line, name) in [
        ("wrap model.onnx --contract contract.toml -o mine.onnx", "mine.onnx"),
        ("calibrate import lens.toml -o cal.toml", "cal.toml"),
        ("calibrate import lens.toml --robot robot.toml", "robot.toml"),
        ("calibrate import lens.toml --size 256x192 -o lens.toml", "lens.toml"),
        ("calibrate board", "board.pdf"),
    ] {
        assert_keeps(&dir, &format!("saccade {line}"), name);
    }
    dir.run("saccade wrap model.onnx --contract contract.toml -o mine.onnx").expect(0);
    assert!(!dir.has("mine.2.onnx"));
}

#[test]
fn the_lab_keeps_what_is_in_its_way_and_leaves_a_runs_files_to_the_run() {
    let dir = Workdir::new();
    dir.run(&format!("{CART} --steps 128 --save-freq 64 --out run")).expect(0);
    dir.run("saccade-lab eval run --episodes 1 --save saved.safetensors").expect(0);
    dir.write("mine.onnx", dir.read(POLICY));
    dir.write("my.log", "what I did today\n");
    for (line, name, cause) in [
        ("train --resume --out run/best --steps 256", "run/best/policy.onnx", "cp -r run/best NEW"),
        ("train --resume --out run/checkpoints/64 --steps 256", "run/checkpoints/64/policy.onnx", "is kept by the run"),
        ("plot run --table run/monitor.csv", "run/monitor.csv", "belongs to the run"),
        ("export run/checkpoints/64 -o run/best/policy.onnx", "run/best/policy.onnx", "belongs to the run"),
        ("tune --task CartPole-v1 --algo ppo --storage my.log", "my.log", "other than Optuna's journal"),
    ] {
        assert_refuses(&dir, &format!("saccade-lab {line}"), name, cause);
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
        assert_keeps(&dir, &format!("saccade-lab {line}"), name);
    }
    dir.edit("run/settings.toml", "n_epochs = 1", "n_epochs = 7");
    assert_keeps(&dir, "saccade-lab train --resume --out run", "run/settings.toml");
}

#[test]
fn a_new_run_takes_no_name_or_figure_from_logs_that_were_in_its_folder() {
    let dir = Workdir::new();
    dir.copy("trainer/lab/fixtures/run-1", "run");
    let train = "saccade-lab train --task Pendulum-v1 --algo sac --steps 20 --seed 9 --eval-episodes 1 --out run";
    assert_keeps(&dir, train, "run/monitor.csv");
    let record = dir.json("run/run.json");
    assert!(record["task"] == "Pendulum-v1" && record["algorithm"] == "sac" && record["seed"] == 9, "{record}");
    assert!(dir.json("run/evaluations.json")["best"]["returns"][0].as_f64().unwrap() < 0.0);
    let scores = dir.run("saccade-lab plot run --evaluations -o plot.svg").expect(0)["scores"][0].clone();
    assert_eq!([&scores["task"], &scores["label"]], ["Pendulum-v1", "sac"]);
}
