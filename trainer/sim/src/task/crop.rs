//! What a fixed camera sees of the places where a task puts its objects, and the part of its frame that holds them.
//!
//! A direction is (x, y) at a depth of one, in the camera's optical frame.

use glam::{DVec2, DVec3};
use saccade_contract::{Intrinsics, PolicyCamera, Pose};
use saccade_physics::Model;

use crate::source::TaskSpec;

/// No view reaches farther from its axis than this, which is 63°.
const MAX_TAN: f64 = 2.0;
/// Each side of a frame, and of a range of places, is sampled in this many parts.
const PARTS: u8 = 10;

/// `camera`'s view, at its size, narrowed or moved to the task's objects. None unless the task asks for that and
/// `lens` sees some of them.
pub(crate) fn view(spec: &TaskSpec, model: &Model, camera: &PolicyCamera, lens: &Intrinsics) -> Option<Intrinsics> {
    let (height, [least, most]) = (spec.observation.crop_height?, frame(lens));
    let (mut low, mut high) = (DVec2::INFINITY, DVec2::NEG_INFINITY);
    for (placement, corner) in spec.place.iter().flat_map(|placement| (0..8).map(move |corner| (placement, corner))) {
        let fractions = [1, 2, 4].map(|bit| f64::from(u8::from(corner & bit != 0)));
        let place = placement.place_at(model, fractions) + DVec3::Z * height * fractions[2];
        let (direction, depth) = project(&camera.pose, place)?;
        let margin = (placement.radius(model) + camera.position_spread) / depth + camera.angle_spread;
        (low, high) = (low.min(direction - margin), high.max(direction + margin));
    }
    let (low, high) = (low.max(least), high.min(most));
    if !low.cmplt(high).all() {
        return None;
    }
    let size @ [width, rows] = [camera.view.width, camera.view.height];
    let pixels = DVec2::new(width.into(), rows.into());
    // Wide enough for the objects, unless the frame is not.
    let focal_length = (pixels / (high - low)).min_element().max((pixels / (most - least)).max_element());
    let half = pixels / focal_length / 2.0;
    let middle = ((low + high) / 2.0).max(least + half).min(most - half);
    Some(Intrinsics::new(size, [focal_length; 2], ((pixels - 1.0) / 2.0 - middle * focal_length).into()))
}

/// The least fraction of any object's places that lies in the view of one of these fixed cameras.
pub(crate) fn fraction_in_view(spec: &TaskSpec, model: &Model, cameras: &[PolicyCamera]) -> f64 {
    let sees = |camera: &PolicyCamera, place: DVec3| {
        let Some((direction, _)) = project(&camera.pose, place) else { return false };
        let ([column, row], view) = (camera.view.project(direction.into()), &camera.view);
        (0.0..f64::from(view.width)).contains(&(column + 0.5)) && (0.0..f64::from(view.height)).contains(&(row + 0.5))
    };
    let middle_of = |part: u8| (f64::from(part) + 0.5) / f64::from(PARTS);
    let fractions = spec.place.iter().map(|placement| {
        let place = |cell: u8| placement.place_at(model, [middle_of(cell % PARTS), middle_of(cell / PARTS), 0.5]);
        let seen = (0..PARTS * PARTS).filter(|&cell| cameras.iter().any(|camera| sees(camera, place(cell))));
        seen.count() as f64 / f64::from(PARTS * PARTS)
    });
    fractions.fold(1.0, f64::min)
}

/// The direction and depth of a place in the world, unless it is behind the camera.
fn project(camera: &Pose, place: DVec3) -> Option<(DVec2, f64)> {
    let seen = DVec3::from(camera.inverse().apply(place.into()));
    (seen.z > 0.0).then(|| (seen.truncate() / seen.z, seen.z))
}

/// The least and greatest direction of the largest upright rectangle that a lens sees all of.
fn frame(lens: &Intrinsics) -> [DVec2; 2] {
    let [right, bottom] = [lens.width, lens.height].map(|side| f64::from(side) - 1.0);
    let (mut least, mut most) = (DVec2::splat(-MAX_TAN), DVec2::splat(MAX_TAN));
    for fraction in (0..=PARTS).map(|part| f64::from(part) / f64::from(PARTS)) {
        // A lens model may fold before the frame's corners, and then says nothing of them.
        let seen = |pixel: [f64; 2], axis: usize| {
            let direction = lens.unproject(pixel);
            DVec2::from(lens.project(direction)).abs_diff_eq(pixel.into(), 0.5).then_some(direction[axis])
        };
        let (column, row) = (right * fraction, bottom * fraction);
        least = least.max([seen([0.0, row], 0), seen([column, 0.0], 1)].map(|at| at.unwrap_or(-MAX_TAN)).into());
        most = most.min([seen([right, row], 0), seen([column, bottom], 1)].map(|at| at.unwrap_or(MAX_TAN)).into());
    }
    [least, most]
}
