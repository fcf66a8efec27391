//! Screen-space bounding rectangles.

use std::ops::Range;

use glam::{Affine3A, Vec2, Vec3A, Vec3Swizzles, Vec4};

/// The near plane, in metres.
pub(crate) const NEAR: f32 = 0.001;

#[derive(Clone)]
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
    #[inline(always)]
    pub(crate) fn around_box(self, half_size: Vec3A, to_camera: &Affine3A) -> Option<PixelRect> {
        if !half_size.is_finite() {
            return self.between(Vec2::ZERO, self.size);
        }
        // Most geoms are wholly beyond one side of the view, or wholly in front of the camera.
        let (centre, axes) = (to_camera.translation, to_camera.matrix3);
        let (a, b, c) = (axes.x_axis * half_size.x, axes.y_axis * half_size.y, axes.z_axis * half_size.z);
        let reach = self.within_sides(a).abs() + self.within_sides(b).abs() + self.within_sides(c).abs();
        if (self.within_sides(centre) + reach).cmplt(Vec4::ZERO).any() {
            return None;
        }
        let (near, far) = (centre - c, centre + c);
        let (sum, difference) = (a + b, a - b);
        let corners = [
            near - sum,
            near + difference,
            near - difference,
            near + sum,
            far - sum,
            far + difference,
            far - difference,
            far + sum,
        ];
        if centre.z - a.z.abs() - b.z.abs() - c.z.abs() < NEAR {
            return self.around(&corners, |corner| [corner ^ 1, corner ^ 2, corner ^ 4]);
        }
        let (mut low, mut high) = (Vec3A::INFINITY, Vec3A::NEG_INFINITY);
        for corner in corners {
            let tangents = corner / corner.z;
            (low, high) = (low.min(tangents), high.max(tangents));
        }
        let to_pixels = |tangents: Vec3A| tangents.xy() * self.focal_length + self.principal_point;
        self.between(to_pixels(low), to_pixels(high))
    }

    /// A multiple of how far a point is within the left, top, right and bottom sides of the view.
    #[inline(always)]
    fn within_sides(self, point: Vec3A) -> Vec4 {
        let margins = Vec4::from((self.principal_point, self.size - self.principal_point));
        point.xyxy() * (Vec4::new(1.0, 1.0, -1.0, -1.0) * self.focal_length) + margins * point.z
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
