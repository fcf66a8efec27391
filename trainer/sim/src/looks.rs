//! Visual randomisation. A whole look follows from one seed, so a stored moment can be drawn again in a new one.

use std::f64::consts::TAU;

use glam::{Affine3A, Quat, Vec2, Vec3};
use mujoco_rs::prelude::MjModel;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::Deserialize;

use crate::render::{Backdrop, Light, Pattern};
use crate::task::{Mistake, Named, Names, Span, Task, one, require_within};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum LookTerm {
    Colour {
        geom: Option<Named>,
        material: Option<Named>,
        #[serde(default)]
        materials: Vec<Named>,
        hue_degrees: Option<Span>,
        saturation: Span,
        value: Span,
    },
    Pattern {
        geom: Named,
        wavelength: Span,
        contrast: Span,
    },
    Checks {
        geom: Named,
        size: f64,
        contrast: f64,
    },
    Background {
        hue_degrees: Option<Span>,
        saturation: Span,
        value: Span,
    },
    Photo {
        files: Vec<String>,
        #[serde(default)]
        instead_of: Vec<Named>,
        zoom: Option<Span>,
        #[serde(default = "one")]
        share: f64,
    },
    Light {
        tilt_degrees: Span,
        ambient: Span,
        diffuse: Span,
        headlight: Span,
    },
    Camera {
        camera: Named,
        shift: f64,
        turn_degrees: f64,
        fov_degrees: f64,
    },
    Exposure {
        gain: Span,
        tint: f64,
    },
    Noise {
        deviation: Span,
    },
}

impl LookTerm {
    pub(crate) fn photo_files(&self) -> &[String] {
        if let Self::Photo { files, .. } = self { files } else { &[] }
    }

    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), Mistake> {
        if let Self::Colour { saturation, value, .. } | Self::Background { saturation, value, .. } = self {
            saturation.require_within("saturation", 0.0, 1.0).and(value.require_within("value", 0.0, 1.0))?;
        }
        match self {
            Self::Colour { geom: None, material: None, materials, .. } if materials.is_empty() => {
                Err(("it has nothing to paint".to_owned(), "give it `geom`, `material` or `materials`".to_owned()))
            }
            Self::Colour { geom, material, materials, .. } => {
                materials.extend(material.take());
                names.resolve_geoms(geom)?;
                materials.iter_mut().try_for_each(|material| material.resolve("material", &names.materials))
            }
            Self::Pattern { geom, wavelength, contrast } => (geom.resolve("geom", &names.geoms))
                .and(wavelength.require_within("wavelength", 0.001, 100.0))
                .and(contrast.require_within("contrast", 0.0, 1.0)),
            Self::Checks { geom, size, contrast } => (geom.resolve("geom", &names.geoms))
                .and(require_within("size", *size, 0.001, 100.0))
                .and(require_within("contrast", *contrast, -1.0, 1.0)),
            Self::Light { ambient, diffuse, headlight, .. } => {
                [("ambient", ambient), ("diffuse", diffuse), ("headlight", headlight)]
                    .into_iter()
                    .try_for_each(|(key, span)| span.require_within(key, 0.0, 10.0))
            }
            Self::Camera { camera, fov_degrees, .. } => {
                (camera.resolve("camera", &names.cameras)).and(require_within("fov_degrees", *fov_degrees, -20.0, 20.0))
            }
            Self::Exposure { gain, tint } => {
                gain.require_within("gain", 0.0, 10.0).and(require_within("tint", *tint, -1.0, 1.0))
            }
            Self::Noise { deviation } => deviation.require_within("deviation", 0.0, 0.5),
            Self::Photo { files, .. } if files.is_empty() => {
                Err(("`files` is empty".to_owned(), "name one".to_owned()))
            }
            Self::Photo { instead_of, zoom, share, .. } => (names.resolve_geoms(instead_of))
                .and(zoom.map_or(Ok(()), |zoom| zoom.require_within("zoom", 1.0, 100.0)))
                .and(require_within("share", *share, 0.0, 1.0)),
            Self::Background { .. } => Ok(()),
        }
    }
}

/// How one camera differs from the scene's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CameraError {
    /// Along the axes of the body that carries it.
    pub(crate) shift: Vec3,
    /// About the camera's own axes.
    pub(crate) turn: Affine3A,
    pub(crate) fov_degrees: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GeomLook {
    pub(crate) colour: Vec3,
    pub(crate) pattern: Option<Pattern>,
    /// Whether a colour or a pattern has taken the place of its texture.
    pub(crate) is_repainted: bool,
    pub(crate) is_hidden: bool,
}

/// One draw of a task's looks.
#[derive(Debug, Default)]
pub(crate) struct Looks {
    pub(crate) geoms: Vec<GeomLook>,
    pub(crate) cameras: Vec<CameraError>,
    pub(crate) light: Light,
    pub(crate) background: Vec3,
    pub(crate) backdrop: Option<Backdrop>,
    pub(crate) exposure: Vec3,
    pub(crate) noise: f32,
}

impl Looks {
    /// Becomes the look for `seed`, or with none the scene as it was written.
    pub(crate) fn redraw(&mut self, task: &Task, seed: Option<u64>) {
        let model = &task.model;
        let written = |geom| GeomLook { colour: Vec3::from_slice(&written_colour(model, geom)), ..GeomLook::default() };
        self.geoms.clear();
        self.geoms.extend((0..model.geom_rgba().len()).map(written));
        self.backdrop = task.props.sky.clone().map(Backdrop::Sky);
        self.cameras.clear();
        self.cameras.resize(model.cam_fovy().len(), CameraError::default());
        (self.light, self.background, self.exposure, self.noise) = (Light::default(), Vec3::ZERO, Vec3::ONE, 0.0);

        if let Some(seed) = seed {
            let mut rng = Pcg32::seed_from_u64(seed);
            task.spec.looks.iter().for_each(|term| self.apply(term, task, &mut rng));
        }
    }

