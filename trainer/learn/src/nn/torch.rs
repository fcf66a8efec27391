//! Computes a described network with libtorch.

use std::cell::OnceCell;
use std::ops::Range;

use tch::{Kind, Tensor};

use super::{Graph, Layer, NORM_EPSILON, ParameterId, Weights};

/// One thread's view of a network's weights.
pub(crate) struct Torch {
    weights: Weights,
    /// The parameters whose gradient is wanted.
    trained: Range<ParameterId>,
    leaves: Vec<OnceCell<Tensor>>,
}

impl Torch {
    pub(crate) fn new(weights: Weights, trained: Range<ParameterId>) -> Self {
        Self { leaves: weights.parameters.iter().map(|_| OnceCell::new()).collect(), weights, trained }
    }

    pub(crate) fn parameter(&self, id: ParameterId) -> &Tensor {
        self.leaves[id].get_or_init(|| self.weights.get(id).detach().set_requires_grad(self.trained.contains(&id)))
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
            Layer::Linear { weight, bias } => input.linear(self.parameter(weight), Some(self.parameter(bias))),
            Layer::Norm { weight, bias } => {
                let (weight, bias) = (self.parameter(weight), self.parameter(bias));
                input.layer_norm(weight.size(), Some(weight), Some(bias), NORM_EPSILON, false)
            }
            Layer::Relu => input.relu(),
            Layer::Elu => input.elu(),
            Layer::Tanh => input.tanh(),
            Layer::Clamp(limit) => input.clamp(-limit, limit),
        }
    }

    fn concat(&mut self, parts: &[&Tensor]) -> Tensor {
        Tensor::cat(parts, 1)
    }
}

pub(crate) fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    tensor.to(tch::Device::Cpu).contiguous().copy_data(&mut values, tensor.numel());
    values
}
