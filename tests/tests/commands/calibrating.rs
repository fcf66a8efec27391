use std::fs;

use rustix::process::Signal;
use saccade_contract::{Intrinsics, Robot};
use serde_json::Value;

use crate::harness::{Desk, Twin, farthest, numbers, project, wait_until};
use crate::real_time::in_real_time;

const SWEEP: &str = "saccade calibrate joints --robot robot.toml --seconds 4";

fn robot_file(desk: &Desk) -> String {
    fs::read_to_string(desk.path("robot.toml")).unwrap()
}

pub(crate) fn errors(desk: &Desk, twin: &mut Twin, list: &str, key: &str) -> Vec<f64> {
    let comparison = twin.ask(&format!("compare {}", desk.path("robot.toml").display()));
    comparison[list].as_array().unwrap().iter().map(|entry| entry[key].as_f64().unwrap().abs()).collect()
}

pub(crate) fn worst_zero(desk: &Desk, twin: &mut Twin) -> f64 {
    errors(desk, twin, "joints", "zero_degrees").into_iter().fold(0.0, f64::max)
}

#[test]
fn opencvs_own_files_import_and_project_as_opencv_does() {
    let desk = Desk::new();
    let Value::Object(lenses) = desk.python("opencv_lenses.py", &[]) else { panic!() };
    assert_eq!(lenses.len(), 3);
    for (file, cases) in lenses {
        let fisheye = if file.starts_with("fisheye") { "--fisheye" } else { "" };
        let mut imported = desk.run(&format!("saccade calibrate import {file} {fisheye}")).expect(0);
        assert_eq!(imported.as_object_mut().unwrap().remove("format").unwrap(), "opencv");
        let lens: Intrinsics = serde_json::from_value(imported).unwrap();
        for case in cases.as_array().unwrap() {
            let [x, y, column, row] = numbers(case)[..] else { panic!() };
            let ([ours_across, ours_down], [back_x, back_y]) = (lens.project([x, y]), lens.unproject([column, row]));
            assert!((ours_across - column).hypot(ours_down - row) < 1e-6, "{file}: {case}");
            assert!((back_x - x).hypot(back_y - y) < 1e-6, "{file}: {case}");
        }
    }
}

#[test]
fn an_imported_lens_is_rescaled_into_the_robot_file_and_keeps_its_comments() {
    let desk = Desk::new();
    desk.run("saccade devices --write robot.toml --policy POLICY").expect(0);
    desk.edit("robot.toml", "name = \"front\"", "name = \"front\" # on the shelf");
    let Intrinsics { width, height, .. } = Robot::load(&desk.path("robot.toml")).unwrap().cameras[0].intrinsics;
    let dump = |height: u32| {
        format!("width: {}\nheight: {height}\nK: [1000, 0, 99.5, 0, 1000, 99.5, 0, 0, 1]\nD: [-0.1]\n", 2 * width)
    };
    fs::write(desk.path("wide.yaml"), dump(height)).unwrap();
    fs::write(desk.path("large.yaml"), dump(2 * height)).unwrap();

    let before = robot_file(&desk);
    desk.run("saccade calibrate import wide.yaml --robot robot.toml")
        .expect_saying(2, &["wide.yaml", "cannot be rescaled"]);
    desk.run("saccade calibrate import large.yaml -o robot.toml").expect_saying(2, &["not one of saccade's"]);
    assert_eq!(robot_file(&desk), before);

    let imported = desk.run("saccade calibrate import large.yaml --robot robot.toml").expect(0);
    assert_eq!([&imported["fx"], &imported["cx"]], [500.0, 49.5]);
    let after = robot_file(&desk);
    assert!(
        after.contains("# on the shelf") && !after.contains("calibrate camera") && after.contains("calibrate pose")
    );
    desk.run("saccade calibrate export --robot robot.toml --to ros -o again.yaml").expect(0);
    assert_eq!(desk.run("saccade calibrate import again.yaml").expect(0)["distortion"][0], -0.1);
}

