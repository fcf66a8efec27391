use saccade_simd::{Lanes, Mat3, Simd, Vec3};

use crate::F32x16;

/// The lanes of a block that one register holds.
#[derive(Clone, Copy)]
pub(super) struct Window<S: Simd> {
    pub(super) simd: S,
    /// Which of the block's registers it is.
    index: usize,
}

impl<S: Simd> Window<S> {
    const COUNT: usize = size_of::<F32x16>() / size_of::<Lanes<S>>();

    pub(super) fn all(simd: S) -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(move |index| Self { simd, index })
    }

    #[inline(always)]
    pub(super) fn first_lane(self) -> usize {
        // The remainder changes nothing, and spares every access its bounds check.
        self.index % Self::COUNT * Lanes::<S>::COUNT
    }

    #[inline(always)]
    pub(super) fn get(self, number: &F32x16) -> Lanes<S> {
        Lanes::load(self.simd, &number.0[self.first_lane()..])
    }

    #[inline(always)]
    pub(super) fn vec3(self, [x, y, z]: &[F32x16; 3]) -> Vec3<S> {
        Vec3 { x: self.get(x), y: self.get(y), z: self.get(z) }
    }

    #[inline(always)]
    pub(super) fn get_all(self, numbers: &[F32x16], values: &mut [Lanes<S>]) {
        for (value, number) in values.iter_mut().zip(numbers) {
            *value = self.get(number);
        }
    }

    #[inline(always)]
    pub(super) fn set(self, number: &mut F32x16, value: Lanes<S>) {
        value.store(&mut number.0[self.first_lane()..]);
    }

    #[inline(always)]
    pub(super) fn set_all(self, numbers: &mut [F32x16], values: &[Lanes<S>]) {
        for (number, &value) in numbers.iter_mut().zip(values) {
            self.set(number, value);
        }
    }

    /// Row by row, as MuJoCo stores one.
    #[inline(always)]
    pub(super) fn set_mat3(self, numbers: &mut [F32x16; 9], matrix: Mat3<S>) {
        let [x, y, z] = matrix.columns;
        self.set_all(numbers, &[x.x, y.x, z.x, x.y, y.y, z.y, x.z, y.z, z.z]);
    }
}
