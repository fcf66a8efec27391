//! A contract, as `wrap` reads it and as a policy file carries it, and then all that a run does with one.

#![no_main]

use libfuzzer_sys::fuzz_target;
use saccade_contract::{Contract, PolicyFile, PolicyMetadata, PolicyState};
use saccade_support::document;

/// Larger states are accepted, but filling them would slow the search.
const MAX_TRIED_LEN: usize = 10_000;

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let contracts = [
        document::parse_toml::<Contract>(&text, "contract.toml", 1).ok(),
        PolicyFile::from_bytes(bytes.to_vec(), "policy.onnx".as_ref()).ok().map(|file| file.contract().clone()),
    ];
    for contract in contracts.into_iter().flatten().filter(|contract| contract.check().is_ok()) {
        let _ = PolicyFile::from_bytes(
            PolicyMetadata::new(contract.clone(), Vec::new()).attach_to(Vec::new()),
            "".as_ref(),
        );
        contract.explain_width(3);
        if contract.robot.is_some()
            && contract.state_len() <= MAX_TRIED_LEN
            && contract.observation.iter().all(|term| term.is_measured())
        {
            drive(&contract);
        }
    }
});

/// Whatever it says, goals stay within its own ranges.
fn drive(contract: &Contract) {
    let mut policy = PolicyState::new(contract);
    policy.observe_values(contract, |_, _| 0.5, &[]);
    for action in [-1e30, -1.0, 0.0, 1.0, 1e30] {
        policy.action.fill(action);
        if policy.advance_goal(contract, &contract.start_pose).is_ok() {
            let mut goals = contract.joints.iter().zip(&policy.goal);
            assert!(goals.all(|(joint, goal)| (joint.range[0]..=joint.range[1]).contains(goal)));
        }
    }
}
