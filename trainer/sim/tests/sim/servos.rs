//! How a scene's actuators are read as servos, and how training varies those.

use std::sync::Arc;

use saccade_sim::{Batch, ServoResponse, Task, World};

use crate::{Folder, repeating};

/// One joint that is paid the square of its distance from the start pose.
fn lever(joint: &str, actuator: &str, kilograms: f64, task: &str) -> Result<Task, String> {
    let folder = Folder::new();
    let scene = format!(
        r#"<mujoco><compiler angle="radian"/><option integrator="implicitfast"/><worldbody><body name="arm">
           <joint name="lift" axis="0 1 0" damping="0.5" armature="0.01" range="-1.5 1.5" {joint}/>
           <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.01" mass="{kilograms}"/>
           </body></worldbody><actuator><position joint="lift" {actuator}/></actuator></mujoco>"#
    );
    folder.write("lever.xml", scene);
    let common = r#"
        name = "hold"
        scene = "lever.xml"
        control_rate = 20
        episode_steps = 64
        reward = [{ term = "pose_error", joints = ["lift"], weight = 1 }]
        robot = { model = "lever", max_speed = 20, max_acceleration = 2000, start_pose = 1 }
        action = { kind = "joint_delta", max_step = 0.0001, max_lead = 0.2 }
        observation.policy = [{ term = "joint_position" }, { term = "joint_velocity" }]"#;
    folder.write("base.toml", format!("format = 2\n{common}"));
    folder.task(&format!("extends = 'base.toml'\n{task}"))
}

fn pose_error(task: Result<Task, String>) -> f64 {
    task.unwrap().check_env().unwrap().rewards[0].1
}

const WEIGHTLESS: f64 = 1e-6;
const CAPPED: &str = "robot.start_pose = 0\nrobot.max_torque = 0.3";

