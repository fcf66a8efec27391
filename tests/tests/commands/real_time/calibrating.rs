use rustix::process::Signal;

use super::in_real_time;
use crate::harness::{Twin, Workdir, max_difference, wait_until};

const SWEEP: &str = "saccade calibrate joints --robot robot.toml --seconds 4";

pub(crate) fn errors(dir: &Workdir, twin: &mut Twin, list: &str, key: &str) -> Vec<f64> {
    let comparison = twin.ask(&format!("compare {}", dir.path("robot.toml").display()));
    comparison[list].as_array().unwrap().iter().map(|entry| entry[key].as_f64().unwrap().abs()).collect()
}

pub(crate) fn worst_zero(dir: &Workdir, twin: &mut Twin) -> f64 {
    errors(dir, twin, "joints", "zero_degrees").into_iter().fold(0.0, f64::max)
}

#[test]
fn a_sweep_writes_the_servos_only_after_a_backup_and_a_yes_and_can_be_undone() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none --bus-echo --miscalibrate 3");
        let (before, wrong_by) = (dir.text("robot.toml"), worst_zero(dir, &mut twin));
        dir.run(&SWEEP.replace('4', "1")).expect_saying(2, &["`shoulder_pan` has a zero-width range", "sweep again"]);
        twin.ask("person sweep");
        dir.run(SWEEP).expect_saying(2, &["servo 6: offset", "not confirmed"]);
        assert!(dir.text("robot.toml") == before && worst_zero(dir, &mut twin) == wrong_by && wrong_by > 3.0);

        let mut asked = dir.start(SWEEP);
        asked.send_line("yes");
        let zeros = asked.finish().expect_saying(0, &["robot.servos-1.json"]);
        assert!(zeros["joints"]["elbow_flex"]["zero_tick"].as_u64().unwrap().abs_diff(2047) <= 1, "{zeros}");
        assert!(worst_zero(dir, &mut twin) < 0.3);
        dir.run("saccade calibrate export --robot robot.toml --to lerobot -o arm.json").expect(0);
        let verify = format!("saccade calibrate import arm.json --robot robot.toml --verify {}", twin.port());
        dir.run(&verify).expect(0);

        // The fixture is a backup of servos as they come from the factory.
        dir.copy("runtime/cli/fixtures/servos-1.json", "factory.json");
        dir.run("saccade calibrate joints --robot robot.toml --restore factory.json --yes").expect(0);
        assert_eq!(worst_zero(dir, &mut twin), wrong_by);
        // The guesses are back, and must not arm.
        assert!(dir.text("robot.toml").contains("joint `gripper`: its zero_tick"));
        dir.run(&verify).expect_saying(2, &["arm.json", "is for another arm"]);
    });
}

#[test]
fn a_sweep_across_the_encoders_seam_and_then_arming_moves_nothing() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none --miscalibrate 3 --servos factory");
        twin.ask("person sweep");
        dir.run(&format!("{SWEEP} --keep-eeprom")).expect_saying(2, &["passes from tick 4095 to 0"]);
        dir.run(&format!("{SWEEP} --yes")).expect_saying(0, &["brakes at 7.7 rad/s²", "servo 6: 39 rad/s²"]);
        assert_eq!(dir.json("robot.servos-1.json")["servos"][0]["acceleration"], serde_json::json!([50, 1]));
        twin.ask("person idle");
        twin.wait(1.5);

        let (rest, armed) = (twin.angles(), dir.start("saccade run POLICY --robot robot.toml --step"));
        wait_until("arming", || twin.powered_servos() == 6);
        twin.wait(1.0);
        assert!(max_difference(&rest, &twin.angles()) < 2_f64.to_radians(), "{rest:?} {:?}", twin.angles());
        assert_eq!(twin.powered_servos(), 6);
        armed.finish();

        dir.run("saccade calibrate joints --robot robot.toml --restore robot.servos-1.json --yes").expect(0);
        twin.ask("person sweep");
        dir.run(&format!("{SWEEP} --yes")).expect_saying(0, &["brakes at 7.7 rad/s²"]);
    });
}

