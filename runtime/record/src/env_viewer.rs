//! Shows simulated environments side by side, above time-series charts.

use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use re_sdk::blueprint::{Blueprint, ContainerLike, Grid, Horizontal, Spatial2DView, Spatial3DView, TimeSeriesView};
use re_sdk::{EntityPath, RecordingStream, RecordingStreamResult};
use re_sdk_types::archetypes::{Scalars, SeriesLines, ViewCoordinates};
use saccade_contract::{PolicyCamera, Shape};
use saccade_support::InputError;

use crate::destination::Destination;
use crate::stream::{DISK_TIMEOUT, RerunStream, VIEWER_TIMEOUT, WriteResult, WriterThread};
use crate::{ViewerTarget, blueprint, entities, scene};

const QUEUE_LENGTH: usize = 256;
const STEP_TIMELINE: &str = "steps";

/// What happens when an [`EnvViewer`]'s queue is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backpressure {
    /// Frames are dropped and counted, so the caller never blocks.
    Drop,
    /// The caller blocks, for up to ten seconds per frame.
    Block,
}

/// The views of an [`EnvViewer`].
#[derive(Clone, Debug)]
pub struct ViewerLayout {
    /// A title for each environment.
    pub environments: Vec<String>,
    /// The cameras that each environment has.
    pub cameras: Vec<PolicyCamera>,
    /// A title for each chart, and a name for each of its lines.
    pub charts: Vec<(String, Vec<String>)>,
}

/// One environment at one time.
#[derive(Clone, Debug)]
pub struct EnvFrame {
    /// Its index in the layout.
    pub environment: usize,
    /// In the world's frame.
    pub shapes: Vec<Shape>,
    /// For each camera, the policy's input.
    pub images: Vec<Vec<u8>>,
}

/// Everything that is logged at one time.
#[derive(Clone, Debug)]
pub struct ViewerFrame {
    /// Simulated seconds, so that playback runs in real time.
    pub time: f64,
    /// Environment steps, as a second timeline.
    pub steps: u64,
    /// The environments to update.
    pub envs: Vec<EnvFrame>,
    /// Charts by their index in the layout, each with a value for each line.
    pub values: Vec<(usize, Vec<f64>)>,
}

/// Queues frames for a writer thread.
pub struct EnvViewer {
    queue: SyncSender<ViewerFrame>,
    writer: WriterThread,
    backpressure: Backpressure,
    dropped: u64,
}

impl EnvViewer {
    /// Creates the file, or starts connecting to the viewer.
    pub fn open(target: &ViewerTarget, layout: ViewerLayout, backpressure: Backpressure) -> Result<Self, InputError> {
        let destination = target.open()?;
        let timeout = match (target, backpressure) {
            (ViewerTarget::Viewer(_), Backpressure::Drop) => VIEWER_TIMEOUT,
            _ => DISK_TIMEOUT,
        };
        let (queue, frames) = mpsc::sync_channel(QUEUE_LENGTH);
        let writer = WriterThread::spawn(timeout, move || write_all(destination, &layout, frames));
        let writer = writer.map_err(|error| InputError::new(target, error, "close other programs"))?;
        Ok(Self { queue, writer, backpressure, dropped: 0 })
    }

    /// Queues a frame. False if it was dropped, or writing has failed.
    pub fn log(&mut self, frame: ViewerFrame) -> bool {
        let queued = match self.backpressure {
            Backpressure::Drop => self.queue.try_send(frame).is_ok(),
            Backpressure::Block => self.send_blocking(frame),
        };
        self.dropped += u64::from(!queued);
        queued
    }

    /// Flushes, with a timeout. Returns the number of frames dropped, or why writing failed.
    pub fn finish(self) -> Result<u64, String> {
        drop(self.queue);
        self.writer.join().map(|()| self.dropped)
    }

    /// With a timeout, because an absent viewer would block the caller for ever.
    fn send_blocking(&self, mut frame: ViewerFrame) -> bool {
        let started = Instant::now();
        loop {
            match self.queue.try_send(frame) {
                Err(TrySendError::Full(rejected)) if started.elapsed() < self.writer.timeout => frame = rejected,
                result => return result.is_ok(),
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn world(environment: usize) -> EntityPath {
    entities::path(&["environments", &environment.to_string(), "world"])
}

fn image(environment: usize, camera: &PolicyCamera) -> EntityPath {
    entities::path(&["environments", &environment.to_string(), "cameras", &camera.name])
}

fn chart(title: &str) -> EntityPath {
    entities::path(&["charts", title])
}

fn blueprint_of(ViewerLayout { environments, cameras, charts }: &ViewerLayout) -> Blueprint {
    let views_of = |(index, title): (usize, &String)| {
        let world_view = ContainerLike::from(Spatial3DView::new(title).with_origin(world(index)));
        let camera_views =
            cameras.iter().map(|camera| Spatial2DView::new(&camera.name).with_origin(image(index, camera)).into());
        ContainerLike::from(Horizontal::new([world_view].into_iter().chain(camera_views)))
    };
    let charts = charts.iter().map(|(title, _)| TimeSeriesView::new(title).with_origin(chart(title)).into());
    let environments = Grid::new(environments.iter().enumerate().map(views_of));
    blueprint::vertical_split(environments.into(), Grid::new(charts).into())
}

fn write_all(destination: Destination, layout: &ViewerLayout, frames: Receiver<ViewerFrame>) -> WriteResult {
    let output = RerunStream::open("saccade-lab", destination, &blueprint_of(layout))?;
    for environment in 0..layout.environments.len() {
        output.stream.log_static(world(environment), &ViewCoordinates::RIGHT_HAND_Z_UP())?;
    }
    for (title, lines) in &layout.charts {
        output.stream.log_static(chart(title), &SeriesLines::new().with_names(lines.iter().map(String::as_str)))?;
    }
    for frame in frames {
        write(&output.stream, layout, frame)?;
        output.check()?;
    }
    output.finish()
}

fn write(stream: &RecordingStream, layout: &ViewerLayout, frame: ViewerFrame) -> RecordingStreamResult<()> {
    stream.set_duration_secs(entities::TIMELINE, frame.time);
    stream.set_time_sequence(STEP_TIMELINE, frame.steps as i64);
    for EnvFrame { environment, shapes, images } in frame.envs {
        scene::log_geoms(stream, &world(environment), &shapes, false)?;
        for (camera, input) in layout.cameras.iter().zip(&images) {
            stream.log(image(environment, camera), &scene::newest_image(camera, input))?;
        }
    }
    let titled = frame.values.into_iter().filter_map(|(index, values)| Some((&layout.charts.get(index)?.0, values)));
    titled.into_iter().try_for_each(|(title, values)| stream.log(chart(title), &Scalars::new(values)))
}
