//! What is made of a recording: outcomes, a diagnosis, training and datasets.

use saccade_contract::PolicyFile;
use saccade_record::{EpisodeOutcome, Reader};
use saccade_sim::Task;
use serde_json::Value;

use super::in_real_time;
use crate::harness::{Workdir, wait_until};

const TRIAL: &str = "saccade-lab trial so101-lift --no-shadows --record run.rrd";

fn likeliest(dir: &Workdir) -> Value {
    dir.run("saccade-lab diagnose run.rrd").expect(0)["causes"][0].take()
}

#[test]
fn a_good_run_has_outcomes_and_no_cause_and_serves_for_training_and_as_a_dataset() {
    in_real_time(|dir| {
        let truth = dir.run(&format!("{TRIAL} --episodes 3")).expect(0)["succeeded"].take();
        let mut reader = Reader::open(&dir.path("run.rrd")).unwrap();
        let steps = reader.read_all().unwrap();
        let outcomes = Value::from_iter(EpisodeOutcome::of_each(reader.events()).values().map(|it| it.success));
        assert!(outcomes == truth && truth.as_array().unwrap().contains(&true.into()), "{outcomes} {truth}");

        let diagnosis = dir.run("saccade-lab diagnose run.rrd --picture run.png").expect(0);
        assert_eq!(diagnosis["causes"][0]["cause"], "none", "{diagnosis}");
        assert!(image::open(dir.path("run.png")).unwrap().width() > 1000);

        let train = "saccade-lab train --init so101-lift --real run.rrd --out adapted";
        dir.run(&format!("{train} --steps 1000")).expect_saying(0, &["The object looks #", "of 3 recorded episodes"]);
        let adapted = PolicyFile::load(&dir.path("adapted/policy.onnx")).unwrap();
        let task = Task::from_json(adapted.metadata().task.as_ref().unwrap(), "").unwrap();
        let [[low, high], ..] = task.ranges().object_colour.unwrap();
        assert!(task.has_photos() && low < 0.0 && high > 0.0, "the twin's cube is red, not {low} to {high}");
        dir.run(&format!("{train} --steps 2000 --resume")).expect(0);
        let checkpoint = dir.read("adapted/checkpoint.safetensors");
        let tensors = safetensors::SafeTensors::deserialize(&checkpoint).unwrap();
        assert!(tensors.names().iter().any(|name| name.ends_with("real.truths")));
        dir.run("saccade-lab train --task so101-lift --algo rlpd --dataset run.rrd --steps 20 --set buffer_size=100 --out rlpd").expect(0);
        assert!(dir.text("rlpd/settings.toml").contains("sparse_reward = true"));
        dir.run("saccade-lab train --init so101-reach --real run.rrd")
            .expect_saying(2, &["run.rrd", "are not those of"]);

        let export = "saccade-lab dataset export run.rrd --format lerobot -o dataset";
        let (exported, decisions) = (dir.run(export).expect(0), steps.iter().filter(|step| step.decision.is_some()));
        assert_eq!([&exported["episodes"], &exported["frames"]], [3, decisions.clone().count()]);
        let data = dir.read("dataset/data/chunk-000/file-000.parquet");
        let frame = &decisions.clone().nth(70).unwrap().frames[0].raw.as_ref().unwrap().bytes;
        assert!(data.windows(frame.len()).any(|bytes| *bytes == **frame));
        let (info, statistics) = (dir.json("dataset/meta/info.json"), dir.json("dataset/meta/stats.json"));
        assert_eq!((&info["fps"], &info["features"]["action"]["names"][3]), (&20.into(), &"wrist_flex.pos".into()));
        let highest = decisions.map(|step| step.position[3].to_degrees()).fold(f64::MIN, f64::max);
        assert!((statistics["observation.state"]["max"][3].as_f64().unwrap() - highest).abs() < 0.5, "{statistics}");
        dir.run(export).expect_saying(2, &["dataset", "exists already"]);
    });
}

#[test]
fn diagnose_names_what_the_twin_hid() {
    for (fault, cause, evidence) in [
        ("zero-off=4,8", "zero-off", "wrist_flex"),
        ("soft-servos=0.5", "soft-servos", "gain"),
        ("camera-delay=150", "delay", "lag the joints"),
        ("object-colour=#2040d0", "object-colour", "hue"),
    ] {
        in_real_time(|dir| {
            let trial = dir.run(&format!("{TRIAL} --episodes 2 --seed 2 --fault {fault}")).expect(0);
            // A policy that finds nothing opens and closes its empty jaws.
            assert!(cause != "object-colour" || !trial["outcomes"].to_string().contains("true"), "{trial}");
            let found = likeliest(dir);
            assert!(found["cause"] == cause && found["evidence"].as_str().unwrap().contains(evidence), "{found}");
        });
    }
}

