//! What every back end must do. To test another, add a line at the end.

use std::sync::Arc;

use crate::{Data, Mask, Model, ModelParams, Mujoco, Object, Outputs, Physics, Real, State};

/// An arm that sweeps a box along a slab, and a ball that rests on a height field.
const SCENE: &str = r#"<mujoco><option integrator="implicitfast"/>
    <asset><hfield name="ground" nrow="2" ncol="2" size="1 1 0.1 0.1"/></asset>
    <worldbody>
      <geom type="hfield" hfield="ground" pos="3 0 0"/>
      <body name="slab"><geom name="slab" type="box" size="1 1 0.1"/></body>
      <body pos="0 0 0.15"><joint name="arm" damping="0.2"/><geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.02"/></body>
      <body pos="0.3 0.1 0.15"><freejoint/><geom name="box" type="box" size="0.05 0.05 0.05" priority="1"/></body>
      <body pos="3 0 0.1"><freejoint/><geom size="0.1"/></body>
    </worldbody>
    <actuator><position joint="arm" kp="20" forcerange="-5 5" timeconst="0.02"/></actuator></mujoco>"#;
const ALL: Outputs = Outputs { poses: true, cameras: true, dynamics: true, contacts: true, external_forces: true };

type Env = (State, ModelParams);

/// Loads each environment into its lane. Any further lanes get the first.
fn load<R: Real>(physics: &mut dyn Physics<R>, envs: &[Env]) -> State<R> {
    let (mut states, mut all_params) = (State::splat(&envs[0].0), ModelParams::splat(&envs[0].1));
    for (lane, (state, params)) in envs.iter().enumerate() {
        states.set_lane(lane, state);
        all_params.set_lane(lane, params);
    }
    physics.load(&states, &all_params);
    states
}

/// Steps each environment in its lane, and gives each one's data. None for one that diverged.
fn run<R: Real>(physics: &mut dyn Physics<R>, envs: &mut [Env], steps: usize) -> Vec<Option<Data>> {
    let (mut states, mut data) = (load(physics, envs), Data::default());
    let diverged = (0..steps).fold(R::Mask::default(), |diverged, _| diverged | physics.step(&[R::splat(1.0)]));
    physics.read(ALL, &mut data);
    physics.save(&mut states);
    let result = |(lane, (state, _)): (usize, &mut Env)| {
        (!diverged.lane(lane)).then(|| {
            assert_eq!(physics.qpos(0).lane(lane), data.qpos[0].lane(lane));
            *state = states.lane(lane);
            data.lane(lane)
        })
    };
    envs.iter_mut().enumerate().map(result).collect()
}

/// The model as it is, and then with each parameter changed in turn.
fn variants(model: &Model) -> [Env; 10] {
    let ([slab, cube], mut envs) = (["slab", "box"].map(|name| model.id(Object::Geom, name).unwrap()), Vec::new());
    let mut add = |change: &dyn Fn(&mut ModelParams)| {
        envs.push((State::new(model), ModelParams::new(model)));
        change(&mut envs.last_mut().unwrap().1);
    };
    add(&|_| ());
    add(&|params| params.scale_servo(0, 0.5, 1.0));
    add(&|params| params.scale_servo(0, 1.0, 0.5));
    add(&|params| params.damping_scale = 2.0);
    add(&|params| params.geom_scale[cube] = 1.1);
    add(&|params| params.mass_scale[model.geom_bodyid(cube)] = 2.0);
    add(&|params| params.geom_friction[cube] = 0.2);
    add(&|params| params.geom_pos[slab][2] = -0.01);
    add(&|params| params.body_pos[1][2] = -0.02);
    add(&|params| params.hfield_data[0][0] = Some([0.1; 4].into()));
    envs.try_into().unwrap()
}

fn a_saved_state_replays_exactly<R: Real>(model: &Model, new: impl Fn() -> Box<dyn Physics<R>>) {
    let [mut whole, mut halves] = [(); 2].map(|()| [variants(model)[0].clone()]);
    let expected = run(&mut *new(), &mut whole, 150);
    assert!(expected[0].as_ref().unwrap().contacts.iter().any(|contact| contact.normal_force > 0.0));
    run(&mut *new(), &mut halves, 75);
    assert_eq!((run(&mut *new(), &mut halves, 75), halves), (expected, whole));
}

