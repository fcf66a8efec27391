use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Images, Outcome, PhysicsBackend, Snapshot, Task};

use crate::{Folder, cases, edited, images, reach, repeating};

const PAN: [f32; 6] = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

fn random_steps(batch: &mut Batch, steps: usize, seed: u64) -> Vec<f32> {
    let mut rng = Pcg32::seed_from_u64(seed);
    let mut rewards = Vec::new();
    for _ in 0..steps {
        let count = batch.envs().len() * batch.task().contract().action_len();
        let actions: Vec<f32> = (0..count).map(|_| rng.random_range(-1.0..1.0)).collect();
        rewards.extend(batch.step(&actions).iter().map(|step| step.reward));
    }
    rewards
}

#[test]
fn the_number_of_threads_changes_nothing_and_the_seed_does() {
    let run = |backend, threads: usize, seed: u64| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut batch = Batch::with_backend(reach(), 72, seed, backend);
            (random_steps(&mut batch, 30, 0), images(&batch).rgb, batch.envs().to_vec())
        })
    };
    for (_, backend) in cases([""]) {
        assert!(run(backend, 1, 5) == run(backend, 8, 5));
        assert!(run(backend, 1, 5).0 != run(backend, 1, 6).0);
    }
}

#[test]
fn every_built_in_task_runs_on_the_simd_physics_and_earns_what_it_does_in_mujoco() {
    for name in crate::small_built_in_tasks() {
        let task = Arc::new(Task::load(name).unwrap());
        let [mut mujoco, mut simd] = [PhysicsBackend::Mujoco, PhysicsBackend::Simd]
            .map(|backend| Batch::with_backend(task.clone(), 20, 0, backend));
        assert_eq!(simd.backend(), PhysicsBackend::Simd, "{name}: {:?}", task.needs_mujoco());
        let [expected, found] = [&mut mujoco, &mut simd].map(|batch| random_steps(batch, 4, 0));
        let close = expected.iter().zip(&found).filter(|(a, b)| (*a - *b).abs() < 1e-2 * (1.0 + a.abs())).count();
        assert!(close >= 72, "{name}: {expected:?} {found:?}");
    }
}

#[test]
fn a_model_with_another_feature_falls_back_to_mujoco_and_names_it() {
    let task = edited(&[("<option timestep", "<option viscosity=\"0.1\" timestep")]).unwrap();
    assert_eq!(task.needs_mujoco().as_deref(), Some("fluid forces"));
    assert_eq!(Batch::with_backend(task, 16, 0, PhysicsBackend::Simd).backend(), PhysicsBackend::Mujoco);
}

#[test]
fn a_stack_that_keeps_its_older_frames_is_the_one_rendered_whole() {
    let task = Task::load("so101-lift").unwrap();
    let mut config = task.observation_config().clone();
    (config.frames, config.action_repeat) = (Some(3), Some(2));
    let (mut batch, mut kept) = (Batch::new(task.with_observation(&config).unwrap().into(), 2, 0), Images::default());
    for step in 0..6 {
        batch.reset_where(|env| env == 1 && step == 3);
        batch.render_next(&[0, 1], &mut kept, |env| step > 0 && (env, step) != (1, 3));
        assert!(kept.rgb == images(&batch).rgb, "step {step}");
        random_steps(&mut batch, 1, step);
    }
}

