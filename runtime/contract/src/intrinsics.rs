use glam::{DMat2, DVec2};
use serde::{Deserialize, Serialize};

use crate::validation::{is_default, require};

const MAX_SIDE_PIXELS: u32 = 8192;

/// A camera's lens and sensor, in OpenCV's conventions: x right, y down, z forward, and the centre of the top-left
/// pixel at (0, 0).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intrinsics {
    /// Pixels across.
    pub width: u32,
    /// Pixels down.
    pub height: u32,
    /// Focal length in pixel widths.
    pub fx: f64,
    /// Focal length in pixel heights.
    pub fy: f64,
    /// The principal point's column.
    pub cx: f64,
    /// The principal point's row.
    pub cy: f64,
    /// The distortion model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: LensModel,
    /// Distortion coefficients, in OpenCV's order. Missing ones are zero.
    #[serde(default)]
    pub distortion: Vec<f64>,
}

/// OpenCV's distortion models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LensModel {
    /// k1, k2, p1, p2, k3 (plumb bob), and then k4, k5, k6 (rational).
    #[default]
    Pinhole,
    /// k1 to k4, on the angle from the optical axis (equidistant).
    Fisheye,
}

impl Intrinsics {
    /// A camera with no distortion, from its size, its fx and fy, and its cx and cy.
    pub fn new([width, height]: [u32; 2], [fx, fy]: [f64; 2], [cx, cy]: [f64; 2]) -> Self {
        Self { width, height, fx, fy, cx, cy, model: LensModel::Pinhole, distortion: Vec::new() }
    }

    /// An ideal camera with square pixels and a vertical field of view of `fov_y` radians.
    pub fn pinhole(width: u32, height: u32, fov_y: f64) -> Self {
        let focal = f64::from(height) / 2.0 / (fov_y / 2.0).tan();
        let centre = |pixels: u32| (f64::from(pixels) - 1.0) / 2.0;
        Self::new([width, height], [focal; 2], [centre(width), centre(height)])
    }

