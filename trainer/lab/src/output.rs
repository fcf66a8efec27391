//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

/// A command's result, for people as its `Display` and for programs as JSON.
pub(crate) trait Report: Serialize + Display {
    fn print(&self, json: bool) -> Result<()> {
        let text = if json { serde_json::to_string(self)? } else { self.to_string() };
        match writeln!(std::io::stdout(), "{text}") {
            // The reader, such as `head`, has all it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

impl<T: Serialize + Display> Report for T {}

/// A child process has failed, and has said why on standard error.
#[derive(Debug, thiserror::Error)]
#[error("a child process ended with status {status}")]
pub(crate) struct AlreadyReported {
    pub(crate) status: u8,
    /// What `--json` still owes its reader. None if a result has been printed.
    pub(crate) answer: Option<serde_json::Value>,
}

/// `eprintln!`, except that a closed terminal does not end a training run.
macro_rules! say {
    ($($format:tt)+) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)+)));
    }};
}
pub(crate) use say;

/// A path or other text as one word of a shell command that the user can paste.
pub(crate) fn quoted(text: impl Display) -> String {
    let text = text.to_string();
    let plain = !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "/._-+".contains(letter));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The text without the password of any URL in it.
pub(crate) fn without_secrets(text: &str) -> String {
    let hidden = |address: &str| {
        let word = address.split_whitespace().next().unwrap_or_default();
        match (word.find(':'), word.rfind('@')) {
            (Some(colon), Some(at)) if colon < at => format!("{}:***{}", &address[..colon], &address[at..]),
            _ => address.to_owned(),
        }
    };
    let mut parts = text.split("://");
    parts.next().map(str::to_owned).into_iter().chain(parts.map(hidden)).collect::<Vec<_>>().join("://")
}

/// Text as a cell of a CSV file, which no spreadsheet takes for a formula.
fn inert_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// Rows as a CSV file.
pub(crate) fn csv_of(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    // Quoted, so that text stays in its cell where spreadsheets split at semicolons.
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| table.write_record(row.iter().map(|cell| inert_cell(cell))))?;
    Ok(table.into_inner()?)
}

/// Text on one line, with nothing that a terminal or an XML reader would act on.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Whether a file's name ends in this, in either case.
pub(crate) fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_urls_password_is_hidden() {
        assert_eq!(without_secrets("at mysql://ann:p@ss:w/rd@db:3306/x now"), "at mysql://ann:***@db:3306/x now");
        assert_eq!(without_secrets("a:b@c http://db:80/x"), "a:b@c http://db:80/x");
    }

    #[test]
    fn text_in_a_table_is_never_a_formula() {
        let row = ["=1+1", "-2.5", "a;@b"].map(str::to_owned).to_vec();
        assert_eq!(csv_of([row]).unwrap(), b"\"'=1+1\",-2.5,\"a;@b\"\n");
    }

    #[test]
    fn a_shell_reads_quoted_text_back_unchanged() {
        for text in ["runs/1", "my runs/it's $HOME; `date`", "", "é*"] {
            let printed =
                std::process::Command::new("sh").arg("-c").arg(format!("printf %s {}", quoted(text))).output();
            assert_eq!(printed.unwrap().stdout, text.as_bytes());
        }
    }
}
