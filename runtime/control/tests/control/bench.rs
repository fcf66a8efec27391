//! A robot in memory: the real supervisor, ideal servos, a camera and a policy, on a clock that only waiting moves.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use allocation_counter::opt_out;
use jpeg_encoder::{ColorType, Encoder};
use saccade_camera::{Frame, StreamLost};
use saccade_contract::{
    ActionMapping, Actuator, Contract, Intrinsics, Joint, ObservationTerm, PolicyCamera, PolicyState, Pose, Quantity,
    Robot, RobotCamera, Servo, from_microradians, to_microradians,
};
use saccade_control::{
    Actor, Callback, Clock, Controls, Devices, Event, FrameSource, Job, Report, RunOptions, SerialLink, Step,
    StopOutcome, StopReason,
};
use saccade_firmware::{Boot, Config, JointConfig, Poll, Reading, Sensed, Supervisor};
use saccade_link::Transport;
use saccade_protocol::{Clamped, MAX_FRAME_BYTES, McuTime, ResetCause, State};

pub(crate) const RESTING: [f64; 3] = [0.9, 0.4, -0.2];
/// How far a powered joint sits below its target, so that the two can be told apart.
pub(crate) const SAG: f64 = 0.01;
const FRAME_PERIOD_MS: u64 = 33;

pub(crate) fn robot() -> Robot {
    let joints = ["base", "idle", "wrist"].map(|name| Joint::new(name, [-2.0, 2.0], 3.0, 30.0));
    let mut robot = Robot::new("rig", "memory", joints.into());
    let servo = |(joint, id): (&Joint, u8)| Servo::new(&joint.name, Actuator::sts3215(id, 2048));
    robot.servos = robot.joints.iter().zip(1..).map(servo).collect();
    robot.servos.iter_mut().for_each(|servo| servo.max_torque = 0.6);
    for name in ["unused", "side", "front"] {
        robot.cameras.push(RobotCamera::new(name, "memory", Pose::IDENTITY, Intrinsics::pinhole(16, 16, 1.0)));
    }
    robot
}

/// Drives two of the three joints and uses two of the three cameras, each in the other order.
pub(crate) fn contract() -> Contract {
    let mut contract = Contract::new(0.05, ActionMapping::JointDelta { max_step: vec![0.1; 2], max_lead: vec![0.25] });
    contract.robot = Some("rig".to_owned());
    contract.joints = ["wrist", "base"].map(|name| Joint::new(name, [-1.8, 1.8], 1.0, 20.0)).into();
    (contract.start_pose, contract.episode_steps) = (vec![0.1, 0.3], Some(10));
    contract.observation = [Quantity::JointPosition, Quantity::TargetError].map(ObservationTerm::new).into();
    let camera = |name| PolicyCamera::new(name, Intrinsics::pinhole(4, 4, 0.9), Pose::IDENTITY);
    contract.cameras = ["front", "side"].map(camera).into();
    contract
}

pub(crate) fn for_episodes(episodes: u64) -> RunOptions {
    RunOptions { episodes: Some(episodes), ..RunOptions::default() }
}

pub(crate) fn ending(report: &Report) -> (StopReason, StopOutcome) {
    (report.stop.reason, report.link.outcome)
}

pub(crate) fn encode_grey(pixels: &[u8], [width, height]: [u16; 2], quality: u8) -> Vec<u8> {
    let mut jpeg = Vec::new();
    Encoder::new(&mut jpeg, quality).encode(pixels, width, height, ColorType::Luma).unwrap();
    jpeg
}

/// Its top left quarter has `shade`. The others keep it from being blank, or the same as another `sequence`'s.
pub(crate) fn grey_jpeg(side: u16, shade: u8, sequence: u64) -> Vec<u8> {
    let quarters = [[shade, 255], [(sequence / 256) as u8, (sequence * 7) as u8]];
    let pixel = |at: u16| quarters[usize::from(at / side * 2 / side)][usize::from(at % side * 2 / side)];
    encode_grey(&(0..side * side).map(pixel).collect::<Vec<_>>(), [side; 2], 100)
}

fn supervisor(boot: Boot) -> Supervisor {
    let provision = robot().provision().unwrap();
    let joints: Vec<_> = provision.joints.iter().map(|joint| JointConfig::new(joint.limits)).collect();
    Supervisor::new(Config::new(&joints, provision.calibration_hash()).unwrap(), boot)
}

/// What a test can break.
#[derive(Default)]
pub(crate) struct Faults {
    pub(crate) camera_frozen: bool,
    pub(crate) camera_closed: bool,
    /// Sent in place of the first camera's next frames.
    pub(crate) bad_frames: VecDeque<Vec<u8>>,
    pub(crate) uplink_cut: bool,
    pub(crate) downlink_cut: bool,
    pub(crate) unplugged: bool,
    pub(crate) stop_button: bool,
    pub(crate) base_jammed: bool,
    pub(crate) overheated: bool,
    pub(crate) next_inference_ms: Option<u64>,
    /// The host's next wait lasts this long, whatever it asked for.
    pub(crate) next_wait_ms: u64,
}

