//! The twin's cameras: padded, noisy and drifting, and now and then repeating, blank or exchanged.

use saccade_contract::Control;

use super::in_real_time;
use crate::harness::{POLICY, Workdir};

/// From now on the word POLICY stands for this task's shipped policy.
fn choose(dir: &Workdir, task: &str) {
    dir.copy(&format!("models/policies/so101-{task}.onnx"), POLICY);
}

#[test]
fn repeated_or_blank_frames_and_exchanged_sources_stop_either_kind_of_camera() {
    in_real_time(|dir| {
        let mut twin = dir.twin_of("so101-lift", "--cameras front,wrist");
        let mut exchanged = dir.robot("robot.toml");
        // Without reference views, only the arm's motion tells the two apart.
        exchanged.cameras.iter_mut().for_each(|camera| camera.reference = None);
        exchanged.save(&dir.path("robot.toml")).unwrap();
        let [front, wrist] = &mut exchanged.cameras[..] else { panic!() };
        std::mem::swap(&mut front.source, &mut wrist.source);
        exchanged.save(&dir.path("exchanged.toml")).unwrap();
        // The first run leaves the arm holding at the start pose, where the second finds it.
        for (task, camera) in [("lift", "wrist"), ("reach", "front")] {
            choose(dir, task);
            let finding = format!("the image of camera `{camera}` is not that camera's");
            let refused = dir.run("saccade run POLICY --robot exchanged.toml --episodes 1");
            assert_eq!(refused.expect_stop(3, "wrong_camera", &[&finding])["steps"], 0);
        }
        for (task, fault, cause) in [
            ("lift", "repeated-frame", "camera `wrist`: it repeats"),
            ("reach", "reencoded-frame", "camera `front`: it repeats"),
            ("lift", "dark-image", "too dark"),
        ] {
            choose(dir, task);
            let run = dir.drive();
            twin.ask(&format!("fault {fault}"));
            assert_eq!(run.finish().expect_stop(3, "stale_image", &[cause])["episodes"], 0);
            twin.ask("mend");
        }
    });
}

#[test]
fn a_calibration_does_not_start_on_a_blank_picture_or_go_on_with_a_repeated_one() {
    in_real_time(|dir| {
        let mut twin = dir.twin("--fault white-image");
        let (calibrate, before) = ("saccade calibrate dynamics --robot robot.toml --yes", dir.read("robot.toml"));
        dir.run(calibrate).expect_saying(3, &["camera `front`", "one shade"]);
        assert_eq!(twin.powered_servos(), 0);
        twin.ask("mend");
        twin.wait(0.3);
        twin.ask("fault repeated-frame");
        dir.run(calibrate).expect_saying(3, &["camera `front`", "repeats its frames"]);
        assert_eq!(dir.read("robot.toml"), before);
    });
}

#[test]
fn measuring_a_lens_locks_its_camera_at_the_picture_that_it_settles_on() {
    in_real_time(|dir| {
        let mut twin = dir.twin("");
        let (check, path) = ("saccade check --robot robot.toml", dir.path("robot.toml"));
        assert!(dir.run(check).expect(0)["findings"].to_string().contains("has autofocus on"));
        // The stream goes on reporting this exposure, which is half of the right one, once it is automatic again.
        let mut robot = dir.robot("robot.toml");
        robot.cameras[0].controls.extend([(Control::AutoExposure, 1), (Control::ExposureTimeAbsolute, 78)]);
        robot.save(&path).unwrap();
        dir.run(check).expect(0);

        let mut calibration = dir.start("saccade calibrate camera --robot robot.toml --views 5 --seconds 18");
        assert!((0..9).any(|_| calibration.read_message().contains("Show the camera the board")));
        twin.ask("person wave");
        calibration.finish().expect(0);
        let controls = dir.robot("robot.toml").cameras.remove(0).controls;
        assert!((130..185).contains(&controls[&Control::ExposureTimeAbsolute]), "{controls:?}");
        assert_eq!((controls[&Control::FocusAutomaticContinuous], controls[&Control::FocusAbsolute]), (0, 30));
        assert!(!dir.run(check).expect(0).to_string().contains("autofocus"));
    });
}
