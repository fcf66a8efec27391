//! Camera images with annotations, logged for the viewer only.

use re_sdk::blueprint::{Blueprint, ContainerLike, Horizontal, Spatial2DView, TextDocumentView};
use re_sdk_types::archetypes::{LineStrips2D, Points2D, TextDocument};
use re_sdk_types::components::{Color, Radius};
use saccade_support::InputError;

use crate::destination::Destination;
use crate::stream::{DISK_TIMEOUT, RerunStream, WriteResult, WriterThread};
use crate::{ViewerTarget, blueprint, entities, scene};

const CAPTION: &str = "caption";

/// Polylines and points in one colour. Pixel centres are at integer coordinates.
#[derive(Clone, Debug)]
pub struct Annotation {
    /// Its entity name in the viewer.
    pub name: &'static str,
    /// Red, green and blue.
    pub colour: [u8; 3],
    /// A polyline with a single point is drawn as a dot.
    pub lines: Vec<Vec<[f64; 2]>>,
}

/// A JPEG file, and what is drawn over it.
pub type AnnotatedJpeg = (Vec<u8>, Vec<Annotation>);

/// A sequence of annotated images, one frame per second of the timeline.
#[derive(Clone, Debug)]
pub struct ImageLog {
    /// Shown below the images.
    pub caption: String,
    /// The cameras' names.
    pub cameras: Vec<String>,
    /// For each frame, one image for each camera.
    pub frames: Vec<Vec<AnnotatedJpeg>>,
}

impl ImageLog {
    /// Writes it to a file, or sends it to a viewer.
    pub fn send(self, target: &ViewerTarget) -> Result<(), InputError> {
        let destination = target.open()?;
        let writer = WriterThread::spawn(DISK_TIMEOUT, move || self.write(destination));
        let remedy = "check the disk's space, or that the viewer is running";
        let written = writer.map_err(|error| error.to_string()).and_then(WriterThread::join);
        written.map_err(|cause| InputError::new(target, cause, remedy))
    }

    fn layout(&self) -> Blueprint {
        let view = |name: &String| ContainerLike::from(Spatial2DView::new(name).with_origin(entities::camera(name)));
        let caption = TextDocumentView::new("Result").with_origin(CAPTION);
        blueprint::vertical_split(Horizontal::new(self.cameras.iter().map(view)).into(), caption.into())
    }

    fn write(self, destination: Destination) -> WriteResult {
        let output = RerunStream::open("saccade-calibration", destination, &self.layout())?;
        let (stream, radius) = (&output.stream, |points: f32| [Radius::new_ui_points(points)]);
        stream.log_static(CAPTION, &TextDocument::new(self.caption))?;
        for (number, frame) in (0_u32..).zip(self.frames) {
            stream.set_duration_secs(entities::TIMELINE, f64::from(number));
            for (camera, (jpeg, annotations)) in self.cameras.iter().zip(frame) {
                scene::log_jpeg(stream, camera, &jpeg)?;
                for Annotation { name, colour: [red, green, blue], lines } in annotations {
                    // Rerun puts pixel corners at integer coordinates.
                    let to_rerun = |line: Vec<[f64; 2]>| line.iter().map(|at| at.map(|at| at as f32 + 0.5)).collect();
                    let (dots, lines): (Vec<Vec<[f32; 2]>>, _) =
                        lines.into_iter().map(to_rerun).partition(|line: &Vec<_>| line.len() == 1);
                    let (path, colour) = (entities::camera(camera) / name, [Color::from_rgb(red, green, blue)]);
                    let lines = LineStrips2D::new(lines).with_colors(colour).with_radii(radius(0.5));
                    let dots = Points2D::new(dots.concat()).with_colors(colour).with_radii(radius(2.0));
                    stream.log(&path / "lines", &lines)?;
                    stream.log(&path / "dots", &dots)?;
                }
            }
        }
        output.finish()
    }
}
