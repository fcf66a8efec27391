//! The reference back end.

use std::sync::Arc;

use mujoco_rs::prelude::*;
use mujoco_rs::wrappers::fun::mju_ray_geom;
use saccade_contract::Pose;

use crate::model::STATE;
use crate::model::visual::HALF_TURN_ABOUT_X;
use crate::{Contact, DIVERGED_SPEED, Data, GeomType, Model, ModelParams, Outputs, Physics, State};

const DIVERGENCE: [MjtWarning; 3] =
    [MjtWarning::mjWARN_BADQPOS, MjtWarning::mjWARN_BADQVEL, MjtWarning::mjWARN_BADQACC];

/// MuJoCo itself, with its own `mjModel` and `mjData`. It has one lane.
pub struct Mujoco {
    model: Arc<Model>,
    pub(crate) mj: MjData<Box<MjModel>>,
    /// What its `mjModel` holds, so that a load writes only the parameters that differ.
    loaded: ModelParams,
    diverged_dof: Option<usize>,
}

impl Mujoco {
    /// It can simulate any model.
    pub fn new(model: &Arc<Model>) -> Self {
        let mj = MjData::new(Box::new(model.mj.clone()));
        Self { model: model.clone(), mj, loaded: ModelParams::new(model), diverged_dof: None }
    }

    /// Puts a camera's optical frame at `pose` in its body's.
    #[expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]
    pub fn move_camera(&mut self, camera: usize, pose: &Pose) {
        // SAFETY: only real-valued parameters are written.
        let (own, Pose { position, orientation }) = (unsafe { self.mj.model_mut() }, pose.then(&HALF_TURN_ABOUT_X));
        (own.cam_pos_mut()[camera], own.cam_quat_mut()[camera]) = (position, orientation);
    }

    #[expect(unsafe_code, reason = "the bindings cannot tell which changes to a model keep its sizes")]
    fn set_params(&mut self, params: &ModelParams) {
        // SAFETY: only real-valued parameters and flags are written, never a size, an index or the model as a whole.
        let (own, model, loaded) = (unsafe { self.mj.model_mut() }, &*self.model, &mut self.loaded);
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
        if changes(&mut loaded.mass_scale, &params.mass_scale).count() > 0 {
            scale_masses(own, model, &params.mass_scale);
        }
        own.body_pos_mut().copy_from_slice(&params.body_pos);
        own.body_quat_mut().copy_from_slice(&params.body_quat);
        for (field, _) in changes(&mut loaded.hfield_data, &params.hfield_data) {
            let heights = params.hfield(field, 0).unwrap_or(model.hfield_data(field));
            own.hfield_data_mut()[model.hfield_range(field)].copy_from_slice(heights);
        }
    }
}

/// Also sets what MuJoCo derives from the masses when it compiles, and then takes on trust.
fn scale_masses(own: &mut MjModel, model: &Model, scales: &[f64]) {
    own.body_subtreemass_mut().fill(0.0);
    for (body, scale) in scales.iter().enumerate().rev() {
        let mass = model.body_mass()[body] * scale;
        own.body_mass_mut()[body] = mass;
        own.body_inertia_mut()[body] = model.body_inertia()[body].map(|moment| moment * scale);
        let subtrees = own.body_subtreemass_mut();
        subtrees[body] += mass;
        if body > 0 {
            subtrees[model.body_parentid(body)] += subtrees[body];
        }
    }
    // A lone body's mass matrix is read from here.
    for (dof, (diagonal, armature)) in own.dof_m0_mut().iter_mut().zip(model.dof_armature()).enumerate() {
        *diagonal = (model.mj.dof_m0()[dof] - armature) * scales[model.dof_bodyid(dof)] + armature;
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

impl Physics<f64> for Mujoco {
    fn load(&mut self, state: &State, params: &ModelParams) {
        self.set_params(params);
        self.mj.set_state(&state.0, STATE).expect("the state is of this model");
    }

    fn forward(&mut self) {
        self.mj.ctrl_mut().fill(0.0);
        self.mj.forward();
    }

    fn step(&mut self, ctrl: &[f64]) -> bool {
        let mj = &mut self.mj;
        mj.ctrl_mut().copy_from_slice(ctrl);
        mj.step();
        self.diverged_dof = mj.qvel().iter().position(|speed| speed.is_nan() || speed.abs() >= DIVERGED_SPEED);
        for kind in DIVERGENCE {
            let warning = &mut mj.warning_mut()[kind as usize];
            if std::mem::take(&mut warning.number) > 0 {
                self.diverged_dof = Some(warning.lastinfo as usize);
            }
        }
        self.diverged_dof.is_some()
    }

    fn diverged_dof(&self) -> Option<usize> {
        self.diverged_dof
    }

    fn qpos(&self, address: usize) -> f64 {
        self.mj.qpos()[address]
    }

    fn read(&mut self, wanted: Outputs, data: &mut Data) {
        let mj = &mut self.mj;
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

    fn ray_down(&self, origin: [f64; 3]) -> f64 {
        let (mj, model, down) = (&self.mj, self.mj.model(), [0.0, 0.0, -1.0]);
        let distance = |geom: usize| match self.model.geom_type(geom) {
            GeomType::HeightField => mj.ray_hfield(geom, &origin, &down, None),
            GeomType::Mesh | GeomType::Sdf => -1.0,
            _ => {
                let (position, axes, size) = (&mj.geom_xpos()[geom], &mj.geom_xmat()[geom], &model.geom_size()[geom]);
                mju_ray_geom(position, axes, size, &origin, &down, model.geom_type()[geom], None)
            }
        };
        self.model.body_geoms(0).map(distance).filter(|&metres| metres >= 0.0).fold(f64::INFINITY, f64::min)
    }

    fn save(&self, state: &mut State) {
        self.mj.read_state_into(STATE, &mut state.0);
    }
}
