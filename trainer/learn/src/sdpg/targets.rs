//! What the critic and the actor are regressed towards, as pure functions.

use std::ops::Range;

use saccade_sim::Outcome;

use crate::config::sdpg::{NormaliseOver, ReturnConfig};
use crate::losses::return_after_divergence;

/// One step of one member of a group.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    pub(super) reward: f32,
    /// The target critic's value of the next observation, before any reset.
    pub(super) next_value: f32,
    /// Whether the member was reset or set to its nominal after this step.
    pub(super) ends_segment: bool,
}

impl Step {
    /// Leaves `next_value` only if the return goes on. After a divergence it was that of the last valid observation.
    pub(super) fn bootstrap(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Running | Outcome::Truncated => {}
            Outcome::Terminated => self.next_value = 0.0,
            Outcome::Diverged => self.reward += return_after_divergence(std::mem::take(&mut self.next_value)),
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

/// Takes from each copy's return what its state was worth more than its nominal's, which earlier noise caused. A segment
/// starts in the nominal's state.
pub(super) fn subtract_values(returns: &mut [f32], steps: &[Step], environments: usize, members: usize) {
    for (returns, earlier) in returns[environments..].chunks_exact_mut(members).zip(steps.chunks_exact(members)) {
        for (value, step) in returns.iter_mut().zip(earlier).filter(|(_, step)| !step.ends_segment) {
            *value -= step.next_value - earlier[0].next_value;
        }
    }
}

/// The member of a group with the highest return since the group's last reset, among those that did not end after it.
pub(super) fn best_member(steps: &[Step], group: Range<usize>, environments: usize, gamma: f64) -> usize {
    let since_reset = || steps.chunks_exact(environments).rev().take_while(|row| !row[group.start].ends_segment);
    let value = |member: usize| {
        let last = steps[steps.len() - environments + member].next_value;
        since_reset().fold(last, |later, row| row[member].reward + gamma as f32 * later)
    };
    let whole = group.clone().filter(|&member| since_reset().all(|row| !row[member].ends_segment));
    whole.rev().max_by(|&first, &second| value(first).total_cmp(&value(second))).unwrap_or(group.start)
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

/// What each group's advantages are divided by at each step. `returns` has `members` values for each of those.
pub(super) fn advantage_scales(
    returns: &[f32],
    members: usize,
    config: &ReturnConfig,
    mean: impl Fn(&[f32]) -> f32,
) -> Vec<f32> {
    if !config.normalise {
        return vec![1.0; returns.len() / members];
    }
    let deviation = |group: &[f32]| {
        let mean = group.iter().map(|value| value - group[0]).sum::<f32>() / members as f32;
        let variance = group.iter().map(|value| (value - group[0] - mean).powi(2)).sum::<f32>() / (members - 1) as f32;
        variance.sqrt() + 1e-6
    };
    let deviations = Vec::from_iter(returns.chunks_exact(members).map(deviation));
    match config.normalise_over {
        NormaliseOver::Group => deviations,
        NormaliseOver::Batch => vec![mean(&deviations); deviations.len()],
    }
}

/// Which way to move the action mean and the log standard deviation, for each step, group and action.
///
/// `scales` has a value for each step and group, `std` a row, and `returns` a value and `noise` a row for each member
/// of those, the nominal first. The first direction is deliberately not divided by σ, so that steps do not grow as
/// exploration shrinks.
pub(super) fn directions(returns: &[f32], scales: &[f32], noise: &[f32], std: &[f32], top_k: usize) -> Vec<[f32; 2]> {
    let (members, actions) = (returns.len() / scales.len(), std.len() / scales.len());
    let (mut directions, mut ranked) = (vec![[0.0; 2]; std.len()], Vec::with_capacity(members));
    for (row, (returns, scale)) in returns.chunks_exact(members).zip(scales).enumerate() {
        ranked.clear();
        ranked.extend(returns.iter().zip(noise[row * members * actions..].chunks_exact(actions)));
        if top_k > 0 {
            ranked.sort_by(|(first, _), (second, _)| second.total_cmp(first));
            ranked.truncate(top_k);
        }
        let (sums, weight) = (&mut directions[row * actions..][..actions], (scale * ranked.len() as f32).recip());
        for (value, noise) in &ranked {
            let advantage = (*value - returns[0]) * weight;
            for (([for_mean, for_log_std], noise), std) in sums.iter_mut().zip(*noise).zip(&std[row * actions..]) {
                *for_mean += advantage * noise;
                // An action outside the group's block has no noise, and says nothing about its σ.
                *for_log_std += if *noise == 0.0 { 0.0 } else { advantage * (noise * noise - 1.0) * std };
            }
        }
    }
    directions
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
        normalise_over: NormaliseOver::Group,
        top_k: 0,
        gae: false,
        causal: true,
        reward_scale: 1.0,
        normalise_rewards: false,
    };

    fn of_one_group(returns: &[f32], noise: &[f32], std: &[f32], config: &ReturnConfig) -> Vec<[f32; 2]> {
        directions(returns, &advantage_scales(returns, returns.len(), config, |one| one[0]), noise, std, config.top_k)
    }

    #[test]
    fn over_a_batch_every_group_has_the_mean_deviation() {
        let config = ReturnConfig { normalise_over: NormaliseOver::Batch, ..DEFAULT };
        let scales = advantage_scales(&[5.0, 7.0, 3.0, 0.0, 4.0, -4.0], 3, &config, |both| (both[0] + both[1]) / 2.0);
        assert!(scales.len() == 2 && scales.iter().all(|scale| (scale - 3.0).abs() < 1e-5), "{scales:?}");
    }

    #[test]
    fn a_diverged_step_keeps_a_negative_value_and_loses_a_positive_one() {
        let mut steps = [-5.0, 5.0].map(|next_value| Step { next_value, ..Step::default() });
        steps.iter_mut().for_each(|step| step.bootstrap(Outcome::Diverged));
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
    fn gae_removes_what_earlier_noise_did_to_a_copy_until_it_is_set_back() {
        // A nominal and one copy over three steps. The copy is set back to the nominal after the second.
        let steps = [(5.0, false), (8.0, false), (4.0, false), (9.0, true), (1.0, false), (2.0, false)]
            .map(|(next_value, ends_segment)| Step { reward: 0.0, next_value, ends_segment });
        let mut returns = [10.0; 6];
        subtract_values(&mut returns, &steps, 2, 2);
        assert_eq!(returns, [10.0, 10.0, 10.0, 7.0, 10.0, 10.0]);
    }

    #[test]
    fn the_best_member_has_the_highest_return_since_the_reset_and_did_not_end() {
        let best = |rows: &[[(f32, f32, bool); 3]]| {
            let steps = rows.iter().flatten().map(|&(reward, next_value, ends_segment)| Step {
                reward,
                next_value,
                ends_segment,
            });
            best_member(&Vec::from_iter(steps), 0..3, 3, 0.5)
        };
        let (nothing, reset) = ((0.0, 0.0, false), (0.0, 0.0, true));
        // 1 now is worth more than a value of 3 after two steps, and less than one of 5.
        assert_eq!(best(&[[nothing, (1.0, 0.0, false), nothing], [nothing, nothing, (0.0, 3.0, false)]]), 1);
        assert_eq!(best(&[[nothing, (1.0, 0.0, false), nothing], [nothing, nothing, (0.0, 5.0, false)]]), 2);
        assert_eq!(best(&[[nothing, (9.0, 0.0, true), nothing], [nothing; 3]]), 0);
        assert_eq!(best(&[[reset, (9.0, 0.0, true), reset], [nothing, nothing, (1.0, 0.0, false)]]), 2);
        assert_eq!(best(&[[nothing; 3], [reset, (9.0, 0.0, true), reset]]), 0);
    }

    #[test]
    fn the_mean_moves_towards_the_copy_that_did_better() {
        // Advantages of 0, 2 and −2 have a deviation of 2.
        let [[mean, log_std]] = of_one_group(&[5.0, 7.0, 3.0], &[0.0, 2.0, -1.0], &[0.5], &DEFAULT)[..] else {
            panic!()
        };
        assert!((mean - 1.0).abs() < 1e-5 && (log_std - 0.5).abs() < 1e-5, "{mean} {log_std}");
    }

    #[test]
    fn an_action_that_was_not_perturbed_does_not_move() {
        let directions = of_one_group(&[5.0, 3.0, 2.0], &[0.0, 0.0, 2.0, 0.0, -2.0, 0.0], &[0.5; 2], &DEFAULT);
        assert!(directions[0][1] < 0.0 && directions[1] == [0.0; 2], "{directions:?}");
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
                for (axis, [mean, log_std]) in of_one_group(returns, noise, &std, &config).into_iter().enumerate() {
                    assert_close(mean, &expected["mean_direction"][row % groups][row / groups][axis]);
                    assert_close(log_std, &expected["log_std_direction"][row % groups][row / groups][axis]);
                }
            }
        }
    }
}
