//! Runs that end normally.

use std::time::Duration;

use saccade_control::{Event, Job, RunOptions, StopOutcome, StopReason};
use saccade_protocol::State;

use crate::bench::{Bench, RESTING, SAG, World, contract, ending, for_episodes, robot};

fn near(found: &[f64], wanted: &[f64]) -> bool {
    found.len() == wanted.len() && found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-5)
}

fn step_times(world: &World) -> Vec<u64> {
    world.policy_steps.iter().map(|step| step.ms - world.policy_steps[0].ms).collect()
}

/// The highest speed of any joint's target over 50 ms, between two times.
fn peak_speed(world: &World, from_ms: u64, to_ms: u64) -> f64 {
    let windows = world.trace[from_ms as usize..to_ms as usize].windows(51);
    let speeds = windows.flat_map(|window| [0, 1, 2].map(|joint| (window[50].1[joint] - window[0].1[joint]) / 0.05));
    speeds.map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn episodes_keep_their_schedule_and_the_robot_is_left_holding() {
    let bench = Bench::new();
    let report = bench.run_episodes(2);
    assert_eq!(ending(&report), (StopReason::Episodes, StopOutcome::Holding));
    assert_eq!((report.steps, report.episodes, report.missed_deadlines, report.corrupt_frames), (20, 2, 0, 0));
    assert_eq!(report.compute_ms.map(|spread| (spread.p50, spread.max)), Some((2.0, 2.0)));
    assert!(report.frame_age_ms.is_some_and(|spread| spread.p50 > 2.0 && spread.max < 35.0));

    let mut world = bench.world();
    let (times, events): (Vec<u64>, Vec<Event>) = world.events.iter().copied().unzip();
    let episode = |number| [Event::AtStart(number), Event::EpisodeStart(number), Event::EpisodeEnd(number)];
    assert_eq!(events, [&[Event::Armed][..], &episode(0), &episode(1)].concat());
    for (times, steps) in times[1..].chunks(3).zip(world.policy_steps.chunks(10)) {
        assert_eq!((times[1] - times[0], times[2] - times[1]), (300, 9 * 50 + 2 + 50));
        assert!(steps.iter().map(|step| step.ms).eq((0..10).map(|step| times[1] + 50 * step)));
    }

    world.advance(9000);
    let states: Vec<_> = world.states().into_iter().map(|(_, state)| state).collect();
    assert_eq!(states, [State::Disarmed, State::Active, State::Hold, State::Relax, State::Disarmed]);
}

#[test]
fn the_move_to_the_start_is_slow_and_other_joints_stay_put() {
    let bench = Bench::new();
    bench.run_episodes(2);
    let world = bench.world();
    let times: Vec<u64> = world.events.iter().map(|&(ms, _)| ms).collect();
    assert!(near(&world.trace[times[0] as usize].1, &RESTING));
    let peak = peak_speed(&world, 1, times[1]);
    assert!((0.55..0.62).contains(&peak), "{peak}");
    assert!(peak_speed(&world, times[3], times[4]) < 0.62);
    for (at_start, begins) in [(times[1], times[2]), (times[4], times[5])] {
        let pause = &world.trace[at_start as usize + 20..begins as usize];
        assert!(pause.iter().all(|(_, targets)| near(targets, &[0.3, RESTING[1], 0.1])));
    }
    assert!(world.trace.iter().all(|(_, targets)| targets[1] == RESTING[1]));
}

#[test]
fn the_policy_sees_and_drives_by_name_from_the_start_pose() {
    let bench = Bench::new();
    bench.run_episodes(2);
    for episode in bench.world().policy_steps.chunks(10) {
        let state: Vec<f64> = episode[0].state.iter().map(|&value| value.into()).collect();
        assert!(near(&state, &[0.1 - SAG, 0.3 - SAG, SAG, SAG]), "{state:?}");
        for (done, step) in (0..).map(f64::from).zip(episode) {
            assert!(near(&step.previous_goal, &[0.1 + 0.02 * done, 0.3 - 0.04 * done]));
            assert!(near(&step.goal, &[0.26 - 0.04 * done, RESTING[1], 0.12 + 0.02 * done]), "{:?}", step.goal);
            assert_eq!((step.sequence, &step.shades[..]), (step.ms / 33, &[step.sequence as u8, 250][..]));
        }
    }
}

#[test]
fn the_policys_speed_limit_is_the_one_enforced() {
    let bench = Bench::new();
    bench.world().action = [1.0, -1.0];
    bench.run_episodes(1);
    let world = bench.world();
    // The actions ask for 2 rad/s and the robot allows 3.
    let peak = peak_speed(&world, 1, world.ms);
    assert!((peak - 1.0).abs() < 1e-3, "{peak}");
}

#[test]
fn a_late_step_skips_periods_and_never_catches_up() {
    for (inference_ms, next_ms, missed) in [(50, 150, 0), (51, 200, 1), (120, 250, 2)] {
        let bench = Bench::new().after_steps(2, move |world| world.faults.next_inference_ms = Some(inference_ms));
        let report = bench.run_episodes(1);
        assert_eq!((report.stop.reason, report.steps, report.missed_deadlines), (StopReason::Episodes, 10, missed));
        assert_eq!(step_times(&bench.world())[..5], [0, 50, 100, next_ms, next_ms + 50]);
    }
    // Woken 40 ms late, the loop must not step again 10 ms later.
    let bench = Bench::new().after_steps(1, |world| world.faults.next_wait_ms = 88);
    assert_eq!(bench.run_episodes(1).missed_deadlines, 1);
    assert_eq!(step_times(&bench.world())[..3], [0, 90, 150]);
}

#[test]
fn a_corrupt_frame_is_counted_and_the_last_image_stands_in() {
    let bench = Bench::new().after_steps(3, |world| world.faults.bad_frames = vec![vec![0xff, 0xd8, 0]; 2].into());
    let report = bench.run_episodes(1);
    assert_eq!((report.stop.reason, report.steps), (StopReason::Episodes, 10));
    let world = bench.world();
    let stand_ins = world.policy_steps.windows(2).filter(|pair| pair[0].shades == pair[1].shades).count();
    assert!(stand_ins > 0 && stand_ins as u64 == report.corrupt_frames, "{stand_ins}, {report:?}");
}

#[test]
fn a_time_limit_counts_from_arming_and_ends_an_endless_episode() {
    let (bench, mut endless, mut options) = (Bench::new(), contract(), RunOptions::default());
    bench.world().action = [0.0; 2];
    (endless.episode_steps, options.duration) = (None, Some(Duration::from_secs(4)));
    let report = bench.run(endless, robot(), options);
    assert_eq!((ending(&report), report.episodes), ((StopReason::Seconds, StopOutcome::Holding), 0));
    assert!(report.steps > 40);
    let world = bench.world();
    let active_ms = world.states()[2].0 - world.events[0].0;
    assert!((4000..=4011).contains(&active_ms), "{active_ms}");
}

#[test]
fn a_new_run_takes_over_a_holding_robot_and_waits_out_a_relaxing_one() {
    use State::{Active, Disarmed, Hold, Relax};
    for (gap_ms, between) in [(1000, &[Hold][..]), (5500, &[Hold, Relax, Disarmed])] {
        let bench = Bench::new();
        bench.run_episodes(1);
        bench.world().advance(gap_ms);
        assert_eq!(bench.run_episodes(1).stop.reason, StopReason::Episodes);
        let states: Vec<_> = bench.world().states().into_iter().map(|(_, state)| state).collect();
        assert_eq!(states, [&[Disarmed, Active], between, &[Active, Hold]].concat());
    }
}

#[test]
fn a_job_that_cannot_work_is_refused_before_it_runs() {
    let (mut slow, mut endless) = (contract(), contract());
    (slow.control_period, endless.episode_steps) = (0.5, None);
    for (contract, cause) in [(slow, "too long"), (endless, "no episodes")] {
        let message = Job::new(contract, robot(), for_episodes(1), "a.onnx").unwrap_err().to_string();
        assert!(message.starts_with("a.onnx") && message.contains(cause), "{message}");
    }
}
