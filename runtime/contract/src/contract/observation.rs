//! The state input: its terms, their scaling, and their history.

use std::f64::consts::TAU;

use saccade_support::document::suggest;
use serde::{Deserialize, Deserializer, Serialize};

use crate::validation::require;
use crate::{Contract, Pose};

const MAX_HISTORY: usize = 1024;
const MAX_STATE_LEN: usize = 1 << 20;
/// Commands whose norm is below this ask a legged robot to stand.
pub const STANDING_COMMAND: f64 = 0.1;

/// One part of the state input: (value − offset) × scale, then clipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObservationTerm {
    /// What is measured.
    pub term: Quantity,
    /// Which command, if not all of them, or what an `other` term is called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its size. An `other` term needs it, and for the rest it is only checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<usize>,
    /// Of a `gait_phase`, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<f64>,
    /// No value, one for all elements, or one per element.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub offset: Vec<f64>,
    /// No value, one for all elements, or one per element.
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub scale: Vec<f64>,
    /// Values are clipped to this range after the offset, and before the scale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// Scaled values are clipped to ± this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip: Option<f64>,
    /// How many steps of this term are concatenated.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub history: usize,
}

/// What an [`ObservationTerm`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// Each joint's measured angle.
    JointPosition,
    /// Each joint's measured velocity.
    JointVelocity,
    /// Each joint's applied target, after the firmware's limiter, minus its measured angle.
    TargetError,
    /// The policy's previous output, or zeros at an episode's first step.
    LastAction,
    /// One of [`Contract::commands`], or with no name all of them.
    Command,
    /// The base's angular velocity, in the base frame.
    AngularVelocity,
    /// The base's linear velocity, in the base frame.
    LinearVelocity,
    /// Projected gravity: its direction in the base frame.
    Gravity,
    /// The sine and cosine of a gait clock that starts with the episode. Zeros while every command is at rest.
    GaitPhase,
    /// Anything else.
    Other,
}

/// How earlier steps are kept in the state input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// How many steps of the whole observation are concatenated.
    pub steps: usize,
    /// Otherwise the oldest comes first. This holds for a term's own history too.
    pub newest_first: bool,
    /// Whether steps before an episode's first are zeros. Otherwise they repeat the first.
    pub zeros_at_start: bool,
}

impl Default for History {
    fn default() -> Self {
        Self { steps: 1, newest_first: false, zeros_at_start: false }
    }
}

/// An input that the operator sets, such as a walking velocity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserCommand {
    /// What flags and terms call it.
    pub name: String,
    /// Its minimum and maximum.
    pub range: [f64; 2],
    /// Its value until another is given.
    #[serde(default)]
    pub default: f64,
}

/// A reading of an IMU that is aligned with the robot's base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Imu {
    /// The base in the world frame, as a quaternion w, x, y, z.
    pub orientation: [f64; 4],
    /// In the base frame.
    pub angular_velocity: [f64; 3],
}

impl Imu {
    /// The direction of gravity in the base frame.
    pub fn projected_gravity(&self) -> [f64; 3] {
        Pose { orientation: self.orientation, ..Pose::IDENTITY }.inverse().apply([0.0, 0.0, -1.0])
    }
}

/// What a robot can tell a policy at one step. Joints are in the order of [`Contract::joints`].
#[derive(Clone, Copy, Debug)]
pub struct Readings<'a> {
    /// Measured angles.
    pub position: &'a [f64],
    /// The targets that the firmware is applying.
    pub target: &'a [f64],
    /// Measured velocities.
    pub velocity: &'a [f64],
    /// For a robot that has one.
    pub imu: Option<Imu>,
    /// The policy's previous output.
    pub last_action: &'a [f32],
    /// In the order of [`Contract::commands`].
    pub commands: &'a [f64],
    /// Counts the episode's steps. At step 0 there is no history to keep.
    pub step: u32,
}

impl<'a> Readings<'a> {
    /// The first step of an episode. Whatever is left empty reads as zeros.
    pub fn new(position: &'a [f64], target: &'a [f64]) -> Self {
        Self { position, target, velocity: &[], imu: None, last_action: &[], commands: &[], step: 0 }
    }
}

impl ObservationTerm {
    /// The plain value, with no history.
    pub fn new(term: Quantity) -> Self {
        let (name, width, period, offset, scale, range, clip) = Default::default();
        Self { term, name, width, period, offset, scale, range, clip, history: 1 }
    }

    /// Its name if it has one, and otherwise its quantity as a file spells it.
    pub fn label(&self) -> String {
        let quantity = || serde_json::to_value(self.term).ok()?.as_str().map(str::to_owned);
        self.name.clone().or_else(quantity).unwrap_or_default()
    }

