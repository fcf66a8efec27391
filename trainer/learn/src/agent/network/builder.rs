//! Describes layers, for one network or for an ensemble of them.

use std::f64::consts::SQRT_2;

use super::stack::{Part, Stack};
use crate::agent::settings::{Activation, PolicyKind, Values};
use crate::nn::{Blueprint, Initial, Layer, ParameterId, Renorm};

/// The deviation of a unit normal that is cut off at ±2.
const CUT_DEVIATION: f64 = 0.8796;

#[derive(Clone, Copy)]
pub(in crate::agent) enum Initialiser {
    /// A cut-off normal with this times 1 / fan-in as its variance: 1 is LeCun's and 2 is He's.
    Normal(f64),
    /// PyTorch's: weights and biases uniform within 1 / √fan-in.
    Uniform,
    /// With this gain.
    Orthogonal(f64),
}

impl Initialiser {
    pub(in crate::agent) const LECUN: Self = Self::Normal(1.0);
    pub(in crate::agent) const ORTHOGONAL: Self = Self::Orthogonal(SQRT_2);

    fn of_weight_and_bias(self, fan_in: usize) -> [Initial; 2] {
        let unit = (fan_in as f64).sqrt().recip();
        match self {
            Self::Normal(gain) => [Initial::CutNormal(gain.sqrt() * unit / CUT_DEVIATION), Initial::Constant(0.0)],
            Self::Uniform => [Initial::Uniform(unit); 2],
            Self::Orthogonal(gain) => [Initial::Orthogonal(gain), Initial::Constant(0.0)],
        }
    }
}

pub(in crate::agent) struct Builder<'a> {
    pub(super) blueprint: &'a mut Blueprint,
    pub(super) settings: &'a Values,
    /// Starts the name of each parameter.
    name: String,
    layers: usize,
    pub(in crate::agent) initialiser: Initialiser,
    /// An ensemble's parameters are stacked along a first axis, and its members computed by batched products.
    pub(in crate::agent) members: Option<usize>,
}

impl<'a> Builder<'a> {
    pub(in crate::agent) fn new(
        blueprint: &'a mut Blueprint,
        name: &str,
        settings: &'a Values,
        initialiser: Initialiser,
    ) -> Self {
        Self { blueprint, settings, name: name.to_owned(), layers: 0, initialiser, members: None }
    }

    pub(in crate::agent) fn next_id(&self) -> ParameterId {
        self.blueprint.next_id()
    }

    /// Hidden layers or SimBa blocks, and the width of their output. Only critics have dropout and plain LayerNorm.
    pub(in crate::agent) fn trunk(&mut self, inputs: usize, widths: &[usize], renormalises: bool) -> (Stack, usize) {
        let (settings, is_critic) = (self.settings, self.members.is_some());
        let dropout = (is_critic && settings.dropout_rate > 0.0).then_some(Part::Dropout(settings.dropout_rate));
        let (mut parts, mut width) = (Vec::new(), inputs);
        parts.extend(renormalises.then(|| Part::Layer(self.renorm(inputs))));
        if let (PolicyKind::Simba, Some(&first)) = (settings.policy, widths.first()) {
            let norm = |builder: &mut Self| if renormalises { builder.renorm(first) } else { builder.norm(first) };
            parts.push(Part::Layer(self.linear(inputs, first)));
            for _ in widths {
                let he = Initialiser::Normal(2.0);
                let block = [
                    norm(self),
                    self.linear_by(he, first, 4 * first),
                    self.activation(),
                    self.linear_by(he, 4 * first, first),
                ];
                parts.push(Part::Residual(Stack(block.map(Part::Layer).into())));
                parts.extend(dropout.clone());
            }
            parts.push(Part::Layer(norm(self)));
            return (Stack(parts), first);
        }
        for &next in widths {
            parts.push(Part::Layer(self.linear(width, next)));
            parts.extend(dropout.clone());
            parts.extend((is_critic && settings.layer_norm).then(|| Part::Layer(self.norm(next))));
            parts.push(Part::Layer(self.activation()));
            parts.extend(renormalises.then(|| Part::Layer(self.renorm(next))));
            width = next;
        }
        (Stack(parts), width)
    }

