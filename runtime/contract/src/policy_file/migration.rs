//! Brings a policy of format 1 up to date. Its contract says nothing of its servos, but its task and robot do.

use saccade_support::document::{self, get_any_case};
use serde::Deserialize;
use toml::{Table, Value};

use crate::{Contract, Joint, PolicyMetadata, Robot, contract};

/// The task's own file, and those that it extends, nearest first.
#[derive(Deserialize)]
struct TaskFiles {
    definition: String,
    #[serde(default)]
    bases: Vec<String>,
}

pub(crate) fn migrate(metadata: &mut PolicyMetadata) -> Result<(), String> {
    let PolicyMetadata { contract, task, robot, .. } = metadata;
    if std::mem::replace(&mut contract.format, contract::FORMAT) > 1 || contract.joints.is_empty() {
        return Ok(());
    }
    // A wrapped policy has no task.
    let Some(task) = task else { return Ok(()) };
    // Running it without the cap that it was trained with could burn a servo out.
    let files = task_files(task).ok_or("its task is damaged, so its torque limits are not known")?;
    contract.max_torque = contract.joints.iter().map(|joint| max_torque(&files, &joint.name)).collect();
    let robot = robot.as_ref().and_then(|text| Robot::from_toml(text, "").ok());
    contract.servo_gain = robot.and_then(|robot| servo_gain(contract, &robot, gain_scale(&files)?)).unwrap_or_default();
    Ok(())
}

fn task_files(json: &str) -> Option<Vec<Table>> {
    let TaskFiles { definition, bases } = serde_json::from_str(json).ok()?;
    [definition].iter().chain(&bases).map(|text| document::parse_keeping_case(text, "").ok()).collect()
}

fn max_torque(files: &[Table], joint: &str) -> f64 {
    let limit = files.iter().find_map(|file| get_any_case(get_any_case(file, "robot")?.as_table()?, "max_torque"));
    let fraction = match limit {
        Some(Value::Table(by_joint)) => by_joint.get(joint).or(by_joint.get("default")),
        for_all => for_all,
    };
    fraction.and_then(|value| value.clone().try_into().ok()).unwrap_or(1.0)
}

/// The last `servo_gain` term holds. A file's `dynamics` replaces what it inherits, and `more_dynamics` adds to that.
fn gain_scale(files: &[Table]) -> Option<[f64; 2]> {
    let replaces = |file: &Table| get_any_case(file, "dynamics").is_some();
    let counted = files.iter().position(replaces).map_or(files, |last| &files[..=last]);
    let lists =
        counted.iter().flat_map(|file| ["more_dynamics", "dynamics"].map(|key| get_any_case(file, key)?.as_array()));
    let mut terms = lists.flatten().flat_map(|list| list.iter().rev()).filter_map(Value::as_table);
    let is_gain = |name: &str| name.eq_ignore_ascii_case("servo_gain");
    match terms.find(|term| get_any_case(term, "term").and_then(Value::as_str).is_some_and(is_gain)) {
        Some(term) => get_any_case(term, "scale")?.clone().try_into().ok(),
        None => Some([1.0; 2]),
    }
}

fn servo_gain(contract: &Contract, robot: &Robot, scale: [f64; 2]) -> Option<Vec<[f64; 2]>> {
    let range = |joint: &Joint| {
        let modelled = robot.servo(&joint.name)?.mechanics?.gain;
        Some(scale.map(|factor| factor * modelled))
    };
    contract.joints.iter().map(range).collect()
}
