//! The host's session against the firmware, the servo bytes and MuJoCo, on a hand-driven clock.

use saccade_contract::{from_microradians, to_microradians};
use saccade_firmware::feetech::register;
use saccade_link::{Command, CommandError, Config, Connection, LinkError, Session};
use saccade_protocol::{Cause, MAX_FRAME_BYTES, State};

use super::*;
use crate::{Preset, description};

mod servos;

const RAISED: [f64; 6] = [0.3, -0.45, 0.2, 1.5, 0.2, 0.6];
const ONE_DEGREE: f64 = std::f64::consts::PI / 180.0;

struct Bench {
    rig: Rig,
    session: Session,
    /// Where the host is leading the arm. Without one it asks for the present pose.
    destination: Option<[f64; 6]>,
    /// Radians for each setpoint, of which there are 20 a second.
    pace: f64,
    /// How far a goal may be from its joint.
    max_lead: f64,
    host_alive: bool,
}

impl Bench {
    /// Connected, with the arm settled on the table.
    fn new(faults: &[&str]) -> Self {
        Self::with(options(Preset::Stock, faults), |_| ())
    }

    /// `edit` changes the robot file.
    fn with(options: Options, edit: impl FnOnce(&mut Robot)) -> Self {
        let task = Arc::new(Task::load("so101-reach").unwrap());
        let mut robot = description::nominal(&task, "memory", &options);
        let actual = description::actual(&robot, &options);
        edit(&mut robot);
        let rig = Rig::new(task, &robot, &actual, &options).unwrap();
        let joints = robot.joints.iter().map(|joint| (&joint.name, joint.limits()));
        let config = Config::new(joints, robot.provision().unwrap().calibration_hash(), Duration::from_millis(50));
        let session = Session::new(config.unwrap().with_nonce(1), Duration::ZERO);
        let mut bench = Self { rig, session, destination: None, pace: 0.05, max_lead: f64::INFINITY, host_alive: true };
        bench.run(3000);
        assert_eq!(bench.session.check(bench.rig.time), Ok(Connection::Ready));
        bench
    }

    fn raised(faults: &[&str]) -> Self {
        Self::new(faults).raise()
    }

    fn raise(mut self) -> Self {
        self.command(Command::Arm).unwrap();
        self.destination = Some(RAISED);
        self.run(3000);
        assert!(farthest(&self.angles(), &RAISED) < 0.12, "{:?} {:?}", self.angles(), self.state());
        self
    }

    fn command(&mut self, command: Command) -> Result<(), CommandError> {
        self.session.command(self.rig.time, command)?;
        loop {
            self.run(1);
            if let Some(outcome) = self.session.outcome(self.rig.time) {
                return outcome;
            }
        }
    }

    fn inject(&mut self, fault: &str) {
        self.rig.inject(fault.parse().unwrap()).unwrap();
    }

    fn run(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds {
            let (mut sent, mut received, now) = (Vec::new(), Vec::new(), self.rig.time);
            if self.host_alive {
                if now.as_millis().is_multiple_of(50) {
                    self.lead();
                }
                while let Some(frame) = self.session.next_frame(now, &mut [0; MAX_FRAME_BYTES]) {
                    sent.extend(frame);
                }
            }
            self.rig.tick(&sent, &mut received).unwrap();
            self.session.receive(self.rig.time, &received);
        }
    }

    fn lead(&mut self) {
        let Some(telemetry) = self.session.telemetry().map(|stamped| stamped.value.clone()) else { return };
        let next = |(index, joint): (usize, &saccade_protocol::JointTelemetry)| {
            let target = from_microradians(joint.target);
            let step = self.destination.map_or(0.0, |pose| (pose[index] - target).clamp(-self.pace, self.pace));
            let position = from_microradians(joint.position);
            to_microradians((target + step).clamp(position - self.max_lead, position + self.max_lead))
        };
        let targets: Vec<i32> = telemetry.joints.iter().enumerate().map(next).collect();
        let _ = self.session.send_setpoint(telemetry.time, &targets);
    }

    fn angles(&mut self) -> Vec<f64> {
        self.rig.truth().angles
    }

    fn state(&self) -> (State, Cause, Option<u8>) {
        self.rig.monitor.status.map(|status| (status.state, status.cause, status.joint)).unwrap()
    }
}

fn options(preset: Preset, faults: &[&str]) -> Options {
    let faults = faults.iter().map(|fault| fault.parse().unwrap()).collect();
    Options { preset, faults, bus_echo: true, ..Options::default() }
}

fn farthest(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| (first - second).abs()).fold(0.0, f64::max)
}

#[test]
fn arming_with_a_stale_goal_moves_the_arm_less_than_a_degree() {
    let mut bench = Bench::new(&[]);
    let resting = bench.angles();
    let stale: Vec<f64> = bench.rig.bus.servos.iter().map(Servo::goal).collect();
    assert!(farthest(&stale, &resting) > 1.0);
    bench.session.command(bench.rig.time, Command::Arm).unwrap();
    for _ in 0..2000 {
        bench.run(1);
        assert!(farthest(&bench.angles(), &resting) < ONE_DEGREE);
    }
    assert_eq!((bench.state().0, bench.rig.truth().powered), (State::Active, vec![true; 6]));
}

