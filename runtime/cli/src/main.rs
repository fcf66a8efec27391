//! Runs a trained policy on a robot.

mod calibrate;
mod cameras;
mod check;
mod clear;
mod console;
mod devices;
mod infer;
mod inspect;
mod marks;
mod port;
mod provision;
mod replay;
mod run;
mod wrap;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use saccade_contract::InputError;

const DONE: u8 = 0;
const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const STOPPED_FOR_SAFETY: u8 = 3;

/// Runs a trained policy on a robot.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 2 bad usage or input, 3 refused or stopped for safety, 1 anything else."
)]
struct Cli {
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// Only `run`, `calibrate pose` and `calibrate dynamics` ever move the robot.
#[derive(Subcommand)]
enum Command {
    /// List cameras and serial ports, and write a robot file to start from.
    Devices(devices::Args),
    /// Measure the robot's lenses, joints, camera poses, servos and delays.
    #[command(subcommand)]
    Calibrate(calibrate::Command),
    /// Store the robot file's servos and hard limits on the board.
    Provision(provision::Args),
    /// Check the servos, cameras, link and policy, without moving anything.
    Check(check::Args),
    /// Arm the robot and let a policy drive it, until a limit is reached or you stop it.
    Run(run::Args),
    /// Show the board's recent events, and release a latched fault or emergency stop.
    Clear(clear::Args),
    /// Summarise a policy or a recording.
    Inspect(inspect::Args),
    /// Feed a recording through a policy, and show where the actions differ.
    Replay(replay::Args),
    /// Attach a contract to an ONNX model from another trainer.
    Wrap(wrap::Args),
    /// Run a policy on observations from a file.
    Infer(infer::Args),
}

/// The controller would not do what was asked, or did not answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    let status = match command {
        Command::Run(args) => run::run(&args, json),
        Command::Check(args) => check::run(&args, json),
        Command::Devices(args) => devices::run(&args, json).map(|()| DONE),
        Command::Calibrate(command) => calibrate::run(&command, json).map(|()| DONE),
        Command::Provision(args) => provision::run(&args, json).map(|()| DONE),
        Command::Clear(args) => clear::run(&args, json).map(|()| DONE),
        Command::Inspect(args) => inspect::run(&args, json).map(|()| DONE),
        Command::Replay(args) => replay::run(&args, json).map(|()| DONE),
        Command::Wrap(args) => wrap::run(&args, json).map(|()| DONE),
        Command::Infer(args) => infer::run(&args, json).map(|()| DONE),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        // Unlike `{:?}`, this never adds a backtrace.
        let message = format!("{error:#}");
        console::note(format_args!("error: {message}"));
        if json {
            console::result(serde_json::json!({ "error": message })).ok();
        }
        match error {
            _ if error.is::<InputError>() => BAD_INPUT,
            _ if error.is::<Refused>() => STOPPED_FOR_SAFETY,
            _ => FAILED,
        }
    }))
}
