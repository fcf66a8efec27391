//! `saccade-lab hub`: policies on the Hugging Face Hub.

mod card;
mod client;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use saccade_contract::PolicyFile;
use saccade_support::{InputError, files};
use serde_json::json;

use self::client::{RepoId, Repository};
use crate::episodes::Plan;
use crate::eval::Scores;
use crate::output::{Report, Summary, has_extension, say};
use crate::runs::PolicyChoice;
use crate::task_choice::task_for;
use crate::video::VideoOptions;

const POLICY: &str = "policy.onnx";
const VIDEO: &str = "replay.mp4";

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Fetch a policy.
    #[command(after_help = "Example: saccade-lab hub pull OWNER/so101-lift")]
    Pull(Pull),
    /// Evaluate a policy, and upload it with a card and a video. The token comes from HF_TOKEN or `hf auth login`.
    #[command(after_help = "Example: saccade-lab hub push runs/mine --repo OWNER/so101-lift")]
    Push(Push),
}

#[derive(clap::Args)]
pub(crate) struct Pull {
    /// The repository
    #[arg(value_name = "OWNER/NAME")]
    repo: RepoId,
    /// Another of its files, such as README.md
    #[arg(long, value_name = "NAME", default_value = POLICY)]
    file: String,
    /// A branch, tag or commit
    #[arg(long, default_value = "main")]
    revision: String,
    /// The file to write [default: NAME.onnx, or the other file's own name]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists, and keep it under a numbered name
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Push {
    #[command(flatten)]
    policy: PolicyChoice,
    /// The repository, which is created if need be
    #[arg(long, value_name = "OWNER/NAME")]
    repo: RepoId,
    /// Create it as a private one, and refuse a public one [default: only for a policy that carries a photo]
    #[arg(long)]
    private: bool,
    /// Publish even a policy that carries a photo
    #[arg(long, conflicts_with = "private")]
    public: bool,
    /// The licence for the card, such as mit
    #[arg(long, value_name = "ID")]
    license: Option<String>,
    /// The commit's message
    #[arg(short, long, default_value = "Upload a policy")]
    message: String,
    /// Episodes behind the card's score
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    episodes: u16,
    /// Leave out the video
    #[arg(long)]
    no_video: bool,
}

pub(crate) fn run(action: &Action, json: bool) -> Result<()> {
    match action {
        Action::Pull(args) => pull(args)?.print(json),
        Action::Push(args) => push(args)?.print(json),
    }
}

fn pull(args: &Pull) -> Result<Summary> {
    let own_name = || Path::new(&args.file).file_name().unwrap_or_default().into();
    let default = || if args.file == POLICY { format!("{}.onnx", args.repo.name).into() } else { own_name() };
    let file: PathBuf = args.out.clone().unwrap_or_else(default);
    if file.exists() && !args.force {
        bail!(InputError::new(file.display(), "already exists", "add --force, or choose another with --out"));
    }
    let downloaded = Repository::new(&args.repo)?.download(&args.file, &args.revision)?;
    let bytes = downloaded.len();
    if args.file == POLICY {
        let origin = Path::new(&args.repo.to_string()).join(POLICY);
        files::write_with_backup(&file, PolicyFile::from_bytes(downloaded, &origin)?.bytes())?;
    } else {
        files::write_with_backup(&file, &downloaded)?;
        if has_extension(&file, "onnx") {
            say!("If it is another trainer's model, `saccade wrap` makes a policy file of it.");
        }
    }
    let file = file.to_string_lossy();
    Ok(Summary { json: json!({ "file": file, "bytes": bytes }), text: format!("Wrote {file}, {bytes} bytes.") })
}

fn push(args: &Push) -> Result<Summary> {
    let (file, task) = args.policy.load()?;
    let (task, repository) = (Arc::new(task), Repository::new(&args.repo)?);
    let scores = Scores::of(&Plan::new(args.episodes.into(), 0).play(&file, &task)?, &file, &task);
    // The file carries its own task, whichever it is scored on.
    let guards_photo = !args.public && file.metadata().task.is_some() && task_for(&file, None)?.has_photos();
    if guards_photo && !args.private {
        say!("The policy carries a photo, so it goes only to a private repository. --public would publish it.");
    }
    let url = repository.create(args.private || guards_photo)?;
    let results = json!({
        "mean_reward": scores.mean_return,
        "std_reward": scores.std_return,
        "success_rate": scores.success_rate,
        "is_deterministic": true,
        "n_eval_episodes": scores.episodes,
    });
    let mut files = vec![
        (POLICY, file.bytes().to_vec()),
        ("README.md", card::card(&args.repo, &file, &scores, args.license.as_deref()).into_bytes()),
        ("results.json", format!("{results:#}\n").into_bytes()),
    ];
    if !args.no_video {
        let video = VideoOptions::DEFAULT.record(&file, &task).and_then(|video| video.mp4(VIDEO.as_ref()));
        let video = video.inspect_err(|error| say!("warning: there is no video: {error}"));
        files.extend(video.map(|bytes| (VIDEO, bytes)));
    }
    let names: Vec<_> = files.iter().map(|&(name, _)| name).collect();
    let commit = repository.commit(files, &args.message)?;
    let text = format!("{scores}\nUploaded {} to {url}", names.join(", "));
    Ok(Summary { json: json!({ "url": url, "commit": commit, "files": names, "scores": scores }), text })
}
