//! The conformance suite of `RobotLink`. A new implementation joins [`for_each_link`].

#[path = "../../../../firmware/core/tests/controller/servos.rs"]
mod servos;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::io;
use std::time::Duration;

use saccade_control::{
    Clock, Go2Link, Job, Level, PdCommand, RobotLink, RobotState, RunOptions, SerialLink, Stop, StopOutcome, StopReason,
};
use saccade_firmware::feetech::{MAX_PACKET_BYTES, register};
use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_link::Transport;
use saccade_protocol::{MAX_FRAME_BYTES, McuTime, ResetCause, State};
use saccade_unitree::{Channel, Command, MOTORS, Telemetry};

use self::servos::{Servo, ServoBus};
use crate::bench::{Bench, RESTING, contract, robot};

const TICK: Duration = Duration::from_millis(10);
const GOAL: [f64; 3] = [-0.3, 0.6, 0.5];

/// A link, and the true state of its robot: the joint positions, and whether a motor is powered.
struct Rig<'a> {
    link: &'a mut dyn RobotLink,
    clock: &'a dyn Clock,
    truth: &'a dyn Fn() -> ([f64; 3], bool),
    state: RobotState,
}

fn for_each_link(test: impl Fn(Rig)) {
    let job = Job::new(contract(), robot(), RunOptions::default(), "the test").unwrap();
    let board = Bench::new();
    let truth = || {
        let world = board.world();
        (world.position, world.powered)
    };
    board.connect(&job, |devices| {
        test(Rig { link: devices.link, clock: &board, truth: &truth, state: RobotState::new(3) })
    });

    let host = HostSupervisor::new();
    let transport = &mut &host;
    let link = &mut SerialLink::new(&job, SerialLink::config(&job).unwrap().with_nonce(7), transport, &host);
    test(Rig { link, clock: &host, truth: &|| host.truth(), state: RobotState::new(3) });
}

impl Rig<'_> {
    /// Polls for this many milliseconds, and calls `each` after every poll.
    fn run<T>(&mut self, ms: u64, mut each: impl FnMut(&mut Self) -> Result<T, Stop>) -> Result<(), Stop> {
        let end = self.clock.now() + Duration::from_millis(ms);
        while self.clock.now() < end {
            self.link.poll(TICK, &mut self.state)?;
            each(self)?;
        }
        Ok(())
    }

    fn drive(&mut self, ms: u64) {
        self.run(ms, |rig| rig.link.send(&GOAL, None)).unwrap();
    }

    fn arm(&mut self) {
        self.run(1500, |rig| rig.link.arm()).unwrap();
        assert_eq!((self.link.arm(), self.state.supervisor), (Ok(true), State::Active));
    }

    fn is_at(&self, expected: &[f64]) -> bool {
        (self.truth)().0.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 0.02)
    }
}

#[test]
fn readings_are_true_and_stamped_by_the_runs_clock() {
    for_each_link(|mut rig| {
        rig.arm();
        let (mut stamps, end) = (Vec::new(), rig.clock.now() + 50 * TICK);
        while rig.clock.now() < end {
            rig.link.send(&GOAL, None).unwrap();
            if rig.link.poll(TICK, &mut rig.state).unwrap() {
                stamps.extend(rig.state.captured);
                assert!(rig.clock.now() - rig.state.captured.unwrap() <= TICK && rig.is_at(&rig.state.position));
            }
        }
        assert!(stamps.len() >= 45 && stamps.is_sorted_by(|earlier, later| earlier < later), "{stamps:?}");
    });
}

#[test]
fn nothing_moves_before_arming() {
    for_each_link(|mut rig| {
        rig.run(1500, |rig| Ok((rig.link.identify(), rig.link.prepare()?, rig.link.send(&GOAL, None)?))).unwrap();
        assert!(rig.is_at(&RESTING) && !(rig.truth)().1 && rig.link.round_trip().is_some());
        assert!(rig.link.findings().iter().map(|finding| finding.level).max() < Some(Level::Error));
        assert_eq!(rig.link.stop(StopReason::Interrupted).outcome, StopOutcome::NeverArmed);
    });
}

#[test]
fn it_arms_in_place_and_follows_goals_at_the_jobs_speed_limit() {
    for_each_link(|mut rig| {
        rig.arm();
        assert!(rig.is_at(&RESTING) && (rig.truth)().1);
        rig.drive(500);
        // The policy's 1 rad/s applies, not the robot's 3.
        assert!((0.4..0.52).contains(&(RESTING[0] - (rig.truth)().0[0])), "{:?}", (rig.truth)());
        rig.drive(1000);
        assert!(rig.is_at(&GOAL) && rig.state.target == GOAL, "{:?}", rig.state);
    });
}

