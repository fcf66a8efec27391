//! The critics' targets, and the critics' and the actor's losses.

/// Sorts all that the critics gave for one step, and keeps what its targets are made from: the least value, or the
/// pooled quantiles without the highest `dropped` for each critic.
pub(super) fn truncate(pooled: &mut Vec<f32>, quantiles: usize, dropped: usize) {
    pooled.sort_unstable_by(f32::total_cmp);
    pooled.truncate(if quantiles == 1 { 1 } else { pooled.len() / quantiles * (quantiles - dropped) });
}

/// One critic's loss for one step: half the squared error or, for several outputs, the quantile Huber loss.
/// Its derivative by each output is written to `grad_output`.
pub(super) fn critic(outputs: &[f32], targets: &[f32], grad_output: &mut [f32]) -> f32 {
    if let ([output], [target]) = (outputs, targets) {
        grad_output[0] = output - target;
        return grad_output[0] * grad_output[0] / 2.0;
    }
    let (count, mut total) = (outputs.len() as f32, 0.0);
    let pairs = count * targets.len() as f32;
    for (index, (output, grad)) in outputs.iter().zip(grad_output).enumerate() {
        let level = (index as f32 + 0.5) / count;
        // Eight sums side by side, which the compiler makes one vector.
        let (mut grads, mut losses) = ([0.0; 8], [0.0; 8]);
        let mut add = |targets: &[f32]| {
            for ((target, grad), loss) in targets.iter().zip(&mut grads).zip(&mut losses) {
                let error = target - output;
                let (clipped, weight) = (error.clamp(-1.0, 1.0), if error < 0.0 { 1.0 - level } else { level });
                *grad += weight * clipped;
                *loss += weight * clipped * (error - clipped / 2.0);
            }
        };
        let (eights, rest) = targets.as_chunks::<8>();
        eights.iter().for_each(|eight| add(eight));
        add(rest);
        *grad = -grads.iter().sum::<f32>() / pairs;
        total += losses.iter().sum::<f32>() / pairs;
    }
    total
}

/// Minus the sum over the rows of the critics' mean or least value, and its gradient for `values`, which are members ×
/// rows × quantiles.
pub(super) fn actor(values: &[f32], [rows, quantiles]: [usize; 2], takes_min: bool) -> (f32, Vec<f32>) {
    let mut grad_output = vec![if takes_min { 0.0 } else { -(rows as f32) / values.len() as f32 }; values.len()];
    for row in (0..rows).filter(|_| takes_min) {
        let total = |start: &usize| values[*start..][..quantiles].iter().sum::<f32>();
        let starts = (row * quantiles..values.len()).step_by(rows * quantiles);
        let least = starts.min_by(|one, other| total(one).total_cmp(&total(other))).expect("there is a critic");
        grad_output[least..][..quantiles].fill(-(quantiles as f32).recip());
    }
    (values.iter().zip(&grad_output).map(|(value, grad)| value * grad).sum(), grad_output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_actor_follows_each_rows_least_critic_or_all_of_them() {
        let values = [1.0, 3.0, 8.0, 8.0, 0.0, 6.0, 4.0, 2.0];
        assert_eq!(actor(&values, [2, 2], true), (-5.0, vec![-0.5, -0.5, 0.0, 0.0, 0.0, 0.0, -0.5, -0.5]));
        assert_eq!(actor(&values, [2, 2], false), (-8.0, vec![-0.25; 8]));
    }

    #[test]
    fn the_quantile_loss_has_the_reference_value() {
        assert_eq!(critic(&[0.0, 1.0], &[0.5, 3.0], &mut [0.0; 2]), 0.453125);
    }

    #[test]
    fn the_critics_gradient_matches_finite_differences() {
        let many: Vec<f32> = (0..11_u8).map(|index| 3.0 * f32::from(index).sin()).collect();
        for (outputs, targets) in [(&[0.3][..], &[2.0][..]), (&[-1.2, 0.4, 2.0], &many)] {
            let mut grad_output = vec![0.0; outputs.len()];
            critic(outputs, targets, &mut grad_output);
            for (index, grad) in grad_output.into_iter().enumerate() {
                let nudged = |by: f32| {
                    let mut outputs = outputs.to_vec();
                    outputs[index] += by;
                    critic(&outputs, targets, &mut [0.0; 3])
                };
                assert!(((nudged(0.01) - nudged(-0.01)) / 0.02 - grad).abs() < 1e-3, "{outputs:?} {index}");
            }
        }
    }

    #[test]
    fn quantiles_are_dropped_from_the_pool_and_not_from_each_critic() {
        for (quantiles, dropped, wanted) in [(3, 1, &[1.0, 2.0, 3.0, 7.0][..]), (1, 0, &[1.0])] {
            let mut pooled = vec![9.0, 7.0, 8.0, 1.0, 3.0, 2.0];
            truncate(&mut pooled, quantiles, dropped);
            assert_eq!(pooled, wanted);
        }
    }
}
