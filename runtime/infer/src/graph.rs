//! An ONNX Runtime session, and the tensors bound to it.

use std::fmt::Debug;
use std::path::Path;

use ort::session::{IoBinding, Session};
use ort::value::{Outlet, PrimitiveTensorElementType, Tensor, TensorElementType};
use saccade_contract::{Contract, ESTIMATE_OUTPUT, PolicyState};
use saccade_support::InputError;
use saccade_support::document::suggest;

use crate::{library, screening};

/// ONNX Runtime could not run the graph on the inputs given.
#[derive(Debug, thiserror::Error)]
#[error("inference failed: {0}")]
pub struct InferenceError(String);

impl From<ort::Error> for InferenceError {
    fn from(error: ort::Error) -> Self {
        Self(error.to_string())
    }
}

pub(crate) struct Graph {
    session: Session,
}

/// Made once for a batch size. On the CPU a bound input is used in place, which the reference cases confirm.
pub(crate) struct Buffers {
    pub(crate) batch: usize,
    binding: IoBinding,
    images: Vec<Tensor<u8>>,
    /// None for a policy that sees only images.
    state: Option<Tensor<f32>>,
    hidden: Option<Tensor<f32>>,
    has_estimate: bool,
}

impl Graph {
    /// Errors name `path`.
    pub(crate) fn load(model: &[u8], path: &Path) -> Result<Self, InputError> {
        let remedy = "copy the file again, or export it anew, with its weights inside and no `Loop`";
        let unusable = |cause: &str| InputError::new(path.display(), cause, remedy);
        screening::screen(model).map_err(unusable)?;
        let session = Session::builder(library::environment()?)
            .and_then(|builder| {
                // A pool of spinning threads costs a small network more than it saves, and disturbs the control loop.
                let builder = builder.with_intra_threads(1)?;
                // Or else four bytes would have it read the file in its own format, which was not searched.
                builder.with_config_entry("session.load_model_format", "ONNX")?.commit_from_memory(model)
            })
            .map_err(|error| unusable(&format!("ONNX Runtime cannot load its graph: {error}")))?;
        Ok(Self { session })
    }

    /// Whether it takes any number of rows at once.
    pub(crate) fn is_batched(&self) -> bool {
        let is_dynamic =
            |input: &Outlet| matches!(input.dtype().tensor_shape().map(|shape| &shape[..]), Some([-1, _, ..]));
        self.session.inputs().iter().all(is_dynamic)
    }

    /// Says how the graph's inputs or output differ from what `contract` would feed it and read.
    pub(crate) fn check(&self, contract: &Contract) -> Result<(), String> {
        let names = &contract.tensors;
        let (state, action, [hidden, next_hidden]) = (names.state_input(), names.action_output(), names.hidden());
        let images: Vec<String> = contract.cameras.iter().map(|camera| names.image_input(camera)).collect();
        let (inputs, outputs) = (self.session.inputs(), self.session.outputs());
        if self.takes_state(contract)
            && let Some(width) = last_dimension(find(inputs, state, "input", TensorElementType::Float32)?)
            && width != contract.state_len()
        {
            return Err(format!("the graph's input `{state}` takes {}", contract.explain_width(width)));
        }
        if let Some(width) = last_dimension(find(outputs, action, "output", TensorElementType::Float32)?)
            && width != contract.chunk_len()
        {
            let joints = contract.action_len();
            return Err(format!("the graph's output `{action}` has {width} numbers, and the contract {joints} joints"));
        }
        for image in &images {
            find(inputs, image, "input", TensorElementType::Uint8)?;
        }
        if contract.estimate_len() > 0 {
            find(outputs, ESTIMATE_OUTPUT, "output", TensorElementType::Float32)?;
        }
        let is_recurrent = contract.hidden_size > 0;
        if is_recurrent {
            find(inputs, hidden, "input", TensorElementType::Float32)?;
            find(outputs, next_hidden, "output", TensorElementType::Float32)?;
        }
        let is_fed =
            |name: &str| name == state || (is_recurrent && name == hidden) || images.iter().any(|image| image == name);
        match inputs.iter().find(|input| !is_fed(input.name())) {
            Some(input) => Err(format!("the graph has the input `{}`, which the contract does not feed", input.name())),
            None => Ok(()),
        }
    }

