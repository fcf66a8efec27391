//! Any network on any device, through libtorch and its autograd.

use rand_pcg::Pcg32;
use tch::{Kind, Tensor};

use super::{Backend, Input, Mode, Pass, dropped};
use crate::device::{Device, to_vec, use_one_thread};
use crate::layer::{BatchRenorm, LAYER_NORM_EPSILON, Layer, RENORM_EPSILON, RENORM_MAX_RATIO, RENORM_MAX_SHIFT};
use crate::network::{Network, Operation};
use crate::parameters::Parameters;
use crate::specs::ParamId;

pub(super) struct Torch;

impl Backend for Torch {
    fn supports(&self, _: &Network, _: Device) -> bool {
        true
    }

    fn forward<'a>(&self, network: &'a Network, params: &'a Parameters, inputs: Vec<Input>, mode: Mode) -> Pass<'a> {
        use_one_thread();
        let device = params.device().torch;
        let mut forward = Forward { parameters: params, mode, leaves: Vec::new(), running_statistics: Vec::new() };
        let mut values: Vec<Tensor> = Vec::new();
        for Operation { layer, inputs: sources, .. } in &network.operations {
            let follows_convolution =
                sources.iter().any(|&source| matches!(network.operations[source].layer, Layer::Conv2d { .. }));
            let sources: Vec<&Tensor> = sources.iter().map(|&source| &values[source]).collect();
            values.push(match *layer {
                Layer::Input { index, .. } | Layer::Images { index, .. } => forward.input(*layer, &inputs[index]),
                Layer::Concat => Tensor::cat(&sources, 1),
                Layer::Residual(_) => sources[0] + sources[1],
                Layer::Gate => match sources.get(2) {
                    Some(closed) => closed.lerp_tensor(sources[1], &sources[0].sigmoid()),
                    None => sources[0].sigmoid() * sources[1],
                },
                // In place, because a second copy of a convolution's output would crowd the cache.
                Layer::Relu if follows_convolution => sources[0].shallow_clone().relu_(),
                layer => forward.layer(layer, sources[0]),
            });
        }
        let outputs: Vec<_> = network.outputs.iter().map(|node| Some(values[node.0?].shallow_clone())).collect();
        let Forward { leaves, running_statistics, .. } = forward;
        Pass {
            outputs: outputs.iter().map(|output| output.as_ref().map_or(Vec::new(), to_vec)).collect(),
            running_statistics,
            backward: Box::new(move |grad_outputs, gradient| {
                // tch differentiates only scalars. This one has the given gradient for each output.
                let terms = outputs.iter().zip(grad_outputs).filter(|(_, grad)| !grad.is_empty());
                let terms = terms.filter_map(|(output, grad)| {
                    Some(output.as_ref()?.reshape([-1]).dot(&Tensor::from_slice(grad).to(device)))
                });
                let (ids, leaves): (Vec<_>, Vec<_>) = leaves.into_iter().unzip();
                let grads = Tensor::run_backward(&Vec::from_iter(terms), &leaves, false, false);
                let mut grad_input = Vec::new();
                for (id, grad) in ids.into_iter().zip(grads).filter(|(_, grad)| grad.defined()) {
                    match id {
                        Some(id) => add_to(gradient.get_mut(id).expect("it is trained"), &grad),
                        None => grad_input = to_vec(&grad),
                    }
                }
                grad_input
            }),
        }
    }
}

struct Forward<'a, 'b> {
    parameters: &'a Parameters,
    mode: Mode<'b>,
    /// What gradients are wanted for: parameters, and an input.
    leaves: Vec<(Option<ParamId>, Tensor)>,
    running_statistics: Vec<(ParamId, Vec<f32>)>,
}

impl Forward<'_, '_> {
    fn leaf(&mut self, id: Option<ParamId>, tensor: Tensor) -> Tensor {
        self.leaves.push((id, tensor.set_requires_grad(true)));
        tensor
    }

