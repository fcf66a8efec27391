//! Contracts, policy files and robot files through their public interface.

mod contracts;
mod policy_files;
mod policy_state;
mod robot_files;

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use saccade_contract::{ActionMapping, Contract, Intrinsics, Joint, ObservationTerm, PolicyCamera, Pose, Quantity};

/// For the robot in `fixtures/robot-1.toml`, with its joints in the other order.
fn contract() -> Contract {
    let mut contract =
        Contract::new(0.05, ActionMapping::JointDelta { max_step: vec![0.1, 0.25], max_lead: vec![0.5] });
    contract.robot = Some("pan-tilt".to_owned());
    contract.joints = vec![Joint::new("tilt", [-1.0, 0.75], 1.0, 50.0), Joint::new("pan", [-1.0, 1.0], 5.0, 10.0)];
    contract.start_pose = vec![0.0, 0.5];
    contract.observation = [Quantity::JointPosition, Quantity::TargetError].map(ObservationTerm::new).into();
    contract.cameras = vec![PolicyCamera::new("eye", Intrinsics::pinhole(2, 2, 0.5), Pose::IDENTITY)];
    contract
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
