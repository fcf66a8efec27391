//! Anti-aliasing of primitives with one ray to a pixel: coverage follows from the ray's distance to the silhouette.

mod flat;
mod fragment;
mod pattern;
mod round;

use std::ops::Range;

use glam::Vec3A;

use self::flat::{Cuboid, Plane};
use self::fragment::{Compositor, Depth, Fragment};
use self::pattern::FilteredPattern;
use self::round::{Capsule, Cylinder};
use crate::lanes::{Lanes, Simd, Vectors, VectorsExt, saturate};
use crate::shadows::Shadows;
use crate::tile::{MAX_SIDE, Tile};
use crate::view::{Rays, View};
use crate::{Geom, ProceduralTexture, Scene, Shape};

/// The part of a shape that a tile shows.
struct Patch<S: Simd> {
    coverage: Lanes<S>,
    depth: Depth<S>,
    /// The mean over the part of each pixel that is covered.
    brightness: Lanes<S>,
}

enum Silhouette {
    Plane(Plane),
    Cuboid(Cuboid),
    Capsule(Capsule),
    Cylinder(Cylinder),
}

/// A geom that is ready to be drawn.
pub(crate) struct AnalyticGeom {
    /// Whole tiles, so that the pixels drawn do not depend on the instruction set.
    columns: Range<usize>,
    rows: Range<usize>,
    silhouette: Silhouette,
    /// A silhouette's coverage is right for a shape at least a pixel long. This scales it for a shorter one.
    length_in_pixels: f32,
    colour: Vec3A,
    pattern: Option<FilteredPattern>,
    texture: Option<SeenTexture>,
    is_shadowed: bool,
}

struct SeenTexture {
    texture: ProceduralTexture,
    rays: Rays,
    per_pixel: f32,
    gain: Vec3A,
}

impl AnalyticGeom {
    /// Whether every geom of a scene can be made one. Mixing them with samples would spoil where the two meet.
    pub(crate) fn supports(scene: &Scene) -> bool {
        scene.geoms.iter().all(|geom| geom.material.is_none() && !matches!(geom.shape, Shape::Mesh(_)))
    }

    #[inline(always)]
    pub(crate) fn new(geom: &Geom, view: &View, focal_length: f32, is_shadowed: bool) -> Self {
        let silhouette = match geom.shape {
            Shape::Mesh(_) => unreachable!("a scene with a mesh is sampled"),
            Shape::Plane { half_size } => Silhouette::Plane(Plane::new(half_size, view)),
            Shape::Box { half_size } => Silhouette::Cuboid(Cuboid::new(half_size, view)),
            Shape::Ellipsoid { half_size } => Silhouette::Capsule(Capsule::ellipsoid(half_size, view)),
            Shape::Capsule { radius, half_length } => Silhouette::Capsule(Capsule::new(radius, half_length, view)),
            Shape::Cylinder { radius, half_length } => Silhouette::Cylinder(Cylinder::new(radius, half_length, view)),
        };
        let in_tiles =
            |pixels: &Range<usize>| pixels.start / MAX_SIDE * MAX_SIDE..pixels.end.next_multiple_of(MAX_SIDE);
        let length = 2.0 * geom.shape.half_bounds().max_element();
        Self {
            columns: in_tiles(&view.area.columns),
            rows: in_tiles(&view.area.rows),
            silhouette,
            length_in_pixels: (length * focal_length / view.to_camera.translation.z.abs()).min(1.0),
            colour: view.colour,
            pattern: geom.pattern.map(|pattern| FilteredPattern::new(pattern, &view.rays)),
            texture: geom.procedural.map(|texture| SeenTexture {
                texture,
                rays: view.rays,
                per_pixel: focal_length.recip(),
                gain: view.gain,
            }),
            is_shadowed,
        }
    }

    /// None if it covers none of the tile.
    #[inline(always)]
    fn fragment<S: Simd>(&self, tile: Tile<S>, shadows: &Shadows) -> Option<Fragment<S>> {
        let Patch { coverage, depth, mut brightness } = match &self.silhouette {
            Silhouette::Plane(plane) => plane.patch(tile),
            Silhouette::Cuboid(cuboid) => cuboid.patch(tile),
            Silhouette::Capsule(capsule) => capsule.patch(tile),
            Silhouette::Cylinder(cylinder) => cylinder.patch(tile),
        }?;
        let mut colour = Vectors::splat(tile.x.simd, self.colour.into());
        if self.is_shadowed {
            brightness -= shadows.dimming(tile, Tile::<S>::WIDTH, depth.metres());
        }
        if let Some(SeenTexture { texture, rays, per_pixel, gain }) = &self.texture {
            let point = rays.directions(tile).along_ray(rays.eye, depth.metres());
            colour = texture.colour(point, depth.metres() * *per_pixel, self.colour, *gain);
        }
        colour = colour * brightness;
        if let Some(pattern) = &self.pattern {
            colour = colour * pattern.tint(tile, depth);
        }
        Some(Fragment::new(coverage * self.length_in_pixels, depth, saturate(colour)))
    }
}

/// Finds the colours of an image's tiles, row after row.
pub(crate) struct Rasteriser<'a, S: Simd> {
    geoms: &'a [AnalyticGeom],
    shadows: &'a Shadows,
    /// Those that reach the present row.
    in_row: Vec<&'a AnalyticGeom>,
    compositor: Compositor<S>,
}

impl<'a, S: Simd> Rasteriser<'a, S> {
    pub(crate) fn new(geoms: &'a [AnalyticGeom], shadows: &'a Shadows) -> Self {
        Self {
            geoms,
            shadows,
            in_row: Vec::with_capacity(geoms.len()),
            compositor: Compositor::with_capacity(geoms.len()),
        }
    }

    /// The fraction of each pixel that shows the background, and the colour if that is black.
    #[inline(always)]
    pub(crate) fn resolve(&mut self, tile: Tile<S>) -> (Lanes<S>, Vectors<S>) {
        if tile.column == 0 {
            self.in_row.clear();
            self.in_row.extend(self.geoms.iter().filter(|geom| geom.rows.contains(&tile.row)));
        }
        for geom in &self.in_row {
            if geom.columns.contains(&tile.column)
                && let Some(fragment) = geom.fragment(tile, self.shadows)
            {
                self.compositor.add(fragment);
            }
        }
        self.compositor.resolve(tile.x.simd)
    }
}
