//! A camera and the lights, in one geom's frame.

use glam::{Affine3A, Vec3A};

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
    /// Those of a camera that has this pose.
    #[inline(always)]
    pub(crate) fn new(pose: &Affine3A, camera: &Camera) -> Self {
        let per_pixel = camera.focal_length.recip();
        let forward = pose.matrix3 * Vec3A::from((-camera.principal_point * per_pixel).extend(1.0));
        Self { eye: pose.translation, right: pose.x_axis * per_pixel, down: pose.y_axis * per_pixel, forward }
    }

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
    sources: [Vec3A; 3],
}

impl Lighting {
    #[inline(always)]
    pub(crate) fn on_face(&self, normal: Vec3A) -> f32 {
        let lit = |source: Vec3A| source.dot(normal).max(0.0);
        self.ambient + lit(self.sources[0]) + lit(self.sources[1]) + lit(self.sources[2])
    }

    /// On the face along each axis that is turned to the eye.
    #[inline(always)]
    pub(crate) fn on_box(&self, eye: Vec3A) -> Vec3A {
        let lit = |source: Vec3A| (source * eye.signum()).max(Vec3A::ZERO);
        lit(self.sources[0]) + lit(self.sources[1]) + lit(self.sources[2]) + self.ambient
    }

    #[inline(always)]
    pub(crate) fn on_surface<S: Simd>(&self, normal: Vectors<S>) -> Lanes<S> {
        let mut brightness = normal.x.splat(self.ambient);
        for source in self.sources {
            brightness += normal.dot_with(source).max(normal.x.splat(0.0));
        }
        brightness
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
    /// From a colour of the scene to that.
    pub(crate) gain: Vec3A,
}

impl View {
    /// None if the geom is out of sight. Otherwise `light_on` gives the share of each lamp that reaches it.
    #[inline(always)]
    pub(crate) fn new(
        geom: &Geom,
        scene: &Scene,
        camera: &Camera,
        viewport: Viewport,
        light_on: impl FnOnce() -> [f32; 2],
    ) -> Option<Self> {
        let to_camera = rigid_inverse(&camera.pose) * geom.pose;
        let area = viewport.around_box(geom.shape.half_bounds(), &to_camera)?;

        let (from_camera, from_world) = (rigid_inverse(&to_camera), geom.pose.matrix3.transpose());
        let (light, shares, gain) = (&scene.light, light_on(), Vec3A::from(scene.exposure) * 255.0);
        let lamp =
            |index: usize| from_world * light.lamps[index].towards * (light.lamps[index].diffuse * shares[index]);
        let sources = [lamp(0), lamp(1), -from_camera.z_axis * light.headlight];
        Some(Self {
            rays: Rays::new(&from_camera, camera),
            lighting: Lighting { ambient: light.ambient, sources },
            to_camera,
            area,
            colour: Vec3A::from(geom.colour) * gain,
            gain,
        })
    }
}

#[inline(always)]
pub(crate) fn rigid_inverse(pose: &Affine3A) -> Affine3A {
    let matrix3 = pose.matrix3.transpose();
    Affine3A { matrix3, translation: -(matrix3 * pose.translation) }
}
