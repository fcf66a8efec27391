//! Chooses one of a scene's cameras, or adds one.

use glam::{DQuat, DVec3};
use saccade_physics::Object;

use super::kinematics::Kinematics;
use super::{Draft, named, spaced};

/// Of an added camera: its field of view, how far it stands to the side, and how steeply it looks down.
const DEGREES: [f64; 3] = [45.0, 35.0, 38.0];

/// The scene's first camera that has all of `places` in view.
pub(super) fn seeing(kinematics: &Kinematics, places: &[DVec3]) -> Option<String> {
    let model = &kinematics.model;
    let sees = |camera: usize, place: DVec3| {
        let optical = kinematics.data.body_pose(model.cam_bodyid(camera)).then(&model.optical_pose(camera));
        let [x, y, depth] = optical.inverse().apply(place.into());
        x.abs().max(y.abs()) < depth * (model.cam_fovy()[camera].to_radians() / 2.0).tan()
    };
    let mut cameras = named(model, Object::Camera).filter(|&(camera, _)| model.is_perspective(camera));
    cameras.find(|&(camera, _)| places.iter().all(|&place| sees(camera, place))).map(|(_, name)| name.to_owned())
}

/// Adds a fixed camera that looks back along `outwards` at `places`, with `margin` metres around them.
pub(super) fn add(draft: &mut Draft, places: &[DVec3], margin: f64, outwards: DVec3) -> String {
    let [low, high] = [DVec3::min, DVec3::max].map(|pick| places.iter().copied().reduce(pick).unwrap_or_default());
    let (middle, [fovy, aside, down]) = (low.midpoint(high), DEGREES.map(f64::to_radians));
    let radius = places.iter().map(|place| place.distance(middle)).fold(0.0, f64::max) + margin;
    let back = DQuat::from_rotation_z(aside) * outwards * down.cos() + DVec3::Z * down.sin();
    let (right, name) = (DVec3::Z.cross(back).normalize(), draft.unused("overview"));
    let [position, x, y] = [middle + back * radius / (fovy / 2.0).sin(), right, back.cross(right)].map(spaced);
    let camera = format!(r#"<camera name="{name}" pos="{position}" xyaxes="{x} {y}" fovy="{}"/>"#, DEGREES[0]);
    draft.additions.push(format!("<worldbody>{camera}</worldbody>"));
    name
}
