//! The layers that networks are described in, and the blueprint that collects their parameters.

use saccade_contract::PolicyCamera;
use saccade_support::InputError;

use super::weights::{Initial, Parameter, ParameterId};
use crate::settings::Convolution;

pub(crate) const NORM_EPSILON: f64 = 1e-5;
pub(crate) const RENORM_EPSILON: f64 = 1e-3;
/// Beyond this many numbers, a network and its optimisers would not fit a laptop's memory.
const MAX_SIZE: usize = 100_000_000;
/// Standardised inputs are cut off at this many deviations, so that a wild reading cannot swamp the rest.
const MAX_DEVIATIONS: f64 = 10.0;
const ORTHOGONAL_GAIN: f64 = std::f64::consts::SQRT_2;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Layer {
    /// Bytes as frames (if there are several), rows, columns and channels, to x / 255 − 0.5 with every frame's
    /// channels first.
    Pixels {
        frames: usize,
        shape: [usize; 3],
    },
    Convolve {
        weight: ParameterId,
        bias: ParameterId,
        stride: i64,
        padding: i64,
    },
    /// To one vector, with channels varying fastest, which is how libtorch keeps them here.
    Flatten,
    Standardise(Standardise),
    /// The weight is outputs by inputs or, for an ensemble, members by inputs by outputs.
    Linear {
        weight: ParameterId,
        bias: ParameterId,
    },
    Norm {
        weight: ParameterId,
        bias: ParameterId,
    },
    /// With its running statistics.
    Renorm(Renorm),
    Relu,
    LeakyRelu,
    Elu,
    Gelu,
    Tanh,
    /// To within plus or minus this.
    Clamp(f64),
    /// The place of the greatest number, as a float.
    Choose,
}

/// Batch renormalisation. No gradient sets the last three.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Renorm {
    pub(crate) weight: ParameterId,
    pub(crate) bias: ParameterId,
    pub(crate) mean: ParameterId,
    pub(crate) variance: ParameterId,
    pub(crate) passes: ParameterId,
}

/// (x − mean) × scale. A [`super::Normaliser`] sets the two; no gradient does.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standardise {
    pub(crate) mean: ParameterId,
    pub(crate) scale: ParameterId,
}

impl Standardise {
    pub(crate) fn layers(self) -> [Layer; 2] {
        [Layer::Standardise(self), Layer::Clamp(MAX_DEVIATIONS)]
    }
}

/// Something that can follow a network's description: by computing it, or by writing it down.
pub(crate) trait Graph {
    type Value;

    fn layer(&mut self, layer: Layer, input: &Self::Value) -> Self::Value;

    /// Joins vectors end to end.
    fn concat(&mut self, parts: &[&Self::Value]) -> Self::Value;

    fn add(&mut self, first: &Self::Value, second: &Self::Value) -> Self::Value;

    /// Another handle on a value.
    fn same(value: &Self::Value) -> Self::Value;

    /// There must be at least one.
    fn layers(&mut self, layers: &[Layer], input: &Self::Value) -> Self::Value {
        let first = self.layer(layers[0], input);
        layers[1..].iter().fold(first, |value, &layer| self.layer(layer, &value))
    }
}

/// The parameters of a network that is being described.
#[derive(Default)]
pub(crate) struct Blueprint {
    pub(super) parameters: Vec<Parameter>,
}

impl Blueprint {
    /// The id that the next parameter will get.
    pub(crate) fn next_id(&self) -> ParameterId {
        self.parameters.len()
    }

    /// Refuses networks that are too large, or None because their convolutions do not fit `subject`'s images.
    pub(crate) fn accept<T>(&self, described: Option<T>, subject: &str) -> Result<T, InputError> {
        if self.size() > MAX_SIZE {
            let cause = format!("the networks would have {} weights, and the limit is {MAX_SIZE}", self.size());
            return Err(InputError::new(subject, cause, "use a smaller image, larger strides or narrower layers"));
        }
        described.ok_or_else(|| {
            let remedy = "use a larger image, or fewer or smaller convolutions";
            InputError::new(subject, "the encoder's convolutions shrink its image to nothing", remedy)
        })
    }

    pub(crate) fn shape(&self, id: ParameterId) -> &[usize] {
        &self.parameters[id].shape
    }

    /// How many numbers the parameters hold.
    pub(crate) fn size(&self) -> usize {
        self.parameters.iter().map(Parameter::len).sum()
    }

    pub(crate) fn constant(&mut self, name: &str, len: usize, value: f64) -> ParameterId {
        self.add(name.to_owned(), vec![len], Initial::Constant(value))
    }

