//! What bus servos are told, and what is made of their answers.

use saccade_firmware::feetech::register::*;
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_protocol::*;

use crate::bench::*;
use crate::servos::Servo;

const ACTIVE: (State, Cause, Option<u8>) = (State::Active, Cause::Armed, None);

#[test]
fn readings_arrive_in_the_joints_own_units_and_direction() {
    for (phase, velocity) in [(0x0c, 15), (0x08, 767)] {
        let mut bench = Bench::new();
        for servo in &mut bench.bus.servos {
            servo.set(PHASE, phase);
            servo.set_word(SPEED, to_sign_magnitude(-10, 15));
            servo.set_word(LOAD, to_sign_magnitude(-250, 10));
        }
        bench.wait(100);
        let joints = bench.telemetry.unwrap().joints;
        assert_eq!(
            [0, 1].map(|joint| (joints[joint].position, joints[joint].velocity)),
            [(79_767, -velocity), (153_398, velocity)]
        );
        let servos = bench.health.unwrap().servos;
        assert_eq!((servos[0].temperature, servos[0].voltage), (Some(30), Some(7_400)));
        assert_eq!([servos[0].load, servos[1].load], [Some(-25), Some(25)]);
        assert_eq!(bench.bus.writes, []);
    }
}

#[test]
fn setpoints_become_goal_ticks() {
    let mut bench = Bench::new().armed();
    bench.bus.writes.clear();
    bench.stream(&[500_000, 500_000, -2_000_000], 900);
    assert_eq!((bench.state(), bench.ticks()), (ACTIVE, [2048 + 326, 2000 - 326, 2048 - 652]));
    assert!(bench.bus.writes.len() > 100 && bench.bus.writes.iter().all(|&address| address == GOAL_POSITION));
    bench.bus.writes.clear();
    bench.stay(50);
    assert_eq!(bench.bus.writes, [], "a goal that a servo has already is not written again");
}

#[test]
fn a_servo_that_is_not_fit_blocks_arming_and_is_named() {
    type Change = fn(&mut Servo);
    let cases: [(Change, _); 11] = [
        (|servo| servo.set_word(MODEL, 2825), ServoFaults::MODEL),
        (|servo| servo.set(MODE, 1), ServoFaults::MODE),
        (|servo| servo.set(PHASE, 0x04), ServoFaults::MODE),
        (|servo| servo.set(PHASE, 0x1c), ServoFaults::MULTI_TURN),
        (|servo| servo.set_word(POSITION, 4096), ServoFaults::ENCODER),
        (|servo| servo.set_word(POSITION, 0x8001), ServoFaults::ENCODER),
        (|servo| servo.fault_bits = 0x01, ServoFaults::VOLTAGE),
        (|servo| servo.fault_bits = 0x02, ServoFaults::ENCODER),
        (|servo| servo.fault_bits = 0x04, ServoFaults::OVERHEAT),
        (|servo| servo.fault_bits = 0x08, ServoFaults::OVERCURRENT),
        (|servo| servo.fault_bits = 0x20, ServoFaults::OVERLOAD),
    ];
    for ((change, fault), healthy_ms) in cases.into_iter().flat_map(|case| [(case, 0), (case, 700)]) {
        let mut bench = Bench::new();
        bench.wait(healthy_ms);
        change(&mut bench.bus.servos[1]);
        bench.wait(healthy_ms);
        let Refusal { reason, joint, found, .. } = bench.arm().unwrap();
        assert_eq!((reason, joint, found), (Reason::ServoFault, Some(1), fault.bits().into()));
        assert_eq!(bench.bus.writes, []);
    }
}

#[test]
fn too_high_a_supply_is_reported_as_that_and_not_as_the_servos_fault_bit() {
    let mut bench = Bench::new();
    bench.bus.servos[0].set(VOLTAGE, 120);
    bench.bus.servos[0].fault_bits = FAULT_VOLTAGE;
    let Refusal { reason, found, allowed, .. } = bench.arm().unwrap();
    assert_eq!((reason, found, allowed), (Reason::Overvoltage, 12_000, 8_400));
}

