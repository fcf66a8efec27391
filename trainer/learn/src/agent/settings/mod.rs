//! Settings of the standard algorithms. `models/settings/agents.toml` holds the defaults, and `docs/algorithms.md`
//! explains them.

mod layers;
mod limits;
mod python;
mod spelling;
mod values;
mod zoo;

use saccade_support::InputError;

pub(crate) use self::values::{Activation, ActorKind, Config, Consensus, NoiseKind, PolicyKind};
use super::Algorithm;
use crate::settings::Budget;

const FORMAT: u32 = 1;

/// Everything that shapes an [`crate::Agent`]'s training, apart from its environment and seed.
#[derive(Clone, Debug)]
pub struct AgentSettings {
    algorithm: Algorithm,
    /// Only the keys that the algorithm knows.
    pub(super) table: toml::Table,
    /// The same, typed. Another algorithm's settings are zero.
    pub(super) values: Config,
}

/// By what they mean, however they were spelled.
impl PartialEq for AgentSettings {
    fn eq(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm && self.values == other.values
    }
}

impl AgentSettings {
    /// The algorithm that they are for.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Replaces the budget. Training ends at whichever limit comes first.
    pub fn set_budget(&mut self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError> {
        let budget = Budget { minutes, steps };
        budget.check(&"--minutes or --steps")?;
        self.table.insert("budget".to_owned(), toml::Value::try_from(budget).expect("a checked budget is two numbers"));
        self.values.budget = budget;
        Ok(())
    }

    /// Whether the two describe the same run, however long it is to last.
    pub fn same_apart_from_budget(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm
            && self.values == Config { budget: self.values.budget, ..other.values.clone() }
    }

    /// A file that `--config` reads back to the same settings.
    pub fn to_toml(&self) -> String {
        format!("# For --algo {}\nformat = {FORMAT}\n{}", self.algorithm, self.table)
    }
}
