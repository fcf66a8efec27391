mod backdrop;
mod draw;
mod resolve;

use glam::Vec3A;
use pulp::{Arch, Simd, WithSimd};

use crate::{Camera, Scene};

/// Rows are padded to this many samples, a multiple of every vector's width.
const ROW_ALIGNMENT: usize = 16;

/// How many rays make one pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampling {
    /// One, through its centre, as OpenGL draws without multisampling.
    Single,
    /// Four, on a rotated grid. Edges then look as they do in a camera's frame after it is shrunk.
    Antialiased,
}

impl Sampling {
    /// Positions within a pixel, from its top-left corner.
    fn offsets(self) -> &'static [[f32; 2]] {
        match self {
            Self::Single => &[[0.5, 0.5]],
            Self::Antialiased => &[[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]],
        }
    }
}

/// One thread's buffers for images of one size. A pixel's samples lie side by side in its row.
pub struct Framebuffer {
    width: usize,
    height: usize,
    sampling: Sampling,
    samples: usize,
    stride: usize,
    /// For each sample of a row: pixels right of the image's centre, and below the row's top edge.
    sample_x: Vec<f32>,
    sample_y: Vec<f32>,
    /// Along the optical axis, in metres.
    depth: Vec<f32>,
    /// Red, green and blue bytes in ten bits each, so that four samples add up without carrying over.
    colour: Vec<u32>,
    row_of_pixels: Vec<u32>,
    /// A mesh's vertices in screen space.
    projected: Vec<Vec3A>,
    arch: Arch,
}

impl Framebuffer {
    /// For images of this many pixels.
    pub fn new(width: usize, height: usize, sampling: Sampling) -> Self {
        let offsets = sampling.offsets();
        let samples = offsets.len();
        let stride = (width * samples).next_multiple_of(ROW_ALIGNMENT);
        let x_of = |sample: usize| (sample / samples) as f32 + offsets[sample % samples][0] - width as f32 / 2.0;
        Self {
            width,
            height,
            sampling,
            samples,
            stride,
            sample_x: (0..stride).map(x_of).collect(),
            sample_y: (0..stride).map(|sample| offsets[sample % samples][1]).collect(),
            depth: vec![0.0; stride * height],
            colour: vec![0; stride * height],
            row_of_pixels: vec![0; width],
            projected: Vec::new(),
            arch: Arch::new(),
        }
    }

    /// Draws `scene` into `rgb`, as packed rows.
    pub fn render(&mut self, scene: &Scene, camera: &Camera, rgb: &mut [u8]) {
        assert_eq!(rgb.len(), self.width * self.height * 3, "the image is not the framebuffer's size");
        self.arch.dispatch(RenderPass { framebuffer: self, scene, camera, rgb: Some(rgb) });
    }

    /// Draws `scene`'s depth into `bytes`, in which 255 stands for `max_depth` and anything farther.
    pub fn render_depth(&mut self, scene: &Scene, camera: &Camera, max_depth: f32, bytes: &mut [u8]) {
        self.arch.dispatch(RenderPass { framebuffer: self, scene, camera, rgb: None });
        let to_byte = |metres: f32| (metres * (255.0 / max_depth) + 0.5) as u8;
        bytes.iter_mut().zip(self.depths()).for_each(|(byte, metres)| *byte = to_byte(metres));
    }

    /// The last image's depth at each pixel: that of its nearest sample, or infinity where nothing was seen.
    pub fn depths(&self) -> impl Iterator<Item = f32> {
        let pixels =
            self.depth.chunks_exact(self.stride).flat_map(|row| row.chunks_exact(self.samples).take(self.width));
        pixels.map(|samples| samples.iter().copied().fold(f32::INFINITY, f32::min))
    }
}

struct RenderPass<'a> {
    framebuffer: &'a mut Framebuffer,
    scene: &'a Scene,
    camera: &'a Camera,
    /// None if only depth is wanted.
    rgb: Option<&'a mut [u8]>,
}

