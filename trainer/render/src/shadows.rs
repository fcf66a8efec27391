//! Soft shadows. Each geom casts that of a box, which is the space between three pairs of planes along the light.
//!
//! They fall pixel by pixel on the ground, which is the first plane in `Scene::geoms`, and so the MJCF's last. Any
//! other geom is dimmed as a whole.

use std::ops::Range;

use glam::{Affine3A, Vec3A};

use crate::bounds::Viewport;
use crate::lanes::{Lanes, Simd};
use crate::tile::{Linear, MAX_SIDE, Tile};
use crate::view::{Rays, rigid_inverse};
use crate::{Camera, Geom, Scene, Shape};

/// A bit for each shadow in sight. Any more are left out.
type Set = u128;
/// A round shape covers less than its bounding box.
const ROUND: f32 = 0.8;
/// A lamp that is lower over the ground than this sine casts no shadow.
const MIN_ELEVATION: f32 = 0.05;

/// The space between two planes, in widths of the penumbra.
#[derive(Clone, Copy)]
struct Slab {
    normal: Vec3A,
    /// The camera's distance from its middle, and how much each ray adds in a metre of depth.
    at_eye: f32,
    per_metre: Linear,
    /// To the penumbra's outer edge.
    reach: f32,
}

struct Shadow {
    lamp: usize,
    slabs: [Slab; 3],
    caster: Vec3A,
}

/// Those that one camera sees.
#[derive(Default)]
pub(crate) struct Shadows {
    /// Among the scene's geoms.
    ground: Option<usize>,
    /// What each lamp adds to the ground's brightness.
    brightness: [f32; 2],
    eye: Vec3A,
    cast: Vec<Shadow>,
    /// Those that reach each row of tiles, and each column.
    rows: Vec<Set>,
    columns: Vec<Set>,
}

impl Shadows {
    pub(crate) fn clear(&mut self) {
        self.cast.clear();
        self.ground = None;
    }

    #[inline(always)]
    pub(crate) fn cast(&mut self, scene: &Scene, camera: &Camera, viewport: Viewport) {
        self.clear();
        let is_plane = |geom: &Geom| matches!(geom.shape, Shape::Plane { .. });
        let has_shadows = scene.light.lamps.iter().any(|lamp| lamp.penumbra.is_some());
        let Some(index) = scene.geoms.iter().position(is_plane).filter(|_| has_shadows) else { return };
        for (sets, pixels) in [(&mut self.columns, viewport.size.x), (&mut self.rows, viewport.size.y)] {
            sets.clear();
            sets.resize((pixels as usize).div_ceil(MAX_SIDE), 0);
        }
        let (ground, rays) = (scene.geoms[index].pose, Rays::new(&camera.pose, camera));
        let (to_ground, ground_to_camera) = (rigid_inverse(&ground), rigid_inverse(&camera.pose) * ground);
        (self.ground, self.eye) = (Some(index), rays.eye);

        for (lamp, source) in scene.light.lamps.iter().enumerate() {
            let towards = to_ground.matrix3 * source.towards;
            self.brightness[lamp] = source.diffuse * towards.z;
            let Some(penumbra) = source.penumbra.filter(|_| towards.z > MIN_ELEVATION) else { continue };
            let flattened = |vector: Vec3A| vector - towards * (vector.z / towards.z);
            for geom in scene.geoms.iter().filter(|geom| !is_plane(geom)) {
                let (centre, edges) = (geom.pose.translation, half_edges(geom));
                let above = to_ground.transform_point3a(centre);
                if above.z <= 0.0 || self.cast.len() == Set::BITS as usize {
                    continue;
                }
                let place = ground_to_camera.transform_point3a(flattened(above));
                // No edge is sharper than a pixel.
                let penumbra = penumbra.max(place.z / camera.focal_length);
                let mut half_size = Vec3A::splat(penumbra / towards.z).with_z(0.0);
                for edge in edges {
                    half_size += flattened(to_ground.matrix3 * edge).abs();
                }
                let around = Affine3A { translation: place, ..ground_to_camera };
                let Some(area) = viewport.around_box(half_size, &around) else { continue };
                for (sets, pixels) in [(&mut self.columns, area.columns), (&mut self.rows, area.rows)] {
                    sets[tiles(pixels)].iter_mut().for_each(|set| *set |= 1 << self.cast.len());
                }
                let slabs = edges.map(|edge| {
                    let normal = source.towards.cross(edge).normalize_or(source.towards.any_orthonormal_vector());
                    let normal = normal / penumbra;
                    let reach = edges.iter().map(|edge| edge.dot(normal).abs()).sum::<f32>() + 0.5;
                    Slab { normal, at_eye: normal.dot(rays.eye - centre), per_metre: rays.dot(normal), reach }
                });
                self.cast.push(Shadow { lamp, slabs, caster: centre });
            }
        }
    }

