use std::sync::mpsc;
use std::time::Duration;

use saccade_control::TrajectoryEvent::{Reading, WaypointDone};
use saccade_control::{Job, Report, RunOptions, StopOutcome, StopReason, TrajectoryEvent, Waypoint};

use crate::bench::{Bench, RESTING, ending, robot};

fn follow(bench: &Bench, route: impl IntoIterator<Item = Waypoint>) -> (Report, Vec<TrajectoryEvent>) {
    let job = Job::for_trajectory(robot(), RunOptions::default(), "the test").unwrap();
    let ((client, waypoints), (events, received)) = (mpsc::channel(), mpsc::channel());
    route.into_iter().for_each(move |waypoint| client.send(waypoint).unwrap());
    let report = bench.connect(&job, |devices| saccade_control::run_trajectory(&job, devices, waypoints, events));
    (report, received.into_iter().collect())
}

#[test]
fn a_trajectory_makes_each_move_within_its_ranges_and_its_speed_and_reports_every_reading() {
    let (bench, pause) = (Bench::new(), Duration::from_secs(1));
    let (report, events) =
        follow(&bench, [Waypoint::Interpolated(vec![0.5, 9.0, f64::NAN]), Waypoint::Step(vec![1.0, 2.0, 0.1], pause)]);
    assert_eq!(ending(&report), (StopReason::Episodes, StopOutcome::Holding));

    let targets: Vec<[f64; 3]> = bench.world().trace.iter().map(|&(_, targets)| targets).skip(600).collect();
    let fastest = targets.windows(2).flat_map(|pair| [0, 1, 2].map(|joint| (pair[1][joint] - pair[0][joint]).abs()));
    assert!((0.79..0.801).contains(&(fastest.fold(0.0, f64::max) * 1e3)));
    let waypoints: Vec<_> = events.split(|event| *event == WaypointDone).collect();
    let [_, stepping, _] = waypoints[..] else { panic!("{} waypoints", waypoints.len() - 1) };
    let [Reading { target: first, .. }, .., Reading { target: last, .. }] = stepping else { panic!() };
    let mut errors = first.iter().zip([0.5, 2.0, RESTING[2]]).map(|(found, expected)| (found - expected).abs());
    assert!(errors.all(|error| error < 0.015), "{first:?}");
    assert!(last == &[1.0, 2.0, 0.1] && (99..=102).contains(&stepping.len()), "{last:?} {}", stepping.len());
}

#[test]
fn an_emergency_stop_ends_a_trajectory_in_mid_move() {
    let bench = Bench::new();
    bench.world().key_presses.push((1500, |controls| controls.emergency_stop()));
    let (report, events) = follow(&bench, [Waypoint::Interpolated(vec![-1.5, 0.0, 0.0])]);
    assert_eq!(ending(&report), (StopReason::EmergencyStop, StopOutcome::Stopped));
    assert!(!events.is_empty() && !events.contains(&WaypointDone));
}