    /// Whether every robot supplies it. See [`crate::Capabilities::supplies`] for the others.
    pub fn is_measured(&self) -> bool {
        use Quantity::*;
        matches!(self.term, JointPosition | JointVelocity | TargetError | LastAction | Command | GaitPhase)
    }

    fn scaled(&self, element: usize, value: f64) -> f32 {
        let limit = self.clip.unwrap_or(f64::INFINITY);
        let value = value - broadcast(&self.offset, element, 0.0);
        let value = self.range.map_or(value, |[low, high]| value.clamp(low, high));
        (value * broadcast(&self.scale, element, 1.0)).clamp(-limit, limit) as f32
    }
}

impl Contract {
    /// The size of one step of `term`.
    pub fn width_of(&self, term: &ObservationTerm) -> usize {
        match term.term {
            Quantity::JointPosition | Quantity::JointVelocity | Quantity::TargetError => self.joints.len(),
            Quantity::LastAction => self.action_len(),
            Quantity::Command if term.name.is_none() => self.commands.len(),
            Quantity::Command => 1,
            Quantity::GaitPhase => 2,
            Quantity::AngularVelocity | Quantity::LinearVelocity | Quantity::Gravity => 3,
            Quantity::Other => term.width.unwrap_or(0),
        }
    }

    /// The size of the state input.
    pub fn state_len(&self) -> usize {
        self.frame_len() * self.history.steps
    }

    /// Brings the state input, which holds [`Contract::state_len`] numbers, from the last step to this one.
    pub fn observe(&self, readings: Readings, state: &mut [f32]) {
        let read = |index: usize, element: usize| {
            let term = &self.observation[index];
            let at = |values: &[f64]| values.get(element).copied();
            match term.term {
                Quantity::JointPosition => at(readings.position),
                Quantity::JointVelocity => at(readings.velocity),
                Quantity::TargetError => Some(at(readings.target)? - at(readings.position)?),
                Quantity::LastAction => readings.last_action.get(element).map(|&value| value.into()),
                Quantity::Command if term.name.is_none() => at(readings.commands),
                Quantity::Command => readings.commands.get(self.command_of(term)?).copied(),
                Quantity::AngularVelocity => at(&readings.imu?.angular_velocity),
                Quantity::Gravity => at(&readings.imu?.projected_gravity()),
                Quantity::GaitPhase => {
                    let phase = TAU * f64::from(readings.step) * self.control_period / term.period?;
                    let speed = readings.commands.iter().map(|command| command * command).sum::<f64>().sqrt();
                    at(&[phase.sin(), phase.cos()]).filter(|_| self.commands.is_empty() || speed >= STANDING_COMMAND)
                }
                Quantity::LinearVelocity | Quantity::Other => None,
            }
        };
        self.observe_values(readings.step == 0, |term, element| read(term, element).unwrap_or(0.0), state);
    }

    /// [`Contract::observe`] with values from elsewhere: `value` is given a term's index and an element's.
    pub(crate) fn observe_values(&self, is_first: bool, value: impl Fn(usize, usize) -> f64, state: &mut [f32]) {
        self.history.push(state, self.frame_len(), is_first, |mut frame| {
            for (index, term) in self.observation.iter().enumerate() {
                let width = self.width_of(term);
                let Some(steps) = frame.split_off_mut(..width * term.history) else { return };
                self.history.push(steps, width, is_first, |newest| {
                    for (element, number) in newest.iter_mut().enumerate() {
                        *number = term.scaled(element, value(index, element));
                    }
                });
            }
        });
    }

    /// Says how a state of `found` numbers differs from this contract's, and which term would explain it.
    pub fn explain_width(&self, found: usize) -> String {
        let (expected, stacked) = (self.state_len(), self.history.steps);
        let sizes = || self.observation.iter().map(|term| (term, self.width_of(term) * term.history));
        let suspects = |explains: &dyn Fn(&ObservationTerm, usize) -> bool| {
            let labels =
                sizes().filter(|&(term, size)| explains(term, size)).map(|(term, _)| format!("`{}`", term.label()));
            Some(labels.collect::<Vec<_>>().join(" or ")).filter(|labels| !labels.is_empty())
        };
        let unstacked: usize = self.observation.iter().map(|term| self.width_of(term)).sum();
        let without_own_history = |term: &ObservationTerm, size: usize| (size - self.width_of(term)) * stacked;
        let diagnosis = if self.frame_len() == unstacked && found > 0 && found.is_multiple_of(unstacked) {
            format!("`history` is at fault: {found} is {} steps of these terms", found / unstacked.max(1))
        } else if let Some(terms) = suspects(&|term, size| found + without_own_history(term, size) == expected) {
            format!("the history of {terms} accounts for the difference")
        } else if let Some(terms) = suspects(&|_, size| found + size * stacked == expected) {
            format!("{terms} accounts for the difference")
        } else if let Some(terms) = suspects(&|term, _| term.term == Quantity::Other) {
            format!("check the width of {terms}")
        } else if found < expected {
            let mut end = 0;
            let cut = sizes().find(|(_, size)| {
                end += size;
                end > found % self.frame_len()
            });
            format!("it ends in `{}`", cut.map(|(term, _)| term.label()).unwrap_or_default())
        } else {
            format!("a term of width {} is missing", (found - expected).div_ceil(stacked))
        };
        let layout: Vec<_> = sizes().map(|(term, size)| format!("{} {size}", term.label())).collect();
        let times = if stacked > 1 { format!(", times {stacked} steps") } else { String::new() };
        format!("{found} numbers, where the contract has {expected} ({}{times}); {diagnosis}", layout.join(", "))
    }

