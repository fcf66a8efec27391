use std::path::Path;

use saccade_contract::{Contract, ObservationTerm, Quantity, Readings};

use crate::contract;

/// The state after steps at which the first joint is at 1, 2 and so on, and the second at ten times that.
fn state_after(contract: &Contract, steps: u8) -> Vec<f32> {
    let mut state = vec![f32::NAN; contract.state_len()];
    for step in 1..=steps {
        let position = [1.0, 10.0].map(|unit| unit * f64::from(step));
        let mut readings = Readings::new(&position, &[0.0; 2]);
        readings.is_first = step == 1;
        contract.observe(readings, &mut state);
    }
    state
}

#[test]
fn a_term_is_offset_scaled_and_clipped() {
    let mut contract = contract();
    let term = &mut contract.observation[0];
    (term.offset, term.scale, term.clip) = (vec![3.0, 0.0], vec![2.0], Some(15.0));
    assert_eq!(state_after(&contract, 1), [-4.0, 15.0, -1.0, -10.0]);
}

#[test]
fn history_keeps_its_order_and_starts_as_it_is_told() {
    let mut contract = contract();
    contract.observation.pop();
    contract.history.steps = 3;
    assert_eq!(state_after(&contract, 2), [1.0, 10.0, 1.0, 10.0, 2.0, 20.0]);
    assert_eq!(state_after(&contract, 4), [2.0, 20.0, 3.0, 30.0, 4.0, 40.0]);
    (contract.history.newest_first, contract.history.zeros_at_start) = (true, true);
    assert_eq!(state_after(&contract, 2), [2.0, 20.0, 1.0, 10.0, 0.0, 0.0]);
}

#[test]
fn a_terms_own_history_stays_together() {
    let mut contract = contract();
    contract.observation[0].history = 2;
    assert_eq!(state_after(&contract, 3), [2.0, 20.0, 3.0, 30.0, -3.0, -30.0]);
    contract.history.steps = 2;
    assert_eq!(state_after(&contract, 3)[..6], [1.0, 10.0, 2.0, 20.0, -2.0, -20.0]);
}

#[test]
fn a_wrong_width_is_blamed_on_what_explains_it() {
    let mut contract = contract();
    contract.observation.push(ObservationTerm::new(Quantity::Gravity));
    for (found, blame) in [
        (42, "`history` is at fault: 42 is 6 steps"),
        (4, "`gravity` accounts"),
        (3, "ends in `target_error`"),
        (8, "width 1"),
    ] {
        assert!(contract.explain_width(found).contains(blame), "{}", contract.explain_width(found));
    }
}

#[test]
fn a_contract_of_format_1_still_opens() {
    let contract = Contract::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/contract-1.toml")).unwrap();
    assert_eq!((contract.state_len(), contract.tensor_names()), (13, ["obs", "mean"]));
    let mut goal = [0.0; 6];
    contract.advance_goal(&[9.0, 1.0, 0.0, 1.0, 0.0, 0.0], Readings::new(&[], &[]), &mut goal).unwrap();
    assert_eq!(goal, [1.0, -0.2, 0.2, 1.6, 0.0, 0.6]);
}

#[test]
fn a_contract_of_format_2_says_what_its_servos_were_and_one_of_format_1_does_not() {
    let load = |name: &str| Contract::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)).unwrap();
    let [first, second] = ["contract-1.toml", "contract-2.toml"].map(load);
    assert_eq!((first.trained_torque(1), first.trained_gain(1)), (1.0, None));
    assert_eq!((second.trained_torque(1), second.trained_gain(1)), (0.4, Some([4.5, 9.0])));
}
