//! Compares the policy's real images and estimates with those of its own simulated episodes.

use std::sync::Arc;

use anyhow::Result;
use saccade_contract::{Contract, PolicyFile};
use saccade_sim::Task;

use super::{Cause, Kind};
use crate::episodes::{Observed, Plan};
use crate::real::Recording;
use crate::statistics::{mean, quantile};

const SIMULATED_EPISODES: usize = 100;
/// The steps of an episode that are compared: those before the jaws can have moved the object.
const STEPS: usize = 8;
/// A real median is outside training if it is beyond this share of the simulated episodes.
const TAIL: f64 = 0.03;
/// Light and white balance change an object's hue by up to this many degrees, and leave this share of its saturation.
const HUE_TOLERANCE: f64 = 6.0;
const SATURATION_KEPT: f64 = 0.85;
/// Darker bytes than this have no colour.
const MIN_VALUE: f64 = 25.0;
/// Real estimates may wander this many times as far as the simulator's.
const WANDER_TOLERANCE: f64 = 2.0;

pub(super) fn causes(recording: &Recording, policy: &PolicyFile, task: &Arc<Task>) -> Result<Vec<Cause>> {
    let observed = |step: &saccade_record::Step| Observed {
        images: step.frames.iter().map(|frame| frame.image.clone()).collect(),
        estimate: step.decision.iter().flat_map(|decision| &decision.estimate).copied().collect(),
        ..Observed::default()
    };
    let real = Vec::from_iter(recording.episodes().map(|steps| Vec::from_iter(steps.iter().take(STEPS).map(observed))));
    let cameras = Vec::from_iter(recording.cameras().map(|(index, _)| index));
    if real.is_empty() || cameras.is_empty() {
        return Ok(Vec::new());
    }
    let plan = Plan { observed_steps: STEPS, ..Plan::new(SIMULATED_EPISODES, 0) };
    let simulated = Vec::from_iter(plan.play(policy, task)?.into_iter().map(|episode| episode.observed));
    // The median of the real episodes, and a quantile of the simulated ones.
    let compare = |share: f64, measure: &dyn Fn(&[Observed]) -> f64| {
        [(&real, 0.5), (&simulated, share)]
            .map(|(episodes, share)| quantile(episodes.iter().map(|steps| measure(steps)), share))
    };
    let pixels = |steps: &[Observed]| -> Vec<[u8; 3]> {
        steps
            .iter()
            .flat_map(|step| cameras.iter().flat_map(|&camera| step.images[camera].as_chunks().0))
            .copied()
            .collect()
    };

    let [level, darkest] = compare(TAIL, &|steps| mean(pixels(steps).into_flattened()));
    let evidence =
        format!("the images' mean level is {level:.0} of 255; in training, 97% of episodes were above {darkest:.0}");
    let mut causes = vec![Cause::new(Kind::DimLight, darkest / level.max(1.0), evidence)];
    if let Some(colour @ [[low, high], [saturation, _], _]) =
        task.ranges().object_colour.filter(|[_, [least, _], _]| *least > 0.2)
    {
        let share = |steps: &[Observed]| {
            100.0 * mean(pixels(steps).into_iter().map(|pixel| u8::from(has_colour(pixel, colour))))
        };
        let [seen, least] = compare(0.1, &share);
        let colour = format!("hue {low:.0}° to {high:.0}°, saturation from {saturation}");
        let evidence = format!(
            "{seen:.2}% of pixels have the object's colour ({colour}); in training, 90% of episodes had over {least:.2}%"
        );
        causes.push(Cause::new(Kind::ObjectColour, (0.5 * least / seen.max(1e-6)).min(2.0), evidence));
    }
    let contract = &recording.contract;
    if contract.estimate.iter().any(|term| term.point.is_some()) {
        let [moved, most] = compare(0.75, &|steps| 1e3 * wander(contract, steps));
        let evidence = format!(
            "its estimate of the object's place wanders by {moved:.0} mm before it is touched; in training, by under {most:.0} mm in 75% of episodes"
        );
        causes.push(Cause::new(Kind::UnfamiliarScene, moved / (WANDER_TOLERANCE * most).max(1e-6), evidence));
    }
    Ok(causes)
}

fn has_colour(pixel: [u8; 3], [[low, high], [saturation, _], _]: [[f64; 2]; 3]) -> bool {
    let [red, green, blue] = pixel.map(f64::from);
    let (value, hue) =
        (red.max(green).max(blue), (3.0_f64.sqrt() * (green - blue)).atan2(2.0 * red - green - blue).to_degrees());
    let is_saturated = value - red.min(green).min(blue) >= SATURATION_KEPT * saturation * value;
    value > MIN_VALUE
        && is_saturated
        && (hue - low + HUE_TOLERANCE).rem_euclid(360.0) <= high - low + 2.0 * HUE_TOLERANCE
}

/// The root mean square distance of the first estimated point from its own mean, in metres.
fn wander(contract: &Contract, steps: &[Observed]) -> f64 {
    let places =
        Vec::from_iter(steps.iter().filter_map(|step| Some(contract.estimated_points(&step.estimate).next()?.1)));
    let variance = |axis: usize| {
        let centre = mean(places.iter().map(|place| place[axis]));
        mean(places.iter().map(|place| (place[axis] - centre).powi(2)))
    };
    (0..3).map(variance).sum::<f64>().sqrt()
}
