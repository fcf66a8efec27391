//! Calibration files, and the built-in robot file.

use std::fs;

use saccade_contract::{Intrinsics, PolicyCamera, RobotCamera};
use saccade_sim::{ObservationConfig, Task};
use serde_json::Value;

use crate::harness::{Workdir, numbers, project};

#[test]
fn opencvs_own_files_import_and_project_as_opencv_does() {
    let dir = Workdir::new();
    let Value::Object(lenses) = dir.python("opencv_lenses.py", &[]) else { panic!() };
    assert_eq!(lenses.len(), 3);
    for (file, cases) in lenses {
        let fisheye = if file.starts_with("fisheye") { "--fisheye" } else { "" };
        let mut imported = dir.run(&format!("saccade calibrate import {file} {fisheye}")).expect(0);
        assert_eq!(imported.as_object_mut().unwrap().remove("format").unwrap(), "opencv");
        let lens: Intrinsics = serde_json::from_value(imported).unwrap();
        for case in cases.as_array().unwrap() {
            let [x, y, column, row] = numbers(case)[..] else { panic!() };
            let ([ours_across, ours_down], [back_x, back_y]) = (lens.project([x, y]), lens.unproject([column, row]));
            assert!((ours_across - column).hypot(ours_down - row) < 1e-6, "{file}: {case}");
            assert!((back_x - x).hypot(back_y - y) < 1e-6, "{file}: {case}");
        }
    }
}

#[test]
fn an_imported_lens_is_rescaled_into_the_robot_file_and_keeps_its_comments() {
    let dir = Workdir::new();
    dir.run("saccade devices --write robot.toml --policy POLICY").expect(0);
    dir.edit("robot.toml", "name = \"front\"", "name = \"front\" # on the shelf");
    let Intrinsics { width, height, .. } = dir.robot("robot.toml").cameras[0].intrinsics;
    let dump = |height: u32| {
        format!("width: {}\nheight: {height}\nK: [1000, 0, 99.5, 0, 1000, 99.5, 0, 0, 1]\nD: [-0.1]\n", 2 * width)
    };
    dir.write("wide.yaml", dump(height));
    dir.write("large.yaml", dump(2 * height));

    let before = dir.text("robot.toml");
    dir.run("saccade calibrate import wide.yaml --robot robot.toml")
        .expect_saying(2, &["wide.yaml", "cannot be rescaled"]);
    dir.run("saccade calibrate import large.yaml -o robot.toml").expect_saying(2, &["not one of saccade's"]);
    assert_eq!(dir.text("robot.toml"), before);

    let imported = dir.run("saccade calibrate import large.yaml --robot robot.toml").expect(0);
    assert_eq!([&imported["fx"], &imported["cx"]], [500.0, 49.5]);
    let after = dir.text("robot.toml");
    assert!(after.contains("# on the shelf"));
    assert!(!after.contains("calibrate camera") && after.contains("calibrate pose"));
    dir.run("saccade calibrate export --robot robot.toml --to ros -o again.yaml").expect(0);
    assert_eq!(dir.run("saccade calibrate import again.yaml").expect(0)["distortion"][0], -0.1);
}

#[test]
fn an_import_keeps_a_reversal_and_leaves_an_unswept_zero_to_check() {
    let dir = Workdir::new();
    dir.run("saccade devices --write robot.toml --policy POLICY").expect(0);
    dir.edit("robot.toml", "reversed = false", "reversed = true");
    for (file, joint) in [("roll-not-swept.json", "wrist_roll"), ("cut-at-seam.json", "shoulder_lift")] {
        dir.copy(&format!("calibration/fixtures/lerobot/{file}"), file);
        let before = dir.text("robot.toml");
        let import = format!("saccade calibrate import {file} --robot robot.toml");
        let joints = &dir.run(&import).expect_saying(0, &["not measured"])["joints"];
        assert!(joints[joint]["unmeasured"].is_string() && joints["shoulder_pan"]["reversed"] == true);
        let to_check = dir.robot("robot.toml").to_check;
        let zeros: Vec<_> = to_check.iter().filter(|entry| entry.contains("zero_tick")).collect();
        assert!(matches!(zeros[..], [only] if only.contains(joint)), "{to_check:?}");
        assert!(dir.text("robot.toml").contains("reversed = true"));
        dir.write("robot.toml", before);
    }
}

#[test]
fn the_built_in_robot_is_the_models() {
    let mut observation = ObservationConfig::default();
    observation.cameras = Some(vec!["front".to_owned(), "wrist".to_owned()]);
    let task = Task::load("so101-lift").unwrap().with_observation(&observation).unwrap();
    let describe = |trained: &PolicyCamera| {
        let lens = Intrinsics::pinhole(640, 480, trained.view.field_of_view()[1].max(0.85));
        let mut camera = RobotCamera::new(&trained.name, "/dev/video0", trained.pose, lens);
        camera.parent.clone_from(&trained.parent);
        camera
    };
    let (mut robot, file) = (task.describe_robot("/dev/ttyACM0"), project("models/robots/so101.toml"));
    robot.cameras = task.contract().cameras.iter().map(describe).collect();
    let heading = "# The robot file that `saccade setup` starts from. It is made from so101.xml and the task so101-lift:\n\
                   # after a change to those, run the test the_built_in_robot_is_the_models with SACCADE_REWRITE=1.\n";
    let text = heading.to_owned() + &robot.to_toml().unwrap();
    if std::env::var_os("SACCADE_REWRITE").is_some() {
        fs::write(&file, &text).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == text, "{heading}");
}