#[test]
fn a_gripper_that_does_not_take_its_torque_cap_is_never_switched_on() {
    let mut bench = Bench::new();
    bench.bus.servos[2].stuck = Some(TORQUE_LIMIT + 1);
    assert_eq!(bench.arm(), None);
    for _ in 0..200 {
        bench.stay(1);
        assert!(!bench.torques_on()[2]);
    }
    assert_eq!(bench.state(), (State::Fault, Cause::ServoFault, Some(2)));
    assert_eq!(bench.bus.servos[2].limit_at_first_goal, None);
}

#[test]
fn a_torque_limit_that_changes_by_itself_is_put_back_or_is_a_fault() {
    let mut bench = Bench::new().armed();
    bench.bus.servos[2].set_word(TORQUE_LIMIT, 1000);
    bench.stay(50);
    assert_eq!((bench.state(), bench.registers(TORQUE_LIMIT)), (ACTIVE, [1000, 1000, 400]));
    bench.bus.servos[2].set_word(TORQUE_LIMIT, 1000);
    bench.bus.servos[2].stuck = Some(TORQUE_LIMIT + 1);
    bench.stay(150);
    assert_eq!(bench.state(), (State::Fault, Cause::ServoFault, Some(2)));
}

/// Leaves the second joint on its way somewhere, just after a round's writes.
fn moving() -> (Bench, [i32; 3]) {
    let (mut bench, far) = (Bench::new().armed(), [0, 900_000, 0]);
    bench.stream(&far, 100);
    bench.bus.writes.clear();
    assert!((0..10).any(|_| {
        bench.stream(&far, 1);
        !bench.bus.writes.is_empty()
    }));
    (bench, far)
}

#[test]
fn a_servo_that_switches_itself_off_is_a_fault_and_stays_off() {
    // The rest of a round lies between its reading and its writes.
    for (delay_ms, silent_ms) in (0..3).flat_map(|delay_ms| [0, 7, 30].map(|silent_ms| (delay_ms, silent_ms))) {
        let (mut bench, far) = moving();
        bench.stream(&far, delay_ms);
        bench.bus.servos[1].set(TORQUE_ENABLE, 0);
        for ms in 0..500 {
            bench.bus.servos[1].mute = ms < silent_ms;
            bench.stream(&far, 1);
            assert_eq!(bench.torques_on(), [true, false, true], "{delay_ms}, {silent_ms}, {ms}");
        }
        assert_eq!(bench.state(), (State::Fault, Cause::CutOut, Some(1)));
    }
}

#[test]
fn one_reply_with_the_overcurrent_bit_switches_that_servo_off() {
    let (mut bench, far) = moving();
    bench.bus.servos[1].fault_bits = FAULT_OVERCURRENT;
    let at_the_fault = bench.ticks()[1];
    bench.stream(&far, 5);
    bench.bus.servos[1].fault_bits = 0;
    bench.stream(&far, 100);
    assert_eq!((bench.state(), bench.torques_on()), ((State::Fault, Cause::CutOut, Some(1)), [true, false, true]));
    assert_eq!(bench.ticks()[1], at_the_fault);

    assert_eq!(bench.ask(HostMessage::Clear(bench.controller.status().changes)), None);
    bench.send(HostMessage::Disarm);
    bench.wait(3_100);
    let bench = bench.armed();
    assert_eq!((bench.state(), bench.torques_on()), (ACTIVE, [true; 3]));
}

#[test]
fn a_limit_rises_only_in_one_packet_with_a_new_goal_and_falls_without_one() {
    let mut bench = Bench::new().armed();
    bench.bus.writes.clear();
    bench.send(HostMessage::Stop);
    bench.send(HostMessage::Disarm);
    bench.wait(1_000);
    assert!(bench.bus.writes.len() > 100 && bench.bus.writes.iter().all(|&address| address == TORQUE_LIMIT));
    bench.bus.writes.clear();
    assert_eq!(bench.ask(HostMessage::Clear(bench.controller.status().changes)), None);
    bench.wait(20);
    assert_eq!((bench.registers(TORQUE_LIMIT), bench.bus.writes), ([1000, 1000, 400], vec![ACCELERATION]));
}

