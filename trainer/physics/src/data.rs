//! What a back end advances, and what it computes from that.

use saccade_contract::Pose;
use serde::{Deserialize, Serialize};

use crate::{Model, Object};

/// All that a step reads besides its controls, laid out as by `mj_getState`: time, `qpos`, `qvel`, `act`, delay
/// history, the solver's warm start and plugin state. A restored state therefore replays exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State(pub(crate) Vec<f64>);

impl State {
    /// The model at rest in `qpos0`.
    pub fn new(model: &Model) -> Self {
        Self(model.initial_state.clone())
    }

    /// Whether a state read from a file belongs to `model`.
    pub fn fits(&self, model: &Model) -> bool {
        self.0.len() == model.initial_state.len()
    }

    /// The joint positions.
    pub fn qpos(&self, model: &Model) -> &[f64] {
        &self.0[1..][..model.nq()]
    }

    /// The joint velocities.
    pub fn qvel(&self, model: &Model) -> &[f64] {
        &self.0[1 + model.nq()..][..model.nv()]
    }

    /// `qpos` and `qvel`.
    pub fn qpos_qvel_mut(&mut self, model: &Model) -> (&mut [f64], &mut [f64]) {
        self.0[1..][..model.nq() + model.nv()].split_at_mut(model.nq())
    }

    /// Sets a position actuator's filter, if it has one, to its joint's angle. It would otherwise pull towards zero.
    pub fn settle_actuator(&mut self, model: &Model, actuator: usize, qpos_address: usize) {
        if let Some(address) = model.actuator_actadr(actuator) {
            self.0[1 + model.nq() + model.nv() + address] = self.qpos(model)[qpos_address];
        }
    }
}

/// The parts of [`Data`] to compute.
///
/// Poses follow from the present `qpos`. The others are those of the last `step` or `forward`, so as in MuJoCo they
/// lag by one timestep. They are valid only in the first read after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// The positions and orientations of bodies, geoms and sites.
    pub poses: bool,
    /// Those, and the cameras'.
    pub cameras: bool,
    /// `lagged_xpos`, `subtree_com`, `cinert`, `cvel`, `qfrc_actuator` and `actuator_force`.
    pub dynamics: bool,
    /// `contacts`.
    pub contacts: bool,
    /// `cfrc_ext`.
    pub external_forces: bool,
}

/// A contact between two geoms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contact {
    /// Their indices.
    pub geoms: [usize; 2],
    /// In newtons.
    pub normal_force: f64,
}

/// What is read from one lane.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "these are the arrays of `mjData`")]
pub struct Data {
    pub qpos: Vec<f64>,
    pub qvel: Vec<f64>,
    pub xpos: Vec<[f64; 3]>,
    pub xquat: Vec<[f64; 4]>,
    pub xmat: Vec<[f64; 9]>,
    pub geom_xpos: Vec<[f64; 3]>,
    pub geom_xmat: Vec<[f64; 9]>,
    pub site_xpos: Vec<[f64; 3]>,
    pub site_xmat: Vec<[f64; 9]>,
    pub cam_xpos: Vec<[f64; 3]>,
    pub cam_xmat: Vec<[f64; 9]>,
    /// `xpos` as `mj_step` leaves it, which is what Gymnasium's rewards read.
    pub lagged_xpos: Vec<[f64; 3]>,
    pub subtree_com: Vec<[f64; 3]>,
    pub cinert: Vec<[f64; 10]>,
    pub cvel: Vec<[f64; 6]>,
    pub qfrc_actuator: Vec<f64>,
    pub actuator_force: Vec<f64>,
    pub contacts: Vec<Contact>,
    pub cfrc_ext: Vec<[f64; 6]>,
}

impl Data {
    /// Zeroes what only a step computes, as `mj_resetData` does.
    pub fn reset(&mut self, model: &Model) {
        fn zero<T: Clone + Default>(array: &mut Vec<T>, len: usize) {
            array.clear();
            array.resize(len, T::default());
        }
        let bodies = model.count(Object::Body);
        [&mut self.lagged_xpos, &mut self.subtree_com].into_iter().for_each(|array| zero(array, bodies));
        [&mut self.cvel, &mut self.cfrc_ext].into_iter().for_each(|array| zero(array, bodies));
        zero(&mut self.cinert, bodies);
        zero(&mut self.qfrc_actuator, model.nv());
        zero(&mut self.actuator_force, model.count(Object::Actuator));
        self.contacts.clear();
    }

    /// A body's pose in the world.
    pub fn body_pose(&self, body: usize) -> Pose {
        Pose { position: self.xpos[body], orientation: self.xquat[body] }
    }

    /// The total normal force between `geom` and the geoms that `counts` accepts.
    pub fn contact_force(&self, geom: usize, counts: impl Fn(usize) -> bool) -> f64 {
        let is_between =
            |[first, second]: [usize; 2]| (first == geom && counts(second)) || (second == geom && counts(first));
        self.contacts.iter().filter(|contact| is_between(contact.geoms)).map(|contact| contact.normal_force).sum()
    }
}
