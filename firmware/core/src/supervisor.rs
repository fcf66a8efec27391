//! Joins the host's messages and the board's readings to the state machine.

use saccade_protocol::{
    Activation, Cause, ControllerMessage, Decoder, Frame, FrameError, HostMessage, MAX_FRAME_BYTES, McuTime, Pong,
    Provision, SCHEMA_HASH, Setpoint, State, Status, UnknownLink, Unsupported, Welcome, limits_hash,
};

use crate::checks::{self, Failure};
use crate::events::Trigger;
use crate::link::Link;
use crate::machine::Machine;
use crate::outbox::{Counters, Outbox};
use crate::stream::Stream;
use crate::{Boot, Config, Drive, JointConfig, Sensed};

/// The most time that one tick makes up for, so that a servo is never sent a distant goal after a stall.
const MAX_TICK_US: u64 = 50_000;

/// A request that gives the robot more freedom. It waits for the next tick, so that stops and faults come before it.
#[derive(Clone, Copy, Debug)]
enum Request {
    Arm(Activation),
    Resume(Activation),
    Clear { expected_changes: u32 },
}

/// Is offered each message of the current link, with its sequence number. `None` leaves it to the supervisor.
type Delegate<'a> = &'a mut dyn FnMut(u32, &HostMessage) -> Option<Result<(), Failure>>;

/// Has the last word on what the servos do.
///
/// Times must not decrease from call to call. Ticks may be uneven: every limit and deadline counts elapsed time.
/// A [`Controller`](crate::Controller) holds one. On its own it serves actuators of any other kind:
///
/// ```
/// use saccade_firmware::{Boot, Config, JointConfig, Poll, Reading, Sensed, Supervisor};
/// use saccade_protocol::{JointLimits, MAX_FRAME_BYTES, McuTime, ResetCause, SafetyLimits};
///
/// let motion = JointLimits { min: -1_500_000, max: 1_500_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
/// let config = Config::new(&[JointConfig::new(SafetyLimits::new(motion))], 0)?;
/// let mut supervisor = Supervisor::new(config, Boot::new(0x5eed, ResetCause::PowerOn));
///
/// # let (now, bytes_from_host, send_to_host) = (McuTime(1_000), [], |_: &[u8]| ());
/// supervisor.receive(now, &bytes_from_host);
/// let mut sensed = Sensed::default();
/// sensed.joints[0] = Poll::Answered(Reading::at(250_000));
/// let drive = supervisor.tick(now, &sensed);
/// assert_eq!((drive.joints[0].goal, drive.joints[0].torque), (250_000, 0));
/// while let Some(frame) = supervisor.next_frame(&mut [0; MAX_FRAME_BYTES]) {
///     send_to_host(frame);
/// }
/// # Ok::<(), saccade_firmware::ConfigError>(())
/// ```
#[derive(Debug)]
pub struct Supervisor {
    identity: Welcome,
    machine: Machine,
    decoder: Decoder,
    link: Link,
    stream: Stream,
    /// With its sequence number.
    request: Option<(u32, Request)>,
    outbox: Outbox,
    /// The link id of a frame that was not from the current link.
    unknown_link: Option<u32>,
    counters: Counters,
    /// A run of rejected setpoints is recorded once, so that it does not flush the event ring.
    rejecting: bool,
    last_tick: Option<McuTime>,
    next_sequence: u32,
}

impl Supervisor {
    /// A disarmed supervisor with no link.
    pub fn new(config: Config, boot: Boot) -> Self {
        let mut supervisor = Self::unprovisioned(boot);
        supervisor.announce_start();
        supervisor.configure(config.joints.iter().copied(), config.calibration_hash);
        supervisor
    }

    /// With no joints, it refuses to arm.
    pub(crate) fn unprovisioned(boot: Boot) -> Self {
        let identity = Welcome {
            nonce: 0,
            schema_hash: SCHEMA_HASH,
            build_id: boot.build_id,
            boot_id: boot.id,
            reset_cause: boot.reset_cause,
            joint_count: 0,
            limits_hash: 0,
            calibration_hash: 0,
        };
        Self {
            identity,
            machine: Machine::new(),
            decoder: Decoder::default(),
            link: Link::new(boot.id),
            stream: Stream::new(),
            request: None,
            outbox: Outbox::default(),
            unknown_link: None,
            counters: Counters::default(),
            rejecting: false,
            last_tick: None,
            next_sequence: boot.id,
        }
    }

