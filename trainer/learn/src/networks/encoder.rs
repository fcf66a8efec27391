//! From images to features.

use std::ops::Range;

use saccade_contract::PolicyCamera;
use saccade_nn::{FrameGains, Layer, Network, Node, ParamId, ParamSpecs, Sequential};
use saccade_support::InputError;

use super::builder::{Builder, Initialiser};
use crate::config::sdpg::EncoderConfig;
use crate::config::{CommonConfig, Convolution};

/// A CNN for each camera. There may be none.
#[derive(Clone, Default)]
pub(crate) struct Encoder {
    cameras: Vec<(PolicyCamera, Sequential)>,
    gains: FrameGains,
    /// Of all the cameras' features together.
    pub(crate) features_len: usize,
    /// How many numbers the convolutions give for one observation, over all their layers.
    pub(crate) activations_len: usize,
    pub(super) parameters: Range<ParamId>,
    pub(super) work: Work,
}

/// The multiply-adds in each pass, for one observation.
#[derive(Clone, Default)]
pub(super) struct Work {
    pub(super) forward: usize,
    pub(super) backward: usize,
}

impl Work {
    /// A backward pass has a product for a layer's weights and, unless it is the first, another for its input.
    fn add_layer(&mut self, multiply_adds: usize, is_first: bool) {
        self.forward += multiply_adds;
        self.backward += multiply_adds * if is_first { 1 } else { 2 };
    }
}

impl Encoder {
    /// Stable-Baselines3's: convolutions, and then Linear and ReLU unless `features_dim` is zero.
    pub(crate) fn new(
        specs: &mut ParamSpecs,
        cameras: &[PolicyCamera],
        config: &CommonConfig,
        initialiser: Initialiser,
    ) -> Result<Self, InputError> {
        let (mut encoder, start) = (Self::default(), specs.len());
        let mut builder = Builder::new(specs, "encoder", initialiser);
        for camera in cameras {
            let (mut layers, mut width) = encoder.convolutions(&mut builder, camera, &config.convolutions, false)?;
            if config.features_dim > 0 {
                layers.extend([builder.linear(width, config.features_dim), Layer::Relu]);
                encoder.work.add_layer(width * config.features_dim, false);
                width = config.features_dim;
            }
            encoder.features_len += width;
            encoder.cameras.push((camera.clone(), layers));
        }
        Ok(Self { parameters: start..specs.len(), ..encoder })
    }

    /// SDPG's: convolutions, and then Linear, LayerNorm and tanh unless `features` is zero.
    pub(crate) fn for_sdpg(
        specs: &mut ParamSpecs,
        cameras: &[PolicyCamera],
        config: &EncoderConfig,
    ) -> Result<Self, InputError> {
        let gains = FrameGains { image: config.image_gain, difference: config.difference_gain };
        let (mut encoder, start) = (Self { gains, ..Self::default() }, specs.len());
        for camera in cameras {
            let mut builder = Builder::new(specs, &format!("encoder.{}", camera.name), Initialiser::ORTHOGONAL);
            let (mut layers, mut width) = encoder.convolutions(&mut builder, camera, &config.convolutions, true)?;
            if config.features > 0 {
                let linear = builder.named("linear").linear(width, config.features);
                layers.extend([linear, builder.named("norm").layer_norm(config.features), Layer::Tanh]);
                encoder.work.add_layer(width * config.features, false);
                width = config.features;
            }
            encoder.features_len += width;
            encoder.cameras.push((camera.clone(), layers));
        }
        Ok(Self { parameters: start..specs.len(), ..encoder })
    }

    /// Declares an input for each camera, and gives their features.
    pub(crate) fn apply(&self, network: &mut Network) -> Node {
        let features = self.cameras.iter().map(|(camera, layers)| {
            let images = network.images(camera, self.gains);
            network.apply(layers, images)
        });
        let features = Vec::from_iter(features);
        network.concat(&features)
    }

    /// The bytes in each camera's stack of frames.
    pub(super) fn input_lens(&self) -> impl Iterator<Item = usize> {
        self.cameras.iter().map(|(camera, _)| camera.input_len())
    }

    /// Convolutions with ReLU, flattened, and the width of that.
    fn convolutions(
        &mut self,
        builder: &mut Builder,
        camera: &PolicyCamera,
        convolutions: &[Convolution],
        is_numbered_from_zero: bool,
    ) -> Result<(Sequential, usize), InputError> {
        let ([mut rows, mut columns, channels], mut layers) = (camera.shape(), Vec::new());
        let mut inputs = camera.frames * channels;
        for (index, &Convolution { channels, kernel, stride, padding }) in convolutions.iter().enumerate() {
            let shrink = |side: usize| Some((side + 2 * padding).checked_sub(kernel)? / stride + 1);
            (rows, columns) = shrink(rows).zip(shrink(columns)).ok_or_else(|| {
                let (subject, cause) =
                    (format!("camera {}", camera.name), "the encoder's convolutions shrink its image to nothing");
                InputError::new(subject, cause, "use a larger image, or fewer or smaller convolutions")
            })?;
            if is_numbered_from_zero {
                builder.named(format!("conv{index}"));
            }
            layers.extend([builder.conv2d([channels, inputs, kernel, kernel], stride, padding), Layer::Relu]);
            self.work.add_layer(rows * columns * channels * inputs * kernel * kernel, index == 0);
            inputs = channels;
            self.activations_len += rows * columns * channels;
        }
        layers.push(Layer::Flatten);
        Ok((layers, rows * columns * inputs))
    }
}
