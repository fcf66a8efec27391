//! Makes layers and declares their parameters, for one network or for an ensemble.

use std::f64::consts::SQRT_2;

use saccade_nn::{BatchRenorm, Init, Layer, ParamId, ParamSpecs, Sequential};

use crate::config::{Activation, CommonConfig, PolicyKind};

/// The standard deviation of a unit normal that is truncated at ±2.
const TRUNCATED_STD: f64 = 0.8796;

#[derive(Clone, Copy)]
pub(crate) enum Initialiser {
    /// A truncated normal with this times 1 / fan-in as its variance: 1 is LeCun's and 2 is He's.
    Normal(f64),
    /// PyTorch's: weights and biases uniform within 1 / √fan-in.
    Uniform,
    /// With this gain.
    Orthogonal(f64),
}

impl Initialiser {
    pub(crate) const LECUN: Self = Self::Normal(1.0);
    pub(crate) const ORTHOGONAL: Self = Self::Orthogonal(SQRT_2);
    const HE: Self = Self::Normal(2.0);

    fn of_weight_and_bias(self, fan_in: usize) -> [Init; 2] {
        let unit = (fan_in as f64).sqrt().recip();
        match self {
            Self::Normal(gain) => [Init::TruncatedNormal(gain.sqrt() * unit / TRUNCATED_STD), Init::Constant(0.0)],
            Self::Uniform => [Init::Uniform(unit); 2],
            Self::Orthogonal(gain) => [Init::Orthogonal(gain), Init::Constant(0.0)],
        }
    }
}

/// What an MLP has besides its linear layers and activations.
#[derive(Default)]
pub(crate) struct Regularisation {
    pub(crate) dropout_rate: f64,
    pub(crate) layer_norm: bool,
    /// Its momentum and warm-up steps.
    pub(crate) batch_renorm: Option<(f64, u64)>,
}

