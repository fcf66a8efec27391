//! One register's share of a block's [`ModelParams`].

use saccade_simd::{Lanes, Quat, Simd, Vec3, vectorize};

use super::contact::{Frame, Geom};
use super::mjmodel::{axes_of, single};
use super::window::Window;
use crate::{F32x16, Model, ModelParams, Object};

/// A body's pose in its parent.
#[derive(Clone, Copy)]
pub(super) struct BodyPose<S: Simd> {
    pos: Vec3<S>,
    quat: Quat<S>,
    /// MuJoCo keeps a mocap body where it was compiled.
    is_mocap: bool,
}

impl<S: Simd> BodyPose<S> {
    #[inline(always)]
    pub(super) fn in_frame(&self, parent: &Frame<S>) -> (Vec3<S>, Quat<S>) {
        (parent.rotation.mul_add(self.pos, parent.position), parent.quat * self.quat)
    }
}

pub(super) struct Params<S: Simd> {
    pub(super) bodies: Vec<BodyPose<S>>,
    pub(super) geoms: Vec<Geom<S>>,
    pub(super) actuator_scale: Vec<[Lanes<S>; 2]>,
    pub(super) damping_scale: Lanes<S>,
    pub(super) mass_scale: Vec<Lanes<S>>,
}

impl<S: Simd> Params<S> {
    /// The model's own values.
    pub(super) fn new(simd: S, model: &Model) -> Self {
        let one = Lanes::new(simd, 1.0);
        let body = |body| BodyPose {
            pos: Vec3::splat(simd, single(model.body_pose(body).position)),
            quat: Quat::splat(simd, single(model.body_pose(body).orientation)),
            is_mocap: model.body_mocapid(body).is_some(),
        };
        let geom = |geom| Geom {
            body: model.geom_bodyid(geom),
            axes: axes_of(model.geom_quat()[geom]).map(single),
            pos: Vec3::splat(simd, single(model.geom_pos()[geom])),
            scale: one,
            friction: one.splat(model.geom_friction()[geom][0] as f32),
        };
        Self {
            bodies: (0..model.count(Object::Body)).map(body).collect(),
            geoms: (0..model.count(Object::Geom)).map(geom).collect(),
            actuator_scale: vec![[one; 2]; model.count(Object::Actuator)],
            damping_scale: one,
            mass_scale: vec![one; model.count(Object::Body)],
        }
    }

    pub(super) fn load(&mut self, window: Window<S>, params: &ModelParams<F32x16>) {
        // With every field named, a new one cannot be forgotten. Collision detection takes the height fields.
        let ModelParams {
            actuator_scale,
            damping_scale,
            geom_scale,
            geom_friction,
            geom_pos,
            mass_scale,
            body_pos,
            body_quat,
            hfield_data: _,
        } = params;
        vectorize!(window.simd, {
            for (body, (pos, [w, xyz @ ..])) in self.bodies.iter_mut().zip(body_pos.iter().zip(body_quat)) {
                if !body.is_mocap {
                    (body.pos, body.quat) = (window.vec3(pos), Quat { w: window.get(w), xyz: window.vec3(xyz) });
                }
            }
            for (index, geom) in self.geoms.iter_mut().enumerate() {
                geom.pos = window.vec3(&geom_pos[index]);
                (geom.scale, geom.friction) = (window.get(&geom_scale[index]), window.get(&geom_friction[index]));
            }
            window.get_all(actuator_scale.as_flattened(), self.actuator_scale.as_flattened_mut());
            window.get_all(mass_scale, &mut self.mass_scale);
            self.damping_scale = window.get(damping_scale);
        });
    }
}
