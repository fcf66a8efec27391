//! Reports where the robot file's limits are tighter than training's.

use crate::{Finding, Job, Level};

/// Measured stops take a little off most joints' ranges. Less than this fraction of any limit is worth a warning.
const MIN_FRACTION: f64 = 0.9;

pub(super) fn findings(job: &Job) -> impl Iterator<Item = Finding> {
    let (contract, binding) = (&job.contract, &job.binding);
    (contract.joints.iter().zip(&binding.joints).enumerate()).filter_map(|(index, (trained, &own))| {
        let (allowed, mut missed) = (&binding.limits[own], Vec::new());
        let ([low, high], [least, most]) = (allowed.range, trained.range);
        if high - low < most - least - 0.01 {
            let text = format!("{low:.2} to {high:.2} rad of {least:.2} to {most:.2}");
            missed.push(((high - low) / (most - least), text));
        }
        // A policy that states no cap may have had any.
        let cap = if contract.max_torque.is_empty() { 0.0 } else { contract.trained_torque(index) };
        for (now, then, unit) in [
            (allowed.max_speed, trained.max_speed, " rad/s"),
            (allowed.max_acceleration, trained.max_acceleration, " rad/s²"),
            (binding.max_torque[own] * 100.0, cap * 100.0, "% torque"),
        ] {
            let [shown, trained] = [now, then].map(|value| (value * 100.0).round() / 100.0);
            missed.extend((now < then).then(|| (now / then, format!("{shown}{unit} of {trained}"))));
        }
        let (fractions, parts): (Vec<f64>, Vec<String>) = missed.into_iter().unzip();
        let level = if fractions.into_iter().reduce(f64::min)? < MIN_FRACTION { Level::Warning } else { Level::Good };
        let message =
            format!("`{}` is held to less than the policy was trained with: {}", trained.name, parts.join(", "));
        let remedy = "train within this robot's limits with `saccade-lab train --robot ROBOT.toml`";
        Some(Finding::new("policy_limits", level, message, remedy))
    })
}
