//! One joint on its own, as the training simulator models it.

use glam::DVec3;
use saccade_contract::{Mechanics, Pose, Ramp, Response, Robot};

use super::Exercise;

const GRAVITY: f64 = 9.81;
const STEP: f64 = 0.001;
/// The bus writes targets, and reads positions, every 5 ms. Each is half of that old on average, which is no part of a
/// servo's delay.
pub(super) const BUS_PERIOD: f64 = 0.005;

/// An exercise, with all that is known of its joint.
pub(super) struct Trial<'a> {
    pub(super) exercise: &'a Exercise,
    pub(super) mechanics: Mechanics,
    max_torque: f64,
    inertia: f64,
    /// Gravity's torque at each sample.
    weight: Vec<f64>,
    /// What the servo pulls towards, at each [`STEP`] from the first sample, if it had no delay.
    aims: Vec<f64>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(robot: &Robot, exercise: &'a Exercise) -> Option<Self> {
        let servo = robot.servos.iter().find(|servo| servo.joint == robot.joints[exercise.joint].name)?;
        let mechanics = servo.mechanics?;
        let loads: Vec<_> = exercise.samples.iter().map(|sample| load(robot, &servo.joint, &sample.position)).collect();
        Some(Self {
            exercise,
            mechanics,
            max_torque: mechanics.stall_torque.map_or(f64::INFINITY, |most| most * servo.max_torque),
            inertia: (loads.get(1)?[0] + mechanics.armature).max(1e-6),
            weight: loads.iter().map(|[_, torque]| *torque).collect(),
            aims: aims(exercise),
        })
    }

    fn aim_at(&self, time: f64) -> f64 {
        let place = ((time - self.exercise.samples[0].time) / STEP).clamp(0.0, (self.aims.len() - 1) as f64);
        let [before, after] = [place.floor(), place.ceil()].map(|index| self.aims[index as usize]);
        before + (after - before) * place.fract()
    }

    /// For each sample, the simulated angle less the measured one. The simulation sees only the targets. `strength`
    /// is the share of the model's stall torque that the servo has.
    pub(super) fn misses(&self, response: Response, strength: f64, delay: f64) -> Vec<f64> {
        let (Self { exercise, inertia, .. }, play) = (self, response.backlash.abs() / 2.0);
        let (first, most) = (&exercise.samples[0], self.max_torque * strength);
        let (mut time, mut angle, mut speed) = (first.time, first.position[exercise.joint], 0.0_f64);
        let miss = |(sample, weight): (&super::Sample, &f64)| {
            while time < sample.time - 1e-9 {
                let step = STEP.min(sample.time - time);
                let lag = self.aim_at(time + step / 2.0 - delay - BUS_PERIOD) - angle;
                let pull = (response.gain * (lag - lag.clamp(-play, play))).clamp(-most, most);
                // Friction takes what momentum it can, and damping is implicit, so both are stable.
                let (momentum, grip) = (inertia * speed + (pull + weight) * step, self.mechanics.friction * step);
                speed = (momentum - momentum.clamp(-grip, grip)) / (inertia + response.damping * step);
                (time, angle) = (time + step, angle + speed * step);
            }
            angle - sample.position[exercise.joint]
        };
        exercise.samples.iter().zip(&self.weight).map(miss).collect()
    }
}

/// A servo's aim trails a moving target by its braking distance. That would otherwise pass for delay and damping.
fn aims(exercise: &Exercise) -> Vec<f64> {
    let (first, last) = (&exercise.samples[0], &exercise.samples[exercise.samples.len() - 1]);
    let (mut ramp, most) = (Ramp::at_rest(first.target[exercise.joint]), exercise.max_acceleration);
    let targets = (0..=((last.time - first.time) / STEP) as u32)
        .map(|step| exercise.at(first.time + f64::from(step) * STEP, |sample| &sample.target));
    targets.map(|target| if most.is_finite() { ramp.advance(target, most, STEP) } else { target }).collect()
}

/// The inertia about a joint of all that it carries, and gravity's torque on it.
fn load(robot: &Robot, joint: &str, angles: &[f64]) -> [f64; 2] {
    let direction = |pose: &Pose, of: DVec3| DVec3::from(pose.apply(of.into())) - DVec3::from(pose.position);
    let (mut carried, mut hinge, [mut inertia, mut torque]) = (Vec::new(), None, [0.0; 2]);
    for (body, pose) in robot.bodies.iter().zip(robot.body_poses(angles)) {
        match body.hinge.as_ref().filter(|hinge| hinge.joint == joint) {
            Some(own) => hinge = Some((DVec3::from(pose.position), direction(&pose, own.axis.into()).normalize())),
            None if body.parent.as_ref().is_some_and(|parent| carried.contains(&parent)) => {}
            None => continue,
        }
        carried.push(&body.name);
        let Some(((pivot, axis), inertial)) = hinge.zip(body.inertial) else { continue };
        let frame = pose.then(&inertial.pose);
        let lever = axis.cross(DVec3::from(frame.position) - pivot);
        let own = DVec3::AXES
            .iter()
            .zip(inertial.moments)
            .map(|(&of, moment)| moment * direction(&frame, of).dot(axis).powi(2));
        inertia += inertial.mass * lever.length_squared() + own.sum::<f64>();
        torque -= inertial.mass * GRAVITY * lever.z;
    }
    [inertia, torque]
}
