//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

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

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_shell_reads_quoted_text_back_unchanged() {
        for text in ["runs/1", "my runs/it's $HOME; `date`", "", "é*"] {
            let printed =
                std::process::Command::new("sh").arg("-c").arg(format!("printf %s {}", quoted(text))).output();
            assert_eq!(printed.unwrap().stdout, text.as_bytes());
        }
    }
}