    /// Gives a stack's renormalisation its running statistics. They come last, outside what gradients train.
    pub(in crate::agent) fn add_statistics(&mut self, stack: &mut Stack) {
        stack.for_each_layer(&mut |layer| {
            let Layer::Renorm(renorm) = layer else { return };
            let (name, shape) = (self.layer_name("running"), self.blueprint.shape(renorm.weight).to_vec());
            renorm.mean = self.blueprint.add(format!("{name}.mean"), shape.clone(), Initial::Constant(0.0));
            renorm.variance = self.blueprint.add(format!("{name}.variance"), shape, Initial::Constant(1.0));
            renorm.passes = self.blueprint.constant(&format!("{name}.passes"), 1, 0.0);
        });
    }

    pub(in crate::agent) fn linear(&mut self, inputs: usize, outputs: usize) -> Layer {
        self.linear_by(self.initialiser, inputs, outputs)
    }

    /// A last layer, which orthogonal initialisation gives a gain of its own.
    pub(in crate::agent) fn output(&mut self, inputs: usize, outputs: usize, gain: f64) -> Layer {
        let is_orthogonal = matches!(self.initialiser, Initialiser::Orthogonal(_));
        self.linear_by(if is_orthogonal { Initialiser::Orthogonal(gain) } else { self.initialiser }, inputs, outputs)
    }

    pub(super) fn constant(&mut self, name: &str, shape: Vec<usize>, value: f64) -> ParameterId {
        self.blueprint.add(format!("{}.{name}", self.name), shape, Initial::Constant(value))
    }

    pub(super) fn convolution(&mut self, shape: [usize; 4]) -> (ParameterId, ParameterId) {
        let initials = self.initialiser.of_weight_and_bias(shape[1..].iter().product());
        self.pair("conv", shape.into(), shape[0], initials)
    }

    pub(super) fn norm(&mut self, width: usize) -> Layer {
        let (weight, bias) = self.scale_and_shift("norm", width);
        Layer::Norm { weight, bias }
    }

    fn renorm(&mut self, width: usize) -> Layer {
        let (weight, bias) = self.scale_and_shift("renorm", width);
        Layer::Renorm(Renorm { weight, bias, mean: 0, variance: 0, passes: 0 })
    }

    fn scale_and_shift(&mut self, kind: &str, width: usize) -> (ParameterId, ParameterId) {
        self.pair(kind, self.row(width), width, [1.0, 0.0].map(Initial::Constant))
    }

    fn linear_by(&mut self, initialiser: Initialiser, inputs: usize, outputs: usize) -> Layer {
        let shape = self.members.map_or(vec![outputs, inputs], |members| vec![members, inputs, outputs]);
        let (weight, bias) = self.pair("linear", shape, outputs, initialiser.of_weight_and_bias(inputs));
        Layer::Linear { weight, bias }
    }

    fn pair(
        &mut self,
        kind: &str,
        shape: Vec<usize>,
        outputs: usize,
        initials: [Initial; 2],
    ) -> (ParameterId, ParameterId) {
        let (name, row) = (self.layer_name(kind), self.row(outputs));
        let weight = self.blueprint.add(format!("{name}.weight"), shape, initials[0]);
        (weight, self.blueprint.add(format!("{name}.bias"), row, initials[1]))
    }

    fn row(&self, width: usize) -> Vec<usize> {
        self.members.map_or(vec![width], |members| vec![members, 1, width])
    }

    fn layer_name(&mut self, kind: &str) -> String {
        self.layers += 1;
        format!("{}.{kind}{}", self.name, self.layers)
    }

    fn activation(&self) -> Layer {
        match self.settings.activation_fn {
            Activation::Relu => Layer::Relu,
            Activation::Tanh => Layer::Tanh,
            Activation::Elu => Layer::Elu,
            Activation::Gelu => Layer::Gelu,
            Activation::LeakyRelu => Layer::LeakyRelu,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;

    use super::*;
    use crate::nn::Weights;

    #[test]
    fn an_ensembles_members_differ_and_each_has_the_variance_of_its_own_fan_in() {
        let (mut blueprint, settings) = (Blueprint::default(), Values::default());
        let mut builder = Builder::new(&mut blueprint, "critics", &settings, Initialiser::LECUN);
        builder.members = Some(3);
        builder.linear(100, 200);
        let stacked = Weights::new(blueprint, &mut Pcg32::seed_from_u64(0)).get(0);
        assert!(!stacked.get(0).equal(&stacked.get(1)));
        assert!((stacked.get(2).std(false).double_value(&[]) - 0.1).abs() < 0.002);
    }
}
