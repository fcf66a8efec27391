//! What every back end must do.

mod sizes;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Intrinsics, PolicyCamera, Pose};

use super::{BACKENDS, Backend, Input, Mode, Pass, Torch};
use crate::device::Device;
use crate::layer::{BatchRenorm, FrameGains, Layer};
use crate::network::{Network, Node};
use crate::parameters::{Gradient, Parameters};
use crate::shards::mean_gradient;
use crate::specs::{Init, ParamSpecs};

const ROWS: usize = 5;
/// Of a case's first input, its second and its images.
const WIDTHS: [usize; 3] = [2, 1, 2 * 4 * 4 * 3];

struct Case {
    name: String,
    network: Network,
    parameters: Parameters,
}

/// A case for most layers, between two linear ones, alone and in an ensemble of three. One more has images, and one gates.
fn cases() -> Vec<Case> {
    type Middle = fn(&mut dyn FnMut() -> usize) -> Vec<Layer>;
    let middles: [Middle; 9] = [
        |_| vec![Layer::Relu],
        |_| vec![Layer::Clamp(-0.5, 0.7)],
        |_| vec![Layer::LeakyRelu, Layer::Elu],
        |_| vec![Layer::Gelu, Layer::Tanh, Layer::Residual(2)],
        |_| vec![Layer::LogSoftmax],
        |_| vec![Layer::Dropout(0.3)],
        |vector| vec![Layer::LayerNorm { weight: vector(), bias: vector() }],
        |vector| vec![Layer::Standardise { mean: vector(), scale: vector() }],
        |_| vec![Layer::Tanh],
    ];
    let case = |middle: Middle, members: &[usize], has_images: bool| {
        let mut specs = ParamSpecs::default();
        let mut add = |shape: &[usize]| specs.add("x", shape, Init::Uniform(1.0));
        let row = |width: usize| if let [count] = *members { vec![count, 1, width] } else { vec![width] };
        let matrix =
            |from: usize, to: usize| if let [count] = *members { vec![count, from, to] } else { vec![to, from] };
        let encoder = has_images.then(|| {
            let conv = Layer::Conv2d { weight: add(&[1, 6, 3, 3]), bias: add(&[1]), stride: 2, padding: 1 };
            [conv, Layer::Relu, Layer::Flatten]
        });
        let mut trunk = Vec::from_iter(members.iter().map(|&count| Layer::Ensemble(count)));
        trunk.push(Layer::Linear { weight: add(&matrix(if has_images { 7 } else { 3 }, 4)), bias: add(&row(4)) });
        trunk.extend(middle(&mut || add(&row(4))));
        let heads = [2, 1].map(|width| Layer::Linear { weight: add(&matrix(4, width)), bias: add(&row(width)) });
        let network = Network::new(|network| {
            let mut parts = vec![network.input(WIDTHS[0]), network.input(WIDTHS[1])];
            if let Some(encoder) = encoder {
                let mut camera = PolicyCamera::new("front", Intrinsics::pinhole(4, 4, 1.0), Pose::IDENTITY);
                camera.frames = 2;
                let images = network.images(&camera, FrameGains::default());
                parts.push(network.apply(&encoder, images));
            }
            let joined = network.concat(&parts);
            let hidden = network.apply(&trunk, joined);
            heads.map(|head| network.apply(&[head], hidden))
        });
        Case { name: format!("{trunk:?}"), network, parameters: Parameters::new(specs, &mut Pcg32::seed_from_u64(1)) }
    };
    let vectors = middles.into_iter().flat_map(|middle| [case(middle, &[], false), case(middle, &[3], false)]);
    vectors.chain([case(middles[8], &[], true), gated()]).collect()
}

/// With both kinds of gate, and a layer that is applied twice.
fn gated() -> Case {
    let mut specs = ParamSpecs::default();
    let [reset, update, head] = [2, 2, 1].map(|width| {
        let [weight, bias] = [&[width, 3][..], &[width]].map(|shape| specs.add("x", shape, Init::Uniform(1.0)));
        Layer::Linear { weight, bias }
    });
    let network = Network::new(|network| {
        let [hidden, input] = [0, 1].map(|index| network.input(WIDTHS[index]));
        let joined = network.concat(&[input, hidden]);
        let logits = [reset, update].map(|layer| network.apply(&[layer], joined));
        let kept = network.gate(logits[0], hidden, Node::default());
        let joined = network.concat(&[input, kept]);
        let candidate = network.apply(&[reset, Layer::Tanh], joined);
        let next = network.gate(logits[1], hidden, candidate);
        let joined = network.concat(&[input, kept]);
        [next, network.apply(&[head], joined)]
    });
    Case { name: "gates".to_owned(), network, parameters: Parameters::new(specs, &mut Pcg32::seed_from_u64(1)) }
}

