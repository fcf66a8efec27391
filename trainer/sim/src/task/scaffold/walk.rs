//! The first task for a legged robot: to follow commands for its speed over a flat floor.

use glam::{DQuat, DVec3};
use saccade_physics::Object;

use super::joints::{self, RobotJoint};
use super::kinematics::Kinematics;
use super::workspace::starts;
use super::{Draft, ancestors, has_word, named, quoted, short, spaced};

pub(super) const PERIOD: f64 = 0.02;
/// A URDF does not say whether its base is fixed, so it is taken to have legs if two links are named like their parts.
const LEG_WORDS: [&str; 7] = ["foot", "toe", "ankle", "calf", "shank", "knee", "lower_leg"];
/// How high the hips stand, as a share of a straight leg, on two legs and on more.
const CROUCH: [f64; 2] = [0.93, 0.72];
/// The Go2's standing height in metres, and its gait's period in seconds. Others are scaled as pendulums are.
const GO2: [f64; 2] = [0.3, 0.5];

pub(super) struct Legs {
    base: usize,
    /// Each leg's lowest geom, and its joints from the hip down, as indices among the robot's.
    feet: Vec<(usize, Vec<usize>)>,
}

/// None unless the robot is free, or is a URDF that should be, and two or more of its limbs reach equally far down.
pub(super) fn legs(draft: &Draft, joints: &[RobotJoint]) -> Option<Legs> {
    let model = &draft.model;
    let base = model.body_rootid(model.jnt_bodyid(joints.first()?.joint));
    let has_leg_names = named(model, Object::Body).filter(|(_, name)| has_word(name, &LEG_WORDS)).count() >= 2;
    let should_be_free = draft.urdf_speeds.is_some() && has_leg_names && model.body_jntnum(base) == 0;
    if !(model.free_joint(base).is_some() || should_be_free) || model.name(Object::Body, base).is_none() {
        return None;
    }
    let kinematics = Kinematics::new(model, &draft.qpos(), joints);
    let chain = |geom: usize| {
        let carries = |&index: &usize| {
            ancestors(model, model.geom_bodyid(geom)).any(|body| body == model.jnt_bodyid(joints[index].joint))
        };
        let mut chain: Vec<_> = (0..joints.len()).filter(carries).collect();
        chain.sort_by_key(|&index| joints[index].joint);
        chain
    };
    let mut limbs: Vec<_> = (0..model.count(Object::Geom))
        .filter(|&geom| model.can_collide(geom))
        .map(|geom| (geom, chain(geom)))
        .collect();
    limbs.retain(|(geom, chain)| chain.len() >= 2 && model.name(Object::Body, model.geom_bodyid(*geom)).is_some());
    limbs.sort_by(|one, other| kinematics.bottom(one.0).total_cmp(&kinematics.bottom(other.0)));
    let lowest = kinematics.bottom(limbs.first()?.0);
    let highest = lowest + 0.2 * (kinematics.data.xpos[base][2] - lowest);
    let mut feet = Vec::<(usize, Vec<usize>)>::new();
    for (geom, chain) in limbs.into_iter().filter(|(geom, _)| kinematics.bottom(*geom) <= highest) {
        // Legs may share a waist, but not the two joints that are farthest down.
        if feet
            .iter()
            .all(|(_, other)| !other.contains(&chain[chain.len() - 2]) && !chain.contains(&other[other.len() - 2]))
        {
            feet.push((geom, chain));
        }
    }
    feet.sort();
    (feet.len() >= 2).then_some(Legs { base, feet })
}