pub(crate) struct LoggedStep {
    pub(crate) ms: u64,
    pub(crate) goal: Vec<f64>,
    pub(crate) sequence: u64,
    pub(crate) shades: Vec<u8>,
    pub(crate) previous_goal: Vec<f64>,
    pub(crate) state: Vec<f32>,
    pub(crate) clamped: Vec<Clamped>,
}

pub(crate) type Keypress = fn(&Controls);
/// Returns both cameras' JPEGs, for a frame's number and the joints' angles.
type Renderer = Box<dyn FnMut(u64, [f64; 3]) -> [Vec<u8>; 2]>;
type Injection = Box<dyn FnOnce(&mut World)>;

pub(crate) struct World {
    pub(crate) ms: u64,
    pub(crate) faults: Faults,
    pub(crate) action: [f32; 2],
    pub(crate) inference_ms: u64,
    /// The supervisor's state and servo targets at each millisecond.
    pub(crate) trace: Vec<(State, [f64; 3])>,
    /// The highest torque limit that each servo has been given, in thousandths.
    pub(crate) peak_torque: [u16; 3],
    pub(crate) events: Vec<(u64, Event)>,
    pub(crate) policy_steps: Vec<LoggedStep>,
    pub(crate) controls: Rc<Controls>,
    /// With the millisecond of each.
    pub(crate) key_presses: Vec<(u64, Keypress)>,
    pub(crate) renderer: Option<Renderer>,
    supervisor: Supervisor,
    pub(crate) position: [f64; 3],
    pub(crate) powered: bool,
    to_host: VecDeque<u8>,
    frames: [Option<Frame>; 2],
    /// Happens once this many policy steps have been sent.
    inject: Option<(usize, Injection)>,
}

impl World {
    pub(crate) fn restart_controller(&mut self) {
        self.supervisor = supervisor(Boot::new(self.ms as u32, ResetCause::Watchdog));
    }

    /// Its allocations are the bench's own, not the loop's.
    pub(crate) fn advance(&mut self, ms: u64) {
        opt_out(|| (0..ms).for_each(|_| self.tick()));
    }

    pub(crate) fn state(&self) -> State {
        self.supervisor.status().state
    }

    /// Each state that the supervisor entered, and when.
    pub(crate) fn states(&self) -> Vec<(u64, State)> {
        let mut states: Vec<_> = (1..).zip(self.trace.iter().map(|&(state, _)| state)).collect();
        states.dedup_by_key(|&mut (_, state)| state);
        states
    }

    fn tick(&mut self) {
        self.ms += 1;
        self.key_presses.iter().filter(|(ms, _)| *ms == self.ms).for_each(|(_, press)| press(&self.controls));
        let mut sensed = Sensed::default();
        sensed.stop_button = self.faults.stop_button;
        for (poll, position) in sensed.joints.iter_mut().zip(self.position) {
            let mut reading = Reading::at(to_microradians(position));
            (reading.powered, reading.temperature) = (self.powered, self.faults.overheated.then_some(90));
            *poll = Poll::Answered(reading);
        }
        let drive = self.supervisor.tick(McuTime(self.ms * 1000), &sensed);
        let targets = [0, 1, 2].map(|joint| from_microradians(drive.joints[joint].goal));
        self.peak_torque = [0, 1, 2].map(|joint| drive.joints[joint].torque.max(self.peak_torque[joint]));
        self.powered = drive.joints[0].torque > 0;
        if self.powered {
            self.position = targets.map(|target| target - SAG);
        }
        if self.faults.base_jammed {
            self.position[0] = -1.0;
        }
        self.trace.push((self.state(), targets));
        while let Some(frame) = self.supervisor.next_frame(&mut [0; MAX_FRAME_BYTES]) {
            self.to_host.extend(frame.iter().filter(|_| !self.faults.downlink_cut));
        }

        if self.ms.is_multiple_of(FRAME_PERIOD_MS) {
            let sequence = self.ms / FRAME_PERIOD_MS;
            let frame = |jpeg| Some(Frame::new(jpeg, sequence, Duration::from_millis(self.ms)));
            let [first, second] = match &mut self.renderer {
                Some(render) => render(sequence, self.position),
                None => [sequence as u8, 250].map(|shade| grey_jpeg(16, shade, sequence)),
            };
            self.frames[0] = frame(self.faults.bad_frames.pop_front().unwrap_or(first));
            if !self.faults.camera_frozen {
                self.frames[1] = frame(second);
            }
        }
    }
}

pub(crate) struct Bench(RefCell<World>);

