//! The one-byte codes and flags that messages carry.

use crate::wire::{codes, flags};

codes! {
    /// What the supervisor is doing.
    pub enum State {
        Disarmed = 0 "disarmed",
        Active = 1 "active",
        Hold = 2 "holding",
        Relax = 3 "relaxing",
        Fault = 4 "stopped by a fault",
        EStop = 5 "emergency-stopped",
    }

    /// Why the state changed, or what an event records.
    pub enum Cause {
        Started = 0 "the controller started",
        Armed = 1 "the host armed it",
        Resumed = 2 "the host resumed it",
        Paused = 3 "the host paused it",
        Disarmed = 4 "the host disarmed it",
        Cleared = 5 "the host cleared the latch",
        SetpointExpired = 6 "no fresh setpoint came in time",
        NewLink = 7 "a host connected",
        HostSilent = 8 "the host went silent",
        StopMessage = 9 "a host sent Stop",
        StopButton = 10 "the stop button was pressed or its wire is cut",
        TrackingError = 11 "the joint is blocked or does not follow its target",
        TargetOutOfRange = 12 "the target stayed out of range",
        ServoSilent = 13 "the servo does not answer",
        ServoFault = 14 "the servo reports a fault",
        Overheated = 15 "the servo is too hot",
        Undervoltage = 16 "the supply voltage is too low",
        Overvoltage = 17 "the supply voltage is too high",
        FoundPowered = 18 "the controller restarted while the servo was powered",
        LateTick = 19 "a control tick came late",
        LateSetpoint = 20 "a setpoint had expired when it arrived",
        FutureSetpoint = 21 "a setpoint echoed a time in the future",
        UnusableSetpoint = 22 "a setpoint had the wrong number of joints or an unsupported control mode",
        Provisioned = 23 "the host provisioned it",
        CutOut = 24 "the servo cut out, from too much current or a dip in its supply",
        Runaway = 25 "the servo drove away from its goal, and was switched off",
        Stalled = 26 "the joint stayed under a heavy load without moving",
    }

    /// Why the controller refused a request.
    pub enum Reason {
        StateChanged = 0 "the state changed after the request was made",
        WrongState = 1 "the request does not apply in this state",
        Schema = 2 "the message schemas differ",
        JointCount = 3 "the joint counts differ",
        Limits = 4 "the limits differ",
        Calibration = 5 "the calibrations differ",
        Expiry = 6 "the setpoint expiry is out of range",
        StopButton = 7 "the stop button is pressed or its wire is cut",
        ServoSilent = 8 "the servo does not answer",
        ServoFault = 9 "the servo reports a fault",
        Overheated = 10 "the servo is too hot",
        Undervoltage = 11 "the supply voltage is too low",
        Overvoltage = 12 "the supply voltage is too high",
        TooFewSetpoints = 13 "timely setpoints have not been arriving for long enough",
        SetpointTooFar = 14 "the setpoint is too far from the measured position",
        StillBraking = 15 "the joint is still braking",
        NoSuchJoint = 16 "there is no such joint",
        NotTighter = 17 "the limits are unusable or wider than the hard limits",
        Unprovisioned = 18 "the controller has not been provisioned",
        BadBlock = 19 "the block is incomplete, damaged or not one that this firmware can use",
        NoSuchOutput = 20 "the board has no such PWM channel",
        StorageFailed = 21 "the board could not store the block",
    }

    /// Why the controller last started.
    pub enum ResetCause {
        Unspecified = 0 "an unrecorded cause",
        PowerOn = 1 "power-on",
        Watchdog = 2 "the watchdog",
        Brownout = 3 "a supply brownout",
        ResetPin = 4 "the reset pin",
        Software = 5 "a software request",
    }

    /// What a joint's target means. The supervisor accepts `Position` alone; the other codes are reserved.
    pub enum ControlMode {
        Position = 0 "position, in microradians",
        Velocity = 1 "velocity, in microradians per second",
        Torque = 2 "torque, in micronewton metres",
    }

    /// What a sensor channel measures.
    pub enum SensorKind {
        Acceleration = 0 "acceleration x, y, z, in micrometres per second squared",
        AngularVelocity = 1 "angular velocity x, y, z, in microradians per second",
        Orientation = 2 "unit quaternion w, x, y, z, in billionths",
        Force = 3 "force, in millinewtons",
    }
}

impl State {
    /// Whether only Clear leaves this state.
    pub const fn is_latched(self) -> bool {
        matches!(self, Self::Fault | Self::EStop)
    }
}

flags! {
    /// Which limits held a joint's target back.
    pub struct Clamped {
        /// The goal was out of range.
        POSITION = 1,
        /// The speed limit applied.
        SPEED = 2,
        /// The acceleration limit applied.
        ACCELERATION = 4,
    }

    /// What a servo says is wrong with it, in terms that do not depend on its make.
    pub struct ServoFaults {
        /// Its supply is outside its own limits.
        VOLTAGE = 1,
        /// Its position sensor failed or reads an impossible value.
        ENCODER = 2,
        /// It is hotter than its own limit.
        OVERHEAT = 4,
        /// It draws too much current.
        OVERCURRENT = 8,
        /// It has been overloaded for too long.
        OVERLOAD = 16,
        /// It is not in the operating mode that the controller needs.
        MODE = 32,
        /// It is not the model that the controller was provisioned for.
        MODEL = 64,
        /// It counts whole turns, so its position depends on where it was switched on.
        MULTI_TURN = 128,
    }
}
