//! The board, the servo bus and the physics, wired together. It reads no clock.

mod monitor;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use saccade_contract::Robot;
use saccade_protocol::Decoder;
use saccade_sim::{Task, World};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::monitor::LinkMonitor;
use crate::board::{self, Board, Wires};
use crate::fault::{ImageFault, Kind, ServoFault};
use crate::line::{Damage, Line, PacketLoss};
use crate::operator::Hand;
use crate::servo::{SUPPLY_VOLTS, Servo, ServoBus, ServoInputs, ServoOutput};
use crate::{Fault, Firmware, Operator, Options, assembly};

/// The firmware's tick, and the physics step.
pub(crate) const TICK: Duration = Duration::from_millis(1);

/// What is really the case in the twin, which the robot program cannot know.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroundTruth {
    /// Simulated time since the twin started.
    pub seconds: f64,
    /// Each joint's angle.
    pub angles: Vec<f64>,
    /// Whether each servo's torque is on.
    pub powered: Vec<bool>,
    /// The state in the firmware's newest telemetry, such as `hold`. None before any, and with no board.
    pub firmware: Option<String>,
    /// Whether the task's success test holds, if it has one. Once an episode has terminated, whether it held then.
    pub success: Option<bool>,
    /// Whether the task's `terminate` has ended the episode.
    pub terminated: bool,
    /// What lossy lines have done so far.
    pub damage: Damage,
}

/// The lasting faults that are not a servo's own.
#[derive(Clone, Copy, Default)]
pub(crate) struct ActiveFaults {
    cable_pulled: bool,
    link_delay: Duration,
    volts: Option<f64>,
    pub(crate) frozen_camera: bool,
    pub(crate) frame_period: Option<Duration>,
    pub(crate) image: Option<ImageFault>,
    pub(crate) camera_move: [f64; 2],
    pub(crate) camera_delay: Duration,
    pub(crate) light: Option<f64>,
    gain: Option<f64>,
    command_delay: Duration,
}

impl ActiveFaults {
    /// Does nothing for a fault of any other part.
    pub(crate) fn start_in_camera(&mut self, kind: Kind) {
        match kind {
            Kind::FrozenCamera => self.frozen_camera = true,
            Kind::SlowCamera(period) => self.frame_period = Some(period),
            Kind::Image(fault) => self.image = Some(fault),
            Kind::MovedCamera(metres, radians) => self.camera_move = [metres, radians],
            Kind::CameraDelay(delay) => self.camera_delay = delay,
            Kind::DimLight(share) => self.light = Some(share),
            _ => {}
        }
    }
}

/// All of the twin but its cameras and its port.
pub struct Rig {
    pub(crate) world: World,
    /// The episode's last control step, while one runs.
    last_step: Option<Duration>,
    /// Once the task's `terminate` has ended the episode, what its success test gave then.
    final_success: Option<Option<bool>>,
    time: Duration,
    firmware: Firmware,
    board: Option<Box<dyn Board>>,
    /// For a board that is to claim the next protocol version.
    next_version: Option<Decoder>,
    wires: Wires,
    /// From the host, and to it.
    link: [Line; 2],
    pub(crate) bus: ServoBus,
    loss: PacketLoss,
    /// The command delay, between the servos' control loops and their motors.
    in_transit: VecDeque<Vec<ServoOutput>>,
    /// Its length with no fault.
    delay_ticks: usize,

    pending_faults: Vec<Fault>,
    pub(crate) active: ActiveFaults,
    first_powered: Option<Duration>,
    monitor: LinkMonitor,
    /// Each servo's goal, while it is powered.
    goals: Vec<Option<f64>>,
    /// Whether a setpoint's angle is the true one, so that goals can be held against it.
    knows_zeros: bool,
    pub(crate) hand: Hand,
}

impl Rig {
    /// `robot` is what its owner believes.
    pub(crate) fn new(task: Arc<Task>, robot: &Robot, actual: &Robot, options: &Options) -> Result<Self> {
        let mut provision = robot.provision().map_err(|cause| {
            InputError::new(task.name(), format!("the twin cannot be built: {cause}"), "correct the scene's joints")
        })?;
        let mut world = World::new(task, TICK.as_secs_f64());
        let resting: Vec<f64> = (0..actual.joints.len()).map(|joint| world.angle(joint)).collect();
        world.set_backlash(options.backlash);
        world.place_objects(options.seed);
        let delay = actual.link.command_delay.map_or(options.command_delay, Duration::from_secs_f64);
        let (joints, delay_ticks) = (robot.joints.len(), delay.div_duration_f64(TICK).round() as usize);
        let has = |kind: Kind| options.faults.iter().any(|fault| fault.kind == kind);
        let mut rig = Self {
            hand: Hand::new(actual, &world),
            knows_zeros: options.miscalibration.is_none()
                && options.robot.is_none()
                && !options.faults.iter().any(|it| matches!(it.kind, Kind::ZeroOff(..))),
            world,
            last_step: None,
            final_success: None,
            time: Duration::ZERO,
            firmware: options.firmware.clone(),
            board: None,
            next_version: has(Kind::WrongFirmware).then(Decoder::default),
            wires: Wires::default(),
            link: Default::default(),
            bus: ServoBus::new(assembly::servos(robot, actual, &resting, options), options.bus_echo),
            loss: PacketLoss::new(options.seed),
            in_transit: vec![vec![ServoOutput::default(); joints]; delay_ticks].into(),
            delay_ticks,
            pending_faults: Vec::new(),
            active: ActiveFaults::default(),
            first_powered: None,
            monitor: LinkMonitor::default(),
            goals: vec![None; joints],
        };
        options.faults.iter().try_for_each(|fault| rig.inject(fault.clone()))?;
        if has(Kind::WrongJointCount) {
            provision.joints.pop();
        }
        rig.board = board::start(&options.firmware, (!has(Kind::Unprovisioned)).then_some(&provision))?;
        Ok(rig)
    }

