//! Decodes both directions of the host's link, before any packet loss, as ground truth.

use std::collections::VecDeque;
use std::time::Duration;

use saccade_contract::from_microradians;
use saccade_protocol::{ControllerMessage, Decoder, Frame, HostMessage, Status};

use crate::servo::RADIANS_PER_TICK;

/// A setpoint can account for a goal this long after it was sent: its expiry, and the braking after that.
const WINDOW: Duration = Duration::from_millis(500);
/// Goals and readings are each rounded to a tick, and readings have a tick of noise.
const TOLERANCE: f64 = 3.0 * RADIANS_PER_TICK;

#[derive(Default)]
pub(super) struct LinkMonitor {
    from_host: Decoder,
    from_firmware: Decoder,
    setpoints: VecDeque<(Duration, Vec<f64>)>,
    /// In the firmware's newest telemetry.
    pub(super) status: Option<Status>,
}

impl LinkMonitor {
    pub(super) fn watch_host(&mut self, now: Duration, bytes: &[u8]) {
        while self.setpoints.pop_front_if(|(sent, _)| now - *sent > WINDOW).is_some() {}
        for &byte in bytes {
            if let Some(Ok(Frame { message: HostMessage::Setpoint(setpoint), .. })) = self.from_host.push(byte) {
                let targets = setpoint.targets.iter().map(|target| from_microradians(target.value));
                self.setpoints.push_back((now, targets.collect()));
            }
        }
    }

    pub(super) fn watch_firmware(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(Ok(Frame { message: ControllerMessage::Telemetry(telemetry), .. })) =
                self.from_firmware.push(byte)
            {
                self.status = Some(telemetry.status);
            }
        }
    }

    /// Whether a powered servo's new goal lies among its last goal, its angle and the host's recent setpoints.
    pub(super) fn explains(&self, joint: usize, goal: f64, last_goal: Option<f64>, angle: f64) -> bool {
        let asked = self.setpoints.iter().filter_map(|(_, targets)| targets.get(joint).copied());
        let (low, high) = asked.chain(last_goal).fold((angle, angle), |(low, high), at| (low.min(at), high.max(at)));
        (low - TOLERANCE..=high + TOLERANCE).contains(&goal)
    }
}