#[test]
fn a_sweep_writes_the_servos_only_after_a_backup_and_a_yes_and_can_be_undone() {
    in_real_time(|desk| {
        let mut twin = desk.twin("--firmware none --bus-echo --miscalibrate 3");
        let (before, wrong_by) = (robot_file(desk), worst_zero(desk, &mut twin));
        desk.run(&SWEEP.replace('4', "1")).expect_saying(2, &["`shoulder_pan` has a zero-width range", "sweep again"]);
        twin.ask("person sweep");
        desk.run(SWEEP).expect_saying(2, &["servo 6: offset", "not confirmed"]);
        assert!(robot_file(desk) == before && worst_zero(desk, &mut twin) == wrong_by && wrong_by > 3.0);

        let mut asked = desk.start(SWEEP);
        asked.say("yes");
        let zeros = asked.finish().expect_saying(0, &["robot.servos-1.json"]);
        assert!(zeros["joints"]["elbow_flex"]["zero_tick"].as_u64().unwrap().abs_diff(2047) <= 1, "{zeros}");
        assert!(worst_zero(desk, &mut twin) < 0.3);
        desk.run("saccade calibrate export --robot robot.toml --to lerobot -o arm.json").expect(0);
        let verify = format!(
            "saccade calibrate import arm.json --robot robot.toml --verify {}",
            twin.ready["serial"].as_str().unwrap()
        );
        desk.run(&verify).expect(0);

        // The fixture is a backup of servos as they come from the factory.
        fs::copy(project("runtime/cli/fixtures/servos-1.json"), desk.path("factory.json")).unwrap();
        desk.run("saccade calibrate joints --robot robot.toml --restore factory.json --yes").expect(0);
        assert_eq!(worst_zero(desk, &mut twin), wrong_by);
        assert!(robot_file(desk).contains("joint `gripper`: its zero_tick"), "the guesses are back, and must not arm");
        desk.run(&verify).expect_saying(2, &["arm.json", "is for another arm"]);
    });
}

#[test]
fn a_sweep_across_the_encoders_seam_and_then_arming_moves_nothing() {
    in_real_time(|desk| {
        let mut twin = desk.twin("--firmware none --miscalibrate 3 --servos factory");
        twin.ask("person sweep");
        desk.run(&format!("{SWEEP} --keep-eeprom")).expect_saying(2, &["passes from tick 4095 to 0"]);
        desk.run(&format!("{SWEEP} --yes")).expect_saying(0, &["brakes at 7.7 rad/s²", "servo 6: 39 rad/s²"]);
        assert_eq!(desk.json("robot.servos-1.json")["servos"][0]["acceleration"], serde_json::json!([50, 1]));
        twin.ask("person idle");
        twin.pass(1.5);

        let (rest, armed) = (twin.angles(), desk.start("saccade run POLICY --robot robot.toml --step"));
        wait_until("arming", || twin.powered_servos() == 6);
        twin.pass(1.0);
        assert!(farthest(&rest, &twin.angles()) < 2_f64.to_radians(), "{rest:?} {:?}", twin.angles());
        assert_eq!(twin.powered_servos(), 6);
        armed.finish();

        desk.run("saccade calibrate joints --robot robot.toml --restore robot.servos-1.json --yes").expect(0);
        twin.ask("person sweep");
        desk.run(&format!("{SWEEP} --yes")).expect_saying(0, &["brakes at 7.7 rad/s²"]);
    });
}

#[test]
fn an_import_keeps_a_reversal_and_leaves_an_unswept_zero_to_check() {
    let desk = Desk::new();
    desk.run("saccade devices --write robot.toml --policy POLICY").expect(0);
    desk.edit("robot.toml", "reversed = false", "reversed = true");
    for (file, joint) in [("roll-not-swept.json", "wrist_roll"), ("cut-at-seam.json", "shoulder_lift")] {
        fs::copy(project("calibration/fixtures/lerobot").join(file), desk.path(file)).unwrap();
        let before = robot_file(&desk);
        let imported = desk
            .run(&format!("saccade calibrate import {file} --robot robot.toml"))
            .expect_saying(0, &["not measured"]);
        assert!(
            imported["joints"][joint]["unmeasured"].is_string()
                && imported["joints"]["shoulder_pan"]["reversed"] == true
        );
        let to_check = Robot::load(&desk.path("robot.toml")).unwrap().to_check;
        let zeros: Vec<_> = to_check.iter().filter(|entry| entry.contains("zero_tick")).collect();
        assert!(matches!(zeros[..], [only] if only.contains(joint)), "{to_check:?}");
        assert!(robot_file(&desk).contains("reversed = true"));
        fs::write(desk.path("robot.toml"), before).unwrap();
    }
}

