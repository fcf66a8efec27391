use std::net::TcpListener;
use std::process::Command;

use crate::harness::{Process, Workdir, output_of, project};

/// The chunks of a recording, as the real viewer's command line lists them.
fn contents(dir: &Workdir, recording: &str) -> String {
    let mut viewer = Command::new(project(".native/rerun/rerun"));
    output_of(viewer.env("CI", "true").args(["rrd", "print"]).arg(dir.path(recording)))
}

#[test]
fn training_shows_the_chosen_environments_and_its_curves() {
    let dir = Workdir::new();
    dir.run("saccade-lab train --task so101-lift --cameras front,wrist --steps 3000 --view seen.rrd --view-envs 2,5")
        .expect(0);
    let seen = contents(&dir, "seen.rrd");
    for entity in ["environments/1/world/boxes", "environments/0/cameras/wrist", "charts/Critic"] {
        assert!(seen.contains(entity), "{entity} is not in {seen}");
    }
    assert!(!seen.contains("environments/2"));
}

#[test]
fn a_viewer_that_never_reads_holds_nothing_up() {
    let dir = Workdir::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let train =
        format!("saccade-lab train --task hopper --steps 20000 --out mine --view {}", silent.local_addr().unwrap());
    dir.run(&train).expect_saying(0, &["The view is incomplete"]);
    assert!(dir.has("mine/policy.onnx"));
}

#[test]
fn saved_trajectories_are_replayed_within_the_limits_given() {
    let dir = Workdir::new();
    let mut eval = dir.command("saccade-lab eval POLICY --episodes 5 --save saved.safetensors");
    Process::spawn(eval.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY")).finish().expect(0);
    let replay = |flags: &str| {
        let shown = dir.run(&format!("saccade-lab replay saved.safetensors --view seen.rrd {flags}")).expect(0);
        [&shown["episodes"], &shown["frames"]].map(|count| count.as_u64().unwrap())
    };
    let shown = ["", "--skip 4 --frames 1000", "--envs 2 --frames 10"].map(replay);
    assert_eq!(shown, [[4, 65], [1, 65], [2, 10]]);
    let seen = contents(&dir, "seen.rrd");
    assert!(seen.contains("environments/1/cameras/front") && !seen.contains("environments/2"), "{seen}");

    let saved = dir.read("saved.safetensors");
    dir.write("cut.safetensors", &saved[..saved.len() - 4]);
    dir.run("saccade-lab replay cut.safetensors --view seen.rrd").expect_saying(2, &["cut.safetensors: is cut off"]);
    dir.run("saccade-lab replay saved.safetensors --skip 5").expect_saying(2, &["holds only 5 episodes"]);
    dir.run("saccade-lab eval POLICY --episodes 1000000 --save many.safetensors").expect_saying(2, &["save at most"]);

    dir.copy("trainer/learn/fixtures/checkpoint-1.safetensors", "checkpoint.safetensors");
    dir.run("saccade-lab eval POLICY --save checkpoint.safetensors").expect_saying(2, &["other than trajectories"]);
}

#[test]
fn trajectories_of_format_1_still_replay() {
    let dir = Workdir::new();
    dir.copy("trainer/learn/fixtures/trajectories-1.safetensors", "old.safetensors");
    let shown = dir.run("saccade-lab replay old.safetensors --view seen.rrd").expect(0);
    assert!(shown["task"] == "so101-reach" && shown["episodes"] == 2 && shown["frames"] == 65, "{shown}");
}
