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

pub(super) struct AnyCase {
    value: Value,
    /// Its table is being buffered, so whether its own keys are fields or names is not known yet.
    is_buffered: bool,
}

impl AnyCase {
    pub(super) fn new(value: Value) -> Self {
        Self { value, is_buffered: false }
    }
}

fn entries<'de>(table: Table, is_buffered: bool) -> MapDeserializer<'de, impl Iterator<Item = (Key, AnyCase)>, Error> {
    let mut seen = HashSet::new();
    MapDeserializer::new(table.into_iter().map(move |(text, value)| {
        (Key { is_duplicate: !seen.insert(text.to_lowercase()), text }, AnyCase { value, is_buffered })
    }))
}

impl<'de> Deserializer<'de> for AnyCase {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            value if self.is_buffered => value.deserialize_any(visitor),
            Value::Table(table) => entries(table, true).deserialize_any(visitor),
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(Self::new)).deserialize_any(visitor),
            value => value.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Table(table) => entries(table, false).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::String(text) => {
                let variant = variants.iter().copied().find(|variant| variant.eq_ignore_ascii_case(&text));
                visitor.visit_enum(variant.unwrap_or(&text).into_deserializer())
            }
            Value::Table(table) if table.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(table, false)))
            }
            value => value.deserialize_enum(name, variants, visitor),
        }
    }

    /// The tag of an internally tagged enum.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::String(text) => visitor.visit_string(text.to_lowercase()),
            value => value.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct ignored_any
    }
}

impl IntoDeserializer<'_, Error> for AnyCase {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Key {
    text: String,
    /// An earlier key of its table differs from it only in case.
    is_duplicate: bool,
}

impl Key {
    fn lowercase(self) -> Result<String, Error> {
        let key = self.text.to_lowercase();
        if self.is_duplicate { Err(Error::custom(format_args!("duplicate field `{key}`"))) } else { Ok(key) }
    }
}

impl<'de> Deserializer<'de> for Key {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.lowercase()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.text)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self.lowercase()?.into_deserializer())
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf option unit unit_struct newtype_struct seq
        tuple tuple_struct map struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Key {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
