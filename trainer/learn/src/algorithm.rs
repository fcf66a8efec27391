use std::fmt::{self, Display};
use std::str::FromStr;

use saccade_support::{InputError, document};
use serde::{Deserialize, Serialize};

/// What an [`crate::Agent`] learns by. Within a family they differ only in their default settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Algorithm {
    /// Stochastic decoupled policy gradient.
    Sdpg,
    /// Proximal policy optimisation, clipped.
    Ppo,
    /// PPO with an adaptive KL penalty in place of clipping.
    PpoKl,
    /// Soft actor-critic.
    Sac,
    /// SAC with ten critics.
    SacN,
    /// Truncated quantile critics.
    Tqc,
    /// SAC with dropout in its critics, and twenty updates a step.
    DroQ,
    /// SAC with batch renormalisation in place of target networks.
    CrossQ,
    /// Twin delayed DDPG.
    Td3,
    /// Deep deterministic policy gradient.
    Ddpg,
    /// DDPG from randomly shifted images.
    DrqV2,
    /// SAC with an ensemble, and half of each batch from a dataset.
    Rlpd,
    /// Deep Q-learning, for discrete actions.
    Dqn,
    /// Teacher-student distillation: SDPG's actor, trained by DAgger to act as a policy that is given the state.
    Distillation,
}

/// Algorithms that share their code and their settings' keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    Sdpg,
    Ppo,
    ActorCritic,
    Dqn,
}

const NAMES: [(Algorithm, &str); 14] = [
    (Algorithm::Sdpg, "sdpg"),
    (Algorithm::Ppo, "ppo"),
    (Algorithm::PpoKl, "ppo-kl"),
    (Algorithm::Sac, "sac"),
    (Algorithm::SacN, "sac-n"),
    (Algorithm::Tqc, "tqc"),
    (Algorithm::DroQ, "droq"),
    (Algorithm::CrossQ, "crossq"),
    (Algorithm::Td3, "td3"),
    (Algorithm::Ddpg, "ddpg"),
    (Algorithm::DrqV2, "drqv2"),
    (Algorithm::Rlpd, "rlpd"),
    (Algorithm::Dqn, "dqn"),
    (Algorithm::Distillation, "distillation"),
];

impl Algorithm {
    /// Every one.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(algorithm, _)| algorithm)
    }

    /// As `--algo` takes it.
    pub fn name(self) -> &'static str {
        NAMES.into_iter().find_map(|(algorithm, name)| (algorithm == self).then_some(name)).expect("each has a name")
    }

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Sdpg | Self::Distillation => Family::Sdpg,
            Self::Ppo | Self::PpoKl => Family::Ppo,
            Self::Dqn => Family::Dqn,
            _ => Family::ActorCritic,
        }
    }
}

impl Display for Algorithm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Case, hyphens and underscores do not matter, so `DrQ-v2` will do.
impl FromStr for Algorithm {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let folded = |name: &str| name.trim().replace(['-', '_'], "").to_lowercase();
        Self::all().find(|known| folded(known.name()) == folded(text)).ok_or_else(|| {
            InputError::new(text, "is not an algorithm", document::suggest(text, Self::all().map(Self::name)))
        })
    }
}

impl TryFrom<String> for Algorithm {
    type Error = InputError;

    fn try_from(text: String) -> Result<Self, InputError> {
        text.parse()
    }
}

impl From<Algorithm> for String {
    fn from(algorithm: Algorithm) -> Self {
        algorithm.name().to_owned()
    }
}
