//! Each lane's heights, and the patch of them that lies under a geom.
//!
//! Every cell is two triangles that share the diagonal from its lowest row and column to its highest.

use std::ops::RangeInclusive;
use std::sync::Arc;

use saccade_simd::{Lanes, Mask, Simd, Vec3};

use super::shape::Shape;
use crate::simd::unsupported::Unsupported;
use crate::{F32x16, GeomType, Model, ModelParams};

#[derive(Clone)]
pub(super) struct HeightField {
    index: usize,
    /// Where its heights begin in `hfield_data`.
    address: usize,
    /// Along x and y: one fewer than its columns and rows.
    pub(super) cells: [usize; 2],
    /// A cell's length along x and y.
    pub(super) spacing: [f64; 2],
    pub(super) half_size: [f32; 2],
    /// The z of a height of 1.
    pub(super) top: f32,
    /// How far it is solid below z = 0.
    pub(super) base: f32,
    own: Arc<[f32]>,
    lanes: Vec<Arc<[f32]>>,
}

impl HeightField {
    /// None for a geom of another type.
    pub(super) fn of(model: &Model, geom: usize, lanes: usize) -> Result<Option<Self>, Unsupported> {
        if model.geom_type(geom) != GeomType::HeightField {
            return Ok(None);
        }
        let index = model.geom_dataid(geom);
        let cells = [model.hfield_ncol(index) - 1, model.hfield_nrow(index) - 1];
        if cells.contains(&0) {
            return Err(Unsupported("a height field of one row or column".into()));
        }
        let ([x, y, top, base], own) = (model.hfield_size()[index], Arc::<[f32]>::from(model.hfield_data(index)));
        Ok(Some(Self {
            index,
            address: model.hfield_range(index).start,
            cells,
            spacing: [2.0 * x / cells[0] as f64, 2.0 * y / cells[1] as f64],
            half_size: [x as f32, y as f32],
            top: top as f32,
            base: base as f32,
            lanes: vec![own.clone(); lanes],
            own,
        }))
    }

    pub(super) fn load(&mut self, params: &ModelParams<F32x16>, first_lane: usize) {
        for (loaded, new) in self.lanes.iter_mut().zip(&params.hfield_data[self.index][first_lane..]) {
            let new = new.as_ref().unwrap_or(&self.own);
            if !Arc::ptr_eq(loaded, new) {
                *loaded = new.clone();
            }
        }
    }

    /// The box that holds it, whatever its heights, where `shape` is its geom.
    #[inline(always)]
    pub(super) fn bounding_box<S: Simd>(&self, shape: &Shape<S>) -> Shape<S> {
        let ([x, y], middle) = (self.half_size, shape.size.x.splat((self.top - self.base) / 2.0));
        let size = Vec3::splat(middle.simd, [x, y, (self.top + self.base) / 2.0]);
        Shape { kind: GeomType::Box, position: shape.axis().mul_add(middle, shape.position), axes: shape.axes, size }
    }

    /// Some rows of a lane's heights and one more on each side, after their address in `hfield_data`.
    pub(super) fn rows_around(&self, lane: usize, rows: RangeInclusive<usize>) -> (usize, &[f32]) {
        let (start, end) = (rows.start().saturating_sub(1), (rows.end() + 1).min(self.cells[1]) + 1);
        let columns = self.cells[0] + 1;
        (self.address + start * columns, &self.lanes[lane][start * columns..end * columns])
    }

    /// The surface's z at a column and a row, which need not be whole. Beyond the edge, it is the edge's.
    #[inline(always)]
    pub(super) fn height<S: Simd>(&self, column: Lanes<S>, row: Lanes<S>) -> Lanes<S> {
        let ([columns, rows], stride) = (self.cells, self.cells[0] + 1);
        let (column, row) = (column.clamp(0.0, columns as f32), row.clamp(0.0, rows as f32));
        let cell = [column.floor().clamp(0.0, columns as f32 - 1.0), row.floor().clamp(0.0, rows as f32 - 1.0)];
        let (x, y) = (column - cell[0], row - cell[1]);
        let [mut first, mut right_angle, mut last] = [x; 3];
        for (lane, heights) in self.lanes.iter().enumerate() {
            let at = index(&cell[1], lane) * stride + index(&cell[0], lane);
            let step = if x.as_slice()[lane] > y.as_slice()[lane] { 1 } else { stride };
            first.as_slice_mut()[lane] = heights[at];
            right_angle.as_slice_mut()[lane] = heights[at + step];
            last.as_slice_mut()[lane] = heights[at + stride + 1];
        }
        (last - right_angle).mul_add(x.min(y), (right_angle - first).mul_add(x.max(y), first)) * self.top
    }
}

