//! A link's mass and inertia, mended where no body could have them.

use glam::{DMat3, DVec3};
use urdf_rs::{Inertia, Link};

use super::{Notes, numbers, rotation};

/// In kilograms, for a link that moves and has none.
const LEAST_MASS: f64 = 0.01;
/// In metres, of the ball whose inertia a link is given if its own is not positive.
const RADIUS: f64 = 0.02;

pub(super) fn mass(link: &Link) -> f64 {
    Some(link.inertial.mass.value).filter(|&mass| mass > 1e-9 && mass.is_finite()).unwrap_or(0.0)
}

/// An `<inertial>`, or nothing for a link that may stay massless.
pub(super) fn mjcf(link: &Link, needs_mass: bool, notes: &mut Notes) -> String {
    let Inertia { ixx, ixy, ixz, iyy, iyz, izz } = link.inertial.inertia;
    let (mut mass, turn) = (mass(link), DMat3::from_quat(rotation(&link.inertial.origin)));
    let mut inertia = turn * DMat3::from_cols_array(&[ixx, ixy, ixz, ixy, iyy, iyz, ixz, iyz, izz]) * turn.transpose();
    let (mean, of_ball) = ((ixx + iyy + izz) / 3.0, |mass: f64| 0.4 * mass * RADIUS * RADIUS);
    let uniform = |moment: f64| DMat3::from_diagonal(DVec3::splat(moment));
    // A flat plate is on the very edge of what is possible, and rounding may have put it over.
    inertia += uniform(1e-4 * mean);
    if mass == 0.0 && !needs_mass {
        return String::new();
    } else if mass == 0.0 {
        notes.add("these moving links have no mass, and are given 10 g", &link.name);
        (mass, inertia) = (LEAST_MASS, uniform(of_ball(LEAST_MASS)));
    } else if !is_possible(inertia) {
        notes.add("these links have an inertia that no body can have, and are given a ball's", &link.name);
        inertia = uniform(if mean > 1e-14 && mean.is_finite() { mean } else { of_ball(mass) });
    }
    let DMat3 { x_axis: x, y_axis: y, z_axis: z } = inertia;
    let (centre, full) = (numbers(*link.inertial.origin.xyz), numbers([x.x, y.y, z.z, x.y, x.z, y.z]));
    format!(r#"<inertial pos="{centre}" mass="{mass:?}" fullinertia="{full}"/>"#)
}

/// Whether each principal moment is less than the sum of the others, which is so if the covariance of the mass is
/// positive definite.
fn is_possible(inertia: DMat3) -> bool {
    let trace = inertia.x_axis.x + inertia.y_axis.y + inertia.z_axis.z;
    let covariance @ DMat3 { x_axis: x, y_axis: y, .. } = DMat3::from_diagonal(DVec3::splat(trace / 2.0)) - inertia;
    trace > 1e-13 && [x.x, x.x * y.y - x.y * y.x, covariance.determinant()].iter().all(|&minor| minor > 0.0)
}
