//! Makes a policy file of a graph that another program exported.

use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, PolicyFile, PolicyMetadata, PolicyState, ReferenceCase};
use saccade_support::InputError;

use crate::Policy;
use crate::graph::Graph;

/// The reference cases' states lie within plus or minus each of these.
const STATE_SCALES: [f32; 4] = [0.0, 0.1, 1.0, 3.0];

/// Attaches the contract in the file `contract` to the ONNX file `model`, whose graph stays as it is.
///
/// The reference cases hold what this machine computes, so they show only that another machine agrees with it.
pub fn wrap(model: &Path, contract: &Path) -> Result<PolicyFile, InputError> {
    let subject = format!("{} with {}", model.display(), contract.display());
    let fail = |cause: String| InputError::new(&subject, cause, "correct the contract (see docs/wrapping.md)");
    let (bytes, mut contract) = (PolicyFile::load_bare_model(model)?, Contract::load(contract)?);
    let mut graph = Graph::load(&bytes, model)?;
    contract.tensors = contract.tensors.take().or_else(|| graph.guess_tensors(&contract));
    graph.check(&contract).map_err(fail)?;

    let (mut rng, mut reference) = (Pcg32::seed_from_u64(0), Vec::new());
    for scale in STATE_SCALES {
        let mut batch = [PolicyState::new(&contract)];
        batch[0].images.iter_mut().flatten().for_each(|byte| *byte = rng.random());
        batch[0].state.fill_with(|| scale * rng.random_range(-1.0..1.0));
        // Bound anew each time, so that loading the file checks the reuse of buffers against this.
        let outcome = graph.bind(&contract, 1).and_then(|mut buffers| graph.run(&mut buffers, &mut batch));
        outcome.map_err(|error| fail(error.to_string()))?;
        let [PolicyState { images, state, action, .. }] = batch;
        if action.iter().all(|value| value.is_finite()) {
            reference.push(ReferenceCase { images, state, action });
        }
    }
    let remedy = "export its deterministic action, such as the mean rather than a sample";
    let unusable = |cause: &str| InputError::new(model.display(), cause, remedy);
    if reference.is_empty() {
        return Err(unusable("gives NaN or infinity for every input tried"));
    }
    let file = PolicyFile::from_bytes(PolicyMetadata::new(contract, reference).attach_to(bytes), model)?;
    Policy::new(&file).map_err(|_| unusable("gives different actions for the same input"))?;
    Ok(file)
}
