//! A host, a line, a controller and ideal servos.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use saccade_firmware::{Boot, JointConfig, Poll, Reading, Sensed, Supervisor};
use saccade_link::{Command, CommandError, Config, Connection, Session, Transport};
use saccade_protocol::*;

pub(crate) const MOTION: JointLimits =
    JointLimits { min: -1_000_000, max: 1_000_000, max_speed: 2_000_000, max_acceleration: 20_000_000 };
pub(crate) const CALIBRATION: u32 = 0xca11;
pub(crate) const START: [i32; 2] = [-800_000, 200_000];
pub(crate) const FAR: [i32; 2] = [900_000, 200_000];

pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub(crate) fn host_config(period: Duration) -> Config {
    Config::new([("elbow", MOTION), ("gripper", MOTION)], CALIBRATION, period).unwrap().with_nonce(1)
}

pub(crate) fn decode<M: Message>(bytes: &[u8]) -> Option<Frame<M>> {
    let mut decoder = Decoder::default();
    bytes.iter().find_map(|&byte| decoder.push(byte))?.ok()
}

pub(crate) fn encode<M: Message>(frame: &Frame<M>) -> Vec<u8> {
    frame.encode(&mut [0; MAX_FRAME_BYTES]).to_vec()
}

type Tamper = Box<dyn FnMut(&mut Vec<u8>)>;

/// One direction of the cable.
pub(crate) struct Line {
    pub(crate) latency: Duration,
    pub(crate) stalled: bool,
    /// Changes each write on its way in. Emptying it loses it.
    tamper: Tamper,
    /// Every write, as it was before tampering.
    pub(crate) log: Vec<Vec<u8>>,
    in_flight: VecDeque<(Duration, u8)>,
}

impl Line {
    fn new() -> Self {
        Self { latency: ms(1), stalled: false, tamper: Box::new(|_| ()), log: Vec::new(), in_flight: VecDeque::new() }
    }

    pub(crate) fn tamper(&mut self, change: impl FnMut(&mut Vec<u8>) + 'static) {
        self.tamper = Box::new(change);
    }

    pub(crate) fn cut(&mut self) {
        self.tamper(Vec::clear);
    }

    pub(crate) fn mend(&mut self) {
        self.tamper(|_| ());
    }

    /// Loses the next `count` frames that `matches` picks.
    pub(crate) fn lose<M: Message>(&mut self, mut count: u32, matches: impl Fn(&M) -> bool + 'static) {
        self.tamper(move |bytes| {
            if count > 0 && decode(bytes).is_some_and(|frame| matches(&frame.message)) {
                count -= 1;
                bytes.clear();
            }
        });
    }

    fn push(&mut self, now: Duration, bytes: &[u8]) {
        let mut bytes = bytes.to_vec();
        self.log.push(bytes.clone());
        (self.tamper)(&mut bytes);
        self.in_flight.extend(bytes.into_iter().map(|byte| (now + self.latency, byte)));
    }

    fn pop(&mut self, now: Duration, most: usize) -> Vec<u8> {
        let arrived = self.in_flight.iter().take_while(|(due, _)| !self.stalled && *due <= now).take(most).count();
        self.in_flight.drain(..arrived).map(|(_, byte)| byte).collect()
    }
}

/// Everything beyond the host's port.
pub(crate) struct Robot {
    clock: Rc<Cell<Duration>>,
    pub(crate) supervisor: Supervisor,
    pub(crate) booted_at: Duration,
    /// Controller seconds per host second.
    pub(crate) clock_rate: f64,
    pub(crate) servos: Vec<Reading>,
    pub(crate) sensed: Sensed,
    pub(crate) to_controller: Line,
    pub(crate) to_host: Line,
    /// The most bytes that one read or write moves.
    pub(crate) chunk: usize,
}

impl Robot {
    pub(crate) fn boot(&mut self, id: u32, cause: ResetCause) {
        self.supervisor = supervisor(self.servos.len(), Boot::new(id, cause));
        self.booted_at = self.clock.get();
    }

    pub(crate) fn time(&self) -> McuTime {
        McuTime((self.clock.get() - self.booted_at).mul_f64(self.clock_rate).as_micros() as u64)
    }

    fn tick(&mut self) {
        self.clock.set(self.clock.get() + ms(1));
        let (now, time) = (self.clock.get(), self.time());
        for bytes in self.to_controller.pop(now, usize::MAX).chunks(self.chunk) {
            self.supervisor.receive(time, bytes);
        }
        self.sensed.joints.iter_mut().zip(&self.servos).for_each(|(poll, servo)| *poll = Poll::Answered(*servo));
        for (servo, drive) in self.servos.iter_mut().zip(self.supervisor.tick(time, &self.sensed).joints) {
            servo.powered = drive.torque > 0;
            if servo.powered {
                servo.position = drive.goal;
            }
        }
        while let Some(frame) = self.supervisor.next_frame(&mut [0; MAX_FRAME_BYTES]) {
            self.to_host.push(now, frame);
        }
    }
}

