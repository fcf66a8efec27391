//! What the control loop can ask of a link. The bytes behind it are in `traffic`.

mod traffic;

use std::time::Duration;

use saccade_protocol::{
    ControlMode, Decoder, Event, Health, JointTarget, McuTime, SafetyLimits, Sensors, ServoIdentity, ServoSettings,
    Setpoint, Status, Telemetry, Welcome,
};

use crate::commander::Commander;
use crate::events::{self, EventReader};
use crate::peer::Peer;
use crate::retry::Retry;
use crate::{Command, CommandError, Config, LinkError};

/// Opening a port resets some boards, which then take up to 3 s to start.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// How far a healthy session has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connection {
    /// The handshake is under way.
    Connecting,
    /// The controller matches, the clocks are aligned, and telemetry, health and limits are there to read.
    Ready,
}

/// A reading with the host time at which the controller took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped<T> {
    /// Estimated from the controller's own time stamp, so time spent in buffers counts as age.
    pub captured: Duration,
    /// The reading.
    pub value: T,
}

impl<T> Stamped<T> {
    /// How old the reading is.
    pub fn age(&self, now: Duration) -> Duration {
        now.saturating_sub(self.captured)
    }
}

/// What came from the controller. [`Health`] has the counters for the other direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Of any kind, noise included.
    pub bytes: u64,
    /// Damaged frames and runs of noise.
    pub bad_frames: u64,
    /// Whole frames that were duplicated, reordered, from another link or of a kind added after this version.
    pub ignored_frames: u64,
    /// Gaps in the controller's sequence numbers, so damaged frames count here too.
    pub lost_frames: u64,
}

/// One connection to a controller, from handshake to loss. It never arms or resumes unless told to.
#[derive(Debug)]
pub struct Session {
    config: Config,
    nonce: u64,
    started: Duration,
    hello: Retry,
    next_sequence: u32,
    decoder: Decoder,
    counters: Counters,
    peer: Option<Peer>,
    /// `None` during the handshake. An error here is final.
    verdict: Option<Result<(), LinkError>>,
    commander: Commander,
    /// Not yet sent. A newer one replaces it.
    setpoint: Option<Setpoint>,
    /// The tail of the one frame that a transport took only part of.
    unsent: Vec<u8>,
}

impl Session {
    /// Starts the handshake.
    pub fn new(config: Config, now: Duration) -> Self {
        let nonce = config.draw_nonce();
        Self {
            config,
            nonce,
            started: now,
            hello: Retry::default(),
            next_sequence: nonce as u32,
            decoder: Decoder::default(),
            counters: Counters::default(),
            peer: None,
            verdict: None,
            commander: Commander::default(),
            setpoint: None,
            unsent: Vec::new(),
        }
    }

    /// Whether the link is usable. Call it at every control step, after taking in the bytes that are waiting.
    pub fn check(&self, now: Duration) -> Result<Connection, LinkError> {
        let waited = now.saturating_sub(self.started);
        match &self.verdict {
            None if waited < HANDSHAKE_TIMEOUT => Ok(Connection::Connecting),
            None => Err(LinkError::NoAnswer { waited, bytes_received: self.counters.bytes }),
            Some(Err(error)) => Err(error.clone()),
            Some(Ok(())) => self.silence(now).map_or(Ok(Connection::Ready), |silence| Err(LinkError::Silent(silence))),
        }
    }

    /// Asks for a change of state, in place of any less urgent one still pending. [`Self::outcome`] says how it ends.
    pub fn command(&mut self, now: Duration, command: Command) -> Result<(), CommandError> {
        // A controller that does not match must not be armed, but it can still be made safe.
        let reachable = command == Command::Stop || command.restrains() && self.live_peer().is_some();
        if !reachable {
            self.ready_peer()?;
        }
        self.commander.start(now, command, self.status())
    }

    /// How the last command ended, or `None` while it is pending, which is for 2 s at most.
    pub fn outcome(&self, now: Duration) -> Option<Result<(), CommandError>> {
        self.commander.outcome(now)
    }

    /// Queues position targets, in microradians, in place of any not yet sent.
    ///
    /// `basis` is the [`Telemetry::time`] of the readings that they were computed from. They expire
    /// [`Config::expiry`] after it.
    pub fn send_setpoint(&mut self, basis: McuTime, targets: &[i32]) -> Result<(), CommandError> {
        self.ready_peer()?;
        self.expect_one_per_joint(targets.len())?;
        let targets = targets.iter().map(|&value| JointTarget { mode: ControlMode::Position, value }).collect();
        self.setpoint = Some(Setpoint { basis, targets });
        Ok(())
    }

    /// Queues a setpoint that keeps the robot where it is, as Arm and Resume need.
    ///
    /// It repeats the applied targets. Those are the measured pose while the torque is off, and unlike the measured
    /// pose they do not let a loaded joint sag further at each step.
    pub fn send_present_pose(&mut self) -> Result<(), CommandError> {
        let telemetry = self.telemetry().ok_or(CommandError::NotConnected)?.value;
        let targets: Vec<i32> = telemetry.joints.iter().map(|joint| joint.target).collect();
        self.send_setpoint(telemetry.time, &targets)
    }

