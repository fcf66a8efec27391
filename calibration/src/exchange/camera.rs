//! Camera files from ROS, OpenCV and Kalibr.

use saccade_contract::{Intrinsics, LensModel};
use saccade_support::escape;
use serde_json::Value;

use super::tree::{integer, numbers, to_key};
use super::{Calibration, ImportError, ImportOptions, Imported};

const CORRECT_IT: &str = "correct it, or copy it again from where it was made";
const MEASURE_IT: &str = "measure the lens with `saccade calibrate camera`";
/// The keys that OpenCV programs use for the camera matrix, each with those for its distortion coefficients.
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

/// One camera, as its file describes it.
struct CameraInfo<'a> {
    format: &'static str,
    /// fx, fy, cx and cy.
    pinhole: [f64; 4],
    model: Option<&'a str>,
    distortion: Vec<f64>,
    size: Option<[u32; 2]>,
}

/// None if the tree holds no camera.
pub(super) fn read(tree: &Value, options: &ImportOptions) -> Option<Result<Imported, ImportError>> {
    let chain = tree.as_object()?.iter().filter(|(_, camera)| camera.get("intrinsics").is_some());
    let matrices = MATRICES.iter().map(|(key, _)| *key).filter(|key| tree.get(key).is_some());
    let names: Vec<&str> = chain.map(|(name, _)| name.as_str()).chain(matrices).collect();
    let wanted = options.camera.as_ref().map_or(names.first()?.to_string(), |name| to_key(name));
    let info = match MATRICES.iter().find(|(key, _)| *key == wanted) {
        _ if !names.contains(&wanted.as_str()) => {
            Err((format!("has no camera `{wanted}`, only {}", names.join(", ")), "give --from one of those"))
        }
        Some((key, distortions)) => from_matrix(tree, key, distortions),
        None => from_kalibr(&tree[&wanted]),
    };
    Some(info.and_then(|info| info.import(options)).map(|mut imported| {
        if names.len() > 1 && options.camera.is_none() {
            imported.notes.push(format!("it holds {}; this is {wanted}, and --from chooses another", names.join(", ")));
        }
        imported
    }))
}

fn list(tree: &Value, key: &str) -> Result<Vec<f64>, ImportError> {
    numbers(&tree[key]).ok_or((format!("`{key}` is missing, or is not a list of numbers"), CORRECT_IT))
}

fn size_of(sides: [&Value; 2]) -> Option<[u32; 2]> {
    let [width, height] = sides.map(|side| integer(side).and_then(|pixels| u32::try_from(pixels).ok()));
    Some([width?, height?])
}

fn from_matrix<'a>(tree: &'a Value, key: &str, distortions: &[&str]) -> Result<CameraInfo<'a>, ImportError> {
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
    let is_binned = ["binning_x", "binning_y"].iter().any(|key| integer(&tree[key]) > Some(1));
    if is_binned || region.is_some_and(|region| Some(region) != size) {
        return Err(("is for a camera that bins or crops its frames".to_owned(), MEASURE_IT));
    }
    let model = ["distortion_model", "camera_model"].iter().find_map(|key| tree[key].as_str());
    let is_fisheye = integer(&tree["fisheye_model"]) == Some(1);
    let format = match (tree.get("projection_matrix"), model) {
        (None, None) => "opencv",
        _ if key == "k" => "ros-topic",
        _ => "ros",
    };
    let model = model.or(is_fisheye.then_some("fisheye"));
    Ok(CameraInfo { format, pinhole: [fx, fy, cx, cy], model, distortion: list(tree, distortion)?, size })
}

fn from_kalibr(camera: &Value) -> Result<CameraInfo<'_>, ImportError> {
    let kind = camera["camera_model"].as_str().unwrap_or("pinhole");
    if !kind.trim().eq_ignore_ascii_case("pinhole") {
        return Err((format!("its camera_model is `{kind}`, and saccade reads only `pinhole`"), MEASURE_IT));
    }
    let pinhole = list(camera, "intrinsics")?.try_into();
    let pinhole =
        pinhole.map_err(|_| ("`intrinsics` is not the four numbers fu, fv, pu, pv".to_owned(), CORRECT_IT))?;
    let (model, size) = (camera["distortion_model"].as_str(), size_of([0, 1].map(|side| &camera["resolution"][side])));
    let distortion = if model == Some("none") { Vec::new() } else { list(camera, "distortion_coeffs")? };
    Ok(CameraInfo { format: "kalibr", pinhole, model, distortion, size })
}

impl CameraInfo<'_> {
    fn import(self, options: &ImportOptions) -> Result<Imported, ImportError> {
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
        let max_terms = if model == LensModel::Fisheye { 4 } else { 8 };
        if distortion.iter().skip(max_terms).any(|&term| term != 0.0) {
            let cause = format!("uses {} distortion terms, and saccade's model has {max_terms}", distortion.len());
            return Err((cause, MEASURE_IT));
        }
        distortion.truncate(max_terms);
        if let (Some(stated @ [width, height]), Some(given)) = (self.size, options.calibrated_at)
            && stated != given
        {
            return Err((format!("says itself that it was made at {width}×{height}"), "leave out --calibrated-at"));
        }

        let size = self.size.or(options.calibrated_at);
        let mut lens = Intrinsics::new(size.unwrap_or([1, 1]), [fx, fy], [cx, cy]);
        let is_ambiguous = named.is_none() && distortion.len() == 4 && !options.fisheye;
        (lens.model, lens.distortion) = (model, distortion);
        lens.check().map_err(|cause| (cause, CORRECT_IT))?;
        let is_inside = |at: f64, side: u32| (0.0..f64::from(side)).contains(&at);
        if size.is_some_and(|[width, height]| !is_inside(cx, width) || !is_inside(cy, height)) {
            return Err((format!("its optical axis at ({cx:.0}, {cy:.0}) is outside its image"), "check the size"));
        }
        let mut imported = Imported { has_size: size.is_some(), ..Imported::new(format, Calibration::Lens(lens)) };
        let note = "its four distortion terms were read as k1, k2, p1, p2; if they are a fisheye's, add --fisheye";
        imported.notes.extend(is_ambiguous.then(|| note.to_owned()));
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
        // YAML 1.1 parsers read `1e-5` as a string, so no number has an exponent.
        let number = |value: &f64| if value.fract() == 0.0 { format!("{value:.1}") } else { value.to_string() };
        let listed: Vec<_> = data.iter().map(number).collect();
        format!("{key}:\n  rows: {rows}\n  cols: {}\n  data: [{}]\n", data.len() / rows, listed.join(", "))
    };
    let name = escape::json(&Value::from(name).to_string());
    [
        format!("image_width: {width}\nimage_height: {height}\ncamera_name: {name}\n"),
        matrix("camera_matrix", 3, &[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]),
        format!("distortion_model: {model}\n"),
        matrix("distortion_coefficients", 1, &distortion),
        matrix("rectification_matrix", 3, &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]),
        matrix("projection_matrix", 3, &[fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]),
    ]
    .concat()
}
