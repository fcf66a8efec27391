use glam::{DAffine3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

use crate::validation::require;

/// A frame's rigid transform in its parent frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pose {
    /// Metres.
    pub position: [f64; 3],
    /// A quaternion as w, x, y, z. It need not be normalised.
    pub orientation: [f64; 4],
}

impl Pose {
    /// The parent frame itself.
    pub const IDENTITY: Self = Self { position: [0.0; 3], orientation: [1.0, 0.0, 0.0, 0.0] };

    /// Composition: `self` × `child`.
    pub fn then(&self, child: &Self) -> Self {
        let position = DVec3::from(self.position) + self.rotation() * DVec3::from(child.position);
        Self::from_parts(position, self.rotation() * child.rotation())
    }

    /// The inverse transform.
    pub fn inverse(&self) -> Self {
        let back = self.rotation().inverse();
        Self::from_parts(back * -DVec3::from(self.position), back)
    }

    /// Transforms a point from this frame to the parent's.
    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        (DVec3::from(self.position) + self.rotation() * DVec3::from(point)).into()
    }

    /// The same, for transforming many points.
    pub fn affine(&self) -> DAffine3 {
        DAffine3::from_rotation_translation(self.rotation(), self.position.into())
    }

    /// This frame translated along its parent's axes, and rotated by a rotation vector about its own.
    pub fn displaced(&self, shift: [f64; 3], turn: [f64; 3]) -> Self {
        let turned = self.rotation() * DQuat::from_scaled_axis(turn.into());
        Self::from_parts(DVec3::from(self.position) + DVec3::from(shift), turned)
    }

    /// The translation and rotation vector for which [`Pose::displaced`] gives `other`.
    pub fn displacement_to(&self, other: &Self) -> [[f64; 3]; 2] {
        let turn = self.rotation().inverse() * other.rotation();
        let shorter_way = if turn.w < 0.0 { -turn } else { turn };
        [DVec3::from(other.position) - DVec3::from(self.position), shorter_way.to_scaled_axis()].map(Into::into)
    }

    /// A rotation of `angle` radians about `axis`.
    pub(crate) fn from_axis_angle(axis: [f64; 3], angle: f64) -> Self {
        Self::from_parts(DVec3::ZERO, DQuat::from_axis_angle(DVec3::from(axis).normalize(), angle))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let length_squared: f64 = self.orientation.iter().map(|part| part * part).sum();
        require!(length_squared.is_normal(), "its orientation is not a rotation (no rotation is [1, 0, 0, 0])");
        Ok(())
    }

    fn rotation(&self) -> DQuat {
        let [w, x, y, z] = self.orientation;
        DQuat::from_xyzw(x, y, z, w).normalize()
    }

    fn from_parts(position: DVec3, rotation: DQuat) -> Self {
        Self { position: position.into(), orientation: [rotation.w, rotation.x, rotation.y, rotation.z] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_displacement_is_recovered_whichever_sign_the_quaternion_has() {
        let pose = Pose { position: [0.1, 0.2, 0.3], orientation: [1.0, 2.0, -1.0, 0.5] };
        let (shift, turn) = ([0.01, -0.02, 0.03], [0.1, 0.0, -0.2]);
        let moved = pose.displaced(shift, turn);
        for other in [moved, Pose { orientation: moved.orientation.map(|part| -part), ..moved }] {
            let [found_shift, found_turn] = pose.displacement_to(&other).map(DVec3::from);
            assert!(found_shift.abs_diff_eq(shift.into(), 1e-12) && found_turn.abs_diff_eq(turn.into(), 1e-12));
        }
        assert!(DVec3::from(pose.inverse().apply(pose.apply(shift))).abs_diff_eq(shift.into(), 1e-12));
    }
}
