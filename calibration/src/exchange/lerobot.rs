//! LeRobot's calibration files: those since June 2025, and the older ones.

use std::path::{Path, PathBuf};

use saccade_contract::{Joint, Robot, Sweep};
use serde_json::{Value, json};

use super::tree::{integer, to_key};
use super::{Calibration, ImportError, ImportOptions, Imported};
use crate::JointZero;
use crate::zero::{RADIANS_PER_TICK, wrap_problem};

const REDO: &str = "calibrate that arm again, moving every joint from stop to stop";
const CORRECT_IT: &str = "correct it, or copy it again from LeRobot's folder";
/// The SO-101's joints, each with its range in degrees. Then, for the old format: the degrees that it gave the model's
/// zero, and whether it inverted a servo that is mounted as the model assumes.
const SO101: [(&str, [f64; 2], f64, bool); 6] = [
    ("shoulder_pan", [-110.0, 110.0], 0.0, false),
    ("shoulder_lift", [-100.0, 100.0], 90.0, true),
    ("elbow_flex", [-96.8, 96.8], 90.0, false),
    ("wrist_flex", [-95.0, 95.0], 0.0, false),
    ("wrist_roll", [-157.2, 157.2], 0.0, true),
    ("gripper", [-10.0, 100.0], 0.0, false),
];
/// The old format's reference poses were set by eye.
const OLD_ERROR_DEGREES: f64 = 7.0;

/// The one joint that LeRobot itself leaves unswept, and the one whose `drive_mode` it obeys by default.
const FULL_TURN_JOINT: &str = "wrist_roll";
pub(super) const GRIPPER: &str = "gripper";

/// The robots' calibration files in LeRobot's folder, newest first. `variable` reads a path from the environment.
pub fn lerobot_files(variable: impl Fn(&str) -> Option<PathBuf>) -> Vec<PathBuf> {
    let locations = [
        ("HF_LEROBOT_CALIBRATION", "robots"),
        ("HF_LEROBOT_HOME", "calibration/robots"),
        ("HF_HOME", "lerobot/calibration/robots"),
        ("XDG_CACHE_HOME", "huggingface/lerobot/calibration/robots"),
        ("HOME", ".cache/huggingface/lerobot/calibration/robots"),
    ];
    let robots = locations.into_iter().find_map(|(name, below)| Some(variable(name)?.join(below)));
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let kinds = robots.iter().flat_map(|robots| entries(robots));
    let mut files: Vec<PathBuf> = kinds.flat_map(|kind| entries(&kind)).collect();
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    files
}

/// None if the tree is not one of LeRobot's.
pub(super) fn read(tree: &Value, options: &ImportOptions) -> Option<Result<Imported, ImportError>> {
    let so101 = SO101.map(|(name, degrees, ..)| Joint::new(name, degrees.map(f64::to_radians), 1.0, 1.0));
    let entries = tree.as_object()?;
    if entries.contains_key("motor_names") {
        let names = so101.each_ref().map(|joint| joint.name.as_str());
        let matches = options.joints.iter().try_for_each(|wanted| check_names(&names, wanted));
        return Some(matches.and_then(|()| read_old(tree, &so101)));
    }
    let is_servo = |entry: &Value| entry.get("homing_offset").or(entry.get("range_min")).is_some();
    entries.values().any(is_servo).then(|| {
        let joints = options.joints.as_deref().unwrap_or(&so101);
        let key = |prefix: &str, joint: &Joint| format!("{prefix}{}", to_key(&joint.name));
        let prefix = arm_prefix(&Vec::from_iter(entries.keys().map(String::as_str)), joints, options)?;
        let zeros = joints.iter().map(|joint| read_servo(&tree[key(prefix, joint)], joint));
        let mut zeros = zeros.collect::<Result<Vec<_>, _>>()?;
        check_ids(&zeros)?;
        options.keep_directions(&mut zeros)?;

        let mut imported = Imported::new("lerobot", Calibration::Joints(zeros));
        let others = entries.keys().filter(|name| joints.iter().all(|joint| key(prefix, joint) != **name));
        if let others @ [_, ..] = &others.map(String::as_str).collect::<Vec<_>>()[..] {
            imported.notes.push(format!("these servos are not the arm's, and were left out: {}", others.join(", ")));
        }
        Ok(imported)
    })
}

