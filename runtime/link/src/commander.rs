//! Repeats a change of state until telemetry confirms it.

use std::time::Duration;

use saccade_protocol::{HostMessage, Reason, Refusal, State, Status, Telemetry, is_newer};

use crate::retry::{RETRY_INTERVAL, Retry};
use crate::{Command, CommandError, Config, Refused};

/// Long enough for the half second of setpoints that arming needs, over a lossy link.
const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(crate) struct Commander {
    pending: Option<Pending>,
    failure: Option<CommandError>,
    /// An Arm or Resume was given up, but a copy may still be on its way. A Pause behind it undoes that copy.
    retract: bool,
}

#[derive(Debug)]
struct Pending {
    command: Command,
    /// The status that the caller acted on. Retries keep naming it, so that they cannot cross a later stop.
    seen: Option<Status>,
    started: Duration,
    retry: Retry,
    first_sequence: Option<u32>,
    /// The newest refusal that waiting may cure.
    put_off: Option<Refused>,
}

impl Pending {
    fn overdue(&self, now: Duration) -> Option<CommandError> {
        let error = || self.put_off.clone().map_or(CommandError::Unanswered(self.command), CommandError::Refused);
        (now.saturating_sub(self.started) >= TIMEOUT).then(error)
    }

    fn was_sent_by(&self, sequence: u32) -> bool {
        self.first_sequence.is_some_and(|first| !is_newer(first, sequence))
    }
}

impl Commander {
    pub(crate) fn start(&mut self, now: Duration, command: Command, seen: Option<Status>) -> Result<(), CommandError> {
        if let Some(pending) = self.pending.as_ref().filter(|pending| pending.command.urgency() > command.urgency()) {
            return Err(CommandError::Busy(pending.command));
        }
        let retry = Retry::default();
        self.pending = Some(Pending { command, seen, started: now, retry, first_sequence: None, put_off: None });
        self.failure = None;
        Ok(())
    }

    pub(crate) fn outcome(&self, now: Duration) -> Option<Result<(), CommandError>> {
        match &self.pending {
            Some(pending) => pending.overdue(now).map(Err),
            None => Some(self.failure.clone().map_or(Ok(()), Err)),
        }
    }

    /// `may_activate` is false while limits that must be in force from the first move are still being sent.
    pub(crate) fn next(
        &mut self,
        now: Duration,
        sequence: u32,
        config: &Config,
        may_activate: bool,
    ) -> Option<HostMessage> {
        let may_give_up = self.pending.as_ref().filter(|pending| !pending.command.restrains());
        if let Some(error) = may_give_up.and_then(|pending| pending.overdue(now)) {
            self.fail(error);
        }
        if std::mem::take(&mut self.retract) {
            return Some(HostMessage::Pause);
        }
        let pending = self.pending.as_mut()?;
        let message = match pending.command {
            Command::Arm | Command::Resume if !may_activate => return None,
            Command::Arm => HostMessage::Arm(config.activation(pending.seen?.changes)),
            Command::Resume => HostMessage::Resume(config.activation(pending.seen?.changes)),
            Command::Clear => HostMessage::Clear(pending.seen?.changes),
            Command::Pause => HostMessage::Pause,
            Command::Disarm => HostMessage::Disarm,
            Command::Stop => HostMessage::Stop,
        };
        pending.retry.fire(now, RETRY_INTERVAL).then(|| {
            pending.first_sequence.get_or_insert(sequence);
            message
        })
    }

    pub(crate) fn telemetry(&mut self, &Telemetry { status, acknowledged, .. }: &Telemetry) {
        let Some(pending) = &self.pending else { return };
        let command = pending.command;
        if command.restrains() {
            // Older telemetry proves nothing: an Arm sent just before may not have been acted on yet.
            if pending.was_sent_by(acknowledged) && command.is_met_by(status.state) {
                self.pending = None;
            }
        } else if pending.seen.is_some_and(|seen| seen.changes != status.changes) {
            self.pending = None;
            self.failure = (!command.is_met_by(status.state)).then_some(CommandError::Overtaken { command, status });
        }
    }

    pub(crate) fn refusal(&mut self, refusal: Refusal, config: &Config) {
        let answered = |pending: &&mut Pending| !pending.command.restrains() && pending.was_sent_by(refusal.request);
        let Some(pending) = self.pending.as_mut().filter(answered) else { return };
        let joint = refusal.joint.map(|joint| config.joint_name(joint));
        let refused = Refused { command: pending.command, refusal, joint };
        match refusal.reason {
            // An earlier copy may have been granted. Telemetry will say.
            Reason::StateChanged => {}
            Reason::TooFewSetpoints | Reason::StillBraking | Reason::SetpointTooFar => pending.put_off = Some(refused),
            _ => self.fail(refused.into()),
        }
    }

    /// The link is gone for good. Only Stop can still reach the controller.
    pub(crate) fn abandon(&mut self, error: CommandError) {
        if self.pending.take_if(|pending| pending.command != Command::Stop).is_some() {
            self.failure = Some(error);
        }
        self.retract = false;
    }

    fn fail(&mut self, error: CommandError) {
        self.retract = self.pending.take().is_some_and(|pending| {
            pending.command != Command::Clear && pending.seen.is_some_and(|seen| seen.state != State::Active)
        });
        self.failure = Some(error);
    }
}