    fn parameter(&mut self, id: ParamId) -> Tensor {
        let tensor = view(self.parameters, id);
        match self.mode.members {
            _ if self.mode.trained.contains(&id) => self.leaf(Some(id), tensor),
            Some(members) if tensor.dim() == 3 => {
                tensor.index_select(0, &Tensor::from_slice(&dims(members)).to(tensor.device()))
            }
            _ => tensor,
        }
    }

    fn input(&mut self, layer: Layer, input: &Input) -> Tensor {
        let device = self.parameters.device().torch;
        match (layer, input) {
            (Layer::Input { index, width }, Input::Floats(values)) => {
                let tensor = Tensor::from_slice(values).view([-1, width as i64]).to(device);
                if self.mode.input_gradient == Some(index) { self.leaf(None, tensor) } else { tensor }
            }
            (Layer::Images { frames, shape: [rows, columns, channels], gains, .. }, Input::Images(bytes)) => {
                let shape = [&[-1][..], &dims(&[frames, rows, columns, channels])].concat();
                let stacked =
                    Tensor::from_slice(bytes).view(&shape[..]).to(device).permute([0, 2, 3, 1, 4]).flatten(3, 4);
                // Only the strides change, which selects libtorch's faster channels-last convolutions.
                let planes = stacked.to_kind(Kind::Float).permute([0, 3, 1, 2]);
                let scaled =
                    |mut planes: Tensor| planes.g_mul_scalar_(gains.image / 255.0).g_sub_scalar_(gains.image / 2.0);
                if gains.difference == 0.0 {
                    return scaled(planes);
                }
                let (channels, older) = (channels as i64, ((frames - 1) * channels) as i64);
                let differences =
                    (planes.narrow(1, channels, older) - planes.narrow(1, 0, older)) * (gains.difference / 255.0);
                Tensor::cat(&[differences, scaled(planes.narrow(1, older, channels))], 1)
            }
            _ => panic!("{layer:?} was given the wrong kind of input"),
        }
    }

    fn layer(&mut self, layer: Layer, input: &Tensor) -> Tensor {
        let is_ensemble = input.dim() == 3;
        match layer {
            Layer::Ensemble(count) => input.expand([self.mode.members.map_or(count, <[_]>::len) as i64, -1, -1], false),
            Layer::Linear { weight, bias } if is_ensemble => {
                self.parameter(bias).baddbmm(input, &self.parameter(weight), 1.0, 1.0)
            }
            Layer::Linear { weight, bias } => input.linear(&self.parameter(weight), Some(self.parameter(bias))),
            Layer::Conv2d { weight, bias, stride, padding } => {
                input.conv2d(&self.parameter(weight), Some(self.parameter(bias)), stride as i64, padding as i64, 1, 1)
            }
            Layer::Flatten => input.permute([0, 2, 3, 1]).flatten(1, -1),
            Layer::LayerNorm { weight, bias } if is_ensemble => {
                let normalised = input.layer_norm(&input.size()[2..], None::<Tensor>, None, LAYER_NORM_EPSILON, false);
                self.parameter(bias).addcmul(&normalised, &self.parameter(weight))
            }
            Layer::LayerNorm { weight, bias } => {
                let (weight, bias) = (self.parameter(weight), self.parameter(bias));
                input.layer_norm(weight.size(), Some(&weight), Some(&bias), LAYER_NORM_EPSILON, false)
            }
            Layer::BatchRenorm(layer) => self.batch_renorm(layer, input),
            Layer::Standardise { mean, scale } => (input - self.parameter(mean)) * self.parameter(scale),
            Layer::Dropout(rate) => match &mut self.mode.dropout {
                Some(rng) => dropout_mask(input, rate, rng) * input,
                None => input.shallow_clone(),
            },
            Layer::Relu => input.relu(),
            Layer::LeakyRelu => input.leaky_relu(),
            Layer::Elu => input.elu(),
            Layer::Gelu => input.gelu("none"),
            Layer::Tanh => input.tanh(),
            Layer::LogSoftmax => input.log_softmax(-1, None),
            Layer::Clamp(low, high) => input.clamp(low, high),
            Layer::ArgMax => input.argmax(1, true).to_kind(Kind::Float),
            Layer::Input { .. } | Layer::Images { .. } | Layer::Concat | Layer::Gate | Layer::Residual(_) => {
                unreachable!("{layer:?} does not have one input")
            }
        }
    }

