//! `curve.csv`: the learning curve as a table.

use std::path::Path;

use saccade_learn::{CurvePoint, History};
use saccade_support::{InputError, files};

pub(super) const FILE: &str = "curve.csv";

/// A value that does not exist is an empty cell.
pub(crate) fn write_curve(folder: &Path, history: &History) -> Result<(), InputError> {
    let cell = |value: Option<f64>| value.map_or_else(String::new, |value| format!("{value:.4}"));
    let row = |point: &CurvePoint| {
        let CurvePoint { seconds, env_steps, episodes, .. } = point;
        let values = [point.mean_return, point.success_rate, Some(point.noise_std), point.estimator_loss].map(cell);
        format!("{seconds:.1},{env_steps},{episodes},{},{}\n", values.join(","), u8::from(point.used_stand_in))
    };
    let mut table =
        "seconds,env_steps,episodes,mean_return,success_rate,noise_std,estimator_loss,stand_in\n".to_owned();
    table.extend(history.curve().iter().map(row));
    files::write_atomic(&folder.join(FILE), table.as_bytes())
}
