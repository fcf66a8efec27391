//! The steps that remain. They follow from the robot file alone, so stopping loses only the current one.

use saccade_calibrate::JointZero;
use saccade_contract::{Actuator, Robot, Servo};

use crate::checklist;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Cameras,
    Supply,
    Zeros,
    PowerCycle,
    Directions,
    Limits,
    /// An entry of `to_check` that only a person can settle.
    Note(String),
    Lens(String),
    Pose,
    Dynamics,
}

impl Step {
    /// In order. Nothing moves under power before `Pose`.
    pub(super) fn remaining(robot: &Robot) -> Vec<Self> {
        let (mut steps, mut notes) = (Vec::new(), robot.to_check.clone());
        let mut take = |is_its: &dyn Fn(&str) -> bool| notes.extract_if(.., |entry| is_its(entry)).count() > 0;
        steps.extend(take(&|entry| entry == checklist::CAMERAS).then_some(Self::Cameras));
        if !JointZero::all_of(robot).is_empty() {
            let is_zero_entry =
                |entry: &str| checklist::is_zero_entry(robot, entry) || entry.starts_with(checklist::HALF_WRITTEN);
            steps.extend(take(&|entry| entry == checklist::SUPPLY).then_some(Self::Supply));
            steps.extend(take(&is_zero_entry).then_some(Self::Zeros));
            steps.extend(take(&|entry| entry == checklist::POWER_CYCLE).then_some(Self::PowerCycle));
            steps.extend(take(&|entry| entry == checklist::DIRECTIONS).then_some(Self::Directions));
        }
        steps.extend(take(&|entry| entry == checklist::LIMITS).then_some(Self::Limits));
        let names = || robot.cameras.iter().map(|camera| &camera.name);
        let lenses: Vec<_> = names().filter(|name| take(&|entry| entry == checklist::lens(name))).cloned().collect();
        let needs_pose = take(&|entry| names().any(|name| entry == checklist::pose(name)));
        steps.extend(notes.into_iter().map(Self::Note).chain(lenses.into_iter().map(Self::Lens)));
        steps.extend(needs_pose.then_some(Self::Pose));

        let on_bus = || robot.servos.iter().filter(|servo| matches!(servo.actuator, Actuator::Feetech { .. }));
        let is_modelled =
            on_bus().all(|servo| servo.mechanics.is_some()) && robot.bodies.iter().any(|body| body.inertial.is_some());
        steps.extend((is_modelled && on_bus().any(|servo: &Servo| servo.response.is_none())).then_some(Self::Dynamics));
        steps
    }

    pub(super) fn title(&self) -> String {
        match self {
            Self::Cameras => "Cameras",
            Self::Supply => "Power supply",
            Self::Zeros => "Joints",
            Self::PowerCycle => "Power off and on",
            Self::Directions => "Directions",
            Self::Limits => "Limits",
            Self::Note(_) => "A note in the robot file",
            Self::Lens(name) => return format!("The lens of camera `{name}`"),
            Self::Pose => "Where the cameras are",
            Self::Dynamics => "How the servos respond",
        }
        .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use saccade_contract::Response;

    use super::*;
    use crate::draft;

    #[test]
    fn a_new_file_has_every_step_and_a_finished_one_has_none() {
        let mut robot = draft::builtin();
        robot.to_check.retain(|entry| entry != checklist::LINK);
        robot.to_check.insert(0, "that the cable is long enough".to_owned());
        let [front, wrist] = ["front", "wrist"].map(|name| Step::Lens(name.to_owned()));
        let note = Step::Note("that the cable is long enough".to_owned());
        let all =
            [Step::Supply, Step::Zeros, Step::Directions, Step::Limits, note, front, wrist, Step::Pose, Step::Dynamics];
        assert_eq!(Step::remaining(&robot), all);

        robot.to_check.clear();
        let response = Some(Response { gain: 6.0, damping: 0.6, backlash: 0.0 });
        robot.servos.iter_mut().for_each(|servo| servo.response = response);
        assert_eq!(Step::remaining(&robot), []);
        checklist::set_zero(&mut robot, "wrist_roll", Some("it was not swept"));
        assert_eq!(Step::remaining(&robot), [Step::Zeros]);
        assert_eq!(checklist::unmeasured_joints(&robot), ["wrist_roll"]);
    }

    #[test]
    fn a_stored_files_one_entry_for_directions_and_supply_leads_to_both_steps() {
        let mut robot = draft::builtin();
        robot.to_check = vec!["each servo's `reversed`, and a voltage range for your supply".to_owned()];
        checklist::migrate(&mut robot);
        assert_eq!(Step::remaining(&robot), [Step::Supply, Step::Directions, Step::Dynamics]);
    }
}
