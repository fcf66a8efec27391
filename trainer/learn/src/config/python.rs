//! Reads the Python literals in RL Zoo's files. Nothing is ever evaluated: the only call that it knows is `dict`.

use toml::{Table, Value};

const MAX_DEPTH: usize = 16;

/// A dotted name becomes text, a tuple a list, and a key whose value is `None` is left out.
pub(super) fn parse(text: &str) -> Result<Value, String> {
    let mut reader = Reader { rest: text };
    let value = reader.value(0)?.ok_or("is None")?;
    if reader.rest.trim().is_empty() { Ok(value) } else { Err(reader.unexpected()) }
}

/// A finite one, with or without underscores.
pub(super) fn number(word: &str) -> Option<f64> {
    let starts_as_one = word.starts_with(|letter: char| letter.is_ascii_digit() || "+-.".contains(letter));
    word.replace('_', "").parse().ok().filter(|number: &f64| starts_as_one && number.is_finite())
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<Option<Value>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        }
        if let Some((_, close)) = [('[', ']'), ('(', ')')].into_iter().find(|&(open, _)| self.takes(open)) {
            let items = self.items(close, |reader| reader.value(depth + 1)?.ok_or("has None in a list".to_owned()))?;
            return Ok(Some(items.into()));
        }
        if self.takes('{') {
            return self.mapping([':', '}'], depth);
        }
        if let Some(text) = self.quoted() {
            return Ok(Some(text.into()));
        }
        let word = self.word()?;
        match (word, self.takes('(')) {
            ("dict", true) => self.mapping(['=', ')'], depth),
            (_, true) => Err(format!("calls `{word}`, and saccade never runs what a file holds")),
            ("None", _) => Ok(None),
            ("True" | "False", _) => Ok(Some((word == "True").into())),
            _ => Ok(Some(number(word).map_or(word.into(), Value::from))),
        }
    }

    fn mapping(&mut self, [separator, close]: [char; 2], depth: usize) -> Result<Option<Value>, String> {
        let pairs = self.items(close, |reader| {
            let key = reader.quoted().map_or_else(|| reader.word(), Ok)?;
            if reader.takes(separator) { Ok((key, reader.value(depth + 1)?)) } else { Err(reader.unexpected()) }
        })?;
        let table: Table = pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        Ok(Some(table.into()))
    }

    fn items<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.takes(close) {
            items.push(item(self)?);
            if !self.takes(',') && !self.rest.starts_with(close) {
                return Err(self.unexpected());
            }
        }
        Ok(items)
    }

    fn takes(&mut self, letter: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(letter).map(|rest| self.rest = rest).is_some()
    }

    fn quoted(&mut self) -> Option<&'a str> {
        let start = self.rest.trim_start();
        let (text, rest) = ['\'', '"'].into_iter().find_map(|quote| start.strip_prefix(quote)?.split_once(quote))?;
        self.rest = rest;
        Some(text)
    }

    /// A number or a dotted name.
    fn word(&mut self) -> Result<&'a str, String> {
        let start = self.rest.trim_start();
        let rest = start.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || "_.+-".contains(letter));
        self.rest = rest;
        if rest.len() < start.len() { Ok(&start[..start.len() - rest.len()]) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> String {
        match self.rest.trim().chars().take(20).collect::<String>() {
            rest if rest.is_empty() => "ends too early".to_owned(),
            rest => format!("cannot be read from `{rest}` on"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn it_reads_nested_literals_over_several_lines() {
        let text = "dict(a=-1e-3,\n  b={'c': [1_000, (2,)], \"d\": None,}, e=nn.ReLU, f = True, g='x, y',)";
        let wanted = "a = -1e-3\nb = { c = [1e3, [2.0]] }\ne = 'nn.ReLU'\nf = true\ng = 'x, y'";
        assert_eq!(parse(text), Ok(Value::Table(wanted.parse().unwrap())));
    }

    #[test]
    fn anything_that_would_need_evaluating_is_refused() {
        for (text, cause) in [
            ("dict(a=print('hello'))", "calls `print`"),
            ("dict(a=[64] * 2)", "from `* 2)` on"),
            ("dict(a=1", "ends too early"),
            ("dict(a=1) 2", "from `2` on"),
            (&"[".repeat(100_000), "nested more than 16"),
        ] {
            assert!(parse(text).is_err_and(|error| error.contains(cause)), "{:?}", parse(text));
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn whatever_it_accepts_it_accepts_in_a_list(text in r#"(dict\(|[\[\](){},:= 'é]|a|1|None){0,12}"#) {
            if let Ok(value) = parse(&text) {
                prop_assert_eq!(parse(&format!("[{text},]")), Ok(Value::Array(vec![value])));
            }
        }
    }
}
