//! Finds a target's corners in a picture.

use calib_targets_charuco::{CharucoBoard, CharucoDetector, CharucoParams};
use calib_targets_chessboard::{ChessboardDetector, ChessboardParams, default_chess_config, detect_corners};
use calib_targets_core::GrayImageView;
use image::{ImageBuffer, Luma, imageops};

use crate::{Picture, Target};

/// The detector's ring of samples is 5 pixels in radius. A corner in a large photo is blurred over more than that, and
/// around a far one the ring runs into the codes, so a picture is tried at these scales in turn.
const SCALES: [f64; 4] = [1.0, 2.0, 3.0, 0.5];
const LARGEST_SEARCHED: f64 = 1400.0;
/// With fewer, a pose fits anything.
const MIN_CORNERS: usize = 8;

/// A corner's place on its target, in metres, and in the picture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Corner {
    pub(crate) place: [f64; 2],
    pub(crate) pixel: [f64; 2],
}

/// The corners of one target that one picture shows.
#[derive(Clone, Debug)]
pub struct Sighting(pub(crate) Vec<Corner>);

impl Sighting {
    /// From each corner's place on the target, in metres, and its pixel. None if they are too few or all in a line.
    pub fn new(corners: impl IntoIterator<Item = ([f64; 2], [f64; 2])>) -> Option<Self> {
        let corners: Vec<_> = corners.into_iter().map(|(place, pixel)| Corner { place, pixel }).collect();
        // Two corners off the fullest row, and off the fullest column.
        let is_spread = |axis: usize| {
            let off_line = |one: &Corner| corners.iter().filter(|other| other.place[axis] != one.place[axis]).count();
            corners.iter().all(|corner| off_line(corner) >= 2)
        };
        (corners.len() >= MIN_CORNERS && is_spread(0) && is_spread(1)).then_some(Self(corners))
    }

    /// Where the corners are in the picture.
    pub fn pixels(&self) -> impl Iterator<Item = [f64; 2]> {
        self.0.iter().map(|corner| corner.pixel)
    }

    /// How far its corners are from the same ones in `other`, at most, in pixels. Infinite if they share none.
    pub fn distance_to(&self, other: &Self) -> f64 {
        let moved = |Corner { place, pixel: [x, y] }: &Corner| {
            let same = other.0.iter().find(|corner| corner.place == *place)?;
            Some((x - same.pixel[0]).hypot(y - same.pixel[1]))
        };
        self.0.iter().filter_map(moved).reduce(f64::max).unwrap_or(f64::INFINITY)
    }
}

impl Target {
    /// None if the picture does not show enough of it.
    pub fn find(&self, picture: &Picture) -> Option<Sighting> {
        let original = ImageBuffer::<Luma<u8>, _>::from_raw(picture.size[0], picture.size[1], &picture.grey[..])?;
        let longest = f64::from(picture.size[0].max(picture.size[1]));
        let first = (LARGEST_SEARCHED / longest).min(1.0);
        let at_scale = |scale: f64| {
            let size @ [width, height] = picture.size.map(|side| (f64::from(side) * scale).round() as u32);
            if width.min(height) < 32 || longest * scale > 1.5 * LARGEST_SEARCHED {
                return None;
            }
            let resized = imageops::resize(&original, width, height, imageops::FilterType::Triangle);
            let view = GrayImageView { width: width as usize, height: height as usize, data: &resized };
            let corners = match &self.codes {
                Some(board) => self.find_coded(board, &view)?,
                None => self.find_plain(&view)?,
            };
            let stretch = [0, 1].map(|axis| f64::from(picture.size[axis]) / f64::from(size[axis]));
            let in_picture = |at: [f32; 2]| [0, 1].map(|axis| (f64::from(at[axis]) + 0.5) * stretch[axis] - 0.5);
            let on_target = |squares: i32| f64::from(squares) * self.side;
            Sighting::new(corners.into_iter().map(|(grid, pixel)| (grid.map(on_target), in_picture(pixel))))
        };
        SCALES.into_iter().find_map(|scale| at_scale(first * scale))
    }

    fn find_coded(&self, board: &CharucoBoard, view: &GrayImageView) -> Option<Vec<([i32; 2], [f32; 2])>> {
        let found = CharucoDetector::new(CharucoParams::for_board(board.spec())).ok()?.detect(view).ok()?;
        let across = self.squares[0] as i32 - 1;
        let grid = |id: i32| [id % across + 1, id / across + 1];
        // One code alone may be a chance likeness in the other target.
        (found.markers.len() >= 3)
            .then(|| found.corners.iter().map(|corner| (grid(corner.id as i32), corner.position.into())).collect())
    }

    /// Nothing tells one corner from another, but a lens needs only their places relative to each other.
    fn find_plain(&self, view: &GrayImageView) -> Option<Vec<([i32; 2], [f32; 2])>> {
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
