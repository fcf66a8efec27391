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
use serde::Serialize;

use crate::obs::Obs;

/// The export is checked on this many inputs, and a few of them are stored in it.
pub(crate) const PROBES: usize = 64;
/// Of one step's images, while the probes are checked: each as bytes and as base64, in a file and read back from it.
pub(crate) const IMAGE_COPIES: u64 = 10 * PROBES as u64;
/// The last few probes are blank or noisy images with wild joint readings.
const WILD_PROBES: usize = 4;

/// A policy file that has not been written yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file.
    pub file: PolicyFile,
    /// The greatest difference between the trainer's actions and ONNX Runtime's. It is at most 1e-4.
    pub max_abs_error: f32,
}

/// What a policy was trained on.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Task(&'a Arc<Task>),
    /// A program's own environment, which has no cameras.
    Own(&'a Contract),
}

impl<'a> Subject<'a> {
    fn contract(self) -> &'a Contract {
        match self {
            Self::Task(task) => task.contract(),
            Self::Own(contract) => contract,
        }
    }

    /// Tables of images and states such as the policy will meet.
    fn usual_inputs(self, rng: &mut Pcg32) -> Obs {
        let mut random = |width: usize| (0..PROBES * width).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let Self::Task(task) = self else {
            return Obs { len: PROBES, states: random(self.contract().state_len()), ..Obs::default() };
        };
        let (mut batch, actions) = (Batch::new(task.clone(), PROBES, 0), random(task.contract().action_len()));
        for _ in 0..8 {
            batch.step(&actions);
        }
        Obs::of_batch(&batch, &Vec::from_iter(0..PROBES), true)
    }
}

/// What a policy file says of how it was made.
pub(crate) fn training_record(
    algorithm: &str,
    seed: u64,
    env_steps: u64,
    seconds: f64,
    settings: &impl Serialize,
) -> String {
    let record = serde_json::json!({
        "algorithm": algorithm,
        "version": env!("CARGO_PKG_VERSION"),
        "seed": seed,
        "env_steps": env_steps,
        "seconds": seconds.round(),
        "settings": settings,
    });
    record.to_string()
}

pub(crate) fn policy(
    network: &Network,
    parameters: &Parameters,
    subject: Subject,
    training: String,
    path: &Path,
) -> Result<Export, InputError> {
    // A GPU rounds convolutions more coarsely than a robot will.
    let mut parameters = parameters.clone();
    parameters.set_device(Device::CPU);
    let model = onnx::model(network, &parameters, subject.contract());
    let probes = probes(network, &parameters, subject);
    let mut contract = subject.contract().clone();
    for (view, camera) in contract.cameras.iter_mut().enumerate() {
        let seen = probes[..PROBES - WILD_PROBES].iter().map(|case| brightness(&case.images[view]));
        camera.brightness = Some(seen.fold([1.0, 0.0], |[low, high], seen| [seen.min(low), seen.max(high)]));
    }
    let file_with = |reference: Vec<ReferenceCase>| {
        let mut metadata = PolicyMetadata::new(contract.clone(), reference);
        if let Subject::Task(task) = subject {
            metadata.robot = contract.robot.as_ref().and_then(|_| task.describe_robot("").to_toml().ok());
            metadata.task = Some(task.to_json());
        }
        metadata.training = Some(training.clone());
        PolicyFile::from_bytes(metadata.attach_to(model.clone()), path)
    };
    // Loading a policy replays its reference cases, so this is the very check that a robot makes.
    let max_abs_error = Policy::new(&file_with(probes.clone())?)?.reference_error();

    let strongest = |case: &ReferenceCase| case.action.iter().fold(0_f32, |most, value| most.max(value.abs()));
    let most_saturated = probes.iter().max_by(|first, second| strongest(first).total_cmp(&strongest(second)));
    let kept = [probes.first(), probes.get(1), most_saturated, probes.last()];
    Ok(Export { file: file_with(kept.into_iter().flatten().cloned().collect())?, max_abs_error })
}

fn probes(network: &Network, parameters: &Parameters, subject: Subject) -> Vec<ReferenceCase> {
    let mut rng = Pcg32::seed_from_u64(0);
    let mut obs = subject.usual_inputs(&mut rng);
    obs.states[(PROBES - WILD_PROBES) * subject.contract().state_len()..].fill_with(|| rng.random_range(-30.0..30.0));
    for camera in &mut obs.images {
        let image_len = camera.len() / PROBES;
        for (kind, image) in camera.chunks_exact_mut(image_len).skip(PROBES - WILD_PROBES).enumerate() {
            image.fill_with(|| [0, 255].get(kind).copied().unwrap_or_else(|| rng.random()));
        }
    }
    let [actions] =
        saccade_nn::predict(parameters, PROBES, IMAGE_SHARD, |rows| network.infer(parameters, obs.inputs(rows)));
    let case = |row: usize| {
        let Obs { images, states, .. } = obs.select(&[row]);
        ReferenceCase { images, state: states, action: obs.rows(&actions, &[row]) }
    };
    (0..PROBES).map(case).collect()
}
