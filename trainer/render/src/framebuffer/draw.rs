//! Fills a framebuffer's samples.

use glam::{Affine3A, Vec2, Vec3, Vec3A, Vec3Swizzles};
use pulp::Simd;

use super::backdrop;
use crate::bounds::{NEAR, PixelRect, Viewport};
use crate::lanes::{Lanes, Vectors, to_byte, triangle_wave};
use crate::mesh::Triangle;
use crate::shapes::{Cuboid, Cylinder, Ellipsoid, Lighting, Plane, Surface};
use crate::{Camera, Framebuffer, Mesh, Pattern, Scene, Shape, Texture, UvMapping};

/// Unless `is_shaded`, only the depth is drawn.
#[inline(always)]
pub(super) fn scene<S: Simd>(simd: S, framebuffer: &mut Framebuffer, scene: &Scene, camera: &Camera, is_shaded: bool) {
    if is_shaded {
        backdrop::fill(framebuffer, scene, camera);
    }
    framebuffer.depth.fill(f32::INFINITY);

    let size = Vec2::new(framebuffer.width as f32, framebuffer.height as f32);
    let viewport =
        Viewport { size, focal_length: camera.focal_length, principal_point: size / 2.0 + camera.principal_point };
    let middle = (-camera.principal_point / camera.focal_length).extend(1.0).into();
    let light = &scene.light;
    let sources = [Vec3A::from(light.towards) * light.diffuse, -camera.pose.z_axis * light.headlight];
    for geom in &scene.geoms {
        let from_world = rigid_inverse(&geom.pose);
        let from_camera = from_world * camera.pose;
        let to_camera = rigid_inverse(&from_camera);
        let Some(area) = viewport.around_box(geom.shape.half_bounds(), &to_camera) else { continue };

        let eye = from_camera.translation;
        let lighting = Lighting { ambient: light.ambient, sources: sources.map(|source| from_world.matrix3 * source) };
        let mut rays = Rays {
            simd,
            eye,
            right: from_camera.x_axis / camera.focal_length,
            down: from_camera.y_axis / camera.focal_length,
            forward: from_camera.transform_vector3a(middle),
            spacing: 1.0 / camera.focal_length / (framebuffer.samples as f32).sqrt(),
            is_shaded,
            colour: geom.colour * scene.exposure * 255.0,
            pattern: geom.pattern,
            material: geom.material.as_ref().map(|material| (&*material.texture, &material.uv_mapping)),
        };
        match geom.shape {
            Shape::Plane { half_size } => rays.fill(framebuffer, area, &Plane::new(half_size, eye, &lighting)),
            Shape::Box { half_size } => rays.fill(framebuffer, area, &Cuboid::new(half_size, eye, &lighting)),
            Shape::Ellipsoid { half_size } => {
                rays.fill(framebuffer, area, &Ellipsoid { eye, inverse_size: half_size.recip(), lighting });
            }
            Shape::Cylinder { radius, half_length } => {
                rays.fill(framebuffer, area, &Cylinder::<false> { eye, radius, half_length, lighting });
            }
            Shape::Capsule { radius, half_length } => {
                rays.fill(framebuffer, area, &Cylinder::<true> { eye, radius, half_length, lighting });
            }
            Shape::Mesh(ref mesh) => rays.fill_mesh(framebuffer, mesh, viewport, &to_camera, &lighting),
        }
    }
}

fn rigid_inverse(pose: &Affine3A) -> Affine3A {
    let matrix3 = pose.matrix3.transpose();
    Affine3A { matrix3, translation: -(matrix3 * pose.translation) }
}

/// A camera's rays in one geom's frame, and how that geom looks.
struct Rays<'a, S> {
    simd: S,
    eye: Vec3A,
    /// A ray's direction is `forward` plus these for each pixel from the centre, so distance along it is depth.
    right: Vec3A,
    down: Vec3A,
    forward: Vec3A,
    /// Between neighbours, at a depth of one metre.
    spacing: f32,
    is_shaded: bool,
    colour: Vec3,
    pattern: Option<Pattern>,
    material: Option<(&'a Texture, &'a UvMapping)>,
}

