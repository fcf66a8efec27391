//! Works out which of a foreign graph's tensors is the state, each image, the action and the hidden state.

use std::collections::HashSet;

use saccade_contract::onnx::{FLOAT, Graph, Tensor, ValueInfo};
use saccade_contract::{Contract, PolicyCamera};
use saccade_support::document::suggest;

/// ONNX's operators that draw random numbers.
const RANDOM: [&str; 6] =
    ["Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"];
/// Words that tell a hidden state's input from its output, as in `h_in` and `h_out`.
const DIRECTIONS: [&str; 10] = ["in", "out", "input", "output", "next", "new", "prev", "last", "0", "n"];
const MAX_ELEMENTS: usize = 1 << 26;

/// One of a graph's inputs or outputs.
#[derive(Clone)]
pub(super) struct Port {
    pub(super) name: String,
    pub(super) element: i32,
    /// None for a dynamic axis.
    pub(super) axes: Vec<Option<usize>>,
}

impl Port {
    /// Its shape, with the dynamic axes among the last ones taken from `row`, and any others as 1.
    pub(super) fn shape(&self, row: &[usize]) -> Vec<usize> {
        let fallbacks = row.iter().rev().copied().chain(std::iter::repeat(1));
        let reversed: Vec<_> = self.axes.iter().rev().zip(fallbacks).map(|(own, other)| own.unwrap_or(other)).collect();
        reversed.into_iter().rev().collect()
    }

    pub(super) fn len(&self) -> usize {
        self.shape(&[]).iter().product()
    }

    /// How many rows of `len` numbers it holds, if its last axes make up one.
    pub(super) fn rows_of(&self, len: usize) -> Option<usize> {
        let shape = self.shape(&[len]);
        let split = (0..=shape.len()).find(|&at| shape[at..].iter().product::<usize>() == len)?;
        Some(shape[..split].iter().product())
    }

    /// The axes of a camera's frames, rows, columns and channels in this input's order, and this input's shape.
    pub(super) fn image_layout(&self, camera: &PolicyCamera) -> Option<([usize; 4], Vec<usize>)> {
        let (frames, [rows, columns, channels]) = (camera.frames, camera.shape());
        let layouts = [
            ([0, 3, 1, 2], vec![frames, channels, rows, columns]),
            ([0, 1, 2, 3], vec![frames, rows, columns, channels]),
            ([0, 3, 1, 2], vec![frames * channels, rows, columns]),
            ([1, 2, 0, 3], vec![rows, columns, frames * channels]),
        ];
        let grey = (frames * channels == 1).then(|| ([0, 1, 2, 3], vec![rows, columns]));
        layouts.into_iter().chain(grey).find_map(|(order, row)| {
            let shape = self.shape(&row);
            shape.ends_with(&row).then_some((order, shape))
        })
    }
}

pub(super) struct Roles {
    /// None for a policy that sees only images.
    pub(super) state: Option<Port>,
    /// One for each camera.
    pub(super) images: Vec<Port>,
    pub(super) action: Port,
    /// Each input, with the output that it is given at the next step.
    pub(super) recurrent: Vec<[Port; 2]>,
}

impl Roles {
    /// What the contract's `tensors` names, and otherwise the first tensor of a fitting shape.
    pub(super) fn find(graph: &Graph, contract: &Contract) -> Result<Self, String> {
        let names = &contract.tensors;
        // Older exporters list the weights among the inputs.
        let weights: HashSet<_> = graph.initializer.iter().map(|weights| &weights.name).collect();
        let mut inputs = Ports::new("input", graph.input.iter().filter(|input| !weights.contains(&input.name)))?;
        let mut outputs = Ports::new("output", graph.output.iter())?;
        let cameras = || contract.cameras.iter().map(|camera| &camera.name);
        if let Some(name) = names.images.keys().find(|name| cameras().all(|camera| camera != *name)) {
            return Err(format!("`tensors.images` has `{name}`, which is no camera ({})", suggest(name, cameras())));
        }

        let mut recurrent = Vec::new();
        for (input, output) in &names.recurrent {
            recurrent.push([inputs.take_named(input)?, outputs.take_named(output)?]);
        }
        let named_state = names.state.as_ref().map(|name| inputs.take_named(name)).transpose()?;
        let mut named_images = Vec::new();
        for camera in &contract.cameras {
            let usual = [camera.input_name(), camera.name.clone()];
            named_images.push(match names.images.get(&camera.name) {
                Some(name) => Some(inputs.take_named(name)?),
                None => inputs.take(|input| usual.contains(&input.name)),
            });
        }
        let image = |(camera, named): (&PolicyCamera, Option<Port>)| {
            let fits = |input: &Port| input.image_layout(camera).is_some();
            named.or_else(|| inputs.take(fits)).filter(fits).ok_or_else(|| {
                let (name, frames, [rows, columns, channels]) = (&camera.name, camera.frames, camera.shape());
                let planes = frames * channels;
                format!("no input of the graph takes the {columns}×{rows} image of `{name}`, in {planes} channels")
            })
        };
        let images = contract.cameras.iter().zip(named_images).map(image).collect::<Result<_, _>>()?;

        let (state_len, action_len) = (contract.state_len(), contract.action_len());
        let state = match named_state {
            None if state_len > 0 => Some(inputs.take_row(state_len).ok_or("the graph has no input for the terms")?),
            named => named,
        };
        let action = match &names.action {
            Some(name) => outputs.take_named(name)?,
            None => outputs.take_row(action_len).ok_or("the graph has no output")?,
        };
        // By name first, as an LSTM's two states have one shape.
        for by_name in [true, false] {
            inputs.left.retain(|input| {
                let is_its = |output: &Port| {
                    output.shape(&[]) == input.shape(&[]) && (!by_name || stem(&output.name) == stem(&input.name))
                };
                outputs.take(is_its).map(|output| recurrent.push([input.clone(), output])).is_none()
            });
        }
        if let Some(Port { name, .. }) = inputs.left.first() {
            return Err(format!(
                "the graph has the input `{name}`, which the contract does not feed; if it is a hidden state, give it \
                 its output in `tensors.recurrent`"
            ));
        }
        Ok(Self { state, images, action, recurrent })
    }
}

