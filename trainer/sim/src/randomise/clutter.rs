//! Things that lie around a task's object: they hide it, collide with it, and come close to its colour.
//!
//! Each loose item is a free body, which costs as much physics as the object. The others are only seen, and follow from
//! a seed, so that a stored state stays small.

use std::f64::consts::TAU;
use std::fmt::Write;

use glam::{DQuat, DVec2, Vec3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::Pose;
use saccade_physics::{Model, ModelParams, Object, State};
use serde::{Deserialize, Serialize};

use super::Placement;
use super::colour::sample_colour;
use super::placement::{ground_position, set_free_pose};
use crate::values::{Interval, Named, Names, SpecError, invalid, require_within};

const MAX_ITEMS: usize = 32;
const TRIES: usize = 20;
/// No item comes nearer than this to the robot's base, in metres.
const BASE_RADIUS: f64 = 0.09;
/// The arm would pass through an item that is only seen, so that keeps this much farther from the object, and its height.
const FIXED_GAP: f64 = 0.01;
/// An item's colour differs from an object's by at least this in some channel, relative to the brightest...
const MIN_COLOUR_DISTANCE: f32 = 0.33;
/// ...or is this many times as bright or as dark.
const MIN_BRIGHTNESS_RATIO: f32 = 3.0;

/// An item's MJCF attributes, and its radius on the table and its half height at a scale of 1.
const SHAPES: [(&str, [f64; 2]); 11] = [
    (r#"type="box" size="0.018 0.013 0.014""#, [0.022, 0.014]),
    (r#"type="capsule" size="0.009 0.015" zaxis="1 0 0" condim="6" friction="1 0.005 0.002""#, [0.024, 0.009]),
    (r#"type="cylinder" size="0.013 0.022""#, [0.013, 0.022]),
    (r#"type="box" size="0.012 0.012 0.012""#, [0.017, 0.012]),
    (r#"type="sphere" size="0.015" condim="6" friction="1 0.005 0.002""#, [0.015, 0.015]),
    (r#"type="box" size="0.03 0.02 0.004""#, [0.036, 0.004]),
    (r#"type="capsule" size="0.004 0.04" zaxis="1 0 0""#, [0.044, 0.004]),
    (r#"type="box" size="0.022 0.009 0.009""#, [0.024, 0.009]),
    (r#"type="cylinder" size="0.02 0.006""#, [0.02, 0.006]),
    (r#"type="cylinder" size="0.028 0.035""#, [0.028, 0.035]),
    (r#"type="box" size="0.03 0.02 0.03""#, [0.036, 0.03]),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Clutter {
    around: Named,
    loose: usize,
    fixed: usize,
    gap: Interval,
    scale: Interval,
    #[serde(default)]
    similar: f64,
    /// Each item's geom, the loose ones first.
    #[serde(skip)]
    geoms: Vec<usize>,
    /// The visible geoms of the bodies that the task places.
    #[serde(skip)]
    objects: Vec<usize>,
    #[serde(skip)]
    base: Option<DVec2>,
}

/// What decides where an episode's fixed items are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClutterParams {
    seed: u64,
    /// The centre and radius of each thing on the table, from the one that the items lie around.
    occupied: Vec<[f32; 3]>,
}

impl Clutter {
    /// The items' bodies, on a table at a height of zero: the loose ones out of the way, and the others beneath it.
    pub(crate) fn mjcf(&self) -> Result<String, SpecError> {
        require_within("loose", self.loose, 0, MAX_ITEMS).and(require_within("fixed", self.fixed, 0, MAX_ITEMS))?;
        let mut bodies = String::new();
        for (item, (shape, [_, half_height])) in SHAPES.iter().cycle().take(self.loose + self.fixed).enumerate() {
            let (x, z, joint, bits) = match item < self.loose {
                true => (0.1 * item as f64, *half_height, "<freejoint/>", 1),
                false => (0.2, -0.2, "", 0),
            };
            let _ = write!(
                bodies,
                r#"<body pos="{x} -0.45 {z}">{joint}<geom name="clutter/{item}" {shape} density="600" group="1" contype="{bits}" conaffinity="{bits}"/></body>"#
            );
        }
        Ok(format!("<worldbody>{bodies}</worldbody>"))
    }

    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        names.bodies.resolve([&mut self.around])?;
        self.gap.require_within("gap", 0.0, 10.0).and(self.scale.require_within("scale", 0.1, 10.0))?;
        require_within("similar", self.similar, 0.0, 1.0)?;
        let model = names.model;
        let items = self.loose.saturating_add(self.fixed);
        self.geoms = (0..items).map_while(|item| model.id(Object::Geom, &format!("clutter/{item}"))).collect();
        let is_whole = self.geoms.len() == items
            && (0..).zip(&self.geoms).all(|(item, &geom)| {
                model.free_joint(model.geom_bodyid(geom)).is_some() == (item < self.loose)
                    && model.geom_bodyid(geom) > 0
            });
        if is_whole {
            Ok(())
        } else {
            invalid("the scene has lost its items", "take out `discardvisual` and `fusestatic`")
        }
    }

    /// Tells it what to keep apart from, in place and in colour.
    pub(crate) fn avoid(&mut self, model: &Model, place: &[Placement], robot_root: Option<usize>) {
        let bodies = [self.around.index].into_iter().chain(place.iter().map(Placement::body));
        self.objects = bodies.filter_map(|body| model.body_geoms(body).find(|&geom| model.is_visible(geom))).collect();
        self.base = robot_root.map(|body| DVec2::from_slice(&model.body_pose(body).position));
    }

    pub(crate) fn geoms(&self) -> &[usize] {
        &self.geoms
    }

    pub(crate) fn sample_sizes(&self, rng: &mut Pcg32) -> impl Iterator<Item = (usize, f64)> {
        self.geoms[..self.loose].iter().map(move |&geom| (geom, self.scale.sample(rng)))
    }

    /// Puts the loose items among what has been placed.
    pub(crate) fn scatter(
        &self,
        model: &Model,
        place: &[Placement],
        state: &mut State,
        params: &ModelParams,
        rng: &mut Pcg32,
    ) -> ClutterParams {
        let others = place.iter().map(Placement::body).filter(|&body| body != self.around.index);
        let circle = |body: usize| {
            let radius = super::placement::radius(model, body);
            ground_position(model, state.qpos(model), params, body).extend(radius).as_vec3().to_array()
        };
        let mut occupied = Vec::from_iter([self.around.index].into_iter().chain(others).map(circle));
        for (&geom, (_, size)) in self.geoms[..self.loose].iter().zip(SHAPES.iter().cycle()) {
            let (body, [radius, half_height]) =
                (model.geom_bodyid(geom), size.map(|length| length * params.geom_scale[geom]));
            let [x, y, _] = model.body_pose(body).position;
            let place = self.find_room(&mut occupied, radius, 0.0, rng).unwrap_or(DVec2::new(x, y));
            let joint = model.free_joint(body).expect("it is loose");
            set_free_pose(model, state, joint, &turned(place, half_height, rng), [0.0; 3]);
        }
        ClutterParams { seed: rng.random(), occupied }
    }

    /// Places the fixed items. Any number of them are there, and the rest have a scale of zero.
    pub(crate) fn show(&self, episode: Option<&ClutterParams>, model: &Model, params: &mut ModelParams) {
        let items = || self.geoms.iter().zip(SHAPES.iter().cycle()).skip(self.loose);
        items().for_each(|(&geom, _)| params.geom_scale[geom] = 0.0);
        let Some(episode) = episode.filter(|episode| !episode.occupied.is_empty()) else { return };
        let (mut rng, mut occupied) = (Pcg32::seed_from_u64(episode.seed), episode.occupied.clone());
        let share = rng.random::<f64>();
        for (&geom, (_, size)) in items() {
            let (is_there, scale) = (rng.random::<f64>() < share, self.scale.sample(&mut rng));
            let [radius, half_height] = size.map(|length| length * scale);
            if is_there
                && let Some(place) = self.find_room(&mut occupied, radius, FIXED_GAP + 2.0 * half_height, &mut rng)
            {
                params.geom_scale[geom] = scale;
                params.set_body_pose(model.geom_bodyid(geom), turned(place, half_height, &mut rng));
            }
        }
    }

    /// A free place, which it takes. Near ones are the likeliest.
    fn find_room(&self, occupied: &mut Vec<[f32; 3]>, radius: f64, least_gap: f64, rng: &mut Pcg32) -> Option<DVec2> {
        let circle = |&[x, y, own]: &[f32; 3]| (DVec2::new(x.into(), y.into()), f64::from(own) + radius);
        let ((centre, touching), nearest) = (circle(&occupied[0]), self.gap.low.max(least_gap));
        let mut sample = || {
            let gap = nearest + (self.gap.high - self.gap.low) * rng.random::<f64>().powi(2);
            centre + DVec2::from_angle(TAU * rng.random::<f64>()) * (touching + gap)
        };
        let is_free = |place: &DVec2| {
            let base = self.base.map(|base| (base, BASE_RADIUS + radius));
            occupied.iter().map(circle).chain(base).all(|(other, touching)| place.distance(other) >= touching)
        };
        let place = (0..TRIES).map(|_| sample()).find(is_free)?;
        occupied.push(place.extend(radius).as_vec3().to_array());
        Some(place)
    }

    /// A colour for an item that no object has, in the scene or as `painted`.
    pub(crate) fn sample_colour(&self, model: &Model, painted: impl Fn(usize) -> Vec3, rng: &mut Pcg32) -> Vec3 {
        let nominal = |geom: usize| Vec3::from_slice(&model.geom_colour(geom));
        let is_distinct = |colour: &Vec3| {
            self.objects.iter().all(|&geom| {
                differs(*colour, nominal(geom), MIN_COLOUR_DISTANCE)
                    && differs(*colour, painted(geom), MIN_COLOUR_DISTANCE / 2.0)
            })
        };
        let (whole, is_similar) = (Interval { low: 0.0, high: 1.0 }, rng.random::<f64>() < self.similar);
        let mut any = || sample_colour(None, whole, Interval { low: 0.05, high: 1.0 }, rng);
        let colour = (0..TRIES).map(|_| any()).find(is_distinct).unwrap_or(Vec3::splat(0.5));
        let towards = self.objects.first().filter(|_| is_similar).map(|&geom| nominal(geom));
        let nearest =
            |object: Vec3| (1..10_u8).map(|tenths| object.lerp(colour, f32::from(tenths) / 10.0)).find(is_distinct);
        towards.and_then(nearest).unwrap_or(colour)
    }

    /// Gives each item a colour in the model itself.
    pub(crate) fn paint(&self, model: &mut Model, seed: u64) {
        let mut rng = Pcg32::seed_from_u64(seed);
        for &geom in &self.geoms {
            let colour = self.sample_colour(model, |object| Vec3::from_slice(&model.geom_colour(object)), &mut rng);
            model.set_colour(geom, colour.into());
        }
    }
}

fn differs(one: Vec3, other: Vec3, distance: f32) -> bool {
    // A camera sees no hue in what is nearly black.
    let [one, other] = [one, other].map(|colour| colour + 0.08);
    let ratio = one.max_element() / other.max_element();
    ratio.max(ratio.recip()) > MIN_BRIGHTNESS_RATIO
        || (one / one.max_element() - other / other.max_element()).abs().max_element() > distance
}

fn turned(place: DVec2, height: f64, rng: &mut Pcg32) -> Pose {
    let turn = DQuat::from_rotation_z(TAU * rng.random::<f64>());
    Pose { position: place.extend(height).into(), orientation: [turn.w, turn.x, turn.y, turn.z] }
}
