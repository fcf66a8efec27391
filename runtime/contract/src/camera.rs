use serde::{Deserialize, Serialize};

use crate::error::require;

const MAX_SIDE_PIXELS: u32 = 8192;

/// A camera's lens and sensor, in OpenCV's conventions: x right, y down, z forward, and the centre of the top-left
/// pixel at (0, 0).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Intrinsics {
    /// Pixels across.
    pub width: u32,
    /// Pixels down.
    pub height: u32,
    /// Focal length in pixel widths.
    pub fx: f64,
    /// Focal length in pixel heights.
    pub fy: f64,
    /// Column of the optical axis.
    pub cx: f64,
    /// Row of the optical axis.
    pub cy: f64,
    /// k1, k2, p1, p2, k3. Those left out are zero.
    #[serde(default)]
    pub distortion: Vec<f64>,
}

impl Intrinsics {
    /// An ideal camera with square pixels and a vertical field of view of `fov_y` radians.
    pub fn pinhole(width: u32, height: u32, fov_y: f64) -> Self {
        let focal = f64::from(height) / 2.0 / (fov_y / 2.0).tan();
        let centre = |pixels: u32| (f64::from(pixels) - 1.0) / 2.0;
        Self { width, height, fx: focal, fy: focal, cx: centre(width), cy: centre(height), distortion: Vec::new() }
    }

    /// The angles across and down the image, in radians, leaving distortion aside.
    pub fn field_of_view(&self) -> [f64; 2] {
        [(self.width, self.fx), (self.height, self.fy)]
            .map(|(side, focal)| 2.0 * (f64::from(side) / 2.0 / focal).atan())
    }

    /// The pixel that sees the direction (x, y, 1).
    pub fn project(&self, direction: [f64; 2]) -> [f64; 2] {
        let [x, y] = self.distort(direction);
        [self.fx * x + self.cx, self.fy * y + self.cy]
    }

    /// The direction (x, y, 1) that a pixel sees.
    pub fn unproject(&self, [column, row]: [f64; 2]) -> [f64; 2] {
        let seen = [(column - self.cx) / self.fx, (row - self.cy) / self.fy];
        let mut direction = seen;
        // Fixed-point iteration: a lens is near enough to the identity for it to converge.
        for _ in 0..100 {
            let distorted = self.distort(direction);
            let error = [distorted[0] - seen[0], distorted[1] - seen[1]];
            if error[0].abs().max(error[1].abs()) < 1e-9 {
                break;
            }
            direction = [direction[0] - error[0], direction[1] - error[1]];
        }
        direction
    }

    fn distort(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [k1, k2, p1, p2, k3] = std::array::from_fn(|index| self.distortion.get(index).copied().unwrap_or(0.0));
        let r2 = x * x + y * y;
        let radial = 1.0 + r2 * (k1 + r2 * (k2 + r2 * k3));
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
            y * radial + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y,
        ]
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { width, height, fx, fy, .. } = self;
        require!(
            [width, height].into_iter().all(|side| (1..=MAX_SIDE_PIXELS).contains(side)),
            "its image is {width}×{height}, and each side must be between 1 and {MAX_SIDE_PIXELS} pixels"
        );
        require!(*fx > 0.0 && *fy > 0.0, "its focal lengths are {fx} and {fy}, and must be positive");
        require!(self.distortion.len() <= 5, "it has more than the five distortion terms k1, k2, p1, p2, k3");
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
}
