//! Puts nodes before and after a foreign graph, so that it takes and gives tensors as saccade's own graphs do.
//!
//! Only operators that have kept their form since opset 8 are used, as the model's opset stays what it is.

use prost::Message;
use saccade_contract::onnx::{Attribute, FLOAT, Graph, INT64, Node, Tensor, UINT8, ValueInfo};
use saccade_contract::{Contract, PolicyCamera, Tensors};

use super::roles::{Port, Roles};
use crate::protobuf::{self, Field};

/// `ModelProto.graph`, and then `GraphProto.input` and `GraphProto.output`.
const GRAPH: usize = 7;
const INPUT: usize = 11;
const OUTPUT: usize = 12;

/// The model with its adapter, if it needs one. `contract` is given its names. Each image has its range in `ranges`.
pub(super) fn adapted(
    model: &[u8],
    roles: &Roles,
    ranges: &[[f64; 2]],
    contract: &mut Contract,
) -> Result<Vec<u8>, String> {
    let rows = check_sizes(roles, contract)?;
    let is_row =
        |port: &Port, len| port.element == FLOAT && port.axes.len() <= 2 && port.shape(&[len]).last() == Some(&len);
    let is_own_image = |(port, camera): (&Port, &PolicyCamera)| {
        let shape = camera.input_shape();
        port.element == UINT8 && port.shape(&shape) == [&[1], &shape[..]].concat()
    };
    if rows == 1
        && contract.n_action_steps.is_none()
        && roles.recurrent.is_empty()
        && roles.state.iter().all(|state| is_row(state, contract.state_len()))
        && is_row(&roles.action, contract.action_len())
        && roles.images.iter().zip(&contract.cameras).all(is_own_image)
    {
        let images = contract.cameras.iter().zip(&roles.images);
        contract.hidden_size = 0;
        contract.tensors = Tensors {
            state: roles.state.as_ref().map(|state| state.name.clone()),
            action: Some(roles.action.name.clone()),
            images: images.map(|(camera, port)| (camera.name.clone(), port.name.clone())).collect(),
            ..Tensors::default()
        };
        return Ok(model.to_vec());
    }

    let (mut adapter, mut names) = (Adapter::default(), Tensors::default());
    if let Some(port) = &roles.state {
        let state = adapter.input("state", FLOAT, &[contract.state_len()]);
        adapter.feed(&state, contract.state_len(), port, &port.shape(&[contract.state_len()]));
        names.state = Some(state);
    }
    for ((camera, port), &range) in contract.cameras.iter().zip(&roles.images).zip(ranges) {
        names.images.insert(camera.name.clone(), adapter.feed_image(camera, port, range));
    }
    contract.hidden_size = roles.recurrent.iter().map(|[input, _]| input.len()).sum();
    // Before the indices into it are written out.
    contract.check()?;
    let hidden = (contract.hidden_size > 0).then(|| adapter.input("hidden", FLOAT, &[contract.hidden_size]));
    if let Some(hidden) = &hidden {
        let mut start = 0;
        for [port, _] in &roles.recurrent {
            let part = adapter.gather(hidden, start..start + port.len());
            adapter.feed(&part, port.len(), port, &port.shape(&[]));
            start += port.len();
        }
    }
    let before = Graph { node: std::mem::take(&mut adapter.graph.node), ..Graph::default() };

    let actions = adapter.flat_floats(&roles.action);
    let action = adapter.gather(&actions, 0..contract.chunk_len());
    names.action = Some(adapter.output("action", &action, contract.chunk_len()));
    if let Some(hidden) = hidden {
        let parts: Vec<_> = roles.recurrent.iter().map(|[_, port]| adapter.flat_floats(port)).collect();
        let joined = adapter.node("Concat", &Vec::from_iter(&parts), vec![Attribute::int("axis", 0)]);
        names.recurrent.insert(hidden, adapter.output("next_hidden", &joined, contract.hidden_size));
    }
    contract.tensors = names;
    spliced(model, &before, &adapter).map_err(str::to_owned)
}

/// Gives the number of rows in the graph's batch.
fn check_sizes(roles: &Roles, contract: &Contract) -> Result<usize, String> {
    let width = |port: &Port| port.shape(&[]).last().copied().unwrap_or(1);
    let mut batches = Vec::new();
    if let Some(port @ Port { name, .. }) = &roles.state {
        let wrong = || format!("the graph's input `{name}` takes {}", contract.explain_width(width(port)));
        batches.push(port.rows_of(contract.state_len()).ok_or_else(wrong)?);
    }
    for (port, camera) in roles.images.iter().zip(&contract.cameras) {
        batches
            .extend(port.image_layout(camera).map(|(_, shape)| shape.iter().product::<usize>() / camera.input_len()));
    }
    let (action @ Port { name, .. }, joints) = (&roles.action, contract.action_len());
    let wrong =
        || format!("the graph's output `{name}` has {} numbers, and the contract {joints} joints", width(action));
    let rows = action.rows_of(joints).ok_or_else(wrong)?;
    // Rows of a batch can be copies of one another. A history or a chunk of actions cannot.
    let is_dynamic = action.axes.iter().rev().skip(1).any(Option::is_none);
    let given = batches.iter().copied().max().unwrap_or(1);
    if let Some(steps) = contract.n_action_steps {
        if rows / given < steps {
            return Err(format!("n_action_steps is {steps}, and `{name}` holds chunks of {} actions", rows / given));
        }
    } else if let Some(given) = batches.iter().find(|&&given| given != rows && !is_dynamic) {
        return Err(format!(
            "the graph takes {given} rows of observations, and `{name}` has {rows} rows of actions; for an action \
             chunk, give `n_action_steps`"
        ));
    }
    if let Some([input, output]) = roles.recurrent.iter().find(|[input, output]| input.len() != output.len()) {
        return Err(format!("the graph's output `{}` is not the size of its input `{}`", output.name, input.name));
    }
    Ok(batches.into_iter().fold(rows, usize::max))
}

