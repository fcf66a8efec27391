//! Trains, evaluates and exports robot policies in simulation.

mod bench;
mod bridge;
mod cluster;
mod dataset;
mod demo;
mod diagnose;
mod episodes;
mod escape;
mod eval;
mod export;
#[cfg(feature = "hub")]
mod hub;
mod interrupt;
mod output;
mod plot;
mod preview;
mod provenance;
mod real;
mod replay;
mod room;
mod runs;
mod shipped;
mod stages;
mod statistics;
mod study;
mod task_choice;
mod task_or_policy;
mod tasks;
mod train;
mod trial;
mod tune;
mod twin;
mod video;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use saccade_support::{console, process};

use crate::cluster::Cluster;
use crate::output::{AlreadyReported, Report};

/// It replaces libtorch's malloc too. With glibc's, tensors and small long-lived values fragment the heap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trains, evaluates and exports robot policies in simulation.
#[derive(Parser)]
#[command(version, after_help = "Example: saccade-lab train --task so101-lift --out runs/mine")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object. Progress still goes to standard error.
    #[arg(long, global = true)]
    json: bool,
    /// Threads for physics, rendering and networks [default: one for each core, or 1 under MPI]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Train, export and run a policy on a simulated robot, in under four minutes.
    #[command(after_help = "Example: saccade-lab demo --minutes 1")]
    Demo(demo::Args),
    /// Train a policy. The run folder ends up holding policy.onnx.
    #[command(after_help = "Example: saccade-lab train --task so101-lift --out runs/mine")]
    Train(Box<train::Args>),
    /// Evaluate a policy on new episodes of the training simulator.
    #[command(after_help = "Example: saccade-lab eval runs/mine --best")]
    Eval(eval::Args),
    /// Show trajectories from `eval --save` in Rerun.
    #[command(after_help = "Example: saccade-lab replay episodes.safetensors --envs 6")]
    Replay(replay::Args),
    /// Write a run's checkpoint as a policy file.
    #[command(after_help = "Example: saccade-lab export runs/mine -o policy.onnx")]
    Export(export::Args),
    /// Evaluate a policy in real time: the robot program drives a simulated robot over serial.
    #[command(after_help = "Example: saccade-lab trial runs/mine --record run.rrd")]
    Trial(trial::Args),
    /// Run a simulated robot behind a serial port and a camera stream, until stopped.
    #[command(after_help = "Example: saccade-lab twin --task so101-reach")]
    Twin(twin::Args),
    /// Rank the likely causes of a robot's failure, from its recording.
    #[command(after_help = "Example: saccade-lab diagnose run.rrd --picture run.png")]
    Diagnose(diagnose::Args),
    /// Write episodes for other trainers.
    #[command(subcommand, after_help = "Example: saccade-lab dataset export run.rrd --format lerobot -o dataset")]
    Dataset(dataset::Action),
    /// List the built-in tasks, check a task file, or start a new one.
    #[command(after_help = "Example: saccade-lab tasks check so101-lift")]
    Tasks(tasks::Args),
    /// Render a grid of a task's randomised camera images, exactly as its policy observes them.
    #[command(after_help = "Example: saccade-lab preview --task so101-lift --episodes 8")]
    Preview(preview::Args),
    /// Plot the learning curves of runs, and tabulate their final scores.
    #[command(after_help = "Example: saccade-lab plot runs -x time -o curves.svg")]
    Plot(plot::Args),
    /// Record a video of a policy in the training simulator, as MP4 or GIF.
    #[command(after_help = "Example: saccade-lab video runs/mine -o mine.gif")]
    Video(video::Args),
    /// Tune hyperparameters with Optuna.
    #[command(after_help = "Example: saccade-lab tune --task CartPole-v1 --algo ppo --steps 10000 --trials 20")]
    Tune(Box<tune::Args>),
    /// List the pretrained policies, or write one as a file.
    #[command(after_help = "Example: saccade-lab policies so101-lift -o lift.onnx")]
    Policies(shipped::Args),
    /// Fetch or share a policy on the Hugging Face Hub.
    #[cfg(feature = "hub")]
    #[command(subcommand, after_help = "Example: saccade-lab hub pull OWNER/so101-lift")]
    Hub(hub::Action),
    /// Install Optuna and the Weights & Biases client now, and not when they are first needed.
    #[command(after_help = "Example: saccade-lab bridge")]
    Bridge,
    /// Measure the speed of physics, rendering and training.
    #[command(after_help = "Example: saccade-lab bench --task so101-lift --seconds 3")]
    Bench(bench::Args),
    /// Print a shell's completions.
    #[command(after_help = "Example: saccade-lab completions bash")]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let cli: Cli = console::parse_args();
    let json = cli.json;
    let ended = run(cli);
    console::report_backups();
    let Err(error) = ended else { return ExitCode::SUCCESS };
    if let Some(AlreadyReported { status, answer }) = error.downcast_ref() {
        if let Some(answer) = answer.as_ref().filter(|_| json) {
            console::print_json(answer).ok();
        }
        return ExitCode::from(*status);
    }
    ExitCode::from(console::report_error(&error, json))
}

fn run(Cli { command, json, threads }: Cli) -> Result<()> {
    process::survive_size_limit();
    let threads = threads.map_or(usize::from(cluster::is_launched()), usize::from);
    // The calling thread is one of the pool, so handing out work never waits for a sleeping thread to wake.
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    match command {
        Command::Train(args) if !args.seeds.is_empty() => {
            Cluster::together(|cluster| train::run_seeds(&args, cluster))?.map_or(Ok(()), |runs| runs.print(json))
        }
        Command::Train(args) => {
            Cluster::together(|cluster| train::run(&args, cluster))?.map_or(Ok(()), |trained| trained.print(json))
        }
        Command::Eval(args) => eval::run(&args)?.print(json),
        Command::Replay(args) => replay::run(&args)?.print(json),
        Command::Export(args) => export::run(&args)?.print(json),
        Command::Trial(args) => {
            let outcome = trial::run(&args)?;
            outcome.print(json)?;
            outcome.exit_status()
        }
        Command::Demo(args) => {
            let demo = demo::run(&args)?;
            demo.print(json)?;
            demo.trial.map_or(Ok(()), |outcome| outcome.exit_status())
        }
        Command::Twin(args) => twin::run(&args, json),
        Command::Diagnose(args) => diagnose::run(&args)?.print(json),
        Command::Dataset(action) => dataset::run(&action)?.print(json),
        Command::Tasks(args) => tasks::run(&args, json),
        Command::Preview(args) => preview::run(&args)?.print(json),
        Command::Plot(args) => plot::run(&args)?.print(json),
        Command::Video(args) => video::run(&args)?.print(json),
        Command::Tune(args) => tune::run(&args)?.print(json),
        Command::Policies(args) => shipped::run(&args, json),
        #[cfg(feature = "hub")]
        Command::Hub(args) => hub::run(&args, json),
        Command::Bridge => bridge::run()?.print(json),
        Command::Bench(args) => bench::run(&args)?.print(json),
        Command::Completions { shell } => console::print_completions::<Cli>(shell, json),
    }
}
