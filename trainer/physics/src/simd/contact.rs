//! What collision detection reads, and the contacts that it gives the solver.

use saccade_simd::{Lanes, Mask, Mat3, Quat, Simd, Vec3};

/// A body's frame, in the world's axes. Its place in the world is `origin + position`.
///
/// All bodies of a kinematic tree share an origin, near the tree's root, so that an `f32` is as exact a hundred metres
/// out as at the start. Subtract two origins before adding positions. That of a fixed body is zero.
#[derive(Clone, Copy)]
pub(super) struct Frame<S: Simd> {
    pub(super) origin: Vec3<S>,
    pub(super) position: Vec3<S>,
    pub(super) quat: Quat<S>,
    pub(super) rotation: Mat3<S>,
}

/// A geom, with the parameters that each lane gives it.
#[derive(Clone, Copy)]
pub(super) struct Geom<S: Simd> {
    pub(super) body: usize,
    /// Its axes in its body's frame.
    pub(super) axes: [[f32; 3]; 3],
    /// In its body's frame.
    pub(super) pos: Vec3<S>,
    /// The factor on the model's `geom_size`.
    pub(super) scale: Lanes<S>,
    /// Sliding friction.
    pub(super) friction: Lanes<S>,
}

impl<S: Simd> Geom<S> {
    /// Its centre, from the origin of its body's frame.
    #[inline(always)]
    pub(super) fn position(&self, body: &Frame<S>) -> Vec3<S> {
        body.rotation.mul_add(self.pos, body.position)
    }

    /// Its axes, in the world's.
    #[inline(always)]
    pub(super) fn rotation(&self, body: &Frame<S>) -> Mat3<S> {
        body.rotation * Mat3::splat(self.scale.simd, self.axes)
    }
}

/// What the contacts of some pairs of geoms have in common: their bodies, and their mixed parameters.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ContactGroup {
    /// The geoms' own bodies. The second is never fixed.
    pub(super) bodies: [usize; 2],
    pub(super) condim: usize,
    pub(super) torsional_friction: f64,
    pub(super) rolling_friction: f64,
    pub(super) solref: [f64; 2],
    pub(super) solimp: [f64; 5],
    /// The distance below which a contact pushes: `mjContact.includemargin`. One in the gap beyond it has no force.
    pub(super) margin: f64,
}

/// At most one contact in each lane, all of one group.
///
/// A lane's contacts must come in the same order whatever the other lanes hold. Lanes with no contact are never read.
#[derive(Clone, Copy)]
pub(super) struct ContactSlot<S: Simd> {
    /// An index into the model's [`ContactGroup`]s.
    pub(super) group: usize,
    /// The lanes that have a contact.
    pub(super) mask: Mask<S>,
    /// Negative where the geoms overlap.
    pub(super) distance: Lanes<S>,
    /// Midway between the surfaces, from the origin of the second body's [`Frame`].
    pub(super) position: Vec3<S>,
    /// A unit vector from the first body towards the second.
    pub(super) normal: Vec3<S>,
    /// The direction to take the first tangent from, or zero for MuJoCo's default. It need not be across the normal.
    pub(super) tangent: Vec3<S>,
    /// The pair's sliding friction.
    pub(super) friction: Lanes<S>,
    /// The geoms' indices, in the order of `mjContact.geom`.
    pub(super) geoms: [Lanes<S>; 2],
}