#[derive(Default)]
struct Adapter {
    graph: Graph,
    /// The foreign inputs that it computes.
    fed: Vec<String>,
    values: usize,
}

impl Adapter {
    fn named_node(&mut self, output: String, operator: &str, inputs: &[&String], attribute: Vec<Attribute>) -> String {
        let input = inputs.iter().map(|&name| name.clone()).collect();
        self.graph.node.push(Node { input, output: vec![output.clone()], op_type: operator.to_owned(), attribute });
        output
    }

    fn node(&mut self, operator: &str, inputs: &[&String], attribute: Vec<Attribute>) -> String {
        self.values += 1;
        self.named_node(format!("saccade_{}", self.values), operator, inputs, attribute)
    }

    /// A node whose second input is a constant.
    fn with(&mut self, operator: &str, input: &String, constant: Tensor) -> String {
        let constant = self.node("Constant", &[], vec![Attribute::tensor("value", constant)]);
        self.node(operator, &[input, &constant], vec![])
    }

    fn reshape(&mut self, input: &String, shape: &[usize]) -> String {
        self.with("Reshape", input, integers(shape.iter().map(|&side| side as i64)))
    }

    fn gather(&mut self, input: &String, elements: std::ops::Range<usize>) -> String {
        self.with("Gather", input, integers(elements.map(|index| index as i64)))
    }

    fn floats(&mut self, input: &String) -> String {
        self.node("Cast", &[input], vec![Attribute::int("to", FLOAT.into())])
    }

    fn flat_floats(&mut self, port: &Port) -> String {
        let floats = self.floats(&port.name);
        self.with("Reshape", &floats, integers([-1]))
    }

    fn input(&mut self, name: &str, element: i32, shape: &[usize]) -> String {
        let name = format!("saccade_{name}");
        self.graph.input.push(ValueInfo::fixed(&name, element, shape));
        name
    }

    fn output(&mut self, name: &str, value: &String, len: usize) -> String {
        let name = format!("saccade_{name}");
        self.graph.output.push(ValueInfo::fixed(&name, FLOAT, &[len]));
        self.named_node(name, "Identity", &[value], vec![])
    }

    /// Gives `port` the `len` floats of `value`, in every row of its batch.
    fn feed(&mut self, value: &String, len: usize, port: &Port, shape: &[usize]) {
        let (row, rows) = (self.reshape(value, &[1, len]), shape.iter().product::<usize>() / len.max(1));
        let batch = self.with("Expand", &row, integers([rows as i64, len as i64]));
        let shaped = self.reshape(&batch, shape);
        let to = vec![Attribute::int("to", port.element.into())];
        let fed = self.named_node(port.name.clone(), "Cast", &[&shaped], to);
        self.fed.push(fed);
    }

    fn feed_image(&mut self, camera: &PolicyCamera, port: &Port, [black, white]: [f64; 2]) -> String {
        let (order, shape) = port.image_layout(camera).expect("it was chosen for its layout");
        let input = self.input(&camera.input_name(), UINT8, &camera.input_shape());
        let floats = self.floats(&input);
        let frames = self.reshape(&floats, &[&[camera.frames], &camera.shape()[..]].concat());
        let ordered = self.node("Transpose", &[&frames], vec![Attribute::ints("perm", &order.map(|axis| axis as i64))]);
        let scaled = self.with("Div", &ordered, scalar(255.0 / (white - black)));
        let shifted = self.with("Add", &scaled, scalar(black));
        self.feed(&shifted, camera.input_len(), port, &shape);
        input
    }
}

fn integers(values: impl IntoIterator<Item = i64>) -> Tensor {
    let int64_data: Vec<_> = values.into_iter().collect();
    Tensor { dims: vec![int64_data.len() as i64], data_type: INT64, int64_data, ..Tensor::default() }
}

fn scalar(value: f64) -> Tensor {
    Tensor { data_type: FLOAT, float_data: vec![value as f32], ..Tensor::default() }
}

/// The nodes of `before`, the model's graph without its own inputs and outputs, and then the adapter's graph.
fn spliced(model: &[u8], before: &Graph, adapter: &Adapter) -> Result<Vec<u8>, &'static str> {
    let is_fed = |info: &[u8]| ValueInfo::decode(info).is_ok_and(|info| adapter.fed.contains(&info.name));
    let (mut rest, mut graph) = (Vec::new(), before.encode_to_vec());
    for field in protobuf::fields(model) {
        let field = field?;
        if field.number != GRAPH {
            rest.extend(field.encoded);
            continue;
        }
        for part in protobuf::fields(field.contents) {
            let Field { number, contents, encoded } = part?;
            if number != OUTPUT && !(number == INPUT && is_fed(contents)) {
                graph.extend(encoded);
            }
        }
    }
    graph.extend(adapter.graph.encode_to_vec());
    protobuf::push_field(&mut rest, GRAPH, &graph);
    Ok(rest)
}
