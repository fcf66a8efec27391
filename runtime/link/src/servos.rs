//! Asks the controller what its servos are, and what they are set to.

use std::time::Duration;

use saccade_protocol::{ControllerMessage, HostMessage, PerJoint, ServoIdentity, ServoSettings};

use crate::retry::{RETRY_INTERVAL, Retry};

const REQUESTS: [HostMessage; 2] = [HostMessage::ReadServos, HostMessage::ReadServoSettings];

#[derive(Debug, Default)]
pub(crate) struct ServoReader {
    pub(crate) identities: Option<PerJoint<Option<ServoIdentity>>>,
    /// Empty if the firmware cannot say.
    pub(crate) settings: Option<PerJoint<Option<ServoSettings>>>,
    /// Which of [`REQUESTS`] has yet to be answered. A controller keeps one answer at a time.
    pending: Option<usize>,
    retry: Retry,
}

impl ServoReader {
    pub(crate) fn request(&mut self) {
        self.pending.get_or_insert(0);
    }

    pub(crate) fn next(&mut self, now: Duration) -> Option<HostMessage> {
        self.pending.filter(|_| self.retry.fire(now, RETRY_INTERVAL)).map(|index| REQUESTS[index].clone())
    }

    pub(crate) fn take_in(&mut self, message: ControllerMessage) {
        let refused =
            |index: usize| matches!(message, ControllerMessage::Unsupported(it) if it.kind == REQUESTS[index].kind());
        match message {
            _ if refused(0) => self.pending = None,
            _ if refused(1) => (self.settings, self.pending) = (Some(PerJoint::new()), None),
            ControllerMessage::Servos(servos) => {
                (self.identities, self.pending, self.retry) = (Some(servos.joints), Some(1), Retry::default());
            }
            ControllerMessage::ServoSettings(joints) => (self.settings, self.pending) = (Some(joints), None),
            _ => {}
        }
    }
}
