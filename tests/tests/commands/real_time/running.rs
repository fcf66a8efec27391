//! `saccade run` with users' own policies and files.

use std::fs;

use super::in_real_time;
use crate::backups::{assert_keeps, assert_refuses};
use crate::harness::{EXAMPLE, Workdir};
use crate::schedule::Load;
use crate::wrapping::{WRAP, write_model};

#[test]
fn a_run_keeps_an_earlier_recording_and_outlives_a_limit_on_its_own() {
    in_real_time(|dir| {
        let _twin = dir.twin("");
        let run = "saccade run POLICY --robot robot.toml";
        assert_keeps(dir, &format!("{run} --dry-run --seconds 0.3 --record keep.rrd"), "keep.rrd");
        assert_keeps(dir, "saccade check POLICY --robot robot.toml --snapshots .", "front.jpg");
        assert_refuses(dir, &format!("{run} --events robot.toml"), "robot.toml", "something other than events");

        let limited = dir.run_within("--fsize=100000", &format!("{run} --seconds 2 --record cut.rrd"));
        assert_eq!(limited.expect_saying(1, &["cut.rrd: was not written in full"])["stop_reason"], "seconds");
    });
}

#[test]
fn a_wrapped_model_drives_the_twin_by_its_command() {
    in_real_time(|dir| {
        write_model(dir);
        assert_eq!(dir.run(WRAP).expect(0)["policy"], "model.saccade.onnx");
        let mut twin = dir.twin("");
        let run = "saccade run model.saccade.onnx --robot robot.toml --episodes 1";
        dir.run(&format!("{run} --command haeding=1")).expect_saying(2, &["did you mean `heading`?"]);
        dir.run(&format!("{run} --command heading=3")).expect_saying(2, &["from -1 to 1"]);
        dir.run(&format!("{run} --command heading=-0.8")).expect(0);
        assert!((twin.angles()[0] + 0.4).abs() < 0.02, "{:?}", twin.angles());
    });
}

#[test]
fn the_guides_robot_goes_from_its_files_to_the_twin() {
    let dir = Workdir::under(Load::Exclusive);
    dir.copy_example();
    assert_eq!(dir.run("saccade-lab tasks check track.toml").expect(0)["robot"], "pan-tilt");
    dir.run("saccade-lab train --task track.toml --steps 100000 --out run").expect(0);
    EXAMPLE.iter().for_each(|name| fs::remove_file(dir.path(name)).unwrap());
    let success = |command: &str| dir.run(command).expect(0)["success_rate"].as_f64().unwrap();
    let (seeing, blind) = (success("saccade-lab eval run"), success("saccade-lab eval run --blank-images"));
    assert!(seeing > 0.8 && blind < 0.2, "{seeing} {blind}");
    let policy = dir.read("run/policy.onnx");
    drop(dir);
    in_real_time(|dir| {
        dir.write("run/policy.onnx", &policy);
        let trial = dir.run("saccade-lab trial run --episodes 3").expect(0);
        assert!(trial["success_rate"].as_f64() > Some(0.6), "{trial}");
    });
}
