//! Converts a URDF robot to MJCF, with a servo for each joint that is not a mimic.

mod geometry;
mod inertia;
mod mesh_path;
mod reader;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use glam::{DQuat, DVec3, EulerRot};
use roxmltree::Document;
use saccade_support::InputError;
use urdf_rs::{Joint, JointType, Link, Robot};

use self::geometry::Geometries;
pub(super) use self::reader::is_urdf;
use super::servos::{GRAVITY, SLIDE_TRAVEL, ServoSpec, within_one_turn};
use super::xml::escaped;

/// Of the kinematic tree.
const MAX_DEPTH: usize = 64;
/// The start of the name of a `<numeric>` that holds a joint's velocity limit.
const MAX_SPEED: &str = "saccade_max_speed_";
/// As a share of a servo's. MuJoCo's constraints give way as far as what they move is light.
const MIMIC_ARMATURE: f64 = 0.1;

/// `host` is the MJCF that includes it, whose options and unit of angle then hold.
pub(super) fn to_mjcf(
    text: &str,
    path: &Path,
    host: Option<&Document>,
    notes: &mut Vec<String>,
) -> Result<String, InputError> {
    let robot = reader::read(text, path)?;
    let refuse = |cause: String| InputError::new(path.display(), cause, "correct it there");
    let root = root_of(&robot).map_err(refuse)?;
    let is_radian = |host: &Document| {
        host.descendants().any(|node| node.has_tag_name("compiler") && node.attribute("angle") == Some("radian"))
    };
    let per_radian = if host.is_none_or(is_radian) { 1.0 } else { 1_f64.to_degrees() };
    let geometries = Geometries::new(&robot, path);
    let mut writer =
        Writer { robot: &robot, path, per_radian, geometries, sections: Sections::default(), notes: Notes::default() };
    writer.link(root, None, 0)?;

    let Writer { sections: Sections { bodies, actuators, equalities, speeds }, geometries, notes: mended, .. } = writer;
    notes.extend(mended.lines());
    let options = r#"<compiler angle="radian"/><option timestep="0.005" integrator="implicitfast"/>"#;
    let (name, options, assets) = (escaped(&robot.name), if host.is_none() { options } else { "" }, geometries.assets);
    Ok(format!(
        "<mujoco model=\"{name}\">{options}\n<asset>\n{assets}</asset>\n<worldbody>\n{bodies}</worldbody>\n\
         <equality>\n{equalities}</equality>\n<actuator>\n{actuators}</actuator>\n<custom>\n{speeds}</custom>\n</mujoco>"
    ))
}

/// The velocity limits that a converted URDF gave its joints. None if the scene has no URDF.
pub(crate) fn max_speeds(scene: &str) -> Option<HashMap<String, f64>> {
    let document = Document::parse(scene).ok()?;
    let speeds = document.descendants().filter_map(|node| {
        Some((node.attribute("name")?.strip_prefix(MAX_SPEED)?.to_owned(), node.attribute("data")?.parse().ok()?))
    });
    Some(speeds.collect::<HashMap<_, _>>()).filter(|speeds| !speeds.is_empty())
}

/// The one link with no parent. Every other has exactly one, and descends from it.
fn root_of(robot: &Robot) -> Result<&Link, String> {
    let (mut links, mut parents) = (HashSet::new(), HashMap::new());
    if let Some(link) = robot.links.iter().find(|link| !links.insert(&link.name)) {
        return Err(format!("has two links called `{}`", link.name));
    }
    for Joint { name, parent, child, .. } in &robot.joints {
        if let Some(missing) = [&parent.link, &child.link].into_iter().find(|link| !links.contains(link)) {
            return Err(format!("the joint `{name}` needs the link `{missing}`, which it does not have"));
        }
        if parents.insert(&child.link, &parent.link).is_some() {
            return Err(format!("the link `{}` has two parents", child.link));
        }
    }
    let depth =
        |link| std::iter::successors(Some(link), |link| parents.get(*link).copied()).take(MAX_DEPTH + 1).count();
    if let Some(link) = robot.links.iter().find(|link| depth(&link.name) > MAX_DEPTH) {
        return Err(format!("the link `{}` is in a loop, or over {MAX_DEPTH} joints from the root", link.name));
    }
    match robot.links.iter().filter(|link| !parents.contains_key(&link.name)).collect::<Vec<_>>()[..] {
        [root] => Ok(root),
        [one, other, ..] => Err(format!("no joint connects the links `{}` and `{}`", one.name, other.name)),
        [] => Err("has no links".to_owned()),
    }
}

