//! Settings that Stable-Baselines3 lets users write in several forms.

use serde::Deserialize;
use toml::Value;

/// The widths of the policy's hidden layers, and of the critic's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct NetArch {
    pub(crate) pi: Vec<usize>,
    pub(crate) qf: Vec<usize>,
}

impl TryFrom<Value> for NetArch {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let widths = |list: Option<&Value>| list?.clone().try_into::<Vec<usize>>().ok();
        let [pi, qf] = match &value {
            Value::Table(parts) if parts.len() == 2 => ["pi", "qf"].map(|part| widths(parts.get(part))),
            _ => [widths(Some(&value)), widths(Some(&value))],
        };
        pi.zip(qf)
            .map(|(pi, qf)| Self { pi, qf })
            .ok_or("it takes a list of widths, or one for pi and one for qf or vf")
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

/// The number in text such as `lin_0.001`.
fn number_after(prefix: &str, value: &Value) -> Option<f64> {
    value.as_str()?.strip_prefix(prefix)?.parse().ok()
}

/// A constant, or a value that decays linearly to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Schedule {
    initial: f64,
    decays: bool,
}

impl Schedule {
    /// When this share of the budget is spent.
    pub(crate) fn at(self, progress: f64) -> f64 {
        if self.decays { self.initial * (1.0 - progress).max(0.0) } else { self.initial }
    }

    pub(crate) fn is_set(self) -> bool {
        self.initial > 0.0
    }
}

impl TryFrom<Value> for Schedule {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let initial = number(&value).or(number_after("lin_", &value));
        let initial = initial.ok_or("it takes a number, or a schedule such as lin_0.001")?;
        Ok(Self { initial, decays: value.is_str() })
    }
}

/// The entropy coefficient: a constant, or learned from an initial value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct EntropyCoef {
    pub(crate) initial: f64,
    pub(crate) is_learned: bool,
}

impl TryFrom<Value> for EntropyCoef {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let learned = number_after("auto_", &value).filter(|&initial| initial > 0.0);
        let initial = number(&value).or(learned).or((value.as_str() == Some("auto")).then_some(1.0));
        let initial = initial.ok_or("it takes a number, auto, or a start such as auto_0.1")?;
        Ok(Self { initial, is_learned: value.is_str() })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct TargetEntropy {
    whole: f64,
    per_action: f64,
}

impl TargetEntropy {
    pub(crate) fn for_actions(self, count: usize) -> f64 {
        self.whole + self.per_action * count as f64
    }
}

impl TryFrom<Value> for TargetEntropy {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_str(), number(&value)) {
            (Some("auto"), _) => Ok(Self { whole: 0.0, per_action: -1.0 }),
            (Some("half"), _) => Ok(Self { whole: 0.0, per_action: -0.5 }),
            (_, whole) => whole.map(|whole| Self { whole, per_action: 0.0 }).ok_or("it takes a number, auto or half"),
        }
    }
}

/// How much is collected between updates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct TrainFreq {
    pub(crate) count: usize,
    /// Or else steps.
    pub(crate) of_episodes: bool,
}

impl TryFrom<Value> for TrainFreq {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let (count, unit) = match value.as_array().map(Vec::as_slice) {
            Some([count, unit]) => (count, unit.as_str()),
            _ => (&value, Some("step")),
        };
        match (count.as_integer().and_then(|count| count.try_into().ok()), unit) {
            (Some(count), Some(unit @ ("step" | "episode"))) => Ok(Self { count, of_episodes: unit == "episode" }),
            _ => Err("it takes a number of steps, or a list such as [1, \"episode\"]"),
        }
    }
}
