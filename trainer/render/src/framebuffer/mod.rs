use glam::Vec2;
use pulp::{Arch, WithSimd};

use crate::analytic::{AnalyticGeom, Rasteriser};
use crate::bounds::Viewport;
use crate::lanes::Simd;
use crate::samples::{CENTRE, ROTATED_GRID, Samples};
use crate::sensor::Sensor;
use crate::shadows::Shadows;
use crate::tile::Tile;
use crate::view::View;
use crate::{Camera, Scene, backdrop};

/// How a pixel's colour is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// From one ray through its centre, as OpenGL draws without multisampling.
    Single,
    /// From four rays, on a rotated grid.
    Supersampled,
    /// As the mean over its area, so that edges look as they do in a camera's frame after it is shrunk. That is
    /// analytic, except that depth, and a scene with a mesh or a [`crate::Material`], are supersampled.
    Antialiased,
}

/// One thread's buffers for images of one size.
pub struct Framebuffer {
    width: usize,
    height: usize,
    sampling: Sampling,
    samples: Samples,
    analytic: Vec<AnalyticGeom>,
    shadows: Shadows,
    frames: [Vec<u32>; 2],
    arch: Arch,
}

impl Framebuffer {
    /// For images of this many pixels.
    pub fn new(width: usize, height: usize, sampling: Sampling) -> Self {
        let samples = Samples::new(width, height, if sampling == Sampling::Single { CENTRE } else { ROTATED_GRID });
        let (analytic, shadows, frames) = Default::default();
        Self { width, height, sampling, samples, analytic, shadows, frames, arch: Arch::new() }
    }

    /// Draws `scene` into `rgb`, as packed rows.
    pub fn render(&mut self, scene: &Scene, camera: &Camera, rgb: &mut [u8]) {
        assert_eq!(rgb.len(), self.width * self.height * 3, "the image is not the framebuffer's size");
        let is_analytic = self.sampling == Sampling::Antialiased && AnalyticGeom::supports(scene);
        let target = if is_analytic { Target::Analytic } else { Target::Colour };
        self.arch.dispatch(GeometryPass { framebuffer: self, scene, camera, target });
        self.arch.dispatch(TilePass { framebuffer: self, scene, camera, is_analytic, rgb });
    }

    /// The metres along the optical axis to each pixel's nearest sample, or infinity where nothing is seen.
    pub fn depths(&mut self, scene: &Scene, camera: &Camera) -> impl Iterator<Item = f32> {
        self.arch.dispatch(GeometryPass { framebuffer: self, scene, camera, target: Target::Depth });
        self.samples.depths()
    }

    fn size(&self) -> Vec2 {
        Vec2::new(self.width as f32, self.height as f32)
    }
}

/// What the geoms are turned into: analytic geoms, or samples with or without colour.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Analytic,
    Colour,
    Depth,
}

/// Goes through the geoms that are in sight.
struct GeometryPass<'a> {
    framebuffer: &'a mut Framebuffer,
    scene: &'a Scene,
    camera: &'a Camera,
    target: Target,
}

impl WithSimd for GeometryPass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { framebuffer, scene, camera, target } = self;
        let (size, focal_length) = (framebuffer.size(), camera.focal_length);
        let viewport = Viewport { size, focal_length, principal_point: size / 2.0 + camera.principal_point };
        framebuffer.analytic.clear();
        if target != Target::Analytic {
            framebuffer.samples.clear(target == Target::Colour);
        }
        let Framebuffer { analytic, samples, shadows, .. } = framebuffer;
        if target == Target::Depth {
            shadows.clear()
        } else {
            shadows.cast(scene, camera, viewport)
        }
        for (index, geom) in scene.geoms.iter().enumerate() {
            let Some(view) = View::new(geom, scene, camera, viewport, || shadows.light_on(geom, scene)) else {
                continue;
            };
            let shadows = shadows.on(index);
            match target {
                Target::Analytic => analytic.push(AnalyticGeom::new(geom, &view, focal_length, shadows.is_some())),
                _ => samples.draw(simd, geom, &view, viewport, shadows, target == Target::Colour),
            }
        }
    }
}

/// Makes the image, one tile at a time.
struct TilePass<'a> {
    framebuffer: &'a mut Framebuffer,
    scene: &'a Scene,
    camera: &'a Camera,
    is_analytic: bool,
    rgb: &'a mut [u8],
}

impl WithSimd for TilePass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { framebuffer, scene, camera, is_analytic, rgb } = self;
        let size = framebuffer.size();
        let Framebuffer { width, height, ref samples, ref analytic, ref shadows, ref mut frames, .. } = *framebuffer;
        let mut leftmost = Tile::first(simd, size);
        let mut sensor = Sensor::new(leftmost, [width, height], scene, frames);
        let mut rasteriser = Rasteriser::new(analytic, shadows);

        while leftmost.row < height {
            let mut tile = leftmost;
            while tile.column < width {
                let (uncovered, colour) = if is_analytic { rasteriser.resolve(tile) } else { samples.resolve(tile) };
                sensor.expose(tile, backdrop::behind(tile, uncovered, scene, camera, size).mul_add(uncovered, colour));
                tile = tile.right();
            }
            leftmost = leftmost.below();
        }
        sensor.read_out(simd, rgb);
    }
}

#[cfg(test)]
mod tests;
