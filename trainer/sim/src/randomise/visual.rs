//! Visual randomisation. It all follows from one seed, so a stored state can be re-rendered with a new one.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{Affine3A, Quat, Vec2, Vec3, Vec3A};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_physics::{Model, Object};
use saccade_render::{Backdrop, Lamp, Light, Pattern, ProceduralTexture, Texture, Webcam};

use super::Clutter;
use super::colour::{sample_colour, sample_heading, sample_pattern, sample_texture, sample_vector};
use super::depth::DepthSensor;
use super::looks::{Colour, TextureTerm, VisualTerm};
use crate::values::{Interval, Named};

/// This share of the clutter has a texture, which repeats every so many metres.
const PRINTED_CLUTTER: (f64, Interval) = (0.25, Interval { low: 0.05, high: 0.4 });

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
    pub(crate) procedural: Option<ProceduralTexture>,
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
    webcam: Option<Webcam>,
    pub(crate) depth_sensor: Option<DepthSensor>,
}

impl VisualParams {
    /// With no seed, it takes the model's own appearance.
    pub(crate) fn resample(
        &mut self,
        terms: &[VisualTerm],
        clutter: Option<&Clutter>,
        model: &Model,
        backdrops: &Backdrops,
        seed: Option<u64>,
    ) {
        let nominal =
            |geom| GeomAppearance { colour: Vec3::from_slice(&model.geom_colour(geom)), ..GeomAppearance::default() };
        self.geoms.clear();
        self.geoms.extend((0..model.count(Object::Geom)).map(nominal));
        self.backdrop = backdrops.skybox.clone().map(Backdrop::Skybox);
        self.cameras.clear();
        self.cameras.resize(model.count(Object::Camera), CameraOffset::default());
        (self.light, self.background, self.exposure, self.noise) = (Light::default(), Vec3::ZERO, Vec3::ONE, 0.0);
        (self.webcam, self.depth_sensor) = (None, None);

        if let Some(seed) = seed {
            let mut rng = Pcg32::seed_from_u64(seed);
            terms.iter().for_each(|term| self.apply(term, model, backdrops, &mut rng));
            clutter.into_iter().for_each(|clutter| self.paint(clutter, model, &mut rng));
        }
    }

    /// For one frame, which has its own blur. Most have little.
    pub(crate) fn webcam(&self, frame_seed: u32) -> Option<Webcam> {
        let (webcam, mut rng) = (self.webcam?, Pcg32::seed_from_u64(frame_seed.into()));
        Some(Webcam { motion: sample_heading(&mut rng) * webcam.motion.x * rng.random::<f32>(), ..webcam })
    }

    fn paint(&mut self, clutter: &Clutter, model: &Model, rng: &mut Pcg32) {
        for &geom in clutter.geoms() {
            let colour = clutter.sample_colour(model, |object| self.geoms[object].colour, rng);
            let ((share, size), contrast) = (PRINTED_CLUTTER, Interval { low: 0.0, high: 0.5 });
            let procedural = rng.random_bool(share).then(|| sample_texture(&[], size, contrast, colour, rng));
            self.geoms[geom] = GeomAppearance { colour, procedural, ..GeomAppearance::default() };
        }
    }

    fn apply(&mut self, term: &VisualTerm, model: &Model, backdrops: &Backdrops, rng: &mut Pcg32) {
        match term {
            VisualTerm::Colour(Colour { geom, materials, hue_degrees, saturation, value, .. }) => {
                let colour = sample_colour(*hue_degrees, *saturation, *value, rng);
                for (index, appearance) in self.geoms.iter_mut().enumerate() {
                    let named = geom.as_ref().is_some_and(|geom| geom.indices.contains(&index));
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
            VisualTerm::Texture(TextureTerm { geom, families, size, contrast, share }) if rng.random_bool(share.0) => {
                let appearance = &mut self.geoms[geom.index];
                appearance.procedural = Some(sample_texture(families, *size, *contrast, appearance.colour, rng));
                appearance.hides_texture = true;
            }
            VisualTerm::Room { size, contrast } => {
                self.backdrop = Some(Backdrop::Procedural(sample_texture(&[], *size, *contrast, self.background, rng)));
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
            VisualTerm::Light { tilt_degrees, ambient, diffuse, headlight } => {
                self.light.lamps[0].towards = sample_direction(*tilt_degrees, rng);
                let [ambient, diffuse, headlight] = [ambient, diffuse, headlight].map(|range| range.sample(rng) as f32);
                (self.light.ambient, self.light.lamps[0].diffuse, self.light.headlight) = (ambient, diffuse, headlight);
            }
            VisualTerm::SecondLamp { tilt_degrees, diffuse, share } if rng.random_bool(share.0) => {
                let (towards, diffuse) = (sample_direction(*tilt_degrees, rng), diffuse.sample(rng) as f32);
                self.light.lamps[1] = Lamp { towards, diffuse, penumbra: None };
            }
            VisualTerm::Shadows { penumbra, share } if rng.random_bool(share.0) => {
                for lamp in self.light.lamps.iter_mut().filter(|lamp| lamp.diffuse > 0.0) {
                    lamp.penumbra = Some(penumbra.sample(rng) as f32);
                }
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
            VisualTerm::Webcam(webcam) => self.webcam = Some(webcam.sample(rng)),
            VisualTerm::DepthSensor(sensor) => self.depth_sensor = Some(sensor.sample(rng)),
            VisualTerm::Photo { .. }
            | VisualTerm::Texture(_)
            | VisualTerm::SecondLamp { .. }
            | VisualTerm::Shadows { .. } => {}
        }
    }

    fn set_pattern(&mut self, geom: &Named, pattern: Pattern) {
        let appearance = &mut self.geoms[geom.index];
        (appearance.pattern, appearance.hides_texture) = (Some(pattern), true);
    }
}

fn sample_direction(tilt_degrees: Interval, rng: &mut Pcg32) -> Vec3A {
    let tilt = tilt_degrees.sample(rng).to_radians() as f32;
    (sample_heading(rng) * tilt.sin()).extend(tilt.cos()).into()
}