    pub(crate) fn standardise(&mut self, name: &str, len: usize) -> Standardise {
        let mean = self.constant(&format!("{name}.mean"), len, 0.0);
        Standardise { mean, scale: self.constant(&format!("{name}.scale"), len, 1.0) }
    }

    /// Linear, ELU and LayerNorm for each hidden width, then a linear output whose weights start `output_scale` as big.
    pub(crate) fn perceptron(
        &mut self,
        name: &str,
        mut inputs: usize,
        hidden: &[usize],
        outputs: usize,
        output_scale: f64,
    ) -> Vec<Layer> {
        let mut layers = Vec::new();
        for (index, &width) in hidden.iter().enumerate() {
            let linear = self.linear(&format!("{name}.linear{index}"), inputs, width, 1.0);
            layers.extend([linear, Layer::Elu, self.norm(&format!("{name}.norm{index}"), width)]);
            inputs = width;
        }
        layers.push(self.linear(&format!("{name}.output"), inputs, outputs, output_scale));
        layers
    }

    /// Convolutions with ReLU, then Linear, LayerNorm and tanh. None if they shrink the image to nothing.
    pub(crate) fn encoder(
        &mut self,
        name: &str,
        camera: &PolicyCamera,
        convolutions: &[Convolution],
        features: usize,
    ) -> Option<Vec<Layer>> {
        let (mut layers, width) = convolved(camera, convolutions, |index, shape| {
            self.weighted(&format!("{name}.conv{index}"), shape.into(), 1.0)
        })?;
        let linear = self.linear(&format!("{name}.linear"), width, features, 1.0);
        layers.extend([linear, self.norm(&format!("{name}.norm"), features), Layer::Tanh]);
        Some(layers)
    }

    pub(crate) fn linear(&mut self, name: &str, inputs: usize, outputs: usize, scale: f64) -> Layer {
        let (weight, bias) = self.weighted(name, vec![outputs, inputs], scale);
        Layer::Linear { weight, bias }
    }

    fn norm(&mut self, name: &str, width: usize) -> Layer {
        let weight = self.constant(&format!("{name}.weight"), width, 1.0);
        Layer::Norm { weight, bias: self.constant(&format!("{name}.bias"), width, 0.0) }
    }

    fn weighted(&mut self, name: &str, shape: Vec<usize>, scale: f64) -> (ParameterId, ParameterId) {
        let outputs = shape[0];
        let weight = self.add(format!("{name}.weight"), shape, Initial::Orthogonal(ORTHOGONAL_GAIN * scale));
        (weight, self.constant(&format!("{name}.bias"), outputs, 0.0))
    }

    pub(crate) fn add(&mut self, name: String, shape: Vec<usize>, initial: Initial) -> ParameterId {
        let is_hidden_matrix = shape.len() > 1 && !name.ends_with(".output.weight");
        self.parameters.push(Parameter { name, shape, start: self.size(), initial, is_hidden_matrix });
        self.parameters.len() - 1
    }
}

/// From a camera's bytes through convolutions and ReLU to a vector, and its length. None if nothing is left.
///
/// `parameters` gives the weight and the bias of the convolution with that index and shape.
pub(crate) fn convolved(
    camera: &PolicyCamera,
    convolutions: &[Convolution],
    mut parameters: impl FnMut(usize, [usize; 4]) -> (ParameterId, ParameterId),
) -> Option<(Vec<Layer>, usize)> {
    let (frames, shape) = (camera.frames, camera.shape());
    let [mut rows, mut columns, mut channels] = [shape[0], shape[1], frames * shape[2]];
    let mut layers = vec![Layer::Pixels { frames, shape }];
    for (index, &Convolution { channels: outputs, kernel, stride, padding }) in convolutions.iter().enumerate() {
        let (weight, bias) = parameters(index, [outputs, channels, kernel, kernel]);
        layers.extend([Layer::Convolve { weight, bias, stride: stride as i64, padding: padding as i64 }, Layer::Relu]);
        let shrink = |side: usize| Some((side + 2 * padding).checked_sub(kernel)? / stride + 1);
        (rows, columns, channels) = (shrink(rows)?, shrink(columns)?, outputs);
    }
    layers.push(Layer::Flatten);
    Some((layers, rows * columns * channels))
}

/// How many numbers the convolutions give for one of `camera`'s inputs, over all their layers.
pub(crate) fn convolved_len(camera: &PolicyCamera, convolutions: &[Convolution]) -> usize {
    let after = |count: usize| Some(convolved(camera, &convolutions[..count], |_, _| (0, 0))?.1);
    (1..=convolutions.len()).filter_map(after).sum()
}
