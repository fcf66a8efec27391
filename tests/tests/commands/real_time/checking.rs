use serde_json::Value;

use super::{in_real_time, with_firmware};
use crate::harness::wait_until;

const CHECK: &str = "saccade check POLICY --robot robot.toml";

/// Which checks found something of this level, each once.
fn checks<'a>(report: &'a Value, level: &str) -> Vec<&'a str> {
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["remedy"].as_str().is_some_and(|remedy| !remedy.is_empty())));
    let of_level = findings.iter().filter(|finding| finding["level"] == level);
    let mut checks: Vec<_> = of_level.map(|finding| finding["check"].as_str().unwrap()).collect();
    checks.dedup();
    checks
}

#[test]
fn a_healthy_robot_passes_with_each_servo_described_and_nothing_powered() {
    for firmware in ["native", "qemu", "none"] {
        with_firmware(firmware, |dir| {
            let mut twin = dir.twin(&format!("--firmware {firmware}"));
            let report = dir.run(&format!("{CHECK} --snapshots seen")).expect(0);
            let passed = report["passed"].to_string();
            assert_eq!(passed.matches("model 777, firmware 3.10, mode 0, 5.0 V").count(), 6, "{report}");
            assert!(passed.contains("delay is 40 ms") && passed.contains("training's were"), "{report}");
            assert!(report["ok"] == true && dir.has("seen/front.jpg"));

            dir.edit("robot.toml", "delay = 0.04\n", "");
            assert!(dir.run(CHECK).expect(0).to_string().contains("delay is unmeasured"));
            dir.run("saccade check --robot robot.toml").expect(0);
            assert_eq!(twin.powered_servos(), 0);
        });
    }
}

#[test]
fn each_fault_is_named_and_no_other_and_run_refuses_to_arm() {
    for (fault, check) in [
        ("slow-camera=7", "frame_rate"),
        ("dark-image", "brightness"),
        ("grey-image", "contrast"),
        ("voltage=12", "servo_voltage"),
        ("wrong-mode=2", "servo_mode"),
        ("zero-speed-stops=2", "servo_mode"),
        ("silent-servo=4", "servo_missing"),
        ("wrong-joint-count", "joint_count"),
        ("slow-link=75", "link_latency"),
        ("wrong-firmware", "firmware_version"),
    ] {
        in_real_time(|dir| {
            let mut twin = dir.twin(&format!("--fault {fault}"));
            let report = dir.run(CHECK).expect(3);
            assert_eq!((checks(&report, "error"), &report["ok"]), (vec![check], &false.into()), "{report}");
            dir.run("saccade run POLICY --robot robot.toml").expect_saying(3, &["not armed"]);
            assert_eq!(twin.powered_servos(), 0);
        });
    }
}

#[test]
fn the_servos_settings_are_held_against_the_robot_file_and_the_policy() {
    in_real_time(|dir| {
        dir.copy("runtime/contract/fixtures/policy-1-robot.onnx", "stiff.onnx");
        let stiff = "saccade check stiff.onnx --robot robot.toml";
        for (flags, gain, warnings) in [("", "6.0", vec![]), ("--servos factory", "12.0", vec!["servo_acceleration"])] {
            let _twin = dir.twin(flags);
            let report = dir.run(CHECK).expect(0);
            let of_servos = checks(&report, "warning").into_iter().filter(|check| check.starts_with("servo"));
            assert_eq!(of_servos.collect::<Vec<_>>(), warnings);
            assert!(report["passed"].to_string().contains(&format!("a gain of {gain} N·m/rad, from P")), "{report}");
            dir.run(stiff).expect(if flags.is_empty() { 3 } else { 0 });
        }

        let mut twin = dir.twin("--firmware none");
        assert_eq!(checks(&dir.run(stiff).expect(3), "error"), ["servo_gain"]);
        let mut robot = dir.robot("robot.toml");
        robot.servos[1].sweep.as_mut().unwrap().homing_offset += 200;
        let response = Some(saccade_contract::Response { gain: 12.0, damping: 0.6, backlash: 0.0 });
        (robot.servos[2].response, robot.servos[2].p_gain) = (response, Some(4));
        robot.save(&dir.path("robot.toml")).unwrap();
        assert_eq!(checks(&dir.run(CHECK).expect(3), "error"), ["homing_offset", "servo_gain"]);
        dir.run("saccade run POLICY --robot robot.toml")
            .expect_saying(3, &["not armed", "18° apart", "48.0 N·m/rad, as its P has gone from 4 to 16"]);
        assert_eq!(twin.powered_servos(), 0);
    });
}

#[test]
fn several_faults_are_reported_together() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--fault old-servo-firmware=2");
        assert!(checks(&dir.run(CHECK).expect(0), "warning").contains(&"servo_firmware"));
        twin.ask("fault hot-servo=1");
        dir.edit("robot.toml", "model = \"so101\"", "model = \"koch\"");
        dir.edit("robot.toml", twin.ready["camera"].as_str().unwrap(), "no-such-camera");
        assert_eq!(checks(&dir.run(CHECK).expect(3), "error"), ["contract", "camera", "servo_temperature"]);
    });
}

#[test]
fn a_starting_robot_file_allows_a_dry_run_but_no_arming_until_it_is_checked() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none");
        let write = "saccade devices --write mine.toml --policy POLICY";
        assert!(dir.run(write).expect(0)["cameras"].is_array());
        dir.run(write).expect_saying(2, &["already exists"]);
        // Whatever is plugged into this machine must be left alone.
        let mut robot = dir.robot("mine.toml");
        let simulated = dir.robot("robot.toml");
        (robot.link, robot.cameras) = (simulated.link, simulated.cameras);
        robot.save(&dir.path("mine.toml")).unwrap();

        dir.run("saccade run POLICY --robot mine.toml").expect_saying(3, &["not checked yet", "zero_tick"]);
        let dry = dir.run("saccade run POLICY --robot mine.toml --dry-run --seconds 1").expect(0);
        assert!(dry["steps"].as_u64() > Some(0) && twin.powered_servos() == 0);
    });
}

#[test]
fn keys_confirm_steps_and_latch_an_emergency_stop_while_the_viewer_is_dead() {
    in_real_time(|dir| {
        let mut twin = dir.twin("");
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let viewer = silent.local_addr().unwrap();
        let mut run =
            dir.start(&format!("saccade run POLICY --robot robot.toml --step --events events --viewer {viewer}"));
        let questions = || std::fs::read_to_string(dir.path("events")).unwrap_or_default().matches("awaiting").count();
        for asked in 1..=3 {
            wait_until("a question", || questions() == asked);
            run.send_line("");
        }
        wait_until("a question", || questions() == 4);
        run.send_keys("e");
        twin.wait_for_state("estop");
        let stopped = run.finish().expect_saying(3, &["step 1: shoulder_pan", "did not take the whole run"]);
        assert_eq!((&stopped["steps"], &stopped["stop_reason"]), (&2.into(), &"emergency_stop".into()));
    });
}
