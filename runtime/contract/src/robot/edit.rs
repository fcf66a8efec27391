//! Changes a robot file, and keeps its comments and layout.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use saccade_support::{InputError, files};
use toml::{Table, Value};
use toml_edit::{DocumentMut, Item, TableLike};

use crate::Robot;

/// The robot files that this process has made a backup of.
static BACKED_UP: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

impl Robot {
    /// Says that this process has just written the file, so that [`Robot::update`] has nothing to keep of it.
    pub fn mark_as_new(path: &Path) {
        BACKED_UP.lock().unwrap_or_else(PoisonError::into_inner).extend(path.canonicalize());
    }

    /// As [`Robot::try_update`], for a change that cannot fail.
    pub fn update(path: &Path, change: impl FnOnce(&mut Self)) -> Result<Self, InputError> {
        Self::try_update(path, |robot| {
            change(robot);
            Ok(())
        })
    }

    /// Reads a robot file, lets `change` work on it, and writes it back atomically. Only the values that changed are
    /// rewritten, so comments stay, and a file that changes takes the newest format. Returns the robot as it then is.
    ///
    /// A process's first change to a file leaves [a backup](files::take_backups) of it as the command found it.
    pub fn try_update(
        path: &Path,
        change: impl FnOnce(&mut Self) -> Result<(), InputError>,
    ) -> Result<Self, InputError> {
        let text = files::read_text(path)?;
        let before = Self::from_toml(&text, path.display())?;
        let mut after = before.clone();
        change(&mut after)?;
        if after == before {
            return Ok(after);
        }
        let whole = after.to_toml().map_err(|cause| {
            InputError::new(path.display(), format!("was left as it is, because {cause}"), "measure that again")
        })?;
        let reads_back = |edited: &String| Self::from_toml(edited, "").is_ok_and(|read| read == after);
        let text = edit(&text, &before, &after).filter(reads_back).unwrap_or(whole);
        // A symlink stays a symlink.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut backed_up = BACKED_UP.lock().unwrap_or_else(PoisonError::into_inner);
        if backed_up.contains(&real) {
            files::write_atomic(&real, text.as_bytes())?;
        } else {
            files::write_with_backup(path, text.as_bytes())?;
            backed_up.push(real);
        }
        Ok(after)
    }
}

fn edit(text: &str, before: &Robot, after: &Robot) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut old = Table::try_from(before).ok()?;
    // The text may state an older one.
    old.remove("format");
    edit_table(document.as_table_mut(), &old, &Table::try_from(after).ok()?)?;
    Some(document.to_string())
}

fn edit_table(written: &mut dyn TableLike, before: &Table, after: &Table) -> Option<()> {
    let typed: Vec<String> = written.iter().map(|(key, _)| key.to_owned()).collect();
    let as_typed =
        |key: &String| typed.iter().find(|typed| typed.trim().eq_ignore_ascii_case(key)).unwrap_or(key).clone();
    before.keys().filter(|key| !after.contains_key(*key)).for_each(|key| drop(written.remove(&as_typed(key))));
    for (key, new) in after.iter().filter(|(key, new)| before.get(*key) != Some(new)) {
        match (written.get_mut(&as_typed(key)), before.get(key), new) {
            (Some(item), Some(Value::Table(old)), Value::Table(new)) => {
                edit_table(item.as_table_like_mut()?, old, new)?
            }
            (Some(item), Some(Value::Array(old)), Value::Array(new))
                if old.len() == new.len() && new.iter().all(Value::is_table) =>
            {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    edit_table(item.get_mut(index)?.as_table_like_mut()?, old.as_table()?, new.as_table()?)?;
                }
            }
            (Some(Item::Value(value)), ..) => {
                let comments = value.decor().clone();
                *value = new.to_string().parse().ok()?;
                *value.decor_mut() = comments;
            }
            _ => {
                // A list of tables, such as the cameras, would be unreadable on one line.
                let item = Item::Value(new.to_string().parse().ok()?);
                written
                    .insert(&as_typed(key), item.into_array_of_tables().map_or_else(|item| item, Item::ArrayOfTables));
            }
        }
    }
    Some(())
}
