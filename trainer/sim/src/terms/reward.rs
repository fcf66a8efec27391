//! The library of reward terms.

use std::mem::replace;

use saccade_contract::Contract;
use saccade_physics::{JointAddress, Real};
use saccade_support::document::any_case;
use serde::Deserialize;

use super::locomotion::{self, Foot, Gait, Motion, Motions};
use super::vector::Vec3;
use super::{Conditions, TermContext, is_robot_body};
use crate::values::{Geoms, Interval, Named, Names, OrOne, SpecError, invalid};

/// Contact forces at or above this many newtons count in full as pressing.
const FULL_PRESS: f64 = 5.0;

#[derive(Debug, Deserialize)]
#[serde(tag = "term", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Reward {
    /// 1 − tanh(sharpness × distance).
    Near { from: Named, to: Named, sharpness: f64, when: Option<Conditions>, weight: f64 },
    /// The distance between the points.
    Distance { from: Named, to: Named, weight: f64 },
    /// A linear ramp in the distance, from 1 at the first of `distances` to 0 at the second.
    Ramp { from: Named, to: Named, distances: Interval, when: Option<Conditions>, weight: f64 },
    /// The square of the `angle` between them.
    OrientationError { from: Named, to: Named, when: Option<Conditions>, weight: f64 },
    /// 1 − tanh(sharpness × the angle between the x axis of `from` and the direction to `to`).
    Facing { from: Named, to: Named, sharpness: f64, weight: f64 },
    /// (1 + cos(symmetry × relative yaw)) / 2.
    Aligned { from: Named, to: Named, symmetry: OrOne, weight: f64 },
    /// A linear ramp in the point's height, from 0 at the first of `heights` to 1 at the second.
    Rise { point: Named, heights: Interval, when: Option<Conditions>, weight: f64 },
    /// 1 − cos(the angle between its z axis and the vertical).
    Tilt { point: Named, weight: f64 },
    /// Velocity tracking: 1 − tanh(sharpness × |velocity − command|). For a point, `motion` is `forward`, `leftward`,
    /// `upward`, `rolling`, `pitching` or `turning`. Give `joint` or `point`. By default `motion` = `forward`.
    FollowSpeed(FollowSpeed),
    /// Mean x velocity over the step, of what the task's `progress` key tracks.
    Progress { weight: f64 },
    /// The joint's velocity.
    Velocity { joint: Named, weight: f64 },
    /// 1.
    Bonus { when: Option<Conditions>, weight: f64 },
    /// 1, or 0 on a step that terminates the episode.
    Alive { weight: f64 },
    /// That joint's action. Use it to shape a move whose reward comes too late, such as releasing an object.
    Action { joint: Named, when: Option<Conditions>, weight: f64 },
    /// Squared norm of the action.
    ActionSize { weight: f64 },
    /// Action rate: squared norm of the change in action.
    ActionChange { weight: f64 },
    /// Sum of squared deviations from the start pose. By default `joints` = all.
    PoseError { joints: Option<Vec<Named>>, when: Option<Conditions>, weight: f64 },
    /// ((coordinate − from) / unit)². By default `from` = 0.
    Deviation { joint: Named, from: Option<f64>, unit: OrOne, when: Option<Conditions>, weight: f64 },
    /// With h = the coordinate or height − floor, clipped to `range`: h if h ≥ 0, otherwise −penalty × h². Give
    /// `joint` or `point`.
    Clearance { joint: Option<Named>, point: Option<Named>, floor: f64, range: Interval, penalty: f64, weight: f64 },
    /// The robot's contact force on the geom, divided by 5 N and capped at 1.
    Pressing { geom: Geoms, weight: f64 },
    /// Sum of squares of `cfrc_ext`, each element clipped to ± `clip`. The weighted result is clipped to ± `most`.
    ContactCost { clip: Option<f64>, most: Option<f64>, weight: f64 },
    /// `Pendulum-v1`'s cost: θ² + 0.1 ω² + 0.001 torque², with θ and ω from before the step.
    SwingCost { weight: f64 },
    /// exp(−error² / variance), between its speeds and the commands that those keys name.
    Track {
        point: Named,
        forward: Option<Named>,
        leftward: Option<Named>,
        turning: Option<Named>,
        variance: f64,
        weight: f64,
    },
    /// The sum of the squares of those motions, named as for `follow_speed`.
    SquaredSpeed { point: Named, motions: Motions, weight: f64 },
    /// (height − from)².
    Height { point: Named, from: f64, weight: f64 },
    /// Its x axis, dotted with the level direction to `to`.
    Heading { point: Named, to: Named, weight: f64 },
    /// The sum of the actuators' squared forces.
    Torque { weight: f64 },
    /// The sum of the joints' squared accelerations over the step.
    JointAcceleration { weight: f64 },
    /// How far the joints are outside the middle `share` of their ranges.
    JointLimits { share: f64, weight: f64 },
    /// The squared second difference of the actions.
    ActionSmoothness { weight: f64 },
    /// When a foot lands, its time in the air minus `seconds`, summed over the feet. 0 while `standing`.
    AirTime { feet: Vec<Foot>, seconds: f64, weight: f64 },
    /// The sum of the horizontal speeds of the feet that are down.
    FootSlip { feet: Vec<Foot>, weight: f64 },
    /// exp(−Σ horizontal speed × (foot's height − height)² / variance).
    FootClearance { feet: Vec<Foot>, height: f64, variance: f64, weight: f64 },
    /// From 0 to 1: each foot swings to `height` in one half of the period, and stands still in the other. `phases` are
    /// fractions of the period. All stand while `standing`. Give the policy a `gait_phase` of that period.
    Gait(Gait),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FollowSpeed {
    command: Named,
    joint: Option<Named>,
    point: Option<Named>,
    #[serde(default, deserialize_with = "any_case")]
    motion: Motion,
    sharpness: f64,
    weight: f64,
}

