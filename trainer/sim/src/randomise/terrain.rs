//! Terrain that differs in each episode. It follows from two numbers, so a stored state can carry it.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_physics::{Data, GeomType, Model, ModelParams, Object, Real};
use serde::{Deserialize, Serialize};

use super::course::Course;
use crate::values::{Interval, Named, Names, SpecError, invalid};

/// Far more than any episode passes. It bounds the search when a robot has been thrown far.
const MAX_HURDLES: usize = 10_000;
/// A robot that dives over a hurdle and falls gets its torso past, but not by this many metres.
const CLEARED_BY: f64 = 1.0;

/// One episode's terrain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TerrainParams {
    pub(crate) seed: u64,
    /// The curriculum's factor on every height.
    #[serde(rename = "height_share")]
    pub(crate) difficulty: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum TerrainTerm {
    /// An endless row of hurdles along x, after `run_up` metres of flat ground. Each metre adds `rise` to their height.
    /// The boxes in `geoms` are recycled as the hurdles nearest to the slide or free `joint`, so supply enough to fill
    /// the camera's range. By default `run_up` = [0, 0], `rise` = 0.
    Hurdles(Hurdles),
    /// A row of slabs along x from `start`, each `length` long. They form stairs or a slope, up to a landing and down
    /// again, or rough ground. `shares` weighs those three. Their geoms are called `course`.
    Course(Course),
    /// Sinusoidal bumps on a height field. The twin's camera renders the unrandomised field.
    Bumps { geom: Named, wavelength: Interval, height: Interval },
}

/// An endless row along x. A few boxes, sunk into the floor, are reused for the hurdles nearest the robot.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hurdles {
    geoms: Vec<Named>,
    /// The slide or free joint that says how far the robot has come.
    pub(crate) joint: Named,
    height: Interval,
    spacing: Interval,
    /// Open ground before the first spacing.
    #[serde(default)]
    run_up: Interval,
    /// What each metre along x adds to their height.
    #[serde(default)]
    rise: f64,
    #[serde(skip)]
    max_height: f64,
}

impl TerrainTerm {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        let model = names.model;
        let require = |geom: &Named, kind: GeomType, type_name: &str| {
            if model.geom_type(geom.index) == kind && model.geom_bodyid(geom.index) == 0 {
                return Ok(());
            }
            let remedy = format!("make it a geom of type {type_name}, directly in <worldbody>");
            invalid(format!("the geom `{}` cannot be that kind of ground", geom.name), remedy)
        };
        match self {
            Self::Hurdles(Hurdles { geoms, joint, height, spacing, max_height, .. }) => {
                names.geoms.resolve(geoms.iter_mut())?;
                match model
                    .id(Object::Joint, &joint.name)
                    .filter(|&free| model.free_joint(model.jnt_bodyid(free)) == Some(free))
                {
                    Some(free) => joint.index = free,
                    None => names.coordinates.resolve([joint])?,
                }
                *max_height =
                    geoms.iter().map(|geom| 2.0 * model.geom_size()[geom.index][2]).fold(f64::INFINITY, f64::min);
                spacing.require_within("spacing", 0.1, 1000.0)?;
                geoms.iter().try_for_each(|geom| {
                    require(geom, GeomType::Box, "box")?;
                    height.require_within("height", 0.0, 2.0 * model.geom_size()[geom.index][2])
                })
            }
            Self::Course(course) => course.resolve(names),
            Self::Bumps { geom, wavelength, height } => {
                names.geoms.resolve([&mut *geom])?;
                require(geom, GeomType::HeightField, "hfield")?;
                let top = model.hfield_size()[model.geom_dataid(geom.index)][2];
                wavelength.require_within("wavelength", 0.001, 1000.0).and(height.require_within("height", 0.0, top))
            }
        }
    }

    /// The distance from `origin` straight down to the ground, given that to the geoms of the world body.
    pub(crate) fn ray_down<R: Real>(terms: &[Self], data: &Data<R>, origin: [R; 3], to_world: R) -> R {
        terms.iter().fold(to_world, |nearest, term| match term {
            Self::Course(course) => nearest.min(course.ray_down(data, origin)),
            _ => nearest,
        })
    }

    /// Shapes the terrain around `qpos`.
    pub(crate) fn apply(&self, terrain: TerrainParams, model: &Model, qpos: &[f64], params: &mut ModelParams) {
        match self {
            Self::Hurdles(hurdles) => hurdles.place(terrain, model, qpos, 0, params),
            Self::Course(course) => course.apply(terrain, params),
            Self::Bumps { geom, wavelength, height } => {
                let mut rng = Pcg32::seed_from_u64(terrain.seed ^ geom.index as u64);
                let field = model.geom_dataid(geom.index);
                let [half_x, half_y, top, _] = model.hfield_size()[field];
                let (columns, rows) = (model.hfield_ncol(field), model.hfield_nrow(field));
                let amplitude = (terrain.difficulty * height.sample(&mut rng) / top) as f32;
                let [along_x, along_y] = [(half_x, columns), (half_y, rows)]
                    .map(|(half_length, count)| profile(2.0 * half_length, count, *wavelength, &mut rng));
                let along_x = Vec::from_iter(along_x);
                let heights = along_y.flat_map(|y| along_x.iter().map(move |x| amplitude * (2.0 + x + y) / 4.0));
                params.hfield_data[field][0] = Some(heights.collect());
            }
        }
    }
}

