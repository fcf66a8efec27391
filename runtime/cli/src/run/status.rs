//! Messages on standard error, and on a terminal a line below them that keeps up with the run.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use saccade_control::{Controls, Legs, Step};
use saccade_protocol::{Clamped, State};
use saccade_support::escape;

const REFRESH: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

/// What the line shows of the newest step.
#[derive(Clone, Copy)]
struct Status {
    state: State,
    legs: Option<Legs>,
    episode: u64,
    /// The policy's step and its milliseconds of work, while it drives.
    policy: Option<(u64, f64)>,
    frame_age: Option<Duration>,
    max_temperature: Option<u8>,
    at_limit: bool,
}

#[derive(Default)]
struct Shared {
    is_shown: bool,
    status: Option<Status>,
}

/// Clones share one line. As a writer it is standard error, with the line cleared out of each message's way.
#[derive(Clone, Default)]
pub(super) struct StatusLine(Arc<Mutex<Shared>>);

impl StatusLine {
    pub(super) fn show(&self, controls: Arc<Controls>) {
        self.with(|shared| shared.is_shown = true);
        let line = self.clone();
        let redraw = move || {
            loop {
                std::thread::sleep(REFRESH);
                // Locked before the status is read, so that nothing is drawn after the last message.
                let mut terminal = io::stderr().lock();
                if let Some(status) = line.with(|shared| shared.status) {
                    let columns = rustix::termios::tcgetwinsize(&terminal).map_or(0, |size| size.ws_col.into());
                    let text: String = describe(&status, &controls).chars().take(columns.max(40) - 1).collect();
                    let _ = write!(terminal, "{ERASE_LINE}{text}");
                }
            }
        };
        let _ = std::thread::Builder::new().name("status".to_owned()).spawn(redraw);
    }

    pub(super) fn hide(&self) {
        self.with(|shared| shared.status = None);
    }

    /// Never waits: if the line is being read, this step is not shown.
    pub(super) fn update(&self, step: &Step) {
        let Ok(mut shared) = self.0.try_lock() else { return };
        shared.status = Some(Status {
            state: step.robot.supervisor,
            legs: step.robot.legs,
            episode: step.episode,
            policy: step.decision.map(|decision| (decision.step, (step.sent - step.began).as_secs_f64() * 1e3)),
            frame_age: step.frames.iter().flatten().map(|frame| step.sent.saturating_sub(frame.arrived)).max(),
            max_temperature: step.robot.servos.iter().filter_map(|servo| servo.temperature).max(),
            at_limit: step.robot.clamped.iter().any(|limits| limits.contains(Clamped::POSITION)),
        });
    }

    fn with<T>(&self, work: impl FnOnce(&mut Shared) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Write for StatusLine {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let erase = if self.with(|shared| shared.is_shown) { ERASE_LINE } else { "" };
        io::stderr().write_all(&[erase.as_bytes(), message].concat()).map(|()| message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn describe(status: &Status, controls: &Controls) -> String {
    let state = status.legs.map_or(status.state.to_string(), |legs| legs.mode.name().to_owned());
    let mut text = if controls.is_paused() { "paused".to_owned() } else { state };
    let _ = write!(text, "  episode {}", status.episode);
    text.extend(status.policy.map(|(step, ms)| format!("  step {step}  {ms:.1} ms")));
    text.extend(controls.commands().map(|(command, value)| format!("  {} {value:.2}", escape::line(&command.name))));
    text.extend(status.frame_age.map(|age| format!("  frame {} ms old", age.as_millis())));
    text.extend(status.max_temperature.map(|degrees| format!("  {degrees} °C")));
    text.extend(status.legs.map(|legs| format!("  battery {}%", legs.battery)));
    text.extend(status.at_limit.then_some("  at a joint limit"));
    text
}
