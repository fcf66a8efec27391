//! SDPG or a standard algorithm, as the commands drive either.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use saccade_learn::{
    Agent, AgentSettings, Algorithm, Communicator, Device, Export, History, Iteration, Settings, Trainer,
};
use saccade_sim::Task;
use saccade_support::{InputError, document};

const SDPG: &str = "sdpg";

/// What `--algo` names.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Method {
    #[default]
    Sdpg,
    Standard(Algorithm),
}

impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case(SDPG) {
            return Ok(Self::Sdpg);
        }
        let names = || [SDPG].into_iter().chain(Algorithm::all().map(Algorithm::name));
        text.parse().map(Self::Standard).map_err(|_| document::suggest(text, names()))
    }
}

impl Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if let Self::Standard(algorithm) = self { algorithm.name() } else { SDPG })
    }
}

/// Where a run's settings come from.
pub(crate) struct Recipe<'a> {
    pub(crate) preset: Option<&'a str>,
    pub(crate) config: Option<&'a Path>,
    pub(crate) overrides: Vec<String>,
}

impl Recipe<'_> {
    pub(crate) fn check(&self, method: Method, task: &Task) -> Result<(), InputError> {
        match method {
            Method::Sdpg => self.for_sdpg(task).map(drop),
            Method::Standard(algorithm) => self.for_agent(algorithm, task).map(drop),
        }
    }

    fn for_sdpg(&self, task: &Task) -> Result<Settings, InputError> {
        if let Some(file) = self.config.filter(|file| AgentSettings::is_zoo_file(file)) {
            let remedy = "name the algorithm that it is for with --algo, or give SDPG a TOML file";
            return Err(InputError::new(file.display(), "is an RL Zoo file, and the algorithm is SDPG", remedy));
        }
        Settings::for_task(task, self.preset, self.config, &self.overrides)
    }

    fn for_agent(&self, algorithm: Algorithm, task: &Task) -> Result<AgentSettings, InputError> {
        AgentSettings::for_task(algorithm, task, self.preset, self.config, &self.overrides)
    }
}

pub(crate) enum Learner {
    Sdpg(Box<Trainer>),
    Standard(Box<Agent>),
}

/// Methods that the two have alike.
macro_rules! of_either {
    ($(fn $name:ident($self:ident: $receiver:ty $(, $argument:ident: $kind:ty)*) $(-> $result:ty)?;)*) => {$(
        pub(crate) fn $name($self: $receiver $(, $argument: $kind)*) $(-> $result)? {
            match $self {
                Self::Sdpg(trainer) => trainer.$name($($argument),*),
                Self::Standard(agent) => agent.$name($($argument),*),
            }
        }
    )*};
}

impl Learner {
    pub(crate) fn new(method: Method, task: Arc<Task>, recipe: &Recipe, seed: u64) -> Result<Self, InputError> {
        Ok(match method {
            Method::Sdpg => Self::Sdpg(Box::new(Trainer::new(task.clone(), recipe.for_sdpg(&task)?, seed)?)),
            Method::Standard(algorithm) => {
                Self::Standard(Box::new(Agent::new(task.clone(), recipe.for_agent(algorithm, &task)?, seed)?))
            }
        })
    }

    pub(crate) fn load(checkpoint: &Path) -> Result<Self, InputError> {
        Ok(if Agent::wrote(checkpoint) {
            Self::Standard(Box::new(Agent::load(checkpoint)?))
        } else {
            Self::Sdpg(Box::new(Trainer::load(checkpoint)?))
        })
    }

    pub(crate) fn method(&self) -> Method {
        if let Self::Standard(agent) = self { Method::Standard(agent.settings().algorithm()) } else { Method::Sdpg }
    }

    /// Whether `recipe` gives its settings, apart from the budget.
    pub(crate) fn follows(&self, recipe: &Recipe) -> Result<bool, InputError> {
        Ok(match self {
            Self::Sdpg(trainer) => recipe.for_sdpg(self.task())?.same_apart_from_budget(trainer.settings()),
            Self::Standard(agent) => {
                recipe.for_agent(agent.settings().algorithm(), self.task())?.same_apart_from_budget(agent.settings())
            }
        })
    }

    pub(crate) fn iterate(&mut self) -> Result<Iteration, InputError> {
        match self {
            Self::Sdpg(trainer) => Ok(trainer.iterate()),
            Self::Standard(agent) => agent.iterate(),
        }
    }

    pub(crate) fn task(&self) -> &Arc<Task> {
        match self {
            Self::Sdpg(trainer) => trainer.task(),
            Self::Standard(agent) => agent.task().expect("it was made or loaded with a task"),
        }
    }

    pub(crate) fn settings_toml(&self) -> String {
        match self {
            Self::Sdpg(trainer) => trainer.settings().to_toml(),
            Self::Standard(agent) => agent.settings().to_toml(),
        }
    }

    /// The settings in force, without the version of their format.
    pub(crate) fn settings_table(&self) -> toml::Table {
        let mut table: toml::Table = self.settings_toml().parse().expect("it was written as TOML");
        table.remove("format");
        table
    }

    of_either! {
        fn join(self: &mut Self, team: Arc<dyn Communicator>) -> Result<(), InputError>;
        fn fingerprint(self: &Self) -> u64;
        fn move_to(self: &mut Self, device: Device);
        fn watch(self: &mut Self, environments: &[usize]) -> Result<(), InputError>;
        fn add_time(self: &mut Self, time: Duration);
        fn set_budget(self: &mut Self, minutes: Option<f64>, steps: Option<u64>) -> Result<(), InputError>;
        fn history(self: &Self) -> &History;
        fn progress(self: &Self) -> f64;
        fn env_steps(self: &Self) -> u64;
        fn seconds(self: &Self) -> f64;
        fn seed(self: &Self) -> u64;
        fn save(self: &Self, path: &Path) -> Result<(), InputError>;
        fn export(self: &Self, path: &Path) -> Result<Export, InputError>;
    }
}
