//! Pins the bytes of every released message. A failure here means that released peers would break: add a message
//! instead of changing one.

use std::fmt::Debug;

use saccade_protocol::*;

const MOTION: JointLimits =
    JointLimits { min: -1_000_000, max: 1_500_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
const LIMITS: SafetyLimits = SafetyLimits {
    motion: MOTION,
    max_torque: 500,
    max_tracking_error: 300_000,
    max_temperature: 65,
    min_voltage: 6_000,
    max_voltage: 8_400,
};
const ACTIVATION: Activation = Activation {
    expected_changes: 3,
    expiry_ms: 200,
    schema_hash: 4,
    joint_count: 6,
    limits_hash: 7,
    calibration_hash: 8,
};
const TIME: McuTime = McuTime(1_000_000);

fn assert_pinned<M: Message + Debug + PartialEq>(messages: Vec<M>, pinned: &str) {
    assert_eq!(messages.len(), pinned.lines().count());
    for (message, hex) in messages.into_iter().zip(pinned.lines()) {
        let frame = Frame::new(0x0403_0201, 0x0807_0605, message);
        let bytes = frame.encode(&mut [0; MAX_FRAME_BYTES]).to_vec();
        assert_eq!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), hex, "{frame:?}");
        let mut decoder = Decoder::default();
        assert_eq!(bytes.iter().find_map(|&byte| decoder.push(byte)), Some(Ok(frame)));
    }
}

#[test]
fn host_messages() {
    let targets = [
        JointTarget { mode: ControlMode::Position, value: -250_000 },
        JointTarget { mode: ControlMode::Velocity, value: 1 },
    ];
    let messages = vec![
        HostMessage::Hello(Hello { nonce: 0x1122_3344_5566_7788 }),
        HostMessage::Stop,
        HostMessage::Ping,
        HostMessage::Setpoint(Setpoint { basis: TIME, targets: targets.into() }),
        HostMessage::Arm(ACTIVATION),
        HostMessage::Resume(ACTIVATION),
        HostMessage::Clear(300),
        HostMessage::Pause,
        HostMessage::Disarm,
        HostMessage::ReadLimits(5),
        HostMessage::Tighten(Tighten { joint: 5, limits: LIMITS }),
        HostMessage::ReadEvents(300),
        HostMessage::StageBlock(BlockPart { offset: 128, bytes: [1, 0, 255].into() }),
        HostMessage::StoreBlock(300),
        HostMessage::ReadBlock(256),
        HostMessage::ReadServos,
        HostMessage::ReadServoSettings,
    ];
    assert_pinned(messages, include_str!("golden/host.hex"));
}

#[test]
fn controller_messages() {
    let reset_cause = ResetCause::Watchdog;
    let status = Status { state: State::Fault, cause: Cause::Overheated, joint: Some(2), changes: 9, powered: true };
    let joint = JointTelemetry {
        position: -2,
        velocity: 300,
        target: 70_000,
        mode: ControlMode::Position,
        clamped: Clamped::SPEED,
    };
    let channel = SensorChannel { kind: SensorKind::AngularVelocity, index: 2, values: [1, -2, 300].into() };
    let servo = ServoHealth {
        answering: true,
        missed_polls: 258,
        faults: ServoFaults::OVERLOAD,
        temperature: Some(41),
        voltage: Some(7_400),
        load: Some(-20),
    };
    let identity = ServoIdentity {
        model: 777,
        firmware_major: 3,
        firmware_minor: 10,
        mode: 1,
        min_voltage: 4_000,
        max_voltage: 9_000,
    };
    let settings = ServoSettings { homing_offset: -1480, p_gain: 16, phase: 0x0c, max_acceleration: 38_963_092 };
    let event = Event { time: TIME, cause: Cause::TrackingError, state: State::Fault, joint: Some(1), value: 300_001 };
    let messages = vec![
        ControllerMessage::Welcome(Welcome {
            nonce: 0x1122_3344_5566_7788,
            schema_hash: 4,
            build_id: 5,
            boot_id: 300,
            reset_cause,
            joint_count: 6,
            limits_hash: 7,
            calibration_hash: 8,
        }),
        ControllerMessage::UnknownLink(UnknownLink { boot_id: 300, reset_cause }),
        ControllerMessage::Pong(Pong { request: 300, time: TIME }),
        ControllerMessage::Telemetry(Telemetry { time: TIME, acknowledged: 300, status, joints: [joint].into() }),
        ControllerMessage::Sensors(Sensors { time: TIME, channels: [channel].into() }),
        ControllerMessage::Health(Health {
            time: TIME,
            bad_frames: 1,
            ignored_frames: 2,
            lost_frames: 4,
            rejected_setpoints: 3,
            servos: [servo].into(),
        }),
        ControllerMessage::Refusal(Refusal {
            request: 300,
            reason: Reason::Overheated,
            joint: Some(2),
            found: 70,
            allowed: 65,
        }),
        ControllerMessage::Limits(LimitsReport {
            joint: 5,
            hard: SafetyLimits { max_torque: 1000, ..LIMITS },
            tightened: LIMITS,
        }),
        ControllerMessage::Events(Events { first: 4, end: 5, events: [event].into() }),
        ControllerMessage::Unsupported(Unsupported { kind: 0x7f }),
        ControllerMessage::BlockStaged(300),
        ControllerMessage::BlockStored(0x1234_5678),
        ControllerMessage::Block(BlockPart { offset: 128, bytes: [1, 0, 255].into() }),
        ControllerMessage::Servos(Servos { joints: [None, Some(identity)].into() }),
        ControllerMessage::ServoSettings([None, Some(settings)].into()),
    ];
    assert_pinned(messages, include_str!("golden/controller.hex"));
}

