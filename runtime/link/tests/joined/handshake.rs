//! Connecting, agreeing on the robot and the time, and finding the controller gone.

use saccade_firmware::Reading;
use saccade_link::{Command, CommandError, Config, ConfigError, Connection, LinkError, Session};
use saccade_protocol::*;

use crate::rig::*;

#[test]
fn expiry_is_four_periods_within_bounds() {
    assert_eq!([1, 25, 50, 62, 249].map(|period| host_config(ms(period)).expiry()), [100, 100, 200, 248, 250].map(ms));
    assert_eq!(Config::new([("a", MOTION)], 0, ms(250)).unwrap_err(), ConfigError::ControlPeriod(ms(250)));
    assert_eq!(Config::new([("a", MOTION); 0], 0, ms(20)).unwrap_err(), ConfigError::JointCount(0));
    assert_eq!(Config::new([("a", MOTION); 17], 0, ms(20)).unwrap_err(), ConfigError::JointCount(17));
}

#[test]
fn sessions_draw_different_nonces() {
    let config = Config::new([("a", MOTION)], 0, ms(20)).unwrap();
    let hello = || Session::new(config.clone(), ms(0)).next_frame(ms(0), &mut [0; MAX_FRAME_BYTES]).unwrap().to_vec();
    assert_ne!(hello(), hello());
}

#[test]
fn the_handshake_outlasts_three_seconds_of_silence_and_boot_noise() {
    let mut rig = Rig::new();
    rig.robot.to_controller.cut();
    rig.run(3_000);
    rig.session.receive(rig.now(), b"boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n\0\xff\xfe\x02ready");
    assert_eq!(rig.session.check(rig.now()), Ok(Connection::Connecting));
    assert_eq!(rig.session.command(rig.now(), Command::Arm), Err(CommandError::NotConnected));
    rig.robot.to_controller.mend();
    let rig = rig.armed();
    assert_eq!(rig.session.counters().bad_frames, 2);
    assert_eq!(rig.session.hard_limits(), Some(vec![SafetyLimits::new(MOTION); 2]));
}

#[test]
fn no_answer_is_reported_with_advice() {
    let mut rig = Rig::new();
    rig.robot.to_controller.cut();
    rig.run(5_000);
    assert!(rig.session.check(rig.now()).unwrap_err().to_string().contains("it sent nothing"));
    rig.session.receive(rig.now(), b"garbled");
    assert!(rig.session.check(rig.now()).unwrap_err().to_string().contains("7 bytes, so check the baud rate"));
}

#[test]
fn a_restart_during_the_handshake_starts_it_again() {
    let mut rig = Rig::new();
    rig.until(|rig| rig.session.controller().is_some());
    rig.robot.boot(2, ResetCause::ResetPin);
    assert_eq!(rig.armed().session.controller().unwrap().boot_id, 2);
}

#[test]
fn sixteen_joints_and_sensors_cross_the_link() {
    let joints = (0..MAX_JOINTS).map(|joint| (joint.to_string(), MOTION));
    let mut rig = Rig::new().with_host(Config::new(joints, CALIBRATION, ms(20)).unwrap().with_nonce(1));
    rig.robot.servos = (0..16).map(|joint| Reading::at(joint * -60_000)).collect();
    rig.robot.servos[15].velocity = -1_500_000;
    rig.robot.servos[15].temperature = Some(41);
    rig.robot.boot(1, ResetCause::PowerOn);
    let gyroscope = SensorChannel { kind: SensorKind::AngularVelocity, index: 0, values: [1, 2, 3].into() };
    rig.robot.sensed.channels.push(gyroscope.clone()).unwrap();

    let rig = rig.armed();
    let telemetry = rig.session.telemetry().unwrap().value;
    assert_eq!((telemetry.joints[15].position, telemetry.joints[15].velocity), (-900_000, -1_500));
    assert_eq!(rig.session.health().unwrap().servos[15].temperature, Some(41));
    assert_eq!(rig.session.sensors(), Some(&Sensors { time: telemetry.time, channels: [gyroscope].into() }));
}

fn assert_mismatch(mut rig: Rig, words: &str) {
    rig.run(300);
    let error = rig.session.check(rig.now()).unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(rig.ask(Command::Arm), Err(error.into()));
    rig.run(1_000);
    assert_eq!(rig.state().0, State::Disarmed);
    rig.session.command(rig.now(), Command::Stop).unwrap();
    assert!(rig.until_state(State::EStop) <= 1);
}

