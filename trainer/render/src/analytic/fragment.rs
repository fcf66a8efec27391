//! What one surface contributes to a tile, and how several are blended.

use crate::lanes::{Lanes, LanesExt, Mask, Simd, Vectors};
use crate::tile::{Linear, Tile};

/// Surfaces whose depths differ by less than this fraction are blended, and do not flicker.
const COINCIDENT: f32 = 4e-6;

/// A surface's tangent plane in each pixel, as its inverse depth, which is linear in the image.
#[derive(Clone, Copy)]
pub(super) struct Depth<S: Simd> {
    /// At the pixel's centre, which the surface itself may not reach.
    pub(super) inverse: Lanes<S>,
    /// Its change for a pixel to the right, and for one down.
    pub(super) dx: Lanes<S>,
    pub(super) dy: Lanes<S>,
}

impl<S: Simd> Depth<S> {
    #[inline(always)]
    pub(super) fn of_plane(plane: Linear, tile: Tile<S>) -> Self {
        Self { inverse: plane.at(tile), dx: tile.x.splat(plane.dx), dy: tile.x.splat(plane.dy) }
    }

    /// A pixel on the horizon has its centre beyond it, and is taken to be far away.
    #[inline(always)]
    pub(super) fn metres(self) -> Lanes<S> {
        1.0 / self.inverse.max(self.inverse.splat(1e-4))
    }

    /// This in the chosen lanes, and `other` in the rest.
    #[inline(always)]
    pub(super) fn or(self, chosen: Mask<S>, other: Self) -> Self {
        Self {
            inverse: chosen.select(self.inverse, other.inverse),
            dx: chosen.select(self.dx, other.dx),
            dy: chosen.select(self.dy, other.dy),
        }
    }

    /// The fraction of each pixel in which this plane is in front of the other.
    #[inline(always)]
    fn in_front_of(self, other: Self) -> Lanes<S> {
        let (dx, dy, least) = (self.dx - other.dx, self.dy - other.dy, (self.inverse + other.inverse) * COINCIDENT);
        let per_pixel_squared = dx.mul_add(dx, dy.mul_add(dy, least.mul_add(least, dx.splat(1e-20))));
        (self.inverse - other.inverse).mul_add(per_pixel_squared.inverse_sqrt_estimate(), dx.splat(0.5)).clamp(0.0, 1.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fragment<S: Simd> {
    /// The fraction of each pixel that the surface covers.
    coverage: Lanes<S>,
    /// What other surfaces leave visible of that.
    visible: Lanes<S>,
    depth: Depth<S>,
    colour: Vectors<S>,
}

impl<S: Simd> Fragment<S> {
    /// `depth` and `colour` may be anything where nothing is covered.
    #[inline(always)]
    pub(super) fn new(coverage: Lanes<S>, depth: Depth<S>, colour: Vectors<S>) -> Self {
        let is_covered = coverage.is_positive();
        let (coverage, zero) = (is_covered.keep(coverage), coverage.splat(0.0));
        Self {
            coverage,
            visible: coverage,
            depth: depth.or(is_covered, Depth { inverse: zero, dx: zero, dy: zero }),
            colour: is_covered.select_vec3(colour, Vectors::zero(coverage.simd)),
        }
    }

    /// Lets each hide its share of the other.
    ///
    /// A silhouette often lies along the line where two planes cross, as where a box stands on a table. So the part of
    /// a pixel in which a surface's plane is in front is taken to hold as much of that surface as it can.
    #[inline(always)]
    fn occlude(&mut self, other: &mut Self) {
        let (in_front, tiny) = (self.depth.in_front_of(other.depth), self.coverage.splat(1e-12));
        let (behind, other_behind) =
            ((self.coverage - in_front).max(tiny), (other.coverage - (1.0 - in_front)).max(tiny));
        let lost = behind / (behind + other_behind);
        self.visible = (other.coverage * lost).neg_mul_add(self.visible, self.visible);
        other.visible = (self.coverage * (1.0 - lost)).neg_mul_add(other.visible, other.visible);
    }
}

/// The fragments of one tile.
pub(super) struct Compositor<S: Simd> {
    fragments: Vec<Fragment<S>>,
}

impl<S: Simd> Compositor<S> {
    pub(super) fn with_capacity(fragments: usize) -> Self {
        Self { fragments: Vec::with_capacity(fragments) }
    }

    /// A lane that the fragment does not cover gets exactly the same colour with it as without.
    #[inline(always)]
    pub(super) fn add(&mut self, mut fragment: Fragment<S>) {
        for earlier in &mut self.fragments {
            fragment.occlude(earlier);
        }
        self.fragments.push(fragment);
    }

    /// The fraction of each pixel that shows the background, and the colour if that is black. It makes room for the
    /// next tile's fragments.
    #[inline(always)]
    pub(super) fn resolve(&mut self, simd: S) -> (Lanes<S>, Vectors<S>) {
        let (mut uncovered, mut visible, mut colour) = (Lanes::new(simd, 1.0), Lanes::zero(simd), Vectors::zero(simd));
        for fragment in &self.fragments {
            uncovered *= 1.0 - fragment.coverage;
            visible += fragment.visible;
            colour = fragment.colour.mul_add(fragment.visible, colour);
        }
        // The weights add up to exactly 1 for one fragment, and nearly so for more.
        if self.fragments.len() > 1 {
            let scale = 1.0 / (uncovered + visible);
            (uncovered, colour) = (uncovered * scale, colour * scale);
        }
        self.fragments.clear();
        (uncovered, colour)
    }
}
