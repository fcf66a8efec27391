//! Ground that differs in each episode. All of it follows from two numbers, so a stored moment can carry it.

use std::f64::consts::TAU;

use mujoco_rs::prelude::{MjModel, MjtGeomBase};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};

use crate::physics::Physics;
use crate::task::{Mistake, Named, Names, Span};

/// Far more than any episode passes. It bounds the search for a creature that has been flung away.
const MAX_HURDLES: usize = 10_000;
/// A creature that dives over a hurdle and falls gets its torso past, but not by this many metres.
const CLEARED_BY: f64 = 1.0;

/// One episode's ground.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ground {
    pub(crate) seed: u64,
    /// What the task's heights are multiplied by.
    pub(crate) height_share: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum TerrainTerm {
    Hurdles(Hurdles),
    Bumps { geom: Named, wavelength: Span, height: Span },
}

/// An endless row along x. A few boxes, sunk into the floor, take turns to be the ones nearest the runner.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hurdles {
    geoms: Vec<Named>,
    /// The slide that says how far the runner has come.
    pub(crate) joint: Named,
    height: Span,
    spacing: Span,
    /// Open ground before the first spacing.
    #[serde(default)]
    run_up: Span,
}

impl TerrainTerm {
    pub(crate) fn resolve(&mut self, names: &Names, model: &MjModel) -> Result<(), Mistake> {
        let require = |geom: &Named, kind: MjtGeomBase, written: &str| {
            if model.geom_type()[geom.index] == kind && model.geom_bodyid()[geom.index] == 0 {
                return Ok(());
            }
            let remedy = format!("make it a geom of type {written}, directly in <worldbody>");
            Err((format!("the geom `{}` cannot be that kind of ground", geom.name), remedy))
        };
        match self {
            Self::Hurdles(Hurdles { geoms, joint, height, spacing, .. }) => {
                names.resolve_geoms(geoms.iter_mut()).and(names.resolve_coordinates([joint]))?;
                spacing.require_within("spacing", 0.1, 1000.0)?;
                geoms.iter().try_for_each(|geom| {
                    require(geom, MjtGeomBase::mjGEOM_BOX, "box")?;
                    height.require_within("height", 0.0, 2.0 * model.geom_size()[geom.index][2])
                })
            }
            Self::Bumps { geom, wavelength, height } => {
                names.resolve_geoms([&mut *geom])?;
                require(geom, MjtGeomBase::mjGEOM_HFIELD, "hfield")?;
                let top = model.hfield_size()[model.geom_dataid()[geom.index] as usize][2];
                wavelength.require_within("wavelength", 0.001, 1000.0).and(height.require_within("height", 0.0, top))
            }
        }
    }

    /// Shapes the ground around the joint positions that `physics` holds.
    pub(crate) fn apply(&self, ground: Ground, physics: &mut Physics) {
        match self {
            Self::Hurdles(hurdles) => {
                let reached = physics.coordinate(hurdles.joint.index);
                let near = hurdles.beyond(ground, reached - hurdles.spacing.low);
                for (geom, [x, height]) in hurdles.geoms.iter().zip(near) {
                    let (model, geom) = (physics.model(), geom.index);
                    physics.move_geom(geom, [x, model.geom_pos()[geom][1], height - model.geom_size()[geom][2]]);
                }
            }
            Self::Bumps { geom, wavelength, height } => {
                let (model, mut rng) = (physics.model(), Pcg32::seed_from_u64(ground.seed ^ geom.index as u64));
                let field = model.geom_dataid()[geom.index] as usize;
                let [half_x, half_y, top, _] = model.hfield_size()[field];
                let counts = [model.hfield_ncol()[field], model.hfield_nrow()[field]];
                let share = (ground.height_share * height.draw(&mut rng) / top) as f32;
                let [along_x, along_y] = [(half_x, counts[0]), (half_y, counts[1])]
                    .map(|(half_length, count)| profile(2.0 * half_length, count, *wavelength, &mut rng));
                for (row, y) in physics.heights_mut(field).chunks_exact_mut(along_x.len()).zip(along_y) {
                    row.iter_mut().zip(&along_x).for_each(|(point, x)| *point = share * (2.0 + x + y) / 4.0);
                }
            }
        }
    }
}

/// Two waves added up, between −1 and 1, at `count` points along `length`.
fn profile(length: f64, count: i32, wavelength: Span, rng: &mut Pcg32) -> Vec<f32> {
    let waves = [(); 2].map(|()| (TAU / wavelength.draw(rng), TAU * rng.random::<f64>()));
    let at = |metres: f64| waves.iter().map(|(pace, phase)| (pace * metres + phase).sin()).sum::<f64>() / 2.0;
    (0..count).map(|point| at(length * f64::from(point) / f64::from((count - 1).max(1))) as f32).collect()
}

impl Hurdles {
    pub(crate) fn among(terrain: &[TerrainTerm]) -> Option<&Self> {
        terrain.iter().find_map(|term| if let TerrainTerm::Hurdles(hurdles) = term { Some(hurdles) } else { None })
    }

    /// The place and the height of each hurdle past `x`.
    pub(crate) fn beyond(&self, ground: Ground, x: f64) -> impl Iterator<Item = [f64; 2]> {
        self.course(ground).skip_while(move |&[place, _]| place < x)
    }

    pub(crate) fn cleared(&self, ground: Ground, reached: f64) -> usize {
        self.course(ground).take_while(|&[place, _]| place + CLEARED_BY < reached).count()
    }

    fn course(&self, ground: Ground) -> impl Iterator<Item = [f64; 2]> {
        let mut rng = Pcg32::seed_from_u64(ground.seed);
        let mut place = self.run_up.draw(&mut rng);
        (0..MAX_HURDLES).map(move |_| {
            place += self.spacing.draw(&mut rng);
            [place, ground.height_share * self.height.draw(&mut rng)]
        })
    }
}
