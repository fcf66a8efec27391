//! The robot's own controller, which stands it up at power-on and overrides every command until it is released.

use std::time::Duration;

use saccade_unitree::{MOTORS, MotorCmd, Request, Response, Service};

pub(super) const STANDING: [f64; 3] = [0.0, 0.67, -1.3];
pub(super) const LYING: [f64; 3] = [0.0, 1.36, -2.65];
const LYING_DOWN: Duration = Duration::from_millis(1200);
const RELEASING: Duration = Duration::from_millis(400);
const UNKNOWN_API: i32 = 3203;

#[derive(Default)]
pub(super) struct SportMode {
    told_to_lie: Option<Duration>,
    told_to_stop: Option<Duration>,
    pub(super) is_stuck: bool,
}

impl SportMode {
    pub(super) fn is_active(&self, now: Duration) -> bool {
        self.told_to_stop.is_none_or(|then| now < then + RELEASING)
    }

    pub(super) fn serve(&mut self, now: Duration, service: Service, request: &Request) -> Option<Response> {
        let mut response = Response { id: request.id, api_id: request.api_id, ..Response::default() };
        match (service, request.api_id) {
            (Service::Sport, _) if !self.is_active(now) => return None,
            (Service::Sport, 1005) => drop(self.told_to_lie.get_or_insert(now)),
            (Service::MotionSwitcher, 1001) => {
                response.data =
                    format!(r#"{{"form":"0","name":"{}"}}"#, if self.is_active(now) { "normal" } else { "" });
            }
            (Service::MotionSwitcher, 1003) => {
                self.told_to_stop = self.told_to_stop.or((!self.is_stuck).then_some(now))
            }
            _ => response.status = UNKNOWN_API,
        }
        Some(response)
    }

    /// While it is being released the motors go off, so a robot that still stands falls.
    pub(super) fn command(&self, now: Duration) -> [MotorCmd; MOTORS] {
        let share = self.told_to_lie.map_or(0.0, |then| (now - then).div_duration_f64(LYING_DOWN).min(1.0));
        let mode = self.told_to_stop.is_none().into();
        let q = |motor: usize| (STANDING[motor % 3] + share * (LYING[motor % 3] - STANDING[motor % 3])) as f32;
        std::array::from_fn(|motor| MotorCmd { mode, q: q(motor), kp: 70.0, kd: 4.0, ..MotorCmd::default() })
    }
}
