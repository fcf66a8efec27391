//! What the critic and the actor are regressed towards, as pure functions.

use saccade_sim::Outcome;

use crate::config::sdpg::ReturnConfig;
use crate::losses::return_after_divergence;

/// One step of one member of a group.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    pub(super) reward: f32,
    /// The target critic's value of the next observation, before any reset; zero on termination.
    pub(super) next_value: f32,
    /// Whether the member was reset or set to its nominal after this step.
    pub(super) ends_segment: bool,
}

impl Step {
    /// `value` is that of the next observation, which after a divergence is the last valid one.
    pub(super) fn bootstrap(&mut self, value: f32, outcome: Outcome) {
        match outcome {
            Outcome::Running | Outcome::Truncated => self.next_value = value,
            Outcome::Terminated => {}
            Outcome::Diverged => self.reward += return_after_divergence(value),
        }
    }
}

/// λ-returns for a table with a row for each step and a column for each of `members`. The last row ends every segment.
pub(super) fn returns(steps: &[Step], members: usize, gamma: f64, lambda: f64) -> Vec<f32> {
    let (gamma, lambda) = (gamma as f32, lambda as f32);
    let mut returns = vec![0.0; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        let future = match returns.get(index + members) {
            Some(later) if !step.ends_segment => (1.0 - lambda) * step.next_value + lambda * later,
            _ => step.next_value,
        };
        returns[index] = step.reward + gamma * future;
    }
    returns
}

/// Replaces each step's return with that of its whole segment, less the nominal's from the step where that began.
pub(super) fn spread_over_segments(returns: &mut [f32], steps: &[Step], environments: usize, members: usize) {
    for group in returns.chunks_exact_mut(members) {
        let nominal = group[0];
        group.iter_mut().for_each(|value| *value -= nominal);
    }
    for index in environments..returns.len() {
        if !steps[index - environments].ends_segment {
            returns[index] = returns[index - environments];
        }
    }
}

