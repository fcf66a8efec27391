//! A gamepad during a run, by the names of Linux's gamepad specification.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evdev::{AbsoluteAxisCode, Device, EventSummary, InputEvent, KeyCode};
use saccade_control::{Controls, Sticks};
use saccade_support::InputError;

/// For forward, leftward and turning left. Each falls as its command rises.
const AXES: [AbsoluteAxisCode; 3] = [AbsoluteAxisCode::ABS_Y, AbsoluteAxisCode::ABS_X, AbsoluteAxisCode::ABS_RX];
/// A stick at rest is within this share of its travel from the centre.
const CENTRE: f64 = 0.2;
/// A trigger also crosses the centre, but does not stay this long.
const REST: Duration = Duration::from_secs(1);

pub(super) struct Gamepad {
    device: Device,
    mapping: Mapping,
}

struct Mapping {
    axes: [Axis; 3],
    positions: [f64; 3],
    sticks: Sticks,
}

/// Some pads report a trigger, which rests at one end, under a stick's code. So an axis counts only once it has rested
/// at its centre.
#[derive(Clone, Copy)]
struct Axis {
    range: [i32; 2],
    is_stick: bool,
    centred_since: Option<Instant>,
}

impl Gamepad {
    /// `auto` stands for the first that there is.
    pub(super) fn open(path: &Path) -> Result<Self, InputError> {
        let remedy = "plug one in, and run `sudo usermod -aG input $USER` and log in again if it is not found";
        let fail = |cause: String| InputError::new(format!("--gamepad {}", path.display()), cause, remedy);
        if path == Path::new("auto") {
            return evdev::enumerate()
                .find_map(|(_, device)| Self::of(device))
                .ok_or_else(|| fail("no gamepad was found".into()));
        }
        let device =
            Device::open(path).map_err(|error| fail(format!("cannot be opened as an input device: {error}")))?;
        Self::of(device).ok_or_else(|| fail("is not a gamepad with two sticks".into()))
    }

    fn of(device: Device) -> Option<Self> {
        device.supported_keys().filter(|keys| keys.contains(KeyCode::BTN_SOUTH))?;
        let all: Vec<_> = device.get_absinfo().ok()?.collect();
        let [forward, leftward, turning] = AXES.map(|axis| {
            let (_, info) = all.iter().find(|(code, info)| *code == axis && info.minimum() < info.maximum())?;
            Some(Axis::new([info.minimum(), info.maximum()], info.value()))
        });
        let mapping = Mapping { axes: [forward?, leftward?, turning?], positions: [0.0; 3], sticks: Sticks::default() };
        Some(Self { device, mapping })
    }

    /// Reads it on a thread of its own. If it is unplugged, the run ends as `q` would end it.
    pub(super) fn listen(mut self, controls: Arc<Controls>) -> std::io::Result<()> {
        let read = move || {
            while let Ok(events) = self.device.fetch_events() {
                events.for_each(|event| self.mapping.apply(event, Instant::now(), &controls));
            }
            controls.interrupt();
        };
        std::thread::Builder::new().name("gamepad".to_owned()).spawn(read).map(drop)
    }
}

impl Axis {
    fn new(range: [i32; 2], initial: i32) -> Self {
        Self { range, is_stick: position(range, initial).abs() < CENTRE, centred_since: None }
    }

    fn update(&mut self, value: i32, now: Instant) -> f64 {
        let at = position(self.range, value);
        self.is_stick |= self.centred_since.is_some_and(|since| now - since >= REST);
        self.centred_since = (at.abs() < CENTRE).then_some(self.centred_since.unwrap_or(now));
        if self.is_stick { at } else { 0.0 }
    }
}

/// From 1 at the low end to −1 at the high one.
fn position(range: [i32; 2], value: i32) -> f64 {
    let [low, high] = range.map(f64::from);
    (low + high - 2.0 * f64::from(value)) / (high - low)
}

impl Mapping {
    fn apply(&mut self, event: InputEvent, now: Instant, controls: &Controls) {
        match event.destructure() {
            EventSummary::AbsoluteAxis(_, code, value) => {
                let Some(axis) = AXES.iter().position(|&known| known == code) else { return };
                self.positions[axis] = self.axes[axis].update(value, now);
                self.sticks.steer(controls, self.positions);
            }
            EventSummary::Key(_, KeyCode::BTN_EAST, 1) => controls.emergency_stop(),
            EventSummary::Key(_, KeyCode::BTN_START, 1) => controls.confirm(),
            EventSummary::Key(_, KeyCode::BTN_SELECT, 1) => controls.interrupt(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use evdev::EventType;
    use saccade_contract::{ActionMapping, Contract, UserCommand};

    use super::*;

    #[test]
    fn sticks_span_their_commands_and_leave_them_alone_at_rest() {
        let mut contract = Contract::new(0.02, ActionMapping::Direct { actuators: Vec::new() });
        let command = |name: &str, range| UserCommand { name: name.to_owned(), range, default: 0.25 };
        contract.commands = vec![command("turning", [-2.0, 2.0]), command("forward", [-0.5, 1.0])];
        let controls = Controls::new(&contract);
        let mut mapping =
            Mapping { axes: [Axis::new([0, 255], 128); 3], positions: [0.0; 3], sticks: Sticks::default() };
        let mut push = |axis: AbsoluteAxisCode, value| {
            mapping.apply(InputEvent::new(EventType::ABSOLUTE.0, axis.0, value), Instant::now(), &controls);
            controls.commands().map(|(_, value)| value).collect::<Vec<_>>()
        };
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 130), [0.25, 0.25]);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 0), [0.0, 1.0]);
        assert_eq!(push(AbsoluteAxisCode::ABS_RX, 255), [-2.0, 1.0]);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 255), [-2.0, -0.5]);
        push(AbsoluteAxisCode::ABS_RX, 128);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 127), [0.0, 0.0]);
    }

    #[test]
    fn an_axis_counts_only_once_it_has_rested_at_its_centre() {
        let (mut axis, start) = (Axis::new([0, 255], 0), Instant::now());
        let mut at = |(ms, value): (u64, i32)| axis.update(value, start + Duration::from_millis(ms));
        let pulled_trigger = [(0, 0), (2000, 128), (2050, 255), (4000, 128), (4050, 0)];
        assert_eq!(pulled_trigger.map(&mut at), [0.0; 5]);
        let released_stick = [(6000, 128), (6900, 130), (7100, 255)];
        assert_eq!(released_stick.map(at), [0.0, 0.0, -1.0]);
    }
}
