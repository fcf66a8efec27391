//! Layers in a row, some of which behave differently in training.

use rand::RngExt;
use rand_pcg::Pcg32;
use tch::Tensor;

use super::renorm::{self, BatchMoments};
use crate::nn::{Graph, Layer, Torch};

#[derive(Clone)]
pub(super) enum Part {
    Layer(Layer),
    /// Adds its output to its input.
    Residual(Stack),
    Dropout(f64),
}

#[derive(Clone, Default)]
pub(in crate::agent) struct Stack(pub(super) Vec<Part>);

/// How one pass through a stack goes while training. Dropout is always on.
pub(in crate::agent) struct Pass<'a> {
    pub(in crate::agent) rng: &'a mut Pcg32,
    /// Given this, renormalisation uses the batch's own moments, and adds them to it.
    pub(in crate::agent) moments: Option<&'a mut BatchMoments>,
}

impl Stack {
    /// With no dropout, and with running statistics.
    pub(in crate::agent) fn evaluate<G: Graph>(&self, graph: &mut G, input: G::Value) -> G::Value {
        self.0.iter().fold(input, |value, part| match part {
            Part::Layer(layer) => graph.layer(*layer, &value),
            Part::Residual(inner) => {
                let change = inner.evaluate(graph, G::same(&value));
                graph.add(&value, &change)
            }
            Part::Dropout(_) => value,
        })
    }

    pub(in crate::agent) fn train(&self, torch: &mut Torch, input: Tensor, pass: &mut Pass) -> Tensor {
        self.0.iter().fold(input, |value, part| match (part, &mut pass.moments) {
            (Part::Layer(Layer::Renorm(layer)), Some(moments)) => renorm::train(torch, *layer, &value, moments),
            (Part::Layer(layer), _) => torch.layer(*layer, &value),
            (Part::Residual(inner), _) => inner.train(torch, value.shallow_clone(), pass) + value,
            (Part::Dropout(rate), _) => dropout_mask(&value, *rate, pass.rng) * value,
        })
    }

    /// None if it has any other part.
    pub(in crate::agent) fn layers(&self) -> Option<Vec<Layer>> {
        self.0.iter().map(|part| if let Part::Layer(layer) = part { Some(*layer) } else { None }).collect()
    }

    pub(super) fn for_each_layer(&mut self, visit: &mut impl FnMut(&mut Layer)) {
        for part in &mut self.0 {
            match part {
                Part::Layer(layer) => visit(layer),
                Part::Residual(inner) => inner.for_each_layer(visit),
                Part::Dropout(_) => {}
            }
        }
    }
}

/// Rates are small, so it draws the gaps between the zeros and not a number for each element.
fn dropout_mask(like: &Tensor, rate: f64, rng: &mut Pcg32) -> Tensor {
    let mut mask = vec![(1.0 - rate).recip() as f32; like.numel()];
    let mut gap = || ((1.0 - rng.random::<f64>()).ln() / (-rate).ln_1p()) as usize;
    let mut index = gap();
    while let Some(kept) = mask.get_mut(index) {
        *kept = 0.0;
        index = gap().saturating_add(index + 1);
    }
    Tensor::from_slice(&mask).view_as(like).to(like.device())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::nn::to_vec;

    #[test]
    fn dropout_zeroes_its_share_and_keeps_the_mean() {
        let mask = to_vec(&dropout_mask(&Tensor::from_slice(&[0_f32; 100_000]), 0.2, &mut Pcg32::seed_from_u64(0)));
        let zeros = mask.iter().filter(|&&kept| kept == 0.0).count();
        assert!((19_500..20_500).contains(&zeros) && mask.iter().all(|kept| [0.0, 1.25].contains(kept)), "{zeros}");
    }
}
