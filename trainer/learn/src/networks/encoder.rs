//! From images to features.

use saccade_contract::PolicyCamera;
use saccade_nn::{Layer, Network, Node, ParamSpecs, Sequential};
use saccade_support::InputError;

use super::builder::{Builder, Initialiser};
use crate::config::sdpg::EncoderConfig;
use crate::config::{CommonConfig, Convolution};

/// A CNN for each camera. There may be none.
#[derive(Clone, Default)]
pub(crate) struct Encoder {
    cameras: Vec<(PolicyCamera, Sequential)>,
    /// Of all the cameras' features together.
    pub(crate) features_len: usize,
    /// How many numbers the convolutions give for one observation, over all their layers.
    pub(crate) activations_len: usize,
}

impl Encoder {
    /// Stable-Baselines3's: convolutions, and then Linear and ReLU unless `features_dim` is zero.
    pub(crate) fn new(
        specs: &mut ParamSpecs,
        cameras: &[PolicyCamera],
        config: &CommonConfig,
        initialiser: Initialiser,
    ) -> Result<Self, InputError> {
        let (mut encoder, mut builder) = (Self::default(), Builder::new(specs, "encoder", initialiser));
        for camera in cameras {
            let (mut layers, mut width) = encoder.convolutions(&mut builder, camera, &config.convolutions, false)?;
            if config.features_dim > 0 {
                layers.extend([builder.linear(width, config.features_dim), Layer::Relu]);
                width = config.features_dim;
            }
            encoder.features_len += width;
            encoder.cameras.push((camera.clone(), layers));
        }
        Ok(encoder)
    }

    /// SDPG's: convolutions, and then Linear, LayerNorm and tanh.
    pub(crate) fn for_sdpg(
        specs: &mut ParamSpecs,
        cameras: &[PolicyCamera],
        config: &EncoderConfig,
    ) -> Result<Self, InputError> {
        let mut encoder = Self { features_len: cameras.len() * config.features, ..Self::default() };
        for camera in cameras {
            let mut builder = Builder::new(specs, &format!("encoder.{}", camera.name), Initialiser::ORTHOGONAL);
            let (mut layers, width) = encoder.convolutions(&mut builder, camera, &config.convolutions, true)?;
            let linear = builder.named("linear").linear(width, config.features);
            layers.extend([linear, builder.named("norm").layer_norm(config.features), Layer::Tanh]);
            encoder.cameras.push((camera.clone(), layers));
        }
        Ok(encoder)
    }

    /// Declares an input for each camera, and gives their features.
    pub(crate) fn apply(&self, network: &mut Network) -> Node {
        let features = self.cameras.iter().map(|(camera, layers)| {
            let images = network.images(camera);
            network.apply(layers, images)
        });
        let features = Vec::from_iter(features);
        network.concat(&features)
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
            inputs = channels;
            self.activations_len += rows * columns * channels;
        }
        layers.push(Layer::Flatten);
        Ok((layers, rows * columns * inputs))
    }
}
