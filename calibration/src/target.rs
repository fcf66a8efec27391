//! Calibration targets: ChArUco boards and plain checkerboards.

use calib_targets_charuco::{CharucoBoard, CharucoBoardSpec, Dictionary, builtins};

use crate::GrayImage;

/// The side of an ArUco marker, relative to its square's.
const MARKER_RATIO: f64 = 0.75;
const PIXELS_PER_SQUARE: f64 = 96.0;

/// A flat pattern of squares. Its frame is at the pattern's top left corner: x right, y down and z into the paper.
#[derive(Clone, Debug)]
pub struct Target {
    /// Across and down.
    pub(crate) squares: [u32; 2],
    /// The side of a square, in metres.
    pub(crate) side: f64,
    /// The ArUco markers in its white squares, which identify the corners of a partial view.
    pub(crate) charuco: Option<CharucoBoard>,
}

impl Target {
    /// saccade's board: 8 by 6 squares of 30 mm, with OpenCV's `DICT_4X4_50` markers.
    pub fn board() -> Self {
        Self::with_markers([8, 6], 0.03, builtins::DICT_4X4_50)
    }

    /// saccade's marker for the gripper: 5 by 4 squares of 16 mm, with another dictionary than the board's.
    pub fn marker() -> Self {
        Self::with_markers([5, 4], 0.016, builtins::DICT_APRILTAG_16h5)
    }

    /// A plain checkerboard with this many inner corners, and squares of `side` metres.
    pub fn checkerboard(corners: [u32; 2], side: f64) -> Self {
        Self { squares: corners.map(|count| count + 1), side, charuco: None }
    }

    fn with_markers(squares @ [columns, rows]: [u32; 2], side: f64, dictionary: Dictionary) -> Self {
        let spec = CharucoBoardSpec::new(rows, columns, side as f32, MARKER_RATIO as f32, dictionary);
        Self { squares, side, charuco: Some(CharucoBoard::new(spec).expect("the built-in patterns are valid")) }
    }

    /// The pattern's width and height, in metres.
    pub fn size(&self) -> [f64; 2] {
        self.squares.map(|count| f64::from(count) * self.side)
    }

    /// An image of the pattern with its white margin, and that image's width and height in metres.
    pub fn render(&self) -> (GrayImage, [f64; 2]) {
        let (margin, pixels_per_metre) = (self.margin(), PIXELS_PER_SQUARE / self.side);
        let size = self.size().map(|side| side + 2.0 * margin);
        let to_pixels = |metres: f64| (metres * pixels_per_metre).round() as usize;
        let [width, height] = size.map(to_pixels);
        let mut pixels = vec![u8::MAX; width * height];
        for [x, y, side] in self.black_squares() {
            for row in to_pixels(margin + y)..to_pixels(margin + y + side) {
                pixels[row * width..][to_pixels(margin + x)..to_pixels(margin + x + side)].fill(0);
            }
        }
        (GrayImage { size: [width as u32, height as u32], pixels }, size)
    }

    /// The quiet zone that a detector needs.
    pub(crate) fn margin(&self) -> f64 {
        self.side / 4.0
    }

    /// The inner corners.
    pub(crate) fn corners(&self) -> impl Iterator<Item = [f64; 2]> {
        let [columns, rows] = self.squares;
        (1..rows).flat_map(move |row| (1..columns).map(move |column| [column, row].map(|at| f64::from(at) * self.side)))
    }

    /// Each black square, large or small, as its left, its top and its side.
    pub(crate) fn black_squares(&self) -> Vec<[f64; 3]> {
        let [columns, rows] = self.squares;
        let black = (0..columns * rows).map(|at| [at % columns, at / columns]).filter(|[x, y]| (x + y) % 2 == 0);
        let mut all: Vec<_> = black.map(|[x, y]| [f64::from(x), f64::from(y), 1.0]).collect();
        if let Some(board) = &self.charuco {
            let dictionary = board.spec().dictionary;
            // A black border surrounds the bits.
            let (bits, cells) = (dictionary.marker_size(), dictionary.marker_size() + 2);
            let (cell, inset) = (MARKER_RATIO / cells as f64, (1.0 - MARKER_RATIO) / 2.0);
            let positions = (0..).map_while(|id| board.marker_position(id));
            for (position, code) in positions.zip(dictionary.codes()) {
                let is_black = |&[x, y]: &[usize; 2]| {
                    x % (cells - 1) == 0 || y % (cells - 1) == 0 || code >> ((y - 1) * bits + x - 1) & 1 == 1
                };
                let start = |square: i32, index: usize| f64::from(square) + inset + cell * index as f64;
                let black = (0..cells * cells).map(|at| [at % cells, at / cells]).filter(is_black);
                all.extend(black.map(|[x, y]| [start(position.u, x), start(position.v, y), cell]));
            }
        }
        all.iter().map(|square| square.map(|squares| squares * self.side)).collect()
    }
}