    /// Only while Disarmed. The link, the change count and the events carry on.
    pub(crate) fn adopt(&mut self, provision: &Provision) {
        let joints = provision.joints.iter();
        let configs = joints.map(|joint| JointConfig { limits: joint.limits, relax_last: joint.relax_last });
        self.configure(configs, provision.calibration_hash());
    }

    /// Not part of the constructor, where changing the value before returning it would copy it on a board's stack.
    pub(crate) fn announce_start(&mut self) {
        self.machine.record(McuTime(0), Cause::Started.into());
    }

    pub(crate) fn announce_provision(&mut self, now: McuTime) {
        self.machine.announce(now, Cause::Provisioned.into());
    }

    fn configure(&mut self, joints: impl Iterator<Item = JointConfig>, calibration_hash: u32) {
        self.machine.replace_joints(joints);
        self.identity.joint_count = self.machine.joints.len() as u8;
        self.identity.limits_hash = limits_hash(self.machine.joints.iter().map(|joint| joint.config.limits.motion));
        self.identity.calibration_hash = calibration_hash;
        self.stream = Stream::new();
    }

    /// The state, as telemetry reports it.
    pub fn status(&self) -> Status {
        self.machine.status()
    }

    /// Takes bytes from the host, split anywhere.
    pub fn receive(&mut self, now: McuTime, bytes: &[u8]) {
        self.receive_with(now, bytes, &mut |_, _| None);
    }

    pub(crate) fn receive_with(&mut self, now: McuTime, bytes: &[u8], delegate: Delegate<'_>) {
        // A setpoint that comes after the deadline but before the next tick must not revive the motion.
        self.hold_if_expired(now);
        for &byte in bytes {
            match self.decoder.push(byte) {
                None => {}
                Some(Ok(frame)) => self.handle(now, frame, delegate),
                Some(Err(error)) => {
                    count(&mut self.counters.bad_frames);
                    if let FrameError::UnknownKind(kind @ ..0x80) = error {
                        self.outbox.unsupported = Some(Unsupported { kind });
                    }
                }
            }
        }
    }

    /// Runs one control step. Call it about every millisecond, and feed the watchdog only when it has returned.
    pub fn tick(&mut self, now: McuTime, sensed: &Sensed) -> Drive {
        let elapsed_us = self.last_tick.replace(now).map_or(0, |last| now.micros_since(last));
        if elapsed_us > MAX_TICK_US {
            self.machine.record(now, Trigger::measured(Cause::LateTick, elapsed_us));
        }

        self.machine.sense(now, sensed);
        self.hold_if_expired(now);
        self.machine.time_out(now, self.link.heard);
        if let Some((sequence, request)) = self.request.take()
            && let Err(failure) = self.grant(now, request)
        {
            self.refuse(sequence, failure);
        }

        self.outbox.tick(now, self.link.sequence, self.status().changes, sensed);
        self.machine.drive(now, elapsed_us.min(MAX_TICK_US) as u32)
    }