    pub(crate) fn check_observation(&self) -> Result<(), String> {
        let steps = self.history.steps;
        require!((1..=MAX_HISTORY).contains(&steps), "history.steps is {steps}, and must be 1 to {MAX_HISTORY}");
        for UserCommand { name, range: [low, high], default } in &self.commands {
            require!((low..=high).contains(&default), "command `{name}` starts at {default}, outside [{low}, {high}]");
        }
        for term in &self.observation {
            self.check_term(term).map_err(|cause| format!("the term `{}` {cause}", term.label()))?;
        }
        let fits = self.frame_len() <= MAX_STATE_LEN / steps;
        require!(fits, "the state input has more than {MAX_STATE_LEN} numbers");
        Ok(())
    }

    fn check_term(&self, term: &ObservationTerm) -> Result<(), String> {
        let width = self.width_of(term);
        require!((1..=MAX_STATE_LEN).contains(&width), "needs a width from 1 to {MAX_STATE_LEN}");
        let stated = term.width.unwrap_or(width);
        require!(stated == width, "is said to be {stated} wide, but with these joints it is {width}");
        for (key, count) in [("offsets", term.offset.len()), ("scales", term.scale.len())] {
            require!(count <= 1 || count == width, "is {width} wide, but has {count} {key}");
        }
        let has_period = term.period.is_some_and(|period| period > 0.0);
        require!(
            has_period == (term.term == Quantity::GaitPhase),
            "must have a positive period if it is a gait_phase, and none otherwise"
        );
        require!(term.clip.is_none_or(|limit| limit > 0.0), "must have a positive clip");
        require!(term.range.is_none_or(|[low, high]| low < high), "must have a range that rises");
        require!((1..=MAX_HISTORY).contains(&term.history), "must have a history of 1 to {MAX_HISTORY} steps");
        let nearest = || suggest(&term.label(), self.commands.iter().map(|command| &command.name));
        let is_known = term.term != Quantity::Command || term.name.is_none() || self.command_of(term).is_some();
        require!(is_known, "is not in `commands` ({})", nearest());
        Ok(())
    }

    fn frame_len(&self) -> usize {
        self.observation.iter().map(|term| self.width_of(term) * term.history).sum()
    }

    fn command_of(&self, term: &ObservationTerm) -> Option<usize> {
        self.commands.iter().position(|command| Some(&command.name) == term.name.as_ref())
    }
}

impl History {
    /// Shifts `steps`, each `width` long, by one, and has `write` update the newest, which still holds its last value.
    fn push(&self, steps: &mut [f32], width: usize, is_first: bool, write: impl FnOnce(&mut [f32])) {
        let older = steps.len() - width;
        let (newest, moved, moved_to) = if self.newest_first { (0, 0, width) } else { (older, width, 0) };
        steps.copy_within(moved..moved + older, moved_to);
        write(&mut steps[newest..][..width]);
        for start in (moved_to..moved_to + older).step_by(width.max(1)).filter(|_| is_first) {
            if self.zeros_at_start {
                steps[start..][..width].fill(0.0);
            } else {
                steps.copy_within(newest..newest + width, start);
            }
        }
    }
}

/// The value for `element` in a list that has none, one for all, or one for each.
pub(crate) fn broadcast(values: &[f64], element: usize, otherwise: f64) -> f64 {
    values.get(element).or(values.first()).copied().unwrap_or(otherwise)
}

pub(crate) fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number, or a list of numbers")]
    enum Written {
        One(f64),
        Many(Vec<f64>),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::One(value) => vec![value],
        Written::Many(values) => values,
    })
}

pub(crate) fn one() -> usize {
    1
}

pub(crate) fn is_one(count: &usize) -> bool {
    *count == 1
}
