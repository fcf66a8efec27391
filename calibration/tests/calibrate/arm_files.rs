use std::path::Path;

use saccade_calibrate::{Calibration, ImportOptions, Imported, JointZero, builtin_robot, lerobot_files, to_lerobot};
use saccade_contract::{Actuator, Joint, Robot, Servo, Sweep};

use crate::{expect_refusal, import, import_with, public_data, read};

const CURRENT: &str = r#"{
"shoulder_pan": {"id": 1, "drive_mode": 0, "homing_offset": -100, "range_min": 700, "range_max": 3300},
"shoulder_lift": {"id": 2, "drive_mode": 0, "homing_offset": 200, "range_min": 900, "range_max": 3200},
"elbow_flex": {"id": 3, "drive_mode": 1, "homing_offset": 0, "range_min": 800, "range_max": 3000},
"wrist_flex": {"id": 4, "drive_mode": 0, "homing_offset": 5, "range_min": 1100, "range_max": 3100},
"wrist_roll": {"id": 5, "drive_mode": 0, "homing_offset": 6, "range_min": 0, "range_max": 4095},
"gripper": {"id": 6, "drive_mode": 0, "homing_offset": 7, "range_min": 2000, "range_max": 3400}}"#;
const OLD: &str = r#"{"homing_offset": [-2000, 3000, -1000, -2010, -2020, -2400], "drive_mode": [0, 1, 0, 0, 0, 0],
"start_pos": [2001, 3001, 1001, 2011, 2000, 2100], "end_pos": [3024, -1976, 2024, 3034, 3044, 3400],
"motor_names": ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]}"#;

fn zeros_in(imported: Imported) -> Vec<JointZero> {
    let Calibration::Joints(zeros) = imported.calibration else { panic!("{imported:?}") };
    zeros
}

fn ticks(zeros: &[JointZero]) -> Vec<(u16, bool)> {
    zeros.iter().map(|zero| (zero.zero_tick, zero.reversed)).collect()
}

#[test]
fn an_arm_joints_zero_is_the_middle_of_its_range_and_a_grippers_is_ten_degrees_open() {
    let expected = [(2000, false), (2050, false), (1900, true), (2100, false), (2048, false), (2114, false)];
    assert_eq!(ticks(&zeros_in(import(CURRENT).unwrap())), expected);
}

#[test]
fn the_old_formats_zeros_are_moved_from_the_stretched_pose_to_the_models() {
    let expected = [(2000, false), (1976, false), (2024, false), (2010, false), (2020, true), (2214, false)];
    assert_eq!(ticks(&zeros_in(import(OLD).unwrap())), expected);
    expect_refusal(OLD, "-2020", "2020", "`wrist_roll` would have its zero at tick -2020");
    expect_refusal(OLD, "3400", "2100", "`gripper` has a zero-width range");
}

