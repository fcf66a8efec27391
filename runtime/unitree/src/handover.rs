//! Takes the motors over from the robot's own controller, which would fight any other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Request, Response};

const CHECK_MODE: i64 = 1001;
const RELEASE_MODE: i64 = 1003;
const STAND_DOWN: i64 = 1005;
/// A request made before discovery has finished is lost, so each is repeated.
const REPEAT: Duration = Duration::from_millis(200);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const LIE_DOWN_TIMEOUT: Duration = Duration::from_secs(8);
/// Unitree's examples wait this long, at least, before they ask again.
const RELEASE_WAIT: Duration = Duration::from_secs(1);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// One of the robot's services.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The built-in controller.
    Sport,
    /// What starts and stops that.
    MotionSwitcher,
}

impl Service {
    /// In the order of their values.
    pub const ALL: [Self; 2] = [Self::Sport, Self::MotionSwitcher];

    /// Of its requests and of its responses.
    pub fn topics(self) -> [String; 2] {
        let name = if self == Self::Sport { "sport" } else { "motion_switcher" };
        ["request", "response"].map(|way| format!("rt/api/{name}/{way}"))
    }
}

/// What is known of the robot's own controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SportMode {
    /// It has been asked.
    #[default]
    Unknown,
    /// It has the motors.
    Active,
    /// It has been told to lie down.
    LyingDown,
    /// It has been told to stop.
    Releasing,
    /// It has stopped.
    Released,
    /// Nothing answers for it.
    Silent,
    /// It did not lie down, so it was left running.
    StillStanding,
    /// It did not stop.
    Stuck,
}

pub(crate) struct Handover {
    pub(crate) mode: SportMode,
    /// Unitree's simulator has no services, and no robot is on a loopback interface.
    may_be_absent: bool,
    since: Option<Duration>,
    due: Duration,
    /// Of the first request that counts in this mode, and of the next.
    ids: [i64; 2],
    last_api: i64,
}

impl Handover {
    /// Other programs' requests must have other ids than those from `first_id` on.
    pub(crate) fn new(may_be_absent: bool, first_id: i64) -> Self {
        let (mode, since, due) = Default::default();
        Self { mode, may_be_absent, since, due, ids: [first_id; 2], last_api: 0 }
    }

    pub(crate) fn receive(&mut self, now: Duration, response: &Response) {
        if !(self.ids[0]..self.ids[1]).contains(&response.id) || (response.api_id, response.status) != (CHECK_MODE, 0) {
            return;
        }
        let answer: serde_json::Value = serde_json::from_str(&response.data).unwrap_or_default();
        match (self.mode, answer["name"].as_str()) {
            (SportMode::Unknown | SportMode::Releasing, Some("")) => self.enter(SportMode::Released, now),
            (SportMode::Unknown, Some(_)) => self.enter(SportMode::Active, now),
            _ => {}
        }
    }

    /// Only asks which controller runs, unless `may_release`. A robot that `is_at_rest` can lose its torque.
    pub(crate) fn tick(&mut self, now: Duration, may_release: bool, is_at_rest: bool) -> Option<(Service, Request)> {
        let elapsed = now - *self.since.get_or_insert(now);
        let next = match self.mode {
            SportMode::Unknown if elapsed > ANSWER_TIMEOUT && self.may_be_absent => SportMode::Released,
            SportMode::Unknown if elapsed > ANSWER_TIMEOUT => SportMode::Silent,
            SportMode::Active if may_release => SportMode::LyingDown,
            SportMode::LyingDown if is_at_rest && elapsed > REPEAT => SportMode::Releasing,
            SportMode::LyingDown if elapsed > LIE_DOWN_TIMEOUT => SportMode::StillStanding,
            SportMode::Releasing if elapsed > RELEASE_TIMEOUT => SportMode::Stuck,
            same => same,
        };
        if next != self.mode {
            self.enter(next, now);
        }
        let (service, api_id, wait) = match self.mode {
            _ if now < self.due => return None,
            SportMode::Unknown => (Service::MotionSwitcher, CHECK_MODE, REPEAT),
            SportMode::LyingDown if may_release => (Service::Sport, STAND_DOWN, LIE_DOWN_TIMEOUT / 4),
            SportMode::Releasing if self.last_api == RELEASE_MODE => (Service::MotionSwitcher, CHECK_MODE, REPEAT),
            SportMode::Releasing if may_release => (Service::MotionSwitcher, RELEASE_MODE, RELEASE_WAIT),
            _ => return None,
        };
        let request = Request { id: self.ids[1], api_id, parameter: "{}".to_owned(), ..Request::default() };
        (self.ids[1], self.last_api, self.due) = (self.ids[1] + 1, api_id, now + wait);
        Some((service, request))
    }

    fn enter(&mut self, mode: SportMode, now: Duration) {
        (self.mode, self.since, self.due, self.ids[0]) = (mode, Some(now), now, self.ids[1]);
    }
}
