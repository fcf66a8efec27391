//! Estimates a camera's latency, without a target. While one joint moves, a frame depends only on that joint's angle at
//! exposure, so the latency is the lag at which the angle explains the most variance in the frames.

use nalgebra::DMatrix;

use super::StepResponse;
use super::joint::BUS_PERIOD;
use crate::GrayImage;

const MAX_DELAY_MS: u16 = 500;
/// Each pixel is regressed on a polynomial in the angle, with this many terms.
const TERMS: usize = 7;
/// The most frames used from one step response.
const MAX_FRAMES: usize = 240;
/// The fraction of the frames' variance that the joints must explain.
const MIN_EXPLAINED: f64 = 0.5;

/// One camera's frames, each with its arrival time in seconds. They may be downscaled.
pub type Video = Vec<(f64, GrayImage)>;

/// Seconds from exposure to arrival. None if the camera did not see the robot move.
pub fn camera_delay(tests: &[StepResponse], video: &Video) -> Option<f64> {
    let clips: Vec<_> = tests.iter().filter_map(|test| Clip::new(test, video)).collect();
    let explained = |ms: u16| (clips.iter().map(|clip| clip.explained(f64::from(ms) / 1e3)).sum::<f64>(), ms);
    let best = |delays: &mut dyn Iterator<Item = u16>| delays.map(explained).max_by(|a, b| a.0.total_cmp(&b.0));
    let (_, coarse) = best(&mut (0..=MAX_DELAY_MS).step_by(10))?;
    let (most, ms) = best(&mut (coarse.saturating_sub(10)..=coarse + 10))?;
    let variance: f64 = clips.iter().map(|clip| clip.gram.trace()).sum();
    (most > MIN_EXPLAINED * variance && ms < MAX_DELAY_MS).then(|| f64::from(ms) / 1e3)
}

/// The frames of one step response.
struct Clip<'a> {
    test: &'a StepResponse,
    times: Vec<f64>,
    /// The Gram matrix of the mean-centred frames.
    gram: DMatrix<f64>,
}

impl<'a> Clip<'a> {
    fn new(test: &'a StepResponse, video: &Video) -> Option<Self> {
        let during = test.samples.first()?.time..test.samples.last()?.time;
        let frames: Vec<_> = video.iter().filter(|(time, _)| during.contains(time)).collect();
        let frames: Vec<_> = frames.iter().step_by(frames.len().div_ceil(MAX_FRAMES).max(1)).collect();
        let pixel_count = frames.get(3 * TERMS)?.1.pixels.len();
        let mut columns =
            DMatrix::from_fn(pixel_count, frames.len(), |pixel, frame| f64::from(frames[frame].1.pixels[pixel]));
        let mean = columns.column_mean();
        columns.column_iter_mut().for_each(|mut frame| frame -= &mean);
        Some(Self { test, times: frames.iter().map(|(time, _)| *time).collect(), gram: columns.tr_mul(&columns) })
    }

    /// How much of the frames' variance the joint's angle explains.
    fn explained(&self, delay: f64) -> f64 {
        // A reported position is itself half of the bus's period old.
        let angle_at = |time: &f64| self.test.at(time - delay + BUS_PERIOD / 2.0, |sample| &sample.position);
        let angles: Vec<f64> = self.times.iter().map(angle_at).collect();
        let offset = |frame: usize| 10.0 * (angles[frame] - angles[0]);
        let basis = DMatrix::from_fn(angles.len(), TERMS, |frame, power| offset(frame).powi(power as i32)).qr().q();
        basis.dot(&(&self.gram * &basis))
    }
}
