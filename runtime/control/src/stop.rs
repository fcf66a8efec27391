use serde::Serialize;

/// Why a run ended. The serialised names are the `stop_reason` that scripts read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The planned episodes were completed.
    Episodes,
    /// The planned time was up.
    Seconds,
    /// The user asked it to stop.
    Interrupted,
    /// The user asked for an emergency stop.
    EmergencyStop,
    /// A check before arming found an error.
    CheckFailed,
    /// Nothing on the link answered the handshake.
    NoController,
    /// No Go2 is on the network interface.
    NoRobot,
    /// The controller does not match the robot file, or would not arm.
    Refused,
    /// An image was too old to act on, as newer frames were missing, damaged, blank or repeated.
    StaleImage,
    /// A camera's stream ended or changed size.
    CameraLost,
    /// A camera's source shows another camera's image.
    WrongCamera,
    /// A camera no longer shows what its reference view does.
    CameraMoved,
    /// A robot with legs was damped: for its tilt, heat, battery or remote, or for another program's commands.
    Damped,
    /// The policy gave NaN or infinity, could not be run, or took too long.
    PolicyFailed,
    /// The link failed, or telemetry stopped coming.
    LinkLost,
    /// The controller restarted.
    ControllerReset,
    /// The controller has latched a fault or an emergency stop.
    ControllerFault,
    /// The controller stopped following setpoints without being asked to.
    ControllerHeld,
}

impl StopReason {
    /// Whether the run ended as the user wanted, rather than for safety.
    pub fn is_planned(self) -> bool {
        matches!(self, Self::Episodes | Self::Seconds | Self::Interrupted)
    }

    /// What the user can do about it.
    pub fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::Episodes | Self::Seconds | Self::Interrupted => return None,
            Self::CheckFailed => "follow the remedies above; `saccade check` shows every measurement",
            Self::NoController => {
                "check `port` and `baud` in the robot file, and that the board runs saccade's firmware"
            }
            Self::NoRobot => {
                "check its cable, `link.interface`, and that this computer's address is in 192.168.123.0/24"
            }
            Self::Refused => {
                "put that right on the robot; if you changed a board's robot file, run `saccade provision`"
            }
            Self::StaleImage => "check the camera, its light, frame rate and network, and the load on this computer",
            Self::CameraLost => "check the camera's power, settings and network",
            Self::WrongCamera => {
                "give each camera its own `source` in the robot file; `saccade check --snapshots DIR` shows what each sees"
            }
            Self::CameraMoved => "put the camera back, or measure where it is now with `saccade calibrate pose`",
            Self::Damped => "remove the cause, and lay the robot flat on the floor before you run again",
            Self::PolicyFailed => "train or export the policy again; if it was slow, check the load on this computer",
            Self::LinkLost => "check the controller's cable and power, and that no other program uses its port",
            Self::ControllerReset => "check the controller's power supply",
            Self::ControllerFault | Self::EmergencyStop => {
                "remove the cause, then run `saccade clear` if the robot has a board"
            }
            Self::ControllerHeld => "check the controller's cable, and the load on this computer",
        })
    }
}

/// The end of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stop {
    /// For programs.
    #[serde(rename = "stop_reason")]
    pub reason: StopReason,
    /// For people.
    #[serde(rename = "stop_cause")]
    pub cause: String,
}

impl Stop {
    pub(crate) fn new(reason: StopReason, cause: impl Into<String>) -> Self {
        Self { reason, cause: cause.into() }
    }
}
