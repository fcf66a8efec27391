//! What real servos do that a plain position source does not: counted turns, cut-outs, stalls and lag.

use rand::{RngExt, SeedableRng};

use super::*;

const PRESETS: [Preset; 2] = [Preset::Stock, Preset::Factory];

#[test]
fn the_presets_have_the_stiffness_of_their_gain_at_five_volts() {
    for (preset, gain) in [(Preset::Stock, 6.0), (Preset::Factory, 12.0)] {
        let mut bench = Bench::with(Options { backlash: 0.0, ..options(preset, &[]) }, |_| ()).raise();
        let torque = bench.rig.world.load(1) * 2.94;
        let found = torque / (bench.rig.bus.servos[1].goal() - bench.angles()[1]);
        assert!((found / gain - 1.0).abs() < 0.01, "{found}");
    }
}

#[test]
fn turns_left_by_another_program_move_nothing_at_arming() {
    let mut bench = Bench::new(&["extra-turn=1", "extra-turn=3"]);
    let resting = bench.angles();
    bench.command(Command::Arm).unwrap();
    bench.run(1500);
    assert!(farthest(&bench.angles(), &resting) < ONE_DEGREE);
    assert_eq!((bench.state().0, bench.rig.truth().powered), (State::Active, vec![true; 6]));
}

/// The joint must be off for good, having gone no further than this from `from`, and the others must hold.
fn assert_switched_off(bench: &mut Bench, joint: usize, from: f64, most: f64) {
    bench.run(1000);
    let (angles, load) = (bench.angles(), bench.rig.world.load(joint));
    assert_eq!(bench.state(), (State::Fault, Cause::Runaway, Some(joint as u8)), "{from} {angles:?} {load}");
    assert_eq!(bench.rig.truth().powered, (0..6).map(|other| other != joint).collect::<Vec<_>>());
    assert!((bench.angles()[joint] - from).abs() < most, "{from} {:?}", bench.angles());
}

#[test]
fn an_injected_turn_switches_that_joint_off() {
    for (preset, joint) in PRESETS.into_iter().flat_map(|preset| [(preset, 0), (preset, 4), (preset, 5)]) {
        let mut bench = Bench::with(options(preset, &[]), |_| ()).raise();
        let before = bench.angles()[joint];
        bench.inject(&format!("extra-turn={}", joint + 1));
        assert_switched_off(&mut bench, joint, before, 0.35);
    }
}

#[test]
fn a_servo_that_cannot_clear_its_turn_is_switched_off_whether_it_moves_or_meets_its_stop() {
    for (preset, joint) in PRESETS.into_iter().flat_map(|preset| [(preset, 0), (preset, 1)]) {
        let faults = ["old-servo-firmware", "extra-turn"].map(|fault| format!("{fault}={}", joint + 1));
        let mut bench = Bench::with(options(preset, &[&faults[0], &faults[1]]), |_| ());
        let before = bench.angles()[joint];
        bench.command(Command::Arm).unwrap();
        assert_switched_off(&mut bench, joint, before, 0.35);
    }
}

#[test]
fn a_servo_that_cuts_out_or_browns_out_is_not_switched_on_again() {
    for fault in ["over-current=1", "brown-out=1"] {
        let mut bench = Bench::raised(&[]);
        bench.inject(fault);
        bench.run(3);
        bench.destination = Some([-1.5, -0.45, 0.2, 1.5, 0.2, 0.6]);
        for _ in 0..500 {
            bench.run(1);
            assert_eq!(bench.rig.truth().powered, [false, true, true, true, true, true], "{fault}");
        }
        assert_eq!(bench.state(), (State::Fault, Cause::CutOut, Some(0)));
    }
}

#[test]
fn a_joint_blocked_within_a_policys_lead_is_a_fault() {
    let mut bench = Bench::raised(&[]);
    bench.inject("jammed-servo=1");
    bench.destination = Some([0.5, -0.45, 0.2, 1.5, 0.2, 0.6]);
    bench.run(2500);
    assert_eq!(bench.state(), (State::Fault, Cause::Stalled, Some(0)));
    assert!(bench.rig.world.load(0).abs() < 0.01);
}

#[test]
fn a_gripper_with_no_cap_eases_off_on_what_it_holds_and_still_opens() {
    let mut bench = Bench::with(options(Preset::Stock, &[]), |robot| robot.servos[5].max_torque = 1.0).raise();
    bench.inject("jammed-servo=6");
    bench.destination = Some([0.3, -0.45, 0.2, 1.5, 0.2, 0.4]);
    bench.run(5000);
    let duty = bench.rig.world.load(5) * 2.94 / 2.264;
    assert!(bench.state().0 == State::Active && (duty + 0.2).abs() < 0.005, "{duty} {:?}", bench.state());
    bench.rig.clear_faults();
    bench.destination = Some([0.3, -0.45, 0.2, 1.5, 0.2, 1.4]);
    bench.run(1500);
    assert!(bench.state().0 == State::Active && bench.angles()[5] > 1.35);
}

#[test]
fn no_guard_trips_on_a_wild_policy_however_late_the_servos() {
    for (preset, delay_ms) in PRESETS.into_iter().flat_map(|preset| [(preset, 10), (preset, 70)]) {
        let options = Options { command_delay: Duration::from_millis(delay_ms), ..options(preset, &[]) };
        let (mut bench, mut rng) = (Bench::with(options, |_| ()).raise(), rand_pcg::Pcg32::seed_from_u64(delay_ms));
        (bench.pace, bench.max_lead) = (0.06, 0.2);
        for _ in 0..100 {
            // Above the table, and from folded to outstretched.
            let spans = [(-1.0, 1.0), (-0.8, 0.6), (-1.2, -0.4), (-0.5, 0.8), (-1.0, 1.0), (0.3, 0.6)];
            bench.destination = Some(spans.map(|(low, high)| rng.random_range(low..high)));
            bench.run(50 * rng.random_range(1..12));
            assert_eq!(bench.state(), (State::Active, Cause::Armed, None), "{preset:?}, {delay_ms} ms");
        }
    }
}
