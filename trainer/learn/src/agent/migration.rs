//! Brings a checkpoint's header up to date. Format 1 had one layout for SDPG and another for the other algorithms.
//! Their tensors need no change.

use serde::Deserialize;
use serde_json::{Value, json};

/// Whatever a damaged header lacks becomes null, which reading it then refuses.
pub(super) fn upgrade(header: Value) -> Value {
    if header["format"] != 1 {
        return header;
    }
    match header.get("sdpg") {
        Some(sdpg) => from_sdpg(sdpg),
        None => from_agent(header),
    }
}

fn from_agent(mut old: Value) -> Value {
    let off_policy = &old["method"]["off_policy"];
    let learner = old["method"].get("ppo").cloned().unwrap_or_else(|| {
        json!({
            "stored_steps": off_policy["tallies"]["stored"],
            "updates": off_policy["tallies"]["updates"],
            "resets": off_policy["tallies"]["resets"],
            "action_noise": { "ornstein_uhlenbeck": off_policy["explorer"]["drift"] },
            "ring_lengths": [off_policy["buffer"], off_policy["dataset"]],
        })
    });
    old["learner"] = learner.to_string().into();
    old["spaces"] = json!([old["state_len"], old["actions"]]);
    old["normaliser"] = old["normalisation"].take();
    old["simulation"] = old["arena"].take();
    old
}

fn from_sdpg(old: &Value) -> Value {
    let (counters, rewards) = (&old["counters"], &old["rewards"]);
    let no_returns = json!(vec![0.0; old["running_totals"].as_array().map_or(0, Vec::len)]);
    let normalises_rewards = old["settings"]["returns"]["normalise_rewards"] == true;
    json!({
        "format": 1,
        "algorithm": "sdpg",
        "settings": old["settings"],
        "seed": counters["seed"],
        "env_steps": counters["env_steps"],
        "seconds": counters["seconds"],
        "rng": old["rng"],
        "history": old["history"],
        "normaliser": {
            "states": running_mean_std(&old["normaliser"]),
            "returns": running_mean_std(&rewards["spread"]).filter(|_| normalises_rewards),
            "discounted": rewards.get("running_returns").unwrap_or(&no_returns),
        },
        "simulation": { "task": old["task"], "environments": old["environments"], "totals": old["running_totals"] },
        "learner": json!({ "iterations": counters["iterations"], "examples": old["memory"]["examples"] }).to_string(),
    })
}

/// SDPG kept, for each element, its mean and the sum of its squared distances from that.
fn running_mean_std(old: &Value) -> Option<Value> {
    let (count, moments) = (old["count"].as_f64()?, Vec::<[f64; 2]>::deserialize(&old["moments"]).ok()?);
    let variance = |squares: f64| if count > 0.0 { squares / count } else { 1.0 };
    let (mean, variance): (Vec<_>, Vec<_>) =
        moments.into_iter().map(|[mean, squares]| (mean, variance(squares))).unzip();
    Some(json!({ "count": count, "mean": mean, "variance": variance }))
}