    fn apply(&mut self, term: &LookTerm, task: &Task, rng: &mut Pcg32) {
        match term {
            LookTerm::Colour { geom, materials, hue_degrees, saturation, value, .. } => {
                let drawn = draw_colour(*hue_degrees, *saturation, *value, rng);
                for (index, (look, &used)) in self.geoms.iter_mut().zip(task.model.geom_matid()).enumerate() {
                    let named = geom.as_ref().is_some_and(|geom| geom.index == index);
                    if named || materials.iter().any(|material| material.index as i32 == used) {
                        (look.colour, look.is_repainted) = (drawn, true);
                    }
                }
            }
            LookTerm::Pattern { geom, wavelength, contrast } => {
                self.cover(geom, draw_pattern(*wavelength, *contrast, rng));
            }
            LookTerm::Checks { geom, size, contrast } => {
                let cycles = (0.5 / size) as f32;
                let (waves, contrast) = ([[cycles, 0.0, 0.0], [0.0, cycles, 0.0]], [*contrast as f32; 3]);
                self.cover(geom, Pattern { waves, warp: 0.0, crossing: 1.0, sharpness: 2.0, contrast });
            }
            LookTerm::Background { hue_degrees, saturation, value } => {
                (self.background, self.backdrop) = (draw_colour(*hue_degrees, *saturation, *value, rng), None);
            }
            LookTerm::Photo { files, instead_of, zoom, share } if rng.random::<f64>() < *share => {
                let texture = task.props.photos[&files[rng.random_range(0..files.len())]].clone();
                let (zoom, pan) = match zoom {
                    Some(zoom) => (zoom.draw(rng) as f32, Vec2::new(rng.random(), rng.random())),
                    None => (1.0, Vec2::splat(0.5)),
                };
                self.backdrop = Some(Backdrop::Photo { texture, zoom, pan });
                instead_of.iter().for_each(|geom| self.geoms[geom.index].is_hidden = true);
            }
            LookTerm::Photo { .. } => {}
            LookTerm::Light { tilt_degrees, ambient, diffuse, headlight } => {
                let tilt = tilt_degrees.draw(rng).to_radians() as f32;
                let towards = (draw_heading(rng) * tilt.sin()).extend(tilt.cos()).into();
                let [ambient, diffuse, headlight] = [ambient, diffuse, headlight].map(|span| span.draw(rng) as f32);
                self.light = Light { towards, ambient, diffuse, headlight };
            }
            LookTerm::Camera { camera, shift, turn_degrees, fov_degrees } => {
                self.cameras[camera.index] = CameraError {
                    shift: draw_vector(*shift, rng),
                    turn: Affine3A::from_quat(Quat::from_scaled_axis(draw_vector(turn_degrees.to_radians(), rng))),
                    fov_degrees: Span::around_zero(*fov_degrees).draw(rng),
                };
            }
            LookTerm::Exposure { gain, tint } => {
                self.exposure = gain.draw(rng) as f32 * (1.0 + draw_vector(*tint, rng))
            }
            LookTerm::Noise { deviation } => self.noise = deviation.draw(rng) as f32,
        }
    }

    fn cover(&mut self, geom: &Named, pattern: Pattern) {
        let look = &mut self.geoms[geom.index];
        (look.pattern, look.is_repainted) = (Some(pattern), true);
    }
}

/// As in MuJoCo, a geom's own colour outranks its material's unless it is the default grey.
pub(crate) fn written_colour(model: &MjModel, geom: usize) -> [f32; 4] {
    let own = model.geom_rgba()[geom];
    match usize::try_from(model.geom_matid()[geom]) {
        Ok(material) if own == [0.5, 0.5, 0.5, 1.0] => model.mat_rgba()[material],
        _ => own,
    }
}

fn draw_vector(spread: f64, rng: &mut Pcg32) -> Vec3 {
    Vec3::from([(); 3].map(|()| Span::around_zero(spread).draw(rng) as f32))
}

fn draw_heading(rng: &mut Pcg32) -> Vec2 {
    Vec2::from_angle(Span { low: 0.0, high: TAU }.draw(rng) as f32)
}

fn draw_colour(hue_degrees: Option<Span>, saturation: Span, value: Span, rng: &mut Pcg32) -> Vec3 {
    let sixths = hue_degrees.unwrap_or(Span { low: 0.0, high: 360.0 }).draw(rng) / 60.0;
    let (saturation, value) = (saturation.draw(rng), value.draw(rng));
    // Each channel is full within one sixth of the circle from its own hue, and gone beyond two.
    Vec3::from([0.0, 2.0, 4.0].map(|own_hue: f64| {
        let away = ((sixths - own_hue + 3.0).rem_euclid(6.0) - 3.0).abs();
        (value * (1.0 - saturation * (away - 1.0).clamp(0.0, 1.0))) as f32
    }))
}

fn draw_pattern(wavelength: Span, contrast: Span, rng: &mut Pcg32) -> Pattern {
    // Logarithmic, so that fine grain is as common as broad shading.
    let waves =
        [(); 2].map(|()| (draw_heading(rng) / wavelength.draw_logarithmic(rng) as f32).extend(rng.random()).into());
    let contrast = contrast.draw(rng) as f32 * (Vec3::splat(0.8) + draw_vector(0.2, rng));
    Pattern {
        waves,
        warp: rng.random::<f32>().powi(2),
        crossing: rng.random(),
        sharpness: 1.0 + 8.0 * rng.random::<f32>().powi(3),
        contrast: contrast.into(),
    }
}
