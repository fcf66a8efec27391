//! Makes a policy file of a graph that another program exported.

mod adapter;
mod deploy_yaml;
mod external_data;
mod roles;

use std::path::Path;

use prost::Message;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, PolicyFile, PolicyMetadata, PolicyState, ReferenceCase, onnx};
use saccade_support::InputError;

use self::roles::Roles;
use crate::graph::Graph;
use crate::{Policy, protobuf};

/// The reference cases' states lie within plus or minus each of these.
const STATE_SCALES: [f32; 4] = [0.0, 0.1, 1.0, 3.0];
const CORRECT_CONTRACT: &str = "correct the contract (see docs/wrapping.md)";
const EXPORT_MEAN: &str = "export its mean: `deterministic=True` in Stable-Baselines3 and Brax, `act_inference` in \
                           rsl_rl, or `distribution.mean` in place of `sample()`, after `model.eval()`";

/// A policy file that has not been written yet.
#[non_exhaustive]
pub struct Wrapped {
    /// The file.
    pub file: PolicyFile,
    /// How its images and hidden state reach the graph, for its user to check.
    pub notes: Vec<String>,
}

/// Attaches the contract in the file `contract`, which is TOML or a `deploy.yaml`, to the ONNX file `model`.
///
/// The reference cases hold what this machine computes, so they show only that another machine agrees with it.
pub fn wrap(model: &Path, contract: &Path) -> Result<Wrapped, InputError> {
    let subject = format!("{} with {}", model.display(), contract.display());
    let fail = |cause: String| InputError::new(&subject, cause, CORRECT_CONTRACT);
    let is_yaml =
        contract.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
    let bytes = PolicyFile::load_bare_model(model)?;
    let mut contract = if is_yaml { deploy_yaml::load(contract) } else { Contract::load(contract) }?;
    let (bytes, mut notes) = adapt(&bytes, model, &mut contract, &subject)?;
    notes.extend(is_yaml.then(|| deploy_yaml::note(&contract)));
    let mut graph = Graph::load(&bytes, model)?;
    graph.check(&contract).map_err(fail)?;

    let (mut rng, mut reference) = (Pcg32::seed_from_u64(0), Vec::new());
    let mut batch = [PolicyState::new(&contract)];
    for scale in STATE_SCALES {
        batch[0].images.iter_mut().flatten().for_each(|byte| *byte = rng.random());
        batch[0].state.fill_with(|| scale * rng.random_range(-1.0..1.0));
        let hidden = batch[0].hidden.clone();
        // Bound anew each time, so that loading the file checks the reuse of buffers against this.
        let outcome = graph.bind(&contract, 1).and_then(|mut buffers| graph.run(&mut buffers, &mut batch));
        outcome.map_err(|error| fail(error.to_string()))?;
        let [PolicyState { images, state, action, hidden: next_hidden, .. }] = batch.clone();
        if action.iter().chain(&next_hidden).all(|value| value.is_finite()) {
            reference.push(ReferenceCase { images, state, action, hidden, next_hidden });
        } else {
            batch[0].hidden = hidden;
        }
    }
    let unusable = |cause: &str, remedy: &str| InputError::new(model.display(), cause, remedy);
    if reference.is_empty() {
        return Err(unusable(
            "gives NaN or infinity for every input tried",
            "check its normalisation, and export it again",
        ));
    }
    // Each case twice, as a generator inside a subgraph starts every session with the same numbers.
    let file_with =
        |cases| PolicyFile::from_bytes(PolicyMetadata::new(contract.clone(), cases).attach_to(bytes.clone()), model);
    Policy::new(&file_with([&reference[..], &reference[..]].concat())?)
        .map_err(|_| unusable("gives different actions for the same input", EXPORT_MEAN))?;
    let file = file_with(reference)?;
    Ok(Wrapped { file, notes })
}

/// The model in the file `path` as one file, with the tensors that the runtime feeds and reads, and notes on how.
///
/// `contract` is given their names. Errors that it may be to blame for name `subject`.
pub fn adapt(
    model: &[u8],
    path: &Path,
    contract: &mut Contract,
    subject: &str,
) -> Result<(Vec<u8>, Vec<String>), InputError> {
    let fail = |cause: String| InputError::new(subject, cause, CORRECT_CONTRACT);
    let model = external_data::fold(model, path)?;
    let graph = onnx::Model::decode(model.as_slice()).ok().and_then(|model| model.graph);
    let graph = graph.ok_or_else(|| InputError::new(path.display(), protobuf::DAMAGED, "copy or export it again"))?;
    let roles = Roles::find(&graph, contract).map_err(fail)?;

    let random = roles::random_values(&graph);
    if random.contains(&roles.action.name) {
        let is_mean = |output: &&onnx::ValueInfo| {
            !random.contains(&output.name) && output.tensor().is_some_and(|(_, axes)| axes == roles.action.axes)
        };
        let remedy = graph.output.iter().find(is_mean).map_or(EXPORT_MEAN.to_owned(), |output| {
            format!("if `{}` is its mean, name that in the contract's `tensors.action`; or {EXPORT_MEAN}", output.name)
        });
        return Err(InputError::new(
            path.display(),
            format!("its action `{}` is a random sample", roles.action.name),
            remedy,
        ));
    }

    if contract.tensors.image_range.is_some_and(|[black, white]| black >= white) {
        return Err(fail("`tensors.image_range` must rise".to_owned()));
    }
    let range = |port: &roles::Port| match contract.tensors.image_range {
        _ if port.element == onnx::UINT8 => [0.0, 255.0],
        Some(range) => range,
        None => [0.0, if roles::divides_by_255(&graph, &port.name) { 255.0 } else { 1.0 }],
    };
    let ranges: Vec<_> = roles.images.iter().map(range).collect();
    let images = (contract.cameras.iter().zip(&roles.images).zip(&ranges)).map(|((camera, port), [black, white])| {
        format!("`{}` takes the camera `{}`, from {black} for black to {white} for white", port.name, camera.name)
    });
    let hidden = (roles.recurrent.iter())
        .map(|[input, output]| format!("`{}` starts as zeros, and then takes the last `{}`", input.name, output.name));
    let notes = images.chain(hidden).collect();
    Ok((adapter::adapted(&model, &roles, &ranges, contract).map_err(fail)?, notes))
}
