//! Fills a canvas's samples.

use std::ops::Range;

use glam::{Affine3A, Vec2, Vec3, Vec3A, Vec3Swizzles};
use pulp::Simd;

use super::lanes::{Lanes, Vectors};
use super::shapes::{Cuboid, Ellipsoid, Lighting, Plane, Rod, Surface};
use super::{Camera, Canvas, Pattern, Scene, Shape, Solid};

/// Nothing nearer than this many metres is drawn.
const NEAR: f32 = 0.001;

#[inline(always)]
pub(super) fn scene<S: Simd>(simd: S, canvas: &mut Canvas, scene: &Scene, camera: &Camera) {
    let background = (scene.background * scene.exposure * 255.0).round().min(Vec3::splat(255.0)).as_uvec3();
    canvas.colour.fill(background.x | background.y << 10 | background.z << 20);
    canvas.depth.fill(f32::INFINITY);

    let light = &scene.light;
    let sources = [Vec3A::from(light.towards) * light.diffuse, -camera.pose.z_axis * light.headlight];
    for solid in &scene.solids {
        let from_world = rigid_inverse(&solid.pose);
        let from_camera = from_world * camera.pose;
        let Some((columns, rows)) = covered_pixels(canvas, solid, &from_camera, camera.focal_length) else { continue };

        let eye = from_camera.translation;
        let lighting = Lighting { ambient: light.ambient, sources: sources.map(|source| from_world.matrix3 * source) };
        let patch = Patch {
            simd,
            columns,
            rows,
            eye,
            right: from_camera.x_axis / camera.focal_length,
            down: from_camera.y_axis / camera.focal_length,
            forward: from_camera.z_axis,
            colour: solid.colour * scene.exposure * 255.0,
            pattern: solid.pattern,
        };
        match solid.shape {
            Shape::Plane { half_size } => patch.fill(canvas, &Plane::new(half_size, eye, &lighting)),
            Shape::Box { half_size } => patch.fill(canvas, &Cuboid::new(half_size, eye, &lighting)),
            Shape::Ellipsoid { half_size } => {
                patch.fill(canvas, &Ellipsoid { eye, inverse_size: half_size.recip(), lighting });
            }
            Shape::Cylinder { radius, half_length } => {
                patch.fill(canvas, &Rod::<false> { eye, radius, half_length, lighting });
            }
            Shape::Capsule { radius, half_length } => {
                patch.fill(canvas, &Rod::<true> { eye, radius, half_length, lighting });
            }
        }
    }
}

fn rigid_inverse(pose: &Affine3A) -> Affine3A {
    let matrix3 = pose.matrix3.transpose();
    Affine3A { matrix3, translation: -(matrix3 * pose.translation) }
}

/// The columns and rows that may show `solid`, or none if it is out of sight.
fn covered_pixels(
    canvas: &Canvas,
    solid: &Solid,
    from_camera: &Affine3A,
    focal_length: f32,
) -> Option<(Range<usize>, Range<usize>)> {
    let half_bounds = solid.shape.half_bounds();
    if !half_bounds.is_finite() {
        return Some((0..canvas.width, 0..canvas.height));
    }
    let to_camera = rigid_inverse(from_camera);
    let corners: [Vec3A; 8] = std::array::from_fn(|corner| {
        let signs = Vec3A::from([1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 }));
        to_camera.transform_point3a(half_bounds * signs)
    });
    let (mut low, mut high) = (Vec2::INFINITY, Vec2::NEG_INFINITY);
    let mut include = |point: Vec3A| {
        let projected = point.xy() * (focal_length / point.z);
        (low, high) = (low.min(projected), high.max(projected));
    };
    for (corner, &point) in corners.iter().enumerate().filter(|(_, point)| point.z >= NEAR) {
        include(point);
        // A wrist camera sits among solids that are partly behind it. Their edges count up to the near plane.
        for behind in [1, 2, 4].map(|bit| corners[corner ^ bit]).into_iter().filter(|other| other.z < NEAR) {
            include(point.lerp(behind, (point.z - NEAR) / (point.z - behind.z)).with_z(NEAR));
        }
    }
    let size = Vec2::new(canvas.width as f32, canvas.height as f32);
    let low = (low + size / 2.0).floor().max(Vec2::ZERO);
    let high = (high + size / 2.0).ceil().min(size);
    low.cmplt(high).all().then_some((low.x as usize..high.x as usize, low.y as usize..high.y as usize))
}

