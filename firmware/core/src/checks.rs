//! What must be true before Arm, Resume, Clear or Tighten is carried out.

use saccade_protocol::{
    Activation, EXPIRY_MS, McuTime, Reason, Refusal, SCHEMA_HASH, SafetyLimits, State, Tighten, Welcome,
};

use crate::joint::Joint;
use crate::machine::Machine;
use crate::stream::Stream;

const MIN_STREAM_US: u64 = 500_000;
/// How far the newest setpoint may be from a joint, in microradians.
const MAX_FIRST_STEP: u32 = 50_000;

/// A refusal that has not yet been addressed to a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    reason: Reason,
    joint: Option<u8>,
    found: i64,
    allowed: i64,
}

impl Failure {
    pub(crate) fn new(reason: Reason, found: impl Into<i64>, allowed: impl Into<i64>) -> Self {
        Self { reason, joint: None, found: found.into(), allowed: allowed.into() }
    }

    fn at(self, joint: &Joint) -> Self {
        self.at_index(joint.index)
    }

    pub(crate) fn at_index(self, joint: u8) -> Self {
        Self { joint: Some(joint), ..self }
    }

    pub(crate) fn refusing(self, request: u32) -> Refusal {
        Refusal { request, reason: self.reason, joint: self.joint, found: self.found, allowed: self.allowed }
    }
}

/// For Arm, with `from` Disarmed, and for Resume, with `from` Hold. Checks that waiting cannot cure come first.
pub(crate) fn activation(
    now: McuTime,
    request: &Activation,
    from: State,
    identity: &Welcome,
    machine: &Machine,
    stream: &Stream,
) -> Result<(), Failure> {
    if machine.joints.is_empty() {
        return Err(Failure::new(Reason::Unprovisioned, 0, 0));
    }
    let status = machine.status();
    equal(Reason::StateChanged, request.expected_changes, status.changes)?;
    equal(Reason::WrongState, u8::from(status.state), u8::from(from))?;
    equal(Reason::Schema, request.schema_hash, SCHEMA_HASH)?;
    equal(Reason::JointCount, request.joint_count, identity.joint_count)?;
    equal(Reason::Limits, request.limits_hash, identity.limits_hash)?;
    equal(Reason::Calibration, request.calibration_hash, identity.calibration_hash)?;
    equal(Reason::Expiry, request.expiry_ms, request.expiry_ms.max(*EXPIRY_MS.start()).min(*EXPIRY_MS.end()))?;
    for joint in &machine.joints {
        healthy(now, joint, &joint.tightened)?;
    }

    let unbroken_us = stream.unbroken_us(now, request.expiry_ms);
    if unbroken_us < MIN_STREAM_US {
        return Err(Failure::new(Reason::TooFewSetpoints, unbroken_us as u32, MIN_STREAM_US as u32));
    }
    for (joint, goal) in machine.joints.iter().zip(&stream.goals) {
        if !joint.limiter.is_at_rest() {
            return Err(Failure::new(Reason::StillBraking, 0, 0).at(joint));
        }
        // A loaded joint sags below the target that holds it. Asking for either of the two starts no sudden move.
        let step = goal.abs_diff(joint.servo.reading.position).min(goal.abs_diff(joint.limiter.position()));
        if step > MAX_FIRST_STEP {
            return Err(Failure::new(Reason::SetpointTooFar, step, MAX_FIRST_STEP).at(joint));
        }
    }
    Ok(())
}

pub(crate) fn clear(now: McuTime, expected_changes: u32, machine: &Machine) -> Result<(), Failure> {
    let status = machine.status();
    equal(Reason::StateChanged, expected_changes, status.changes)?;
    if !status.state.is_latched() {
        return Err(Failure::new(Reason::WrongState, u8::from(status.state), u8::from(State::Fault)));
    }
    if machine.stop_button {
        return Err(Failure::new(Reason::StopButton, 0, 0));
    }
    // Limits that an earlier host tightened matter only while they are still driving a servo.
    machine
        .joints
        .iter()
        .try_for_each(|joint| healthy(now, joint, if joint.powered { &joint.limits } else { &joint.tightened }))
}

pub(crate) fn joint(machine: &mut Machine, index: u8) -> Result<&mut Joint, Failure> {
    let count = machine.joints.len() as u8;
    machine.joints.get_mut(usize::from(index)).ok_or(Failure::new(Reason::NoSuchJoint, index, count))
}

/// Returns the joint to tighten.
pub(crate) fn tighten<'a>(machine: &'a mut Machine, request: &Tighten) -> Result<&'a mut Joint, Failure> {
    if machine.status().state == State::Active {
        return Err(Failure::new(Reason::WrongState, u8::from(State::Active), u8::from(State::Hold)));
    }
    let joint = joint(machine, request.joint)?;
    if request.limits.is_usable() && request.limits.is_within(&joint.config.limits) {
        Ok(joint)
    } else {
        Err(Failure::new(Reason::NotTighter, 0, 0).at(joint))
    }
}

fn equal<T: PartialEq + Into<i64>>(reason: Reason, found: T, allowed: T) -> Result<(), Failure> {
    if found == allowed { Ok(()) } else { Err(Failure::new(reason, found, allowed)) }
}

fn healthy(now: McuTime, joint: &Joint, limits: &SafetyLimits) -> Result<(), Failure> {
    match joint.servo.health_fault(now, limits) {
        Some(health_fault) => {
            Err(Failure::new(health_fault.reason, health_fault.found, health_fault.allowed).at(joint))
        }
        None => Ok(()),
    }
}