    /// Writes the next frame for the host into `buffer`. Call it whenever the line has room, until it returns `None`.
    #[inline(never)]
    pub fn next_frame<'a>(&mut self, buffer: &'a mut [u8; MAX_FRAME_BYTES]) -> Option<&'a [u8]> {
        let Welcome { boot_id, reset_cause, .. } = self.identity;
        let (link_id, message) = match self.unknown_link.take() {
            Some(link_id) => (link_id, ControllerMessage::UnknownLink(UnknownLink { boot_id, reset_cause })),
            None => (self.link.id()?, self.outbox.next(&mut self.machine, self.counters)?),
        };
        Some(self.encode(link_id, message, buffer))
    }

    /// Frames a message that is not the supervisor's own, if there is a link to send it on.
    pub(crate) fn frame<'a>(
        &mut self,
        message: ControllerMessage,
        buffer: &'a mut [u8; MAX_FRAME_BYTES],
    ) -> Option<&'a [u8]> {
        Some(self.encode(self.link.id()?, message, buffer))
    }

    pub(crate) fn refuse(&mut self, sequence: u32, failure: Failure) {
        self.outbox.refusal = Some(failure.refusing(sequence));
    }

    fn encode<'a>(
        &mut self,
        link_id: u32,
        message: ControllerMessage,
        buffer: &'a mut [u8; MAX_FRAME_BYTES],
    ) -> &'a [u8] {
        let frame = Frame::new(link_id, self.next_sequence, message);
        count(&mut self.next_sequence);
        frame.encode(buffer)
    }

    fn handle(&mut self, now: McuTime, frame: Frame<HostMessage>, delegate: Delegate<'_>) {
        let Frame { link_id, sequence, message, .. } = frame;
        let skipped = sequence.wrapping_sub(self.link.sequence).wrapping_sub(1);
        let admitted = self.link.admit(now, link_id, sequence);
        if admitted {
            self.counters.lost_frames = self.counters.lost_frames.wrapping_add(skipped);
        }
        match message {
            HostMessage::Hello(hello) => self.greet(now, hello.nonce, sequence),
            HostMessage::Stop => self.machine.stop(now),
            _ if admitted => {
                if let Err(failure) = delegate(sequence, &message).unwrap_or_else(|| self.obey(now, sequence, message))
                {
                    self.refuse(sequence, failure);
                }
            }
            _ => {
                count(&mut self.counters.ignored_frames);
                if self.link.id() != Some(link_id) {
                    self.unknown_link = Some(link_id);
                }
            }
        }
    }

    fn greet(&mut self, now: McuTime, nonce: u64, sequence: u32) {
        if self.link.nonce != Some(nonce) {
            self.link.open(now, nonce, sequence);
            self.machine.hold(now, Cause::NewLink);
            self.machine.joints.iter_mut().for_each(|joint| joint.tightened = joint.config.limits);
            self.stream = Stream::new();
            self.request = None;
            self.outbox = Outbox::default();
        }
        self.outbox.welcome = Some(Welcome { nonce, ..self.identity });
    }

    fn obey(&mut self, now: McuTime, sequence: u32, message: HostMessage) -> Result<(), Failure> {
        match message {
            HostMessage::Ping => self.outbox.pong = Some(Pong { request: sequence, time: now }),
            HostMessage::Setpoint(setpoint) => self.take_setpoint(now, &setpoint),
            HostMessage::Arm(activation) => self.request = Some((sequence, Request::Arm(activation))),
            HostMessage::Resume(activation) => self.request = Some((sequence, Request::Resume(activation))),
            HostMessage::Clear(expected_changes) => {
                self.request = Some((sequence, Request::Clear { expected_changes }))
            }
            HostMessage::Pause => {
                self.request = None;
                self.machine.hold(now, Cause::Paused);
            }
            HostMessage::Disarm => {
                self.request = None;
                self.machine.relax(now, Cause::Disarmed);
            }
            HostMessage::ReadLimits(joint) => self.outbox.report_limits(checks::joint(&mut self.machine, joint)?),
            HostMessage::Tighten(tighten) => {
                let joint = checks::tighten(&mut self.machine, &tighten)?;
                joint.tightened = tighten.limits;
                self.outbox.report_limits(joint);
            }
            HostMessage::ReadEvents(first) => self.outbox.events = Some(first),
            other => self.outbox.unsupported = Some(Unsupported { kind: other.kind() }),
        }
        Ok(())
    }

    fn take_setpoint(&mut self, now: McuTime, setpoint: &Setpoint) {
        let verdict = self.stream.accept(now, setpoint, self.machine.joints.len());
        match verdict {
            Ok(()) => self.machine.follow(&self.stream.goals),
            Err(trigger) => {
                count(&mut self.counters.rejected_setpoints);
                if !self.rejecting {
                    self.machine.record(now, trigger);
                }
            }
        }
        self.rejecting = verdict.is_err();
    }

    fn hold_if_expired(&mut self, now: McuTime) {
        if self.stream.has_expired(now) {
            self.machine.hold(now, Cause::SetpointExpired);
        }
    }

    fn grant(&mut self, now: McuTime, request: Request) -> Result<(), Failure> {
        let (activation, from, cause) = match request {
            Request::Arm(activation) => (activation, State::Disarmed, Cause::Armed),
            Request::Resume(activation) => (activation, State::Hold, Cause::Resumed),
            Request::Clear { expected_changes } => {
                checks::clear(now, expected_changes, &self.machine)?;
                self.machine.clear(now);
                return Ok(());
            }
        };
        checks::activation(now, &activation, from, &self.identity, &self.machine, &self.stream)?;
        self.stream.expiry_ms = activation.expiry_ms;
        self.machine.activate(now, cause);
        Ok(())
    }
}

fn count(counter: &mut u32) {
    *counter = counter.wrapping_add(1);
}
