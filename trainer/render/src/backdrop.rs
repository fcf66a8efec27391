//! What lies behind every geom.

use glam::{Vec2, Vec3, Vec3A};

use crate::lanes::{Lanes, LanesExt, Simd, Vectors, VectorsExt, saturate};
use crate::tile::Tile;
use crate::view::Rays;
use crate::{Backdrop, Camera, Scene};

/// The colours behind a tile of an image of this `size`, from 0 to 255. They are right only where it is `uncovered`.
#[inline(always)]
pub(crate) fn behind<S: Simd>(
    tile: Tile<S>,
    uncovered: Lanes<S>,
    scene: &Scene,
    camera: &Camera,
    size: Vec2,
) -> Vectors<S> {
    let mut colour = Vectors::splat(tile.x.simd, scene.background.into());
    if let Some(Backdrop::Procedural(texture)) = &scene.backdrop {
        if uncovered.is_positive().any() {
            let ray = Rays::new(&camera.pose, camera).directions(tile);
            let (direction, span) = (ray * ray.length_squared().inverse_sqrt(), camera.focal_length.recip());
            colour = texture.colour(direction, tile.x.splat(span), scene.background.into(), Vec3A::ONE);
        }
    } else if let Some(backdrop) = &scene.backdrop {
        for lane in 0..S::F32_LANES {
            if uncovered.as_slice()[lane] > 0.0 {
                let pixel = Vec2::new(tile.x.as_slice()[lane], tile.y.as_slice()[lane]);
                let Vec3 { x, y, z } = backdrop.colour(pixel, camera, size);
                (colour.x.as_slice_mut()[lane], colour.y.as_slice_mut()[lane], colour.z.as_slice_mut()[lane]) =
                    (x, y, z);
            }
        }
    }
    saturate(colour.scaled(Vec3A::from(scene.exposure) * 255.0))
}

impl Backdrop {
    /// `pixel` is from the image's centre.
    #[inline(always)]
    fn colour(&self, pixel: Vec2, camera: &Camera, size: Vec2) -> Vec3 {
        match self {
            Self::Procedural(_) => unreachable!("it is sampled in lanes"),
            Self::Skybox(texture) => {
                let ray =
                    camera.pose.matrix3 * Vec3A::from((pixel - camera.principal_point).extend(camera.focal_length));
                // MuJoCo's sky has its y axis up.
                texture.sample_cube(Vec3A::new(ray.x, ray.z, -ray.y), texture.size().x / 2.0 / camera.focal_length)
            }
            Self::Photo { texture, zoom, pan } => {
                let texels_per_pixel = (texture.size() / size).min_element() / zoom;
                let corner = (texture.size() - size * texels_per_pixel) * *pan;
                texture.sample((corner + (pixel + size / 2.0) * texels_per_pixel) / texture.size(), texels_per_pixel)
            }
        }
    }
}
