//! Faults, stops and their latches.

use saccade_firmware::{Poll, Reading};
use saccade_protocol::*;

use crate::bench::*;

fn bench_in(state: State) -> Bench {
    let mut bench = if state == State::Disarmed { Bench::ready() } else { Bench::active() };
    match state {
        State::Hold => bench.send(HostMessage::Pause),
        State::Relax => bench.send(HostMessage::Disarm),
        State::Fault => bench.stream([i32::MAX, START[1]], 1_100),
        State::EStop => bench.send(HostMessage::Stop),
        _ => {}
    }
    assert_eq!(bench.state().0, state);
    bench
}

const STATES: [State; 6] = [State::Disarmed, State::Active, State::Hold, State::Relax, State::Fault, State::EStop];

#[test]
fn stop_works_in_every_state_from_any_link_and_version() {
    for state in STATES {
        let mut bench = bench_in(state);
        bench.deliver(&Frame { version: 9, link_id: 0xbad, sequence: 0, message: HostMessage::Stop });
        let first_cause = if state == State::Fault { Cause::TargetOutOfRange } else { Cause::StopMessage };
        assert_eq!(bench.state(), (State::EStop, first_cause));
        bench.stream(START, 8_001);
        assert_eq!((bench.state().0, bench.torques()), (State::EStop, [0, 0]));
        assert_eq!(bench.ask(HostMessage::Arm(bench.activation())), Some(Reason::WrongState));
        assert_eq!((bench.clear(), bench.state()), (None, (State::Disarmed, Cause::Cleared)));
    }
}

#[test]
fn the_button_works_in_every_state_and_blocks_clear() {
    for state in STATES {
        let mut bench = bench_in(state);
        bench.sensed.stop_button = true;
        bench.wait(1);
        assert_eq!((bench.state().0, bench.torques()), (State::EStop, [0, 0]));
        assert_eq!(bench.clear(), Some(Reason::StopButton));
        bench.sensed.stop_button = false;
        bench.wait(100);
        assert_eq!((bench.state().0, bench.torques()), (State::EStop, [0, 0]));
        assert_eq!((bench.clear(), bench.state().0), (None, State::Disarmed));
    }
}

#[test]
fn stop_holds_for_five_seconds_however_often_it_is_repeated() {
    let mut bench = Bench::active();
    for _ in 0..5 {
        bench.send(HostMessage::Stop);
        bench.wait(1_000);
    }
    assert_eq!(bench.torques(), [1000, 500]);
    bench.wait(1);
    assert_eq!(bench.torques(), [999, 500]);
}

#[test]
fn a_clear_sent_before_a_second_stop_does_not_release_it() {
    let mut bench = bench_in(State::EStop);
    let clear = HostMessage::Clear(bench.supervisor.status().changes);
    bench.send(clear.clone());
    assert_eq!(bench.ask(HostMessage::Stop), Some(Reason::StateChanged));
    assert_eq!((bench.ask(clear), bench.state().0), (Some(Reason::StateChanged), State::EStop));
    assert_eq!((bench.clear(), bench.state().0), (None, State::Hold));
}

#[test]
fn clear_during_the_ramp_holds_the_arm_where_it_has_sunk_to() {
    let mut bench = bench_in(State::EStop);
    bench.send(HostMessage::Disarm);
    bench.blocked[0] = true;
    bench.servos[0].position = -400_000;
    bench.wait(1_500);
    assert_eq!((bench.state().0, bench.torques()), (State::EStop, [500, 500]));
    bench.clear();
    assert_eq!((bench.state().0, bench.goals()[0], bench.torques()), (State::Hold, -400_000, [1000, 500]));
}

#[test]
fn a_target_well_out_of_range_for_a_second_is_a_fault() {
    for side in [-1, 1] {
        for (goal, state) in [(1_049_999, State::Active), (1_050_000, State::Active), (1_050_001, State::Fault)] {
            let mut bench = Bench::active();
            bench.stream([side * goal, START[1]], 1_000);
            assert_eq!((bench.state().0, bench.goals()[0]), (State::Active, side * 1_000_000));
            bench.wait(1);
            assert_eq!(bench.state().0, state);
        }
    }
}

#[test]
fn tracking_error_is_judged_per_joint_after_250_ms() {
    for (joint, tolerance) in [(0, 300_000), (1, 600_000)] {
        for (error, state) in
            [(tolerance - 1, State::Active), (tolerance, State::Active), (tolerance + 1, State::Fault)]
        {
            let mut bench = Bench::active();
            bench.blocked[joint] = true;
            bench.servos[joint].position += error;
            bench.stream(START, 250);
            assert_eq!(bench.state().0, State::Active);
            bench.wait(1);
            assert_eq!(bench.state().0, state);
        }
    }
}

#[test]
fn a_blocked_joint_is_held_where_it_is_at_half_torque() {
    let mut bench = Bench::active();
    bench.blocked[0] = true;
    bench.stream([900_000, START[1]], 600);
    assert_eq!((bench.state(), bench.supervisor.status().joint), ((State::Fault, Cause::TrackingError), Some(0)));
    assert_eq!((bench.goals(), bench.torques()), (START, [500, 500]));
    assert_eq!((bench.clear(), bench.state().0, bench.torques()), (None, State::Hold, [1000, 500]));
}

#[test]
fn brief_tracking_errors_do_not_add_up() {
    let mut bench = Bench::active();
    bench.blocked[0] = true;
    for _ in 0..5 {
        bench.servos[0].position = 900_000;
        bench.stream(START, 200);
        bench.servos[0].position = START[0];
        bench.wait(1);
    }
    assert_eq!(bench.state().0, State::Active);
}

