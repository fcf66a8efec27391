//! MLPs with ReLU on the CPU. At their usual widths, libtorch's cost for each call is about that of the arithmetic.

use std::ops::Range;

use super::{Backend, Input, Mode, Pass};
use crate::device::Device;
use crate::layer::Layer;
use crate::matrix::{Matrix, add_to};
use crate::network::{Network, Operation};
use crate::parameters::{Gradient, Parameters};
use crate::specs::ParamId;

pub(super) struct Native;

impl Backend for Native {
    fn supports(&self, network: &Network, device: Device) -> bool {
        use Layer::{Clamp, Concat, Ensemble, Input, Linear, Relu};
        let has = |layer| matches!(layer, Input { .. } | Concat | Ensemble(_) | Linear { .. } | Relu | Clamp(..));
        device == Device::CPU && network.operations.iter().all(|operation| has(operation.layer))
    }

    fn forward<'a>(&self, network: &'a Network, params: &'a Parameters, inputs: Vec<Input>, mode: Mode) -> Pass<'a> {
        let (values, requires_grad, members) = Default::default();
        let mut tape = Tape { network, parameters: params, inputs, values, requires_grad, rows: 0, members };
        for operation in &network.operations {
            let is_leaf = match operation.layer {
                Layer::Input { index, .. } => mode.input_gradient == Some(index),
                Layer::Linear { weight, .. } => mode.trained.contains(&weight),
                _ => false,
            };
            tape.requires_grad.push(is_leaf || operation.inputs.iter().any(|&input| tape.requires_grad[input]));
            let value = tape.forward(operation, &mode);
            tape.values.push(value);
        }
        let outputs = network.outputs.iter().map(|node| node.0.map_or(Vec::new(), |index| tape.values[index].clone()));
        Pass {
            outputs: outputs.collect(),
            running_statistics: Vec::new(),
            backward: Box::new(move |grad_outputs, gradient| tape.backward(grad_outputs, gradient)),
        }
    }
}

/// What a forward pass keeps for the backward pass.
struct Tape<'a> {
    network: &'a Network,
    parameters: &'a Parameters,
    inputs: Vec<Input>,
    /// For each operation.
    values: Vec<Vec<f32>>,
    requires_grad: Vec<bool>,
    rows: usize,
    members: Vec<usize>,
}

/// A linear layer, or one member's part of it.
struct Linear<'a> {
    /// Inputs × outputs.
    weight: Matrix<'a>,
    is_in_ensemble: bool,
    /// Its ranges within the weight and the bias.
    spans: [Range<usize>; 2],
}

