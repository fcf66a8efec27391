//! Printing that survives a closed pipe, where `println!` would panic, and asking.

use std::fmt::Display;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use anyhow::Context;
use saccade_contract::InputError;

/// Prints a line on standard error.
pub(crate) fn note(line: impl Display) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

/// Prints a command's result: `object` with `--json`, and otherwise `words`.
pub(crate) fn answer(json: bool, object: serde_json::Value, words: impl Display) -> anyhow::Result<()> {
    if json { result(object) } else { result(words) }.context("standard output cannot be written")
}

/// Prints a line on standard output. A reader that has left is no error; a full disk is.
pub(crate) fn result(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}").or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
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
