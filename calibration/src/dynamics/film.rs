//! A camera's delay. While one joint moves, a picture depends only on where that joint was at the exposure, so the
//! delay is the one at which the joint's angle explains the pictures best. No target is needed.

use nalgebra::DMatrix;

use super::Exercise;
use super::joint::BUS_PERIOD;
use crate::Picture;

const MAX_DELAY_MS: u16 = 500;
/// Each pixel is taken to be a polynomial in the angle, with this many terms.
const TERMS: usize = 7;
/// At most this many frames of one exercise are used.
const MAX_FRAMES: usize = 240;
/// The share of the pictures' change that the joints must explain.
const MIN_EXPLAINED: f64 = 0.5;

/// One camera's frames, each with the time of its arrival in seconds. They may be shrunk.
pub type Film = Vec<(f64, Picture)>;

/// Seconds from exposure to arrival. None if the camera did not see the robot move.
pub fn camera_delay(exercises: &[Exercise], film: &Film) -> Option<f64> {
    let takes: Vec<_> = exercises.iter().filter_map(|exercise| Take::new(exercise, film)).collect();
    let explained = |ms: u16| (takes.iter().map(|take| take.explained(f64::from(ms) / 1e3)).sum::<f64>(), ms);
    let best = |delays: &mut dyn Iterator<Item = u16>| delays.map(explained).max_by(|a, b| a.0.total_cmp(&b.0));
    let (_, rough) = best(&mut (0..=MAX_DELAY_MS).step_by(10))?;
    let (most, ms) = best(&mut (rough.saturating_sub(10)..=rough + 10))?;
    let change: f64 = takes.iter().map(|take| take.products.trace()).sum();
    (most > MIN_EXPLAINED * change && ms < MAX_DELAY_MS).then(|| f64::from(ms) / 1e3)
}

/// The frames of one exercise.
struct Take<'a> {
    exercise: &'a Exercise,
    times: Vec<f64>,
    /// Each pair of frames multiplied together, after the mean frame is taken from both.
    products: DMatrix<f64>,
}

impl<'a> Take<'a> {
    fn new(exercise: &'a Exercise, film: &Film) -> Option<Self> {
        let during = exercise.samples.first()?.time..exercise.samples.last()?.time;
        let frames: Vec<_> = film.iter().filter(|(time, _)| during.contains(time)).collect();
        let frames: Vec<_> = frames.iter().step_by(frames.len().div_ceil(MAX_FRAMES).max(1)).collect();
        let pixels = frames.get(3 * TERMS)?.1.grey.len();
        let mut columns = DMatrix::from_fn(pixels, frames.len(), |pixel, frame| f64::from(frames[frame].1.grey[pixel]));
        let mean = columns.column_mean();
        columns.column_iter_mut().for_each(|mut frame| frame -= &mean);
        Some(Self {
            exercise,
            times: frames.iter().map(|(time, _)| *time).collect(),
            products: columns.tr_mul(&columns),
        })
    }

    /// How much of the frames' variance the joint's angle explains.
    fn explained(&self, delay: f64) -> f64 {
        // A reported position is itself half of the bus's period old.
        let angle_at = |time: &f64| self.exercise.at(time - delay + BUS_PERIOD / 2.0, |sample| &sample.position);
        let angles: Vec<f64> = self.times.iter().map(angle_at).collect();
        let lean = |frame: usize| 10.0 * (angles[frame] - angles[0]);
        let basis = DMatrix::from_fn(angles.len(), TERMS, |frame, power| lean(frame).powi(power as i32)).qr().q();
        basis.dot(&(&self.products * &basis))
    }
}
