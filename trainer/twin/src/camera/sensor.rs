//! What a webcam does to the light before it encodes it: focus, exposure, white balance and noise.

use std::f64::consts::{PI, TAU};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{CameraControls, Control};

/// Each control's least, greatest and first value. Every automatic mode starts on, as when a webcam is plugged in.
pub(crate) const CONTROLS: [(Control, [i32; 3]); 8] = [
    (Control::AutoExposure, [0, 3, 3]),
    (Control::ExposureDynamicFramerate, [0, 1, 0]),
    (Control::ExposureTimeAbsolute, [3, 2047, NOMINAL_EXPOSURE]),
    (Control::Gain, [0, 255, 0]),
    (Control::WhiteBalanceAutomatic, [0, 1, 1]),
    (Control::WhiteBalanceTemperature, [2000, 6500, NOMINAL_KELVINS]),
    (Control::FocusAutomaticContinuous, [0, 1, 1]),
    (Control::FocusAbsolute, [0, 250, NOMINAL_FOCUS]),
];
const NOMINAL_EXPOSURE: i32 = 156;
const NOMINAL_KELVINS: i32 = 4000;
const NOMINAL_FOCUS: i32 = 30;
/// How far each automatic mode strays, as a fraction, and its period in seconds.
const EXPOSURE_DRIFT: [f64; 2] = [0.1, 11.0];
const COLOUR_DRIFT: [f64; 2] = [0.03, 17.0];
/// Autofocus hunts for this many seconds in every so many.
const HUNT: [f64; 2] = [0.7, 9.0];
/// Focus that is this far off blurs by one more pixel.
const FOCUS_PER_PIXEL: f64 = 15.0;
const MAX_BLUR_PIXELS: f64 = 8.0;
/// Drawing noise for each frame would cost more than drawing the frame. Each starts at one of this many places in a table.
const NOISE_STARTS: usize = 1 << 20;
/// Bytes that are worked on together: whole pixels, and whole vector registers.
const RUN: usize = 48;

pub(crate) fn default_controls() -> CameraControls {
    CONTROLS.map(|(control, [.., first])| (control, first)).into()
}

/// What the optics and the amplifiers do to one frame.
#[derive(Debug, PartialEq)]
pub(crate) struct Response {
    /// Of red, green and blue.
    pub(crate) gains: [f64; 3],
    blur_pixels: usize,
}

impl Response {
    pub(crate) fn at(seconds: f64, controls: &CameraControls) -> Self {
        let value = |control| f64::from(controls[&control]);
        let drift = |[fraction, period]: [f64; 2]| 1.0 + fraction * (TAU * seconds / period).sin();
        let shutter = value(Control::ExposureTimeAbsolute) / f64::from(NOMINAL_EXPOSURE);
        let exposure = match controls[&Control::AutoExposure] {
            1 => shutter * (1.0 + value(Control::Gain) / 64.0),
            _ => drift(EXPOSURE_DRIFT),
        };
        let warmth = match controls[&Control::WhiteBalanceAutomatic] {
            0 => (value(Control::WhiteBalanceTemperature) / f64::from(NOMINAL_KELVINS)).sqrt(),
            _ => drift(COLOUR_DRIFT),
        };
        let defocus = match controls[&Control::FocusAutomaticContinuous] {
            0 => (value(Control::FocusAbsolute) - f64::from(NOMINAL_FOCUS)).abs() / FOCUS_PER_PIXEL,
            _ => 2.0 * (PI * (seconds % HUNT[1] - HUNT[1] + HUNT[0]).max(0.0) / HUNT[0]).sin(),
        };
        let blur_pixels = defocus.min(MAX_BLUR_PIXELS).round() as usize;
        Self { gains: [exposure * warmth, exposure, exposure / warmth], blur_pixels }
    }
}

pub(crate) struct Sensor {
    /// With a deviation of 2 levels.
    noise: Vec<i8>,
    scratch: Vec<u8>,
    row_bytes: usize,
    rng: Pcg32,
}

impl Sensor {
    pub(crate) fn new([width, height]: [usize; 2], seed: u64) -> Self {
        let mut rng = Pcg32::seed_from_u64(seed);
        // The ones among 16 random bits are binomial about 8.
        let draw = |_| rng.random::<u16>().count_ones() as i8 - 8;
        let noise = (0..3 * width * height + NOISE_STARTS).map(draw).collect();
        Self { noise, scratch: Vec::new(), row_bytes: 3 * width, rng }
    }

    /// Works on packed RGB rows.
    pub(crate) fn process(&mut self, frame: &mut [u8], response: &Response) {
        for reach in (1..=response.blur_pixels).flat_map(|pixels| [3 * pixels, self.row_bytes * pixels]) {
            self.scratch.clear();
            self.scratch.extend_from_slice(frame);
            let neighbours = self.scratch.iter().zip(self.scratch.get(2 * reach..).unwrap_or_default());
            for (value, (before, after)) in frame.iter_mut().skip(reach).zip(neighbours) {
                *value = ((2 * u16::from(*value) + u16::from(*before) + u16::from(*after) + 2) / 4) as u8;
            }
        }
        let gains: [u16; RUN] = std::array::from_fn(|at| (response.gains[at % 3].min(64.0) * 256.0) as u16);
        let noise = &self.noise[self.rng.random_range(0..NOISE_STARTS)..];
        for (values, noise) in frame.chunks_mut(RUN).zip(noise.chunks(RUN)) {
            for ((value, &noise), &gain) in values.iter_mut().zip(noise).zip(&gains) {
                let amplified = (u32::from(u16::from(*value) << 8 | 128) * u32::from(gain)) >> 16;
                *value = (amplified as i16 + i16::from(noise)).clamp(0, 255) as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn focus_exposure_and_colour_drift_unless_they_are_locked() {
        let minute = |controls: &CameraControls| -> Vec<_> {
            (0..600).map(|tenths| Response::at(f64::from(tenths) / 10.0, controls)).collect()
        };
        let mut controls = default_controls();
        let drifting = minute(&controls);
        assert!(drifting.iter().any(|it| it.gains[1] > 1.09));
        assert!(drifting.iter().any(|it| it.gains[0] < 0.95 * it.gains[2]));
        assert!((20..60).contains(&drifting.iter().filter(|it| it.blur_pixels > 0).count()));
        controls.insert(Control::AutoExposure, 1);
        controls.extend([(Control::WhiteBalanceAutomatic, 0), (Control::FocusAutomaticContinuous, 0)]);
        assert!(minute(&controls).iter().all(|it| *it == Response { gains: [1.0; 3], blur_pixels: 0 }));
    }

    #[test]
    fn each_frame_has_noise_of_its_own() {
        let mut sensor = Sensor::new([64, 48], 0);
        let [first, second] = [(); 2].map(|()| {
            let mut frame = vec![100; 64 * 48 * 3];
            sensor.process(&mut frame, &Response { gains: [1.0; 3], blur_pixels: 2 });
            frame
        });
        let variance = first.iter().map(|&value| (f64::from(value) - 100.0).powi(2)).sum::<f64>() / first.len() as f64;
        assert!((variance - 4.0).abs() < 0.2 && first != second, "{variance}");
    }
}
