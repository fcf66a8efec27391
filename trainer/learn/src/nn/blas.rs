//! Plain numbers from libtorch, and the matrix product of the BLAS inside it.

use std::ffi::{c_char, c_int};
use std::ops::{Deref, DerefMut};

use libloading::os::unix::Library;
use tch::{Device, Kind};

use super::Weights;

const ALIGNMENT: usize = 64;

/// Numbers that start on a cache line, as a tensor's do. The order of a BLAS's sums may depend on the address.
pub(crate) struct Table {
    store: Vec<f32>,
    start: usize,
}

impl Table {
    pub(super) fn zeros(len: usize) -> Self {
        let mut store = vec![0.0; len + ALIGNMENT / size_of::<f32>()];
        let start = store.as_ptr().align_offset(ALIGNMENT);
        store.truncate(start + len);
        Self { store, start }
    }

    pub(super) fn of(numbers: &[f32]) -> Self {
        let mut table = Self::zeros(numbers.len());
        table.copy_from_slice(numbers);
        table
    }
}

impl Deref for Table {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.store[self.start..]
    }
}

impl DerefMut for Table {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.store[self.start..]
    }
}

impl Weights {
    /// All of them, in place. Copying them for each update would add a tenth to its time.
    #[expect(unsafe_code, reason = "tch lends no slice of a tensor")]
    pub(crate) fn numbers(&self) -> &[f32] {
        let flat = &self.flat;
        assert!(flat.device() == Device::Cpu && flat.f_kind().ok() == Some(Kind::Float) && flat.is_contiguous());
        // SAFETY: that many floats lie there for as long as the tensor lives. Weights are written only between passes,
        // and the slice is kept for only one.
        unsafe { std::slice::from_raw_parts(flat.data_ptr().cast(), flat.numel()) }
    }
}

/// A view of numbers that lie row after row or, if it is transposed, column after column.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    numbers: &'a [f32],
    shape: [usize; 2],
    is_transposed: bool,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(numbers: &'a [f32], columns: usize) -> Self {
        Self { numbers, shape: [numbers.len() / columns, columns], is_transposed: false }
    }

    pub(super) fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], is_transposed: !self.is_transposed, ..self }
    }

    /// As the BLAS describes it: a letter, and the step from one stored line to the next.
    fn layout(self) -> (c_char, c_int) {
        let (letter, step) = if self.is_transposed { (b'T', self.shape[0]) } else { (b'N', self.shape[1]) };
        (letter as c_char, whole(step))
    }
}

fn whole(count: usize) -> c_int {
    count.try_into().expect("layers and batches have limits")
}

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    &c_char, &c_char, &c_int, &c_int, &c_int, &f32, *const f32, &c_int, *const f32, &c_int, &f32, *mut f32, &c_int,
);

#[derive(Clone, Copy)]
pub(super) struct Blas(Sgemm);

#[expect(unsafe_code, reason = "it calls Fortran's interface")]
impl Blas {
    /// None if this build of libtorch keeps its BLAS to itself.
    pub(super) fn find() -> Option<Self> {
        // SAFETY: every BLAS gives this name that signature, and the program's own libraries are never unloaded.
        unsafe { Library::this().get::<Sgemm>(b"sgemm_") }.ok().map(|symbol| Self(*symbol))
    }

    /// Writes `left` times `right` to `product`, row after row.
    pub(super) fn multiply(self, left: Matrix, right: Matrix, product: &mut [f32]) {
        let ([rows, inner], columns) = (left.shape, right.shape[1]);
        assert!(inner > 0 && right.shape[0] == inner && product.len() == rows * columns && !product.is_empty());
        let [rows, inner, columns] = [rows, inner, columns].map(whole);
        let ((left_letter, left_step), (right_letter, right_step)) = (left.layout(), right.layout());
        // Fortran reads columns, so it sees every matrix transposed, and the factors change places.
        // SAFETY: a matrix's shape never exceeds its numbers, and the shapes have just been checked against each other.
        #[rustfmt::skip]
        unsafe {
            self.0(
                &right_letter, &left_letter, &columns, &rows, &inner, &1.0, right.numbers.as_ptr(), &right_step,
                left.numbers.as_ptr(), &left_step, &0.0, product.as_mut_ptr(), &columns,
            );
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_multiplies_plain_and_transposed_matrices() {
        let (blas, wide) = (Blas::find().unwrap(), Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3));
        let mut product = Table::zeros(4);
        blas.multiply(wide, wide.transposed(), &mut product);
        assert_eq!(*product, [14.0, 32.0, 32.0, 77.0]);
        blas.multiply(wide.transposed(), Matrix::new(&[1.0, 10.0], 1), &mut product[..3]);
        assert_eq!(product[..3], [41.0, 52.0, 63.0]);
    }
}
