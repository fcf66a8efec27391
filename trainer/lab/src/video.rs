//! `saccade-lab video`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::Result;
use image::RgbImage;
use image::imageops::{FilterType, resize};
use rayon::prelude::*;
use saccade_contract::{PolicyCamera, PolicyFile};
use saccade_sim::{Batch, Images, ObservationKind, SceneState, Task};
use saccade_support::{InputError, files};
use serde_json::json;

use crate::episodes::Plan;
use crate::output::{Summary, check_extension, has_extension};
use crate::runs::PolicyChoice;
use crate::view::steps_per_frame;

const BATCH_FRAMES: usize = 16;
/// NeuQuant's sampling factor, from 1 to 30.
const GIF_SPEED: i32 = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    options: VideoOptions,
    /// The video to write. MP4 needs ffmpeg
    #[arg(short, long, value_name = "FILE.mp4|FILE.gif", default_value = "video.mp4")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct VideoOptions {
    /// How many episodes, one after another
    #[arg(long, value_name = "N", default_value_t = VideoOptions::DEFAULT.episodes, value_parser = clap::value_parser!(u16).range(1..=100))]
    episodes: u16,
    /// Stop after this many simulated seconds
    #[arg(long, value_name = "S", default_value_t = VideoOptions::DEFAULT.seconds, value_parser = clap::value_parser!(u16).range(1..=600))]
    seconds: u16,
    /// Chooses the episodes, as for `eval`
    #[arg(long, value_name = "S", default_value_t = VideoOptions::DEFAULT.seed)]
    seed: u64,
    /// One of the scene's cameras [default: the first that is not mounted on the robot]
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Pixels along each side
    #[arg(long, value_name = "N", default_value_t = VideoOptions::DEFAULT.size, value_parser = clap::value_parser!(u16).range(16..=512))]
    size: u16,
    /// Render with each episode's domain randomisation
    #[arg(long)]
    randomised: bool,
    /// Put what the policy was given by its first camera beside each frame
    #[arg(long)]
    policy_input: bool,
}

pub(crate) fn run(args: &Args) -> Result<Summary> {
    check_extension(&args.out, "a video", &["mp4", "gif"])?;
    let (file, task) = args.policy.load()?;
    let video = args.options.record(&file, &Arc::new(task))?;
    let bytes = if has_extension(&args.out, "gif") { video.gif()? } else { video.mp4(&args.out)? };
    files::write_with_backup(&args.out, &bytes)?;
    let (path, frames) = (args.out.to_string_lossy(), video.frames.len());
    let seconds = frames as f64 * video.period;
    let text = format!("{path} shows {seconds:.1} simulated seconds in {frames} frames.");
    Ok(Summary { json: json!({ "video": path, "frames": frames, "seconds": seconds }), text })
}

/// The states of a video's frames, which are rendered as it is encoded.
pub(crate) struct Video {
    renderer: Batch,
    /// Each with the seed of its domain randomisation.
    frames: Vec<(SceneState, Option<u64>)>,
    /// For each frame, or for none: the policy's newest image.
    inputs: Vec<RgbImage>,
    period: f64,
    size: u16,
}

impl VideoOptions {
    pub(crate) const DEFAULT: Self =
        Self { episodes: 3, seconds: 20, seed: 0, camera: None, size: 480, randomised: false, policy_input: false };

    pub(crate) fn record(&self, file: &PolicyFile, task: &Arc<Task>) -> Result<Video> {
        let no_camera = || InputError::new(task.name(), "its scene has no camera", "add a <camera> to its MJCF file");
        let camera = self.camera.as_deref().or(task.spectator_camera()).ok_or_else(no_camera)?;
        let mut observation = task.observation_config().clone();
        (observation.kind, observation.cameras) = (Some(ObservationKind::Pixels), Some(vec![camera.to_owned()]));
        (observation.size, observation.frames, observation.depth) = (Some(self.size.into()), Some(1), Some(false));
        let renderer = Batch::new(Arc::new(task.with_observation(&observation)?), 0, 0);

        let is_blind = || InputError::new(file.path().display(), "has no camera", "leave out --policy-input");
        let eye = self.policy_input.then(|| task.contract().cameras.first().ok_or_else(is_blind)).transpose()?;
        let observed_steps = eye.map_or(0, |_| usize::MAX);
        let episodes = Plan { keep_trajectories: true, observed_steps, ..Plan::new(self.episodes.into(), self.seed) }
            .play(file, task)?;
        let stride = steps_per_frame(task);
        let period = stride as f64 * task.contract().control_period;
        let frames = episodes.iter().flat_map(|episode| &episode.trajectory).flat_map(|trajectory| {
            let visual_seed = self.randomised.then(|| trajectory.visual_seed());
            (0..).step_by(stride).map_while(move |step| Some((trajectory.scene_state(step)?, visual_seed)))
        });
        let max_frames = (f64::from(self.seconds) / period).round().max(1.0) as usize;
        // An episode's last state was never observed.
        let steps = episodes.iter().flat_map(|it| it.observed.iter().chain(it.observed.last()).step_by(stride));
        let inputs = steps.take(max_frames).filter_map(|step| Some(newest_image(eye?, &step.images[0]))).collect();
        Ok(Video { renderer, frames: frames.take(max_frames).collect(), inputs, period, size: self.size })
    }
}