/// Kinds of repair, each with the links or joints that had it.
#[derive(Default)]
struct Notes(Vec<(&'static str, Vec<String>)>);

impl Notes {
    fn add(&mut self, repair: &'static str, name: &str) {
        match self.0.iter_mut().find(|(known, _)| *known == repair) {
            Some((_, names)) => names.push(format!("`{name}`")),
            None => self.0.push((repair, vec![format!("`{name}`")])),
        }
    }

    fn lines(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(repair, names)| format!("{repair}: {}", names.join(", ")))
    }
}

#[derive(Default)]
struct Sections {
    bodies: String,
    actuators: String,
    equalities: String,
    speeds: String,
}

struct Writer<'a> {
    robot: &'a Robot,
    path: &'a Path,
    /// The scene's unit of angle.
    per_radian: f64,
    geometries: Geometries<'a>,
    sections: Sections,
    notes: Notes,
}

impl<'a> Writer<'a> {
    fn link(&mut self, link: &'a Link, joint: Option<&'a Joint>, depth: usize) -> Result<(), InputError> {
        let geoms = self.geometries.of(link, &mut self.notes)?;
        // MuJoCo's own root has this name, and only its children may float.
        let is_world = depth == 0 && link.name == "world";
        if is_world {
            self.sections.bodies += &geoms;
        } else {
            let moves = joint.is_some_and(|joint| joint.joint_type != JointType::Fixed);
            let inertial = inertia::mjcf(link, moves && self.welded_mass(link) <= 0.0, &mut self.notes);
            let joints = joint.map_or(Ok(String::new()), |joint| self.joint(joint, link))?;
            let pose = joint.map_or(String::new(), |joint| pose(&joint.origin));
            let _ = writeln!(
                self.sections.bodies,
                "<body name=\"{}\" {pose}>{inertial}{joints}\n{geoms}",
                escaped(&link.name)
            );
        }
        for (joint, child) in self.children(link) {
            self.link(child, Some(joint), depth + 1)?;
        }
        self.sections.bodies += if is_world { "" } else { "</body>\n" };
        Ok(())
    }

    fn children(&self, link: &Link) -> Vec<(&'a Joint, &'a Link)> {
        let joints = self.robot.joints.iter().filter(|joint| joint.parent.link == link.name);
        joints
            .filter_map(|joint| Some((joint, self.robot.links.iter().find(|link| link.name == joint.child.link)?)))
            .collect()
    }

    /// Of a link and all that is fixed to it.
    fn welded_mass(&self, link: &Link) -> f64 {
        let fixed = self.children(link).into_iter().filter(|(joint, _)| joint.joint_type == JointType::Fixed);
        inertia::mass(link) + fixed.map(|(_, child)| self.welded_mass(child)).sum::<f64>()
    }

    /// The mass that a link carries, and a bound on its moment about the link's origin in any pose.
    fn load(&self, link: &Link) -> [f64; 2] {
        let (mass, length) = (inertia::mass(link), |pose: &urdf_rs::Pose| DVec3::from(*pose.xyz).length());
        self.children(link).into_iter().fold(
            [mass, mass * length(&link.inertial.origin)],
            |[mass, moment], (joint, child)| {
                let [more, own] = self.load(child);
                [mass + more, moment + own + more * length(&joint.origin)]
            },
        )
    }

