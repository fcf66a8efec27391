//! Commands, their retries and their refusals.

use saccade_firmware::Reading;
use saccade_link::{Command, CommandError};
use saccade_protocol::*;

use crate::rig::*;

fn is_arm(message: &HostMessage) -> bool {
    matches!(message, HostMessage::Arm(_))
}

#[test]
fn each_command_is_confirmed_in_its_state() {
    let mut rig = Rig::new().connected();
    for (command, state) in [
        (Command::Arm, State::Active),
        (Command::Pause, State::Hold),
        (Command::Resume, State::Active),
        (Command::Stop, State::EStop),
        (Command::Clear, State::Hold),
        (Command::Disarm, State::Relax),
    ] {
        rig.robot.to_controller.lose(1, |message| !matches!(message, HostMessage::Setpoint(_) | HostMessage::Ping));
        assert_eq!((rig.ask(command), rig.session.status().unwrap().state), (Ok(()), state));
    }
    assert_eq!(rig.pose(), START);
}

#[test]
fn a_lost_confirmation_gives_exactly_one_transition() {
    let mut rig = Rig { period: ms(50), ..Rig::new().with_host(host_config(ms(50))) }.connected();
    rig.run(600);
    rig.robot.to_host.lose(12, |message| matches!(message, ControllerMessage::Telemetry(_)));
    assert_eq!(rig.ask(Command::Arm), Ok(()));
    let copies = rig.robot.to_controller.log.iter().filter(|bytes| is_arm(&decode(bytes).unwrap().message)).count();
    assert_eq!((copies, rig.state().0, rig.robot.supervisor.status().changes), (3, State::Active, 1));
}

#[test]
fn replaying_everything_after_a_stop_leaves_the_latch_set() {
    let mut rig = Rig::new().armed();
    for command in [Command::Stop, Command::Clear, Command::Resume, Command::Stop] {
        rig.ask(command).unwrap();
    }
    let frames: Vec<Frame<HostMessage>> =
        rig.robot.to_controller.log.iter().filter_map(|bytes| decode(bytes)).collect();
    // First as they were, then renumbered to pass for new.
    for renumber in [0, 100_000] {
        for frame in frames.iter().filter(|frame| frame.message != HostMessage::Stop) {
            let frame = Frame { sequence: frame.sequence + renumber, ..frame.clone() };
            rig.robot.supervisor.receive(rig.robot.time(), &encode(&frame));
            rig.run(1);
            assert_eq!(rig.state().0, State::EStop);
        }
    }
}

#[test]
fn refusals_name_the_joint_and_the_figures() {
    let assert_refused = |change: fn(&mut Rig), words: &str| {
        let mut rig = Rig::new().connected();
        change(&mut rig);
        assert_eq!(rig.ask(Command::Arm).unwrap_err().to_string(), format!("the controller refused to arm: {words}"));
        rig.run(100);
        assert!(!rig.robot.servos[0].powered);
    };
    let words = "joint `gripper`: the servo is too hot (71 °C, and the limit is 65 °C)";
    assert_refused(|rig| rig.robot.servos[1].temperature = Some(71), words);
    let words = "joint `elbow`: the servo reports a fault (bits 0x20, operating mode: a Feetech servo needs 0 in \
                 register 33 and bit 3 set in register 18, and must keep its torque settings)";
    assert_refused(|rig| rig.robot.servos[0].faults = ServoFaults::MODE, words);
    let words =
        "joint `elbow`: the setpoint is too far from the measured position (1.7 rad, and the limit is 0.05 rad)";
    assert_refused(|rig| rig.policy = Policy::GoTo(FAR), words);
    let words = "timely setpoints have not been arriving for long enough (0 s, and the limit is 0.5 s)";
    assert_refused(|rig| rig.policy = Policy::Hung, words);
    let words = "the request does not apply in this state (the robot is emergency-stopped)";
    assert_refused(|rig| rig.ask(Command::Stop).unwrap(), words);
}

#[test]
fn a_stale_goal_moves_nothing_at_arming() {
    let mut rig = Rig::new().moving();
    rig.ask(Command::Disarm).unwrap();
    rig.until(|rig| rig.session.status().unwrap().state == State::Disarmed);
    let moved_by_hand = [-500_000, -700_000];
    rig.robot.servos = moved_by_hand.map(Reading::at).into();
    assert!(matches!(rig.ask(Command::Arm), Err(CommandError::Refused(_))), "the policy still wants its old goal");
    rig.policy = Policy::Stay;
    rig.ask(Command::Arm).unwrap();
    rig.run(500);
    assert_eq!((rig.state().0, rig.pose()), (State::Active, moved_by_hand));
}