fn newest_image(camera: &PolicyCamera, input: &[u8]) -> RgbImage {
    let ([rows, columns, channels], newest) = (camera.shape(), &input[input.len() - camera.image_len()..]);
    let pixel = |x: u32, y: u32| {
        [0, 1, 2].map(|channel| newest[(y as usize * columns + x as usize) * channels + channel % channels]).into()
    };
    RgbImage::from_fn(columns as u32, rows as u32, pixel)
}

impl Video {
    /// Renders a few frames at a time, as packed RGB.
    fn rendered(&self) -> impl Iterator<Item = Vec<u8>> {
        let (mut inputs, side) = (self.inputs.iter(), usize::from(self.size));
        self.frames.chunks(BATCH_FRAMES).map(move |frames| {
            let states: Vec<_> = frames.iter().map(|(state, visual_seed)| (state, *visual_seed)).collect();
            let mut images = Images::default();
            self.renderer.render_states(&states, &mut images);
            let mut rgb = Vec::new();
            for frame in images.rgb[0].chunks(3 * side * side) {
                let input = inputs.next().map(|input| resize(input, side as u32, side as u32, FilterType::Nearest));
                for (index, row) in frame.chunks(3 * side).enumerate() {
                    rgb.extend(row);
                    input.iter().for_each(|input| rgb.extend(&input.as_raw()[index * row.len()..][..row.len()]));
                }
            }
            rgb
        })
    }

    fn width(&self) -> u16 {
        if self.inputs.is_empty() { self.size } else { 2 * self.size }
    }

    fn gif(&self) -> Result<Vec<u8>> {
        let mut encoder = gif::Encoder::new(Vec::new(), self.width(), self.size, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        let delay = (self.period * 100.0).round() as u16;
        let quantised =
            |rgb: &[u8]| gif::Frame { delay, ..gif::Frame::from_rgb_speed(self.width(), self.size, rgb, GIF_SPEED) };
        for rgb_frames in self.rendered() {
            let frames: Vec<_> =
                rgb_frames.par_chunks(3 * usize::from(self.width()) * usize::from(self.size)).map(quantised).collect();
            frames.iter().try_for_each(|frame| encoder.write_frame(frame))?;
        }
        Ok(encoder.into_inner()?)
    }

    /// Errors name `path`.
    pub(crate) fn mp4(&self, path: &Path) -> Result<Vec<u8>> {
        let failed =
            |cause: String| InputError::new(path.display(), cause, "install ffmpeg with H.264, or ask for a .gif");
        // An MP4's index is written last, so it needs a file.
        let video = tempfile::Builder::new().suffix(".mp4").tempfile()?;
        let mut command = Command::new("ffmpeg");
        command.args(["-loglevel", "error", "-y", "-f", "rawvideo", "-pixel_format", "rgb24", "-video_size"]);
        command.args([
            format!("{}x{}", self.width(), self.size),
            "-framerate".to_owned(),
            self.period.recip().to_string(),
        ]);
        // Players need even sides and this pixel format.
        command.args(["-i", "-", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]);
        command.args(["-movflags", "+faststart"]).arg(video.path()).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut ffmpeg = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => failed("needs ffmpeg".to_owned()),
            _ => failed(format!("ffmpeg does not start: {error}")),
        })?;
        let input = ffmpeg.stdin.as_mut().expect("it was piped");
        let sent = self.rendered().try_for_each(|rgb_frames| input.write_all(&rgb_frames));
        let status = ffmpeg.wait()?;
        if sent.is_err() || !status.success() {
            return Err(failed(format!("ffmpeg ended with {status}")).into());
        }
        Ok(std::fs::read(video.path())?)
    }
}
