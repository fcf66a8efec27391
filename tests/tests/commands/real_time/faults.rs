//! Faults in the middle of a run, through the serial port and the camera stream.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::{in_real_time, with_firmware};
use crate::harness::{output_of, wait_until};

#[test]
fn killing_the_robot_program_makes_the_arm_hold_and_then_relax() {
    for firmware in ["native", "qemu"] {
        with_firmware(firmware, |dir| {
            let mut twin = dir.twin(&format!("--firmware {firmware}"));
            dir.drive().signal(Signal::KILL);
            twin.wait_for_state("hold");
            twin.assert_holds();
            wait_until("the arm to relax", || twin.powered_servos() == 0);
        });
    }
}

#[test]
fn a_pulled_cable_a_frozen_camera_and_ctrl_c_each_leave_the_arm_holding() {
    in_real_time(|dir| {
        let mut twin = dir.twin("");
        for (fault, reason) in [("cable-pulled", "link_lost"), ("frozen-camera", "stale_image")] {
            let run = dir.drive();
            twin.ask(&format!("fault {fault}"));
            run.finish().expect_stop(3, reason, &["stopped for safety", "remedy"]);
            twin.wait_for_state("hold");
            twin.assert_holds();
            twin.ask("mend");
        }
        let run = dir.drive();
        run.signal(Signal::INT);
        run.finish().expect_stop(0, "interrupted", &["holding still"]);
        twin.assert_holds();
    });
}

#[test]
fn after_a_controller_reset_the_arm_is_held_and_nothing_arms_it_again() {
    for firmware in ["native", "qemu"] {
        with_firmware(firmware, |dir| {
            let mut twin = dir.twin(&format!("--firmware {firmware}"));
            let run = dir.drive();
            twin.ask("fault controller-reset");
            run.finish().expect_stop(3, "controller_reset", &[]);
            twin.assert_holds();
            dir.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["not armed", "restarted while"]);
            wait_until("the arm to relax", || twin.powered_servos() == 0);
        });
    }
}

#[test]
fn a_silent_servo_latches_a_fault_that_only_clear_releases() {
    in_real_time(|dir| {
        let mut twin = dir.twin("");
        let run = dir.drive();
        twin.ask("fault silent-servo=3");
        let phrases = ["does not answer (joint `elbow_flex`)", "saccade clear"];
        let stopped = run.finish().expect_stop(3, "controller_fault", &phrases);
        assert!(stopped["controller_events"].to_string().contains("the host armed it"), "{stopped}");
        twin.assert_holds();

        dir.run("saccade clear --robot robot.toml").expect_saying(3, &["refused", "`elbow_flex`"]);
        twin.ask("mend");
        dir.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["not armed"]);
        assert_eq!(dir.run("saccade clear --robot robot.toml").expect(0)["cleared"], true);
        assert_eq!(dir.run("saccade run POLICY --robot robot.toml --seconds 1").expect(0)["stop_reason"], "seconds");
    });
}

#[test]
fn with_no_board_the_arm_holds_and_then_relaxes_however_the_program_ends_or_stalls() {
    for signal in [Signal::HUP, Signal::KILL, Signal::STOP, Signal::QUIT] {
        in_real_time(|dir| {
            let mut twin = dir.twin("--firmware none");
            let run = dir.drive();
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
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none");
        let mut run = dir.drive();
        let guardian = output_of(Command::new("sh").arg("-c").arg(format!("cat /proc/{}/task/*/children", run.id())));
        let guardian = Pid::from_raw(guardian.trim().parse().unwrap()).unwrap();
        kill_process(guardian, Signal::TERM).unwrap();
        twin.wait(0.5);
        assert!(!run.has_ended());
        assert_eq!(std::fs::read_to_string(format!("/proc/{guardian}/comm")).unwrap(), "servo-guardian\n");
        kill_process(guardian, Signal::KILL).unwrap();
        twin.assert_holds();
        run.finish().expect_saying(3, &["the guardian process has ended", "Support the robot"]);
        assert_eq!(twin.powered_servos(), 0);
    });
}
