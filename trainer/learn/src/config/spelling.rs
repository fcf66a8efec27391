//! Brings the several ways in which RL Zoo's users write a setting to the one that is stored.

use saccade_support::InputError;
use toml::{Table, Value};

use super::python;

/// Settings that hold more settings.
const GROUPS: [&str; 3] = ["policy_kwargs", "optimizer_kwargs", "features_extractor_kwargs"];
const OTHER_NAMES: [(&str, &str); 3] =
    [("eps", "adam_epsilon"), ("b1", "adam_beta1"), ("num_critic_replicas", "n_critics")];
/// Each with what to do instead.
const UNSUPPORTED: [(&str, &str); 10] = [
    ("env_wrapper", "describe the change in a task file"),
    ("vec_env_wrapper", "describe the change in a task file"),
    ("env_kwargs", "describe the change in a task file"),
    ("frame_stack", "stack images with observation.frames"),
    ("callback", "call Agent::iterate from Rust"),
    ("monitor_kwargs", "give the task file a success test or measures"),
    ("replay_buffer_class", "do without hindsight replay"),
    ("replay_buffer_kwargs", "do without hindsight replay"),
    ("features_extractor_class", "set convolutions and features_dim"),
    ("optimize_memory_usage", "do without, as observations are always stored once"),
];

pub(super) fn canonical(layer: Table, origin: &str) -> Result<Table, InputError> {
    let mut flat = Table::new();
    flatten_into(&mut flat, layer, origin)?;
    let unsupported: Vec<_> = UNSUPPORTED.iter().filter(|(key, _)| flat.contains_key(*key)).collect();
    let Some((_, instead)) = unsupported.first() else { return Ok(flat) };
    let keys: Vec<String> = unsupported.iter().map(|(key, _)| format!("`{key}`")).collect();
    let cause = format!("saccade does not support {}", keys.join(" or "));
    Err(InputError::new(origin, cause, format!("remove it, and {instead}")))
}

fn flatten_into(flat: &mut Table, layer: Table, origin: &str) -> Result<(), InputError> {
    // Shorthands come first, so that a setting beside one outranks it.
    let (shorthands, others): (Vec<_>, Vec<_>) = layer.into_iter().partition(|(key, _)| key == "normalize");
    for (key, value) in shorthands.into_iter().chain(others) {
        let key = key.trim().to_lowercase();
        let key = OTHER_NAMES.iter().find(|(other, _)| *other == key).map_or(key.as_str(), |(_, own)| own);
        let value = if key == "dataset" { value } else { typed(value) };
        match (key, value) {
            ("normalize", value) => {
                let both = Value::from(value.as_bool().unwrap_or(true));
                flat.extend(["norm_obs", "norm_reward"].map(|key| (key.to_owned(), both.clone())));
                if !value.is_bool() {
                    flatten_into(flat, as_table(key, value, origin)?, origin)?;
                }
            }
            (_, value) if GROUPS.contains(&key) => flatten_into(flat, as_table(key, value, origin)?, origin)?,
            ("n_timesteps", steps) => {
                flat.insert("budget".to_owned(), Table::from_iter([("steps".to_owned(), steps)]).into());
            }
            (_, value) => drop(flat.insert(key.to_owned(), respelled(key, value))),
        }
    }
    Ok(())
}

/// From a table, or from the text of a Python `dict`.
fn as_table(key: &str, value: Value, origin: &str) -> Result<Table, InputError> {
    const REMEDY: &str = "write it as dict(key=value, ...) with plain values";
    let refuse = |cause: String| InputError::new(origin, format!("`{key}` {cause}"), REMEDY);
    let parsed = if let Value::String(text) = &value { python::parse(text).map_err(refuse)? } else { value };
    if let Value::Table(table) = parsed { Ok(table) } else { Err(refuse("is not a mapping".to_owned())) }
}

fn respelled(key: &str, value: Value) -> Value {
    match (key, value) {
        // As in `nn.ReLU` and `optax.adamw`.
        ("activation_fn" | "optimizer_class" | "noise_type", Value::String(name)) => {
            name.rsplit('.').next().unwrap_or_default().to_lowercase().into()
        }
        (_, Value::String(text)) if !["dataset", "policy"].contains(&key) => text.to_lowercase().into(),
        ("train_freq", Value::Array(parts)) => Vec::from_iter(parts.into_iter().map(|part| respelled("", part))).into(),
        // Older files wrap the mapping in a list.
        ("net_arch", Value::Array(mut list)) if matches!(list[..], [Value::Table(_)]) => respelled(key, list.remove(0)),
        ("net_arch", Value::Table(parts)) => Value::Table(
            parts.into_iter().map(|(part, widths)| (part.to_lowercase().replace("vf", "qf"), widths)).collect(),
        ),
        (_, value) => value,
    }
}

/// YAML 1.1 and 1.2 disagree on whether `3e-4` and `1_000_000` are text, and a whole float serves as an integer.
fn typed(value: Value) -> Value {
    match value {
        Value::Float(number) if number.fract() == 0.0 && number.abs() <= 1e15 => Value::Integer(number as i64),
        Value::String(text) => match (text.trim().to_lowercase().parse::<bool>(), python::number(text.trim())) {
            (Ok(truth), _) => truth.into(),
            (_, Some(number)) => typed(number.into()),
            _ => text.trim().into(),
        },
        Value::Array(items) => Value::Array(items.into_iter().map(typed).collect()),
        Value::Table(table) => {
            // A camera's name may look like a number.
            let entry = |(key, value)| if key == "cameras" { (key, value) } else { (key, typed(value)) };
            Table::from_iter(table.into_iter().map(entry)).into()
        }
        other => other,
    }
}