#[test]
fn disarm_ramps_the_limit_and_ends_with_the_torque_off() {
    let mut bench = Bench::new().armed();
    bench.send(HostMessage::Disarm);
    bench.wait(1_500);
    let [shoulder, _, gripper] = bench.registers(TORQUE_LIMIT);
    assert!((500..=502).contains(&shoulder) && gripper == 400, "{shoulder}, {gripper}");
    bench.wait(1_510);
    assert_eq!((bench.state().0, bench.torques_on()), (State::Disarmed, [false; 3]));
    assert_eq!(bench.armed().registers(TORQUE_LIMIT), [1000, 1000, 400]);
}

#[test]
fn the_button_switches_every_servo_off_within_a_round_at_any_moment_of_arming() {
    for armed_ms in 0..60 {
        let mut bench = Bench::new();
        bench.bus.latency_us = 3_000;
        assert_eq!(bench.arm(), None);
        bench.stay(armed_ms);
        bench.stop_button = true;
        bench.wait(5);
        assert_eq!(bench.torques_on(), [false; 3], "after {armed_ms} ms");
    }
}

#[test]
fn a_lost_torque_off_is_repeated() {
    let mut bench = Bench::new().armed();
    bench.bus.writes_to_lose = 3;
    bench.stop_button = true;
    bench.wait(20);
    assert_eq!(bench.torques_on(), [false; 3]);
}

#[test]
fn a_stop_reaches_every_servo_that_can_hear_when_one_is_faulted_or_silent() {
    type Change = fn(&mut Servo);
    let cases: [(Change, _, _); 3] = [
        (|servo| servo.fault_bits = FAULT_OVERLOAD, Cause::ServoFault, false),
        (|servo| servo.mute = true, Cause::ServoSilent, false),
        (|servo| servo.deaf = true, Cause::ServoSilent, true),
    ];
    for ((change, cause, stays_on), chained) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let mut bench = Bench::new().armed();
        bench.bus.chained = chained;
        change(&mut bench.bus.servos[0]);
        bench.stay(101);
        assert_eq!(bench.state(), (State::Fault, cause, Some(0)));
        bench.wait(2_000);
        assert!(bench.health.as_ref().unwrap().servos[1..].iter().all(|servo| servo.answering));
        assert_eq!(bench.torques_on(), [true; 3]);
        bench.wait(6_050);
        assert_eq!(bench.torques_on(), [stays_on, false, false]);
    }
}

#[test]
fn a_servo_that_lost_power_stays_off_when_it_returns() {
    let mut bench = Bench::new().armed();
    bench.bus.servos[0].deaf = true;
    bench.stay(300);
    bench.bus.servos[0] = Servo::new(1, 1700);
    for _ in 0..200 {
        bench.wait(1);
        assert_eq!((bench.ticks()[0], bench.torques_on()), (1700, [false, true, true]));
    }
    assert_eq!(bench.state(), (State::Fault, Cause::ServoSilent, Some(0)));
}

#[test]
fn a_servo_that_was_silent_for_long_is_read_afresh() {
    let mut bench = Bench::new();
    bench.wait(100);
    bench.bus.servos[0].mute = true;
    bench.wait(150);
    bench.bus.servos[0].set_word(MODEL, 2825);
    bench.bus.servos[0].mute = false;
    bench.wait(150);
    assert_eq!(bench.health.unwrap().servos[0].faults, ServoFaults::MODEL);
}

#[test]
fn a_sagging_servo_found_powered_keeps_its_goal_and_its_turns() {
    let mut bench = Bench::new();
    let servo = &mut bench.bus.servos[0];
    servo.set(TORQUE_ENABLE, 1);
    servo.set_word(GOAL_POSITION, START_TICKS[0] + 80);
    bench.wait(1_000);
    assert_eq!((bench.state().1, bench.registers(GOAL_POSITION)[0]), (Cause::FoundPowered, START_TICKS[0] + 80));
    assert_eq!((bench.bus.writes, bench.bus.clears), (vec![], vec![]));
}

