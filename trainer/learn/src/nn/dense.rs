//! Linear layers and ReLU with their gradients, on the CPU. At the widths that learn from state, libtorch's own cost for
//! each operation is about as large as the products, so these go straight to its BLAS.

use std::ops::Range;

use super::blas::{Blas, Matrix, Table};
use super::{Layer, Weights};

#[derive(Clone)]
struct Affine {
    /// Places among the weights.
    weight: Range<usize>,
    bias: Range<usize>,
    /// Or else it is inputs by outputs, as an ensemble's member has it.
    is_outputs_by_inputs: bool,
    is_rectified: bool,
}

impl Affine {
    fn inputs(&self) -> usize {
        self.weight.len() / self.bias.len()
    }

    /// Inputs by outputs.
    fn matrix<'a>(&self, weights: &'a [f32]) -> Matrix<'a> {
        let numbers = &weights[self.weight.clone()];
        match self.is_outputs_by_inputs {
            true => Matrix::new(numbers, self.inputs()).transposed(),
            false => Matrix::new(numbers, self.bias.len()),
        }
    }
}

/// One network, or one member of an ensemble.
pub(crate) struct Dense {
    blas: Blas,
    layers: Vec<Affine>,
}

/// What each layer of a [`Dense`] gave, after its input.
pub(crate) struct Activations(Vec<Table>);

impl Activations {
    pub(crate) fn output(&self) -> &[f32] {
        &self.0[self.0.len() - 1]
    }
}

/// Where the derivatives by the weights go: its numbers stand for the weights from `start` on.
pub(crate) struct Gradient {
    pub(crate) numbers: Table,
    pub(crate) start: usize,
}

impl Gradient {
    fn of(&mut self, places: &Range<usize>) -> &mut [f32] {
        &mut self.numbers[places.start - self.start..places.end - self.start]
    }
}

impl Dense {
    /// None if there is any other kind of layer, or no BLAS to call.
    pub(crate) fn new(layers: &[Layer], weights: &Weights, member: usize) -> Option<Self> {
        let mut affines: Vec<Affine> = Vec::new();
        for layer in layers {
            match *layer {
                Layer::Linear { weight, bias } => {
                    let shape = &weights.parameters[weight].shape;
                    let members = if shape.len() == 3 { shape[0] } else { 1 };
                    let [weight, bias] = [weight, bias].map(|id| {
                        let (start, len) = (weights.parameters[id].start, weights.parameters[id].len() / members);
                        start + member * len..start + (member + 1) * len
                    });
                    affines.push(Affine { weight, bias, is_outputs_by_inputs: shape.len() == 2, is_rectified: false });
                }
                Layer::Relu => affines.last_mut()?.is_rectified = true,
                _ => return None,
            }
        }
        Some(Self { blas: Blas::find()?, layers: affines })
    }

    /// `input` has a row for each case.
    pub(crate) fn forward(&self, weights: &[f32], input: &[f32]) -> Activations {
        let mut tables = vec![Table::of(input)];
        for layer in &self.layers {
            let (input, bias) = (&tables[tables.len() - 1], &weights[layer.bias.clone()]);
            let mut output = Table::zeros(input.len() / layer.inputs() * bias.len());
            self.blas.multiply(Matrix::new(input, layer.inputs()), layer.matrix(weights), &mut output);
            let least = if layer.is_rectified { 0.0 } else { f32::NEG_INFINITY };
            for row in output.chunks_exact_mut(bias.len()) {
                // Unlike `max`, this keeps a NaN, by which the optimiser knows to skip the step.
                row.iter_mut()
                    .zip(bias)
                    .for_each(|(sum, bias)| *sum = if *sum + bias < least { least } else { *sum + bias });
            }
            tables.push(output);
        }
        Activations(tables)
    }

    /// From a loss's derivatives by the output, those by the input and, given a `gradient`, by the weights.
    pub(crate) fn backward(
        &self,
        weights: &[f32],
        Activations(tables): &Activations,
        slopes: &[f32],
        mut gradient: Option<&mut Gradient>,
    ) -> Table {
        let mut slopes = Table::of(slopes);
        for (layer, pair) in self.layers.iter().zip(tables.windows(2)).rev() {
            if layer.is_rectified {
                slopes
                    .iter_mut()
                    .zip(&*pair[1])
                    .for_each(|(slope, &output)| *slope = if output > 0.0 { *slope } else { 0.0 });
            }
            let (input, by_output) = (Matrix::new(&pair[0], layer.inputs()), Matrix::new(&slopes, layer.bias.len()));
            if let Some(gradient) = &mut gradient {
                let [left, right] = if layer.is_outputs_by_inputs { [by_output, input] } else { [input, by_output] };
                self.blas.multiply(left.transposed(), right, gradient.of(&layer.weight));
                let by_bias = gradient.of(&layer.bias);
                slopes.chunks_exact(by_bias.len()).for_each(|row| add_to(by_bias, row));
            }
            let mut by_input = Table::zeros(pair[0].len());
            self.blas.multiply(by_output, layer.matrix(weights).transposed(), &mut by_input);
            slopes = by_input;
        }
        slopes
    }
}

pub(crate) fn add_to(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