#[test]
fn a_servo_that_fails_in_mid_write_leaves_the_old_zeros_and_a_robot_that_will_not_arm() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none --miscalibrate 3");
        let wrong_by = errors(dir, &mut twin, "joints", "zero_degrees");
        twin.ask("person sweep");
        let mut asked = dir.start(SWEEP);
        wait_until("the question", || asked.read_message().contains("Type yes"));
        twin.ask("fault silent-servo=4");
        asked.send_line("yes");
        asked.finish().expect_saying(3, &["servo 4 does not answer", "--restore robot.servos-1.json"]);
        assert_eq!(errors(dir, &mut twin, "joints", "zero_degrees"), wrong_by);

        twin.ask("mend");
        dir.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["may be half written"]);
        dir.run("saccade calibrate joints --robot robot.toml --restore robot.servos-1.json --yes").expect(0);
        assert!(!dir.text("robot.toml").contains("half written"));
    });
}

#[test]
fn a_servo_takes_a_free_id_and_no_other() {
    in_real_time(|dir| {
        let _twin = dir.twin("--firmware none");
        let set_id = |flags: &str| dir.run(&format!("saccade calibrate joints --robot robot.toml {flags}"));
        set_id("--from-id 6 --set-id 2 --yes").expect_saying(2, &["duplicate id"]);
        set_id("--from-id 6 --set-id 9").expect_saying(2, &["not confirmed"]);
        assert_eq!(set_id("--from-id 6 --set-id 9 --yes").expect(0)["was"], 6);
        set_id("--seconds 1").expect_saying(3, &["servo 6 does not answer"]);
        set_id("--from-id 9 --set-id 6 --yes").expect(0);
    });
}

#[test]
fn no_board_no_yes_or_an_interruption_leaves_the_robot_file_as_it_was() {
    in_real_time(|dir| {
        let (mut twin, pose) = (dir.twin(""), "saccade calibrate pose --robot robot.toml");
        let before = dir.text("robot.toml");
        dir.run("saccade calibrate camera --robot robot.toml --seconds 1").expect_saying(2, &["no board in view"]);
        dir.run(&format!("{pose} --yes")).expect_saying(2, &["no board in view"]);
        twin.ask("person cards");
        twin.wait(0.2);
        dir.run(pose).expect_saying(2, &["not confirmed, so nothing moved"]);
        assert_eq!(twin.powered_servos(), 0);

        let (moving, rest) = (dir.start(&format!("{pose} --yes")), twin.angles());
        wait_until("the arm to rise", || twin.angles()[1] > rest[1] + 0.2);
        moving.signal(Signal::INT);
        moving.finish().expect_saying(3, &["robot.toml is unchanged"]);
        twin.assert_holds();
        assert_eq!(dir.text("robot.toml"), before);
    });
}

#[test]
fn another_robots_dynamics_are_measured_and_training_centres_on_them() {
    in_real_time(|dir| {
        dir.copy_example();
        // This seed's lens is wider than nominal. A narrower one would be refused before its pose was looked at.
        let mut twin = dir.twin_of("track.toml", "--miscalibrate 4");
        let measured = dir.run("saccade calibrate dynamics --robot robot.toml --yes").expect(0);
        assert!(errors(dir, &mut twin, "joints", "gain_percent").iter().all(|&error| error < 15.0), "{measured}");
        assert!(dir.any_file_contains("p_gain = "));

        twin.ask(&format!("reveal {}", dir.path("true.toml").display()));
        let train = "saccade-lab train --task track.toml --steps 1 --threads 1";
        dir.run(&format!("{train} --out anyones")).expect(0);
        dir.run(&format!("{train} --out mine --robot true.toml")).expect(0);
        let verdict = |run: &str| {
            let result = dir.start(&format!("saccade check {run}/policy.onnx --robot true.toml")).finish().expect(3);
            let all = ["findings", "passed"].into_iter().flat_map(|list| result[list].as_array().unwrap().clone());
            let of_pose = all.filter(|finding| finding["check"] == "camera_pose");
            of_pose.map(|finding| finding["level"].clone()).collect::<Vec<_>>()
        };
        assert_eq!([verdict("anyones"), verdict("mine")], [["error"], ["good"]]);
    });
}
