//! The robot file's limits hold, whatever a policy's contract claims and whatever its graph gives.

use saccade_contract::{ActionMapping, Contract, Joint, Robot};
use saccade_control::{Job, Level, StopOutcome, StopReason};
use saccade_protocol::{Clamped, State};

use crate::bench::{Bench, World, contract, ending, for_episodes, robot};

const HUGE: f64 = 1e15;

/// With the widest limits that a contract can state.
fn unlimited(action: ActionMapping) -> Contract {
    let mut contract = contract();
    contract.joints = ["wrist", "base"].map(|name| Joint::new(name, [-2000.0, 2000.0], 2000.0, 2000.0)).into();
    (contract.action, contract.episode_steps) = (action, Some(40));
    contract
}

fn huge_steps() -> ActionMapping {
    ActionMapping::JointDelta { max_step: vec![HUGE], max_lead: vec![HUGE] }
}

/// The greatest angle, speed and acceleration of any servo's target, from one millisecond to the next.
fn peaks(world: &World) -> [f64; 3] {
    let mut peaks = [0.0_f64; 3];
    for (window, joint) in world.trace.windows(3).flat_map(|window| (0..3).map(move |joint| (window, joint))) {
        let [before, now, next] = [0, 1, 2].map(|ms| window[ms].1[joint]);
        let motion = [next, (next - now) * 1e3, (next - 2.0 * now + before) * 1e6];
        peaks.iter_mut().zip(motion).for_each(|(peak, value)| *peak = peak.max(value.abs()));
    }
    peaks
}

#[test]
fn no_contract_or_output_takes_a_servo_past_the_robots_range_speed_acceleration_or_torque() {
    let (most, least) = (f32::MAX, f32::MIN);
    let huge_angles = ActionMapping::JointPosition { offset: vec![HUGE], scale: vec![HUGE], clip: None };
    for action in [huge_steps(), huge_angles] {
        // The output changes when the joints are at full speed.
        for (first, then) in [(most, most), (least, least), (most, least), (most, f32::NAN), (least, f32::INFINITY)] {
            let bench = Bench::new().after_steps(8, move |world| world.action = [then; 2]);
            bench.world().action = [first; 2];
            let report = bench.run(unlimited(action.clone()), robot(), for_episodes(1));
            let mut world = bench.world();
            world.advance(1000);

            let [angle, speed, acceleration] = peaks(&world);
            let case = format!("{first} then {then}: {angle} rad, {speed} rad/s, {acceleration} rad/s², {report:?}");
            // Each limit is also reached. Targets are whole microradians, which blurs their differences.
            assert!(if first == then { angle == 2.0 } else { angle <= 2.0 }, "{case}");
            assert!((speed - 3.0).abs() < 0.002 && (acceleration - 30.0).abs() < 3.5, "{case}");
            assert_eq!(world.peak_torque, [600; 3], "{case}");
            let reason = if then.is_finite() { StopReason::Episodes } else { StopReason::PolicyFailed };
            assert_eq!(report.stop.reason, reason, "{case}");
        }
    }
}

#[test]
fn the_stricter_of_the_policys_and_the_robots_torque_cap_applies() {
    // The robot file allows 0.6, and the policy's second joint is the robot's first.
    for (trained, expected) in [(vec![0.2, 0.9], [600, 600, 200]), (vec![0.45], [450, 600, 450]), (vec![], [600; 3])] {
        let (bench, mut contract) = (Bench::new(), contract());
        contract.max_torque = trained;
        assert_eq!(bench.run(contract, robot(), for_episodes(1)).stop.reason, StopReason::Episodes);
        assert_eq!(bench.world().peak_torque, expected);
    }
}

#[test]
fn goals_stop_at_the_robots_narrower_range_and_check_says_what_the_policy_misses() {
    let (bench, mut contract) = (Bench::new(), contract());
    (contract.joints[0], contract.joints[1].range) = (Joint::new("wrist", [-4.0, 4.0], 4.0, 20.0), [-2.0, 2.1]);
    (contract.max_torque, contract.episode_steps) = (vec![1.0, 0.6], Some(100));
    bench.world().action = [1.0, 0.0];
    assert_eq!(bench.run(contract.clone(), robot(), for_episodes(1)).stop.reason, StopReason::Episodes);
    assert_eq!(bench.world().policy_steps[99].goal[2], 2.0);
    let is_reported = |step: usize| bench.world().policy_steps[step].clamped[2].contains(Clamped::POSITION);
    assert_eq!([0, 99].map(is_reported), [false, true]);

    let job = Job::new(contract, robot(), for_episodes(1), "a.onnx").unwrap();
    let findings = saccade_control::check(&job, &bench, None, &[None, None], None);
    let found = findings.iter().filter(|finding| finding.check == "policy_limits");
    let found: Vec<_> = found.map(|finding| (finding.level, finding.message.split_once(": ").unwrap().1)).collect();
    let wrist = "-2.00 to 2.00 rad of -4.00 to 4.00, 3 rad/s of 4, 60% torque of 100";
    assert_eq!(found, [(Level::Warning, wrist), (Level::Good, "-2.00 to 2.00 rad of -2.00 to 2.10")]);
}

#[test]
fn a_start_pose_outside_the_robots_range_is_refused() {
    let mut contract = unlimited(huge_steps());
    contract.start_pose[0] = 2.01;
    let refusal = Job::new(contract, robot(), for_episodes(1), "a.onnx").unwrap_err().to_string();
    assert!(refusal.contains("`wrist` at 2.01 rad, outside the robot's range"), "{refusal}");
}

#[test]
fn a_controller_that_allows_more_than_the_robot_file_is_not_armed() {
    let tightenings: [fn(&mut Robot); 7] = [
        |robot| robot.joints[0].range[1] = 1.5,
        |robot| robot.joints[0].max_speed = 1.0,
        |robot| robot.joints[0].max_acceleration = 10.0,
        |robot| robot.servos[0].max_torque = 0.3,
        |robot| robot.servos[0].max_tracking_error = 0.1,
        |robot| robot.servos[0].max_temperature = 40.0,
        |robot| robot.servos[0].voltage = Some([6.0, 8.0]),
    ];
    for tighten in tightenings {
        let (bench, mut tighter) = (Bench::new(), robot());
        tighten(&mut tighter);
        let report = bench.run(unlimited(huge_steps()), tighter, for_episodes(1));
        assert_eq!(ending(&report), (StopReason::Refused, StopOutcome::NeverArmed), "{report:?}");
        let world = bench.world();
        assert_eq!((world.states(), world.peak_torque), (vec![(1, State::Disarmed)], [0; 3]));
    }
}
