//! What a back end advances, and what it computes from that.

use saccade_contract::Pose;
use serde::{Deserialize, Serialize};

use crate::{Model, Object, Real};

/// All that a step reads besides its controls, laid out as by `mj_getState`: time, `qpos`, `qvel`, `act`, delay
/// history, the solver's warm start and plugin state. A restored state therefore replays exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State<R = f64>(pub(crate) Vec<R>);

impl State {
    /// The model at rest in `qpos0`.
    pub fn new(model: &Model) -> Self {
        Self(model.initial_state.clone())
    }

    /// Whether a state read from a file belongs to `model`.
    pub fn fits(&self, model: &Model) -> bool {
        self.0.len() == model.initial_state.len()
    }

    /// Sets a position actuator's filter, if it has one, to its joint's angle. It would otherwise pull towards zero.
    pub fn settle_actuator(&mut self, model: &Model, actuator: usize, qpos_address: usize) {
        if let Some(address) = model.actuator_actadr(actuator) {
            self.0[1 + model.nq() + model.nv() + address] = self.qpos(model)[qpos_address];
        }
    }
}

impl<R: Real> State<R> {
    /// `state` in every lane.
    pub fn splat(state: &State) -> Self {
        Self(state.0.iter().copied().map(R::splat).collect())
    }

    /// One lane's.
    pub fn lane(&self, lane: usize) -> State {
        State(self.0.iter().map(|number| number.lane(lane)).collect())
    }

    /// Replaces one lane's.
    pub fn set_lane(&mut self, lane: usize, state: &State) {
        self.0.iter_mut().zip(&state.0).for_each(|(number, &value)| number.set_lane(lane, value));
    }

    /// Every number.
    pub fn as_slice(&self) -> &[R] {
        &self.0
    }

    /// Every number.
    pub fn as_mut_slice(&mut self) -> &mut [R] {
        &mut self.0
    }

    /// The joint positions.
    pub fn qpos(&self, model: &Model) -> &[R] {
        &self.0[1..][..model.nq()]
    }

    /// The joint velocities.
    pub fn qvel(&self, model: &Model) -> &[R] {
        &self.0[1 + model.nq()..][..model.nv()]
    }

    /// `qpos` and `qvel`.
    pub fn qpos_qvel_mut(&mut self, model: &Model) -> (&mut [R], &mut [R]) {
        self.0[1..][..model.nq() + model.nv()].split_at_mut(model.nq())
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

/// A contact between two geoms. A pair may have several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contact<R = f64> {
    /// Their indices.
    pub geoms: [usize; 2],
    /// In newtons, and zero in lanes where they do not touch.
    pub normal_force: R,
}

/// What is read from a back end.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "these are the arrays of `mjData`")]
pub struct Data<R = f64> {
    pub qpos: Vec<R>,
    pub qvel: Vec<R>,
    pub xpos: Vec<[R; 3]>,
    pub xquat: Vec<[R; 4]>,
    pub xmat: Vec<[R; 9]>,
    pub geom_xpos: Vec<[R; 3]>,
    pub geom_xmat: Vec<[R; 9]>,
    pub site_xpos: Vec<[R; 3]>,
    pub site_xmat: Vec<[R; 9]>,
    pub cam_xpos: Vec<[R; 3]>,
    pub cam_xmat: Vec<[R; 9]>,
    /// `xpos` as `mj_step` leaves it, which is what Gymnasium's rewards read.
    pub lagged_xpos: Vec<[R; 3]>,
    pub subtree_com: Vec<[R; 3]>,
    pub cinert: Vec<[R; 10]>,
    pub cvel: Vec<[R; 6]>,
    pub qfrc_actuator: Vec<R>,
    pub actuator_force: Vec<R>,
    pub contacts: Vec<Contact<R>>,
    pub cfrc_ext: Vec<[R; 6]>,
}

impl Data {
    /// A body's pose in the world.
    pub fn body_pose(&self, body: usize) -> Pose {
        Pose { position: self.xpos[body], orientation: self.xquat[body] }
    }
}

impl<R: Real> Data<R> {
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

    /// One lane's. It has only the contacts that push.
    pub fn lane(&self, lane: usize) -> Data {
        fn rows<R: Real, const N: usize>(rows: &[[R; N]], lane: usize) -> Vec<[f64; N]> {
            rows.iter().map(|row| row.map(|number| number.lane(lane))).collect()
        }
        let numbers = |numbers: &[R]| numbers.iter().map(|number| number.lane(lane)).collect();
        let contact = |all: &Contact<R>| Contact { geoms: all.geoms, normal_force: all.normal_force.lane(lane) };
        Data {
            qpos: numbers(&self.qpos),
            qvel: numbers(&self.qvel),
            xpos: rows(&self.xpos, lane),
            xquat: rows(&self.xquat, lane),
            xmat: rows(&self.xmat, lane),
            geom_xpos: rows(&self.geom_xpos, lane),
            geom_xmat: rows(&self.geom_xmat, lane),
            site_xpos: rows(&self.site_xpos, lane),
            site_xmat: rows(&self.site_xmat, lane),
            cam_xpos: rows(&self.cam_xpos, lane),
            cam_xmat: rows(&self.cam_xmat, lane),
            lagged_xpos: rows(&self.lagged_xpos, lane),
            subtree_com: rows(&self.subtree_com, lane),
            cinert: rows(&self.cinert, lane),
            cvel: rows(&self.cvel, lane),
            qfrc_actuator: numbers(&self.qfrc_actuator),
            actuator_force: numbers(&self.actuator_force),
            contacts: self.contacts.iter().map(contact).filter(|contact| contact.normal_force != 0.0).collect(),
            cfrc_ext: rows(&self.cfrc_ext, lane),
        }
    }

    /// The total normal force between `geoms` and those that `counts` accepts.
    pub fn contact_force(&self, geoms: &[usize], counts: impl Fn(usize) -> bool) -> R {
        let is_between = |[first, second]: [usize; 2]| {
            (geoms.contains(&first) && counts(second)) || (geoms.contains(&second) && counts(first))
        };
        self.contacts.iter().filter(|contact| is_between(contact.geoms)).map(|contact| contact.normal_force).sum()
    }
}