    /// Rows are along the last axis but one, so each member of an ensemble has its own statistics.
    fn batch_renorm(&mut self, layer: BatchRenorm, input: &Tensor) -> Tensor {
        let [mean_id, variance_id, batches_id] = layer.running;
        let [weight, bias, running_mean, running_variance] =
            [layer.weight, layer.bias, mean_id, variance_id].map(|id| self.parameter(id));
        let running_std = (&running_variance + RENORM_EPSILON).sqrt();
        if !self.mode.batch_statistics {
            let scale = weight / running_std;
            return (bias - running_mean * &scale).addcmul(input, &scale);
        }
        let mean = input.mean_dim(-2, true, None);
        let centred = input - &mean;
        let variance = (&centred * &centred).mean_dim(-2, true, None);
        let std = (&variance + RENORM_EPSILON).sqrt();
        let (scale, batches) = (&weight / &std, self.parameters.get(batches_id)[0]);
        let (scale, shift) = if f64::from(batches) < layer.warmup_steps as f64 {
            (scale, bias)
        } else {
            let ratio = (std.detach() / &running_std).clamp(RENORM_MAX_RATIO.recip(), RENORM_MAX_RATIO);
            let offset = ((mean.detach() - &running_mean) / running_std).clamp(-RENORM_MAX_SHIFT, RENORM_MAX_SHIFT);
            (scale * ratio, bias + weight * offset)
        };
        let updated = |running: Tensor, new: Tensor| to_vec(&running.lerp(&new.detach(), 1.0 - layer.momentum));
        self.running_statistics.extend([
            (mean_id, updated(running_mean, mean)),
            (variance_id, updated(running_variance, variance)),
            (batches_id, vec![batches + 1.0]),
        ]);
        centred * scale + shift
    }
}

fn dims(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&dim| dim as i64).collect()
}

/// One parameter on its device. It must only be read, and only while `parameters` is borrowed.
#[expect(unsafe_code, reason = "copying the parameters for each pass would slow small batches")]
fn view(parameters: &Parameters, id: ParamId) -> Tensor {
    let (spec, device) = (&parameters.specs()[id], parameters.device().torch);
    let shape = dims(&spec.shape);
    if device == tch::Device::Cpu {
        // SAFETY: the shape is that of the slice. Only a `Pass` holds the tensor, and it borrows the parameters.
        return unsafe { Tensor::from_blob(parameters.get(id).as_ptr().cast(), &shape, &[], Kind::Float, device) };
    }
    let mut uploaded = parameters.uploaded.lock().expect("no thread panics");
    let flat = uploaded.get_or_insert_with(|| Tensor::from_slice(parameters).to(device));
    flat.narrow(0, spec.span.start as i64, spec.span.len() as i64).view(&shape[..]).detach()
}

#[expect(unsafe_code, reason = "it saves two copies of each gradient")]
fn add_to(sum: &mut [f32], more: &Tensor) {
    assert_eq!(sum.len(), more.numel());
    // SAFETY: the shape is that of the slice, which is borrowed mutably for as long as the tensor lives.
    let mut sum =
        unsafe { Tensor::from_blob(sum.as_mut_ptr().cast(), &more.size(), &[], Kind::Float, tch::Device::Cpu) };
    sum += more.to(tch::Device::Cpu);
}

fn dropout_mask(like: &Tensor, rate: f64, rng: &mut Pcg32) -> Tensor {
    let mut mask = vec![(1.0 - rate).recip() as f32; like.numel()];
    dropped(mask.len(), rate, rng).for_each(|index| mask[index] = 0.0);
    Tensor::from_slice(&mask).view_as(like).to(like.device())
}
