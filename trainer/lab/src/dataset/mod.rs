//! `saccade-lab dataset`: episodes for other trainers.

mod lerobot;
mod sources;
mod statistics;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use saccade_support::{InputError, files};
use serde_json::json;

use self::lerobot::Writer;
use crate::output::{Summary, has_extension};
use crate::room::RoomArgs;
use crate::task_choice::Meshes;

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Write recordings, or simulated episodes of a policy, as a dataset.
    #[command(after_help = "Example: saccade-lab dataset export run.rrd --format lerobot -o dataset")]
    Export(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Recordings of one robot, or one policy: a file, a run folder or a shipped name
    #[arg(value_name = "FILE.rrd|POLICY", required = true)]
    sources: Vec<PathBuf>,
    /// The dataset's format
    #[arg(long, value_enum)]
    format: Format,
    /// A new folder for it
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// For a policy: also write the episodes that failed
    #[arg(long, conflicts_with = "only_successes")]
    with_failures: bool,
    /// For recordings: leave out the episodes that are not known to have succeeded
    #[arg(long)]
    only_successes: bool,
    /// The task in words, which LeRobot keeps with every frame [default: the description of the policy's task]
    #[arg(long, value_name = "TEXT")]
    single_task: Option<String>,
    /// For a policy: how many episodes to play
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    episodes: u16,
    /// For a policy: chooses the episodes
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    room: RoomArgs,
    #[command(flatten)]
    meshes: Meshes,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// LeRobotDataset v3.0
    Lerobot,
}

pub(crate) fn run(Action::Export(args @ Args { format: Format::Lerobot, out, .. }): &Action) -> Result<Summary> {
    if out.exists() && out.read_dir().map_or(true, |mut entries| entries.next().is_some()) {
        bail!(InputError::new(out.display(), "exists already, and is not an empty folder", "name a new folder"));
    }
    // It gets its name only once it is whole.
    let unwritable =
        |error| InputError::new(out.display(), format!("cannot be made: {error}"), "name a folder that you can write");
    let parent = files::folder_of(out);
    let draft = std::fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".dataset-").tempdir_in(parent))
        .map_err(unwritable)?;
    let mut writer = Writer::new(draft.path().join("dataset"));
    match &args.sources[..] {
        [policy] if !has_extension(policy, "rrd") => sources::simulate(policy, args, &mut writer)?,
        recordings => recordings.iter().try_for_each(|path| sources::read(path, args, &mut writer))?,
    }
    let (episodes, frames) = (writer.episodes(), writer.frames());
    if episodes == 0 {
        bail!(InputError::new(
            args.sources[0].display(),
            "gives no episode to write",
            "run more episodes, or keep those that failed"
        ));
    }
    writer.finish().with_context(|| format!("{} cannot be written", out.display()))?;
    std::fs::rename(draft.path().join("dataset"), out).map_err(unwritable)?;
    let text = format!("{} holds {episodes} episodes, with {frames} frames.", out.display());
    Ok(Summary { json: json!({ "dataset": out.to_string_lossy(), "episodes": episodes, "frames": frames }), text })
}