    /// These, if they fall on this one of the scene's geoms pixel by pixel.
    pub(crate) fn on(&self, geom: usize) -> Option<&Self> {
        (self.ground == Some(geom)).then_some(self)
    }

    /// The share of each lamp's light that reaches the side of a geom which faces it.
    #[inline(always)]
    pub(crate) fn light_on(&self, geom: &Geom, scene: &Scene) -> [f32; 2] {
        let mut shares = [1.0_f32; 2];
        if self.cast.is_empty() || matches!(geom.shape, Shape::Plane { .. }) {
            return shares;
        }
        let (centre, radius) = (geom.pose.translation, geom.shape.half_bounds().max_element());
        for Shadow { lamp, slabs, caster } in &self.cast {
            if (*caster - centre).dot(scene.light.lamps[*lamp].towards) > radius {
                let within = |slab: &Slab| slab.reach - (slab.at_eye + slab.normal.dot(centre - self.eye)).abs();
                let shade = slabs.iter().map(within).fold(1.0, f32::min);
                shares[*lamp] = shares[*lamp].min(1.0 - shade);
            }
        }
        shares
    }

    /// The brightness that the ground lacks where these rays meet it, which lie in `width` columns from the tile's.
    #[inline(always)]
    pub(crate) fn dimming<S: Simd>(&self, tile: Tile<S>, width: usize, metres: Lanes<S>) -> Lanes<S> {
        let mut shades = [metres.splat(0.0); 2];
        let columns = self.columns[tile.column / MAX_SIDE..].iter().take(width.div_ceil(MAX_SIDE));
        let mut left = columns.fold(0, |all, set| all | set) & self.rows[tile.row / MAX_SIDE];
        while left != 0 {
            let (shadow, mut shade) = (&self.cast[left.trailing_zeros() as usize], metres.splat(1.0));
            for slab in &shadow.slabs {
                shade =
                    shade.min(slab.reach - slab.per_metre.at(tile).mul_add(metres, metres.splat(slab.at_eye)).abs());
            }
            shades[shadow.lamp] = shades[shadow.lamp].max(shade);
            left &= left - 1;
        }
        shades[0].mul_add(metres.splat(self.brightness[0]), shades[1] * self.brightness[1])
    }
}

/// From the centre of the box that stands for a geom to three of its faces.
#[inline(always)]
fn half_edges(Geom { shape, pose, .. }: &Geom) -> [Vec3A; 3] {
    let shrinking = match shape {
        Shape::Box { .. } => Vec3A::ONE,
        Shape::Cylinder { .. } => Vec3A::splat(ROUND).with_z(1.0),
        _ => Vec3A::splat(ROUND),
    };
    let half_size = shape.half_bounds() * shrinking;
    [pose.x_axis * half_size.x, pose.y_axis * half_size.y, pose.z_axis * half_size.z]
}

fn tiles(pixels: Range<usize>) -> Range<usize> {
    pixels.start / MAX_SIDE..pixels.end.div_ceil(MAX_SIDE)
}
