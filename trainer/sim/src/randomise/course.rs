//! A straight course of slabs along x: stairs, a slope or rough ground, up and down again.

use glam::{DQuat, DVec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::Pose;
use saccade_physics::{Data, ModelParams, Object, Real};
use serde::Deserialize;

use super::TerrainParams;
use crate::values::{Interval, Names, SpecError, invalid, require_within};

const BODY: &str = "saccade_slab_";
/// A slab's half thickness, which bounds a step's height.
const HALF_THICKNESS: f64 = 0.125;
/// Slabs are this much longer than their spacing, so that sloping ones leave no gap.
const OVERLAP: f64 = 1.08;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Course {
    slabs: usize,
    /// Of each slab along x, and of all across it.
    length: f64,
    width: f64,
    /// Where the first begins.
    start: Interval,
    /// How often each kind is drawn: stairs, a slope and rough ground.
    shares: [f64; 3],
    step_height: Interval,
    slope: Interval,
    roughness: Interval,
    #[serde(skip)]
    first_body: usize,
}

impl Course {
    pub(crate) fn mjcf(&self) -> Result<String, SpecError> {
        require_within("slabs", self.slabs, 2, 64).and(require_within("length", self.length, 0.05, 10.0))?;
        require_within("width", self.width, 0.1, 1000.0)?;
        let size = format!("{} {} {HALF_THICKNESS}", OVERLAP * self.length / 2.0, self.width / 2.0);
        let slab = |index| {
            let geom = format!(
                r#"<geom name="course/{index}" type="box" size="{size}" contype="1" conaffinity="1" group="0" rgba="0.6 0.6 0.65 1"/>"#
            );
            format!(r#"<body name="{BODY}{index}" pos="{index} 0 -1">{geom}</body>"#)
        };
        Ok(format!("<worldbody>{}</worldbody>", (0..self.slabs).map(slab).collect::<String>()))
    }

    pub(super) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        self.step_height.require_within("step_height", 0.0, 2.0 * HALF_THICKNESS)?;
        self.slope.require_within("slope", 0.0, 0.4).and(self.roughness.require_within(
            "roughness",
            0.0,
            HALF_THICKNESS,
        ))?;
        let bodies =
            [0, self.slabs.saturating_sub(1)].map(|index| names.model.id(Object::Body, &format!("{BODY}{index}")));
        let ([Some(first), Some(last)], true) =
            (bodies, self.shares.iter().all(|&share| share >= 0.0) && self.shares.iter().sum::<f64>() > 0.0)
        else {
            return invalid("it has no slabs in the scene, or no positive `shares`", "correct it");
        };
        self.first_body = first;
        require_within("slabs", self.slabs, last + 1 - first, last + 1 - first)
    }

    pub(super) fn apply(&self, terrain: TerrainParams, params: &mut ModelParams) {
        let mut rng = Pcg32::seed_from_u64(terrain.seed);
        let (start, kind) = (self.start.sample(&mut rng), rng.random_range(0.0..self.shares.iter().sum::<f64>()));
        let [step, slope, roughness] =
            [self.step_height, self.slope, self.roughness].map(|range| terrain.difficulty * range.sample(&mut rng));
        for index in 0..self.slabs {
            // Counted from the nearer end. The slabs in the middle are a landing.
            let (from_end, flight) = (index.min(self.slabs - 1 - index), self.slabs / 2 - 1);
            let (height, pitch, roll) = if kind < self.shares[0] {
                (step * (from_end + 1).min(flight.max(1)) as f64, 0.0, 0.0)
            } else if kind < self.shares[0] + self.shares[1] {
                let way = if from_end >= flight {
                    0.0
                } else if from_end == index {
                    -1.0
                } else {
                    1.0
                };
                (slope * self.length * (from_end as f64 + 0.5).min(flight as f64), way * slope.atan(), 0.0)
            } else {
                let mut draw = || roughness * rng.random_range(-1.0..1.0);
                (roughness + draw(), draw() / self.length / 2.0, draw() / 2.0)
            };
            let turn = DQuat::from_rotation_y(pitch) * DQuat::from_rotation_x(roll);
            let position =
                DVec3::new(start + (index as f64 + 0.5) * self.length, 0.0, height) - turn * DVec3::Z * HALF_THICKNESS;
            params.set_body_pose(
                self.first_body + index,
                Pose { position: position.into(), orientation: [turn.w, turn.x, turn.y, turn.z] },
            );
        }
    }

    /// The x beyond which there is only floor, in any episode.
    pub(crate) fn end(&self) -> f64 {
        self.start.high + (self.slabs as f64 + OVERLAP - 1.0) * self.length
    }

    /// The distance from `origin` straight down to the highest slab's top, or infinity.
    pub(crate) fn ray_down<R: Real>(&self, data: &Data<R>, [x, y, z]: [R; 3]) -> R {
        let slabs = data.xpos[self.first_body..].iter().zip(&data.xmat[self.first_body..]).take(self.slabs);
        slabs.fold(R::splat(f64::INFINITY), |nearest, (centre, axes)| {
            let (along, across, normal) =
                (x - centre[0] - axes[2] * HALF_THICKNESS, y - centre[1], [axes[2], axes[5], axes[8]]);
            let top =
                centre[2] + (R::splat(HALF_THICKNESS) - normal[0] * (x - centre[0]) - normal[1] * across) / normal[2];
            let is_over = along.abs().below(OVERLAP * self.length / 2.0) & across.abs().below(self.width / 2.0);
            R::select(is_over, nearest.min((z - top).max(R::default())), nearest)
        })
    }
}
