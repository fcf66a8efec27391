//! Run folders: where they are, and each of the files in one.

mod choice;
mod evaluations;
mod events;
mod folder;
mod intervals;
mod log;
mod monitor;
mod record;

pub(crate) use choice::{PolicyChoice, policy_at};
pub(crate) use evaluations::{Evaluation, Evaluations};
pub(crate) use events::EventFile;
pub(crate) use folder::{
    DEFAULT_ROOT, RunFolder, best_in, check_outside_runs, checkpoint_in, folder_name, kept_in, policy_in, settings_in,
};
pub(crate) use intervals::{Elapsed, Intervals};
pub(crate) use monitor::{Monitor, Row};
pub(crate) use record::{RunRecord, unix_time};
