//! Reads a robot's description out of its MuJoCo model, so that nobody has to write it twice.

use std::f64::consts::TAU;

use glam::DVec3;
use saccade_contract::{Actuator, Body, BodyJoint, GO2_MODEL, Inertial, Joint, Mechanics, Pose, Robot, Servo};
use saccade_physics::{Coupling, JointAddress, ModelParams, Object};

use super::Task;
use crate::scene_builder::outline;
use crate::source::within_one_turn;

impl Task {
    /// The task's robot, on the serial port `port`, with its joints and kinematic chain but no cameras.
    ///
    /// Its servos are STS3215s numbered from 1, each mounted so that the middle of its joint's range is tick 2048. A
    /// Go2 has none, and no port.
    pub fn describe_robot(&self, port: &str) -> Robot {
        let joints = (0..self.addresses.len()).map(|joint| self.describe_joint(joint)).collect();
        let mut robot = Robot::new(self.contract.robot.clone().unwrap_or_default(), port, joints);
        robot.servos = (0..self.addresses.len()).map(|joint| self.describe_servo(joint)).collect();
        if self.is_go2() {
            robot = Robot::go2();
        }
        let bodies = (1..self.model.count(Object::Body)).filter(|&body| self.is_robot_body(body));
        robot.bodies = bodies.flat_map(|body| self.describe_body(body)).collect();
        robot
    }

    /// Whether its robot is a Unitree Go2 that walks.
    pub fn is_go2(&self) -> bool {
        self.contract.robot.as_deref() == Some(GO2_MODEL) && self.has_free_robot() && !self.has_limiter()
    }