/// What only rewards know of a step.
pub(crate) struct Step<'a, R: Real> {
    pub(crate) action: &'a [R],
    pub(crate) is_terminal: R::Mask,
    /// What the task's equations gave.
    pub(crate) swing_cost: R,
    /// Its length.
    pub(crate) seconds: f64,
    /// Seconds from the episode's start to the end of this action.
    pub(crate) elapsed: R,
    /// [`saccade_physics::Physics::ray_down`].
    pub(crate) ray_down: &'a dyn Fn([R; 3]) -> R,
}

impl Reward {
    pub(crate) fn resolve(&mut self, names: &Names) -> Result<(), SpecError> {
        if let Self::Action { when, .. }
        | Self::Near { when, .. }
        | Self::PoseError { when, .. }
        | Self::Ramp { when, .. }
        | Self::OrientationError { when, .. }
        | Self::Bonus { when, .. }
        | Self::Rise { when, .. }
        | Self::Deviation { when, .. } = self
        {
            when.iter_mut().try_for_each(|when| when.resolve(names))?;
        }
        match self {
            Self::Ramp { distances, .. } if distances.high - distances.low < 1e-6 => {
                invalid("`distances` are the same", "make the second greater")
            }
            Self::Near { from, to, .. }
            | Self::Distance { from, to, .. }
            | Self::Ramp { from, to, .. }
            | Self::OrientationError { from, to, .. }
            | Self::Aligned { from, to, .. }
            | Self::Facing { from, to, .. }
            | Self::Heading { point: from, to, .. } => names.points.resolve([from, to]),
            Self::FollowSpeed(FollowSpeed { joint, point, .. }) | Self::Clearance { joint, point, .. }
                if joint.is_some() == point.is_some() =>
            {
                invalid("it follows one thing", "give it either `joint` or `point`")
            }
            Self::FollowSpeed(FollowSpeed { command, joint, point, .. }) => (names.commands.resolve([command]))
                .and(names.coordinates.resolve(joint))
                .and(names.points.resolve(point)),
            Self::Clearance { joint, point, .. } => names.coordinates.resolve(joint).and(names.points.resolve(point)),
            Self::PoseError { joints, .. } => {
                let all = || names.joints.names.iter().cloned().map(Named::from).collect();
                names.joints.resolve(joints.get_or_insert_with(all))
            }
            Self::Track { variance, .. } | Self::FootClearance { variance, .. } if *variance < 1e-9 => {
                invalid(format!("`variance` is {variance}"), "make it positive")
            }
            Self::Track { point, forward, leftward, turning, .. } => names
                .points
                .resolve([point])
                .and(names.commands.resolve([forward, leftward, turning].into_iter().flatten())),
            Self::AirTime { feet, .. } | Self::FootSlip { feet, .. } | Self::FootClearance { feet, .. } => {
                feet.iter_mut().try_for_each(|foot| foot.resolve(names))
            }
            Self::Gait(gait) => gait.resolve(names),
            Self::Action { joint, .. } => names.joints.resolve([joint]),
            Self::Pressing { geom, .. } => names.resolve_touching([geom]),
            Self::Rise { heights, .. } if heights.high - heights.low < 1e-6 => {
                invalid("`heights` are the same", "make the second higher")
            }
            Self::Deviation { unit: OrOne(unit), .. } if *unit < 1e-6 => {
                invalid(format!("`unit` is {unit}"), "make it at least 1e-6")
            }
            Self::Rise { point, .. }
            | Self::Tilt { point, .. }
            | Self::SquaredSpeed { point, .. }
            | Self::Height { point, .. } => names.points.resolve([point]),
            Self::Velocity { joint, .. } | Self::Deviation { joint, .. } => names.coordinates.resolve([joint]),
            _ => Ok(()),
        }
    }

