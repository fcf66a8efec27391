//! A single-joint simulation, with the training simulator's servo model.

use glam::DVec3;
use saccade_contract::{Mechanics, Pose, Ramp, Response, Robot};

use super::StepResponse;

const GRAVITY: f64 = 9.81;
const STEP: f64 = 0.001;
/// The bus writes targets and reads positions every 5 ms. Each is half a period old on average, which is not part of a
/// servo's delay.
pub(super) const BUS_PERIOD: f64 = 0.005;

/// One joint's dynamics during one step response.
pub(super) struct JointModel<'a> {
    pub(super) test: &'a StepResponse,
    pub(super) mechanics: Mechanics,
    max_torque: f64,
    inertia: f64,
    /// Gravity's torque at each sample.
    gravity: Vec<f64>,
    /// The servo's internal setpoint at each [`STEP`] from the first sample, before any delay.
    setpoints: Vec<f64>,
}

impl<'a> JointModel<'a> {
    pub(super) fn new(robot: &Robot, test: &'a StepResponse) -> Option<Self> {
        let servo = robot.servo(&robot.joints[test.joint].name)?;
        let mechanics = servo.mechanics?;
        let loads: Vec<_> = test.samples.iter().map(|sample| load(robot, &servo.joint, &sample.position)).collect();
        Some(Self {
            test,
            mechanics,
            max_torque: mechanics.stall_torque.map_or(f64::INFINITY, |limit| limit * servo.max_torque),
            inertia: (loads.get(1)?[0] + mechanics.armature).max(1e-6),
            gravity: loads.iter().map(|[_, torque]| *torque).collect(),
            setpoints: setpoints(test),
        })
    }

    fn setpoint_at(&self, time: f64) -> f64 {
        let position = ((time - self.test.samples[0].time) / STEP).clamp(0.0, (self.setpoints.len() - 1) as f64);
        let [before, after] = [position.floor(), position.ceil()].map(|index| self.setpoints[index as usize]);
        before + (after - before) * position.fract()
    }

    /// Simulated minus measured angle at each sample, in an open-loop rollout of the targets. `torque_scale` scales the
    /// nominal stall torque.
    pub(super) fn residuals(&self, response: Response, torque_scale: f64, delay: f64) -> Vec<f64> {
        let (Self { test, inertia, .. }, deadband) = (self, response.backlash.abs() / 2.0);
        let (first, limit) = (&test.samples[0], self.max_torque * torque_scale);
        let (mut time, mut angle, mut speed) = (first.time, first.position[test.joint], 0.0_f64);
        let residual = |(sample, gravity): (&super::Sample, &f64)| {
            while time < sample.time - 1e-9 {
                let step = STEP.min(sample.time - time);
                let error = self.setpoint_at(time + step / 2.0 - delay - BUS_PERIOD) - angle;
                let torque = (response.gain * (error - error.clamp(-deadband, deadband))).clamp(-limit, limit);
                // Coulomb friction is a clamped impulse and damping is implicit, so both are stable.
                let (momentum, friction) =
                    (inertia * speed + (torque + gravity) * step, self.mechanics.friction * step);
                speed = (momentum - momentum.clamp(-friction, friction)) / (inertia + response.damping * step);
                (time, angle) = (time + step, angle + speed * step);
            }
            angle - sample.position[test.joint]
        };
        test.samples.iter().zip(&self.gravity).map(residual).collect()
    }
}

/// A servo's setpoint trails a moving target by its braking distance, which would otherwise be fitted as delay and
/// damping.
fn setpoints(test: &StepResponse) -> Vec<f64> {
    let (first, last) = (&test.samples[0], &test.samples[test.samples.len() - 1]);
    let (mut ramp, limit) = (Ramp::at_rest(first.target[test.joint]), test.max_acceleration);
    let targets = (0..=((last.time - first.time) / STEP) as u32)
        .map(|step| test.at(first.time + f64::from(step) * STEP, |sample| &sample.target));
    targets.map(|target| if limit.is_finite() { ramp.advance(target, limit, STEP) } else { target }).collect()
}

/// The inertia about a joint of all that it carries, and gravity's torque on it.
fn load(robot: &Robot, joint: &str, angles: &[f64]) -> [f64; 2] {
    let direction = |pose: &Pose, of: DVec3| DVec3::from(pose.apply(of.into())) - DVec3::from(pose.position);
    let (mut carried, mut hinge, [mut inertia, mut torque]) = (Vec::new(), None, [0.0; 2]);
    for (body, pose) in robot.bodies.iter().zip(robot.body_poses(angles)) {
        match body.hinge.iter().chain(&body.slide).find(|own| own.joint == joint) {
            Some(own) => {
                let axis = direction(&pose, own.axis.into()).normalize() * own.multiplier * robot.transmission(joint);
                hinge = Some((DVec3::from(pose.position), axis, body.slide.is_some()));
            }
            None if body.parent.as_ref().is_some_and(|parent| carried.contains(&parent)) => {}
            None => continue,
        }
        carried.push(&body.name);
        let Some(((pivot, axis, is_slide), inertial)) = hinge.zip(body.inertial) else { continue };
        let frame = pose.then(&inertial.pose);
        // How the centre of mass moves, and how the body turns, for each radian of the servo.
        let (lever, axis) =
            if is_slide { (axis, DVec3::ZERO) } else { (axis.cross(DVec3::from(frame.position) - pivot), axis) };
        let moments = DVec3::AXES.into_iter().zip(inertial.moments);
        let own = moments.map(|(of, moment)| moment * direction(&frame, of).dot(axis).powi(2));
        inertia += inertial.mass * lever.length_squared() + own.sum::<f64>();
        torque -= inertial.mass * GRAVITY * lever.z;
    }
    [inertia, torque]
}
