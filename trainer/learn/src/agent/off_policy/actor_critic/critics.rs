//! An ensemble of critics, whose weights are stacked so that each layer is one batched product.

use tch::Tensor;

use crate::agent::network::{Builder, Eyes, Pass, Percept, Projection, Stack};
use crate::agent::settings::Values;
use crate::nn::{Graph, Layer, ParameterId, Torch};

pub(super) struct Critics {
    projection: Projection,
    trunk: Stack,
    last: Layer,
    /// Their parameters from here on are not trained by gradients.
    pub(super) trained_end: ParameterId,
}

impl Critics {
    pub(super) fn describe(mut builder: Builder, eyes: &Eyes, action_len: usize, settings: &Values) -> Self {
        let projection = Projection::describe(&mut builder, eyes);
        builder.members = Some(settings.n_critics);
        let (mut trunk, width) =
            builder.trunk(projection.width + action_len, settings.net_arch.of_critic(), settings.batch_norm);
        let (last, trained_end) = (builder.linear(width, settings.n_quantiles), builder.next_id());
        builder.add_statistics(&mut trunk);
        Self { projection, trunk, last, trained_end }
    }

    /// None unless they are layers in a row.
    pub(super) fn layers(&self) -> Option<Vec<Layer>> {
        Some([self.trunk.layers()?, vec![self.last]].concat())
    }

    pub(super) fn input(&self, torch: &mut Torch, percept: &Percept<Tensor>, actions: &Tensor) -> Tensor {
        let seen = self.projection.apply(torch, percept);
        torch.concat(&[&seen, actions])
    }

    /// Members in view by rows by outputs.
    pub(super) fn values(&self, torch: &mut Torch, input: &Tensor, pass: &mut Pass) -> Tensor {
        let Layer::Linear { bias, .. } = self.last else { unreachable!("the last layer is linear") };
        let for_each_member = input.expand([torch.parameter(bias).size()[0], -1, -1], false);
        let hidden = self.trunk.train(torch, for_each_member, pass);
        torch.layer(self.last, &hidden)
    }
}
