//! Brings a TOML file, as a person typed it, to the spelling that saccade's types expect.

use toml::{Table, Value};

/// Tables whose keys are the user's own names, of joints, points and so on, in which letter case counts.
const NAME_TABLES: [&str; 10] = [
    "max_acceleration",
    "max_speed",
    "max_step",
    "max_torque",
    "measures",
    "points",
    "rest_pose",
    "set",
    "start_pose",
    "with",
];
/// Keys whose text is one of a fixed list, with the table that they must be in if the key means a name elsewhere.
const CHOICES: [(Option<&str>, &str); 13] = [
    (None, "controller"),
    (None, "equations"),
    (None, "field"),
    (None, "format"),
    (None, "kind"),
    (Some("intrinsics"), "model"),
    (Some("lens"), "model"),
    (None, "motion"),
    (None, "noise"),
    (None, "optimiser"),
    (None, "sees"),
    (None, "shape"),
    (None, "term"),
];
/// No saccade file has a use for a larger number, and the product of two of these still fits an `f32`.
const MAX_MAGNITUDE: f64 = 1e15;

/// A cause and its remedy.
type Mistake = (String, &'static str);

/// Drops stray spaces, writes keys and choices in lower case, and makes integers of whole numbers, which serve as
/// either type. Refuses `nan`, `inf` and anything beyond ±1e15.
pub(crate) fn plain(table: Table) -> Result<Table, Mistake> {
    plain_table(table, "", "")
}

/// `path` leads to the table, with a dot after each key. `holder` is the last of them, unless that is a name.
fn plain_table(table: Table, path: &str, holder: &str) -> Result<Table, Mistake> {
    let (mut plain, has_names) = (Table::new(), NAME_TABLES.contains(&holder));
    for (key, value) in table {
        let key = if has_names { key.trim().to_owned() } else { key.trim().to_lowercase() };
        let (path, role) = (format!("{path}{key}"), if has_names { "" } else { &key });
        let is_choice = CHOICES.iter().any(|&(table, known)| known == role && table.is_none_or(|name| name == holder));
        let value = plain_value(value, &path, role, is_choice)?;
        if plain.insert(key, value).is_some() {
            return Err((format!("`{path}` is spelled in two ways"), "spell it alike throughout"));
        }
    }
    Ok(plain)
}

fn plain_value(value: Value, path: &str, key: &str, is_choice: bool) -> Result<Value, Mistake> {
    Ok(match value {
        Value::Float(number) if !(-MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&number) => {
            return Err((format!("`{path}` is not a finite number within ±1e15"), "give it one"));
        }
        Value::Float(number) if number.fract() == 0.0 => Value::Integer(number as i64),
        Value::String(text) if is_choice => text.trim().to_lowercase().into(),
        Value::String(text) => text.trim().into(),
        Value::Array(items) => {
            Value::Array(items.into_iter().map(|item| plain_value(item, path, key, false)).collect::<Result<_, _>>()?)
        }
        Value::Table(table) => plain_table(table, &format!("{path}."), key)?.into(),
        other => other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Table, Mistake> {
        plain(text.parse().unwrap())
    }

    #[test]
    fn keys_and_choices_lose_their_case_and_names_keep_theirs() {
        let typed = r#"
            Model = " SO101 "
            INTRINSICS = { Model = "Fisheye", Width = 640.0, fx = 0.5 }
            Reward = [{ " Term" = "NEAR ", from = "Tip" }]
            Points = { Tip = { SITE = "Tip" }, set = { Body = "Kind" } }
            Robot.Max_Speed = { Kind = 1e3 }"#;
        let clean = r#"
            model = "SO101"
            intrinsics = { model = "fisheye", width = 640, fx = 0.5 }
            reward = [{ term = "near", from = "Tip" }]
            points = { Tip = { site = "Tip" }, set = { body = "Kind" } }
            robot.max_speed = { Kind = 1000 }"#;
        assert_eq!(read(typed), Ok(clean.parse().unwrap()));
    }

    #[test]
    fn one_key_in_two_spellings_is_ambiguous() {
        assert_eq!(read("[link]\nbaud = 1\nBaud = 2").unwrap_err().0, "`link.baud` is spelled in two ways");
    }
}
