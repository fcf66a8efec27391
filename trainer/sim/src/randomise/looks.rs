//! The terms of a task's `looks`.

use glam::Vec2;
use rand_pcg::Pcg32;
use saccade_render::Webcam;
use saccade_support::document::any_case;
use serde::Deserialize;

use super::colour::Family;
use super::depth::DepthSensorTerm;
use crate::values::{Geoms, Interval, Named, Names, OrOne, SpecError, invalid, require_within};

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum VisualTerm {
    /// The HSV colour of a `geom`, a `material` or several `materials`. By default `hue_degrees` = [0, 360].
    Colour(Colour),
    /// The background colour. By default `hue_degrees` = [0, 360].
    Background { hue_degrees: Option<Interval>, saturation: Interval, value: Interval },
    /// A JPEG or PNG background, used in the fraction `share` of episodes, with the geoms in `instead_of` hidden. It is
    /// centre-cropped to the image's aspect ratio, or randomly cropped if `zoom` is given.
    Photo { files: Vec<String>, instead_of: Option<Vec<Named>>, zoom: Option<Interval>, share: OrOne },
    /// Stripes, checks or blotches.
    Pattern { geom: Named, wavelength: Interval, contrast: Interval },
    /// A generated texture of `wood`, `marble`, `cloth`, `tiles` or `print`, which repeats every `size` metres. It
    /// blends the geom's colour with two random ones. List a family twice to double its share. By default `families` =
    /// all.
    Texture(TextureTerm),
    /// Such a texture behind everything, over the background colour. `size` is in radians.
    Room { size: Interval, contrast: Interval },
    /// A checkerboard that is the same in every episode.
    Checks { geom: Named, size: f64, contrast: f64 },
    /// One directional light, tilted from the vertical.
    Light { tilt_degrees: Interval, ambient: Interval, diffuse: Interval, headlight: Interval },
    /// Another directional light.
    SecondLamp { tilt_degrees: Interval, diffuse: Interval, share: OrOne },
    /// [Shadows](scenes.md#rendering) from the lights before it, with soft edges of this width.
    Shadows { penumbra: Interval, share: OrOne },
    /// The camera's position, rotation and field of view, each by up to ± the value on every axis.
    Camera { camera: Named, shift: f64, turn_degrees: f64, fov_degrees: f64 },
    /// Image brightness, and each colour channel's gain by up to ± `tint`.
    Exposure { gain: Interval, tint: f64 },
    /// Sensor noise, with its standard deviation as a fraction of full scale.
    Noise { deviation: Interval },
    /// A depth camera's range in metres, outside which it reads nothing; its scale; its noise at 1 m, which grows with
    /// the square of the depth; and the share of pixels with no reading.
    DepthSensor(DepthSensorTerm),
    /// [A webcam's processing](#webcam).
    Webcam(WebcamTerm),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TextureTerm {
    pub(super) geom: Named,
    #[serde(default, deserialize_with = "any_case")]
    pub(super) families: Vec<Family>,
    pub(super) size: Interval,
    pub(super) contrast: Interval,
    pub(super) share: OrOne,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebcamTerm {
    blur: Interval,
    brightness: Interval,
    auto_exposure: Interval,
    auto_white_balance: Interval,
    gamma: Interval,
    saturation: Interval,
    compression: Interval,
}

impl WebcamTerm {
    fn check(&self) -> Result<(), SpecError> {
        let limits = [
            ("blur", self.blur, 0.0, 8.0),
            ("brightness", self.brightness, 0.01, 1.0),
            ("auto_exposure", self.auto_exposure, 0.0, 1.0),
            ("auto_white_balance", self.auto_white_balance, 0.0, 1.0),
            ("gamma", self.gamma, 0.3, 3.0),
            ("saturation", self.saturation, 0.0, 4.0),
            ("compression", self.compression, 0.0, 64.0),
        ];
        limits.into_iter().try_for_each(|(key, range, least, most)| range.require_within(key, least, most))
    }

    /// Its `motion` is the most that any frame of the episode has.
    pub(super) fn sample(&self, rng: &mut Pcg32) -> Webcam {
        let mut sample = |range: Interval| range.sample(rng) as f32;
        Webcam {
            motion: Vec2::X * sample(self.blur),
            brightness: sample(self.brightness),
            auto_exposure: sample(self.auto_exposure),
            auto_white_balance: sample(self.auto_white_balance),
            gamma: sample(self.gamma),
            saturation: sample(self.saturation),
            quantisation: sample(self.compression),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Colour {
    pub(crate) geom: Option<Geoms>,
    pub(super) material: Option<Named>,
    #[serde(default)]
    pub(super) materials: Vec<Named>,
    pub(crate) hue_degrees: Option<Interval>,
    pub(crate) saturation: Interval,
    pub(crate) value: Interval,
}

impl VisualTerm {
    pub(crate) fn photo_files(&self) -> &[String] {
        if let Self::Photo { files, .. } = self { files } else { &[] }
    }

    /// The geom on which it draws a random texture, and which so stands for an unknown surface.
    pub(crate) fn surface(&self) -> Option<&Named> {
        if let Self::Pattern { geom, .. } | Self::Texture(TextureTerm { geom, .. }) = self { Some(geom) } else { None }
    }

    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        if let Self::Colour(Colour { saturation, value, .. }) | Self::Background { saturation, value, .. } = self {
            saturation.require_within("saturation", 0.0, 1.0).and(value.require_within("value", 0.0, 1.0))?;
        }
        if let Self::Texture(TextureTerm { size, contrast, .. }) | Self::Room { size, contrast } = self {
            size.require_within("size", 0.001, 100.0).and(contrast.require_within("contrast", 0.0, 1.0))?;
        }
        if let Self::Texture(TextureTerm { share, .. })
        | Self::Photo { share, .. }
        | Self::SecondLamp { share, .. }
        | Self::Shadows { share, .. } = self
        {
            require_within("share", share.0, 0.0, 1.0)?;
        }
        match self {
            Self::Texture(TextureTerm { geom, .. }) => names.geoms.resolve([geom]),
            Self::SecondLamp { diffuse, .. } => diffuse.require_within("diffuse", 0.0, 10.0),
            Self::Shadows { penumbra, .. } => penumbra.require_within("penumbra", 0.0, 1.0),
            Self::Webcam(webcam) => webcam.check(),
            Self::DepthSensor(sensor) => sensor.check(),
            Self::Colour(Colour { geom: None, material: None, materials, .. }) if materials.is_empty() => {
                invalid("it has nothing to paint", "give it `geom`, `material` or `materials`")
            }
            Self::Colour(Colour { geom, material, materials, .. }) => {
                materials.extend(material.take());
                names.resolve_geoms(geom)?;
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
            Self::Photo { instead_of, zoom, .. } => (names.geoms.resolve(instead_of.iter_mut().flatten()))
                .and(zoom.map_or(Ok(()), |zoom| zoom.require_within("zoom", 1.0, 100.0))),
            Self::Background { .. } | Self::Room { .. } => Ok(()),
        }
    }
}
