//! A Go2's body, motors, sensors, own controller and remote, wired together. It reads no clock.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glam::{DQuat, EulerRot};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::{Contract, Pose};
use saccade_sim::{LeggedWorld, Task};
use saccade_support::InputError;
use saccade_unitree::{LowCmd, LowState, MOTORS, MotorState, Request, Response, Service};
use serde::{Deserialize, Serialize};

use super::motors::Motors;
use super::operator::Operator;
use super::sport::{LYING, STANDING, SportMode};
use crate::fault::{ImageFault, Kind, LegFault, ServoFault};
use crate::rig::{ActiveFaults, TICK};
use crate::{Fault, Options};

/// In kilograms: a computer and a camera on its back.
const PAYLOAD: f64 = 1.5;
const FLOOR_FRICTION: f64 = 0.8;
/// The base's height when it stands by its own controller, when it is put down, and below which it is lying.
const HEIGHTS: [f64; 3] = [0.35, 0.11, 0.16];
/// It has fallen beyond this tilt, in radians, or if its body bears this many newtons while a policy drives it.
const FALLEN: [f64; 2] = [1.0, 30.0];
/// Uniform noise on a joint's angle and speed, and on the gyroscope.
const NOISE: [f32; 3] = [0.002, 0.1, 0.03];
/// L2 + B.
const STOP_KEYS: u16 = 0x0220;

/// What is really the case in the twin, which the robot program cannot know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Go2Truth {
    /// Simulated time since the twin started.
    pub seconds: f64,
    /// Each joint's angle.
    pub angles: Vec<f64>,
    /// The base's.
    pub position: [f64; 3],
    /// From upright, in radians.
    pub tilt: f64,
    /// Whether the robot's own controller has the motors.
    pub sport_mode: bool,
    /// Whether the motors only damp.
    pub damping: bool,
    /// From the start of the last fault, or from the `mark` command, until they did so.
    pub damping_after_ms: Option<f64>,
    /// Commands that have come, and those of them with a wrong header or CRC, which were ignored.
    pub commands: [u64; 2],
    /// The mean difference between the base's velocity and the remote's command in the last episode, in m/s.
    pub speed_error: Option<f64>,
    /// Whether in that episode it kept to the speed, or crossed the stairs, with no fall, and is now lying down.
    pub success: Option<bool>,
    /// Whether it has fallen since it was put down.
    pub terminated: bool,
}

#[derive(Default)]
struct Faults {
    loss: f64,
    cable_pulled: bool,
    frozen_tick: Option<u32>,
    hot_motor: Option<usize>,
    battery: Option<f64>,
    lost_remote: bool,
    keys: u16,
    other_writer: bool,
}

/// All of the Go2's twin but its camera and its network.
pub struct Go2Rig {
    pub(super) world: LeggedWorld,
    pub(super) camera: ActiveFaults,
    motors: Motors,
    sport: SportMode,
    operator: Operator,
    truth: Go2Truth,
    time: Duration,
    /// The episode's seed, and whether it runs.
    episode: (u64, bool),
    pending_faults: Vec<Fault>,
    faults: Faults,
    first_command: Option<Duration>,
    marked: Option<Duration>,
    rng: Pcg32,
}

impl Go2Rig {
    pub(super) fn new(task: Arc<Task>, contract: &Contract, options: &Options) -> Result<Self> {
        let world = LeggedWorld::new(task, TICK.as_secs_f64(), PAYLOAD).context("the Go2 has no free joint")?;
        let (camera, motors, sport, truth, time, episode, pending_faults, faults, first_command, marked) =
            Default::default();
        let (operator, rng) = (Operator::new(contract, world.course_end()), Pcg32::seed_from_u64(options.seed));
        let mut rig = Self {
            world,
            camera,
            motors,
            sport,
            operator,
            truth,
            time,
            episode,
            pending_faults,
            faults,
            first_command,
            marked,
            rng,
        };
        rig.place(options.seed);
        options.faults.iter().try_for_each(|fault| rig.inject(fault.clone()))?;
        Ok(rig)
    }

