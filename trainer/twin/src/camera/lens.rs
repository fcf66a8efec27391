//! Applies lens distortion to a pinhole image.

use saccade_contract::Intrinsics;

pub(crate) struct Lens {
    /// The vertical field of view at which a pinhole image of the same size covers all that the lens sees.
    pub(crate) source_fov_y: f64,
    /// For each pixel, the top-left of the four that it blends, and how far right and down it lies, in 256ths.
    taps: Vec<(u32, [u8; 2])>,
    row_bytes: usize,
}

impl Lens {
    /// None if some pixel sees no direction that can be found.
    pub(crate) fn new(intrinsics: &Intrinsics) -> Option<Self> {
        let Intrinsics { width, height, .. } = *intrinsics;
        let seen_by = |pixel: u32| {
            let place = [pixel % width, pixel / width].map(f64::from);
            let direction = intrinsics.unproject(place);
            let [column, row] = intrinsics.project(direction);
            ((column - place[0]).hypot(row - place[1]) < 0.01).then_some(direction)
        };
        let directions: Vec<[f64; 2]> = (0..width * height).map(seen_by).collect::<Option<_>>()?;
        // Two pixels short of the edge, so that every tap has neighbours to blend with.
        let reach = [width, height].map(|side| f64::from(side) / 2.0 - 2.0);
        let widest = directions.iter().map(|[x, y]| (x.abs() / reach[0]).max(y.abs() / reach[1])).fold(0.0, f64::max);
        let source_fov_y = 2.0 * (widest * f64::from(height) / 2.0).atan();
        let source = Intrinsics::pinhole(width, height, source_fov_y);
        let tap = |&direction: &[f64; 2]| {
            let [column, row] = source.project(direction);
            (3 * (row as u32 * width + column as u32), [column, row].map(|at| (at.fract() * 256.0) as u8))
        };
        Some(Self { source_fov_y, taps: directions.iter().map(tap).collect(), row_bytes: 3 * width as usize })
    }

    pub(crate) fn apply(&self, ideal: &[u8], distorted: &mut Vec<u8>) {
        distorted.resize(ideal.len(), 0);
        for (pixel, &(offset, fractions)) in distorted.chunks_exact_mut(3).zip(&self.taps) {
            let [right, down] = fractions.map(u32::from);
            let (upper, lower) = (&ideal[offset as usize..][..6], &ideal[offset as usize + self.row_bytes..][..6]);
            for channel in 0..3 {
                let along = |row: &[u8]| u32::from(row[channel]) * (256 - right) + u32::from(row[channel + 3]) * right;
                pixel[channel] = ((along(upper) * (256 - down) + along(lower) * down + (1 << 15)) >> 16) as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_of_light_lands_where_the_lens_model_says() {
        let mut intrinsics = Intrinsics::pinhole(160, 120, 0.9);
        intrinsics.distortion = vec![-0.15];
        let lens = Lens::new(&intrinsics).unwrap();
        let (mut ideal, mut distorted) = (vec![0; 160 * 120 * 3], Vec::new());
        ideal[3 * (20 * 160 + 140)] = 255;
        lens.apply(&ideal, &mut distorted);

        let sum =
            |weight: fn(usize) -> usize| (0..160 * 120).map(|at| weight(at) * usize::from(distorted[3 * at])).sum();
        let centre = [sum(|at| at % 160), sum(|at| at / 160)].map(|total: usize| total as f64 / sum(|_| 1) as f64);
        let direction = Intrinsics::pinhole(160, 120, lens.source_fov_y).unproject([140.0, 20.0]);
        let [column, row] = intrinsics.project(direction);
        assert!((centre[0] - column).hypot(centre[1] - row) < 0.2 && column > 144.0, "{centre:?} {column} {row}");
    }
}
