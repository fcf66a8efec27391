//! The supervisor, between a scripted robot and a scripted control loop, on a clock of its own.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saccade_unitree::{
    Command, Fault, Limits, LowCmd, LowState, MAX_TORQUE, MOTORS, Mode, MotorTarget, PERIOD, Remote, Response, Service,
    SportMode, Supervisor, Wish,
};

const RANGES: [[f32; 2]; 3] = [[-1.0, 1.0], [-0.5, 3.4], [-2.72, -0.84]];
const LYING: [f32; 3] = [0.0, 1.3, -2.7];
const STANDING: [f32; 3] = [0.0, 0.8, -1.5];
const TORQUE_SHARE: f32 = 0.8;
const MAX_GAINS: [f32; 2] = [100.0, 8.0];
const TICKS_IN_A_STEP: u32 = 10;

fn legs<T: Copy>(leg: [T; 3]) -> [T; MOTORS] {
    std::array::from_fn(|motor| leg[motor % 3])
}

fn walking() -> Wish {
    Wish::Policy(legs(STANDING).map(|q| MotorTarget { q, kp: 30.0, kd: 1.5, ..MotorTarget::default() }))
}

fn is_damping(command: &LowCmd) -> bool {
    command.motor_cmd[..MOTORS].iter().all(|it| (it.mode, it.kp, it.tau, it.dq) == (1, 0.0, 0.0, 0.0) && it.kd > 0.0)
}

struct Bench {
    supervisor: Supervisor,
    ticks: u32,
    state: LowState,
    /// What the control loop sends at each of its steps, if it runs.
    wish: Option<Wish>,
    is_ticking: bool,
    is_connected: bool,
    /// Whether the joints go where they are told.
    follows: bool,
    other_writers: u128,
    /// The built-in controller's name, and whether it does as it is asked.
    sport_mode: (&'static str, bool),
    requests: Vec<i64>,
}

impl Bench {
    fn new() -> Self {
        let limits = Limits {
            ranges: legs(RANGES),
            max_torque: [TORQUE_SHARE; MOTORS],
            max_gains: MAX_GAINS,
            max_tilt: 1.0,
            max_temperature: 70.0,
            min_battery: 10.0,
            remote_timeout: Some(Duration::from_millis(80)),
        };
        let mut state = LowState::default();
        (state.imu_state.quaternion[0], state.bms_state.soc, state.wireless_remote[0][0]) = (1.0, 80, 0x55);
        state.motor_state.iter_mut().zip(legs(STANDING)).for_each(|(motor, q)| (motor.q, motor.tau_est) = (q, 6.0));
        Self {
            supervisor: Supervisor::new(limits, false, 100),
            ticks: 0,
            state,
            wish: Some(Wish::Arm),
            is_ticking: true,
            is_connected: true,
            follows: true,
            other_writers: 0,
            sport_mode: ("normal", true),
            requests: Vec::new(),
        }
    }

    fn walking() -> Self {
        let mut bench = Self::new();
        for (wish, mode) in
            [(Wish::Arm, Mode::Passive), (Wish::Stand(legs(STANDING)), Mode::Standing), (walking(), Mode::Policy)]
        {
            bench.wish = Some(wish);
            bench.run(3.0);
            assert_eq!((bench.mode(), bench.fault()), (mode, None));
        }
        bench
    }

    fn mode(&self) -> Mode {
        self.supervisor.telemetry().mode
    }

    fn fault(&self) -> Option<Fault> {
        self.supervisor.telemetry().fault
    }

    fn run(&mut self, seconds: f64) -> Vec<LowCmd> {
        (0..(seconds / PERIOD.as_secs_f64()).round() as u32).filter_map(|_| self.tick()).collect()
    }

