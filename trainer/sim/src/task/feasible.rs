//! What would make training a waste of time, though the task loads and runs.

use saccade_contract::ActionMapping;
use saccade_support::InputError;

use super::{Task, crop};
use crate::values::{SpecError, invalid};

/// Fixed cameras must see an object in at least this fraction of the places where it is put.
const LEAST_IN_VIEW: f64 = 0.9;

impl Task {
    /// Refuses a torque cap that caps nothing, and a fitted robot that cannot bear its weight or see its objects.
    pub fn check_feasible(&self) -> Result<(), InputError> {
        let checked = self.check_caps().and_then(|()| self.check_strength()).and_then(|()| self.check_visibility());
        checked.map_err(|(cause, remedy)| InputError::new(self.name(), cause, remedy))
    }

    fn check_caps(&self) -> Result<(), SpecError> {
        let is_ineffective =
            |&servo: &usize| self.contract.trained_torque(servo) < 1.0 && !self.model.actuator_forcelimited()[servo];
        let Some(servo) = (0..self.addresses.len()).find(is_ineffective) else { return Ok(()) };
        let name = &self.contract.joints[servo].name;
        let cause = format!("`{name}` has a max_torque, and the scene gives no torque for that to be a share of");
        invalid(cause, "give its actuator a forcerange, with the servo's stall torque")
    }

    fn check_strength(&self) -> Result<(), SpecError> {
        let ActionMapping::JointDelta { max_lead, .. } = &self.contract.action else { return Ok(()) };
        if self.measurements().is_default() {
            return Ok(());
        }
        let (model, mut qpos) = (&self.model, self.model.qpos0().to_vec());
        self.addresses.iter().zip(&self.contract.start_pose).for_each(|(address, &angle)| qpos[address.qpos] = angle);
        let torques = model.holding_torques(&qpos);
        for (servo, address) in self.addresses.iter().enumerate() {
            let torque = torques[address.dof].abs();
            let stall =
                if model.actuator_forcelimited()[servo] { model.actuator_forcerange()[servo][1] } else { f64::MAX };
            let recalibrate = "check its supply and its P gain, and run `saccade calibrate dynamics` again";
            let limits = [
                (stall * self.contract.trained_torque(servo), "its max_torque", "raise that in the robot file"),
                (model.kp(servo) * max_lead[servo % max_lead.len()], "its gain, at the task's max_lead,", recalibrate),
            ];
            if let Some((most, limit, remedy)) = limits.into_iter().find(|&(most, ..)| most < torque) {
                let name = &self.contract.joints[servo].name;
                let cause =
                    format!("`{name}` needs {torque:.2} N·m to hold the start pose, and {limit} gives {most:.2}");
                return invalid(cause, remedy);
            }
        }
        Ok(())
    }

    fn check_visibility(&self) -> Result<(), SpecError> {
        let cameras = &self.contract.cameras;
        let are_fixed = cameras.iter().all(|camera| self.measurements().fixed_lens(&camera.name).is_some());
        if cameras.is_empty() || !are_fixed || self.spec.observation.crop_height.is_none() {
            return Ok(());
        }
        let fraction = crop::fraction_in_view(&self.spec, &self.model, cameras);
        if fraction >= LEAST_IN_VIEW {
            return Ok(());
        }
        let names: Vec<_> = cameras.iter().map(|camera| format!("`{}`", camera.name)).collect();
        let (percent, names) = (fraction * 100.0, names.join(" or "));
        let cause = format!("only {percent:.0}% of the places where it puts its objects can be seen by {names}");
        invalid(cause, "aim the camera at them or move it back, and run `saccade calibrate pose` again")
    }
}
