//! The states, checks and limits between a control loop and the motors.

use std::time::Duration;

use crate::handover::Handover;
use crate::{
    Command, Fault, Limits, LowCmd, LowState, MOTORS, Mode, Motor, MotorCmd, MotorTarget, Remote, Request, Response,
    Service, SportMode, Telemetry, Wish,
};

/// Between commands to the robot.
pub const PERIOD: Duration = Duration::from_millis(2);
/// How long a state, and a command that was made from it, stay usable.
pub const TIMEOUT: Duration = Duration::from_millis(80);
/// Of a leg's hip, thigh and calf, in N·m.
pub const MAX_TORQUE: [f32; 3] = [23.7, 23.7, 45.43];
/// No other program may have sent a command for this long before the first of ours.
const LISTENING: Duration = Duration::from_millis(200);
/// These poses and gains are unitree_rl_lab's.
const CROUCH: [f32; 3] = [0.0, 1.36, -2.65];
const STANDING_GAINS: [[f32; 2]; 3] = [[60.0, 5.0], [80.0, 4.0], [80.0, 4.0]];
const DAMPING: f32 = 3.0;
/// In seconds: to the crouch and then to the pose, and to the pose and then to the crouch.
const STANDING_UP: [f32; 2] = [1.0, 1.0];
const LYING_DOWN: [f32; 2] = [0.3, 1.5];
/// A robot is at rest below this joint speed, if its calves are folded past this angle or bear less than this torque.
const AT_REST: [f32; 3] = [0.5, -2.4, 2.0];

/// What one tick sends.
#[derive(Debug, Default)]
pub struct Output {
    /// None until the motors have been taken over.
    pub command: Option<LowCmd>,
    /// To one of the robot's services.
    pub request: Option<(Service, Request)>,
}

/// Times are on any one monotonic clock.
pub struct Supervisor {
    limits: Limits,
    handover: Handover,
    telemetry: Telemetry,
    tick: Option<u32>,
    remote_seen: Option<Duration>,
    /// When another program last sent a command, and which.
    other_writer: Option<(Duration, u128)>,
    /// When two different ones last did, one after the other.
    two_writers: Option<Duration>,
    released: Option<Duration>,
    /// When the last wish that suited the mode runs out.
    expires: Duration,
    is_arming: bool,
    /// When the mode began, and the measured pose then.
    began: (Duration, [f32; MOTORS]),
    pose: [f32; MOTORS],
    targets: [MotorTarget; MOTORS],
}

impl Supervisor {
    /// On a loopback interface it `may_be_simulated`, with no sport mode. `first_id` numbers its first request.
    pub fn new(limits: Limits, may_be_simulated: bool, first_id: i64) -> Self {
        let (telemetry, tick, remote_seen, other_writer, two_writers, released) = Default::default();
        let (expires, is_arming, began, pose, targets) = Default::default();
        let handover = Handover::new(may_be_simulated, first_id);
        Self {
            limits,
            handover,
            telemetry,
            tick,
            remote_seen,
            other_writer,
            two_writers,
            released,
            expires,
            is_arming,
            began,
            pose,
            targets,
        }
    }

    /// What it knows now.
    pub fn telemetry(&self) -> &Telemetry {
        &self.telemetry
    }

    /// Whether no joint moves.
    pub fn is_still(&self) -> bool {
        self.telemetry.motors.iter().all(|motor| motor.velocity.abs() < AT_REST[0])
    }

    /// A state whose tick stands still is not news. Unitree's simulator leaves the CRC at zero.
    pub fn receive_state(&mut self, now: Duration, state: &LowState) {
        let (imu, motors, telemetry) = (&state.imu_state, &state.motor_state[..MOTORS], &mut self.telemetry);
        let of_motors = motors.iter().flat_map(|motor| [motor.q, motor.dq, motor.tau_est]);
        let is_finite = of_motors.chain(imu.gyroscope).all(f32::is_finite);
        let is_rotation = (0.25..4.0).contains(&imu.quaternion.iter().map(|part| part * part).sum::<f32>());
        if !is_finite || !is_rotation || (state.crc != 0 && state.crc != state.checksum()) {
            telemetry.damaged_states += 1;
            return;
        }
        if self.tick.replace(state.tick) == Some(state.tick) {
            return;
        }
        for (motor, read) in telemetry.motors.iter_mut().zip(motors) {
            (motor.position, motor.velocity) = (read.q, read.dq);
            (motor.torque, motor.temperature) = (read.tau_est, read.temperature);
        }
        (telemetry.captured, telemetry.remote) = (Some(now), Remote::decode(&state.wireless_remote));
        (telemetry.orientation, telemetry.angular_velocity) = (imu.quaternion, imu.gyroscope);
        (telemetry.foot_force, telemetry.battery, telemetry.volts) =
            (state.foot_force, state.bms_state.soc, state.power_v);
        self.remote_seen = telemetry.remote.map(|_| now).or(self.remote_seen);
        // Several states may come between two ticks, and a key may be down in only one of them.
        if telemetry.remote.is_some_and(|remote| remote.holds(Remote::STOP)) && telemetry.mode != Mode::Listening {
            self.damp(Fault::StopKey);
        }
    }

