//! The board, the servo bus and the physics, wired together. It reads no clock.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use saccade_contract::Robot;
use saccade_sim::{SceneState, Task, World};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use crate::audit::Audit;
use crate::camera_fault::CameraFaults;
use crate::episode::Episode;
use crate::fault::{Ailment, Kind};
use crate::firmware::{self, Board, Wires};
use crate::noise::{FramedLine, Noise, SlowLine};
use crate::person::Hand;
use crate::preset::SUPPLY_VOLTS;
use crate::servo::{Effort, Servo, Surroundings};
use crate::servo_bus::ServoBus;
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

/// Packets that the twin lost or damaged on purpose, and whether any did harm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Damage {
    /// Frames from the host to the board.
    pub to_controller: u64,
    /// Frames from the board to the host.
    pub from_controller: u64,
    /// Packets to the servos.
    pub servo_requests: u64,
    /// Packets from the servos.
    pub servo_replies: u64,
    /// Damaged requests that a servo obeyed, and goals in a powered servo that no setpoint accounts for.
    pub wrong_commands: u64,
}

/// The lasting faults that are not a servo's own.
#[derive(Default)]
struct Troubles {
    cable_pulled: bool,
    link_delay: Duration,
    cameras: CameraFaults,
    volts: Option<f64>,
}

/// What the cameras photograph, and what ails them.
pub(crate) struct Exposure {
    pub(crate) moment: SceneState,
    pub(crate) faults: CameraFaults,
    /// What the person is doing, and for how long they have been.
    pub(crate) person: (Operator, Duration),
}

pub(crate) struct Rig {
    pub(crate) world: World,
    episode: Episode,
    time: Duration,
    firmware: Firmware,
    board: Option<Box<dyn Board>>,
    wires: Wires,
    /// From the host, and to it.
    link: [FramedLine; 2],
    cable: [SlowLine; 2],
    bus: ServoBus,
    noise: Noise,
    /// What the servos have decided, on its way to the motors.
    in_transit: VecDeque<Vec<Effort>>,