#[test]
fn another_robot_is_refused_with_both_values() {
    let slower = JointLimits { max_speed: 1_500_000, ..MOTION };
    let both_limits =
        "joint `gripper` has [-1, 1] rad, 1.5 rad/s, 20 rad/s² here and [-1, 1] rad, 2 rad/s, 20 rad/s² on";
    for (joints, calibration, words) in [
        (vec![("elbow", MOTION)], CALIBRATION, "1 joints here and 2 on the controller"),
        (vec![("elbow", MOTION), ("gripper", MOTION)], 0xbeef, "hash to 0000beef here and to 0000ca11 on"),
        (vec![("elbow", MOTION), ("gripper", slower)], CALIBRATION, both_limits),
    ] {
        assert_mismatch(Rig::new().with_host(Config::new(joints, calibration, ms(20)).unwrap().with_nonce(1)), words);
    }
}

#[test]
fn another_protocol_is_refused_with_both_values() {
    let schemas = format!("schema is {SCHEMA_HASH:08x} here and 00000007 on");
    for (version, schema_hash, words) in [(2, SCHEMA_HASH, "version is 1 here and 2 on"), (VERSION, 7, &schemas)] {
        let mut rig = Rig::new();
        rig.robot.to_host.tamper(move |bytes| {
            let mut frame = Frame { version, ..decode(bytes).unwrap() };
            if let ControllerMessage::Welcome(welcome) = &mut frame.message {
                welcome.schema_hash = schema_hash;
            }
            *bytes = encode(&frame);
        });
        assert_mismatch(rig, words);
    }
}

#[test]
fn the_clock_estimate_follows_drift_through_one_sided_delays() {
    let mut rig = Rig::new();
    rig.robot.clock_rate = 1.000_3;
    rig.robot.to_controller.latency = ms(2);
    rig.robot.to_host.latency = ms(2);
    rig.policy = Policy::Hung;
    let mut rig = rig.connected();
    for second in 0..40 {
        rig.robot.to_host.latency = ms([2, 30, 9][second % 3]);
        rig.run(1_000);
    }
    // Without a drift term, the error would be 5 ms by now.
    let error = rig.session.host_time(rig.robot.time()).unwrap().abs_diff(rig.now());
    assert!(error < ms(1) / 5, "{error:?}");
    assert_eq!(rig.session.round_trip(), Some(ms(4)));
}

#[test]
fn telemetry_that_waited_in_a_buffer_is_known_to_be_old() {
    let mut rig = Rig::new().connected();
    assert!(rig.session.telemetry().unwrap().age(rig.now()) <= ms(11));
    rig.robot.to_host.latency = ms(80);
    rig.run(200);
    assert!((ms(80)..=ms(91)).contains(&rig.session.telemetry().unwrap().age(rig.now())));
}

#[test]
fn a_restarted_controller_is_noticed_and_not_armed_again() {
    for policy in [Policy::Stay, Policy::Hung] {
        let mut rig = Rig::new().armed();
        rig.policy = policy;
        rig.robot.boot(2, ResetCause::Watchdog);
        let restarted = LinkError::Restarted(ResetCause::Watchdog);
        assert!(rig.until(|rig| rig.session.check(rig.now()) == Err(restarted.clone())) < 110);
        assert_eq!(rig.ask(Command::Arm), Err(restarted.into()));
        assert_eq!(rig.state(), (State::Fault, Cause::FoundPowered));
        assert!((7_800..=8_001).contains(&rig.until(|rig| !rig.robot.servos[0].powered)));
        assert_eq!(rig.pose(), START);
    }
}

#[test]
fn a_restarted_host_finds_the_arm_holding_and_latches_kept() {
    let mut rig = Rig::new().moving().with_host(host_config(ms(20)).with_nonce(2));
    rig.policy = Policy::Stay;
    assert!(rig.until_state(State::Hold) <= 1);
    let mut rig = rig.connected();
    rig.run(1_000);
    assert_eq!(rig.state(), (State::Hold, Cause::NewLink));
    rig.ask(Command::Resume).unwrap();

    rig.ask(Command::Stop).unwrap();
    let rig = rig.with_host(host_config(ms(20)).with_nonce(3)).connected();
    assert_eq!(rig.session.explain_status(), "the robot is emergency-stopped because a host sent Stop");
}

#[test]
fn a_displaced_host_is_told_so() {
    let mut rig = Rig::new().moving();
    let hello = Frame::new(0, 0, HostMessage::Hello(Hello { nonce: 99 }));
    rig.robot.supervisor.receive(rig.robot.time(), &encode(&hello));
    rig.run(30);
    assert_eq!((rig.session.check(rig.now()), rig.state()), (Err(LinkError::Displaced), (State::Hold, Cause::NewLink)));
}
