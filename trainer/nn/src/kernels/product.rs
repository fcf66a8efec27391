//! The matrix product that every layer is made of.
//!
//! A tile of the result stays in registers while the left matrix's elements are broadcast against the right one's rows.
//! The left matrix is read where it lies, so neither a transpose nor a convolution's windows are ever copied. Each
//! element is summed in the same order whatever its tile, so a row does not depend on the other rows or their number.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use saccade_simd::Lanes;

use super::axis::{Axis, Offsets};
use super::matrix::LINE;
use super::view::View;

/// The most of the right matrix that is worked on at once: half of a first-level cache, in floats, and its rows.
const BLOCK: usize = 6144;
const BLOCK_DEPTH: usize = 160;

/// Where each row of a result goes. Rows are written to the end of a whole line, and may overlap if they are added.
pub(crate) struct Target<'a> {
    pub(crate) values: &'a mut [f32],
    pub(crate) rows: Axis<'a>,
}

/// What becomes of a product.
#[derive(Clone, Copy)]
pub(crate) enum Write<'a> {
    /// It replaces the target.
    Replace,
    /// It is added to the target.
    Add,
    /// It replaces the target, after `bias` is added to each row and perhaps after ReLU.
    Biased { bias: &'a [f32], relu: bool },
}

/// Writes `left` × `right`. The latter must be row-major, and is read to the end of a whole line in each row.
pub(crate) fn multiply(left: View, right: View, target: Target, write: Write) {
    Product::new(left, right, target, write).into_iter().for_each(|product| Arch::new().dispatch(product));
}

/// Every offset that its axes give is within its slices.
struct Product<'a> {
    left: View<'a>,
    right: &'a [f32],
    right_stride: usize,
    columns: usize,
    target: Target<'a>,
    write: Write<'a>,
}

impl<'a> Product<'a> {
    /// None if there is nothing to write.
    fn new<'b: 'a>(left: View<'a>, right: View<'a>, target: Target<'b>, write: Write<'a>) -> Option<Self> {
        let ([depth, columns], right_stride) = right.layout();
        let columns = columns.next_multiple_of(LINE);
        assert!(left.columns.len() == depth && left.rows.len() == target.rows.len(), "the shapes do not match");
        if left.rows.len() == 0 || depth == 0 {
            assert!(left.rows.len() == 0 || matches!(write, Write::Add), "the product has no depth");
            return None;
        }
        let is_within = left.rows.reach() + left.columns.reach() < left.values.len()
            && right.rows.reach() + columns <= right.values.len()
            && target.rows.reach() + columns <= target.values.len();
        assert!(is_within, "a matrix does not fit its slice");
        Some(Self { left, right: right.values, right_stride, columns, target, write })
    }

    /// With tiles of at most `ROWS` rows and `most_vectors` registers in each.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(mut self, simd: S, most_vectors: usize) {
        let (depth, vectors) = (self.left.columns.len(), self.columns / S::F32_LANES);
        let block_depth = depth.div_ceil(depth.div_ceil(BLOCK_DEPTH));
        let block_vectors = (BLOCK / (block_depth * most_vectors * S::F32_LANES)).max(1) * most_vectors;
        for start in (0..depth).step_by(block_depth) {
            let steps = start..depth.min(start + block_depth);
            let mut rest = 0..vectors;
            while let Some(block) = split_off(&mut rest, block_vectors) {
                let mut row = 0;
                while let remaining @ 1.. = self.left.rows.len().saturating_sub(row) {
                    row += if 2 * remaining > ROWS {
                        self.strip::<S, ROWS>(simd, row, block.clone(), most_vectors, &steps)
                    } else {
                        self.strip::<S, 2>(simd, row, block.clone(), most_vectors, &steps)
                    };
                }
            }
        }
    }

    /// The tiles along `ROWS` rows from `first`. Gives `ROWS`.
    #[inline(always)]
    fn strip<S: Simd, const ROWS: usize>(
        &mut self,
        simd: S,
        first: usize,
        mut vectors: Range<usize>,
        most_vectors: usize,
        steps: &Range<usize>,
    ) -> usize {
        // Past the last row, that row is computed again and not stored.
        let count = ROWS.min(self.left.rows.len() - first);
        let mut strip = Strip { left: [0; ROWS], target: [0; ROWS], count, steps: steps.clone() };
        for index in 0..ROWS {
            let row = first + index.min(count - 1);
            (strip.left[index], strip.target[index]) = (self.left.rows.offset(row), self.target.rows.offset(row));
        }
        while let Some(tile) = split_off(&mut vectors, most_vectors) {
            let column = tile.start * S::F32_LANES;
            match tile.len() {
                1 => self.tile::<S, ROWS, 1>(simd, &strip, column),
                3 if most_vectors == 3 => self.tile::<S, ROWS, 3>(simd, &strip, column),
                _ => self.tile::<S, ROWS, 2>(simd, &strip, column),
            }
        }
        ROWS
    }

    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check for each broadcast would halve the speed")]
    #[expect(clippy::needless_range_loop, reason = "these loops must unroll, so that the sums stay in registers")]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S, strip: &Strip<ROWS>, column: usize) {
        let Range { start, end } = strip.steps;
        let (mut sums, mut is_added, mut is_rectified) = ([[Lanes::zero(simd); VECTORS]; ROWS], start > 0, false);
        match self.write {
            Write::Replace => {}
            Write::Add => is_added = true,
            Write::Biased { bias, relu } => {
                is_rectified = relu && end == self.left.columns.len();
                for vector in 0..if start == 0 { VECTORS } else { 0 } {
                    let bias = Lanes::load(simd, &bias[column + vector * S::F32_LANES..]);
                    for row in 0..ROWS {
                        sums[row][vector] = bias;
                    }
                }
            }
        }

        // SAFETY: `Product::new` checked the greatest offsets against each slice, and the tile lies within the columns.
        unsafe {
            let mut left = [self.left.values.as_ptr(); ROWS];
            for row in 0..ROWS {
                left[row] = left[row].add(strip.left[row]);
            }
            let mut right = self.right.as_ptr().add(start * self.right_stride + column);
            macro_rules! accumulate {
                ($offsets:expr) => {
                    for offset in $offsets {
                        let factors = right.cast::<[S::f32s; VECTORS]>().read_unaligned();
                        right = right.wrapping_add(self.right_stride);
                        for row in 0..ROWS {
                            let element = simd.splat_f32s(*left[row].add(offset));
                            for vector in 0..VECTORS {
                                let sum = &mut sums[row][vector].raw;
                                *sum = simd.mul_add_e_f32s(element, factors[vector], *sum);
                            }
                        }
                    }
                };
            }
            match self.left.columns.offsets() {
                Offsets::Strided { stride, .. } => accumulate!((start..end).map(|step| step * stride)),
                Offsets::Listed(offsets) => accumulate!(offsets[start..end].iter().map(|&offset| offset as usize)),
            }

            // Left as a loop, this is too large for the compiler to unroll, and the sums would stay in memory throughout.
            let target = self.target.values.as_mut_ptr().add(column);
            macro_rules! store {
                ($($row:literal)+) => {$(
                    if $row < ROWS && $row < strip.count {
                        let target = target.add(strip.target[$row % ROWS]).cast::<[S::f32s; VECTORS]>();
                        let mut sums = sums[$row % ROWS];
                        if is_added {
                            let before = target.read_unaligned();
                            for vector in 0..VECTORS {
                                sums[vector] += Lanes { simd, raw: before[vector] };
                            }
                        }
                        if is_rectified {
                            for sum in &mut sums {
                                // Unlike `max`, this keeps a NaN, by which the optimiser knows to skip the step.
                                *sum = sum.is_negative().select(Lanes::zero(simd), *sum);
                            }
                        }
                        for vector in 0..VECTORS {
                            target.cast::<S::f32s>().add(vector).write_unaligned(sums[vector].raw);
                        }
                    }
                )+};
            }
            store!(0 1 2 3 4 5 6 7);
        }
    }
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // The sums, a row of the right matrix and one broadcast must all fit the registers.
        if const { S::REGISTER_COUNT >= 32 } { self.run::<S, 8>(simd, 3) } else { self.run::<S, 6>(simd, 2) }
    }
}

