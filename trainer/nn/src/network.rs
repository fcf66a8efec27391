//! A network as a graph of layers, apart from its parameters' values.

use saccade_contract::PolicyCamera;

use crate::layer::{FrameGains, Layer};

/// A value in a [`Network`]. The default has no width: layers pass it on, and [`Network::concat`] leaves it out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node(pub(crate) Option<usize>);

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) layer: Layer,
    /// Earlier operations, by index.
    pub(crate) inputs: Vec<usize>,
    /// Whether the next operation is the only use of its value, which a back end may then fuse or overwrite.
    pub(crate) feeds_only_next: bool,
}

/// Its operations are in the order in which they run.
#[derive(Clone, Debug, Default)]
pub struct Network {
    pub(crate) operations: Vec<Operation>,
    pub(crate) outputs: Vec<Node>,
    inputs: usize,
}

impl Network {
    /// `build` declares the inputs, in the order in which [`Network::forward`] takes them, and gives the outputs.
    pub fn new<const OUTPUTS: usize>(build: impl FnOnce(&mut Self) -> [Node; OUTPUTS]) -> Self {
        let mut network = Self::default();
        network.outputs = build(&mut network).into();
        for output in network.outputs.iter().filter_map(|output| output.0) {
            network.operations[output].feeds_only_next = false;
        }
        network
    }

    /// An input of `width` floats in each row.
    pub fn input(&mut self, width: usize) -> Node {
        self.inputs += 1;
        if width == 0 { Node::default() } else { self.push(Layer::Input { index: self.inputs - 1, width }, Vec::new()) }
    }

    /// An input of one camera's stack of frames in each row.
    pub fn images(&mut self, camera: &PolicyCamera, gains: FrameGains) -> Node {
        self.inputs += 1;
        let (index, frames, shape) = (self.inputs - 1, camera.frames, camera.shape());
        self.push(Layer::Images { index, frames, shape, gains }, Vec::new())
    }

    /// Applies `layers` in order.
    pub fn apply(&mut self, layers: &[Layer], input: Node) -> Node {
        let Some(first) = input.0 else { return input };
        let mut values = vec![first];
        for (index, &layer) in layers.iter().enumerate() {
            let skipped = if let Layer::Residual(back) = layer { Some(values[index - back]) } else { None };
            values.extend(self.push(layer, [values[index]].into_iter().chain(skipped).collect()).0);
        }
        Node(values.pop())
    }

    /// Joins vectors end to end.
    pub fn concat(&mut self, parts: &[Node]) -> Node {
        let mut inputs: Vec<usize> = parts.iter().filter_map(|part| part.0).collect();
        if inputs.len() > 1 { self.push(Layer::Concat, inputs) } else { Node(inputs.pop()) }
    }

    /// σ(`logits`) × `open` + (1 − σ(`logits`)) × `closed` for each element, as in a GRU. A default `closed` is zeros.
    pub fn gate(&mut self, logits: Node, open: Node, closed: Node) -> Node {
        self.push(Layer::Gate, [logits, open, closed].iter().filter_map(|node| node.0).collect())
    }

    fn push(&mut self, layer: Layer, inputs: Vec<usize>) -> Node {
        for &input in &inputs {
            let is_once = inputs.iter().filter(|&&other| other == input).count() == 1;
            self.operations[input].feeds_only_next = is_once && input + 1 == self.operations.len();
        }
        self.operations.push(Operation { layer, inputs, feeds_only_next: false });
        Node(Some(self.operations.len() - 1))
    }
}
