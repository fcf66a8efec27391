//! Matrices whose rows fill whole registers, and each thread's pool of them.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};
use std::slice::{ChunksExact, ChunksExactMut};

use aligned_vec::{AVec, ConstAlign};

use super::axis::Axis;
use super::product::Target;
use super::view::View;
use super::{add_to, vectorised, zip_map};

/// Floats in a cache line, and in the widest register.
pub(crate) const LINE: usize = 16;

type Buffer = AVec<f32, ConstAlign<{ 4 * LINE }>>;

/// Row-major. Each row starts a cache line, and whoever writes it pads it with zeros to the end of one.
pub(crate) struct Matrix {
    buffer: Buffer,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    stride: usize,
}

impl Matrix {
    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let stride = stride_of(columns);
        Self { buffer: zeros(rows * stride), rows, columns, stride }
    }

    /// The columns with their padding.
    #[inline(always)]
    pub(crate) fn padded(&self) -> usize {
        self.columns.next_multiple_of(LINE)
    }

    /// Floats from one row to the next.
    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    /// Everything, for work on each element alike. That includes what lies between the rows.
    #[inline(always)]
    pub(crate) fn flat(&self) -> &[f32] {
        &self.buffer[..self.rows * self.stride]
    }

    #[inline(always)]
    pub(crate) fn flat_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.rows * self.stride]
    }

    /// With its padding.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[f32] {
        &self.buffer[row * self.stride..][..self.padded()]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let padded = self.padded();
        &mut self.buffer[row * self.stride..][..padded]
    }

    /// Each row, with all that follows it.
    #[inline(always)]
    pub(crate) fn iter(&self) -> ChunksExact<'_, f32> {
        self.flat().chunks_exact(self.stride)
    }

    #[inline(always)]
    pub(crate) fn iter_mut(&mut self) -> ChunksExactMut<'_, f32> {
        let stride = self.stride;
        self.flat_mut().chunks_exact_mut(stride)
    }

    pub(crate) fn view(&self) -> View<'_> {
        self.block(0..self.rows)
    }

    /// Some of its rows.
    pub(crate) fn block(&self, rows: Range<usize>) -> View<'_> {
        View::new(&self.flat()[rows.start * self.stride..], [rows.len(), self.columns], self.stride)
    }

    /// Some of its columns.
    pub(crate) fn panel(&self, columns: Range<usize>) -> View<'_> {
        View::new(&self.flat()[columns.start..], [self.rows, columns.len()], self.stride)
    }

    pub(crate) fn target(&mut self) -> Target<'_> {
        self.block_target(0..self.rows)
    }

    pub(crate) fn block_target(&mut self, rows: Range<usize>) -> Target<'_> {
        let stride = self.stride;
        Target { values: &mut self.flat_mut()[rows.start * stride..], rows: Axis::strided(rows.len(), stride) }
    }

    /// From rows without padding.
    pub(crate) fn copy_from(&mut self, values: &[f32]) {
        let columns = self.columns;
        assert_eq!(values.len(), self.rows * columns, "the shapes do not match");
        if !columns.is_multiple_of(LINE) {
            self.flat_mut().fill(0.0);
        }
        for (row, values) in self.iter_mut().zip(values.chunks_exact(columns)) {
            row[..columns].copy_from_slice(values);
        }
    }

    /// `other` has the same shape.
    pub(crate) fn add(&mut self, other: &Self) {
        zip_map(
            self.flat_mut(),
            other.flat(),
            #[inline(always)]
            |own, other| own + other,
        );
    }

    /// Adds itself to rows without padding.
    pub(crate) fn add_to(&self, sums: &mut [f32]) {
        vectorised(
            #[inline(always)]
            move || {
                for (sums, row) in sums.chunks_exact_mut(self.columns).zip(self.iter()) {
                    add_to(sums, row);
                }
            },
        );
    }

    /// Without the padding.
    pub(crate) fn to_vec(&self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.rows * self.columns);
        self.iter().for_each(|row| values.extend_from_slice(&row[..self.columns]));
        values
    }
}

/// Rows that lie a large power of two apart would compete for a few of the cache's sets.
fn stride_of(columns: usize) -> usize {
    let padded = columns.next_multiple_of(LINE);
    if padded.is_multiple_of(8 * LINE) { padded + LINE } else { padded }
}

fn zeros(len: usize) -> Buffer {
    aligned_vec::avec![[{ 4 * LINE }] | 0.0; len]
}

thread_local! {
    /// Spare buffers, by the logarithm of their length. The last one returned is the likeliest to be in the cache.
    static POOL: RefCell<[Vec<Buffer>; usize::BITS as usize]> = const { RefCell::new([const { Vec::new() }; _]) };
}

/// A matrix on loan from the thread's pool, which costs neither an allocation nor clearing.
pub(crate) struct Scratch(Matrix);

impl Scratch {
    /// Its rows hold whatever its last user left.
    pub(crate) fn new(rows: usize, columns: usize) -> Self {
        let stride = stride_of(columns);
        let len = (rows * stride).next_power_of_two();
        let buffer = POOL.with_borrow_mut(|pool| pool[len.ilog2() as usize].pop()).unwrap_or_else(|| zeros(len));
        let (mut matrix, padded) = (Matrix { buffer, rows, columns, stride }, columns.next_multiple_of(LINE));
        // Work on each element passes over the gaps too, where what is left could decay into subnormal numbers.
        if stride > padded {
            matrix.iter_mut().for_each(|row| row[padded..][..LINE].fill(0.0));
        }
        Self(matrix)
    }

    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        let mut zeros = Self::new(rows, columns);
        zeros.flat_mut().fill(0.0);
        zeros
    }

    /// From rows without padding.
    pub(crate) fn of(values: &[f32], columns: usize) -> Self {
        let mut matrix = Self::new(values.len() / columns, columns);
        matrix.copy_from(values);
        matrix
    }

    pub(crate) fn copy_of(matrix: &Matrix) -> Self {
        let mut copy = Self::new(matrix.rows, matrix.columns);
        copy.flat_mut().copy_from_slice(matrix.flat());
        copy
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let buffer = std::mem::replace(&mut self.0.buffer, Buffer::new(4 * LINE));
        POOL.with_borrow_mut(|pool| pool[buffer.len().ilog2() as usize].push(buffer));
    }
}

impl Deref for Scratch {
    type Target = Matrix;

    #[inline(always)]
    fn deref(&self) -> &Matrix {
        &self.0
    }
}

impl DerefMut for Scratch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Matrix {
        &mut self.0
    }
}
