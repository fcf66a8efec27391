//! Visual randomisation. It all follows from one seed, so a stored state can be re-rendered with a new one.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use glam::{Affine3A, Quat, Vec2, Vec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_physics::{Model, Object};
use saccade_render::{Backdrop, Light, Pattern, Texture};
use serde::Deserialize;

use crate::values::{Interval, Named, Names, OrOne, SpecError, invalid, require_within};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum VisualTerm {
    Colour(Colour),
    Pattern { geom: Named, wavelength: Interval, contrast: Interval },
    Checks { geom: Named, size: f64, contrast: f64 },
    Background { hue_degrees: Option<Interval>, saturation: Interval, value: Interval },
    Photo { files: Vec<String>, instead_of: Option<Vec<Named>>, zoom: Option<Interval>, share: OrOne },
    Light { tilt_degrees: Interval, ambient: Interval, diffuse: Interval, headlight: Interval },
    Camera { camera: Named, shift: f64, turn_degrees: f64, fov_degrees: f64 },
    Exposure { gain: Interval, tint: f64 },
    Noise { deviation: Interval },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Colour {
    geom: Option<Named>,
    material: Option<Named>,
    #[serde(default)]
    materials: Vec<Named>,
    hue_degrees: Option<Interval>,
    saturation: Interval,
    value: Interval,
}

impl VisualTerm {
    pub(crate) fn photo_files(&self) -> &[String] {
        if let Self::Photo { files, .. } = self { files } else { &[] }
    }

    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        if let Self::Colour(Colour { saturation, value, .. }) | Self::Background { saturation, value, .. } = self {
            saturation.require_within("saturation", 0.0, 1.0).and(value.require_within("value", 0.0, 1.0))?;
        }
        match self {
            Self::Colour(Colour { geom: None, material: None, materials, .. }) if materials.is_empty() => {
                invalid("it has nothing to paint", "give it `geom`, `material` or `materials`")
            }
            Self::Colour(Colour { geom, material, materials, .. }) => {
                materials.extend(material.take());
                names.geoms.resolve(geom)?;
                names.materials.resolve(materials)
            }
            Self::Pattern { geom, wavelength, contrast } => {
                names.geoms.resolve([geom])?;
                wavelength.require_within("wavelength", 0.001, 100.0).and(contrast.require_within("contrast", 0.0, 1.0))
            }
            Self::Checks { geom, size, contrast } => {
                names.geoms.resolve([geom])?;
                require_within("size", *size, 0.001, 100.0).and(require_within("contrast", *contrast, -1.0, 1.0))
            }
            Self::Light { ambient, diffuse, headlight, .. } => {
                let ranges = [("ambient", ambient), ("diffuse", diffuse), ("headlight", headlight)];
                ranges.into_iter().try_for_each(|(key, range)| range.require_within(key, 0.0, 10.0))
            }
            Self::Camera { camera, fov_degrees, .. } => {
                names.cameras.resolve([camera]).and(require_within("fov_degrees", *fov_degrees, -20.0, 20.0))
            }
            Self::Exposure { gain, tint } => {
                gain.require_within("gain", 0.0, 10.0).and(require_within("tint", *tint, -1.0, 1.0))
            }
            Self::Noise { deviation } => deviation.require_within("deviation", 0.0, 0.5),
            Self::Photo { files, .. } if files.is_empty() => invalid("`files` is empty", "name one"),
            Self::Photo { instead_of, zoom, share, .. } => (names.geoms.resolve(instead_of.iter_mut().flatten()))
                .and(zoom.map_or(Ok(()), |zoom| zoom.require_within("zoom", 1.0, 100.0)))
                .and(require_within("share", share.0, 0.0, 1.0)),
            Self::Background { .. } => Ok(()),
        }
    }
}

/// How one camera differs from the scene's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CameraOffset {
    /// Along the axes of the body that carries it.
    pub(crate) shift: Vec3,
    /// About the camera's own axes.
    pub(crate) turn: Affine3A,
    pub(crate) fov_degrees: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GeomAppearance {
    pub(crate) colour: Vec3,
    pub(crate) pattern: Option<Pattern>,
    /// Whether a colour or a pattern replaces its texture.
    pub(crate) hides_texture: bool,
    pub(crate) is_hidden: bool,
}

/// The images that may be shown behind a scene.
pub(crate) struct Backdrops {
    pub(crate) skybox: Option<Arc<Texture>>,
    /// By the path that the task file gives.
    pub(crate) photos: HashMap<String, Arc<Texture>>,
}

/// One sample of a task's `looks`.
#[derive(Debug, Default)]
pub(crate) struct VisualParams {
    pub(crate) geoms: Vec<GeomAppearance>,
    pub(crate) cameras: Vec<CameraOffset>,
    pub(crate) light: Light,
    pub(crate) background: Vec3,
    pub(crate) backdrop: Option<Backdrop>,
    pub(crate) exposure: Vec3,
    pub(crate) noise: f32,
}

impl VisualParams {
    /// With no seed, it takes the model's own appearance.
    pub(crate) fn resample(&mut self, terms: &[VisualTerm], model: &Model, backdrops: &Backdrops, seed: Option<u64>) {
        let nominal =
            |geom| GeomAppearance { colour: Vec3::from_slice(&model.geom_colour(geom)), ..GeomAppearance::default() };
        self.geoms.clear();
        self.geoms.extend((0..model.count(Object::Geom)).map(nominal));
        self.backdrop = backdrops.skybox.clone().map(Backdrop::Skybox);
        self.cameras.clear();
        self.cameras.resize(model.count(Object::Camera), CameraOffset::default());
        (self.light, self.background, self.exposure, self.noise) = (Light::default(), Vec3::ZERO, Vec3::ONE, 0.0);

        if let Some(seed) = seed {
            let mut rng = Pcg32::seed_from_u64(seed);
            terms.iter().for_each(|term| self.apply(term, model, backdrops, &mut rng));
        }
    }

