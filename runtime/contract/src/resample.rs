use crate::{Intrinsics, PolicyCamera};

/// More samples than this along a pixel's side no longer change its mean visibly.
const MAX_SAMPLES_PER_SIDE: f64 = 8.0;
/// The fraction of a view that may fall outside the frame and be filled from its edge.
const MAX_UNCOVERED: f64 = 0.02;

/// A frame is shrunk while it is decoded, but keeps at least this many pixels along each of the view's.
const MIN_PIXELS_PER_SIDE: f64 = 1.5;

/// Undistorts, crops and shrinks a camera's frame to a policy's view, in one pass.
///
/// Each output pixel is the mean of the frame over that pixel's area, which is also what the training renderer's
/// supersampling estimates.
#[derive(Clone, Debug)]
pub struct Resampler {
    /// For one output pixel after another.
    taps: Vec<Tap>,
    taps_per_pixel: Vec<u8>,
    /// What one output pixel's weights add up to.
    total_weight: u32,
    reduction: u32,
    frame_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
struct Tap {
    /// In bytes.
    offset: u32,
    weight: u32,
}

impl Resampler {
    /// Maps frames from `camera` to `view`, which looks the same way from the same place. Returns `None` when the
    /// camera does not see all of the view.
    pub fn new(camera: &Intrinsics, view: &Intrinsics) -> Option<Self> {
        let shrinks = [camera.fx / view.fx, camera.fy / view.fy];
        let side = shrinks[0].max(shrinks[1]).ceil().clamp(2.0, MAX_SAMPLES_PER_SIDE) as u32;
        let keeps_detail = |&by: &u32| shrinks[0].min(shrinks[1]) / f64::from(by) >= MIN_PIXELS_PER_SIDE;
        let reduction = [8, 4, 2].into_iter().find(keeps_detail).unwrap_or(1);
        let [width, height] = [camera.width, camera.height].map(|side| side.div_ceil(reduction));
        let within_pixel = |sample: u32| (f64::from(sample) + 0.5) / f64::from(side) - 0.5;
        let last = [f64::from(camera.width) - 1.0, f64::from(camera.height) - 1.0];

        let (mut taps, mut taps_per_pixel, mut uncovered) = (Vec::<Tap>::new(), Vec::new(), 0_u32);
        for pixel in 0..view.width * view.height {
            let first_tap = taps.len();
            for sample in 0..side * side {
                let at = [
                    f64::from(pixel % view.width) + within_pixel(sample % side),
                    f64::from(pixel / view.width) + within_pixel(sample / side),
                ];
                let seen = camera.project(view.unproject(at)).map(f64::round);
                let inside = [0, 1].map(|axis| seen[axis].clamp(0.0, last[axis]));
                uncovered += u32::from(inside != seen);
                let offset = 3 * (inside[1] as u32 / reduction * width + inside[0] as u32 / reduction);
                match taps[first_tap..].iter_mut().rfind(|tap| tap.offset == offset) {
                    Some(tap) => tap.weight += 1,
                    None => taps.push(Tap { offset, weight: 1 }),
                }
            }
            taps_per_pixel.push((taps.len() - first_tap) as u8);
        }
        let (total_weight, frame_bytes) = (side * side, 3 * width as usize * height as usize);
        let is_covered = f64::from(uncovered) <= MAX_UNCOVERED * f64::from(view.width * view.height * total_weight);
        is_covered.then_some(Self { taps, taps_per_pixel, total_weight, reduction, frame_bytes })
    }

    /// How many times smaller than the camera's, rounding up, each side of a frame must be: 1, 2, 4 or 8.
    pub fn reduction(&self) -> u32 {
        self.reduction
    }

    /// Fills `image` from a [reduced](Self::reduction) `frame`. Both are packed RGB rows.
    ///
    /// # Panics
    /// If either has the wrong size.
    pub fn apply(&self, frame: &[u8], image: &mut [u8]) {
        assert_eq!(frame.len(), self.frame_bytes, "the frame is not the camera's reduced size");
        assert_eq!(image.len(), 3 * self.taps_per_pixel.len(), "the image is not the view's size");
        let mut taps = self.taps.iter();
        for (pixel, &count) in image.chunks_exact_mut(3).zip(&self.taps_per_pixel) {
            let mut sum = [self.total_weight / 2; 3];
            for &Tap { offset, weight } in taps.by_ref().take(count.into()) {
                let sample = &frame[offset as usize..][..3];
                for channel in 0..3 {
                    sum[channel] += u32::from(sample[channel]) * weight;
                }
            }
            pixel.copy_from_slice(&sum.map(|total| (total / self.total_weight) as u8));
        }
    }
}

/// Crops and shrinks a depth camera's frame to a policy's view.
///
/// Each output pixel is the nearest reading at the four places where the training renderer samples it.
#[derive(Clone, Debug)]
pub struct DepthResampler {
    /// Indices of the frame's pixels.
    taps: Vec<[u32; 4]>,
}

impl DepthResampler {
    /// A rotated grid, from the pixel's centre.
    const SAMPLES: [[f64; 2]; 4] = [[-0.125, -0.375], [0.375, -0.125], [0.125, 0.375], [-0.375, 0.125]];