/// The mean of two sine waves, at `count` points along `length`.
fn profile(length: f64, count: usize, wavelength: Interval, rng: &mut Pcg32) -> impl Iterator<Item = f32> + use<> {
    let waves = [(); 2].map(|()| (TAU / wavelength.sample(rng), TAU * rng.random::<f64>()));
    let at = move |metres: f64| waves.iter().map(|(rate, phase)| (rate * metres + phase).sin()).sum::<f64>() / 2.0;
    (0..count).map(move |point| at(length * point as f64 / (count - 1).max(1) as f64) as f32)
}

impl Hurdles {
    pub(crate) fn among(terrain: &[TerrainTerm]) -> Option<&Self> {
        Self::all_among(terrain).next()
    }

    pub(crate) fn all_among(terrain: &[TerrainTerm]) -> impl Iterator<Item = &Self> {
        terrain.iter().filter_map(|term| if let TerrainTerm::Hurdles(hurdles) = term { Some(hurdles) } else { None })
    }

    /// Puts one lane's boxes at the hurdles that are nearest to its `qpos`.
    pub(crate) fn place<R: Real>(
        &self,
        terrain: TerrainParams,
        model: &Model,
        qpos: &[R],
        lane: usize,
        params: &mut ModelParams<R>,
    ) {
        let near = self.beyond(terrain, model.displacement(self.joint.index, qpos).lane(lane) - self.spacing.low);
        for (&Named { index: geom, .. }, [x, height]) in self.geoms.iter().zip(near) {
            let half_height = model.geom_size()[geom][2] * params.geom_scale[geom].lane(lane);
            params.geom_pos[geom][0].set_lane(lane, x);
            params.geom_pos[geom][2].set_lane(lane, height - half_height);
        }
    }

    /// The position and the height of each hurdle past `x`.
    pub(crate) fn beyond(&self, terrain: TerrainParams, x: f64) -> impl Iterator<Item = [f64; 2]> {
        self.all(terrain).skip_while(move |&[position, _]| position < x)
    }

    pub(crate) fn cleared(&self, terrain: TerrainParams, reached: f64) -> usize {
        self.all(terrain).take_while(|&[position, _]| position + CLEARED_BY < reached).count()
    }

    fn all(&self, terrain: TerrainParams) -> impl Iterator<Item = [f64; 2]> {
        let mut rng = Pcg32::seed_from_u64(terrain.seed);
        let mut position = self.run_up.sample(&mut rng);
        (0..MAX_HURDLES).map(move |_| {
            position += self.spacing.sample(&mut rng);
            [position, terrain.difficulty * (self.height.sample(&mut rng) + self.rise * position).min(self.max_height)]
        })
    }
}
