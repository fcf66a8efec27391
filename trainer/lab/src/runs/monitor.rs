//! `monitor.csv`: a row for each training episode, as Stable-Baselines3's `Monitor` writes it.

use std::fmt::Write;
use std::path::Path;

use saccade_learn::EpisodeResult;
use saccade_support::{InputError, files};
use serde::Deserialize;

use super::RunRecord;
use super::log::Log;

pub(super) const FILE: &str = "monitor.csv";
const MAX_BYTES: u64 = 1 << 30;

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Row {
    #[serde(rename = "r")]
    pub(crate) total_reward: f64,
    #[serde(rename = "l")]
    pub(crate) steps: u32,
    #[serde(rename = "t")]
    pub(crate) seconds: f64,
    pub(crate) is_success: Option<u8>,
    /// The run's step count at the episode's end. For SDPG that far exceeds the sum of the lengths, which omits
    /// branches.
    pub(crate) env_steps: u64,
}

impl Row {
    fn write_to(&self, table: &mut String) {
        let Self { total_reward, steps, seconds, is_success, env_steps } = self;
        let success = is_success.map_or_else(String::new, |success| success.to_string());
        let _ = write!(table, "{total_reward:.6},{steps},{seconds:.6},{success},{env_steps}\r\n");
    }
}

pub(crate) struct Monitor(Log);

impl Monitor {
    /// Keeps the episodes up to `env_steps`. A resumed run plays the later ones again.
    pub(crate) fn open(folder: &Path, record: &RunRecord, env_steps: u64) -> Result<Self, InputError> {
        let (path, task) = (folder.join(FILE), escape_json(&record.task));
        let mut table =
            format!("#{{\"t_start\": {}, \"env_id\": \"{task}\"}}\nr,l,t,is_success,env_steps\r\n", record.started);
        Self::read(folder)?.iter().filter(|row| row.env_steps <= env_steps).for_each(|row| row.write_to(&mut table));
        files::write_atomic(&path, table.as_bytes())?;
        Log::open(path).map(Self)
    }

    pub(crate) fn add(&mut self, episodes: &[EpisodeResult], seconds: f64, env_steps: u64) -> Result<(), InputError> {
        let mut rows = String::new();
        for &EpisodeResult { total_reward, steps, success, .. } in episodes {
            Row { total_reward, steps, seconds, is_success: success.map(u8::from), env_steps }.write_to(&mut rows);
        }
        self.0.append(rows.as_bytes())
    }

    /// Empty if the run has no table: it has only just begun, or a damaged one was deleted.
    pub(crate) fn read(folder: &Path) -> Result<Vec<Row>, InputError> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let bytes = files::read_bytes(&path, MAX_BYTES)?;
        // A run that is going on, or was killed, may have written half a row.
        let whole = &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)];
        let mut reader = csv::ReaderBuilder::new().comment(Some(b'#')).trim(csv::Trim::All).from_reader(whole);
        let invalid = |error| {
            InputError::new(path.display(), format!("is not a valid monitor file: {error}"), "fix or delete it")
        };
        reader.deserialize().collect::<Result<_, _>>().map_err(invalid)
    }
}

/// The inside of a JSON string, with no comma or quote at which a spreadsheet would start a cell.
fn escape_json(text: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit).map(char::from) {
        Ok(letter) if letter.is_ascii_alphanumeric() || "-_./".contains(letter) => letter.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_in_one_cell_and_reads_back() {
        let name = "a\",=1+1;\n🦾é";
        let escaped = escape_json(name);
        assert!(!escaped.contains([',', ';', '=', '"', '\n']));
        assert_eq!(serde_json::from_str::<String>(&format!("\"{escaped}\"")).unwrap(), name);
    }

    #[test]
    fn a_missing_table_has_no_rows() {
        assert!(Monitor::read(tempfile::tempdir().unwrap().path()).unwrap().is_empty());
    }

    #[test]
    fn a_half_written_row_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let table = "#{}\nr,l,t,is_success,env_steps\r\n-1.5,20,0.25,,80\r\n3,7,0.5,1,1";
        std::fs::write(folder.path().join(FILE), table).unwrap();
        let wanted = Row { total_reward: -1.5, steps: 20, seconds: 0.25, is_success: None, env_steps: 80 };
        assert_eq!(Monitor::read(folder.path()).unwrap(), [wanted]);
    }
}
