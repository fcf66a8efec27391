//! Screen-space bounding rectangles.

use std::ops::Range;

use glam::{Affine3A, Vec2, Vec3A, Vec3Swizzles};

/// The near plane, in metres.
pub(crate) const NEAR: f32 = 0.001;

pub(crate) struct PixelRect {
    pub(crate) columns: Range<usize>,
    pub(crate) rows: Range<usize>,
}

/// A camera's image plane. Points are in the camera's frame.
#[derive(Clone, Copy)]
pub(crate) struct Viewport {
    pub(crate) size: Vec2,
    pub(crate) focal_length: f32,
    /// From the top-left corner.
    pub(crate) principal_point: Vec2,
}

impl Viewport {
    /// Pixels right of and below the top-left corner, and depth. Only the depth means anything behind the camera.
    #[inline(always)]
    pub(crate) fn project(self, point: Vec3A) -> Vec3A {
        (point.xy() * (self.focal_length / point.z) + self.principal_point).extend(point.z).into()
    }

    /// None if it is off screen.
    #[inline(always)]
    pub(crate) fn between(self, low: Vec2, high: Vec2) -> Option<PixelRect> {
        let (low, high) = (low.floor().max(Vec2::ZERO), high.ceil().min(self.size));
        let pixels = |low: f32, high: f32| low as u32 as usize..high as u32 as usize;
        low.cmplt(high).all().then(|| PixelRect { columns: pixels(low.x, high.x), rows: pixels(low.y, high.y) })
    }

    /// Around a box about a geom's origin.
    pub(crate) fn around_box(self, half_size: Vec3A, to_camera: &Affine3A) -> Option<PixelRect> {
        if !half_size.is_finite() {
            return self.between(Vec2::ZERO, self.size);
        }
        let corners: [Vec3A; 8] = std::array::from_fn(|corner| {
            let signs = Vec3A::from([1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 }));
            to_camera.transform_point3a(half_size * signs)
        });
        self.around(&corners, |corner| [1, 2, 4].map(|bit| corner ^ bit))
    }

    /// Around a convex shape, in which each corner has edges to its `neighbours`.
    pub(crate) fn around(self, corners: &[Vec3A], neighbours: impl Fn(usize) -> [usize; 3]) -> Option<PixelRect> {
        let (mut low, mut high) = (Vec2::INFINITY, Vec2::NEG_INFINITY);
        let mut include = |point: Vec3A| {
            let projected = self.project(point).xy();
            (low, high) = (low.min(projected), high.max(projected));
        };
        for (corner, &point) in corners.iter().enumerate().filter(|(_, point)| point.z >= NEAR) {
            include(point);
            // A wrist camera sits among geoms that are partly behind it. Their edges count up to the near plane.
            for behind in neighbours(corner).map(|other| corners[other]).into_iter().filter(|other| other.z < NEAR) {
                include(point.lerp(behind, (point.z - NEAR) / (point.z - behind.z)).with_z(NEAR));
            }
        }
        self.between(low, high)
    }
}