#[test]
fn servos_found_powered_after_a_restart_are_held_and_then_relaxed() {
    let before = Bench::new().armed();
    let mut bench = Bench::new();
    bench.bus.servos = before.bus.servos;
    for _ in 0..5_000 {
        bench.wait(1);
        assert_eq!((bench.torques_on(), bench.ticks()), ([true; 3], START_TICKS));
    }
    assert_eq!(bench.state(), (State::Fault, Cause::FoundPowered, Some(0)));
    bench.wait(3_050);
    assert_eq!(bench.torques_on(), [false; 3]);
}

#[test]
fn a_tick_that_hangs_in_mid_motion_stops_the_arm_and_the_watchdogs_restart_holds_it() {
    let (mut bench, far) = (Bench::new().armed(), [900_000, 0, 0]);
    bench.stream(&far, 200);
    let at_the_hang = bench.ticks();
    assert!((START_TICKS[0] + 100..2_600).contains(&at_the_hang[0]), "{at_the_hang:?}");
    bench.now.0 += 100_000;
    bench.controller = Controller::new(Board::new(Boot::new(2, ResetCause::Watchdog)), RamStorage::holding(&arm()));

    // The host does not know yet, and goes on sending.
    bench.stream(&far, 4_000);
    assert_eq!((bench.state().1, bench.ticks(), bench.torques_on()), (Cause::FoundPowered, at_the_hang, [true; 3]));
    let welcome = bench.hello();
    assert_eq!((welcome.boot_id, welcome.reset_cause), (2, ResetCause::Watchdog));
    bench.wait(4_100);
    assert_eq!(bench.torques_on(), [false; 3]);
}

#[test]
fn each_servo_that_answers_is_described() {
    let mut bench = Bench::new();
    for (address, byte) in [(FIRMWARE_VERSION, 3), (FIRMWARE_VERSION + 1, 10), (MIN_VOLTAGE, 40), (MAX_VOLTAGE, 90)] {
        bench.bus.servos[0].set(address, byte);
    }
    bench.bus.servos[1].mute = true;
    bench.wait(5_000);
    let Some(ControllerMessage::Servos(Servos { joints })) = bench.ask(HostMessage::ReadServos) else { panic!() };
    let (min_voltage, max_voltage) = (4_000, 9_000);
    let first = ServoIdentity { model: 777, firmware_major: 3, firmware_minor: 10, mode: 0, min_voltage, max_voltage };
    assert_eq!((joints[0], joints[1], joints.len()), (Some(first), None, 3));
}

#[test]
fn each_servos_settings_are_told_even_if_it_keeps_its_acceleration_to_itself() {
    let mut bench = Bench::new();
    for servo in &mut bench.bus.servos {
        servo.set_word(HOMING_OFFSET, 0x0dc8);
        servo.set(P_GAIN, 16);
        servo.set_word(MAX_ACCELERATION, u16::from_le_bytes([50, 3]));
    }
    bench.bus.servos[1].knows_everything = false;
    let told = ServoSettings { homing_offset: -1480, p_gain: 16, phase: 0x0c, max_acceleration: 23_009_700 };
    let untold = ServoSettings { max_acceleration: 0, ..told };
    let ask = |_| match bench.ask(HostMessage::ReadServoSettings) {
        Some(ControllerMessage::ServoSettings(joints)) => [joints[0], joints[1]],
        other => panic!("{other:?}"),
    };
    let mut answers: Vec<_> = (0..1_500).map(ask).collect();
    answers.dedup();
    // The setup is read again after 256 rounds, which must not lose the acceleration meanwhile.
    let (partly, wholly) = ([Some(told), None], [Some(told), Some(untold)]);
    assert_eq!(answers, [[None; 2], partly, wholly, partly, wholly]);
    assert_eq!(bench.bus.reads.iter().filter(|(_, address)| *address == MAX_ACCELERATION).count(), 4);
}

#[test]
fn states_are_read_every_period_and_a_setup_now_and_then_only_while_off() {
    for (mut bench, others) in [(Bench::new(), 2), (Bench::new().armed(), 0)] {
        bench.wait(1);
        bench.stay(100);
        bench.bus.reads.clear();
        bench.stay(1_290);
        assert!(bench.bus.reads.windows(2).all(|pair| pair[1].0 - pair[0].0 == 5_000));
        assert_eq!(bench.bus.reads.iter().filter(|(_, address)| *address != TORQUE_ENABLE).count(), others);
    }
}