    fn tick(&mut self) -> Option<LowCmd> {
        self.ticks += 1;
        let now = PERIOD * self.ticks;
        self.state.tick += u32::from(self.is_ticking);
        self.state.crc = self.state.checksum();
        self.is_connected.then(|| self.supervisor.receive_state(now, &self.state));
        (0..self.other_writers).for_each(|writer| self.supervisor.receive_other_command(now, writer));
        if let Some(wish) = self.wish.filter(|_| self.ticks.is_multiple_of(TICKS_IN_A_STEP)) {
            let basis = self.supervisor.telemetry().captured.unwrap_or_default();
            self.supervisor.receive_command(now, &Command { basis, wish });
        }
        let output = self.supervisor.tick(now);
        if let Some((service, request)) = output.request {
            self.requests.push(request.api_id);
            match (service, request.api_id, self.sport_mode.1) {
                (Service::Sport, 1005, true) => self.place(legs(LYING)),
                (Service::MotionSwitcher, 1003, true) => self.sport_mode.0 = "",
                _ => {}
            }
            let data = format!(r#"{{"name":"{}"}}"#, self.sport_mode.0);
            self.supervisor.receive_response(
                now,
                &Response { id: request.id, api_id: request.api_id, data, ..Response::default() },
            );
        }
        let driven = output.command.filter(|command| self.follows && !is_damping(command));
        driven.into_iter().for_each(|command| self.place(std::array::from_fn(|motor| command.motor_cmd[motor].q)));
        output.command
    }

    fn place(&mut self, pose: [f32; MOTORS]) {
        self.state.motor_state.iter_mut().zip(pose).for_each(|(motor, q)| motor.q = q);
    }
}

#[test]
fn it_lays_the_robot_down_before_it_releases_sport_mode_and_sends_nothing_until_then() {
    let mut bench = Bench::new();
    bench.wish = None;
    assert!(bench.run(2.0).is_empty());
    assert_eq!((bench.supervisor.telemetry().sport_mode, &bench.requests[..]), (SportMode::Active, &[1001][..]));
    bench.wish = Some(Wish::Arm);
    while bench.tick().is_none() {
        assert!(bench.ticks < 5000);
    }
    assert_eq!((bench.sport_mode.0, &bench.requests[..]), ("", &[1001, 1005, 1003, 1001][..]));
    assert!(bench.run(1.0).iter().all(is_damping));
}

#[test]
fn a_robot_that_stays_standing_keeps_its_own_controller() {
    let mut bench = Bench::new();
    bench.sport_mode.1 = false;
    assert!(bench.run(12.0).is_empty() && !bench.requests.contains(&1003));
    assert_eq!(bench.supervisor.telemetry().sport_mode, SportMode::StillStanding);
}

#[test]
fn another_writer_keeps_it_from_arming() {
    // The built-in controller may be one writer, until it has stopped.
    for (name, writers) in [("", 1), ("normal", 2)] {
        let mut bench = Bench::new();
        (bench.sport_mode.0, bench.other_writers) = (name, writers);
        assert!(bench.run(5.0).is_empty());
        assert_eq!((bench.fault(), &bench.requests[..]), (Some(Fault::OtherWriter), &[1001][..]));
    }
}

#[test]
fn it_stands_up_and_lies_down_without_a_jump_and_takes_a_policy_only_when_standing() {
    let mut bench = Bench::new();
    bench.run(3.0);
    bench.wish = Some(walking());
    assert!(bench.run(0.5).iter().all(is_damping));
    let mut commands = Vec::new();
    for (wish, mode) in
        [(Wish::Stand(legs(STANDING)), Mode::Standing), (walking(), Mode::Policy), (Wish::LieDown, Mode::Passive)]
    {
        bench.wish = Some(wish);
        commands.extend(bench.run(2.5).into_iter().filter(|command| !is_damping(command)));
        assert_eq!((bench.mode(), bench.fault()), (mode, None));
    }
    let calves = Vec::from_iter(commands.iter().map(|command| command.motor_cmd[2].q));
    assert!(calves.windows(2).all(|pair| (pair[1] - pair[0]).abs() < 0.005));
    assert!(calves[0] < -2.6 && calves[calves.len() / 2] == STANDING[2] && calves[calves.len() - 1] < -2.6);
}

#[test]
fn each_fault_damps_within_100_ms_and_for_good() {
    let causes: [(fn(&mut Bench), _); 10] = [
        (|it| it.state.imu_state.quaternion = [0.6_f32.cos(), 0.6_f32.sin(), 0.0, 0.0], Fault::Tilt(1.2)),
        (|it| it.is_ticking = false, Fault::StaleState),
        (|it| it.is_connected = false, Fault::StaleState),
        (|it| it.wish = None, Fault::LateAction),
        (
            |it| it.wish = Some(Wish::Policy([MotorTarget { q: f32::NAN, ..MotorTarget::default() }; MOTORS])),
            Fault::NonFiniteAction,
        ),
        (|it| it.state.motor_state[4].temperature = 71, Fault::Hot { motor: 4, degrees: 71 }),
        (|it| it.state.bms_state.soc = 9, Fault::LowBattery(9)),
        (|it| it.state.wireless_remote = Default::default(), Fault::RemoteLost),
        (|it| it.state.wireless_remote[0][2..4].copy_from_slice(&Remote::STOP.to_le_bytes()), Fault::StopKey),
        (|it| it.other_writers = 1, Fault::OtherWriter),
    ];
    for ((cause, fault), phase) in
        causes.into_iter().flat_map(|case| (0..TICKS_IN_A_STEP).step_by(3).map(move |phase| (case, phase)))
    {
        let mut bench = Bench::walking();
        (0..phase).for_each(|_| assert!(!is_damping(&bench.tick().unwrap())));
        let sound = bench.state;
        cause(&mut bench);
        assert!(bench.run(0.1).last().is_some_and(is_damping), "{fault}");
        assert_eq!(bench.fault().map(|found| found.to_string()), Some(fault.to_string()));
        (bench.state, bench.is_ticking, bench.is_connected, bench.other_writers) = (sound, true, true, 0);
        bench.wish = Some(Wish::Stand(legs(STANDING)));
        assert!(bench.run(1.0).iter().all(is_damping), "{fault}");
    }
}

#[test]
fn a_damaged_state_is_not_believed() {
    let mut bench = Bench::walking();
    let mut state = bench.state;
    (state.tick, state.bms_state.soc) = (state.tick + 1, 1);
    bench.supervisor.receive_state(PERIOD * bench.ticks, &state);
    assert_eq!((bench.supervisor.telemetry().damaged_states, bench.supervisor.telemetry().battery), (1, 80));
}

fn targets() -> impl Strategy<Value = Wish> {
    let number =
        |most: f32| prop_oneof![30 => -most..most, 1 => prop::sample::select(vec![2.146e9, f32::MAX, f32::MIN])];
    let target = (number(5.0), number(30.0), number(60.0), number(200.0), number(20.0));
    prop::array::uniform12(target.prop_map(|(q, dq, tau, kp, kd)| MotorTarget { q, dq, tau, kp, kd }))
        .prop_map(Wish::Policy)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_wish_gets_past_the_limits(
        steps in prop::collection::vec((
            prop_oneof![20 => targets(), 1 => Just(Wish::LieDown), 1 => prop::array::uniform12(-9.0_f32..9.0).prop_map(Wish::Stand)],
            prop::array::uniform12(-3.0_f32..3.5),
            -25.0_f32..25.0,
        ), 1..30),
    ) {
        let mut bench = Bench::walking();
        bench.follows = false;
        for (wish, pose, speed) in steps {
            bench.wish = Some(wish);
            bench.place(pose);
            bench.state.motor_state.iter_mut().for_each(|motor| motor.dq = speed);
            for command in bench.run(0.02).iter().filter(|command| !is_damping(command)) {
                prop_assert_eq!(command.crc, command.checksum());
                for (index, (motor, [low, high])) in command.motor_cmd.iter().zip(legs(RANGES)).enumerate() {
                    let torque = motor.tau + motor.kp * (motor.q - pose[index]) + motor.kd * (motor.dq - speed);
                    prop_assert!(torque.abs() < TORQUE_SHARE * MAX_TORQUE[index % 3] + 0.01, "{torque} from {motor:?}");
                    prop_assert!((low..=high).contains(&motor.q), "{motor:?}");
                    prop_assert!((0.0..=MAX_GAINS[0]).contains(&motor.kp) && (0.0..=MAX_GAINS[1]).contains(&motor.kd));
                }
            }
        }
    }
}
