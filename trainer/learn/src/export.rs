//! Export to one ONNX file, checked against the trainer's own network.

use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, PolicyFile, PolicyMetadata, ReferenceCase, brightness};
use saccade_infer::Policy;
use saccade_nn::{Device, IMAGE_SHARD, Network, Parameters, onnx};
use saccade_sim::{Batch, Task};
use saccade_support::InputError;

use crate::context::Context;
use crate::env::{Groups, Obs};

/// The export is checked on this many inputs, and a few of them are stored in it.
pub(crate) const PROBES: usize = 64;
/// Of one step's images, while the probes are checked: each as bytes and as base64, in a file and read back from it.
pub(crate) const IMAGE_COPIES: u64 = 10 * PROBES as u64;
/// The last few probes are blank or noisy images with extreme joint readings.
const EXTREME_PROBES: usize = 4;

/// A policy file that has not been written yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file.
    pub file: PolicyFile,
    /// The greatest difference between the trainer's actions and ONNX Runtime's. It is at most 1e-4, for actions within ±1.
    pub max_abs_error: f32,
}

/// The context's actor with these `weights`. `record` says how they were trained.
pub(crate) fn policy(context: &Context, weights: &Parameters, record: &str, path: &Path) -> Result<Export, InputError> {
    let (network, mut contract, task) =
        (&context.actor.exported(), context.spaces.contract.clone(), context.env.task());
    contract.estimate = task.filter(|_| context.actor.has_estimate()).map(|it| it.estimate_terms()).unwrap_or_default();
    // A GPU rounds convolutions more coarsely than a robot will.
    let mut parameters = weights.clone();
    parameters.set_device(Device::CPU);
    let model = onnx::model(network, &parameters, &contract);
    let probes = probes(network, &parameters, probe_obs(&contract, task), contract.hidden_size);
    for (view, camera) in contract.cameras.iter_mut().enumerate() {
        let seen = probes[..PROBES - EXTREME_PROBES].iter().map(|case| brightness(&case.images[view]));
        camera.brightness = Some(seen.fold([1.0, 0.0], |[low, high], seen| [seen.min(low), seen.max(high)]));
    }
    let file_with = |reference: Vec<ReferenceCase>| {
        let mut metadata = PolicyMetadata::new(contract.clone(), reference);
        if let Some(task) = task {
            metadata.robot = contract.robot.as_ref().and_then(|_| task.describe_robot("").to_toml().ok());
            metadata.task = Some(task.to_json());
        }
        metadata.training = Some(record.to_owned());
        PolicyFile::from_bytes(metadata.attach_to(model.clone()), path)
    };
    // Loading a policy replays its reference cases, so this is the very check that a robot makes.
    let max_abs_error = Policy::new(&file_with(probes.clone())?)?.reference_error();

    let strongest = |case: &ReferenceCase| case.action.iter().fold(0_f32, |most, value| most.max(value.abs()));
    let most_saturated = probes.iter().max_by(|first, second| strongest(first).total_cmp(&strongest(second)));
    let kept = [probes.first(), probes.get(1), most_saturated, probes.last()];
    Ok(Export { file: file_with(kept.into_iter().flatten().cloned().collect())?, max_abs_error })
}

/// Observations such as the policy will meet, and a few extreme ones.
fn probe_obs(contract: &Contract, task: Option<&Arc<Task>>) -> Obs {
    let mut rng = Pcg32::seed_from_u64(0);
    let mut random = |width: usize| Vec::from_iter((0..PROBES * width).map(|_| rng.random_range(-1.0..1.0_f32)));
    let mut obs = if let Some(task) = task {
        let (mut batch, actions) = (Batch::new(task.clone(), PROBES, 0), random(contract.action_len()));
        for _ in 0..8 {
            batch.step(&actions);
        }
        Obs::of_batch(&batch, &Vec::from_iter(0..PROBES), Groups::POLICY)
    } else {
        Obs { len: PROBES, states: random(contract.state_len()), ..Obs::default() }
    };
    obs.states[(PROBES - EXTREME_PROBES) * contract.state_len()..].fill_with(|| rng.random_range(-30.0..30.0));
    for camera in &mut obs.images {
        let image_len = camera.len() / PROBES;
        for (kind, image) in camera.chunks_exact_mut(image_len).skip(PROBES - EXTREME_PROBES).enumerate() {
            image.fill_with(|| [0, 255].get(kind).copied().unwrap_or_else(|| rng.random()));
        }
    }
    obs
}

fn probes(network: &Network, parameters: &Parameters, obs: Obs, hidden_size: usize) -> Vec<ReferenceCase> {
    let mut rng = Pcg32::seed_from_u64(1);
    let hidden = Vec::from_iter((0..PROBES * hidden_size).map(|_| rng.random_range(-1.0..1.0_f32)));
    let infer = |rows: &[usize]| network.infer(parameters, obs.inputs_with(&hidden, rows));
    let [actions, next_hidden, _] = saccade_nn::predict(parameters, PROBES, IMAGE_SHARD, infer);
    let case = |row: usize| {
        let Obs { images, states, .. } = obs.select(&[row]);
        let [action, hidden, next_hidden] = [&actions, &hidden, &next_hidden].map(|table| obs.rows(table, &[row]));
        ReferenceCase { images, state: states, action, hidden, next_hidden }
    };
    (0..PROBES).map(case).collect()
}
