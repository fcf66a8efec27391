//! One step from the same state, against MuJoCo with its solver converged. `--nocapture` shows the errors.

use std::collections::BTreeMap;
use std::path::Path;

use saccade_contract::Pose;

use super::*;

/// For each result of a step, its relative error from every state.
#[derive(Default)]
struct Errors(BTreeMap<&'static str, Vec<f64>>);

impl Errors {
    fn add(&mut self, model: &Arc<Model>, sample: &Sample) {
        let mut mujoco = Mujoco::new(model);
        for (lane, found) in sample.run(&mut *new(model).unwrap(), 1).into_iter().enumerate() {
            let (mut state, mut data) = (sample.state.lane(lane), Data::default());
            mujoco.load(&state, &sample.params.lane(lane));
            mujoco.step(&sample.ctrl(lane));
            mujoco.read(ALL, &mut data);
            mujoco.save(&mut state);
            let (found, expected) = (results(model, &found.0, &found.1), results(model, &state, &data));
            for ((name, found), (_, expected)) in found.into_iter().zip(expected) {
                self.0.entry(name).or_default().push(relative_error(&found, &expected));
            }
        }
    }

    fn percentile(&self, name: &str, percent: usize) -> f64 {
        let mut errors = self.0[name].clone();
        errors.sort_by(f64::total_cmp);
        errors[errors.len() * percent / 100]
    }

    /// The results whose median or 99th percentile is too large.
    fn failures(self, model: &str) -> Vec<String> {
        let mut failures = Vec::new();
        for &name in self.0.keys() {
            let [median, p99] = [50, 99].map(|percent| self.percentile(name, percent));
            let line = format!("{model}, {name}: median {median:.0e}, p99 {p99:.0e}");
            if name == "qacc" {
                println!("{line}");
            }
            failures.extend((median >= 1e-5 || p99 >= 1e-3).then_some(line));
        }
        failures
    }
}

/// Everything that a step gives, by name.
fn results(model: &Model, state: &State, data: &Data) -> Vec<(&'static str, Vec<f64>)> {
    let geoms = model.count(Object::Geom);
    let mut normal_forces = vec![0.0; geoms * geoms];
    data.contacts
        .iter()
        .for_each(|contact| normal_forces[contact.geoms[0] * geoms + contact.geoms[1]] += contact.normal_force);
    // A step leaves its acceleration as the warm start.
    let (act, qacc) = state.as_slice()[1 + model.nq() + model.nv()..].split_at(model.mj.na() as usize);
    let mut results = vec![("qacc", qacc.to_vec()), ("act", act.to_vec()), ("contacts", normal_forces)];
    macro_rules! add {
        ($($vector:ident),+; $($rows:ident),+) => {
            $(results.push((stringify!($vector), data.$vector.clone()));)+
            $(results.push((stringify!($rows), data.$rows.concat()));)+
        };
    }
    add!(qpos, qvel, qfrc_actuator, actuator_force; xpos, xquat, xmat, geom_xpos, geom_xmat, site_xpos, site_xmat,
        cam_xpos, cam_xmat, lagged_xpos, subtree_com, cinert, cvel, cfrc_ext);
    results
}

fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let error = found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum::<f64>();
    if error == 0.0 { 0.0 } else { (error / expected.iter().map(|value| value * value).sum::<f64>()).sqrt() }
}

