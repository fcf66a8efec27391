//! Matrix products on slices.

/// A view of a row-major matrix, or of its transpose.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    pub(crate) shape: [usize; 2],
    strides: [isize; 2],
}

impl<'a> Matrix<'a> {
    pub(crate) fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], strides: [columns as isize, 1] }
    }

    pub(crate) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub(crate) fn times(self, right: Self) -> Vec<f32> {
        let mut product = vec![0.0; self.shape[0] * right.shape[1]];
        self.add_product(right, &mut product);
        product
    }

    /// Adds `self` × `right` to the row-major `sum`.
    #[expect(unsafe_code, reason = "gemm takes pointers and strides")]
    pub(crate) fn add_product(self, right: Self, sum: &mut [f32]) {
        let ([rows, inner], columns) = (self.shape, right.shape[1]);
        assert!(right.shape[0] == inner && sum.len() == rows * columns, "the shapes do not match");
        // SAFETY: a matrix's shape and strides stay within its values, and the shapes have just been checked.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm(
                rows, columns, inner,
                sum.as_mut_ptr(), 1, columns as isize, true,
                self.values.as_ptr(), self.strides[1], self.strides[0],
                right.values.as_ptr(), right.strides[1], right.strides[0],
                1.0, 1.0, false, false, false, gemm::Parallelism::None,
            );
        };
    }
}

pub(crate) fn add_to(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_multiplies_plain_and_transposed_matrices() {
        let wide = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        assert_eq!(wide.times(wide.transposed()), [14.0, 32.0, 32.0, 77.0]);
        assert_eq!(wide.transposed().times(Matrix::new(&[1.0, 10.0], 1)), [41.0, 52.0, 63.0]);
    }
}