fn every_parameter_counts_and_nothing_is_left_from_the_last_load<R: Real>(
    model: &Model,
    new: impl Fn() -> Box<dyn Physics<R>>,
) {
    let ([nominal, variants @ ..], mut used) = (variants(model), new());
    let expected = run(&mut *new(), &mut [nominal.clone()], 150).remove(0).unwrap();
    for variant in variants {
        assert_ne!(
            run(&mut *used, &mut [variant.clone()], 150)[0].as_ref().unwrap().qpos,
            expected.qpos,
            "{variant:?}"
        );
        assert_eq!(run(&mut *used, &mut [nominal.clone()], 150)[0].as_ref(), Some(&expected), "{variant:?}");
    }
}

fn lanes_are_independent_and_have_their_own_parameters<R: Real>(model: &Model, new: impl Fn() -> Box<dyn Physics<R>>) {
    for envs in variants(model).chunks_mut(R::LANES) {
        let alone: Vec<_> = envs.iter().flat_map(|env| run(&mut *new(), &mut [env.clone()], 150)).collect();
        assert_eq!(run(&mut *new(), envs, 150), alone);
    }
}

fn divergence_is_reported_for_its_lane_alone_and_a_load_clears_it<R: Real>(
    model: &Model,
    new: impl Fn() -> Box<dyn Physics<R>>,
) {
    let (nominal, mut physics) = (vec![variants(model)[0].clone(); R::LANES], new());
    let expected = run(&mut *physics, &mut nominal.clone(), 5);
    for speed in [f64::NAN, f64::INFINITY, 1e5] {
        let mut envs = nominal.clone();
        envs[0].0.qpos_qvel_mut(model).1[1] = speed;
        let results = run(&mut *physics, &mut envs, 5);
        assert_eq!((&results[0], &results[1..]), (&None, &expected[1..]), "{speed}");
        assert_eq!(run(&mut *physics, &mut nominal.clone(), 5), expected);
    }
}

fn forward_and_rays_see_what_was_loaded<R: Real>(model: &Model, new: impl Fn() -> Box<dyn Physics<R>>) {
    let ([.., (mut state, params)], mut physics, mut data) = (variants(model), new(), Data::default());
    state.qpos_qvel_mut(model).1[0] = 2.0;
    load(&mut *physics, &[(state, params)]);
    physics.forward();
    physics.read(ALL, &mut data);
    let (data, rounded) = (data.lane(0), Vec::from_iter(model.qpos0().iter().map(|&exact| R::splat(exact).lane(0))));
    assert_eq!((data.qpos, data.cvel[2][2]), (rounded, 2.0));
    let ray_down = |origin: [f64; 3]| physics.ray_down(origin.map(R::splat)).lane(0);
    assert!((ray_down([3.5, 0.2, 1.0]) - 0.99).abs() < 1e-6);
    assert_eq!(ray_down([9.0, 0.0, 1.0]), f64::INFINITY);
}

macro_rules! suite {
    ($back_end:ident, $new:expr) => {
        suite!($back_end, $new, a_saved_state_replays_exactly, forward_and_rays_see_what_was_loaded,
            every_parameter_counts_and_nothing_is_left_from_the_last_load,
            lanes_are_independent_and_have_their_own_parameters,
            divergence_is_reported_for_its_lane_alone_and_a_load_clears_it);
    };
    ($back_end:ident, $new:expr, $($check:ident),+) => {
        mod $back_end {
            use super::*;
            $(#[test]
            fn $check() {
                let model = Arc::new(Model::compile(SCENE, []).unwrap());
                super::$check(&model, || $new(&model));
            })+
        }
    };
}

suite!(mujoco, |model| -> Box<dyn Physics<f64>> { Box::new(Mujoco::new(model)) });
suite!(simd, |model| crate::simd::new(model).unwrap());
