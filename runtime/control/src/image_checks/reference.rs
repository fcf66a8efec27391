//! Compares a camera's frames with the reference view in its robot file.

use saccade_calibrate::{CameraMotion, Edges, Reference, ReferenceCheck};
use saccade_camera::{Decoder, Frame, decode_reference};
use saccade_contract::{CameraView, ReferenceView, Robot, RobotCamera};

use crate::{Finding, Level, StopReason};

const CHECK: &str = "camera_moved";

pub(crate) struct MoveCheck<'a> {
    robot: &'a Robot,
    camera: &'a RobotCamera,
    decoder: Decoder,
    /// None if its image does not fit the camera.
    reference: Option<Reference>,
    taken_at: &'a [f64],
}

impl<'a> MoveCheck<'a> {
    /// None for a camera with no reference view.
    pub(crate) fn new(robot: &'a Robot, camera: &'a RobotCamera) -> Option<Self> {
        let (view, lens) = (camera.reference.as_ref()?, &camera.intrinsics);
        let reduction = ReferenceView::reduction(lens);
        let decoder = Decoder::new(lens.width, lens.height, reduction);
        let edges = decode_reference(view, lens).ok().map(|rgb| Edges::new(&rgb, lens, reduction));
        let reference = edges.map(|edges| Reference::new(robot, camera, &edges, &view.angles));
        Some(Self { robot, camera, decoder, reference, taken_at: &view.angles })
    }

    /// For a frame with the joints at `angles`, if those are known. None if the two cannot be compared.
    pub(crate) fn start(&mut self, frame: &Frame, angles: Option<&[f64]>) -> Option<ReferenceCheck> {
        let (lens, view) =
            (&self.camera.intrinsics, CameraView::new(self.robot, self.camera, angles.unwrap_or(self.taken_at)));
        let edges = Edges::new(self.decoder.decode(frame).ok()?, lens, ReferenceView::reduction(lens));
        Some(self.reference.as_ref()?.check(edges, &view))
    }

    pub(crate) fn finding(&self, motion: Option<CameraMotion>) -> Finding {
        let (name, remedy) = (&self.camera.name, StopReason::CameraMoved.remedy().unwrap_or_default());
        let since = "since its pose was calibrated";
        let (level, message) = match motion {
            Some(CameraMotion::Still) => (Level::Good, format!("camera `{name}` has not moved {since}")),
            Some(CameraMotion::Moved(Some(flow))) => (
                Level::Error,
                format!("camera `{name}` has moved {since}: its image is off by {:.1}°", flow.to_degrees()),
            ),
            Some(CameraMotion::Moved(None)) => (
                Level::Error,
                format!(
                    "camera `{name}` has moved {since}, or is covered: the gripper is not where it was in its image"
                ),
            ),
            Some(CameraMotion::Unclear) | None => {
                let message =
                    format!("camera `{name}` shows too little of its reference view to tell whether it has moved");
                return Finding::new(
                    CHECK,
                    Level::Warning,
                    message,
                    "if it has, or the desk has changed, run `saccade calibrate pose`",
                );
            }
        };
        Finding::new(CHECK, level, message, remedy)
    }

    /// Whether this is its error.
    pub(crate) fn has_found_a_move(finding: &Finding) -> bool {
        (finding.check, finding.level) == (CHECK, Level::Error)
    }
}