    fn apply(&mut self, term: &VisualTerm, model: &Model, backdrops: &Backdrops, rng: &mut Pcg32) {
        match term {
            VisualTerm::Colour(Colour { geom, materials, hue_degrees, saturation, value, .. }) => {
                let colour = sample_colour(*hue_degrees, *saturation, *value, rng);
                for (index, appearance) in self.geoms.iter_mut().enumerate() {
                    let named = geom.as_ref().is_some_and(|geom| geom.index == index);
                    if named || materials.iter().any(|material| Some(material.index) == model.geom_matid(index)) {
                        (appearance.colour, appearance.hides_texture) = (colour, true);
                    }
                }
            }
            VisualTerm::Pattern { geom, wavelength, contrast } => {
                self.set_pattern(geom, sample_pattern(*wavelength, *contrast, rng));
            }
            VisualTerm::Checks { geom, size, contrast } => {
                let cycles = (0.5 / size) as f32;
                let (waves, contrast) = ([[cycles, 0.0, 0.0], [0.0, cycles, 0.0]], [*contrast as f32; 3]);
                self.set_pattern(geom, Pattern { waves, warp: 0.0, crossing: 1.0, sharpness: 2.0, contrast });
            }
            VisualTerm::Background { hue_degrees, saturation, value } => {
                (self.background, self.backdrop) = (sample_colour(*hue_degrees, *saturation, *value, rng), None);
            }
            VisualTerm::Photo { files, instead_of, zoom, share } if rng.random::<f64>() < share.0 => {
                let texture = backdrops.photos[&files[rng.random_range(0..files.len())]].clone();
                let (zoom, pan) = match zoom {
                    Some(zoom) => (zoom.sample(rng) as f32, Vec2::new(rng.random(), rng.random())),
                    None => (1.0, Vec2::splat(0.5)),
                };
                self.backdrop = Some(Backdrop::Photo { texture, zoom, pan });
                instead_of.iter().flatten().for_each(|geom| self.geoms[geom.index].is_hidden = true);
            }
            VisualTerm::Photo { .. } => {}
            VisualTerm::Light { tilt_degrees, ambient, diffuse, headlight } => {
                let tilt = tilt_degrees.sample(rng).to_radians() as f32;
                let towards = (sample_heading(rng) * tilt.sin()).extend(tilt.cos()).into();
                let [ambient, diffuse, headlight] = [ambient, diffuse, headlight].map(|range| range.sample(rng) as f32);
                self.light = Light { towards, ambient, diffuse, headlight };
            }
            VisualTerm::Camera { camera, shift, turn_degrees, fov_degrees } => {
                self.cameras[camera.index] = CameraOffset {
                    shift: sample_vector(*shift, rng),
                    turn: Affine3A::from_quat(Quat::from_scaled_axis(sample_vector(turn_degrees.to_radians(), rng))),
                    fov_degrees: Interval::symmetric(*fov_degrees).sample(rng),
                };
            }
            VisualTerm::Exposure { gain, tint } => {
                self.exposure = gain.sample(rng) as f32 * (1.0 + sample_vector(*tint, rng))
            }
            VisualTerm::Noise { deviation } => self.noise = deviation.sample(rng) as f32,
        }
    }

    fn set_pattern(&mut self, geom: &Named, pattern: Pattern) {
        let appearance = &mut self.geoms[geom.index];
        (appearance.pattern, appearance.hides_texture) = (Some(pattern), true);
    }
}

fn sample_vector(spread: f64, rng: &mut Pcg32) -> Vec3 {
    Vec3::from([(); 3].map(|()| Interval::symmetric(spread).sample(rng) as f32))
}

fn sample_heading(rng: &mut Pcg32) -> Vec2 {
    Vec2::from_angle(Interval { low: 0.0, high: TAU }.sample(rng) as f32)
}

fn sample_colour(hue_degrees: Option<Interval>, saturation: Interval, value: Interval, rng: &mut Pcg32) -> Vec3 {
    let sixths = hue_degrees.unwrap_or(Interval { low: 0.0, high: 360.0 }).sample(rng) / 60.0;
    let (saturation, value) = (saturation.sample(rng), value.sample(rng));
    // Each channel is full within one sixth of the circle from its own hue, and gone beyond two.
    Vec3::from([0.0, 2.0, 4.0].map(|own_hue: f64| {
        let away = ((sixths - own_hue + 3.0).rem_euclid(6.0) - 3.0).abs();
        (value * (1.0 - saturation * (away - 1.0).clamp(0.0, 1.0))) as f32
    }))
}

fn sample_pattern(wavelength: Interval, contrast: Interval, rng: &mut Pcg32) -> Pattern {
    // Logarithmic, so that fine grain is as common as broad shading.
    let waves =
        [(); 2].map(|()| (sample_heading(rng) / wavelength.sample_log_uniform(rng) as f32).extend(rng.random()).into());
    let contrast = contrast.sample(rng) as f32 * (Vec3::splat(0.8) + sample_vector(0.2, rng));
    let (warp, crossing) = (rng.random::<f32>().powi(2), rng.random());
    let sharpness = 1.0 + 8.0 * rng.random::<f32>().powi(3);
    Pattern { waves, warp, crossing, sharpness, contrast: contrast.into() }
}
