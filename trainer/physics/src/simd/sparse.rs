//! Symmetric matrices with the sparsity of a kinematic tree, which LᵀDL from the leaves does not fill in.

use std::ops::Range;

use mujoco_rs::mujoco_c::mjMINVAL;
use saccade_simd::{Lanes, Simd};

const MIN_PIVOT: f32 = mjMINVAL as f32;

/// Where a matrix's entries are. A row holds its ancestors from the root and then its diagonal, so each ancestor's row
/// has the columns of a prefix of it.
#[derive(Clone)]
pub(super) struct Sparsity {
    parents: Vec<Option<usize>>,
    /// The address of each row's first entry, and then the number of entries.
    starts: Vec<usize>,
    columns: Vec<usize>,
}

impl Sparsity {
    /// A parent comes before its children.
    pub(super) fn new(parents: &[Option<usize>]) -> Self {
        let mut sparsity = Self { parents: Vec::new(), starts: Vec::new(), columns: Vec::new() };
        sparsity.set_parents(parents);
        sparsity
    }

    /// Makes room for any tree of this size, and gives the most entries that one can have.
    pub(super) fn reserve_dense(&mut self) -> usize {
        let entries = self.parents.len() * (self.parents.len() + 1) / 2;
        self.columns.reserve(entries);
        entries
    }

    pub(super) fn set_parents(&mut self, parents: &[Option<usize>]) {
        parents.clone_into(&mut self.parents);
        self.columns.clear();
        self.starts.clear();
        self.starts.push(0);
        for (row, parent) in parents.iter().enumerate() {
            self.columns.extend_from_within(parent.map_or(0..0, |parent| self.row(parent)));
            self.columns.push(row);
            self.starts.push(self.columns.len());
        }
    }

    pub(super) fn parents(&self) -> &[Option<usize>] {
        &self.parents
    }

    pub(super) fn entries(&self) -> usize {
        self.columns.len()
    }

    /// The addresses of a row's entries.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// A row's ancestors, and then itself.
    #[inline(always)]
    pub(super) fn columns(&self, row: usize) -> &[usize] {
        &self.columns[self.row(row)]
    }

    /// How many ancestors a column has, which is its place in every row that has it.
    #[inline(always)]
    pub(super) fn depth(&self, column: usize) -> usize {
        self.starts[column + 1] - self.starts[column] - 1
    }

    #[inline(always)]
    pub(super) fn diagonal(&self, row: usize) -> usize {
        self.starts[row + 1] - 1
    }

    /// None for an entry that is not stored.
    pub(super) fn address(&self, row: usize, column: usize) -> Option<usize> {
        let depth = self.depth(column);
        (self.columns(row).get(depth) == Some(&column)).then(|| self.starts[row] + depth)
    }

    /// Overwrites `product` with `matrix` times `vector`.
    #[inline(always)]
    pub(super) fn multiply<S: Simd>(&self, matrix: &[Lanes<S>], vector: &[Lanes<S>], product: &mut [Lanes<S>]) {
        let product = &mut product[..vector.len()];
        for (row, &own) in vector.iter().enumerate() {
            let (diagonal, ancestors) = self.split_row(row, matrix);
            let mut sum = diagonal * own;
            for (&entry, &column) in ancestors {
                sum = entry.mul_add(vector[column], sum);
                product[column] = entry.mul_add(own, product[column]);
            }
            product[row] = sum;
        }
    }

    /// Overwrites a positive definite `matrix` with L and the inverse of D, and `vector` with the solution.
    #[inline(always)]
    pub(super) fn solve<S: Simd>(&self, matrix: &mut [Lanes<S>], vector: &mut [Lanes<S>]) {
        let (starts, columns) = (&self.starts[..=vector.len()], &self.columns[..]);
        for row in (0..vector.len()).rev() {
            let (start, diagonal) = (starts[row], starts[row + 1] - 1);
            let (earlier, own) = matrix[..=diagonal].split_at_mut(start);
            let (pivot, own) = own.split_last_mut().expect("a row has a diagonal");
            let (inverse, right) = (1.0 / pivot.max(pivot.splat(MIN_PIVOT)), vector[row]);
            for (depth, &column) in columns[start..][..own.len()].iter().enumerate().rev() {
                let factor = own[depth] * inverse;
                for (entry, &own) in earlier[starts[column]..][..=depth].iter_mut().zip(&own[..=depth]) {
                    *entry = factor.neg_mul_add(own, *entry);
                }
                own[depth] = factor;
                vector[column] = factor.neg_mul_add(right, vector[column]);
            }
            (*pivot, vector[row]) = (inverse, right * inverse);
        }
        for row in 0..vector.len() {
            let mut sum = vector[row];
            for (&entry, &column) in self.split_row(row, matrix).1 {
                sum = entry.neg_mul_add(vector[column], sum);
            }
            vector[row] = sum;
        }
    }

    /// A row's diagonal, and its other entries with their columns.
    #[inline(always)]
    fn split_row<'a, T: Copy>(&'a self, row: usize, matrix: &'a [T]) -> (T, impl Iterator<Item = (&'a T, &'a usize)>) {
        let (start, diagonal) = (self.starts[row], self.diagonal(row));
        (matrix[diagonal], matrix[start..diagonal].iter().zip(&self.columns[start..diagonal]))
    }
}

/// Merges two rows' lines of ancestors into one, which is the fill-in from an entry that couples them.
pub(super) fn couple(parents: &mut [Option<usize>], mut one: usize, mut other: usize) {
    while one != other {
        let (later, earlier) = (one.max(other), one.min(other));
        let above = parents[later];
        parents[later] = above.max(Some(earlier));
        let Some(above) = above else { return };
        (one, other) = (above, earlier);
    }
}
