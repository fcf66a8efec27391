//! Camera files from ROS, OpenCV, Kalibr and RealSense.

use saccade_contract::{Intrinsics, LensModel};
use saccade_support::escape;
use serde_json::Value;

use super::tree::{integer, numbers, to_key};
use super::{Calibration, ImportError, ImportOptions, Imported};

const CORRECT_IT: &str = "correct it, or copy it again from where it was made";
const MEASURE_IT: &str = "measure the lens with `saccade calibrate camera`";
/// The keys that OpenCV programs use for the camera matrix, each with those for its distortion coefficients.
const MATRICES: [(&str, &[&str]); 13] = [
    ("camera_matrix", DISTORTIONS),
    ("cameramatrix", DISTORTIONS),
    ("cammatrix", DISTORTIONS),
    ("intrinsic_matrix", DISTORTIONS),
    ("k", DISTORTIONS),
    ("mtx", DISTORTIONS),
    ("m", DISTORTIONS),
    ("m1", &["d1"]),
    ("m2", &["d2"]),
    ("k1", &["d1"]),
    ("k2", &["d2"]),
    ("cam_mtx", DISTORTIONS),
    ("arr_0", &["arr_1"]),
];
const DISTORTIONS: &[&str] = &[
    "distortion_coefficients",
    "distortion_coeffs",
    "distortion",
    "dist_coeffs",
    "dist_coefs",
    "dist_coeff",
    "distcoeffs",
    "distcoef",
    "dist",
    "d",
];
/// Keys of a width and a height together.
const SIZES: [&str; 5] = ["image_size", "imagesize", "img_size", "resolution", "dim"];
/// librealsense's `rs2_distortion`, in order. It projects all three kinds of Brown–Conrady forwards, as OpenCV does,
/// apart from products of a radial and a tangential term.
const REALSENSE_MODELS: [(&str, &str); 6] = [
    ("none", "none"),
    ("modifiedbrownconrady", "plumb_bob"),
    ("inversebrownconrady", "plumb_bob"),
    ("ftheta", "ftheta"),
    ("brownconrady", "plumb_bob"),
    ("kannalabrandt4", "equidistant"),
];
/// The start of the names in a file from the RealSense Viewer.
const RECTIFIED: &str = "rectified.";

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
    let mut cameras = cameras_in(tree, "", 0);
    cameras.extend(rectified(tree));
    // A RealSense's colour camera is the one that gives pictures.
    cameras.sort_by_key(|(name, _)| !["color", "colour", "rgb"].iter().any(|word| name.contains(word)));
    let names: Vec<String> = cameras.iter().map(|(name, _)| name.clone()).collect();
    let wanted = options.camera.as_ref().map_or(names.first()?.clone(), |name| to_key(name));
    let Some((_, info)) = cameras.into_iter().find(|(name, _)| *name == wanted) else {
        return Some(Err((format!("has no camera `{wanted}`, only {}", names.join(", ")), "give --from one of those")));
    };
    Some(info.and_then(|info| info.import(options)).map(|mut imported| {
        if names.len() > 1 && options.camera.is_none() {
            imported.notes.push(format!("it holds {}; this is {wanted}, and --from chooses another", names.join(", ")));
        }
        let note = "this is the lens of the depth and infrared streams; the colour camera has another";
        imported.notes.extend(wanted.starts_with(RECTIFIED).then(|| note.to_owned()));
        imported
    }))
}

type Cameras<'a> = Vec<(String, Result<CameraInfo<'a>, ImportError>)>;

/// The cameras in the part of a file at the dotted `path`, each with its name.
fn cameras_in<'a>(tree: &'a Value, path: &str, depth: usize) -> Cameras<'a> {
    let name_or = |key: &str| if path.is_empty() { key } else { path }.to_owned();
    if tree["intrinsics"].is_array() {
        return vec![(name_or("intrinsics"), from_kalibr(tree))];
    }
    if tree.get("ppx").is_some() {
        return vec![(name_or("intrinsics"), from_realsense(tree))];
    }
    let matrices = MATRICES.iter().filter(|(key, _)| tree.get(key).is_some());
    let mut cameras: Cameras = matrices.map(|(key, others)| (name_or(key), from_matrix(tree, key, others))).collect();
    for (key, part) in tree.as_object().filter(|_| cameras.is_empty() && depth < 2).into_iter().flatten() {
        cameras.extend(cameras_in(
            part,
            &if path.is_empty() { key.clone() } else { format!("{path}.{key}") },
            depth + 1,
        ));
    }
    cameras
}

