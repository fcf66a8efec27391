//! Faults in the middle of a run, through the serial port and the camera stream.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{output_of, wait_until};
use crate::real_time::in_real_time;

#[test]
fn killing_the_robot_program_makes_the_arm_hold_and_then_relax() {
    for firmware in ["native", "qemu"] {
        in_real_time(|desk| {
            let mut twin = desk.twin(&format!("--firmware {firmware}"));
            desk.drive().signal(Signal::KILL);
            twin.wait_for_state("hold");
            twin.assert_holds();
            wait_until("the arm to relax", || twin.powered_servos() == 0);
        });
    }
}

#[test]
fn a_pulled_cable_a_frozen_camera_and_ctrl_c_each_leave_the_arm_holding() {
    in_real_time(|desk| {
        let mut twin = desk.twin("");
        for (fault, reason) in [("cable-pulled", "link_lost"), ("frozen-camera", "stale_image")] {
            let run = desk.drive();
            twin.ask(&format!("fault {fault}"));
            assert_eq!(run.finish().expect_saying(3, &["stopped for safety", "remedy"])["stop_reason"], reason);
            twin.wait_for_state("hold");
            twin.assert_holds();
            twin.ask("mend");
        }
        let run = desk.drive();
        run.signal(Signal::INT);
        assert_eq!(run.finish().expect_saying(0, &["holding still"])["stop_reason"], "interrupted");
        twin.assert_holds();
    });
}

#[test]
fn after_a_controller_reset_the_arm_is_held_and_nothing_arms_it_again() {
    for firmware in ["native", "qemu"] {
        in_real_time(|desk| {
            let mut twin = desk.twin(&format!("--firmware {firmware}"));
            let run = desk.drive();
            twin.ask("fault controller-reset");
            assert_eq!(run.finish().expect(3)["stop_reason"], "controller_reset");
            twin.assert_holds();
            desk.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["not armed", "restarted while"]);
            wait_until("the arm to relax", || twin.powered_servos() == 0);
        });
    }
}

#[test]
fn a_silent_servo_latches_a_fault_that_only_clear_releases() {
    in_real_time(|desk| {
        let mut twin = desk.twin("");
        let run = desk.drive();
        twin.ask("fault silent-servo=3");
        let stopped = run.finish().expect_saying(3, &["does not answer (joint `elbow_flex`)", "saccade clear"]);
        assert_eq!(stopped["stop_reason"], "controller_fault");
        assert!(stopped["controller_events"].to_string().contains("the host armed it"), "{stopped}");
        twin.assert_holds();

        desk.run("saccade clear --robot robot.toml").expect_saying(3, &["refused", "`elbow_flex`"]);
        twin.ask("mend");
        desk.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["not armed"]);
        assert_eq!(desk.run("saccade clear --robot robot.toml").expect(0)["cleared"], true);
        assert_eq!(desk.run("saccade run POLICY --robot robot.toml --seconds 1").expect(0)["stop_reason"], "seconds");
    });
}

#[test]
fn with_no_board_the_arm_holds_and_then_relaxes_however_the_program_ends_or_stalls() {
    for signal in [Signal::HUP, Signal::KILL, Signal::STOP, Signal::QUIT] {
        in_real_time(|desk| {
            let mut twin = desk.twin("--firmware none");
            let run = desk.drive();
            run.signal(signal);
            twin.assert_holds();
            wait_until("the arm to relax", || twin.powered_servos() == 0);
            if signal == Signal::STOP {
                run.signal(Signal::CONT);
                run.finish().expect(3);
                assert_eq!(twin.powered_servos(), 0);
            } else if signal != Signal::KILL {
                assert_eq!(run.finish().expect(0)["stop_reason"], "interrupted");
            }
        });
    }
}

#[test]
fn a_guardian_outlasts_a_request_to_end_and_one_that_is_killed_is_replaced() {
    in_real_time(|desk| {
        let mut twin = desk.twin("--firmware none");
        let mut run = desk.drive();
        let guardian = output_of(Command::new("sh").arg("-c").arg(format!("cat /proc/{}/task/*/children", run.id())));
        let guardian = Pid::from_raw(guardian.trim().parse().unwrap()).unwrap();
        kill_process(guardian, Signal::TERM).unwrap();
        twin.pass(0.5);
        assert!(!run.has_ended());
        assert_eq!(std::fs::read_to_string(format!("/proc/{guardian}/comm")).unwrap(), "servo-guardian\n");
        kill_process(guardian, Signal::KILL).unwrap();
        twin.assert_holds();
        run.finish().expect_saying(3, &["the guardian process has ended", "Support the robot"]);
        assert_eq!(twin.powered_servos(), 0);
    });
}
