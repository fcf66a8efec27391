use proptest::prelude::*;
use saccade_calibrate::{Calibration, Imported, to_ros};
use saccade_contract::{Intrinsics, LensModel};

use crate::{expect_refusal, import, import_with, public_data, read, seeded};

const ROS_1_DUMP: &str = "header: \n  seq: 7\n  frame_id: \"eye\"\nheight: 480\nwidth: 640
distortion_model: \"rational_polynomial\"\nD: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
K: [500.0, 0.0, 320.0, 0.0, 510, 240.0, 0.0, 0.0, 1.0]\nP: [1.0, 0.0, 2.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 1.0, 0.0]
binning_x: 0\nroi: \n  height: 0\n  width: 0\n---\nheight: 1\n---\n";
const KALIBR: &str =
    "%YAML:1.0 # as OpenVINS has it\ncam0:\n  camera_model: pinhole\n  intrinsics: [500, 510, 320, 240]
  distortion_model: radtan\n  distortion_coeffs: [0.1, 0.2, 0.3, 4e-1]\n  resolution: [640, 480]
cam1:\n  camera_model: pinhole\n  intrinsics: [500, 510, 320, 240]\n  distortion_model: equidistant
  distortion_coeffs: [0.4, 0.3, 0.2, 0.1]\n  resolution: [640, 480]\n";
const STEREO: &str = "%YAML:1.0\nM1: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d
   data: [ 5.0e+02, 0., 320., 0.,\n       510., 240., 0., 0., 1. ]\nD1: !!opencv-matrix\n   rows: 1\n   cols: 4\n   dt: d
   data: [ 0.1, 0.2, 0.3, 0.4 ]\n";

fn lens(model: LensModel, distortion: &[f64]) -> Intrinsics {
    let mut lens = Intrinsics::new([640, 480], [500.0, 510.0], [320.0, 240.0]);
    (lens.model, lens.distortion) = (model, distortion.to_vec());
    lens
}

fn lens_in(imported: Imported) -> Intrinsics {
    let Calibration::Lens(lens) = imported.calibration else { panic!("{imported:?}") };
    lens
}

#[test]
fn topic_dumps_of_ros_1_and_2_give_the_raw_cameras_matrix() {
    let ros_2 =
        ROS_1_DUMP.replace("K:", "k:").replace("D: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]", "d:\n- 0.1\n- 0.2");
    assert_eq!(lens_in(import(&ros_2).unwrap()), lens(LensModel::Pinhole, &[0.1, 0.2]));
    let (imported, rational) = (import(ROS_1_DUMP).unwrap(), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]);
    assert_eq!((imported.format, lens_in(imported)), ("ros-topic", lens(LensModel::Pinhole, &rational)));
}

#[test]
fn a_kalibr_chain_gives_its_first_camera_or_the_one_asked_for() {
    let first = import(KALIBR).unwrap();
    assert!(first.notes[0].contains("cam0, cam1"));
    assert_eq!((first.format, lens_in(first)), ("kalibr", lens(LensModel::Pinhole, &[0.1, 0.2, 0.3, 0.4])));
    let second = import_with(KALIBR, |options| options.camera = Some("CAM1".to_owned())).unwrap();
    assert_eq!(lens_in(second), lens(LensModel::Fisheye, &[0.4, 0.3, 0.2, 0.1]));
}

#[test]
fn what_an_opencv_file_leaves_unsaid_is_noted_or_supplied() {
    let bare = import(STEREO).unwrap();
    assert!(!bare.has_size && bare.notes[0].contains("--fisheye"));
    let told = import_with(STEREO, |options| (options.calibrated_at, options.fisheye) = (Some([640, 480]), true));
    assert_eq!(lens_in(told.unwrap()), lens(LensModel::Fisheye, &[0.1, 0.2, 0.3, 0.4]));
}

#[test]
fn what_cannot_be_converted_is_refused_with_its_cause() {
    expect_refusal(KALIBR, "pinhole", "omni", "camera_model is `omni`");
    expect_refusal(KALIBR, "radtan", "fov", "distortion model `fov`");
    expect_refusal(KALIBR, "[640, 480]", "[64, 48]", "outside its image");
    expect_refusal(KALIBR, "[500, 510", "[-500, 510", "must be positive");
    expect_refusal(ROS_1_DUMP, "0.8]", "0.8, 0, 0.1, 0, 0]", "12 distortion terms");
    expect_refusal(ROS_1_DUMP, "binning_x: 0", "binning_x: 2", "bins or crops");
    expect_refusal(ROS_1_DUMP, "510,", "510,5,", "is not a camera's matrix");
    expect_refusal(ROS_1_DUMP, "0.1,", ".nan,", "not a list of numbers");
    expect_refusal(STEREO, "M1", "shopping", "not a calibration that saccade knows");
    expect_refusal(STEREO, "[", &"[".repeat(100_000), "nested more than 32 deep");
}

#[test]
fn a_lens_of_format_1_still_opens_and_is_saved_the_same() {
    let (text, folder) = (include_str!("../../fixtures/lens-1.toml"), tempfile::tempdir().unwrap());
    let imported = import(text).unwrap();
    imported.calibration.save(&folder.path().join("again.toml")).unwrap();
    assert_eq!(read(&folder.path().join("again.toml")).calibration, imported.calibration);
    let Intrinsics { width, fy, model, distortion, .. } = lens_in(imported);
    assert_eq!((width, fy, model, distortion[2]), (512, 191.0, LensModel::Fisheye, -0.002));
    expect_refusal(text, "format = 1", "format = 2", "newer saccade");
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn published_camera_files_give_their_own_numbers() {
    let ros = [438.783367, 437.302876, 305.593336, 243.738352, -0.361976, 0.11051, 0.001014, 0.000505, 0.0];
    let opencv = [535.915734, 535.915734, 342.283155, 235.570829, -0.266373, -0.038589, 0.001783, -0.000281, 0.238392];
    for (file, format, numbers) in [("ros_usb_cam.yaml", "ros", ros), ("opencv_left_intrinsics.yml", "opencv", opencv)]
    {
        let imported = read(&public_data("intrinsics").join(file));
        assert_eq!(imported.format, format);
        let Intrinsics { width, height, fx, fy, cx, cy, distortion, .. } = lens_in(imported);
        let found = [vec![fx, fy, cx, cy], distortion].concat();
        assert_eq!((width, height, found.len()), (640, 480, 9));
        assert!(found.iter().zip(numbers).all(|(found, expected)| (found - expected).abs() < 1e-6), "{found:?}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_lens_comes_back_from_ros_exactly(terms in prop::array::uniform8(-1e-3..1.0), kind in 0..3_usize, name in "[ -~é]{0,8}") {
        let (model, count) = [(LensModel::Fisheye, 4), (LensModel::Pinhole, 5), (LensModel::Pinhole, 8)][kind];
        let lens = lens(model, &terms[..count]);
        prop_assert_eq!(lens_in(import(&to_ros(&name, &lens)).unwrap()), lens);
    }

    #[test]
    fn damage_is_refused_or_harmless(kind in 0..3_usize, at in 0.0..1.0, cut in 0..9_usize, junk in "[ -~\n]{0,4}") {
        let mut text = [ROS_1_DUMP, KALIBR, STEREO][kind].to_owned();
        let start = (at * text.len() as f64) as usize;
        text.replace_range(start..text.len().min(start + cut), &junk);
        match import(&text) {
            Ok(imported) => prop_assert_eq!(lens_in(imported).check(), Ok(())),
            Err(message) => prop_assert!(message.contains("theirs.txt") && message.contains("remedy")),
        }
    }
}
