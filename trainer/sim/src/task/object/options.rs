//! What `tasks new` is told of an object.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use glam::Vec3;

/// Whatever is `None` stays as the task has it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ObjectOptions {
    /// The object's shape.
    pub shape: Option<ObjectShape>,
    /// Its colour.
    pub colour: Option<Colour>,
    /// Its mass, if it has a shape.
    pub grams: Option<f64>,
    /// An STL or OBJ file of what it is put into, and that file's path from the task file.
    pub container: Option<(PathBuf, String)>,
    /// The colour of that.
    pub container_colour: Option<Colour>,
}

/// Lengths are in metres, and in millimetres as text.
#[derive(Clone, Debug, PartialEq)]
pub enum ObjectShape {
    /// `box:XxYxZ`, with z up.
    Box([f64; 3]),
    /// `ball:D`.
    Ball(f64),
    /// `cylinder:DxL`. One that is longer than it is wide lies on its side.
    Cylinder([f64; 2]),
    /// An STL or OBJ file, and its path from the task file.
    Mesh(PathBuf, String),
}

impl FromStr for ObjectShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (lowercase, usage) = (
            text.trim().to_lowercase(),
            "write box:XxYxZ, ball:D or cylinder:DxL in millimetres, or name an STL or OBJ file",
        );
        if lowercase.ends_with(".stl") || lowercase.ends_with(".obj") {
            return Ok(Self::Mesh(text.into(), text.to_owned()));
        }
        let (kind, sizes) = lowercase.split_once(':').ok_or(usage)?;
        let metres =
            |size: &str| size.trim().parse::<f64>().ok().filter(|mm| mm.is_finite() && *mm > 0.0).map(|mm| mm / 1e3);
        let sizes: Option<Vec<f64>> = sizes.trim_end_matches("mm").split(['x', '×']).map(metres).collect();
        match (kind.trim(), &sizes.ok_or(usage)?[..]) {
            ("box", &[x, y, z]) => Ok(Self::Box([x, y, z])),
            ("ball", &[diameter]) => Ok(Self::Ball(diameter)),
            ("cylinder", &[diameter, length]) => Ok(Self::Cylinder([diameter, length])),
            _ => Err(usage.to_owned()),
        }
    }
}

impl Display for ObjectShape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (kind, sizes) = match self {
            Self::Box(sizes) => ("box", &sizes[..]),
            Self::Ball(diameter) => ("ball", std::slice::from_ref(diameter)),
            Self::Cylinder(sizes) => ("cylinder", &sizes[..]),
            Self::Mesh(path, _) => return path.display().fmt(out),
        };
        write!(out, "{kind}:{}", super::numbers(sizes.iter().map(|metres| metres * 1e3)).replace(' ', "x"))
    }
}

/// Written `#RRGGBB`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(Vec3);

impl FromStr for Colour {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().trim_start_matches('#');
        let is_hex = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let value =
            u32::from_str_radix(digits, 16).ok().filter(|_| is_hex).ok_or("write it as '#RRGGBB', in quotes")?;
        let [_, channels @ ..] = value.to_be_bytes();
        Ok(channels.into())
    }
}

impl From<[u8; 3]> for Colour {
    fn from(channels: [u8; 3]) -> Self {
        Self(Vec3::from(channels.map(f32::from)) / 255.0)
    }
}

impl Colour {
    pub(super) fn rgba(self) -> String {
        format!("{:.3} {:.3} {:.3} 1", self.0.x, self.0.y, self.0.z)
    }

    /// The keys of a `colour` term that varies it as light and cameras do.
    pub(super) fn ranges(self) -> String {
        let (Vec3 { x: red, y: green, z: blue }, value) = (self.0, self.0.max_element());
        let chroma = (value - self.0.min_element()).max(1e-6);
        let sixths = match self.0.max_position() {
            0 => (green - blue) / chroma,
            1 => (blue - red) / chroma + 2.0,
            _ => (red - green) / chroma + 4.0,
        };
        let saturation = chroma / value.max(0.1);
        // A grey has no hue of its own, and may get a tinge of any.
        let (hue, spread) = (60.0 * sixths, if saturation < 0.1 { 180.0 } else { 12.0 });
        let range = |low: f32, high: f32| format!("[{:.2}, {:.2}]", low.clamp(0.0, 1.0), high.clamp(0.0, 1.0));
        let (saturation, value) =
            (range(saturation - 0.18, saturation + 0.12), range(0.65 * value, 1.15 * value + 0.05));
        format!(
            "{{ hue_degrees = [{:.0}, {:.0}], saturation = {saturation}, value = {value} }}",
            hue - spread,
            hue + spread
        )
    }
}
