//! Regression losses, and the target that every algorithm gives a diverged step.
//!
//! Each loss gives `weight` times its sum over the elements, and the gradient of that for the outputs.

/// From the value of the last valid state. Zero, as after a termination, would pay wherever returns are negative.
pub(crate) fn return_after_divergence(value: f32) -> f32 {
    value.min(0.0)
}

pub(crate) fn mse(outputs: &[f32], targets: &[f32], weight: f32) -> (f64, Vec<f32>) {
    elementwise(outputs, targets, weight, |error| [error * error, 2.0 * error])
}

/// As PyTorch's: quadratic within `beta` of the target, and L1 beyond.
pub(crate) fn smooth_l1(outputs: &[f32], targets: &[f32], beta: f32, weight: f32) -> (f64, Vec<f32>) {
    elementwise(outputs, targets, weight, |error| match error.abs() < beta {
        true => [error * error / (2.0 * beta), error / beta],
        false => [error.abs() - beta / 2.0, error.signum()],
    })
}

fn elementwise(outputs: &[f32], targets: &[f32], weight: f32, term: impl Fn(f32) -> [f32; 2]) -> (f64, Vec<f32>) {
    let mut sum = 0.0;
    let grad_output = outputs.iter().zip(targets).map(|(output, target)| {
        let [loss, grad] = term(output - target);
        sum += f64::from(weight * loss);
        weight * grad
    });
    let grad_output = grad_output.collect();
    (sum, grad_output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_has_its_textbook_value_and_gradient() {
        assert_eq!(mse(&[1.0, -2.0], &[0.0, 1.0], 0.5), (5.0, vec![1.0, -3.0]));
        assert_eq!(smooth_l1(&[1.0, -2.0], &[0.0, 1.0], 2.0, 1.0), (2.25, vec![0.5, -1.0]));
    }
}