#[test]
fn a_part_goes_on_as_it_would_have_in_the_whole_even_if_a_neighbour_diverges() {
    for (name, backend) in cases(["so101-place", "walker-hurdles", "Pendulum-v1"]) {
        let mut whole = Batch::with_backend(repeating(name, 2), 21, 0, backend);
        random_steps(&mut whole, 3, 0);
        let (ranges, width) = ([0..1, 1..4, 4..21], whole.task().contract().action_len());
        let (mut parts, mut rng) = (ranges.clone().map(|range| whole.part(range)), Pcg32::seed_from_u64(0));
        for step in 0..10 {
            let mut actions: Vec<f32> = (0..21 * width).map(|_| rng.random_range(-1.0..1.0)).collect();
            actions[step * width] = f32::NAN;
            let expected = whole.step(&actions).to_vec();
            assert_eq!(expected[step].outcome, Outcome::Diverged);
            whole.reset_where(|env| env % 5 == step);
            for (part, range) in parts.iter_mut().zip(ranges.clone()) {
                assert_eq!(part.step(&actions[range.start * width..range.end * width]), &expected[range.clone()]);
                part.reset_where(|env| (range.start + env) % 5 == step);
            }
        }
        let joined: Snapshot = parts.iter().map(Batch::snapshot).collect();
        assert!(serde_json::json!(joined) == serde_json::json!(whole.snapshot()), "{name} {backend:?}");
        assert!(images(&parts[2]).rgb == images(&whole.part(4..21)).rgb, "{name} {backend:?}");
    }
}

#[test]
fn stepping_does_not_allocate() {
    for (name, backend) in cases(["so101-place", "walker-hurdles", "Ant-v4", "Pendulum-v1"]) {
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            let mut batch = Batch::with_backend(Task::load(name).unwrap().into(), 5, 0, backend);
            let actions = vec![0.1; 5 * batch.task().contract().action_len()];
            let mut run = || (0..10).for_each(|_| assert_eq!(batch.step(&actions).len(), 5));
            run();
            assert_eq!(allocation_counter::measure(run).count_total, 0, "{name} {backend:?}");
        });
    }
}

#[test]
fn a_robot_may_have_more_joints_than_the_serial_link_carries() {
    let each = |part: fn(usize) -> String| (0..24).map(part).collect::<String>();
    let bodies =
        each(|at| format!("<body pos='{at} 0 0'><joint name='j{at}' range='-90 90'/><geom size='0.02'/></body>"));
    let (folder, servos) = (Folder::new(), each(|at| format!("<position joint='j{at}' kp='0.01' kv='0.0005'/>")));
    folder.write("hand.xml", format!("<mujoco><worldbody>{bodies}</worldbody><actuator>{servos}</actuator></mujoco>"));
    let task = "name = 'hand'\nscene = 'hand.xml'\ncontrol_rate = 20\nepisode_steps = 64\nreward = []
        robot = { model = 'hand', max_speed = 2, max_acceleration = 20, start_pose = 0 }
        action = { kind = 'joint_delta', max_step = 0.02, max_lead = 0.2 }
        observation.policy = [{ term = 'joint_position' }, { term = 'joint_velocity' }]";
    let mut batch = Batch::new(folder.task(task).unwrap().into(), 1, 0);
    (0..20).for_each(|_| assert_eq!(batch.step(&[1.0; 24])[0].outcome, Outcome::Running));
    let (angles, speeds) = batch.envs()[0].policy_state().split_at(24);
    assert!(angles.iter().all(|angle| (0.3..0.4).contains(angle)) && speeds[23] > 0.0, "{angles:?} {speeds:?}");
}

#[test]
fn a_copy_follows_its_original_until_their_actions_differ() {
    let mut batch = Batch::new(reach(), 2, 0);
    random_steps(&mut batch, 7, 0);
    batch.copy(0, 1);
    for _ in 0..10 {
        batch.step(&PAN.repeat(2));
    }
    assert_eq!(batch.envs()[0], batch.envs()[1]);
    random_steps(&mut batch, 5, 1);
    assert_ne!(batch.envs()[0].policy_state(), batch.envs()[1].policy_state());
}

#[test]
fn a_snapshot_replays_exactly_after_a_trip_through_json() {
    let mut batch = Batch::new(reach(), 3, 0);
    random_steps(&mut batch, 5, 0);
    let json = serde_json::to_string(&batch.snapshot()).unwrap();
    let mut other = Batch::new(reach(), 3, 99);
    assert!(other.restore(serde_json::from_str(&json).unwrap()));
    batch.reset(1);
    other.reset(1);
    assert_eq!(random_steps(&mut batch, 20, 1), random_steps(&mut other, 20, 1));
    assert!(!Batch::new(reach(), 2, 0).restore(batch.snapshot()));
}

