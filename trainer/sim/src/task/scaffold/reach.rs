//! The first task for anything but a legged robot: to bring its hand to a goal that a camera sees.

use glam::{DVec2, DVec3};
use saccade_physics::{GeomType, Object};

use super::joints::{self, RobotJoint, per_joint};
use super::kinematics::Kinematics;
use super::workspace::{Arm, GOAL_HEIGHT, Patch, starts};
use super::{Draft, camera, control_period, list, named, quoted, short, spaced};

pub(super) const PERIOD: f64 = 0.05;
/// Shares of the arm's reach: the radius of the ball that marks the goal, and how near the hand must come.
const BALL: f64 = 0.035;
const TOLERANCE: f64 = 0.045;
/// In servo radians: the speed of a joint that states none, the most that any is given, and a goal's step and lead.
const SPEED: [f64; 2] = [2.0, 4.0];
const MAX_STEP: f64 = 0.04;
const MAX_LEAD: f64 = 0.2;
/// The gain of an STS3215 in a model. Its supply and its settings change that far more than other servos'.
const STS3215_GAIN: f64 = 17.8;

/// What the hand is to be brought to.
struct Goal {
    /// Its entries in `points` and `place`.
    point: String,
    place: String,
    patch: Patch,
    /// Entries of `looks` and `reward`.
    looks: Vec<String>,
    rewards: Vec<String>,
}

