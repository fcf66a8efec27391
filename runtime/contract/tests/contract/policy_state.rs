//! The conformance suite of `PolicyState`.

use proptest::prelude::*;
use saccade_contract::{
    ActionMapping, Contract, Imu, Intrinsics, NonFiniteAction, ObservationTerm, PolicyState, Quantity, Readings,
};

use crate::{contract, seeded};

/// At step `n` the joints are at n and 10n, the image is filled with n, and the policy outputs ±n/8.
fn step(policy: &mut PolicyState, contract: &Contract, n: u8) {
    let position = [1.0, 10.0].map(|unit| unit * f64::from(n));
    policy.observe(contract, Readings::new(&position, &[0.0; 2]), &[vec![n; contract.cameras[0].image_len()]]);
    policy.action = vec![f32::from(n) / 8.0, f32::from(n) / -8.0];
    policy.advance_goal(contract, &[0.0; 2]).unwrap();
}

fn after(contract: &Contract, steps: u8) -> PolicyState {
    let mut policy = PolicyState::new(contract);
    policy.state.fill(f32::NAN);
    (1..=steps).for_each(|n| step(&mut policy, contract, n));
    policy
}

/// Every kind of history, frame stack and joint action.
fn any_contract() -> impl Strategy<Value = Contract> {
    ([1..4_usize, 1..4, 1..4], any::<[bool; 3]>()).prop_map(|(lengths, [newest_first, zeros, is_absolute])| {
        let mut contract = contract();
        contract.observation.push(ObservationTerm::new(Quantity::LastAction));
        [contract.history.steps, contract.observation[2].history, contract.cameras[0].frames] = lengths;
        (contract.history.newest_first, contract.history.zeros_at_start) = (newest_first, zeros);
        if is_absolute {
            contract.action = ActionMapping::JointPosition { offset: vec![0.1], scale: vec![0.5], clip: None };
        }
        contract
    })
}

#[test]
fn the_state_is_one_term_after_another() {
    let mut policy = PolicyState::new(&contract());
    policy.observe(&contract(), Readings::new(&[0.5, -1.0], &[0.75, -1.5]), &[]);
    assert_eq!(policy.state, [0.5, -1.0, 0.25, -0.5]);
}

#[test]
fn a_term_is_offset_scaled_and_clipped() {
    let mut contract = contract();
    let term = &mut contract.observation[0];
    (term.offset, term.scale, term.clip) = (vec![3.0, 0.0], vec![2.0], Some(15.0));
    assert_eq!(after(&contract, 1).state, [-4.0, 15.0, -1.0, -10.0]);
}

#[test]
fn history_keeps_its_order_and_starts_as_it_is_told() {
    let mut contract = contract();
    contract.observation.pop();
    contract.history.steps = 3;
    assert_eq!(after(&contract, 2).state, [1.0, 10.0, 1.0, 10.0, 2.0, 20.0]);
    assert_eq!(after(&contract, 4).state, [2.0, 20.0, 3.0, 30.0, 4.0, 40.0]);
    (contract.history.newest_first, contract.history.zeros_at_start) = (true, true);
    assert_eq!(after(&contract, 2).state, [2.0, 20.0, 1.0, 10.0, 0.0, 0.0]);
}

#[test]
fn a_terms_own_history_stays_together() {
    let mut contract = contract();
    contract.observation[0].history = 2;
    assert_eq!(after(&contract, 3).state, [2.0, 20.0, 3.0, 30.0, -3.0, -30.0]);
    contract.history.steps = 2;
    assert_eq!(after(&contract, 3).state[..6], [1.0, 10.0, 2.0, 20.0, -2.0, -20.0]);
}

#[test]
fn the_last_action_starts_at_zero_and_the_imu_gives_gravity_in_the_base_frame() {
    let mut contract = contract();
    contract.observation =
        [Quantity::LastAction, Quantity::AngularVelocity, Quantity::Gravity].map(ObservationTerm::new).into();
    assert_eq!([1, 3].map(|steps| after(&contract, steps).state[..2].to_vec()), [[0.0, 0.0], [0.25, -0.25]]);
    // A third of a turn about (1, 1, 1) points the base's y axis up.
    let (mut policy, mut readings) = (PolicyState::new(&contract), Readings::new(&[], &[]));
    readings.imu = Some(Imu { orientation: [0.5; 4], angular_velocity: [1.0, 2.0, 3.0] });
    policy.observe(&contract, readings, &[]);
    assert_eq!(policy.state[2..], [1.0, 2.0, 3.0, 0.0, -1.0, 0.0]);
}

#[test]
fn a_frame_stack_starts_full_of_the_first_image_and_then_keeps_the_newest_last() {
    let mut contract = contract();
    let camera = &mut contract.cameras[0];
    (camera.view, camera.frames, camera.max_depth) = (Intrinsics::pinhole(2, 1, 1.0), 3, Some(1.0));
    assert_eq!(camera.input_shape(), [3, 1, 2, 1]);
    let stacks = [1, 2, 3, 4].map(|steps| after(&contract, steps).images.concat());
    assert_eq!(stacks, [[1; 6], [1, 1, 1, 1, 2, 2], [1, 1, 2, 2, 3, 3], [2, 2, 3, 3, 4, 4]]);
}

#[test]
fn an_action_moves_the_goal_by_its_share_of_a_step() {
    let (contract, mut policy) = (contract(), PolicyState::new(&contract()));
    (policy.goal, policy.action) = (vec![0.0, 0.125], vec![7.0, -0.25]);
    policy.advance_goal(&contract, &[0.0; 2]).unwrap();
    assert_eq!(policy.goal, [0.1, 0.0625]);
    for bad in [f32::NAN, f32::INFINITY] {
        policy.action = vec![1.0, bad];
        assert_eq!(policy.advance_goal(&contract, &[0.0; 2]), Err(NonFiniteAction));
        assert_eq!(policy.goal, [0.1, 0.0625]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reset_leaves_nothing_of_the_last_episode(contract in any_contract(), steps in 1..6_u8) {
        let mut policy = after(&contract, steps);
        policy.reset(&contract);
        prop_assert_eq!(policy, PolicyState::new(&contract));
    }

    #[test]
    fn an_episode_continues_from_what_a_recording_stores(contract in any_contract(), steps in 1..6_u8) {
        let (saved, mut restored) = (after(&contract, steps), PolicyState::new(&contract));
        (0..steps).for_each(|_| restored.set_inputs(&saved.state, saved.images.iter().map(Vec::as_slice)));
        (restored.action, restored.goal) = (saved.action, saved.goal);
        step(&mut restored, &contract, steps + 1);
        prop_assert_eq!(restored, after(&contract, steps + 1));
    }

    #[test]
    fn a_goal_stays_in_range_and_near_the_joint(
        actions in prop::collection::vec(prop::collection::vec(-3_f32..3.0, 2), 1..60),
        position in prop::array::uniform2(-1.0..0.75),
    ) {
        let (contract, mut policy) = (contract(), PolicyState::new(&contract()));
        for action in actions {
            policy.action = action;
            policy.advance_goal(&contract, &position).unwrap();
            for ((goal, measured), joint) in policy.goal.iter().zip(position).zip(&contract.joints) {
                prop_assert!((joint.range[0]..=joint.range[1]).contains(goal) && (goal - measured).abs() <= 0.5 + 1e-12);
            }
        }
    }
}
