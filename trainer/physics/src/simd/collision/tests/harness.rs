//! Puts the same seeded scenes into MuJoCo and into lanes.

use std::sync::Arc;

use glam::{DMat3, DQuat, DVec3};
use rand::RngExt;
use rand_pcg::Pcg64;
use saccade_simd::{Lanes, Mat3, Quat, Simd, Vec3};

use crate::simd::collision::Collision;
use crate::simd::contact::{ContactGroup, Frame, Geom};
use crate::{F32x16, GeomType, Model, ModelParams, Mujoco, Object, Physics, State};

/// Calls a function that is generic over the instruction set, with this CPU's widest.
macro_rules! widest {
    ($function:ident, $output:ty, $($argument:ident: &$kind:ty),+) => {{
        struct Call<'a>($(&'a $kind),+);
        impl pulp::WithSimd for Call<'_> {
            type Output = $output;
            fn with_simd<S: Simd>(self, simd: S) -> $output {
                let Self($($argument),+) = self;
                $function(simd, $($argument),+)
            }
        }
        pulp::Arch::new().dispatch(Call($($argument),+))
    }};
}

/// One environment. What is random in it is exact in `f32`.
pub(super) struct Scene {
    pub(super) state: State,
    pub(super) params: ModelParams,
}

impl Scene {
    /// Gives each primitive its own size, each geom its own friction, and each height field its own heights.
    pub(super) fn random(model: &Model, rng: &mut Pcg64) -> Self {
        let mut params = ModelParams::new(model);
        params.geom_scale.fill_with(|| rng.random_range(0.7..1.3_f32).into());
        let fields = (0..model.count(Object::Geom)).filter(|&geom| model.geom_type(geom) == GeomType::HeightField);
        fields.for_each(|geom| params.geom_scale[geom] = 1.0);
        params.geom_friction.fill_with(|| rng.random_range(0.0..2.0_f32).into());
        for (field, lanes) in params.hfield_data.iter_mut().enumerate() {
            let heights = model.hfield_data(field).iter().map(|_| rng.random()).collect();
            lanes[0] = rng.random_bool(0.9).then_some(heights);
        }
        Self { state: State::new(model), params }
    }

    /// Places the body of one of a model's free joints, which are all that it has.
    pub(super) fn place(&mut self, model: &Model, joint: usize, position: DVec3, DQuat { x, y, z, w }: DQuat) {
        let pose = [position.x, position.y, position.z, w, x, y, z].map(|value| f64::from(value as f32));
        self.state.qpos_qvel_mut(model).0[7 * joint..][..7].copy_from_slice(&pose);
    }

    pub(super) fn load_into(&self, mujoco: &mut Mujoco) {
        mujoco.load(&self.state, &self.params);
        mujoco.mj.kinematics();
    }
}

pub(super) fn compile(mjcf: &str) -> Arc<Model> {
    Arc::new(Model::compile(&format!("<mujoco>{mjcf}</mujoco>"), []).unwrap())
}

/// Uniform in a box of these half sizes.
pub(super) fn point(rng: &mut Pcg64, half: [f64; 3]) -> DVec3 {
    half.map(|half| half * rng.random_range(-1.0..1.0)).into()
}

pub(super) fn orientation(rng: &mut Pcg64) -> DQuat {
    DQuat::from_array([(); 4].map(|()| rng.random_range(-1.0..1.0))).normalize()
}

/// A contact, with its normal from the first geom to the second as in MuJoCo.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Found {
    pub(super) geoms: [usize; 2],
    pub(super) distance: f64,
    pub(super) position: DVec3,
    pub(super) normal: DVec3,
    pub(super) tangent: DVec3,
    pub(super) friction: f64,
    /// With its bodies in the geoms' order.
    pub(super) group: ContactGroup,
}

/// The contacts that make forces in MuJoCo.
pub(super) fn expected(model: &Arc<Model>, scenes: &[Scene]) -> Vec<Vec<Found>> {
    let mut mujoco = Mujoco::new(model);
    let contacts = |scene: &Scene| {
        scene.load_into(&mut mujoco);
        mujoco.mj.collision();
        let pushing = mujoco.mj.contact().iter().filter(|contact| contact.exclude == 0);
        let found = pushing.map(|contact| {
            let geoms = contact.geom.map(|geom| geom as usize);
            let group = ContactGroup {
                bodies: geoms.map(|geom| model.geom_bodyid(geom)),
                condim: contact.dim as usize,
                torsional_friction: contact.friction[2],
                rolling_friction: contact.friction[3],
                solref: contact.solref,
                solimp: contact.solimp,
                margin: contact.includemargin,
            };
            let [normal, tangent] = [0, 3].map(|row| DVec3::from_slice(&contact.frame[row..]));
            let (distance, position, friction) = (contact.dist, contact.pos.into(), contact.friction[0]);
            Found { geoms, distance, position, normal, tangent, friction, group }
        });
        found.collect()
    };
    scenes.iter().map(contacts).collect()
}

/// As many scenes as there are lanes, as collision detection reads them.
pub(super) struct Block<S: Simd> {
    pub(super) geoms: Vec<Geom<S>>,
    pub(super) frames: Vec<Frame<S>>,
    pub(super) params: ModelParams<F32x16>,
}

