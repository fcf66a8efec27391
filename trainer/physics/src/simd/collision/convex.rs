//! MuJoCo's general convex collider, one lane at a time.
//!
//! Where it has several points to choose from, the path that GJK and EPA took decides, so only it gives its contacts.

use mujoco_rs::mujoco_c::{mjCOLLISIONFUNC, mjMAXCONPAIR, mjPreContact};
use mujoco_rs::prelude::*;
use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::height_field::{HeightField, Patch};
use super::shape::Shape;
use super::slots::Contacts;
use crate::{GeomType, Model};

/// The most contacts that MuJoCo gives one pair.
pub(super) const MAX_CONTACTS: usize = mjMAXCONPAIR as usize;

/// The lanes in which no likely axis separates two solids by `margin`. The first is a capsule or a cylinder.
#[inline(always)]
pub(super) fn may_touch<S: Simd>(a: &Shape<S>, b: &Shape<S>, margin: Lanes<S>) -> Mask<S> {
    let (axis, offset) = (a.segment(), b.position - a.position);
    let [on_a, on_b] = if b.kind == GeomType::Box {
        let on_b = nearest_in_box(b, axis.nearest_to(nearest_in_box(b, a.position)));
        [axis.nearest_to(on_b), on_b]
    } else {
        axis.nearest(&b.segment())
    };
    let [x, y, z] = b.axes.columns;
    let mut near = Mask::new(margin.simd, true);
    for direction in [(on_b - on_a).normalize(), a.axis(), x, y, z] {
        let extents = a.extent(a.axes.transpose_mul(direction)) + b.extent(b.axes.transpose_mul(direction));
        near &= (offset.dot(direction).abs() - extents).at_most(margin);
    }
    near
}

#[inline(always)]
fn nearest_in_box<S: Simd>(cuboid: &Shape<S>, point: Vec3<S>) -> Vec3<S> {
    let local = cuboid.axes.transpose_mul(point - cuboid.position);
    cuboid.axes.mul_add(local.max(-cuboid.size).min(cuboid.size), cuboid.position)
}

/// A copy of the model, into which one lane's pair of geoms is written before each call.
#[derive(Clone)]
pub(super) struct Convex {
    data: MjData<Box<MjModel>>,
    found: Box<[mjPreContact; MAX_CONTACTS]>,
}

/// One lane of a [`Shape`], as MuJoCo's arrays hold it.
struct Placed {
    kind: GeomType,
    position: [f64; 3],
    rows: [[f64; 3]; 3],
    size: [f64; 3],
}

impl Convex {
    pub(super) fn new(model: &Model) -> Self {
        let nothing = |_| mjPreContact { dist: 0.0, pos: [0.0; 3], normal: [0.0; 3], tangent: [0.0; 3] };
        Self { data: MjData::new(Box::new(model.mj.clone())), found: Box::new(std::array::from_fn(nothing)) }
    }

    /// Adds the contacts of the lanes that are near. `terrain` is for a first geom that is a height field.
    #[inline(always)]
    pub(super) fn collide<S: Simd>(
        &mut self,
        a: &Shape<S>,
        b: &Shape<S>,
        terrain: Option<(&HeightField, &Patch<S>)>,
        contacts: &mut Contacts<S>,
    ) {
        let simd = contacts.near.simd;
        for lane in contacts.near.lanes() {
            let heights = match terrain {
                Some((field, patch)) => field.rows_around(lane, patch.rows(lane)),
                None => (0, &[][..]),
            };
            let shapes = [Placed::new(a, lane), Placed::new(b, lane)];
            for found in self.call(contacts.pair.geoms, shapes, heights, contacts.pair.reach) {
                let [position, normal] = [found.pos, found.normal].map(|vector| vector.map(|value| value as f32));
                let (distance, position) = (Lanes::new(simd, found.dist as f32), Vec3::splat(simd, position));
                contacts.add(Mask::only(simd, lane), distance, position, Vec3::splat(simd, normal));
            }
        }
    }

    /// `heights` are those of `hfield_data` that the collider can read, after the address of the first.
    #[expect(unsafe_code, reason = "the bindings wrap neither the table of colliders nor changes to a model")]
    fn call(
        &mut self,
        geoms: [usize; 2],
        shapes: [Placed; 2],
        heights: (usize, &[f32]),
        reach: f64,
    ) -> &[mjPreContact] {
        for (geom, shape) in geoms.into_iter().zip(&shapes) {
            self.data.geom_xpos_mut()[geom] = shape.position;
            self.data.geom_xmat_mut()[geom].copy_from_slice(shape.rows.as_flattened());
        }
        // SAFETY: only real-valued parameters are written, never a size, an index or the model as a whole.
        let model = unsafe { self.data.model_mut() };
        for (geom, Placed { kind, size: size @ [x, y, z], .. }) in geoms.into_iter().zip(shapes) {
            model.geom_rbound_mut()[geom] = match kind {
                GeomType::HeightField => continue,
                GeomType::Sphere => x,
                GeomType::Capsule => x + y,
                GeomType::Cylinder => (x * x + y * y).sqrt(),
                _ => (x * x + y * y + z * z).sqrt(),
            };
            model.geom_size_mut()[geom] = size;
        }
        model.hfield_data_mut()[heights.0..][..heights.1.len()].copy_from_slice(heights.1);
        let [first, second] = geoms.map(|geom| model.geom_type()[geom] as usize);
        let model = std::ptr::from_ref(model.ffi());
        // SAFETY: nothing writes the table. The geoms are this model's and in the order of their types, the data is
        // this model's too, and a collider writes at most `mjMAXCONPAIR` contacts.
        let count = unsafe {
            let collider = mjCOLLISIONFUNC[first][second].expect("MuJoCo collides these types");
            collider(model, self.data.ffi_mut(), self.found.as_mut_ptr(), geoms[0] as i32, geoms[1] as i32, reach)
        };
        &self.found[..count as usize]
    }
}

impl Placed {
    fn new<S: Simd>(shape: &Shape<S>, lane: usize) -> Self {
        let read = |vector: &Vec3<S>| [&vector.x, &vector.y, &vector.z].map(|value| value.as_slice()[lane].into());
        let [x, y, z] = shape.axes.columns.each_ref().map(read);
        Self {
            kind: shape.kind,
            position: read(&shape.position),
            rows: [0, 1, 2].map(|row| [x[row], y[row], z[row]]),
            size: read(&shape.size),
        }
    }
}
