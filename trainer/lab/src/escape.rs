//! Escapes users' text for CSV files and plots, and redacts passwords in messages.

use anyhow::Result;

/// The text without the password of any URL in it.
pub(crate) fn redact_passwords(text: &str) -> String {
    let redacted = |address: &str| {
        let word = address.split_whitespace().next().unwrap_or_default();
        match (word.find(':'), word.rfind('@')) {
            (Some(colon), Some(at)) if colon < at => format!("{}:***{}", &address[..colon], &address[at..]),
            _ => address.to_owned(),
        }
    };
    let mut parts = text.split("://");
    parts.next().map(str::to_owned).into_iter().chain(parts.map(redacted)).collect::<Vec<_>>().join("://")
}

/// A CSV cell that no spreadsheet evaluates as a formula.
fn escape_cell(text: &str) -> String {
    if text.parse().is_ok_and(f64::is_finite) {
        return text.to_owned();
    }
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '"');
        format!("{}{part}", if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" })
    };
    // A spreadsheet that expects semicolons or tabs ignores later columns' quotes, and starts a cell after each of
    // these.
    text.split_inclusive([';', '\t', '\r', '\n']).map(defuse).collect()
}

/// Rows as a CSV file.
pub(crate) fn csv_of(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| table.write_record(row.iter().map(|cell| escape_cell(cell))))?;
    Ok(table.into_inner()?)
}

/// Text with a space for each character that a terminal, or a parser of XML or YAML, would act on.
pub(crate) fn printable(text: &str) -> String {
    text.replace(saccade_support::escape::is_unprintable, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_urls_password_is_hidden() {
        assert_eq!(redact_passwords("at mysql://ann:p@ss:w/rd@db:3306/x now"), "at mysql://ann:***@db:3306/x now");
        assert_eq!(redact_passwords("a:b@c http://db:80/x"), "a:b@c http://db:80/x");
    }

    #[test]
    fn text_in_a_table_is_never_a_formula() {
        for (text, cell) in [
            ("=1+1", "\"'=1+1\""),
            ("-2.5", "-2.5"),
            ("-inf", "\"'-inf\""),
            ("a,=b;c", "\"a,=b;c\""),
            ("a;@b\n +c", "\"a;'@b\n' +c\""),
            ("a;\"=b", "\"a;'\"\"=b\""),
        ] {
            assert_eq!(String::from_utf8(csv_of([vec![text.to_owned()]]).unwrap()).unwrap(), format!("{cell}\n"));
        }
    }

    #[test]
    fn printable_text_has_no_line_break_of_any_kind() {
        assert_eq!(printable("a\r\nb\u{85}c\u{2028}é\u{1b}"), "a  b c é ");
    }
}
