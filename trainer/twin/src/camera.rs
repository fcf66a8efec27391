//! A simulated webcam: OpenGL, then a lens, then JPEG.

use anyhow::Result;
use jpeg_encoder::{ColorType, Encoder};
use saccade_contract::{InputError, Intrinsics, PolicyCamera, Pose, RobotCamera};
use saccade_sim::{Holder, Moment, OpenGlCamera, OpenGlOptions, Task};

use crate::lens::Lens;
use crate::{Options, person, room};

/// As if the lamp had been switched off.
const DARKENING: u8 = 16;
/// The image folds at the radius r where −k1·r² is 4/27.
const NEARLY_FOLDED: f64 = 0.12;

/// The twin's lens for one of a policy's views: the longest that still covers it.
pub(crate) fn intrinsics(trained: &PolicyCamera, options: &Options) -> Intrinsics {
    let ([width, height], reach) = (options.frame_size.map(u32::from), trained.view.reach());
    let focal_length = (f64::from(width) / reach[0]).min(f64::from(height) / reach[1]) / 2.0;
    let mut lens = Intrinsics::pinhole(width, height, 2.0 * (f64::from(height) / 2.0 / focal_length).atan());
    barrel(&mut lens, options.distortion);
    lens
}

/// With k1 alone, a wide lens would fold back before the frame's corners. A real one has a k2 that prevents it.
pub(crate) fn barrel(lens: &mut Intrinsics, k1: f64) {
    let corner = lens.cx.hypot(lens.cy) / lens.fy;
    lens.distortion = if -k1 * corner * corner > NEARLY_FOLDED { vec![k1, k1 * k1] } else { vec![k1] };
}

pub(crate) struct Webcam {
    renderer: OpenGlCamera,
    lens: Lens,
    frame: Vec<u8>,
    size: [u16; 2],
    jpeg_quality: u8,
}

impl Webcam {
    /// The task's scene has the camera where it really is.
    pub(crate) fn new(task: &Task, view: usize, actual: &RobotCamera, options: &Options) -> Result<Self> {
        let lens = Lens::new(&actual.intrinsics).ok_or_else(|| {
            let cause = format!("the twin has no lens as wide as the camera `{}`", actual.name);
            InputError::new(task.name(), cause, "give that camera a smaller fovy")
        })?;
        let mut look = OpenGlOptions::new(view, options.frame_size.map(u32::from));
        (look.fov_y, look.cards) = (Some(lens.source_fov_y), person::cards());
        (look.lights, look.surface) = (Some(room::LIGHTS.to_owned()), Some(room::wood()));
        let renderer = OpenGlCamera::new(task, &look)?;
        Ok(Self { renderer, lens, frame: Vec::new(), size: options.frame_size, jpeg_quality: options.jpeg_quality })
    }

    /// Packed RGB rows, as the sensor has them.
    pub(crate) fn expose(&mut self, moment: &Moment, cards: &[(Holder, Pose)]) -> Result<&[u8]> {
        self.renderer.hold_cards(cards);
        self.lens.apply(self.renderer.draw(moment)?, &mut self.frame);
        Ok(&self.frame)
    }

    pub(crate) fn photograph(&mut self, moment: &Moment, cards: &[(Holder, Pose)], is_dark: bool) -> Result<Vec<u8>> {
        self.expose(moment, cards)?;
        if is_dark {
            self.frame.iter_mut().for_each(|value| *value /= DARKENING);
        }
        let mut jpeg = Vec::new();
        Encoder::new(&mut jpeg, self.jpeg_quality).encode(&self.frame, self.size[0], self.size[1], ColorType::Rgb)?;
        Ok(jpeg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
