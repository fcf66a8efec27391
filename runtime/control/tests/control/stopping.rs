//! Runs that are refused or cut short.

use saccade_control::StopOutcome::{Holding, NeverArmed, Stopped, Unconfirmed};
use saccade_control::{Controls, Event, Report, RunOptions, StopOutcome, StopReason};
use saccade_protocol::State;

use crate::bench::{Bench, World, contract, ending, grey_jpeg, robot};

fn assert_ended(report: &Report, reason: StopReason, cause: &str, outcome: StopOutcome) {
    assert_eq!(ending(report), (reason, outcome), "{report:?}");
    assert!(report.stop.cause.contains(cause), "{report:?}");
}

/// Breaks something after an episode's second step. The robot must leave Active within `within_ms`, for good.
fn break_mid_episode(within_ms: u64, inject: impl FnOnce(&mut World) + 'static) -> Report {
    let bench = Bench::new().after_steps(2, inject);
    let report = bench.run_episodes(3);
    let mut world = bench.world();
    world.advance(1000);
    let states = world.states();
    assert_eq!(states.iter().filter(|(_, state)| *state == State::Active).count(), 1, "{states:?}");
    let took_ms = states[2].0 - (world.policy_steps[1].ms + 2);
    assert!(took_ms <= within_ms, "{took_ms} ms: {report:?}");
    assert_eq!((report.episodes, world.events.last().unwrap().1), (0, Event::EpisodeStart(0)));
    report
}

#[test]
fn an_interrupt_pauses_at_once() {
    let report = break_mid_episode(11, |world| world.controls.interrupt());
    assert_ended(&report, StopReason::Interrupted, "interrupted", Holding);
}

#[test]
fn one_frozen_camera_stops_the_robot_and_no_old_image_is_acted_on() {
    let report = break_mid_episode(251, |world| world.faults.camera_frozen = true);
    assert_ended(&report, StopReason::StaleImage, "camera `side`", Holding);
    assert!((150.0..200.2).contains(&report.frame_age_ms.unwrap().max), "{report:?}");
}

#[test]
fn a_camera_that_freezes_on_the_way_to_the_start_stops_the_move() {
    let bench = Bench::new().after_steps(0, |world| world.faults.camera_frozen = true);
    assert_ended(&bench.run_episodes(1), StopReason::StaleImage, "camera `side`", Holding);
    let world = bench.world();
    assert!(world.events.len() == 1 && world.states()[2].0 - world.events[0].0 <= 211);
}

#[test]
fn a_camera_that_sends_only_damaged_frames_stops_the_robot() {
    let report = break_mid_episode(251, |world| world.faults.bad_frames = vec![vec![0; 9]; 99].into());
    assert_ended(&report, StopReason::StaleImage, "newer frames were damaged", Holding);
}

#[test]
fn a_camera_that_closes_or_changes_size_stops_the_robot() {
    let report = break_mid_episode(51, |world| world.faults.camera_closed = true);
    assert_ended(&report, StopReason::CameraLost, "camera `front`: it closed", Holding);
    let report = break_mid_episode(51, |world| world.faults.bad_frames = vec![grey_jpeg(8, 0, 0); 9].into());
    assert_ended(&report, StopReason::CameraLost, "8×8", Holding);
}

#[test]
fn an_action_that_is_not_finite_is_never_sent() {
    for value in [f32::NAN, f32::INFINITY] {
        let report = break_mid_episode(51, move |world| world.action[1] = value);
        assert_ended(&report, StopReason::PolicyFailed, "not a finite number", Holding);
        assert_eq!(report.steps, 2);
    }
}

#[test]
fn inference_that_hangs_is_stopped_by_the_controller_and_named() {
    let report = break_mid_episode(201, |world| world.faults.next_inference_ms = Some(800));
    assert_ended(&report, StopReason::PolicyFailed, "800 ms", Holding);
    assert_eq!(report.steps, 2);
}

#[test]
fn a_host_that_stalls_does_not_resume() {
    let report = break_mid_episode(201, |world| world.faults.next_wait_ms = 500);
    assert_ended(&report, StopReason::ControllerHeld, "no fresh setpoint", Holding);
}

#[test]
fn a_link_that_fails_in_either_direction_stops_the_robot() {
    let report = break_mid_episode(211, |world| world.faults.downlink_cut = true);
    assert_ended(&report, StopReason::LinkLost, "no telemetry", Unconfirmed);
    let report = break_mid_episode(201, |world| world.faults.uplink_cut = true);
    assert_ended(&report, StopReason::ControllerHeld, "no fresh setpoint", Unconfirmed);
    let report = break_mid_episode(201, |world| world.faults.unplugged = true);
    assert_ended(&report, StopReason::LinkLost, "the device has gone", Unconfirmed);
}

#[test]
fn a_controller_that_restarts_is_not_armed_again() {
    let report = break_mid_episode(1, World::restart_controller);
    assert_ended(&report, StopReason::ControllerReset, "watchdog", Stopped);
}

#[test]
fn a_fault_or_an_emergency_stop_is_named() {
    let report = break_mid_episode(260, |world| world.faults.base_jammed = true);
    assert_ended(&report, StopReason::ControllerFault, "joint `base`", Stopped);
    let report = break_mid_episode(1, |world| world.faults.stop_button = true);
    assert_ended(&report, StopReason::ControllerFault, "stop button", Stopped);
}

#[test]
fn nothing_arms_while_something_is_wrong() {
    type Injection = fn(&mut World);
    let cases: [(Injection, _, _); 5] = [
        (|world| world.faults.downlink_cut = true, StopReason::NoController, "handshake"),
        (|world| world.faults.stop_button = true, StopReason::ControllerFault, "stop button"),
        (|world| world.faults.overheated = true, StopReason::CheckFailed, "too hot"),
        (|world| world.faults.camera_frozen = true, StopReason::StaleImage, "no usable frame"),
        (|world| world.key_presses.push((1, Controls::interrupt)), StopReason::Interrupted, "interrupted"),
    ];
    for (inject, reason, cause) in cases {
        let bench = Bench::new();
        inject(&mut bench.world());
        let report = bench.run_episodes(1);
        assert_ended(&report, reason, cause, NeverArmed);
        assert_eq!((report.compute_ms, bench.world().states().len()), (None, 1));
    }
}

#[test]
fn a_controller_that_differs_from_the_robot_file_is_not_armed() {
    let (mut wider, mut shorter) = (robot(), robot());
    wider.joints[1].range[1] = 2.5;
    shorter.joints.remove(1);
    shorter.servos.remove(1);
    for (robot, cause) in [(wider, "joint `idle`"), (shorter, "2 joints here and 3")] {
        let bench = Bench::new();
        assert_ended(&bench.run(contract(), robot, RunOptions::default()), StopReason::Refused, cause, NeverArmed);
        assert_eq!(bench.world().states(), [(1, State::Disarmed)]);
    }
}