#[test]
fn nothing_moves_after_a_stop_or_once_setpoints_cease() {
    use StopOutcome::{Holding, Stopped};
    use StopReason::{ControllerHeld, EmergencyStop, Interrupted};
    for (reason, outcome) in [(Interrupted, Holding), (ControllerHeld, Holding), (EmergencyStop, Stopped)] {
        for_each_link(|mut rig| {
            rig.arm();
            rig.drive(200);
            if reason == ControllerHeld {
                assert_eq!(rig.run(250, |_| Ok(())).unwrap_err().reason, ControllerHeld);
            }
            assert_eq!(rig.link.stop(reason).outcome, outcome);
            rig.drive(100);
            let (stopped_at, _) = (rig.truth)();
            assert!(rig.link.arm().is_err() && !rig.is_at(&GOAL));
            rig.drive(1500);
            assert!(rig.is_at(&stopped_at) && rig.state.supervisor != State::Active, "{reason:?}: {:?}", rig.state);
        });
    }
}

#[test]
fn capabilities_are_the_robot_files_and_are_honest() {
    for_each_link(|mut rig| {
        let capabilities = rig.link.capabilities();
        assert_eq!(capabilities, robot().link.capabilities());
        rig.arm();
        assert_eq!(rig.state.imu.is_some(), capabilities.imu);
        assert_eq!(rig.link.send(&GOAL, Some(&[PdCommand::default(); 3])).is_ok(), capabilities.pd_control);
    });
}

#[test]
fn a_go2_whose_state_stops_is_lost_even_if_it_is_not_armed() {
    let job = Job::new(contract(), robot(), RunOptions::default(), "the test").unwrap();
    let (guardian, mut state) = (FadingGo2(Cell::default()), RobotState::new(MOTORS));
    let channel = &mut &guardian;
    let mut link = Go2Link::new(&job, channel, &guardian);
    let stop = (0..1000).find_map(|_| link.poll(TICK, &mut state).err()).unwrap();
    assert_eq!((stop.reason, guardian.now().as_secs()), (StopReason::LinkLost, 3));
}

/// A clock, and a guardian that goes on reporting when its robot's state stops after two seconds.
struct FadingGo2(Cell<Duration>);

impl Clock for FadingGo2 {
    fn now(&self) -> Duration {
        self.0.get()
    }
}

impl Channel for &FadingGo2 {
    fn send(&mut self, _: &Command) -> io::Result<()> {
        Ok(())
    }

    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Telemetry>> {
        self.0.set(self.now() + timeout);
        Ok(Some(Telemetry { captured: Some(self.now().min(Duration::from_secs(2))), ..Telemetry::default() }))
    }
}

/// What the guardian process runs, on a hand-driven clock: the firmware's controller on a bus of emulated servos.
struct HostSupervisor {
    now: Cell<McuTime>,
    parts: RefCell<(Controller<RamStorage>, ServoBus, VecDeque<u8>)>,
}

impl HostSupervisor {
    fn new() -> Self {
        let (board, mut bus) = (Board::new(Boot::new(1, ResetCause::Software)), ServoBus::default());
        let servo = |(id, angle): (u8, f64)| Servo::new(id, (2048.0 + angle / TAU * 4096.0) as u16);
        bus.servos = (1..).zip(RESTING).map(servo).collect();
        bus.servos.iter_mut().for_each(|servo| servo.set(register::MAX_VOLTAGE, 80));
        let controller = Controller::new(board, RamStorage::holding(&robot().provision().unwrap()));
        Self { now: Cell::default(), parts: RefCell::new((controller, bus, VecDeque::new())) }
    }

    fn truth(&self) -> ([f64; 3], bool) {
        let servos = &self.parts.borrow().1.servos;
        let angle = |joint: usize| (f64::from(servos[joint].word(register::POSITION)) - 2048.0) * TAU / 4096.0;
        ([0, 1, 2].map(angle), servos.iter().any(Servo::is_on))
    }
}

impl Clock for HostSupervisor {
    fn now(&self) -> Duration {
        Duration::from_micros(self.now.get().0)
    }
}

impl Transport for &HostSupervisor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.parts.borrow_mut().0.receive_from_host(self.now.get(), bytes);
        Ok(bytes.len())
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        let (until, (controller, bus, to_host)) = (self.now() + timeout, &mut *self.parts.borrow_mut());
        while to_host.is_empty() && self.now() < until {
            let now = McuTime(self.now.get().0 + 1000);
            self.now.set(now);
            controller.receive_from_bus(now, &bus.arrived(now.0));
            controller.tick(now, false);
            while let Some(packet) = controller.next_bus_packet(now, &mut [0; MAX_PACKET_BYTES]) {
                bus.send(now.0, packet);
            }
            while let Some(frame) = controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]) {
                to_host.extend(frame);
            }
        }
        io::Read::read(to_host, buffer)
    }
}
