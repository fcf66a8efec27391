//! Measures an encoder's speed against the core's greatest.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, IMAGE_SHARD, Input, Mode, Network, Parameters, multiply_adds};

use super::encoder::Encoder;

/// They take about as long as a pass does, so that the clock rate is the same for both.
const PEAK_ROUNDS: usize = 100_000;

/// Rates on one thread, each from the fastest of many passes over one shard of images.
#[derive(Clone, Copy, Debug)]
pub struct EncoderSpeed {
    /// Of nothing but independent fused multiply-adds in the widest registers, in FLOP/s.
    pub peak: f64,
    /// Of a forward pass in inference, from bytes to features, in FLOP/s.
    pub forward: f64,
    /// Of a backward pass, in FLOP/s. Only the products for the weights' and the hidden layers' gradients count.
    pub backward: f64,
    /// Images a second, for a forward pass in training and its backward pass.
    pub trained_images: f64,
}

impl EncoderSpeed {
    /// None without a camera.
    pub(crate) fn measure(encoder: &Encoder, parameters: &Parameters, duration: Duration) -> Option<Self> {
        let (network, mut rng) = (Network::new(|network| [encoder.apply(network)]), Pcg32::seed_from_u64(0));
        let images = |len| Input::Images((0..IMAGE_SHARD * len).map(|_| rng.random()).collect());
        let inputs = Some(Vec::from_iter(encoder.input_lens().map(images))).filter(|inputs| !inputs.is_empty())?;
        let grad_features =
            Vec::from_iter((0..IMAGE_SHARD * encoder.features_len).map(|_| rng.random_range(-1.0..1.0)));
        let (started, mut least, mut peak_work) = (Instant::now(), [f64::INFINITY; 4], 0);
        while least[0].is_infinite() || started.elapsed() < duration {
            let [peak, inference, forward, backward] = &mut least;
            peak_work = timed(peak, || multiply_adds(PEAK_ROUNDS));
            let [for_inference, for_training] = [inputs.clone(), inputs.clone()];
            timed(inference, || network.infer::<1>(parameters, for_inference));
            let mut gradient = Gradient::zeros(parameters, &encoder.parameters);
            let pass = timed(forward, || network.forward(parameters, for_training, Mode::training(&gradient)));
            timed(backward, || pass.backward(&[&grad_features], &mut gradient));
        }
        let [peak, inference, forward, backward] = least;
        let rate = |multiply_adds: usize, seconds: f64| 2.0 * multiply_adds as f64 / seconds;
        Some(Self {
            peak: rate(peak_work, peak),
            forward: rate(IMAGE_SHARD * encoder.work.forward, inference),
            backward: rate(IMAGE_SHARD * encoder.work.backward, backward),
            trained_images: IMAGE_SHARD as f64 / (forward + backward),
        })
    }
}

/// Lowers `least` to the seconds that `work` takes.
fn timed<T>(least: &mut f64, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *least = least.min(started.elapsed().as_secs_f64());
    result
}
