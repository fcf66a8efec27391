use std::collections::BTreeMap;

use saccade_contract::Joint;
use saccade_link::Counters;
use saccade_protocol::Health;
use serde::Serialize;

/// Packets that were lost or damaged during a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PacketLoss {
    /// Frames that did not reach the controller intact.
    pub to_controller: u64,
    /// Frames that did not come from it intact.
    pub from_controller: u64,
    /// By joint: requests on the servo bus that got no intact reply.
    pub servo_replies: BTreeMap<String, u64>,
}

/// Adds up the controller's counters, which start with the controller rather than the run, and wrap around.
#[derive(Default)]
pub(crate) struct Tally {
    last: Option<Health>,
    to_controller: u64,
    servo_replies: [u64; saccade_protocol::MAX_JOINTS],
}

impl Tally {
    pub(crate) fn add(&mut self, health: &Health) {
        let Some(last) = self.last.replace(health.clone()) else { return };
        self.to_controller += u64::from(health.lost_frames.wrapping_sub(last.lost_frames));
        for ((total, now), before) in self.servo_replies.iter_mut().zip(&health.servos).zip(&last.servos) {
            *total += u64::from(now.missed_polls.wrapping_sub(before.missed_polls));
        }
    }

    pub(crate) fn losses(&self, link: Counters, joints: &[Joint]) -> PacketLoss {
        PacketLoss {
            to_controller: self.to_controller,
            from_controller: link.lost_frames,
            servo_replies: joints.iter().map(|joint| joint.name.clone()).zip(self.servo_replies).collect(),
        }
    }
}
