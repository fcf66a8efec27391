//! Writes a described network down as an ONNX graph.

use prost::Message;
use saccade_contract::{ACTION_OUTPUT, Contract, STATE_INPUT};

use super::Acts;
use super::proto::{self, Attribute, ValueInfo};
use crate::nn::{Graph, Layer, NORM_EPSILON, ParameterId, RENORM_EPSILON, Weights, to_vec};

const IR_VERSION: i64 = 8;
/// The first with LayerNormalization.
const OPSET: i64 = 17;

/// The encoded model, with no saccade metadata yet.
pub(super) fn model(actor: &impl Acts, weights: &Weights, contract: &Contract) -> Vec<u8> {
    let mut graph = proto::Graph { name: "policy".to_owned(), ..proto::Graph::default() };
    let images: Vec<String> = contract.cameras.iter().map(|camera| camera.input_name()).collect();
    for (name, camera) in images.iter().zip(&contract.cameras) {
        graph.input.push(ValueInfo::batch_of(name, proto::UINT8, &camera.input_shape()));
    }
    if contract.state_len() > 0 {
        graph.input.push(ValueInfo::batch_of(STATE_INPUT, proto::FLOAT, &[contract.state_len()]));
    }
    graph.output.push(ValueInfo::batch_of(ACTION_OUTPUT, proto::FLOAT, &[contract.action_len()]));

    let mut writer = Writer { graph, weights };
    let action = actor.act(&mut writer, &images, &STATE_INPUT.to_owned());
    let mut graph = writer.graph;
    graph
        .node
        .iter_mut()
        .filter(|node| node.output[0] == action)
        .for_each(|node| node.output[0] = ACTION_OUTPUT.to_owned());
    proto::Model {
        ir_version: IR_VERSION,
        producer_name: "saccade".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        graph: Some(graph),
        opset_import: vec![proto::OperatorSet { version: OPSET }],
    }
    .encode_to_vec()
}

struct Writer<'a> {
    graph: proto::Graph,
    weights: &'a Weights,
}

impl Writer<'_> {
    fn node(&mut self, operator: &str, inputs: &[&String], attribute: Vec<Attribute>) -> String {
        let output = format!("{}_{}", operator.to_lowercase(), self.graph.node.len());
        let input = inputs.iter().map(|&name| name.clone()).collect();
        self.graph.node.push(proto::Node {
            input,
            output: vec![output.clone()],
            op_type: operator.to_owned(),
            attribute,
        });
        output
    }

    /// A node whose further inputs are parameters.
    fn weighted(&mut self, operator: &str, input: &String, ids: &[ParameterId], attribute: Vec<Attribute>) -> String {
        let mut names = Vec::new();
        for &id in ids {
            let tensor = self.weights.get(id);
            names.push(self.initializer(self.weights.parameters[id].name.clone(), tensor.size(), to_vec(&tensor)));
        }
        self.node(operator, &[input].into_iter().chain(&names).collect::<Vec<_>>(), attribute)
    }

    fn scalar(&mut self, value: f64) -> String {
        self.initializer(format!("constant_{}", self.graph.initializer.len()), Vec::new(), vec![value as f32])
    }

    fn initializer(&mut self, name: String, dims: Vec<i64>, float_data: Vec<f32>) -> String {
        let tensor =
            proto::Tensor { dims, data_type: proto::FLOAT, float_data, int64_data: vec![], name: name.clone() };
        self.graph.initializer.push(tensor);
        name
    }

    /// Keeps the batch axis, and gives the rest this shape.
    fn reshape(&mut self, input: &String, shape: [usize; 3]) -> String {
        let name = format!("shape_{}", self.graph.initializer.len());
        let int64_data = [0].into_iter().chain(shape.map(|side| side as i64)).collect();
        let tensor = proto::Tensor {
            dims: vec![4],
            data_type: proto::INT64,
            float_data: vec![],
            int64_data,
            name: name.clone(),
        };
        self.graph.initializer.push(tensor);
        self.node("Reshape", &[input, &name], vec![])
    }
}

