use std::path::Path;

use saccade_contract::{ActionMapping, Capabilities, Joint, PolicyCamera, PolicyFile, UserCommand};
use saccade_support::InputError;
use serde_json::{Value, json};

use super::Row;

/// It needs no ONNX Runtime, so it says nothing of whether the graph runs.
pub(super) fn summarise(path: &Path) -> Result<(Value, Vec<Row>), InputError> {
    let file = PolicyFile::load(path)?;
    let (contract, metadata) = (file.contract(), file.metadata());
    let training: Value =
        metadata.training.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();

    let length = contract.episode_steps.map_or("until stopped".to_owned(), |steps| format!("{steps} steps an episode"));
    let mut rows = vec![
        ("robot", contract.robot.clone().unwrap_or_else(|| "none".to_owned())),
        ("rate", format!("{:.1} Hz, {length}", 1.0 / contract.control_period)),
    ];
    for (Joint { name, range: [low, high], max_speed, .. }, start) in contract.joints.iter().zip(&contract.start_pose) {
        let limits = format!("{low:+.2} to {high:+.2} rad, {max_speed} rad/s");
        rows.push(("joints", format!("{name:<16}{limits}, starts at {start:+.2}")));
    }
    for (index, Joint { name, .. }) in contract.joints.iter().enumerate() {
        let gain = contract.trained_gain(index).map(|[low, high]| format!(", a gain of {low:.1} to {high:.1} N·m/rad"));
        let gain = contract.pd_gains(index).map(|[kp, kd]| format!(", kp {kp} and kd {kd}")).or(gain);
        let torque = contract.trained_torque(index) * 100.0;
        rows.push(("servos", format!("{name:<16}{torque:.0}% of its torque{}", gain.unwrap_or_default())));
    }
    rows.extend(contract.cameras.iter().map(|camera| ("cameras", describe(camera))));
    for term in &contract.observation {
        let history = if term.history > 1 { format!(" × {} steps", term.history) } else { String::new() };
        let caveat = if Capabilities::ALL.supplies(term) { "" } else { ", which no robot can supply" };
        rows.push(("observes", format!("{} ({}{history}){caveat}", term.label(), contract.width_of(term))));
    }
    let steps = contract.history.steps;
    rows.extend((steps > 1).then(|| ("observes", format!("all of that for {steps} steps"))));
    for UserCommand { name, range: [low, high], default, .. } in &contract.commands {
        rows.push(("commands", format!("{name}: {low} to {high}, at first {default}")));
    }
    let action = match &contract.action {
        ActionMapping::JointDelta { max_step, .. } => format!("moves each goal by up to {max_step:?} rad"),
        ActionMapping::JointPosition { offset, scale, .. } => format!("{offset:?} + {scale:?} × output, in rad"),
        ActionMapping::Direct { actuators } => format!("drives {} in simulation", actuators.join(", ")),
        ActionMapping::Discrete { choices, .. } => format!("one of {} choices, in simulation", choices.len()),
    };
    rows.extend(
        contract
            .estimate
            .iter()
            .map(|it| ("estimates", format!("{} ({})", it.point.as_ref().unwrap_or(&it.term), it.width))),
    );
    let action = action + &contract.n_action_steps.map(|steps| format!(", in chunks of {steps}")).unwrap_or_default();
    let in_ms = |[low, high]: [f64; 2]| format!("{:.0} to {:.0} ms", low * 1e3, high * 1e3);
    let delays = format!("camera {}, command {}", in_ms(contract.camera_delay), in_ms(contract.command_delay));
    let [steps, seconds, seed] = ["env_steps", "seconds", "seed"].map(|key| &training[key]);
    let run = training["algorithm"].as_str().map(|name| format!("{name}, {steps} steps in {seconds} s, seed {seed}"));
    rows.extend([("action", action), ("trained delay", delays), ("training", run.unwrap_or("not recorded".into()))]);
    rows.push(("file", format!("{} kB, with {} reference cases", file.bytes().len() / 1000, metadata.reference.len())));
    let object = json!({ "kind": "policy", "contract": contract, "training": training, "reference_cases": metadata.reference.len() });
    Ok((object, rows))
}

fn describe(PolicyCamera { name, view, parent, pose, frames, max_depth, .. }: &PolicyCamera) -> String {
    let [_, degrees] = view.field_of_view().map(f64::to_degrees);
    let ([x, y, z], parent) = (pose.position, parent.as_deref().unwrap_or("the world"));
    let mut line = format!("{name}: {}×{}", view.width, view.height);
    line.extend(max_depth.map(|metres| format!(" depth to {metres} m")));
    line.extend((*frames > 1).then(|| format!(", {frames} frames")));
    format!("{line}, {degrees:.0}° high, at ({x:.3}, {y:.3}, {z:.3}) m in {parent}")
}