/// What the arm's joint names start with, in a file that also has wheels or another arm: `arm_`, `left_` and so on.
fn arm_prefix<'a>(names: &[&'a str], joints: &[Joint], options: &ImportOptions) -> Result<&'a str, ImportError> {
    let has_all =
        |prefix: &&str| joints.iter().all(|joint| names.contains(&&*format!("{prefix}{}", to_key(&joint.name))));
    let first = joints.first().map(|joint| to_key(&joint.name)).unwrap_or_default();
    // `shoulder_pan` is not the joint `pan` of an arm called `shoulder`.
    let is_whole = |name: &&&str| SO101.iter().all(|(own, ..)| own.len() <= first.len() || !name.ends_with(own));
    let prefixes = names.iter().filter(is_whole).filter_map(|name| name.strip_suffix(&first));
    let arms: Vec<&str> = prefixes.filter(has_all).collect();
    let wanted = options.camera.as_deref().map(to_key).unwrap_or_default();
    match arms.iter().filter(|prefix| prefix.starts_with(&wanted)).collect::<Vec<_>>()[..] {
        [prefix] => Ok(prefix),
        _ if arms.is_empty() => Err(wrong_arm(names, joints)),
        _ if wanted.is_empty() && arms.contains(&"") => Ok(""),
        // The other arm's zeros would be wrong, so there is no default.
        _ => {
            let arms: Vec<_> = arms.iter().map(|prefix| format!("`{}`", prefix.trim_end_matches('_'))).collect();
            Err((format!("holds the arms {}", arms.join(" and ")), "give --from the one that this robot is"))
        }
    }
}

pub(super) fn check_names(names: &[&str], joints: &[Joint]) -> Result<(), ImportError> {
    let is_named = |joint: &Joint| names.iter().any(|name| to_key(name) == to_key(&joint.name));
    if names.len() == joints.len() && joints.iter().all(is_named) { Ok(()) } else { Err(wrong_arm(names, joints)) }
}

fn wrong_arm(names: &[&str], joints: &[Joint]) -> ImportError {
    let wanted: Vec<_> = joints.iter().map(|joint| joint.name.as_str()).collect();
    let cause = format!("is for another arm: it has {}, and this arm has {}", names.join(", "), wanted.join(", "));
    (cause, "give this arm's own file, or name the right robot file with --robot")
}

pub(super) fn check_ids(zeros: &[JointZero]) -> Result<(), ImportError> {
    for (index, zero) in zeros.iter().enumerate() {
        if let Some((id, other)) = zero.id.zip(zeros[..index].iter().find(|other| other.id == zero.id)) {
            let cause = format!("has a duplicate id: `{}` and `{}` are both servo {id}", other.name, zero.name);
            let remedy = "give each servo its own with `saccade calibrate joints --set-id`, and calibrate again";
            return Err((cause, remedy));
        }
    }
    Ok(())
}

fn number(value: &Value, name: &str, key: &str, [least, most]: [i64; 2]) -> Result<i64, ImportError> {
    integer(value).filter(|number| (least..=most).contains(number)).ok_or_else(|| {
        let found = if value.is_null() { "missing".to_owned() } else { value.to_string().chars().take(40).collect() };
        (format!("`{key}` of `{name}` is {found}, and must be a whole number from {least} to {most}"), CORRECT_IT)
    })
}

