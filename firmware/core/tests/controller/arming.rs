//! The way from off to on.

use saccade_firmware::RamStorage;
use saccade_firmware::feetech::register::*;
use saccade_protocol::*;

use crate::bench::*;
use crate::servos::Servo;

fn assert_arms_in_place(bench: &mut Bench) {
    assert_eq!(bench.arm(), None);
    for _ in 0..300 {
        bench.stay(1);
        assert_eq!(bench.ticks(), START_TICKS);
        assert!(!bench.torques_on()[2] || bench.registers(TORQUE_LIMIT)[2] == 400);
    }
    assert_eq!((bench.state(), bench.torques_on()), ((State::Active, Cause::Armed, None), [true; 3]));
}

#[test]
fn a_stale_goal_moves_nothing_at_arming_even_if_writes_are_lost() {
    for (writes_to_lose, goal_enables) in (0..14).flat_map(|lost| [(lost, false), (lost, true)]) {
        let mut bench = Bench::new();
        bench.bus.writes_to_lose = writes_to_lose;
        bench.bus.servos.iter_mut().for_each(|servo| servo.goal_enables = goal_enables);
        assert_arms_in_place(&mut bench);
    }
}

#[test]
fn a_servo_has_its_limit_before_its_first_goal() {
    let mut bench = Bench::new();
    bench.bus.servos[0].set_word(TORQUE_LIMIT, 500);
    assert_arms_in_place(&mut bench);
    assert_eq!([0, 1, 2].map(|at| bench.bus.servos[at].limit_at_first_goal), [1000, 1000, 400].map(Some));
    assert!(!bench.bus.writes.contains(&TORQUE_ENABLE));
}

#[test]
fn another_programs_acceleration_and_speed_are_zeroed() {
    let mut bench = Bench::new();
    bench.bus.servos[0].set(ACCELERATION, 5);
    bench.bus.servos[0].set_word(46, 100);
    assert_arms_in_place(&mut bench);
    assert_eq!((bench.registers(TORQUE_ENABLE)[0], bench.registers(46)[0]), (1, 0));
}

#[test]
fn counted_turns_are_cleared_before_every_arming() {
    for (echo, writes_to_lose) in [(false, 0), (true, 0), (false, 2), (true, 2)] {
        let mut bench = Bench::new();
        bench.bus.echo = echo;
        for _ in 0..2 {
            // The gripper's limit, and then the first request to clear.
            bench.bus.writes_to_lose = writes_to_lose;
            bench.bus.servos.iter_mut().zip([1, -1, 1]).for_each(|(servo, turns)| servo.turns = turns);
            assert_arms_in_place(&mut bench);
            assert_eq!(std::mem::take(&mut bench.bus.clears), [1, 2, 6]);
            bench.send(HostMessage::Disarm);
            bench.wait(3_100);
        }
    }
}

#[test]
fn a_servo_that_does_not_answer_the_request_to_clear_is_asked_twice_and_still_armed() {
    let mut bench = Bench::new();
    bench.bus.echo = true;
    bench.bus.servos[1].knows_everything = false;
    assert_arms_in_place(&mut bench);
    assert_eq!(bench.bus.clears, [1, 6, 2, 2]);
}

#[test]
fn the_switch_waits_for_a_goal_within_eight_ticks() {
    for (error, switched_on) in [(8, true), (9, false)] {
        let mut bench = Bench::new();
        let servo = &mut bench.bus.servos[2];
        (servo.goal_enables, servo.stuck) = (false, Some(GOAL_POSITION));
        servo.set_word(GOAL_POSITION, START_TICKS[2] + error);
        assert_eq!(bench.arm(), None);
        bench.stay(100);
        assert_eq!(bench.torques_on()[2], switched_on);
    }
}

#[test]
fn waiting_for_fifteen_others_to_be_cleared_is_no_disobedience() {
    let joint = |id| JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(id, 2048)), LIMITS);
    let mut bench =
        Bench::with_storage(RamStorage::holding(&Provision::new(&Vec::from_iter((1..=16).map(joint))).unwrap()));
    bench.bus.servos = (1..=16).map(|id| Servo::new(id, 2048)).collect();
    bench.bus.servos.iter_mut().for_each(|servo| servo.knows_everything = false);
    assert_eq!(bench.arm(), None);
    bench.stay(800);
    assert!(bench.state().0 == State::Active && bench.bus.servos.iter().all(Servo::is_on), "{:?}", bench.state());
}