impl Bench {
    pub(crate) fn new() -> Self {
        Self(RefCell::new(World {
            ms: 0,
            faults: Faults::default(),
            action: [0.2, -0.4],
            inference_ms: 2,
            trace: Vec::new(),
            peak_torque: [0; 3],
            events: Vec::new(),
            policy_steps: Vec::new(),
            controls: Rc::default(),
            key_presses: Vec::new(),
            renderer: None,
            supervisor: supervisor(Boot::new(1, ResetCause::PowerOn)),
            position: RESTING,
            powered: false,
            to_host: VecDeque::new(),
            frames: [None, None],
            inject: None,
        }))
    }

    pub(crate) fn world(&self) -> RefMut<'_, World> {
        self.0.borrow_mut()
    }

    pub(crate) fn after_steps(self, steps: usize, inject: impl FnOnce(&mut World) + 'static) -> Self {
        self.world().inject = Some((steps, Box::new(inject)));
        self
    }

    /// Runs the usual policy on the usual robot, with a pause of 300 ms.
    pub(crate) fn run_episodes(&self, episodes: u64) -> Report {
        self.run(contract(), robot(), RunOptions { pause: Duration::from_millis(300), ..for_episodes(episodes) })
    }

    pub(crate) fn run(&self, contract: Contract, robot: Robot, options: RunOptions) -> Report {
        self.world().controls = Rc::new(Controls::new(&contract));
        let job = Job::new(contract, robot, options, "the test").unwrap();
        let (cameras, actor) = ([&Device(self, 0) as _, &Device(self, 1) as _], &mut Device(self, 0));
        self.connect(&job, |devices| saccade_control::run(&job, devices, &cameras, actor))
    }

    pub(crate) fn connect<T>(&self, job: &Job, work: impl FnOnce(Devices) -> T) -> T {
        let config = SerialLink::config(job).unwrap().with_nonce(self.world().ms + 7);
        let (controls, transport) = (self.world().controls.clone(), &mut Device(self, 0));
        let link = &mut SerialLink::new(job, config, transport, self);
        work(Devices { clock: self, link, callback: &mut Device(self, 0), controls: &controls })
    }
}

impl Clock for Bench {
    fn now(&self) -> Duration {
        Duration::from_millis(self.world().ms)
    }

    fn sleep(&self, duration: Duration) {
        self.world().advance(duration.as_millis().max(1) as u64);
    }
}

/// One device's view of the bench. The number tells cameras apart.
struct Device<'a>(&'a Bench, usize);

impl Transport for Device<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut world = self.0.world();
        if !world.faults.uplink_cut && !world.faults.unplugged {
            let now = McuTime(world.ms * 1000);
            world.supervisor.receive(now, bytes);
        }
        Ok(bytes.len())
    }

    fn read(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        let until = self.0.now() + timeout;
        let mut world = self.0.world();
        assert!(world.ms < 120_000, "the run never ends");
        if world.faults.unplugged {
            return Err(io::Error::other("the device has gone"));
        }
        let overslept_ms = std::mem::take(&mut world.faults.next_wait_ms);
        world.advance(overslept_ms);
        while world.to_host.is_empty() && Duration::from_millis(world.ms) < until {
            world.advance(1);
        }
        io::Read::read(&mut world.to_host, buffer)
    }
}

impl FrameSource for Device<'_> {
    fn newest(&self) -> Result<Option<Frame>, StreamLost> {
        let world = self.0.world();
        if world.faults.camera_closed {
            return Err(StreamLost("it closed the connection".to_owned()));
        }
        Ok(world.frames[self.1].clone())
    }
}

impl Actor for Device<'_> {
    fn act(&mut self, policy: &mut PolicyState) -> Result<(), String> {
        let mut world = self.0.world();
        let ms = world.faults.next_inference_ms.take().unwrap_or(world.inference_ms);
        world.advance(ms);
        policy.action.copy_from_slice(&world.action);
        Ok(())
    }
}

impl Callback for Device<'_> {
    fn event(&mut self, time: Duration, event: Event) {
        self.0.world().events.push((time.as_millis() as u64, event));
    }

    fn step(&mut self, step: &Step) {
        let mut world = self.0.world();
        opt_out(|| {
            world.policy_steps.extend(step.decision.map(|decision| LoggedStep {
                ms: step.began.as_millis() as u64,
                goal: step.goal.to_vec(),
                sequence: step.frames[0].as_ref().unwrap().sequence,
                shades: decision.policy.images.iter().map(|image| image[0]).collect(),
                previous_goal: decision.previous_goal.to_vec(),
                state: decision.policy.state.clone(),
                clamped: step.robot.clamped.clone(),
            }))
        });
        let sent = world.policy_steps.len();
        if let Some((_, inject)) = world.inject.take_if(|(steps, _)| *steps == sent) {
            inject(&mut world);
        }
    }
}