/// The offsets of some rows, of which `count` are real, and the part of their sums to compute.
struct Strip<const ROWS: usize> {
    left: [usize; ROWS],
    target: [usize; ROWS],
    count: usize,
    steps: Range<usize>,
}

/// Up to `most` from the start of `range`. It avoids leaving just one, as a tile that narrow waits for its loads.
#[inline(always)]
fn split_off(range: &mut Range<usize>, most: usize) -> Option<Range<usize>> {
    let (start, len) = (range.start, if range.len() == most + 1 { most - 1 } else { range.len().min(most) });
    range.start += len;
    (len > 0).then_some(start..start + len)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{Grid, Scratch};

    /// Whole numbers, whose sums are exact in any order.
    fn numbers(len: usize) -> Vec<f32> {
        (0..len).map(|at| (at * at % 7) as f32 - 2.0).collect()
    }

    #[test]
    fn every_instruction_set_multiplies_every_shape_and_writes_nothing_else() {
        let mut arches = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        arches.extend(pulp::x86::V3::try_new().map(Arch::V3));
        for [rows, depth, columns] in [[1, 1, 1], [5, 3, 17], [8, 200, 48], [13, 330, 64], [19, 40, 250]] {
            let (values, bias) = (numbers(rows * depth), Scratch::of(&numbers(columns), columns));
            let right = Scratch::of(&numbers(depth * columns + 3)[3..], columns);
            let [down, across] = [[rows, 1], [depth, rows]].map(|dimension| Grid::new(&[dimension]));
            let listed = View { values: &values, rows: down.all(), columns: across.all() };
            let biased = |relu| Write::Biased { bias: bias.row(0), relu };
            for (arch, left) in arches
                .iter()
                .flat_map(|&arch| [(arch, listed), (arch, View::new(&values, [depth, rows], rows).transposed())])
            {
                for write in [Write::Replace, Write::Add, biased(false), biased(true)] {
                    let mut got = Scratch::of(&vec![9.0; (rows + 1) * columns], columns);
                    arch.dispatch(Product::new(left, right.view(), got.block_target(0..rows), write).unwrap());
                    let wanted = (0..rows * columns).map(|at| {
                        let (row, column) = (at / columns, at % columns);
                        let sum: f32 = (0..depth).map(|step| values[step * rows + row] * right.row(step)[column]).sum();
                        match write {
                            Write::Replace => sum,
                            Write::Add => sum + 9.0,
                            Write::Biased { bias, relu: false } => sum + bias[column],
                            Write::Biased { bias, relu: true } => (sum + bias[column]).max(0.0),
                        }
                    });
                    assert_eq!(got.to_vec(), Vec::from_iter(wanted.chain(vec![9.0; columns])), "{arch:?} {rows}");
                }
            }
        }
    }

    #[test]
    #[should_panic(expected = "does not fit its slice")]
    fn a_row_without_its_padding_is_refused() {
        multiply(View::ones(1), View::new(&[1.0; 3], [1, 3], 3), Scratch::new(1, 3).target(), Write::Replace);
    }
}
