//! The layers of SDPG's actor.

use std::f64::consts::SQRT_2;
use std::ops::Range;

use rand_pcg::Pcg32;
use saccade_nn::{Init, Layer, Network, ParamId, ParamSpecs, Parameters};
use saccade_sim::Task;
use saccade_support::InputError;

use crate::config::sdpg::{CLIP_OBS, Noise, SdpgConfig, Sees};
use crate::networks::{Actor, Builder, Encoder, Gru, Initialiser, LogStd, Symmetry};

pub(super) struct SdpgActor {
    pub(super) specs: ParamSpecs,
    /// It has the estimator only if its trunk sees the estimate.
    pub(super) actor: Actor,
    /// If there is an estimator, its network and the parameters that its loss trains.
    pub(super) estimator: Option<(Network, Range<ParamId>)>,
    pub(super) log_std: ParamId,
}

impl SdpgActor {
    pub(super) fn new(task: &Task, config: &SdpgConfig) -> Result<Self, InputError> {
        let (contract, estimate_len) = (task.contract(), task.estimate_len());
        let (state_len, outputs) = (contract.state_len(), contract.action_len());
        // The estimator's parameters come before the encoder's, and their shapes depend on it.
        let features_len =
            Encoder::for_sdpg(&mut ParamSpecs::default(), &contract.cameras, &config.encoder)?.features_len;
        let wants_estimator = config.actor.sees == Sees::Estimate || config.estimator.steps > 0;
        let has_estimator = wants_estimator && estimate_len > 0 && features_len > 0;
        let sees_estimate = has_estimator && config.actor.sees == Sees::Estimate;

        // In this order, the parameters that each loss trains are consecutive.
        let mut specs = ParamSpecs::default();
        let normalise = Actor::normalisation(&mut specs, state_len, CLIP_OBS);
        let symmetry = config.actor.mirror.then(|| task.mirror()).transpose()?;
        let symmetry = symmetry.map(|mirror| Symmetry::new(&mut specs, mirror));
        let estimator_start = specs.len();
        let estimator = has_estimator.then(|| {
            let mut builder = Builder::new(&mut specs, "estimator", Initialiser::ORTHOGONAL);
            let (mut layers, width) = builder.elu_mlp(features_len + state_len, &config.estimator.hidden);
            layers.push(builder.named("output").output(width, estimate_len, SQRT_2 * 0.1));
            layers
        });
        let encoder_start = specs.len();
        let encoder = Encoder::for_sdpg(&mut specs, &contract.cameras, &config.encoder)?;
        let (head_start, hidden_size) = (specs.len(), config.actor.rnn_hidden_dim);
        let inputs = state_len + if sees_estimate { estimate_len } else { features_len };
        let gru = (hidden_size > 0).then(|| Gru::new(&mut specs, inputs, hidden_size));
        let mut builder = Builder::new(&mut specs, "head", Initialiser::ORTHOGONAL);
        let (trunk, width) = builder.elu_mlp(inputs + hidden_size, &config.actor.hidden);
        let output = vec![builder.named("output").output(width, outputs, SQRT_2 * config.actor.output_scale)];
        let log_std_output = (config.actor.noise == Noise::StateDependent).then(|| {
            Builder::new(&mut specs, "log_std", Initialiser::ORTHOGONAL).named("output").output(width, outputs, 0.0)
        });
        let log_std = specs.add("log_std", &[outputs], Init::Constant(config.actor.initial_log_std));
        let end = if config.actor.noise == Noise::Fixed { log_std } else { specs.len() };

        let mut actor = Actor {
            log_std: log_std_output
                .map_or(LogStd::Parameter(log_std), |layer| LogStd::Output(vec![layer], Some(log_std))),
            squash: vec![Layer::Clamp(-config.actor.max_mean, config.actor.max_mean), Layer::Tanh],
            trained: if sees_estimate { head_start } else { encoder_start }..end,
            projection: Vec::new(),
            noise_len: outputs,
            encoder,
            estimator,
            estimate_head: None,
            gru,
            symmetry,
            trunk,
            output,
            normalise,
            state_len,
            outputs,
        };
        let supervised =
            estimator_start..if config.estimator.detached && !sees_estimate { encoder_start } else { head_start };
        let estimator = has_estimator.then(|| (Network::new(|network| [actor.encode(network, &[])[0]]), supervised));
        actor.estimate_head = actor.estimator.take_if(|_| !sees_estimate);
        Ok(Self { specs, actor, estimator, log_std })
    }

    pub(super) fn initialised(self, rng: &mut Pcg32) -> (Actor, Parameters) {
        let mut parameters = Parameters::new(self.specs, rng);
        self.actor.symmetry.iter().for_each(|symmetry| symmetry.set_weights(&mut parameters));
        (self.actor, parameters)
    }
}