    /// Queues a fault, or says why a Go2 cannot have it.
    pub fn inject(&mut self, fault: Fault) -> Result<(), InputError> {
        use Kind::*;
        let of_camera = matches!(fault.kind, FrozenCamera | SlowCamera(_) | MovedCamera(..) | CameraDelay(_));
        let of_image = matches!(fault.kind, Image(ImageFault::Uniform(_) | ImageFault::Repeated));
        let of_body =
            matches!(fault.kind, Legs(_) | Loss(_) | CablePulled | StopButton | Servo(1..=12, ServoFault::Hot));
        if !(of_camera || of_image || of_body) {
            return Err(InputError::new(
                format!("the fault `{fault}`"),
                "the Go2's twin cannot have it",
                "see docs/go2.md for those that it can",
            ));
        }
        self.pending_faults.push(fault);
        Ok(())
    }

    /// Takes every fault away.
    pub fn clear_faults(&mut self) {
        (self.pending_faults, self.faults, self.camera, self.sport.is_stuck) = Default::default();
    }

    /// Carries it back to the start, and lays out the stairs of this seed. It lies, unless its own controller runs.
    pub fn place(&mut self, seed: u64) {
        let (pose, height) = if self.sport.is_active(self.time) { (STANDING, HEIGHTS[0]) } else { (LYING, HEIGHTS[1]) };
        self.end_episode();
        self.world.place(Pose { position: [0.0, 0.0, height], ..Pose::IDENTITY }, &[pose; 4].concat());
        self.world.lay_terrain(seed, FLOOR_FRICTION);
        (self.episode.0, self.truth.terminated) = (seed, false);
    }

    /// Has the operator drive it with the remote.
    pub fn begin_episode(&mut self) {
        self.operator.begin(self.time, self.episode.0);
        self.episode.1 = true;
    }

    /// Has the operator let go.
    pub fn end_episode(&mut self) {
        self.operator.end();
        self.episode.1 = false;
    }

    /// Starts the clock of [`Go2Truth::damping_after_ms`].
    pub fn mark(&mut self) {
        (self.marked, self.truth.damping_after_ms) = (Some(self.time), None);
    }

    /// What is really the case now.
    pub fn truth(&self) -> Go2Truth {
        let (position, speed_error) = (self.world.base().position, self.operator.speed_error());
        let is_lying = position[2] < HEIGHTS[2];
        Go2Truth {
            seconds: self.time.as_secs_f64(),
            angles: (0..MOTORS).map(|joint| self.world.joint(joint)[0]).collect(),
            position,
            sport_mode: self.sport.is_active(self.time),
            damping: self.motors.are_damping(),
            speed_error,
            success: Some(self.operator.is_satisfied() && !self.truth.terminated && is_lying),
            ..self.truth.clone()
        }
    }

    pub(super) fn has_rival(&self) -> bool {
        self.faults.other_writer
    }

    pub(super) fn receive(&mut self, command: &LowCmd) {
        if self.is_lost() {
            return;
        }
        let is_valid = (command.head, command.level_flag, command.crc) == ([0xfe, 0xef], 0xff, command.checksum());
        self.truth.commands = [self.truth.commands[0] + 1, self.truth.commands[1] + u64::from(!is_valid)];
        self.first_command.get_or_insert(self.time);
        if is_valid && !self.sport.is_active(self.time) {
            self.motors.send(self.time, std::array::from_fn(|motor| command.motor_cmd[motor]));
        }
    }

    pub(super) fn serve(&mut self, service: Service, request: &Request) -> Option<Response> {
        (!self.is_lost()).then(|| self.sport.serve(self.time, service, request))?
    }

    /// Advances one [`TICK`]. Every other one gives a state.
    pub(super) fn tick(&mut self) -> Result<Option<LowState>> {
        self.time += TICK;
        self.start_due_faults();
        if self.sport.is_active(self.time) {
            self.motors.command = self.sport.command(self.time);
        }
        let torques = self.motors.step(self.time, |joint| self.world.joint(joint));
        ensure!(self.world.step(&torques), "the simulation diverged");

        let base = self.world.base();
        self.operator.watch(self.time, &base, self.world.twist()[0]);
        self.truth.tilt = Pose { position: [0.0; 3], ..base }.apply([0.0, 0.0, 1.0])[2].clamp(-1.0, 1.0).acos();
        self.truth.terminated |=
            self.truth.tilt > FALLEN[0] || (self.episode.1 && self.world.contact_force(None) > FALLEN[1]);
        if let Some(then) = self.marked.take_if(|_| self.motors.are_damping()) {
            self.truth.damping_after_ms = Some((self.time - then).as_secs_f64() * 1e3);
        }
        let is_due = self.time.as_millis().is_multiple_of(2) && !self.is_lost();
        Ok(is_due.then(|| self.state()))
    }