#[test]
fn a_torque_cap_is_a_share_of_the_joints_limit_as_of_the_actuators() {
    // 0.9 N·m cannot hold 2 N·m.
    let on_joint = pose_error(lever(r#"actuatorfrcrange="-3 3""#, r#"kp="200""#, 2.0, CAPPED));
    let on_actuator = pose_error(lever("", r#"kp="200" forcerange="-3 3""#, 2.0, CAPPED));
    let geared = pose_error(lever("", r#"kp="50" gear="2" forcerange="-1.5 1.5""#, 2.0, CAPPED));
    assert!((on_actuator - 1.01).abs() < 0.02, "{on_actuator}");
    assert_eq!([on_joint, geared], [on_actuator; 2]);
}

#[test]
fn a_cap_on_a_servo_of_no_known_torque_is_not_trained_with() {
    let error = lever("", r#"kp="200""#, 2.0, CAPPED).unwrap().check_feasible().unwrap_err().to_string();
    assert!(error.contains("`lift` has a max_torque") && error.contains("forcerange"), "{error}");
}

#[test]
fn a_geared_servo_holds_its_angle_with_the_gain_that_its_joint_feels() {
    for gear in ["2", "-2"] {
        let task = lever("", &format!(r#"kp="20" gear="{gear}" ctrlrange="-2.4 2.4""#), WEIGHTLESS, "");
        let contract = task.as_ref().unwrap().contract();
        assert_eq!((contract.trained_gain(0), contract.joints[0].range), (Some([80.0; 2]), [-1.2, 1.2]));
        assert!(pose_error(task) < 1e-6);
    }
}

#[test]
fn a_servo_with_a_timeconst_starts_out_holding_its_angle() {
    assert!(pose_error(lever("", r#"kp="20" timeconst="0.05""#, WEIGHTLESS, "")) < 1e-6);
}

#[test]
fn a_ctrlrange_narrows_its_joints_range() {
    let narrow = r#"kp="20" ctrlrange="-0.5 0.5""#;
    let error = lever("", narrow, WEIGHTLESS, "").err().unwrap();
    assert!(error.contains("`lift` starts at 1, outside its range [-0.5, 0.5]"), "{error}");
    assert_eq!(lever("", narrow, WEIGHTLESS, "robot.start_pose = 0").unwrap().contract().joints[0].range, [-0.5, 0.5]);
}

#[test]
fn an_actuators_own_delay_is_refused_by_name() {
    let error = lever("", r#"kp="20" delay="0.05" nsample="30""#, WEIGHTLESS, "").err().unwrap();
    assert!(error.contains("the delay of the scene's actuator number 1"), "{error}");
}

/// Each of 200 episodes' angle and speed, after these steps towards a goal that is `step` radians on at each.
fn after(actuator: &str, kilograms: f64, terms: &str, step: f64, steps: usize) -> Vec<[f64; 2]> {
    let action = format!("action = {{ kind = 'joint_delta', max_step = {step}, max_lead = 3 }}");
    let task = lever("", actuator, kilograms, &format!("robot.start_pose = 0\n{action}\n{terms}")).unwrap();
    let mut batch = Batch::new(Arc::new(task), 200, 0);
    for _ in 0..steps {
        batch.step(&[1.0; 200]);
    }
    batch.envs().iter().map(|env| [0, 1].map(|at| f64::from(env.policy_state()[at]))).collect()
}

#[track_caller]
fn assert_spans(values: impl Iterator<Item = f64>, expected: [f64; 2]) {
    let found = values.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
    assert!(found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 0.06), "{found:?}");
}

#[test]
fn episodes_cover_the_gains_torques_and_accelerations_that_the_task_lists() {
    // The lever's weight is 0.981 N·m for each kilogram.
    let gains = "dynamics = [{ term = 'servo_gain', scale = [0.3, 1.3], spread = 0.15 }]";
    let sagged = after(r#"kp="20""#, 0.5, gains, 1e-9, 20);
    assert_spans(sagged.iter().map(|[angle, _]| 0.4905 * angle.cos() / angle), [6.0, 26.0]);
    // The softest servos are as common as the stiffest, in proportion.
    assert!((80..120).contains(&sagged.iter().filter(|[angle, _]| 0.4905 / angle < 12.5).count()));

    // At its stall torque it turns as fast as its damping of 0.5 allows.
    let torques = "dynamics = [{ term = 'servo_torque', scale = [0.7, 1] }]";
    let stalled = after(r#"kp="20" forcerange="-1 1""#, WEIGHTLESS, torques, 1.0, 4);
    assert_spans(stalled.iter().map(|[_, speed]| speed * 0.5), [0.7, 1.0]);

    let ramps = "dynamics = [{ term = 'servo_acceleration', limit = [2, 8] }]";
    let ramping = after(r#"kp="200""#, WEIGHTLESS, ramps, 1.0, 6);
    assert_spans(ramping.iter().map(|[_, speed]| speed / 0.3), [2.0, 8.0]);
}

#[test]
fn speeds_are_read_in_the_servos_steps() {
    // It turns at 0.2 rad/s.
    let speed = |resolution: &str| after(r#"kp="2""#, WEIGHTLESS, resolution, 0.01, 40)[0][1];
    assert!((speed("") - 0.2).abs() < 0.02 && (speed("robot.speed_resolution = 0.0767") - 0.2301).abs() < 1e-6);
}

#[test]
fn the_arms_tasks_cover_stock_and_factory_servos_and_cap_the_gripper() {
    for name in ["so101-reach", "so101-lift", "so101-place"] {
        let contract = Task::load(name).unwrap().contract().clone();
        assert_eq!(contract.max_torque, [1.0, 1.0, 1.0, 1.0, 1.0, 0.2]);
        assert!(contract.servo_gain.iter().all(|&[low, high]| low < 6.0 && 17.8 < high), "{name}");
    }
}

#[test]
fn a_replay_holds_each_goal_for_as_long_as_the_task_repeats_an_action() {
    let last_position = |repeat: u32, goals: usize| {
        let task = repeating("so101-reach", repeat);
        let start = task.contract().start_pose.clone();
        let goal = Vec::from_iter(start.iter().map(|angle| angle + 0.1));
        let response = ServoResponse { gain: 1.0, delay: 0.0, acceleration: 30.0 };
        World::new(task, 0.005).replay(&start, &vec![goal; goals], response).pop().unwrap()
    };
    assert_eq!(last_position(2, 2), last_position(1, 3));
}
