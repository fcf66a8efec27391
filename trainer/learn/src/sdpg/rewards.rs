//! Changes to rewards before they are learned from. Reported returns leave them out.

use super::targets::Step;
use crate::config::sdpg::SdpgConfig;
use crate::distributed::ProcessGroup;
use crate::normalise::VecNormalize;

/// Normalises by the nominal environments' discounted returns if the settings say so, and applies `reward_scale`.
pub(super) fn scale(steps: &mut [Step], normaliser: &mut VecNormalize, config: &SdpgConfig, world: &ProcessGroup) {
    let nominals = steps.iter().step_by(config.rollout.copies + 1);
    normaliser.update_returns(nominals.map(|step| (step.reward, step.ends_segment)), config.returns.gamma, world);
    normaliser.normalise_rewards(steps.iter_mut().map(|step| &mut step.reward));
    steps.iter_mut().for_each(|step| step.reward *= config.returns.reward_scale as f32);
}

/// Adds the actor's entropy bonus to each group's rewards. `log_stds` has a row for each step and group.
pub(super) fn add_entropy(steps: &mut [Step], log_stds: &[f32], members: usize, temperature: f64) {
    let axes = log_stds.len() * members / steps.len();
    for (group, log_stds) in steps.chunks_exact_mut(members).zip(log_stds.chunks_exact(axes)) {
        let bonus = temperature as f32 * log_stds.iter().sum::<f32>() / axes as f32;
        group.iter_mut().for_each(|step| step.reward += bonus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::{AgentSettings, Algorithm};

    fn steps(rewards: [f32; 4]) -> [Step; 4] {
        rewards.map(|reward| Step { reward, ..Step::default() })
    }

    #[test]
    fn rewards_are_scaled_and_divided_by_the_deviation_of_the_nominals_return() {
        let overrides =
            "rollout.groups=1 rollout.copies=1 returns.gamma=0.5 returns.reward_scale=3 returns.normalise_rewards=true";
        let settings = AgentSettings::new(Algorithm::Sdpg, &Vec::from_iter(overrides.split(' '))).unwrap();
        let Config::Sdpg(settings) = settings.config else { panic!() };
        // The nominal's returns are 2 and 2/2 + 5, whose deviation is 2.
        let mut steps = steps([2.0, 100.0, 5.0, -4.0]);
        scale(&mut steps, &mut VecNormalize::new(0, 1, settings.normalise()), &settings, &ProcessGroup::default());
        let is_close = |(step, wanted): (&Step, f32)| (step.reward - wanted).abs() < 1e-3 * wanted.abs();
        assert!(steps.iter().zip([3.0, 150.0, 7.5, -6.0]).all(is_close));
    }

    #[test]
    fn a_whole_group_gets_its_nominals_entropy() {
        let mut steps = steps([1.0, 2.0, 3.0, 4.0]);
        add_entropy(&mut steps, &[-1.0, -3.0, 0.0, 2.0], 2, 0.5);
        assert_eq!(steps.map(|step| step.reward), [0.0, 1.0, 3.5, 4.5]);
    }
}