#[test]
fn the_gripper_is_given_its_torque_cap() {
    let bench = Bench::raised(&[]);
    let limit = |servo: &Servo| u16::from_le_bytes(servo.read(register::TORQUE_LIMIT, 2).unwrap().try_into().unwrap());
    assert_eq!(bench.rig.bus.servos.iter().map(limit).collect::<Vec<_>>(), [1000, 1000, 1000, 1000, 1000, 200]);
}

#[test]
fn when_the_host_dies_in_mid_motion_the_arm_holds_and_then_relaxes() {
    let mut bench = Bench::raised(&[]);
    bench.destination = Some([-1.5, -0.45, 0.2, 1.5, 0.2, 0.6]);
    bench.run(400);
    assert!(bench.rig.world.speed(0) < -0.3);
    bench.host_alive = false;
    bench.run(211);
    assert_eq!(bench.state(), (State::Hold, Cause::SetpointExpired, None));
    bench.run(300);
    let held = bench.angles();
    bench.run(4300);
    assert!(farthest(&bench.angles(), &held) < ONE_DEGREE && held[0] > -0.3);
    bench.run(3400);
    assert_eq!(bench.rig.truth().powered, [false; 6]);
    bench.run(1000);
    assert!(farthest(&bench.angles(), &held) > 0.1, "gravity takes an unpowered arm");
}

#[test]
fn after_a_reset_the_arm_is_held_where_it_is() {
    let mut bench = Bench::raised(&[]);
    let before = bench.angles();
    bench.inject("controller-reset");
    bench.run(4000);
    assert!(matches!(bench.session.check(bench.rig.time), Err(LinkError::Restarted(_))));
    assert_eq!(bench.rig.truth().powered, [true; 6]);
    assert!(farthest(&bench.angles(), &before) < ONE_DEGREE, "{:?} {before:?}", bench.angles());
    bench.run(4300);
    assert_eq!(bench.rig.truth().powered, [false; 6]);
}

#[test]
fn each_servo_fault_stops_the_arm_and_is_blamed_on_its_joint() {
    for (fault, state, cause, joint) in [
        ("silent-servo=3", State::Fault, Cause::ServoSilent, Some(2)),
        ("jammed-servo=1", State::Fault, Cause::TrackingError, Some(0)),
        ("hot-servo=2", State::Fault, Cause::Overheated, Some(1)),
        ("overloaded-servo=6", State::Fault, Cause::ServoFault, Some(5)),
        ("voltage=4.2", State::Fault, Cause::Undervoltage, Some(0)),
        ("voltage=12", State::Fault, Cause::Overvoltage, Some(0)),
        ("stop-button", State::EStop, Cause::StopButton, None),
    ] {
        let mut bench = Bench::raised(&[]);
        bench.destination = Some([-1.5, -0.45, 0.2, 1.5, 0.2, 0.6]);
        bench.inject(fault);
        bench.run(1500);
        assert_eq!(bench.state(), (state, cause, joint), "{fault}");
        bench.run(8200);
        let still_on = bench.rig.truth().powered.into_iter().filter(|&on| on).count();
        assert_eq!(still_on, usize::from(cause == Cause::ServoSilent), "{fault}");
    }
}

#[test]
fn a_servo_that_is_set_up_wrongly_is_named_and_nothing_is_powered() {
    for (fault, remedy) in [
        ("wrong-mode=4", "register 33"),
        ("multi-turn=4", "register 18"),
        ("zero-speed-stops=4", "bit 3"),
        ("silent-servo=4", "cable"),
    ] {
        let mut bench = Bench::new(&[fault]);
        let refusal = bench.command(Command::Arm).unwrap_err().to_string();
        assert!(refusal.contains("`wrist_flex`") && refusal.contains(remedy), "{refusal}");
        assert_eq!(bench.rig.first_powered, None);
    }
}

#[test]
fn with_one_packet_in_a_hundred_damaged_every_loss_is_counted_and_no_wrong_goal_is_applied() {
    let mut bench = Bench::raised(&["loss=0.01@0"]);
    for pan in [-1.0, 1.0].repeat(10) {
        bench.destination = Some([pan, -0.45, 0.2, 1.5, pan, 0.6]);
        bench.run(3000);
    }
    bench.rig.clear_faults();
    bench.run(1000);
    assert_eq!(bench.state().0, State::Active);
    let (damage, health) = (bench.rig.truth().damage, bench.session.health().unwrap());
    assert!(damage.to_controller > 5 && damage.servo_requests > 100, "{damage:?}");
    assert_eq!(damage.wrong_commands, 0);
    assert_eq!(u64::from(health.lost_frames), damage.to_controller);
    assert_eq!(bench.session.counters().lost_frames, damage.from_controller);
    // A lost request for readings costs a reply from each servo.
    let missed: u64 = health.servos.iter().map(|servo| u64::from(servo.missed_polls)).sum();
    assert!((damage.servo_replies..=damage.servo_replies + 6 * damage.servo_requests).contains(&missed), "{missed}");
}

#[test]
fn the_audit_notices_a_goal_that_nobody_asked_for() {
    let mut bench = Bench::raised(&[]);
    assert_eq!(bench.rig.truth().damage.wrong_commands, 0);
    bench.rig.bus.servos[0].write(register::GOAL_POSITION, &2000_u16.to_le_bytes());
    bench.rig.check_goals();
    assert_eq!(bench.rig.truth().damage.wrong_commands, 1);
}
