//! A run's evaluations: `evaluations.json`, and the same values as RL Zoo's `evaluations.npz`.

use std::io::{self, Cursor};
use std::path::Path;

use npyz::npz::NpzWriter;
use npyz::{AutoSerialize, WriterBuilder};
use saccade_support::{InputError, document, files};
use serde::{Deserialize, Serialize};

use crate::episodes::EvalEpisode;
use crate::statistics::mean;

const FORMAT: u32 = 1;
pub(super) const FILE: &str = "evaluations.json";
pub(super) const ZOO_FILE: &str = "evaluations.npz";
const MAX_BYTES: u64 = 256 << 20;

/// The lists have an item for each episode.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    pub(crate) env_steps: u64,
    pub(crate) seconds: f64,
    returns: Vec<f64>,
    lengths: Vec<u32>,
    /// Empty for a task with no success test.
    successes: Vec<bool>,
}

impl Evaluation {
    pub(crate) fn of(episodes: &[EvalEpisode], env_steps: u64, seconds: f64) -> Self {
        Self {
            env_steps,
            seconds,
            returns: episodes.iter().map(|episode| episode.total).collect(),
            lengths: episodes.iter().map(|episode| episode.steps).collect(),
            successes: episodes.iter().filter_map(|episode| episode.success).collect(),
        }
    }

    pub(crate) fn mean_return(&self) -> f64 {
        mean(self.returns.iter().copied())
    }

    pub(crate) fn mean_length(&self) -> f64 {
        mean(self.lengths.iter().copied())
    }

    pub(crate) fn success_rate(&self) -> Option<f64> {
        (!self.successes.is_empty()).then(|| mean(self.successes.iter().copied()))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Evaluations {
    format: u32,
    /// That of the policy in `best`. It stays even if a resumed run goes back to before it.
    pub(crate) best: Option<Evaluation>,
    pub(crate) all: Vec<Evaluation>,
}

impl Evaluations {
    /// Empty if there are none yet.
    pub(crate) fn read(folder: &Path) -> Result<Self, InputError> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Self { format: FORMAT, best: None, all: Vec::new() });
        }
        document::parse_json(&String::from_utf8_lossy(&files::read_bytes(&path, MAX_BYTES)?), path.display(), FORMAT)
    }

    /// Returns whether it is the new best. [`Evaluations::add`] writes that, once its policy has been saved.
    pub(crate) fn take_if_best(&mut self, evaluation: &Evaluation) -> bool {
        // A tie goes to the later policy.
        let is_best = self.best.as_ref().is_none_or(|best| evaluation.mean_return() >= best.mean_return());
        if is_best {
            self.best = Some(evaluation.clone());
        }
        is_best
    }

    pub(crate) fn add(&mut self, evaluation: Evaluation, folder: &Path) -> Result<(), InputError> {
        let episodes = evaluation.returns.len();
        self.all.push(evaluation);
        files::write_atomic(&folder.join(FILE), &serde_json::to_vec(self).expect("it is plain data"))?;
        files::write_atomic(&folder.join(ZOO_FILE), &self.npz(episodes).expect("memory can be written to"))
    }

    /// NumPy arrays are rectangular, so it holds only the evaluations with this many episodes.
    fn npz(&self, episodes: usize) -> io::Result<Vec<u8>> {
        let rows = || self.all.iter().filter(|row| row.returns.len() == episodes);
        let (shape, mut npz) = ([rows().count() as u64, episodes as u64], NpzWriter::new(Cursor::new(Vec::new())));
        add_array(&mut npz, "timesteps", &shape[..1], rows().map(|row| row.env_steps as i64))?;
        add_array(&mut npz, "results", &shape, rows().flat_map(|row| row.returns.clone()))?;
        add_array(&mut npz, "ep_lengths", &shape, rows().flat_map(|row| &row.lengths).map(|&steps| steps as i32))?;
        if rows().all(|row| row.successes.len() == episodes) {
            add_array(&mut npz, "successes", &shape, rows().flat_map(|row| row.successes.clone()))?;
        }
        Ok(npz.zip_writer().finish()?.into_inner())
    }
}

fn add_array<T: AutoSerialize>(
    npz: &mut NpzWriter<Cursor<Vec<u8>>>,
    name: &str,
    shape: &[u64],
    values: impl Iterator<Item = T>,
) -> io::Result<()> {
    let mut array = npz.array(name, Default::default())?.default_dtype().shape(shape).begin_nd()?;
    array.extend(values)?;
    array.finish()
}