/// Checkpoints store the parameters' names, such as `policy.linear2.weight`, so those must not change.
pub(crate) struct Builder<'a> {
    pub(crate) specs: &'a mut ParamSpecs,
    pub(crate) initialiser: Initialiser,
    /// An ensemble's parameters are stacked along a first axis.
    pub(crate) members: Option<usize>,
    pub(crate) regularisation: Regularisation,
    prefix: String,
    layers: usize,
    next_name: Option<String>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(specs: &'a mut ParamSpecs, prefix: &str, initialiser: Initialiser) -> Self {
        let (prefix, regularisation) = (prefix.to_owned(), Regularisation::default());
        Self { specs, initialiser, members: None, regularisation, prefix, layers: 0, next_name: None }
    }

    /// Names the next layer, which would otherwise be numbered.
    pub(crate) fn named(&mut self, name: impl Into<String>) -> &mut Self {
        self.next_name = Some(name.into());
        self
    }

    /// Hidden layers or SimBa blocks, and the width of their output.
    pub(crate) fn mlp(&mut self, inputs: usize, widths: &[usize], config: &CommonConfig) -> (Sequential, usize) {
        let Regularisation { dropout_rate, layer_norm, batch_renorm } = self.regularisation;
        let activation = match config.activation_fn {
            Activation::Relu => Layer::Relu,
            Activation::Tanh => Layer::Tanh,
            Activation::Elu => Layer::Elu,
            Activation::Gelu => Layer::Gelu,
            Activation::LeakyRelu => Layer::LeakyRelu,
        };
        let dropout = (dropout_rate > 0.0).then_some(Layer::Dropout(dropout_rate));
        let renorm = |builder: &mut Self, width| batch_renorm.map(|constants| builder.batch_renorm(width, constants));
        let (mut layers, mut width) = (Vec::from_iter(renorm(self, inputs)), inputs);
        if let (PolicyKind::Simba, Some(&width)) = (config.policy, widths.first()) {
            let norm = |builder: &mut Self| renorm(builder, width).unwrap_or_else(|| builder.layer_norm(width));
            layers.push(self.linear(inputs, width));
            for _ in widths {
                layers.extend([norm(self), self.linear_by(Initialiser::HE, width, 4 * width), activation]);
                layers.extend([self.linear_by(Initialiser::HE, 4 * width, width), Layer::Residual(4)]);
                layers.extend(dropout);
            }
            layers.push(norm(self));
            return (layers, width);
        }
        for &next in widths {
            layers.push(self.linear(width, next));
            layers.extend(dropout);
            layers.extend(layer_norm.then(|| self.layer_norm(next)));
            layers.push(activation);
            layers.extend(renorm(self, next));
            width = next;
        }
        (layers, width)
    }

    /// SDPG's hidden layers, each Linear, ELU and LayerNorm, and the width of their output.
    pub(crate) fn elu_mlp(&mut self, mut width: usize, widths: &[usize]) -> (Sequential, usize) {
        let mut layers = Vec::new();
        for (index, &next) in widths.iter().enumerate() {
            let linear = self.named(format!("linear{index}")).linear(width, next);
            layers.extend([linear, Layer::Elu, self.named(format!("norm{index}")).layer_norm(next)]);
            width = next;
        }
        (layers, width)
    }

    /// DrQ-v2's Linear, LayerNorm and tanh, and the width of their output. Nothing if either width is zero.
    pub(crate) fn projection(&mut self, inputs: usize, outputs: usize) -> (Sequential, usize) {
        if inputs == 0 || outputs == 0 {
            return (Vec::new(), inputs);
        }
        (vec![self.linear(inputs, outputs), self.layer_norm(outputs), Layer::Tanh], outputs)
    }

    /// Declares the running statistics of batch renormalisation. They come last, outside what gradients train.
    pub(crate) fn add_running_statistics(&mut self, layers: &mut [Layer]) {
        for layer in layers {
            let Layer::BatchRenorm(renorm) = layer else { continue };
            let (name, shape) = (self.layer_name("running"), self.specs[renorm.weight].shape.clone());
            renorm.running = [("mean", &shape[..], 0.0), ("variance", &shape, 1.0), ("passes", &[1], 0.0)]
                .map(|(part, shape, value)| self.specs.add(format!("{name}.{part}"), shape, Init::Constant(value)));
        }
    }

    pub(crate) fn linear(&mut self, inputs: usize, outputs: usize) -> Layer {
        self.linear_by(self.initialiser, inputs, outputs)
    }

    /// A last layer, which orthogonal initialisation gives a gain of its own.
    pub(crate) fn output(&mut self, inputs: usize, outputs: usize, gain: f64) -> Layer {
        let is_orthogonal = matches!(self.initialiser, Initialiser::Orthogonal(_));
        self.linear_by(if is_orthogonal { Initialiser::Orthogonal(gain) } else { self.initialiser }, inputs, outputs)
    }

    pub(crate) fn layer_norm(&mut self, width: usize) -> Layer {
        let [weight, bias] = self.scale_and_shift("norm", width);
        Layer::LayerNorm { weight, bias }
    }

    /// `shape` is outputs, inputs, rows and columns.
    pub(super) fn conv2d(&mut self, shape: [usize; 4], stride: usize, padding: usize) -> Layer {
        let inits = self.initialiser.of_weight_and_bias(shape[1..].iter().product());
        let [weight, bias] = self.weight_and_bias("conv", &shape, shape[0], inits);
        Layer::Conv2d { weight, bias, stride, padding }
    }

    pub(super) fn constant(&mut self, name: &str, shape: &[usize], value: f64) -> ParamId {
        self.specs.add(format!("{}.{name}", self.prefix), shape, Init::Constant(value))
    }

    fn batch_renorm(&mut self, width: usize, (momentum, warmup_steps): (f64, u64)) -> Layer {
        let [weight, bias] = self.scale_and_shift("renorm", width);
        Layer::BatchRenorm(BatchRenorm { weight, bias, running: [0; 3], momentum, warmup_steps })
    }

    fn scale_and_shift(&mut self, kind: &str, width: usize) -> [ParamId; 2] {
        self.weight_and_bias(kind, &self.vector(width), width, [1.0, 0.0].map(Init::Constant))
    }

    fn linear_by(&mut self, initialiser: Initialiser, inputs: usize, outputs: usize) -> Layer {
        let shape = self.members.map_or(vec![outputs, inputs], |members| vec![members, inputs, outputs]);
        let [weight, bias] = self.weight_and_bias("linear", &shape, outputs, initialiser.of_weight_and_bias(inputs));
        Layer::Linear { weight, bias }
    }

    fn weight_and_bias(&mut self, kind: &str, shape: &[usize], outputs: usize, inits: [Init; 2]) -> [ParamId; 2] {
        let (name, vector) = (self.layer_name(kind), self.vector(outputs));
        let weight = self.specs.add(format!("{name}.weight"), shape, inits[0]);
        [weight, self.specs.add(format!("{name}.bias"), &vector, inits[1])]
    }

    fn vector(&self, width: usize) -> Vec<usize> {
        self.members.map_or(vec![width], |members| vec![members, 1, width])
    }

    fn layer_name(&mut self, kind: &str) -> String {
        self.layers += 1;
        format!("{}.{}", self.prefix, self.next_name.take().unwrap_or_else(|| format!("{kind}{}", self.layers)))
    }
}

/// One that changes nothing until its parameters are set.
pub(super) fn standardise(specs: &mut ParamSpecs, name: &str, len: usize) -> Layer {
    let [mean, scale] = [("mean", 0.0), ("scale", 1.0)]
        .map(|(part, value)| specs.add(format!("{name}.{part}"), &[len], Init::Constant(value)));
    Layer::Standardise { mean, scale }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_pcg::Pcg32;
    use saccade_nn::Parameters;

    use super::*;

    #[test]
    fn an_ensembles_members_differ_and_each_has_the_variance_of_its_own_fan_in() {
        let mut specs = ParamSpecs::default();
        let mut builder = Builder::new(&mut specs, "critics", Initialiser::LECUN);
        builder.members = Some(3);
        builder.linear(100, 200);
        let parameters = Parameters::new(specs, &mut Pcg32::seed_from_u64(0));
        let members = Vec::from_iter(parameters.get(0).chunks(20_000));
        assert_ne!(members[0], members[1]);
        assert!(((members[2].iter().map(|weight| weight * weight).sum::<f32>() / 20_000.0).sqrt() - 0.1).abs() < 0.002);
    }
}