#[test]
fn a_bad_arm_file_names_the_joint_and_the_cause() {
    expect_refusal(CURRENT, "3400", "2000", "`gripper` has a zero-width range");
    expect_refusal(CURRENT, "3300", "1500", "`shoulder_pan` travels 70°");
    expect_refusal(CURRENT, r#""id": 4"#, r#""id": 2"#, "duplicate id: `shoulder_lift` and `wrist_flex`");
    expect_refusal(CURRENT, "gripper", "left_wheel", "is for another arm");
    expect_refusal(CURRENT, "200,", "2114,", "`homing_offset` of `shoulder_lift` is 2114");
    expect_refusal(CURRENT, r#""range_min": 700,"#, "", "`range_min` of `shoulder_pan` is missing");
    let joints = Some(vec![Joint::new("pan", [-1.0, 1.0], 1.0, 1.0)]);
    assert!(import_with(CURRENT, |options| options.joints = joints).unwrap_err().contains("is for another arm"));
}

#[test]
fn an_imported_arm_exports_as_it_came_and_keeps_within_its_stops() {
    let zeros = zeros_in(import(CURRENT).unwrap());
    let joints = zeros.iter().map(|zero| Joint::new(&zero.name, [-0.17, 1.66], 1.0, 1.0));
    let mut robot = Robot::new("so101", "port", joints.collect());
    robot.servos = zeros.iter().map(|zero| Servo::new(&zero.name, Actuator::sts3215(0, 0))).collect();
    assert!(to_lerobot(&robot).unwrap_err().contains("no recorded `sweep`"));
    zeros.iter().for_each(|zero| zero.apply(&mut robot).unwrap());
    let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let (exported, warnings) = to_lerobot(&robot).unwrap();
    assert_eq!(parse(&exported), parse(CURRENT));
    assert!(matches!(&warnings[..], [only] if only.contains("`elbow_flex` is reversed")), "{warnings:?}");
    // The wrist's stop is 1,000 ticks from its zero.
    assert_eq!([0, 3].map(|joint| (robot.joints[joint].range[1] * 1e3).round()), [1660.0, 1534.0]);
}

fn case(name: &str) -> Imported {
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/lerobot").join(name))
}

#[test]
fn a_travel_that_reaches_the_encoders_end_measures_no_zero_and_narrows_no_range() {
    for (file, joint, reason) in [("roll-not-swept.json", 4, "not swept"), ("cut-at-seam.json", 1, "not at a stop")] {
        let (imported, mut robot) = (case(file), builtin_robot());
        let name = robot.joints[joint].name.clone();
        assert!(matches!(&imported.notes[..], [note] if note.contains(&name) && note.contains(reason)), "{imported:?}");
        let zeros = zeros_in(imported);
        assert_eq!(zeros.iter().filter(|zero| zero.doubt().is_some()).collect::<Vec<_>>(), [&zeros[joint]]);
        assert_eq!(zeros[joint].zero_error, None);

        zeros.iter().for_each(|zero| zero.apply(&mut robot).unwrap());
        assert_eq!(robot.joints[joint], builtin_robot().joints[joint]);
        assert_eq!(JointZero::all_of(&robot)[joint].zero_tick, 2048);
    }
}

#[test]
fn an_arm_is_read_out_of_a_file_that_has_other_servos_too() {
    for (file, left_out) in [("on-wheels.json", "base_left_wheel"), ("shared-bus.json", "neck")] {
        let imported = case(file);
        let [note] = &imported.notes[..] else { panic!("{imported:?}") };
        assert!(note.contains("left out") && note.contains(left_out), "{note}");
        assert_eq!(ticks(&zeros_in(imported)), [2050, 2050, 2050, 2050, 2050, 2114].map(|tick| (tick, false)));
    }
}

#[test]
fn a_file_that_measured_no_direction_keeps_the_robots_and_a_narrowed_range_moves_no_zero() {
    let mut robot = builtin_robot();
    for joint in [0, 5] {
        let Actuator::Feetech { reversed, .. } = &mut robot.servos[joint].actuator else { panic!() };
        *reversed = true;
    }
    robot.joints[3].range = [-0.2, 1.0];
    let zeros = zeros_in(import_with(CURRENT, |options| *options = ImportOptions::for_robot(&robot)).unwrap());
    assert_eq!(ticks(&zeros), [(2000, true), (2050, false), (1900, true), (2100, false), (2048, false), (3286, true)]);
}

#[test]
fn lerobots_files_are_looked_for_where_its_variables_say() {
    let home = tempfile::tempdir().unwrap();
    let usual = home.path().join(".cache/huggingface/lerobot/calibration/robots/so_follower/mine.json");
    let moved = home.path().join("calibration/robots/so101_follower/mine.json");
    for file in [&usual, &moved, &usual.with_extension("txt")] {
        saccade_support::files::write_atomic(file, b"{}").unwrap();
    }
    let with = |set: &[&str]| lerobot_files(|name| set.contains(&name).then(|| home.path().to_owned()));
    assert_eq!([with(&["HOME"]), with(&["HOME", "HF_LEROBOT_HOME"])], [[usual], [moved]]);
    assert!(with(&[]).is_empty());
}

#[test]
fn zeros_of_format_1_still_open() {
    let [zero] = &zeros_in(import(include_str!("../../fixtures/joints-1.toml")).unwrap())[..] else { panic!() };
    assert_eq!((zero.id, zero.zero_tick, zero.reversed, zero.zero_error), (Some(4), 2100, true, Some(0.12)));
    assert_eq!(zero.sweep, Some(Sweep { homing_offset: -300, ticks: [1200, 3000] }));
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn published_arms_give_the_zeros_that_their_numbers_imply() {
    for (file, zeros) in [
        ("current_so101_follower_a.json", [2079, 2089, 1894, 2094, 2105, 2144]),
        ("current_so101_follower_b.json", [2017, 2014, 1952, 2059, 2056, 2134]),
        ("old_so101_follower.json", [2046, 2014, 2045, 2058, 2068, 2161]),
    ] {
        let found = zeros_in(read(&public_data("lerobot-calibration").join(file)));
        assert_eq!(ticks(&found), zeros.map(|tick| (tick, false)), "{file}");
    }
}