/// The task file, from `description` on.
pub(super) fn task(draft: &mut Draft, mut joints: Vec<RobotJoint>, Legs { base, feet }: &Legs) -> String {
    let model = &draft.model.clone();
    let kinematics = &mut Kinematics::new(model, &draft.qpos(), &joints);
    if draft.key.is_none() {
        crouch(&mut joints, feet, kinematics);
    }
    kinematics.set(&starts(&joints));
    let centre = DVec3::from(kinematics.data.xpos[*base]);
    let height = centre.z - feet.iter().map(|&(geom, _)| kinematics.bottom(geom)).fold(f64::MAX, f64::min);
    // Diagonal feet move together, and with more than four, every other one along each side.
    let side = |geom: usize| kinematics.data.geom_xpos[geom][1] > centre.y;
    let ahead = |geom: usize| {
        feet.iter()
            .filter(|(other, _)| {
                side(*other) == side(geom) && kinematics.data.geom_xpos[*other][0] > kinematics.data.geom_xpos[geom][0]
            })
            .count()
    };
    let phases: Vec<f64> =
        feet.iter().map(|&(geom, _)| ((ahead(geom) + usize::from(side(geom))) % 2) as f64 / 2.0).collect();
    let foot_name =
        |(geom, _): &(usize, _)| quoted(model.name(Object::Body, model.geom_bodyid(*geom)).unwrap_or_default());
    let names = feet.iter().map(foot_name).collect::<Vec<_>>().join(", ");

    let (body, camera) = (model.name(Object::Body, *base).unwrap_or_default(), draft.unused("side"));
    let free = if model.free_joint(*base).is_none() { "<freejoint/>" } else { "" };
    let position = spaced(DVec3::new(0.0, -4.0, 1.0) * height.max(0.2));
    draft.add_to_body(
        body,
        &format!(r#"{free}<camera name="{camera}" mode="track" pos="{position}" xyaxes="1 0 0 0 0.3 1"/>"#),
    );
    let ground = draft.floor().map(|(_, height)| height).unwrap_or_else(|| {
        let floor = format!(
            r#"<geom name="{}" type="plane" size="0 0 0.1" contype="1" conaffinity="1" group="0"/>"#,
            draft.unused("floor")
        );
        draft.additions.push(format!("<worldbody>{floor}</worldbody>"));
        0.0
    });
    // Legs are soft, as in legged_gym: a Go2 has a gain of 30 for its 24 N·m.
    for RobotJoint { servo, is_scenes, .. } in joints.iter_mut().filter(|joint| !joint.has_own_gain && !joint.is_slide)
    {
        let kp = 1.3 * servo.max_force.unwrap_or(servo.kp);
        (servo.kp, servo.kv, servo.armature, *is_scenes) = (kp, Some(kp / 30.0), Some(kp / 3000.0), false);
    }

    let (name, body, actuators, start_pose) =
        (&draft.name, quoted(body), joints::actuators(&joints), joints::start_pose(&joints));
    let scale = (height.max(0.02) / GO2[0]).sqrt();
    let [period, speed, swing] =
        [(GO2[1] * scale / 0.04).round().max(1.0) * 0.04, scale.min(1.0), (0.2 * height).clamp(0.005, 0.1)].map(short);
    let [start, fallen, variance, sideways] =
        [ground + 1.03 * height, ground + 0.5 * height, 0.25 * speed * speed, speed / 2.0].map(short);
    format!(
        r#"description = "Walks at the commanded speed"
episode_steps = 500

commands = [
    {{ name = "forward", range = [-{speed}, {speed}] }},
    {{ name = "leftward", range = [-{sideways}, {sideways}] }},
    {{ name = "turning", range = [-1, 1] }},
]
resample_commands = {{ steps = 200, standing = 0.1, min_norm = 0.2 }}

min_reward = 0
reward = [
    {{ name = "track_speed", term = "track", point = "base", forward = "forward", leftward = "leftward", variance = {variance}, weight = 2 }},
    {{ name = "track_turn", term = "track", point = "base", turning = "turning", variance = 0.25, weight = 1 }},
    {{ term = "gait", feet = [{names}], phases = {phases:?}, period = {period}, height = {swing}, weight = 2 }},
    {{ term = "tilt", point = "base", weight = -10 }},
    {{ name = "bounce", term = "squared_speed", point = "base", motions = ["upward"], weight = -0.5 }},
    {{ name = "sway", term = "squared_speed", point = "base", motions = ["rolling", "pitching"], weight = -0.05 }},
    {{ term = "pose_error", weight = -0.1 }},
    {{ term = "joint_limits", share = 0.9, weight = -1 }},
    {{ term = "action_change", weight = -0.01 }},
    {{ name = "alive", term = "bonus", weight = 0.5 }},
]
terminate = ["$fallen", "$tipped"]
success = [{{ term = "none", of = ["$fallen", "$tipped"] }}]
measures.speed_error = {{ term = "speed_error", point = "base", forward = "forward", leftward = "leftward" }}
averaged_measures = ["speed_error"]

place = [{{ body = {body}, x = [0, 0], y = [0, 0], z = [{start}, {start}], yaw_degrees = [-180, 180] }}]
dynamics = [
    {{ term = "mass", body = {body}, scale = [0.9, 1.2] }},
    {{ term = "servo_gain", scale = [0.8, 1.2] }},
    {{ term = "joint_offset", degrees = [-1, 1] }},
    {{ term = "command_delay", seconds = [0, 0.02] }},
    {{ term = "push", seconds = 5, speed = {sideways} }},
    {{ term = "sensor_noise", joint_position = 0.01, joint_velocity = 0.5, angular_velocity = 0.1, gravity = 0.02 }},
]

[parameters]
fallen = {{ term = "below", point = "base", height = {fallen} }}
tipped = {{ term = "tilted", point = "base", degrees = 45 }}

[robot]
model = {name}
{actuators}limiter = false
max_speed = 30
max_acceleration = 2000
start_pose = {start_pose}
start_spread = 0.1

[action]
kind = "joint_position"
scale = 0.6

[points]
base = {{ body = {body} }}

[observation]
kind = "state"
asymmetric = true
policy = [
    {{ term = "angular_velocity" }},
    {{ term = "gravity" }},
    {{ term = "command", name = "forward" }},
    {{ term = "command", name = "leftward" }},
    {{ term = "command", name = "turning" }},
    {{ term = "joint_position" }},
    {{ term = "joint_velocity" }},
    {{ term = "last_action" }},
    {{ term = "gait_phase", period = {period} }},
]
privileged = [{{ term = "velocity", point = "base" }}, {{ term = "ground", point = "base", places = [[0, 0]] }}]
"#
    )
}

/// Bends each leg from straight, with its foot kept beneath where it was, and on two legs kept level.
fn crouch(joints: &mut [RobotJoint], feet: &[(usize, Vec<usize>)], kinematics: &mut Kinematics) {
    let (model, is_biped) = (kinematics.model.clone(), feet.len() == 2);
    let turn = |now: &Kinematics, geom: usize| {
        let [w, x, y, z] = now.data.xquat[model.geom_bodyid(geom)];
        DQuat::from_xyzw(x, y, z, w)
    };
    let straight: Vec<_> = (feet.iter())
        .map(|(geom, chain)| {
            let own = chain
                .iter()
                .copied()
                .filter(|index| feet.iter().filter(|(_, other)| other.contains(index)).count() == 1);
            (own.collect::<Vec<_>>(), DVec3::from(kinematics.data.geom_xpos[*geom]), turn(kinematics, *geom))
        })
        .collect();
    let mut pose = starts(joints);
    for (&(geom, _), (chain, foot, level)) in feet.iter().zip(straight) {
        let length = (kinematics.anchor(joints[chain[0]].joint).z - foot.z).max(1e-3);
        let target = foot + DVec3::Z * length * (1.0 - CROUCH[usize::from(!is_biped)]);
        let from = pose.clone();
        kinematics.minimise(&mut pose, joints, &chain, |now, pose| {
            let tilt = if is_biped { turn(now, geom).angle_between(level).powi(2) } else { 0.0 };
            let moved = chain.iter().map(|&index| (pose[index] - from[index]).powi(2)).sum::<f64>();
            DVec3::from(now.data.geom_xpos[geom]).distance_squared(target) / length.powi(2) + 0.1 * tilt + 1e-4 * moved
        });
    }
    joints.iter_mut().zip(pose).for_each(|(joint, position)| joint.start = position);
}
