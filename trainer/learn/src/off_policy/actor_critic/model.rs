//! The encoder, the actor and an ensemble of critics.

use std::ops::Range;

use saccade_nn::{Layer, Network, ParamId, ParamSpecs};
use saccade_support::InputError;

use crate::config::{ActorCriticConfig, ActorKind, CommonConfig};
use crate::env::Spaces;
use crate::networks::{Actor, Builder, Encoder, Head, Initialiser, Regularisation};

/// The indices of the critics' inputs. The actor has the first two.
pub(super) const FEATURES: usize = 0;
pub(super) const ACTIONS: usize = 2;

/// Apart, because the actor's and the critics' target copies read the features of the online encoder.
pub(super) struct Model {
    /// From an observation's inputs to its features, which are empty if there is no camera.
    pub(super) encoder: Network,
    /// From features and states to the actor's heads.
    pub(super) actor: Network,
    /// From features, states and actions to members × rows × quantiles.
    pub(super) critics: Network,
    pub(super) trained_by_critics: Range<ParamId>,
    /// Whether the critics take no features, and privileged observations in place of the states.
    pub(super) is_privileged: bool,
}

impl Model {
    pub(super) fn new(
        specs: &mut ParamSpecs,
        spaces: &Spaces,
        common: &CommonConfig,
        config: &ActorCriticConfig,
    ) -> Result<(Actor, Self), InputError> {
        // Each as in the library that its published results come from.
        let (head, initialiser) = match config.actor {
            ActorKind::Stochastic => (Head::SquashedGaussian, Initialiser::LECUN),
            ActorKind::Deterministic => (Head::Deterministic, Initialiser::Uniform),
            ActorKind::Scheduled => (Head::Deterministic, Initialiser::LECUN),
        };
        // A privileged critic has no use for the encoder, which the actor then trains. So it goes next to the actor.
        let new_encoder =
            |specs: &mut ParamSpecs| Encoder::new(specs, &spaces.contract.cameras, common, Initialiser::ORTHOGONAL);
        let shared_encoder = (!common.privileged_critic).then(|| new_encoder(specs)).transpose()?;
        let widths = match &shared_encoder {
            Some(encoder) => [encoder.features_len, spaces.contract.state_len(), spaces.actions.len()],
            None => [0, spaces.privileged_len, spaces.actions.len()],
        };
        let batch_renorm = config.batch_norm.then_some((config.batch_norm_momentum, config.renorm_warmup_steps));

        let mut builder = Builder::new(specs, "critics", initialiser);
        let (projection, width) = builder.projection(widths[0], config.projection);
        builder.members = Some(config.n_critics);
        builder.regularisation =
            Regularisation { dropout_rate: config.dropout_rate, layer_norm: config.layer_norm, batch_renorm };
        let (mut layers, width) = builder.mlp(width + widths[1] + widths[2], &common.net_arch.qf, common);
        layers.insert(0, Layer::Ensemble(config.n_critics));
        layers.push(builder.linear(width, config.n_quantiles));
        let trained_by_critics = 0..builder.specs.len();
        builder.add_running_statistics(&mut layers);
        let critics = Network::new(|network| {
            let [features, state, actions] = widths.map(|width| network.input(width));
            let projected = network.apply(&projection, features);
            let joined = network.concat(&[projected, state, actions]);
            [network.apply(&layers, joined)]
        });

        let (actor_start, encoder) = (specs.len(), shared_encoder.map_or_else(|| new_encoder(specs), Ok)?);
        let mut builder = Builder::new(specs, "policy", initialiser);
        builder.regularisation.batch_renorm = batch_renorm.filter(|_| config.batch_norm_actor);
        let mut actor = Actor::new(builder, encoder, spaces, common, head, config.projection);
        actor.trained.start = actor_start;
        let model = Self {
            encoder: Network::new(|network| [actor.encoder.apply(network)]),
            actor: Network::new(|network| {
                let [features, state] = [actor.encoder.features_len, actor.state_len].map(|width| network.input(width));
                actor.heads(network, features, state)
            }),
            critics,
            trained_by_critics,
            is_privileged: common.privileged_critic,
        };
        Ok((actor, model))
    }
}
