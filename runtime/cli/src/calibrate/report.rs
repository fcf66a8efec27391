//! A command's result, and the text and JSON of intrinsics and joint zeros.

use saccade_calibrate::JointZero;
use saccade_contract::{Intrinsics, LensModel};
use serde_json::{Map, json};

/// A command's result, as JSON and as text.
pub(crate) struct Report {
    pub(crate) object: serde_json::Value,
    pub(crate) lines: Vec<String>,
}

impl Report {
    pub(super) fn lens(lens: &Intrinsics, has_size: bool) -> Self {
        let Intrinsics { width, height, fx, fy, cx, cy, model, distortion, .. } = lens;
        let [across, down] = lens.field_of_view().map(f64::to_degrees);
        let kind = if *model == LensModel::Fisheye { "fisheye distortion" } else { "distortion" };
        let mut lines =
            vec![format!("fx {fx:.2}, fy {fy:.2}, cx {cx:.2}, cy {cy:.2}"), format!("{kind} {distortion:.5?}")];
        if has_size {
            lines.push(format!("at {width}×{height}, which sees {across:.1}° by {down:.1}° before distortion"));
        }
        let object = json!({
            "width": has_size.then_some(width), "height": has_size.then_some(height),
            "fx": fx, "fy": fy, "cx": cx, "cy": cy, "model": model, "distortion": distortion,
        });
        Self { object, lines }
    }

    pub(super) fn zeros(zeros: &[JointZero]) -> Self {
        let line = |zero @ JointZero { name, zero_tick, reversed, sweep, .. }: &JointZero| {
            if zero.why_unswept().is_some() {
                return format!("{name:<16}zero not measured");
            }
            let travel =
                sweep.map_or(String::new(), |sweep| format!(", travels {} to {}", sweep.ticks[0], sweep.ticks[1]));
            format!("{name:<16}zero at tick {zero_tick}{travel}{}", if *reversed { ", reversed" } else { "" })
        };
        let entry = |zero: &JointZero| {
            let mut entry = json!(zero);
            entry["unmeasured"] = zero.why_unswept().into();
            (zero.name.clone(), entry)
        };
        let joints: Map<_, _> = zeros.iter().map(entry).collect();
        Self { object: json!({ "joints": joints }), lines: zeros.iter().map(line).collect() }
    }
}