    /// Another program, which `writer` identifies, has sent the robot a command.
    pub fn receive_other_command(&mut self, now: Duration, writer: u128) {
        let last = self.other_writer.replace((now, writer));
        if last.is_some_and(|(then, other)| other != writer && now - then < LISTENING) {
            self.two_writers = Some(now);
        }
    }

    /// From [`Service::MotionSwitcher`].
    pub fn receive_response(&mut self, now: Duration, response: &Response) {
        self.handover.receive(now, response);
    }

    /// From the control loop.
    pub fn receive_command(&mut self, now: Duration, &Command { basis, wish }: &Command) {
        let (mode, expires) = (self.telemetry.mode, basis.min(now) + TIMEOUT);
        match (mode, wish) {
            (Mode::Listening, Wish::Damp) => self.is_arming = false,
            (_, Wish::Damp) => self.damp(Fault::Requested),
            (Mode::Listening, Wish::Arm) => self.is_arming = true,
            _ if self.telemetry.fault.is_some() || expires <= now => return,
            (_, Wish::Stand(pose)) if !pose.iter().all(|angle| angle.is_finite()) => self.damp(Fault::NonFiniteAction),
            (Mode::Passive, Wish::Stand(pose)) => {
                self.pose = pose;
                self.enter(Mode::StandingUp, now);
            }
            (Mode::Standing | Mode::Policy, Wish::Policy(targets)) => {
                let is_finite = |it: &MotorTarget| [it.q, it.dq, it.tau, it.kp, it.kd].iter().all(|it| it.is_finite());
                (self.targets, self.telemetry.mode) = (targets, Mode::Policy);
                if !targets.iter().all(is_finite) {
                    self.damp(Fault::NonFiniteAction);
                }
            }
            (Mode::StandingUp | Mode::Standing | Mode::Policy, Wish::LieDown) => {
                let [from, pose] = [self.positions(), self.pose];
                // One that is still rising goes no higher.
                self.pose = if mode == Mode::StandingUp { from } else { pose };
                self.enter(Mode::LyingDown, now);
            }
            (Mode::StandingUp | Mode::Standing, Wish::Stand(_)) | (Mode::LyingDown, Wish::LieDown) => {}
            _ => return,
        }
        self.expires = expires;
    }

    /// Makes the robot passive for good, even before the motors have been taken over. The first fault is kept.
    pub fn damp(&mut self, fault: Fault) {
        let earlier = self.telemetry.fault.filter(|_| self.telemetry.mode != Mode::Listening);
        (self.telemetry.mode, self.telemetry.fault) = (Mode::Passive, earlier.or(Some(fault)));
    }

    /// Call once in each [`PERIOD`].
    pub fn tick(&mut self, now: Duration) -> Output {
        let (fault, mut output) = (self.find_fault(now), Output::default());
        if self.telemetry.mode == Mode::Listening {
            output.request = self.take_over(now, fault);
        } else if let Some(fault) = fault {
            self.damp(fault);
        }
        let targets = self.advance(now);
        let motors = std::array::from_fn(|index| self.limited(index, targets.map(|targets| targets[index])));
        output.command = (self.telemetry.mode != Mode::Listening).then(|| LowCmd::new(motors));
        output
    }

    fn take_over(&mut self, now: Duration, fault: Option<Fault>) -> Option<(Service, Request)> {
        self.telemetry.captured?;
        let may_release = self.is_arming && fault.is_none() && now < self.expires;
        let calves = || self.telemetry.motors.iter().skip(2).step_by(3);
        let is_down =
            calves().all(|calf| calf.position < AT_REST[1]) || calves().all(|it| it.torque.abs() < AT_REST[2]);
        let request = self.handover.tick(now, may_release, is_down && self.is_still());
        (self.telemetry.fault, self.telemetry.sport_mode) = (fault, self.handover.mode);
        if self.handover.mode == SportMode::Released
            && now - *self.released.get_or_insert(now) > LISTENING
            && may_release
        {
            self.enter(Mode::Passive, now);
        }
        request
    }

