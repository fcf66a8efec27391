//! A session's bytes, in and out.

use std::io;
use std::time::Duration;

use saccade_protocol::{
    ControllerMessage, Frame, FrameError, Hello, HostMessage, MAX_FRAME_BYTES, ResetCause, State, is_newer,
};

use super::Session;
use crate::peer::Peer;
use crate::retry::RETRY_INTERVAL;
use crate::{LinkError, Transport};

const READ_BYTES: usize = 4096;
/// Bounds one exchange, so that a port that babbles cannot hold the control thread.
const MAX_READS: usize = 16;

impl Session {
    /// Sends what is due, waits up to `timeout` for bytes, takes in all that are there, and sends what they make due.
    ///
    /// It returns as soon as any bytes have come. `now` reads the caller's clock.
    pub fn exchange(
        &mut self,
        transport: &mut (impl Transport + ?Sized),
        mut timeout: Duration,
        mut now: impl FnMut() -> Duration,
    ) -> io::Result<()> {
        self.flush(transport, now())?;
        let mut buffer = [0; READ_BYTES];
        for _ in 0..MAX_READS {
            let count = transport.read(&mut buffer, std::mem::take(&mut timeout))?;
            if count == 0 {
                break;
            }
            self.receive(now(), &buffer[..count]);
        }
        self.flush(transport, now())
    }

    /// Sends what is due, as far as the transport takes it without waiting.
    pub fn flush(&mut self, transport: &mut (impl Transport + ?Sized), now: Duration) -> io::Result<()> {
        let mut buffer = [0; MAX_FRAME_BYTES];
        loop {
            if self.unsent.is_empty() {
                let Some(frame) = self.next_frame(now, &mut buffer) else { return Ok(()) };
                self.unsent.extend(frame);
            }
            match transport.write(&self.unsent)? {
                0 => return Ok(()),
                written => drop(self.unsent.drain(..written)),
            }
        }
    }

    /// Takes bytes from the controller, split anywhere. For callers that do their own I/O.
    pub fn receive(&mut self, now: Duration, bytes: &[u8]) {
        self.counters.bytes += bytes.len() as u64;
        for &byte in bytes {
            match self.decoder.push(byte) {
                None => {}
                Some(Ok(frame)) => self.handle(now, frame),
                Some(Err(FrameError::UnknownKind(_) | FrameError::Version(_))) => self.counters.ignored_frames += 1,
                Some(Err(_)) => self.counters.bad_frames += 1,
            }
        }
        if self.verdict.is_none() {
            let mismatches = self.peer.as_ref().and_then(|peer| peer.mismatches(&self.config));
            self.verdict = mismatches.map(|all| if all.is_empty() { Ok(()) } else { Err(LinkError::Mismatch(all)) });
        }
    }

    /// Writes the next frame that is due into `buffer`. For callers that do their own I/O.
    pub fn next_frame<'a>(&mut self, now: Duration, buffer: &'a mut [u8; MAX_FRAME_BYTES]) -> Option<&'a [u8]> {
        let link_id = self.peer.as_ref().map_or(0, |peer| peer.link_id);
        let frame = Frame::new(link_id, self.next_sequence, self.next_message(now)?);
        self.next_sequence = self.next_sequence.wrapping_add(1);
        Some(frame.encode(buffer))
    }

    fn next_message(&mut self, now: Duration) -> Option<HostMessage> {
        let sequence = self.next_sequence;
        let limits_settled = self.peer.as_ref().is_some_and(|peer| peer.limits.is_settled());
        if let Some(command) = self.commander.next(now, sequence, &self.config, limits_settled) {
            return Some(command);
        }
        if self.peer.is_none() {
            return self.hello.fire(now, RETRY_INTERVAL).then_some(HostMessage::Hello(Hello { nonce: self.nonce }));
        }

        self.live_peer()?;
        let silent = self.silence(now).is_some();
        let active = self.status().is_some_and(|status| status.state == State::Active);
        let peer = self.peer.as_mut()?;
        (self.setpoint.take().map(HostMessage::Setpoint))
            .or_else(|| peer.clock.ping(now, sequence, silent).then_some(HostMessage::Ping))
            .or_else(|| peer.limits.next(now, active))
            .or_else(|| peer.events.as_mut()?.next(now))
            .or_else(|| peer.servos.next(now))
    }

    fn handle(&mut self, now: Duration, frame: Frame<ControllerMessage>) {
        let ours = self.peer.as_ref().is_some_and(|peer| peer.link_id == frame.link_id);
        match (&mut self.peer, &frame.message) {
            (None, ControllerMessage::Welcome(welcome)) if welcome.nonce == self.nonce => {
                self.peer = Some(Peer::new(&frame, *welcome));
            }
            // A restarted controller counts from somewhere else, so the sequence number of this one means nothing.
            (_, ControllerMessage::UnknownLink(unknown)) if ours => {
                self.lose_link(unknown.boot_id, unknown.reset_cause)
            }
            (Some(peer), _) if ours && is_newer(frame.sequence, peer.sequence) => {
                self.counters.lost_frames += u64::from(frame.sequence.wrapping_sub(peer.sequence) - 1);
                peer.sequence = frame.sequence;
                self.take_in(now, frame.message);
            }
            _ => self.counters.ignored_frames += 1,
        }
    }

    fn take_in(&mut self, now: Duration, message: ControllerMessage) {
        let Some(peer) = &mut self.peer else { return };
        match message {
            // Callers index telemetry by joint.
            ControllerMessage::Telemetry(telemetry) if telemetry.joints.len() != peer.welcome.joint_count.into() => {
                self.counters.bad_frames += 1;
            }
            ControllerMessage::Telemetry(telemetry) => {
                self.commander.telemetry(&telemetry);
                peer.telemetry = Some((now, telemetry));
            }
            ControllerMessage::Sensors(sensors) => peer.sensors = Some(sensors),
            ControllerMessage::Health(health) => peer.health = Some(health),
            ControllerMessage::Pong(pong) => peer.clock.pong(now, pong),
            ControllerMessage::Limits(report) => peer.limits.report(&report),
            ControllerMessage::Events(page) => peer.events.iter_mut().for_each(|reader| reader.page(&page)),
            ControllerMessage::Refusal(refusal) => self.commander.refusal(refusal, &self.config),
            other => peer.servos.take_in(other),
        }
    }

    fn lose_link(&mut self, boot_id: u32, reset_cause: ResetCause) {
        if self.verdict.is_none() {
            // Nothing has been armed yet, and some boards restart just after their port is opened.
            self.peer = None;
        } else if let Some(peer) = self.live_peer() {
            let restarted = boot_id != peer.welcome.boot_id;
            let error = if restarted { LinkError::Restarted(reset_cause) } else { LinkError::Displaced };
            self.commander.abandon(error.clone().into());
            self.verdict = Some(Err(error));
        }
    }
}
