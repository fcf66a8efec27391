//! Stalls and runaways, which only a servo's load shows. Its sign may point either way.

use saccade_protocol::*;

use crate::bench::*;

const ARM: usize = 0;
const GRIPPER: usize = 1;
const ACTIVE: (State, Cause) = (State::Active, Cause::Armed);
const RUNAWAY: (State, Cause) = (State::Fault, Cause::Runaway);

/// Gives a joint this offset from its target, speed and load for `ms`.
fn show(bench: &mut Bench, joint: usize, (offset, velocity, load): (i32, i32, i8), ms: u32) {
    bench.blocked[joint] = true;
    let servo = &mut bench.servos[joint];
    (servo.position, servo.velocity, servo.load) = (START[joint] + offset, velocity, Some(load));
    bench.stream(START, ms);
}

/// Armed for over a second, in which the arm's joint moved towards its target as `motion` says for `ms`.
fn after(motion: (i32, i32, i8), ms: u32) -> Bench {
    let mut bench = Bench::active();
    show(&mut bench, ARM, motion, ms);
    show(&mut bench, ARM, (0, 0, 0), 1_001);
    bench
}

/// Its load has `sign` when it drives the joint upward.
fn taught(sign: i8) -> Bench {
    after((-30_000, 1, 10 * sign), 100)
}

/// Moves the arm's joint `distance` from its target under `load`, and lets the supervisor act.
fn flee(bench: &mut Bench, distance: i32, load: i8) -> (State, Cause) {
    let side = distance.signum();
    show(bench, ARM, (side, side * 1_000_000, load), 1);
    show(bench, ARM, (side + distance, side * 1_000_000, load), 2);
    bench.state()
}

#[test]
fn a_joint_driven_a_tenth_of_a_radian_from_its_goal_is_switched_off_and_the_rest_hold() {
    for (sign, side) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        let (mut bench, load) = (taught(sign), 10 * sign * side as i8);
        assert_eq!(flee(&mut bench, side * 100_000, load), RUNAWAY);
        assert_eq!((bench.torques(), bench.supervisor.status().joint), ([0, 500], Some(0)));
        assert_eq!(flee(&mut taught(sign), side * 99_999, load), ACTIVE);
        assert_eq!(flee(&mut taught(sign), side * 200_000, load / 10 * 9), ACTIVE);
        assert_eq!(flee(&mut taught(sign), side * 200_000, -load * 4), ACTIVE, "a hand may push it");
    }
}

#[test]
fn the_sign_is_learned_only_from_a_tenth_of_a_second_of_clear_moves_towards_the_target() {
    assert_eq!(flee(&mut after((30_000, -1, -10), 100), 200_000, 40), RUNAWAY);
    for (motion, ms) in [
        ((-30_000, 1, 10), 99),
        ((-29_999, 1, 10), 200),
        ((-30_000, 1, 9), 200),
        ((-30_000, 0, 10), 200),
        ((-30_000, -1, 10), 200),
    ] {
        assert_eq!(flee(&mut after(motion, ms), 200_000, 40), ACTIVE, "{motion:?}");
    }
}

#[test]
fn a_long_record_outweighs_a_few_moves_against_it_but_not_for_ever() {
    for (sign, against_ms, load) in [(1, 1_900, 40), (1, 2_100, -40), (-1, 1_900, -40), (-1, 2_100, 40)] {
        let mut bench = after((-30_000, 1, 10 * sign), 5_000);
        show(&mut bench, ARM, (-30_000, 1, -10 * sign), against_ms);
        assert_eq!(flee(&mut bench, 100_000, load), RUNAWAY);
    }
}

#[test]
fn the_sign_outlasts_disarming() {
    let mut bench = taught(1);
    bench.send(HostMessage::Disarm);
    bench.stream(START, 3_100);
    assert_eq!(bench.ask(HostMessage::Arm(bench.activation())), None);
    assert_eq!(flee(&mut bench, 200_000, -40), ACTIVE);
}

