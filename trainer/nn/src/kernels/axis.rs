//! Where a matrix's rows or columns lie in a slice.

/// The offset of each row, or of each column. An element lies at the sum of its row's and its column's.
#[derive(Clone, Copy)]
pub(crate) struct Axis<'a>(Offsets<'a>);

/// The last offset is always the greatest, on which the product's bounds checks rely.
#[derive(Clone, Copy)]
pub(super) enum Offsets<'a> {
    Strided { len: usize, stride: usize },
    Listed(&'a [u32]),
}

impl<'a> Axis<'a> {
    pub(crate) fn strided(len: usize, stride: usize) -> Self {
        Self(Offsets::Strided { len, stride })
    }

    #[inline(always)]
    pub(super) fn offsets(self) -> Offsets<'a> {
        self.0
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self.0 {
            Offsets::Strided { len, .. } => len,
            Offsets::Listed(offsets) => offsets.len(),
        }
    }

    #[inline(always)]
    pub(super) fn offset(self, index: usize) -> usize {
        match self.0 {
            Offsets::Strided { stride, .. } => index * stride,
            Offsets::Listed(offsets) => offsets[index] as usize,
        }
    }

    /// The greatest offset. The axis must not be empty.
    pub(super) fn reach(self) -> usize {
        self.offset(self.len() - 1)
    }
}

/// Several dimensions as one axis, such as the pixels of some images or the taps of a convolution's window.
pub(crate) struct Grid {
    offsets: Vec<u32>,
    outermost: usize,
}

impl Grid {
    /// From each dimension's length and stride, the outermost first.
    pub(crate) fn new(dimensions: &[[usize; 2]]) -> Self {
        let reach: usize = dimensions.iter().map(|[len, stride]| (len - 1) * stride).sum();
        assert!(u32::try_from(reach).is_ok(), "the offsets overflow");
        let mut offsets = vec![0; dimensions.iter().map(|[len, _]| len).product()];
        let mut inner = 1;
        for &[len, stride] in dimensions.iter().rev() {
            let (first, rest) = offsets[..inner * len].split_at_mut(inner);
            for (index, copy) in (1..).zip(rest.chunks_exact_mut(inner)) {
                copy.iter_mut().zip(&*first).for_each(|(copy, first)| *copy = first + index * stride as u32);
            }
            inner *= len;
        }
        Self { offsets, outermost: dimensions[0][0] }
    }

    pub(crate) fn all(&self) -> Axis<'_> {
        self.first(self.outermost)
    }

    /// With the outermost dimension cut to `len`.
    pub(crate) fn first(&self, len: usize) -> Axis<'_> {
        Axis(Offsets::Listed(&self.offsets[..self.offsets.len() / self.outermost * len]))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.offsets.iter().map(|&offset| offset as usize)
    }
}
