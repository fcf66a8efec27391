//! A session with a board, for the commands that send it no setpoints.

use std::time::Duration;

use saccade_contract::Robot;
use saccade_control::{Clock, SystemClock};
use saccade_link::{Config, Connection, LinkError, Mismatch, SerialPort, Session};
use saccade_protocol::Provision;

/// This only sets how long telemetry may pause: the longest that a session allows.
const PERIOD: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(10);

pub(crate) struct Board {
    pub(crate) session: Session,
    port: SerialPort,
    clock: SystemClock,
}

impl Board {
    pub(crate) fn new(robot: &Robot, provision: &Provision, port: SerialPort) -> anyhow::Result<Self> {
        let joints = robot.joints.iter().map(|joint| (joint.name.as_str(), joint.limits()));
        let (config, clock) = (Config::new(joints, provision.calibration_hash(), PERIOD)?, SystemClock::start());
        Ok(Self { session: Session::new(config, clock.now()), port, clock })
    }

    pub(crate) fn now(&self) -> Duration {
        self.clock.now()
    }

    /// Waits briefly for data, and the first time until the handshake is done.
    pub(crate) fn poll(&mut self) -> anyhow::Result<()> {
        loop {
            self.session.exchange(&mut self.port, POLL, || self.clock.now())?;
            if self.session.check(self.clock.now()).map_err(with_remedy)? != Connection::Connecting {
                return Ok(());
            }
        }
    }
}

/// Adds the remedy for a board with another provision. The other kinds of mismatch name their own.
fn with_remedy(error: LinkError) -> anyhow::Error {
    let is_provision = |kind: &Mismatch| {
        matches!(kind, Mismatch::JointCount { .. } | Mismatch::Limits { .. } | Mismatch::Calibration { .. })
    };
    match &error {
        LinkError::Mismatch(kinds) if kinds.iter().any(is_provision) => {
            anyhow::anyhow!("{error}\n  remedy: if the robot file is right, run `saccade provision`")
        }
        _ => error.into(),
    }
}
