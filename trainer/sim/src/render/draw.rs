//! Fills a canvas's samples.

use glam::{Affine3A, Vec2, Vec3, Vec3A, Vec3Swizzles};
use pulp::Simd;

use super::bounds::{NEAR, Rectangle, Screen};
use super::lanes::{Lanes, Vectors};
use super::mesh::Triangle;
use super::shapes::{Cuboid, Ellipsoid, Lighting, Plane, Rod, Surface};
use super::{Camera, Canvas, Mesh, Pattern, Scene, Shape, Texture, Wrapping, backdrop};

/// Unless `is_shaded`, only the depth is drawn.
#[inline(always)]
pub(super) fn scene<S: Simd>(simd: S, canvas: &mut Canvas, scene: &Scene, camera: &Camera, is_shaded: bool) {
    if is_shaded {
        backdrop::fill(canvas, scene, camera);
    }
    canvas.depth.fill(f32::INFINITY);

    let size = Vec2::new(canvas.width as f32, canvas.height as f32);
    let screen =
        Screen { size, focal_length: camera.focal_length, principal_point: size / 2.0 + camera.principal_point };
    let middle = (-camera.principal_point / camera.focal_length).extend(1.0).into();
    let light = &scene.light;
    let sources = [Vec3A::from(light.towards) * light.diffuse, -camera.pose.z_axis * light.headlight];
    for solid in &scene.solids {
        let from_world = rigid_inverse(&solid.pose);
        let from_camera = from_world * camera.pose;
        let to_camera = rigid_inverse(&from_camera);
        let Some(area) = screen.around_box(solid.shape.half_bounds(), &to_camera) else { continue };

        let eye = from_camera.translation;
        let lighting = Lighting { ambient: light.ambient, sources: sources.map(|source| from_world.matrix3 * source) };
        let mut rays = Rays {
            simd,
            eye,
            right: from_camera.x_axis / camera.focal_length,
            down: from_camera.y_axis / camera.focal_length,
            forward: from_camera.transform_vector3a(middle),
            spacing: 1.0 / camera.focal_length / (canvas.samples as f32).sqrt(),
            is_shaded,
            colour: solid.colour * scene.exposure * 255.0,
            pattern: solid.pattern,
            paint: solid.paint.as_ref().map(|paint| (&*paint.texture, &paint.wrapping)),
        };
        match solid.shape {
            Shape::Plane { half_size } => rays.fill(canvas, area, &Plane::new(half_size, eye, &lighting)),
            Shape::Box { half_size } => rays.fill(canvas, area, &Cuboid::new(half_size, eye, &lighting)),
            Shape::Ellipsoid { half_size } => {
                rays.fill(canvas, area, &Ellipsoid { eye, inverse_size: half_size.recip(), lighting });
            }
            Shape::Cylinder { radius, half_length } => {
                rays.fill(canvas, area, &Rod::<false> { eye, radius, half_length, lighting });
            }
            Shape::Capsule { radius, half_length } => {
                rays.fill(canvas, area, &Rod::<true> { eye, radius, half_length, lighting });
            }
            Shape::Mesh(ref mesh) => rays.fill_mesh(canvas, mesh, screen, &to_camera, &lighting),
        }
    }
}

fn rigid_inverse(pose: &Affine3A) -> Affine3A {
    let matrix3 = pose.matrix3.transpose();
    Affine3A { matrix3, translation: -(matrix3 * pose.translation) }
}

/// A camera's rays in one solid's frame, and how that solid looks.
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
    paint: Option<(&'a Texture, &'a Wrapping)>,
}

impl<'a, S: Simd> Rays<'a, S> {
    #[inline(always)]
    fn fill_mesh(
        &mut self,
        canvas: &mut Canvas,
        mesh: &'a Mesh,
        screen: Screen,
        to_camera: &Affine3A,
        lighting: &Lighting,
    ) {
        let mut projected = std::mem::take(&mut canvas.projected);
        projected.clear();
        projected.extend(mesh.vertices.iter().map(|&vertex| screen.project(to_camera.transform_point3a(vertex))));
        for (index, face) in mesh.faces.iter().enumerate() {
            if face.normal.dot(self.eye) <= face.distance {
                continue;
            }
            let [a, b, c] = [face.corners[0] as usize, face.corners[1] as usize, face.corners[2] as usize];
            let low = projected[a].min(projected[b]).min(projected[c]);
            let high = projected[a].max(projected[b]).max(projected[c]);
            let corners = [mesh.vertices[a], mesh.vertices[b], mesh.vertices[c]];
            let area = if low.z >= NEAR {
                screen.between(low.xy(), high.xy())
            } else if high.z >= NEAR {
                screen.around(&corners.map(|corner| to_camera.transform_point3a(corner)), |_| [0, 1, 2])
            } else {
                None
            };
            let Some(area) = area else { continue };
            if let (Some((_, wrapping)), Some(own)) = (&mut self.paint, mesh.wrappings.get(index)) {
                *wrapping = own;
            }
            let from_eye = [corners[0] - self.eye, corners[1] - self.eye, corners[2] - self.eye];
            self.fill(
                canvas,
                area,
                &Triangle::new(from_eye, face.normal, [low.z, high.z], lighting.on_face(face.normal)),
            );
        }
        canvas.projected = projected;
    }

    #[inline(always)]
    fn fill(&self, canvas: &mut Canvas, Rectangle { columns, rows }: Rectangle, surface: &impl Surface) {
        let Self { simd, right, down, .. } = *self;
        let first = columns.start * canvas.samples / S::F32_LANES * S::F32_LANES;
        let last = (columns.end * canvas.samples).next_multiple_of(S::F32_LANES);
        let (sample_x, _) = S::as_simd_f32s(&canvas.sample_x[first..last]);
        let (sample_y, _) = S::as_simd_f32s(&canvas.sample_y[first..last]);

        for row in rows {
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
                    *depth = visible.select(distance, x.with(*depth)).raw;
                    if self.is_shaded {
                        let point = direction.reach(self.eye, distance);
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
            let across = (point.x * second[0] + point.y * second[1] + second[2]).triangle_wave();
            let along = (point.x * first[0] + point.y * first[1] + first[2] + across * warp).triangle_wave();
            let strength = (along * (across * crossing + (1.0 - crossing)) * sharpness).clamp(-1.0, 1.0);
            for (channel, contrast) in channels.iter_mut().zip(contrast) {
                *channel = *channel * (strength * contrast + 1.0);
            }
        }
        if let Some((texture, wrapping)) = self.paint {
            for lane in 0..S::F32_LANES {
                let place = Vec3A::new(point.x.each()[lane], point.y.each()[lane], point.z.each()[lane]);
                let tint = wrapping.colour(texture, place, depth.each()[lane] * self.spacing);
                for (channel, tint) in channels.iter_mut().zip(tint.to_array()) {
                    channel.each_mut()[lane] *= tint;
                }
            }
        }
        let simd = self.simd;
        let green = simd.wrapping_dyn_shl_u32s(channels[1].to_byte(), simd.splat_u32s(10));
        let blue = simd.wrapping_dyn_shl_u32s(channels[2].to_byte(), simd.splat_u32s(20));
        simd.or_u32s(simd.or_u32s(channels[0].to_byte(), green), blue)
    }
}
