use saccade_contract::Pose;

use crate::{Model, Object};

/// The parameters of a model that may differ between lanes, for domain randomisation and terrain.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelParams {
    /// Factors on each actuator's gain and force range. Only those of position actuators may differ from 1.
    pub actuator_scale: Vec<[f64; 2]>,
    /// A factor on every joint's damping.
    pub damping_scale: f64,
    /// A factor on each primitive geom's size. Its mass stays as it is.
    pub geom_scale: Vec<f64>,
    /// Each geom's sliding friction.
    pub geom_friction: Vec<f64>,
    /// Each geom's position in its body.
    pub geom_pos: Vec<[f64; 3]>,
    /// Each body's pose in its parent. Only bodies with no joint may be moved.
    pub body_pose: Vec<Pose>,
    /// Each height field's rows, from 0 to 1. Empty for the model's own.
    pub hfield_data: Vec<Vec<f32>>,
}

impl ModelParams {
    /// The model's own values.
    pub fn new(model: &Model) -> Self {
        Self {
            actuator_scale: vec![[1.0; 2]; model.count(Object::Actuator)],
            damping_scale: 1.0,
            geom_scale: vec![1.0; model.count(Object::Geom)],
            geom_friction: model.geom_friction().iter().map(|friction| friction[0]).collect(),
            geom_pos: model.geom_pos().to_vec(),
            body_pose: (0..model.count(Object::Body)).map(|body| model.body_pose(body)).collect(),
            hfield_data: vec![Vec::new(); model.hfield_size().len()],
        }
    }

    /// Scales a position actuator's gain and torque.
    pub fn scale_servo(&mut self, actuator: usize, gain: f64, torque: f64) {
        // An actuator with no force range cannot be weakened, but it can be switched off.
        self.actuator_scale[actuator] = [if torque > 0.0 { gain } else { 0.0 }, torque];
    }

    /// A geom's size after scaling.
    pub fn geom_size(&self, model: &Model, geom: usize) -> [f64; 3] {
        model.geom_size()[geom].map(|length| length * self.geom_scale[geom])
    }

    /// A geom's bounding box after scaling: its centre, and then its half size.
    pub fn geom_aabb(&self, model: &Model, geom: usize) -> [f64; 6] {
        model.geom_aabb()[geom].map(|length| length * self.geom_scale[geom])
    }
}
