//! Copies a step out of the control loop's buffers, into ones that the recorder already has.

use std::time::Duration;

use saccade_protocol::State;
use saccade_record::{Base, Step};

pub(super) fn fill(record: &mut Step, step: &saccade_control::Step) {
    (record.time, record.episode) = (step.began.as_secs_f64(), step.episode);
    step.robot
        .legs
        .map_or(name_of(step.robot.supervisor), |legs| legs.mode.name())
        .clone_into(&mut record.firmware_state);
    step.robot.position.clone_into(&mut record.position);
    step.robot.velocity.clone_into(&mut record.velocity);
    record.base = step.robot.imu.zip(step.robot.legs).map(|(imu, legs)| {
        let mut base = Base::default();
        (base.orientation, base.angular_velocity) = (imu.orientation, imu.angular_velocity);
        (base.foot_force, base.battery) = (legs.foot_force, legs.battery);
        base
    });
    step.robot.target.clone_into(&mut record.target);
    step.goal.clone_into(&mut record.goal);
    record.clamped.iter_mut().zip(&step.robot.clamped).for_each(|(kept, limits)| *kept = limits.bits());
    for (kept, health) in record.servos.iter_mut().zip(&step.robot.servos) {
        (kept.temperature, kept.load) = (health.temperature.map(f64::from), health.load.map(f64::from));
        (kept.voltage, kept.faults) =
            (health.voltage.map(|millivolts| f64::from(millivolts) / 1e3), health.faults.bits());
    }
    let images = step.decision.map_or(step.images, |decision| &decision.policy.images);
    for ((kept, frame), image) in record.frames.iter_mut().zip(step.frames.iter().flatten()).zip(images) {
        (kept.sequence, kept.age_ms) = (frame.sequence, milliseconds(step.sent.saturating_sub(frame.arrived)));
        kept.image.clone_from(image);
        kept.raw = Some(frame.clone());
    }
    record.decision = record.decision.take().zip(step.decision).map(|(mut kept, decision)| {
        kept.step = decision.step;
        decision.previous_goal.clone_into(&mut kept.previous_goal);
        decision.previous_hidden.clone_into(&mut kept.hidden);
        decision.previous_queue.clone_into(&mut kept.queue);
        decision.policy.estimate.clone_into(&mut kept.estimate);
        decision.commands.clone_into(&mut kept.commands);
        decision.policy.state.clone_into(&mut kept.state);
        decision.policy.action.clone_into(&mut kept.action);
        [kept.image_ms, kept.inference_ms, kept.compute_ms] =
            [decision.image_time, decision.inference_time, step.sent - step.began].map(milliseconds);
        kept
    });
}

fn name_of(state: State) -> &'static str {
    match state {
        State::Disarmed => "disarmed",
        State::Active => "active",
        State::Hold => "hold",
        State::Relax => "relax",
        State::Fault => "fault",
        State::EStop => "estop",
        _ => "unknown",
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