#[test]
fn for_a_second_after_arming_any_load_counts_as_driving() {
    for (ms, load, state) in [(998, 10, RUNAWAY), (998, -10, RUNAWAY), (999, 10, ACTIVE)] {
        let mut bench = Bench::linked();
        bench.servos[ARM].load = Some(0);
        bench.stream(START, 2_000);
        assert_eq!(bench.ask(HostMessage::Arm(bench.activation())), None);
        show(&mut bench, ARM, (0, 0, 0), ms - 1);
        assert_eq!(flee(&mut bench, 100_000, load), state, "{ms}");
    }
}

#[test]
fn just_after_arming_a_joint_that_pushes_into_its_stop_is_switched_off_and_a_blocked_one_is_not() {
    for (offset, lead, state) in
        [(-50_000, 0, RUNAWAY), (5_001, -100_000, RUNAWAY), (-5_000, 100_000, ACTIVE), (50_000, 200_000, ACTIVE)]
    {
        let mut bench = Bench::active();
        show(&mut bench, ARM, (0, 0, 0), 1);
        bench.stream([START[0] + lead, START[1]], 300);
        (bench.servos[ARM].position, bench.servos[ARM].load) = (START[0] + offset, Some(80));
        bench.stream([START[0] + lead, START[1]], 500);
        assert_eq!(bench.state(), state);
    }
}

#[test]
fn a_joint_that_slows_is_sagging_or_braking() {
    for (last_speed, state) in [(840_000, RUNAWAY), (839_999, ACTIVE)] {
        let mut bench = taught(1);
        for (offset, speed) in [(1, 100_000), (50_000, 1_000_000), (60_000, 900_000), (100_001, last_speed)] {
            show(&mut bench, ARM, (offset, speed, 40), 2);
        }
        assert_eq!(bench.state(), state);
    }
}

#[test]
fn a_slow_servo_may_go_on_to_a_target_that_has_turned_back_but_not_beyond_it() {
    for side in [1, -1] {
        for (last_speed, offset, state) in [(1, 299_999, ACTIVE), (1, 300_001, RUNAWAY), (0, 110_000, RUNAWAY)] {
            let (mut bench, load) = (taught(1), 40 * side as i8);
            (bench.servos[ARM].velocity, bench.servos[ARM].load) = (side * 700_000, Some(load));
            bench.stream([START[0] + side * 200_000, START[1]], 400);
            show(&mut bench, ARM, (0, side * 700_000, 0), 400);
            // A joint that has stopped has finished that motion.
            show(&mut bench, ARM, (0, side * last_speed, 0), 1);
            for offset in [1, 110_000, 200_001, offset].into_iter().filter(|&at| at <= offset) {
                show(&mut bench, ARM, (side * offset, side * 700_000, load), 2);
            }
            assert_eq!(bench.state(), state, "{side}, {offset}");
        }
    }
}

#[test]
fn neither_a_receding_target_nor_one_that_keeps_pace_nor_a_joint_at_rest_is_a_runaway() {
    let mut bench = taught(1);
    show(&mut bench, ARM, (1, 100_000, 40), 1);
    bench.stream([START[0] - 200_000, START[1]], 300);
    assert_eq!(bench.state(), ACTIVE);

    let mut bench = taught(1);
    for step in 0..300 {
        bench.servos[ARM].position = bench.goals()[ARM] + 50_000;
        (bench.servos[ARM].velocity, bench.servos[ARM].load) = (1_000_000, Some(40));
        bench.stream([START[0] + step * 1_000, START[1]], 1);
    }
    assert_eq!(bench.state(), ACTIVE);

    let mut bench = taught(1);
    show(&mut bench, ARM, (1, 0, 40), 1);
    show(&mut bench, ARM, (200_000, 0, 40), 2);
    assert_eq!(bench.state(), ACTIVE);
}

