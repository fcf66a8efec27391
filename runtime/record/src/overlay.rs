//! The model over the picture: the robot's predicted outline, and where the policy believes things are.

use re_sdk::{RecordingStream, RecordingStreamResult};
use re_sdk_types::archetypes::{LineStrips2D, Points2D, Points3D};
use re_sdk_types::components::Radius;
use saccade_contract::{CameraView, Robot, RobotCamera};

use crate::entities;

const GREEN: [u8; 3] = [0, 255, 90];
const MAGENTA: [u8; 3] = [255, 0, 255];
/// Of an estimate in the 3D view, in metres.
const MARKER: f32 = 0.008;

/// The name and the position of each point that the policy estimates.
pub(crate) type Estimates<'a> = [(&'a str, [f64; 3])];

pub(crate) fn log_estimates(stream: &RecordingStream, estimates: &Estimates) -> RecordingStreamResult<()> {
    let points = Points3D::new(estimates.iter().map(|(_, at)| at.map(|metres| metres as f32)));
    stream.log(entities::ESTIMATE, &points.with_colors([MAGENTA]).with_radii([MARKER]))
}

/// `angles` are the joints' when the camera's frame was exposed.
pub(crate) fn log_on_image(
    stream: &RecordingStream,
    (robot, camera): (&Robot, &RobotCamera),
    angles: &[f64],
    estimates: Option<&Estimates>,
) -> RecordingStreamResult<()> {
    let (view, entity) = (CameraView::new(robot, camera, angles), entities::camera(&camera.name));
    // Rerun puts pixel corners at integer coordinates.
    let pixel = |point: [f64; 3]| view.pixel(point).map(|pixel| pixel.map(|at| at as f32 + 0.5));
    let lines = view.outline().into_iter().map(|(_, line)| line.into_iter().filter_map(pixel).collect::<Vec<_>>());
    let outline = LineStrips2D::new(lines).with_colors([GREEN]).with_radii([Radius::new_ui_points(0.7)]);
    stream.log(&entity / "outline", &outline)?;
    let Some(estimates) = estimates else { return Ok(()) };
    let points = Points2D::new(estimates.iter().filter_map(|&(_, point)| pixel(point)));
    stream.log(&entity / "estimate", &points.with_colors([MAGENTA]).with_radii([Radius::new_ui_points(5.0)]))
}
