//! An image's edges at three scales, in a form that the light has little effect on.
//!
//! They are gradients of each channel's logarithm, so a lamp's colour and strength cancel, and they are normalised, so
//! a faint edge counts nearly as much as a strong one.

use glam::{DVec3, Vec2, Vec3};
use saccade_contract::{CameraView, Intrinsics, Pose};

/// From the finest to the coarsest.
pub(crate) const LEVELS: usize = 3;
/// The radius of the box blur that is applied twice at each level, in pixels.
const BLUR: [usize; LEVELS] = [0, 1, 2];
/// Added to each byte, so that noise in the dark is no edge.
const BLACK_LEVEL: f32 = 12.0;
/// Gradients much weaker than this count for little: those of a surface's texture, and of an outline.
const TEXTURE: [f32; LEVELS] = [0.02, 0.012, 0.006];
const OUTLINE: [f32; LEVELS] = [0.05, 0.03, 0.016];

/// The cosine of the greatest angle between edges that count as parallel.
const PARALLEL: f32 = 0.95;

/// Across and down, for red, green and blue.
type Gradient = [Vec3; 2];

/// One frame's edges.
#[derive(Clone, Debug)]
pub struct Edges {
    /// At the image's own size.
    pub(crate) lens: Intrinsics,
    levels: [Vec<Gradient>; LEVELS],
}

/// A place at which an edge is expected.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EdgePoint {
    /// In the optical frame.
    pub(crate) position: DVec3,
    normal: Vec2,
    /// How each channel changes along the normal. None for an outline, behind which anything may be.
    contrast: Option<Vec3>,
}

impl Edges {
    /// From packed RGB rows of a frame that was shrunk `reduction` times, rounding up.
    pub fn new(rgb: &[u8], camera: &Intrinsics, reduction: u32) -> Self {
        let (size, by) = ([camera.width, camera.height].map(|side| side.div_ceil(reduction)), f64::from(reduction));
        let (cx, cy) = ((camera.cx + 0.5) / by - 0.5, (camera.cy + 0.5) / by - 0.5);
        let lens = Intrinsics {
            width: size[0],
            height: size[1],
            fx: camera.fx / by,
            fy: camera.fy / by,
            cx,
            cy,
            ..camera.clone()
        };
        let logarithms: [f32; 256] = std::array::from_fn(|byte| (byte as f32 + BLACK_LEVEL).ln());
        let pixel = |bytes: &[u8; 3]| Vec3::from(bytes.map(|byte| logarithms[usize::from(byte)]));
        let (mut image, size): (Vec<Vec3>, _) =
            (rgb.as_chunks().0.iter().map(pixel).collect(), size.map(|it| it as usize));
        let levels = BLUR.map(|radius| {
            for axis in [0, 1, 0, 1].into_iter().filter(|_| radius > 0) {
                image = blurred(&image, size, axis, radius);
            }
            gradients(&image, size)
        });
        Self { lens, levels }
    }

    /// The strongest edge in each square of `cell` pixels. `depth` is given a direction, and says how far it is to what
    /// is seen there, unless that is of no use. Outlines are matched whichever side of them is the brighter.
    pub(crate) fn points(
        &self,
        level: usize,
        cell: usize,
        are_outlines: bool,
        depth: impl Fn([f64; 2]) -> Option<f64>,
    ) -> Vec<EdgePoint> {
        let ([width, height], margin) = (self.size(), 2 + 2 * BLUR[level]);
        let energy = |[across, down]: &Gradient| across.length_squared() + down.length_squared();
        let least = if are_outlines { OUTLINE[level] } else { TEXTURE[level] };
        let starts = |side: usize| (margin..side.saturating_sub(margin + cell)).step_by(cell);
        let point = |(left, top): (usize, usize)| {
            let pixels = (0..cell * cell).map(|at| (top + at / cell) * width + left + at % cell);
            let strongest =
                pixels.max_by(|&a, &b| energy(&self.levels[level][a]).total_cmp(&energy(&self.levels[level][b])))?;
            let [across, down] = Some(self.levels[level][strongest]).filter(|it| energy(it) > least * least)?;
            let [x, y] = self.lens.unproject([strongest % width, strongest / width].map(|at| at as f64));
            let doubled = (2.0 * across.dot(down)).atan2(across.length_squared() - down.length_squared());
            let normal = Vec2::from_angle(doubled / 2.0);
            let contrast = (!are_outlines).then(|| (across * normal.x + down * normal.y).normalize_or_zero());
            Some(EdgePoint { position: DVec3::new(x, y, 1.0) * depth([x, y])?, normal, contrast })
        };
        starts(height).flat_map(|top| starts(width).map(move |left| (left, top))).filter_map(point).collect()
    }

