//! A controller, its servo bus and a host.

use saccade_firmware::feetech::{MAX_PACKET_BYTES, register};
use saccade_firmware::{Board, Boot, Controller, RamStorage, Storage};
use saccade_protocol::*;

use crate::servos::{Servo, ServoBus};

pub(crate) const MOTION: JointLimits =
    JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
pub(crate) const LIMITS: SafetyLimits =
    SafetyLimits { min_voltage: 6_000, max_voltage: 8_400, ..SafetyLimits::new(MOTION) };
pub(crate) const START_TICKS: [u16; 3] = [2100, 1900, 2048];

/// Three bus servos: the second is reversed, and the third is a gripper at 40% torque.
pub(crate) fn arm() -> Provision {
    let mut reversed = FeetechServo::sts3215(2, 2000);
    reversed.reversed = true;
    let servos = [FeetechServo::sts3215(1, 2048), reversed, FeetechServo::sts3215(6, 2048)];
    let mut joints = servos.map(|servo| JointProvision::new(Actuator::Feetech(servo), LIMITS));
    joints[2].limits.max_torque = 400;
    joints[2].relax_last = true;
    Provision::new(&joints).unwrap()
}

pub(crate) struct Bench<S = RamStorage> {
    pub(crate) controller: Controller<S>,
    pub(crate) bus: ServoBus,
    pub(crate) now: McuTime,
    pub(crate) stop_button: bool,
    pub(crate) welcome: Option<Welcome>,
    pub(crate) telemetry: Option<Telemetry>,
    pub(crate) health: Option<Health>,
    answers: Vec<ControllerMessage>,
    link_id: u32,
    sequence: u32,
}

impl Bench {
    pub(crate) fn new() -> Self {
        Self::with_storage(RamStorage::holding(&arm()))
    }

    pub(crate) fn armed(mut self) -> Self {
        assert_eq!(self.arm(), None);
        self.stay(200);
        self
    }
}

impl<S: Storage> Bench<S> {
    /// With a link, and before the first tick.
    pub(crate) fn with_storage(storage: S) -> Self {
        let mut board = Board::new(Boot::new(1, ResetCause::PowerOn));
        board.pwm_channels = 3;
        let mut bus = ServoBus::default();
        bus.servos = [1, 2, 6].into_iter().zip(START_TICKS).map(|(id, tick)| Servo::new(id, tick)).collect();
        let mut bench = Self {
            controller: Controller::new(board, storage),
            bus,
            now: McuTime(0),
            stop_button: false,
            welcome: None,
            telemetry: None,
            health: None,
            answers: Vec::new(),
            link_id: 0,
            sequence: 0,
        };
        bench.hello();
        bench
    }

    pub(crate) fn hello(&mut self) -> Welcome {
        self.send(HostMessage::Hello(Hello { nonce: 1 }));
        self.welcome.unwrap()
    }

    pub(crate) fn state(&self) -> (State, Cause, Option<u8>) {
        let status = self.controller.status();
        (status.state, status.cause, status.joint)
    }

    pub(crate) fn registers(&self, address: u8) -> [u16; 3] {
        [0, 1, 2].map(|joint| self.bus.servos[joint].word(address))
    }

    pub(crate) fn ticks(&self) -> [u16; 3] {
        self.registers(register::POSITION)
    }

    pub(crate) fn torques_on(&self) -> [bool; 3] {
        [0, 1, 2].map(|joint| self.bus.servos[joint].is_on())
    }

    pub(crate) fn losses(&self) -> Vec<u16> {
        self.health.as_ref().unwrap().servos.iter().map(|servo| servo.missed_polls).collect()
    }

    pub(crate) fn send(&mut self, message: HostMessage) {
        self.sequence += 1;
        let frame = Frame::new(self.link_id, self.sequence, message);
        self.controller.receive_from_host(self.now, frame.encode(&mut [0; MAX_FRAME_BYTES]));
        self.collect();
    }

    /// Sends a request, runs a tick, and returns the answer.
    pub(crate) fn ask(&mut self, message: HostMessage) -> Option<ControllerMessage> {
        self.answers.clear();
        self.send(message);
        self.wait(1);
        self.answers.pop()
    }

    /// Returns why it was refused.
    pub(crate) fn arm(&mut self) -> Option<Refusal> {
        self.wait(200);
        self.stay(520);
        let Welcome { joint_count, limits_hash, calibration_hash, schema_hash, .. } = self.hello();
        let expected_changes = self.controller.status().changes;
        let activation =
            Activation { expected_changes, expiry_ms: 100, schema_hash, joint_count, limits_hash, calibration_hash };
        self.ask(HostMessage::Arm(activation)).map(refusal)
    }

    pub(crate) fn stay(&mut self, ms: u32) {
        let targets: Vec<_> = self.telemetry.as_ref().unwrap().joints.iter().map(|joint| joint.target).collect();
        self.stream(&targets, ms);
    }

    /// Runs for `ms`, with a setpoint every 20 ms.
    pub(crate) fn stream(&mut self, goals: &[i32], ms: u32) {
        for elapsed in 0..ms {
            if elapsed % 20 == 0 {
                let targets = goals.iter().map(|&value| JointTarget { mode: ControlMode::Position, value }).collect();
                self.send(HostMessage::Setpoint(Setpoint { basis: self.now, targets }));
            }
            self.wait(1);
        }
    }

    pub(crate) fn wait(&mut self, ms: u32) {
        for _ in 0..ms {
            self.now.0 += 1_000;
            self.controller.receive_from_bus(self.now, &self.bus.arrived(self.now.0));
            self.controller.tick(self.now, self.stop_button);
            while let Some(packet) = self.controller.next_bus_packet(self.now, &mut [0; MAX_PACKET_BYTES]) {
                self.bus.send(self.now.0, packet);
            }
            self.collect();
        }
    }

    fn collect(&mut self) {
        while let Some(bytes) = self.controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
            let mut decoder = Decoder::default();
            let frame: Frame<ControllerMessage> = bytes.iter().find_map(|&byte| decoder.push(byte)).unwrap().unwrap();
            self.link_id = frame.link_id;
            match frame.message {
                ControllerMessage::Welcome(welcome) => self.welcome = Some(welcome),
                ControllerMessage::Telemetry(telemetry) => self.telemetry = Some(telemetry),
                ControllerMessage::Health(health) => self.health = Some(health),
                answer => self.answers.push(answer),
            }
        }
    }
}

pub(crate) fn refusal(answer: ControllerMessage) -> Refusal {
    match answer {
        ControllerMessage::Refusal(refusal) => refusal,
        other => panic!("{other:?} is not a refusal"),
    }
}
