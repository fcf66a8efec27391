//! Batches of observations.

use saccade_nn::{Input, gather};
use saccade_sim::{Batch, Images};

/// Which parts of an observation are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Groups {
    pub(crate) images: bool,
    pub(crate) state: bool,
    pub(crate) privileged: bool,
}

impl Groups {
    /// All that an actor may be given.
    pub(crate) const POLICY: Self = Self { images: true, state: true, privileged: false };
}

/// Tables with a row for each observation. A group that was not asked for is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Obs {
    pub(crate) len: usize,
    /// One table for each camera.
    pub(crate) images: Vec<Vec<u8>>,
    pub(crate) states: Vec<f32>,
    /// For critics only. Each row starts with the state.
    pub(crate) privileged: Vec<f32>,
}

impl Obs {
    pub(crate) fn of_state(state: &[f32]) -> Self {
        Self { len: 1, states: state.to_vec(), ..Self::default() }
    }

    /// What these environments observe now.
    pub(crate) fn of_batch(batch: &Batch, envs: &[usize], groups: Groups) -> Self {
        let mut images = Images::default();
        if groups.images {
            batch.render(envs, &mut images);
        }
        let table = |is_wanted: bool, row: fn(&Batch, usize) -> &[f32]| {
            Vec::from_iter(envs.iter().filter(|_| is_wanted).map(|&env| row(batch, env))).concat()
        };
        let (states, privileged) =
            (table(groups.state, Batch::policy_state), table(groups.privileged, Batch::privileged));
        Self { len: envs.len(), images: images.rgb, states, privileged }
    }

    /// The privileged observations if it has any, and otherwise the states.
    pub(crate) fn widest(&self) -> &[f32] {
        if self.privileged.is_empty() { &self.states } else { &self.privileged }
    }

    /// The chosen rows of one of its tables, or of another with as many rows.
    pub(crate) fn rows<T: Copy>(&self, table: &[T], rows: &[usize]) -> Vec<T> {
        gather(table, table.len() / self.len, rows)
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let images = self.images.iter().map(|images| self.rows(images, rows)).collect();
        let [states, privileged] = [&self.states, &self.privileged].map(|table| self.rows(table, rows));
        Self { len: rows.len(), images, states, privileged }
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.len += other.len;
        self.images.resize_with(other.images.len(), Vec::new);
        self.images.iter_mut().zip(&other.images).for_each(|(own, more)| own.extend(more));
        self.states.extend(&other.states);
        self.privileged.extend(&other.privileged);
    }

    /// Makes room for the images of this many rows in all. It must have a row.
    pub(crate) fn reserve(&mut self, rows: usize) {
        self.images.iter_mut().for_each(|table| table.reserve_exact(table.len() / self.len * (rows - self.len)));
    }

    /// `new` has a row for each of `rows`.
    pub(crate) fn replace_rows(&mut self, rows: &[usize], new: &Self) {
        fn scatter<T: Copy>(table: &mut [T], rows: &[usize], new: &[T]) {
            let width = new.len() / rows.len();
            for (index, row) in rows.iter().enumerate() {
                table[row * width..][..width].copy_from_slice(&new[index * width..][..width]);
            }
        }
        self.images.iter_mut().zip(&new.images).for_each(|(own, new)| scatter(own, rows, new));
        scatter(&mut self.states, rows, &new.states);
        scatter(&mut self.privileged, rows, &new.privileged);
    }

    /// An actor's inputs for the chosen rows: each camera's images, and then the states.
    pub(crate) fn inputs(&self, rows: &[usize]) -> Vec<Input> {
        let images = self.images.iter().map(|images| Input::Images(self.rows(images, rows)));
        images.chain([Input::Floats(self.rows(&self.states, rows))]).collect()
    }

    /// The same, followed by the chosen rows of another table.
    pub(crate) fn inputs_with(&self, table: &[f32], rows: &[usize]) -> Vec<Input> {
        self.inputs(rows).into_iter().chain([Input::Floats(self.rows(table, rows))]).collect()
    }

    pub(crate) fn all_inputs(&self) -> Vec<Input> {
        self.inputs(&Vec::from_iter(0..self.len))
    }
}
