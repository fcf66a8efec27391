//! How the desk and the object look in a recording, for the simulator to copy.

use image::{Rgb, RgbImage};
use rayon::prelude::*;
use saccade_contract::{CameraView, ReferenceView, RobotCamera};
use saccade_record::Step;

use super::labels::{Label, Labelled};
use super::{Recording, small_frame, spread};

/// How many frames are looked at.
const FRAMES: usize = 60;
/// The object's colour is read this many metres to each side of its centre.
const INSIDE: f64 = 0.004;
/// How far the robot may lie outside its shapes, and how far the desk may be, in metres.
const MARGIN: f64 = 0.01;
const DESK_REACH: f64 = 3.0;

/// One frame, and where everything was.
struct Shot<'a> {
    camera: &'a RobotCamera,
    view: CameraView<'a>,
    rgb: Vec<u8>,
}

impl<'a> Shot<'a> {
    fn new(recording: &'a Recording, step: &Step, camera: (usize, &'a RobotCamera)) -> Option<Self> {
        let exposed = step.time - step.frames[camera.0].age_ms / 1e3 - camera.1.delay.unwrap_or(0.05);
        let view = CameraView::new(&recording.robot, camera.1, &recording.angles_at(exposed));
        Some(Self { camera: camera.1, view, rgb: small_frame(step, camera)? })
    }

    /// Of a point in the world, unless the robot, with a margin, hides it.
    fn colour(&self, point: [f64; 3], margin: f64) -> Option<[u8; 3]> {
        let (lens, [x, y, z]) = (&self.camera.intrinsics, self.view.camera.inverse().apply(point));
        let by = ReferenceView::reduction(lens);
        let [column, row] = self.view.pixel(point)?.map(|at| at as usize / by as usize);
        let is_seen = self.view.hit([x / z, y / z], margin).is_none_or(|(_, depth)| depth > z);
        is_seen.then(|| self.rgb.as_chunks().0[row * lens.width.div_ceil(by) as usize + column])
    }
}

/// Between the jaws, in the frames in which they hold it.
pub(crate) fn object_colour(recordings: &[Labelled]) -> Option<[u8; 3]> {
    let held = recordings
        .iter()
        .flat_map(|(recording, labels)| labels.iter().filter(|it| it.is_held).map(|it| (*recording, it)));
    let (held, mut colours) = (Vec::from_iter(held), Vec::new());
    for (recording, Label { step, object, .. }) in spread(&held, FRAMES) {
        for shot in recording.cameras().filter_map(|camera| Shot::new(recording, step, camera)) {
            let corners = (0..8).map(|corner| [1, 2, 4].map(|bit| if corner & bit == 0 { -INSIDE } else { INSIDE }));
            colours.extend(corners.filter_map(|corner| shot.colour(object.apply(corner), 0.0)));
        }
    }
    // Much of it is in the gripper's shadow.
    colours.sort_by_key(|colour| colour.iter().max().copied());
    median(&colours[colours.len() * 2 / 3..])
}

/// The first camera's view at the start of an episode, without the robot or whatever moved between episodes.
pub(crate) fn desk(recording: &Recording) -> Option<RgbImage> {
    let (camera, episodes) = (recording.cameras().next()?, Vec::from_iter(recording.episodes()));
    // Early steps see the most of the desk.
    let steps = Vec::from_iter(episodes.iter().flat_map(|steps| &steps[..steps.len().div_ceil(5)]));
    let shots = Vec::from_iter(spread(&steps, FRAMES).filter_map(|step| Shot::new(recording, step, camera)));
    let (view, lens) = (&shots.first()?.view, &camera.1.intrinsics);
    let by = ReferenceView::reduction(lens);
    let [width, height] = [lens.width, lens.height].map(|side| side / by);
    let pixel = |index: u32| {
        let direction @ [x, y] =
            lens.unproject([index % width, index / width].map(|at| (f64::from(at) + 0.5) * f64::from(by)));
        let far = || view.camera.apply([x, y, 1.0].map(|part| part * DESK_REACH));
        let point = view.on_plane(direction, 0.0, DESK_REACH).unwrap_or_else(far);
        median(&Vec::from_iter(shots.iter().filter_map(|shot| shot.colour(point, MARGIN))))
    };
    let pixels: Vec<_> = (0..width * height).into_par_iter().map(pixel).collect();
    let usual = median(&Vec::from_iter(pixels.iter().flatten().copied()))?;
    // What was always hidden is filled from the other half of the image.
    let at = |x: u32, y: u32| pixels[(y * width + x) as usize];
    Some(RgbImage::from_fn(width, height, |x, y| Rgb(at(x, y).or(at(x, height - 1 - y)).unwrap_or(usual))))
}

/// Of each channel.
fn median(colours: &[[u8; 3]]) -> Option<[u8; 3]> {
    let of =
        |channel: usize| *Vec::from_iter(colours.iter().map(|it| it[channel])).select_nth_unstable(colours.len() / 2).1;
    (!colours.is_empty()).then(|| [0, 1, 2].map(of))
}
