//! Reads a robot's description out of its MuJoCo model, so that nobody has to write it twice.

use std::f64::consts::TAU;

use glam::{DQuat, DVec3};
use saccade_contract::{Actuator, Body, Hinge, Inertial, Mechanics, Pose, Robot, Servo};
use saccade_physics::{ModelParams, Object};

use super::Task;
use crate::scene_builder::outline;

impl Task {
    /// The task's robot, on the serial port `port`, with its joints and kinematic chain but no cameras.
    ///
    /// Its servos are STS3215s numbered from 1, each mounted so that the middle of its joint's range is tick 2048.
    pub fn describe_robot(&self, port: &str) -> Robot {
        let contract = &self.contract;
        let mut robot = Robot::new(contract.robot.clone().unwrap_or_default(), port, contract.joints.clone());
        robot.servos = (0..self.addresses.len()).map(|joint| self.describe_servo(joint)).collect();
        let bodies = (1..self.model.count(Object::Body)).filter(|&body| self.is_robot_body(body));
        robot.bodies = bodies.flat_map(|body| self.describe_body(body)).collect();
        robot
    }

    fn describe_servo(&self, index: usize) -> Servo {
        let joint = &self.contract.joints[index];
        let middle = self.addresses[index].range.iter().sum::<f64>() / 2.0;
        let zero_tick = (2048.0 - middle * 4096.0 / TAU).round() as u16;
        let mut servo = Servo::new(&joint.name, Actuator::sts3215(index as u8 + 1, zero_tick));
        servo.max_torque = self.contract.trained_torque(index);
        servo.relax_last = self.spec.robot.iter().flat_map(|robot| &robot.relax_last).any(|named| named.index == index);
        let (model, dof) = (&self.model, self.addresses[index].dof);
        servo.mechanics = Some(Mechanics {
            gain: model.kp(index),
            damping: (model.dof_damping()[dof] + model.kv(index)).max(0.0),
            friction: model.dof_frictionloss()[dof],
            armature: model.dof_armature()[dof],
            stall_torque: Some(model.actuator_forcerange()[index][1]).filter(|&most| most > 0.0),
        });
        servo
    }

    /// A robot file's hinges pass through their body's origin. Any other hinge gets a body of its own.
    fn describe_body(&self, index: usize) -> Vec<Body> {
        let model = &self.model;
        let name = model.body_name(index).unwrap_or_default();
        let mut parent = model.body_name(model.body_parentid(index));
        let mut pose = model.body_pose(index);
        let mut hinges: Vec<_> = (self.addresses.iter().zip(&self.contract.joints))
            .filter(|(address, _)| model.jnt_bodyid(address.joint) == index)
            .collect();
        hinges.sort_by_key(|(address, _)| address.joint);

        let (mut bodies, mut own_hinge) = (Vec::new(), None);
        for (address, joint) in &hinges {
            let (anchor, axis) = (DVec3::from(model.jnt_pos()[address.joint]), model.jnt_axis()[address.joint]);
            let hinge = Some(Hinge { joint: joint.name.clone(), axis });
            // MuJoCo turns a joint by its angle less its reference angle.
            let back = DQuat::from_axis_angle(axis.into(), -model.qpos0()[address.qpos]);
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
        let params = ModelParams::new(model);
        let placed = |geom: usize| Pose { position: model.geom_pos()[geom], orientation: model.geom_quat()[geom] };
        body.shapes = model.body_geoms(index).filter_map(|geom| outline(model, &params, geom, &placed(geom))).collect();
        (body.parent, body.hinge) = (parent, own_hinge);
        let pose = model.inertial_pose(index);
        body.inertial = Some(Inertial { mass: model.body_mass()[index], pose, moments: model.body_inertia()[index] });
        bodies.push(body);
        bodies
    }
}
