//! The kinds of value that a task file's terms are made of.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use mujoco_rs::prelude::{MjModel, MjtJoint, MjtObjBase};
use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_support::document::suggest;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, de};

/// A cause and its remedy. The caller knows the file, and finds the line by what the cause has in backticks.
pub(crate) type Mistake = (String, String);

/// The name of something in the scene or the task, and once resolved its index.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) index: usize,
}

impl From<String> for Named {
    fn from(name: String) -> Self {
        Self { name, index: usize::MAX }
    }
}

impl Named {
    pub(crate) fn resolve(&mut self, kind: &str, known: &[String]) -> Result<(), Mistake> {
        let name = &self.name;
        self.index = known.iter().position(|other| other == name && !name.is_empty()).ok_or_else(|| {
            (format!("there is no {kind} `{name}`"), suggest(name, known.iter().filter(|name| !name.is_empty())))
        })?;
        Ok(())
    }
}

/// What there is to name, by index. Things with no name have an empty one.
pub(crate) struct Names {
    pub(crate) bodies: Vec<String>,
    pub(crate) geoms: Vec<String>,
    pub(crate) sites: Vec<String>,
    pub(crate) materials: Vec<String>,
    pub(crate) cameras: Vec<String>,
    /// The robot's joints, in the order of their actuators.
    pub(crate) joints: Vec<String>,
    /// The scene's hinges and slides, by their index among all its joints.
    coordinates: Vec<String>,
    points: Vec<String>,
    pub(crate) commands: Vec<String>,
}

impl Names {
    pub(crate) fn new(model: &MjModel, joints: Vec<String>, points: Vec<String>, commands: Vec<String>) -> Self {
        let all = |kind: MjtObjBase, count: usize| {
            (0..count).map(|index| model.id_to_name(kind, index).unwrap_or_default().to_owned()).collect()
        };
        let mut coordinates: Vec<String> = all(MjtObjBase::mjOBJ_JOINT, model.jnt_type().len());
        for (name, kind) in coordinates.iter_mut().zip(model.jnt_type()) {
            if !matches!(kind, MjtJoint::mjJNT_HINGE | MjtJoint::mjJNT_SLIDE) {
                name.clear();
            }
        }
        Self {
            bodies: all(MjtObjBase::mjOBJ_BODY, model.body_pos().len()),
            geoms: all(MjtObjBase::mjOBJ_GEOM, model.geom_size().len()),
            sites: all(MjtObjBase::mjOBJ_SITE, model.site_bodyid().len()),
            materials: all(MjtObjBase::mjOBJ_MATERIAL, model.mat_rgba().len()),
            cameras: all(MjtObjBase::mjOBJ_CAMERA, model.cam_fovy().len()),
            joints,
            coordinates,
            points,
            commands,
        }
    }

    pub(super) fn resolve_points<'a>(&self, points: impl IntoIterator<Item = &'a mut Named>) -> Result<(), Mistake> {
        points.into_iter().try_for_each(|point| point.resolve("point", &self.points))
    }

    pub(crate) fn resolve_geoms<'a>(&self, geoms: impl IntoIterator<Item = &'a mut Named>) -> Result<(), Mistake> {
        geoms.into_iter().try_for_each(|geom| geom.resolve("geom", &self.geoms))
    }

    pub(crate) fn resolve_coordinates<'a>(
        &self,
        joints: impl IntoIterator<Item = &'a mut Named>,
    ) -> Result<(), Mistake> {
        joints.into_iter().try_for_each(|joint| joint.resolve("hinge or slide", &self.coordinates))
    }
}

pub(crate) fn one() -> f64 {
    1.0
}

pub(crate) fn require_within<T: PartialOrd + Display>(what: &str, value: T, least: T, most: T) -> Result<(), Mistake> {
    if least <= value && value <= most {
        return Ok(());
    }
    Err((format!("`{what}` is {value}"), format!("keep it between {least} and {most}")))
}

/// Lowest and highest, drawn from uniformly.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "[f64; 2]")]
pub(crate) struct Span {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl TryFrom<[f64; 2]> for Span {
    type Error = String;

    fn try_from([low, high]: [f64; 2]) -> Result<Self, String> {
        if low <= high { Ok(Self { low, high }) } else { Err(format!("the range [{low}, {high}] must not fall")) }
    }
}

impl Span {
    pub(crate) fn around_zero(spread: f64) -> Self {
        Self { low: -spread.abs(), high: spread.abs() }
    }

    pub(crate) fn draw(self, rng: &mut Pcg32) -> f64 {
        self.low + (self.high - self.low) * rng.random::<f64>()
    }

    /// Each doubling is as likely as any other.
    pub(crate) fn draw_logarithmic(self, rng: &mut Pcg32) -> f64 {
        Self { low: self.low.ln(), high: self.high.ln() }.draw(rng).exp()
    }

    pub(crate) fn require_within(self, what: &str, least: f64, most: f64) -> Result<(), Mistake> {
        if least <= self.low && self.high <= most {
            return Ok(());
        }
        Err((format!("`{what}` is [{}, {}]", self.low, self.high), format!("keep it between {least} and {most}")))
    }
}

/// One number for all joints, or a table by joint name with an optional `default`.
#[derive(Clone, Debug)]
pub(super) enum PerJoint {
    All(f64),
    ByName(BTreeMap<String, f64>),
}

/// Not derived: an untagged enum's keys would be taken for fields, and the joints' names would lose their case.
impl<'de> Deserialize<'de> for PerJoint {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = PerJoint;
            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a number, or a table of numbers by joint name")
            }
            fn visit_i64<E>(self, value: i64) -> Result<PerJoint, E> {
                Ok(PerJoint::All(value as f64))
            }
            fn visit_f64<E>(self, value: f64) -> Result<PerJoint, E> {
                Ok(PerJoint::All(value))
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<PerJoint, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(PerJoint::ByName)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl PerJoint {
    pub(super) fn expand(&self, key: &str, joints: &[String]) -> Result<Vec<f64>, Mistake> {
        let table = match self {
            Self::All(value) => return Ok(vec![*value; joints.len()]),
            Self::ByName(table) => table,
        };
        if let Some(name) = table.keys().find(|name| *name != "default" && !joints.contains(name)) {
            return Err((format!("`{key}`: there is no joint `{name}`"), suggest(name, joints)));
        }
        let value_for = |joint: &String| {
            let missing = || (format!("`{key}`: it leaves out `{joint}`"), "add it, or add a `default`".to_owned());
            table.get(joint).or(table.get("default")).copied().ok_or_else(missing)
        };
        joints.iter().map(value_for).collect()
    }
}
