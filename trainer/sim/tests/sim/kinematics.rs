use glam::DVec3;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Pose, Robot};
use saccade_physics::{Data, Model, ModelParams, Mujoco, Object, Outputs, Physics, State};

use crate::{edited, public_data, reach};

/// In the gripper's frame.
const FINGERTIPS: Pose = Pose { position: [0.012, -0.000218, -0.098127], ..Pose::IDENTITY };

fn pose_of(robot: &Robot, body: &str, angles: &[f64]) -> Pose {
    robot.body_poses(angles)[robot.bodies.iter().position(|known| known.name == body).unwrap()]
}

/// The farthest that any body's origin, or a point 10 cm along one of its axes, is from where MuJoCo has it.
fn worst_error(robot: &Robot, mjcf: &str, bodies: &[(&str, &str)]) -> f64 {
    let model = Model::compile(mjcf, []).unwrap().into();
    let (mut physics, mut state) = (Mujoco::new(&model), State::new(&model));
    let (mut data, mut rng, mut worst) = (Data::default(), Pcg32::seed_from_u64(0), 0_f64);
    for _ in 0..200 {
        let angles: Vec<f64> =
            robot.joints.iter().map(|joint| rng.random_range(joint.range[0]..joint.range[1])).collect();
        state.qpos_qvel_mut(&model).0[..angles.len()].copy_from_slice(&angles);
        physics.load(&state, &ModelParams::new(&model));
        physics.read(Outputs { poses: true, ..Outputs::default() }, &mut data);
        for (ours, theirs) in bodies {
            let index = model.id(Object::Body, theirs).unwrap();
            let poses = [pose_of(robot, ours, &angles), data.body_pose(index)];
            for point in [DVec3::ZERO, DVec3::X, DVec3::Y, DVec3::Z] {
                let probe = Pose { position: (point * 0.1).into(), ..Pose::IDENTITY };
                let [ours, theirs] = poses.map(|pose| DVec3::from(pose.then(&probe).position));
                worst = worst.max(ours.distance(theirs));
            }
        }
    }
    worst
}

#[test]
fn the_fingertips_are_where_the_makers_figures_put_them() {
    let robot = reach().describe_robot("");
    for (angles, expected) in
        [([0.0; 6], [0.39136, -0.00098, 0.24635]), ([0.5, -0.6, 0.7, 0.8, -0.4, 0.0], [0.23982, -0.11615, 0.09896])]
    {
        let found = DVec3::from(pose_of(&robot, "gripper", &angles).then(&FINGERTIPS).position);
        assert!(found.distance(expected.into()) < 2e-5, "{found}");
    }
}

#[test]
fn a_hinge_away_from_its_bodys_origin_is_described_as_mujoco_turns_it() {
    let elbow = "<joint name=\"elbow_flex\"";
    let task = edited(&[(elbow, &format!("{elbow} pos=\"0.02 0.03 0\" axis=\"0 0.6 0.8\" ref=\"0.3\""))]).unwrap();
    let source: serde_json::Value = serde_json::from_str(&task.to_json()).unwrap();
    let scene = source["scene"].as_str().unwrap();
    let error = worst_error(&task.describe_robot(""), scene, &[("lower_arm", "lower_arm"), ("jaw", "jaw")]);
    assert!(error < 1e-9, "{error}");
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn public_data_every_link_is_within_a_millimetre_of_the_published_model() {
    let published = std::fs::read_to_string(public_data("so101/so101.xml")).unwrap();
    let published = published.replace("meshdir=\"assets\"", &format!("meshdir={:?}", public_data("so101/assets")));
    let mut bodies =
        ["base", "shoulder", "upper_arm", "lower_arm", "wrist", "gripper"].map(|name| (name, name)).to_vec();
    bodies.push(("jaw", "moving_jaw_so101_v1"));
    let error = worst_error(&reach().describe_robot(""), &published, &bodies);
    println!("worst error: {error:.1e} m");
    assert!(error < 1e-3, "{error}");
}
