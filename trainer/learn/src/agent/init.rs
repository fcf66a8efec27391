//! Starts a run from the weights in a policy file, and from real frames.

use saccade_contract::PolicyFile;
use saccade_nn::onnx;
use saccade_support::InputError;

use super::{Agent, Average};
use crate::dataset::RealExample;

impl Agent {
    /// Mixes a real robot's frames into the state estimator's batches. Checkpoints keep them.
    pub fn add_real_examples(&mut self, examples: &[RealExample]) -> Result<(), InputError> {
        let (name, remedy) = (&self.context.spaces.name, "start from a policy that SDPG trained with an `estimate`");
        let refusal = || InputError::new(name, "this run has no state estimator that the real frames fit", remedy);
        self.learner.add_real_examples(examples).then_some(()).ok_or_else(refusal)
    }

    /// Takes each of a policy's tensors that has the name and shape of one of its own, before training. Gives the names
    /// of its own that found none, and so stay as they were initialised.
    ///
    /// Cameras are matched by name, or else by position. The states keep the policy's normalisation throughout.
    pub fn init_from(&mut self, file: &PolicyFile) -> Result<Vec<String>, InputError> {
        let context = &mut self.context;
        let (own_cameras, their_cameras) = (&context.spaces.contract.cameras, &file.contract().cameras);
        let their_name = |name: &str| {
            let renamed = own_cameras.iter().enumerate().find_map(|(index, own)| {
                let layer = name.strip_prefix(&format!("encoder.{}.", own.name))?;
                let theirs = their_cameras.iter().find(|camera| camera.name == own.name);
                let theirs = theirs.or(their_cameras.get(index)).or(their_cameras.first())?;
                Some(format!("encoder.{}.{layer}", theirs.name))
            });
            renamed.unwrap_or_else(|| name.to_owned())
        };
        let exported =
            onnx::weights(&onnx::model(&context.actor.exported(), &context.parameters, &context.spaces.contract));
        let (theirs, specs) = (onnx::weights(file.bytes()), context.parameters.specs().clone());
        let (mut taken, mut fresh) = (Vec::new(), Vec::new());
        for (id, spec) in specs.iter().enumerate().filter(|(_, spec)| exported.contains_key(&spec.name)) {
            match theirs.get(&their_name(&spec.name)).filter(|(shape, _)| *shape == spec.shape) {
                Some((_, values)) => taken.push((id, values)),
                None => fresh.push(spec.name.clone()),
            }
        }
        if !taken.iter().any(|&(id, _)| specs[id].shape.len() > 1) {
            let remedy = "start from a policy that saccade trained with this algorithm, for a task like this one";
            return Err(InputError::new(file.path().display(), "has no layer that fits this run's network", remedy));
        }
        taken.iter().for_each(|(id, values)| context.parameters.get_mut(*id).copy_from_slice(values));
        let scaling = ["state.mean", "state.scale"].map(|name| taken.iter().find(|&&(id, _)| specs[id].name == name));
        if let [Some((_, means)), Some((_, scales))] = scaling {
            context.normaliser.fix_obs_scaling(means, scales);
        }
        self.learner.sync_targets(context);
        self.average = Average::new(&context.parameters, self.settings.config.weight_average());
        Ok(fresh)
    }
}
