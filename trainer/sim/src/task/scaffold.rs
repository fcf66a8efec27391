//! Writes a first task file for a scene, from what the scene holds.

use std::path::Path;

use glam::DVec3;
use saccade_physics::{JointAddress, Model, Object};
use saccade_support::InputError;

use super::Task;
use crate::source::Source;

const CONTROL_PERIOD: f64 = 0.05;

impl Task {
    /// The text of a task, named `name`, that runs on the MJCF file `scene` and is there to be edited. It refers to
    /// the file as `written_path`. If every actuator is a servo, the task has a robot.
    pub fn scaffold(name: &str, scene: &Path, written_path: &str) -> Result<String, InputError> {
        let source = Source::of_scene(scene)?;
        let model = source.compile(&source.scene, &scene.display().to_string())?;
        let servos: Option<Vec<_>> = (0..model.count(Object::Actuator)).map(|at| model.servo_joint(at)).collect();
        if model.count(Object::Actuator) == 0 {
            return Err(InputError::new(scene.display(), "has no actuators", "give each joint a <position> actuator"));
        }

        let timestep = model.timestep();
        let rate = 1.0 / ((CONTROL_PERIOD / timestep).round().max(1.0) * timestep);
        let (camera, additions) = match named(&model, Object::Camera).next() {
            Some((_, camera)) => (camera, String::new()),
            None => ("overview", added_camera(&model)),
        };
        let [points, place] = hand_and_goal(&model);
        let (policy, robot) = match servos {
            Some(servos) => (r#"{ term = "joint_position" }, { term = "target_error" }"#, robot(name, &model, &servos)),
            None => ("", "[action]\nkind = \"direct\"\n".to_owned()),
        };
        let [name, scene, camera] = [name, written_path, camera].map(quoted);
        Ok(format!(
            r#"# docs/tasks.md lists every key and term. `saccade-lab tasks check` and `preview` show what an edit does.
format = 2
name = {name}
description = "Brings the point `hand` to the point `goal`"
scene = {scene}
control_rate = {rate:.6}
episode_steps = 64
{additions}
success = [{{ term = "within", from = "hand", to = "goal", distance = 0.02 }}]
reward = [
    {{ term = "near", from = "hand", to = "goal", sharpness = 8, weight = 1 }},
    {{ term = "action_change", weight = -0.01 }},
]
{place}
looks = [
    {{ term = "light", tilt_degrees = [0, 65], ambient = [0.2, 0.6], diffuse = [0.2, 0.7], headlight = [0, 0.3] }},
    {{ term = "camera", camera = {camera}, shift = 0.01, turn_degrees = 1, fov_degrees = 1 }},
    {{ term = "exposure", gain = [0.7, 1.3], tint = 0.1 }},
    {{ term = "noise", deviation = [0, 0.02] }},
]
{robot}
[points]
{points}

[observation]
cameras = [{{ camera = {camera}, width = 64, height = 64 }}]
policy = [{policy}]
privileged = [{{ term = "mujoco", field = "qpos" }}, {{ term = "mujoco", field = "qvel" }}, {{ term = "offset", from = "hand", to = "goal" }}]
estimate = [{{ term = "offset", from = "hand", to = "goal", scale = 20 }}]
"#
        ))
    }
}

/// The `points` and the `place`. The hand is the last moving site or body, and the goal the last free body, if any.
fn hand_and_goal(model: &Model) -> [String; 2] {
    let is_leaf = |body| (1..model.count(Object::Body)).all(|other| model.body_parentid(other) != body);
    let free = named(model, Object::Body).rfind(|&(body, _)| model.free_joint(body).is_some() && is_leaf(body));
    let is_hand = |body: usize| body > 0 && free.is_none_or(|(goal, _)| goal != body) && model.body_weldid(body) > 0;
    let site = named(model, Object::Site).rfind(|&(site, _)| is_hand(model.site_bodyid(site)));
    let body = named(model, Object::Body).rfind(|&(body, _)| is_hand(body));
    let hand = site.map(|(_, name)| format!("site = {}", quoted(name)));
    let hand = hand.or(body.map(|(_, name)| format!("body = {}", quoted(name)))).unwrap_or_default();
    let (goal, place) = match free {
        Some((body, name)) => {
            let ([x, y, _], name) = (model.body_pose(body).position, quoted(name));
            let [x, y] = [x, y].map(|middle| format!("[{:.3}, {:.3}]", middle - 0.05, middle + 0.05));
            (format!("body = {name}"), format!("place = [{{ body = {name}, x = {x}, y = {y} }}]\n"))
        }
        None => (format!("offset = {:.3?}", model.extent().0), String::new()),
    };
    [format!("hand = {{ {hand} }}\ngoal = {{ {goal} }}"), place]
}

fn robot(name: &str, model: &Model, addresses: &[JointAddress]) -> String {
    let start = |address: &JointAddress| {
        let (joint, [low, high]) = (model.name(Object::Joint, address.joint), address.range);
        let angle = model.qpos0()[address.qpos];
        let angle = if (low..=high).contains(&angle) { angle } else { (low + high) / 2.0 };
        format!("{} = {angle:?}", quoted(joint.unwrap_or_default()))
    };
    let (name, start_pose) = (quoted(name), addresses.iter().map(start).collect::<Vec<_>>().join(", "));
    format!(
        r#"dynamics = [
    {{ term = "servo_gain", scale = [0.3, 1.3], spread = 0.15 }},
    {{ term = "servo_torque", scale = [0.7, 1] }},
    {{ term = "servo_acceleration", limit = [7, 50] }},
    {{ term = "joint_offset", degrees = [-1, 1] }},
    {{ term = "backlash", degrees = [0, 1] }},
    {{ term = "command_delay", seconds = [0, 0.1] }},
    {{ term = "camera_delay", seconds = [0, 0.1] }},
]

[robot]
model = {name}
max_speed = 2
max_acceleration = 20
start_pose = {{ {start_pose} }}
start_spread = 0.1

[action]
kind = "joint_delta"
max_step = 0.06
max_lead = 0.2
"#
    )
}

fn added_camera(model: &Model) -> String {
    let [x, y, z] = (DVec3::from(model.extent().0) + DVec3::new(1.0, 1.0, 0.8) * model.extent().1).to_array();
    let camera = format!(r#"<camera name="overview" pos="{x:.3} {y:.3} {z:.3}" xyaxes="-1 1 0 -0.4 -0.4 1"/>"#);
    format!("# The scene has no camera with a name.\nscene_additions = '<worldbody>{camera}</worldbody>'\n")
}

fn named(model: &Model, kind: Object) -> impl DoubleEndedIterator<Item = (usize, &str)> {
    (0..model.count(kind)).filter_map(move |index| Some((index, model.name(kind, index)?)))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
