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
    /// Whether each lane's height fields may differ from the model's. They can be too large to copy at every load.
    is_reshaped: Vec<bool>,
    diverged: Vec<Option<Diverged>>,
}

impl Mujoco {
    /// It can simulate any model.
    pub fn new(model: &Arc<Model>, lanes: usize) -> Self {
        Self {
            model: model.clone(),
            lanes: (0..lanes).map(|_| MjData::new(Box::new(model.mj.clone()))).collect(),
            is_reshaped: vec![false; lanes],
            diverged: vec![None; lanes],
        }
    }

    #[expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]
    fn set_params(&mut self, lane: usize, params: &ModelParams) {
        // SAFETY: only real-valued parameters and flags are written, never a size, an index or the model as a whole.
        let (own, model) = (unsafe { self.lanes[lane].model_mut() }, &*self.model);
        for (actuator, &[gain, force]) in params.actuator_scale.iter().enumerate() {
            if model.mj.actuator_gaintype()[actuator] == MjtGain::mjGAIN_FIXED {
                // SAFETY: a fixed gain is a plain number; only other kinds keep indices there.
                let gains = unsafe { own.actuator_gainprm_mut() };
                gains[actuator][0] = model.kp(actuator) * gain;
                own.actuator_biasprm_mut()[actuator][1] = model.mj.actuator_biasprm()[actuator][1] * gain;
                own.actuator_forcerange_mut()[actuator] = model.actuator_forcerange()[actuator].map(|end| end * force);
            }
        }
        for (damping, nominal) in own.dof_damping_mut().iter_mut().zip(model.dof_damping()) {
            *damping = nominal * params.damping_scale;
        }
        for (geom, &position) in params.geom_pos.iter().enumerate() {
            own.geom_size_mut()[geom] = params.geom_size(model, geom);
            own.geom_aabb_mut()[geom] = params.geom_aabb(model, geom);
            own.geom_rbound_mut()[geom] = model.geom_rbound()[geom] * params.geom_scale[geom];
            own.geom_friction_mut()[geom][0] = params.geom_friction[geom];
            own.geom_pos_mut()[geom] = position;
            // MuJoCo does not read the position of a geom that it compiled at its body's origin.
            let is_moved = position != model.geom_pos()[geom];
            own.geom_sameframe_mut()[geom] =
                if is_moved { MjtSameFrame::mjSAMEFRAME_NONE } else { model.mj.geom_sameframe()[geom] };
        }
        for (body, pose) in params.body_pose.iter().enumerate() {
            (own.body_pos_mut()[body], own.body_quat_mut()[body]) = (pose.position, pose.orientation);
        }
        if std::mem::take(&mut self.is_reshaped[lane]) {
            own.hfield_data_mut().copy_from_slice(model.mj.hfield_data());
        }
        for (field, heights) in params.hfield_data.iter().enumerate().filter(|(_, heights)| !heights.is_empty()) {
            own.hfield_data_mut()[model.hfield_range(field)].copy_from_slice(heights);
            self.is_reshaped[lane] = true;
        }
    }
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