    /// The same camera delivering another size. None for another shape, as the camera then crops in a way of its own.
    pub fn rescaled(&self, [width, height]: [u32; 2]) -> Option<Self> {
        let [across, down] = [f64::from(width) / f64::from(self.width), f64::from(height) / f64::from(self.height)];
        // Sizes such as 854×480 are rounded.
        let is_same_shape = (across * f64::from(self.height) - f64::from(height)).abs() < 1.0;
        // It is the image's corner that stays put, half a pixel from the first pixel's centre.
        let (cx, cy) = ((self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5);
        let (fx, fy) = (self.fx * across, self.fy * down);
        if [width, height] == [self.width, self.height] {
            return Some(self.clone());
        }
        is_same_shape.then(|| Self { width, height, fx, fy, cx, cy, ..self.clone() })
    }

    /// The angles across and down the image, in radians, leaving distortion aside.
    pub fn field_of_view(&self) -> [f64; 2] {
        [(self.width, self.fx), (self.height, self.fy)]
            .map(|(side, focal)| 2.0 * (f64::from(side) / 2.0 / focal).atan())
    }

    /// The largest |x| and |y| in normalised image coordinates, ignoring distortion.
    pub fn half_extent(&self) -> [f64; 2] {
        [(self.width, self.cx, self.fx), (self.height, self.cy, self.fy)]
            .map(|(side, axis, focal)| (axis + 0.5).max(f64::from(side) - axis - 0.5) / focal)
    }

    /// From normalised image coordinates to a pixel.
    pub fn project(&self, direction: [f64; 2]) -> [f64; 2] {
        let [x, y] = self.distort(direction);
        [self.fx * x + self.cx, self.fy * y + self.cy]
    }

    /// From a pixel to normalised image coordinates.
    pub fn unproject(&self, [column, row]: [f64; 2]) -> [f64; 2] {
        const EPSILON: f64 = 1e-6;
        let observed = DVec2::new((column - self.cx) / self.fx, (row - self.cy) / self.fy);
        let distort = |direction: DVec2| DVec2::from(self.distort(direction.into()));
        let mut direction = observed;
        // Newton's method. The distortion is not invertible beyond where its Jacobian becomes singular.
        for _ in 0..50 {
            let distorted = distort(direction);
            if distorted.abs_diff_eq(observed, 1e-10) {
                break;
            }
            let [right, down] = DVec2::AXES.map(|axis| (distort(direction + axis * EPSILON) - distorted) / EPSILON);
            let jacobian = DMat2::from_cols(right, down);
            if jacobian.determinant() < 1e-9 {
                break;
            }
            direction -= jacobian.inverse() * (distorted - observed);
        }
        direction.into()
    }

    fn distort(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let terms: [f64; 8] = std::array::from_fn(|index| self.distortion.get(index).copied().unwrap_or(0.0));
        let r2 = x * x + y * y;
        if self.model == LensModel::Fisheye {
            let ([k1, k2, k3, k4, ..], angle) = (terms, r2.sqrt().atan());
            let a2 = angle * angle;
            let distorted_angle = angle * (1.0 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4))));
            return if r2 < 1e-16 { [x, y] } else { [x, y].map(|part| part * distorted_angle / r2.sqrt()) };
        }
        let [k1, k2, p1, p2, k3, k4, k5, k6] = terms;
        let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
            y * radial + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y,
        ]
    }

    /// Validates the parameters.
    pub fn check(&self) -> Result<(), String> {
        let Self { width, height, fx, fy, .. } = self;
        let fits = [width, height].into_iter().all(|side| (1..=MAX_SIDE_PIXELS).contains(side));
        require!(fits, "its image is {width}×{height}, and each side must be between 1 and {MAX_SIDE_PIXELS} pixels");
        require!(*fx > 0.0 && *fy > 0.0, "its focal lengths are {fx} and {fy}, and must be positive");
        let mut numbers = [fx, fy, &self.cx, &self.cy].into_iter().chain(&self.distortion);
        require!(numbers.all(|number| number.abs() < 1e9), "one of its numbers is not finite, or is far too large");
        let (terms, most) = (self.distortion.len(), if self.model == LensModel::Fisheye { 4 } else { 8 });
        require!(terms <= most, "it has {terms} distortion terms, and its model has {most}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinhole_sees_half_its_field_of_view_at_the_edge_of_the_image() {
        let [column, row] = Intrinsics::pinhole(64, 48, 1.0).project([0.0, 0.5_f64.tan()]);
        assert!((column - 31.5).abs() < 1e-9 && (row - 47.5).abs() < 1e-9);
    }

    #[test]
    fn distortion_follows_the_plumb_bob_model_and_inverts() {
        let mut lens = Intrinsics::pinhole(641, 481, 1.0);
        (lens.fx, lens.fy, lens.distortion) = (500.0, 400.0, vec![-0.2, 0.1, 0.01, -0.02, 0.08]);
        // By hand: r² = 0.25, so the radial factor is 0.9575, x' = 0.28105 and y' = 0.3839.
        let pixel = lens.project([0.3, 0.4]);
        assert!((pixel[0] - 460.525).abs() < 1e-9 && (pixel[1] - 393.56).abs() < 1e-9, "{pixel:?}");
        let [x, y] = lens.unproject(pixel);
        assert!((x - 0.3).abs() < 1e-8 && (y - 0.4).abs() < 1e-8);
    }

    #[test]
    fn a_fisheye_inverts_far_from_its_axis() {
        let mut lens = Intrinsics::new([512, 512], [190.0; 2], [255.5; 2]);
        (lens.model, lens.distortion) = (LensModel::Fisheye, vec![0.003, 0.001, -0.002, 0.0002]);
        let [x, y] = lens.unproject(lens.project([2.0, -3.0]));
        assert!((x - 2.0).abs() < 1e-6 && (y + 3.0).abs() < 1e-6, "{x} {y}");
    }

    #[test]
    fn rescaling_keeps_the_view_and_refuses_another_shape() {
        let lens = Intrinsics::pinhole(1280, 960, 0.9);
        assert_eq!(lens.rescaled([640, 480]), Some(Intrinsics::pinhole(640, 480, 0.9)));
        assert_eq!(lens.rescaled([1280, 720]), None);
    }
}
