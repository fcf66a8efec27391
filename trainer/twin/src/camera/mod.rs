//! A simulated webcam: OpenGL, then a lens, a sensor and JPEG.

mod lens;
mod sensor;
mod stream;
mod viewfinder;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;
use jpeg_encoder::{ColorType, Encoder};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{CameraControls, Intrinsics, PolicyCamera, Pose, ReferenceView, RobotCamera};
use saccade_sim::{CardFrame, OpenGlCamera, SceneState, Task, World};
use saccade_support::InputError;

use self::lens::Lens;
use self::sensor::{Response, Sensor};
pub(crate) use self::stream::Stream;
pub use self::viewfinder::{Exposure, Viewfinder};
use crate::fault::ImageFault;
use crate::{Options, miscalibration, operator};

pub(crate) const FRAME_RATE: u32 = 30;
const JPEG_QUALITY: u8 = 80;
/// The lens's radial distortion.
const K1: f64 = -0.15;
/// As if the lamp had been switched off.
const DARKENING: f64 = 16.0;

/// The twin's lens for one of a policy's views: the longest that still covers it.
pub(crate) fn intrinsics(trained: &PolicyCamera, options: &Options) -> Intrinsics {
    let ([width, height], reach) = (options.frame_size.map(u32::from), trained.view.half_extent());
    let focal_length = (f64::from(width) / reach[0]).min(f64::from(height) / reach[1]) / 2.0;
    let mut lens = Intrinsics::pinhole(width, height, 2.0 * (f64::from(height) / 2.0 / focal_length).atan());
    miscalibration::barrel(&mut lens, K1);
    lens
}

/// Where each printed card is.
pub(crate) type Cards = [(CardFrame, Pose)];

pub(crate) struct Webcam {
    pub(crate) actual: RobotCamera,
    renderer: OpenGlCamera,
    lens: Lens,
    sensor: Sensor,
    /// Its stream sets them.
    pub(crate) controls: Arc<Mutex<CameraControls>>,
    switched_on: Instant,
    rng: Pcg32,
    frame: Vec<u8>,
    jpeg: Vec<u8>,
    size: [u16; 2],
    seed: u64,
    /// The share of the room's light that there is.
    light: f64,
}

impl Webcam {
    /// The task's scene has the camera where it really is.
    pub(crate) fn new(task: &Task, view: usize, actual: &RobotCamera, options: &Options) -> Result<Self> {
        let lens = Lens::new(&actual.intrinsics).ok_or_else(|| {
            let cause = format!("the twin has no lens as wide as the camera `{}`", actual.name);
            InputError::new(task.name(), cause, "give that camera a smaller fovy")
        })?;
        let mut opengl = options.room.options(view, options.frame_size.map(u32::from), options.seed)?;
        (opengl.fov_y, opengl.cards) = (Some(lens.source_fov_y), operator::cards());
        let renderer = OpenGlCamera::new(task, &opengl)?;
        let seed = options.seed.wrapping_add(view as u64);
        Ok(Self {
            actual: actual.clone(),
            renderer,
            lens,
            sensor: Sensor::new(options.frame_size.map(usize::from), seed),
            controls: Arc::new(sensor::default_controls().into()),
            switched_on: Instant::now(),
            rng: Pcg32::seed_from_u64(seed),
            frame: Vec::new(),
            jpeg: Vec::new(),
            size: options.frame_size,
            seed: options.seed,
            light: 1.0,
        })
    }

    /// What it sees with the robot in its start pose, as a robot file keeps that.
    pub(crate) fn reference_view(&mut self, task: &Arc<Task>) -> Result<Vec<u8>> {
        let mut world = World::new(task.clone(), 1.0);
        world.set_positions(&task.contract().start_pose);
        world.place_objects(!self.seed);
        let (by, [width, height]) =
            (ReferenceView::reduction(&self.actual.intrinsics) as usize, self.size.map(usize::from));
        let (frame, [columns, rows]) = (self.expose(&world.scene_state(), &[])?, [width / by, height / by]);
        let mean = |byte: usize| {
            let corner = 3 * by * (byte / 3 / columns * width + byte / 3 % columns) + byte % 3;
            ((0..by * by).map(|at| usize::from(frame[corner + 3 * (at / by * width + at % by)])).sum::<usize>()
                / (by * by)) as u8
        };
        let (small, mut jpeg): (Vec<u8>, _) = ((0..3 * columns * rows).map(mean).collect(), Vec::new());
        Encoder::new(&mut jpeg, 90).encode(&small, columns as u16, rows as u16, ColorType::Rgb)?;
        Ok(jpeg)
    }

