//! A table and lighting that training never draws: planks with a noisy grain, or a photo, under coloured lamps.

use std::path::{Path, PathBuf};

use glam::FloatExt;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{OpenGlOptions, Surface};
use saccade_support::{InputError, files};

/// Texels along each side of the lamp's shadow map. MuJoCo's usual 4096 takes 100 ms a frame without a GPU.
const SHADOW_SIZE: u32 = 1024;
/// The widths of the wood's image and of a photo, in metres.
const WOOD_WIDTH: f64 = 0.5;
const PHOTO_WIDTH: f64 = 0.6;
const SIDE: usize = 512;
const PLANKS: usize = 4;
const LIGHT_WOOD: [f32; 3] = [222.0, 184.0, 135.0];
const DARK_WOOD: [f32; 3] = [150.0, 105.0, 62.0];

/// What the twin's cameras see, besides the task's own scene.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Room {
    /// Whether the lamp casts shadows.
    pub shadows: bool,
    /// A seed chooses one of these for the table's top. With none it is wood.
    photos: Vec<PathBuf>,
}

impl Default for Room {
    fn default() -> Self {
        Self { shadows: true, photos: Vec::new() }
    }
}

impl Room {
    /// With the JPEG and PNG files in a folder.
    pub fn with_photos(folder: &Path) -> Result<Self, InputError> {
        let refuse = |cause: String| InputError::new(folder.display(), cause, "name a folder of JPEG or PNG photos");
        let photos = files::list(folder, &[".jpg", ".jpeg", ".png"])
            .map_err(|error| refuse(format!("cannot be listed: {error}")))?;
        if photos.is_empty() {
            Err(refuse("holds no photos".to_owned()))
        } else {
            Ok(Self { photos, ..Self::default() })
        }
    }

    /// Consecutive seeds take the photos in turn, and put the lamp on all sides.
    pub fn options(&self, view: usize, size: [u32; 2], seed: u64) -> Result<OpenGlOptions, InputError> {
        let mut options = OpenGlOptions::new(view, size);
        let (y, x) = (1.4 + 2.4 * (seed % 1000) as f64).sin_cos();
        // A warm lamp nearby, with highlights, and cool daylight.
        options.lights = Some(format!(
            r#"<light pos="{} {} 0.7" dir="{} {} -1.15" cutoff="80" exponent="1" diffuse="0.55 0.46 0.34" specular="0.3 0.3 0.3"/>
               <light directional="true" dir="-0.5 0.6 -0.6" diffuse="0.18 0.22 0.3" specular="0 0 0" castshadow="false"/>"#,
            0.15 + 0.6 * x,
            0.6 * y,
            -x,
            -y
        ));
        options.surface = Some(match seed.checked_rem(self.photos.len() as u64) {
            Some(index) => Surface::of_photo(&self.photos[index as usize], PHOTO_WIDTH)?,
            None => Surface { rgb: wood(), metres: WOOD_WIDTH },
        });
        (options.shadow_size, options.seed) = (if self.shadows { SHADOW_SIZE } else { 0 }, seed);
        Ok(options)
    }
}

/// A square RGB image that tiles.
fn wood() -> Vec<u8> {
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
