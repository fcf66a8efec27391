//! Writes a network as an ONNX graph, and reads the weights of one back.

use std::collections::HashMap;
use std::ops::Range;

use prost::Message;
use saccade_contract::onnx::{self as proto, Attribute, Tensor, ValueInfo};
use saccade_contract::{ACTION_OUTPUT, Contract, ESTIMATE_OUTPUT, HIDDEN_INPUT, HIDDEN_OUTPUT, STATE_INPUT};

use crate::layer::{FrameGains, LAYER_NORM_EPSILON, Layer, RENORM_EPSILON};
use crate::network::{Network, Operation};
use crate::parameters::Parameters;
use crate::specs::ParamId;

const IR_VERSION: i64 = 8;
/// The first with LayerNormalization.
const OPSET: i64 = 17;

/// The encoded model, with no saccade metadata yet.
///
/// The network takes each of the contract's cameras, its state and any hidden state. Its last layer gives the action,
/// and its further outputs are the next hidden state and the state estimate.
pub fn model(network: &Network, parameters: &Parameters, contract: &Contract) -> Vec<u8> {
    let graph = proto::Graph { name: "policy".to_owned(), ..proto::Graph::default() };
    let (mut writer, mut values) = (Writer { graph, parameters, contract }, Vec::new());
    for Operation { layer, inputs, .. } in &network.operations {
        let output = writer.layer(*layer, &Vec::from_iter(inputs.iter().map(|&input| &values[input])));
        values.push(output);
    }
    let mut graph = writer.graph;
    graph.node.last_mut().expect("it has a layer").output = vec![ACTION_OUTPUT.to_owned()];
    graph.output.push(ValueInfo::batch_of(ACTION_OUTPUT, proto::FLOAT, &[contract.action_len()]));
    let others = [(HIDDEN_OUTPUT, contract.hidden_size), (ESTIMATE_OUTPUT, contract.estimate_len())];
    for (node, (name, width)) in network.outputs.iter().skip(1).zip(others) {
        let Some(value) = node.0 else { continue };
        let (input, output) = (vec![values[value].clone()], vec![name.to_owned()]);
        graph.node.push(proto::Node { input, output, op_type: "Identity".to_owned(), attribute: Vec::new() });
        graph.output.push(ValueInfo::batch_of(name, proto::FLOAT, &[width]));
    }
    proto::Model {
        ir_version: IR_VERSION,
        producer_name: "saccade".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        graph: Some(graph),
        opset_import: vec![proto::OperatorSet { version: OPSET }],
    }
    .encode_to_vec()
}

/// The shape and values of each float tensor that [`model`] would have written, by name.
pub fn weights(model: &[u8]) -> HashMap<String, (Vec<usize>, Vec<f32>)> {
    let tensors = proto::Model::decode(model).ok().and_then(|model| model.graph).map(|graph| graph.initializer);
    let whole = |Tensor { name, dims, float_data, .. }: Tensor| {
        let shape = Vec::from_iter(dims.iter().map(|&side| side as usize));
        let len = shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side))?;
        (len == float_data.len()).then_some((name, (shape, float_data)))
    };
    tensors.into_iter().flatten().filter_map(whole).collect()
}

struct Writer<'a> {
    graph: proto::Graph,
    parameters: &'a Parameters,
    contract: &'a Contract,
}

