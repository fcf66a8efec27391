use std::fs;
use std::net::TcpListener;
use std::process::Command;

use crate::harness::{Desk, Running, output_of, project};

/// The chunks of a recording, as the real viewer's command line lists them.
fn contents(desk: &Desk, recording: &str) -> String {
    let mut viewer = Command::new(project(".native/rerun/rerun"));
    output_of(viewer.env("CI", "true").args(["rrd", "print"]).arg(desk.path(recording)))
}

#[test]
fn training_shows_the_chosen_environments_and_its_curves() {
    let desk = Desk::new();
    desk.run("saccade-lab train --task so101-lift --cameras front,wrist --steps 3000 --view seen.rrd --view-envs 2,5")
        .expect(0);
    let seen = contents(&desk, "seen.rrd");
    for entity in ["environments/1/world/boxes", "environments/0/cameras/wrist", "charts/Critic"] {
        assert!(seen.contains(entity), "{entity} is not in {seen}");
    }
    assert!(!seen.contains("environments/2"));
}

#[test]
fn a_viewer_that_never_reads_holds_nothing_up() {
    let desk = Desk::new();
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let train =
        format!("saccade-lab train --task hopper --steps 20000 --out mine --view {}", deaf.local_addr().unwrap());
    desk.run(&train).expect_saying(0, &["The view is incomplete"]);
    assert!(desk.path("mine/policy.onnx").exists());
}

#[test]
fn saved_trajectories_are_replayed_within_the_limits_given() {
    let desk = Desk::new();
    let mut eval = desk.command("saccade-lab eval POLICY --episodes 5 --save saved.safetensors");
    Running::spawn(eval.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY")).finish().expect(0);
    let replay = |flags: &str| {
        let shown = desk.run(&format!("saccade-lab replay saved.safetensors --view seen.rrd {flags}")).expect(0);
        [&shown["episodes"], &shown["frames"]].map(|count| count.as_u64().unwrap())
    };
    assert_eq!(
        [replay(""), replay("--skip 4 --frames 1000"), replay("--envs 2 --frames 10")],
        [[4, 65], [1, 65], [2, 10]]
    );
    let seen = contents(&desk, "seen.rrd");
    assert!(seen.contains("environments/1/cameras/front") && !seen.contains("environments/2"), "{seen}");

    let saved = fs::read(desk.path("saved.safetensors")).unwrap();
    fs::write(desk.path("cut.safetensors"), &saved[..saved.len() - 4]).unwrap();
    desk.run("saccade-lab replay cut.safetensors --view seen.rrd").expect_saying(2, &["cut.safetensors: is cut off"]);
    desk.run("saccade-lab replay saved.safetensors --skip 5").expect_saying(2, &["holds only 5 episodes"]);
    desk.run("saccade-lab eval POLICY --episodes 1000000 --save many.safetensors").expect_saying(2, &["save at most"]);

    fs::copy(project("trainer/learn/fixtures/checkpoint-1.safetensors"), desk.path("checkpoint.safetensors")).unwrap();
    desk.run("saccade-lab eval POLICY --save checkpoint.safetensors").expect_saying(2, &["other than trajectories"]);
}

#[test]
fn trajectories_of_format_1_still_replay() {
    let desk = Desk::new();
    fs::copy(project("trainer/learn/fixtures/trajectories-1.safetensors"), desk.path("old.safetensors")).unwrap();
    let shown = desk.run("saccade-lab replay old.safetensors --view seen.rrd").expect(0);
    assert!(shown["task"] == "so101-reach" && shown["episodes"] == 2 && shown["frames"] == 65, "{shown}");
}
