//! The keyboard during a run.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use saccade_control::Controls;

/// A key changes a command by this fraction of its range.
const INCREMENT: f64 = 0.1;
/// An escape sequence's bytes come closer together than this, so one that is cut short swallows no later key.
const SEQUENCE_GAP: Duration = Duration::from_millis(50);
/// Follows [`help`] in a run that has episodes.
pub(super) const OUTCOMES: &str = "\n  s marks the latest episode as a success, and f as a failure";

/// While this lives, a terminal passes on each key as it is pressed.
pub(crate) struct Keyboard {
    original: Option<Termios>,
    /// Closing the pipe ends the thread, which then takes no answer that is meant for a later question.
    listener: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Keyboard {
    /// Listens to a terminal in whose foreground this program runs, and to anything else only if `force`.
    pub(crate) fn listen(controls: &Arc<Controls>, force: bool) -> io::Result<Self> {
        let input = io::stdin();
        let is_foreground = termios::tcgetpgrp(&input) == Ok(rustix::process::getpgrp());
        let mut keyboard = Self { original: termios::tcgetattr(&input).ok().filter(|_| is_foreground), listener: None };
        if let Some(mut mode) = keyboard.original.clone() {
            mode.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
            mode.special_codes[SpecialCodeIndex::VMIN] = 1;
            // Ctrl-Z would freeze the program in mid-motion, and Ctrl-S its messages.
            mode.special_codes[SpecialCodeIndex::VSUSP] = 0;
            mode.special_codes[SpecialCodeIndex::VSTOP] = 0;
            // What was typed before the run is thrown away.
            termios::tcsetattr(&input, OptionalActions::Flush, &mode)?;
        } else if !force {
            return Ok(keyboard);
        }
        let (controls, (closed, open)) = (controls.clone(), io::pipe()?);
        let thread = std::thread::Builder::new().name("keys".to_owned()).spawn(move || {
            let (mut selected, mut escapes) = (0, EscapeFilter::default());
            while let Some(mut keys) = next_keys(&closed) {
                let now = Instant::now();
                keys.retain(|&byte| escapes.is_key(byte, now));
                keys.into_iter().for_each(|key| press(key, &controls, &mut selected));
            }
            // Nobody is left to confirm a step or to end a pause.
            controls.interrupt();
        })?;
        keyboard.listener = Some((open, thread));
        Ok(keyboard)
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.original.is_some()
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some((open, thread)) = self.listener.take() {
            drop(open);
            let _ = thread.join();
        }
        if let Some(original) = &self.original {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, original);
        }
    }
}

/// Drops the CSI and SS3 sequences of keys such as End and F2, whose letters and digits would act as keys.
#[derive(Default)]
struct EscapeFilter {
    /// The last byte of an unfinished sequence, and when it came.
    pending: Option<(u8, Instant)>,
}

impl EscapeFilter {
    fn is_key(&mut self, byte: u8, now: Instant) -> bool {
        const ESCAPE: u8 = 0x1b;
        let last = self.pending.take().filter(|&(_, then)| now - then < SEQUENCE_GAP).map(|(last, _)| last);
        match (last, byte) {
            (_, ESCAPE) | (Some(ESCAPE), b'[' | b'O') => {}
            (None | Some(ESCAPE), _) => return true,
            // Linux's console doubles the bracket for F1 to F5.
            (Some(b'['), b'[') | (_, b'0'..=b'?') => {}
            _ => return !byte.is_ascii_graphic(),
        }
        self.pending = Some((byte, now));
        false
    }
}

/// None once standard input has ended, or the pipe has closed.
fn next_keys(closed: &PipeReader) -> Option<Vec<u8>> {
    let input = io::stdin();
    let mut keys = Vec::new();
    while keys.is_empty() {
        let mut ready = [PollFd::new(closed, PollFlags::IN), PollFd::new(&input, PollFlags::IN)];
        match poll(&mut ready, None) {
            Err(Errno::INTR) => continue,
            Ok(_) if ready[0].revents().is_empty() => {}
            _ => return None,
        }
        let mut buffer = [0; 64];
        match rustix::io::read(&input, &mut buffer) {
            Err(Errno::INTR | Errno::AGAIN) => {}
            Ok(count @ 1..) => keys.extend(&buffer[..count]),
            _ => return None,
        }
    }
    Some(keys)
}

pub(crate) fn help(controls: &Controls) -> String {
    let mut help = "keys: space pauses, q stops, e is an emergency stop".to_owned();
    let commands = (1..=9).zip(controls.commands()).map(|(key, (command, _))| format!("{key} {}", command.name));
    if let Some(commands) = commands.reduce(|all, next| format!("{all}, {next}")) {
        help += &format!("\n  + and - change the command chosen by its number ({commands}); 0 resets them all");
    }
    help
}

fn press(key: u8, controls: &Controls, selected: &mut usize) {
    let adjust = |fraction: f64| {
        if let Some((command, value)) = controls.commands().nth(*selected) {
            controls.set_command(*selected, value + fraction * (command.range[1] - command.range[0]));
        }
    };
    match key.to_ascii_lowercase() {
        b' ' => controls.toggle_pause(),
        b'\n' => controls.confirm(),
        b's' => controls.mark(true),
        b'f' => controls.mark(false),
        b'q' => controls.interrupt(),
        b'e' => controls.emergency_stop(),
        b'+' | b'=' => adjust(INCREMENT),
        b'-' => adjust(-INCREMENT),
        b'0' => (0..).zip(controls.commands()).for_each(|(at, (command, _))| controls.set_command(at, command.default)),
        digit @ b'1'..=b'9' => *selected = usize::from(digit - b'1'),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use saccade_contract::{ActionMapping, Contract, UserCommand};

    use super::*;

    #[test]
    fn keys_change_the_chosen_command_within_its_range() {
        let mut contract = Contract::new(0.02, ActionMapping::JointDelta { max_step: vec![1.0], max_lead: vec![1.0] });
        let command = |name: &str, range, default| UserCommand { name: name.to_owned(), range, default };
        contract.commands = vec![command("forward", [0.0, 10.0], 9.0), command("turn", [-5.0, 5.0], 0.0)];
        let (controls, mut selected) = (Controls::new(&contract), 0);
        let mut type_in = |keys: &str| {
            keys.bytes().for_each(|key| press(key, &controls, &mut selected));
            controls.commands().map(|(_, value)| value).collect::<Vec<_>>()
        };
        assert_eq!(type_in("+++2--9+"), [10.0, -2.0]);
        assert_eq!(type_in("0"), [9.0, 0.0]);
    }

    #[test]
    fn escape_sequences_are_no_keys_and_swallow_none() {
        let (mut escapes, start) = (EscapeFilter::default(), Instant::now());
        let mut type_in = |ms: u64, bytes: &str| -> String {
            let now = start + Duration::from_millis(ms);
            bytes.bytes().filter(|&byte| escapes.is_key(byte, now)).map(char::from).collect()
        };
        // End, F2, Delete, Ctrl-End and the console's F5.
        assert_eq!(type_in(0, "\x1b[F\x1bOQ\x1b[3~\x1b[1;5F\x1b[[E+"), "+");
        assert_eq!(type_in(100, "\x1bq\x1b\x1be\x1b["), "qe");
        assert_eq!(type_in(101, "F\x1b["), "");
        assert_eq!(type_in(200, "e"), "e");
    }
}