/// The servo subtracts the homing offset from what it reports, so the range alone determines the zero.
fn read_servo(entry: &Value, joint: &Joint) -> Result<JointZero, ImportError> {
    let get = |key: &str, range: [i64; 2]| number(&entry[key], &joint.name, key, range);
    let ticks = [get("range_min", [0, 4095])? as u16, get("range_max", [0, 4095])? as u16];
    let sweep = Sweep { homing_offset: get("homing_offset", [-2047, 2047])? as i16, ticks };
    let ([low, high], reversed) = (ticks, get("drive_mode", [0, 1])? == 1);
    let zero = if low < high && wrap_problem(ticks).is_some() {
        let (name, zero_tick) = (joint.name.clone(), (low + high).div_ceil(2));
        JointZero { name, id: None, zero_tick, reversed, zero_error: None, sweep: None }
    } else {
        JointZero::between(joint, ticks, reversed).map_err(|cause| (cause, REDO))?
    };
    Ok(JointZero { id: Some(get("id", [0, 252])? as u8), sweep: Some(sweep), ..zero })
}

fn read_old(tree: &Value, so101: &[Joint]) -> Result<Imported, ImportError> {
    let names: Vec<_> = tree["motor_names"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    check_names(&names, so101)?;
    let read_joint = |(name, [closed, _], at_zero, is_inverted): (&str, [f64; 2], f64, bool)| {
        let index = names.iter().position(|listed| to_key(listed) == name).unwrap_or_default();
        let get = |key: &str, range: [i64; 2]| number(&tree[key][index], name, key, range).map(|ticks| ticks as f64);
        let [offset, start, end] = ["homing_offset", "start_pos", "end_pos"].map(|key| get(key, [-16384, 16384]));
        let (inverted, start, end) = (get("drive_mode", [0, 1])? == 1.0, start?, end?.abs());
        // They are a quarter of a turn apart, or for the gripper closed and open.
        match (end - start).abs() {
            0.0 => return Err((format!("`{name}` has a zero-width range: it starts and ends at tick {start}"), REDO)),
            ticks @ ..512.0 => return Err((format!("`{name}` moved only {ticks} ticks between its two poses"), REDO)),
            _ => {}
        }
        let ticks = |degrees: f64| degrees.to_radians() / RADIANS_PER_TICK;
        let (tick, reversed) = match name {
            "gripper" => (start - ticks(closed) * (end - start).signum(), end < start),
            _ => ((ticks(at_zero) - offset?) * if inverted { -1.0 } else { 1.0 }, inverted != is_inverted),
        };
        JointZero::at(name, tick, reversed, OLD_ERROR_DEGREES).map_err(|cause| (cause, REDO))
    };
    let zeros = SO101.into_iter().map(read_joint).collect::<Result<_, _>>()?;
    let mut imported = Imported::new("lerobot-old", Calibration::Joints(zeros));
    let note = "a file of this age does not record the servos' homing offsets, so nothing shows that it still holds";
    imported.notes.push(note.to_owned());
    Ok(imported)
}

/// A LeRobot calibration file for the robot's bus servos and what LeRobot will get wrong, or why there can be none.
pub fn to_lerobot(robot: &Robot) -> Result<(String, Vec<String>), String> {
    let entry = |JointZero { name, id, reversed, sweep, .. }: &JointZero| {
        let sweep = sweep.filter(|sweep| name == FULL_TURN_JOINT || wrap_problem(sweep.ticks).is_none());
        let Sweep { homing_offset, ticks: [low, high] } = sweep.ok_or(format!("`{name}` has no recorded `sweep`"))?;
        let (id, drive_mode) = (id.unwrap_or_default(), u8::from(*reversed));
        let fields = json!({
            "id": id, "drive_mode": drive_mode, "homing_offset": homing_offset, "range_min": low, "range_max": high
        });
        Ok(format!("    {}: {fields}", Value::from(name.as_str())))
    };
    let zeros = JointZero::all_of(robot);
    let warning = |JointZero { name, .. }: &JointZero| {
        format!("`{name}` is reversed, and in degrees, its default, LeRobot ignores that and turns it the wrong way")
    };
    let warnings = zeros.iter().filter(|zero| zero.reversed && zero.name != GRIPPER).map(warning).collect();
    match zeros.iter().map(entry).collect::<Result<Vec<_>, String>>()? {
        entries if entries.is_empty() => Err("it has no bus servos".to_owned()),
        entries => Ok((format!("{{\n{}\n}}\n", entries.join(",\n")), warnings)),
    }
}
