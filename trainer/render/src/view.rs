//! A camera and the lights, in one geom's frame.

use glam::{Affine3A, Mat3A, Vec3A};

use crate::bounds::{PixelRect, Viewport};
use crate::lanes::{Lanes, LanesExt, Simd, Vectors, VectorsExt};
use crate::tile::{Linear, Tile};
use crate::{Camera, Geom, Scene};

/// The rays from one point through an image.
#[derive(Clone, Copy)]
pub(crate) struct Rays {
    pub(crate) eye: Vec3A,
    /// A ray's direction is `forward` plus these for each pixel from the centre, so distance along it is depth.
    pub(crate) right: Vec3A,
    pub(crate) down: Vec3A,
    pub(crate) forward: Vec3A,
}

impl Rays {
    #[inline(always)]
    pub(crate) fn directions<S: Simd>(&self, Tile { x, y, .. }: Tile<S>) -> Vectors<S> {
        let ahead = Vectors::splat(x.simd, self.down.into()).along_ray(self.forward, y);
        Vectors::splat(x.simd, self.right.into()).mul_add(x, ahead)
    }

    /// The scalar product of each direction with `vector`.
    #[inline(always)]
    pub(crate) fn dot(&self, vector: Vec3A) -> Linear {
        Linear { dx: self.right.dot(vector), dy: self.down.dot(vector), centre: self.forward.dot(vector) }
    }

    /// In a space that is stretched along each axis.
    pub(crate) fn scaled(&self, factors: Vec3A) -> Self {
        let [eye, right, down, forward] = [self.eye, self.right, self.down, self.forward].map(|each| each * factors);
        Self { eye, right, down, forward }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Lighting {
    ambient: f32,
    /// Towards each source, with its strength as the length.
    sources: [Vec3A; 2],
}

impl Lighting {
    #[inline(always)]
    pub(crate) fn on_face(&self, normal: Vec3A) -> f32 {
        self.ambient + self.sources[0].dot(normal).max(0.0) + self.sources[1].dot(normal).max(0.0)
    }

    /// On the face along each axis that is turned to the eye.
    #[inline(always)]
    pub(crate) fn on_box(&self, eye: Vec3A) -> Vec3A {
        let lit = |source: Vec3A| (source * eye.signum()).max(Vec3A::ZERO);
        lit(self.sources[0]) + lit(self.sources[1]) + self.ambient
    }

    #[inline(always)]
    pub(crate) fn on_surface<S: Simd>(&self, normal: Vectors<S>) -> Lanes<S> {
        let zero = normal.x.splat(0.0);
        normal.dot_with(self.sources[0]).max(zero) + normal.dot_with(self.sources[1]).max(zero) + self.ambient
    }

    /// For normals that may not have unit length.
    #[inline(always)]
    pub(crate) fn on_surface_facing<S: Simd>(&self, outward: Vectors<S>) -> Lanes<S> {
        self.on_surface(outward * outward.length_squared().inverse_sqrt())
    }
}

/// How a camera sees one geom.
pub(crate) struct View {
    pub(crate) rays: Rays,
    pub(crate) lighting: Lighting,
    pub(crate) to_camera: Affine3A,
    /// The pixels that the geom may touch.
    pub(crate) area: PixelRect,
    /// The geom's colour as the sensor has it, from 0 to 255.
    pub(crate) colour: Vec3A,
}

impl View {
    /// None if the geom is out of sight.
    #[inline(always)]
    pub(crate) fn new(geom: &Geom, scene: &Scene, camera: &Camera, viewport: Viewport) -> Option<Self> {
        let to_camera = rigid_inverse(&camera.pose) * geom.pose;
        let area = viewport.around_box(geom.shape.half_bounds(), &to_camera)?;

        let Affine3A { matrix3: axes @ Mat3A { x_axis, y_axis, z_axis }, translation: eye } = rigid_inverse(&to_camera);
        let per_pixel = camera.focal_length.recip();
        let forward = axes * Vec3A::from((-camera.principal_point * per_pixel).extend(1.0));
        let (light, from_world) = (&scene.light, geom.pose.matrix3.transpose());
        let sources = [from_world * Vec3A::from(light.towards) * light.diffuse, -z_axis * light.headlight];
        Some(Self {
            rays: Rays { eye, right: x_axis * per_pixel, down: y_axis * per_pixel, forward },
            lighting: Lighting { ambient: light.ambient, sources },
            to_camera,
            area,
            colour: Vec3A::from(geom.colour * scene.exposure) * 255.0,
        })
    }
}

#[inline(always)]
fn rigid_inverse(pose: &Affine3A) -> Affine3A {
    let matrix3 = pose.matrix3.transpose();
    Affine3A { matrix3, translation: -(matrix3 * pose.translation) }
}
