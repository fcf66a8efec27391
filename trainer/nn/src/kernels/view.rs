//! Borrowed matrices.

use super::axis::Axis;

/// A matrix that lies anywhere in a slice. Its elements may coincide, as those of a convolution's windows do.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) rows: Axis<'a>,
    pub(crate) columns: Axis<'a>,
}

impl<'a> View<'a> {
    /// Row-major, with each row `stride` after the one before.
    pub(crate) fn new(values: &'a [f32], [rows, columns]: [usize; 2], stride: usize) -> Self {
        Self { values, rows: Axis::strided(rows, stride), columns: Axis::strided(columns, 1) }
    }

    /// A row of ones. Its product with a matrix is the sum of that matrix's rows.
    pub(crate) fn ones(len: usize) -> Self {
        Self { values: &[1.0], rows: Axis::strided(1, 0), columns: Axis::strided(len, 0) }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }
    }

    /// The shape and the stride, of one that must be row-major.
    pub(super) fn layout(self) -> ([usize; 2], usize) {
        use super::axis::Offsets::Strided;
        match (self.rows.offsets(), self.columns.offsets()) {
            (Strided { len: rows, stride }, Strided { len: columns, stride: 1 }) => ([rows, columns], stride),
            _ => panic!("the matrix is not row-major"),
        }
    }
}
