//! Everything learned from a controller since it answered Hello.

use std::time::Duration;

use saccade_protocol::{Frame, Health, SCHEMA_HASH, Sensors, Telemetry, VERSION, Welcome};

use crate::clock::ClockSync;
use crate::events::EventReader;
use crate::limits::LimitsSync;
use crate::servos::ServoReader;
use crate::{Config, Mismatch};

#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) link_id: u32,
    pub(crate) welcome: Welcome,
    /// The newest sequence number from the controller.
    pub(crate) sequence: u32,
    pub(crate) clock: ClockSync,
    pub(crate) limits: LimitsSync,
    pub(crate) events: Option<EventReader>,
    /// With the time at which it arrived.
    pub(crate) telemetry: Option<(Duration, Telemetry)>,
    pub(crate) sensors: Option<Sensors>,
    pub(crate) health: Option<Health>,
    pub(crate) servos: ServoReader,
    version: u8,
}

impl Peer {
    pub(crate) fn new<M>(frame: &Frame<M>, welcome: Welcome) -> Self {
        Self {
            link_id: frame.link_id,
            welcome,
            sequence: frame.sequence,
            clock: ClockSync::default(),
            limits: LimitsSync::new(welcome.joint_count),
            events: None,
            telemetry: None,
            sensors: None,
            health: None,
            servos: ServoReader::default(),
            version: frame.version,
        }
    }

    pub(crate) fn speaks_our_protocol(&self) -> bool {
        self.version == VERSION && self.welcome.schema_hash == SCHEMA_HASH
    }

    /// How the controller differs from `config`, or `None` while the handshake is still collecting facts.
    pub(crate) fn mismatches(&self, config: &Config) -> Option<Vec<Mismatch>> {
        let Welcome { schema_hash, calibration_hash, .. } = self.welcome;
        if self.version != VERSION {
            return Some(vec![Mismatch::Version { host: VERSION, controller: self.version }]);
        }
        if schema_hash != SCHEMA_HASH {
            return Some(vec![Mismatch::Schema { host: SCHEMA_HASH, controller: schema_hash }]);
        }
        if self.welcome.joint_count == 0 {
            return Some(vec![Mismatch::Unprovisioned]);
        }
        if !self.clock.is_synchronised() || self.telemetry.is_none() || self.health.is_none() {
            return None;
        }

        let hard = self.limits.hard()?;
        if hard.len() != config.limits.len() {
            // With another number of joints, the limits and the hash say nothing new.
            return Some(vec![Mismatch::JointCount { host: config.limits.len(), controller: hard.len() }]);
        }
        let mut mismatches = Vec::new();
        for ((joint, &host), hard) in config.names.iter().zip(&config.limits).zip(&hard) {
            if host != hard.motion {
                mismatches.push(Mismatch::Limits { joint: joint.clone(), host, controller: hard.motion });
            }
        }
        if calibration_hash != config.calibration_hash {
            mismatches.push(Mismatch::Calibration { host: config.calibration_hash, controller: calibration_hash });
        }
        Some(mismatches)
    }
}