impl Transport for Robot {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.chunk);
        self.to_controller.push(self.clock.get(), &bytes[..count]);
        Ok(count)
    }

    /// Waiting is what moves the clock.
    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        if !timeout.is_zero() {
            self.tick();
        }
        let bytes = self.to_host.pop(self.clock.get(), buffer.len().min(self.chunk));
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}

pub(crate) fn supervisor(joints: usize, boot: Boot) -> Supervisor {
    let joints = vec![JointConfig::new(SafetyLimits::new(MOTION)); joints];
    Supervisor::new(saccade_firmware::Config::new(&joints, CALIBRATION).unwrap(), boot)
}

/// What the host sends at each control step.
#[derive(Clone, Copy)]
pub(crate) enum Policy {
    Hung,
    Stay,
    GoTo([i32; 2]),
}

pub(crate) struct Rig {
    pub(crate) session: Session,
    pub(crate) robot: Robot,
    pub(crate) policy: Policy,
    pub(crate) period: Duration,
}

impl Rig {
    /// At 50 Hz, so setpoints expire after 100 ms.
    pub(crate) fn new() -> Self {
        let now = Duration::from_secs(1_000);
        let robot = Robot {
            clock: Rc::new(Cell::new(now)),
            supervisor: supervisor(2, Boot::new(1, ResetCause::PowerOn)),
            booted_at: now,
            clock_rate: 1.0,
            servos: START.map(Reading::at).into(),
            sensed: Sensed::default(),
            to_controller: Line::new(),
            to_host: Line::new(),
            chunk: usize::MAX,
        };
        Self { session: Session::new(host_config(ms(20)), now), robot, policy: Policy::Stay, period: ms(20) }
    }

    pub(crate) fn with_host(mut self, config: Config) -> Self {
        self.session = Session::new(config, self.now());
        self
    }

    pub(crate) fn connected(mut self) -> Self {
        self.until(|rig| rig.session.check(rig.now()) != Ok(Connection::Connecting));
        assert_eq!(self.session.check(self.now()), Ok(Connection::Ready));
        self
    }

    pub(crate) fn armed(self) -> Self {
        let mut rig = self.connected();
        rig.ask(Command::Arm).unwrap();
        rig
    }

    /// On its way to `FAR` at full speed.
    pub(crate) fn moving(self) -> Self {
        let mut rig = self.armed();
        rig.policy = Policy::GoTo(FAR);
        rig.run(200);
        rig
    }

    pub(crate) fn now(&self) -> Duration {
        self.robot.clock.get()
    }

    /// The truth, which the host may not know.
    pub(crate) fn state(&self) -> (State, Cause) {
        let status = self.robot.supervisor.status();
        (status.state, status.cause)
    }

    pub(crate) fn pose(&self) -> [i32; 2] {
        [0, 1].map(|joint| self.robot.servos[joint].position)
    }

    pub(crate) fn run(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds {
            let step_due = self.now().as_millis().is_multiple_of(self.period.as_millis());
            let basis = self.session.telemetry().map(|sample| sample.value.time);
            // Errors are ignored: this host is stubborn, and the controller must be safe all the same.
            let _ = match (self.policy, basis) {
                (Policy::Stay, _) if step_due => self.session.send_present_pose(),
                (Policy::GoTo(targets), Some(basis)) if step_due => self.session.send_setpoint(basis, &targets),
                _ => Ok(()),
            };
            let clock = self.robot.clock.clone();
            self.session.exchange(&mut self.robot, ms(1), || clock.get()).unwrap();
        }
    }

    /// Returns how many milliseconds it took.
    pub(crate) fn until(&mut self, done: impl Fn(&Self) -> bool) -> u64 {
        for elapsed in 0..20_000 {
            if done(self) {
                return elapsed;
            }
            self.run(1);
        }
        panic!("still waiting after 20 s, in {:?}", self.state());
    }

    pub(crate) fn until_state(&mut self, state: State) -> u64 {
        self.until(|rig| rig.state().0 == state)
    }

    pub(crate) fn ask(&mut self, command: Command) -> Result<(), CommandError> {
        self.session.command(self.now(), command)?;
        self.until(|rig| rig.session.outcome(rig.now()).is_some());
        self.session.outcome(self.now()).unwrap()
    }

    pub(crate) fn read_events(&mut self) -> Vec<Event> {
        self.session.request_events().unwrap();
        self.until(|rig| rig.session.events().is_some());
        self.session.events().unwrap().to_vec()
    }
}