#[test]
fn a_servo_that_fails_in_mid_write_leaves_the_old_zeros_and_a_robot_that_will_not_arm() {
    in_real_time(|desk| {
        let mut twin = desk.twin("--firmware none --miscalibrate 3");
        let wrong_by = errors(desk, &mut twin, "joints", "zero_degrees");
        twin.ask("person sweep");
        let mut asked = desk.start(SWEEP);
        wait_until("the question", || asked.read_message().contains("Type yes"));
        twin.ask("fault silent-servo=4");
        asked.say("yes");
        asked.finish().expect_saying(3, &["servo 4 does not answer", "--restore robot.servos-1.json"]);
        assert_eq!(errors(desk, &mut twin, "joints", "zero_degrees"), wrong_by);

        twin.ask("mend");
        desk.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["may be half written"]);
        desk.run("saccade calibrate joints --robot robot.toml --restore robot.servos-1.json --yes").expect(0);
        assert!(!robot_file(desk).contains("half written"));
    });
}

#[test]
fn a_servo_takes_a_free_id_and_no_other() {
    in_real_time(|desk| {
        let _twin = desk.twin("--firmware none");
        let set_id = |flags: &str| desk.run(&format!("saccade calibrate joints --robot robot.toml {flags}"));
        set_id("--from-id 6 --set-id 2 --yes").expect_saying(2, &["duplicate id"]);
        set_id("--from-id 6 --set-id 9").expect_saying(2, &["not confirmed"]);
        assert_eq!(set_id("--from-id 6 --set-id 9 --yes").expect(0)["was"], 6);
        set_id("--seconds 1").expect_saying(3, &["servo 6 does not answer"]);
        set_id("--from-id 9 --set-id 6 --yes").expect(0);
    });
}

#[test]
fn no_board_no_yes_or_an_interruption_leaves_the_robot_file_as_it_was() {
    in_real_time(|desk| {
        let (mut twin, pose) = (desk.twin(""), "saccade calibrate pose --robot robot.toml");
        let before = robot_file(desk);
        desk.run("saccade calibrate camera --robot robot.toml --seconds 1").expect_saying(2, &["no board in view"]);
        desk.run(&format!("{pose} --yes")).expect_saying(2, &["no board in view"]);
        twin.ask("person cards");
        twin.pass(0.2);
        desk.run(pose).expect_saying(2, &["not confirmed, so nothing moved"]);
        assert_eq!(twin.powered_servos(), 0);

        let (moving, rest) = (desk.start(&format!("{pose} --yes")), twin.angles());
        wait_until("the arm to rise", || twin.angles()[1] > rest[1] + 0.2);
        moving.signal(Signal::INT);
        moving.finish().expect_saying(3, &["robot.toml is unchanged"]);
        twin.assert_holds();
        assert_eq!(robot_file(desk), before);
    });
}

#[test]
fn another_robots_dynamics_are_measured_and_training_centres_on_them() {
    in_real_time(|desk| {
        desk.copy_the_example();
        // This seed's lens is wider than nominal. A narrower one would be refused before its pose was looked at.
        let mut twin = desk.twin_of("track.toml", "--miscalibrate 4");
        let measured = desk.run("saccade calibrate dynamics --robot robot.toml --yes").expect(0);
        assert!(errors(desk, &mut twin, "joints", "gain_percent").iter().all(|&error| error < 15.0), "{measured}");
        assert!(desk.holds("p_gain = "));

        twin.ask(&format!("reveal {}", desk.path("true.toml").display()));
        let train = "saccade-lab train --task track.toml --steps 1";
        desk.run(&format!("{train} --out anyones")).expect(0);
        desk.run(&format!("{train} --out mine --robot true.toml")).expect(0);
        let verdict = |run: &str| {
            let result = desk.start(&format!("saccade check {run}/policy.onnx --robot true.toml")).finish().expect(3);
            let all = ["findings", "passed"].into_iter().flat_map(|list| result[list].as_array().unwrap().clone());
            all.filter(|finding| finding["check"] == "camera_pose")
                .map(|finding| finding["level"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!([verdict("anyones"), verdict("mine")], [["error"], ["good"]]);
    });
}
