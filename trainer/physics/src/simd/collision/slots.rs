//! Packs what each lane finds into as few slots as the fullest lane needs.

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::pairs::Pair;
use crate::simd::contact::ContactSlot;

/// Holds at most one thing in each lane.
pub(super) trait Slot<S: Simd> {
    /// The lanes that hold one.
    fn mask(&mut self) -> &mut Mask<S>;

    /// Copies some lanes of everything but the mask.
    fn copy(&mut self, lanes: Mask<S>, from: &Self);
}

/// Puts each lane of `new` into that lane's first free slot from `first` on, and adds a slot if one has none.
///
/// So a lane's things lie in the order in which it found them, with no gaps, whatever the other lanes found.
#[inline(always)]
pub(super) fn pack<S: Simd, T: Slot<S>>(slots: &mut Vec<T>, first: usize, mut new: T) {
    for slot in &mut slots[first..] {
        let free = *new.mask() & !*slot.mask();
        if free.any() {
            slot.copy(free, &new);
            *slot.mask() |= free;
            *new.mask() &= !free;
            if !new.mask().any() {
                return;
            }
        }
    }
    slots.push(new);
}

impl<S: Simd> Slot<S> for ContactSlot<S> {
    #[inline(always)]
    fn mask(&mut self) -> &mut Mask<S> {
        &mut self.mask
    }

    #[inline(always)]
    fn copy(&mut self, lanes: Mask<S>, from: &Self) {
        let vectors = [&mut self.position, &mut self.normal, &mut self.tangent];
        for (own, new) in vectors.into_iter().zip([&from.position, &from.normal, &from.tangent]) {
            lanes.assign(&mut own.x, new.x);
            lanes.assign(&mut own.y, new.y);
            lanes.assign(&mut own.z, new.z);
        }
        lanes.assign(&mut self.distance, from.distance);
        lanes.assign(&mut self.friction, from.friction);
        lanes.assign(&mut self.geoms[0], from.geoms[0]);
        lanes.assign(&mut self.geoms[1], from.geoms[1]);
    }
}

/// Takes one pair's contacts. Normals point from the pair's first geom to its second.
pub(super) struct Contacts<'a, S: Simd> {
    pub(super) slots: &'a mut Vec<ContactSlot<S>>,
    /// Where the slots of the pair's group begin.
    pub(super) first_slot: usize,
    pub(super) group: usize,
    pub(super) pair: &'a Pair,
    /// The lanes that have not been culled. No other gets a contact.
    pub(super) near: Mask<S>,
    pub(super) margin: Lanes<S>,
    pub(super) friction: Lanes<S>,
}

impl<S: Simd> Contacts<'_, S> {
    /// The lanes in which a contact at this distance would push.
    #[inline(always)]
    pub(super) fn within_margin(&self, distance: Lanes<S>) -> Mask<S> {
        self.near & distance.less_than(self.margin)
    }

    /// Adds a contact to those of `lanes` in which it would push.
    #[inline(always)]
    pub(super) fn add(&mut self, lanes: Mask<S>, distance: Lanes<S>, position: Vec3<S>, normal: Vec3<S>) {
        self.add_with_tangent(lanes, distance, position, normal, Vec3::zero(lanes.simd));
    }

    /// Adds the contact of a sphere of the first geom, whose centre is `clearance` from the second's surface.
    #[inline(always)]
    pub(super) fn add_sphere(
        &mut self,
        lanes: Mask<S>,
        centre: Vec3<S>,
        radius: Lanes<S>,
        clearance: Lanes<S>,
        normal: Vec3<S>,
    ) {
        self.add(lanes, clearance - radius, normal.mul_add((clearance + radius) * 0.5, centre), normal);
    }

    #[inline(always)]
    pub(super) fn add_with_tangent(
        &mut self,
        lanes: Mask<S>,
        distance: Lanes<S>,
        position: Vec3<S>,
        normal: Vec3<S>,
        tangent: Vec3<S>,
    ) {
        let mask = lanes & self.within_margin(distance);
        if mask.any() {
            let (group, friction, [a, b]) = (self.group, self.friction, self.pair.geoms);
            let normal = if self.pair.is_reversed { -normal } else { normal };
            let geoms = [distance.splat(a as f32), distance.splat(b as f32)];
            let slot = ContactSlot { group, mask, distance, position, normal, tangent, friction, geoms };
            pack(self.slots, self.first_slot, slot);
        }
    }
}