fn for_each_case(check: impl Fn(&dyn Backend, Case)) {
    for backend in BACKENDS {
        for case in cases() {
            assert!(backend.supports(&case.network, Device::CPU), "{}", case.name);
            check(backend, case);
        }
    }
}

fn inputs(rows: &[usize]) -> Vec<Input> {
    let table = |input: usize| {
        let rngs = rows.iter().map(move |row| Pcg32::seed_from_u64((3 * row + input) as u64));
        rngs.flat_map(move |mut rng| (0..WIDTHS[input]).map(move |_| rng.random_range(-1.0..1.0_f32)))
    };
    let bytes = table(2).map(|value| (128.0 + 127.0 * value) as u8);
    vec![Input::Floats(table(0).collect()), Input::Floats(table(1).collect()), Input::Images(bytes.collect())]
}

/// A loss that weighs each output differently, and its gradient for the parameters from `first` on and for input 0.
fn differentiate(backend: &dyn Backend, case: &Case, inputs: Vec<Input>, first: usize) -> (f64, [Vec<f32>; 2]) {
    let (trained, mut rng) = (first..case.parameters.specs().len(), Pcg32::seed_from_u64(0));
    let mut gradient = Gradient::zeros(&case.parameters, &trained);
    let mode = Mode { input_gradient: Some(0), dropout: Some(&mut rng), ..Mode::training(&gradient) };
    let pass = backend.forward(&case.network, &case.parameters, inputs, mode);
    let weights = [0, 1].map(|output| Vec::from_iter((0..pass.outputs[output].len()).map(|at| (at as f32).cos())));
    let loss =
        pass.outputs.concat().iter().zip(weights.concat()).map(|(output, weight)| f64::from(output * weight)).sum();
    let grad_input = pass.backward(&[&weights[0], &weights[1]], &mut gradient);
    (loss, [gradient.values, grad_input])
}

fn all_inputs() -> Vec<Input> {
    inputs(&Vec::from_iter(0..ROWS))
}

#[track_caller]
fn assert_close(got: &[f32], wanted: &[f32], tolerance: f32, name: &str) {
    let is_close = |(got, wanted): (&f32, &f32)| (got - wanted).abs() <= tolerance * (1.0 + wanted.abs());
    assert_eq!(got.len(), wanted.len(), "{name}");
    assert_eq!(got.iter().zip(wanted).enumerate().find(|&(_, pair)| !is_close(pair)), None, "{name}");
}

#[test]
fn gradients_match_finite_differences() {
    const STEP: f32 = 5e-4;
    for_each_case(|backend, mut case| {
        let [for_parameters, for_input] = differentiate(backend, &case, all_inputs(), 0).1;
        let mut slope = |index: usize| {
            let [below, above] = [-STEP, STEP].map(|step| {
                let (mut inputs, before) = (all_inputs(), case.parameters.clone());
                let Input::Floats(input) = &mut inputs[0] else { unreachable!() };
                *case.parameters.iter_mut().chain(input).nth(index).unwrap() += step;
                let loss = differentiate(backend, &case, inputs, 0).0;
                case.parameters = before;
                loss
            });
            (above - below) as f32 / (2.0 * STEP)
        };
        let slopes = Vec::from_iter((0..for_parameters.len() + ROWS * WIDTHS[0]).map(&mut slope));
        assert_close(&[for_parameters, for_input].concat(), &slopes, 2e-2, &case.name);
    });
}

#[test]
fn it_agrees_with_libtorch_whichever_parameters_are_trained() {
    for_each_case(|backend, case| {
        let (loss, [for_parameters, for_input]) = differentiate(&Torch, &case, all_inputs(), 0);
        let (got_loss, [got, got_for_input]) = differentiate(backend, &case, all_inputs(), 2);
        let wanted = [&[loss as f32], &for_parameters[for_parameters.len() - got.len()..], &for_input].concat();
        assert_close(&[vec![got_loss as f32], got, got_for_input].concat(), &wanted, 1e-5, &case.name);
    });
}

#[test]
fn in_inference_a_row_and_a_member_do_not_depend_on_the_others() {
    for_each_case(|backend, Case { name, network, parameters }| {
        let second_head = |inputs, mode| backend.forward(&network, &parameters, inputs, mode).outputs.remove(1);
        let whole = second_head(all_inputs(), Mode::default());
        let part = second_head(inputs(&[3]), Mode { members: Some(&[2, 0]), ..Mode::default() });
        let wanted = if whole.len() == ROWS { vec![whole[3]] } else { vec![whole[2 * ROWS + 3], whole[3]] };
        assert_close(&part, &wanted, 1e-5, &name);
    });
}

