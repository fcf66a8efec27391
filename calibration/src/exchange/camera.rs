//! Camera files from ROS, OpenCV and Kalibr.

use saccade_contract::{Intrinsics, LensModel};
use serde_json::Value;

use super::tree::{key_of, numbers, whole};
use super::{Calibration, ImportOptions, Imported, Mistake};

const CORRECT_IT: &str = "correct it, or copy it again from where it was made";
const MEASURE_IT: &str = "measure the lens with `saccade calibrate camera`";
/// The names that OpenCV programs give their matrix, each with those that they give its distortion.
const MATRICES: [(&str, &[&str]); 9] = [
    ("camera_matrix", DISTORTIONS),
    ("cameramatrix", DISTORTIONS),
    ("k", DISTORTIONS),
    ("mtx", DISTORTIONS),
    ("m", DISTORTIONS),
    ("m1", &["d1"]),
    ("m2", &["d2"]),
    ("k1", &["d1"]),
    ("k2", &["d2"]),
];
const DISTORTIONS: &[&str] = &["distortion_coefficients", "dist_coeffs", "dist_coeff", "distcoeffs", "dist", "d"];

/// One camera, as its file words it.
struct Written<'a> {
    format: &'static str,
    /// fx, fy, cx and cy.
    pinhole: [f64; 4],
    model: Option<&'a str>,
    distortion: Vec<f64>,
    size: Option<[u32; 2]>,
}

/// None if the tree holds no camera.
pub(super) fn read(tree: &Value, options: &ImportOptions) -> Option<Result<Imported, Mistake>> {
    let chain = tree.as_object()?.iter().filter(|(_, camera)| camera.get("intrinsics").is_some());
    let matrices = MATRICES.iter().map(|(key, _)| *key).filter(|key| tree.get(key).is_some());
    let names: Vec<&str> = chain.map(|(name, _)| name.as_str()).chain(matrices).collect();
    let wanted = options.camera.as_ref().map_or(names.first()?.to_string(), |name| key_of(name));
    let written = match MATRICES.iter().find(|(key, _)| *key == wanted) {
        _ if !names.contains(&wanted.as_str()) => {
            Err((format!("has no camera `{wanted}`, only {}", names.join(", ")), "give --from one of those"))
        }
        Some((key, distortions)) => from_matrix(tree, key, distortions),
        None => from_kalibr(&tree[&wanted]),
    };
    Some(written.and_then(|written| written.import(options)).map(|mut imported| {
        if names.len() > 1 && options.camera.is_none() {
            imported.notes.push(format!("it holds {}; this is {wanted}, and --from chooses another", names.join(", ")));
        }
        imported
    }))
}

fn list(tree: &Value, key: &str) -> Result<Vec<f64>, Mistake> {
    numbers(&tree[key]).ok_or((format!("`{key}` is missing, or is not a list of numbers"), CORRECT_IT))
}

fn size_of(sides: [&Value; 2]) -> Option<[u32; 2]> {
    let [width, height] = sides.map(|side| whole(side).and_then(|pixels| u32::try_from(pixels).ok()));
    Some([width?, height?])
}

fn from_matrix<'a>(tree: &'a Value, key: &str, distortions: &[&str]) -> Result<Written<'a>, Mistake> {
    // Raw frames need this matrix. A ROS file's projection matrix is for rectified ones.
    let [fx, skew, cx, 0.0, fy, cy, 0.0, 0.0, 1.0] = list(tree, key)?[..] else {
        return Err((format!("`{key}` is not a camera's matrix [fx, 0, cx, 0, fy, cy, 0, 0, 1]"), MEASURE_IT));
    };
    if skew.abs() > 0.5 {
        return Err((format!("`{key}` has a skew of {skew}, and saccade's lenses have none"), MEASURE_IT));
    }
    let distortion = distortions.iter().find(|key| tree.get(key).is_some()).unwrap_or(&distortions[0]);
    let sizes = [["image_width", "image_height"], ["width", "height"]].map(|keys| size_of(keys.map(|key| &tree[key])));
    let size = sizes.into_iter().flatten().next();
    let region = size_of([&tree["roi"]["width"], &tree["roi"]["height"]]).filter(|&region| region != [0, 0]);
    let is_binned = ["binning_x", "binning_y"].iter().any(|key| whole(&tree[key]) > Some(1));
    if is_binned || region.is_some_and(|region| Some(region) != size) {
        return Err(("is for a camera that bins or crops its frames".to_owned(), MEASURE_IT));
    }
    let model = ["distortion_model", "camera_model"].iter().find_map(|key| tree[key].as_str());
    let is_fisheye = whole(&tree["fisheye_model"]) == Some(1);
    let format = match (tree.get("projection_matrix"), model) {
        (None, None) => "opencv",
        _ if key == "k" => "ros-topic",
        _ => "ros",
    };
    let model = model.or(is_fisheye.then_some("fisheye"));
    Ok(Written { format, pinhole: [fx, fy, cx, cy], model, distortion: list(tree, distortion)?, size })
}