    /// Whether it needs the bodies' poses or the actuators' forces, even in a task with no points.
    pub(crate) fn reads_bodies(&self) -> bool {
        matches!(self, Self::Torque { .. } | Self::FootSlip { .. } | Self::FootClearance { .. } | Self::Gait(_))
    }

    /// How many numbers it keeps from one step to the next. They are zeros at an episode's start.
    pub(crate) fn memory_len(&self, contract: &Contract) -> usize {
        match self {
            Self::JointAcceleration { .. } => contract.joints.len(),
            Self::ActionSmoothness { .. } => contract.action_len(),
            Self::AirTime { feet, .. } => feet.len(),
            _ => 0,
        }
    }

    pub(crate) fn reward<R: Real>(&self, context: &TermContext<R>, step: &Step<R>, memory: &mut [R]) -> R {
        let reward = self.unconditional(context, step, memory);
        match self {
            Self::Action { when: Some(when), .. }
            | Self::Near { when: Some(when), .. }
            | Self::PoseError { when: Some(when), .. }
            | Self::Ramp { when: Some(when), .. }
            | Self::OrientationError { when: Some(when), .. }
            | Self::Bonus { when: Some(when), .. }
            | Self::Rise { when: Some(when), .. }
            | Self::Deviation { when: Some(when), .. } => R::select(when.all_hold(context), reward, R::default()),
            _ => reward,
        }
    }

