use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicU64};

use saccade_contract::{Contract, UserCommand};

/// The commands that sticks drive, in their order.
const STEERED: [&str; 3] = ["forward", "leftward", "turning"];
/// A stick at rest reads within this of zero.
const DEAD_ZONE: f64 = 0.08;

/// The operator's input to a run, from any thread. The loop reads it every 10 ms, or after each step.
#[derive(Debug, Default)]
pub struct Controls {
    interrupted: AtomicBool,
    emergency: AtomicBool,
    paused: AtomicBool,
    confirmed: AtomicBool,
    /// 1 for a success, −1 for a failure.
    outcome: AtomicI8,
    /// With the bits of each one's value.
    commands: Vec<(UserCommand, AtomicU64)>,
}

impl Controls {
    /// With each of the contract's commands at its default.
    pub fn new(contract: &Contract) -> Self {
        let commands = contract.commands.iter().map(|command| (command.clone(), command.default.to_bits().into()));
        Self { commands: commands.collect(), ..Self::default() }
    }

    /// Ends the run, with the robot holding.
    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    /// Ends the run, and latches an emergency stop in the controller.
    pub fn emergency_stop(&self) {
        self.emergency.store(true, Relaxed);
    }

    /// Keeps the robot where it is, still armed, or lets it go on.
    pub fn toggle_pause(&self) {
        self.paused.fetch_not(Relaxed);
    }

    /// Allows the move that a step-by-step run is waiting to make. At any other time it does nothing.
    pub fn confirm(&self) {
        self.confirmed.store(true, Relaxed);
    }

    /// Says whether the episode that began last was a success.
    pub fn mark(&self, is_success: bool) {
        self.outcome.store(if is_success { 1 } else { -1 }, Relaxed);
    }

    /// The contract's commands, with their values now.
    pub fn commands(&self) -> impl ExactSizeIterator<Item = (&UserCommand, f64)> {
        self.commands.iter().map(|(command, bits)| (command, f64::from_bits(bits.load(Relaxed))))
    }

    /// Sets one of [`Self::commands`] to the nearest value in its range.
    pub fn set_command(&self, index: usize, value: f64) {
        if let Some((command, bits)) = self.commands.get(index).filter(|_| !value.is_nan()) {
            bits.store(value.max(command.range[0]).min(command.range[1]).to_bits(), Relaxed);
        }
    }

    /// Whether [`Self::toggle_pause`] has left it paused.
    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    pub(crate) fn is_emergency(&self) -> bool {
        self.emergency.load(Relaxed)
    }

    pub(crate) fn take_confirmation(&self) -> bool {
        self.confirmed.swap(false, Relaxed)
    }

    pub(crate) fn take_outcome(&self) -> Option<bool> {
        Some(self.outcome.swap(0, Relaxed)).filter(|&mark| mark != 0).map(i8::is_positive)
    }
}

/// A remote's or a gamepad's sticks. While they are at rest, the commands are left to the keyboard and the flags.
#[derive(Debug, Default)]
pub struct Sticks {
    were_deflected: bool,
}

impl Sticks {
    /// Forward, leftward and turning left go from −1 to 1, which span their commands' ranges. Letting go gives zeros.
    pub fn steer(&mut self, controls: &Controls, sticks: [f64; 3]) {
        let is_deflected = sticks.iter().any(|stick| stick.abs() > DEAD_ZONE);
        if !(std::mem::replace(&mut self.were_deflected, is_deflected) || is_deflected) {
            return;
        }
        for (index, (UserCommand { name, range: [low, high], .. }, _)) in controls.commands().enumerate() {
            if let Some((_, stick)) = STEERED.into_iter().zip(sticks).find(|(steered, _)| steered == name) {
                let full = if stick > 0.0 { high.max(0.0) } else { -low.min(0.0) };
                controls.set_command(index, if stick.abs() > DEAD_ZONE { stick * full } else { 0.0 });
            }
        }
    }
}
