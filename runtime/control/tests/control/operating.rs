//! The operator's controls, and policies that observe more than joint positions.

use std::time::Duration;

use saccade_contract::{ActionMapping, ObservationTerm, Quantity, UserCommand};
use saccade_control::{Controls, Event, Job, Level, Report, RunOptions, Stop, StopOutcome, StopReason};
use saccade_protocol::State;

use crate::bench::{Bench, Keypress, RESTING, World, contract, ending, for_episodes, robot};

fn run(bench: &Bench, options: RunOptions) -> Report {
    bench.run(contract(), robot(), RunOptions { episodes: Some(1), ..options })
}

fn time_of(world: &World, event: Event) -> u64 {
    world.events.iter().find(|(_, happened)| *happened == event).unwrap().0
}

fn is_still(world: &World, from_ms: u64, to_ms: u64) -> bool {
    let trace = &world.trace[from_ms as usize..to_ms as usize];
    trace.iter().all(|now| *now == (State::Active, trace[trace.len() - 1].1))
}

#[test]
fn a_dry_run_runs_the_policy_and_never_arms() {
    let bench = Bench::new();
    let report = run(&bench, RunOptions { dry_run: true, ..RunOptions::default() });
    assert_eq!((ending(&report), report.steps), ((StopReason::Episodes, StopOutcome::NeverArmed), 10));
    let world = bench.world();
    assert_eq!(world.states(), [(1, State::Disarmed)]);
    assert!((world.policy_steps[0].goal[0] - (RESTING[0] - 0.04)).abs() < 1e-6);
}

#[test]
fn a_slowed_run_makes_the_same_moves_in_more_time() {
    let (fast, slow) = (Bench::new(), Bench::new());
    run(&fast, RunOptions::default());
    let report = run(&slow, RunOptions { speed: 0.1, ..RunOptions::default() });
    assert_eq!((report.stop.reason, report.missed_deadlines), (StopReason::Episodes, 0));
    let (fast, slow) = (fast.world(), slow.world());
    assert!(fast.policy_steps.iter().map(|step| &step.goal).eq(slow.policy_steps.iter().map(|step| &step.goal)));
    assert_eq!(slow.policy_steps[9].ms - slow.policy_steps[0].ms, 9 * 500);
    let fastest =
        slow.trace[100..].windows(2).map(|pair| (pair[1].1[0] - pair[0].1[0]).abs() * 1e3).fold(0.0, f64::max);
    assert!((0.09..=0.101).contains(&fastest), "{fastest}");
}

#[test]
fn a_pause_freezes_the_move_to_the_start_and_the_episode_and_both_go_on_after_it() {
    let bench = Bench::new().after_steps(4, |world| {
        world.controls.toggle_pause();
        world.key_presses.push((world.ms + 7000, Controls::toggle_pause));
    });
    bench.world().key_presses = vec![(1800, Controls::toggle_pause), (8800, Controls::toggle_pause)];
    let report = run(&bench, RunOptions::default());
    assert_eq!((report.stop.reason, report.steps, report.missed_deadlines), (StopReason::Episodes, 10, 0));
    let world = bench.world();
    assert!(is_still(&world, 1950, 8800) && time_of(&world, Event::AtStart(0)) > 9000);
    assert!((world.trace[8000].1[0] - RESTING[0]).abs() > 0.05);
    let (before, after) = (world.policy_steps[3].ms, world.policy_steps[4].ms);
    assert!(after - before >= 7000 && is_still(&world, before + 200, after));
}

#[test]
fn step_by_step_each_confirmation_allows_one_move_and_early_ones_allow_none() {
    let bench = Bench::new();
    let presses = [100, 3000, 3500, 8000, 9000];
    bench.world().key_presses = presses.map(|ms| (ms, Controls::confirm as Keypress)).into();
    let duration = Some(Duration::from_secs(12));
    let report = run(&bench, RunOptions { step_by_step: true, duration, ..RunOptions::default() });
    let world = bench.world();
    assert!(is_still(&world, time_of(&world, Event::Armed), 3000));
    assert_eq!(world.policy_steps.iter().map(|step| step.ms / 100).collect::<Vec<_>>(), [80, 90]);
    assert_eq!(report.stop.reason, StopReason::Seconds);
}

