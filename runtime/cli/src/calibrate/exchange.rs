//! `saccade calibrate import` and `export`.

use std::path::PathBuf;

use anyhow::bail;
use saccade_calibrate::{Calibration, ImportOptions, Imported, to_lerobot, to_ros};
use saccade_contract::Robot;
use saccade_support::{InputError, console, files};
use serde_json::json;

use super::save::{self, OutputArgs};
use super::{Report, camera_in, eeprom, pair};
use crate::port;

#[derive(clap::Args)]
pub(crate) struct Import {
    /// Its format is recognised from its contents
    file: PathBuf,
    #[command(flatten)]
    outputs: OutputArgs,
    /// Rescale a lens to this size. A robot file gives its own
    #[arg(long, value_name = "WxH", value_parser = pair, conflicts_with = "robot")]
    size: Option<[u32; 2]>,
    /// The size that a lens was measured at, if its file does not say
    #[arg(long, value_name = "WxH", value_parser = pair)]
    calibrated_at: Option<[u32; 2]>,
    /// Which camera or arm of a file that has several, such as cam1, M2 or left
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Read an OpenCV file's four distortion terms as a fisheye's
    #[arg(long)]
    fisheye: bool,
    /// Refuse an arm's file unless the servos on this bus adapter hold its homing offsets
    #[arg(long, value_name = "PORT", requires = "robot")]
    verify: Option<String>,
}

pub(super) fn import(args: &Import) -> anyhow::Result<Report> {
    let (Import { file, outputs, .. }, robot) = (args, args.outputs.check()?);
    let mut options = robot.as_ref().map(ImportOptions::for_robot).unwrap_or_default();
    (options.camera, options.calibrated_at, options.fisheye) = (args.from.clone(), args.calibrated_at, args.fisheye);
    let Imported { format, calibration, has_size, notes, .. } = Imported::read(file, &options)?;
    notes.iter().for_each(|note| console::note(format_args!("note: {note}")));

    let mut report = match calibration {
        Calibration::Lens(lens) if !has_size => {
            if args.size.is_some() || outputs.out.is_some() || robot.is_some() {
                let remedy = "add --calibrated-at WxH, with the size of the images that it was made from";
                bail!(InputError::new(file.display(), "does not say what size of image it is for", remedy));
            }
            Report::lens(&lens, false)
        }
        Calibration::Lens(lens) => {
            outputs.save_lens(save::rescaled(&lens, args.size.unwrap_or([lens.width, lens.height]), file)?, file)?
        }
        Calibration::Joints(zeros) => {
            if let Some((adapter, robot)) = args.verify.as_ref().zip(robot) {
                let mut bus = eeprom::bus_on(port::open_adapter(adapter, "--verify", &robot)?);
                eeprom::verify(&mut bus, &zeros, file)?;
            }
            let mut report = outputs.save_zeros(zeros, file)?;
            report.object["notes"] = notes.into();
            report
        }
    };
    report.object["format"] = format.into();
    report.lines.insert(0, format!("{} is in the format `{format}`:", file.display()));
    Ok(report)
}

#[derive(clap::Args)]
pub(crate) struct Export {
    /// The calibrated robot
    #[arg(long, value_name = "ROBOT.toml")]
    robot: PathBuf,
    /// `ros` for a camera's lens, or `lerobot` for the servos
    #[arg(long, value_enum)]
    to: Format,
    /// Which camera [default: the only one]
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// The file to write. An existing one is never replaced
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Ros,
    Lerobot,
}

pub(super) fn export(args: &Export) -> anyhow::Result<Report> {
    let robot = Robot::load(&args.robot)?;
    let (text, warnings) = match args.to {
        Format::Ros => {
            let camera = &robot.cameras[camera_in(&robot, args.camera.as_deref(), &args.robot)?];
            (to_ros(&camera.name, &camera.intrinsics), Vec::new())
        }
        Format::Lerobot => to_lerobot(&robot).map_err(|cause| {
            InputError::new(args.robot.display(), cause, "run `saccade calibrate joints` through a bus adapter")
        })?,
    };
    if args.out.symlink_metadata().is_ok() {
        bail!(InputError::new(args.out.display(), "already exists", "choose another name, or move it away"));
    }
    files::write_with_backup(&args.out, text.as_bytes())?;
    warnings.iter().for_each(|warning| console::note(format_args!("warning: {warning}")));
    let lines = vec![format!("Wrote {}.", args.out.display())];
    Ok(Report { object: json!({ "file": args.out.to_string_lossy(), "warnings": warnings }), lines })
}
