use std::f64::consts::FRAC_PI_2;
use std::path::PathBuf;

use proptest::prelude::*;
use saccade_contract::{
    ActionMapping, Binding, Capabilities, Contract, Control, Joint, ObservationTerm, Quantity, Robot, RobotCamera,
    Servo,
};
use saccade_protocol::{Actuator, PwmServo};
use tempfile::TempDir;

use crate::{contract, seeded};

const FIXTURE: &str = include_str!("../../fixtures/robot-1.toml");
const FIXTURE_2: &str = include_str!("../../fixtures/robot-2.toml");

/// A robot file, in a folder of its own.
fn write(text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("robot.toml");
    std::fs::write(&file, text).unwrap();
    (folder, file)
}

fn read(text: &str) -> Result<Robot, String> {
    Robot::load(&write(text).1).map_err(|error| error.to_string())
}

#[test]
fn a_robot_of_format_1_gives_the_same_provision_as_ever() {
    let provision = read(FIXTURE).unwrap().provision().unwrap();
    let [pan, tilt] = provision.joints[..] else { panic!() };
    let Actuator::Feetech(servo) = pan.actuator else { panic!() };
    assert_eq!((servo.id, servo.zero_tick, servo.reversed, pan.relax_last), (4, 2100, true, true));
    let limits = pan.limits;
    assert_eq!((limits.max_torque, limits.max_tracking_error, limits.max_temperature), (500, 250_000, 60));
    assert_eq!((limits.min_voltage, limits.max_voltage, limits.motion.min), (6000, 8400, -1_500_000));
    let pulses = PwmServo { channel: 2, zero_pulse_us: 1500, nanoseconds_per_radian: -636_600, rest: 100_000 };
    assert_eq!((tilt.actuator, provision.bus_baud), (Actuator::Pwm(pulses), 500_000));
    // A board provisioned from this file must go on matching it.
    assert_eq!(provision.calibration_hash(), 0xbdf9301d);
}

#[test]
fn a_robot_of_format_2_has_controls_and_a_fractional_rate() {
    let robot = read(FIXTURE_2).unwrap();
    let camera = &robot.cameras[0];
    assert!(camera.controls.keys().eq(&Control::ALL));
    assert_eq!((camera.controls[&Control::ExposureTimeAbsolute], camera.fps), (156, 7.5));
    assert_eq!(read(&robot.to_toml().unwrap()), Ok(robot));
    let message = read(&FIXTURE_2.replace("focus_absolute", "focus_absolut")).unwrap_err();
    assert!(message.contains("did you mean `focus_absolute`?"), "{message}");
}

#[test]
fn a_file_of_format_1_stays_as_it_is_until_it_gains_a_key_and_then_has_format_2() {
    let (_folder, file) = write(FIXTURE);
    Robot::update(&file, |_| ()).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), FIXTURE);
    let locked =
        Robot::update(&file, |robot| robot.cameras[0].controls = [(Control::FocusAutomaticContinuous, 0)].into());
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(text.contains("users have.\nformat = 2\n") && text.contains("focus_automatic_continuous = 0"), "{text}");
    assert_eq!(read(&text), Ok(locked.unwrap()));
}

#[test]
fn an_added_camera_is_written_as_a_table_of_its_own() {
    let (_folder, file) = write(FIXTURE);
    let robot = Robot::update(&file, |robot| {
        let camera = robot.cameras[0].clone();
        robot.cameras.push(RobotCamera { name: "spare".to_owned(), source: "/dev/video9".to_owned(), ..camera });
    });
    let (robot, text) = (robot.unwrap(), std::fs::read_to_string(&file).unwrap());
    assert_eq!(text.lines().filter(|line| *line == "[[cameras]]").count(), robot.cameras.len(), "{text}");
    assert!(text.contains("users have.\n") && text.contains("\nname = \"spare\"\n"), "{text}");
    assert_eq!(read(&text), Ok(robot));
}

