//! Perspective-n-point: a planar target's pose from one view.

use glam::{DMat3, DQuat, DVec2, DVec3};
use nalgebra::{DMatrix, DVector};
use saccade_contract::{Intrinsics, Pose};

use crate::Detection;
use crate::solve::{minimise, perturb, root_mean_square};

/// The near plane, in metres.
const NEAR_PLANE: f64 = 0.005;

/// Projects a point in the camera's frame. One behind the camera lands far outside the image.
pub(crate) fn project(lens: &Intrinsics, [x, y, z]: [f64; 3]) -> [f64; 2] {
    lens.project([x / z.max(NEAR_PLANE), y / z.max(NEAR_PLANE)])
}

impl Detection {
    /// Each corner's projected minus detected position, with the target at `pose`.
    pub(crate) fn residuals(&self, lens: &Intrinsics, pose: Pose) -> impl Iterator<Item = [f64; 2]> {
        self.0.iter().map(move |corner| {
            let [x, y] = project(lens, pose.apply([corner.point[0], corner.point[1], 0.0]));
            [x - corner.pixel[0], y - corner.pixel[1]]
        })
    }

    /// The RMS reprojection error.
    pub(crate) fn error(&self, lens: &Intrinsics, pose: Pose) -> f64 {
        root_mean_square(self.residuals(lens, pose).map(|[x, y]| x.hypot(y)))
    }

    /// The target's pose in the camera's frame.
    pub(crate) fn solve_pnp(&self, lens: &Intrinsics) -> Option<Pose> {
        let initial = self.pose_from_homography(lens)?;
        let residuals = |delta: &[f64]| self.residuals(lens, perturb(&initial, delta)).flatten().collect();
        Some(perturb(&initial, &minimise(&[0.0; 6], &residuals)))
    }

    /// The initial pose, from the homography between the target's plane and normalised image coordinates.
    fn pose_from_homography(&self, lens: &Intrinsics) -> Option<Pose> {
        let centroid = self.0.iter().map(|corner| DVec2::from(corner.point)).sum::<DVec2>() / self.0.len() as f64;
        let (mut rows, mut observed) = (Vec::new(), Vec::new());
        for corner in &self.0 {
            let (DVec2 { x, y }, [u, v]) = (DVec2::from(corner.point) - centroid, lens.unproject(corner.pixel));
            rows.extend([x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, 0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y]);
            observed.extend([u, v]);
        }
        let rows = DMatrix::from_row_slice(observed.len(), 8, &rows);
        let h = rows.tr_mul(&rows).cholesky()?.solve(&rows.tr_mul(&DVector::from(observed)));
        let [right, down] = [0, 1].map(|column| DVec3::new(h[column], h[3 + column], h[6 + column]));
        let distance = 2.0 / (right.length() + down.length());
        let (right, normal) = (right.try_normalize()?, right.cross(down).try_normalize()?);
        let rotation = DQuat::from_mat3(&DMat3::from_cols(right, normal.cross(right), normal));
        let position = DVec3::new(h[2], h[5], 1.0) * distance - rotation * centroid.extend(0.0);
        Some(Pose { position: position.into(), orientation: [rotation.w, rotation.x, rotation.y, rotation.z] })
    }
}

/// The angle between a target's normal and the line of sight, given its pose in the camera's frame.
pub(crate) fn tilt(target: &Pose, [x, y]: [f64; 2]) -> f64 {
    let [on_face, behind] = [0.0, 1.0].map(|z| DVec3::from(target.apply([x, y, z])));
    on_face.angle_between(behind - on_face)
}
