//! The entity paths of a recording.

use re_sdk::{EntityPath, EntityPathPart};

pub(crate) const TIMELINE: &str = "time";
pub(crate) const WORLD: &str = "world";
pub(crate) const FLOOR: &str = "world/floor";
pub(crate) const EVENTS: &str = "events";
pub(crate) const LATENCY: &str = "latency";
pub(crate) const STAGES: &str = "latency/stages";
pub(crate) const FIRMWARE_STATE: &str = "events/firmware";
pub(crate) const CLAMPS: &str = "clamps";
pub(crate) const TEMPERATURE: &str = "servos/temperature";
pub(crate) const VOLTAGE: &str = "servos/voltage";
pub(crate) const LOAD: &str = "servos/load";
pub(crate) const OUTCOMES: &str = "outcomes";
pub(crate) const ESTIMATE: &str = "world/estimate";
pub(crate) const CONTACTS: &str = "world/contacts";
pub(crate) const FOOT_FORCE: &str = "legs/foot_force";
pub(crate) const ATTITUDE: &str = "legs/attitude";
pub(crate) const BATTERY: &str = "legs/battery";
pub(crate) const RATES: &str = "legs/rates";

// Old recordings are read by these names, so they can never change.
pub(crate) const SETUP_RECORD: &str = "records/setup";
pub(crate) const STEP_RECORDS: &str = "records/steps";
pub(crate) const EVENT_RECORDS: &str = "records/events";
pub(crate) const POLICY_RECORD: &str = "records/policy";
pub(crate) const POLICY_COMPONENT: &str = "onnx";
pub(crate) const JSON_COMPONENT: &str = "json";
pub(crate) const IMAGES_COMPONENT: &str = "images";

/// Built from parts, because a name from a robot file may hold any character.
pub(crate) fn path(parts: &[&str]) -> EntityPath {
    EntityPath::new(parts.iter().map(|&part| EntityPathPart::from(part)).collect())
}

pub(crate) fn body(name: &str) -> EntityPath {
    path(&[WORLD, "bodies", name])
}

pub(crate) fn camera(name: &str) -> EntityPath {
    path(&[WORLD, "cameras", name])
}

/// Recordings are read by this name too.
pub(crate) fn frame(camera_name: &str) -> EntityPath {
    camera(camera_name) / "frame"
}

pub(crate) fn depth(camera: &str) -> EntityPath {
    path(&["depth", camera])
}

pub(crate) fn points(camera: &str) -> EntityPath {
    path(&[WORLD, "points", camera])
}

pub(crate) fn policy_input(camera: &str) -> EntityPath {
    path(&["policy", camera])
}

pub(crate) fn joint(name: &str) -> EntityPath {
    path(&["joints", name])
}

pub(crate) fn frame_age(camera: &str) -> EntityPath {
    path(&[LATENCY, "frame_age", camera])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A view's origin is stored as text, so the path must also parse back to itself.
    #[test]
    fn a_name_stays_one_part_of_its_path_whatever_it_holds() {
        for name in ["../../records/steps", "$origin/**", "upper arm\n- /world", "a\\b:c[0]", "épaule"] {
            for (path, parts) in [(joint(name), 2), (camera(name), 3)] {
                assert_eq!((path.len(), path.last().map(EntityPathPart::unescaped_str)), (parts, Some(name)));
                assert_eq!(EntityPath::parse_forgiving(&path.to_string()), path);
            }
        }
    }
}
