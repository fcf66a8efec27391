use std::time::Duration;

use saccade_control::{StopOutcome, StopReason, TrajectoryEvent, Waypoint};

use crate::bench::{Bench, RESTING};

#[test]
fn a_tour_makes_each_move_within_its_ranges_and_its_speed_and_reports_every_reading() {
    let (bench, pause) = (Bench::new(), Duration::from_secs(1));
    let (report, news) =
        bench.tour([Waypoint::Interpolated(vec![0.5, 9.0, f64::NAN]), Waypoint::Step(vec![1.0, 2.0, 0.1], pause)]);
    assert_eq!((report.stop.reason, report.outcome), (StopReason::Episodes, StopOutcome::Holding));

    let targets: Vec<[f64; 3]> = bench.world().trace.iter().map(|&(_, targets)| targets).skip(600).collect();
    let fastest = targets.windows(2).flat_map(|pair| [0, 1, 2].map(|joint| (pair[1][joint] - pair[0][joint]).abs()));
    assert!((0.79..0.801).contains(&(fastest.fold(0.0, f64::max) * 1e3)));
    let legs: Vec<_> = news.split(|news| *news == TrajectoryEvent::WaypointDone).collect();
    let [_, stepping, _] = legs[..] else { panic!("{} legs", legs.len() - 1) };
    let [TrajectoryEvent::Reading { target: first, .. }, .., TrajectoryEvent::Reading { target: last, .. }] = stepping
    else {
        panic!()
    };
    assert!(
        first.iter().zip([0.5, 2.0, RESTING[2]]).all(|(found, expected)| (found - expected).abs() < 0.015),
        "{first:?}"
    );
    assert!(last == &[1.0, 2.0, 0.1] && (99..=102).contains(&stepping.len()), "{last:?} {}", stepping.len());
}

#[test]
fn an_emergency_stop_ends_a_tour_in_mid_move() {
    let bench = Bench::new();
    bench.world().person.push((1500, |controls| controls.emergency_stop()));
    let (report, news) = bench.tour([Waypoint::Interpolated(vec![-1.5, 0.0, 0.0])]);
    assert_eq!((report.stop.reason, report.outcome), (StopReason::EmergencyStop, StopOutcome::Stopped));
    assert!(!news.is_empty() && !news.contains(&TrajectoryEvent::WaypointDone));
}
