//! `saccade wrap`.

use std::path::PathBuf;

use saccade_contract::{Capabilities, PolicyFile};
use saccade_infer::Wrapped;
use saccade_support::{InputError, console, files};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An ONNX model from another trainer
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// What it observes and commands: a contract, or unitree_rl_lab's deploy.yaml (see docs/wrapping.md)
    #[arg(long, value_name = "FILE.toml|deploy.yaml")]
    contract: PathBuf,
    /// The policy file to write [default: MODEL.saccade.onnx]
    #[arg(short, long, value_name = "POLICY.onnx")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let output = args.output.clone().unwrap_or_else(|| args.model.with_extension("saccade.onnx"));
    if output.exists() && PolicyFile::load(&output).is_err() {
        let cause = "exists, and is not a policy file";
        return Err(InputError::new(output.display(), cause, "choose another name with -o").into());
    }
    let Wrapped { file, notes, .. } = saccade_infer::wrap(&args.model, &args.contract)?;
    files::write_with_backup(&output, file.bytes())?;

    notes.iter().for_each(|note| console::note(format_args!("note: {note}")));
    let contract = file.contract();
    let unsupplied =
        contract.observation.iter().filter(|term| !Capabilities::ALL.supplies(term)).map(|term| term.label());
    if let Some(terms) = unsupplied.reduce(|all, next| format!("{all}, {next}")) {
        console::note(format_args!("warning: no robot can supply {terms}, so only `saccade infer` can run it"));
    }
    let (observations, actions) = (contract.state_len(), contract.action_len());
    let object =
        serde_json::json!({ "policy": output.to_string_lossy(), "observations": observations, "actions": actions });
    console::answer(json, object, [format!("Wrote {}: {observations} numbers in, {actions} out.", output.display())])
}
