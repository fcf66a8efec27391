//! The whole firmware but for its I/O: the supervisor, the actuators and the stored provision.

use saccade_protocol::{
    Actuator, ControllerMessage, HostMessage, MAX_FRAME_BYTES, McuTime, Provision, Reason, Servos, State, Status,
};

use crate::actuators::{Actuators, Bus, Pwm};
use crate::checks::Failure;
use crate::feetech::MAX_PACKET_BYTES;
use crate::store::Store;
use crate::{Boot, Sensed, Storage, Supervisor};

/// What a [`Controller`] runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Board {
    /// What is known of this start.
    pub boot: Boot,
    /// How many pulse outputs it has. A provision that names another is refused.
    pub pwm_channels: u8,
    /// The least time from one round on the servo bus to the next, in microseconds. Keep it within 20 ms.
    pub bus_period_us: u32,
}

impl Board {
    /// A board with no pulse outputs, which polls its bus every 5 ms.
    pub const fn new(boot: Boot) -> Self {
        Self { boot, pwm_channels: 0, bus_period_us: 5_000 }
    }
}

/// Shows that a control tick ran to its end. A board's watchdog takes one to be fed.
#[derive(Debug)]
#[non_exhaustive]
pub struct TickCompleted;

/// Everything between the host's bytes and the servos' bytes and pulses.
///
/// Times must not decrease from call to call. The [crate's documentation](crate) shows the loop around it.
#[derive(Debug)]
pub struct Controller<S> {
    supervisor: Supervisor,
    bus: Bus,
    pwm: Pwm,
    store: Store<S>,
    pwm_channels: u8,
    joint_count: u8,
    bus_baud: Option<u32>,
    /// The sequence number and length of a StoreBlock. It waits for the tick, so that stops and faults come first.
    to_store: Option<(u32, u16)>,
    answer: Option<Answer>,
}

/// What the host is owed, beyond what the supervisor knows.
#[derive(Clone, Copy, Debug)]
enum Answer {
    Staged { length: u16 },
    Stored { calibration_hash: u32 },
    Part { offset: u16 },
    Servos,
    ServoSettings,
}

impl<S: Storage> Controller<S> {
    /// A disarmed controller for the robot in `storage`. Without one it answers the host, but will not arm.
    pub fn new(board: Board, storage: S) -> Self {
        let mut controller = Self::unloaded(board, storage);
        controller.load();
        controller
    }

    /// Lends `run` what [`new`](Self::new) returns. Returning it copies it, for which a small board has no room.
    pub fn lend<T>(board: Board, storage: S, run: impl FnOnce(&mut Self) -> T) -> T {
        let controller = &mut Self::unloaded(board, storage);
        controller.load();
        run(controller)
    }

    /// The state, as telemetry reports it.
    pub fn status(&self) -> Status {
        self.supervisor.status()
    }

    /// The rate for the servo bus, once there is a provision. A tick that stores another may change it.
    pub fn bus_baud(&self) -> Option<u32> {
        self.bus_baud
    }

    /// Takes bytes from the host, split anywhere.
    pub fn receive_from_host(&mut self, now: McuTime, bytes: &[u8]) {
        self.supervisor.receive_with(now, bytes, &mut |sequence, message| {
            match *message {
                HostMessage::StageBlock(ref part) => match self.store.stage(part) {
                    Ok(length) => self.answer = Some(Answer::Staged { length }),
                    Err(failure) => return Some(Err(failure)),
                },
                HostMessage::StoreBlock(length) => self.to_store = Some((sequence, length)),
                HostMessage::ReadBlock(offset) => self.answer = Some(Answer::Part { offset }),
                HostMessage::ReadServos => self.answer = Some(Answer::Servos),
                HostMessage::ReadServoSettings => self.answer = Some(Answer::ServoSettings),
                _ => return None,
            }
            Some(Ok(()))
        });
    }

    /// Takes bytes from the servo bus, split anywhere, with or without the echo of what was sent.
    pub fn receive_from_bus(&mut self, now: McuTime, bytes: &[u8]) {
        self.bus.receive(now, bytes);
    }

    /// Runs one control step. Call it about every millisecond, after passing on the bytes that are waiting.
    ///
    /// `stop_button` is whether the button's normally closed loop is open.
    pub fn tick(&mut self, now: McuTime, stop_button: bool) -> TickCompleted {
        self.control(now, stop_button);
        if let Some((sequence, length)) = self.to_store.take() {
            match self.store_staged(now, length) {
                Ok(calibration_hash) => self.answer = Some(Answer::Stored { calibration_hash }),
                Err(failure) => self.supervisor.refuse(sequence, failure),
            }
        }
        TickCompleted
    }