#[test]
fn version_and_hashes() {
    assert_eq!((VERSION, SCHEMA_HASH), (1, 0x22a7_10c2));
    assert_eq!(limits_hash([MOTION, JointLimits { min: 0, ..MOTION }]), 0x508a_eb23);
}

/// Boards keep their block across firmware updates, and hosts must go on computing the same hash.
#[test]
fn block() {
    let mut bus_servo = FeetechServo::sts3215(6, 2047);
    bus_servo.reversed = true;
    let mut gripper = JointProvision::new(Actuator::Feetech(bus_servo), LIMITS);
    gripper.relax_last = true;
    let pwm_servo = PwmServo { channel: 2, zero_pulse_us: 1500, nanoseconds_per_radian: -636_620, rest: 100_000 };
    let provision = Provision::new(&[gripper, JointProvision::new(Actuator::Pwm(pwm_servo), LIMITS)]).unwrap();

    let block = provision.to_block(&mut [0; MAX_BLOCK_BYTES]).to_vec();
    let hex: String = block.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, include_str!("golden/block.hex").trim_end());
    assert_eq!(provision.calibration_hash(), 0x72b2_5d17);
    assert_eq!(Provision::from_block(&block), Ok((provision, block.len())));
}

/// New codes may follow the ones listed.
fn assert_codes<Code: From<u8> + Into<u8> + Debug>(names: &str) {
    for (name, code) in names.split_whitespace().zip(0..) {
        assert_eq!(format!("{:?}", Code::from(code)), name);
    }
    for code in 0..=u8::MAX {
        assert_eq!(Code::from(code).into(), code);
    }
}

#[test]
fn codes_and_flags() {
    assert_codes::<State>("Disarmed Active Hold Relax Fault EStop");
    assert_codes::<Cause>(
        "Started Armed Resumed Paused Disarmed Cleared SetpointExpired NewLink HostSilent StopMessage StopButton
         TrackingError TargetOutOfRange ServoSilent ServoFault Overheated Undervoltage Overvoltage FoundPowered LateTick
         LateSetpoint FutureSetpoint UnusableSetpoint Provisioned CutOut Runaway Stalled",
    );
    assert_codes::<Reason>(
        "StateChanged WrongState Schema JointCount Limits Calibration Expiry StopButton ServoSilent ServoFault
         Overheated Undervoltage Overvoltage TooFewSetpoints SetpointTooFar StillBraking NoSuchJoint NotTighter
         Unprovisioned BadBlock NoSuchOutput StorageFailed",
    );
    assert_codes::<ResetCause>("Unspecified PowerOn Watchdog Brownout ResetPin Software");
    assert_codes::<ControlMode>("Position Velocity Torque");
    assert_codes::<SensorKind>("Acceleration AngularVelocity Orientation Force");

    assert_eq!([Clamped::POSITION, Clamped::SPEED, Clamped::ACCELERATION].map(Clamped::bits), [1, 2, 4]);
    use ServoFaults as F;
    assert_eq!(
        [F::VOLTAGE, F::ENCODER, F::OVERHEAT, F::OVERCURRENT, F::OVERLOAD, F::MODE, F::MODEL, F::MULTI_TURN]
            .map(F::bits),
        [1, 2, 4, 8, 16, 32, 64, 128]
    );
}
