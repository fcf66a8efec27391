//! Computes a described network with libtorch.

use std::cell::OnceCell;
use std::ops::Range;

use tch::{Kind, Tensor};

use super::{Graph, Layer, NORM_EPSILON, ParameterId, RENORM_EPSILON, Weights};

/// One thread's view of a network's weights.
pub(crate) struct Torch {
    weights: Weights,
    /// The parameters whose gradient is wanted.
    trained: Range<ParameterId>,
    leaves: Vec<OnceCell<Tensor>>,
    /// The members of any ensemble that are in view, if not all.
    members: Option<Tensor>,
}

impl Torch {
    pub(crate) fn new(weights: Weights, trained: Range<ParameterId>) -> Self {
        Self { leaves: weights.parameters.iter().map(|_| OnceCell::new()).collect(), weights, trained, members: None }
    }

    /// A view that takes no gradients for the weights.
    pub(crate) fn frozen(weights: &Weights) -> Self {
        Self::new(weights.share(), 0..0)
    }

    /// A frozen view of the same weights.
    pub(crate) fn without_gradients(&self) -> Self {
        Self::frozen(&self.weights)
    }

    /// A frozen view of the same weights, in which an ensemble has only these members.
    pub(crate) fn only_members(&self, members: &[i64]) -> Self {
        Self { members: Some(Tensor::from_slice(members).to(self.weights.flat.device())), ..self.without_gradients() }
    }

    pub(crate) fn parameter(&self, id: ParameterId) -> &Tensor {
        self.leaves[id].get_or_init(|| match (self.weights.view(id, self.trained.contains(&id)), &self.members) {
            (stacked, Some(members)) if stacked.dim() == 3 => stacked.index_select(0, members),
            (whole, _) => whole,
        })
    }

    /// The chosen numbers of a list, as a vector.
    pub(crate) fn column(&self, values: &[f32], rows: &[usize]) -> Tensor {
        let chosen: Vec<f32> = rows.iter().map(|&row| values[row]).collect();
        Tensor::from_slice(&chosen).to(self.weights.flat.device())
    }

    /// The chosen rows of a table that is `width` wide, on the weights' device.
    pub(crate) fn rows<T: tch::kind::Element + Copy>(&self, table: &[T], width: usize, rows: &[usize]) -> Tensor {
        let mut values = Vec::with_capacity(rows.len() * width);
        rows.iter().for_each(|row| values.extend_from_slice(&table[row * width..][..width]));
        Tensor::from_slice(&values).view([rows.len() as i64, width as i64]).to(self.weights.flat.device())
    }

    /// The chosen inputs from each camera.
    pub(crate) fn images(&self, images: &[Vec<u8>], shapes: &[Vec<usize>], rows: &[usize]) -> Vec<Tensor> {
        let camera = |(bytes, shape): (&Vec<u8>, &Vec<usize>)| {
            let sides: Vec<i64> = [rows.len()].iter().chain(shape).map(|&side| side as i64).collect();
            self.rows(bytes, shape.iter().product(), rows).view(sides.as_slice())
        };
        images.iter().zip(shapes).map(camera).collect()
    }

    /// The gradient of `loss` for the trained parameters, as one vector.
    pub(super) fn gradient(&self, loss: &Tensor) -> Tensor {
        let trained: Vec<&Tensor> = self.trained.clone().map(|id| self.parameter(id)).collect();
        let gradients = Tensor::run_backward(&[loss], &trained, false, false);
        Tensor::cat(&gradients.iter().map(|gradient| gradient.reshape([-1])).collect::<Vec<_>>(), 0)
    }
}

impl Graph for Torch {
    type Value = Tensor;

    fn layer(&mut self, layer: Layer, input: &Tensor) -> Tensor {
        match layer {
            Layer::Pixels { frames, .. } => {
                let bytes =
                    if frames > 1 { input.permute([0, 2, 3, 1, 4]).flatten(3, 4) } else { input.shallow_clone() };
                // Only the strides change, which selects libtorch's faster channels-last convolutions.
                bytes.to_kind(Kind::Float).g_mul_scalar_(1.0 / 255.0).g_sub_scalar_(0.5).permute([0, 3, 1, 2])
            }
            Layer::Convolve { weight, bias, stride, padding } => {
                input.conv2d(self.parameter(weight), Some(self.parameter(bias)), stride, padding, 1, 1)
            }
            Layer::Flatten => input.permute([0, 2, 3, 1]).flatten(1, -1),
            Layer::Standardise(by) => (input - self.parameter(by.mean)) * self.parameter(by.scale),
            Layer::Linear { weight, bias } if input.dim() == 3 => {
                self.parameter(bias).baddbmm(input, self.parameter(weight), 1.0, 1.0)
            }
            Layer::Norm { weight, bias } if input.dim() == 3 => {
                let standard = input.layer_norm(&input.size()[2..], None::<Tensor>, None, NORM_EPSILON, false);
                self.parameter(bias).addcmul(&standard, self.parameter(weight))
            }
            Layer::Renorm(by) => {
                let scale = self.parameter(by.weight) * (self.parameter(by.variance) + RENORM_EPSILON).rsqrt();
                (self.parameter(by.bias) - self.parameter(by.mean) * &scale).addcmul(input, &scale)
            }
            Layer::Linear { weight, bias } => input.linear(self.parameter(weight), Some(self.parameter(bias))),
            Layer::Norm { weight, bias } => {
                let (weight, bias) = (self.parameter(weight), self.parameter(bias));
                input.layer_norm(weight.size(), Some(weight), Some(bias), NORM_EPSILON, false)
            }
            // Nothing else reads what a ReLU is given, and a second copy would crowd the cache.
            Layer::Relu => input.shallow_clone().relu_(),
            Layer::LeakyRelu => input.leaky_relu(),
            Layer::Elu => input.elu(),
            Layer::Gelu => input.gelu("none"),
            Layer::Choose => input.argmax(1, true).to_kind(Kind::Float),
            Layer::Tanh => input.tanh(),
            Layer::Clamp(limit) => input.clamp(-limit, limit),
        }
    }

    fn concat(&mut self, parts: &[&Tensor]) -> Tensor {
        Tensor::cat(parts, 1)
    }

    fn add(&mut self, first: &Tensor, second: &Tensor) -> Tensor {
        first + second
    }

    fn same(value: &Tensor) -> Tensor {
        value.shallow_clone()
    }
}

/// Stands in for a loss whose derivative by each of `outputs` is known: it has the same gradient.
pub(crate) fn with_slopes(outputs: &Tensor, slopes: &[f32]) -> Tensor {
    outputs.reshape([-1]).dot(&Tensor::from_slice(slopes).to(outputs.device()))
}

pub(crate) fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    tensor.to(tch::Device::Cpu).contiguous().copy_data(&mut values, tensor.numel());
    values
}
