//! Fills a framebuffer with what lies behind every geom.

use glam::{Vec2, Vec3, Vec3A};

use crate::{Backdrop, Camera, Framebuffer, Scene};

#[inline(always)]
pub(super) fn fill(framebuffer: &mut Framebuffer, scene: &Scene, camera: &Camera) {
    let size = Vec2::new(framebuffer.width as f32, framebuffer.height as f32);
    match &scene.backdrop {
        None => framebuffer.colour.fill(exposed(scene.background, scene)),
        Some(Backdrop::Skybox(texture)) => each_pixel(framebuffer, scene, |pixel| {
            let ray = camera.pose.matrix3
                * Vec3A::from((pixel - size / 2.0 - camera.principal_point).extend(camera.focal_length));
            // MuJoCo's sky has its y axis up.
            texture.sample_cube(Vec3A::new(ray.x, ray.z, -ray.y), texture.size().x / 2.0 / camera.focal_length)
        }),
        Some(Backdrop::Photo { texture, zoom, pan }) => {
            let texels_per_pixel = (texture.size() / size).min_element() / zoom;
            let corner = (texture.size() - size * texels_per_pixel) * *pan;
            let colour =
                |pixel: Vec2| texture.sample((corner + pixel * texels_per_pixel) / texture.size(), texels_per_pixel);
            each_pixel(framebuffer, scene, colour);
        }
    }
}

#[inline(always)]
fn each_pixel(framebuffer: &mut Framebuffer, scene: &Scene, colour: impl Fn(Vec2) -> Vec3) {
    for (row, samples) in framebuffer.colour.chunks_exact_mut(framebuffer.stride).enumerate() {
        for (column, samples) in samples.chunks_exact_mut(framebuffer.samples).take(framebuffer.width).enumerate() {
            samples.fill(exposed(colour(Vec2::new(column as f32, row as f32) + 0.5), scene));
        }
    }
}

#[inline(always)]
fn exposed(colour: Vec3, scene: &Scene) -> u32 {
    let bytes = (colour * scene.exposure * 255.0 + 0.5).min(Vec3::splat(255.0)).as_uvec3();
    bytes.x | bytes.y << 10 | bytes.z << 20
}
