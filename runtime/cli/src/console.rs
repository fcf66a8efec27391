//! Printing that survives a closed pipe, where `println!` would panic, and asking. All that is printed is escaped.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::Context;
use saccade_support::{InputError, escape};
use serde::Serialize;

const MAX_LINE_BYTES: usize = 200;
/// The remedy for a question that was not answered with yes.
pub(crate) const TYPE_YES: &str = "type yes, or add --yes";

/// Prints a message on standard error.
pub(crate) fn note(message: impl Display) {
    io::stderr().write_all(format!("{}\n", escape::message(message)).as_bytes()).ok();
}

/// Prints a request that a line of standard input will answer. Its mark tells a script when to send one.
pub(crate) fn prompt(request: impl Display) {
    note(format_args!("> {request}"));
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

/// None if standard input has ended, or cannot be read. It reads no further than the line, as what follows may be
/// keys for a tour.
pub(crate) fn read_line() -> Option<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while line.last() != Some(&b'\n') && line.len() < MAX_LINE_BYTES {
        match rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut byte)) {
            Ok(1) => line.extend(byte),
            _ => break,
        }
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

pub(crate) fn is_confirmed() -> bool {
    read_line().is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes"))
}

/// Reads a yes. `otherwise` says what is so without one.
pub(crate) fn confirm(subject: &str, otherwise: &str) -> Result<(), InputError> {
    if is_confirmed() {
        return Ok(());
    }
    Err(InputError::new(subject, format!("was not confirmed, so {otherwise}"), TYPE_YES))
}