    /// Queues a fault, or says why this twin cannot have it.
    pub fn inject(&mut self, fault: Fault) -> Result<(), InputError> {
        let is_built_in = matches!(fault.kind, Kind::Unprovisioned | Kind::WrongJointCount | Kind::WrongFirmware);
        let (cause, remedy) = match fault.kind {
            Kind::Legs(_) => ("only a Go2 can have it", "choose another fault".to_owned()),
            Kind::Servo(id, _) | Kind::ZeroOff(id, _) if self.bus.servos.iter().all(|servo| servo.id() != id) => {
                ("there is no such servo", format!("use an id from 1 to {}", self.bus.servos.len()))
            }
            kind if (is_built_in || kind == Kind::ControllerReset) && self.firmware == Firmware::None => {
                ("this twin has no board", "use --firmware native or qemu".to_owned())
            }
            Kind::StopButton if self.firmware != Firmware::Native => {
                ("only the native firmware has a button", "use --firmware native".to_owned())
            }
            Kind::ZeroOff(..) | Kind::ObjectColour(_) if !self.time.is_zero() || fault.after_arming.is_some() => {
                ("a twin can only start that way", "give it to --fault, with no time".to_owned())
            }
            _ if is_built_in && (self.board.is_some() || fault.after_arming.is_some()) => {
                ("a board can only start that way", "give it to --fault, with no time".to_owned())
            }
            _ => {
                self.pending_faults.push(fault);
                return Ok(());
            }
        };
        Err(InputError::new(format!("the fault `{fault}`"), cause, remedy))
    }

    /// Takes every fault away. What the firmware has latched stays latched.
    pub fn clear_faults(&mut self) {
        self.pending_faults.clear();
        (self.active, self.loss.rate, self.wires.stop_button) = (ActiveFaults::default(), 0.0, false);
        self.bus.servos.iter_mut().for_each(|servo| servo.fault = None);
    }

    /// Takes bytes from the host, advances one [`TICK`], and appends the answer to `to_host`.
    pub(crate) fn tick(&mut self, from_host: &[u8], to_host: &mut Vec<u8>) -> Result<()> {
        self.time += TICK;
        self.start_due_faults()?;
        self.move_arm()?;
        self.check_termination();
        let ActiveFaults { cable_pulled, link_delay, .. } = self.active;
        let (now, mut answer) = (self.time, Vec::new());
        let arrived = self.link[0].delay(if cable_pulled { &[] } else { from_host }, now + link_delay, now);
        self.exchange(&arrived, &mut answer)?;
        to_host.extend(self.link[1].delay(if cable_pulled { &[] } else { &answer }, now + link_delay, now));
        self.check_goals();
        Ok(())
    }

    /// Applies the task's `terminate` at each control period from now on. See [`GroundTruth::terminated`].
    pub fn begin_episode(&mut self) {
        (self.last_step, self.final_success) = (Some(self.time), None);
    }

    /// Says what the simulated operator does from now on.
    pub fn set_operator(&mut self, operator: Operator) {
        self.hand.begin(operator, &self.world);
    }

    /// Places the task's objects anew. The robot is not touched.
    pub fn place_objects(&mut self, seed: u64) {
        self.world.place_objects(seed);
    }

    /// Switches the servos' supply off and on.
    pub fn power_cycle(&mut self) {
        self.bus.servos.iter_mut().for_each(Servo::power_up);
    }

    /// What is really the case now.
    pub fn truth(&mut self) -> GroundTruth {
        GroundTruth {
            seconds: self.time.as_secs_f64(),
            angles: (0..self.bus.servos.len()).map(|joint| self.world.angle(joint)).collect(),
            powered: self.bus.servos.iter().map(Servo::is_on).collect(),
            firmware: self.monitor.status.map(|status| format!("{:?}", status.state).to_lowercase()),
            damage: self.loss.damage,
            success: self.final_success.unwrap_or_else(|| self.world.success()),
            terminated: self.final_success.is_some(),
        }
    }

