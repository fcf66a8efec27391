//! Random colours and textures.

use std::f64::consts::TAU;

use glam::{Vec2, Vec3};
use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_render::{Pattern, ProceduralTexture, TextureFamily};
use serde::Deserialize;

use crate::values::Interval;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    Wood,
    Marble,
    Cloth,
    Tiles,
    Print,
}

/// One of `families`, or of all if there are none, on a surface whose own colour is `own`.
pub(super) fn sample_texture(
    families: &[Family],
    size: Interval,
    contrast: Interval,
    own: Vec3,
    rng: &mut Pcg32,
) -> ProceduralTexture {
    let index = match families {
        [] => rng.random_range(0..TextureFamily::ALL.len()),
        _ => families[rng.random_range(0..families.len())] as usize,
    };
    let (family, contrast) = (TextureFamily::ALL[index], contrast.sample(rng) as f32);
    let across = sample_heading(rng) / size.sample_log_uniform(rng) as f32;
    let down = across.perp() * rng.random_range(0.7..1.4);
    // A slant gives upright faces a pattern too.
    let mapping =
        [across, down].map(|axis| axis.extend(axis.length() * rng.random_range(-1.0..1.0)).extend(rng.random()));
    // Wood and stone are mostly shades of one colour.
    let is_natural = matches!(family, TextureFamily::Wood | TextureFamily::Marble);
    let colours = [(); 2].map(|()| {
        let whole = Interval { low: 0.0, high: 1.0 };
        let (shade, other) = (own * rng.random_range(0.1..1.6), sample_colour(None, whole, whole, rng));
        own.lerp(shade.lerp(other, rng.random::<f32>().powf(if is_natural { 3.0 } else { 0.4 })), contrast.sqrt())
    });
    ProceduralTexture::new(family, rng.random::<u32>() as usize, mapping, colours, contrast * rng.random::<f32>())
}

pub(super) fn sample_vector(spread: f64, rng: &mut Pcg32) -> Vec3 {
    Vec3::from([(); 3].map(|()| Interval::symmetric(spread).sample(rng) as f32))
}

pub(super) fn sample_heading(rng: &mut Pcg32) -> Vec2 {
    Vec2::from_angle(Interval { low: 0.0, high: TAU }.sample(rng) as f32)
}

pub(super) fn sample_colour(
    hue_degrees: Option<Interval>,
    saturation: Interval,
    value: Interval,
    rng: &mut Pcg32,
) -> Vec3 {
    let sixths = hue_degrees.unwrap_or(Interval { low: 0.0, high: 360.0 }).sample(rng) / 60.0;
    let (saturation, value) = (saturation.sample(rng), value.sample(rng));
    // Each channel is full within one sixth of the circle from its own hue, and gone beyond two.
    Vec3::from([0.0, 2.0, 4.0].map(|own_hue: f64| {
        let away = ((sixths - own_hue + 3.0).rem_euclid(6.0) - 3.0).abs();
        (value * (1.0 - saturation * (away - 1.0).clamp(0.0, 1.0))) as f32
    }))
}

pub(super) fn sample_pattern(wavelength: Interval, contrast: Interval, rng: &mut Pcg32) -> Pattern {
    // Logarithmic, so that fine grain is as common as broad shading.
    let waves =
        [(); 2].map(|()| (sample_heading(rng) / wavelength.sample_log_uniform(rng) as f32).extend(rng.random()).into());
    let contrast = contrast.sample(rng) as f32 * (Vec3::splat(0.8) + sample_vector(0.2, rng));
    let (warp, crossing) = (rng.random::<f32>().powi(2), rng.random());
    let sharpness = 1.0 + 8.0 * rng.random::<f32>().powi(3);
    Pattern { waves, warp, crossing, sharpness, contrast: contrast.into() }
}