impl Writer<'_> {
    fn node(&mut self, operator: &str, inputs: &[&String], attribute: Vec<Attribute>) -> String {
        let output = format!("{}_{}", operator.to_lowercase(), self.graph.node.len());
        let input = inputs.iter().map(|&name| name.clone()).collect();
        let node = proto::Node { input, output: vec![output.clone()], op_type: operator.to_owned(), attribute };
        self.graph.node.push(node);
        output
    }

    /// A node whose further inputs are parameters.
    fn weighted(&mut self, operator: &str, input: &String, ids: &[ParamId], attribute: Vec<Attribute>) -> String {
        let mut names = Vec::new();
        for &id in ids {
            let spec = &self.parameters.specs()[id];
            let dims = spec.shape.iter().map(|&side| side as i64).collect();
            names.push(self.initializer(spec.name.clone(), dims, self.parameters.get(id).to_vec()));
        }
        self.node(operator, &[input].into_iter().chain(&names).collect::<Vec<_>>(), attribute)
    }

    fn scalar(&mut self, value: f64) -> String {
        self.initializer(self.constant_name(), Vec::new(), vec![value as f32])
    }

    fn initializer(&mut self, name: String, dims: Vec<i64>, float_data: Vec<f32>) -> String {
        let tensor = Tensor { dims, data_type: proto::FLOAT, float_data, name: name.clone(), ..Tensor::default() };
        // A layer may be applied twice.
        if self.graph.initializer.iter().all(|known| known.name != name) {
            self.graph.initializer.push(tensor);
        }
        name
    }

    /// Nodes' outputs are named after their operators, and none of those is `Constant`.
    fn constant_name(&self) -> String {
        format!("constant_{}", self.graph.initializer.len())
    }

    fn integers(&mut self, values: &[usize]) -> String {
        let name = self.constant_name();
        let (dims, int64_data) = (vec![values.len() as i64], values.iter().map(|&value| value as i64).collect());
        let tensor = Tensor { dims, data_type: proto::INT64, int64_data, name: name.clone(), ..Tensor::default() };
        self.graph.initializer.push(tensor);
        name
    }

    /// Keeps the batch axis, and gives the rest this shape.
    fn reshape(&mut self, input: &String, [planes, rows, columns]: [usize; 3]) -> String {
        let shape = self.integers(&[0, planes, rows, columns]);
        self.node("Reshape", &[input, &shape], vec![])
    }

    fn planes(&mut self, input: &String, planes: Range<usize>) -> String {
        let [start, end, axis] = [planes.start, planes.end, 1].map(|value| self.integers(&[value]));
        self.node("Slice", &[input, &start, &end, &axis], vec![])
    }

    /// From planes that hold the bytes' values.
    fn scale_frames(&mut self, mut planes: String, frames: usize, channels: usize, gains: FrameGains) -> String {
        let (older, all, mut differences) = ((frames - 1) * channels, frames * channels, None);
        if gains.difference > 0.0 && frames > 1 {
            let [before, after] = [0..older, channels..all].map(|range| self.planes(&planes, range));
            let (change, scale) = (self.node("Sub", &[&after, &before], vec![]), self.scalar(gains.difference / 255.0));
            differences = Some(self.node("Mul", &[&change, &scale], vec![]));
            planes = self.planes(&planes, older..all);
        }
        let (scale, middle) = (self.scalar(gains.image / 255.0), self.scalar(gains.image / 2.0));
        let scaled = self.node("Mul", &[&planes, &scale], vec![]);
        let centred = self.node("Sub", &[&scaled, &middle], vec![]);
        match differences {
            Some(differences) => self.node("Concat", &[&differences, &centred], vec![Attribute::int("axis", 1)]),
            None => centred,
        }
    }

    /// Gives the name of the layer's output.
    fn layer(&mut self, layer: Layer, inputs: &[&String]) -> String {
        let input = &inputs.first().map_or_else(String::new, ToString::to_string);
        match layer {
            Layer::Input { index, width } => {
                let name = if index > self.contract.cameras.len() { HIDDEN_INPUT } else { STATE_INPUT };
                self.graph.input.push(ValueInfo::batch_of(name, proto::FLOAT, &[width]));
                name.to_owned()
            }
            Layer::Images { index, frames, shape: [rows, columns, channels], gains } => {
                let camera = &self.contract.cameras[index];
                let input = &camera.input_name();
                self.graph.input.push(ValueInfo::batch_of(input, proto::UINT8, &camera.input_shape()));
                let planes = if frames > 1 {
                    let stack = self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 1, 4, 2, 3])]);
                    self.reshape(&stack, [frames * channels, rows, columns])
                } else {
                    self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 3, 1, 2])])
                };
                let floats = self.node("Cast", &[&planes], vec![Attribute::int("to", proto::FLOAT.into())]);
                self.scale_frames(floats, frames, channels, gains)
            }
            Layer::Concat => self.node("Concat", inputs, vec![Attribute::int("axis", 1)]),
            Layer::Gate => {
                let share = self.node("Sigmoid", &[input], vec![]);
                let Some(&closed) = inputs.get(2) else { return self.node("Mul", &[&share, inputs[1]], vec![]) };
                let difference = self.node("Sub", &inputs[1..], vec![]);
                let change = self.node("Mul", &[&share, &difference], vec![]);
                self.node("Add", &[closed, &change], vec![])
            }
            Layer::Residual(_) => self.node("Add", inputs, vec![]),
            Layer::Conv2d { weight, bias, stride, padding } => {
                let (stride, padding) = (stride as i64, padding as i64);
                let geometry = vec![Attribute::ints("strides", &[stride; 2]), Attribute::ints("pads", &[padding; 4])];
                self.weighted("Conv", input, &[weight, bias], geometry)
            }
            Layer::Flatten => {
                let channels_last = self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 2, 3, 1])]);
                self.node("Flatten", &[&channels_last], vec![])
            }
            Layer::Standardise { mean, scale } => {
                let centred = self.weighted("Sub", input, &[mean], vec![]);
                self.weighted("Mul", &centred, &[scale], vec![])
            }
            Layer::Linear { weight, bias } => {
                self.weighted("Gemm", input, &[weight, bias], vec![Attribute::int("transB", 1)])
            }
            Layer::LayerNorm { weight, bias } => {
                let epsilon = vec![Attribute::float("epsilon", LAYER_NORM_EPSILON)];
                self.weighted("LayerNormalization", input, &[weight, bias], epsilon)
            }
            Layer::BatchRenorm(by) => {
                let [mean, variance, _] = by.running;
                let epsilon = vec![Attribute::float("epsilon", RENORM_EPSILON)];
                self.weighted("BatchNormalization", input, &[by.weight, by.bias, mean, variance], epsilon)
            }
            // Its slope is 0.01 by default, here and in libtorch.
            Layer::LeakyRelu => self.node("LeakyRelu", &[input], vec![]),
            // ONNX has it as one operator only from opset 20.
            Layer::Gelu => {
                let [root, half] = [std::f64::consts::FRAC_1_SQRT_2, 0.5].map(|value| self.scalar(value));
                let (scaled, halved) =
                    (self.node("Mul", &[input, &root], vec![]), self.node("Mul", &[input, &half], vec![]));
                let erf = self.node("Erf", &[&scaled], vec![]);
                let change = self.node("Mul", &[&halved, &erf], vec![]);
                self.node("Add", &[&halved, &change], vec![])
            }
            Layer::ArgMax => {
                let index = self.node("ArgMax", &[input], vec![Attribute::int("axis", 1)]);
                self.node("Cast", &[&index], vec![Attribute::int("to", proto::FLOAT.into())])
            }
            Layer::Relu => self.node("Relu", &[input], vec![]),
            Layer::Elu => self.node("Elu", &[input], vec![]),
            Layer::Tanh => self.node("Tanh", &[input], vec![]),
            Layer::LogSoftmax => self.node("LogSoftmax", &[input], vec![]),
            Layer::Clamp(low, high) => {
                let (low, high) = (self.scalar(low), self.scalar(high));
                self.node("Clip", &[input, &low, &high], vec![])
            }
            Layer::Dropout(_) => input.clone(),
            Layer::Ensemble(_) => unreachable!("only critics are ensembles, and they are not exported"),
        }
    }
}
