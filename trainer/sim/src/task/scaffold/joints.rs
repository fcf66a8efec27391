//! Makes a robot's joints of a scene's: one position servo for each that moves on its own.

use std::f64::consts::PI;

use saccade_physics::{Model, Object};

use super::{Draft, ancestors, list, quoted, short};
use crate::source::{GRAVITY, SLIDE_TRAVEL, ServoSpec, escaped, within_one_turn};
use crate::values::Interval;

/// A pose that saccade chooses keeps this share of each range away from its ends.
const MARGIN: f64 = 0.04;

pub(super) struct RobotJoint {
    pub(super) joint: usize,
    pub(super) is_slide: bool,
    pub(super) servo: ServoSpec,
    /// Whether the scene's own actuator is this servo.
    pub(super) is_scenes: bool,
    /// Whether its gain is the model's own.
    pub(super) has_own_gain: bool,
    pub(super) start: f64,
}

impl RobotJoint {
    pub(super) fn transmission(&self) -> f64 {
        if self.is_slide { (self.servo.range.high - self.servo.range.low) / PI } else { 1.0 }
    }

    /// The nearest position that is clear of the ends of its range.
    pub(super) fn inside(&self, position: f64) -> f64 {
        let Interval { low, high } = self.servo.range;
        position.clamp(low + MARGIN * (high - low), high - MARGIN * (high - low))
    }
}

/// The error says why the scene has no robot.
pub(super) fn find(draft: &mut Draft) -> Result<Vec<RobotJoint>, String> {
    let (model, mut joints) = (&*draft.model.clone(), Vec::<RobotJoint>::new());
    let is_driven = |joints: &[RobotJoint], joint: usize| {
        joints
            .iter()
            .any(|known| known.joint == joint || model.mimics_of(known.joint).iter().any(|it| it.mimic == joint))
    };
    for actuator in 0..model.count(Object::Actuator) {
        let driven = model.actuated_joints(actuator);
        let Some(&(joint, gear)) = driven.first() else {
            return Err(format!("its actuator number {} drives neither hinges nor slides", actuator + 1));
        };
        if is_driven(&joints, joint) {
            continue;
        }
        let mut moment = gear;
        for &(other, ratio) in &driven[1..] {
            let mimic = model.mimics_of(joint).into_iter().find(|coupling| coupling.mimic == other);
            moment += ratio
                * mimic
                    .map_or_else(|| couple(draft, [other, joint], (ratio / gear).signum()), |it| Ok(it.multiplier))?;
        }
        let force = model.force_limit(actuator).map(|force| force * moment.abs());
        joints.push(robot_joint(draft, joint, Some(actuator), force)?);
    }
    if model.count(Object::Actuator) == 0 {
        for joint in (0..model.count(Object::Joint)).filter(|&joint| model.is_scalar_joint(joint)) {
            if !is_driven(&joints, joint) {
                joints.push(robot_joint(draft, joint, None, None)?);
            }
        }
    }
    if joints.is_empty() {
        return Err("has no hinges or slides for a policy to move".to_owned());
    }
    let made = joints.iter().filter(|joint| !joint.has_own_gain && draft.urdf_speeds.is_none());
    if let Some(names) =
        made.map(|joint| format!("`{}`", joint.servo.joint)).reduce(|all, next| format!("{all}, {next}"))
    {
        draft.notes.push(format!("these joints had no position servo, and `robot.actuators` gives them one: {names}"));
    }
    if joints.len() < model.count(Object::Actuator) {
        joints[0].is_scenes = false;
    }
    Ok(joints)
}

/// Ties together two joints that only a tendon joined, as one servo is to drive both. Gives `multiplier`.
fn couple(draft: &mut Draft, joints: [usize; 2], multiplier: f64) -> Result<f64, String> {
    let [mimic, joint] = [name(&draft.model, joints[0])?, name(&draft.model, joints[1])?];
    draft.notes.push(format!("`{mimic}` shares a tendon with `{joint}`, and now follows it"));
    let (mimic, joint) = (escaped(&mimic), escaped(&joint));
    draft.additions.push(format!(
        r#"<equality><joint joint1="{mimic}" joint2="{joint}" polycoef="0 {multiplier} 0 0 0"/></equality>"#
    ));
    Ok(multiplier)
}

fn name(model: &Model, joint: usize) -> Result<String, String> {
    model.name(Object::Joint, joint).map(str::to_owned).ok_or(format!("its joint number {} has no name", joint + 1))
}

