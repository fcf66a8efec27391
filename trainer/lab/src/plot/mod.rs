//! `saccade-lab plot`.

mod curves;
mod differences;
mod draw;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use saccade_learn::Algorithm;
use saccade_sim::ObservationKind;
use saccade_support::{InputError, files};
use serde::Serialize;

use self::curves::{Curve, Metric, XAxis};
use self::differences::RunConfig;
use self::draw::{Chart, Figure, Line};
use crate::escape::{csv_of, printable};
use crate::output::{check_extension, has_extension, say};
use crate::runs::{DEFAULT_ROOT, Evaluations, RunRecord, check_outside_runs};
use crate::statistics::{interquartile_mean, interval, mean};

const MAX_CHARTS: usize = 24;
/// Letters that fit across a chart.
const MAX_LEGEND: usize = 52;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run folders, or folders with runs anywhere below them
    #[arg(value_name = "DIR", default_value = DEFAULT_ROOT)]
    folders: Vec<PathBuf>,
    /// Only these tasks. Each has a chart of its own
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    task: Vec<String>,
    /// Only these algorithms
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    algo: Vec<Algorithm>,
    /// The x axis
    #[arg(short, long, value_enum, default_value = "steps")]
    x: XAxis,
    /// The y axis, and the table's metric
    #[arg(short, long, value_enum, default_value = "return")]
    y: Metric,
    /// Plot the evaluations in place of the training episodes
    #[arg(long)]
    evaluations: bool,
    /// The window of the moving average, in training episodes
    #[arg(short, long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    window: u32,
    /// Which runs share a line
    #[arg(long, value_enum, default_value = "algo")]
    group_by: Grouping,
    /// The image to write
    #[arg(short, long, value_name = "FILE.png|FILE.svg", default_value = "plot.png")]
    out: PathBuf,
    /// Also write the table of final scores
    #[arg(long, value_name = "FILE.csv")]
    table: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Grouping {
    /// Those of one algorithm that differ only in their seeds
    Algo,
    /// Those in one parent folder, however they differ
    Folder,
    /// None
    Run,
}

/// The runs of one line.
#[derive(Default)]
struct Group {
    curves: Vec<Curve>,
    /// From each run's last evaluation.
    finals: Vec<f64>,
}

#[derive(Serialize)]
struct FinalScores {
    task: String,
    label: String,
    runs: usize,
    mean: f64,
    iqm: f64,
    iqm_interval: Option<[f64; 2]>,
}

impl FinalScores {
    const HEADER: [&str; 7] = ["task", "label", "runs", "mean", "iqm", "iqm_low", "iqm_high"];

    fn cells(&self) -> Vec<String> {
        let ends = [0, 1].map(|side| self.iqm_interval.map(|ends| ends[side]));
        let values = [Some(self.mean), Some(self.iqm)].into_iter().chain(ends);
        let values = values.map(|value| value.map_or_else(String::new, |value| format!("{value:.2}")));
        [self.task.clone(), self.label.clone(), self.runs.to_string()].into_iter().chain(values).collect()
    }
}

#[derive(Serialize)]
pub(crate) struct PlotReport {
    picture: PathBuf,
    runs: usize,
    scores: Vec<FinalScores>,
}

impl PlotReport {
    fn rows(&self) -> Vec<Vec<String>> {
        let header = FinalScores::HEADER.map(str::to_owned).to_vec();
        [header].into_iter().chain(self.scores.iter().map(FinalScores::cells)).collect()
    }
}

impl Display for PlotReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in rows.iter().filter(|_| !self.scores.is_empty()) {
            let cell = |(column, text): (usize, &String)| {
                if column < 2 { format!("{text:0$}", width(column)) } else { format!("{text:>0$}", width(column)) }
            };
            writeln!(out, "{}", row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  "))?;
        }
        write!(out, "{} shows {} runs.", self.picture.display(), self.runs)
    }
}

pub(crate) fn run(args: &Args) -> Result<PlotReport> {
    check_flags(args)?;
    let tasks = gather(args)?;
    let labels: Vec<&String> = tasks.values().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>().into_iter().collect();
    let line = |(label, group): (&String, &Group)| Line {
        label: legend(label, group.curves.len()),
        colour: labels.partition_point(|other| *other < label),
        points: curves::band(&group.curves),
    };
    let charts =
        tasks.iter().map(|(task, groups)| Chart { title: task.clone(), lines: groups.iter().map(line).collect() });
    let figure = Figure { charts: charts.collect(), axes: [args.x.title(), args.y.title()] };
    files::write_with_backup(&args.out, &if has_extension(&args.out, "svg") { figure.svg()? } else { figure.png()? })?;

    let groups =
        || tasks.iter().flat_map(|(task, groups)| groups.iter().map(move |(label, group)| (task, label, group)));
    let scores = groups().filter(|(.., group)| !group.finals.is_empty()).map(|(task, label, Group { finals, .. })| {
        FinalScores {
            task: task.clone(),
            label: label.clone(),
            runs: finals.len(),
            mean: mean(finals.iter().copied()),
            iqm: interquartile_mean(finals),
            iqm_interval: interval(finals, interquartile_mean),
        }
    });
    let runs = groups().map(|(.., group)| group.curves.len()).sum();
    let report = PlotReport { picture: args.out.clone(), runs, scores: scores.collect() };
    if let Some(path) = &args.table {
        files::write_with_backup(path, &csv_of(report.rows())?)?;
    }
    Ok(report)
}