#[test]
fn servos_too_soft_to_reach_the_start_pose_are_diagnosed_too() {
    in_real_time(|dir| {
        dir.run(&format!("{TRIAL} --fault soft-servos=0.3")).expect_stop(3, "controller_fault", &[]);
        assert_eq!(likeliest(dir)["cause"], "soft-servos");
    });
}

#[test]
fn a_moved_camera_is_refused_before_arming_and_stops_a_run_between_episodes() {
    for camera in ["wrist", "front"] {
        in_real_time(|dir| {
            let policy = if camera == "wrist" { "so101-lift" } else { "so101-lift-front" };
            dir.copy(&format!("models/policies/{policy}.onnx"), "lift.onnx");
            let mut twin = dir.twin_of("so101-lift", &format!("--cameras {camera} --no-shadows"));
            twin.ask("place 7");
            let (check, run) =
                ("saccade check lift.onnx --robot robot.toml", "saccade run lift.onnx --robot robot.toml");
            assert!(dir.run(check).expect(0)["passed"].to_string().contains("has not moved"));

            let running = dir.drive_with(&format!("{run} --record run.rrd"));
            twin.ask("fault moved-camera=20,5");
            assert_eq!(running.finish().expect_stop(3, "camera_moved", &["calibrate pose"])["episodes"], 1);
            assert_eq!(likeliest(dir)["cause"], "moved-camera");
            assert!(dir.run(check).expect(3)["findings"].to_string().contains("has moved"));
            dir.run(run).expect_stop(3, "camera_moved", &["not armed", "has moved", "calibrate pose"]);
        });
    }
}

#[test]
fn a_fixed_camera_that_moved_along_the_desks_grain_is_caught() {
    const REFERENCE: &str = "[cameras.reference]";
    in_real_time(|dir| {
        dir.copy("models/policies/so101-lift-front.onnx", "lift.onnx");
        drop(dir.twin_of("so101-lift", "--cameras front --seed 1117"));
        let other_room = dir.text("robot.toml");
        for faults in ["--seed 118 --fault moved-camera=0,3", "--seed 119 --fault moved-camera=20,0"] {
            let _twin = dir.twin_of("so101-lift", &format!("--cameras front {faults}"));
            let own = dir.text("robot.toml");
            let (robot, view) = (own.split_once(REFERENCE).unwrap().0, other_room.split_once(REFERENCE).unwrap().1);
            dir.write("robot.toml", [robot, REFERENCE, view].concat());
            let checked = dir.run("saccade check lift.onnx --robot robot.toml").expect(3);
            assert!(checked["findings"].to_string().contains("has moved"), "{faults}: {checked}");
        }
    });
}

#[test]
fn a_policys_simulated_episodes_export_with_frames_from_the_twins_room() {
    let dir = Workdir::new();
    let exported =
        dir.run("saccade-lab dataset export POLICY --format lerobot -o out/set --episodes 1 --no-shadows").expect(0);
    let info = dir.json("out/set/meta/info.json");
    assert!(exported["episodes"] == 1 && exported["frames"] == info["total_frames"], "{exported}");
    let statistics = dir.json("out/set/meta/stats.json");
    let (_, image) = statistics.as_object().unwrap().iter().find(|(name, _)| name.contains("images")).unwrap();
    assert!(image["std"][0][0][0].as_f64() > Some(0.03) && statistics["action"]["std"][0].as_f64() > Some(0.0));
}

#[test]
fn a_key_marks_an_episodes_outcome() {
    in_real_time(|dir| {
        let _twin = dir.twin("");
        let mut run = dir.drive_with("saccade run POLICY --robot robot.toml --pause 0 --keys --record run.rrd");
        for (key, event) in [("s", "success"), ("f", "failure")] {
            run.send_keys(key);
            wait_until(event, || dir.text("events").contains(event) || run.has_ended());
        }
        let last = run.finish().expect(0)["outcomes"].as_array().unwrap().last().unwrap().clone();
        assert_eq!([&last["success"], &last["marked"]], [false, true]);
        let mut reader = Reader::open(&dir.path("run.rrd")).unwrap();
        reader.read_all().unwrap();
        assert!(!EpisodeOutcome::of_each(reader.events()).values().last().unwrap().success);
    });
}

#[test]
fn a_recording_of_the_first_release_says_what_it_lacks() {
    let dir = Workdir::new();
    dir.copy("runtime/record/fixtures/format-1.rrd", "old.rrd");
    dir.run("saccade inspect old.rrd").expect(0);
    dir.run("saccade-lab diagnose old.rrd").expect_saying(2, &["old.rrd", "--policy"]);
    dir.run("saccade-lab dataset export old.rrd --format lerobot -o set").expect_saying(2, &["old.rrd"]);
    assert!(!dir.has("set"));
}
