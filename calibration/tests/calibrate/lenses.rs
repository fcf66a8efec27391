use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_calibrate::{Detection, GrayImage, IntrinsicsFit, Target, fit_intrinsics, to_pdf};
use saccade_contract::{Intrinsics, LensModel, Pose};

use crate::public_data;

/// A 9×6 board seen through `lens` from `count` places all over the image, tilted by up to `tilt`, with 0.1 pixels of noise.
fn views(lens: &Intrinsics, count: usize, tilt: f64) -> Vec<Detection> {
    let mut rng = Pcg32::seed_from_u64(3);
    let mut up_to = |most: f64| most * rng.random_range(-1.0..1.0);
    let view = |index: usize| {
        let [across, down] = [index % 3, index / 3 % 3].map(|third| third as f64 - 1.0);
        let point = [0.13 * across + up_to(0.02), 0.1 * down + up_to(0.02), lens.fx / 1300.0 + up_to(0.02)];
        let pose = Pose::IDENTITY.displaced(point, [up_to(tilt), up_to(tilt), up_to(0.5)]);
        let corners = (0..54).map(|at| [f64::from(at % 9 - 4) * 0.025, f64::from(at / 9 - 3) * 0.025]);
        let seen = corners.map(|point| {
            let [x, y, z] = pose.apply([point[0], point[1], 0.0]);
            (point, lens.project([x / z, y / z]).map(|pixel| pixel + up_to(0.17)))
        });
        Detection::new(seen.filter(|(_, [x, y])| (0.0..640.0).contains(x) && (0.0..480.0).contains(y))).unwrap()
    };
    (0..count).map(view).collect()
}

fn lens(model: LensModel, focal: f64, distortion: &[f64]) -> Intrinsics {
    let mut lens = Intrinsics::new([640, 480], [focal, focal + 2.0], [325.0, 236.0]);
    (lens.model, lens.distortion) = (model, distortion.to_vec());
    lens
}

fn fit(lens: &Intrinsics, views: &[Detection]) -> Result<IntrinsicsFit, String> {
    fit_intrinsics([640, 480], lens.model, views, "photos").map_err(|error| error.to_string())
}

#[test]
fn ordinary_and_fisheye_lenses_are_recovered_to_a_pixel() {
    let fisheye = lens(LensModel::Fisheye, 230.0, &[-0.03, 0.01]);
    for truth in [lens(LensModel::Pinhole, 540.0, &[-0.25, 0.08, 0.002, -0.001]), fisheye] {
        let IntrinsicsFit { intrinsics: found, rms_px, hints, .. } = fit(&truth, &views(&truth, 36, 0.6)).unwrap();
        assert!((0.1..0.16).contains(&rms_px) && hints.is_empty(), "{rms_px} {hints:?}");
        for pixel in [[320.0, 240.0], [100.0, 100.0], [550.0, 380.0]] {
            let [x, y] = found.project(truth.unproject(pixel));
            assert!((x - pixel[0]).hypot(y - pixel[1]) < 1.0, "{found:?}");
        }
    }
}

#[test]
fn a_misread_view_is_left_out_and_gaps_get_hints() {
    let truth = lens(LensModel::Pinhole, 540.0, &[-0.1]);
    let mut views = views(&truth, 8, 0.6);
    let point = |at: i32| [at % 5, at / 5].map(|squares| f64::from(squares) * 0.025);
    let scrambled = |at: i32| [200 + at % 5 * 40 + at * at % 7 * 5, 200 + at / 5 * 40].map(f64::from);
    views[2] = Detection::new((0..20).map(|at| (point(at), scrambled(at)))).unwrap();
    let fit = fit(&truth, &views).unwrap();
    assert!(fit.view_errors.iter().enumerate().all(|(at, error)| error.is_none() == (at == 2)), "{fit:?}");
    assert!((fit.intrinsics.fx - 540.0).abs() < 3.0, "{fit:?}");
    assert!(fit.hints.iter().any(|hint| hint.contains("12 views")), "{fit:?}");
}

#[test]
fn too_few_views_and_views_that_all_face_the_camera_are_refused() {
    let truth = lens(LensModel::Pinhole, 540.0, &[]);
    assert!(fit(&truth, &views(&truth, 4, 0.6)).unwrap_err().contains("too few views"));
    assert!(fit(&truth, &views(&truth, 8, 0.0)).unwrap_err().contains("too alike"));
}

#[test]
fn each_printed_target_is_found_in_its_own_picture_and_in_no_other() {
    let targets = [Target::board(), Target::marker()];
    for (own, corners) in [(0, 35), (1, 12)] {
        let (image, _) = targets[own].render();
        let found = targets[own].detect(&image).unwrap();
        // Squares are 96 pixels, inside a margin of 24.
        let is_on_grid = |pixel: f64| ((pixel + 0.5 - 24.0 + 48.0) % 96.0 - 48.0).abs() < 0.2;
        assert!(found.pixels().count() == corners && found.pixels().flatten().all(is_on_grid), "{found:?}");
        assert!(targets[1 - own].detect(&image).is_none());
    }
    assert!(Target::board().detect(&GrayImage::from_rgb([64, 48], &[128; 64 * 48 * 3])).is_none());
}

#[test]
fn a_printed_square_has_its_true_size_or_is_refused() {
    let pdf = to_pdf(Some(Target::checkerboard([4, 3], 0.0254))).unwrap();
    assert_eq!(String::from_utf8_lossy(&pdf).matches(" 72 72 re").count(), 10);
    assert!(to_pdf(Some(Target::checkerboard([9, 6], 0.03))).unwrap_err().contains("300×210 mm"));
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn opencvs_photos_give_opencvs_lens() {
    let board = Target::checkerboard([9, 6], 0.025);
    let photos = std::fs::read_dir(public_data("checkerboard")).unwrap();
    let views: Vec<_> =
        photos.map(|file| board.detect(&GrayImage::load(&file.unwrap().path()).unwrap()).unwrap()).collect();
    let fit = fit_intrinsics([640, 480], LensModel::Pinhole, &views, "photos").unwrap();
    assert_eq!(fit.view_errors.iter().flatten().count(), 13);
    let is_near = |focal: f64| (focal / 535.9 - 1.0).abs() < 0.01;
    assert!(is_near(fit.intrinsics.fx) && is_near(fit.intrinsics.fy) && fit.rms_px < 0.4, "{fit:?}");
}
