//! Vectorised environments: a task's, or a program's own.

mod custom;
mod obs;
mod spaces;

use saccade_sim::{Batch, Images, Transition};
use saccade_support::InputError;

pub(crate) use self::custom::{CustomVecEnv, check_obs};
pub use self::custom::{Environment, Step};
pub(crate) use self::obs::{Groups, Obs};
pub use self::spaces::Actions;
pub(crate) use self::spaces::Spaces;

/// Environments side by side. Resets and observations are explicit, because SDPG branches environments and renders
/// only some of them.
pub(crate) trait VecEnv: Send + Sync {
    fn len(&self) -> usize;

    fn spaces(&self) -> Spaces;

    /// `actions` has a row for each environment. Continuous ones are between −1 and 1.
    fn step(&mut self, actions: &[f32]) -> Result<Vec<Transition>, InputError>;

    /// `envs` is in increasing order.
    fn reset(&mut self, envs: &[usize]) -> Result<(), InputError>;

    fn observe(&self, envs: &[usize], groups: Groups) -> Obs;

    /// Makes one environment an exact copy of another.
    fn copy(&mut self, from: usize, to: usize) -> Result<(), InputError>;

    /// The simulator, if this is a task. Only that can be saved, rendered, and divided among ranks.
    fn batch(&self) -> Option<&Batch> {
        None
    }

    fn batch_mut(&mut self) -> Option<&mut Batch> {
        None
    }
}

impl VecEnv for Batch {
    fn len(&self) -> usize {
        Self::len(self)
    }

    fn spaces(&self) -> Spaces {
        Spaces::of_task(self.task())
    }

    fn step(&mut self, actions: &[f32]) -> Result<Vec<Transition>, InputError> {
        Ok(Self::step(self, actions).to_vec())
    }

    fn reset(&mut self, envs: &[usize]) -> Result<(), InputError> {
        self.reset_where(|env| envs.binary_search(&env).is_ok());
        Ok(())
    }

    fn observe(&self, envs: &[usize], groups: Groups) -> Obs {
        let mut images = Images::default();
        if groups.images {
            self.render(envs, &mut images);
        }
        let table = |is_wanted: bool, row: fn(&Self, usize) -> &[f32]| {
            Vec::from_iter(envs.iter().filter(|_| is_wanted).map(|&env| row(self, env))).concat()
        };
        let (states, privileged) =
            (table(groups.state, Self::policy_state), table(groups.privileged, Self::privileged));
        Obs { len: envs.len(), images: images.rgb, states, privileged }
    }

    fn copy(&mut self, from: usize, to: usize) -> Result<(), InputError> {
        Self::copy(self, from, to);
        Ok(())
    }

    fn batch(&self) -> Option<&Batch> {
        Some(self)
    }

    fn batch_mut(&mut self) -> Option<&mut Batch> {
        Some(self)
    }
}
