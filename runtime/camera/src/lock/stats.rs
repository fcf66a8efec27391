//! A frame's statistics for exposure, white balance and focus: a grid of cells, each with its colour and sharpness.

const GRID: [usize; 2] = [16, 12];
/// Below this level a cell shows little but noise.
const DARK: f64 = 16.0;
/// The correlation of two frames of one scene.
const SAME_SCENE: f64 = 0.95;
/// Added to variances and covariances, so that featureless frames are alike.
const VARIANCE_FLOOR: f64 = 0.002;

/// Two are compared by their median cell. Each comparison is the natural logarithm of a ratio.
pub(super) struct FrameStats(Vec<Cell>);

/// Sums over its pixels.
#[derive(Clone, Copy)]
struct Cell {
    pixels: f64,
    rgb: [f64; 3],
    /// Of the squared horizontal differences in green.
    gradient_energy: f64,
}

impl FrameStats {
    pub(super) fn of(rgb: &[u8], [width, height]: [usize; 2]) -> Self {
        // From one, so that every ratio exists.
        let mut cells = vec![Cell { pixels: 1.0, rgb: [1.0; 3], gradient_energy: 1.0 }; GRID[0] * GRID[1]];
        for (y, row) in rgb.chunks_exact(3 * width).enumerate() {
            for (x, pair) in row.as_chunks::<3>().0.windows(2).enumerate() {
                let cell = &mut cells[y * GRID[1] / height * GRID[0] + x * GRID[0] / width];
                cell.rgb = std::array::from_fn(|channel| cell.rgb[channel] + f64::from(pair[0][channel]));
                cell.pixels += 1.0;
                cell.gradient_energy += f64::from(pair[0][1].abs_diff(pair[1][1])).powi(2);
            }
        }
        Self(cells)
    }

    /// Whether the two show the same things in the same places, whatever the exposure.
    pub(super) fn shows_same_scene_as(&self, other: &Self) -> bool {
        let [this, that] = [self, other].map(|stats| {
            let logarithms = || stats.0.iter().map(|cell| (cell.rgb[1] / cell.pixels + DARK).ln());
            let mean = logarithms().sum::<f64>() / stats.0.len() as f64;
            logarithms().map(|value| value - mean).collect::<Vec<_>>()
        });
        let product = |one: &[f64], other: &[f64]| {
            one.iter().zip(other).map(|(a, b)| a * b).sum::<f64>() / one.len() as f64 + VARIANCE_FLOOR
        };
        product(&this, &that) > SAME_SCENE * (product(&this, &this) * product(&that, &that)).sqrt()
    }

    /// The logarithm of its mean green.
    pub(super) fn brightness(&self) -> f64 {
        self.0.iter().map(|cell| cell.rgb[1] / cell.pixels).sum::<f64>().ln() - (self.0.len() as f64).ln()
    }

    /// Cells that are black or white in `other` tell nothing, so they are left out unless there are no others.
    fn pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Cell, &'a Cell)> {
        let is_clipped = |cell: &Cell| !(DARK..240.0).contains(&(cell.rgb[1] / cell.pixels));
        let are_all_clipped = other.0.iter().all(is_clipped);
        self.0.iter().zip(&other.0).filter(move |(_, that)| are_all_clipped || !is_clipped(that))
    }

    pub(super) fn brighter_than(&self, other: &Self) -> f64 {
        median(self.pairs(other).map(|(this, that)| (this.rgb[1] / that.rgb[1]).ln()))
    }

    pub(super) fn redder_than(&self, other: &Self) -> f64 {
        let redness = |cell: &Cell| (cell.rgb[0] / cell.rgb[2]).ln();
        median(self.pairs(other).map(|(this, that)| redness(this) - redness(that)))
    }

    /// Over the half of the cells with the most texture.
    pub(super) fn sharper_than(&self, other: &Self) -> f64 {
        let mut pairs: Vec<_> = self.pairs(other).collect();
        pairs.sort_by_key(|(this, that)| this.gradient_energy.min(that.gradient_energy) as u64);
        let gain = |(this, that): &(&Cell, &Cell)| {
            (this.gradient_energy / that.gradient_energy).ln() / 2.0 - (this.rgb[1] / that.rgb[1]).ln()
        };
        median(pairs[pairs.len() / 2..].iter().map(gain))
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