#[test]
fn a_saved_robot_reads_back_the_same() {
    let (robot, folder) = (read(FIXTURE).unwrap(), tempfile::tempdir().unwrap());
    robot.save(&folder.path().join("saved.toml")).unwrap();
    assert_eq!(Robot::load(&folder.path().join("saved.toml")), Ok(robot));
}

/// The fixture, with other letter case, stray spaces and a float for an integer.
fn untidy() -> String {
    [("[link]", "[Link]"), ("\"board\"", "\"BOARD\""), ("\"feetech\"", "\"Feetech\""), ("fx =", "FX =")]
        .into_iter()
        .chain([("\"yuyv\"", "\"YUYV \""), ("\"/dev", "\" /dev"), ("500000", "5e5"), ("[[joints]]", "[[JOINTS]]")])
        .fold(FIXTURE.to_owned(), |text, (clean, typed)| text.replace(clean, typed))
}

#[test]
fn an_untidy_file_reads_like_the_clean_one() {
    assert_eq!(read(&untidy()), Ok(read(FIXTURE).unwrap()));
}

#[test]
fn a_body_follows_its_parents_joint() {
    let [x, y, z] = read(FIXTURE).unwrap().body_poses(&[FRAC_PI_2, 0.3])[1].position;
    assert!(x.abs() < 1e-12 && (y - 0.2).abs() < 1e-12 && z == 0.1);
}

#[test]
fn a_mistake_names_the_file_and_the_cause() {
    for (old, new, expected) in [
        ("max_speed = 2", "max_sped = 2", "did you mean `max_speed`?"),
        ("zero_tick = 2100", "zero_tik = 2100", "did you mean `zero_tick`?"),
        ("range = [-1.5, 1.5]", "range = [1.5, 1.5]", "joint `pan` has the range"),
        ("range = [-1.5, 1.5]", "range = [-90, 90]", "the servo of `pan`: a joint's range must fit"),
        ("zero_tick = 2100", "zero_tick = 5000", "at most 4095"),
        ("id = 4", "id = 254", "servo ids run from 0 to 252"),
        ("max_torque = 0.5", "max_torque = 500", "max_torque is 500"),
        ("voltage = [6, 8.4]", "voltage = [8.4, 6]", "must rise"),
        ("rest = 0.1", "rest = 1.1", "the servo of `tilt`: a PWM servo's rest pose"),
        ("joint = \"tilt\"\n", "joint = \"pan\"\n", "two servos drive `pan`"),
        ("joint = \"tilt\"\n", "joint = \"tlit\"\n", "did you mean `tilt`?"),
        ("\"board\"", "\"none\"", "a PWM servo needs a board"),
        ("bus_baud = 500000", "bus_baud = 9600", "not 9600"),
        ("parent = \"neck\"", "parent = \"head\"", "not a body listed before it"),
        ("fx = 500", "fx = 0", "must be positive"),
        ("format = 1", "format = 3", "from a newer saccade"),
    ] {
        let message = read(&FIXTURE.replacen(old, new, 1)).unwrap_err();
        assert!(message.contains("robot.toml") && message.contains(expected), "{message}");
    }
}

#[test]
fn joints_bind_by_name_and_take_the_tighter_limits() {
    let binding = Binding::new(&contract(), &read(FIXTURE).unwrap(), "").unwrap();
    assert_eq!(binding.joints, [1, 0]);
    let tighter = [Joint::new("pan", [-1.0, 1.0], 2.0, 10.0), Joint::new("tilt", [-0.5, 0.75], 1.0, 30.0)];
    assert_eq!(binding.limits, tighter);
}