#[inline(always)]
fn index<S: Simd>(whole: &Lanes<S>, lane: usize) -> usize {
    whole.as_slice()[lane] as u32 as usize
}

/// In each lane, the cells under a geom's bounding box. It is in the field's axes, from the geom's centre.
#[derive(Clone)]
pub(super) struct Patch<S: Simd> {
    /// The first column and row.
    first: [Lanes<S>; 2],
    /// How many cells there are along x and y.
    pub(super) cells: [Lanes<S>; 2],
    /// The most in any lane.
    pub(super) most_cells: [usize; 2],
    /// The first vertex, at a height of zero.
    pub(super) corner: Vec3<S>,
    /// The z of the geom's lowest point.
    pub(super) lowest: Lanes<S>,
    /// From 0 to 1, in rows of one more than `most_cells[0]`. Those beyond a lane's own cells mean nothing.
    pub(super) heights: Vec<Lanes<S>>,
}

impl<S: Simd> Patch<S> {
    pub(super) fn new(simd: S) -> Self {
        let (zero, corner) = (Lanes::zero(simd), Vec3::zero(simd));
        Self { first: [zero; 2], cells: [zero; 2], most_cells: [0; 2], corner, lowest: zero, heights: Vec::new() }
    }

    /// The rows that a lane's patch covers.
    pub(super) fn rows(&self, lane: usize) -> RangeInclusive<usize> {
        index(&self.first[1], lane)..=index(&self.first[1], lane) + index(&self.cells[1], lane)
    }

    /// Reads the heights within `reach` of a solid. Gives those of `lanes` in which any is high enough to touch it.
    #[inline(always)]
    pub(super) fn gather(
        &mut self,
        field: &HeightField,
        ground: &Shape<S>,
        solid: &Shape<S>,
        reach: f32,
        lanes: Mask<S>,
    ) -> Mask<S> {
        let extents = solid.extents(ground.axes.transpose() * solid.axes);
        // The field's centre may be far away, so it stays apart until a vertex's position has cancelled most of it.
        let (far, near) = (ground.axes.transpose_mul(ground.position), ground.axes.transpose_mul(solid.position));
        let mut corner = (far - near).to_array();
        let (far, near, half) = (far.to_array(), near.to_array(), extents.to_array());
        for k in 0..2 {
            let (cells, spacing) = (field.cells[k] as f32, field.spacing[k] as f32);
            let (middle, half) = (cells / 2.0 - corner[k] * spacing.recip(), (half[k] + reach) * spacing.recip());
            self.first[k] = lanes.keep((middle - half).clamp(0.0, cells).floor());
            self.cells[k] = lanes.keep(-(-(middle + half).clamp(0.0, cells)).floor() - self.first[k]);
            let (steps, rounding) = (self.first[k] - cells / 2.0, (field.spacing[k] - f64::from(spacing)) as f32);
            corner[k] = steps.mul_add(steps.splat(spacing), far[k]) + steps * rounding - near[k];
            self.most_cells[k] =
                self.cells[k].as_slice().iter().fold(0.0, |most: f32, &cells| most.max(cells)) as usize;
        }
        (self.corner, self.lowest) = (Vec3::from_slice(&corner), -extents.z);

        let ([columns, rows], mut highest) = (self.most_cells, Lanes::zero(lanes.simd));
        self.heights.resize(self.heights.len().max((columns + 1) * (rows + 1)), highest);
        let lanes = lanes & self.cells[0].min(self.cells[1]).is_positive();
        for lane in lanes.lanes() {
            let (first, count, mut most) = (index(&self.first[0], lane), index(&self.cells[0], lane) + 1, 0.0);
            for (own_row, row) in self.rows(lane).enumerate() {
                let heights = &field.lanes[lane][row * (field.cells[0] + 1) + first..][..count];
                for (own, &height) in self.heights[own_row * (columns + 1)..].iter_mut().zip(heights) {
                    own.as_slice_mut()[lane] = height;
                    most = if height > most { height } else { most };
                }
            }
            highest.as_slice_mut()[lane] = most;
        }
        lanes & (highest * field.top + self.corner.z).at_least(self.lowest - reach)
    }
}
