//! Transposition, a square of one cache line by another at a time.

use super::matrix::LINE;
use super::product::Target;
use super::vectorised;
use super::view::View;

type Square = [[f32; LINE]; LINE];

/// Writes the transpose of the row-major `source`, with each row padded with zeros to a whole line.
pub(crate) fn transpose(source: View, target: Target) {
    let ([rows, columns], stride) = source.layout();
    assert_eq!(columns, target.rows.len(), "the shapes do not match");
    vectorised(
        #[inline(always)]
        move || {
            let [mut square, mut spare]: [Square; 2] = [[[0.0; LINE]; LINE]; 2];
            for top in (0..rows).step_by(LINE) {
                for left in (0..columns).step_by(LINE) {
                    for (row, line) in (top..).zip(&mut square) {
                        // What lies past the end of a row lands in lines that are not stored.
                        let rest = if row < rows { &source.values[row * stride + left..] } else { &[0.0; LINE] };
                        match rest.first_chunk() {
                            Some(whole) => *line = *whole,
                            None => line[..rest.len()].copy_from_slice(rest),
                        }
                    }
                    for _ in 0..LINE.ilog2() / 2 {
                        shuffle(&square, &mut spare);
                        shuffle(&spare, &mut square);
                    }
                    for (column, line) in (left..columns).zip(&square) {
                        target.values[target.rows.offset(column) + top..][..LINE].copy_from_slice(line);
                    }
                }
            }
        },
    );
}

/// A perfect shuffle rotates the bits of each element's index by one, so four exchange its row and its column.
#[inline(always)]
fn shuffle(from: &Square, to: &mut Square) {
    let (first, second) = from.as_flattened().split_at(LINE * LINE / 2);
    for ((pair, first), second) in to.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(first).zip(second) {
        *pair = [*first, *second];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::Matrix;

    #[test]
    fn it_exchanges_rows_and_columns_and_pads_with_zeros() {
        for [rows, columns] in [[1, 1], [3, 40], [16, 16], [37, 5], [33, 128]] {
            let (values, mut got) =
                (Vec::from_iter((1..=rows * columns).map(|at| at as f32)), Matrix::zeros(columns, rows));
            got.flat_mut().fill(f32::NAN);
            transpose(View::new(&values, [rows, columns], columns), got.target());
            for column in 0..columns {
                let wanted = (0..got.padded()).map(|row| values.get(row * columns + column).copied().unwrap_or(0.0));
                assert_eq!(got.row(column), Vec::from_iter(wanted), "{rows} by {columns}");
            }
        }
    }
}