    /// From now on it has been `moved` by so many metres and radians, and has this share of the light.
    pub(crate) fn suffer(&mut self, moved: [f64; 2], light: Option<f64>) {
        self.renderer.move_to(&miscalibration::moved(&self.actual, moved, self.seed));
        self.light = light.unwrap_or(1.0);
    }

    /// Packed RGB rows, as they fall on the sensor.
    pub(crate) fn expose(&mut self, state: &SceneState, cards: &Cards) -> Result<&[u8]> {
        self.renderer.place_cards(cards);
        self.lens.apply(self.renderer.draw(state)?, &mut self.frame);
        Ok(&self.frame)
    }

    pub(crate) fn capture(&mut self, state: &SceneState, cards: &Cards, fault: Option<ImageFault>) -> Result<Vec<u8>> {
        let mut quality = JPEG_QUALITY;
        match fault {
            Some(ImageFault::Repeated) if !self.jpeg.is_empty() => return Ok(self.jpeg.clone()),
            Some(ImageFault::Reencoded) if !self.jpeg.is_empty() => quality = self.rng.random_range(60..=95),
            _ => {
                self.expose(state, cards)?;
                let controls = self.controls.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let mut response = Response::at(self.switched_on.elapsed().as_secs_f64(), &controls);
                response.gains = response.gains.map(|gain| gain * self.light);
                match fault {
                    Some(ImageFault::Dark) => response.gains = response.gains.map(|gain| gain / DARKENING),
                    Some(ImageFault::Uniform(shade)) => self.frame.fill(shade),
                    _ => {}
                }
                self.sensor.process(&mut self.frame, &response);
            }
        }
        let mut jpeg = Vec::new();
        let mut encoder = Encoder::new(&mut jpeg, quality);
        encoder.set_restart_interval(self.size[0].div_ceil(16));
        encoder.encode(&self.frame, self.size[0], self.size[1], ColorType::Rgb)?;
        self.jpeg = padded(&jpeg, &mut self.rng);
        Ok(self.jpeg.clone())
    }
}

/// With a few stray bytes before each restart marker and the end, as users of Logitech's C270 and C910 report.
fn padded(jpeg: &[u8], rng: &mut Pcg32) -> Vec<u8> {
    let (mut padded, mut copied) = (Vec::with_capacity(jpeg.len() + 512), 0);
    for at in (0..jpeg.len() - 1).filter(|&at| matches!(jpeg[at..], [0xff, 0xd0..=0xd7 | 0xd9, ..])) {
        padded.extend_from_slice(&jpeg[copied..at]);
        padded.extend((0..rng.random_range(1..=9)).map(|_| rng.random_range(0..0xff_u8)));
        copied = at;
    }
    padded.extend_from_slice(&jpeg[copied..]);
    padded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_restart_marker_has_padding_before_it() {
        let mut jpeg = Vec::new();
        let mut encoder = Encoder::new(&mut jpeg, 80);
        encoder.set_restart_interval(1);
        encoder.encode(&[90; 64 * 16 * 3], 64, 16, ColorType::Rgb).unwrap();
        let padded = padded(&jpeg, &mut Pcg32::seed_from_u64(0));
        assert!(padded.len() >= jpeg.len() + 4 && saccade_support::jpeg::unpadded(&padded) == jpeg);
    }

    #[test]
    fn a_wide_view_gets_a_lens_that_does_not_fold_or_gets_none() {
        let options = Options { frame_size: [80, 60], ..Options::default() };
        let lens_for = |degrees: u8| {
            let view = Intrinsics::pinhole(64, 64, f64::from(degrees).to_radians());
            Lens::new(&intrinsics(&PolicyCamera::new("eye", view, Pose::IDENTITY), &options))
        };
        for degrees in 10..170 {
            let lens = lens_for(degrees);
            assert!(lens.is_some() || degrees > 90, "{degrees}");
            lens.iter().for_each(|lens| lens.apply(&[0; 80 * 60 * 3], &mut Vec::new()));
        }
    }
}
