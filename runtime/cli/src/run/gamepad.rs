//! A gamepad during a run, by the names of Linux's gamepad specification.

use std::path::Path;
use std::sync::Arc;

use evdev::{AbsoluteAxisCode, Device, EventSummary, InputEvent, KeyCode};
use saccade_control::{Controls, Sticks};
use saccade_support::InputError;

/// For forward, leftward and turning left. Each falls as its command rises.
const AXES: [AbsoluteAxisCode; 3] = [AbsoluteAxisCode::ABS_Y, AbsoluteAxisCode::ABS_X, AbsoluteAxisCode::ABS_RX];

pub(super) struct Gamepad {
    device: Device,
    mapping: Mapping,
}

struct Mapping {
    ranges: [[i32; 2]; 3],
    positions: [f64; 3],
    sticks: Sticks,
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
        let range = |axis| all.iter().find(|(code, _)| *code == axis).map(|(_, it)| [it.minimum(), it.maximum()]);
        let [forward, leftward, turning] = AXES.map(|axis| range(axis).filter(|[low, high]| low < high));
        let mapping =
            Mapping { ranges: [forward?, leftward?, turning?], positions: [0.0; 3], sticks: Sticks::default() };
        Some(Self { device, mapping })
    }

    /// Reads it on a thread of its own. If it is unplugged, the run ends as `q` would end it.
    pub(super) fn listen(mut self, controls: Arc<Controls>) -> std::io::Result<()> {
        let read = move || {
            while let Ok(events) = self.device.fetch_events() {
                events.for_each(|event| self.mapping.apply(event, &controls));
            }
            controls.interrupt();
        };
        std::thread::Builder::new().name("gamepad".to_owned()).spawn(read).map(drop)
    }
}

impl Mapping {
    fn apply(&mut self, event: InputEvent, controls: &Controls) {
        match event.destructure() {
            EventSummary::AbsoluteAxis(_, code, value) => {
                let Some(axis) = AXES.iter().position(|&known| known == code) else { return };
                let [low, high] = self.ranges[axis].map(f64::from);
                self.positions[axis] = (low + high - 2.0 * f64::from(value)) / (high - low);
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
        let mut mapping = Mapping { ranges: [[0, 255]; 3], positions: [0.0; 3], sticks: Sticks::default() };
        let mut push = |axis: AbsoluteAxisCode, value| {
            mapping.apply(InputEvent::new(EventType::ABSOLUTE.0, axis.0, value), &controls);
            controls.commands().map(|(_, value)| value).collect::<Vec<_>>()
        };
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 130), [0.25, 0.25]);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 0), [0.0, 1.0]);
        assert_eq!(push(AbsoluteAxisCode::ABS_RX, 255), [-2.0, 1.0]);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 255), [-2.0, -0.5]);
        push(AbsoluteAxisCode::ABS_RX, 128);
        assert_eq!(push(AbsoluteAxisCode::ABS_Y, 127), [0.0, 0.0]);
    }
}