#[test]
fn an_input_that_is_not_finite_reaches_the_outputs() {
    for_each_case(|backend, Case { name, network, parameters }| {
        let mut inputs = inputs(&[0]);
        inputs[1] = Input::Floats(vec![f32::NAN]);
        let outputs = backend.forward(&network, &parameters, inputs, Mode::default()).outputs;
        assert!(outputs.concat().iter().all(|output| output.is_nan()), "{name}");
    });
}

#[test]
fn uneven_shards_give_the_gradient_of_the_whole_batch() {
    for_each_case(|backend, Case { name, network, parameters }| {
        let [whole, sharded] = [10, 3].map(|shard| {
            let (trained, rows) = (0..parameters.specs().len(), Vec::from_iter(0..10));
            let (gradient, losses) = mean_gradient(&parameters, &trained, &rows, shard, |rows, gradient| {
                let pass = backend.forward(&network, &parameters, inputs(rows), Mode::training(gradient));
                let output = pass.outputs[0].clone();
                pass.backward(&[&output, &[]], gradient);
                output.iter().map(|value| value * value / 2.0).sum::<f32>()
            });
            [vec![losses.iter().sum()], gradient.values].concat()
        });
        assert!(whole[0] > 0.1 && whole[1..].iter().any(|value| value.abs() > 0.1), "{name}");
        assert_close(&sharded, &whole, 1e-5, &name);
    });
}

/// Runs one layer on a column of numbers, in training, on each back end that has it.
fn for_each_pass(layer: Layer, parameters: &Parameters, input: &[f32], check: impl Fn(Pass)) {
    let network = Network::new(|network| {
        let input = network.input(1);
        [network.apply(&[layer], input)]
    });
    for backend in BACKENDS.into_iter().filter(|backend| backend.supports(&network, Device::CPU)) {
        let mode = Mode { dropout: Some(&mut Pcg32::seed_from_u64(0)), batch_statistics: true, ..Mode::default() };
        check(backend.forward(&network, parameters, vec![Input::Floats(input.to_vec())], mode));
    }
}

#[test]
fn dropout_zeroes_its_share_and_keeps_the_mean() {
    for_each_pass(Layer::Dropout(0.2), &Parameters::constant(&[], 0.0), &[1.0; 100_000], |pass| {
        let zeros = pass.outputs[0].iter().filter(|&&kept| kept == 0.0).count();
        assert!((19_500..20_500).contains(&zeros) && pass.outputs[0].iter().all(|kept| [0.0, 1.25].contains(kept)));
    });
}

#[test]
fn batch_renorm_is_batch_norm_until_warm_and_then_corrects_towards_the_running_statistics() {
    let mut parameters = Parameters::constant(&[("x", 1); 5], 0.0);
    parameters.copy_from_slice(&[1.0, 0.0, 0.0, 1.0, 0.0]);
    for (warmup_steps, [low, high]) in [(1, [-1.0, 1.0]), (0, [2.0, 8.0])] {
        let layer = BatchRenorm { weight: 0, bias: 1, running: [2, 3, 4], momentum: 0.99, warmup_steps };
        for_each_pass(Layer::BatchRenorm(layer), &parameters, &[0.0, 20.0], |mut pass| {
            pass.outputs.extend(pass.running_statistics.into_iter().map(|(_, values)| values));
            assert_close(&pass.outputs.concat(), &[low, high, 0.1, 1.99, 1.0], 1e-5, "renorm");
        });
    }
}

#[test]
fn arg_max_gives_the_first_of_the_greatest() {
    let network = Network::new(|network| {
        let input = network.input(3);
        [network.apply(&[Layer::ArgMax], input)]
    });
    for backend in BACKENDS {
        let (parameters, input) =
            (Parameters::constant(&[], 0.0), Input::Floats(vec![-3.0, -2.0, -1.0, 0.0, 5.0, 5.0]));
        assert_eq!(backend.forward(&network, &parameters, vec![input], Mode::default()).outputs, [[2.0, 1.0]]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_agrees_with_the_cpu_and_sees_changed_parameters() {
    let cuda = Device::cuda().unwrap();
    for (mut on_cpu, mut on_gpu) in cases().into_iter().zip(cases()) {
        on_gpu.parameters.set_device(cuda);
        for _ in 0..2 {
            let [wanted, got] = [&mut on_cpu, &mut on_gpu].map(|case| {
                case.parameters[0] += 0.5;
                differentiate(&Torch, case, all_inputs(), 0).1.concat()
            });
            assert_close(&got, &wanted, 1e-2, &on_cpu.name);
        }
    }
}
