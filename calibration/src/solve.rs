//! Nonlinear least squares by Levenberg-Marquardt, with forward-difference Jacobians.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};
use saccade_contract::Pose;

/// The finite-difference step. Parameters are scaled to be at most a few units.
const EPSILON: f64 = 1e-6;

/// Minimises the sum of squared residuals from `start`.
pub(crate) fn minimise(start: &[f64], residuals: &dyn Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let problem = Problem { parameters: start.to_vec(), residuals };
    // Patience is counted in evaluations for each parameter.
    let solver = LevenbergMarquardt::new().with_ftol(1e-7).with_patience(1 + 60 / start.len().max(1));
    let (Problem { parameters, .. }, _) = solver.minimize(problem);
    if parameters.iter().all(|value| value.is_finite()) { parameters } else { start.to_vec() }
}

/// The information matrix JᵀJ, for residuals of unit variance.
pub(crate) fn information(at: &[f64], residuals: &dyn Fn(&[f64]) -> Vec<f64>) -> DMatrix<f64> {
    let jacobian = jacobian(at, residuals);
    jacobian.tr_mul(&jacobian)
}

/// Each parameter's standard deviation. All are infinite if the information matrix is singular.
pub(crate) fn std_devs(information: DMatrix<f64>) -> Vec<f64> {
    let count = information.nrows();
    let covariance = information.cholesky().map(|factors| factors.inverse());
    covariance.map_or(vec![f64::INFINITY; count], |matrix| matrix.diagonal().iter().map(|part| part.sqrt()).collect())
}

pub(crate) fn root_mean_square(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    if count > 0.0 { (sum / count).sqrt() } else { 0.0 }
}

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied().unwrap_or(0.0)
}

/// The first three parameters.
pub(crate) fn vec3(parameters: &[f64]) -> [f64; 3] {
    [parameters[0], parameters[1], parameters[2]]
}

/// `pose`, translated by the first three parameters and rotated by the next three.
pub(crate) fn perturb(pose: &Pose, delta: &[f64]) -> Pose {
    pose.displaced(vec3(delta), vec3(&delta[3..]))
}

fn jacobian(at: &[f64], residuals: &dyn Fn(&[f64]) -> Vec<f64>) -> DMatrix<f64> {
    let (here, mut perturbed) = (residuals(at), at.to_vec());
    let mut columns = Vec::with_capacity(here.len() * at.len());
    for index in 0..at.len() {
        perturbed[index] += EPSILON;
        columns.extend(residuals(&perturbed).iter().zip(&here).map(|(there, here)| (there - here) / EPSILON));
        perturbed[index] = at[index];
    }
    DMatrix::from_vec(here.len(), at.len(), columns)
}

struct Problem<'a> {
    parameters: Vec<f64>,
    residuals: &'a dyn Fn(&[f64]) -> Vec<f64>,
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Problem<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, parameters: &DVector<f64>) {
        self.parameters.copy_from_slice(parameters.as_slice());
    }

    fn params(&self) -> DVector<f64> {
        self.parameters.clone().into()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some((self.residuals)(&self.parameters).into())
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        Some(jacobian(&self.parameters, self.residuals))
    }
}
