//! A joint's or a camera's name stays mere text in every file that is written.

use saccade_calibrate::{Calibration, JointZero, to_lerobot, to_ros};
use saccade_contract::{Actuator, Intrinsics, Joint, Robot, Servo, Sweep};
use saccade_support::document;

use crate::{import, import_with, read};

const ODD: &str = "É \"a\" 'b' $(c); <b> \\ #\n---\nformat = 9\n\"\"\"\r\u{1b}[2J\u{7f}\u{85}\u{2028}z";

#[test]
fn a_joints_name_comes_back_from_lerobots_file_and_from_saccades() {
    let joints = vec![Joint::new(ODD, [-1.5, 1.5], 1.0, 1.0)];
    let mut zero = JointZero::between(&joints[0], [1000, 3000], false).unwrap();
    (zero.id, zero.sweep) = (Some(1), Some(Sweep { homing_offset: 5, ticks: [1000, 3000] }));
    let mut robot = Robot::new("arm", "port", joints.clone());
    robot.servos = vec![Servo::new(ODD, Actuator::sts3215(0, 0))];
    zero.apply(&mut robot).unwrap();
    let calibration = Calibration::Joints(vec![zero]);

    let imported = import_with(&to_lerobot(&robot).unwrap().0, |options| options.joints = Some(joints));
    assert_eq!(imported.unwrap().calibration, calibration);
    let folder = tempfile::tempdir().unwrap();
    calibration.save(&folder.path().join("zeros.toml")).unwrap();
    assert_eq!(read(&folder.path().join("zeros.toml")).calibration, calibration);
}

#[test]
fn a_cameras_name_is_one_string_on_one_line_of_a_ros_file() {
    let text = to_ros(ODD, &Intrinsics::pinhole(640, 480, 1.0));
    assert!(!text.contains(|letter: char| (letter.is_control() && letter != '\n') || letter == '\u{2028}'), "{text:?}");
    assert_eq!(document::parse_yaml::<serde_json::Value>(&text).unwrap()["camera_name"], ODD);
    assert_eq!(import(&text).unwrap().format, "ros");
}