/// The Viewer lists a rectified lens for each frame size, and some with no size.
fn rectified(tree: &Value) -> Cameras<'_> {
    let camera = |number: usize| {
        let key = |part: &str| format!("{RECTIFIED}{number}.{part}");
        let size = size_of(["width", "height"].map(|side| &tree[key(side)])).filter(|&size| size != [0, 0])?;
        let pinhole = pinhole(tree, ["fx", "fy", "ppx", "ppy"].map(key).each_ref().map(String::as_str));
        let info =
            |pinhole| CameraInfo { format: "realsense", pinhole, model: None, distortion: vec![], size: Some(size) };
        Some((format!("{RECTIFIED}{number}"), pinhole.map(info)))
    };
    (0..16).filter_map(camera).collect()
}

fn pinhole(tree: &Value, keys: [&str; 4]) -> Result<[f64; 4], ImportError> {
    let numbers = keys.iter().map(|key| list(tree, key)).collect::<Result<Vec<_>, _>>()?.concat();
    numbers.try_into().map_err(|_| (format!("each of {} must be one number", keys.join(", ")), CORRECT_IT))
}

/// An `rs2_intrinsics`, whose model is written as its number or as any language's name for it.
fn from_realsense(tree: &Value) -> Result<CameraInfo<'_>, ImportError> {
    let written = tree.get("model").unwrap_or(&tree["distortion_model"]);
    let name = written.as_str().unwrap_or_default().to_lowercase().replace([' ', '_', '-'], "");
    let known = match integer(written) {
        Some(number) => usize::try_from(number).ok().and_then(|number| REALSENSE_MODELS.get(number)),
        None => REALSENSE_MODELS.iter().find(|(known, _)| name.ends_with(known)),
    };
    let model = known.map(|&(_, model)| model).or(written.as_str());
    let key = ["coeffs"].iter().chain(DISTORTIONS).find(|key| tree.get(key).is_some());
    let distortion = key.filter(|_| model != Some("none")).map_or(Ok(Vec::new()), |key| list(tree, key))?;
    let (pinhole, size) = (pinhole(tree, ["fx", "fy", "ppx", "ppy"])?, size_of([&tree["width"], &tree["height"]]));
    Ok(CameraInfo { format: "realsense", pinhole, model, distortion, size })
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
    let matrix = list(tree, key)?;
    // Open3D's RealSense recorder writes its matrix column by column, and no distortion.
    if let ("intrinsic_matrix", &[fx, 0.0, 0.0, 0.0, fy, 0.0, cx, cy, 1.0]) = (key, &matrix[..]) {
        let size = size_of([&tree["width"], &tree["height"]]);
        return Ok(CameraInfo { format: "open3d", pinhole: [fx, fy, cx, cy], model: None, distortion: vec![], size });
    }
    let [fx, skew, cx, 0.0, fy, cy, 0.0, 0.0, 1.0] = matrix[..] else {
        return Err((format!("`{key}` is not a camera's matrix [fx, 0, cx, 0, fy, cy, 0, 0, 1]"), MEASURE_IT));
    };
    if skew.abs() > 0.5 {
        return Err((format!("`{key}` has a skew of {skew}, and saccade's lenses have none"), MEASURE_IT));
    }
    let distortion = distortions.iter().find(|key| tree.get(key).is_some()).unwrap_or(&distortions[0]);
    let sizes = [["image_width", "image_height"], ["width", "height"]].map(|keys| size_of(keys.map(|key| &tree[key])));
    let pairs = SIZES.map(|key| size_of([&tree[key][0], &tree[key][1]]));
    let size = sizes.into_iter().chain(pairs).flatten().next();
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
