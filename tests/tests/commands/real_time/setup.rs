//! `saccade setup`, up to the lens. `scripts/setup-story` goes all the way.

use std::fs;

use rustix::process::Signal;

use super::calibrating::worst_zero;
use super::in_real_time;
use crate::harness::{Process, Twin, Workdir};

/// The phrases in which `setup` asks for each direction of each SO-101 joint.
const MOVEMENTS: [[&str; 2]; 6] = [
    ["base, clockwise", "base, anticlockwise"],
    ["arm forwards", "arm backwards"],
    ["Fold the elbow", "Unfold the elbow"],
    ["gripper down", "gripper up"],
    ["gripper clockwise", "gripper anticlockwise"],
    ["Open the jaws", "Close the jaws"],
];

fn start(dir: &Workdir, twin: &Twin) -> Process {
    let [port, camera] = ["serial", "camera"].map(|key| twin.ready[key].as_str().unwrap());
    let mut command = dir.command(&format!("saccade setup --port {port} --camera {camera}"));
    Process::spawn(command.env("HF_LEROBOT_CALIBRATION", dir.path("lerobot")))
}

/// Follows the prompts until a line contains `last`. Returns all the output.
fn follow_until(last: &str, setup: &mut Process, twin: &mut Twin) -> String {
    let mut said = String::new();
    loop {
        let line = setup.read_message();
        said += &line;
        assert!(!line.is_empty(), "it ended before `{last}`: {said}");
        if line.contains(last) {
            return said;
        }
        let turn = |(number, ways): (usize, [&str; 2])| {
            let way = ways.iter().position(|words| line.contains(words))?;
            Some(format!("person turn {number} {}", ["+", "-"][way]))
        };
        let actions = match (1..).zip(MOVEMENTS).find_map(turn) {
            _ if !line.starts_with("> ") => continue,
            Some(turn) => vec![(turn, 0.2)],
            None if line.contains("to the other") => vec![("person sweep".into(), 3.3), ("person idle".into(), 0.5)],
            None if line.contains("Unplug") => vec![("power-cycle".into(), 0.5)],
            None => Vec::new(),
        };
        for (action, seconds) in &actions {
            twin.ask(action);
            twin.wait(*seconds);
        }
        let answer = if line.contains("on the wrist") { "no" } else { "yes" };
        setup.send_line(if actions.is_empty() { answer } else { "" });
    }
}

#[track_caller]
fn assert_only_camera_steps_remain(dir: &Workdir, twin: &mut Twin) {
    let robot = dir.robot("robot.toml");
    let left = &robot.to_check;
    assert!(left.len() == 2 && left.iter().all(|it| it.starts_with("camera `front`")), "{left:?}");
    assert_eq!(robot.servos[0].voltage, Some([4.5, 5.5]));
    assert!(worst_zero(dir, twin) < 0.3);
    let comparison = twin.ask(&format!("compare {}", dir.path("robot.toml").display()));
    assert!(comparison["joints"].as_array().unwrap().iter().all(|joint| joint["wrong_direction"] == false));
    assert_eq!(twin.powered_servos(), 0);
}

#[test]
fn set_up_takes_lerobots_zeros_sweeps_its_rolled_wrist_finds_a_reversed_joint_and_resumes() {
    in_real_time(|dir| {
        // LeRobot has homed this arm, with its wrist held a quarter of a turn off.
        let mut twin = dir.twin("--firmware none --miscalibrate 3");
        twin.ask("person sweep");
        dir.run("saccade calibrate joints --robot robot.toml --seconds 4 --yes").expect(0);
        dir.run("saccade calibrate export --robot robot.toml --to lerobot -o arm.json").expect(0);
        let (mut robot, mut theirs) = (dir.robot("robot.toml"), dir.json("arm.json"));
        let roll = robot.servos[4].sweep.as_mut().unwrap();
        (roll.homing_offset, roll.ticks) =
            (roll.homing_offset + if roll.homing_offset < 0 { 1024 } else { -1024 }, [0, 4095]);
        for (key, value) in [("homing_offset", roll.homing_offset), ("range_min", 0), ("range_max", 4095)] {
            theirs["wrist_roll"][key] = value.into();
        }
        robot.save(&dir.path("homed.toml")).unwrap();
        let keep = |name: &str, file: &serde_json::Value| {
            dir.write(&format!("lerobot/robots/so_follower/{name}"), file.to_string());
        };
        keep("mine.json", &theirs);
        theirs["gripper"]["homing_offset"] = 12.into();
        keep("a friend's.json", &theirs);
        drop(twin);
        let mut twin = dir.twin("--firmware none --miscalibrate 3 --robot homed.toml");
        fs::remove_file(dir.path("robot.toml")).unwrap();

        let mut setup = start(dir, &twin);
        assert!(follow_until("> Turn `wrist_roll` gently", &mut setup, &mut twin).contains("mine.json"));
        setup.finish().expect_saying(2, &["goes on from there"]);
        assert!(worst_zero(dir, &mut twin) > 89.0);
        dir.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["joint `wrist_roll`: its zero_tick"]);

        // Writing to the servos catches Ctrl-C, which must still work afterwards.
        let mut setup = start(dir, &twin);
        let said = follow_until("> Lay the arm down", &mut setup, &mut twin);
        assert!(said.contains("servo 5: offset") && !said.contains("servo 4: offset"), "{said}");
        assert!(!said.contains("LeRobot has"), "{said}");
        setup.signal(Signal::INT);
        follow_until("Stopped", &mut setup, &mut twin);
        setup.finish().expect(3);

        let mut setup = start(dir, &twin);
        let said = follow_until("> Have the board ready", &mut setup, &mut twin);
        assert!(said.contains("Unplug") && said.contains("wrist_flex      reversed"), "{said}");
        setup.finish().expect_saying(2, &["standard input"]);
        assert_only_camera_steps_remain(dir, &mut twin);
        assert!(dir.path("board.pdf").is_file());
    });
}

#[test]
fn set_up_finds_a_blank_board_and_provisions_it() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--fault unprovisioned --miscalibrate 3");
        fs::remove_file(dir.path("robot.toml")).unwrap();
        let mut setup = start(dir, &twin);
        assert!(follow_until("> Have the board ready", &mut setup, &mut twin).contains("is a saccade board"));
        setup.finish().expect(2);
        assert_only_camera_steps_remain(dir, &mut twin);
        assert_eq!(dir.run("saccade provision --robot robot.toml").expect(0)["changed"], false);
    });
}