/// Those that have no role yet.
struct Ports {
    kind: &'static str,
    left: Vec<Port>,
}

impl Ports {
    fn new<'a>(kind: &'static str, all: impl Iterator<Item = &'a ValueInfo>) -> Result<Self, String> {
        let port = |info: &ValueInfo| {
            let (name, (element, axes)) = (info.name.clone(), info.tensor()?);
            let len = axes.iter().flatten().try_fold(1_usize, |len, &axis| len.checked_mul(axis));
            let is_small = axes.len() <= 8 && len.is_some_and(|len| len <= MAX_ELEMENTS);
            Some(is_small.then_some(Port { name, element, axes }))
        };
        let too_large = || format!("an {kind} of the graph has over 8 axes or {MAX_ELEMENTS} numbers");
        Ok(Self { kind, left: all.filter_map(port).collect::<Option<_>>().ok_or_else(too_large)? })
    }

    fn take(&mut self, is_it: impl Fn(&Port) -> bool) -> Option<Port> {
        self.left.iter().position(is_it).map(|index| self.left.remove(index))
    }

    fn take_named(&mut self, name: &str) -> Result<Port, String> {
        self.take(|port| port.name == name).ok_or_else(|| {
            let nearest = suggest(name, self.left.iter().map(|port| &port.name));
            format!("the graph has no {} `{name}` ({nearest})", self.kind)
        })
    }

    /// The first that holds rows of `len` numbers, or else the very first, for the caller to say what is wrong with it.
    fn take_row(&mut self, len: usize) -> Option<Port> {
        self.take(|port| port.rows_of(len).is_some()).or_else(|| self.take(|_| true))
    }
}

/// `h` for each of `h_in`, `next_h`, `h0` and `hn`.
fn stem(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !DIRECTIONS.contains(word));
    words.map(|word| word.strip_suffix(['0', 'n']).unwrap_or(word)).collect()
}

/// The values that depend on a random draw. Nodes are in topological order.
pub(super) fn random_values(graph: &Graph) -> HashSet<&String> {
    let mut random = HashSet::new();
    for node in &graph.node {
        if RANDOM.contains(&node.op_type.as_str()) || node.input.iter().any(|input| random.contains(input)) {
            random.extend(node.output.iter().filter(|output| !output.is_empty()));
        }
    }
    random
}

/// Whether the graph itself divides an input by 255, as Stable-Baselines3's image policies do.
pub(super) fn divides_by_255(graph: &Graph, input: &String) -> bool {
    let constant = |name: &String| {
        let of_node = || graph.node.iter().find(|node| node.output.contains(name))?.attribute.first()?.t.as_ref();
        let Tensor { data_type, float_data, raw_data, .. } =
            graph.initializer.iter().find(|weights| &weights.name == name).or_else(of_node)?;
        let raw = || raw_data.as_slice().try_into().ok().map(f32::from_le_bytes);
        float_data.first().copied().or_else(raw).filter(|_| *data_type == FLOAT)
    };
    let mut value = input;
    for node in &graph.node {
        let (true, Some(output)) = (node.input.first() == Some(value), node.output.first()) else { continue };
        let operand = || node.input.get(1).and_then(constant).unwrap_or(1.0);
        match node.op_type.as_str() {
            "Cast" | "Identity" | "Reshape" | "Transpose" | "Unsqueeze" => value = output,
            "Div" => return operand() == 255.0,
            "Mul" => return (operand() * 255.0 - 1.0).abs() < 1e-3,
            _ => {}
        }
    }
    false
}