/// The table has the whole label.
fn legend(label: &str, runs: usize) -> String {
    let mut letters: Vec<char> = label.chars().collect();
    if letters.len() > MAX_LEGEND {
        letters.splice(MAX_LEGEND / 2..letters.len() - MAX_LEGEND / 2, ['…']);
    }
    letters.into_iter().collect::<String>() + &if runs > 1 { format!(" ({runs} runs)") } else { String::new() }
}

fn check_flags(args: &Args) -> Result<(), InputError> {
    check_extension(&args.out, "an image", &["png", "svg"])?;
    args.table.iter().try_for_each(|table| check_extension(table, "a table", &["csv"]))?;
    args.table.iter().try_for_each(|table| check_outside_runs(table))?;
    if args.evaluations && args.x == XAxis::Episodes {
        return Err(InputError::new("--evaluations", "are not counted in episodes", "use -x steps or -x time"));
    }
    let absent = args.folders.iter().find(|folder| !folder.is_dir());
    absent
        .map_or(Ok(()), |folder| Err(InputError::new(folder.display(), "is not a folder", "name one that holds runs")))
}

/// Each task's groups, by their labels.
fn gather(args: &Args) -> Result<BTreeMap<String, BTreeMap<String, Group>>, InputError> {
    let mut tasks: BTreeMap<_, BTreeMap<_, Group>> = BTreeMap::new();
    let runs = chosen_runs(args)?;
    let labels = match args.group_by {
        Grouping::Algo => labels_by_config(&runs)?,
        Grouping::Folder => runs.iter().map(|(run, _)| run.parent().unwrap_or(run).display().to_string()).collect(),
        Grouping::Run => runs.iter().map(|(run, _)| run.display().to_string()).collect(),
    };
    for ((run, record), label) in runs.iter().zip(labels) {
        let evaluations = Evaluations::read(run)?;
        let curve = if args.evaluations {
            Curve::of_evaluations(&evaluations, args.x, args.y)
        } else {
            Curve::of_training(run, args.x, args.y, args.window as usize)?
        };
        let Some(curve) = curve else {
            say!("{} does not have this metric, and is left out.", run.display());
            continue;
        };
        let groups = tasks.entry(printable(&record.task)).or_default();
        let group = groups.entry(printable(&label)).or_default();
        group.curves.push(curve);
        group.finals.extend(evaluations.all.last().and_then(|last| args.y.of_evaluation(last)));
    }
    let searched = args.folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ");
    let (cause, remedy) = match tasks.len() {
        0 => ("holds no run with this metric".to_owned(), "check the folder, --task, --algo and -y"),
        1..=MAX_CHARTS => return Ok(tasks),
        count => (format!("holds {count} tasks, and the limit is {MAX_CHARTS}"), "choose with --task"),
    };
    Err(InputError::new(searched, cause, remedy))
}

/// Each run once, however many of the folders lead to it.
fn chosen_runs(args: &Args) -> Result<Vec<(PathBuf, RunRecord)>, InputError> {
    let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
    for folder in &args.folders {
        // A study's trials differ in their settings, so they count only where the study itself is named.
        let is_named = |run: &Path| run == folder || run.parent() == Some(folder);
        runs.extend(RunRecord::all_under(folder)?.into_iter().filter(|(run, record)| {
            (record.trial.is_none() || is_named(run))
                && (args.task.is_empty() || args.task.iter().any(|task| task.trim().eq_ignore_ascii_case(&record.task)))
                && (args.algo.is_empty() || args.algo.iter().any(|algorithm| algorithm.to_string() == record.algorithm))
                && seen.insert(run.canonicalize().unwrap_or_else(|_| run.clone()))
        }));
    }
    Ok(runs)
}

fn labels_by_config(runs: &[(PathBuf, RunRecord)]) -> Result<Vec<String>, InputError> {
    let all =
        runs.iter().map(|(run, record)| Ok((record, RunConfig::of(run)?))).collect::<Result<Vec<_>, InputError>>()?;
    let label = |(record, own): &(&RunRecord, RunConfig)| {
        let is_peer = |other: &RunRecord| {
            (&other.task, &other.algorithm, other.obs) == (&record.task, &record.algorithm, record.obs)
        };
        let peers: Vec<_> = all.iter().filter(|(other, _)| is_peer(other)).map(|(_, config)| config).collect();
        let mut parts = vec![record.algorithm.clone()];
        parts.extend((record.obs == ObservationKind::Pixels).then(|| "pixels".to_owned()));
        parts.extend(record.trial.map(|number| format!("trial {number}")));
        parts.extend(own.differences(&peers));
        parts.join(", ")
    };
    Ok(all.iter().map(label).collect())
}
