//! Position servos in place of a scene's own actuators, so that any model's joints can be a robot's.

use std::fmt::Write;

use roxmltree::{Document, Node};
use saccade_support::document::suggest;
use serde::Deserialize;

use super::xml::{self, Edits};
use crate::values::{Interval, SpecError, require_within};

/// A servo gives its full force at this error, in radians. An STS3215 does at 0.17.
const SATURATION: f64 = 0.1;
/// Its rotor's inertia keeps a light link from swinging faster than this, in radians a second, which is stable at
/// timesteps of up to 10 ms.
const NATURAL_FREQUENCY: f64 = 50.0;
/// A range wider than the first does not fit a servo's encoder, and is narrowed to the second.
const TURN: [f64; 2] = [6.27, 6.0];
/// In metres either way, for a slide with no limits.
pub(crate) const SLIDE_TRAVEL: f64 = 0.5;
pub(crate) const GRAVITY: f64 = 9.81;

/// An entry of `robot.actuators`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServoSpec {
    pub(crate) joint: String,
    pub(crate) range: Interval,
    pub(crate) kp: f64,
    /// Critical damping, if it is left out.
    pub(crate) kv: Option<f64>,
    pub(crate) max_force: Option<f64>,
    pub(crate) armature: Option<f64>,
}

impl ServoSpec {
    /// A geared servo for a joint of which only the force limit is known.
    pub(crate) fn for_force(joint: &str, [low, high]: [f64; 2], is_slide: bool, max_force: f64) -> Self {
        let transmission = if is_slide { (high - low) / std::f64::consts::PI } else { 1.0 };
        let kp = max_force / (SATURATION * transmission);
        let (range, armature) = (Interval { low, high }, Some(kp / NATURAL_FREQUENCY.powi(2)));
        Self { joint: joint.to_owned(), range, kp, kv: None, max_force: Some(max_force), armature }
    }

    /// Every attribute is written, so that the scene's defaults for other actuators have no say.
    pub(super) fn mjcf(&self) -> String {
        let Self { joint, range: Interval { low, high }, kp, kv, max_force, .. } = self;
        // A positive third parameter is a damping ratio.
        let (joint, damping) = (xml::escaped(joint), kv.map_or(1.0, |kv| -kv));
        let (is_limited, force) = (max_force.is_some(), max_force.unwrap_or(0.0));
        format!(
            r#"<general name="{joint}" joint="{joint}" gear="1" dyntype="none" gaintype="fixed" biastype="affine" gainprm="{kp}" biasprm="0 -{kp} {damping}" ctrllimited="true" ctrlrange="{low} {high}" forcelimited="{is_limited}" forcerange="-{force} {force}"/>"#
        )
    }

    pub(super) fn replace_actuators(servos: &[Self], scene: &str) -> Result<String, SpecError> {
        let document = Document::parse(scene).map_err(|error| (error.to_string(), "correct the scene".to_owned()))?;
        let (mut edits, mut added) = (Edits::default(), String::new());
        let is_in = |node: &Node, section: &str| node.parent().is_some_and(|parent| parent.has_tag_name(section));
        for node in document.descendants() {
            if node.has_tag_name("actuator") && is_in(&node, "mujoco")
                || node.has_attribute("actuator") && is_in(&node, "sensor")
            {
                edits.replace(node, &"\n".repeat(scene[node.range()].matches('\n').count()));
            } else if node.has_tag_name("key") {
                ["ctrl", "act"].into_iter().for_each(|attribute| edits.remove(node, attribute));
            }
        }
        let joints = document.descendants().filter(|node| node.has_tag_name("joint") && is_in(node, "body"));
        let joints: Vec<_> = joints.filter_map(|node| Some((node.attribute("name")?, node))).collect();
        for (index, servo) in servos.iter().enumerate() {
            let at = |(cause, remedy): SpecError| (format!("`robot.actuators[{index}]`: {cause}"), remedy);
            let Some(&(_, joint)) = joints.iter().find(|(name, _)| *name == servo.joint) else {
                let nearest = suggest(&servo.joint, joints.iter().map(|(name, _)| name));
                return Err(at((format!("there is no joint `{}`", servo.joint), nearest)));
            };
            if servos[..index].iter().any(|earlier| earlier.joint == servo.joint) {
                return Err(at((format!("`{}` has a servo already", servo.joint), "take one out".to_owned())));
            }
            servo.check().map_err(at)?;
            servo.armature.iter().for_each(|armature| edits.set(joint, "armature", &armature.to_string()));
            let _ = write!(added, "{}", servo.mjcf());
        }
        // Explicit integration of a servo's damping diverges on a light link.
        let sections = format!(r#"<option integrator="implicitfast"/><actuator>{added}</actuator>"#);
        Ok(xml::append_sections(&edits.apply(scene), &sections))
    }

    fn check(&self) -> Result<(), SpecError> {
        require_within("kp", self.kp, 1e-6, 1e12)?;
        require_within("max_force", self.max_force.unwrap_or(1.0), 1e-6, 1e12)?;
        require_within("kv", self.kv.unwrap_or(0.0), 0.0, 1e12)?;
        require_within("armature", self.armature.unwrap_or(0.0), 0.0, 1e12)
    }
}

/// The part of a hinge's range around `start` that a single-turn encoder covers. None if it covers all of it.
pub(crate) fn within_one_turn([low, high]: [f64; 2], start: f64) -> Option<[f64; 2]> {
    let half = TURN[1] / 2.0;
    (high - low > TURN[0]).then(|| {
        let middle = ((start * 100.0).round() / 100.0).clamp(-half, half).clamp(low + half, high - half);
        [(middle - half).min(start), (middle + half).max(start)]
    })
}