#[test]
fn three_missed_polls_in_a_row_stop_the_robot() {
    let mut bench = Bench::active();
    for poll in
        [Some(Poll::Missed), Some(Poll::Missed), None, Some(Poll::Missed), Some(Poll::Skipped), Some(Poll::Missed)]
    {
        bench.unanswered[1] = poll;
        bench.wait(1);
        assert_eq!(bench.state().0, State::Active);
    }
    bench.wait(1);
    assert_eq!(bench.state(), (State::Fault, Cause::ServoSilent));
    assert_eq!(bench.clear(), Some(Reason::ServoSilent));
    assert!(!bench.next_health().servos[1].answering);
    bench.wait(4_800);
    assert_eq!(bench.torques()[0], 1000);
    bench.wait(3_200);
    assert_eq!(bench.torques(), [0, 0]);
}

#[test]
fn a_servo_that_is_no_longer_polled_counts_as_silent() {
    let mut bench = Bench::active();
    bench.unanswered[0] = Some(Poll::Skipped);
    bench.stream(START, 100);
    assert_eq!(bench.state().0, State::Active);
    bench.wait(1);
    assert_eq!(bench.state(), (State::Fault, Cause::ServoSilent));
}

#[test]
fn a_servo_that_returns_is_held_where_it_fell() {
    let mut bench = Bench::active();
    bench.unanswered[0] = Some(Poll::Missed);
    bench.wait(500);
    bench.unanswered[0] = None;
    bench.servos[0].position = -700_000;
    bench.wait(1);
    assert_eq!((bench.state().0, bench.goals()[0]), (State::Fault, -700_000));
}

#[test]
fn three_unhealthy_readings_in_a_row_start_the_ramp_at_once() {
    type Change = fn(&mut Reading);
    let cases: [(Change, _); 4] = [
        (|servo| servo.temperature = Some(66), Cause::Overheated),
        (|servo| servo.voltage = Some(5_999), Cause::Undervoltage),
        (|servo| servo.voltage = Some(8_401), Cause::Overvoltage),
        (|servo| servo.faults = ServoFaults::OVERCURRENT, Cause::ServoFault),
    ];
    for (change, cause) in cases {
        let mut bench = Bench::active();
        for _ in 0..2 {
            bench.servos[1] = Reading::at(START[1]);
            bench.wait(1);
            change(&mut bench.servos[1]);
            bench.wait(2);
        }
        assert_eq!(bench.state().0, State::Active);
        bench.wait(1);
        let status = bench.supervisor.status();
        assert_eq!((status.state, status.cause, status.joint), (State::Fault, cause, Some(1)));
        bench.wait(1_500);
        assert_eq!((bench.torques()[0], bench.supervisor.status()), (500, status));
        assert!(bench.clear().is_some());
    }
}

#[test]
fn overheating_cuts_short_the_hold_of_an_earlier_stop() {
    let mut bench = bench_in(State::EStop);
    bench.servos[0].temperature = Some(90);
    bench.wait(1_503);
    assert_eq!((bench.state(), bench.torques()[0]), ((State::EStop, Cause::StopMessage), 500));
}

#[test]
fn servos_found_powered_at_start_are_held_and_then_relaxed() {
    let mut bench = Bench::booted();
    bench.servos[0].powered = true;
    bench.wait(5_000);
    assert_eq!(
        (bench.state(), bench.goals(), bench.torques()),
        ((State::Fault, Cause::FoundPowered), START, [1000, 0])
    );
    assert_eq!(bench.supervisor.status().joint, Some(0));
    bench.wait(3_001);
    assert_eq!(bench.torques(), [0, 0]);
}

#[test]
fn a_servo_found_powered_is_held_at_its_own_goal_unless_that_is_far_away() {
    for (powered, lead, kept) in [(true, 300_000, 300_000), (true, -300_001, 0), (false, 100_000, 0)] {
        let mut bench = Bench::booted();
        (bench.servos[0].powered, bench.servos[0].goal) = (powered, Some(START[0] + lead));
        bench.wait(1);
        assert_eq!(bench.goals()[0], START[0] + kept);
    }
}

#[test]
fn a_servo_that_cuts_out_is_left_off_while_the_others_hold() {
    let mut bench = Bench::active();
    bench.servos[0].cut_out = true;
    bench.wait(1);
    bench.servos[0].cut_out = false;
    bench.wait(4_000);
    assert_eq!((bench.state(), bench.torques()), ((State::Fault, Cause::CutOut), [0, 500]));
    assert_eq!((bench.clear(), bench.torques()), (None, [0, 500]));
}

#[test]
fn a_servo_switched_on_by_something_else_while_disarmed_is_not_held() {
    let mut bench = Bench::linked();
    bench.servos[0].powered = true;
    bench.wait(10);
    assert_eq!((bench.state().0, bench.torques()), (State::Disarmed, [0, 0]));
}

#[test]
fn a_servo_found_powered_is_not_held_while_the_button_is_pressed() {
    let mut bench = Bench::booted();
    (bench.sensed.stop_button, bench.unanswered) = (true, [Some(Poll::Skipped); 2]);
    bench.wait(1);
    (bench.servos[0].powered, bench.unanswered) = (true, [None; 2]);
    bench.wait(1);
    assert_eq!((bench.state(), bench.torques()), ((State::EStop, Cause::StopButton), [0, 0]));
}
