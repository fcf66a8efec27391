//! Reads a robot's description out of its MuJoCo model, so that nobody has to write it twice.

use std::f64::consts::TAU;

use glam::{DQuat, DVec3};
use mujoco_rs::prelude::{MjModel, MjtObjBase};
use saccade_contract::{Actuator, Body, Geometry, Hinge, Inertial, Mechanics, Pose, Robot, Servo, Shape};

use crate::looks::written_colour;
use crate::task::Task;
use crate::{render, stage};

/// None for the world.
pub(crate) fn body_name(model: &MjModel, body: usize) -> Option<String> {
    let name = model.id_to_name(MjtObjBase::mjOBJ_BODY, body);
    (body != 0).then(|| name.map_or_else(|| format!("body_{body}"), str::to_owned))
}

/// Between a camera's optical frame and MuJoCo's own frame for it, in either direction.
pub(crate) const HALF_TURN_ABOUT_X: Pose = Pose { orientation: [0.0, 1.0, 0.0, 0.0], ..Pose::IDENTITY };

/// A camera's optical frame in its body's.
pub(crate) fn optical_pose(model: &MjModel, camera: usize) -> Pose {
    let placed = Pose { position: model.cam_pos()[camera], orientation: model.cam_quat()[camera] };
    placed.then(&HALF_TURN_ABOUT_X)
}

impl Task {
    /// The task's robot, on the serial port `port`, with its joints and kinematic chain but no cameras.
    ///
    /// Its servos are STS3215s numbered from 1, each mounted so that the middle of its joint's range is tick 2048.
    pub fn describe_robot(&self, port: &str) -> Robot {
        let contract = &self.contract;
        let mut robot = Robot::new(contract.robot.clone().unwrap_or_default(), port, contract.joints.clone());
        robot.servos = (0..self.drives.len()).map(|joint| self.describe_servo(joint)).collect();
        let bodies = (1..self.model.body_pos().len()).filter(|&body| self.is_robot_body(body));
        robot.bodies = bodies.flat_map(|body| self.describe_body(body)).collect();
        robot
    }

    fn describe_servo(&self, index: usize) -> Servo {
        let joint = &self.contract.joints[index];
        let middle = self.drives[index].range.iter().sum::<f64>() / 2.0;
        let zero_tick = (2048.0 - middle * 4096.0 / TAU).round() as u16;
        let mut servo = Servo::new(&joint.name, Actuator::sts3215(index as u8 + 1, zero_tick));
        servo.max_torque = self.contract.trained_torque(index);
        servo.relax_last = self.spec.robot.iter().flat_map(|robot| &robot.relax_last).any(|named| named.index == index);
        let (model, freedom) = (&self.model, self.drives[index].velocity);
        servo.mechanics = Some(Mechanics {
            gain: model.actuator_gainprm()[index][0],
            damping: (model.dof_damping()[freedom] - model.actuator_biasprm()[index][2]).max(0.0),
            friction: model.dof_frictionloss()[freedom],
            armature: model.dof_armature()[freedom],
            stall_torque: Some(model.actuator_forcerange()[index][1]).filter(|&most| most > 0.0),
        });
        servo
    }

    /// A robot file's hinges pass through their body's origin. Any other hinge gets a body of its own.
    fn describe_body(&self, index: usize) -> Vec<Body> {
        let model = &self.model;
        let name = body_name(model, index).unwrap_or_default();
        let mut parent = body_name(model, model.body_parentid()[index] as usize);
        let mut pose = Pose { position: model.body_pos()[index], orientation: model.body_quat()[index] };
        let mut hinges: Vec<_> = (self.drives.iter().zip(&self.contract.joints))
            .filter(|(drive, _)| model.jnt_bodyid()[drive.joint] as usize == index)
            .collect();
        hinges.sort_by_key(|(drive, _)| drive.joint);

        let (mut bodies, mut own_hinge) = (Vec::new(), None);
        for (drive, joint) in &hinges {
            let (anchor, axis) = (DVec3::from(model.jnt_pos()[drive.joint]), model.jnt_axis()[drive.joint]);
            let hinge = Some(Hinge { joint: joint.name.clone(), axis });
            // MuJoCo turns a joint by its angle less its reference angle.
            let back = DQuat::from_axis_angle(axis.into(), -model.qpos0()[drive.position]);
            pose = pose.then(&Pose { position: anchor.into(), orientation: [back.w, back.x, back.y, back.z] });
            if hinges.len() == 1 && anchor == DVec3::ZERO {
                own_hinge = hinge;
            } else {
                let mut pivot = Body::new(format!("{name}_{}", joint.name), pose);
                (pivot.parent, pivot.hinge) = (parent.replace(pivot.name.clone()), hinge);
                bodies.push(pivot);
                pose = Pose { position: (-anchor).into(), ..Pose::IDENTITY };
            }
        }

        let mut body = Body::new(name, pose);
        let geoms = (0..model.geom_bodyid().len()).filter(|&geom| model.geom_bodyid()[geom] as usize == index);
        let placed = |geom: usize| Pose { position: model.geom_pos()[geom], orientation: model.geom_quat()[geom] };
        body.shapes = geoms.filter_map(|geom| outline(model, geom, &placed(geom))).collect();
        (body.parent, body.hinge) = (parent, own_hinge);
        let pose = Pose { position: model.body_ipos()[index], orientation: model.body_iquat()[index] };
        body.inertial = Some(Inertial { mass: model.body_mass()[index], pose, moments: model.body_inertia()[index] });
        bodies.push(body);
        bodies
    }
}

/// A geom at `pose`, or for a mesh the box around it. None for a plane, and for what is not drawn.
pub(crate) fn outline(model: &MjModel, geom: usize, pose: &Pose) -> Option<Shape> {
    let [radius, half_length, _] = model.geom_size()[geom];
    let [x, y, z, half_size @ ..] = model.geom_aabb()[geom];
    let geometry = match stage::primitive(model, geom) {
        Some(render::Shape::Plane { .. }) => return None,
        Some(render::Shape::Ellipsoid { .. }) => Geometry::Ellipsoid { half_size },
        Some(render::Shape::Cylinder { .. }) => Geometry::Cylinder { radius, half_length },
        Some(render::Shape::Capsule { .. }) => Geometry::Capsule { radius, half_length },
        _ => Geometry::Box { half_size },
    };
    let [red, green, blue, _] = written_colour(model, geom).map(|channel| (channel * 255.0).round() as u8);
    let pose = if [x, y, z] == [0.0; 3] { *pose } else { pose.then(&Pose { position: [x, y, z], ..Pose::IDENTITY }) };
    stage::is_visible(model, geom).then_some(Shape { geometry, pose, colour: [red, green, blue] })
}