/// The rays that may meet one solid, in that solid's frame.
struct Patch<S> {
    simd: S,
    columns: Range<usize>,
    rows: Range<usize>,
    eye: Vec3A,
    /// A ray's direction is `forward` plus these for each pixel from the centre, so distance along it is depth.
    right: Vec3A,
    down: Vec3A,
    forward: Vec3A,
    colour: Vec3,
    pattern: Option<Pattern>,
}

impl<S: Simd> Patch<S> {
    #[inline(always)]
    fn fill(&self, canvas: &mut Canvas, surface: &impl Surface) {
        let Self { simd, right, down, .. } = *self;
        let first = self.columns.start * canvas.samples / S::F32_LANES * S::F32_LANES;
        let last = (self.columns.end * canvas.samples).next_multiple_of(S::F32_LANES);
        let (sample_x, _) = S::as_simd_f32s(&canvas.sample_x[first..last]);
        let (sample_y, _) = S::as_simd_f32s(&canvas.sample_y[first..last]);

        for row in self.rows.clone() {
            let span = row * canvas.stride + first..row * canvas.stride + last;
            let (depths, _) = S::as_mut_simd_f32s(&mut canvas.depth[span.clone()]);
            let (colours, _) = S::as_mut_simd_u32s(&mut canvas.colour[span]);
            let ahead = self.forward + down * (row as f32 - canvas.height as f32 / 2.0);

            for (((depth, colour), &x), &y) in depths.iter_mut().zip(colours).zip(sample_x).zip(sample_y) {
                let (x, y) = (Lanes { simd, raw: x }, Lanes { simd, raw: y });
                let direction = Vectors {
                    x: x * right.x + y * down.x + ahead.x,
                    y: x * right.y + y * down.y + ahead.y,
                    z: x * right.z + y * down.z + ahead.z,
                };
                let (met, distance) = surface.meet(direction);
                let visible = met & x.all(NEAR).below(distance) & distance.below(x.with(*depth));
                if visible.any() {
                    let point = direction.reach(self.eye, distance);
                    *depth = visible.select(distance, x.with(*depth)).raw;
                    *colour = simd.select_u32s(visible.raw, self.shade(point, surface.brightness(point)), *colour);
                }
            }
        }
    }

    #[inline(always)]
    fn shade(&self, point: Vectors<S>, brightness: Lanes<S>) -> S::u32s {
        let mut channels = [brightness * self.colour.x, brightness * self.colour.y, brightness * self.colour.z];
        if let Some(Pattern { waves: [first, second], warp, crossing, sharpness, contrast }) = self.pattern {
            let across = (point.x * second[0] + point.y * second[1] + second[2]).triangle_wave();
            let along = (point.x * first[0] + point.y * first[1] + first[2] + across * warp).triangle_wave();
            let strength = (along * (across * crossing + (1.0 - crossing)) * sharpness).clamp(-1.0, 1.0);
            for (channel, contrast) in channels.iter_mut().zip(contrast) {
                *channel = *channel * (strength * contrast + 1.0);
            }
        }
        let simd = self.simd;
        let green = simd.wrapping_dyn_shl_u32s(channels[1].to_byte(), simd.splat_u32s(10));
        let blue = simd.wrapping_dyn_shl_u32s(channels[2].to_byte(), simd.splat_u32s(20));
        simd.or_u32s(simd.or_u32s(channels[0].to_byte(), green), blue)
    }
}
