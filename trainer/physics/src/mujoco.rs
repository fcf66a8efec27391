//! The reference back end.

use std::sync::Arc;

use mujoco_rs::prelude::*;
use mujoco_rs::wrappers::fun::mju_ray_geom;

use crate::model::STATE;
use crate::{Contact, DIVERGED_SPEED, Data, Diverged, GeomType, Model, ModelParams, Outputs, Physics, State};

const DIVERGENCE: [MjtWarning; 3] =
    [MjtWarning::mjWARN_BADQPOS, MjtWarning::mjWARN_BADQVEL, MjtWarning::mjWARN_BADQACC];

/// MuJoCo itself, with one `mjModel` and `mjData` for each lane. Lanes run in turn, so one is the fastest.
pub struct Mujoco {
    model: Arc<Model>,
    pub(crate) lanes: Vec<MjData<Box<MjModel>>>,
    /// What each lane's `mjModel` holds, so that a load writes only the parameters that differ.
    loaded: Vec<ModelParams>,
    diverged: Vec<Option<Diverged>>,
}

impl Mujoco {
    /// It can simulate any model.
    pub fn new(model: &Arc<Model>, lanes: usize) -> Self {
        Self {
            model: model.clone(),
            lanes: (0..lanes).map(|_| MjData::new(Box::new(model.mj.clone()))).collect(),
            loaded: vec![ModelParams::new(model); lanes],
            diverged: vec![None; lanes],
        }
    }

    #[expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]
    fn set_params(&mut self, lane: usize, params: &ModelParams) {
        // SAFETY: only real-valued parameters and flags are written, never a size, an index or the model as a whole.
        let (own, model, loaded) = (unsafe { self.lanes[lane].model_mut() }, &*self.model, &mut self.loaded[lane]);
        for (actuator, &[gain, force]) in changes(&mut loaded.actuator_scale, &params.actuator_scale) {
            assert!(model.mj.actuator_gaintype()[actuator] == MjtGain::mjGAIN_FIXED, "it is not a position actuator");
            // SAFETY: a fixed gain is a plain number; only other kinds keep indices there.
            let gains = unsafe { own.actuator_gainprm_mut() };
            gains[actuator][0] = model.kp(actuator) * gain;
            own.actuator_biasprm_mut()[actuator][1] = -model.kp(actuator) * gain;
            own.actuator_forcerange_mut()[actuator] = model.actuator_forcerange()[actuator].map(|end| end * force);
        }
        for (damping, nominal) in own.dof_damping_mut().iter_mut().zip(model.dof_damping()) {
            *damping = nominal * params.damping_scale;
        }
        for (geom, scale) in changes(&mut loaded.geom_scale, &params.geom_scale) {
            own.geom_size_mut()[geom] = params.geom_size(model, geom);
            own.geom_aabb_mut()[geom] = params.geom_aabb(model, geom);
            own.geom_rbound_mut()[geom] = model.geom_rbound()[geom] * scale;
        }
        for (geom, &friction) in changes(&mut loaded.geom_friction, &params.geom_friction) {
            own.geom_friction_mut()[geom][0] = friction;
        }
        for (geom, &position) in changes(&mut loaded.geom_pos, &params.geom_pos) {
            own.geom_pos_mut()[geom] = position;
            // MuJoCo does not read the position of a geom that it compiled at its body's origin.
            let is_moved = position != model.geom_pos()[geom];
            own.geom_sameframe_mut()[geom] =
                if is_moved { MjtSameFrame::mjSAMEFRAME_NONE } else { model.mj.geom_sameframe()[geom] };
        }
        for (body, pose) in changes(&mut loaded.body_pose, &params.body_pose) {
            (own.body_pos_mut()[body], own.body_quat_mut()[body]) = (pose.position, pose.orientation);
        }
        for (field, heights) in changes(&mut loaded.hfield_data, &params.hfield_data) {
            let heights = if heights.is_empty() { model.hfield_data(field) } else { heights };
            own.hfield_data_mut()[model.hfield_range(field)].copy_from_slice(heights);
        }
    }
}

