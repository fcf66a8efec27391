//! A frame shrunk to a few thousand grey pixels, in which sensor noise and JPEG's artefacts have mostly cancelled out.

use std::hash::{DefaultHasher, Hasher};

/// A 640×480 frame gets one pixel for each of JPEG's blocks.
const MIN_WIDTH: usize = 80;

/// What the checks on a camera's frames look at. Filling it again allocates nothing.
#[derive(Clone, Debug)]
pub struct Thumbnail {
    /// Width and height.
    pub size: [usize; 2],
    /// Rows of luma, from 0 to 255.
    pub grey: Vec<f32>,
    /// The mean red, green and blue.
    pub colour: [f32; 3],
    /// A hash of the pixels. The least sensor noise changes it.
    pub fingerprint: u64,
    source_width: usize,
    /// The downscaling factor.
    factor: usize,
    /// One band of the source's rows, added up.
    sums: Vec<u16>,
}

impl Thumbnail {
    /// A black one, for frames of this width and height.
    pub fn new([width, height]: [usize; 2]) -> Self {
        let factor = (width / MIN_WIDTH).clamp(1, height);
        let size = [width / factor, height / factor];
        let (grey, sums) = (vec![0.0; size[0] * size[1]], vec![0; 3 * width]);
        Self { size, source_width: width, factor, grey, colour: [0.0; 3], fingerprint: 0, sums }
    }

    /// From packed RGB rows.
    pub fn fill(&mut self, rgb: &[u8]) {
        let (row_bytes, area) = (3 * self.source_width, (self.factor * self.factor) as f32);
        let (mut hasher, mut whole) = (DefaultHasher::new(), [0_u64; 3]);
        for (band, grey) in rgb.chunks_exact(row_bytes * self.factor).zip(self.grey.chunks_exact_mut(self.size[0])) {
            self.sums.fill(0);
            for row in band.chunks_exact(row_bytes) {
                self.sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u16::from(value));
            }
            let mut digest = 0_u64;
            for (grey, square) in grey.iter_mut().zip(self.sums.as_chunks::<3>().0.chunks_exact(self.factor)) {
                let total = [0, 1, 2].map(|channel| square.iter().map(|sum| u32::from(sum[channel])).sum::<u32>());
                let luma = 77 * total[0] + 150 * total[1] + 29 * total[2];
                *grey = luma as f32 / (256.0 * area);
                whole = std::array::from_fn(|channel| whole[channel] + u64::from(total[channel]));
                digest = (digest ^ u64::from(luma)).wrapping_mul(0x100_0000_01b3);
            }
            hasher.write_u64(digest);
        }
        self.colour = whole.map(|total| total as f32 / area / self.grey.len() as f32);
        self.fingerprint = hasher.finish();
    }

    /// Copies another of the same size, without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        self.grey.copy_from_slice(&other.grey);
        (self.colour, self.fingerprint) = (other.colour, other.fingerprint);
    }

    /// From its darkest pixel to its brightest.
    pub fn contrast(&self) -> f32 {
        let widen = |(low, high): (f32, f32), &value: &f32| (low.min(value), high.max(value));
        let (darkest, brightest) = self.grey.iter().fold((255.0, 0.0), widen);
        brightest - darkest
    }

    /// The most that any pixel differs from `other`'s.
    pub fn distance_to(&self, other: &Self) -> f32 {
        self.grey.iter().zip(&other.grey).map(|(this, that)| (this - that).abs()).fold(0.0, f32::max)
    }
}
