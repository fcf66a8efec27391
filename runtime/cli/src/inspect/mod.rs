//! `saccade inspect`.

mod policy;
mod recording;

use std::path::PathBuf;

use saccade_support::console;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A policy, or a recording
    #[arg(value_name = "POLICY.onnx|FILE.rrd")]
    file: PathBuf,
}

/// A label and a line about it.
type Row = (&'static str, String);

pub(crate) fn run(Args { file }: &Args, json: bool) -> anyhow::Result<()> {
    let is_recording = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rrd"));
    let (object, rows) = if is_recording { recording::summarise(file)? } else { policy::summarise(file)? };
    let line = |(index, (label, text)): (usize, &Row)| {
        let is_repeat = index > 0 && rows[index - 1].0 == *label;
        format!("{:<14}{text}", if is_repeat { "" } else { label })
    };
    console::answer(json, object, rows.iter().enumerate().map(line))
}
