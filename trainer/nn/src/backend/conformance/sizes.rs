//! The native back end against libtorch, at sizes that reach the kernels' tiles, blocks, bands and chunks.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Intrinsics, PolicyCamera, Pose};

use super::{Case, assert_close, differentiate};
use crate::backend::{Backend, Input, Mode, Native, Torch};
use crate::device::Device;
use crate::layer::{BatchRenorm, FrameGains, Layer};
use crate::network::Network;
use crate::parameters::{Gradient, Parameters};
use crate::specs::{Init, ParamSpecs};

const ROWS: usize = 19;
const STATE_LEN: usize = 5;

/// Two heads on a state and a camera. Each convolution is its channels, kernel, stride and padding.
fn with_camera([rows, columns, channels, frames]: [usize; 4], convolutions: &[[usize; 4]], difference: f64) -> Case {
    let mut camera = PolicyCamera::new("front", Intrinsics::pinhole(columns as _, rows as _, 1.0), Pose::IDENTITY);
    (camera.frames, camera.max_depth) = (frames, (channels == 1).then_some(1.0));
    let (mut specs, mut encoder, mut shape) = (ParamSpecs::default(), Vec::new(), [rows, columns, channels * frames]);
    let mut add = |shape: &[usize]| {
        let limit = (shape[1..].iter().product::<usize>() as f64).sqrt().recip();
        [specs.add("weight", shape, Init::Uniform(limit)), specs.add("bias", &shape[..1], Init::Uniform(0.3))]
    };
    for &[channels, kernel, stride, padding] in convolutions {
        let [weight, bias] = add(&[channels, shape[2], kernel, kernel]);
        encoder.extend([Layer::Conv2d { weight, bias, stride, padding }, Layer::Relu]);
        let side = |axis: usize| (shape[axis] + 2 * padding - kernel) / stride + 1;
        shape = [side(0), side(1), channels];
    }
    encoder.push(Layer::Flatten);
    let linear = |[weight, bias]: [usize; 2]| Layer::Linear { weight, bias };
    let (first, [weight, bias]) = (linear(add(&[50, STATE_LEN + shape.iter().product::<usize>()])), add(&[50]));
    let trunk = [first, Layer::Elu, Layer::LayerNorm { weight, bias }, linear(add(&[128, 50])), Layer::Relu];
    let heads = [3, 1].map(|width| linear(add(&[width, 128])));
    let network = Network::new(|network| {
        let (state, images) =
            (network.input(STATE_LEN), network.images(&camera, FrameGains { image: 2.0, difference }));
        let features = network.apply(&encoder, images);
        let joined = network.concat(&[features, state]);
        let hidden = network.apply(&trunk, joined);
        heads.map(|head| network.apply(&[head], hidden))
    });
    Case {
        name: format!("{convolutions:?}"),
        network,
        parameters: Parameters::new(specs, &mut Pcg32::seed_from_u64(1)),
    }
}

/// Each case, with what gives its inputs for some of its rows.
fn for_each_camera(check: impl Fn(Case, &dyn Fn(&[usize]) -> Vec<Input>)) {
    let cameras = [
        ([32, 32, 3, 3], &[[16, 4, 4, 0], [32, 3, 2, 1]][..], 8.0),
        ([64, 64, 3, 1], &[[16, 4, 4, 0], [32, 3, 2, 1], [64, 3, 2, 1]], 0.0),
        ([45, 38, 3, 2], &[[5, 5, 2, 2], [20, 3, 1, 0], [7, 2, 3, 3]], 0.0),
        ([9, 700, 1, 4], &[[3, 3, 4, 6]], 3.0),
    ];
    for (shape, convolutions, difference) in cameras {
        let (mut rng, len) = (Pcg32::seed_from_u64(2), shape.iter().product::<usize>());
        let states = Vec::from_iter((0..ROWS * STATE_LEN).map(|_| rng.random_range(-1.0..1.0)));
        let images: Vec<u8> = (0..ROWS * len).map(|_| rng.random()).collect();
        check(with_camera(shape, convolutions, difference), &|rows| {
            vec![
                Input::Floats(crate::gather(&states, STATE_LEN, rows)),
                Input::Images(crate::gather(&images, len, rows)),
            ]
        });
    }
}

#[test]
fn encoders_agree_with_libtorch_and_see_changed_parameters() {
    for_each_camera(|mut case, inputs| {
        assert!(Native.supports(&case.network, Device::CPU));
        for first in [0, 2] {
            let [got, wanted] = [&Native as &dyn Backend, &Torch].map(|backend| {
                let (loss, grads) = differentiate(backend, &case, inputs(&Vec::from_iter(0..ROWS)), first);
                [vec![loss as f32], grads.concat()].concat()
            });
            assert!(wanted[1..100].iter().any(|grad| grad.abs() > 1e-3), "{}", case.name);
            assert_close(&got, &wanted, 1e-4, &case.name);
            case.parameters.iter_mut().for_each(|value| *value *= -0.9);
        }
    });
}

