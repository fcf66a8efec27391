//! A policy's images of the twin's room, for scoring faster than in real time. There is no lens and no JPEG.

use glam::Vec3;
use saccade_contract::PolicyCamera;
use saccade_sim::{OpenGlCamera, SceneState, Task};
use saccade_support::InputError;

use crate::Room;

/// OpenGL draws this many pixels each way for one of the policy's.
const OVERSAMPLING: usize = 3;
/// The shutter is open for this share of the time between two images: 25 ms at 20 Hz.
const SHUTTER: f32 = 0.5;
/// The mean level that automatic exposure aims for, and the share of the way that it goes with each image.
const MID_GREY: f32 = 118.0;
const ADAPTATION: f32 = 0.3;
/// How much of the way automatic white balance goes towards a grey mean.
const WHITE_BALANCE: f32 = 0.3;

/// One of a policy's cameras, drawn by OpenGL. It must stay on the thread that made it.
pub struct Viewfinder {
    renderer: OpenGlCamera,
    camera: PolicyCamera,
    /// Of OpenGL's image: its width, and where the policy's starts.
    width: usize,
    corner: [usize; 2],
    is_webcam: bool,
}

/// What a webcam carries from one image of an episode to the next.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    last: Option<(Vec<f32>, Vec3)>,
    stack: Vec<u8>,
}

impl Viewfinder {
    /// `seed` chooses the lamp, the photo and the clutter's colours. A webcam has motion blur and automatic modes.
    pub fn new(task: &Task, view: usize, room: &Room, seed: u64, is_webcam: bool) -> Result<Self, InputError> {
        let camera = task.contract().cameras[view].clone();
        if camera.max_depth.is_some() {
            return Err(InputError::new(
                task.name(),
                "its policy sees depth, which the room's camera lacks",
                "leave out --opengl",
            ));
        }
        // The view may be a crop, off the optical axis, and OpenGL's is centred.
        let (lens, scale) = (&camera.view, OVERSAMPLING as f64);
        let sides = [(lens.cx, lens.width), (lens.cy, lens.height)].map(|(axis, pixels)| {
            let before = ((axis + 0.5) * scale).round();
            let half = before.abs().max((f64::from(pixels) * scale - before).abs());
            [2.0 * half, half - before]
        });
        let mut options = room.options(view, sides.map(|[whole, _]| whole as u32), seed)?;
        options.fov_y = Some(2.0 * (sides[1][0] / 2.0 / (lens.fy * scale)).atan());
        let (width, corner) = (sides[0][0] as usize, sides.map(|[_, corner]| corner as usize));
        Ok(Self { renderer: OpenGlCamera::new(task, &options)?, camera, width, corner, is_webcam })
    }

    /// The policy's input for an episode's next step.
    pub fn input<'a>(&mut self, state: &SceneState, exposure: &'a mut Exposure) -> Result<&'a [u8], InputError> {
        let mut pixels = self.draw(state)?;
        let mut gains = Vec3::ONE;
        if self.is_webcam {
            if let Some((last, _)) = &exposure.last {
                let earlier = state.positions().iter().zip(last).map(|(now, last)| now + (last - now) * SHUTTER);
                let earlier = self.draw(&state.with_positions(&Vec::from_iter(earlier)))?;
                pixels.iter_mut().zip(earlier).for_each(|(pixel, earlier)| *pixel = pixel.midpoint(earlier));
            }
            let mean = (pixels.iter().sum::<Vec3>() / pixels.len() as f32).max(Vec3::ONE);
            let grey = mean.element_sum() / 3.0;
            let wanted = (MID_GREY / grey).min(4.0) * (grey / mean).powf(WHITE_BALANCE);
            gains = exposure.last.as_ref().map_or(wanted, |(_, last)| last.lerp(wanted, ADAPTATION));
            exposure.last = Some((state.positions().to_vec(), gains));
        }
        let image = pixels.iter().flat_map(|pixel| (*pixel * gains).round().to_array().map(|level| level as u8));
        let (image, stack) = (Vec::from_iter(image), &mut exposure.stack);
        stack.drain(..image.len().min(stack.len()));
        while stack.len() < self.camera.input_len() {
            stack.extend(&image);
        }
        Ok(stack)
    }

    fn draw(&mut self, state: &SceneState) -> Result<Vec<Vec3>, InputError> {
        let ([rows, columns, _], rgb) = (self.camera.shape(), self.renderer.draw(state)?.as_chunks::<3>().0);
        let pixel = |index: usize| {
            let [left, top] =
                [self.corner[0] + index % columns * OVERSAMPLING, self.corner[1] + index / columns * OVERSAMPLING];
            let samples = (top..top + OVERSAMPLING).flat_map(|row| &rgb[row * self.width + left..][..OVERSAMPLING]);
            samples.map(|sample| Vec3::from(sample.map(f32::from))).sum::<Vec3>() / OVERSAMPLING.pow(2) as f32
        };
        Ok((0..rows * columns).map(pixel).collect())
    }
}