impl<S: Simd> Block<S> {
    pub(super) fn new(simd: S, model: &Model, mujoco: &mut Mujoco, scenes: &[Scene]) -> Self {
        let (zero, origin) = (Lanes::zero(simd), Vec3::zero(simd));
        let geom = |geom: usize| {
            let [w, x, y, z] = model.geom_quat()[geom];
            let axes = DMat3::from_quat(DQuat::from_xyzw(x, y, z, w)).as_mat3().to_cols_array_2d();
            Geom { body: model.geom_bodyid(geom), axes, pos: origin, scale: zero, friction: zero }
        };
        let frame = Frame { origin, position: origin, quat: Quat::identity(simd), rotation: Mat3::identity(simd) };
        let mut geoms: Vec<_> = (0..model.count(Object::Geom)).map(geom).collect();
        let mut frames = vec![frame; model.count(Object::Body)];
        let mut params = ModelParams::splat(&ModelParams::new(model));
        for (lane, scene) in scenes.iter().enumerate() {
            scene.load_into(mujoco);
            params.set_lane(lane, &scene.params);
            for (index, geom) in geoms.iter_mut().enumerate() {
                set(&mut geom.pos, lane, scene.params.geom_pos[index].into());
                geom.scale.as_slice_mut()[lane] = scene.params.geom_scale[index] as f32;
                geom.friction.as_slice_mut()[lane] = scene.params.geom_friction[index] as f32;
            }
            for (body, frame) in frames.iter_mut().enumerate() {
                let root = if model.body_weldid(body) == 0 { 0 } else { model.body_rootid(body) };
                let origin = DVec3::from(mujoco.mj.xpos()[root]).as_vec3().as_dvec3();
                set(&mut frame.origin, lane, origin);
                set(&mut frame.position, lane, DVec3::from(mujoco.mj.xpos()[body]) - origin);
                let rows = DMat3::from_cols_array(&mujoco.mj.xmat()[body]);
                (0..3).for_each(|axis| set(&mut frame.rotation.columns[axis], lane, rows.row(axis)));
            }
        }
        Self { geoms, frames, params }
    }
}

pub(super) fn set<S: Simd>(vector: &mut Vec3<S>, lane: usize, value: DVec3) {
    for (own, value) in [&mut vector.x, &mut vector.y, &mut vector.z].into_iter().zip(value.to_array()) {
        own.as_slice_mut()[lane] = value as f32;
    }
}

fn get<S: Simd>(vector: Vec3<S>, lane: usize) -> DVec3 {
    vector.to_array().map(|value| f64::from(value.as_slice()[lane])).into()
}

/// Each scene's contacts, in the order of their slots.
pub(super) fn detect(model: &Arc<Model>, scenes: &[Scene]) -> Vec<Vec<Found>> {
    widest!(detect_with, Vec<Vec<Found>>, model: &Arc<Model>, scenes: &[Scene])
}

pub(super) fn detect_with<S: Simd>(simd: S, model: &Arc<Model>, scenes: &[Scene]) -> Vec<Vec<Found>> {
    let (mut collision, mut mujoco) = (Collision::new(simd, model).unwrap(), Mujoco::new(model));
    let (mut slots, mut all) = (Vec::new(), Vec::new());
    for scenes in scenes.chunks_exact(Lanes::<S>::COUNT) {
        let Block { geoms, frames, params } = Block::new(simd, model, &mut mujoco, scenes);
        collision.load(&geoms, &frames, &params, 0);
        collision.detect(&geoms, &frames, &mut slots);
        all.extend((0..scenes.len()).map(|lane| {
            let found = slots.iter().filter(|slot| slot.mask.lanes().any(|own| own == lane)).map(|slot| {
                let mut group = collision.groups()[slot.group].clone();
                let geoms = slot.geoms.map(|geom| geom.as_slice()[lane] as usize);
                let position = get(frames[group.bodies[1]].origin, lane) + get(slot.position, lane);
                let mut normal = get(slot.normal, lane);
                if model.geom_bodyid(geoms[0]) != group.bodies[0] {
                    group.bodies.reverse();
                    normal = -normal;
                }
                let hint = Some(get(slot.tangent, lane)).filter(|&hint| hint != DVec3::ZERO);
                let hint = hint.unwrap_or(if normal.y.abs() < 0.5 { DVec3::Y } else { DVec3::Z });
                let [distance, friction] = [slot.distance, slot.friction].map(|value| value.as_slice()[lane].into());
                Found {
                    geoms,
                    distance,
                    position,
                    normal,
                    tangent: hint.reject_from(normal).normalize(),
                    friction,
                    group,
                }
            });
            found.collect()
        }));
    }
    all
}

/// The distance straight down from each scene's origin.
pub(super) fn rays(model: &Arc<Model>, scenes: &[Scene], origins: &[DVec3]) -> Vec<f32> {
    widest!(rays_with, Vec<f32>, model: &Arc<Model>, scenes: &[Scene], origins: &[DVec3])
}

fn rays_with<S: Simd>(simd: S, model: &Arc<Model>, scenes: &[Scene], origins: &[DVec3]) -> Vec<f32> {
    let (mut collision, mut mujoco, mut all) = (Collision::new(simd, model).unwrap(), Mujoco::new(model), Vec::new());
    for (scenes, origins) in scenes.chunks_exact(Lanes::<S>::COUNT).zip(origins.chunks_exact(Lanes::<S>::COUNT)) {
        let (Block { geoms, frames, params }, mut from) =
            (Block::new(simd, model, &mut mujoco, scenes), Vec3::zero(simd));
        origins.iter().enumerate().for_each(|(lane, &origin)| set(&mut from, lane, origin));
        collision.load(&geoms, &frames, &params, 0);
        all.extend(collision.ray_down(from).as_slice());
    }
    all
}
