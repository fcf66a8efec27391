//! A program's arguments, output and prompts. Results go to standard output, and everything else to standard error.
//!
//! All that is printed is escaped, and a closed pipe, at which `println!` would panic, is no error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;
use clap::{CommandFactory, Parser};
use serde::Serialize;
use serde_json::json;

use crate::{InputError, escape, files};

/// The exit status for bad usage or input.
const BAD_INPUT: u8 = 2;
/// The exit status for a failure that has none of its own.
pub const FAILED: u8 = 1;

const MAX_LINE_BYTES: usize = 200;
/// The remedy for a question that was not answered with yes.
pub const TYPE_YES: &str = "type yes, or add --yes";

/// Parses the command line, or exits as clap does.
pub fn parse_args<Cli: Parser>() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        // clap quotes an argument unescaped, and it may be any file's name.
        if error.use_stderr() && std::env::args_os().any(|word| word.to_string_lossy().contains(char::is_control)) {
            note(error.to_string().trim_end());
            std::process::exit(BAD_INPUT.into());
        }
        error.exit()
    })
}

/// Prints a shell's completion script for `Cli`.
pub fn print_completions<Cli: CommandFactory>(shell: clap_complete::Shell, json: bool) -> anyhow::Result<()> {
    let (mut script, name) = (Vec::new(), Cli::command().get_name().to_owned());
    clap_complete::generate(shell, &mut Cli::command(), &name, &mut script);
    // clap_complete 4.6 spells a name with a hyphen in two ways for bash, which then completes no flag.
    let script = String::from_utf8_lossy(&script).replace(&name.replace('-', "__subcmd__"), &name.replace('-', "__"));
    answer(json, json!({ "script": script }), script.split('\n'))
}

/// Prints the error that ends a command, with `--json` as an object too. Gives the exit status.
pub fn report_error(error: &anyhow::Error, json: bool) -> u8 {
    // Unlike `{:?}`, this never adds a backtrace.
    let message = format!("{error:#}");
    note(format_args!("error: {message}"));
    if json {
        print_json(json!({ "error": message })).ok();
    }
    if error.is::<InputError>() { BAD_INPUT } else { FAILED }
}

/// Names each backup that has been made since the last call.
pub fn report_backups() {
    files::take_backups().into_iter().for_each(note);
}

/// Prints a message on standard error.
pub fn note(message: impl Display) {
    io::stderr().write_all(format!("{}\n", escape::message(message)).as_bytes()).ok();
}

/// Prints a request that a line of standard input will answer. Its mark tells a script when to send one.
pub fn prompt(request: impl Display) {
    note(format_args!("> {request}"));
}

/// Prints a command's result: `object` with `--json`, and otherwise `lines`.
pub fn answer(json: bool, object: impl Serialize, lines: impl IntoIterator<Item: Display>) -> anyhow::Result<()> {
    if json { print_json(object) } else { print(&lines.into_iter().map(escape::line).collect::<Vec<_>>().join("\n")) }
}

/// Prints one line of JSON on standard output.
pub fn print_json(object: impl Serialize) -> anyhow::Result<()> {
    print(&escape::json(&serde_json::to_string(&object)?))
}

/// A reader that has left is no error; a full disk is.
fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("standard output cannot be written"),
    }
}

/// None if standard input has ended, or cannot be read. It reads no further than the line, as what follows may be
/// key presses for another reader.
pub fn read_line() -> Option<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while line.last() != Some(&b'\n') && line.len() < MAX_LINE_BYTES {
        match rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut byte)) {
            Ok(1) => line.extend(byte),
            _ => break,
        }
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

/// Prints `request`, and returns whether the next line of standard input says yes.
pub fn ask_yes(request: impl Display) -> bool {
    prompt(request);
    read_line().is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes"))
}

/// Asks for a yes. `otherwise` says what is so without one.
pub fn confirm(request: impl Display, subject: &str, otherwise: &str) -> Result<(), InputError> {
    if ask_yes(request) {
        return Ok(());
    }
    Err(InputError::new(subject, format!("was not confirmed, so {otherwise}"), TYPE_YES))
}