    pub(crate) fn bind(&self, contract: &Contract, batch: usize) -> Result<Buffers, InferenceError> {
        let names = &contract.tensors;
        let (state_name, action_name) = (names.state_input(), names.action_output());
        let mut binding = self.session.create_binding()?;
        let mut images = Vec::new();
        for camera in &contract.cameras {
            let image = self.tensor(&names.image_input(camera), batch, &camera.input_shape())?;
            binding.bind_input(names.image_input(camera), &image)?;
            images.push(image);
        }
        let state = self.takes_state(contract).then(|| self.tensor(state_name, batch, &[contract.state_len()]));
        let state = state.transpose()?;
        state.iter().try_for_each(|state| binding.bind_input(state_name, state))?;
        let action = self.tensor::<f32>(action_name, batch, &[contract.chunk_len()])?;
        binding.bind_output(action_name, action)?;
        let mut hidden = None;
        if contract.hidden_size > 0 {
            let ([input, output], shape) = (names.hidden(), [contract.hidden_size]);
            binding.bind_input(input, hidden.insert(self.tensor(input, batch, &shape)?))?;
            binding.bind_output(output, self.tensor::<f32>(output, batch, &shape)?)?;
        }
        let has_estimate = contract.estimate_len() > 0;
        if has_estimate {
            let estimate = self.tensor::<f32>(ESTIMATE_OUTPUT, batch, &[contract.estimate_len()])?;
            binding.bind_output(ESTIMATE_OUTPUT, estimate)?;
        }
        Ok(Buffers { batch, binding, images, state, hidden, has_estimate })
    }

    /// One forward pass, with a row for each of `batch`.
    pub(crate) fn run(&mut self, buffers: &mut Buffers, batch: &mut [PolicyState]) -> Result<(), InferenceError> {
        let row = |index: usize, len: usize| index * len / buffers.batch..(index + 1) * len / buffers.batch;
        for (index, policy) in batch.iter().enumerate() {
            for (camera, tensor) in buffers.images.iter_mut().enumerate() {
                let rows = tensor.extract_tensor_mut().1;
                let row = row(index, rows.len());
                copy(policy.images.get(camera).map_or(&[], Vec::as_slice), &mut rows[row])?;
            }
            for (values, tensor) in [(&policy.state, &mut buffers.state), (&policy.hidden, &mut buffers.hidden)] {
                let rows = tensor.as_mut().map_or(&mut [][..], |tensor| tensor.extract_tensor_mut().1);
                let row = row(index, rows.len());
                copy(values, &mut rows[row])?;
            }
        }
        let outputs = self.session.run_binding(&buffers.binding)?;
        let actions = outputs[0].try_extract_tensor::<f32>()?.1;
        let hidden = if buffers.hidden.is_some() { outputs[1].try_extract_tensor::<f32>()?.1 } else { &[] };
        let estimates = if buffers.has_estimate { outputs[outputs.len() - 1].try_extract_tensor()?.1 } else { &[] };
        (0..).zip(batch).try_for_each(|(index, policy)| {
            actions[row(index, actions.len())].clone_into(&mut policy.queue);
            policy.pop_action();
            copy(&estimates[row(index, estimates.len())], &mut policy.estimate)?;
            copy(&hidden[row(index, hidden.len())], &mut policy.hidden)
        })
    }

    fn takes_state(&self, contract: &Contract) -> bool {
        let state = contract.tensors.state_input();
        contract.state_len() > 0 || self.session.inputs().iter().any(|input| input.name() == state)
    }

    /// With a batch axis only if the graph has one.
    fn tensor<T: PrimitiveTensorElementType + Debug>(
        &self,
        name: &str,
        batch: usize,
        shape: &[usize],
    ) -> ort::Result<Tensor<T>> {
        let outlet = self.session.inputs().iter().chain(self.session.outputs()).find(|outlet| outlet.name() == name);
        let declared = outlet.and_then(|outlet| outlet.dtype().tensor_shape());
        let has_batch = declared.is_none_or(|declared| declared.len() != shape.len());
        let shape: Vec<_> = has_batch.then_some(batch).iter().chain(shape).copied().collect();
        Tensor::new(self.session.allocator(), shape)
    }
}

fn find<'a>(outlets: &'a [Outlet], name: &str, kind: &str, wanted: TensorElementType) -> Result<&'a Outlet, String> {
    match outlets.iter().find(|outlet| outlet.name() == name) {
        Some(outlet) if outlet.dtype().tensor_type() == Some(wanted) => Ok(outlet),
        Some(outlet) => Err(format!("the graph's {kind} `{name}` is {}, and must hold {wanted}", outlet.dtype())),
        None => Err(format!("the graph has no {kind} `{name}` ({})", suggest(name, outlets.iter().map(Outlet::name)))),
    }
}

/// None if it is dynamic.
fn last_dimension(outlet: &Outlet) -> Option<usize> {
    usize::try_from(*outlet.dtype().tensor_shape()?.last()?).ok()
}

fn copy<T: Copy>(from: &[T], to: &mut [T]) -> Result<(), InferenceError> {
    if from.len() != to.len() {
        return Err(InferenceError(format!("{} numbers do not fit a tensor of {}", from.len(), to.len())));
    }
    to.copy_from_slice(from);
    Ok(())
}
