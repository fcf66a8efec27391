use std::fmt;

use saccade_protocol::State;

/// A change of state to ask the controller for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// From Disarmed to Active. Setpoints near the present pose must be flowing.
    Arm,
    /// From Hold to Active. Setpoints near the present pose must be flowing.
    Resume,
    /// Releases a fault or an emergency stop whose cause is gone.
    Clear,
    /// Brakes and holds.
    Pause,
    /// Brakes and ramps the torque down. It is confirmed when the ramp starts.
    Disarm,
    /// Latches an emergency stop. It needs no handshake.
    Stop,
}

impl Command {
    /// Zero for the commands that give the robot more freedom.
    pub(crate) fn urgency(self) -> u8 {
        match self {
            Self::Arm | Self::Resume | Self::Clear => 0,
            Self::Pause => 1,
            Self::Disarm => 2,
            Self::Stop => 3,
        }
    }

    pub(crate) fn restrains(self) -> bool {
        self.urgency() > 0
    }

    pub(crate) fn is_met_by(self, state: State) -> bool {
        match self {
            Self::Arm | Self::Resume => state == State::Active,
            Self::Clear => !state.is_latched(),
            Self::Pause => state != State::Active,
            Self::Disarm => !matches!(state, State::Active | State::Hold),
            Self::Stop => state == State::EStop,
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Arm => "arm",
            Self::Resume => "resume",
            Self::Clear => "clear the latch",
            Self::Pause => "pause",
            Self::Disarm => "disarm",
            Self::Stop => "stop",
        })
    }
}
