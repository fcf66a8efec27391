//! Provisioning a controller in memory, on a hand-driven clock.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use saccade_firmware::{Board, Boot, Controller, RamStorage};
use saccade_link::{
    Connection, LinkError, Mismatch, ProvisioningError, Session, Transport, read_provision, write_provision,
};
use saccade_protocol::*;

use crate::rig::{MOTION, ms, supervisor};

thread_local!(static CLOCK: Cell<Duration> = const { Cell::new(Duration::ZERO) });

fn now() -> Duration {
    CLOCK.get()
}

/// `step` takes the host's bytes, runs a tick and returns the frames for the host.
struct Line<Step> {
    step: Step,
    /// In each direction.
    loss_percent: u32,
    random: u32,
    to_controller: Vec<u8>,
    to_host: VecDeque<u8>,
}

impl<Step: FnMut(McuTime, &[u8]) -> Vec<Vec<u8>>> Line<Step> {
    fn new(step: Step) -> Self {
        Self { step, loss_percent: 0, random: 1, to_controller: Vec::new(), to_host: VecDeque::new() }
    }

    fn passes(&mut self) -> bool {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.random >> 16) % 100 >= self.loss_percent
    }
}

impl<Step: FnMut(McuTime, &[u8]) -> Vec<Vec<u8>>> Transport for Line<Step> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(100)];
        if self.passes() {
            self.to_controller.extend(taken);
        }
        Ok(taken.len())
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        if !timeout.is_zero() {
            CLOCK.set(now() + ms(1));
            for frame in (self.step)(McuTime(now().as_micros() as u64), &std::mem::take(&mut self.to_controller)) {
                if self.passes() {
                    self.to_host.extend(frame);
                }
            }
        }
        io::Read::read(&mut self.to_host, buffer)
    }
}

fn board(boot_id: u32, stop_button: bool) -> impl FnMut(McuTime, &[u8]) -> Vec<Vec<u8>> {
    let mut controller = Controller::new(Board::new(Boot::new(boot_id, ResetCause::PowerOn)), RamStorage::empty());
    move |time, bytes| {
        controller.receive_from_host(time, bytes);
        controller.tick(time, stop_button);
        std::iter::from_fn(|| controller.next_host_frame(&mut [0; MAX_FRAME_BYTES]).map(<[u8]>::to_vec)).collect()
    }
}

fn robot(joints: u8) -> Provision {
    let joint = |id| JointProvision::new(Actuator::Feetech(FeetechServo::sts3215(id, 2048)), SafetyLimits::new(MOTION));
    Provision::new(&(0..joints).map(joint).collect::<Vec<_>>()).unwrap()
}

fn connect(line: &mut impl Transport, provision: &Provision) -> Result<Connection, LinkError> {
    let joints = provision.joints.iter().map(|joint| ("joint", joint.limits.motion));
    let config = saccade_link::Config::new(joints, provision.calibration_hash(), ms(20)).unwrap();
    let mut session = Session::new(config.with_nonce(7), now());
    while session.check(now())? == Connection::Connecting {
        session.exchange(line, ms(1), now).unwrap();
    }
    session.check(now())
}

#[test]
fn a_session_is_refused_until_the_controller_is_provisioned() {
    let mut line = Line::new(board(1, false));
    assert_eq!(read_provision(&mut line, now).unwrap(), None);
    assert_eq!(connect(&mut line, &robot(6)), Err(LinkError::Mismatch(vec![Mismatch::Unprovisioned])));
    write_provision(&mut line, &robot(6), now).unwrap();
    assert_eq!(connect(&mut line, &robot(6)), Ok(Connection::Ready));
}

#[test]
fn provisions_of_every_size_cross_a_line_that_loses_frames() {
    let mut line = Line::new(board(1, false));
    line.loss_percent = 20;
    for joints in 1..=16 {
        write_provision(&mut line, &robot(joints), now).unwrap();
        assert_eq!(read_provision(&mut line, now).unwrap(), Some(robot(joints)));
    }
}

#[test]
fn refusals_say_what_to_do() {
    let error = write_provision(&mut Line::new(board(1, true)), &robot(1), now).unwrap_err().to_string();
    assert!(error.contains("emergency-stopped; support the arm, close the stop button's loop"), "{error}");

    let mut hobby = robot(1);
    hobby.joints[0].actuator =
        Actuator::Pwm(PwmServo { channel: 3, zero_pulse_us: 1500, nanoseconds_per_radian: 1, rest: 0 });
    let error = write_provision(&mut Line::new(board(1, false)), &hobby, now).unwrap_err().to_string();
    assert!(error.ends_with("no such PWM channel (channel 3, and it has 0, counted from 0)"), "{error}");

    hobby.bus_baud = 9_600;
    let error = write_provision(&mut Line::new(board(1, false)), &hobby, now);
    assert!(matches!(error, Err(ProvisioningError::Unusable(ProvisionError::Baud(9_600)))), "{error:?}");
}

#[test]
fn firmware_that_keeps_no_provision_says_so() {
    let mut supervisor = supervisor(1, Boot::new(1, ResetCause::PowerOn));
    let mut line = Line::new(|time, bytes: &[u8]| {
        supervisor.receive(time, bytes);
        std::iter::from_fn(|| supervisor.next_frame(&mut [0; MAX_FRAME_BYTES]).map(<[u8]>::to_vec)).collect()
    });
    assert!(matches!(read_provision(&mut line, now), Err(ProvisioningError::Unsupported)));
}

#[test]
fn a_controller_that_falls_silent_or_restarts_is_reported() {
    let write_with_new_board = |silent_ms: u64, restarts: bool| {
        let (started, mut first, mut second) = (now(), board(1, false), board(2, false));
        let mut line = Line::new(|time, bytes: &[u8]| match (now() - started).as_millis() as u64 {
            ..3 => first(time, bytes),
            elapsed if elapsed < silent_ms => Vec::new(),
            _ if restarts => second(time, bytes),
            _ => first(time, bytes),
        });
        write_provision(&mut line, &robot(6), now)
    };
    assert!(matches!(write_with_new_board(4_000, false), Ok(())));
    assert!(matches!(write_with_new_board(11_000, false), Err(ProvisioningError::Unanswered)));
    assert!(matches!(write_with_new_board(0, true), Err(ProvisioningError::Link(LinkError::Restarted(_)))));
    let nothing = read_provision(&mut Line::new(|_, _: &[u8]| Vec::new()), now);
    assert!(matches!(nothing, Err(ProvisioningError::Link(LinkError::NoAnswer { bytes_received: 0, .. }))));
}