#[test]
fn a_contract_takes_more_joints_than_the_serial_link_carries() {
    let (mut contract, mut robot) = (contract(), read(FIXTURE).unwrap());
    contract.joints = (0..29).map(|index| Joint::new(index.to_string(), [-1.0, 1.0], 1.0, 1.0)).collect();
    contract.start_pose = vec![0.0; 29];
    contract.action = ActionMapping::JointDelta { max_step: vec![0.1], max_lead: vec![0.5] };
    assert_eq!(contract.check(), Ok(()));
    let servo = |(id, joint): (u8, &Joint)| Servo::new(&joint.name, saccade_contract::Actuator::sts3215(id, 2048));
    (robot.servos, robot.joints) = ((1..).zip(&contract.joints).map(servo).collect(), contract.joints.clone());
    assert!(robot.to_toml().unwrap_err().contains("1 to 16 joints, not 29"));
}

#[test]
fn a_policy_that_does_not_fit_the_robot_is_refused() {
    let refusal = |change: fn(&mut Contract)| {
        let mut contract = contract();
        change(&mut contract);
        Binding::new(&contract, &read(FIXTURE).unwrap(), "a with b").unwrap_err().to_string()
    };
    assert!(refusal(|contract| contract.robot = Some("so101".into())).contains("trained for `so101`"));
    assert!(refusal(|contract| contract.joints[0].name = "tlit".into()).contains("did you mean `tilt`?"));
    assert!(refusal(|contract| contract.start_pose[0] = -0.9).contains("outside the robot's range"));
    assert!(refusal(|contract| contract.cameras[0].name = "top".into()).contains("camera `top`"));
    assert!(refusal(|contract| contract.cameras[0].view.fx = 0.5).contains("does not cover"));
    assert!(refusal(|contract| contract.cameras[0].max_depth = Some(2.0)).contains("sees depth"));
    assert!(refusal(|contract| contract.observation[0].term = Quantity::Gravity).contains("cannot supply"));
    let with_imu = Capabilities { imu: true, ..Capabilities::default() };
    let supplied =
        [Quantity::Gravity, Quantity::LinearVelocity].map(|term| with_imu.supplies(&ObservationTerm::new(term)));
    assert_eq!(supplied, [true, false]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_edit_is_refused_by_name_or_leaves_a_usable_robot(at: prop::sample::Index, typed in "[-0-9e.\"=\\[\\]\n ]{0,3}") {
        let at = at.index(FIXTURE.len());
        match read(&format!("{}{typed}{}", &FIXTURE[..at], &FIXTURE[at + 1..])) {
            Ok(robot) => prop_assert_eq!(robot.provision().map(|provision| provision.check()), Ok(Ok(()))),
            Err(message) => prop_assert!(message.contains("robot.toml"), "{message}"),
        }
    }
}

#[test]
fn an_update_keeps_comments_and_links_and_a_bad_one_changes_nothing() {
    let (folder, file) = write(&untidy().replace("format = 1", "format = 1 # bought in May"));
    let link = folder.path().join("link.toml");
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let set_delay = |seconds: f64| {
        Robot::update(&link, |robot| {
            (robot.link.command_delay, robot.servos[1].zero_error) = (Some(seconds), Some(0.1));
            robot.cameras[0].intrinsics.fx = 7.0;
        })
    };
    let (updated, text) = (set_delay(0.07).unwrap(), std::fs::read_to_string(&file).unwrap());
    assert!(text.contains("# bought in May") && link.is_symlink(), "{text}");
    assert_eq!(read(&text), Ok(updated));
    assert!(set_delay(f64::NAN).unwrap_err().to_string().contains("was left as it is"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn many_updates_leave_one_backup_of_the_file_as_it_was_found() {
    let (folder, file) = write(&untidy());
    let count = || std::fs::read_dir(&folder).unwrap().count();
    Robot::update(&file, |_| ()).unwrap();
    assert_eq!(count(), 1);
    for baud in [9600, 115_200, 500_000] {
        assert_eq!(Robot::update(&file, |robot| robot.link.baud = baud).unwrap(), Robot::load(&file).unwrap());
    }
    assert_eq!((count(), std::fs::read_to_string(folder.path().join("robot.1.toml")).unwrap()), (2, untidy()));
}
