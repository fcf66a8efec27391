use std::path::Path;

use saccade_record::{EpisodeOutcome, Level, Reader, Step};
use saccade_support::InputError;
use serde::Serialize;
use serde_json::{Value, json};

use super::Row;

#[derive(Default, Serialize)]
struct JointSummary {
    joint: String,
    range: Option<[f64; 2]>,
    max_tracking_error: f64,
    /// Records at which the position, speed and acceleration limits applied.
    clamped: [u64; 3],
    max_temperature: Option<f64>,
    min_voltage: Option<f64>,
    max_load: Option<f64>,
}

impl JointSummary {
    fn add(&mut self, step: &Step, index: usize) {
        let angle = step.position[index];
        self.range = Some(self.range.map_or([angle; 2], |[low, high]| [low.min(angle), high.max(angle)]));
        self.max_tracking_error = self.max_tracking_error.max((step.target[index] - angle).abs());
        let limits = step.clamped.get(index).copied().unwrap_or(0);
        self.clamped.iter_mut().zip(0..).for_each(|(count, bit)| *count += u64::from(limits >> bit & 1));
        let servo = step.servos.get(index).copied().unwrap_or_default();
        self.max_temperature = self.max_temperature.into_iter().chain(servo.temperature).reduce(f64::max);
        self.min_voltage = self.min_voltage.into_iter().chain(servo.voltage).reduce(f64::min);
        self.max_load = self.max_load.into_iter().chain(servo.load.map(f64::abs)).reduce(f64::max);
    }

    fn describe(&self) -> String {
        let ([low, high], [position, speed, _]) = (self.range.unwrap_or_default(), self.clamped);
        let mut text = format!("{:<16}{low:+.2} to {high:+.2} rad, lag {:.2}", self.joint, self.max_tracking_error);
        text.extend(self.max_load.map(|load| format!(", load {load:.0}%")));
        text.extend(self.max_temperature.map(|degrees| format!(", {degrees:.0} °C")));
        text.extend(self.min_voltage.map(|volts| format!(", {volts:.1} V")));
        if position + speed > 0 {
            text += &format!("; {position} steps at its range, {speed} at its speed limit");
        }
        text
    }
}

pub(super) fn summarise(path: &Path) -> Result<(Value, Vec<Row>), InputError> {
    let mut reader = Reader::open(path)?;
    let robot = reader.setup().robot.clone();
    let named = |joint: String| JointSummary { joint, ..JointSummary::default() };
    let mut joints: Vec<_> = robot.joints.iter().map(|joint| named(joint.name.clone())).collect();
    let mut timings = ["compute", "image", "inference", "frame_age"].map(|name| (name, Vec::new()));
    let (mut records, mut offered, mut episodes, mut span) = (0_u64, 0, 0_u64, None);
    for step in reader.by_ref() {
        let step = step?;
        (records, offered) = (records + 1, step.index.saturating_add(1));
        span.get_or_insert([step.time; 2])[1] = step.time;
        joints.iter_mut().enumerate().for_each(|(index, joint)| joint.add(&step, index));
        let Some(decision) = &step.decision else { continue };
        episodes = step.episode.saturating_add(1);
        let oldest = step.frames.iter().map(|frame| frame.age_ms).reduce(f64::max);
        let values = [Some(decision.compute_ms), Some(decision.image_ms), Some(decision.inference_ms), oldest];
        timings.iter_mut().zip(values).for_each(|((_, all), value)| all.extend(value));
    }

    let (steps, dropped) = (timings[0].1.len(), offered.saturating_sub(records));
    let seconds = span.map_or(0.0, |[first, last]| last - first);
    let stop_cause = reader.events().last().and_then(|event| event.text.strip_prefix("stopped: "));
    let outcomes: Vec<_> = EpisodeOutcome::of_each(reader.events()).into_values().collect();
    let mut object = json!({
        "outcomes": outcomes,
        "kind": "recording", "robot": robot.model, "seconds": seconds, "episodes": episodes, "steps": steps,
        "records": records, "dropped_records": dropped, "stop_cause": stop_cause, "joints": joints, "events": reader.events(),
    });
    let mut rows = vec![
        ("robot", robot.model.clone()),
        ("run", format!("{seconds:.1} s, {episodes} episodes begun, {steps} policy steps, {dropped} records dropped")),
        ("ended", stop_cause.unwrap_or("not recorded: the run was cut short").to_owned()),
    ];
    if !outcomes.is_empty() {
        let (successes, marked) =
            (outcomes.iter().filter(|it| it.success).count(), outcomes.iter().filter(|it| it.marked).count());
        rows.push((
            "outcomes",
            format!("{successes} successes in {} episodes, of which you marked {marked}", outcomes.len()),
        ));
    }
    for (name, all) in timings.iter_mut().filter(|(_, all)| !all.is_empty()) {
        all.sort_by(f64::total_cmp);
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| all[(all.len() as f64 * quantile).ceil() as usize - 1]);
        object[format!("{name}_ms")] = json!({ "p50": p50, "p99": p99, "max": max });
        rows.push(("milliseconds", format!("{name:<16}median {p50:.2}, p99 {p99:.2}, worst {max:.2}")));
    }
    rows.extend(joints.iter().map(|joint| ("joints", joint.describe())));
    let problems = reader.events().iter().filter(|event| event.level != Level::Info);
    rows.extend(problems.map(|event| ("problems", describe_problem(event.time, &event.text))));
    Ok((object, rows))
}

/// A row is one line, so a remedy follows its cause.
fn describe_problem(time: f64, text: &str) -> String {
    format!("{time:.2} s: {}", text.replace("\n  ", "; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_and_its_remedy_share_a_line() {
        assert_eq!(describe_problem(0.5, "warning: dark\n  remedy: a lamp"), "0.50 s: warning: dark; remedy: a lamp");
    }
}