    /// Narrows every joint's limits, from the next Arm or Resume, which waits until the controller has confirmed them.
    /// Start from [`Self::hard_limits`].
    pub fn tighten(&mut self, limits: &[SafetyLimits]) -> Result<(), CommandError> {
        let hard = self.ready_peer()?.limits.hard().ok_or(CommandError::NotConnected)?;
        self.expect_one_per_joint(limits.len())?;
        for ((limits, hard), name) in limits.iter().zip(&hard).zip(&self.config.names) {
            if !limits.is_usable() || !limits.is_within(hard) {
                return Err(CommandError::NotTighter(name.clone()));
            }
        }
        self.peer.iter_mut().for_each(|peer| peer.limits.tighten(limits));
        Ok(())
    }

    /// Starts reading the controller's recent events, for [`Self::events`].
    pub fn request_events(&mut self) -> Result<(), CommandError> {
        if self.live_peer().is_none() {
            self.ready_peer()?;
        }
        self.peer.iter_mut().for_each(|peer| peer.events = Some(EventReader::default()));
        Ok(())
    }

    /// The events last requested, oldest first, once they have all arrived.
    pub fn events(&self) -> Option<&[Event]> {
        self.peer.as_ref()?.events.as_ref()?.events()
    }

    /// [`Self::events`] as a line each, timed back from the newest telemetry.
    pub fn explain_events(&self) -> Option<Vec<String>> {
        let now = self.telemetry()?.value.time;
        let explain = |event: &Event| {
            let seconds = now.micros_since(event.time) as f64 / 1e6;
            let (joint, figure) = (self.naming(event.joint), events::measurement(event));
            format!("{seconds:8.3} s ago: {}, because {}{joint}{figure}", event.state, event.cause)
        };
        Some(self.events()?.iter().map(explain).collect())
    }

    /// The newest telemetry.
    pub fn telemetry(&self) -> Option<Stamped<&Telemetry>> {
        let (received, value) = self.peer.as_ref()?.telemetry.as_ref()?;
        let captured = self.host_time(value.time).map_or(*received, |estimate| estimate.min(*received));
        Some(Stamped { captured, value })
    }

    /// The state in the newest telemetry.
    pub fn status(&self) -> Option<Status> {
        self.peer.as_ref()?.telemetry.as_ref().map(|(_, telemetry)| telemetry.status)
    }

    /// The state and its cause as a sentence, naming the joint concerned.
    pub fn explain_status(&self) -> String {
        let Some(Status { state, cause, joint, .. }) = self.status() else {
            return "the controller has not reported its state".into();
        };
        format!("the robot is {state} because {cause}{}", self.naming(joint))
    }

    /// The newest readings of sensors other than the joints, if the robot has any.
    pub fn sensors(&self) -> Option<&Sensors> {
        self.peer.as_ref()?.sensors.as_ref()
    }

    /// The newest report of servo health, with the controller's counts of bad frames.
    pub fn health(&self) -> Option<&Health> {
        self.peer.as_ref()?.health.as_ref()
    }

    /// Starts asking what the servos are, for [`Self::servos`] and [`Self::servo_settings`].
    pub fn request_servos(&mut self) {
        self.peer.iter_mut().for_each(|peer| peer.servos.request());
    }

    /// For each joint, what its servo last said of itself. A servo that has said nothing has `None`.
    pub fn servos(&self) -> Option<&[Option<ServoIdentity>]> {
        self.peer.as_ref()?.servos.identities.as_deref()
    }

    /// For each joint, what its servo is set to. Empty if the controller's firmware is too old to say.
    pub fn servo_settings(&self) -> Option<&[Option<ServoSettings>]> {
        self.peer.as_ref()?.servos.settings.as_deref()
    }

    /// Who the controller says it is.
    pub fn controller(&self) -> Option<&Welcome> {
        self.peer.as_ref().map(|peer| &peer.welcome)
    }

    /// The controller's hard limits, for each joint.
    pub fn hard_limits(&self) -> Option<Vec<SafetyLimits>> {
        self.peer.as_ref()?.limits.hard()
    }

    /// The host time of an instant on the controller's clock.
    pub fn host_time(&self, time: McuTime) -> Option<Duration> {
        self.peer.as_ref()?.clock.host_time(time)
    }

    /// The fastest of the recent pings.
    pub fn round_trip(&self) -> Option<Duration> {
        self.peer.as_ref()?.clock.fastest_round_trip()
    }

    /// Totals since the session began.
    pub fn counters(&self) -> Counters {
        self.counters
    }

    fn naming(&self, joint: Option<u8>) -> String {
        joint.map(|joint| format!(" (joint `{}`)", self.config.joint_name(joint))).unwrap_or_default()
    }

    /// How long telemetry has been missing, once that is longer than a setpoint lasts.
    fn silence(&self, now: Duration) -> Option<Duration> {
        let (received, _) = self.peer.as_ref()?.telemetry.as_ref()?;
        Some(now.saturating_sub(*received)).filter(|&silence| silence > self.config.expiry())
    }

    /// The controller, if it understands this host and still listens to it.
    fn live_peer(&self) -> Option<&Peer> {
        let lost = matches!(self.verdict, Some(Err(LinkError::Restarted(_) | LinkError::Displaced)));
        self.peer.as_ref().filter(|peer| !lost && peer.speaks_our_protocol())
    }

    fn ready_peer(&self) -> Result<&Peer, CommandError> {
        self.verdict.clone().ok_or(CommandError::NotConnected)??;
        self.peer.as_ref().ok_or(CommandError::NotConnected)
    }

    fn expect_one_per_joint(&self, given: usize) -> Result<(), CommandError> {
        let joints = self.config.limits.len();
        if given == joints { Ok(()) } else { Err(CommandError::JointCount { given, joints }) }
    }
}
