//! Writes a first task file for a scene, from what the scene holds.

use std::path::Path;

use glam::DVec3;
use mujoco_rs::prelude::{MjModel, MjtObjBase};
use saccade_support::InputError;

use crate::placement::free_joint;
use crate::source::Source;
use crate::task::{Drive, Names, Task, servo_drive};

const CONTROL_PERIOD: f64 = 0.05;

impl Task {
    /// The text of a task, named `name`, that runs on the MJCF file `scene` and is there to be edited. It refers to
    /// the file as `written_path`. If every actuator is a servo, the task has a robot.
    pub fn scaffold(name: &str, scene: &Path, written_path: &str) -> Result<String, InputError> {
        let source = Source::of_scene(scene)?;
        let model = source.compile(&source.scene, &scene.display().to_string())?;
        let names = Names::new(&model, Vec::new(), Vec::new(), Vec::new());
        let drives: Option<Vec<Drive>> = (0..model.actuator_trnid().len()).map(|at| servo_drive(&model, at)).collect();
        if model.actuator_trnid().is_empty() {
            return Err(InputError::new(scene.display(), "has no actuators", "give each joint a <position> actuator"));
        }

        let timestep = model.opt().timestep;
        let rate = 1.0 / ((CONTROL_PERIOD / timestep).round().max(1.0) * timestep);
        let (camera, additions) = match named(&names.cameras).next() {
            Some((_, camera)) => (camera.as_str(), String::new()),
            None => ("overview", added_camera(&model)),
        };
        let Aim { points, place } = aim(&model, &names);
        let (policy, robot) = match drives {
            Some(drives) => (r#"{ term = "joint_position" }, { term = "target_error" }"#, robot(name, &model, &drives)),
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

struct Aim {
    points: String,
    place: String,
}

/// The last site or body on what moves, and the last loose body or else a place in the air.
fn aim(model: &MjModel, names: &Names) -> Aim {
    let loose = named(&names.bodies)
        .rfind(|&(body, _)| free_joint(model, body).is_some() && !model.body_parentid().contains(&(body as i32)));
    let is_hand = |body: usize| body > 0 && loose.is_none_or(|(goal, _)| goal != body) && model.body_weldid()[body] > 0;
    let site = named(&names.sites).rfind(|&(site, _)| is_hand(model.site_bodyid()[site] as usize));
    let body = named(&names.bodies).rfind(|&(body, _)| is_hand(body));
    let hand = site.map(|(_, name)| format!("site = {}", quoted(name)));
    let hand = hand.or(body.map(|(_, name)| format!("body = {}", quoted(name)))).unwrap_or_default();
    let (goal, place) = match loose {
        Some((body, name)) => {
            let ([x, y, _], name) = (model.body_pos()[body], quoted(name));
            let [x, y] = [x, y].map(|middle| format!("[{:.3}, {:.3}]", middle - 0.05, middle + 0.05));
            (format!("body = {name}"), format!("place = [{{ body = {name}, x = {x}, y = {y} }}]\n"))
        }
        None => (format!("offset = {:.3?}", model.stat().center), String::new()),
    };
    Aim { points: format!("hand = {{ {hand} }}\ngoal = {{ {goal} }}"), place }
}

fn robot(name: &str, model: &MjModel, drives: &[Drive]) -> String {
    let start = |drive: &Drive| {
        let (joint, [low, high]) = (model.id_to_name(MjtObjBase::mjOBJ_JOINT, drive.joint), drive.range);
        let angle = model.qpos0()[drive.position];
        let angle = if (low..=high).contains(&angle) { angle } else { (low + high) / 2.0 };
        format!("{} = {angle:?}", quoted(joint.unwrap_or_default()))
    };
    let (name, start_pose) = (quoted(name), drives.iter().map(start).collect::<Vec<_>>().join(", "));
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

fn added_camera(model: &MjModel) -> String {
    let [x, y, z] = (DVec3::from(model.stat().center) + DVec3::new(1.0, 1.0, 0.8) * model.stat().extent).to_array();
    let camera = format!(r#"<camera name="overview" pos="{x:.3} {y:.3} {z:.3}" xyaxes="-1 1 0 -0.4 -0.4 1"/>"#);
    format!("# The scene has no camera with a name.\nscene_additions = '<worldbody>{camera}</worldbody>'\n")
}

fn named(names: &[String]) -> impl DoubleEndedIterator<Item = (usize, &String)> {
    names.iter().enumerate().filter(|(_, name)| !name.is_empty())
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}