#[test]
fn a_command_and_a_picture_each_arrive_late_by_their_own_delay() {
    // The first step at which the joint has moved, and the first at which the picture shows it.
    let first_motion = |command: &str, camera: &str| {
        let task = edited(&[
            ("\"command_delay\", seconds = [0, 0.1]", &format!("\"command_delay\", seconds = [{command}, {command}]")),
            ("\"camera_delay\", seconds = [0, 0.1]", &format!("\"camera_delay\", seconds = [{camera}, {camera}]")),
        ]);
        let mut batch = Batch::new(task.unwrap(), 2, 0);
        batch.copy(0, 1);
        let step = |_| {
            batch.step(&[PAN, [0.0; 6]].concat());
            let [moved, still] = batch.envs() else { unreachable!() };
            [moved.policy_state()[0] != still.policy_state()[0], moved.scene_state() != still.scene_state()]
        };
        let differences: Vec<[bool; 2]> = (0..10).map(step).collect();
        [0, 1].map(|what| differences.iter().position(|differs| differs[what]).unwrap())
    };
    assert_eq!(first_motion("0", "0"), [0, 0]);
    assert_eq!(first_motion("0.1", "0"), [2, 2]);
    assert_eq!(first_motion("0.1", "0.15"), [2, 5]);
}

#[test]
fn training_obeys_the_firmwares_speed_limit() {
    let mut batch = Batch::new(edited(&[("max_speed = { default = 2", "max_speed = { default = 0.2")]).unwrap(), 1, 0);
    let applied_target = |batch: &Batch| batch.envs()[0].policy_state()[0] + batch.envs()[0].policy_state()[6];
    let start = applied_target(&batch);
    for _ in 0..20 {
        batch.step(&PAN);
    }
    let travelled = applied_target(&batch) - start;
    assert!((0.195..=0.2001).contains(&travelled), "{travelled} rad in a second");
}

#[test]
fn a_time_limit_a_termination_and_a_divergence_are_told_apart() {
    let mut batch = Batch::new(reach(), 1, 0);
    let outcomes: Vec<Outcome> = (0..64).map(|_| batch.step(&[0.0; 6])[0].outcome).collect();
    assert_eq!((&outcomes[..63], outcomes[63]), (&[Outcome::Running; 63][..], Outcome::Truncated));

    let sunk = "terminate = [{ term = \"below\", point = \"goal\", height = 1 }]\nreward = [";
    let mut batch = Batch::new(edited(&[("reward = [", sunk)]).unwrap(), 2, 0);
    let steps = batch.step(&[[0.0; 6], [f32::NAN; 6]].concat()).to_vec();
    assert_eq!([steps[0].outcome, steps[1].outcome], [Outcome::Terminated, Outcome::Diverged]);
    assert!(steps[1].reward == 0.0 && batch.envs()[1].privileged().iter().all(|value| value.is_finite()));
}

#[test]
fn the_cube_fills_its_region_and_the_policys_state_does_not_reveal_it() {
    let batch = Batch::new(reach(), 400, 0);
    // The first estimate term is the goal point, from (0.22, 0, 0.05), times 20.
    let span = |axis: usize| {
        let metres = batch.envs().iter().map(|env| env.estimate()[axis] / 20.0);
        metres.fold([0_f32; 2], |[low, high], at| [low.min(at), high.max(at)])
    };
    for ([low, high], half) in [(span(0), 0.05), (span(1), 0.1)] {
        assert!([-low, high].iter().all(|reach| (0.95 * half..=half + 1e-6).contains(reach)), "{low} {high}");
    }

    let elsewhere = Batch::new(edited(&[("x = [0.17, 0.27]", "x = [0.4, 0.5]")]).unwrap(), 1, 0);
    assert_eq!(elsewhere.envs()[0].policy_state(), batch.envs()[0].policy_state());
    assert_ne!(elsewhere.envs()[0].privileged(), batch.envs()[0].privileged());
}
