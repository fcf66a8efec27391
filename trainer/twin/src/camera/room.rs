//! A table and lighting that training never draws: planks with a noisy grain, under coloured lamps.

use glam::FloatExt;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

/// A warm lamp nearby, with highlights, and cool daylight from the other side.
pub(crate) const LIGHTS: &str = r#"
    <light pos="0.1 0.6 0.7" dir="0.1 -0.6 -0.7" cutoff="80" exponent="1" diffuse="0.55 0.46 0.34" specular="0.3 0.3 0.3"/>
    <light directional="true" dir="-0.5 0.6 -0.6" diffuse="0.18 0.22 0.3" specular="0 0 0"/>"#;

const SIDE: usize = 512;
const PLANKS: usize = 4;
const LIGHT_WOOD: [f32; 3] = [222.0, 184.0, 135.0];
const DARK_WOOD: [f32; 3] = [150.0, 105.0, 62.0];

/// A square RGB image that tiles.
pub(crate) fn wood() -> Vec<u8> {
    let mut rng = Pcg32::seed_from_u64(1);
    let octaves = [([3, 16], 0.4), ([6, 96], 0.3), ([64, 256], 0.1)];
    let grain = octaves.map(|(cells, fraction)| (ValueNoise::new(cells, &mut rng), fraction));
    let plank_shades: [f32; PLANKS] = std::array::from_fn(|_| rng.random_range(0.0..0.25));
    let pixel = |index: usize| {
        let (column, row) = (index % SIDE, index / SIDE);
        let plank = row * PLANKS / SIDE;
        // Each plank is cut from another stretch of the grain.
        let at = [(column + 173 * plank) % SIDE, row].map(|pixels| pixels as f32 / SIDE as f32);
        let darkness = plank_shades[plank] + grain.iter().map(|(noise, fraction)| noise.at(at) * fraction).sum::<f32>();
        let joint = if row % (SIDE / PLANKS) < 2 { 0.55 } else { 1.0 };
        [0, 1, 2].map(|channel| (LIGHT_WOOD[channel].lerp_monotonic(DARK_WOOD[channel], darkness) * joint) as u8)
    };
    (0..SIDE * SIDE).flat_map(pixel).collect()
}

/// Random values on a grid that wraps around, blended in between.
struct ValueNoise {
    cells: [usize; 2],
    values: Vec<f32>,
}

impl ValueNoise {
    fn new(cells: [usize; 2], rng: &mut Pcg32) -> Self {
        Self { cells, values: (0..cells[0] * cells[1]).map(|_| rng.random()).collect() }
    }

    fn at(&self, position: [f32; 2]) -> f32 {
        let [columns, rows] = self.cells;
        let (x, y) = (position[0] * columns as f32, position[1] * rows as f32);
        let corner = |right: usize, down: usize| {
            self.values[(y as usize + down) % rows * columns + (x as usize + right) % columns]
        };
        let along = |down: usize| corner(0, down).lerp_monotonic(corner(1, down), x.fract());
        along(0).lerp_monotonic(along(1), y.fract())
    }
}