#[test]
fn a_joint_that_pushes_hard_at_its_goal_or_away_from_it_is_switched_off() {
    for (joint, offset, load, state) in [
        (ARM, -10_000, 75, RUNAWAY),
        (ARM, 10_000, -75, RUNAWAY),
        (ARM, 10_001, -75, ACTIVE),
        (ARM, 10_000, -74, ACTIVE),
        (ARM, 15_000, 75, RUNAWAY),
        (GRIPPER, 0, 38, RUNAWAY),
        (GRIPPER, 0, 37, ACTIVE),
        (GRIPPER, 15_000, 50, ACTIVE),
    ] {
        let mut bench = taught(1);
        show(&mut bench, joint, (offset, 0, load), 400);
        assert_eq!(bench.state(), ACTIVE);
        bench.wait(1);
        assert_eq!(bench.state(), state, "{joint}, {offset}, {load}");
    }
}

#[test]
fn brief_pushes_do_not_add_up_and_a_weak_joints_friction_is_no_push() {
    let mut bench = taught(1);
    for load in [80, 0, 80] {
        show(&mut bench, ARM, (0, 0, load), 300);
    }
    assert_eq!(bench.state(), ACTIVE);

    for (load, state) in [(9, ACTIVE), (10, RUNAWAY)] {
        let mut bench = Bench::ready();
        bench.send(HostMessage::Tighten(Tighten { joint: 0, limits: SafetyLimits { max_torque: 100, ..LIMITS } }));
        assert_eq!(bench.ask(HostMessage::Arm(bench.activation())), None);
        show(&mut bench, ARM, (0, 0, load), 500);
        assert_eq!(bench.state(), state);
    }
}

#[test]
fn a_heavy_load_without_motion_is_a_fault_after_two_seconds() {
    for (load, state) in [(-44, ACTIVE), (-45, (State::Fault, Cause::Stalled))] {
        let mut bench = taught(1);
        show(&mut bench, ARM, (200_000, 0, load), 2_000);
        assert_eq!(bench.state(), ACTIVE);
        bench.wait(1);
        assert_eq!(bench.state(), state);
    }
    let mut bench = taught(1);
    show(&mut bench, ARM, (200_000, 0, -53), 2_001);
    assert_eq!((bench.goals()[ARM], bench.torques()), (START[ARM] + 200_000, [500, 500]));
    bench.servos[ARM].load = Some(0);
    assert_eq!(bench.clear(), None);
    show(&mut bench, ARM, (220_000, 0, -53), 100);
    assert_eq!(bench.state(), (State::Hold, Cause::Cleared));
}

#[test]
fn motion_ends_a_stall_and_jitter_in_the_load_does_not() {
    for (moved, cause) in [(20_000, Cause::Stalled), (20_001, Cause::Armed)] {
        let mut bench = Bench::active();
        show(&mut bench, ARM, (200_000, 0, -53), 1_500);
        show(&mut bench, ARM, (200_000, 0, -30), 100);
        show(&mut bench, ARM, (200_000 - moved, 0, -53), 600);
        assert_eq!(bench.state(), ACTIVE);
        bench.wait(1);
        assert_eq!(bench.state().1, cause);
    }
}

#[test]
fn a_gripper_eases_off_until_it_lets_go() {
    let mut bench = taught(1);
    for (offset, load, ms, torque) in [
        (200_000, -24, 3_000, 500),
        (200_000, -25, 499, 500),
        (200_000, -25, 1, 200),
        (200_000, -50, 3_000, 200),
        (250_000, -10, 3_000, 200),
        (250_000, -9, 1, 500),
        (250_000, -20, 1_000, 500),
    ] {
        show(&mut bench, GRIPPER, (offset, 0, load), ms);
        assert_eq!((bench.state(), bench.torques()), (ACTIVE, [1000, torque]), "{load}");
    }
}
