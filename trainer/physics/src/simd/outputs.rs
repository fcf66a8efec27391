//! Filling [`Data`] from what a step left in an engine.

use saccade_simd::{Lanes, Simd, Vec3, vectorize};

use super::cameras::{Camera, Mount};
use super::engine::Engine;
use super::spatial::Spatial;
use crate::{Contact, Data, F32x16, Model, Object, Outputs};

pub(super) struct Reader<S: Simd> {
    sites: Vec<Mount>,
    cameras: Vec<Camera>,
    /// Each subtree's mass, and its centre of mass from the origin of its first body's frame.
    masses: Vec<Lanes<S>>,
    centres: Vec<Vec3<S>>,
    contact_forces: Vec<[Lanes<S>; 6]>,
    external_forces: Vec<Spatial<S>>,
}

impl<S: Simd> Reader<S> {
    pub(super) fn new(model: &Model, engine: &Engine<S>) -> Self {
        let (mj, simd, bodies) = (&model.mj, engine.window.simd, model.count(Object::Body));
        let site = |site| Mount::new(model.site_bodyid(site), mj.site_pos()[site], mj.site_quat()[site]);
        Self {
            sites: (0..model.count(Object::Site)).map(site).collect(),
            cameras: (0..model.count(Object::Camera)).map(|camera| Camera::new(model, camera)).collect(),
            masses: vec![Lanes::zero(simd); bodies],
            centres: vec![Vec3::zero(simd); bodies],
            contact_forces: Vec::with_capacity(engine.slots.capacity()),
            external_forces: vec![Spatial::zero(simd); bodies],
        }
    }

    /// Fills the engine's lanes of the `wanted` outputs. It appends to the contacts.
    pub(super) fn read(&mut self, engine: &mut Engine<S>, wanted: Outputs, data: &mut Data<F32x16>) {
        let window = engine.window;
        vectorize!(window.simd, {
            window.set_all(sized(&mut data.qpos, engine.state.qpos.len()), &engine.state.qpos);
            window.set_all(sized(&mut data.qvel, engine.state.qvel.len()), &engine.state.qvel);
        });
        if wanted.dynamics || wanted.external_forces {
            self.find_centres(engine);
        }
        if wanted.contacts || wanted.external_forces {
            engine.constraints.contact_forces(&engine.slots, &mut self.contact_forces);
        }
        if wanted.dynamics {
            self.read_dynamics(engine, data);
        }
        if wanted.contacts {
            self.read_contacts(engine, &mut data.contacts);
        }
        if wanted.external_forces {
            self.read_external_forces(engine, data);
        }
        // Last, because it overwrites the poses that the step left.
        if wanted.poses || wanted.cameras {
            engine.place_bodies();
            self.read_poses(engine, data);
        }
        if wanted.cameras {
            self.read_cameras(engine, data);
        }
    }

    fn find_centres(&mut self, engine: &Engine<S>) {
        let (simd, bodies, frames) = (engine.window.simd, &engine.multibody.bodies, &engine.kinematics.frames);
        vectorize!(simd, {
            // Until a body's turn comes, its entry holds its children's moments.
            self.centres.fill(Vec3::zero(simd));
            self.masses.fill(Lanes::zero(simd));
            for (index, (body, frame)) in bodies.iter().zip(frames).enumerate().rev() {
                let own_mass = body.mass(engine.params.mass_scale[index]);
                let (own, mass) = (body.centre(simd, frame), self.masses[index] + own_mass);
                let moment = own.mul_add(own_mass, self.centres[index]);
                self.centres[index] = mass.is_positive().select_vec3(moment * (1.0 / mass), own);
                if index > 0 {
                    self.masses[body.parent] += mass;
                    self.centres[body.parent] += (frame.origin - frames[body.parent].origin).mul_add(mass, moment);
                }
            }
        });
    }

    /// The point that MuJoCo takes a body's spatial quantities about, from the origin of the body's frame.
    #[inline(always)]
    fn reference_point(&self, engine: &Engine<S>, body: usize) -> Vec3<S> {
        let (frames, rootid) = (&engine.kinematics.frames, engine.multibody.bodies[body].rootid);
        self.centres[rootid] + (frames[rootid].origin - frames[body].origin)
    }

    fn read_dynamics(&self, engine: &Engine<S>, data: &mut Data<F32x16>) {
        let (window, bodies, actuation) = (engine.window, &engine.multibody.bodies, &engine.actuation);
        let (xpos, subtree_com) =
            (sized(&mut data.lagged_xpos, bodies.len()), sized(&mut data.subtree_com, bodies.len()));
        let (cinert, cvel) = (sized(&mut data.cinert, bodies.len()), sized(&mut data.cvel, bodies.len()));
        vectorize!(window.simd, {
            for (index, (body, frame)) in bodies.iter().zip(&engine.kinematics.frames).enumerate() {
                let (point, velocity) = (self.reference_point(engine, index), &engine.dynamics.bodies[index].velocity);
                let inertia =
                    body.inertia(engine.params.mass_scale[index], frame, body.centre(window.simd, frame) - point);
                window.set_all(&mut xpos[index], &(frame.origin + frame.position).to_array());
                window.set_all(&mut subtree_com[index], &(frame.origin + self.centres[index]).to_array());
                window.set_all(&mut cinert[index], &inertia.to_array());
                window.set_all(&mut cvel[index], &Spatial { linear: velocity.at(point), ..*velocity }.to_array());
            }
            window.set_all(sized(&mut data.qfrc_actuator, actuation.qfrc_actuator.len()), &actuation.qfrc_actuator);
            window.set_all(sized(&mut data.actuator_force, actuation.actuator_force.len()), &actuation.actuator_force);
        });
    }

