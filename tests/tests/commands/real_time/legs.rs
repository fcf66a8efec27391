//! The Go2's twin and a DDS peer, each test in a network namespace that has only loopback.

use rustix::process::Signal;
use saccade_record::Reader;
use serde_json::json;

use super::in_real_time;
use crate::harness::{Process, Twin, Workdir, output_of, wait_until};
use crate::wrapping::wrap_walker;

const RUN: &str = "saccade run walk.onnx --robot robot.toml --pause 0";

fn on_legs(test: impl Fn(&Workdir)) {
    in_real_time(|dir| {
        dir.isolate_network();
        dir.copy("models/policies/go2-walk.onnx", "walk.onnx");
        test(dir);
    });
}

/// Gives the twin's own measure of how long that took, in milliseconds.
fn wait_for_damping(twin: &mut Twin) -> f64 {
    wait_until("damping", || twin.ask("truth")["damping_after_ms"].is_number());
    twin.ask("truth")["damping_after_ms"].as_f64().unwrap()
}

fn walk(dir: &Workdir) -> (Twin, Process) {
    (dir.twin_of("go2-walk", ""), dir.drive_with(RUN))
}

#[test]
fn a_go2_stands_up_walks_lies_down_and_its_recording_replays() {
    on_legs(|dir| {
        let mut twin = dir.twin_of("go2-walk", "");
        assert_eq!(twin.ask("truth")["sport_mode"], true);
        dir.run("saccade check walk.onnx --robot robot.toml").expect(0);
        assert_eq!(twin.ask("truth")["commands"], json!([0, 0]), "a check sends nothing");
        dir.run(&format!("{RUN} --command forward=0.5 --seconds 5 --record run.rrd")).expect_stop(0, "seconds", &[]);
        let truth = twin.ask("truth");
        let [x, _, z] = [0, 1, 2].map(|axis| truth["position"][axis].as_f64().unwrap());
        assert!(x > 0.8 && z < 0.16 && truth["commands"][0].as_u64() > Some(1000), "{truth}");
        assert_eq!([&truth["damping"], &truth["terminated"], &truth["sport_mode"]], [true, false, false]);
        assert_eq!(truth["commands"][1], 0, "commands with a wrong CRC");
        assert_eq!(dir.run("saccade replay run.rrd --policy walk.onnx").expect(0)["differing_steps"], 0);
        let mut states =
            Vec::from_iter(Reader::open(&dir.path("run.rrd")).unwrap().map(|step| step.unwrap().firmware_state));
        states.dedup();
        assert!(states.join(", ").contains("standing up, standing, policy, lying down"), "{states:?}");
    });
}

#[test]
fn a_go2_is_damped_by_each_fault_that_its_twin_can_have() {
    for (fault, reason, cause) in [
        ("tipped", "damped", "tilted"),
        ("stale-state", "link_lost", "stands still"),
        ("hot-servo=5", "damped", "FL thigh"),
        ("battery=5", "damped", "at 5%"),
        ("lost-remote", "damped", "remote is off"),
        ("stop-button", "emergency_stop", "L2 + B"),
        ("other-writer", "damped", "another program"),
    ] {
        on_legs(|dir| {
            let (mut twin, run) = walk(dir);
            twin.ask(&format!("fault {fault}"));
            wait_for_damping(&mut twin);
            run.finish().expect_stop(3, reason, &[cause]);
        });
    }
}

#[test]
fn a_go2_is_damped_when_the_runtime_is_killed_or_frozen() {
    for signal in [Signal::KILL, Signal::STOP] {
        on_legs(|dir| {
            let (mut twin, run) = walk(dir);
            let sockets = output_of(dir.launcher("ss").args(["--udp", "--all", "--numeric", "--no-header"]));
            assert!(sockets.lines().count() > 4 && sockets.lines().all(|line| line.contains("%lo:")), "{sockets}");
            assert_eq!(twin.ask("mark")["damping"], false);
            run.signal(signal);
            wait_for_damping(&mut twin);
            twin.wait(0.5);
            assert_eq!(twin.ask("truth")["damping"], true);
        });
    }
}

#[test]
fn a_go2_is_damped_when_its_depth_frames_stop() {
    on_legs(|dir| {
        dir.copy("models/policies/go2-terrain.onnx", "walk.onnx");
        let (mut twin, run) = (dir.twin_of("go2-terrain", ""), dir.drive_with(&format!("{RUN} --record run.rrd")));
        twin.wait(0.5);
        twin.ask("fault frozen-camera");
        wait_for_damping(&mut twin);
        run.finish().expect_saying(3, &["camera `depth`"]);
        assert_eq!(dir.run("saccade replay run.rrd --policy walk.onnx").expect(0)["differing_steps"], 0);
    });
}

#[test]
fn a_go2_is_not_armed_beside_another_writer_or_with_no_interface() {
    on_legs(|dir| {
        let mut twin = dir.twin_of("go2-walk", "--fault other-writer");
        dir.run(RUN).expect_saying(3, &["another program"]);
        dir.edit("robot.toml", "interface = \"lo\"", "");
        dir.run(RUN).expect_saying(2, &["robot.toml", "interface"]);
        assert_eq!(twin.ask("truth")["commands"][0], 0);
    });
}

#[test]
fn a_recurrent_policy_from_isaac_lab_runs_on_the_twin_and_replays_exactly() {
    on_legs(|dir| {
        wrap_walker(dir);
        let mut twin = dir.twin_of("go2-walk", "");
        dir.run("saccade run walker.saccade.onnx --robot robot.toml --pause 0 --seconds 4 --record run.rrd").expect(0);
        assert_eq!(twin.ask("truth")["terminated"], false);
        let replayed = dir.run("saccade replay run.rrd --policy walker.saccade.onnx").expect(0);
        let mut decisions = Reader::open(&dir.path("run.rrd")).unwrap().filter_map(|step| step.unwrap().decision);
        assert!(replayed["differing_steps"] == 0 && decisions.nth(50).unwrap().hidden.iter().any(|&unit| unit != 0.0));
    });
}

#[test]
fn cyclone_dds_reads_our_commands_and_feeds_us_states() {
    on_legs(|dir| {
        let twin = dir.twin_of("go2-walk", "");
        let domain = twin.ready["domain"].to_string();
        drop(twin);
        let peer = dir.start_python("go2_peer.py", &[&domain]);
        dir.run(&format!("{RUN} --seconds 2.5 --record run.rrd")).expect(0);
        let seen = peer.finish().expect(0);
        assert_eq!([&seen["starting_crc"], &seen["body_bytes"], &seen["wrong"]], [0x06e5_77cd, 808, 0]);
        assert!(seen["struct_bytes"] == json!([812, 1180]) && seen["commands"].as_u64() > Some(100), "{seen}");
        assert!(seen["requests"].as_array().unwrap().contains(&json!([1003, "{}"])), "{seen}");
        assert!(seen["gains"].to_string().ends_with("[60.0,5.0],[30.0,1.5],[60.0,5.0],[0.0,3.0]]"), "{seen}");
        let step = Reader::open(&dir.path("run.rrd")).unwrap().next().unwrap().unwrap();
        assert_eq!((step.base.unwrap().battery, step.servos[11].temperature), (63.0, Some(41.0)));
    });
}
