use std::fs;

use crate::harness::{Desk, EXAMPLE};
use crate::real_time::in_real_time;

#[test]
fn the_guides_robot_goes_from_its_files_to_the_twin() {
    in_real_time(|desk| {
        desk.copy_the_example();
        assert_eq!(desk.run("saccade-lab tasks check track.toml").expect(0)["robot"], "pan-tilt");
        desk.run("saccade-lab train --task track.toml --steps 100000 --out run").expect(0);
        EXAMPLE.iter().for_each(|name| fs::remove_file(desk.path(name)).unwrap());
        let success = |command: &str| desk.run(command).expect(0)["success_rate"].as_f64().unwrap();
        let (seeing, blind) = (success("saccade-lab eval run"), success("saccade-lab eval run --blank-images"));
        assert!(seeing > 0.8 && blind < 0.2, "{seeing} {blind}");
        assert!(success("saccade-lab trial run --episodes 3") > 0.6);
    });
}

#[test]
fn a_new_task_file_can_be_checked_at_once_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.copy_the_example();
    for (name, start) in
        [("scene", "--scene pan-tilt.xml"), ("file", "--like track.toml"), ("built-in", "--like walker")]
    {
        desk.run(&format!("saccade-lab tasks new {name}.toml {start}")).expect(0);
        assert_eq!(desk.run(&format!("saccade-lab tasks check {name}.toml")).expect(0)["task"], name);
    }
    desk.run("saccade-lab tasks new track.toml --like hopper").expect_saying(2, &["track.toml: exists already"]);
    desk.run("saccade-lab tasks new other.toml --like hoper").expect_saying(2, &["did you mean `hopper`?"]);
    assert!(!desk.path("other.toml").exists());
}

#[test]
fn an_unstable_model_is_refused_before_anything_is_written() {
    let desk = Desk::new();
    desk.copy_the_example();
    desk.edit("pan-tilt.xml", "<joint name=\"tilt\"", "<joint name=\"tilt\" stiffness=\"1e8\"");
    for command in ["tasks check track.toml", "train --task track.toml --out run", "twin --task track.toml"] {
        desk.run(&format!("saccade-lab {command}")).expect_saying(2, &["is unstable", "the joint `tilt` ran away"]);
    }
    assert!(!desk.path("run").exists());
}

#[test]
fn a_preview_holds_the_very_pixels_that_a_policy_gets() {
    let desk = Desk::new();
    let shown = desk.run("saccade-lab preview --task so101-place --episodes 1 --zoom 1 --seed 4 -o seen.png").expect(0);
    assert_eq!(shown["cameras"], serde_json::json!(["wrist", "front"]));
    let mut images = saccade_sim::Images::default();
    saccade_sim::Batch::new(saccade_sim::Task::load("so101-place").unwrap().into(), 1, 4).render(&[0], &mut images);
    let picture = image::open(desk.path("seen.png")).unwrap();
    for (left, expected) in [4, 68].into_iter().zip(images.rgb) {
        assert!(picture.crop_imm(left, 4, 64, 64).as_bytes() == expected);
    }
    desk.run("saccade-lab preview --task hopper -o notes.txt").expect_saying(2, &["end it in .png"]);
    desk.run("saccade-lab preview --task hopper --episodes 1000 --zoom 16").expect_saying(2, &["lower --episodes"]);
}
