//! Whether a step fits its period, and the delays are those that the policy was trained on.

use std::time::Duration;

use saccade_contract::PolicyState;

use super::cameras::CameraTiming;
use crate::clock::TICK;
use crate::{Actor, Clock, Finding, Job, Level};

const TRIALS: usize = 3;

/// How long a step takes: image processing, and the median of a few forward passes on zeros.
pub(super) fn measure_step(
    job: &Job,
    clock: &dyn Clock,
    actor: &mut dyn Actor,
    timings: &[CameraTiming],
) -> (Duration, Finding) {
    let mut policy = PolicyState::new(&job.contract);
    let mut times = [(); TRIALS].map(|()| {
        policy.queue.clear();
        let began = clock.now();
        // Loading a policy has shown that it runs, and a step that fails stops the robot.
        let _ = actor.act(&mut policy);
        clock.now() - began
    });
    times.sort();
    let inference = times[TRIALS / 2];
    let step = inference + timings.iter().map(|timing| timing.image_time).sum::<Duration>();
    let level = match step {
        _ if step > job.period => Level::Error,
        _ if step > job.period / 2 => Level::Warning,
        _ => Level::Good,
    };
    let [inference_ms, step_ms, period_ms] = [inference, step, job.period].map(milliseconds);
    let message =
        format!("inference takes {inference_ms:.1} ms, and a whole step {step_ms:.1} ms of its {period_ms:.0}");
    let remedy = "close other programs, or use a smaller policy or a faster computer";
    (step, Finding::new("inference", level, message, remedy))
}

/// The latency from exposure to servo, against the training range. Without a policy there is no `compute`.
pub(super) fn latency(job: &Job, round_trip: Duration, compute: Option<Duration>, timings: &[CameraTiming]) -> Finding {
    let link = format!("the link's round trip takes {:.1} ms", milliseconds(round_trip));
    let slow_link = "connect the controller directly by USB, at 921600 baud or more";
    // A setpoint must last until the next one arrives, counted from the telemetry behind it.
    let allowed = job.expiry.saturating_sub(job.period + TICK + compute.unwrap_or_default());
    if round_trip >= allowed {
        let message = format!("{link}, and setpoints would expire above {:.0} ms", milliseconds(allowed));
        return Finding::new("link_latency", Level::Error, message, slow_link);
    }
    let Some(compute) = compute else { return Finding::good("link_latency", link) };

    // On average a frame has waited half a period when a step takes it.
    let camera_ms =
        |timing: &CameraTiming| timing.camera.delay.unwrap_or(0.0) * 1e3 + milliseconds(timing.frame_period) / 2.0;
    let servo_ms = job.robot.link.command_delay.map(|delay| delay * 1e3);
    let total = milliseconds(round_trip + compute)
        + servo_ms.unwrap_or(0.0)
        + timings.iter().map(camera_ms).fold(0.0, f64::max);
    let [least, most] = [0, 1].map(|end| (job.contract.camera_delay[end] + job.contract.command_delay[end]) * 1e3);
    let delays = timings.iter().map(|CameraTiming { camera, .. }| match camera.delay {
        Some(delay) => format!(", camera `{}`'s delay is {:.0} ms", camera.name, delay * 1e3),
        None => format!(", camera `{}`'s delay is unmeasured", camera.name),
    });
    let delays: String = delays.chain(servo_ms.map(|ms| format!(", the servos' is {ms:.0} ms"))).collect();
    let is_complete = timings.iter().all(|timing| timing.camera.delay.is_some());
    let whole = format!("{}{total:.0} ms", if is_complete { "" } else { "at least " });
    let message = format!("{link}{delays}, so the whole delay is {whole}; training had {least:.0} to {most:.0} ms");
    let retrain = "train with a range of delays that covers this one";
    match total {
        _ if total > most && milliseconds(round_trip) > total / 2.0 => {
            Finding::new("link_latency", Level::Warning, message, &format!("{slow_link}, or {retrain}"))
        }
        _ if total > most || (is_complete && total < least) => Finding::new("delay", Level::Warning, message, retrain),
        _ => Finding::good("delay", message),
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
