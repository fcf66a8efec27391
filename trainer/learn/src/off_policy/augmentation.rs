//! DrQ's random-shift augmentation, with the edge replicated.

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_contract::PolicyCamera;

/// Each row of `images` gets its own shift, of at most `most` pixels, which all of its frames share.
pub(super) fn random_shift(images: &mut [u8], camera: &PolicyCamera, most: usize, rng: &mut Pcg32) {
    let mut original = Vec::new();
    for input in images.chunks_exact_mut(camera.input_len()).filter(|_| most > 0) {
        let by = [(); 2].map(|()| rng.random_range(-(most as i32)..=most as i32) as isize);
        for frame in input.chunks_exact_mut(camera.image_len()) {
            frame.clone_into(&mut original);
            shift(&original, frame, camera.shape(), by);
        }
    }
}

fn shift(original: &[u8], shifted: &mut [u8], [rows, columns, channels]: [usize; 3], [down, right]: [isize; 2]) {
    let (len, gap) = (columns * channels, right.unsigned_abs().min(columns) * channels);
    for (row, line) in shifted.chunks_exact_mut(len).enumerate() {
        let source = &original[row.saturating_add_signed(-down).min(rows - 1) * len..][..len];
        let (kept, to, filled, edge) =
            if right > 0 { (0..len - gap, gap, 0..gap, 0) } else { (gap..len, 0, len - gap..len, len - channels) };
        line[to..][..kept.len()].copy_from_slice(&source[kept]);
        line[filled].chunks_exact_mut(channels).for_each(|pixel| pixel.copy_from_slice(&source[edge..][..channels]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edge_fills_what_a_shift_uncovers() {
        for (by, wanted) in [
            ([0, 0], [1, 2, 3, 4, 5, 6]),
            ([1, 1], [1, 1, 2, 1, 1, 2]),
            ([-1, -1], [5, 6, 6, 5, 6, 6]),
            ([0, 9], [1, 1, 1, 4, 4, 4]),
        ] {
            let mut shifted = [0; 6];
            shift(&[1, 2, 3, 4, 5, 6], &mut shifted, [2, 3, 1], by);
            assert_eq!(shifted, wanted);
        }
    }
}
