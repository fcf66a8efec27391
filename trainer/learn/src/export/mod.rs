//! Export to one ONNX file, checked against the trainer's own network.

mod proto;
mod writer;

use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{InputError, PolicyFile, PolicyMetadata, ReferenceCase, brightness};
use saccade_infer::Policy;
use saccade_sim::{Batch, Images, Task};

use crate::nn::{self, Actor, IMAGE_SHARD, Weights};

/// The export is checked on this many inputs, and a few of them are stored in it.
const PROBES: usize = 64;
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

pub(crate) fn policy(
    actor: &Actor,
    weights: &Weights,
    task: &Arc<Task>,
    training: String,
    path: &Path,
) -> Result<Export, InputError> {
    // A GPU rounds convolutions more coarsely than a robot will.
    let weights = &weights.on(tch::Device::Cpu);
    let model = writer::model(actor, weights, task.contract());
    let probes = probes(actor, weights, task);
    let mut contract = task.contract().clone();
    for (view, camera) in contract.cameras.iter_mut().enumerate() {
        let seen = probes[..PROBES - WILD_PROBES].iter().map(|case| brightness(&case.images[view]));
        camera.brightness = Some(seen.fold([1.0, 0.0], |[low, high], seen| [seen.min(low), seen.max(high)]));
    }
    let file_with = |reference: Vec<ReferenceCase>| {
        let mut metadata = PolicyMetadata::new(contract.clone(), reference);
        metadata.robot = contract.robot.as_ref().and_then(|_| task.describe_robot("").to_toml().ok());
        (metadata.task, metadata.training) = (Some(task.to_json()), Some(training.clone()));
        PolicyFile::from_bytes(metadata.attach_to(model.clone()), path)
    };
    // Loading a policy replays its reference cases, so this is the very check that a robot makes.
    let max_abs_error = Policy::new(&file_with(probes.clone())?)?.reference_error();

    let strongest = |case: &ReferenceCase| case.action.iter().fold(0_f32, |most, value| most.max(value.abs()));
    let most_saturated = probes.iter().max_by(|first, second| strongest(first).total_cmp(&strongest(second)));
    let kept = [probes.first(), probes.get(1), most_saturated, probes.last()];
    Ok(Export { file: file_with(kept.into_iter().flatten().cloned().collect())?, max_abs_error })
}

fn probes(actor: &Actor, weights: &Weights, task: &Arc<Task>) -> Vec<ReferenceCase> {
    let (state_len, action_len) = (task.contract().state_len(), task.contract().action_len());
    let mut rng = Pcg32::seed_from_u64(0);
    let mut batch = Batch::new(task.clone(), PROBES, 0);
    let actions: Vec<f32> = (0..PROBES * action_len).map(|_| rng.random_range(-1.0..1.0)).collect();
    for _ in 0..8 {
        batch.step(&actions);
    }
    let mut images = Images::default();
    batch.render(&(0..PROBES).collect::<Vec<_>>(), &mut images);
    let mut images = images.rgb;
    let mut states: Vec<f32> = batch.envs().iter().flat_map(|env| env.policy_state()).copied().collect();

    states[(PROBES - WILD_PROBES) * state_len..].fill_with(|| rng.random_range(-30.0..30.0));
    for camera in &mut images {
        let image_len = camera.len() / PROBES;
        for (kind, image) in camera.chunks_exact_mut(image_len).skip(PROBES - WILD_PROBES).enumerate() {
            image.fill_with(|| [0, 255].get(kind).copied().unwrap_or_else(|| rng.random()));
        }
    }

    let [actions] = nn::predict(weights, PROBES, IMAGE_SHARD, |torch, rows| {
        [actor.act(torch, &torch.images(&images, &actor.image_shapes, rows), &torch.rows(&states, state_len, rows))]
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
