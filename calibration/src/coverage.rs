//! Tracks how well the views cover the image, and what is still missing.

use saccade_contract::Intrinsics;

use crate::Detection;
use crate::pnp::tilt;

const REGIONS: [&str; 9] =
    ["top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right"];
/// The fraction of the image's side that each outer region takes.
const EDGE: f64 = 0.22;
const WANTED_VIEWS: usize = 12;
const WANTED_TILTED: usize = 6;
const TILTED_DEGREES: f64 = 20.0;

/// Where in the image, and at what angles, a target has been seen.
#[derive(Clone, Debug)]
pub struct Coverage {
    lens: Intrinsics,
    regions: [bool; 9],
    views: usize,
    tilted: usize,
}

impl Coverage {
    /// With no views. Only the image size in `lens` needs to be right.
    pub fn new(lens: Intrinsics) -> Self {
        Self { lens, regions: [false; 9], views: 0, tilted: 0 }
    }

    /// Counts a view.
    pub fn add(&mut self, view: &Detection) {
        let third = |at: f64, side: u32| [EDGE, 1.0 - EDGE].iter().filter(|&edge| at > edge * f64::from(side)).count();
        for [x, y] in view.pixels() {
            self.regions[3 * third(y, self.lens.height) + third(x, self.lens.width)] = true;
        }
        let middle = view.0[view.0.len() / 2].point;
        let is_tilted = |degrees: f64| (TILTED_DEGREES..180.0 - TILTED_DEGREES).contains(&degrees);
        self.views += 1;
        self.tilted +=
            usize::from(view.solve_pnp(&self.lens).is_some_and(|at| is_tilted(tilt(&at, middle).to_degrees())));
    }

    /// What to do next. Empty when the views are enough.
    pub fn hints(&self) -> Vec<String> {
        let bare: Vec<_> = REGIONS.iter().zip(self.regions).filter(|(_, seen)| !seen).map(|(name, _)| *name).collect();
        let hints = [
            (!bare.is_empty(), format!("bring the board to the image's {}", bare.join(", "))),
            (self.tilted < WANTED_TILTED, format!("tilt the board by {TILTED_DEGREES}° or more in more views")),
            (self.views < WANTED_VIEWS, format!("take at least {WANTED_VIEWS} views")),
        ];
        hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint)).collect()
    }
}