fn from_kalibr(camera: &Value) -> Result<Written<'_>, Mistake> {
    let kind = camera["camera_model"].as_str().unwrap_or("pinhole");
    if !kind.trim().eq_ignore_ascii_case("pinhole") {
        return Err((format!("its camera_model is `{kind}`, and saccade reads only `pinhole`"), MEASURE_IT));
    }
    let pinhole = list(camera, "intrinsics")?.try_into();
    let pinhole =
        pinhole.map_err(|_| ("`intrinsics` is not the four numbers fu, fv, pu, pv".to_owned(), CORRECT_IT))?;
    let (model, size) = (camera["distortion_model"].as_str(), size_of([0, 1].map(|side| &camera["resolution"][side])));
    let distortion = if model == Some("none") { Vec::new() } else { list(camera, "distortion_coeffs")? };
    Ok(Written { format: "kalibr", pinhole, model, distortion, size })
}

impl Written<'_> {
    fn import(self, options: &ImportOptions) -> Result<Imported, Mistake> {
        let Self { format, pinhole: [fx, fy, cx, cy], mut distortion, .. } = self;
        let named = self.model.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
        let model = match named.as_deref() {
            Some("equidistant" | "equi" | "fisheye") => LensModel::Fisheye,
            None if options.fisheye => LensModel::Fisheye,
            None | Some("plumb_bob" | "rational_polynomial" | "radtan" | "pinhole" | "none") => LensModel::Pinhole,
            Some(other) => {
                return Err((format!("has the distortion model `{other}`, which saccade lacks"), MEASURE_IT));
            }
        };
        let most = if model == LensModel::Fisheye { 4 } else { 8 };
        if distortion.iter().skip(most).any(|&term| term != 0.0) {
            let cause = format!("uses {} distortion terms, and saccade's model has {most}", distortion.len());
            return Err((cause, MEASURE_IT));
        }
        distortion.truncate(most);
        if let (Some(said @ [width, height]), Some(given)) = (self.size, options.calibrated_at)
            && said != given
        {
            return Err((format!("says itself that it was made at {width}×{height}"), "leave out --calibrated-at"));
        }

        let size = self.size.or(options.calibrated_at);
        let mut lens = Intrinsics::new(size.unwrap_or([1, 1]), [fx, fy], [cx, cy]);
        let is_ambiguous = named.is_none() && distortion.len() == 4 && !options.fisheye;
        (lens.model, lens.distortion) = (model, distortion);
        lens.check().map_err(|cause| (cause, CORRECT_IT))?;
        if size.is_some_and(|[width, height]| {
            !(0.0..f64::from(width)).contains(&cx) || !(0.0..f64::from(height)).contains(&cy)
        }) {
            return Err((format!("its optical axis at ({cx:.0}, {cy:.0}) is outside its picture"), "check the size"));
        }
        let mut imported = Imported { has_size: size.is_some(), ..Imported::new(format, Calibration::Lens(lens)) };
        let doubt = "its four distortion terms were read as k1, k2, p1, p2; if they are a fisheye's, add --fisheye";
        imported.notes.extend(is_ambiguous.then(|| doubt.to_owned()));
        Ok(imported)
    }
}

/// A ROS `camera_info` file for the camera called `name`.
pub fn to_ros(name: &str, lens: &Intrinsics) -> String {
    let Intrinsics { width, height, fx, fy, cx, cy, .. } = *lens;
    let (model, count) = match (lens.model, lens.distortion.len()) {
        (LensModel::Fisheye, _) => ("equidistant", 4),
        (_, ..=5) => ("plumb_bob", 5),
        _ => ("rational_polynomial", 8),
    };
    let mut distortion = lens.distortion.clone();
    distortion.resize(count, 0.0);
    let matrix = |key: &str, rows: usize, data: &[f64]| {
        // YAML 1.1 readers take `1e-5` for text, so no number is given an exponent.
        let number = |value: &f64| if value.fract() == 0.0 { format!("{value:.1}") } else { value.to_string() };
        let listed: Vec<_> = data.iter().map(number).collect();
        format!("{key}:\n  rows: {rows}\n  cols: {}\n  data: [{}]\n", data.len() / rows, listed.join(", "))
    };
    [
        format!("image_width: {width}\nimage_height: {height}\ncamera_name: {}\n", yaml_string(name)),
        matrix("camera_matrix", 3, &[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]),
        format!("distortion_model: {model}\n"),
        matrix("distortion_coefficients", 1, &distortion),
        matrix("rectification_matrix", 3, &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]),
        matrix("projection_matrix", 3, &[fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]),
    ]
    .concat()
}

/// A JSON string is a YAML one, but for some characters that YAML forbids, or takes for the end of a line.
fn yaml_string(text: &str) -> String {
    let escaped = |letter: char| match letter.is_control() || "\u{2028}\u{2029}\u{fffe}\u{ffff}".contains(letter) {
        true => format!("\\u{:04x}", u32::from(letter)),
        false => letter.to_string(),
    };
    Value::from(text).to_string().chars().map(escaped).collect()
}