/// Which way to move one group's action mean and log standard deviation at one step.
///
/// `returns` has a value and `noise` a row for each member, the nominal first. The first direction is deliberately
/// not divided by σ, so that steps do not grow as exploration shrinks.
pub(super) fn directions(returns: &[f32], noise: &[f32], std: &[f32], config: &ReturnConfig) -> Vec<[f32; 2]> {
    let members = returns.len();
    let mut advantages: Vec<(f32, &[f32])> =
        returns.iter().map(|value| value - returns[0]).zip(noise.chunks_exact(std.len())).collect();
    if config.normalise {
        let mean = advantages.iter().map(|(advantage, _)| advantage).sum::<f32>() / members as f32;
        let variance =
            advantages.iter().map(|(advantage, _)| (advantage - mean).powi(2)).sum::<f32>() / (members - 1) as f32;
        advantages.iter_mut().for_each(|(advantage, _)| *advantage /= variance.sqrt() + 1e-6);
    }
    if config.top_k > 0 {
        advantages.sort_by(|(first, _), (second, _)| second.total_cmp(first));
        advantages.truncate(config.top_k);
    }
    let average = |term: &dyn Fn(&[f32]) -> f32| {
        advantages.iter().map(|(advantage, noise)| advantage * term(noise)).sum::<f32>() / advantages.len() as f32
    };
    (0..std.len())
        .map(|axis| [average(&|noise| noise[axis]), average(&|noise| (noise[axis].powi(2) - 1.0) * std[axis])])
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const DEFAULT: ReturnConfig = ReturnConfig {
        gamma: 0.99,
        final_gamma: None,
        lambda: 0.95,
        actor_trace: true,
        normalise: true,
        top_k: 0,
        causal: true,
        reward_scale: 1.0,
        normalise_rewards: false,
    };

    #[test]
    fn a_diverged_step_keeps_a_negative_value_and_loses_a_positive_one() {
        let mut steps = [Step::default(); 2];
        steps.iter_mut().zip([-5.0, 5.0]).for_each(|(step, value)| step.bootstrap(value, Outcome::Diverged));
        assert_eq!(returns(&steps, 2, 0.5, 0.5), [-5.0, 0.0]);
    }

    #[test]
    fn a_return_stops_at_the_end_of_its_segment() {
        let steps = [(1.0, 4.0, false), (2.0, 8.0, true), (3.0, 2.0, false)]
            .map(|(reward, next_value, ends_segment)| Step { reward, next_value, ends_segment });
        // Backwards: 3 + 2/2, then 2 + 8/2, then 1 + (4 + 6)/2/2.
        assert_eq!(returns(&steps, 1, 0.5, 0.5), [3.5, 6.0, 4.0]);
    }

    #[test]
    fn without_causality_a_step_is_credited_with_its_whole_segment() {
        // A nominal and one copy over four steps. The copy is set back to the nominal after the second.
        let mut steps = [Step::default(); 8];
        steps[3].ends_segment = true;
        let mut returns = [10.0, 7.0, 8.0, 9.0, 5.0, 6.5, 2.0, 0.0];
        spread_over_segments(&mut returns, &steps, 2, 2);
        assert_eq!(returns, [0.0, -3.0, 0.0, -3.0, 0.0, 1.5, 0.0, 1.5]);
    }

    #[test]
    fn the_mean_moves_towards_the_copy_that_did_better() {
        // Advantages of 0, 2 and −2 have a deviation of 2.
        let [[mean, log_std]] = directions(&[5.0, 7.0, 3.0], &[0.0, 2.0, -1.0], &[0.5], &DEFAULT)[..] else { panic!() };
        assert!((mean - 1.0).abs() < 1e-5 && (log_std - 0.5).abs() < 1e-5, "{mean} {log_std}");
    }

    #[test]
    #[ignore = "needs SACCADE_PUBLIC_DATA"]
    fn public_data_returns_and_directions_match_the_authors_implementation() {
        let folder = std::path::PathBuf::from(std::env::var_os("SACCADE_PUBLIC_DATA").unwrap());
        let vectors: Value = serde_json::from_slice(&std::fs::read(folder.join("sdpg-vectors.json")).unwrap()).unwrap();
        let (inputs, number) = (&vectors["inputs"], |value: &Value| value.as_f64().unwrap() as f32);
        assert_eq!((inputs["gamma"].as_f64(), inputs["lam"].as_f64()), (Some(DEFAULT.gamma), Some(DEFAULT.lambda)));
        let (groups, members, horizon, axes) = (2, 4, 4, 3);
        let std: Vec<f32> = (0..axes).map(|axis| number(&inputs["log_std"][axis]).exp()).collect();
        // The file's tables are by group, member and step; ours are by step, group and member.
        let cell = |table: &Value, index: usize| {
            table[index / members % groups][index % members][index / members / groups].clone()
        };
        let cells = 0..groups * members * horizon;
        let steps: Vec<Step> = (cells.clone())
            .map(|index| Step {
                reward: number(&cell(&inputs["reward"], index)),
                next_value: number(&cell(&inputs["next_value"], index)),
                ends_segment: cell(&inputs["segment_ends"], index).as_bool().unwrap(),
            })
            .collect();
        let noise: Vec<f32> = (0..cells.len() * axes)
            .map(|index| number(&cell(&inputs["epsilon"], index / axes)[index % axes]))
            .collect();

        for (case, config) in [
            ("default", DEFAULT),
            ("no_trace", ReturnConfig { actor_trace: false, ..DEFAULT }),
            ("no_normalise", ReturnConfig { normalise: false, ..DEFAULT }),
            ("top_2", ReturnConfig { top_k: 2, ..DEFAULT }),
        ] {
            let expected = &vectors["expected"][case];
            let assert_close = |got: f32, wanted: &Value| assert!((got - number(wanted)).abs() < 2e-5, "{case}: {got}");
            let returns = returns(&steps, groups * members, config.gamma, config.actor_lambda());
            cells.clone().for_each(|index| assert_close(returns[index], &cell(&expected["returns"], index)));
            for (row, (returns, noise)) in returns.chunks(members).zip(noise.chunks(members * axes)).enumerate() {
                for (axis, [mean, log_std]) in directions(returns, noise, &std, &config).into_iter().enumerate() {
                    assert_close(mean, &expected["mean_direction"][row % groups][row / groups][axis]);
                    assert_close(log_std, &expected["log_std_direction"][row % groups][row / groups][axis]);
                }
            }
        }
    }
}