impl<'a> Tape<'a> {
    fn linears(&self, weight: ParamId) -> Vec<Linear<'a>> {
        let values = self.parameters.get(weight);
        match self.parameters.specs()[weight].shape[..] {
            [outputs, inputs] => {
                let weight = Matrix::new(values, inputs).transposed();
                vec![Linear { weight, is_in_ensemble: false, spans: [0..values.len(), 0..outputs] }]
            }
            [_, inputs, outputs] => (self.members.iter())
                .map(|member| {
                    let spans = [inputs * outputs, outputs].map(|len| member * len..(member + 1) * len);
                    Linear { weight: Matrix::new(&values[spans[0].clone()], outputs), is_in_ensemble: true, spans }
                })
                .collect(),
            _ => unreachable!("a weight is a matrix, or a stack of them"),
        }
    }

    fn forward(&mut self, operation: &Operation, mode: &Mode) -> Vec<f32> {
        let input = operation.inputs.first().map_or(&[][..], |&input| &self.values[input]);
        match operation.layer {
            Layer::Input { index, width } => {
                let Input::Floats(values) = &mut self.inputs[index] else { panic!("input {index} takes floats") };
                self.rows = values.len() / width;
                std::mem::take(values)
            }
            Layer::Concat => {
                let mut joined = Vec::new();
                for row in 0..self.rows {
                    for part in operation.inputs.iter().map(|&input| &self.values[input]) {
                        joined.extend_from_slice(&part[row * (part.len() / self.rows)..][..part.len() / self.rows]);
                    }
                }
                joined
            }
            Layer::Ensemble(count) => {
                self.members = mode.members.map_or_else(|| (0..count).collect(), <[usize]>::to_vec);
                input.repeat(self.members.len())
            }
            Layer::Linear { weight, bias } => {
                let linears = self.linears(weight);
                let mut output = Vec::with_capacity(linears.len() * self.rows * linears[0].weight.shape[1]);
                let inputs = input.chunks(input.len() / linears.len());
                for (Linear { weight, spans, .. }, input) in linears.iter().zip(inputs) {
                    let (start, bias) = (output.len(), &self.parameters.get(bias)[spans[1].clone()]);
                    (0..self.rows).for_each(|_| output.extend_from_slice(bias));
                    Matrix::new(input, weight.shape[0]).add_product(*weight, &mut output[start..]);
                }
                output
            }
            // Unlike `max`, this keeps a NaN, by which the optimiser knows to skip the step.
            Layer::Relu => input.iter().map(|&value| if value < 0.0 { 0.0 } else { value }).collect(),
            Layer::Clamp(low, high) => input.iter().map(|value| value.clamp(low as f32, high as f32)).collect(),
            layer => unreachable!("{layer:?} is not supported"),
        }
    }

    fn backward(self, grad_outputs: &[&[f32]], gradient: &mut Gradient) -> Vec<f32> {
        let (mut grads, mut grad_input) = (vec![Vec::new(); self.values.len()], Vec::new());
        for (node, grad) in self.network.outputs.iter().zip(grad_outputs) {
            node.0.into_iter().for_each(|index| accumulate(&mut grads[index], grad.to_vec()));
        }
        for (index, Operation { layer, inputs }) in self.network.operations.iter().enumerate().rev() {
            let mut grad = std::mem::take(&mut grads[index]);
            if grad.is_empty() || !self.requires_grad[index] {
                continue;
            }
            let input = inputs.first().map_or(&[][..], |&input| &self.values[input]);
            match *layer {
                Layer::Input { .. } => grad_input = grad,
                Layer::Concat => {
                    let mut start = 0;
                    for &input in inputs {
                        let width = self.values[input].len() / self.rows;
                        let own = grad.chunks(grad.len() / self.rows).flat_map(|row| &row[start..start + width]);
                        accumulate(&mut grads[input], own.copied().collect());
                        start += width;
                    }
                }
                Layer::Ensemble(_) => {
                    grad.chunks(input.len()).for_each(|member| accumulate(&mut grads[inputs[0]], member.to_vec()));
                }
                Layer::Linear { weight, bias } => {
                    let grad = self.linear_backward([weight, bias], inputs[0], &grad, gradient);
                    accumulate(&mut grads[inputs[0]], grad);
                }
                // Either of these passes on the gradient where it passed on the value.
                Layer::Relu | Layer::Clamp(..) => {
                    let each = grad.iter_mut().zip(input.iter().zip(&self.values[index]));
                    each.for_each(|(grad, (input, output))| *grad = if input == output { *grad } else { 0.0 });
                    accumulate(&mut grads[inputs[0]], grad);
                }
                layer => unreachable!("{layer:?} is not supported"),
            }
        }
        grad_input
    }

    /// Gives the gradient for the value `input`, if that needs one.
    fn linear_backward(&self, ids: [ParamId; 2], input: usize, grad: &[f32], gradient: &mut Gradient) -> Vec<f32> {
        let (linears, values) = (self.linears(ids[0]), &self.values[input]);
        let [input_len, output_len] = [values.len(), grad.len()].map(|len| len / linears.len());
        let mut grad_input = vec![0.0; if self.requires_grad[input] { values.len() } else { 0 }];
        for (member, (linear, grad)) in linears.into_iter().zip(grad.chunks(output_len)).enumerate() {
            let Linear { weight, is_in_ensemble, spans: [of_weight, of_bias] } = linear;
            let own = member * input_len..(member + 1) * input_len;
            let input = Matrix::new(&values[own.clone()], weight.shape[0]);
            let grad_output = Matrix::new(grad, of_bias.len());
            if let Some(grad_weight) = gradient.get_mut(ids[0]) {
                let [left, right] = if is_in_ensemble { [input, grad_output] } else { [grad_output, input] };
                left.transposed().add_product(right, &mut grad_weight[of_weight]);
            }
            if let Some(grad_bias) = gradient.get_mut(ids[1]) {
                grad.chunks(of_bias.len()).for_each(|row| add_to(&mut grad_bias[of_bias.clone()], row));
            }
            if let Some(grad_input) = grad_input.get_mut(own) {
                grad_output.add_product(weight.transposed(), grad_input);
            }
        }
        grad_input
    }
}

/// Either may be empty, which stands for zeros.
fn accumulate(sum: &mut Vec<f32>, more: Vec<f32>) {
    if sum.is_empty() { *sum = more } else { add_to(sum, &more) }
}
