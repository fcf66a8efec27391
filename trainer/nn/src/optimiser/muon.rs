//! The orthogonalisation of Muon's update.

use crate::kernels::{Matrix, Scratch, View, Write, map, multiply, transpose};

const STEPS: usize = 5;
/// The coefficients of x, x³ and x⁵ in one step.
const QUINTIC: [f32; 3] = [3.4445, -4.775, 2.0315];

/// About how many multiply-adds [`orthogonalised`] takes.
pub(super) fn work([rows, columns]: [usize; 2]) -> usize {
    let side = rows.min(columns);
    side * side * (2 * rows.max(columns) + 4 * STEPS * side)
}

/// `scale` times the matrix with its singular values brought to about 1 by Newton-Schulz steps. They are taken on the
/// Gram matrix of the shorter side, so a wide layer costs only two large products.
pub(super) fn orthogonalised(matrix: &Matrix, scale: f32) -> Scratch {
    let is_tall = matrix.rows >= matrix.columns;
    let mut gram = if is_tall {
        product(matrix.view().transposed(), matrix.rows.min(matrix.columns), matrix)
    } else {
        let mut tall = Scratch::new(matrix.columns, matrix.rows);
        transpose(matrix.view(), tall.target());
        product(matrix.view(), matrix.rows, &tall)
    };
    let side = gram.rows;
    let times = |left: &Matrix, right: &Matrix| product(left.view(), side, right);
    let squared_norm = (0..side).map(|at| gram.row(at)[at]).sum::<f32>() + 1e-20;
    scale_and_add_identity(&mut gram, squared_norm.recip(), 0.0);
    let mut whitener: Option<Scratch> = None;
    for steps_left in (0..STEPS).rev() {
        let mut inner = Scratch::copy_of(&gram);
        scale_and_add_identity(&mut inner, QUINTIC[2], QUINTIC[1]);
        let mut factor = times(&gram, &inner);
        add_identity(&mut factor, QUINTIC[0]);
        if steps_left > 0 {
            gram = times(&times(&factor, &gram), &factor);
        }
        whitener = Some(whitener.map_or_else(|| Scratch::copy_of(&factor), |whitener| times(&factor, &whitener)));
    }
    let mut whitener = whitener.expect("there was a step");
    scale_and_add_identity(&mut whitener, scale / squared_norm.sqrt(), 0.0);
    // The whitener is a polynomial in the Gram matrix, and so symmetric.
    if is_tall { product(matrix.view(), matrix.rows, &whitener) } else { times(&whitener, matrix) }
}

fn product(left: View, rows: usize, right: &Matrix) -> Scratch {
    let mut product = Scratch::new(rows, right.columns);
    multiply(left, right.view(), product.target(), Write::Replace);
    product
}

fn scale_and_add_identity(square: &mut Matrix, scale: f32, diagonal: f32) {
    map(
        square.flat_mut(),
        #[inline(always)]
        move |value| value * scale,
    );
    add_identity(square, diagonal);
}

fn add_identity(square: &mut Matrix, diagonal: f32) {
    square.iter_mut().enumerate().for_each(|(at, row)| row[at] += diagonal);
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;
    use tch::Tensor;

    use super::*;
    use crate::device::to_vec;

    #[test]
    fn orthogonalising_evens_out_singular_values_and_keeps_their_directions() {
        let tall = Scratch::of(&[0.0, -0.05, 7.0, 0.0, 0.0, 0.0], 2);
        let [a, b, c, d, e, f] = orthogonalised(&tall, 1.0).to_vec()[..] else { panic!() };
        assert!((0.6..1.25).contains(&-b) && (0.6..1.25).contains(&c), "{b} {c}");
        assert_eq!([a, d, e, f], [0.0; 4]);
    }

    #[test]
    fn it_gives_what_steps_on_the_matrix_itself_do() {
        let mut rng = Pcg32::seed_from_u64(0);
        for [rows, columns] in [[64, 11], [17, 200], [32, 32]] {
            let values = Vec::from_iter((0..rows * columns).map(|_| rng.random_range(-1.0..1.0_f32)));
            let mut wanted = Tensor::from_slice(&values).view([rows as i64, -1]);
            wanted = &wanted / wanted.norm();
            for _ in 0..STEPS {
                let ([a, b, c], gram) = (QUINTIC.map(f64::from), wanted.matmul(&wanted.tr()));
                wanted = &wanted * a + (&gram * b + gram.matmul(&gram) * c).matmul(&wanted);
            }
            let got = orthogonalised(&Scratch::of(&values, columns), 2.0).to_vec();
            assert!(got.iter().zip(to_vec(&wanted)).all(|(got, wanted)| (got - 2.0 * wanted).abs() < 5e-3), "{rows}");
        }
    }
}
