//! `saccade-lab video`.

use std::fmt::{self, Display};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use saccade_contract::PolicyFile;
use saccade_sim::{Batch, Images, ObservationKind, SceneState, Task};
use saccade_support::{InputError, files};
use serde::Serialize;

use crate::episodes::Plan;
use crate::frames::steps_per_frame;
use crate::output::has_ending;
use crate::runs::PolicyChoice;

const FRAMES_AT_ONCE: usize = 16;
/// Of NeuQuant, from 1 to 30. It looks at one pixel in so many.
const GIF_SPEED: i32 = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    shot: Shot,
    /// The video to write. MP4 needs ffmpeg
    #[arg(short, long, value_name = "FILE.mp4|FILE.gif", default_value = "video.mp4")]
    out: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Shot {
    /// How many episodes, one after another
    #[arg(long, value_name = "N", default_value_t = Shot::USUAL.episodes, value_parser = clap::value_parser!(u16).range(1..=100))]
    episodes: u16,
    /// Stop after this many simulated seconds
    #[arg(long, value_name = "S", default_value_t = Shot::USUAL.seconds, value_parser = clap::value_parser!(u16).range(1..=600))]
    seconds: u16,
    /// Chooses the episodes, as for `eval`
    #[arg(long, value_name = "S", default_value_t = Shot::USUAL.seed)]
    seed: u64,
    /// One of the scene's cameras [default: the first that does not ride on the robot]
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Pixels along each side
    #[arg(long, value_name = "N", default_value_t = Shot::USUAL.size, value_parser = clap::value_parser!(u16).range(16..=512))]
    size: u16,
    /// Show each episode's random colours and light, in place of the scene's own
    #[arg(long)]
    randomised: bool,
}

#[derive(Serialize)]
pub(crate) struct Filmed {
    video: PathBuf,
    frames: usize,
    seconds: f64,
}

impl Display for Filmed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} shows {:.1} simulated seconds in {} frames.", self.video.display(), self.seconds, self.frames)
    }
}

pub(crate) fn run(args: &Args) -> Result<Filmed> {
    let is_gif = has_ending(&args.out, "gif");
    if !is_gif && !has_ending(&args.out, "mp4") {
        return Err(InputError::new(args.out.display(), "is not a name for a video", "end it in .mp4 or .gif").into());
    }
    let (file, task) = args.policy.load()?;
    let film = args.shot.take(&file, &Arc::new(task))?;
    files::write_with_backup(&args.out, &if is_gif { film.gif()? } else { film.mp4(&args.out)? })?;
    Ok(Filmed { video: args.out.clone(), frames: film.frames.len(), seconds: film.frames.len() as f64 * film.period })
}

/// Frames that have yet to be drawn.
pub(crate) struct Film {
    studio: Batch,
    /// Each with the seed of its look.
    frames: Vec<(SceneState, Option<u64>)>,
    period: f64,
    size: u16,
}

impl Shot {
    pub(crate) const USUAL: Self =
        Self { episodes: 3, seconds: 20, seed: 0, camera: None, size: 480, randomised: false };

    pub(crate) fn take(&self, file: &PolicyFile, task: &Arc<Task>) -> Result<Film> {
        let no_camera = || InputError::new(task.name(), "its scene has no camera", "add a <camera> to its MJCF file");
        let camera = self.camera.as_deref().or(task.spectator_camera()).ok_or_else(no_camera)?;
        let mut senses = task.observation_config().clone();
        (senses.kind, senses.cameras) = (Some(ObservationKind::Pixels), Some(vec![camera.to_owned()]));
        (senses.size, senses.frames, senses.depth) = (Some(self.size.into()), Some(1), Some(false));
        let studio = Batch::new(Arc::new(task.with_observation(&senses)?), 0, 0);

        let episodes =
            Plan { keep_trajectories: true, ..Plan::new(self.episodes.into(), self.seed) }.play(file, task)?;
        let stride = steps_per_frame(task);
        let period = stride as f64 * task.contract().control_period;
        let frames = episodes.iter().flat_map(|episode| &episode.trajectory).flat_map(|trajectory| {
            let look = self.randomised.then(|| trajectory.visual_seed());
            (0..).step_by(stride).map_while(move |step| Some((trajectory.scene_state(step)?, look)))
        });
        let most = (f64::from(self.seconds) / period).round().max(1.0) as usize;
        Ok(Film { studio, frames: frames.take(most).collect(), period, size: self.size })
    }
}

impl Film {
    /// A few frames at a time, as packed RGB.
    fn drawn(&self) -> impl Iterator<Item = Vec<u8>> {
        self.frames.chunks(FRAMES_AT_ONCE).map(|frames| {
            let mut images = Images::default();
            self.studio
                .render_states(&frames.iter().map(|(moment, look)| (moment, *look)).collect::<Vec<_>>(), &mut images);
            images.rgb.swap_remove(0)
        })
    }

    fn gif(&self) -> Result<Vec<u8>> {
        let mut encoder = gif::Encoder::new(Vec::new(), self.size, self.size, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        let delay = (self.period * 100.0).round() as u16;
        let quantised =
            |rgb: &[u8]| gif::Frame { delay, ..gif::Frame::from_rgb_speed(self.size, self.size, rgb, GIF_SPEED) };
        for pictures in self.drawn() {
            let frames: Vec<_> = pictures.par_chunks(3 * usize::from(self.size).pow(2)).map(quantised).collect();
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
        command.args([format!("{0}x{0}", self.size), "-framerate".to_owned(), self.period.recip().to_string()]);
        // Players want even sides and this colour format.
        command.args([
            "-i",
            "-",
            "-vf",
            "pad=ceil(iw/2)*2:ceil(ih/2)*2",
            "-pix_fmt",
            "yuv420p",
            "-movflags",
            "+faststart",
        ]);
        let mut ffmpeg =
            command.arg(video.path()).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map_err(|error| {
                failed(if error.kind() == ErrorKind::NotFound {
                    "needs ffmpeg".to_owned()
                } else {
                    format!("ffmpeg does not start: {error}")
                })
            })?;
        let input = ffmpeg.stdin.as_mut().expect("it was piped");
        let sent = self.drawn().try_for_each(|pictures| input.write_all(&pictures));
        let status = ffmpeg.wait()?;
        if sent.is_err() || !status.success() {
            return Err(failed(format!("ffmpeg ended with {status}")).into());
        }
        Ok(std::fs::read(video.path())?)
    }
}