#[test]
fn an_emergency_stop_latches() {
    let bench = Bench::new().after_steps(3, |world| world.controls.emergency_stop());
    let report = run(&bench, RunOptions::default());
    assert_eq!((ending(&report), report.steps), ((StopReason::EmergencyStop, StopOutcome::Stopped), 3));
    assert_eq!(run(&bench, RunOptions::default()).stop.reason, StopReason::ControllerFault);
    assert_eq!(bench.world().state(), State::EStop);
}

#[test]
fn a_failed_check_keeps_the_robot_disarmed_and_a_warning_does_not() {
    let (bench, mut unchecked) = (Bench::new(), robot());
    unchecked.to_check.push("the zeros".to_owned());
    let report = bench.run(contract(), unchecked, RunOptions::default());
    assert_eq!(report.stop, Stop { reason: StopReason::CheckFailed, cause: "not checked yet: the zeros".to_owned() });
    assert_eq!(bench.world().states(), [(1, State::Disarmed)]);

    let report = run(&bench, RunOptions::default());
    assert!(report.findings.iter().any(|finding| (finding.check, finding.level) == ("delay", Level::Warning)));
    assert_eq!(report.stop.reason, StopReason::Episodes);
}

#[test]
fn latency_and_inference_time_are_checked_against_training_and_the_period() {
    let cases = [(0.1, 2, vec![]), (0.01, 2, vec!["delay"]), (0.1, 30, vec!["inference"])];
    for (camera_delay, inference_ms, expected) in cases {
        let (bench, mut contract) = (Bench::new(), contract());
        (contract.camera_delay, bench.world().inference_ms) = ([0.0, camera_delay], inference_ms);
        let findings = bench.run(contract, robot(), for_episodes(1)).findings;
        assert_eq!(findings.iter().map(|finding| finding.check).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_wrapped_policy_gets_its_commands_its_last_action_and_its_history() {
    let mut contract = contract();
    let command = ObservationTerm { name: Some("forward".to_owned()), ..ObservationTerm::new(Quantity::Command) };
    contract.commands = vec![UserCommand { name: "forward".to_owned(), range: [0.0, 1.0], default: 0.25 }];
    contract.observation = vec![command, ObservationTerm::new(Quantity::LastAction)];
    contract.action = ActionMapping::JointPosition { offset: vec![0.1, 0.3], scale: vec![0.5], clip: None };
    contract.history.steps = 2;
    let bench = Bench::new().after_steps(1, |world| world.controls.set_command(0, 7.0));
    bench.run(contract.clone(), robot(), for_episodes(2));
    let steps = &bench.world().policy_steps;
    assert_eq!(steps[0].state, [0.25, 0.0, 0.0, 0.25, 0.0, 0.0]);
    assert_eq!(steps[1].state, [0.25, 0.0, 0.0, 1.0, 0.2, -0.4]);
    assert_eq!(steps[10].state, [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert!((steps[5].goal[2] - 0.2).abs() < 1e-6 && (steps[5].goal[0] - 0.1).abs() < 1e-6);

    contract.observation.push(ObservationTerm::new(Quantity::LinearVelocity));
    let refusal = Job::new(contract, robot(), for_episodes(2), "").unwrap_err().to_string();
    assert!(refusal.contains("`linear_velocity`, which this robot cannot supply"), "{refusal}");
}

#[test]
fn a_frame_stack_holds_earlier_steps_images_and_starts_afresh_with_each_episode() {
    let oldest_shades = |frames: usize| {
        let (bench, mut contract) = (Bench::new(), contract());
        contract.cameras[0].frames = frames;
        bench.run(contract, robot(), for_episodes(2));
        bench.world().policy_steps.iter().map(|step| step.shades[0]).collect::<Vec<_>>()
    };
    let (seen, stacked) = (oldest_shades(1), oldest_shades(3));
    let two_steps_ago: Vec<u8> =
        (0..20_usize).map(|step| seen[step / 10 * 10 + (step % 10).saturating_sub(2)]).collect();
    assert!(stacked == two_steps_ago && stacked != seen, "{seen:?} {stacked:?}");
}

#[test]
fn a_step_allocates_nothing() {
    let allocations = |steps: u32| {
        let (bench, mut contract, options) = (Bench::new(), contract(), for_episodes(1));
        contract.episode_steps = Some(steps);
        allocation_counter::measure(|| assert_eq!(bench.run(contract, robot(), options).steps, u64::from(steps)))
            .count_total
    };
    // Long enough for the link's window of pings to fill.
    assert_eq!(allocations(700), allocations(1400));
}