    fn unconditional<R: Real>(&self, context: &TermContext<R>, step: &Step<R>, memory: &mut [R]) -> R {
        let (TermContext { model, data, .. }, one) = (context, R::splat(1.0));
        let kernel = |error: R, sharpness: &f64| one - (error * *sharpness).tanh();
        match self {
            Self::Near { from, to, sharpness, weight, .. } => kernel(context.distance(from, to), sharpness) * *weight,
            Self::Facing { from, to, sharpness, weight } => kernel(context.off_axis(from, to), sharpness) * *weight,
            Self::Progress { weight } => context.progress.speed * *weight,
            Self::Alive { weight } => R::from_mask(!step.is_terminal) * *weight,
            Self::FollowSpeed(FollowSpeed { command, joint, point, motion, sharpness, weight }) => {
                let of_point = point.as_ref().map(|point| motion.of(point, context));
                let speed = of_point.or(joint.as_ref().map(|joint| context.speed(joint))).unwrap_or_default();
                kernel((speed - context.command(command)).abs(), sharpness) * *weight
            }
            Self::ContactCost { clip, most, weight } => {
                let [clip, most] = [clip, most].map(|limit| limit.map_or(f64::INFINITY, f64::abs));
                let forces = data.cfrc_ext.as_flattened().iter();
                (forces.map(|force| force.clip(-clip, clip).squared()).sum::<R>() * *weight).clip(-most, most)
            }
            Self::Action { joint, weight, .. } => step.action[joint.index].clip(-1.0, 1.0) * *weight,
            Self::ActionSize { weight } => sum_of_squares(step.action.iter().copied()) * *weight,
            Self::ActionChange { weight } => {
                sum_of_squares(step.action.iter().zip(context.last_action).map(|(&now, &last)| now - last)) * *weight
            }
            Self::SwingCost { weight } => step.swing_cost * *weight,
            Self::PoseError { joints, weight, .. } => {
                let error = |joint: &Named| context.angle(joint.index) - context.start_pose[joint.index];
                joints.iter().flatten().map(|joint| error(joint).squared()).sum::<R>() * *weight
            }
            Self::Pressing { geom, weight } => {
                let is_robot = |other| is_robot_body(model, context.addresses, model.geom_bodyid(other));
                (data.contact_force(&geom.indices, is_robot) / FULL_PRESS).min(one) * *weight
            }
            Self::Bonus { weight, .. } => R::splat(*weight),
            Self::Rise { point, heights: Interval { low, high }, weight, .. } => {
                ((context.point(point).z - *low) / (high - low)).clip(0.0, 1.0) * *weight
            }
            Self::Aligned { from, to, symmetry, weight } => {
                let (_, cos) = (context.yaw(Some(from), to) * symmetry.0).sin_cos();
                (one + cos) * *weight / 2.0
            }
            Self::Tilt { point, weight } => (one - context.axes(point).z.z) * *weight,
            Self::Velocity { joint, weight } => context.speed(joint) * *weight,
            Self::Deviation { joint, from, unit, weight, .. } => {
                ((context.coordinate(joint) - from.unwrap_or(0.0)) / unit.0).squared() * *weight
            }
            Self::Clearance { joint, point, floor, range, penalty, weight } => {
                let of_joint = joint.as_ref().map(|joint| context.coordinate(joint));
                let height = of_joint.or(point.as_ref().map(|point| context.point(point).z)).unwrap_or_default();
                let height = (height - *floor).clip(range.low, range.high);
                R::select(height.below(0.0), height * -penalty * height, height) * *weight
            }
            Self::Distance { from, to, weight } => context.distance(from, to) * *weight,
            Self::Ramp { from, to, distances: Interval { low, high }, weight, .. } => {
                ((R::splat(*high) - context.distance(from, to)) / (high - low)).clip(0.0, 1.0) * *weight
            }
            Self::OrientationError { from, to, weight, .. } => context.rotation_angle(from, to).squared() * *weight,
            Self::Heading { point, to, weight } => {
                let level = Vec3 { z: R::default(), ..context.point(to) - context.point(point) };
                context.to_local(point, level.direction()).x * *weight
            }
            Self::Track { point, forward, leftward, turning, variance, weight } => {
                locomotion::decay(locomotion::squared_error(context, point, [forward, leftward, turning]) / *variance)
                    * *weight
            }
            Self::SquaredSpeed { point, motions, weight } => {
                motions.0.iter().map(|motion| motion.of(point, context).squared()).sum::<R>() * *weight
            }
            Self::Height { point, from, weight } => {
                (locomotion::height(context.point(point), context, step) - *from).squared() * *weight
            }
            Self::Torque { weight } => data.actuator_force.iter().map(|force| force.squared()).sum::<R>() * *weight,
            Self::JointAcceleration { weight } => {
                let speeds = context.addresses.iter().map(|address| data.qvel[address.dof]).zip(memory);
                speeds.map(|(speed, last)| ((speed - replace(last, speed)) / step.seconds).squared()).sum::<R>()
                    * *weight
            }
            Self::JointLimits { share, weight } => {
                let excess = |&JointAddress { qpos, range: [low, high], .. }| {
                    ((data.qpos[qpos] - (low + high) / 2.0).abs() - share * (high - low) / 2.0).max(R::default())
                };
                context.addresses.iter().map(excess).sum::<R>() * *weight
            }
            Self::ActionSmoothness { weight } => {
                let actions = step.action.iter().zip(context.last_action).zip(memory);
                sum_of_squares(actions.map(|((&now, &last), before)| now - last * 2.0 + replace(before, last)))
                    * *weight
            }
            Self::AirTime { feet, seconds, weight } => {
                locomotion::air_time(feet, *seconds, context, step, memory) * *weight
            }
            Self::FootSlip { feet, weight } => {
                feet.iter().map(|foot| R::from_mask(foot.is_down(context)) * foot.speed(context)).sum::<R>() * *weight
            }
            Self::FootClearance { feet, height, variance, weight } => {
                let miss = |foot: &Foot| foot.speed(context) * (foot.height(context, step) - *height).squared();
                locomotion::decay(feet.iter().map(miss).sum::<R>() / *variance) * *weight
            }
            Self::Gait(gait) => gait.reward(context, step),
        }
    }
}

/// In `f32`, as actions are, and as Gymnasium computes their cost.
fn sum_of_squares<R: Real>(values: impl Iterator<Item = R>) -> R {
    values.fold(R::default(), |sum, value| (sum + value.to_single().squared().to_single()).to_single())
}
