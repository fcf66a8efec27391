//! Draws a geom into the samples within its bounding rectangle. A mesh's triangles are each drawn in the same way.

use glam::{Vec3A, Vec3Swizzles};

use super::Samples;
use super::shapes::{Cuboid, Cylinder, Ellipsoid, Plane, Surface, Triangle};
use crate::bounds::{NEAR, PixelRect, Viewport};
use crate::lanes::{Lanes, Simd, Vectors, VectorsExt, pack, saturate};
use crate::shadows::Shadows;
use crate::tile::Tile;
use crate::view::{Rays, View};
use crate::{Geom, Mesh, Pattern, ProceduralTexture, Shape, Texture, UvMapping};

impl Samples {
    /// Unless `is_shaded`, only the depth is drawn.
    #[inline(always)]
    pub(crate) fn draw<S: Simd>(
        &mut self,
        simd: S,
        geom: &Geom,
        view: &View,
        viewport: Viewport,
        shadows: Option<&Shadows>,
        is_shaded: bool,
    ) {
        let mut brush = Brush {
            simd,
            view,
            spacing: 1.0 / viewport.focal_length / (self.offsets.len() as f32).sqrt(),
            is_shaded,
            shadows,
            pattern: geom.pattern,
            procedural: geom.procedural,
            material: geom.material.as_ref().map(|material| (&*material.texture, &material.uv_mapping)),
        };
        let View { rays: Rays { eye, .. }, lighting, ref area, .. } = *view;
        match geom.shape {
            Shape::Plane { half_size } => brush.fill(self, area, &Plane::new(half_size, eye, &lighting)),
            Shape::Box { half_size } => brush.fill(self, area, &Cuboid::new(half_size, eye, &lighting)),
            Shape::Ellipsoid { half_size } => {
                brush.fill(self, area, &Ellipsoid { eye, inverse_size: half_size.recip(), lighting });
            }
            Shape::Cylinder { radius, half_length } => {
                brush.fill(self, area, &Cylinder::<false> { eye, radius, half_length, lighting });
            }
            Shape::Capsule { radius, half_length } => {
                brush.fill(self, area, &Cylinder::<true> { eye, radius, half_length, lighting });
            }
            Shape::Mesh(ref mesh) => brush.fill_mesh(self, mesh, viewport),
        }
    }
}

/// How one geom looks.
struct Brush<'a, S> {
    simd: S,
    view: &'a View,
    /// Between neighbouring rays, at a depth of one metre.
    spacing: f32,
    is_shaded: bool,
    shadows: Option<&'a Shadows>,
    pattern: Option<Pattern>,
    procedural: Option<ProceduralTexture>,
    material: Option<(&'a Texture, &'a UvMapping)>,
}

impl<'a, S: Simd> Brush<'a, S> {
    #[inline(always)]
    fn fill_mesh(&mut self, samples: &mut Samples, mesh: &'a Mesh, viewport: Viewport) {
        let View { rays: Rays { eye, .. }, lighting, to_camera, .. } = *self.view;
        let mut projected = std::mem::take(&mut samples.projected);
        projected.clear();
        projected.extend(mesh.vertices.iter().map(|&vertex| viewport.project(to_camera.transform_point3a(vertex))));
        for (index, face) in mesh.faces.iter().enumerate() {
            if face.normal.dot(eye) <= face.distance {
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
            let from_eye = [corners[0] - eye, corners[1] - eye, corners[2] - eye];
            let triangle = Triangle::new(from_eye, face.normal, [low.z, high.z], lighting.on_face(face.normal));
            self.fill(samples, &area, &triangle);
        }
        samples.projected = projected;
    }

    #[inline(always)]
    fn fill(&self, samples: &mut Samples, PixelRect { columns, rows }: &PixelRect, surface: &impl Surface) {
        let (simd, Rays { eye, right, down, forward }) = (self.simd, self.view.rays);
        let first = columns.start * samples.offsets.len() / S::F32_LANES * S::F32_LANES;
        let last = (columns.end * samples.offsets.len()).next_multiple_of(S::F32_LANES);
        let (sample_x, _) = S::as_simd_f32s(&samples.x[first..last]);
        let (sample_y, _) = S::as_simd_f32s(&samples.y[first..last]);

        for row in rows.clone() {
            let span = row * samples.stride + first..row * samples.stride + last;
            let (depths, _) = S::as_mut_simd_f32s(&mut samples.depth[span.clone()]);
            let (colours, _) = S::as_mut_simd_u32s(&mut samples.colour[span]);
            let (top, per_pixel) = (row as f32 - samples.height as f32 / 2.0, samples.offsets.len());
            let ahead = forward + down * top;

            for (index, (((depth, colour), &x), &y)) in
                depths.iter_mut().zip(colours).zip(sample_x).zip(sample_y).enumerate()
            {
                let (x, y) = (Lanes { simd, raw: x }, Lanes { simd, raw: y });
                let below = Vectors::splat(simd, down.into()).along_ray(ahead, y);
                let direction = Vectors::splat(simd, right.into()).mul_add(x, below);
                let (hit, distance) = surface.intersect(direction);
                let visible = hit & x.splat(NEAR).less_than(distance) & distance.less_than(x.with(*depth));
                if visible.any() {
                    *depth = visible.select(distance, x.with(*depth)).raw;
                    if self.is_shaded {
                        let point = direction.along_ray(eye, distance);
                        let mut brightness = surface.brightness(point);
                        if let Some(shadows) = self.shadows {
                            let column = (first + index * S::F32_LANES) / per_pixel;
                            let tile = Tile { column, row, x, y: y + top };
                            brightness -= shadows.dimming(tile, S::F32_LANES.div_ceil(per_pixel), distance);
                        }
                        let shade = self.shade(point, distance, brightness.max(x.splat(0.0)));
                        *colour = simd.select_u32s(visible.raw, shade, *colour);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn shade(&self, point: Vectors<S>, depth: Lanes<S>, brightness: Lanes<S>) -> S::u32s {
        let mut colour = Vectors::splat(self.simd, self.view.colour.into());
        if let Some(texture) = &self.procedural {
            colour = texture.colour(point, depth * self.spacing, self.view.colour, self.view.gain);
        }
        colour = colour * brightness;
        if let Some(pattern) = &self.pattern {
            colour = colour * pattern.tint_at(point);
        }
        if let Some((texture, uv_mapping)) = self.material {
            let mut tints = colour;
            for lane in 0..S::F32_LANES {
                let position = Vec3A::new(point.x.as_slice()[lane], point.y.as_slice()[lane], point.z.as_slice()[lane]);
                let tint = uv_mapping.colour(texture, position, depth.as_slice()[lane] * self.spacing);
                [tints.x.as_slice_mut()[lane], tints.y.as_slice_mut()[lane], tints.z.as_slice_mut()[lane]] =
                    tint.into();
            }
            colour = colour * tints;
        }
        pack(saturate(colour), 10)
    }
}
