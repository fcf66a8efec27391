//! What is owed to the host. Each kind of message has one slot, so a host that stops reading builds up no backlog.

use saccade_protocol::{
    ControllerMessage, Health, LimitsReport, McuTime, Pong, Refusal, Sensors, Telemetry, Unsupported, Welcome,
};

use crate::Sensed;
use crate::joint::Joint;
use crate::machine::Machine;

const TELEMETRY_PERIOD_US: u64 = 10_000;
const HEALTH_PERIOD_US: u64 = 100_000;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    pub(crate) bad_frames: u32,
    pub(crate) ignored_frames: u32,
    pub(crate) lost_frames: u32,
    pub(crate) rejected_setpoints: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    pub(crate) welcome: Option<Welcome>,
    pub(crate) pong: Option<Pong>,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) unsupported: Option<Unsupported>,
    /// The number of the first event wanted.
    pub(crate) events: Option<u32>,
    /// One bit for each joint whose limits are wanted.
    limits: u16,
    telemetry: bool,
    sensors: Option<Sensors>,
    health: bool,
    last_tick: Option<Tick>,
}

#[derive(Clone, Copy, Debug)]
struct Tick {
    time: McuTime,
    acknowledged: u32,
    changes: u32,
}

impl Outbox {
    pub(crate) fn report_limits(&mut self, joint: &Joint) {
        self.limits |= bit(joint);
    }

    /// Schedules the periodic messages that fall due at this tick.
    pub(crate) fn tick(&mut self, time: McuTime, acknowledged: u32, changes: u32, sensed: &Sensed) {
        let last = self.last_tick.replace(Tick { time, acknowledged, changes });
        let due = |period_us: u64| last.is_none_or(|last| last.time.0 / period_us != time.0 / period_us);
        self.health |= due(HEALTH_PERIOD_US);
        self.telemetry |= due(TELEMETRY_PERIOD_US) || last.is_some_and(|last| last.changes != changes);
        if self.telemetry && !sensed.channels.is_empty() {
            self.sensors = Some(Sensors { time, channels: sensed.channels.clone() });
        }
    }

    /// Answers go first: they are rare, and a line too slow for all the telemetry must not starve them.
    #[inline(never)]
    pub(crate) fn next(&mut self, machine: &mut Machine, counters: Counters) -> Option<ControllerMessage> {
        (self.welcome.take().map(ControllerMessage::Welcome))
            .or_else(|| self.pong.take().map(ControllerMessage::Pong))
            .or_else(|| self.refusal.take().map(ControllerMessage::Refusal))
            .or_else(|| self.unsupported.take().map(ControllerMessage::Unsupported))
            .or_else(|| self.next_limits(machine))
            .or_else(|| self.events.take().map(|first| ControllerMessage::Events(machine.events.page(first))))
            .or_else(|| self.next_periodic(machine, counters))
    }

    fn next_limits(&mut self, machine: &Machine) -> Option<ControllerMessage> {
        let joint = machine.joints.iter().find(|joint| self.limits & bit(joint) != 0)?;
        self.limits &= !bit(joint);
        let report = LimitsReport { joint: joint.index, hard: joint.config.limits, tightened: joint.tightened };
        Some(ControllerMessage::Limits(report))
    }

    fn next_periodic(&mut self, machine: &mut Machine, counters: Counters) -> Option<ControllerMessage> {
        let Tick { time, acknowledged, .. } = self.last_tick?;
        if core::mem::take(&mut self.health) {
            let Counters { bad_frames, ignored_frames, lost_frames, rejected_setpoints } = counters;
            let servos = machine.joints.iter().map(|joint| joint.servo.health(time)).collect();
            let health = Health { time, bad_frames, ignored_frames, lost_frames, rejected_setpoints, servos };
            Some(ControllerMessage::Health(health))
        } else if core::mem::take(&mut self.telemetry) {
            let joints = machine.joints.iter_mut().map(Joint::take_telemetry).collect();
            Some(ControllerMessage::Telemetry(Telemetry { time, acknowledged, status: machine.status(), joints }))
        } else {
            self.sensors.take().map(ControllerMessage::Sensors)
        }
    }
}

fn bit(joint: &Joint) -> u16 {
    1u16.wrapping_shl(joint.index.into())
}
