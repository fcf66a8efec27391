//! Helpers for reading and checking files.

/// Returns early with a formatted cause unless the condition holds. For checks whose caller names the file.
macro_rules! require {
    ($condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($cause)+));
        }
    };
}
pub(crate) use require;

/// The first name that occurs twice.
pub(crate) fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}

pub(crate) fn require_unique<'a>(what: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    repeated(names).map_or(Ok(()), |name| Err(format!("two {what} are named `{name}`")))
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