    /// Writes the next frame for the host into `buffer`. Call it whenever the line has room, until it returns `None`.
    pub fn next_host_frame<'a>(&mut self, buffer: &'a mut [u8; MAX_FRAME_BYTES]) -> Option<&'a [u8]> {
        match self.answer.take() {
            Some(answer) => self.frame_answer(answer, buffer),
            None => self.supervisor.next_frame(buffer),
        }
    }

    /// Writes the next packet for the servo bus into `buffer`. Call it after each tick until it returns `None`, which
    /// is after four packets at most.
    pub fn next_bus_packet<'a>(&mut self, now: McuTime, buffer: &'a mut [u8; MAX_PACKET_BYTES]) -> Option<&'a [u8]> {
        self.bus.next_packet(now, buffer)
    }

    /// The pulse that an output must give every 20 ms, in microseconds, or `None` if it must stay low.
    pub fn pulse_us(&self, channel: u8) -> Option<u16> {
        self.pwm.pulse_us(channel)
    }

    // These five are kept out of line so that a small board's stack never holds the buffers of two at once.
    #[inline(never)]
    fn unloaded(board: Board, storage: S) -> Self {
        Self {
            supervisor: Supervisor::unprovisioned(board.boot),
            bus: Bus::new(board.bus_period_us),
            pwm: Pwm::default(),
            store: Store::new(storage),
            pwm_channels: board.pwm_channels,
            joint_count: 0,
            bus_baud: None,
            to_store: None,
            answer: None,
        }
    }

    #[inline(never)]
    fn control(&mut self, now: McuTime, stop_button: bool) {
        let mut actuators: [&mut dyn Actuators; 2] = [&mut self.bus, &mut self.pwm];
        let mut sensed = Sensed { stop_button, ..Sensed::default() };
        actuators.iter_mut().for_each(|actuators| actuators.sense(&mut sensed));
        let drive = self.supervisor.tick(now, &sensed);
        actuators.iter_mut().for_each(|actuators| actuators.command(&drive));
    }

    #[inline(never)]
    fn frame_answer<'a>(&mut self, answer: Answer, buffer: &'a mut [u8; MAX_FRAME_BYTES]) -> Option<&'a [u8]> {
        let message = match answer {
            Answer::Staged { length } => ControllerMessage::BlockStaged(length),
            Answer::Stored { calibration_hash } => ControllerMessage::BlockStored(calibration_hash),
            Answer::Part { offset } => ControllerMessage::Block(self.store.read(offset)),
            Answer::Servos => {
                let joints = (0..self.joint_count).map(|joint| self.bus.servo(joint)?.identity()).collect();
                ControllerMessage::Servos(Servos { joints })
            }
            Answer::ServoSettings => {
                let joints = (0..self.joint_count).map(|joint| self.bus.servo(joint)?.settings());
                ControllerMessage::ServoSettings(joints.collect())
            }
        };
        self.supervisor.frame(message, buffer)
    }

    #[inline(never)]
    fn load(&mut self) {
        self.supervisor.announce_start();
        if self.store.load()
            && let Ok((provision, _)) = &self.store.decode()
            && self.check_outputs(provision).is_ok()
        {
            self.adopt(provision);
        }
    }

    /// Returns the calibration hash now in force.
    #[inline(never)]
    fn store_staged(&mut self, now: McuTime, length: u16) -> Result<u32, Failure> {
        let state = self.status().state;
        if state != State::Disarmed {
            return Err(Failure::new(Reason::WrongState, u8::from(state), u8::from(State::Disarmed)));
        }
        let decoded = self.store.decode();
        let provision = self.store.check_staged(&decoded, length)?;
        self.check_outputs(provision)?;
        if self.store.commit()? {
            self.adopt(provision);
            self.supervisor.announce_provision(now);
        }
        Ok(provision.calibration_hash())
    }

    fn check_outputs(&self, provision: &Provision) -> Result<(), Failure> {
        (0..=u8::MAX).zip(&provision.joints).try_for_each(|(index, joint)| match joint.actuator {
            Actuator::Pwm(servo) if servo.channel >= self.pwm_channels => {
                Err(Failure::new(Reason::NoSuchOutput, servo.channel, self.pwm_channels).at_index(index))
            }
            _ => Ok(()),
        })
    }

    fn adopt(&mut self, provision: &Provision) {
        self.supervisor.adopt(provision);
        self.bus.provision(&provision.joints, provision.bus_baud);
        self.pwm = Pwm::new(&provision.joints);
        self.joint_count = provision.joints.len() as u8;
        self.bus_baud = Some(provision.bus_baud);
    }
}
