//! `saccade-lab preview`.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use image::{ImageFormat, Rgb, RgbImage};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::PolicyCamera;
use saccade_sim::{Batch, Images, ObservationKind, Outcome, Task};
use saccade_support::{InputError, files};
use serde_json::json;

use crate::output::{Summary, check_extension};
use crate::task_choice::Meshes;
use crate::task_or_policy::TaskOrPolicy;

/// Pixels between episodes.
const GAP: usize = 4;
const MAX_PIXELS: usize = 64 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    task: TaskOrPolicy,
    #[command(flatten)]
    meshes: Meshes,
    /// The scene's cameras to render [default: the policy's]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    cameras: Vec<String>,
    /// How many episodes
    #[arg(long, value_name = "N", default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..=1024))]
    episodes: u16,
    /// Steps with a random action before each image
    #[arg(long, value_name = "N", default_value_t = 0)]
    steps: u16,
    /// Chooses the episodes
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The magnification
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=16))]
    zoom: u8,
    /// The image to write
    #[arg(short, long, value_name = "FILE.png", default_value = "preview.png")]
    out: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<Summary> {
    check_extension(&args.out, "an image", &["png"])?;
    let task = Arc::new(pixel_task(args)?);
    let (cameras, count) = (&task.contract().cameras, usize::from(args.episodes));
    let grid = Grid::new(cameras, count, args.zoom.into(), None);
    if grid.size[0] * grid.size[1] > MAX_PIXELS {
        let cause = format!("would have over {} million pixels", MAX_PIXELS >> 20);
        bail!(InputError::new(args.out.display(), cause, "lower --episodes or --zoom"));
    }

    let (mut batch, mut rng) = (Batch::new(task.clone(), count, args.seed), Pcg32::seed_from_u64(args.seed));
    // Each environment holds one action, because white noise would leave it where it started.
    let actions: Vec<f32> = (0..count * task.contract().action_len()).map(|_| rng.random_range(-1.0..1.0)).collect();
    for _ in 0..args.steps {
        let outcomes: Vec<Outcome> = batch.step(&actions).iter().map(|step| step.outcome).collect();
        batch.reset_where(|index| outcomes[index] != Outcome::Running);
    }
    let (mut images, mut png) = (Images::default(), Cursor::new(Vec::new()));
    batch.render(&(0..count).collect::<Vec<_>>(), &mut images);
    grid.draw(cameras, &images).write_to(&mut png, ImageFormat::Png)?;
    files::write_with_backup(&args.out, png.get_ref())?;
    let (file, names) = (args.out.to_string_lossy(), Vec::from_iter(cameras.iter().map(|camera| &*camera.name)));
    let text = format!("{file} shows {count} episodes through {}, as the policy gets them.", names.join(" and "));
    Ok(Summary { json: json!({ "picture": file, "episodes": count, "cameras": names }), text })
}

fn pixel_task(args: &Args) -> Result<Task, InputError> {
    let task = args.meshes.apply(args.task.load()?)?;
    let mut observation = task.observation_config().clone();
    observation.kind = Some(ObservationKind::Pixels);
    observation.cameras = Some(args.cameras.clone()).filter(|names| !names.is_empty()).or(observation.cameras);
    let task = task.with_observation(&observation)?;
    if task.contract().cameras.is_empty() {
        let remedy = "name one of the scene's with --cameras";
        return Err(InputError::new(task.name(), "its policy has no cameras", remedy));
    }
    Ok(task)
}

/// One cell per episode, with its cameras and stacked frames side by side.
pub(crate) struct Grid {
    cell: [usize; 2],
    columns: usize,
    size: [usize; 2],
    zoom: usize,
}

impl Grid {
    pub(crate) fn new(cameras: &[PolicyCamera], count: usize, zoom: usize, columns: Option<usize>) -> Self {
        let width: usize = cameras.iter().map(|camera| camera.frames * camera.shape()[1]).sum();
        let height = cameras.iter().map(|camera| camera.shape()[0]).max().unwrap_or(0);
        let cell = [width, height].map(|pixels| pixels * zoom + GAP);
        // About half as wide again as it is high.
        let columns = columns.unwrap_or((3 * count * height / (2 * width)).isqrt().clamp(1, count));
        Self { cell, columns, size: [columns * cell[0] + GAP, count.div_ceil(columns) * cell[1] + GAP], zoom }
    }

    pub(crate) fn draw(&self, cameras: &[PolicyCamera], images: &Images) -> RgbImage {
        let mut grid = RgbImage::from_pixel(self.size[0] as u32, self.size[1] as u32, Rgb([255; 3]));
        let mut before = 0;
        for (camera, inputs) in cameras.iter().zip(&images.rgb) {
            let [rows, columns, channels] = camera.shape();
            for (index, image) in inputs.chunks_exact(camera.image_len()).enumerate() {
                let (episode, frame) = (index / camera.frames, index % camera.frames);
                let left = episode % self.columns * self.cell[0] + GAP + (before + frame * columns) * self.zoom;
                let top = episode / self.columns * self.cell[1] + GAP;
                for (y, x) in (0..rows * self.zoom).flat_map(|y| (0..columns * self.zoom).map(move |x| (y, x))) {
                    let pixel = &image[(y / self.zoom * columns + x / self.zoom) * channels..];
                    let colour = Rgb([0, 1, 2].map(|channel| pixel[channel % channels]));
                    grid.put_pixel((left + x) as u32, (top + y) as u32, colour);
                }
            }
            before += camera.frames * columns;
        }
        grid
    }
}
