//! The critics' targets and losses. These are plain loops, which cost far less than libtorch's many small operations.

/// Sorts all that the critics gave for one step, and keeps what its targets are made from: the least value, or the
/// pooled quantiles without the highest `dropped` for each critic.
pub(super) fn reduce(pooled: &mut Vec<f32>, quantiles: usize, dropped: usize) {
    pooled.sort_unstable_by(f32::total_cmp);
    pooled.truncate(if quantiles == 1 { 1 } else { pooled.len() / quantiles * (quantiles - dropped) });
}

/// One critic's loss for one step: half the squared error or, for several outputs, the quantile Huber loss.
/// Its derivative by each output is written to `slopes`.
pub(super) fn loss(outputs: &[f32], targets: &[f32], slopes: &mut [f32]) -> f32 {
    if let ([output], [target]) = (outputs, targets) {
        slopes[0] = output - target;
        return slopes[0] * slopes[0] / 2.0;
    }
    let (count, mut total) = (outputs.len() as f32, 0.0);
    let pairs = count * targets.len() as f32;
    for (index, (output, slope)) in outputs.iter().zip(slopes).enumerate() {
        let level = (index as f32 + 0.5) / count;
        // Eight sums side by side, which the compiler makes one vector.
        let (mut pulls, mut losses) = ([0.0; 8], [0.0; 8]);
        let mut add = |targets: &[f32]| {
            for ((target, pull), loss) in targets.iter().zip(&mut pulls).zip(&mut losses) {
                let error = target - output;
                let (clipped, weight) = (error.clamp(-1.0, 1.0), if error < 0.0 { 1.0 - level } else { level });
                *pull += weight * clipped;
                *loss += weight * clipped * (error - clipped / 2.0);
            }
        };
        let (eights, rest) = targets.as_chunks::<8>();
        eights.iter().for_each(|eight| add(eight));
        add(rest);
        *slope = -pulls.iter().sum::<f32>() / pairs;
        total += losses.iter().sum::<f32>() / pairs;
    }
    total
}

/// What the actor makes of `values`, which are members by rows by outputs, and its derivative by each of them: the mean
/// over the rows of either all the members or the least.
pub(super) fn consensus(values: &[f32], [rows, outputs]: [usize; 2], takes_least: bool) -> (f32, Vec<f32>) {
    let mut slopes = vec![if takes_least { 0.0 } else { (values.len() as f32).recip() }; values.len()];
    for row in (0..rows).filter(|_| takes_least) {
        let total = |start: &usize| values[*start..][..outputs].iter().sum::<f32>();
        let starts = (row * outputs..values.len()).step_by(rows * outputs);
        let least = starts.min_by(|one, other| total(one).total_cmp(&total(other))).expect("there is a critic");
        slopes[least..][..outputs].fill(((rows * outputs) as f32).recip());
    }
    (values.iter().zip(&slopes).map(|(value, slope)| value * slope).sum(), slopes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_actor_follows_each_rows_least_critic_or_all_of_them() {
        let values = [1.0, 3.0, 8.0, 8.0, 0.0, 6.0, 4.0, 2.0];
        assert_eq!(consensus(&values, [2, 2], true), (2.5, vec![0.25, 0.25, 0.0, 0.0, 0.0, 0.0, 0.25, 0.25]));
        assert_eq!(consensus(&values, [2, 2], false), (4.0, vec![0.125; 8]));
    }

    #[test]
    fn the_quantile_loss_has_the_reference_value() {
        assert_eq!(loss(&[0.0, 1.0], &[0.5, 3.0], &mut [0.0; 2]), 0.453125);
    }

    #[test]
    fn slopes_are_the_derivatives_of_the_loss() {
        let many: Vec<f32> = (0..11_u8).map(|index| 3.0 * f32::from(index).sin()).collect();
        for (outputs, targets) in [(&[0.3][..], &[2.0][..]), (&[-1.2, 0.4, 2.0], &many)] {
            let mut slopes = vec![0.0; outputs.len()];
            loss(outputs, targets, &mut slopes);
            for (index, slope) in slopes.into_iter().enumerate() {
                let nudged = |by: f32| {
                    let mut outputs = outputs.to_vec();
                    outputs[index] += by;
                    loss(&outputs, targets, &mut [0.0; 3])
                };
                assert!(((nudged(0.01) - nudged(-0.01)) / 0.02 - slope).abs() < 1e-3, "{outputs:?} {index}");
            }
        }
    }

    #[test]
    fn quantiles_are_dropped_from_the_pool_and_not_from_each_critic() {
        for (quantiles, dropped, wanted) in [(3, 1, &[1.0, 2.0, 3.0, 7.0][..]), (1, 0, &[1.0])] {
            let mut pooled = vec![9.0, 7.0, 8.0, 1.0, 3.0, 2.0];
            reduce(&mut pooled, quantiles, dropped);
            assert_eq!(pooled, wanted);
        }
    }
}