/// The task file, from `description` on.
pub(super) fn task(draft: &mut Draft, mut joints: Vec<RobotJoint>) -> String {
    let kinematics = &mut Kinematics::new(&draft.model, &draft.qpos(), &joints);
    kinematics.set(&starts(&joints));
    let arm = Arm::find(draft, &joints, kinematics);
    let own_goal = free_body(draft, &joints, kinematics);
    let has_own_goal = own_goal.is_some();
    let Goal { point: goal, place, patch, mut looks, mut rewards } =
        own_goal.unwrap_or_else(|| ball(draft, &arm, &mut joints, kinematics));

    let in_view = [&patch.corners()[..], &[arm.hand(kinematics)]].concat();
    // A camera on the hand, such as a pan-tilt unit's, sees what the scene's author put there for it.
    let own = camera::seeing(kinematics, &in_view)
        .or_else(|| camera::seeing(kinematics, &[patch.centre]).filter(|_| has_own_goal));
    let camera = quoted(&own.unwrap_or_else(|| camera::add(draft, &in_view, 0.1 * arm.reach, patch.outwards)));
    let materials: Vec<_> = named(&draft.model, Object::Material).map(|(_, name)| quoted(name)).collect();
    if draft.urdf_speeds.is_some() && !materials.is_empty() {
        let entry = |material| {
            format!(r#"{{ term = "colour", material = {material}, saturation = [0, 0.4], value = [0.15, 1] }}"#)
        };
        looks.extend(materials.iter().map(entry));
    }
    looks.extend([
        r#"{ term = "background", saturation = [0, 0.5], value = [0, 1] }"#.to_owned(),
        r#"{ term = "light", tilt_degrees = [0, 65], ambient = [0.2, 0.6], diffuse = [0.2, 0.7], headlight = [0, 0.3] }"#.to_owned(),
        format!(r#"{{ term = "camera", camera = {camera}, shift = 0.01, turn_degrees = 1, fov_degrees = 1 }}"#),
        r#"{ term = "exposure", gain = [0.7, 1.3], tint = 0.1 }"#.to_owned(),
        r#"{ term = "noise", deviation = [0, 0.02] }"#.to_owned(),
    ]);

    let near = |name: &str, sharpness: f64, weight: f64| {
        format!(
            r#"{{ name = "{name}", term = "near", from = "hand", to = "goal", sharpness = {}, weight = {weight} }}"#,
            short(sharpness / arm.reach)
        )
    };
    rewards.splice(
        ..0,
        [
            near("approach", 3.5, 1.0),
            near("aim", 18.0, 0.5),
            r#"{ term = "action_change", weight = -0.01 }"#.to_owned(),
        ],
    );
    let (policy, state, robot) = match joints.is_empty() {
        true => (
            "",
            r#"{ term = "mujoco", field = "qpos" }, { term = "mujoco", field = "qvel" }"#,
            "\n[action]\nkind = \"direct\"\n".to_owned(),
        ),
        false => {
            rewards.push(r#"{ term = "pose_error", weight = -0.02 }"#.to_owned());
            (
                r#"{ term = "joint_position" }, { term = "target_error" }"#,
                r#"{ term = "joint_velocity" }, { term = "goal_error" }, { term = "last_action" }"#,
                robot(draft, &joints, kinematics),
            )
        }
    };
    let (rewards, looks, hand) = (list(rewards), list(looks), &arm.point);
    let (origin, scale, distance) =
        (patch.centre.to_array().map(short), short(9.0 / arm.reach), short(TOLERANCE * arm.reach));
    format!(
        r#"description = "Brings the point `hand` to the point `goal`"
episode_steps = 64

success = [{{ term = "within", from = "hand", to = "goal", distance = {distance} }}]
reward = {rewards}
place = [{place}]
looks = {looks}
{robot}
[points]
hand = {{ {hand} }}
goal = {{ {goal} }}

[observation]
cameras = [{{ camera = {camera}, width = 64, height = 64 }}]
policy = [{policy}]
privileged = [{state}, {{ term = "position", point = "goal" }}, {{ term = "offset", from = "hand", to = "goal" }}]
estimate = [
    {{ term = "position", point = "goal", origin = {origin:?}, scale = {scale} }},
    {{ term = "offset", from = "hand", to = "goal", scale = {scale} }},
]
"#
    )
}

/// The scene's last free body that is no part of the robot.
fn free_body(draft: &Draft, joints: &[RobotJoint], kinematics: &Kinematics) -> Option<Goal> {
    let model = &draft.model;
    let is_leaf = |body| (1..model.count(Object::Body)).all(|other| model.body_parentid(other) != body);
    let is_robots = |body| joints.iter().any(|joint| model.jnt_bodyid(joint.joint) == body);
    let (body, name) = named(model, Object::Body)
        .rfind(|&(body, _)| model.free_joint(body).is_some() && is_leaf(body) && !is_robots(body))?;
    let patch = Patch { centre: kinematics.data.xpos[body].into(), half_size: DVec2::splat(0.05), outwards: DVec3::X };
    Some(Goal {
        point: format!("body = {}", quoted(name)),
        place: placement(name, &patch),
        patch,
        looks: vec![],
        rewards: vec![],
    })
}

fn placement(body: &str, Patch { centre, half_size, .. }: &Patch) -> String {
    let [x, y] = [0, 1].map(|axis| [-1.0, 1.0].map(|side| short(centre[axis] + side * half_size[axis])));
    format!("{{ body = {}, x = {x:?}, y = {y:?} }}", quoted(body))
}

/// Adds a red ball: on a table if the hand gets over one, and otherwise at one place that the hand can reach.
fn ball(draft: &mut Draft, arm: &Arm, joints: &mut [RobotJoint], kinematics: &mut Kinematics) -> Goal {
    let (model, radius, name) = (draft.model.clone(), BALL * arm.reach, draft.unused("ball"));
    let floor = draft.floor().map(|(name, height)| (name.map(str::to_owned), height));
    let root = arm.chain.first().map(|&first| model.body_rootid(model.jnt_bodyid(joints[first].joint)));
    let of_base = (0..model.count(Object::Geom)).filter(|&geom| {
        let body = model.geom_bodyid(geom);
        model.body_weldid(body) == 0
            && Some(model.body_rootid(body)) == root
            && model.geom_type(geom) != GeomType::Plane
    });
    let lowest = of_base
        .map(|geom| kinematics.bottom(geom))
        .fold(root.map_or(0.0, |root| kinematics.data.xpos[root][2]), f64::min);
    let height = floor.as_ref().map_or(lowest, |(_, height)| *height);
    let (mut looks, mut rewards, mut point) = (Vec::new(), Vec::new(), format!("body = {}", quoted(&name)));

    let mut patch = match arm.patch(joints, kinematics, height, draft.key.is_some()) {
        Some(mut patch) => {
            let table = floor.map_or_else(|| Some(add_table(draft, &patch, arm.reach, &mut looks)), |(name, _)| name);
            rewards.extend(
                table.map(|table| format!(r#"{{ term = "pressing", geom = {}, weight = -0.5 }}"#, quoted(&table))),
            );
            point += &format!(", offset = [0, 0, {}]", short(GOAL_HEIGHT * arm.reach - radius));
            patch.centre.z += radius;
            patch
        }
        None => {
            let mut pose = starts(joints);
            for &index in &arm.chain {
                let (joint, range) = (&joints[index], joints[index].servo.range);
                let way = if joint.start > range.low.midpoint(range.high) { -0.5 } else { 0.5 };
                pose[index] = joint.inside(joint.start + way * joint.transmission());
            }
            kinematics.set(&pose);
            let centre = arm.hand(kinematics);
            kinematics.set(&starts(joints));
            draft.notes.push("its hand does not sweep a table, so the goal stays in one place; see `place`".to_owned());
            Patch { centre, half_size: DVec2::ZERO, outwards: DVec3::NEG_Y }
        }
    };
    let geom = format!(
        r#"<geom name="{name}" type="sphere" size="{}" rgba="0.85 0.1 0.1 1" contype="0" conaffinity="0" group="0"/>"#,
        short(radius)
    );
    draft
        .additions
        .push(format!(r#"<worldbody><body name="{name}" pos="{}">{geom}</body></worldbody>"#, spaced(patch.centre)));
    looks.push(format!(
        r#"{{ term = "colour", geom = "{name}", hue_degrees = [-12, 12], saturation = [0.7, 1], value = [0.55, 1] }}"#
    ));
    let place = placement(&name, &patch);
    patch.half_size += radius;
    Goal { point, place, patch, looks, rewards }
}

fn add_table(draft: &mut Draft, patch: &Patch, reach: f64, looks: &mut Vec<String>) -> String {
    let (name, position, size) = (draft.unused("table"), spaced(patch.centre), short(1.5 * reach));
    draft.additions.push(format!(
        r#"<worldbody><geom name="{name}" type="plane" pos="{position}" size="{size} {size} 0.1" contype="1" conaffinity="1" group="0"/></worldbody>"#
    ));
    looks.push(format!(r#"{{ term = "colour", geom = "{name}", saturation = [0, 0.5], value = [0.1, 1] }}"#));
    looks.push(format!(
        r#"{{ term = "texture", geom = "{name}", size = [{}, {}], contrast = [0.05, 0.8], share = 0.9 }}"#,
        short(0.25 * reach),
        short(2.0 * reach)
    ));
    name
}

/// The `dynamics`, `[robot]` and `[action]`.
fn robot(draft: &mut Draft, joints: &[RobotJoint], kinematics: &Kinematics) -> String {
    let (model, period) = (&draft.model, control_period(&draft.model, PERIOD));
    let stated =
        |joint: &RobotJoint| draft.urdf_speeds.as_ref()?.get(&joint.servo.joint).copied().filter(|&speed| speed > 0.0);
    let speed = |joint: &RobotJoint| {
        let [usual, most] = SPEED.map(|speed| speed * joint.transmission());
        stated(joint).map_or(usual, |speed| speed.min(most)).max(0.002)
    };
    let is_sts3215 = joints.iter().any(|joint| joint.has_own_gain && (joint.servo.kp - STS3215_GAIN).abs() < 0.1);
    let (weakest, loads) = (if is_sts3215 { 0.3 } else { 0.6 }, model.holding_torques(&kinematics.data.qpos));
    // A soft servo must be led further to hold its load, and to overcome its damping.
    let lead = |joint: &RobotJoint| {
        let dof = model.jnt_dofadr(joint.joint);
        let drag =
            (model.dof_damping()[dof] + joint.servo.kv.unwrap_or(0.0)) * MAX_STEP / period * joint.transmission();
        let needed = (1.5 * loads[dof].abs() + model.dof_frictionloss()[dof] + drag) / (weakest * joint.servo.kp);
        short((needed / joint.transmission()).clamp(MAX_LEAD, 1.0) * joint.transmission())
    };
    let (name, actuators, start_pose) = (&draft.name, joints::actuators(joints), joints::start_pose(joints));
    let max_speed = per_joint(joints, |joint| short(speed(joint)));
    let max_acceleration = per_joint(joints, |joint| short(20.0 * joint.transmission()));
    let max_step = per_joint(joints, |joint| short((MAX_STEP * joint.transmission()).min(speed(joint) * period)));
    let max_lead = per_joint(joints, lead);
    format!(
        r#"dynamics = [
    {{ term = "servo_gain", scale = [{weakest}, 1.3], spread = 0.15 }},
    {{ term = "servo_torque", scale = [0.7, 1] }},
    {{ term = "servo_acceleration", limit = [7, 50] }},
    {{ term = "joint_offset", degrees = [-1, 1] }},
    {{ term = "backlash", degrees = [0, 1] }},
    {{ term = "command_delay", seconds = [0, 0.1] }},
    {{ term = "camera_delay", seconds = [0, 0.1] }},
]

[robot]
model = {name}
{actuators}max_speed = {max_speed}
max_acceleration = {max_acceleration}
start_pose = {start_pose}
start_spread = 0.1

[action]
kind = "joint_delta"
max_step = {max_step}
max_lead = {max_lead}
"#
    )
}
