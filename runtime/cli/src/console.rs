//! Printing that survives a closed pipe, where `println!` would panic, and asking. All that is printed is escaped.

use std::fmt::Display;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use anyhow::Context;
use saccade_contract::{InputError, escape};
use serde::Serialize;

/// Prints a message on standard error.
pub(crate) fn note(message: impl Display) {
    io::stderr().write_all(format!("{}\n", escape::message(message)).as_bytes()).ok();
}

/// Prints a command's result: `object` with `--json`, and otherwise `lines`.
pub(crate) fn answer(
    json: bool,
    object: impl Serialize,
    lines: impl IntoIterator<Item: Display>,
) -> anyhow::Result<()> {
    if json { print_json(object) } else { print(&lines.into_iter().map(escape::line).collect::<Vec<_>>().join("\n")) }
}

pub(crate) fn print_json(object: impl Serialize) -> anyhow::Result<()> {
    print(&escape::json(&serde_json::to_string(&object)?))
}

/// A reader that has left is no error; a full disk is.
fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("standard output cannot be written"),
    }
}

/// None if standard input has ended, or cannot be read.
pub(crate) fn read_line() -> Option<String> {
    let mut line = String::new();
    io::stdin().lock().take(100).read_line(&mut line).is_ok_and(|length| length > 0).then_some(line)
}

/// Reads a yes. `otherwise` says what is so without one.
pub(crate) fn confirm(subject: &str, otherwise: &str) -> Result<(), InputError> {
    if read_line().is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes")) {
        return Ok(());
    }
    Err(InputError::new(subject, format!("was not confirmed, so {otherwise}"), "type yes, or add --yes"))
}
