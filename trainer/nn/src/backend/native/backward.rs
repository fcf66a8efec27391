//! The backward pass.

use super::{Record, Saved, Tape, activation, batch_norm, gate, layer_norm, linear};
use crate::kernels::{Scratch, add_to};
use crate::layer::Layer;
use crate::network::Operation;
use crate::parameters::Gradient;

impl Tape<'_> {
    /// As [`crate::Pass::backward`].
    pub(super) fn backward(mut self, grad_outputs: &[&[f32]], gradient: &mut Gradient) -> Vec<f32> {
        let (mut grads, mut grad_input) = (Vec::from_iter(self.records.iter().map(|_| None)), Vec::new());
        for (node, grad) in self.network.outputs.iter().zip(grad_outputs).filter(|(_, grad)| !grad.is_empty()) {
            if let Some(index) = node.0 {
                accumulate(&mut grads[index], Scratch::of(grad, self.value(index).columns));
            }
        }
        while let Some(record) = self.records.pop() {
            let operation = &self.network.operations[self.records.len()];
            match (grads.pop().flatten().filter(|_| record.requires_grad), operation.layer) {
                (None, _) => {}
                (Some(grad), Layer::Input { .. }) => grad_input = grad.to_vec(),
                (Some(grad), Layer::Concat) => self.split(&operation.inputs, &grad, &mut grads),
                (Some(grad), Layer::Gate) => {
                    let (sources, value) = (&operation.inputs, |&source: &usize| self.value(source));
                    let each = gate::backward(value(&sources[0]), value(&sources[1]), sources.get(2).map(value), grad);
                    sources.iter().zip(each).for_each(|(&source, grad)| accumulate(&mut grads[source], grad));
                }
                (Some(grad), layer) => {
                    if let Layer::Residual(_) = layer {
                        accumulate(&mut grads[operation.inputs[1]], Scratch::copy_of(&grad));
                    }
                    let grad = self.propagate(operation, record, grad, gradient);
                    grad.into_iter().for_each(|grad| accumulate(&mut grads[operation.inputs[0]], grad));
                }
            }
        }
        grad_input
    }

    /// Adds the gradient for an operation's trained parameters, and gives that for its first input if it may need one.
    fn propagate(
        &self,
        operation: &Operation,
        record: Record,
        mut grad: Scratch,
        gradient: &mut Gradient,
    ) -> Option<Scratch> {
        let (weights, source) = (&self.weights, operation.inputs[0]);
        match (operation.layer, record.saved) {
            (_, Saved::Cnn(cnn)) => {
                cnn.backward(weights, &grad, gradient);
                return None;
            }
            (Layer::Linear { weight, bias }, _) => {
                let input = self.value(source);
                linear::add_gradient(weights, [weight, bias], input, &grad, gradient);
                return self.records[source]
                    .requires_grad
                    .then(|| linear::grad_input(weights, weight, input.columns, &grad));
            }
            (Layer::LayerNorm { weight, bias }, Saved::Moments(moments)) => {
                layer_norm::backward(weights, [weight, bias], [self.value(source), &moments], &mut grad, gradient);
            }
            (layer, Saved::Standardised(all)) => {
                batch_norm::backward(weights, layer, (self.value(source), &all), &mut grad, gradient);
            }
            (Layer::Dropout(rate), Saved::Dropped(dropped)) => activation::dropout(&mut grad, rate, &dropped),
            (Layer::Dropout(_) | Layer::Residual(_), _) => {}
            (Layer::Ensemble(_), _) => {
                let mut sum = Scratch::zeros(grad.rows / weights.members.len(), grad.columns);
                grad.flat().chunks_exact(sum.flat().len()).for_each(|member| add_to(sum.flat_mut(), member));
                return Some(sum);
            }
            (Layer::ArgMax, _) => return None,
            (layer, _) if activation::needs_output(layer) => {
                activation::backward(layer, &record.value.expect("it was kept for this"), &mut grad);
            }
            (layer, _) => activation::backward(layer, self.value(source), &mut grad),
        }
        Some(grad)
    }

    /// Gives each part of a concatenation its columns of `grad`.
    fn split(&self, sources: &[usize], grad: &Scratch, grads: &mut [Option<Scratch>]) {
        let mut start = 0;
        for &source in sources {
            let columns = self.value(source).columns;
            if self.records[source].requires_grad {
                let mut part = Scratch::zeros(grad.rows, columns);
                for (part, row) in part.iter_mut().zip(grad.iter()) {
                    part[..columns].copy_from_slice(&row[start..][..columns]);
                }
                accumulate(&mut grads[source], part);
            }
            start += columns;
        }
    }
}

fn accumulate(sum: &mut Option<Scratch>, more: Scratch) {
    match sum {
        Some(sum) => sum.add(&more),
        None => *sum = Some(more),
    }
}
