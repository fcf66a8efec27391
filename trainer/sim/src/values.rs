//! The kinds of value that a task file's terms are made of.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use rand::RngExt;
use rand_pcg::Pcg32;
use saccade_physics::{Model, Object};
use saccade_support::document::suggest;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, de};

/// A cause and its remedy. The caller knows the file, and finds the line by what the cause has in backticks.
pub(crate) type SpecError = (String, String);

pub(crate) fn invalid<T>(cause: impl Into<String>, remedy: impl Into<String>) -> Result<T, SpecError> {
    Err((cause.into(), remedy.into()))
}

/// As a TOML string.
pub(crate) fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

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

/// A geom called `NAME/fitted…` stands in for `NAME` and its other parts.
pub(crate) const FITTED: &str = "/fitted";

/// The name of a geom, which stands for those called `NAME/PART` too, and once resolved their indices.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Geoms {
    pub(crate) name: String,
    pub(crate) indices: Vec<usize>,
}

impl From<String> for Geoms {
    fn from(name: String) -> Self {
        Self { name, indices: Vec::new() }
    }
}

impl Geoms {
    pub(crate) fn each_with(&self, value: f64) -> impl Iterator<Item = (usize, f64)> {
        self.indices.iter().map(move |&geom| (geom, value))
    }
}

/// The geom with this name, and its parts.
pub(crate) fn geoms_named(model: &Model, name: &str) -> Vec<usize> {
    let is_part = |own: &str| own.strip_prefix(name).is_some_and(|part| part.is_empty() || part.starts_with('/'));
    (0..model.count(Object::Geom)).filter(|&geom| model.name(Object::Geom, geom).is_some_and(is_part)).collect()
}

/// The names of one kind of thing, by index. One with no name has an empty one.
pub(crate) struct Namespace {
    kind: &'static str,
    pub(crate) names: Vec<String>,
}

impl Namespace {
    pub(crate) fn resolve<'a>(&self, all: impl IntoIterator<Item = &'a mut Named>) -> Result<(), SpecError> {
        for Named { name, index } in all {
            *index = self.names.iter().position(|other| other == name && !name.is_empty()).ok_or_else(|| {
                let known = self.names.iter().filter(|name| !name.is_empty());
                (format!("there is no {} `{name}`", self.kind), suggest(name, known))
            })?;
        }
        Ok(())
    }
}

/// All that a term can refer to.
pub(crate) struct Names<'a> {
    pub(crate) model: &'a Model,
    pub(crate) bodies: Namespace,
    pub(crate) geoms: Namespace,
    pub(crate) sites: Namespace,
    pub(crate) materials: Namespace,
    pub(crate) cameras: Namespace,
    /// The robot's joints, in the order of their actuators.
    pub(crate) joints: Namespace,
    /// The scene's hinges and slides, by their index among all its joints.
    pub(crate) coordinates: Namespace,
    pub(crate) points: Namespace,
    pub(crate) commands: Namespace,
    pub(crate) stages: Namespace,
    /// Whether any term so far reads contacts.
    pub(crate) needs_contacts: Cell<bool>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(model: &'a Model, joints: Vec<String>, [points, commands, stages]: [Vec<String>; 3]) -> Self {
        let of_model = |object: Object, kind| {
            let is_nameable = |index| object != Object::Joint || model.is_scalar_joint(index);
            let name = |index| model.name(object, index).filter(|_| is_nameable(index)).unwrap_or_default().to_owned();
            Namespace { kind, names: (0..model.count(object)).map(name).collect() }
        };
        Self {
            model,
            bodies: of_model(Object::Body, "body"),
            geoms: of_model(Object::Geom, "geom"),
            sites: of_model(Object::Site, "site"),
            materials: of_model(Object::Material, "material"),
            cameras: of_model(Object::Camera, "camera"),
            joints: Namespace { kind: "joint", names: joints },
            coordinates: of_model(Object::Joint, "hinge or slide"),
            points: Namespace { kind: "point", names: points },
            commands: Namespace { kind: "command", names: commands },
            stages: Namespace { kind: "stage", names: stages },
            needs_contacts: Cell::new(false),
        }
    }

    pub(crate) fn resolve_geoms<'g>(&self, all: impl IntoIterator<Item = &'g mut Geoms>) -> Result<(), SpecError> {
        for Geoms { name, indices } in all {
            *indices = geoms_named(self.model, name);
            if indices.is_empty() {
                self.geoms.resolve([&mut name.clone().into()])?;
            }
        }
        Ok(())
    }

    /// The same, for a term that reads their contacts.
    pub(crate) fn resolve_touching<'g>(&self, all: impl IntoIterator<Item = &'g mut Geoms>) -> Result<(), SpecError> {
        self.needs_contacts.set(true);
        self.resolve_geoms(all)
    }
}

/// A number that is 1 if it is left out.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "Option<f64>")]
pub(crate) struct OrOne(pub(crate) f64);

impl From<Option<f64>> for OrOne {
    fn from(value: Option<f64>) -> Self {
        Self(value.unwrap_or(1.0))
    }
}

pub(crate) fn require_within<T: PartialOrd + Display>(key: &str, value: T, least: T, most: T) -> Result<(), SpecError> {
    if least <= value && value <= most {
        return Ok(());
    }
    invalid(format!("`{key}` is {value}"), format!("keep it between {least} and {most}"))
}

/// A range that is sampled uniformly.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "[f64; 2]")]
pub(crate) struct Interval {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl TryFrom<[f64; 2]> for Interval {
    type Error = String;

    fn try_from([low, high]: [f64; 2]) -> Result<Self, String> {
        if low <= high { Ok(Self { low, high }) } else { Err(format!("the range [{low}, {high}] must not fall")) }
    }
}

impl Interval {
    pub(crate) fn symmetric(spread: f64) -> Self {
        Self { low: -spread.abs(), high: spread.abs() }
    }

    pub(crate) fn sample(self, rng: &mut Pcg32) -> f64 {
        self.low + (self.high - self.low) * rng.random::<f64>()
    }

    pub(crate) fn sample_log_uniform(self, rng: &mut Pcg32) -> f64 {
        Self { low: self.low.ln(), high: self.high.ln() }.sample(rng).exp()
    }

    pub(crate) fn require_within(self, key: &str, least: f64, most: f64) -> Result<(), SpecError> {
        if least <= self.low && self.high <= most {
            return Ok(());
        }
        invalid(format!("`{key}` is [{}, {}]", self.low, self.high), format!("keep it between {least} and {most}"))
    }
}

/// One number for all joints, or a table by joint name with an optional `default`.
#[derive(Clone, Debug)]
pub(crate) enum PerJoint {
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
    pub(crate) fn expand(&self, key: &str, joints: &[String]) -> Result<Vec<f64>, SpecError> {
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
