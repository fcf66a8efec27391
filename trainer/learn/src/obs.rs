//! Batches of observations.

use saccade_nn::{Input, gather};
use saccade_sim::{Batch, Images};

/// Tables with a row for each observation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Obs {
    pub(crate) len: usize,
    /// One table for each camera.
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) states: Vec<f32>,
}

impl Obs {
    pub(crate) fn of_state(state: &[f32]) -> Self {
        Self { len: 1, states: state.to_vec(), ..Self::default() }
    }

    pub(crate) fn of_batch(batch: &Batch, envs: &[usize], renders: bool) -> Self {
        let mut images = Images::default();
        if renders {
            batch.render(envs, &mut images);
        }
        let states = envs.iter().flat_map(|&env| batch.envs()[env].policy_state()).copied().collect();
        Self { len: envs.len(), images: images.rgb, states }
    }

    /// The chosen rows of one of its tables, or of another with as many rows.
    pub(crate) fn rows<T: Copy>(&self, table: &[T], rows: &[usize]) -> Vec<T> {
        gather(table, table.len() / self.len, rows)
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let images = self.images.iter().map(|images| self.rows(images, rows)).collect();
        Self { len: rows.len(), images, states: self.rows(&self.states, rows) }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.len += other.len;
        self.images.resize_with(other.images.len(), Vec::new);
        self.images.iter_mut().zip(&other.images).for_each(|(own, more)| own.extend(more));
        self.states.extend(&other.states);
    }

    /// An actor's inputs for the chosen rows: each camera's images, and then the states.
    pub(crate) fn inputs(&self, rows: &[usize]) -> Vec<Input> {
        let Self { images, states, .. } = self.select(rows);
        images.into_iter().map(Input::Images).chain([Input::Floats(states)]).collect()
    }

    pub(crate) fn all_inputs(&self) -> Vec<Input> {
        self.inputs(&Vec::from_iter(0..self.len))
    }
}
