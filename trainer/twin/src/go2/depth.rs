//! A stereo depth camera like a RealSense D435: OpenGL's depth, then its range, noise, holes and delay.

use std::time::{Duration, Instant};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{FrameFormat, Intrinsics, PolicyCamera, RobotCamera};
use saccade_sim::{OpenGlCamera, OpenGlOptions, Task};

use super::Go2Rig;
use crate::camera::FRAME_RATE;
use crate::fault::ImageFault;
use crate::miscalibration;
use crate::threads::{Frames, Shared, sleep_until};

pub(super) const MEDIA_TYPE: &str = "image/x-portable-graymap";
const SIZE: [u32; 2] = [424, 240];
const FOV_DEGREES: f64 = 58.0;
const DELAY: Duration = Duration::from_millis(45);
/// How far it is from where its robot file says, in metres and radians.
const MISPLACED: [f64; 2] = [0.005, 0.01];
/// In metres.
const RANGE: [f32; 2] = [0.15, 6.0];
/// Its focal length in pixels times its baseline in metres, and the deviation of a disparity in pixels.
const DISPARITY_AT_ONE_METRE: f32 = 10.8;
const DISPARITY_NOISE: f32 = 0.08;
/// Squares of this many pixels lose their match this often.
const BLOCK: usize = 8;
const BLOCK_LOSS: f32 = 0.02;

pub(super) fn describe(trained: &PolicyCamera) -> RobotCamera {
    let needed =
        (trained.view.half_extent()[0] * f64::from(SIZE[1]) / f64::from(SIZE[0])).max(trained.view.half_extent()[1]);
    let lens = Intrinsics::pinhole(SIZE[0], SIZE[1], FOV_DEGREES.to_radians().max(2.0 * needed.atan()));
    let camera = RobotCamera::new(&trained.name, "", trained.pose, lens);
    RobotCamera {
        format: Some(FrameFormat::Z16),
        delay: Some(DELAY.as_secs_f64()),
        parent: trained.parent.clone(),
        ..camera
    }
}

pub(super) fn run(
    shared: &Shared<Go2Rig>,
    (task, view): (&Task, usize),
    camera: &RobotCamera,
    seed: u64,
    frames: &Frames,
) -> Result<()> {
    let mut options = OpenGlOptions::new(view, SIZE);
    (options.depth, options.fov_y) = (true, Some(camera.intrinsics.field_of_view()[1]));
    let (mut renderer, mut rng) = (OpenGlCamera::new(task, &options)?, Pcg32::seed_from_u64(seed));
    let actual = RobotCamera { pose: miscalibration::moved(camera, MISPLACED, seed), ..camera.clone() };
    let (mut due, mut frame, mut is_first) = (Instant::now(), Vec::new(), true);
    while shared.is_running() {
        let rig = shared.rig();
        let (state, faults, exposed) = (rig.world.scene_state(), rig.camera, Instant::now());
        drop(rig);
        if faults.image != Some(ImageFault::Repeated) || frame.is_empty() {
            renderer.move_to(&miscalibration::moved(&actual, faults.camera_move, seed));
            renderer.draw(&state)?;
            let depths = renderer.depth().unwrap_or_default();
            frame = match faults.image {
                // The shade that a policy with a range of 2 m then sees.
                Some(ImageFault::Uniform(shade)) => sense(&vec![f32::from(shade) / 127.5; depths.len()], &mut rng),
                _ => sense(depths, &mut rng),
            };
        }
        if std::mem::take(&mut is_first) || !faults.frozen_camera {
            frames.send((exposed + DELAY + faults.camera_delay, frame.clone()))?;
        }
        due = Instant::now().max(due + faults.frame_period.unwrap_or(Duration::from_secs(1) / FRAME_RATE));
        sleep_until(due);
    }
    Ok(())
}

/// A 16-bit PGM file of millimetres, with zero for no reading.
fn sense(depths: &[f32], rng: &mut Pcg32) -> Vec<u8> {
    let [width, height] = SIZE.map(|side| side as usize);
    let mut frame = format!("P5\n{width} {height}\n65535\n").into_bytes();
    let mut errors = Vec::new();
    for (row, depths) in depths.chunks_exact(width).enumerate() {
        if row % BLOCK == 0 {
            // A sum of two uniform numbers has a deviation of 1/√6.
            let mut error = || (rng.random::<f32>() - rng.random::<f32>()) * DISPARITY_NOISE * 6_f32.sqrt();
            errors = (0..width.div_ceil(BLOCK)).map(|_| error()).collect();
            errors.iter_mut().filter(|_| rng.random::<f32>() < BLOCK_LOSS).for_each(|error| *error = f32::NAN);
        }
        // The second sensor is to the right, so it cannot see what lies just left of something nearer.
        let (start, mut leftmost) = (frame.len(), f32::INFINITY);
        frame.resize(start + 2 * width, 0);
        for (column, (pixel, &metres)) in frame[start..].chunks_exact_mut(2).zip(depths).enumerate().rev() {
            let disparity = DISPARITY_AT_ONE_METRE / metres;
            let there = column as f32 - disparity;
            if (0.0..leftmost).contains(&there) && (RANGE[0]..RANGE[1]).contains(&metres) {
                let millimetres = 1e3 * DISPARITY_AT_ONE_METRE / (disparity + errors[column / BLOCK]);
                pixel.copy_from_slice(&(millimetres as u16).to_be_bytes());
            }
            leftmost = leftmost.min(there);
        }
    }
    frame
}
