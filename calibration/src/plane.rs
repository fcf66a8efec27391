//! Where a flat target is, from one picture of it.

use glam::{DMat3, DQuat, DVec2, DVec3};
use nalgebra::{DMatrix, DVector};
use saccade_contract::{Intrinsics, Pose};

use crate::Sighting;
use crate::solve::{minimise, root_mean_square, three};

/// Nothing nearer than this to a lens is in focus, in metres.
const NEAREST: f64 = 0.005;

/// The pixel that sees a point in the camera's frame. A point behind the camera lands far outside the picture.
pub(crate) fn pixel_of(lens: &Intrinsics, [x, y, z]: [f64; 3]) -> [f64; 2] {
    lens.project([x / z.max(NEAREST), y / z.max(NEAREST)])
}

impl Sighting {
    /// Across and down, for each corner: where it would be with the target at `pose`, less where it is.
    pub(crate) fn misses(&self, lens: &Intrinsics, pose: Pose) -> impl Iterator<Item = [f64; 2]> {
        self.0.iter().map(move |corner| {
            let [x, y] = pixel_of(lens, pose.apply([corner.place[0], corner.place[1], 0.0]));
            [x - corner.pixel[0], y - corner.pixel[1]]
        })
    }

    /// The root mean square of those distances.
    pub(crate) fn error(&self, lens: &Intrinsics, pose: Pose) -> f64 {
        root_mean_square(self.misses(lens, pose).map(|[x, y]| x.hypot(y)))
    }

    /// The target's pose in the camera's frame.
    pub(crate) fn locate(&self, lens: &Intrinsics) -> Option<Pose> {
        let rough = self.locate_roughly(lens)?;
        let nudged = |by: &[f64]| rough.displaced(three(by), three(&by[3..]));
        Some(nudged(&minimise(&[0.0; 6], &|by| self.misses(lens, nudged(by)).flatten().collect())))
    }

    /// From the homography between the target and the directions in which its corners are seen.
    fn locate_roughly(&self, lens: &Intrinsics) -> Option<Pose> {
        let middle = self.0.iter().map(|corner| DVec2::from(corner.place)).sum::<DVec2>() / self.0.len() as f64;
        let (mut rows, mut seen) = (Vec::new(), Vec::new());
        for corner in &self.0 {
            let (DVec2 { x, y }, [u, v]) = (DVec2::from(corner.place) - middle, lens.unproject(corner.pixel));
            rows.extend([x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, 0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y]);
            seen.extend([u, v]);
        }
        let rows = DMatrix::from_row_slice(seen.len(), 8, &rows);
        let h = rows.tr_mul(&rows).cholesky()?.solve(&rows.tr_mul(&DVector::from(seen)));
        let [right, down] = [0, 1].map(|column| DVec3::new(h[column], h[3 + column], h[6 + column]));
        let distance = 2.0 / (right.length() + down.length());
        let (right, normal) = (right.try_normalize()?, right.cross(down).try_normalize()?);
        let turn = DQuat::from_mat3(&DMat3::from_cols(right, normal.cross(right), normal));
        let position = DVec3::new(h[2], h[5], 1.0) * distance - turn * middle.extend(0.0);
        Some(Pose { position: position.into(), orientation: [turn.w, turn.x, turn.y, turn.z] })
    }
}

/// The angle between a target's face and the way to the camera, given its pose in the camera's frame.
pub(crate) fn tilt(target: &Pose, [x, y]: [f64; 2]) -> f64 {
    let [on_face, behind] = [0.0, 1.0].map(|z| DVec3::from(target.apply([x, y, z])));
    on_face.angle_between(behind - on_face)
}
