//! Damage to the line, and hosts that stop doing their part.

use saccade_link::{Command, Connection, LinkError};
use saccade_protocol::*;

use crate::rig::*;

/// Runs until braking is over, then checks that the robot stays put.
fn assert_holds_still(rig: &mut Rig, milliseconds: u64) {
    rig.run(110);
    let pose = rig.pose();
    assert!(pose[0] < FAR[0] - 100_000, "it was not stopped on its way");
    rig.run(milliseconds);
    assert_eq!((rig.state().0, rig.pose()), (State::Hold, pose));
}

#[test]
fn targets_are_reached_and_clamps_are_reported() {
    let mut rig = Rig::new().armed();
    rig.policy = Policy::GoTo([1_020_000, -300_000]);
    rig.run(500);
    let joints = &rig.session.telemetry().unwrap().value.joints;
    assert!(joints[0].clamped.contains(Clamped::SPEED) && joints[0].clamped.contains(Clamped::POSITION));
    assert_eq!((joints[1].target, joints[1].clamped), (-300_000, Clamped::NONE));
    rig.run(1_500);
    assert_eq!((rig.state().0, rig.pose()), (State::Active, [1_000_000, -300_000]));
    assert_eq!((rig.session.counters().lost_frames, rig.session.counters().bad_frames), (0, 0));
}

#[test]
fn a_stream_split_at_every_byte_works_like_whole_frames() {
    let mut rig = Rig::new();
    rig.robot.chunk = 1;
    let mut rig = rig.moving();
    rig.run(1_000);
    assert_eq!((rig.state().0, rig.pose()), (State::Active, FAR));
    assert_eq!((rig.session.counters().bad_frames, rig.session.health().unwrap().bad_frames), (0, 0));
}

#[test]
fn damaged_frames_are_counted_and_never_acted_on() {
    let mut rig = Rig::new();
    for line in [&mut rig.robot.to_controller, &mut rig.robot.to_host] {
        let mut count = 0;
        line.tamper(move |bytes| {
            count += 1;
            let index = 2 + count % (bytes.len() - 3);
            match count % 21 {
                1 => bytes[index] ^= 1 << (count % 8),
                8 => bytes.truncate(index),
                15 => drop(bytes.splice(..0, [0x55; 300])),
                _ => {}
            }
        });
    }
    let mut rig = rig.moving();
    for _ in 0..5_000 {
        let before = rig.pose();
        rig.run(1);
        assert!((before[0]..=FAR[0]).contains(&rig.pose()[0]) && rig.pose()[1] == FAR[1]);
    }
    assert_eq!((rig.state(), rig.pose()), ((State::Active, Cause::Armed), FAR));
    let counters = rig.session.counters();
    assert!(counters.lost_frames > 50 && counters.bad_frames > counters.lost_frames, "{counters:?}");
    let health = rig.session.health().unwrap();
    assert!(health.bad_frames > 35 && health.lost_frames > 20, "{health:?}");
}

#[test]
fn duplicated_frames_are_ignored_at_both_ends() {
    let mut rig = Rig::new();
    rig.robot.to_controller.tamper(|bytes| bytes.extend_from_within(..));
    rig.robot.to_host.tamper(|bytes| bytes.extend_from_within(..));
    let rig = rig.moving();
    assert_eq!((rig.state().0, rig.robot.supervisor.status().changes), (State::Active, 1));
    assert!(rig.session.counters().ignored_frames > 70 && rig.session.health().unwrap().ignored_frames > 30);
}

#[test]
fn both_sequence_counters_wrap_unnoticed() {
    // Each end starts counting from its nonce or boot id.
    let mut rig = Rig::new().with_host(host_config(ms(20)).with_nonce(u64::from(u32::MAX) - 45));
    rig.robot.boot(u32::MAX - 100, ResetCause::PowerOn);
    let mut rig = rig.moving();
    rig.run(1_000);
    let telemetry = rig.session.telemetry().unwrap();
    assert!(telemetry.value.acknowledged < 1_000 && telemetry.age(rig.now()) <= ms(11));
    assert!(decode::<ControllerMessage>(rig.robot.to_host.log.last().unwrap()).unwrap().sequence < 1_000);
    assert_eq!((rig.state().0, rig.pose(), rig.session.counters().lost_frames), (State::Active, FAR, 0));
}

