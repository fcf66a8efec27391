use std::fmt::Display;

use crate::escape;

/// Something a user supplied cannot be used. The programs exit with status 2 on it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {cause}\n  remedy: {remedy}")]
pub struct InputError {
    subject: String,
    cause: String,
    remedy: String,
}

impl InputError {
    /// `subject` names the file, flag or device at fault.
    pub fn new(subject: impl Display, cause: impl Display, remedy: impl Display) -> Self {
        Self { subject: sanitised(subject), cause: sanitised(cause), remedy: sanitised(remedy) }
    }

    /// The same fault, with another remedy.
    pub fn with_remedy(&self, remedy: impl Display) -> Self {
        Self { remedy: sanitised(remedy), ..self.clone() }
    }

    /// What is at fault and why, without the remedy.
    pub fn problem(&self) -> String {
        format!("{}: {}", self.subject, self.cause)
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }
}

/// A message quotes the user's file, which may hold megabytes on one line, or a terminal's escape sequences.
fn sanitised(text: impl Display) -> String {
    const KEPT_AT_EACH_END: usize = 1000;
    let mut letters: Vec<char> = escape::lines(text).chars().collect();
    if letters.len() > 2 * KEPT_AT_EACH_END {
        letters.splice(KEPT_AT_EACH_END..letters.len() - KEPT_AT_EACH_END, " … ".chars());
    }
    letters.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_short_and_has_no_escape_sequence() {
        let message = InputError::new("a\u{1b}[2J.toml", format!("`{}` is unknown", "é".repeat(9000)), "").to_string();
        assert!(message.starts_with("a\u{fffd}[2J.toml: `éé") && message.contains("é` is unknown"), "{message}");
        assert!(message.chars().count() < 2100);
    }
}