fn robot_joint(
    draft: &mut Draft,
    joint: usize,
    actuator: Option<usize>,
    force: Option<f64>,
) -> Result<RobotJoint, String> {
    let model = &*draft.model.clone();
    let (name, is_slide, start) = (name(model, joint)?, model.is_slide(joint), draft.qpos()[model.jnt_qposadr(joint)]);
    let address = actuator.and_then(|actuator| model.servo_joint(actuator));
    let open = if is_slide { [start - SLIDE_TRAVEL, start + SLIDE_TRAVEL] } else { [f64::MIN / 2.0, f64::MAX / 2.0] };
    let whole @ [low, high] = address.map(|address| address.range).or(model.joint_range(joint)).unwrap_or(open);
    let start = if (low - 1e-3..=high + 1e-3).contains(&start) { start.clamp(low, high) } else { low.midpoint(high) };
    let range @ [low, high] = within_one_turn(whole, start).filter(|_| !is_slide).unwrap_or(whole);
    if model.joint_range(joint).is_none() || range != whole {
        let (has, unit) = (
            if range == whole || whole == open { "no stops" } else { "more travel than a servo" },
            if is_slide { "m" } else { "rad" },
        );
        draft.notes.push(format!("`{name}` has {has}, so its range is {low:.2} to {high:.2} {unit}"));
    }

    let force = force.into_iter().chain(model.joint_force_limit(joint)).reduce(f64::min).filter(|&force| force > 0.0);
    let mut servo = ServoSpec::for_force(&name, range, is_slide, force.unwrap_or_else(|| 2.0 * load(model, joint)));
    servo.armature = servo.armature.filter(|&armature| armature > model.dof_armature()[model.jnt_dofadr(joint)]);
    let own = actuator.filter(|&actuator| model.is_position_actuator(actuator));
    if let Some(actuator) = own {
        let squared = model.actuated_joints(actuator)[0].1.powi(2);
        let (kp, kv) = (model.kp(actuator) * squared, Some(model.kv(actuator) * squared));
        servo = ServoSpec { kp, kv, max_force: force, armature: None, ..servo };
    }
    let is_scenes =
        address.is_some() && range == whole && own.is_some_and(|own| model.non_servo_attribute(own).is_none());
    Ok(RobotJoint {
        joint,
        is_slide,
        servo,
        is_scenes,
        has_own_gain: own.is_some() && draft.urdf_speeds.is_none(),
        start,
    })
}

/// A bound on the force that gravity puts on a joint in any pose.
fn load(model: &Model, joint: usize) -> f64 {
    let (own, length) = (model.jnt_bodyid(joint), |position: [f64; 3]| glam::DVec3::from(position).length());
    let carried = (own..model.count(Object::Body)).filter(|&body| ancestors(model, body).any(|above| above == own));
    let lever = |body: usize| {
        let links =
            ancestors(model, body).take_while(|&above| above != own).map(|link| length(model.body_pose(link).position));
        if model.is_slide(joint) { 1.0 } else { links.sum::<f64>() + length(model.inertial_pose(body).position) }
    };
    (GRAVITY * carried.map(|body| model.body_mass()[body] * lever(body)).sum::<f64>()).max(if model.is_slide(joint) {
        5.0
    } else {
        0.1
    })
}

/// The line `actuators = [...]` of the `[robot]` table, unless the scene's own will do.
pub(super) fn actuators(joints: &[RobotJoint]) -> String {
    let entry = |RobotJoint { servo: ServoSpec { joint, range, kp, kv, max_force, armature }, .. }: &RobotJoint| {
        let optional = [("kv", kv), ("max_force", max_force), ("armature", armature)];
        let optional =
            optional.map(|(key, value)| value.map(|value| format!(", {key} = {}", short(value))).unwrap_or_default());
        let [low, high] = [range.low, range.high].map(|end| (end * 1e6).round() / 1e6);
        format!("{{ joint = {}, range = [{low}, {high}], kp = {}{} }}", quoted(joint), short(*kp), optional.concat())
    };
    if joints.iter().all(|joint| joint.is_scenes) {
        String::new()
    } else {
        format!("actuators = {}\n", list(joints.iter().map(entry)))
    }
}

/// One number if every joint has the same, and otherwise a table by name.
pub(super) fn per_joint(joints: &[RobotJoint], value: impl Fn(&RobotJoint) -> f64) -> String {
    let values: Vec<f64> = joints.iter().map(value).collect();
    if values.windows(2).all(|pair| pair[0] == pair[1]) {
        return values[0].to_string();
    }
    let entries = joints.iter().zip(values).map(|(joint, value)| format!("{} = {value}", quoted(&joint.servo.joint)));
    format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
}

/// Rounded towards the middle of each range, so that it stays inside.
pub(super) fn start_pose(joints: &[RobotJoint]) -> String {
    per_joint(joints, |RobotJoint { start, servo: ServoSpec { range, .. }, .. }| {
        let [low, high] = [(range.low * 1e4).ceil(), (range.high * 1e4).floor()];
        (start * 1e4).round().max(low).min(high) / 1e4 + 0.0
    })
}
