//! `saccade-lab export`.

use std::path::PathBuf;

use anyhow::Result;
use saccade_learn::Agent;
use saccade_support::files;
use serde_json::json;

use crate::output::{Summary, check_extension};
use crate::runs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run folder
    run_dir: PathBuf,
    /// The policy file to write
    #[arg(short, long, value_name = "POLICY.onnx")]
    output: PathBuf,
}

pub(crate) fn run(Args { run_dir, output }: &Args) -> Result<Summary> {
    // Which also keeps a slip of the keyboard from overwriting the checkpoint.
    check_extension(output, "a policy file", &["onnx"])?;
    // A run that was killed may be given its own policy.
    let folder = std::path::absolute(output)?.with_file_name("");
    if output.is_symlink() || folder.canonicalize().ok() != run_dir.canonicalize().ok() {
        runs::check_outside_runs(output)?;
    }
    let export = Agent::load(&runs::checkpoint_in(run_dir))?.export(output)?;
    files::write_with_backup(output, export.file.bytes())?;
    let (policy, error) = (output.to_string_lossy(), export.max_abs_error);
    let text = format!("Wrote {policy}. ONNX Runtime agrees with the trainer to {error:.1e}.");
    Ok(Summary { json: json!({ "policy": policy, "max_abs_error": error }), text })
}
