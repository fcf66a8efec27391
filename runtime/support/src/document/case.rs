//! A deserializer that matches a type's field and variant names in any letter case.
//!
//! Keys that the type takes as `String`s are the user's own names, and keep their case, as all other text does. A
//! type that holds such names must ask for a map or for `String` keys: serde's untagged enums and `toml::Value` do not.

use std::collections::HashSet;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use toml::de::Error;
use toml::{Table, Value};

/// For `#[serde(deserialize_with)]` on a field of an internally tagged enum, if it holds an enum or a struct.
///
/// serde buffers such fields before it knows their types, so they would otherwise be matched exactly.
pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(AnyCase::new(Value::deserialize(deserializer)?)).map_err(|error| D::Error::custom(error.message()))
}

pub(super) struct AnyCase(Value, Role);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Value,
    /// In a table that serde is buffering, so whether its own keys are fields or names is not known yet.
    BufferedValue,
    Key,
    /// A key that differs from an earlier one only in case.
    DuplicateKey,
}

impl AnyCase {
    pub(super) fn new(value: Value) -> Self {
        Self(value, Role::Value)
    }

    /// As a field's or a variant's name.
    fn identifier(self) -> Result<Value, Error> {
        match self {
            Self(Value::String(key), Role::DuplicateKey) => Err(Error::custom(format!("duplicate field `{key}`"))),
            Self(Value::String(text), _) => Ok(text.to_lowercase().into()),
            Self(value, _) => Ok(value),
        }
    }
}

fn entries<'de>(table: Table, role: Role) -> MapDeserializer<'de, impl Iterator<Item = (AnyCase, AnyCase)>, Error> {
    let mut seen = HashSet::new();
    MapDeserializer::new(table.into_iter().map(move |(key, value)| {
        let key_role = if seen.insert(key.to_lowercase()) { Role::Key } else { Role::DuplicateKey };
        (AnyCase(key.into(), key_role), AnyCase(value, role))
    }))
}

impl<'de> Deserializer<'de> for AnyCase {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self(_, Role::Key | Role::DuplicateKey) => self.deserialize_identifier(visitor),
            Self(Value::Table(table), Role::Value) => entries(table, Role::BufferedValue).deserialize_any(visitor),
            Self(Value::Array(items), Role::Value) => {
                SeqDeserializer::new(items.into_iter().map(Self::new)).deserialize_any(visitor)
            }
            Self(value, _) => value.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Table(table) => entries(table, Role::Value).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.identifier()? {
            Value::String(text) => {
                let variant = variants.iter().copied().find(|variant| variant.eq_ignore_ascii_case(&text));
                visitor.visit_enum(variant.unwrap_or(&text).into_deserializer())
            }
            Value::Table(table) if table.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(table, Role::Value)))
            }
            value => value.deserialize_enum("", &[], visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.identifier()?.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct seq tuple tuple_struct ignored_any
    }
}

impl IntoDeserializer<'_, Error> for AnyCase {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
