use crate::harness::Workdir;

#[test]
fn a_new_task_file_can_be_checked_at_once_and_overwrites_nothing() {
    let dir = Workdir::new();
    dir.copy_example();
    for (name, start) in
        [("scene", "--scene pan-tilt.xml"), ("file", "--like track.toml"), ("built-in", "--like walker")]
    {
        dir.run(&format!("saccade-lab tasks new {name}.toml {start}")).expect(0);
        assert_eq!(dir.run(&format!("saccade-lab tasks check {name}.toml")).expect(0)["task"], name);
    }
    dir.run("saccade-lab tasks new track.toml --like hopper").expect_saying(2, &["track.toml: exists already"]);
    dir.run("saccade-lab tasks new other.toml --like hoper").expect_saying(2, &["did you mean `hopper`?"]);
    assert!(!dir.has("other.toml"));
}

#[test]
fn an_unstable_model_is_refused_before_anything_is_written() {
    let dir = Workdir::new();
    dir.copy_example();
    dir.edit("pan-tilt.xml", "<joint name=\"tilt\"", "<joint name=\"tilt\" stiffness=\"1e8\"");
    for command in ["tasks check track.toml", "train --task track.toml --out run", "twin --task track.toml"] {
        dir.run(&format!("saccade-lab {command}")).expect_saying(2, &["is unstable", "the joint `tilt` ran away"]);
    }
    assert!(!dir.has("run"));
}

#[test]
fn a_preview_takes_a_shipped_policy_by_its_name() {
    let shown = Workdir::new().run("saccade-lab preview --policy so101-lift-front --episodes 1 --zoom 1").expect(0);
    assert_eq!(shown["cameras"], serde_json::json!(["front"]));
}

#[test]
fn a_preview_holds_the_very_pixels_that_a_policy_gets() {
    let dir = Workdir::new();
    let shown = dir.run("saccade-lab preview --task so101-place --episodes 1 --zoom 1 --seed 4 -o seen.png").expect(0);
    assert_eq!(shown["cameras"], serde_json::json!(["wrist", "front"]));
    let mut images = saccade_sim::Images::default();
    saccade_sim::Batch::new(saccade_sim::Task::load("so101-place").unwrap().into(), 1, 4).render(&[0], &mut images);
    let picture = image::open(dir.path("seen.png")).unwrap();
    for (left, expected) in [4, 68].into_iter().zip(images.rgb) {
        assert!(picture.crop_imm(left, 4, 64, 64).as_bytes() == expected);
    }
    dir.run("saccade-lab preview --task hopper -o notes.txt").expect_saying(2, &["end it in .png"]);
    dir.run("saccade-lab preview --task hopper --episodes 1000 --zoom 16").expect_saying(2, &["lower --episodes"]);
}

#[test]
fn an_object_takes_one_line_and_training_for_it_starts_from_a_shipped_policy() {
    let dir = Workdir::new();
    let line = "saccade-lab tasks new pen.toml --like so101-lift --object cylinder:16x60 --colour #2040e0 --grams 12";
    assert_eq!(dir.run(line).expect(0)["file"], "pen.toml");
    dir.run("saccade-lab train --task pen.toml --init so101-lift-front --steps 1500 --eval-freq=0 --out run").expect(0);
    let settings = dir.text("run/settings.toml");
    assert!(settings.contains("cameras = [\"front\"]") && settings.contains("frozen = 0.1"), "{settings}");
    let scores = dir.run("saccade-lab eval run --episodes 2").expect(0);
    assert!(["reach", "grasp", "lift"].iter().all(|stage| scores["stages"][stage].is_f64()), "{scores}");

    dir.run("saccade-lab tasks new big.toml --like so101-lift --object ball:90").expect_saying(2, &["90 mm across"]);
    dir.run("saccade-lab tasks new big.toml --like so101-place --into bowl.stl").expect_saying(2, &["bowl.stl"]);
    dir.run("saccade-lab train --task so101-lift --init hopper.onnx --out other").expect_saying(2, &["hopper.onnx"]);
    assert!(!dir.has("big.toml") && !dir.has("other"));
}

#[test]
fn the_shipped_lift_finds_its_cube_in_the_twins_room_on_a_photo() {
    let dir = Workdir::new();
    dir.copy("docs/calibration.jpg", "photos/Desk.JPG");
    dir.write("photos/._Desk.JPG", "what macOS leaves beside a file");
    let scores = dir.run("saccade-lab eval so101-lift --opengl --photos photos --episodes 4").expect(0);
    assert!(scores["success_rate"].as_f64().unwrap() >= 0.5, "{scores}");
    dir.run("saccade-lab eval so101-lift --opengl --photos .").expect_saying(2, &["holds no photos"]);
}