#[test]
fn two_lost_setpoints_are_survived_with_20_ms_of_latency() {
    for period in [20, 50] {
        for (lost, state) in [(2, State::Active), (4, State::Hold)] {
            let mut rig = Rig { period: ms(period), ..Rig::new().with_host(host_config(ms(period))) };
            (rig.robot.to_controller.latency, rig.robot.to_host.latency) = (ms(10), ms(10));
            let mut rig = rig.moving();
            rig.robot.to_controller.lose(lost, |message| matches!(message, HostMessage::Setpoint(_)));
            rig.run(500);
            assert_eq!(rig.state().0, state);
        }
    }
}

#[test]
fn a_pulled_cable_leads_to_hold_then_relax_then_disarmed() {
    let mut rig = Rig::new().moving();
    rig.robot.to_controller.cut();
    rig.robot.to_host.cut();
    let to_hold = rig.until_state(State::Hold);
    assert!(to_hold <= 101);
    assert!((4_980..=5_001).contains(&(to_hold + rig.until_state(State::Relax))));
    assert_eq!(rig.until_state(State::Disarmed), 3_000);
    assert!(matches!(rig.session.check(rig.now()), Err(LinkError::Silent(_))));
}

#[test]
fn the_backlog_of_a_stall_is_rejected_and_only_resume_restarts_motion() {
    let mut rig = Rig::new().moving();
    (rig.robot.to_controller.stalled, rig.robot.to_host.stalled) = (true, true);
    rig.run(500);
    (rig.robot.to_controller.stalled, rig.robot.to_host.stalled) = (false, false);
    assert_holds_still(&mut rig, 2_000);
    assert_eq!(rig.session.check(rig.now()), Ok(Connection::Ready));
    // One for each of the 25 periods of the stall.
    assert_eq!(rig.session.health().unwrap().rejected_setpoints, 25);

    rig.policy = Policy::Stay;
    rig.ask(Command::Resume).unwrap();
    rig.policy = Policy::GoTo(FAR);
    rig.run(1_000);
    assert_eq!(rig.pose(), FAR);
}

#[test]
fn losing_only_telemetry_stops_the_robot_and_is_reported() {
    let mut rig = Rig::new().moving();
    rig.robot.to_host.cut();
    assert!(rig.until_state(State::Hold) <= 101);
    rig.run(2);
    assert!(rig.session.check(rig.now()).unwrap_err().to_string().starts_with("no telemetry for 10"));
    assert_holds_still(&mut rig, 1_000);
}

#[test]
fn hung_inference_leaves_the_arm_held_while_temperature_allows() {
    let mut rig = Rig::new().moving();
    rig.policy = Policy::Hung;
    assert!(rig.until_state(State::Hold) <= 101);
    assert_holds_still(&mut rig, 10_000);
    assert_eq!(rig.session.explain_status(), "the robot is holding because no fresh setpoint came in time");

    rig.robot.servos[1].temperature = Some(70);
    assert!(rig.until(|rig| !rig.robot.servos[0].powered) <= 3_003);
    let expected = "the robot is stopped by a fault because the servo is too hot (joint `gripper`)";
    assert_eq!(rig.session.explain_status(), expected);
}

#[test]
fn pause_holds_at_once_or_by_expiry_if_it_is_lost() {
    let cases = [(0, 1, Cause::Paused), (1, 51, Cause::Paused), (u32::MAX, 101, Cause::SetpointExpired)];
    for (lost, within, cause) in cases {
        let mut rig = Rig::new().moving();
        rig.robot.to_controller.lose(lost, |message| matches!(message, HostMessage::Pause));
        rig.policy = Policy::Hung;
        rig.session.command(rig.now(), Command::Pause).unwrap();
        assert!(rig.until_state(State::Hold) <= within);
        assert_eq!(rig.state().1, cause);
        assert_holds_still(&mut rig, 500);
    }
}

#[test]
fn a_port_that_takes_nothing_builds_no_backlog() {
    let mut rig = Rig::new().connected();
    let basis = rig.session.telemetry().unwrap().value.time;
    rig.robot.to_controller.log.clear();
    let now = rig.now();
    for target in 1..=100 {
        rig.robot.chunk = if target < 100 { 0 } else { usize::MAX };
        rig.session.send_setpoint(basis, &[target, 0]).unwrap();
        rig.session.flush(&mut rig.robot, now).unwrap();
    }
    let sent = rig.robot.to_controller.log.iter().filter_map(|bytes| match decode(bytes)?.message {
        HostMessage::Setpoint(setpoint) => Some(setpoint.targets[0].value),
        _ => None,
    });
    assert_eq!(sent.collect::<Vec<_>>(), [1, 100]);
}