    fn joint(&mut self, joint: &'a Joint, child: &Link) -> Result<String, InputError> {
        let (name, limit, axis) = (escaped(&joint.name), &joint.limit, DVec3::from(*joint.axis.xyz));
        let scalar = |kind: &str, suffix: &str, axis: DVec3, more: &str| {
            format!(
                r#"<joint name="{name}{suffix}" type="{kind}" pos="0 0 0" axis="{}" {more}/>"#,
                numbers(axis.to_array())
            )
        };
        let is_slide = match joint.joint_type {
            JointType::Fixed => return Ok(String::new()),
            JointType::Floating => return Ok(format!(r#"<freejoint name="{name}"/>"#)),
            JointType::Spherical => return Ok(format!(r#"<joint name="{name}" type="ball" limited="false"/>"#)),
            JointType::Planar => {
                let (x, y) = axis.normalize_or(DVec3::Z).any_orthonormal_pair();
                let parts = [("slide", "_x", x), ("slide", "_y", y), ("hinge", "", x.cross(y))];
                return Ok(parts.map(|(kind, suffix, axis)| scalar(kind, suffix, axis, r#"limited="false""#)).concat());
            }
            JointType::Prismatic => true,
            JointType::Revolute | JointType::Continuous => false,
        };
        let has_limits = joint.joint_type != JointType::Continuous
            && limit.lower < limit.upper
            && (limit.upper - limit.lower).is_finite();
        if !has_limits && joint.joint_type != JointType::Continuous {
            self.notes.add("these joints state no range, and are taken to have no stops", &joint.name);
        }
        let open = if is_slide {
            [-SLIDE_TRAVEL, SLIDE_TRAVEL]
        } else {
            within_one_turn([f64::MIN, f64::MAX], 0.0).unwrap_or_default()
        };
        let range = if has_limits { [limit.lower, limit.upper] } else { open };
        let stops = numbers(range.map(|end| if is_slide { end } else { end * self.per_radian }));
        let mut more = format!(r#"limited="{has_limits}" range="{stops}""#);
        if let Some(dynamics) = &joint.dynamics {
            let _ = write!(
                more,
                r#" damping="{}" frictionloss="{}""#,
                dynamics.damping.max(0.0),
                dynamics.friction.max(0.0)
            );
        }

        let has_effort = limit.effort > 0.0 && limit.effort.is_finite();
        let [mass, moment] = self.load(child);
        let effort = if has_effort {
            limit.effort
        } else {
            (2.0 * GRAVITY * if is_slide { mass.max(0.5) } else { moment }).max(0.2)
        };
        let servo = ServoSpec::for_force(&joint.name, range, is_slide, effort);
        let share = match &joint.mimic {
            Some(mimic) => self.mimic(joint, mimic).map(|()| MIMIC_ARMATURE)?,
            None => {
                if !has_effort {
                    self.notes
                        .add("these joints state no effort, and are given twice what their load can need", &joint.name);
                }
                let speed = if limit.velocity.is_finite() { limit.velocity.max(0.0) } else { 0.0 };
                let _ = writeln!(self.sections.actuators, "{}", servo.mjcf());
                let _ = writeln!(self.sections.speeds, r#"<numeric name="{MAX_SPEED}{name}" data="{speed}"/>"#);
                1.0
            }
        };
        let armature = share * servo.armature.unwrap_or(0.0);
        Ok(scalar(if is_slide { "slide" } else { "hinge" }, "", axis, &format!(r#"{more} armature="{armature}""#)))
    }

    fn mimic(&mut self, joint: &Joint, mimic: &urdf_rs::Mimic) -> Result<(), InputError> {
        let is_scalar = |other: &&Joint| {
            [JointType::Revolute, JointType::Continuous, JointType::Prismatic].contains(&other.joint_type)
        };
        if !self
            .robot
            .joints
            .iter()
            .filter(is_scalar)
            .any(|other| other.name == mimic.joint && other.name != joint.name)
        {
            let cause =
                format!("the joint `{}` mimics `{}`, which is not another hinge or slide", joint.name, mimic.joint);
            return Err(InputError::new(self.path.display(), cause, "correct its <mimic>"));
        }
        let (own, other) = (escaped(&joint.name), escaped(&mimic.joint));
        let polynomial = numbers([mimic.offset.unwrap_or(0.0), mimic.multiplier.unwrap_or(1.0), 0.0, 0.0, 0.0]);
        let _ = writeln!(
            self.sections.equalities,
            r#"<joint joint1="{own}" joint2="{other}" polycoef="{polynomial}" solref="0.01 1" solimp="0.99 0.999 0.001"/>"#
        );
        Ok(())
    }
}

fn rotation(pose: &urdf_rs::Pose) -> DQuat {
    let [roll, pitch, yaw] = *pose.rpy;
    DQuat::from_euler(EulerRot::ZYX, yaw, pitch, roll)
}

/// As MJCF's attributes.
fn pose(pose: &urdf_rs::Pose) -> String {
    let turn = rotation(pose);
    format!(r#"pos="{}" quat="{}""#, numbers(*pose.xyz), numbers([turn.w, turn.x, turn.y, turn.z]))
}

fn numbers<const N: usize>(values: [f64; N]) -> String {
    values.map(|value| format!("{value:?}")).join(" ")
}