    fn find_fault(&self, now: Duration) -> Option<Fault> {
        let Self { limits, telemetry: Telemetry { captured, mode, motors, battery, remote, .. }, .. } = self;
        let is_within = |then: Option<Duration>, limit: Duration| then.is_some_and(|then| now - then <= limit);
        let [w, x, y, z] = self.telemetry.orientation;
        let tilt = (1.0 - 2.0 * (x * x + y * y) / (w * w + x * x + y * y + z * z)).clamp(-1.0, 1.0).acos();
        let (motor, &Motor { temperature: degrees, .. }) = (0..).zip(motors).max_by_key(|(_, it)| it.temperature)?;
        // The robot's own controller may use the same topic, so until it has stopped only a second writer counts.
        let after_release =
            self.other_writer.map(|(then, _)| then).filter(|&then| self.released.is_some_and(|at| then > at));
        let is_moving = !matches!(mode, Mode::Listening | Mode::Passive);
        // A command runs out with the state that it was made from, which may be a step older than the last.
        let is_late = is_moving && now >= self.expires;
        let faults = [
            (!is_within(*captured, if is_late { TIMEOUT / 2 } else { TIMEOUT }), Fault::StaleState),
            (remote.is_some_and(|remote| remote.holds(Remote::STOP)), Fault::StopKey),
            (tilt > limits.max_tilt, Fault::Tilt(tilt)),
            (f32::from(degrees) > limits.max_temperature, Fault::Hot { motor, degrees }),
            (f32::from(*battery) < limits.min_battery, Fault::LowBattery(*battery)),
            (limits.remote_timeout.is_some_and(|limit| !is_within(self.remote_seen, limit)), Fault::RemoteLost),
            (is_within(after_release, LISTENING) || is_within(self.two_writers, LISTENING), Fault::OtherWriter),
            (is_late, Fault::LateAction),
        ];
        faults.into_iter().find_map(|(holds, fault)| holds.then_some(fault))
    }

    /// The mode's targets now, or none for damping.
    fn advance(&mut self, now: Duration) -> Option<[MotorTarget; MOTORS]> {
        let (crouch, (began, from)) = (std::array::from_fn(|motor| CROUCH[motor % 3]), self.began);
        let (poses, [first, second], next) = match self.telemetry.mode {
            Mode::Listening | Mode::Passive => return None,
            Mode::Policy => return Some(self.targets),
            Mode::StandingUp | Mode::Standing => ([from, crouch, self.pose], STANDING_UP, Mode::Standing),
            Mode::LyingDown => ([from, self.pose, crouch], LYING_DOWN, Mode::Passive),
        };
        let seconds = (now - began).as_secs_f32();
        if seconds >= first + second {
            self.telemetry.mode = next;
        }
        let (leg, share) =
            if seconds < first { (0, seconds / first) } else { (1, ((seconds - first) / second).min(1.0)) };
        let target = |motor: usize| {
            let ([kp, kd], [from, to]) = (STANDING_GAINS[motor % 3], [poses[leg][motor], poses[leg + 1][motor]]);
            MotorTarget { q: from + share * (to - from), kp, kd, ..MotorTarget::default() }
        };
        (self.telemetry.mode != Mode::Passive).then(|| std::array::from_fn(target))
    }

    /// The motor works its torque out for itself, so the limit is kept by moving the target towards the joint.
    fn limited(&mut self, index: usize, target: Option<MotorTarget>) -> MotorCmd {
        let (Limits { ranges, max_torque, max_gains, .. }, motor) = (&self.limits, &mut self.telemetry.motors[index]);
        let Some(wanted) = target else {
            (motor.target, motor.is_clamped) = (motor.position, false);
            return MotorCmd { mode: 1, kd: DAMPING, ..MotorCmd::default() };
        };
        let ([low, high], most) = (ranges[index], max_torque[index] * MAX_TORQUE[index % 3]);
        let (kp, kd) = (wanted.kp.clamp(0.0, max_gains[0]), wanted.kd.clamp(0.0, max_gains[1]));
        let (mut q, dq) = (wanted.q.clamp(low, high), wanted.dq.clamp(-1e3, 1e3));
        let mut tau = wanted.tau.clamp(-most, most);
        let excess = |q: f32| {
            let torque = tau + kp * (q - motor.position) + kd * (dq - motor.velocity);
            torque - torque.clamp(-most, most)
        };
        if kp > 0.0 {
            // No further than the joint itself, and what is left comes off the feed-forward torque.
            let position = motor.position.clamp(low, high);
            q = (q - excess(q) / kp).clamp(q.min(position), q.max(position));
        }
        tau -= excess(q);
        (motor.target, motor.is_clamped) = (q, q != wanted.q);
        MotorCmd { mode: 1, q, dq, tau, kp, kd, reserve: [0; 3] }
    }

    fn positions(&self) -> [f32; MOTORS] {
        self.telemetry.motors.map(|motor| motor.position)
    }

    fn enter(&mut self, mode: Mode, now: Duration) {
        (self.telemetry.mode, self.began) = (mode, (now, self.positions()));
    }
}