/// Brings `loaded` up to date, and gives each entry that differed, with its index.
fn changes<'a, T: Clone + PartialEq>(loaded: &'a mut [T], new: &'a [T]) -> impl Iterator<Item = (usize, &'a T)> {
    let differing = loaded.iter_mut().zip(new).enumerate().filter(|(_, (loaded, new))| **loaded != **new);
    differing.map(|(index, (loaded, new))| {
        loaded.clone_from(new);
        (index, new)
    })
}

impl Physics for Mujoco {
    fn lanes(&self) -> usize {
        self.lanes.len()
    }

    fn load(&mut self, lane: usize, state: &State, params: &ModelParams) {
        self.set_params(lane, params);
        self.lanes[lane].set_state(&state.0, STATE).expect("the state is of this model");
    }

    fn forward(&mut self) {
        for mj in &mut self.lanes {
            mj.ctrl_mut().fill(0.0);
            mj.forward();
        }
    }

    fn step(&mut self, ctrl: &[f64]) -> &[Option<Diverged>] {
        let nu = self.model.nu();
        for (lane, mj) in self.lanes.iter_mut().enumerate() {
            mj.ctrl_mut().copy_from_slice(&ctrl[lane * nu..][..nu]);
            mj.step();
            let mut dof = mj.qvel().iter().position(|speed| speed.is_nan() || speed.abs() >= DIVERGED_SPEED);
            for kind in DIVERGENCE {
                let warning = &mut mj.warning_mut()[kind as usize];
                if std::mem::take(&mut warning.number) > 0 {
                    dof = Some(warning.lastinfo as usize);
                }
            }
            self.diverged[lane] = dof.map(|dof| Diverged { dof });
        }
        &self.diverged
    }

    fn qpos(&self, lane: usize, address: usize) -> f64 {
        self.lanes[lane].qpos()[address]
    }

    fn read(&mut self, lane: usize, wanted: Outputs, data: &mut Data) {
        let mj = &mut self.lanes[lane];
        macro_rules! copy {
            ($($array:ident),+) => { $(mj.$array().clone_into(&mut data.$array);)+ };
        }
        copy!(qpos, qvel);
        if wanted.external_forces {
            mj.rne_post_constraint();
            copy!(cfrc_ext);
        }
        if wanted.dynamics {
            mj.xpos().clone_into(&mut data.lagged_xpos);
            copy!(subtree_com, cinert, cvel, qfrc_actuator, actuator_force);
        }
        if wanted.contacts {
            data.contacts.clear();
            data.contacts.extend(mj.contact().iter().enumerate().filter_map(|(index, contact)| {
                // A flex has no geom.
                let [first, second] = contact.geom.map(|geom| usize::try_from(geom).ok());
                Some(Contact { geoms: [first?, second?], normal_force: mj.contact_force(index)[0] })
            }));
        }
        // Last, because it overwrites the poses that the step left.
        if wanted.poses || wanted.cameras {
            mj.kinematics();
            copy!(xpos, xquat, xmat, geom_xpos, geom_xmat, site_xpos, site_xmat);
        }
        if wanted.cameras {
            mj.com_pos();
            mj.camlight();
            copy!(cam_xpos, cam_xmat);
        }
    }

    fn ray_down(&self, lane: usize, origin: [f64; 3]) -> Option<f64> {
        let (mj, model, down) = (&self.lanes[lane], self.lanes[lane].model(), [0.0, 0.0, -1.0]);
        let distance = |geom: usize| match self.model.geom_type(geom) {
            GeomType::HeightField => mj.ray_hfield(geom, &origin, &down, None),
            GeomType::Mesh | GeomType::Sdf => -1.0,
            _ => {
                let (position, axes, size) = (&mj.geom_xpos()[geom], &mj.geom_xmat()[geom], &model.geom_size()[geom]);
                mju_ray_geom(position, axes, size, &origin, &down, model.geom_type()[geom], None)
            }
        };
        self.model.body_geoms(0).map(distance).filter(|&metres| metres >= 0.0).reduce(f64::min)
    }

    fn save(&self, lane: usize, state: &mut State) {
        state.0.resize(self.model.initial_state.len(), 0.0);
        self.lanes[lane].read_state_into(STATE, &mut state.0);
    }
}
