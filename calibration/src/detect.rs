//! Detects a target's corners in an image.

use calib_targets_charuco::{CharucoBoard, CharucoDetector, CharucoParams};
use calib_targets_chessboard::{ChessboardDetector, ChessboardParams, default_chess_config, detect_corners};
use calib_targets_core::GrayImageView;
use image::{ImageBuffer, Luma, imageops};

use crate::{GrayImage, Target};

/// The ChESS detector samples a ring of 5 pixels' radius. A corner in a large photo is blurred over more than that, and
/// around a distant one the ring hits the ArUco markers, so these scales are tried in turn.
const SCALES: [f64; 4] = [1.0, 2.0, 3.0, 0.5];
const LARGEST_SEARCHED: f64 = 1400.0;
/// With fewer, the pose is underdetermined.
const MIN_CORNERS: usize = 8;

/// A correspondence: a corner's position on its target, in metres, and in the image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Corner {
    pub(crate) point: [f64; 2],
    pub(crate) pixel: [f64; 2],
}

/// The corners of one target that one image shows.
#[derive(Clone, Debug)]
pub struct Detection(pub(crate) Vec<Corner>);

impl Detection {
    /// From pairs of object point and image point. None if they are too few, or collinear.
    pub fn new(corners: impl IntoIterator<Item = ([f64; 2], [f64; 2])>) -> Option<Self> {
        let corners: Vec<_> = corners.into_iter().map(|(point, pixel)| Corner { point, pixel }).collect();
        // Two corners off the fullest row, and off the fullest column.
        let is_spread = |axis: usize| {
            let off_line = |one: &Corner| corners.iter().filter(|other| other.point[axis] != one.point[axis]).count();
            corners.iter().all(|corner| off_line(corner) >= 2)
        };
        (corners.len() >= MIN_CORNERS && is_spread(0) && is_spread(1)).then_some(Self(corners))
    }

    /// Where the corners are in the image.
    pub fn pixels(&self) -> impl Iterator<Item = [f64; 2]> {
        self.0.iter().map(|corner| corner.pixel)
    }

    /// The largest displacement of a corner from `other`, in pixels. Infinite if they share no corner.
    pub fn distance_to(&self, other: &Self) -> f64 {
        let moved = |Corner { point, pixel: [x, y] }: &Corner| {
            let same = other.0.iter().find(|corner| corner.point == *point)?;
            Some((x - same.pixel[0]).hypot(y - same.pixel[1]))
        };
        self.0.iter().filter_map(moved).reduce(f64::max).unwrap_or(f64::INFINITY)
    }
}

impl Target {
    /// None if the image does not show enough of it.
    pub fn detect(&self, image: &GrayImage) -> Option<Detection> {
        // As floats, because `image` takes longer to round each byte than the detector takes to search it.
        let floats = image.pixels.iter().map(|&grey| f32::from(grey) / 256.0).collect();
        let original = ImageBuffer::<Luma<f32>, Vec<_>>::from_raw(image.size[0], image.size[1], floats)?;
        let longest = f64::from(image.size[0].max(image.size[1]));
        let first = (LARGEST_SEARCHED / longest).min(1.0);
        let at_scale = |scale: f64| {
            let size @ [width, height] = image.size.map(|side| (f64::from(side) * scale).round() as u32);
            if width.min(height) < 32 || longest * scale > 1.5 * LARGEST_SEARCHED {
                return None;
            }
            let resized = imageops::resize(&original, width, height, imageops::FilterType::Triangle);
            let resized: Vec<u8> = resized.iter().map(|grey| (grey * 256.0 + 0.5) as u8).collect();
            let view = GrayImageView { width: width as usize, height: height as usize, data: &resized };
            let corners = match &self.charuco {
                Some(board) => self.detect_charuco(board, &view)?,
                None => self.detect_checkerboard(&view)?,
            };
            let stretch = [0, 1].map(|axis| f64::from(image.size[axis]) / f64::from(size[axis]));
            let in_image = |at: [f32; 2]| [0, 1].map(|axis| (f64::from(at[axis]) + 0.5) * stretch[axis] - 0.5);
            let on_target = |squares: i32| f64::from(squares) * self.side;
            Detection::new(corners.into_iter().map(|(grid, pixel)| (grid.map(on_target), in_image(pixel))))
        };
        SCALES.into_iter().find_map(|scale| at_scale(first * scale))
    }

    fn detect_charuco(&self, board: &CharucoBoard, view: &GrayImageView) -> Option<Vec<([i32; 2], [f32; 2])>> {
        let found = CharucoDetector::new(CharucoParams::for_board(board.spec())).ok()?.detect(view).ok()?;
        let across = self.squares[0] as i32 - 1;
        let grid = |id: i32| [id % across + 1, id / across + 1];
        // A single ArUco marker may be a false positive in the other target.
        (found.markers.len() >= 3)
            .then(|| found.corners.iter().map(|corner| (grid(corner.id as i32), corner.position.into())).collect())
    }

    /// A plain checkerboard's corners have no ids, but intrinsics need only their relative positions.
    fn detect_checkerboard(&self, view: &GrayImageView) -> Option<Vec<([i32; 2], [f32; 2])>> {
        let detector = ChessboardDetector::new(ChessboardParams::default()).ok()?;
        let [columns, rows] = self.squares.map(|squares| squares as i32 - 1);
        let grids = detector.detect_all(&detect_corners(view, &default_chess_config())).into_iter().map(|found| {
            found.corners.iter().map(|corner| ([corner.grid.u, corner.grid.v], corner.position.into())).collect()
        });
        let is_this_board = |corners: &Vec<([i32; 2], [f32; 2])>| {
            let [across, down] = [0, 1].map(|axis| {
                let along = || corners.iter().map(|(grid, _)| grid[axis]);
                along().max().unwrap_or(0) - along().min().unwrap_or(0) + 1
            });
            let fits = across.max(down) <= columns.max(rows) && across.min(down) <= columns.min(rows);
            fits && 2 * corners.len() as i32 > columns * rows
        };
        grids.filter(is_this_board).max_by_key(Vec::len)
    }
}
