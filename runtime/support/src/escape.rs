//! Escapes users' text for a terminal, for JSON, and for a shell command to paste.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::Path;

use shell_quote::{Bash, Quote};

/// Text on one line, with no control characters.
pub fn line(text: impl Display) -> String {
    text.to_string().replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}")
}

/// As [`line()`], for each of its lines.
pub fn lines(text: impl Display) -> String {
    text.to_string().split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// As [`lines`], with those after the first indented, so that none passes for a message of its own.
pub fn message(text: impl Display) -> String {
    lines(text).replace("\n  ", "\n").replace('\n', "\n  ")
}

/// Whether a terminal, or a parser of XML or YAML, would reject a character or take it for a line break.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control() || "\u{2028}\u{2029}\u{fffe}\u{ffff}".contains(letter)
}

/// The same one-line JSON with every unprintable character escaped, which makes it valid YAML too.
pub fn json(text: &str) -> String {
    let escaped =
        |letter| if is_unprintable(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.to_string() };
    text.chars().map(escaped).collect()
}

/// Text as one word of a shell command.
pub fn shell_word(text: impl AsRef<OsStr>) -> String {
    // Every shell reads POSIX quotes, but they have no escapes for what cannot be shown or copied. Bash's `$'…'` has.
    let is_invisible = |letter: char| letter.is_control() || (letter.is_whitespace() && letter != ' ');
    let printable = text.as_ref().to_str().filter(|text| !text.contains(is_invisible));
    printable.and_then(|text| shlex::try_quote(text).ok()).map_or_else(|| Bash::quote(text.as_ref()), String::from)
}

/// As [`shell_word`], for a path, which the command must not take for a flag.
pub fn shell_path(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    if path.to_string_lossy().starts_with('-') { shell_word(Path::new(".").join(path)) } else { shell_word(path) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    const ODD: &str = "é \"a\" <b>\u{1b}[2J\u{9b}\r\nok: armed";

    #[test]
    fn a_name_has_no_escape_sequence_and_starts_no_line() {
        assert_eq!(line(ODD), "é \"a\" <b>\u{fffd}[2J\u{fffd}\u{fffd}\u{fffd}ok: armed");
        let printed = message(format_args!("{ODD}\n  remedy: none"));
        assert_eq!(printed, "é \"a\" <b>\u{fffd}[2J\u{fffd}\u{fffd}\n  ok: armed\n  remedy: none");
    }

    #[test]
    fn json_keeps_a_name_whole_without_a_control_character() {
        let object = serde_json::json!({ ODD: [ODD] });
        let text = json(&object.to_string());
        assert!(!text.contains(char::is_control), "{text:?}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), object);
    }

    #[test]
    fn a_shell_reads_a_path_back_unchanged() {
        let odd = ["my arms/it's $(echo a); `echo b` = \\ \"é\" <b> *", "~", "", "it's\u{a0}$(echo a)", ODD];
        for path in odd.map(str::as_bytes).into_iter().chain([&b"caf\xe9"[..]]) {
            let word = shell_path(Path::new(OsStr::from_bytes(path)));
            assert_eq!(line(&word), word);
            let printed = Command::new("bash").arg("-c").arg(format!("printf %s {word}")).output().unwrap();
            assert_eq!(printed.stdout, path, "{word}");
        }
        assert_eq!(["a/-b.json", "-a", "-a b"].map(shell_path), ["a/-b.json", "./-a", "'./-a b'"]);
    }
}
