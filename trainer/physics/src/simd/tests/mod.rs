//! The back end against MuJoCo, on random models. `conformance.rs` has what every back end must do.

mod accuracy;
mod random_model;
mod refusals;

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::*;
use crate::{Mujoco, Object, Real};

const ALL: Outputs = Outputs { poses: true, cameras: true, dynamics: true, contacts: true, external_forces: true };

/// A block of environments in motion, each with its own parameters and controls.
struct Sample {
    state: State<F32x16>,
    params: ModelParams<F32x16>,
    ctrl: Vec<F32x16>,
}

impl Sample {
    fn new(envs: &[(State, ModelParams, Vec<f64>)]) -> Self {
        let (mut state, mut params) = (State::splat(&envs[0].0), ModelParams::splat(&envs[0].1));
        for (lane, env) in envs.iter().enumerate() {
            state.set_lane(lane, &env.0);
            params.set_lane(lane, &env.1);
        }
        let ctrl = (0..envs[0].2.len()).map(|index| F32x16::from_fn(|lane| envs[lane].2[index])).collect();
        Self { state, params, ctrl }
    }

    /// Each lane has run for a while in MuJoCo, from a random velocity.
    fn random(model: &Arc<Model>, seed: usize) -> Self {
        let (mut rng, mut mujoco) = (Pcg64Mcg::seed_from_u64(seed as u64), Mujoco::new(model));
        let envs = (0..F32x16::LANES).map(|lane| {
            let (mut state, params) = (State::new(model), random_params(model, &mut rng));
            let ctrl = Vec::from_iter((0..model.nu()).map(|_| rng.random_range(-1.0..1.0)));
            state.qpos_qvel_mut(model).1.fill_with(|| rng.random_range(-2.0..2.0));
            mujoco.load(&state, &params);
            assert!((0..20 + 6 * lane).all(|_| !mujoco.step(&ctrl)), "model {seed} is unstable");
            mujoco.save(&mut state);
            (state, params, ctrl)
        });
        Self::new(&Vec::from_iter(envs))
    }

    fn ctrl(&self, lane: usize) -> Vec<f64> {
        self.ctrl.iter().map(|ctrl| ctrl.lane(lane)).collect()
    }

    /// Lane `n` of the result is lane `source(n)` of this.
    fn shuffled(&self, source: impl Fn(usize) -> usize) -> Self {
        let env = |lane| (self.state.lane(lane), self.params.lane(lane), self.ctrl(lane));
        Self::new(&Vec::from_iter((0..F32x16::LANES).map(source).map(env)))
    }

    /// Each lane's state and data after some steps.
    fn run(&self, physics: &mut dyn Physics<F32x16>, steps: usize) -> Vec<(State, Data)> {
        let (mut state, mut data) = (self.state.clone(), Data::default());
        physics.load(&state, &self.params);
        assert!((0..steps).all(|_| !physics.step(&self.ctrl).any()));
        physics.read(ALL, &mut data);
        physics.save(&mut state);
        (0..F32x16::LANES).map(|lane| (state.lane(lane), data.lane(lane))).collect()
    }
}

fn random_params(model: &Model, rng: &mut Pcg64Mcg) -> ModelParams {
    let (mut params, mut near_one) = (ModelParams::new(model), || rng.random_range(0.8..1.2));
    params.scale_servo(0, near_one(), near_one());
    params.damping_scale = near_one();
    let (pos, friction) = (params.geom_pos.as_flattened_mut(), &mut params.geom_friction);
    params
        .geom_scale
        .iter_mut()
        .chain(friction)
        .chain(pos)
        .chain(&mut params.mass_scale)
        .for_each(|number| *number *= near_one());
    params.set_body_pose(1, model.body_pose(1).displaced([0.1 * (near_one() - 1.0); 3], [0.0, 0.0, near_one() - 1.0]));
    params
}

fn random_model(seed: usize) -> Arc<Model> {
    converged(Model::compile(&random_model::mjcf(seed), []).unwrap())
}

/// Has MuJoCo solve the constraints as exactly as it can, whatever the model's options say.
fn converged(mut model: Model) -> Arc<Model> {
    let options = model.mj.opt_mut();
    (options.solver, options.tolerance) = (mujoco_rs::prelude::MjtSolver::mjSOL_NEWTON as i32, 1e-14);
    (options.iterations, options.ls_iterations) = (200, 100);
    Arc::new(model)
}

#[test]
fn results_depend_neither_on_the_lane_nor_on_its_neighbours() {
    for seed in 0..6 {
        let model = random_model(seed);
        let (sample, mut physics) = (Sample::random(&model, seed), new(&model).unwrap());
        let expected = sample.run(&mut *physics, 30);
        let sources: [fn(usize) -> usize; 3] = [|lane| (5 * lane + 3) % 16, |lane| 15 - lane % 3, |_| 7];
        for source in sources {
            for (lane, found) in sample.shuffled(source).run(&mut *physics, 30).iter().enumerate() {
                assert!(*found == expected[source(lane)], "lane {lane} of model {seed}");
            }
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_widest_instruction_set_gives_the_numbers_of_avx2() {
    let avx2 = Arch::V3(pulp::x86::V3::try_new().expect("the tests need AVX2"));
    for seed in 0..6 {
        let model = random_model(seed);
        let sample = Sample::random(&model, seed);
        let [widest, narrow] = [Arch::new(), avx2].map(|arch| sample.run(&mut *with_arch(arch, &model).unwrap(), 30));
        assert!(widest == narrow, "model {seed}");
    }
}

#[test]
fn only_the_first_read_allocates() {
    for seed in 0..6 {
        let model = random_model(seed);
        let (mut sample, mut physics, mut data) = (Sample::random(&model, seed), new(&model).unwrap(), Data::default());
        let mut control_step = || {
            physics.load(&sample.state, &sample.params);
            physics.step(&sample.ctrl);
            physics.read(ALL, &mut data);
            physics.save(&mut sample.state);
        };
        control_step();
        assert_eq!(allocation_counter::measure(|| (0..50).for_each(|_| control_step())).count_total, 0, "model {seed}");
    }
}
