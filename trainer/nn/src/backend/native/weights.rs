//! Parameters as the kernels take them.

use std::ops::Range;

use crate::kernels::{Matrix, View, transpose};
use crate::parameters::{Gradient, Packing, Parameters};
use crate::specs::ParamId;

pub(super) struct Weights<'a> {
    pub(super) parameters: &'a Parameters,
    /// Those of an ensemble that this pass computes.
    pub(super) members: Vec<usize>,
}

/// One member of an ensemble, or all of a plain layer.
pub(super) struct Member {
    index: usize,
    /// Of the layer's input and output.
    pub(super) rows: Range<usize>,
}

impl<'a> Weights<'a> {
    pub(super) fn shape(&self, id: ParamId) -> &'a [usize] {
        &self.parameters.specs()[id].shape
    }

    pub(super) fn is_in_ensemble(&self, id: ParamId) -> bool {
        self.shape(id).len() == 3
    }

    /// Shares `rows` among the members of the layer that has the parameter `id`.
    pub(super) fn members(&self, id: ParamId, rows: usize) -> impl Iterator<Item = Member> {
        let members = if self.is_in_ensemble(id) { &self.members[..] } else { &[0] };
        let each = rows / members.len();
        members.iter().enumerate().map(move |(block, &index)| Member { index, rows: block * each..(block + 1) * each })
    }

    /// A bias or the like, with its padding.
    pub(super) fn vector(&self, id: ParamId, member: &Member) -> &'a [f32] {
        self.as_stored(id).row(member.index)
    }

    /// A member's weight, as it is stored or transposed. A convolution's has a stored row for each output.
    pub(super) fn matrix(&self, id: ParamId, member: &Member, is_transposed: bool) -> View<'a> {
        let [members, rows, columns] = self.stack(id);
        if !is_transposed {
            return self.as_stored(id).block(member.index * rows..(member.index + 1) * rows);
        }
        let packed = self.parameters.packed(id, Packing::Transposed, [members * columns, rows], |values, packed| {
            for (member, values) in values.chunks_exact(rows * columns).enumerate() {
                let target = packed.block_target(member * columns..(member + 1) * columns);
                transpose(View::new(values, [rows, columns], columns), target);
            }
        });
        packed.block(member.index * columns..(member.index + 1) * columns)
    }

    /// A member's part of a parameter's gradient, if it is trained.
    pub(super) fn grad<'g>(&self, id: ParamId, member: &Member, gradient: &'g mut Gradient) -> Option<&'g mut [f32]> {
        let [_, rows, columns] = self.stack(id);
        Some(&mut gradient.get_mut(id)?[member.index * rows * columns..][..rows * columns])
    }

    /// Its members, and the rows and columns of each.
    fn stack(&self, id: ParamId) -> [usize; 3] {
        match *self.shape(id) {
            [len] => [1, 1, len],
            [members, rows, columns] => [members, rows, columns],
            ref shape => [1, shape[0], shape[1..].iter().product()],
        }
    }

    fn as_stored(&self, id: ParamId) -> &'a Matrix {
        let [members, rows, columns] = self.stack(id);
        self.parameters
            .packed(id, Packing::Padded, [members * rows, columns], |values, packed| packed.copy_from(values))
    }
}

impl Member {
    /// Of a layer that is never in an ensemble, and has no use for its rows.
    pub(super) const ONLY: Self = Self { index: 0, rows: 0..0 };
}
