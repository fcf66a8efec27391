//! `saccade-lab replay`: saved episodes side by side in Rerun.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use saccade_learn::{Episode, trajectories};
use saccade_record::{Backpressure, EnvViewer, ViewerFrame, ViewerLayout, ViewerTarget};
use saccade_sim::Batch;
use saccade_support::InputError;
use serde_json::json;

use crate::output::Summary;
use crate::view::{self, View, env_frame};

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

pub(crate) fn run(args: &Args) -> Result<Summary> {
    let (task, all) = trajectories::read(&args.trajectories)?;
    let episodes: Vec<&Episode> = all.iter().skip(args.skip).take(args.envs as usize).collect();
    if episodes.is_empty() {
        let cause = format!("holds only {} episodes", all.len());
        return Err(InputError::new(args.trajectories.display(), cause, "use a smaller --skip").into());
    }
    let longest = episodes.iter().map(|episode| episode.rewards().len() + 1).max().unwrap_or(0);
    let frames = longest.min(args.frames.map_or(usize::MAX, |frames| frames as usize));

    let names: Vec<String> = (args.skip..).take(episodes.len()).map(|number| format!("Episode {number}")).collect();
    let environments = names.iter().zip(&episodes).map(|(name, episode)| title(name, episode)).collect();
    let (cameras, charts) = (task.contract().cameras.clone(), vec![("Reward".to_owned(), names)]);
    let target = args.view.target()?;
    let mut viewer = EnvViewer::open(&target, ViewerLayout { environments, cameras, charts }, Backpressure::Block)?;

    let renderer = Batch::new(Arc::new(task), 0, 0);
    for frame in 0..frames {
        let time = frame as f64 * renderer.task().contract().control_period;
        let frame_of = |index: usize| {
            Some(env_frame(&renderer, index, &episodes[index].scene_state(frame)?, episodes[index].visual_seed()))
        };
        let envs = (0..episodes.len()).filter_map(frame_of).collect();
        let reward = |episode: &&Episode| episode.rewards().get(frame).map_or(f64::NAN, |&reward| reward.into());
        let values = vec![(0, episodes.iter().map(reward).collect())];
        if !viewer.log(ViewerFrame { time, steps: frame as u64, envs, values }) {
            break;
        }
    }
    viewer.finish().map_err(|cause| anyhow!("the replay is incomplete: {cause}"))?;
    let (task, count) = (renderer.task().name(), episodes.len());
    let recording = if let ViewerTarget::File(path) = &target { Some(path.to_string_lossy()) } else { None };
    let place = match &target {
        ViewerTarget::File(path) => format!(". Open them:\n  {}", view::command_to_open(path)),
        ViewerTarget::Viewer(_) => ", are in the viewer.".to_owned(),
    };
    let text = format!("{count} simulated episodes of {task}, for up to {frames} frames{place}");
    Ok(Summary { json: json!({ "task": task, "episodes": count, "frames": frames, "recording": recording }), text })
}

fn title(name: &str, episode: &Episode) -> String {
    let outcome = episode.success().map_or("", |success| if success { ", success" } else { ", failure" });
    format!("{name}: return {:.0}{outcome}", episode.rewards().iter().sum::<f32>())
}
