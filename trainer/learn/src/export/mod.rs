//! Export to one ONNX file, checked against the trainer's own network.

mod proto;
mod writer;

use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, PolicyCamera, PolicyFile, PolicyMetadata, ReferenceCase, brightness};
use saccade_infer::Policy;
use saccade_sim::{Batch, Task};
use saccade_support::InputError;
use serde::Serialize;

use crate::inputs::{policy_images, policy_states};
use crate::nn::{self, Graph, IMAGE_SHARD, Weights};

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
    /// The greatest difference between libtorch's actions and ONNX Runtime's. It is at most 1e-4.
    pub max_abs_error: f32,
}

/// A network that can be deployed.
pub(crate) trait Acts: Sync {
    /// From raw inputs to an action between −1 and 1, or to the number of a choice.
    fn act<G: Graph>(&self, graph: &mut G, images: &[G::Value], state: &G::Value) -> G::Value;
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
    fn usual_inputs(self, rng: &mut Pcg32) -> (Vec<Vec<u8>>, Vec<f32>) {
        let mut random = |width: usize| (0..PROBES * width).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let Self::Task(task) = self else { return (Vec::new(), random(self.contract().state_len())) };
        let (mut batch, actions) = (Batch::new(task.clone(), PROBES, 0), random(task.contract().action_len()));
        for _ in 0..8 {
            batch.step(&actions);
        }
        (policy_images(&batch), policy_states(&batch))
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
    actor: &impl Acts,
    weights: &Weights,
    subject: Subject,
    training: String,
    path: &Path,
) -> Result<Export, InputError> {
    // A GPU rounds convolutions more coarsely than a robot will.
    let weights = &weights.on(tch::Device::Cpu);
    let model = writer::model(actor, weights, subject.contract());
    let probes = probes(actor, weights, subject);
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

fn probes(actor: &impl Acts, weights: &Weights, subject: Subject) -> Vec<ReferenceCase> {
    let state_len = subject.contract().state_len();
    let shapes: Vec<_> = subject.contract().cameras.iter().map(PolicyCamera::input_shape).collect();
    let mut rng = Pcg32::seed_from_u64(0);
    let (mut images, mut states) = subject.usual_inputs(&mut rng);

    states[(PROBES - WILD_PROBES) * state_len..].fill_with(|| rng.random_range(-30.0..30.0));
    for camera in &mut images {
        let image_len = camera.len() / PROBES;
        for (kind, image) in camera.chunks_exact_mut(image_len).skip(PROBES - WILD_PROBES).enumerate() {
            image.fill_with(|| [0, 255].get(kind).copied().unwrap_or_else(|| rng.random()));
        }
    }

    let [actions] = nn::predict(weights, PROBES, IMAGE_SHARD, |torch, rows| {
        [actor.act(torch, &torch.images(&images, &shapes, rows), &torch.rows(&states, state_len, rows))]
    });
    fn row<T: Clone>(table: &[T], index: usize) -> Vec<T> {
        table[index * (table.len() / PROBES)..][..table.len() / PROBES].to_vec()
    }
    (0..PROBES)
        .map(|index| ReferenceCase {
            images: images.iter().map(|camera| row(camera, index)).collect(),
            state: row(&states, index),
            action: row(&actions, index),
        })
        .collect()
}
