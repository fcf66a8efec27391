//! Reads the controller's event ring, page by page.

use std::time::Duration;

use saccade_protocol::{Cause, Event, Events, HostMessage, is_newer};

use crate::refusal::fault_names;
use crate::retry::{RETRY_INTERVAL, Retry};

#[derive(Debug, Default)]
pub(crate) struct EventReader {
    events: Vec<Event>,
    /// The number of the next event wanted.
    next: u32,
    complete: bool,
    retry: Retry,
}

impl EventReader {
    pub(crate) fn events(&self) -> Option<&[Event]> {
        self.complete.then_some(&self.events)
    }

    pub(crate) fn next(&mut self, now: Duration) -> Option<HostMessage> {
        (!self.complete && self.retry.fire(now, RETRY_INTERVAL)).then_some(HostMessage::ReadEvents(self.next))
    }

    pub(crate) fn page(&mut self, page: &Events) {
        let repeated = !self.events.is_empty() && is_newer(self.next, page.first);
        if !self.complete && !repeated {
            self.events.extend(&page.events);
            self.next = page.first.wrapping_add(page.events.len() as u32);
            self.complete = self.next == page.end;
            self.retry = Retry::default();
        }
    }
}

/// The figure behind an event, with its unit, to follow the cause in a sentence.
pub(crate) fn measurement(&Event { cause, value, .. }: &Event) -> String {
    let (scale, unit) = match cause {
        Cause::ServoFault => return format!(": {}", fault_names(value)),
        Cause::CutOut if value != 0 => return format!(": {}", fault_names(value)),
        Cause::Stalled => (1.0, "% load"),
        Cause::TrackingError | Cause::TargetOutOfRange | Cause::Runaway => (1e6, "rad"),
        Cause::Overheated => (1.0, "°C"),
        Cause::Undervoltage | Cause::Overvoltage => (1e3, "V"),
        Cause::LateTick | Cause::LateSetpoint | Cause::FutureSetpoint => (1e3, "ms"),
        _ => return String::new(),
    };
    format!(": {} {unit}", value as f64 / scale)
}
