//! The `params/deploy.yaml` that unitree_rl_lab writes beside a policy from Isaac Lab, as a contract.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use saccade_contract::{ActionMapping, Contract, GO2_MODEL, Joint, ObservationTerm, Quantity, Robot, UserCommand};
use saccade_support::document::{self, suggest};
use saccade_support::{InputError, files};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

const TERMS: [(&str, Quantity); 9] = [
    ("base_ang_vel", Quantity::AngularVelocity),
    ("base_lin_vel", Quantity::LinearVelocity),
    ("projected_gravity", Quantity::Gravity),
    ("velocity_commands", Quantity::Command),
    ("joint_pos", Quantity::JointPosition),
    ("joint_pos_rel", Quantity::JointPosition),
    ("joint_vel", Quantity::JointVelocity),
    ("joint_vel_rel", Quantity::JointVelocity),
    ("last_action", Quantity::LastAction),
];

#[derive(Deserialize)]
struct Deploy {
    /// For each of the policy's joints, its motor.
    joint_ids_map: Vec<usize>,
    step_dt: f64,
    /// These two are in the motors' order, and the rest in the policy's.
    stiffness: Vec<f64>,
    damping: Vec<f64>,
    default_joint_pos: Vec<f64>,
    #[serde(default)]
    commands: Commands,
    actions: InOrder<Action>,
    observations: InOrder<Observation>,
}

#[derive(Default, Deserialize)]
struct Commands {
    base_velocity: Option<BaseVelocity>,
}

#[derive(Deserialize)]
struct BaseVelocity {
    ranges: Ranges,
}

#[derive(Deserialize)]
struct Ranges {
    lin_vel_x: [f64; 2],
    lin_vel_y: [f64; 2],
    ang_vel_z: [f64; 2],
}

#[derive(Deserialize)]
struct Action {
    scale: Vec<f64>,
    offset: Vec<f64>,
    clip: Option<Vec<[f64; 2]>>,
    joint_ids: Option<JointIds>,
}

/// Anything but a list of numbers is Python's slice of them all.
#[derive(Deserialize)]
#[serde(untagged)]
enum JointIds {
    Listed(Vec<usize>),
    All(IgnoredAny),
}

#[derive(Deserialize)]
struct Observation {
    clip: Option<[f64; 2]>,
    scale: Option<Vec<f64>>,
    history_length: Option<usize>,
}

/// A mapping whose order matters.
struct InOrder<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = InOrder<T>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("terms by name")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(InOrder)
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

pub(super) fn load(path: &Path) -> Result<Contract, InputError> {
    let remedy = "give the params/deploy.yaml that unitree_rl_lab wrote, or write a contract (see docs/wrapping.md)";
    let contract = document::parse_yaml(&files::read_text(path)?).and_then(Deploy::into_contract);
    contract.map_err(|cause| InputError::new(path.display(), cause, remedy))
}

/// The file does not say which robot it is for.
pub(super) fn note(contract: &Contract) -> String {
    match contract.robot {
        Some(_) => {
            "it has twelve joints, so it is taken to be for a Go2; run no other robot's policy on one".to_owned()
        }
        None => "it does not have a Go2's twelve joints, so only `saccade infer` can run it".to_owned(),
    }
}

impl Deploy {
    fn into_contract(self) -> Result<Contract, String> {
        let (motors, count) = (&self.joint_ids_map, self.joint_ids_map.len());
        let [(kind, action)] = &self.actions.0[..] else { return Err("it must have exactly one action".to_owned()) };
        if kind != "JointPositionAction" {
            return Err(format!("its action is `{kind}`, and only `JointPositionAction` is read"));
        }
        if matches!(&action.joint_ids, Some(JointIds::Listed(ids)) if !ids.iter().copied().eq(0..count)) {
            return Err("its action's `joint_ids` are not all of the joints in order".to_owned());
        }
        let lengths = [
            ("stiffness", self.stiffness.len()),
            ("damping", self.damping.len()),
            ("default_joint_pos", self.default_joint_pos.len()),
            ("clip", action.clip.as_ref().map_or(count, Vec::len)),
        ];
        if let Some((key, len)) = lengths.into_iter().find(|&(_, len)| len != count) {
            return Err(format!("its `{key}` has {len} values for the {count} joints of `joint_ids_map`"));
        }
        if let Some(motor) = (0..count).find(|motor| !motors.contains(motor)) {
            return Err(format!("its `joint_ids_map` leaves out motor {motor}"));
        }

        let mapping =
            ActionMapping::JointPosition { offset: action.offset.clone(), scale: action.scale.clone(), clip: None };
        let (mut contract, go2) =
            (Contract::new(self.step_dt, mapping), Some(Robot::go2()).filter(|it| it.joints.len() == count));
        for (index, &motor) in motors.iter().enumerate() {
            let unknown = || Joint::new(format!("motor_{motor}"), [-100.0, 100.0], 30.0, 2000.0);
            let mut joint = go2.as_ref().map_or_else(unknown, |go2| go2.joints[motor].clone());
            action.clip.iter().for_each(|clips| joint.tighten(&Joint { range: clips[index], ..joint.clone() }));
            contract.joints.push(joint);
        }
        contract.robot = go2.map(|_| GO2_MODEL.to_owned());
        (contract.stiffness, contract.damping) =
            motors.iter().map(|&at| (self.stiffness[at], self.damping[at])).unzip();
        if let Some(BaseVelocity { ranges: Ranges { lin_vel_x, lin_vel_y, ang_vel_z } }) = self.commands.base_velocity {
            let command = |(name, range @ [low, high]): (&str, [f64; 2])| UserCommand {
                name: name.to_owned(),
                range,
                default: low.max(0.0).min(high),
            };
            contract.commands =
                [("forward", lin_vel_x), ("leftward", lin_vel_y), ("turning", ang_vel_z)].map(command).into();
        }
        for (name, Observation { clip, scale, history_length }) in self.observations.0 {
            let unknown =
                || format!("its observation `{name}` is not known ({})", suggest(&name, TERMS.map(|(name, _)| name)));
            let &(_, quantity) = TERMS.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?;
            let offset = if name == "joint_pos_rel" { self.default_joint_pos.clone() } else { Vec::new() };
            let (scale, history) = (scale.unwrap_or_default(), history_length.unwrap_or(1).max(1));
            contract.observation.push(ObservationTerm {
                offset,
                range: clip,
                scale,
                history,
                ..ObservationTerm::new(quantity)
            });
        }
        contract.start_pose = self.default_joint_pos;
        contract.check().map(|()| contract)
    }
}