    /// A slot gives one contact for each pair of geoms that pushes in some lane.
    fn read_contacts(&self, engine: &Engine<S>, contacts: &mut Vec<Contact<F32x16>>) {
        contacts.reserve(engine.slots.capacity());
        vectorize!(engine.window.simd, {
            for (slot, &[force, ..]) in engine.slots.iter().zip(&self.contact_forces) {
                let ([first, second], mut remaining) = (slot.geoms, force.is_positive());
                while remaining.any() {
                    let lane = remaining.bits().trailing_zeros() as usize;
                    let geoms = [first.as_slice()[lane], second.as_slice()[lane]];
                    let is_same = first.equals(first.splat(geoms[0])) & second.equals(second.splat(geoms[1]));
                    let mut normal_force = F32x16::default();
                    engine.window.set(&mut normal_force, (remaining & is_same).keep(force));
                    contacts.push(Contact { geoms: geoms.map(|geom| geom as usize), normal_force });
                    remaining &= !is_same;
                }
            }
        });
    }

    fn read_external_forces(&mut self, engine: &Engine<S>, data: &mut Data<F32x16>) {
        let (window, frames) = (engine.window, &engine.kinematics.frames);
        vectorize!(window.simd, {
            self.external_forces.fill(Spatial::zero(window.simd));
            for (slot, forces) in engine.slots.iter().zip(&self.contact_forces) {
                let (wrench, bodies) =
                    (engine.constraints.wrench(slot, forces), engine.collision.groups()[slot.group].bodies);
                let position = slot.mask.select_vec3(slot.position, Vec3::zero(window.simd));
                for (body, sign) in bodies.into_iter().zip([-1.0, 1.0]).filter(|&(body, _)| body > 0) {
                    let arm = position + (frames[bodies[1]].origin - frames[body].origin)
                        - self.reference_point(engine, body);
                    let about_point = Spatial { angular: arm.cross_add(wrench.linear, wrench.angular), ..wrench };
                    self.external_forces[body] += about_point.scaled(arm.x.splat(sign));
                }
            }
            for (row, force) in sized(&mut data.cfrc_ext, frames.len()).iter_mut().zip(&self.external_forces) {
                window.set_all(row, &force.to_array());
            }
        });
    }

    fn read_poses(&self, engine: &Engine<S>, data: &mut Data<F32x16>) {
        let (window, frames, geoms, sites) =
            (engine.window, &engine.kinematics.frames, &engine.params.geoms, &self.sites);
        let (xpos, xquat) = (sized(&mut data.xpos, frames.len()), sized(&mut data.xquat, frames.len()));
        let xmat = sized(&mut data.xmat, frames.len());
        let (geom_xpos, geom_xmat) = (sized(&mut data.geom_xpos, geoms.len()), sized(&mut data.geom_xmat, geoms.len()));
        let (site_xpos, site_xmat) = (sized(&mut data.site_xpos, sites.len()), sized(&mut data.site_xmat, sites.len()));
        vectorize!(window.simd, {
            for (index, frame) in frames.iter().enumerate() {
                window.set_all(&mut xpos[index], &(frame.origin + frame.position).to_array());
                window.set_all(&mut xquat[index], &frame.quat.to_array());
                window.set_mat3(&mut xmat[index], frame.rotation);
            }
            for (index, geom) in geoms.iter().enumerate() {
                let frame = &frames[geom.body];
                window.set_all(&mut geom_xpos[index], &(frame.origin + geom.position(frame)).to_array());
                window.set_mat3(&mut geom_xmat[index], geom.rotation(frame));
            }
            for (index, site) in sites.iter().enumerate() {
                let (position, rotation) = site.pose(window.simd, frames);
                window.set_all(&mut site_xpos[index], &position.to_array());
                window.set_mat3(&mut site_xmat[index], rotation);
            }
        });
    }

    fn read_cameras(&mut self, engine: &Engine<S>, data: &mut Data<F32x16>) {
        if self.cameras.iter().any(Camera::follows_centre_of_mass) {
            self.find_centres(engine);
        }
        let (window, count) = (engine.window, self.cameras.len());
        let (cam_xpos, cam_xmat) = (sized(&mut data.cam_xpos, count), sized(&mut data.cam_xmat, count));
        vectorize!(window.simd, {
            for (index, camera) in self.cameras.iter().enumerate() {
                let (position, rotation) = camera.pose(window.simd, &engine.kinematics.frames, &self.centres);
                window.set_all(&mut cam_xpos[index], &position.to_array());
                window.set_mat3(&mut cam_xmat[index], rotation);
            }
        });
    }
}

#[inline(always)]
fn sized<T: Default>(array: &mut Vec<T>, len: usize) -> &mut [T] {
    if array.len() != len {
        array.resize_with(len, T::default);
    }
    array
}
