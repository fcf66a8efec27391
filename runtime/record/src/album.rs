//! Cameras' pictures with drawings over them, for the viewer alone.

use std::sync::mpsc;
use std::thread;

use rerun::blueprint::{Blueprint, ContainerLike, Horizontal, Spatial2DView, TextDocumentView};
use rerun::{Color, EncodedImage, LineStrips2D, MediaType, Points2D, Radius, TextDocument};
use saccade_support::InputError;

use crate::destination::Destination;
use crate::outlet::{self, DISK_PATIENCE, Outlet, WriteResult};
use crate::{Venue, blueprint, entities};

const CAPTION: &str = "caption";

/// Lines or dots in one colour. A pixel's centre is at whole numbers.
#[derive(Clone, Debug)]
pub struct Drawing {
    /// What the viewer calls it.
    pub name: &'static str,
    /// Red, green and blue.
    pub colour: [u8; 3],
    /// Each passes through its points. One with a single point is a dot.
    pub lines: Vec<Vec<[f64; 2]>>,
}

/// Pages of pictures, shown one a second.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Album {
    /// Shown below them all.
    pub caption: String,
    /// The cameras' names.
    pub cameras: Vec<String>,
    /// On each, every camera's JPEG and what is drawn over it.
    pub pages: Vec<Vec<(Vec<u8>, Vec<Drawing>)>>,
}

impl Album {
    /// Writes it to a file, or sends it to a viewer.
    pub fn show(self, venue: &Venue) -> Result<(), InputError> {
        let destination = venue.open()?;
        let (report, result) = mpsc::sync_channel(1);
        thread::spawn(move || report.send(self.write(destination)).ok());
        let remedy = "check the disk's space, or that the viewer is running";
        outlet::await_result(&result, DISK_PATIENCE).map_err(|cause| InputError::new(venue, cause, remedy))
    }

    fn layout(&self) -> Blueprint {
        let view = |name: &String| ContainerLike::from(Spatial2DView::new(name).with_origin(entities::camera(name)));
        let caption = TextDocumentView::new("Result").with_origin(CAPTION);
        blueprint::above_and_below(Horizontal::new(self.cameras.iter().map(view)).into(), caption.into())
    }

    fn write(self, destination: Destination) -> WriteResult {
        let outlet = Outlet::open("saccade-calibration", destination, &self.layout())?;
        let (stream, thickness) = (&outlet.stream, |points: f32| [Radius::new_ui_points(points)]);
        stream.log_static(CAPTION, &TextDocument::new(self.caption))?;
        for (number, page) in (0_u32..).zip(self.pages) {
            stream.set_duration_secs(entities::TIMELINE, f64::from(number));
            for (camera, (jpeg, drawings)) in self.cameras.iter().zip(page) {
                stream
                    .log(entities::camera_frame(camera), &EncodedImage::new(jpeg).with_media_type(MediaType::jpeg()))?;
                for Drawing { name, colour: [red, green, blue], lines } in drawings {
                    // Rerun has a pixel's corner at whole numbers.
                    let placed = |line: Vec<[f64; 2]>| line.iter().map(|at| at.map(|at| at as f32 + 0.5)).collect();
                    let (dots, lines): (Vec<Vec<[f32; 2]>>, _) =
                        lines.into_iter().map(placed).partition(|line: &Vec<_>| line.len() == 1);
                    let (path, colour) = (entities::camera(camera) / name, [Color::from_rgb(red, green, blue)]);
                    stream.log(
                        &path / "lines",
                        &LineStrips2D::new(lines).with_colors(colour).with_radii(thickness(0.5)),
                    )?;
                    stream.log(
                        &path / "dots",
                        &Points2D::new(dots.concat()).with_colors(colour).with_radii(thickness(2.0)),
                    )?;
                }
            }
        }
        outlet.finish()
    }
}
