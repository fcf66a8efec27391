//! Simulated environments side by side, above curves.

use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use rerun::blueprint::{Blueprint, ContainerLike, Grid, Horizontal, Spatial2DView, Spatial3DView, TimeSeriesView};
use rerun::{EntityPath, RecordingStream, RecordingStreamResult, Scalars, SeriesLines, ViewCoordinates};
use saccade_contract::{PolicyCamera, Shape};
use saccade_support::InputError;

use crate::destination::Destination;
use crate::outlet::{self, DISK_PATIENCE, Outlet, VIEWER_PATIENCE, WriteResult};
use crate::{Venue, blueprint, entities, scene};

const QUEUE_LENGTH: usize = 256;
const STEP_TIMELINE: &str = "steps";

/// What happens when a [`Gallery`] is given more than it can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The excess is dropped and counted, so the caller never waits.
    Drop,
    /// The caller waits, for up to ten seconds at a time.
    Wait,
}

/// What a [`Gallery`] has room for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GalleryLayout {
    /// A title for each environment.
    pub environments: Vec<String>,
    /// The cameras that each environment has.
    pub cameras: Vec<PolicyCamera>,
    /// A title for each chart, and a name for each of its lines.
    pub charts: Vec<(String, Vec<String>)>,
}

/// One environment at one time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Glimpse {
    /// Its index in the layout.
    pub environment: usize,
    /// In the world's frame.
    pub shapes: Vec<Shape>,
    /// For each camera, the policy's input.
    pub images: Vec<Vec<u8>>,
}

/// What there is to show at one time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Exhibit {
    /// Simulated seconds, so that playing it back shows motion at its true speed.
    pub time: f64,
    /// A count of steps, as a second timeline.
    pub steps: u64,
    /// The environments that have moved.
    pub glimpses: Vec<Glimpse>,
    /// Charts by their index in the layout, each with a value for each line.
    pub values: Vec<(usize, Vec<f64>)>,
}

/// Hands exhibits to a writing thread.
pub struct Gallery {
    queue: SyncSender<Exhibit>,
    result: Receiver<WriteResult>,
    pace: Pace,
    patience: Duration,
    dropped: u64,
}

impl Gallery {
    /// Creates the file, or starts connecting to the viewer.
    pub fn open(venue: &Venue, layout: GalleryLayout, pace: Pace) -> Result<Self, InputError> {
        let destination = venue.open()?;
        let patience = match (venue, pace) {
            (Venue::Viewer(_), Pace::Drop) => VIEWER_PATIENCE,
            _ => DISK_PATIENCE,
        };
        let (queue, exhibits) = mpsc::sync_channel(QUEUE_LENGTH);
        let (report, result) = mpsc::sync_channel(1);
        thread::spawn(move || report.send(write_all(destination, &layout, exhibits)).ok());
        Ok(Self { queue, result, pace, patience, dropped: 0 })
    }

    /// Queues an exhibit. False if it was dropped, or writing has failed.
    pub fn show(&mut self, exhibit: Exhibit) -> bool {
        let queued = match self.pace {
            Pace::Drop => self.queue.try_send(exhibit).is_ok(),
            Pace::Wait => self.wait_to_queue(exhibit),
        };
        self.dropped += u64::from(!queued);
        queued
    }

    /// Waits a while for everything to be written. Gives the number of exhibits dropped, or why writing stopped.
    pub fn finish(self) -> Result<u64, String> {
        drop(self.queue);
        outlet::await_result(&self.result, self.patience).map(|()| self.dropped)
    }

    /// A viewer that is not there would otherwise hold the caller for ever.
    fn wait_to_queue(&self, mut exhibit: Exhibit) -> bool {
        let started = Instant::now();
        loop {
            match self.queue.try_send(exhibit) {
                Err(TrySendError::Full(again)) if started.elapsed() < self.patience => exhibit = again,
                result => return result.is_ok(),
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn world(environment: usize) -> EntityPath {
    entities::path(&["environments", &environment.to_string(), "world"])
}

fn picture(environment: usize, camera: &PolicyCamera) -> EntityPath {
    entities::path(&["environments", &environment.to_string(), "cameras", &camera.name])
}

fn chart(title: &str) -> EntityPath {
    entities::path(&["charts", title])
}

fn arrange(GalleryLayout { environments, cameras, charts }: &GalleryLayout) -> Blueprint {
    let views_of = |(index, title): (usize, &String)| {
        let solid = ContainerLike::from(Spatial3DView::new(title).with_origin(world(index)));
        let flat =
            cameras.iter().map(|camera| Spatial2DView::new(&camera.name).with_origin(picture(index, camera)).into());
        ContainerLike::from(Horizontal::new([solid].into_iter().chain(flat)))
    };
    let charts = charts.iter().map(|(title, _)| TimeSeriesView::new(title).with_origin(chart(title)).into());
    let environments = Grid::new(environments.iter().enumerate().map(views_of));
    blueprint::above_and_below(environments.into(), Grid::new(charts).into())
}

fn write_all(destination: Destination, layout: &GalleryLayout, exhibits: Receiver<Exhibit>) -> WriteResult {
    let outlet = Outlet::open("saccade-lab", destination, &arrange(layout))?;
    for environment in 0..layout.environments.len() {
        outlet.stream.log_static(world(environment), &ViewCoordinates::RIGHT_HAND_Z_UP())?;
    }
    for (title, lines) in &layout.charts {
        outlet.stream.log_static(chart(title), &SeriesLines::new().with_names(lines.iter().map(String::as_str)))?;
    }
    for exhibit in exhibits {
        write(&outlet.stream, layout, exhibit)?;
        outlet.check()?;
    }
    outlet.finish()
}

fn write(stream: &RecordingStream, layout: &GalleryLayout, exhibit: Exhibit) -> RecordingStreamResult<()> {
    stream.set_duration_secs(entities::TIMELINE, exhibit.time);
    stream.set_time_sequence(STEP_TIMELINE, exhibit.steps as i64);
    for Glimpse { environment, shapes, images } in exhibit.glimpses {
        scene::log_solids(stream, &world(environment), &shapes, false)?;
        for (camera, input) in layout.cameras.iter().zip(&images) {
            stream.log(picture(environment, camera), &scene::newest_image(camera, input))?;
        }
    }
    let titled = exhibit.values.into_iter().filter_map(|(index, values)| Some((&layout.charts.get(index)?.0, values)));
    titled.into_iter().try_for_each(|(title, values)| stream.log(chart(title), &Scalars::new(values)))
}
