use std::process::Command;

use saccade_contract::PolicyFile;
use saccade_record::Reader;

use super::{in_real_time, with_firmware};
use crate::harness::{POLICY, max_difference, numbers, output_of, project};

#[test]
fn a_trial_reaches_the_cube_and_leaves_a_whole_recording() {
    in_real_time(|dir| {
        let trial = dir.run("saccade-lab trial POLICY --episodes 3 --record run.rrd").expect(0);
        assert_eq!((&trial["episodes"], &trial["steps"]), (&3.into(), &192.into()));
        assert!(trial["success_rate"].as_f64() > Some(0.6), "{trial}");
        assert!(trial["missed_deadlines"].is_u64() && trial["compute_ms"]["p99"].is_f64());

        // With CI set, the viewer sends no analytics.
        let mut viewer = Command::new(project(".native/rerun/rerun"));
        output_of(viewer.env("CI", "true").args(["rrd", "verify"]).arg(dir.path("run.rrd")));
        let summary = dir.run("saccade inspect run.rrd").expect(0);
        assert_eq!((&summary["steps"], &summary["stop_cause"]), (&192.into(), &"the episodes are done".into()));
        assert_eq!(summary["joints"][0]["min_voltage"], 5.0);
        assert_eq!(dir.run("saccade inspect POLICY").expect(0)["contract"]["robot"], "so101");
        let same = dir.run("saccade replay run.rrd --policy POLICY").expect(0);
        assert_eq!((&same["steps"], &same["differing_steps"]), (&192.into(), &0.into()));
        dir.run("saccade-lab train --task so101-reach --steps 1 --threads 1 --out other").expect(0);
        let other = dir.run("saccade replay run.rrd --policy other/policy.onnx").expect(0);
        assert!(other["differing_steps"] == 192 && other["first"]["step"] == 0, "{other}");

        let reader = Reader::open(&dir.path("run.rrd")).unwrap();
        assert_eq!(&reader.setup().contract, PolicyFile::load(&dir.path(POLICY)).unwrap().contract());
        let start_pose = reader.setup().contract.start_pose.clone();
        let steps: Vec<_> = reader.map(Result::unwrap).collect();
        assert_eq!(steps.iter().filter(|step| step.decision.is_some()).count(), 192);
        assert!(steps.iter().all(|step| step.frames[0].image.len() == 64 * 64 * 3));
        // The arm gets to each episode's start by moving there.
        assert!(max_difference(&steps[0].position, &start_pose) > 1.0);
        for pair in steps.windows(2) {
            assert!(max_difference(&pair[0].target, &pair[1].target) <= 4.0 * (pair[1].time - pair[0].time + 0.2));
            if pair[1].decision.as_ref().is_some_and(|decision| decision.step == 0) {
                assert!(max_difference(&pair[1].position, &start_pose) < 0.08);
            }
        }
    });
}

#[test]
fn a_trial_ends_an_episode_where_eval_does() {
    in_real_time(|dir| {
        let task = "format = 1\nextends = 'so101-reach'\nterminate = [{ term = 'too_fast', speed = 0.5 }]";
        dir.write("gentle.toml", task);
        let [eval, trial] = ["eval", "trial"]
            .map(|command| dir.run(&format!("saccade-lab {command} POLICY --task gentle.toml --episodes 1")).expect(0));
        assert_eq!([&eval["success_rate"], &trial["success_rate"]], [0.0, 0.0]);
        assert_eq!(trial["terminated"], 1);
    });
}

#[test]
fn the_real_image_drives_the_twin_under_emulation() {
    with_firmware("qemu", |dir| {
        let trial = dir.run("saccade-lab trial POLICY --episodes 2 --firmware qemu --bus-echo").expect(0);
        assert!(trial["successes"].as_u64() >= Some(1) && trial["damage"]["wrong_commands"] == 0, "{trial}");
    });
}

#[test]
fn with_no_board_it_works_and_says_what_is_missing() {
    in_real_time(|dir| {
        let trial = dir.run("saccade-lab trial POLICY --episodes 2 --firmware none --bus-echo");
        assert!(trial.expect_saying(0, &["no watchdog and no stop button"])["successes"].as_u64() >= Some(1));
    });
}

#[test]
fn a_lossy_trial_finishes_with_its_losses_counted() {
    in_real_time(|dir| {
        let trial = dir.run("saccade-lab trial POLICY --episodes 2 --fault loss=0.01").expect(0);
        let (damage, losses) = (&trial["damage"], &trial["losses"]);
        assert_eq!((&trial["episodes"], &damage["wrong_commands"]), (&2.into(), &0.into()));
        assert!(losses["from_controller"].as_u64() > Some(0) && damage["servo_replies"].as_u64() > Some(0), "{trial}");
        assert!(losses["servo_replies"].as_object().unwrap().values().all(|count| count.as_u64() > Some(0)), "{trial}");
    });
}

#[test]
fn the_makers_sdk_pings_reads_and_moves_the_twins_servos() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--firmware none");
        let goals = "[2300, 1800, 2100, 2600, 1700, 2000]";
        let seen = dir.python("drive_servos.py", &[twin.port(), goals]);
        assert_eq!((numbers(&seen["models"]), &seen["seventh_answers"]), (vec![777.0; 6], &false.into()));
        let goals = numbers(&goals.parse().unwrap());
        assert!(max_difference(&numbers(&seen["before"]), &goals) > 500.0, "{seen}");
        // Stock servos have no integral term, so the shoulder and the elbow sag about 4° under the arm's weight.
        let after = numbers(&seen["after"]);
        for (joint, sag) in [0.0, 45.0, 45.0, 10.0, 0.0, 0.0].into_iter().enumerate() {
            assert!((after[joint] - goals[joint] - sag).abs() < 15.0, "joint {joint}: {seen}");
        }
        assert!((twin.angles()[0] - 252.0 * std::f64::consts::TAU / 4096.0).abs() < 0.02);
    });
}
