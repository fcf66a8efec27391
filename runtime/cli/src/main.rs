//! Runs a trained policy on a robot.

mod board;
mod calibrate;
mod check;
mod checklist;
mod clear;
mod devices;
mod draft;
mod guardian;
mod infer;
mod inspect;
mod port;
mod provision;
mod replay;
mod run;
mod setup;
mod streams;
mod wrap;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use saccade_support::console::{self, FAILED};
use saccade_support::process;

const DONE: u8 = 0;
const STOPPED_FOR_SAFETY: u8 = 3;

/// Runs a trained policy on a robot.
#[derive(Parser)]
#[command(
    version,
    after_help = "Example: saccade run policy.onnx --robot robot.toml\n\n\
                  Exit status: 0 done, 2 bad usage or input, 3 refused or stopped for safety, 1 anything else."
)]
struct Cli {
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// Only `run`, `setup`, `calibrate pose` and `calibrate dynamics` ever move the robot.
#[derive(Subcommand)]
enum Command {
    /// Go from a plugged-in arm to a robot file that is ready to arm, step by step.
    #[command(after_help = "Example: saccade setup")]
    Setup(setup::Args),
    /// List cameras and serial ports, and write a robot file to start from.
    #[command(after_help = "Example: saccade devices --write robot.toml --policy policy.onnx")]
    Devices(devices::Args),
    /// Measure the robot's lenses, joints, camera poses, servos and delays.
    #[command(subcommand, after_help = "Example: saccade calibrate joints --robot robot.toml")]
    Calibrate(calibrate::Command),
    /// Store the robot file's servos and hard limits on the board.
    #[command(after_help = "Example: saccade provision --robot robot.toml")]
    Provision(provision::Args),
    /// Check the servos, cameras, link and policy, without moving anything.
    #[command(after_help = "Example: saccade check policy.onnx --robot robot.toml")]
    Check(check::Args),
    /// Arm the robot and let a policy drive it, until a limit is reached or you stop it.
    #[command(after_help = "Example: saccade run policy.onnx --robot robot.toml --step --record run.rrd")]
    Run(run::Args),
    /// Show the board's recent events, and release a latched fault or emergency stop.
    #[command(after_help = "Example: saccade clear --robot robot.toml")]
    Clear(clear::Args),
    /// Summarise a policy or a recording.
    #[command(after_help = "Example: saccade inspect run.rrd")]
    Inspect(inspect::Args),
    /// Feed a recording through a policy, and show where the actions differ.
    #[command(after_help = "Example: saccade replay run.rrd --policy policy.onnx")]
    Replay(replay::Args),
    /// Attach a contract to an ONNX model from another trainer.
    #[command(after_help = "Example: saccade wrap model.onnx --contract contract.toml")]
    Wrap(wrap::Args),
    /// Run a policy on observations from a file.
    #[command(after_help = "Example: saccade infer policy.onnx observations.csv")]
    Infer(infer::Args),
    /// Print a shell's completions.
    #[command(after_help = "Example: saccade completions bash")]
    Completions { shell: clap_complete::Shell },
}

/// The controller would not do what was asked, or did not answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

fn main() -> ExitCode {
    if let Some(status) = guardian::run() {
        return status;
    }
    let Cli { json, command } = console::parse_args();
    process::survive_size_limit();
    let status = match command {
        Command::Run(args) => run::run(&args, json),
        Command::Check(args) => check::run(&args, json),
        Command::Setup(args) => setup::run(&args, json),
        Command::Devices(args) => devices::run(&args, json).map(|()| DONE),
        Command::Calibrate(command) => calibrate::run(&command, json).map(|()| DONE),
        Command::Provision(args) => provision::run(&args, json).map(|()| DONE),
        Command::Clear(args) => clear::run(&args, json).map(|()| DONE),
        Command::Inspect(args) => inspect::run(&args, json).map(|()| DONE),
        Command::Replay(args) => replay::run(&args, json).map(|()| DONE),
        Command::Wrap(args) => wrap::run(&args, json).map(|()| DONE),
        Command::Infer(args) => infer::run(&args, json).map(|()| DONE),
        Command::Completions { shell } => console::print_completions::<Cli>(shell, json).map(|()| DONE),
    };
    console::report_backups();
    ExitCode::from(status.unwrap_or_else(|error| match console::report_error(&error, json) {
        FAILED if error.is::<Refused>() => STOPPED_FOR_SAFETY,
        status => status,
    }))
}
