//! Training settings. `models/settings` holds the defaults, and `docs/training.md` and `docs/algorithms.md` explain them.

mod budget;
mod common;
mod layers;
mod limits;
mod off_policy;
mod physics;
mod ppo;
mod python;
mod schedule;
pub(crate) mod sdpg;
mod spelling;
mod values;
mod zoo;

use saccade_sim::{ObservationConfig, PhysicsBackend};
use saccade_support::{InputError, document};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Table;

use self::budget::Budget;
pub(crate) use self::common::{Activation, CommonConfig, Convolution, PolicyKind};
pub(crate) use self::off_policy::{
    ActorCriticConfig, ActorKind, Consensus, DqnConfig, NoiseKind, OffPolicyConfig, UpdateConfig,
};
use self::physics::PhysicsChoice;
pub(crate) use self::ppo::PpoConfig;
pub(crate) use self::sdpg::SdpgConfig;
pub(crate) use self::values::Schedule;
use crate::algorithm::{Algorithm, Family};
use crate::normalise::NormaliseConfig;

const FORMAT: u32 = 2;

/// Everything that shapes an [`crate::Agent`]'s training, apart from its environment and seed.
#[derive(Clone, Debug)]
pub struct AgentSettings {
    algorithm: Algorithm,
    /// Only the keys that the algorithm knows. The other fields are the same, typed.
    table: Table,
    pub(crate) budget: Budget,
    pub(crate) observation: ObservationConfig,
    physics: PhysicsChoice,
    pub(crate) config: Config,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Config {
    Sdpg(Box<SdpgConfig>),
    Ppo(Box<PpoConfig>),
    OffPolicy(Box<OffPolicyConfig>),
}

/// By what they mean, however they were spelled.
impl PartialEq for AgentSettings {
    fn eq(&self, other: &Self) -> bool {
        self.budget == other.budget && self.same_apart_from_budget(other)
    }
}

impl AgentSettings {
    /// Each struct takes its own keys from the one table.
    fn typed(algorithm: Algorithm, table: Table, origin: &str) -> Result<Self, InputError> {
        #[derive(Deserialize)]
        struct Shared {
            budget: Budget,
            #[serde(default)]
            observation: ObservationConfig,
            #[serde(default)]
            physics: PhysicsChoice,
        }
        fn part<T: DeserializeOwned>(table: &Table, origin: &str) -> Result<T, InputError> {
            document::from_table(table.clone(), origin)
        }
        let off_policy = |update| {
            let config = OffPolicyConfig { common: part(&table, origin)?, update, ..part(&table, origin)? };
            Ok::<_, InputError>(Config::OffPolicy(config.into()))
        };
        let config = match algorithm.family() {
            Family::Sdpg => Config::Sdpg(part(&table, origin)?),
            Family::Ppo => Config::Ppo(PpoConfig { common: part(&table, origin)?, ..part(&table, origin)? }.into()),
            Family::ActorCritic => off_policy(UpdateConfig::ActorCritic(part(&table, origin)?))?,
            Family::Dqn => off_policy(UpdateConfig::Dqn(part(&table, origin)?))?,
        };
        let Shared { budget, observation, physics } = part(&table, origin)?;
        Ok(Self { algorithm, table, budget, observation, physics, config })
    }

    /// Refuses a setting that is out of range, and combinations that cannot work.
    fn checked(self, origin: &str) -> Result<Self, InputError> {
        self.budget.check(origin)?;
        match &self.config {
            Config::Sdpg(config) => config.check(origin),
            Config::Ppo(config) => config.check(origin),
            Config::OffPolicy(config) => config.check(self.algorithm, origin),
        }
        .map(|()| self)
    }

    /// The algorithm that they are for.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Every setting, by its key.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The budget's limit in minutes, if it has one.
    pub fn minutes(&self) -> Option<f64> {
        self.budget.minutes
    }

    /// The back end that they ask for. A task that [needs MuJoCo](saccade_sim::Task::needs_mujoco) gets that instead.
    pub fn physics(&self) -> PhysicsBackend {
        self.physics.backend(self.config.groups().iter().product())
    }

    /// Replaces the budget. Training ends at whichever limit comes first.
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        let budget = Budget { minutes, steps };
        budget.check("--minutes or --steps")?;
        self.table.insert("budget".to_owned(), toml::Value::try_from(budget).expect("a checked budget is two numbers"));
        self.budget = budget;
        Ok(())
    }

    /// Whether the two describe the same run, however long it is to last.
    pub fn same_apart_from_budget(&self, other: &Self) -> bool {
        (self.algorithm, &self.observation, self.physics, &self.config)
            == (other.algorithm, &other.observation, other.physics, &other.config)
    }

    /// A file that `--config` reads back to the same settings.
    pub fn to_toml(&self) -> String {
        format!("# For --algo {}\nformat = {FORMAT}\n{}", self.algorithm, self.table)
    }
}

impl Config {
    fn common(&self) -> Option<&CommonConfig> {
        match self {
            Self::Sdpg(_) => None,
            Self::Ppo(config) => Some(&config.common),
            Self::OffPolicy(config) => Some(&config.common),
        }
    }

    /// How many groups of environments there are, and how many are in each.
    pub(crate) fn groups(&self) -> [usize; 2] {
        match self {
            Self::Sdpg(config) if config.teacher.is_some() => [config.rollout.groups, 1],
            Self::Sdpg(config) => [config.rollout.groups, config.rollout.copies + 1],
            Self::Ppo(config) => [config.common.n_envs, 1],
            Self::OffPolicy(config) => [config.common.n_envs, 1],
        }
    }

    pub(crate) fn normalise(&self) -> NormaliseConfig {
        match self {
            Self::Sdpg(config) => config.normalise(),
            Self::Ppo(config) => config.common.normalise(),
            Self::OffPolicy(config) => config.common.normalise(),
        }
    }

    /// Whether the critic is given privileged observations in place of the actor's.
    pub(crate) fn has_privileged_critic(&self) -> bool {
        self.common().is_none_or(|common| common.privileged_critic)
    }

    pub(crate) fn weight_average(&self) -> f64 {
        self.common().map_or(0.0, |common| common.weight_average)
    }
}