    /// What its user should know before training: what was mended in its files, and what cannot be deployed.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.source.notes.clone();
        if self.contract.robot.is_none() {
            return notes;
        }
        let not_deployed = |cause: String| format!("it can be trained and evaluated, but not deployed: {cause}");
        if !self.has_limiter() && !self.is_go2() {
            notes.push(not_deployed("saccade drives only a Go2, and robots with its firmware's limiter".to_owned()));
            return notes;
        }
        let robot = self.describe_robot("");
        let servos = self.contract.joints.iter().zip(&robot.joints).zip(&self.addresses).take(robot.servos.len());
        for ((trained, own), address) in servos {
            let (name, [low, high]) = (&own.name, own.range);
            if self.model.is_slide(address.joint) {
                notes.push(format!(
                    "`{name}` is a slide, so its robot file needs the metres that its servo moves it by for each radian"
                ));
            } else if trained.range != own.range {
                notes.push(format!(
                    "`{name}` has more travel than a servo, so its robot file allows only {low:.2} to {high:.2} rad"
                ));
            }
        }
        let observed = &self.contract.observation[..self.spec.observation.policy.len()];
        let unsupplied = observed.iter().filter(|term| !robot.link.capabilities().supplies(term));
        let unsupplied =
            unsupplied.map(|term| format!("`{}`", term.label())).reduce(|all, next| format!("{all} and {next}"));
        let causes = [robot.to_toml().err(), unsupplied.map(|terms| format!("no supported robot supplies {terms}"))];
        notes.extend(causes.into_iter().flatten().map(not_deployed));
        notes
    }

    /// In its servo's radians.
    fn describe_joint(&self, index: usize) -> Joint {
        let ratio = self.addresses[index].transmission;
        let joint = self.contract.joints[index].scaled(1.0 / ratio);
        Joint {
            range: within_one_turn(joint.range, self.contract.start_pose[index] / ratio).unwrap_or(joint.range),
            ..joint
        }
    }

    fn describe_servo(&self, index: usize) -> Servo {
        let JointAddress { joint, dof, range, transmission: ratio, .. } = self.addresses[index];
        let (model, range) = (&self.model, range.map(|end| end / ratio));
        let middle =
            within_one_turn(range, self.contract.start_pose[index] / ratio).unwrap_or(range).iter().sum::<f64>() / 2.0;
        let zero_tick = (2048.0 - middle * 4096.0 / TAU).round().clamp(0.0, 4095.0) as u16;
        let mut servo = Servo::new(&self.contract.joints[index].name, Actuator::sts3215(index as u8 + 1, zero_tick));
        servo.metres_per_radian = model.is_slide(joint).then_some(ratio);
        servo.max_torque = self.contract.trained_torque(index);
        servo.relax_last = self.spec.robot.iter().flat_map(|robot| &robot.relax_last).any(|named| named.index == index);
        servo.mechanics = Some(Mechanics {
            gain: model.kp(index) * ratio * ratio,
            damping: (model.dof_damping()[dof] + model.kv(index)).max(0.0) * ratio * ratio,
            friction: model.dof_frictionloss()[dof] * ratio,
            armature: model.dof_armature()[dof] * ratio * ratio,
            stall_torque: Some(model.actuator_forcerange()[index][1] * ratio).filter(|&most| most > 0.0),
        });
        servo
    }

    /// A body's joints that the robot's move, each as a multiple of one of those, with that one's name.
    fn driven_joints(&self, body: usize) -> Vec<(Coupling, &String)> {
        let own = self.addresses.iter().map(|&JointAddress { joint, .. }| vec![Coupling::identity(joint)]);
        let named = own.chain(self.mimics.iter().cloned()).zip(self.contract.joints.iter().cycle());
        let all = named.flat_map(|(couplings, joint)| couplings.into_iter().map(|coupling| (coupling, &joint.name)));
        let mut driven: Vec<_> = all.filter(|(coupling, _)| self.model.jnt_bodyid(coupling.mimic) == body).collect();
        driven.sort_by_key(|(coupling, _)| coupling.mimic);
        driven.dedup_by_key(|(coupling, _)| coupling.mimic);
        driven
    }

    /// A robot file's body has one joint, at its origin. Any other joint gets a body of its own.
    fn describe_body(&self, index: usize) -> Vec<Body> {
        let model = &self.model;
        let name = model.body_name(index).unwrap_or_default();
        let mut parent = model.body_name(model.body_parentid(index));
        let (mut pose, driven) = (model.body_pose(index), self.driven_joints(index));

        let (mut bodies, mut own_joints) = (Vec::new(), (None, None));
        for &(Coupling { mimic: joint, multiplier, offset, .. }, servo) in &driven {
            let (anchor, axis) = (DVec3::from(model.jnt_pos()[joint]), model.jnt_axis()[joint]);
            let moved = Some(BodyJoint { multiplier, ..BodyJoint::new(servo, axis) });
            // MuJoCo moves a joint by its position less its reference position.
            let at_zero = DVec3::from(axis) * (offset - model.qpos0()[model.jnt_qposadr(joint)]);
            let (joints, [shift, turn]) = match model.is_slide(joint) {
                true => ((None, moved), [anchor + at_zero, DVec3::ZERO]),
                false => ((moved, None), [anchor, at_zero]),
            };
            pose = pose.then(&Pose::IDENTITY.displaced(shift.into(), turn.into()));
            if driven.len() == 1 && anchor == DVec3::ZERO {
                own_joints = joints;
            } else {
                let mut pivot =
                    Body::new(format!("{name}_{}", model.name(Object::Joint, joint).unwrap_or(servo)), pose);
                (pivot.parent, (pivot.hinge, pivot.slide)) = (parent.replace(pivot.name.clone()), joints);
                bodies.push(pivot);
                pose = Pose { position: (-anchor).into(), ..Pose::IDENTITY };
            }
        }

        let mut body = Body::new(name, pose);
        let params = ModelParams::new(model);
        let placed = |geom: usize| Pose { position: model.geom_pos()[geom], orientation: model.geom_quat()[geom] };
        body.shapes = model.body_geoms(index).filter_map(|geom| outline(model, &params, geom, &placed(geom))).collect();
        (body.parent, (body.hinge, body.slide)) = (parent, own_joints);
        let pose = model.inertial_pose(index);
        body.inertial = Some(Inertial { mass: model.body_mass()[index], pose, moments: model.body_inertia()[index] });
        bodies.push(body);
        bodies
    }
}