impl WithSimd for RenderPass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        draw::scene(simd, self.framebuffer, self.scene, self.camera, self.rgb.is_some());
        let Some(rgb) = self.rgb else { return };
        match self.framebuffer.sampling {
            Sampling::Single => resolve::image::<1>(self.framebuffer, self.scene, rgb),
            Sampling::Antialiased => resolve::image::<4>(self.framebuffer, self.scene, rgb),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use glam::{Affine3A, Quat, Vec2, Vec3};

    use super::*;
    use crate::{Geom, Light, Material, Mesh, Pattern, Shape, Texture, UvMapping};

    const CAMERA: Camera = Camera { pose: Affine3A::IDENTITY, focal_length: 40.0, principal_point: glam::Vec2::ZERO };

    fn scene_of(geoms: Vec<Geom>) -> Scene {
        let light = Light { ambient: 1.0, diffuse: 0.0, headlight: 0.0, ..Light::default() };
        Scene { geoms, light, exposure: Vec3::ONE, ..Scene::default() }
    }

    fn image(mut framebuffer: Framebuffer, scene: &Scene) -> Vec<u8> {
        let mut rgb = vec![0; framebuffer.width * framebuffer.height * 3];
        framebuffer.render(scene, &CAMERA, &mut rgb);
        rgb
    }

    #[test]
    fn every_instruction_set_draws_the_same_bytes() {
        let shapes = [
            Shape::Plane { half_size: Vec2::INFINITY },
            Shape::Box { half_size: Vec3A::new(0.1, 0.2, 0.05) },
            Shape::Ellipsoid { half_size: Vec3A::new(0.1, 0.2, 0.05) },
            Shape::Cylinder { radius: 0.08, half_length: 0.1 },
            Shape::Capsule { radius: 0.05, half_length: 0.15 },
            Shape::Mesh(Arc::new(Mesh::height_field(&[0.0, 1.0, 0.3, 0.6, 0.2, 0.9], 3, [0.1, 0.2, 0.1, 0.05]))),
        ];
        let waves = [[3.0, 1.0, 0.2], [-1.0, 4.0, 0.7]];
        let pattern = Pattern { waves, warp: 0.3, crossing: 0.5, sharpness: 2.0, contrast: [0.3; 3] };
        let texture = Arc::new(Texture::new(2, vec![[255, 0, 0], [0, 255, 0], [0, 0, 255], [255; 3]]));
        let material = Material { texture, uv_mapping: UvMapping::Cube(Vec3A::ONE) };
        let geoms = (0_u8..).zip(shapes).map(|(index, shape)| {
            let position = Vec3::new(0.2 * f32::from(index) - 0.5, 0.0, if index == 0 { 2.0 } else { 1.0 });
            let pose = Affine3A::from_rotation_translation(Quat::from_rotation_x(2.2), position);
            let (pattern, material) = ((index < 2).then_some(pattern), (index == 2).then(|| material.clone()));
            Geom { shape, pose, colour: Vec3::new(0.9, 0.5, 0.2), pattern, material }
        });
        let scene = Scene { light: Light::default(), noise: 0.02, ..scene_of(geoms.collect()) };
        for sampling in [Sampling::Single, Sampling::Antialiased] {
            let widest = image(Framebuffer::new(45, 30, sampling), &scene);
            let scalar = image(Framebuffer { arch: Arch::Scalar, ..Framebuffer::new(45, 30, sampling) }, &scene);
            assert!(widest.iter().filter(|&&value| value > 50).count() > 500, "the image is nearly empty");
            assert_eq!(widest, scalar);
        }
    }

    #[test]
    fn an_antialiased_pixel_shows_how_much_of_it_is_covered() {
        // The box's near face ends half-way across the pixel right of the image's centre.
        let pose = Affine3A::from_translation(Vec3::new(0.5 / 40.0 - 1.0, 0.0, 2.0));
        let shape = Shape::Box { half_size: Vec3A::ONE };
        let wall = Geom { shape, pose, colour: Vec3::splat(0.8), pattern: None, material: None };
        let rgb = image(Framebuffer::new(4, 1, Sampling::Antialiased), &scene_of(vec![wall]));
        assert_eq!([rgb[0], rgb[3], rgb[6], rgb[9]], [204, 204, 102, 0]);
    }

    #[test]
    fn sensor_noise_has_the_deviation_asked_for() {
        let scene = Scene { background: Vec3::splat(128.0 / 255.0), noise: 0.02, noise_seed: 7, ..scene_of(vec![]) };
        let rgb = image(Framebuffer::new(64, 64, Sampling::Single), &scene);
        let errors = || rgb.iter().map(|&value| f64::from(value) - 128.0);
        let mean = errors().sum::<f64>() / rgb.len() as f64;
        let deviation = (errors().map(|error| error * error).sum::<f64>() / rgb.len() as f64).sqrt();
        assert!(mean.abs() < 0.2 && (deviation - 0.02 * 255.0).abs() < 0.2, "{mean} {deviation}");
    }
}