    fn is_lost(&mut self) -> bool {
        self.faults.cable_pulled || self.rng.random_bool(self.faults.loss)
    }

    fn start_due_faults(&mut self) {
        let armed_for = self.first_command.map(|since| self.time - since);
        let is_due = |fault: &mut Fault| fault.after_arming.is_none() || armed_for >= fault.after_arming;
        for Fault { kind, .. } in Vec::from_iter(self.pending_faults.extract_if(.., is_due)) {
            self.mark();
            match kind {
                Kind::Loss(rate) => self.faults.loss = rate,
                Kind::CablePulled => self.faults.cable_pulled = true,
                Kind::StopButton => self.faults.keys = STOP_KEYS,
                Kind::Servo(id, _) => self.faults.hot_motor = Some(usize::from(id) - 1),
                Kind::Legs(LegFault::Push(speed)) => self.world.push([0.0, speed, 0.0], [0.0; 3]),
                Kind::Legs(LegFault::Tipped) => self.tip_over(),
                Kind::Legs(LegFault::StaleState) => self.faults.frozen_tick = Some(self.time.as_millis() as u32),
                Kind::Legs(LegFault::Battery(percent)) => self.faults.battery = Some(percent),
                Kind::Legs(LegFault::LostRemote) => self.faults.lost_remote = true,
                Kind::Legs(LegFault::OtherWriter) => self.faults.other_writer = true,
                Kind::Legs(LegFault::StuckSportMode) => self.sport.is_stuck = true,
                of_camera => self.camera.start_in_camera(of_camera),
            }
        }
    }

    fn tip_over(&mut self) {
        let angles: Vec<f64> = (0..MOTORS).map(|joint| self.world.joint(joint)[0]).collect();
        self.world.place(self.world.base().displaced([0.0, 0.0, 0.1], [1.3, 0.0, 0.0]), &angles);
    }

    fn state(&mut self) -> LowState {
        let Self { world, motors, faults, rng, operator, time, .. } = self;
        let mut state = LowState { head: [0xfe, 0xef], ..LowState::default() };
        let mut noisy = |value: f64, kind: usize| value as f32 + rng.random_range(-NOISE[kind]..NOISE[kind]);
        for (index, motor) in state.motor_state.iter_mut().take(MOTORS).enumerate() {
            let ([angle, speed], temperature) =
                (world.joint(index), if faults.hot_motor == Some(index) { 90 } else { 35 });
            let (q, dq, tau_est) = (noisy(angle, 0), noisy(speed, 1), motors.torque[index] as f32);
            *motor =
                MotorState { mode: motors.command[index].mode, q, dq, tau_est, temperature, ..MotorState::default() };
        }
        let (orientation @ [w, x, y, z], imu) = (world.base().orientation, &mut state.imu_state);
        let (yaw, pitch, roll) = DQuat::from_xyzw(x, y, z, w).to_euler(EulerRot::ZYX);
        (imu.quaternion, imu.rpy) = (orientation.map(|part| part as f32), [roll, pitch, yaw].map(|angle| angle as f32));
        imu.gyroscope = world.twist()[1].map(|rate| noisy(rate, 2));
        state.foot_force = [2, 5, 8, 11].map(|calf| world.contact_force(Some(calf)) as i16);
        (state.bms_state.soc, state.power_v) = (faults.battery.unwrap_or(80.0) as u8, 29.5);
        state.tick = faults.frozen_tick.unwrap_or(time.as_millis() as u32);
        if !faults.lost_remote {
            let (remote, [left_y, right_x]) = (state.wireless_remote.as_flattened_mut(), operator.sticks());
            remote[..4].copy_from_slice(&[[0x55, 0x51], faults.keys.to_le_bytes()].concat());
            remote[8..12].copy_from_slice(&right_x.to_le_bytes());
            remote[20..24].copy_from_slice(&left_y.to_le_bytes());
        }
        LowState { crc: state.checksum(), ..state }
    }
}