#[test]
fn a_rows_outputs_are_the_same_bits_in_any_batch() {
    for_each_camera(|Case { name, network, parameters }, inputs| {
        let [_, whole] = network.infer(&parameters, inputs(&Vec::from_iter(0..ROWS)));
        for rows in [&[][..], &[18], &[7, 0, 3], &[1, 2, 3, 4, 5, 6, 17, 16, 9]] {
            assert_eq!(network.infer::<2>(&parameters, inputs(rows))[1], crate::gather(&whole, 1, rows), "{name}");
        }
    });
}

#[test]
fn frames_become_their_differences_and_the_newest_image() {
    let mut specs = ParamSpecs::default();
    let [weight, bias] = [&[3, 3, 1, 1][..], &[3]].map(|shape| specs.add("x", shape, Init::Constant(0.0)));
    let mut parameters = Parameters::new(specs, &mut Pcg32::seed_from_u64(0));
    parameters.get_mut(weight).copy_from_slice(&[1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0]);
    let mut camera = PolicyCamera::new("front", Intrinsics::pinhole(1, 1, 1.0), Pose::IDENTITY);
    (camera.frames, camera.max_depth) = (3, Some(1.0));
    let network = Network::new(|network| {
        let images = network.images(&camera, FrameGains { image: 4.0, difference: 8.0 });
        [network.apply(&[Layer::Conv2d { weight, bias, stride: 1, padding: 0 }, Layer::Relu, Layer::Flatten], images)]
    });
    for backend in [&Native as &dyn Backend, &Torch] {
        let pass = backend.forward(&network, &parameters, vec![Input::Images(vec![0, 255, 204])], Mode::default());
        assert_close(&pass.outputs[0], &[8.0, 1.6, 1.2], 1e-6, "frames");
    }
}

#[test]
fn batch_renorm_in_an_ensemble_agrees_with_libtorch() {
    compare_batch_renorm(&Native, Device::CPU);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_agrees_with_the_cpu_on_batch_renorm() {
    compare_batch_renorm(&Torch, Device::cuda().unwrap());
}

fn compare_batch_renorm(backend: &dyn Backend, device: Device) {
    const WIDTH: usize = 21;
    let mut specs = ParamSpecs::default();
    let linear = Layer::Linear {
        weight: specs.add("x", &[2, STATE_LEN, WIDTH], Init::Uniform(2.0)),
        bias: specs.add("x", &[2, 1, WIDTH], Init::Uniform(4.0)),
    };
    let inits = [Init::Uniform(1.0), Init::Uniform(1.0), Init::Uniform(1.0), Init::Constant(0.3)];
    let [weight, bias, mean, variance] = inits.map(|init| specs.add("x", &[2, 1, WIDTH], init));
    let running = [mean, variance, specs.add("x", &[1], Init::Constant(1.0))];
    let parameters = Parameters::new(specs, &mut Pcg32::seed_from_u64(0));
    let waves = |len: usize| Vec::from_iter((0..len).map(|at| (at as f32).powi(2).cos()));
    for (warmup_steps, batch_statistics) in [(5, true), (0, true), (0, false)] {
        let renorm = Layer::BatchRenorm(BatchRenorm { weight, bias, running, momentum: 0.9, warmup_steps });
        let network = Network::new(|network| {
            let input = network.input(STATE_LEN);
            [network.apply(&[Layer::Ensemble(2), linear, renorm], input)]
        });
        let [got, wanted] = [(backend, device), (&Torch, Device::CPU)].map(|(backend, device)| {
            let mut parameters = parameters.clone();
            parameters.set_device(device);
            let mut gradient = Gradient::zeros(&parameters, &(0..mean));
            let mode = Mode { input_gradient: Some(0), batch_statistics, ..Mode::training(&gradient) };
            let pass = backend.forward(&network, &parameters, vec![Input::Floats(waves(ROWS * STATE_LEN))], mode);
            let mut all = pass.outputs.clone();
            all.extend(pass.running_statistics.iter().map(|(_, values)| values.clone()));
            all.extend([pass.backward(&[&waves(2 * ROWS * WIDTH)], &mut gradient), gradient.values]);
            all.concat()
        });
        assert_close(&got, &wanted, 1e-4, "renorm");
    }
}