impl Graph for Writer<'_> {
    type Value = String;

    fn layer(&mut self, layer: Layer, input: &String) -> String {
        match layer {
            Layer::Pixels { frames, shape: [rows, columns, channels] } => {
                let planes = if frames > 1 {
                    let stack = self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 1, 4, 2, 3])]);
                    self.reshape(&stack, [frames * channels, rows, columns])
                } else {
                    self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 3, 1, 2])])
                };
                let floats = self.node("Cast", &[&planes], vec![Attribute::int("to", proto::FLOAT.into())]);
                let (scale, middle) = (self.scalar(1.0 / 255.0), self.scalar(0.5));
                let scaled = self.node("Mul", &[&floats, &scale], vec![]);
                self.node("Sub", &[&scaled, &middle], vec![])
            }
            Layer::Convolve { weight, bias, stride, padding } => {
                let geometry = vec![Attribute::ints("strides", &[stride; 2]), Attribute::ints("pads", &[padding; 4])];
                self.weighted("Conv", input, &[weight, bias], geometry)
            }
            Layer::Flatten => {
                let channels_last = self.node("Transpose", &[input], vec![Attribute::ints("perm", &[0, 2, 3, 1])]);
                self.node("Flatten", &[&channels_last], vec![])
            }
            Layer::Standardise(by) => {
                let centred = self.weighted("Sub", input, &[by.mean], vec![]);
                self.weighted("Mul", &centred, &[by.scale], vec![])
            }
            Layer::Linear { weight, bias } => {
                self.weighted("Gemm", input, &[weight, bias], vec![Attribute::int("transB", 1)])
            }
            Layer::Norm { weight, bias } => self.weighted(
                "LayerNormalization",
                input,
                &[weight, bias],
                vec![Attribute::float("epsilon", NORM_EPSILON)],
            ),
            Layer::Renorm(by) => {
                let epsilon = vec![Attribute::float("epsilon", RENORM_EPSILON)];
                self.weighted("BatchNormalization", input, &[by.weight, by.bias, by.mean, by.variance], epsilon)
            }
            // Its slope is 0.01 by default, here and in libtorch.
            Layer::LeakyRelu => self.node("LeakyRelu", &[input], vec![]),
            // ONNX has it as one operator only from opset 20.
            Layer::Gelu => {
                let [root, half] = [std::f64::consts::FRAC_1_SQRT_2, 0.5].map(|value| self.scalar(value));
                let (scaled, halved) =
                    (self.node("Mul", &[input, &root], vec![]), self.node("Mul", &[input, &half], vec![]));
                let share = self.node("Erf", &[&scaled], vec![]);
                let change = self.node("Mul", &[&halved, &share], vec![]);
                self.add(&halved, &change)
            }
            Layer::Choose => {
                let place = self.node("ArgMax", &[input], vec![Attribute::int("axis", 1)]);
                self.node("Cast", &[&place], vec![Attribute::int("to", proto::FLOAT.into())])
            }
            Layer::Relu => self.node("Relu", &[input], vec![]),
            Layer::Elu => self.node("Elu", &[input], vec![]),
            Layer::Tanh => self.node("Tanh", &[input], vec![]),
            Layer::Clamp(limit) => {
                let (low, high) = (self.scalar(-limit), self.scalar(limit));
                self.node("Clip", &[input, &low, &high], vec![])
            }
        }
    }

    fn concat(&mut self, parts: &[&String]) -> String {
        self.node("Concat", parts, vec![Attribute::int("axis", 1)])
    }

    fn add(&mut self, first: &String, second: &String) -> String {
        self.node("Add", &[first, second], vec![])
    }

    fn same(value: &String) -> String {
        value.clone()
    }
}