    /// How well the image shows an edge like `point` at `position`, from −1 to 1. None outside the image.
    pub(crate) fn agreement(&self, level: usize, point: &EdgePoint, position: DVec3) -> Option<f32> {
        let [across, down] = self.sample(level, position)?;
        let Vec2 { x, y } = point.normal;
        let (normal, tangent) = (across * x + down * y, down * x - across * y);
        let [strength, other] = [normal, tangent].map(Vec3::length_squared);
        Some(match point.contrast {
            Some(contrast) => normal.dot(contrast) / (strength + other + TEXTURE[level].powi(2)).sqrt(),
            None => (strength - other) / (strength + other + OUTLINE[level].powi(2)),
        })
    }

    /// The mean [`Self::agreement`] of `points` after a transform. One outside the image counts as zero.
    pub(crate) fn score(&self, level: usize, points: &[EdgePoint], transform: impl Fn(DVec3) -> DVec3) -> f32 {
        let agreements = points.iter().filter_map(|point| self.agreement(level, point, transform(point.position)));
        agreements.sum::<f32>() / points.len().max(1) as f32
    }

    fn size(&self) -> [usize; 2] {
        [self.lens.width as usize, self.lens.height as usize]
    }

    fn sample(&self, level: usize, DVec3 { x, y, z }: DVec3) -> Option<Gradient> {
        // A distortion model folds back outside the image.
        let is_near_view = z > 0.0 && x.abs() * self.lens.fx < z * 0.8 * f64::from(self.lens.width);
        let is_near_view = is_near_view && y.abs() * self.lens.fy < z * 0.8 * f64::from(self.lens.height);
        let ([column, row], [width, height]) = (is_near_view.then(|| self.lens.project([x / z, y / z]))?, self.size());
        let is_inside = column >= 0.0 && row >= 0.0 && column < width as f64 - 1.0 && row < height as f64 - 1.0;
        let (left, top) = is_inside.then_some((column as usize, row as usize))?;
        let (right, down) = ((column - left as f64) as f32, (row - top as f64) as f32);
        let corners = &self.levels[level][top * width + left..];
        let along = |first: usize, axis: usize| corners[first][axis].lerp(corners[first + 1][axis], right);
        Some([0, 1].map(|axis| along(0, axis).lerp(along(width, axis), down)))
    }
}

impl EdgePoint {
    /// Whether it is within so many radians of the other, and its edge is nearly parallel.
    pub(crate) fn is_along(&self, other: &Self, radians: f64) -> bool {
        self.normal.dot(other.normal).abs() > PARALLEL && self.position.angle_between(other.position) < radians
    }

    /// The robot's outline in a view, as lines, each with its body.
    pub(crate) fn of_outline(view: &CameraView) -> Vec<(usize, Vec<Self>)> {
        let (from_world, mut points): (Pose, _) = (view.camera.inverse(), Vec::new());
        for (body, line) in view.outline() {
            let line: Vec<DVec3> = line.into_iter().map(|point| from_world.apply(point).into()).collect();
            let [first, last] = [line[0], line[line.len() - 1]].map(|end| (end.truncate() / end.z).as_vec2());
            let normal = (last - first).normalize_or_zero().perp();
            points.push((body, line.into_iter().map(|position| Self { position, normal, contrast: None }).collect()));
        }
        points
    }
}

fn blurred(image: &[Vec3], size @ [width, _]: [usize; 2], axis: usize, radius: usize) -> Vec<Vec3> {
    let (stride, weight) = ([1, width][axis], ((2 * radius + 1) as f32).recip());
    let mean = |pixel: usize, at: usize| {
        let taps = (0..=2 * radius).map(|tap| (at + tap).saturating_sub(radius).min(size[axis] - 1));
        taps.map(|tap| image[pixel - at * stride + tap * stride]).sum::<Vec3>() * weight
    };
    let places = (0..size[1]).flat_map(|row| (0..width).map(move |column| [column, row]));
    places.enumerate().map(|(pixel, place)| mean(pixel, place[axis])).collect()
}

fn gradients(image: &[Vec3], [width, height]: [usize; 2]) -> Vec<Gradient> {
    let mut gradients = vec![[Vec3::ZERO; 2]; image.len()];
    for pixel in (1..height.saturating_sub(1)).flat_map(|row| row * width + 1..(row + 1) * width - 1) {
        // Sobel's.
        let slope = |along: usize, across: usize| {
            let difference = |at: usize| image[at + along] - image[at - along];
            (difference(pixel - across) + 2.0 * difference(pixel) + difference(pixel + across)) / 8.0
        };
        gradients[pixel] = [slope(1, width), slope(width, 1)];
    }
    gradients
}