    /// For a `camera` that covers `view`.
    pub fn new(camera: &Intrinsics, view: &Intrinsics) -> Self {
        let tap = |pixel: u32, [right, down]: [f64; 2]| {
            let at = [f64::from(pixel % view.width) + right, f64::from(pixel / view.width) + down];
            let [column, row] = camera.project(view.unproject(at)).map(|at| at.round() as u32);
            row.min(camera.height - 1) * camera.width + column.min(camera.width - 1)
        };
        Self { taps: (0..view.width * view.height).map(|pixel| Self::SAMPLES.map(|at| tap(pixel, at))).collect() }
    }

    /// Fills `image` from a whole frame of little-endian millimetres. Gives the share of its pixels with a reading.
    pub fn apply(&self, trained: &PolicyCamera, frame: &[[u8; 2]], image: &mut [u8]) -> f64 {
        let mut read = 0_u32;
        for (byte, taps) in image.iter_mut().zip(&self.taps) {
            let readings = taps.iter().map(|&tap| u16::from_le_bytes(frame[tap as usize]));
            let nearest = readings.filter(|&millimetres| millimetres > 0).min();
            read += u32::from(nearest.is_some());
            *byte = trained.depth_byte(f32::from(nearest.unwrap_or(0)) / 1e3);
        }
        f64::from(read) / self.taps.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A scene whose colour depends linearly on direction, so a pixel's mean is its colour at the centre.
    fn render(camera: &Intrinsics, reduction: u32) -> Vec<u8> {
        let width = camera.width / reduction;
        let centre = |index: u32| (f64::from(index) + 0.5) * f64::from(reduction) - 0.5;
        (0..width * camera.height / reduction)
            .flat_map(|pixel| {
                let [x, y] = camera.unproject([centre(pixel % width), centre(pixel / width)]);
                [(128.0 + 280.0 * x).round() as u8, (128.0 + 280.0 * y).round() as u8, 77]
            })
            .collect()
    }

    #[test]
    fn a_distorted_wide_frame_becomes_the_ideal_view() {
        let mut camera = Intrinsics::pinhole(640, 480, 0.9);
        (camera.cx, camera.distortion) = (335.0, vec![-0.15]);
        let view = Intrinsics::pinhole(64, 64, 0.84);
        let mut image = vec![0; 64 * 64 * 3];
        let resampler = Resampler::new(&camera, &view).unwrap();
        assert_eq!(resampler.reduction(), 4);
        resampler.apply(&render(&camera, 4), &mut image);
        let worst = image.iter().zip(render(&view, 1)).map(|(got, wanted)| got.abs_diff(wanted)).max();
        assert!(worst <= Some(1), "{worst:?}");
    }

    #[test]
    fn fine_detail_is_averaged_rather_than_aliased() {
        let camera = Intrinsics::pinhole(512, 512, 0.8);
        let stripes: Vec<u8> = (0..128 * 128).flat_map(|pixel| [if pixel % 2 == 0 { 0 } else { 200 }; 3]).collect();
        let mut image = vec![0; 64 * 64 * 3];
        Resampler::new(&camera, &Intrinsics::pinhole(64, 64, 0.8)).unwrap().apply(&stripes, &mut image);
        assert!(image.iter().all(|&value| value == 100));
    }

    #[test]
    fn a_depth_pixel_is_its_nearest_reading_and_a_hole_is_far() {
        let mut trained = PolicyCamera::new("depth", Intrinsics::pinhole(3, 1, 0.3), crate::Pose::IDENTITY);
        trained.max_depth = Some(2.0);
        let millimetres = |pixel: usize| [1000_u16, 1000, 600, 600, 0, 0, 400, 400, 0, 0, 0, 0][pixel % 12];
        let frame: Vec<_> = (0..48).map(|pixel| millimetres(pixel).to_le_bytes()).collect();
        let (resampler, mut image) = (DepthResampler::new(&Intrinsics::pinhole(12, 4, 0.3), &trained.view), [0; 3]);
        assert_eq!((resampler.apply(&trained, &frame, &mut image), image), (2.0 / 3.0, [77, 51, 255]));
    }

    #[test]
    fn a_camera_narrower_than_the_view_is_refused() {
        assert!(Resampler::new(&Intrinsics::pinhole(640, 480, 0.7), &Intrinsics::pinhole(64, 64, 0.84)).is_none());
    }
}
