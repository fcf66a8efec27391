//! `saccade-lab export`.

use std::path::PathBuf;

use anyhow::Result;
use saccade_learn::Agent;
use saccade_support::{InputError, files};
use serde_json::json;

use crate::output::{Summary, has_extension};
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
    if !has_extension(output, "onnx") {
        return Err(InputError::new(output.display(), "is not the name of a policy file", "end it in .onnx").into());
    }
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
