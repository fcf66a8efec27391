//! `saccade-lab replay`: saved episodes side by side in Rerun.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use saccade_learn::Trajectory;
use saccade_record::{Exhibit, Gallery, GalleryLayout, Pace, Venue};
use saccade_sim::Batch;
use saccade_support::InputError;
use serde::Serialize;

use crate::frames::glimpse;
use crate::view::{self, View};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file from `eval --save`
    #[arg(value_name = "FILE.safetensors")]
    trajectories: PathBuf,
    /// Show at most this many episodes, side by side
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=64))]
    envs: u32,
    /// Leave out this many episodes first
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: usize,
    /// Show at most this many frames of each [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// A viewer's address, or a file to write [default: a viewer on this machine]
    #[arg(long, value_name = view::FORMS, num_args = 0..=1, default_value = "", default_missing_value = "", hide_default_value = true)]
    view: View,
}

#[derive(Serialize)]
pub(crate) struct Shown {
    task: String,
    episodes: usize,
    /// Of the longest of them.
    frames: usize,
    recording: Option<PathBuf>,
}

impl Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} simulated episodes of {}, for up to {} frames", self.episodes, self.task, self.frames)?;
        match &self.recording {
            Some(recording) => write!(out, ". Open them:\n  {}", view::command_to_open(recording)),
            None => write!(out, ", are in the viewer."),
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<Shown> {
    let (task, all) = Trajectory::load_all(&args.trajectories)?;
    let episodes: Vec<&Trajectory> = all.iter().skip(args.skip).take(args.envs as usize).collect();
    if episodes.is_empty() {
        let cause = format!("holds only {} episodes", all.len());
        return Err(InputError::new(args.trajectories.display(), cause, "use a smaller --skip").into());
    }
    let longest = episodes.iter().map(|episode| episode.rewards().len() + 1).max().unwrap_or(0);
    let frames = longest.min(args.frames.map_or(usize::MAX, |frames| frames as usize));

    let mut layout = GalleryLayout::default();
    let names: Vec<String> = (args.skip..).take(episodes.len()).map(|number| format!("Episode {number}")).collect();
    layout.environments = names.iter().zip(&episodes).map(|(name, episode)| title(name, episode)).collect();
    (layout.cameras, layout.charts) = (task.contract().cameras.clone(), vec![("Reward".to_owned(), names)]);
    let venue = args.view.venue()?;
    let mut gallery = Gallery::open(&venue, layout, Pace::Wait)?;

    let studio = Batch::new(Arc::new(task), 0, 0);
    for frame in 0..frames {
        let mut exhibit = Exhibit::default();
        (exhibit.time, exhibit.steps) = (frame as f64 * studio.task().contract().control_period, frame as u64);
        let glimpse_of = |index: usize| {
            Some(glimpse(&studio, index, &episodes[index].scene_state(frame)?, episodes[index].visual_seed()))
        };
        exhibit.glimpses = (0..episodes.len()).filter_map(glimpse_of).collect();
        let reward = |episode: &&Trajectory| episode.rewards().get(frame).map_or(f64::NAN, |&reward| reward.into());
        exhibit.values = vec![(0, episodes.iter().map(reward).collect())];
        if !gallery.show(exhibit) {
            break;
        }
    }
    gallery.finish().map_err(|cause| anyhow!("the replay is incomplete: {cause}"))?;
    let recording = if let Venue::File(path) = venue { Some(path) } else { None };
    Ok(Shown { task: studio.task().name().to_owned(), episodes: episodes.len(), frames, recording })
}

fn title(name: &str, episode: &Trajectory) -> String {
    let verdict = episode.success().map_or("", |success| if success { ", success" } else { ", failure" });
    format!("{name}: return {:.0}{verdict}", episode.rewards().iter().sum::<f32>())
}
