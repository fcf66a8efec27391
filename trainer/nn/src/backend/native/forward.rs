//! The forward pass.

use super::batch_norm::{self, Running};
use super::cnn::Cnn;
use super::pixels::Pixels;
use super::{Record, Saved, Tape, activation, gate, layer_norm, linear};
use crate::backend::{Input, Mode, dropped};
use crate::kernels::Scratch;
use crate::layer::Layer;
use crate::network::Operation;

impl Tape<'_> {
    /// Records every operation.
    pub(super) fn forward(&mut self, mut inputs: Vec<Input>, mut mode: Mode) -> Running {
        let mut running = Vec::new();
        while let rest @ [operation, ..] = &self.network.operations[self.records.len()..] {
            if let Layer::Images { index, frames, shape, gains } = operation.layer {
                let Input::Images(bytes) = &mut inputs[index] else { panic!("input {index} takes images") };
                let pixels = Pixels { bytes: std::mem::take(bytes), frames, shape, gains };
                self.record_cnn(Cnn::span(rest).expect("the network is supported"), pixels, &mode);
                continue;
            }
            let requires_grad = mode.is_leaf(operation.layer)
                || operation.inputs.iter().any(|&input| self.records[input].requires_grad);
            let (value, saved) = match operation.layer {
                Layer::Input { index, width } => {
                    let Input::Floats(values) = &inputs[index] else { panic!("input {index} takes floats") };
                    (Scratch::of(values, width), Saved::Nothing)
                }
                _ => self.compute(operation, &mut mode, &mut running),
            };
            // The pool then lends the same memory again, while it is in the cache.
            if let Some(&input) = operation.inputs.first().filter(|&&input| !requires_grad && self.is_last_use(input)) {
                self.records[input].value = None;
            }
            self.records.push(Record { value: Some(value), requires_grad, saved });
        }
        running
    }

    fn record_cnn(&mut self, operations: &[Operation], pixels: Pixels, mode: &Mode) {
        let requires_grad = operations.iter().any(|operation| mode.is_leaf(operation.layer));
        let mut cnn = Cnn::new(&self.weights, operations, pixels);
        let value = Some(cnn.forward(&self.weights, requires_grad));
        self.records.extend(operations[1..].iter().map(|_| Record::default()));
        self.records.push(Record { value, requires_grad, saved: Saved::Cnn(Box::new(cnn)) });
    }

    fn compute(&mut self, operation: &Operation, mode: &mut Mode, running: &mut Running) -> (Scratch, Saved) {
        let (layer, source, index) = (operation.layer, operation.inputs[0], self.records.len());
        let value = match layer {
            Layer::Linear { weight, bias } => {
                linear::forward(&self.weights, [weight, bias], self.value(source), self.has_fused_relu(index))
            }
            Layer::Relu if self.has_fused_relu(source) => self.take_or_copy(source),
            Layer::LayerNorm { weight, bias } => {
                let [value, moments] = layer_norm::forward(&self.weights, [weight, bias], self.value(source));
                return (value, Saved::Moments(moments));
            }
            Layer::BatchRenorm(_) | Layer::Standardise { .. } => {
                let running = mode.batch_statistics.then_some(running);
                let (value, standardised) = batch_norm::forward(&self.weights, layer, self.value(source), running);
                return (value, Saved::Standardised(standardised));
            }
            Layer::Dropout(rate) => {
                let mut value = self.take_or_copy(source);
                let Some(rng) = &mut mode.dropout else { return (value, Saved::Nothing) };
                let dropped = Vec::from_iter(dropped(value.rows * value.columns, rate, rng));
                activation::dropout(&mut value, rate, &dropped);
                return (value, Saved::Dropped(dropped));
            }
            Layer::Concat => self.concat(&operation.inputs),
            Layer::Gate => {
                let closed = operation.inputs.get(2).map(|&closed| self.value(closed));
                gate::forward(self.value(source), self.value(operation.inputs[1]), closed)
            }
            Layer::Residual(_) => {
                let mut sum = self.take_or_copy(source);
                sum.add(self.value(operation.inputs[1]));
                sum
            }
            Layer::Ensemble(count) => {
                self.weights.members = mode.members.map_or_else(|| (0..count).collect(), <[usize]>::to_vec);
                let input = self.value(source);
                let mut copies = Scratch::new(self.weights.members.len() * input.rows, input.columns);
                let each = copies.flat_mut().chunks_exact_mut(input.flat().len().max(1));
                each.for_each(|copy| copy.copy_from_slice(input.flat()));
                copies
            }
            Layer::ArgMax => Scratch::of(&activation::arg_max(self.value(source)), 1),
            _ => {
                let is_in_place = activation::needs_output(layer) || !self.records[source].requires_grad;
                let mut value =
                    if is_in_place { self.take_or_copy(source) } else { Scratch::copy_of(self.value(source)) };
                activation::forward(layer, &mut value);
                value
            }
        };
        (value, Saved::Nothing)
    }

    fn concat(&self, sources: &[usize]) -> Scratch {
        let parts = || sources.iter().map(|&source| self.value(source));
        let (mut joined, mut start) =
            (Scratch::zeros(self.value(sources[0]).rows, parts().map(|part| part.columns).sum()), 0);
        for part in parts() {
            for (joined, row) in joined.iter_mut().zip(part.iter()) {
                joined[start..][..part.columns].copy_from_slice(&row[..part.columns]);
            }
            start += part.columns;
        }
        joined
    }

    /// Whether this is a linear layer that applies the ReLU after it, as it writes its output.
    fn has_fused_relu(&self, index: usize) -> bool {
        let [operation, next, ..] = &self.network.operations[index..] else { return false };
        operation.feeds_only_next && matches!((operation.layer, next.layer), (Layer::Linear { .. }, Layer::Relu))
    }

    /// Whether nothing needs a value once the present operation has read it.
    fn is_last_use(&self, source: usize) -> bool {
        let operation = &self.network.operations[source];
        operation.feeds_only_next && !(self.records[source].requires_grad && activation::needs_output(operation.layer))
    }

    /// A value to overwrite.
    fn take_or_copy(&mut self, source: usize) -> Scratch {
        let is_last_use = self.is_last_use(source);
        self.records[source].value.take_if(|_| is_last_use).unwrap_or_else(|| Scratch::copy_of(self.value(source)))
    }
}