    fn start_due_faults(&mut self) -> Result<()> {
        let armed_for = self.first_powered.map(|since| self.time - since);
        let is_due = |fault: &mut Fault| fault.after_arming.is_none() || armed_for >= fault.after_arming;
        for Fault { kind, .. } in self.pending_faults.extract_if(.., is_due) {
            match kind {
                Kind::Loss(rate) => self.loss.rate = rate,
                Kind::CablePulled => self.active.cable_pulled = true,
                Kind::ControllerReset => self.board.iter_mut().try_for_each(|board| board.reset(self.time))?,
                Kind::StopButton => self.wires.stop_button = true,
                Kind::Voltage(volts) => self.active.volts = Some(volts),
                Kind::Servo(id, fault) => {
                    self.bus.servos.iter_mut().filter(|servo| servo.id() == id).for_each(|servo| servo.inject(fault));
                }
                Kind::SlowLink(delay) => self.active.link_delay = delay,
                Kind::SoftServos(share) => self.active.gain = Some(share),
                Kind::CommandDelay(delay) => self.active.command_delay = delay,
                other => self.active.start_in_camera(other),
            }
        }
        Ok(())
    }

    fn move_arm(&mut self) -> Result<()> {
        let (world, volts) = (&mut self.world, self.active.volts.unwrap_or(SUPPLY_VOLTS));
        let decide = |(joint, servo): (usize, &mut Servo)| {
            let (angle, speed, load) = (world.angle(joint), world.speed(joint), world.load(joint));
            servo.step(&ServoInputs { angle, speed, load, volts }, TICK.as_secs_f64())
        };
        self.in_transit.push_back(self.bus.servos.iter_mut().enumerate().map(decide).collect());
        let delay_ticks = self.delay_ticks + self.active.command_delay.div_duration_f64(TICK) as usize;
        self.in_transit.drain(..self.in_transit.len().saturating_sub(delay_ticks + 1));
        for (joint, output) in self.in_transit[0].iter().enumerate() {
            world.drive(joint, output.goal, output.gain * self.active.gain.unwrap_or(1.0), output.torque);
        }
        // A hand does not fight powered servos.
        self.hand.elapsed += TICK;
        let is_held = !self.bus.servos.iter().any(Servo::is_on) && self.hand.guide(TICK.as_secs_f64(), &mut self.world);
        let jammed = self.bus.servos.iter().enumerate().filter(|(_, servo)| servo.fault == Some(ServoFault::Jammed));
        let jammed: Vec<_> = jammed.map(|(joint, _)| (joint, self.world.angle(joint))).collect();
        ensure!(is_held || self.world.step(), "the simulation diverged; check the scene's masses, gains and contacts");
        jammed.into_iter().for_each(|(joint, angle)| self.world.set_angle(joint, angle));
        Ok(())
    }

    /// Ends the episode as training does. The robot program knows nothing of that, so the arm keeps moving.
    fn check_termination(&mut self) {
        let next_step = self.last_step.map(|last| last + self.world.control_period());
        if next_step.is_some_and(|due| self.time >= due) {
            self.final_success = self.world.is_terminal().then(|| self.world.success());
            self.last_step = next_step.filter(|_| self.final_success.is_none());
        }
    }

    fn exchange(&mut self, from_host: &[u8], to_host: &mut Vec<u8>) -> Result<()> {
        let Self { wires, link: [uplink, downlink], bus, loss, monitor, .. } = self;
        let Some(board) = &mut self.board else {
            bus.transfer(from_host, loss, to_host);
            return Ok(());
        };
        monitor.watch_host(self.time, from_host);
        loss.damage.to_controller += uplink.transfer(from_host, loss, &mut wires.from_host);
        board.tick(self.time, wires)?;
        self.next_version.iter_mut().for_each(|decoder| board::claim_next_version(decoder, &mut wires.to_host));
        wires.from_host.clear();
        wires.from_bus.clear();
        bus.transfer(&wires.to_bus, loss, &mut wires.from_bus);
        monitor.watch_firmware(&wires.to_host);
        loss.damage.from_controller += downlink.transfer(&wires.to_host, loss, to_host);
        wires.to_bus.clear();
        wires.to_host.clear();
        Ok(())
    }

    /// With no board there are no setpoints to be seen, so nothing to hold the goals against.
    fn check_goals(&mut self) {
        for (joint, (servo, known)) in self.bus.servos.iter().zip(&mut self.goals).enumerate() {
            let last_goal = std::mem::replace(known, servo.is_on().then(|| servo.goal()));
            let Some(goal) = known.filter(|_| *known != last_goal) else { continue };
            self.first_powered.get_or_insert(self.time);
            let is_monitored = self.board.is_some() && self.knows_zeros;
            if is_monitored && !self.monitor.explains(joint, goal, last_goal, self.world.angle(joint)) {
                self.loss.damage.wrong_commands += 1;
            }
        }
    }
}
