//! `saccade calibrate board`, and the flags that describe a board.

use std::path::PathBuf;

use saccade_calibrate::{Target, to_pdf};
use saccade_support::{InputError, files};

use super::{Report, pair};

#[derive(clap::Args)]
pub(super) struct Checkerboard {
    /// A plain checkerboard with this many inner corners [default: saccade's own board]
    #[arg(long, value_name = "COLUMNSxROWS", value_parser = corners)]
    board: Option<[u32; 2]>,
    /// The side of its squares
    #[arg(long, value_name = "MM", default_value = "25", requires = "board", value_parser = millimetres)]
    square_mm: f64,
}

impl Checkerboard {
    pub(super) fn target(&self) -> Option<Target> {
        self.board.map(|corners| Target::checkerboard(corners, self.square_mm / 1e3))
    }
}

fn corners(text: &str) -> Result<[u32; 2], &'static str> {
    let counts = pair(text).ok().filter(|counts| counts.iter().all(|count| (3..=30).contains(count)));
    counts.ok_or("give the inner corners across and down, each from 3 to 30, such as 9x6")
}

fn millimetres(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|side| (1.0..=1000.0).contains(side)).ok_or("give a number from 1 to 1000, such as 24.5")
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write
    #[arg(short, long, value_name = "FILE.pdf", default_value = "board.pdf")]
    out: PathBuf,
    #[command(flatten)]
    checkerboard: Checkerboard,
}

pub(super) fn run(Args { out, checkerboard }: &Args) -> anyhow::Result<Report> {
    if !out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("pdf")) {
        return Err(InputError::new(out.display(), "is not a PDF's name", "end the name with .pdf").into());
    }
    let pdf = to_pdf(checkerboard.target());
    let pdf = pdf.map_err(|cause| InputError::new("--board", cause, "use fewer or smaller squares"))?;
    files::write_with_backup(out, &pdf)?;
    let lines = vec![format!("Wrote {}. Print it at 100%, on A4 or US Letter, and check its size.", out.display())];
    Ok(Report { object: serde_json::json!({ "file": out.to_string_lossy() }), lines })
}