    waiting_faults: Vec<Fault>,
    troubles: Troubles,
    first_powered: Option<Duration>,
    audit: Audit,
    /// Each servo's goal, while it is powered.
    goals: Vec<Option<f64>>,
    unaccounted_goals: u64,
    /// Whether a setpoint's angle is the true one, so that goals can be held against it.
    knows_zeros: bool,
    /// What they are doing, and since when.
    person: (Operator, Duration),
    hand: Hand,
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
        let mut rig = Self {
            person: (Operator::Idle, Duration::ZERO),
            hand: Hand::new(
                actual.joints.iter().enumerate().map(|(at, joint)| (joint.range, world.angle(at))).collect(),
            ),
            knows_zeros: options.miscalibration.is_none() && options.robot.is_none(),
            world,
            episode: Episode::default(),
            time: Duration::ZERO,
            firmware: options.firmware.clone(),
            board: None,
            wires: Wires::default(),
            link: Default::default(),
            cable: Default::default(),
            bus: ServoBus::new(assembly::servos(robot, actual, &resting, options), options.bus_echo),
            noise: Noise::new(options.seed),
            in_transit: vec![vec![Effort::default(); joints]; delay_ticks].into(),
            waiting_faults: Vec::new(),
            troubles: Troubles::default(),
            first_powered: None,
            audit: Audit::default(),
            goals: vec![None; joints],
            unaccounted_goals: 0,
        };
        options.faults.iter().try_for_each(|fault| rig.inject(fault.clone()))?;
        let has = |kind: Kind| options.faults.iter().any(|fault| fault.kind == kind);
        if has(Kind::WrongJointCount) {
            provision.joints.pop();
        }
        rig.board = firmware::start(&options.firmware, (!has(Kind::Unprovisioned)).then_some(&provision))?;
        if has(Kind::WrongFirmware) {
            rig.board = rig.board.map(firmware::of_next_version);
        }
        Ok(rig)
    }

    /// Queues a fault, or says why this twin cannot have it.
    pub(crate) fn inject(&mut self, fault: Fault) -> Result<(), InputError> {
        let is_built_in = matches!(fault.kind, Kind::Unprovisioned | Kind::WrongJointCount | Kind::WrongFirmware);
        let (cause, remedy) = match fault.kind {
            Kind::Servo(id, _) | Kind::Mishap(id, _) if self.bus.servos.iter().all(|servo| servo.id() != id) => {
                ("there is no such servo", format!("use an id from 1 to {}", self.bus.servos.len()))
            }
            kind if (is_built_in || kind == Kind::ControllerReset) && self.firmware == Firmware::None => {
                ("this twin has no board", "use --firmware native or qemu".to_owned())
            }
            Kind::StopButton if self.firmware != Firmware::Native => {
                ("only the native firmware has a button", "use --firmware native".to_owned())
            }
            _ if is_built_in && (self.board.is_some() || fault.after_arming.is_some()) => {
                ("a board can only start that way", "give it to --fault, with no time".to_owned())
            }
            _ => {
                self.waiting_faults.push(fault);
                return Ok(());
            }
        };
        Err(InputError::new(format!("the fault `{fault}`"), cause, remedy))
    }

    pub(crate) fn clear_faults(&mut self) {
        self.waiting_faults.clear();
        (self.troubles, self.noise.share, self.wires.stop_button) = (Troubles::default(), 0.0, false);
        self.bus.servos.iter_mut().for_each(|servo| servo.ailment = None);
    }

    /// Takes bytes from the host, advances one [`TICK`], and appends the answer to `to_host`.
    pub(crate) fn tick(&mut self, from_host: &[u8], to_host: &mut Vec<u8>) -> Result<()> {
        self.time += TICK;
        self.start_due_faults()?;
        self.move_arm()?;
        self.episode.follow(&mut self.world, self.time);
        let Troubles { cable_pulled, link_delay, .. } = self.troubles;
        let (now, mut answer) = (self.time, Vec::new());
        let arrived = self.cable[0].pass(if cable_pulled { &[] } else { from_host }, now + link_delay, now);
        self.talk(&arrived, &mut answer)?;
        to_host.extend(self.cable[1].pass(if cable_pulled { &[] } else { &answer }, now + link_delay, now));
        self.check_goals();
        Ok(())
    }

    /// None while the cameras are frozen.
    pub(crate) fn exposure(&self) -> Option<Exposure> {
        let faults = self.troubles.cameras;
        let person = (self.person.0, self.time - self.person.1);
        (!faults.is_frozen).then(|| Exposure { moment: self.world.scene_state(), faults, person })
    }

    pub(crate) fn begin_episode(&mut self) {
        self.episode = Episode::Running { last_step: self.time };
    }

    pub(crate) fn set_operator(&mut self, person: Operator) {
        self.person = (person, self.time);
        self.hand.begin(person, &self.world);
    }

    /// In the order of the robot's joints.
    pub(crate) fn servos(&mut self) -> &mut [Servo] {
        &mut self.bus.servos
    }

    pub(crate) fn truth(&mut self) -> GroundTruth {
        let ServoBus { servos, damaged_requests, damaged_replies, misread_requests, .. } = &self.bus;
        GroundTruth {
            seconds: self.time.as_secs_f64(),
            angles: (0..servos.len()).map(|joint| self.world.angle(joint)).collect(),
            powered: servos.iter().map(Servo::is_on).collect(),
            firmware: self.audit.status.map(|status| format!("{:?}", status.state).to_lowercase()),
            damage: Damage {
                to_controller: self.link[0].suffered,
                from_controller: self.link[1].suffered,
                servo_requests: *damaged_requests,
                servo_replies: *damaged_replies,
                wrong_commands: misread_requests + self.unaccounted_goals,
            },
            success: self.episode.success(&mut self.world),
            terminated: matches!(self.episode, Episode::Terminated { .. }),
        }
    }

    fn start_due_faults(&mut self) -> Result<()> {
        let armed_for = self.first_powered.map(|since| self.time - since);
        let is_due = |fault: &mut Fault| fault.after_arming.is_none() || armed_for >= fault.after_arming;
        for Fault { kind, .. } in self.waiting_faults.extract_if(.., is_due) {
            match kind {
                Kind::Loss(share) => self.noise.share = share,
                Kind::CablePulled => self.troubles.cable_pulled = true,
                Kind::Camera(fault) => self.troubles.cameras.add(fault),
                Kind::ControllerReset => self.board.iter_mut().try_for_each(|board| board.reset(self.time))?,
                Kind::StopButton => self.wires.stop_button = true,
                Kind::Voltage(volts) => self.troubles.volts = Some(volts),
                Kind::Servo(id, ailment) => {
                    let ailing = self.bus.servos.iter_mut().filter(|servo| servo.id() == id);
                    ailing.for_each(|servo| servo.ailment = Some(ailment));
                }
                Kind::Mishap(id, mishap) => {
                    self.bus.servos.iter_mut().filter(|servo| servo.id() == id).for_each(|servo| servo.suffer(mishap))
                }
                Kind::SlowLink(delay) => self.troubles.link_delay = delay,
                Kind::Unprovisioned | Kind::WrongJointCount | Kind::WrongFirmware => {}
            }
        }
        Ok(())
    }

    fn move_arm(&mut self) -> Result<()> {
        let (world, volts) = (&mut self.world, self.troubles.volts.unwrap_or(SUPPLY_VOLTS));
        let decide = |(joint, servo): (usize, &mut Servo)| {
            let (angle, speed, load) = (world.angle(joint), world.speed(joint), world.load(joint));
            servo.step(&Surroundings { angle, speed, load, volts }, TICK.as_secs_f64())
        };
        self.in_transit.push_back(self.bus.servos.iter_mut().enumerate().map(decide).collect());
        for (joint, effort) in self.in_transit.pop_front().into_iter().flatten().enumerate() {
            world.drive(joint, effort.goal, effort.gain, effort.torque);
        }
        // A hand does not fight powered servos.
        let (is_limp, doing) = (!self.bus.servos.iter().any(Servo::is_on), (self.person.0, self.time - self.person.1));
        let is_held = is_limp && self.hand.guide(doing, TICK.as_secs_f64(), &mut self.world);
        let jammed = self.bus.servos.iter().enumerate().filter(|(_, servo)| servo.ailment == Some(Ailment::Jammed));
        let jammed: Vec<_> = jammed.map(|(joint, _)| (joint, self.world.angle(joint))).collect();
        ensure!(is_held || self.world.step(), "the simulation diverged; check the scene's masses, gains and contacts");
        jammed.into_iter().for_each(|(joint, angle)| self.world.set_angle(joint, angle));
        Ok(())
    }

    fn talk(&mut self, from_host: &[u8], to_host: &mut Vec<u8>) -> Result<()> {
        let Self { wires, link: [uplink, downlink], bus, noise, audit, .. } = self;
        let Some(board) = &mut self.board else {
            bus.carry(from_host, noise, to_host);
            return Ok(());
        };
        audit.hear_host(self.time, from_host);
        uplink.carry(from_host, noise, &mut wires.from_host);
        board.tick(self.time, wires)?;
        wires.from_host.clear();
        wires.from_bus.clear();
        bus.carry(&wires.to_bus, noise, &mut wires.from_bus);
        audit.hear_firmware(&wires.to_host);
        downlink.carry(&wires.to_host, noise, to_host);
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
            let is_audited = self.board.is_some() && self.knows_zeros;
            if is_audited && !self.audit.accounts_for(joint, goal, last_goal, self.world.angle(joint)) {
                self.unaccounted_goals += 1;
            }
        }
    }
}