#[test]
fn random_trees_agree_with_converged_mujoco() {
    let mut errors = Errors::default();
    for seed in 0..36 {
        let model = random_model(seed);
        errors.add(&model, &Sample::random(&model, seed));
    }
    let failures = errors.failures("random trees");
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn built_in_models_agree_with_converged_mujoco() {
    let (mut failures, mut pinches) = (Vec::new(), 0);
    for (name, model) in built_in_models() {
        let mut errors = Errors::default();
        for seed in 0..16 {
            let sample = flailing(&model, seed);
            errors.add(&model, &sample);
            if let [Some(cube), Some(pad)] = ["cube", "moving_pad"].map(|name| model.id(Object::Geom, name)) {
                let results = sample.run(&mut *new(&model).unwrap(), 1);
                pinches +=
                    results.iter().filter(|(_, data)| data.contact_force(&[cube], |geom| geom == pad) > 0.0).count();
            }
        }
        failures.extend(errors.failures(&name));
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(pinches > 50, "the arm held its cube in only {pinches} states");
}

#[test]
fn a_model_that_stops_the_solver_early_gets_what_mujoco_gives_it() {
    let walker = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../models/scenes/walker.xml");
    for iterations in [1, 2, 4] {
        let mut mj = mujoco_rs::prelude::MjModel::from_xml(&walker).unwrap();
        (mj.opt_mut().iterations, mj.opt_mut().ls_iterations) = (iterations, 50);
        let model = Model::from_compiled(mj).unwrap();
        let (exact, model, mut errors) = (converged(model.clone()), Arc::new(model), Errors::default());
        (0..64).for_each(|seed| errors.add(&model, &flailing(&exact, seed)));
        let [p90, p99] = [90, 99].map(|percent| errors.percentile("qvel", percent));
        println!("{iterations} iterations, qvel: p90 {p90:.0e}, p99 {p99:.0e}");
        assert!(p90 < 1e-4 && (iterations < 4 || p99 < 1e-3), "{iterations} iterations: {p90} {p99}");
    }
}

/// Every scene of the project, and Gymnasium's that have tasks.
fn built_in_models() -> Vec<(String, Arc<Model>)> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut scenes =
        Vec::from_iter(project.join("models/scenes").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    scenes.retain(|scene| !scene.ends_with("planar.xml"));
    scenes.sort();
    scenes.push(project.join("examples/pan-tilt/pan-tilt.xml"));
    let gymnasium = ["hopper", "walker2d", "walker2d_v5", "half_cheetah", "ant", "humanoid"];
    scenes.extend(gymnasium.map(|name| saccade_support::files::native_folder().join(format!("gymnasium/{name}.xml"))));
    let compile = |scene: &Path| {
        let mj = mujoco_rs::prelude::MjModel::from_xml(scene).unwrap();
        let name = scene.iter().skip(scene.iter().count() - 2).collect::<std::path::PathBuf>();
        (name.display().to_string(), converged(Model::from_compiled(mj).unwrap()))
    };
    scenes.iter().map(|scene| compile(scene)).collect()
}

/// States from the first two seconds under random controls. In every other lane, an arm starts with its cube in hand.
fn flailing(model: &Arc<Model>, seed: usize) -> Sample {
    let (mut rng, mut mujoco, params) =
        (Pcg64Mcg::seed_from_u64(seed as u64), Mujoco::new(model), ModelParams::new(model));
    let envs = (0..F32x16::LANES).map(|lane| {
        let (mut state, mut ctrl) = (State::new(model), vec![0.0; model.nu()]);
        state.qpos_qvel_mut(model).1.fill_with(|| rng.random_range(-0.2..0.2));
        let jaw = if lane % 2 == 0 { put_cube_in_hand(model, &mut mujoco, &mut state) } else { None };
        mujoco.load(&state, &params);
        for step in 0..rng.random_range(1..(2.0 / model.timestep()).min(200.0) as usize) {
            if step % 10 == 0 {
                ctrl = model.actuator_ctrlrange().iter().map(|&[low, high]| rng.random_range(low..=high)).collect();
                jaw.into_iter().for_each(|jaw| ctrl[jaw] = model.actuator_ctrlrange()[jaw][0]);
            }
            assert!(!mujoco.step(&ctrl));
        }
        mujoco.save(&mut state);
        (state, params.clone(), ctrl)
    });
    Sample::new(&Vec::from_iter(envs))
}

/// Gives the jaw's index, if the model is the SO-101 with a cube.
fn put_cube_in_hand(model: &Model, mujoco: &mut Mujoco, state: &mut State) -> Option<usize> {
    let (hand, cube) = (model.id(Object::Body, "gripper")?, model.free_joint(model.id(Object::Body, "cube")?)?);
    let (jaw, mut data) = (model.id(Object::Joint, "gripper")?, Data::default());
    mujoco.load(state, &ModelParams::new(model));
    mujoco.read(Outputs { poses: true, ..Outputs::default() }, &mut data);
    let pose = data.body_pose(hand).then(&Pose { position: [0.0047, 0.0, -0.093], orientation: [1.0, 0.0, 0.0, 0.0] });
    let qpos = state.qpos_qvel_mut(model).0;
    qpos[model.jnt_qposadr(cube)..][..7].copy_from_slice(&[&pose.position[..], &pose.orientation].concat());
    qpos[jaw] = 0.14;
    Some(jaw)
}
