//! The printed patterns.

use calib_targets_charuco::{CharucoBoard, CharucoBoardSpec, Dictionary, builtins};

use crate::Picture;

/// The share of a white square's side that its code takes.
const CODE_SHARE: f64 = 0.75;
const PIXELS_PER_SQUARE: f64 = 96.0;

/// A flat pattern of squares. Its frame is at the pattern's top left corner: x right, y down and z into the paper.
#[derive(Clone, Debug)]
pub struct Target {
    /// Across and down.
    pub(crate) squares: [u32; 2],
    /// Metres.
    pub(crate) side: f64,
    /// The ChArUco codes in its white squares, by which a part of it can be recognised.
    pub(crate) codes: Option<CharucoBoard>,
}

impl Target {
    /// saccade's board: 8 by 6 squares of 30 mm, with OpenCV's `DICT_4X4_50` codes.
    pub fn board() -> Self {
        Self::coded([8, 6], 0.03, builtins::DICT_4X4_50)
    }

    /// saccade's marker for the gripper: 5 by 4 squares of 16 mm, with codes that the board does not have.
    pub fn marker() -> Self {
        Self::coded([5, 4], 0.016, builtins::DICT_APRILTAG_16h5)
    }

    /// A plain checkerboard with this many inner corners, and squares of `side` metres.
    pub fn checkerboard(corners: [u32; 2], side: f64) -> Self {
        Self { squares: corners.map(|count| count + 1), side, codes: None }
    }

    fn coded(squares @ [columns, rows]: [u32; 2], side: f64, dictionary: Dictionary) -> Self {
        let spec = CharucoBoardSpec::new(rows, columns, side as f32, CODE_SHARE as f32, dictionary);
        Self { squares, side, codes: Some(CharucoBoard::new(spec).expect("the built-in patterns are valid")) }
    }

    /// The pattern's width and height, in metres.
    pub fn size(&self) -> [f64; 2] {
        self.squares.map(|count| f64::from(count) * self.side)
    }

    /// The pattern in the middle of a white card, and that card's width and height in metres.
    pub fn card(&self) -> (Picture, [f64; 2]) {
        let (margin, pixels_per_metre) = (self.margin(), PIXELS_PER_SQUARE / self.side);
        let size = self.size().map(|side| side + 2.0 * margin);
        let pixels = |metres: f64| (metres * pixels_per_metre).round() as usize;
        let [width, height] = size.map(pixels);
        let mut grey = vec![u8::MAX; width * height];
        for [x, y, side] in self.ink() {
            for row in pixels(margin + y)..pixels(margin + y + side) {
                grey[row * width..][pixels(margin + x)..pixels(margin + x + side)].fill(0);
            }
        }
        (Picture { size: [width as u32, height as u32], grey }, size)
    }

    /// The white edge that a detector needs.
    pub(crate) fn margin(&self) -> f64 {
        self.side / 4.0
    }

    /// Where four squares meet.
    pub(crate) fn corners(&self) -> impl Iterator<Item = [f64; 2]> {
        let [columns, rows] = self.squares;
        (1..rows).flat_map(move |row| (1..columns).map(move |column| [column, row].map(|at| f64::from(at) * self.side)))
    }

    /// Each black square, large or small, as its left, its top and its side.
    pub(crate) fn ink(&self) -> Vec<[f64; 3]> {
        let [columns, rows] = self.squares;
        let black = (0..columns * rows).map(|at| [at % columns, at / columns]).filter(|[x, y]| (x + y) % 2 == 0);
        let mut ink: Vec<_> = black.map(|[x, y]| [f64::from(x), f64::from(y), 1.0]).collect();
        if let Some(board) = &self.codes {
            let dictionary = board.spec().dictionary;
            // A black border surrounds the bits.
            let (bits, cells) = (dictionary.marker_size(), dictionary.marker_size() + 2);
            let (cell, inset) = (CODE_SHARE / cells as f64, (1.0 - CODE_SHARE) / 2.0);
            let places = (0..).map_while(|id| board.marker_position(id));
            for (place, code) in places.zip(dictionary.codes()) {
                let is_black = |&[x, y]: &[usize; 2]| {
                    x % (cells - 1) == 0 || y % (cells - 1) == 0 || code >> ((y - 1) * bits + x - 1) & 1 == 1
                };
                let start = |square: i32, index: usize| f64::from(square) + inset + cell * index as f64;
                let black = (0..cells * cells).map(|at| [at % cells, at / cells]).filter(is_black);
                ink.extend(black.map(|[x, y]| [start(place.u, x), start(place.v, y), cell]));
            }
        }
        ink.iter().map(|square| square.map(|squares| squares * self.side)).collect()
    }
}
