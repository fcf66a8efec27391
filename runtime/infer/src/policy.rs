use saccade_contract::{Contract, PolicyFile, PolicyState};
use saccade_support::InputError;

use crate::graph::{Buffers, Graph, InferenceError};

/// The greatest difference allowed between a reference case's output and ours, for outputs within ±1.
const REFERENCE_TOLERANCE: f32 = 1e-4;

/// A policy that has reproduced its reference cases on this machine.
pub struct Policy {
    graph: Graph,
    contract: Contract,
    buffers: Buffers,
    reference_error: f32,
}

impl Policy {
    /// Loads the graph on one thread, and replays the file's reference cases.
    pub fn new(file: &PolicyFile) -> Result<Self, InputError> {
        let remedy = "copy the file again, or make it anew with `saccade-lab export`";
        let fail = |cause: String| InputError::new(file.path().display(), cause, remedy);
        let contract = file.contract().clone();
        let graph = Graph::load(file.bytes(), file.path())?;
        graph.check(&contract).map_err(fail)?;
        let buffers = graph.bind(&contract, 1).map_err(|error| fail(error.to_string()))?;
        let mut policy = Self { graph, contract, buffers, reference_error: 0.0 };

        let mut batch = [PolicyState::new(&policy.contract)];
        for (number, case) in (1..).zip(&file.metadata().reference) {
            batch[0].set_inputs(&case.state, case.images.iter().map(Vec::as_slice));
            batch[0].hidden.clone_from(&case.hidden);
            batch[0].queue.clear();
            policy.act(&mut batch).map_err(|error| fail(error.to_string()))?;
            let outputs = compared(&batch[0].action, &case.action).chain(compared(&batch[0].hidden, &case.next_hidden));
            for [got, expected, tolerance] in outputs {
                let error = (got - expected).abs();
                if !error.is_finite() || error > tolerance {
                    return Err(fail(format!("reference case {number} gives {got} where the trainer got {expected}")));
                }
                policy.reference_error = policy.reference_error.max(error);
            }
        }
        Ok(policy)
    }

    /// Its file's.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// The greatest difference found between the trainer's outputs and ours on the reference cases.
    pub fn reference_error(&self) -> f32 {
        self.reference_error
    }

    /// Sets the action of each of `batch` from its inputs, and advances its hidden state. One that has some of an
    /// action chunk left takes its next action from that.
    pub fn act(&mut self, batch: &mut [PolicyState]) -> Result<(), InferenceError> {
        let is_chunked = self.contract.n_action_steps.is_some();
        let rows = if batch.len() > 1 && !is_chunked && self.graph.is_batched() { batch.len() } else { 1 };
        if rows != self.buffers.batch {
            self.buffers = self.graph.bind(&self.contract, rows)?;
        }
        let mut act = |rows: &mut [PolicyState]| match rows[0].pop_action() {
            true => Ok(()),
            false => self.graph.run(&mut self.buffers, rows),
        };
        batch.chunks_mut(rows).try_for_each(&mut act)
    }
}

/// Each value of one output, with the expected one and the tolerance. Rounding grows with the output's largest value,
/// which a wrapped policy does not bound.
fn compared(got: &[f32], expected: &[f32]) -> impl Iterator<Item = [f32; 3]> {
    let scale = expected.iter().fold(1.0_f32, |most, value| most.max(value.abs()));
    got.iter().zip(expected).map(move |(&got, &expected)| [got, expected, REFERENCE_TOLERANCE * scale])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tolerance_grows_with_an_output_beyond_one() {
        let tolerances = |output: &[f32]| compared(output, output).map(|[.., it]| it).collect::<Vec<_>>();
        assert_eq!(tolerances(&[0.5, -0.01]), [REFERENCE_TOLERANCE; 2]);
        assert_eq!(tolerances(&[0.5, -256.0]), [256.0 * REFERENCE_TOLERANCE; 2]);
    }
}
