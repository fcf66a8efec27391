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

#[test]
fn lenses_from_ros_numpy_and_realsense_import_however_they_were_saved() {
    let dir = Workdir::new();
    dir.copy("tests/cases/lens", "lens");
    let (ost, realsense) = (dir.text("lens/ost.txt"), dir.text("lens/realsense.json"));
    dir.write(
        "lens/OST.INI",
        format!("\u{feff}# oST version 5.0 parameters\n{}", ost.to_uppercase()).replace('\n', "\r\n"),
    );
    dir.write("lens/stereo.txt", ost.replace("600.0", "500.0") + &ost.replace("[desk]", "[narrow_stereo/right]"));
    dir.write(
        "lens/both.json",
        format!(r#"{{"depth": {}, "color": {realsense}}}"#, realsense.replace("600.0", "380.0")),
    );
    let viewer = ["width 640", "height 480", "fx 600", "fy 602", "ppx 321", "ppy 242"]
        .map(|entry| format!("\"rectified.2.{}\"", entry.replace(' ', "\": \"")));
    dir.write("lens/viewer.json", format!("{{{}}}", viewer.join(",")));
    dir.write(
        "lens/open3d.json",
        r#"{"width": 640, "height": 480, "intrinsic_matrix": [600, 0, 0, 0, 602, 0, 321, 242, 1]}"#,
    );
    for (file, k1) in [
        ("ost.txt", -0.2),
        ("OST.INI", -0.2),
        ("stereo.txt --from narrow_stereo/right", -0.2),
        ("lens.npz", -0.2),
        ("realsense.json", 0.0),
        ("both.json", 0.0),
        ("viewer.json", 0.0),
        ("open3d.json", 0.0),
    ] {
        let lens = dir.run(&format!("saccade calibrate import lens/{file}")).expect(0);
        assert_eq!(
            ["fx", "fy", "cx", "cy"].map(|key| lens[key].as_f64().unwrap()),
            [600.0, 602.0, 321.0, 242.0],
            "{file}"
        );
        assert_eq!(lens["distortion"][0].as_f64().unwrap_or(0.0), k1, "{file}");
    }
    dir.write("lens/fisheye.json", realsense.replace("inverse_brown_conrady", "ftheta"));
    dir.run("saccade calibrate import lens/fisheye.json").expect_saying(2, &["`ftheta`"]);
}

#[test]
fn one_of_two_arms_imports_only_by_name() {
    let dir = Workdir::new();
    dir.copy("calibration/fixtures/lerobot/on-wheels.json", "one.json");
    let Value::Object(one) = dir.json("one.json") else { panic!() };
    let arm = |side: &'static str, shift: i64| {
        one.iter().filter(|(name, _)| name.starts_with("arm_")).map(move |(name, servo)| {
            let mut servo = servo.clone();
            ["range_min", "range_max"]
                .into_iter()
                .for_each(|key| servo[key] = (servo[key].as_i64().unwrap() + shift).into());
            (format!("{side}_{name}"), servo)
        })
    };
    dir.write("two.json", Value::from_iter(arm("left", 0).chain(arm("right", 10))).to_string());
    dir.run("saccade calibrate import two.json").expect_saying(2, &["`left_arm` and `right_arm`", "--from"]);
    for (side, zero) in [("left", 2050), ("Right", 2060)] {
        let imported =
            dir.run(&format!("saccade calibrate import two.json --from {side}")).expect_saying(0, &["left out"]);
        assert_eq!(imported["joints"]["shoulder_pan"]["zero_tick"], zero);
    }
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn public_data_a_photo_of_another_size_is_left_out_with_a_note() {
    let dir = Workdir::new();
    let folder = std::path::PathBuf::from(std::env::var_os("SACCADE_PUBLIC_DATA").unwrap()).join("checkerboard");
    fs::create_dir(dir.path("photos")).unwrap();
    for (index, path) in saccade_support::files::list(&folder, &[".jpg"]).unwrap().iter().enumerate() {
        let less = u32::from(index == 0);
        image::open(path)
            .unwrap()
            .crop_imm(0, 0, 640 - less, 480 - less)
            .save(dir.path(&format!("photos/{index:02}.png")))
            .unwrap();
    }
    let fit = dir
        .run("saccade calibrate camera --images photos --board 9x6 --square-mm 25")
        .expect_saying(0, &["00.png is left out"]);
    assert!((fit["fx"].as_f64().unwrap() / 535.9 - 1.0).abs() < 0.01, "{fit}");
}
