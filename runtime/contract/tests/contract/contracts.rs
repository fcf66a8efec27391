use saccade_contract::{Contract, ObservationTerm, PolicyState, Quantity};

use crate::{contract, fixture};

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
    let contract = Contract::load(&fixture("contract-1.toml")).unwrap();
    assert_eq!(
        (contract.state_len(), [contract.tensors.state_input(), contract.tensors.action_output()]),
        (13, ["obs", "mean"])
    );
    let mut policy = PolicyState::new(&contract);
    policy.action = vec![9.0, 1.0, 0.0, 1.0, 0.0, 0.0];
    policy.advance_goal(&contract, &[]).unwrap();
    assert_eq!(policy.goal, [1.0, -0.2, 0.2, 1.6, 0.0, 0.6]);
}

#[test]
fn a_contract_of_format_2_says_what_its_servos_were_and_one_of_format_1_does_not() {
    let [first, second] = ["contract-1.toml", "contract-2.toml"].map(|name| Contract::load(&fixture(name)).unwrap());
    assert_eq!((first.trained_torque(1), first.trained_gain(1)), (1.0, None));
    assert_eq!((second.trained_torque(1), second.trained_gain(1)), (0.4, Some([4.5, 9.0])));
}
