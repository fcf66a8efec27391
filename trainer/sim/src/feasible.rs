//! What would make training a waste of time, though the task loads and runs.

use saccade_contract::ActionMapping;
use saccade_support::InputError;

use crate::crop;
use crate::physics::Physics;
use crate::task::{Mistake, Task};

/// Fixed cameras must see an object in at least this share of the places where it is put.
const LEAST_IN_VIEW: f64 = 0.9;

impl Task {
    /// Refuses a torque cap that caps nothing, and a fitted robot that cannot bear its weight or see its objects.
    pub fn check_feasible(&self) -> Result<(), InputError> {
        let checked = self.check_caps().and_then(|()| self.check_strength()).and_then(|()| self.check_sight());
        checked.map_err(|(cause, remedy)| InputError::new(self.name(), cause, remedy))
    }

    fn check_caps(&self) -> Result<(), Mistake> {
        let is_idle =
            |&servo: &usize| self.contract.trained_torque(servo) < 1.0 && !self.model.actuator_forcelimited()[servo];
        let Some(servo) = (0..self.drives.len()).find(is_idle) else { return Ok(()) };
        Err((
            format!(
                "`{}` has a max_torque, and the scene gives no torque for that to be a share of",
                self.joint_name(servo)
            ),
            "give its actuator a forcerange, with the servo's stall torque".to_owned(),
        ))
    }

    fn check_strength(&self) -> Result<(), Mistake> {
        let ActionMapping::JointDelta { max_lead, .. } = self.contract.action else { return Ok(()) };
        if self.measurements().is_default() {
            return Ok(());
        }
        let (model, mut physics) = (&self.model, Physics::new(&self.model));
        for (drive, &angle) in self.drives.iter().zip(&self.contract.start_pose) {
            physics.data.qpos_mut()[drive.position] = angle;
        }
        physics.data.forward();
        for (servo, drive) in self.drives.iter().enumerate() {
            let weight = (physics.data.qfrc_bias()[drive.velocity] - physics.data.qfrc_passive()[drive.velocity]).abs();
            let stall =
                if model.actuator_forcelimited()[servo] { model.actuator_forcerange()[servo][1] } else { f64::MAX };
            let limits = [
                (stall * self.contract.trained_torque(servo), "its max_torque", "raise that in the robot file"),
                (
                    model.actuator_gainprm()[servo][0] * max_lead,
                    "its gain, at the task's max_lead,",
                    "check its supply and its P gain, and run `saccade calibrate dynamics` again",
                ),
            ];
            if let Some((most, limit, remedy)) = limits.into_iter().find(|&(most, ..)| most < weight) {
                let name = self.joint_name(servo);
                let cause =
                    format!("`{name}` needs {weight:.2} N·m to hold the start pose, and {limit} gives {most:.2}");
                return Err((cause, remedy.to_owned()));
            }
        }
        Ok(())
    }

    fn check_sight(&self) -> Result<(), Mistake> {
        let cameras = &self.contract.cameras;
        let are_fixed = cameras.iter().all(|camera| self.measurements().fixed_lens(&camera.name).is_some());
        if cameras.is_empty() || !are_fixed || self.spec.observation.crop_height.is_none() {
            return Ok(());
        }
        let share = crop::share_in_view(&self.spec, &self.model, cameras);
        if share >= LEAST_IN_VIEW {
            return Ok(());
        }
        let names: Vec<_> = cameras.iter().map(|camera| format!("`{}`", camera.name)).collect();
        Err((
            format!(
                "only {:.0}% of the places where it puts its objects can be seen by {}",
                share * 100.0,
                names.join(" or ")
            ),
            "aim the camera at them or move it back, and run `saccade calibrate pose` again".to_owned(),
        ))
    }

    fn joint_name(&self, servo: usize) -> &str {
        &self.contract.joints[servo].name
    }
}
