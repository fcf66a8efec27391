//! Procedural textures. Each holds weights and no colours, so that a few of them give any number of surfaces.

mod families;
mod noise;

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use glam::{Vec3, Vec3A, Vec4};

pub use self::families::TextureFamily;
use crate::lanes::{Lanes, LanesExt, Simd, Vectors, VectorsExt, unpack};

/// Texels along each side.
const SIDE: usize = 128;
/// Each mip level after the first is used from this many texels of the first to a pixel.
const FOOTPRINTS: [f32; 4] = [1.5, 3.0, 6.0, 12.0];
const VARIANTS: usize = 24;
const FULL_WEIGHT: f32 = 1023.0;

/// Three weights of ten bits in each, level after level. The length is a power of two, so any index is cheap to wrap.
type Texels = [u32; 2 * SIDE * SIDE];

/// A tiling image that blends a surface's own colour with two others.
#[derive(Clone, Copy, Debug)]
pub struct ProceduralTexture {
    texels: &'static Texels,
    /// The repeats along each axis of the image, as affine functions of a point in the geom's frame.
    pub mapping: [Vec4; 2],
    /// The two other colours.
    pub colours: [Vec3; 2],
    /// The relative change of brightness at the extremes of its grain.
    pub grain: f32,
}

impl ProceduralTexture {
    /// One of a family's images, which is generated when it is first asked for. Any `variant` will do.
    pub fn new(family: TextureFamily, variant: usize, mapping: [Vec4; 2], colours: [Vec3; 2], grain: f32) -> Self {
        const COUNT: usize = TextureFamily::ALL.len() * VARIANTS;
        static GENERATED: [OnceLock<Box<Texels>>; COUNT] = [const { OnceLock::new() }; COUNT];
        let index = family as usize * VARIANTS + variant % VARIANTS;
        let texels = GENERATED[index].get_or_init(|| with_levels(family.generate(index as u64)));
        Self { texels, mapping, colours, grain }
    }

    /// Its colour times `gain` at these points, which are `span` from their neighbours. `own` has that gain already.
    #[inline(always)]
    pub(crate) fn colour<S: Simd>(&self, point: Vectors<S>, span: Lanes<S>, own: Vec3A, gain: Vec3A) -> Vectors<S> {
        let (simd, [across, down]) = (span.simd, self.mapping);
        let footprint = span * (Vec3A::from_vec4(across).length().max(Vec3A::from_vec4(down).length()) * SIDE as f32);
        let (mut side, mut first) = (span.splat(SIDE as f32), span.splat(0.0));
        for least in FOOTPRINTS {
            let is_coarser = footprint.greater_than(span.splat(least));
            (side, first) = (is_coarser.select(side * 0.5, side), is_coarser.keep(side).mul_add(side, first));
        }
        let index = texel(point, down, side).mul_add(side, texel(point, across, side) + first);
        let (indices, mut texels) = ([index.to_integer()], [simd.splat_u32s(0)]);
        for (texel, &index) in cast_slice_mut::<_, u32>(&mut texels).iter_mut().zip(cast_slice::<_, u32>(&indices)) {
            *texel = self.texels[index as usize % self.texels.len()];
        }
        let weights = unpack(simd, texels[0]);
        let [first, second] = self.colours;
        let first = Vectors::splat(simd, ((Vec3A::from(first) * gain - own) / FULL_WEIGHT).into());
        let second = Vectors::splat(simd, ((Vec3A::from(second) * gain - own) / FULL_WEIGHT).into());
        let blend = second.mul_add(weights.y, first.along_ray(own, weights.x));
        (blend * weights.z.scale_add(2.0 * self.grain / FULL_WEIGHT, 1.0 - self.grain)).max(Vectors::zero(simd))
    }
}

/// The column or the row.
#[inline(always)]
fn texel<S: Simd>(point: Vectors<S>, mapping: Vec4, side: Lanes<S>) -> Lanes<S> {
    let repeats = point.dot_with(Vec3A::from_vec4(mapping)) + mapping.w;
    ((repeats - repeats.floor()) * side).floor()
}

fn with_levels(mut image: Vec<Vec3A>) -> Box<Texels> {
    let pack = |weights: &Vec3A| {
        let [x, y, z] = (weights.clamp(Vec3A::ZERO, Vec3A::ONE) * FULL_WEIGHT).to_array().map(|weight| weight as u32);
        x | y << 10 | z << 20
    };
    let mut texels = Vec::from_iter(image.iter().map(pack));
    for side in (1..=FOOTPRINTS.len()).map(|level| SIDE >> level) {
        let mean = |index: usize| {
            let corner = index / side * 4 * side + index % side * 2;
            [0, 1, 2 * side, 2 * side + 1].iter().map(|offset| image[corner + offset]).sum::<Vec3A>() / 4.0
        };
        image = (0..side * side).map(mean).collect();
        texels.extend(image.iter().map(pack));
    }
    texels.resize(2 * SIDE * SIDE, 0);
    texels.try_into().expect("it has every level")
}