#[test]
fn a_pending_arm_does_not_outlive_a_press_of_the_button() {
    let mut rig = Rig::new().connected();
    rig.session.command(rig.now(), Command::Arm).unwrap();
    for pressed in [false, true, false] {
        rig.robot.sensed.stop_button = pressed;
        rig.run(100);
    }
    assert!(matches!(rig.session.outcome(rig.now()), Some(Err(CommandError::Overtaken { .. }))));
    rig.ask(Command::Clear).unwrap();
    rig.run(1_000);
    assert_eq!(rig.state().0, State::Disarmed);
}

#[test]
fn an_arm_that_the_host_gave_up_on_is_undone() {
    let mut rig = Rig::new().connected();
    rig.robot.to_controller.lose(39, is_arm);
    rig.robot.to_controller.latency = ms(60);
    assert_eq!(rig.ask(Command::Arm), Err(CommandError::Unanswered(Command::Arm)));
    rig.run(100);
    assert_eq!(rig.state(), (State::Hold, Cause::Paused));
}

#[test]
fn a_lost_pause_behind_an_arm_is_not_taken_as_confirmed() {
    let mut rig = Rig::new().connected();
    rig.robot.to_host.latency = ms(20);
    rig.run(600);
    rig.session.command(rig.now(), Command::Arm).unwrap();
    rig.run(1);
    rig.robot.to_controller.lose(1, |message| matches!(message, HostMessage::Pause));
    rig.ask(Command::Pause).unwrap();
    assert_eq!(rig.state(), (State::Hold, Cause::Paused));
}

#[test]
fn stop_is_never_given_up_or_replaced() {
    let mut rig = Rig::new().armed();
    rig.robot.to_controller.cut();
    assert_eq!(rig.ask(Command::Stop), Err(CommandError::Unanswered(Command::Stop)));
    assert_eq!(rig.ask(Command::Disarm), Err(CommandError::Busy(Command::Stop)));
    rig.robot.to_controller.mend();
    rig.run(60);
    assert_eq!((rig.state().0, rig.session.outcome(rig.now())), (State::EStop, Some(Ok(()))));
}

#[test]
fn arming_waits_for_tightened_limits_which_then_hold() {
    let mut rig = Rig::new().connected();
    rig.run(600);
    let mut limits = rig.session.hard_limits().unwrap();
    limits[1].motion.max_speed += 1;
    assert_eq!(rig.session.tighten(&limits), Err(CommandError::NotTighter("gripper".into())));
    limits[1].motion.max_speed -= 1;
    limits[0].motion.max = -500_000;
    rig.robot.to_controller.lose(5, |message| matches!(message, HostMessage::Tighten(_)));
    rig.session.tighten(&limits).unwrap();
    rig.ask(Command::Arm).unwrap();
    rig.policy = Policy::GoTo(FAR);
    rig.run(900);
    assert_eq!(rig.pose()[0], -500_000);
}

#[test]
fn a_setpoint_needs_one_target_for_each_joint() {
    let mut rig = Rig::new().connected();
    assert_eq!(rig.session.send_setpoint(McuTime(0), &[0; 17]), Err(CommandError::JointCount { given: 17, joints: 2 }));
}

#[test]
fn the_event_ring_keeps_the_newest_32_across_lost_pages() {
    let mut rig = Rig::new().armed();
    assert_eq!(rig.read_events().iter().map(|event| event.cause).collect::<Vec<_>>(), [Cause::Started, Cause::Armed]);
    for _ in 0..20 {
        rig.ask(Command::Pause).unwrap();
        rig.ask(Command::Resume).unwrap();
    }
    rig.robot.servos[1].temperature = Some(70);
    rig.until_state(State::Fault);

    // Slower than a retry, so pages also come twice.
    rig.policy = Policy::Hung;
    rig.robot.to_host.latency = ms(70);
    rig.robot.to_host.lose(1, |message| matches!(message, ControllerMessage::Events(_)));
    let events = rig.read_events();
    assert!(events.len() == 32 && events.is_sorted_by(|earlier, later| earlier.time < later.time));
    let Event { cause, state, joint, value, .. } = events[31];
    assert_eq!((cause, state, joint, value), (Cause::Overheated, State::Fault, Some(1), 70));
}