impl<'a, S: Simd> Rays<'a, S> {
    #[inline(always)]
    fn fill_mesh(
        &mut self,
        framebuffer: &mut Framebuffer,
        mesh: &'a Mesh,
        viewport: Viewport,
        to_camera: &Affine3A,
        lighting: &Lighting,
    ) {
        let mut projected = std::mem::take(&mut framebuffer.projected);
        projected.clear();
        projected.extend(mesh.vertices.iter().map(|&vertex| viewport.project(to_camera.transform_point3a(vertex))));
        for (index, face) in mesh.faces.iter().enumerate() {
            if face.normal.dot(self.eye) <= face.distance {
                continue;
            }
            let [a, b, c] = [face.corners[0] as usize, face.corners[1] as usize, face.corners[2] as usize];
            let low = projected[a].min(projected[b]).min(projected[c]);
            let high = projected[a].max(projected[b]).max(projected[c]);
            let corners = [mesh.vertices[a], mesh.vertices[b], mesh.vertices[c]];
            let area = if low.z >= NEAR {
                viewport.between(low.xy(), high.xy())
            } else if high.z >= NEAR {
                viewport.around(&corners.map(|corner| to_camera.transform_point3a(corner)), |_| [0, 1, 2])
            } else {
                None
            };
            let Some(area) = area else { continue };
            if let (Some((_, uv_mapping)), Some(own)) = (&mut self.material, mesh.uv_mappings.get(index)) {
                *uv_mapping = own;
            }
            let from_eye = [corners[0] - self.eye, corners[1] - self.eye, corners[2] - self.eye];
            let triangle = Triangle::new(from_eye, face.normal, [low.z, high.z], lighting.on_face(face.normal));
            self.fill(framebuffer, area, &triangle);
        }
        framebuffer.projected = projected;
    }

    #[inline(always)]
    fn fill(&self, framebuffer: &mut Framebuffer, PixelRect { columns, rows }: PixelRect, surface: &impl Surface) {
        let Self { simd, right, down, .. } = *self;
        let first = columns.start * framebuffer.samples / S::F32_LANES * S::F32_LANES;
        let last = (columns.end * framebuffer.samples).next_multiple_of(S::F32_LANES);
        let (sample_x, _) = S::as_simd_f32s(&framebuffer.sample_x[first..last]);
        let (sample_y, _) = S::as_simd_f32s(&framebuffer.sample_y[first..last]);

        for row in rows {
            let span = row * framebuffer.stride + first..row * framebuffer.stride + last;
            let (depths, _) = S::as_mut_simd_f32s(&mut framebuffer.depth[span.clone()]);
            let (colours, _) = S::as_mut_simd_u32s(&mut framebuffer.colour[span]);
            let ahead = self.forward + down * (row as f32 - framebuffer.height as f32 / 2.0);

            for (((depth, colour), &x), &y) in depths.iter_mut().zip(colours).zip(sample_x).zip(sample_y) {
                let (x, y) = (Lanes { simd, raw: x }, Lanes { simd, raw: y });
                let direction = Vectors {
                    x: x * right.x + y * down.x + ahead.x,
                    y: x * right.y + y * down.y + ahead.y,
                    z: x * right.z + y * down.z + ahead.z,
                };
                let (hit, distance) = surface.intersect(direction);
                let visible = hit & x.splat(NEAR).less_than(distance) & distance.less_than(x.with(*depth));
                if visible.any() {
                    *depth = visible.select(distance, x.with(*depth)).raw;
                    if self.is_shaded {
                        let point = direction.along_ray(self.eye, distance);
                        let shade = self.shade(point, distance, surface.brightness(point));
                        *colour = simd.select_u32s(visible.raw, shade, *colour);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn shade(&self, point: Vectors<S>, depth: Lanes<S>, brightness: Lanes<S>) -> S::u32s {
        let mut channels = [brightness * self.colour.x, brightness * self.colour.y, brightness * self.colour.z];
        if let Some(Pattern { waves: [first, second], warp, crossing, sharpness, contrast }) = self.pattern {
            let across = triangle_wave(point.x * second[0] + point.y * second[1] + second[2]);
            let along = triangle_wave(point.x * first[0] + point.y * first[1] + first[2] + across * warp);
            let strength = (along * (across * crossing + (1.0 - crossing)) * sharpness).clamp(-1.0, 1.0);
            for (channel, contrast) in channels.iter_mut().zip(contrast) {
                *channel *= strength * contrast + 1.0;
            }
        }
        if let Some((texture, uv_mapping)) = self.material {
            for lane in 0..S::F32_LANES {
                let position = Vec3A::new(point.x.as_slice()[lane], point.y.as_slice()[lane], point.z.as_slice()[lane]);
                let tint = uv_mapping.colour(texture, position, depth.as_slice()[lane] * self.spacing);
                for (channel, tint) in channels.iter_mut().zip(tint.to_array()) {
                    channel.as_slice_mut()[lane] *= tint;
                }
            }
        }
        let simd = self.simd;
        let green = simd.wrapping_dyn_shl_u32s(to_byte(channels[1]), simd.splat_u32s(10));
        let blue = simd.wrapping_dyn_shl_u32s(to_byte(channels[2]), simd.splat_u32s(20));
        simd.or_u32s(simd.or_u32s(to_byte(channels[0]), green), blue)
    }
}
