use std::sync::Arc;

use saccade_contract::Pose;

use crate::{Model, Object, Real};

/// The parameters of a model that may differ between lanes, for domain randomisation and terrain.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelParams<R = f64> {
    /// Factors on each actuator's gain and force range. Only those of position actuators may differ from 1.
    pub actuator_scale: Vec<[R; 2]>,
    /// A factor on every joint's damping.
    pub damping_scale: R,
    /// A factor on each primitive geom's size. Its mass stays as it is.
    pub geom_scale: Vec<R>,
    /// Each geom's sliding friction.
    pub geom_friction: Vec<R>,
    /// Each geom's position in its body.
    pub geom_pos: Vec<[R; 3]>,
    /// A factor on each body's mass and inertia. The softness of its constraints stays as it was compiled.
    pub mass_scale: Vec<R>,
    /// Each body's position in its parent. Only bodies with no joint may be moved.
    pub body_pos: Vec<[R; 3]>,
    /// Each body's orientation in its parent.
    pub body_quat: Vec<[R; 4]>,
    /// For each height field and then each lane, its rows, from 0 to 1. None for the model's own.
    pub hfield_data: Vec<Vec<Option<Arc<[f32]>>>>,
}

impl ModelParams {
    /// The model's own values.
    pub fn new(model: &Model) -> Self {
        let poses = || (0..model.count(Object::Body)).map(|body| model.body_pose(body));
        Self {
            actuator_scale: vec![[1.0; 2]; model.count(Object::Actuator)],
            damping_scale: 1.0,
            geom_scale: vec![1.0; model.count(Object::Geom)],
            geom_friction: model.geom_friction().iter().map(|friction| friction[0]).collect(),
            geom_pos: model.geom_pos().to_vec(),
            mass_scale: vec![1.0; model.count(Object::Body)],
            body_pos: poses().map(|pose| pose.position).collect(),
            body_quat: poses().map(|pose| pose.orientation).collect(),
            hfield_data: vec![vec![None]; model.hfield_size().len()],
        }
    }

    /// Scales a position actuator's gain and torque.
    pub fn scale_servo(&mut self, actuator: usize, gain: f64, torque: f64) {
        // An actuator with no force range cannot be weakened, but it can be switched off.
        self.actuator_scale[actuator] = [if torque > 0.0 { gain } else { 0.0 }, torque];
    }

    /// Moves a body that has no joint.
    pub fn set_body_pose(&mut self, body: usize, pose: Pose) {
        (self.body_pos[body], self.body_quat[body]) = (pose.position, pose.orientation);
    }

    /// A geom's bounding box after scaling: its centre, and then its half size.
    pub fn geom_aabb(&self, model: &Model, geom: usize) -> [f64; 6] {
        model.geom_aabb()[geom].map(|length| length * self.geom_scale[geom])
    }
}

impl<R: Real> ModelParams<R> {
    /// `params` in every lane.
    pub fn splat(params: &ModelParams) -> Self {
        params.map(R::splat, |heights| vec![heights[0].clone(); R::LANES])
    }

    /// One lane's.
    pub fn lane(&self, lane: usize) -> ModelParams {
        self.map(|number| number.lane(lane), |heights| vec![heights[lane].clone()])
    }

    /// Replaces one lane's.
    pub fn set_lane(&mut self, lane: usize, params: &ModelParams) {
        for (own, new) in self.numbers_mut().into_iter().zip(params.numbers()) {
            own.iter_mut().zip(new).for_each(|(number, &value)| number.set_lane(lane, value));
        }
        self.hfield_data.iter_mut().zip(&params.hfield_data).for_each(|(own, new)| own[lane].clone_from(&new[0]));
    }

    /// Every array but the height fields.
    pub fn numbers(&self) -> [&[R]; 8] {
        [
            self.actuator_scale.as_flattened(),
            std::slice::from_ref(&self.damping_scale),
            &self.geom_scale,
            &self.geom_friction,
            self.geom_pos.as_flattened(),
            &self.mass_scale,
            self.body_pos.as_flattened(),
            self.body_quat.as_flattened(),
        ]
    }

    /// The same as [`Self::numbers`].
    pub fn numbers_mut(&mut self) -> [&mut [R]; 8] {
        [
            self.actuator_scale.as_flattened_mut(),
            std::slice::from_mut(&mut self.damping_scale),
            &mut self.geom_scale,
            &mut self.geom_friction,
            self.geom_pos.as_flattened_mut(),
            &mut self.mass_scale,
            self.body_pos.as_flattened_mut(),
            self.body_quat.as_flattened_mut(),
        ]
    }

    /// A geom's size after scaling.
    pub fn geom_size(&self, model: &Model, geom: usize) -> [R; 3] {
        model.geom_size()[geom].map(|length| self.geom_scale[geom] * length)
    }

    /// One lane's rows of a height field, unless they are the model's own.
    pub fn hfield(&self, field: usize, lane: usize) -> Option<&[f32]> {
        self.hfield_data[field][lane].as_deref()
    }

    fn map<S>(&self, number: impl Fn(R) -> S + Copy, heights: impl Fn(&Heights) -> Heights) -> ModelParams<S> {
        ModelParams {
            actuator_scale: self.actuator_scale.iter().map(|row| row.map(number)).collect(),
            damping_scale: number(self.damping_scale),
            geom_scale: self.geom_scale.iter().copied().map(number).collect(),
            geom_friction: self.geom_friction.iter().copied().map(number).collect(),
            geom_pos: self.geom_pos.iter().map(|row| row.map(number)).collect(),
            mass_scale: self.mass_scale.iter().copied().map(number).collect(),
            body_pos: self.body_pos.iter().map(|row| row.map(number)).collect(),
            body_quat: self.body_quat.iter().map(|row| row.map(number)).collect(),
            hfield_data: self.hfield_data.iter().map(heights).collect(),
        }
    }
}

/// One height field in each lane.
type Heights = Vec<Option<Arc<[f32]>>>;
