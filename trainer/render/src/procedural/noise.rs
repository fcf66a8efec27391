//! Fractal value noise that tiles.

use glam::Vec2;
use rand::RngExt;
use rand_pcg::Pcg32;

use super::SIDE;

/// A square image from about −1 to 1. The coarsest octave has this many `cells` each way.
pub(super) fn fractal(cells: [usize; 2], octaves: usize, persistence: f32, rng: &mut Pcg32) -> Vec<f32> {
    let (mut image, mut amplitude) = (vec![0.0; SIDE * SIDE], 1.0 - persistence / 2.0);
    for octave in 0..octaves {
        let [columns, rows] = cells.map(|count| (count << octave).min(SIDE));
        let values = Vec::from_iter((0..columns * rows).map(|_| rng.random_range(-amplitude..amplitude)));
        let (across, down) = (taps(columns), taps(rows));
        for (pixels, &([top, bottom], lower)) in image.chunks_exact_mut(SIDE).zip(&down) {
            for (pixel, &([left, right], later)) in pixels.iter_mut().zip(&across) {
                let column = |at: usize| Vec2::new(values[top * columns + at], values[bottom * columns + at]);
                *pixel += column(left).lerp(column(right), later).dot(Vec2::new(1.0 - lower, lower));
            }
        }
        amplitude *= persistence;
    }
    image
}

/// For each texel along a side, the two grid points around it and the weight of the second.
fn taps(cells: usize) -> Vec<([usize; 2], f32)> {
    let tap = |texel: usize| {
        let (first, fraction) = (texel * cells / SIDE, (texel * cells % SIDE) as f32 / SIDE as f32);
        ([first, (first + 1) % cells], fraction * fraction * (3.0 - 2.0 * fraction))
    };
    (0..SIDE).map(tap).collect()
}
