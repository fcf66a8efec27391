//! `saccade setup`, up to the lens. `scripts/setup-story` goes all the way.

use std::fs;

use rustix::process::Signal;
use saccade_contract::{Intrinsics, PolicyCamera, Robot, RobotCamera};
use saccade_sim::{ObservationConfig, Task};
use saccade_support::files;

use crate::calibrating::worst_zero;
use crate::harness::{Desk, Running, Twin, project};
use crate::real_time::in_real_time;

/// What set-up's words mean on an SO-101.
const MOVEMENTS: [[&str; 2]; 6] = [
    ["base, clockwise", "base, anticlockwise"],
    ["arm forwards", "arm backwards"],
    ["Fold the elbow", "Unfold the elbow"],
    ["gripper down", "gripper up"],
    ["gripper clockwise", "gripper anticlockwise"],
    ["Open the jaws", "Close the jaws"],
];

fn start(desk: &Desk, twin: &Twin) -> Running {
    let [port, camera] = ["serial", "camera"].map(|key| twin.ready[key].as_str().unwrap());
    let mut command = desk.command(&format!("saccade setup --port {port} --camera {camera}"));
    Running::spawn(command.env("HF_LEROBOT_CALIBRATION", desk.path("lerobot")))
}

/// Does as set-up asks, until a line has `last` in it. Gives all that it said.
fn obey_until(last: &str, setup: &mut Running, twin: &mut Twin) -> String {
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
        let deeds = match (1..).zip(MOVEMENTS).find_map(turn) {
            _ if !line.starts_with("> ") => continue,
            Some(turn) => vec![(turn, 0.2)],
            None if line.contains("to the other") => vec![("person sweep".into(), 3.3), ("person idle".into(), 0.5)],
            None if line.contains("Unplug") => vec![("power-cycle".into(), 0.5)],
            None => Vec::new(),
        };
        for (deed, seconds) in &deeds {
            twin.ask(deed);
            twin.pass(*seconds);
        }
        setup.say(if !deeds.is_empty() {
            ""
        } else if line.contains("on the wrist") {
            "no"
        } else {
            "yes"
        });
    }
}

#[track_caller]
fn assert_only_pictures_are_left(desk: &Desk, twin: &mut Twin) {
    let robot = Robot::load(&desk.path("robot.toml")).unwrap();
    assert!(
        robot.to_check.len() == 2 && robot.to_check.iter().all(|it| it.starts_with("camera `front`")),
        "{:?}",
        robot.to_check
    );
    assert_eq!(robot.servos[0].voltage, Some([4.5, 5.5]));
    assert!(worst_zero(desk, twin) < 0.3);
    let comparison = twin.ask(&format!("compare {}", desk.path("robot.toml").display()));
    assert!(comparison["joints"].as_array().unwrap().iter().all(|joint| joint["wrong_direction"] == false));
    assert_eq!(twin.powered_servos(), 0);
}

#[test]
fn the_built_in_robot_is_the_models() {
    let mut observation = ObservationConfig::default();
    observation.cameras = Some(vec!["front".to_owned(), "wrist".to_owned()]);
    let task = Task::load("so101-lift").unwrap().with_observation(&observation).unwrap();
    let describe = |trained: &PolicyCamera| {
        let lens = Intrinsics::pinhole(640, 480, trained.view.field_of_view()[1].max(0.85));
        let mut camera = RobotCamera::new(&trained.name, "/dev/video0", trained.pose, lens);
        camera.parent.clone_from(&trained.parent);
        camera
    };
    let (mut robot, file) = (task.describe_robot("/dev/ttyACM0"), project("models/robots/so101.toml"));
    robot.cameras = task.contract().cameras.iter().map(describe).collect();
    let heading = "# The robot file that `saccade setup` starts from. It is made from so101.xml and the task so101-lift:\n\
                   # after a change to those, run the test the_built_in_robot_is_the_models with SACCADE_REWRITE=1.\n";
    let text = heading.to_owned() + &robot.to_toml().unwrap();
    if std::env::var_os("SACCADE_REWRITE").is_some() {
        fs::write(&file, &text).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == text, "{heading}");
}

#[test]
fn set_up_takes_lerobots_zeros_sweeps_its_rolled_wrist_finds_a_reversed_joint_and_resumes() {
    in_real_time(|desk| {
        // LeRobot has homed this arm, with its wrist held a quarter of a turn off.
        let mut twin = desk.twin("--firmware none --miscalibrate 3");
        twin.ask("person sweep");
        desk.run("saccade calibrate joints --robot robot.toml --seconds 4 --yes").expect(0);
        desk.run("saccade calibrate export --robot robot.toml --to lerobot -o arm.json").expect(0);
        let (mut robot, mut theirs) = (Robot::load(&desk.path("robot.toml")).unwrap(), desk.json("arm.json"));
        let roll = robot.servos[4].sweep.as_mut().unwrap();
        (roll.homing_offset, roll.ticks) =
            (roll.homing_offset + if roll.homing_offset < 0 { 1024 } else { -1024 }, [0, 4095]);
        for (key, value) in [("homing_offset", roll.homing_offset), ("range_min", 0), ("range_max", 4095)] {
            theirs["wrist_roll"][key] = value.into();
        }
        robot.save(&desk.path("homed.toml")).unwrap();
        let keep = |name: &str, file: &serde_json::Value| {
            files::write_atomic(&desk.path("lerobot/robots/so_follower").join(name), file.to_string().as_bytes())
                .unwrap();
        };
        keep("mine.json", &theirs);
        theirs["gripper"]["homing_offset"] = 12.into();
        keep("a friend's.json", &theirs);
        drop(twin);
        let mut twin = desk.twin("--firmware none --miscalibrate 3 --robot homed.toml");
        fs::remove_file(desk.path("robot.toml")).unwrap();

        let mut setup = start(desk, &twin);
        assert!(obey_until("> Turn `wrist_roll` gently", &mut setup, &mut twin).contains("mine.json"));
        setup.finish().expect_saying(2, &["goes on from there"]);
        assert!(worst_zero(desk, &mut twin) > 89.0);
        desk.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["joint `wrist_roll`: its zero_tick"]);

        // Writing to the servos catches Ctrl-C, which must still work afterwards.
        let mut setup = start(desk, &twin);
        let said = obey_until("> Lay the arm down", &mut setup, &mut twin);
        assert!(
            said.contains("servo 5: offset") && !said.contains("servo 4: offset") && !said.contains("LeRobot has"),
            "{said}"
        );
        setup.signal(Signal::INT);
        obey_until("Stopped", &mut setup, &mut twin);
        setup.finish().expect(3);

        let mut setup = start(desk, &twin);
        let said = obey_until("> Have the board ready", &mut setup, &mut twin);
        assert!(said.contains("Unplug") && said.contains("wrist_flex      reversed"), "{said}");
        setup.finish().expect_saying(2, &["standard input"]);
        assert_only_pictures_are_left(desk, &mut twin);
        assert!(desk.path("board.pdf").is_file());
    });
}

#[test]
fn set_up_finds_a_blank_board_and_provisions_it() {
    in_real_time(|desk| {
        let mut twin = desk.twin("--fault unprovisioned --miscalibrate 3");
        fs::remove_file(desk.path("robot.toml")).unwrap();
        let mut setup = start(desk, &twin);
        assert!(obey_until("> Have the board ready", &mut setup, &mut twin).contains("is a saccade board"));
        setup.finish().expect(2);
        assert_only_pictures_are_left(desk, &mut twin);
        assert_eq!(desk.run("saccade provision --robot robot.toml").expect(0)["changed"], false);
    });
}
