//! A V4L2 device's formats, sizes and frame intervals. Nothing here depends on the mode that it was left in.

use std::fmt;

use saccade_contract::{FrameFormat, RobotCamera};
use v4l::frameinterval::FrameIntervalEnum;
use v4l::framesize::FrameSizeEnum;
use v4l::video::Capture;
use v4l::video::capture::Parameters;
use v4l::{Format, FourCC, Fraction};

/// In the order of preference.
const FORMATS: [(FrameFormat, &[u8; 4]); 4] = [
    (FrameFormat::Mjpeg, b"MJPG"),
    (FrameFormat::Mjpeg, b"JPEG"),
    (FrameFormat::Yuyv, b"YUYV"),
    (FrameFormat::Z16, b"Z16 "),
];
/// What is listed of a device that takes any size or rate within a range.
const USUAL_SIZES: [[u32; 2]; 5] = [[320, 240], [640, 480], [1280, 720], [1280, 960], [1920, 1080]];
const USUAL_RATES: [u32; 5] = [10, 15, 25, 30, 60];
/// Rates that differ by less are the same, as 29.97 and 30 are.
const RATE_TOLERANCE: f64 = 0.01;

/// One way in which a camera can deliver frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    /// Their encoding.
    pub format: FrameFormat,
    /// Width and height.
    pub size: [u32; 2],
    /// Frames a second, to two decimals.
    pub fps: f64,
    fourcc: FourCC,
    /// Seconds between frames, as the driver's own fraction.
    interval: [u32; 2],
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { format, size: [width, height], fps, .. } = self;
        write!(out, "{} {width}×{height} at {fps} fps", format!("{format:?}").to_uppercase())
    }
}

fn rate(interval: Fraction) -> f64 {
    (100.0 * f64::from(interval.denominator) / f64::from(interval.numerator)).round() / 100.0
}

fn is_near(rate: f64, wanted: f64) -> bool {
    (rate - wanted).abs() <= RATE_TOLERANCE * wanted
}

/// What saccade can use, MJPEG first. It changes nothing, so it works on a camera that another program is using.
/// Of a range of sizes or rates, it lists the usual ones and those of `wanted`.
pub(crate) fn enumerate(device: &impl Capture, wanted: Option<&RobotCamera>) -> Result<Vec<Mode>, String> {
    let formats = device.enum_formats().map_err(|error| format!("it does not list its formats: {error}"))?;
    let (mut modes, mut failure) = (Vec::new(), None);
    for (format, fourcc) in FORMATS.map(|(format, code)| (format, FourCC::new(code))) {
        if formats.iter().all(|listed| listed.fourcc != fourcc) {
            continue;
        }
        let sizes = device.enum_framesizes(fourcc).map_err(|error| failure = Some(error)).unwrap_or_default();
        for size @ [width, height] in sizes.iter().flat_map(|listed| sizes_in(&listed.size, wanted)) {
            let intervals = device.enum_frameintervals(fourcc, width, height).map_err(|error| failure = Some(error));
            for interval in intervals.iter().flatten().flat_map(|listed| intervals_in(&listed.interval, wanted)) {
                let (fps, interval) = (rate(interval), [interval.numerator, interval.denominator]);
                modes.extend(fps.is_normal().then_some(Mode { format, size, fps, fourcc, interval }));
            }
        }
    }
    let order = |mode: &Mode| (mode.format as u8, mode.size, (mode.fps * 100.0).round() as u64);
    modes.sort_by_key(order);
    modes.dedup_by_key(|mode| order(mode));
    match failure {
        _ if !modes.is_empty() => Ok(modes),
        Some(error) => Err(format!("it does not list its sizes and rates: {error}")),
        None => {
            let names: Vec<_> = formats.iter().map(|it| it.fourcc.repr.escape_ascii().to_string()).collect();
            Err(format!("it has none of MJPEG, YUYV and Z16 among its formats ({})", names.join(", ")))
        }
    }
}

fn sizes_in(listed: &FrameSizeEnum, wanted: Option<&RobotCamera>) -> Vec<[u32; 2]> {
    match listed {
        FrameSizeEnum::Discrete(size) => vec![[size.width, size.height]],
        FrameSizeEnum::Stepwise(range) => {
            let (widths, heights) = (range.min_width..=range.max_width, range.min_height..=range.max_height);
            let fits = |[width, height]: &[u32; 2]| widths.contains(width) && heights.contains(height);
            let own = wanted.map(|camera| [camera.intrinsics.width, camera.intrinsics.height]);
            USUAL_SIZES.into_iter().chain(own).chain([[range.max_width, range.max_height]]).filter(fits).collect()
        }
    }
}

fn intervals_in(listed: &FrameIntervalEnum, wanted: Option<&RobotCamera>) -> Vec<Fraction> {
    match listed {
        FrameIntervalEnum::Discrete(interval) => vec![*interval],
        FrameIntervalEnum::Stepwise(range) => {
            let own = wanted.map(|camera| Fraction::new(100, (camera.fps * 100.0).round() as u32));
            let all = USUAL_RATES.map(|fps| Fraction::new(1, fps)).into_iter().chain(own).chain([range.min]);
            all.filter(|&interval| (rate(range.max)..=rate(range.min)).contains(&rate(interval))).collect()
        }
    }
}

fn choose(modes: &[Mode], wanted: &RobotCamera) -> Result<Mode, String> {
    let size @ [width, height] = [wanted.intrinsics.width, wanted.intrinsics.height];
    let of_size = || modes.iter().filter(|mode| mode.size == size);
    let is_wanted = |format| wanted.format.map_or(format != FrameFormat::Z16, |wanted| wanted == format);
    let fits = |mode: &&Mode| is_near(mode.fps, wanted.fps) && is_wanted(mode.format);
    let preference = |mode: &&Mode| (mode.format != FrameFormat::Mjpeg, mode.fps != wanted.fps);
    let best = of_size().filter(fits).min_by_key(preference);
    best.copied().ok_or_else(|| match of_size().map(Mode::to_string).collect::<Vec<_>>().join(", ") {
        others if others.is_empty() => format!("it has no {width}×{height} mode"),
        others => format!("it does not have the `format` and `fps` of the robot file, but has {others}"),
    })
}

/// Puts the device into the robot file's mode, and reads that back.
pub(crate) fn set(device: &impl Capture, wanted: &RobotCamera) -> Result<Mode, String> {
    let mode = choose(&enumerate(device, Some(wanted))?, wanted)?;
    let refused = |error: std::io::Error| format!("it refused {mode}: {error}");
    // The size first, as a new one resets the rate.
    let format = device.set_format(&Format::new(mode.size[0], mode.size[1], mode.fourcc)).map_err(refused)?;
    let parameters = Parameters::new(Fraction::new(mode.interval[0], mode.interval[1]));
    // A device with only one rate need not let it be set.
    let fps = rate(device.set_params(&parameters).or_else(|_| device.params()).map_err(refused)?.interval);
    let Format { fourcc, width, height, stride, .. } = format;
    if (fourcc, [width, height]) != (mode.fourcc, mode.size) || !is_near(fps, mode.fps) {
        let name = fourcc.repr.escape_ascii();
        return Err(format!("it was set to {mode}, but reads back as {name} {width}×{height} at {fps} fps"));
    }
    if mode.format != FrameFormat::Mjpeg && stride > 2 * width {
        return Err(format!("in {mode} it pads its rows to {stride} bytes, so choose another size"));
    }
    Ok(mode)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::io;

    use saccade_contract::{Intrinsics, Pose};
    use v4l::format::Description;
    use v4l::framesize::Discrete;
    use v4l::{FrameInterval, FrameSize};

    use super::*;

    /// A UVC webcam with one size, which another program has left in H.264 at 7.5 frames a second.
    struct Webcam {
        formats: &'static [&'static [u8; 4]],
        intervals: &'static [[u32; 2]],
        state: Cell<(Format, Fraction)>,
        ignores_rate: bool,
    }

    fn webcam() -> Webcam {
        Webcam {
            formats: &[b"YUYV", b"H264", b"MJPG"],
            intervals: &[[1, 60], [1001, 30_000], [1, 15], [2, 15]],
            state: Cell::new((Format::new(1920, 1080, FourCC::new(b"H264")), Fraction::new(2, 15))),
            ignores_rate: false,
        }
    }

    impl Capture for Webcam {
        fn enum_formats(&self) -> io::Result<Vec<Description>> {
            let describe =
                |fourcc| Description { index: 0, typ: 1, flags: 0.into(), description: String::new(), fourcc };
            Ok(self.formats.iter().map(|code| describe(FourCC::new(code))).collect())
        }

        fn enum_framesizes(&self, fourcc: FourCC) -> io::Result<Vec<FrameSize>> {
            let size = FrameSizeEnum::Discrete(Discrete { width: 640, height: 480 });
            Ok(vec![FrameSize { index: 0, fourcc, typ: 1, size }])
        }

        fn enum_frameintervals(&self, fourcc: FourCC, width: u32, height: u32) -> io::Result<Vec<FrameInterval>> {
            let describe = |&[seconds, frames]: &[u32; 2]| {
                let interval = FrameIntervalEnum::Discrete(Fraction::new(seconds, frames));
                FrameInterval { index: 0, fourcc, width, height, typ: 1, interval }
            };
            match self.intervals {
                [] => Err(io::ErrorKind::BrokenPipe.into()),
                intervals => Ok(intervals.iter().map(describe).collect()),
            }
        }

        fn format(&self) -> io::Result<Format> {
            Ok(self.state.get().0)
        }

        fn set_format(&self, format: &Format) -> io::Result<Format> {
            self.state.set((*format, Fraction::new(1, 60)));
            self.format()
        }

        fn params(&self) -> io::Result<Parameters> {
            Ok(Parameters::new(self.state.get().1))
        }

        fn set_params(&self, parameters: &Parameters) -> io::Result<Parameters> {
            if !self.ignores_rate {
                self.state.set((self.state.get().0, parameters.interval));
            }
            self.params()
        }
    }

    fn wanted(format: Option<FrameFormat>, fps: f64) -> RobotCamera {
        RobotCamera { format, fps, ..RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(640, 480, 1.0)) }
    }

    #[test]
    fn a_camera_left_in_h264_at_a_fractional_rate_lists_its_true_rates_and_is_set() {
        let modes = enumerate(&webcam(), None).unwrap();
        assert_eq!(modes.iter().map(|mode| mode.fps).collect::<Vec<_>>(), [7.5, 15.0, 29.97, 60.0].repeat(2));
        assert_eq!(modes[0].to_string(), "MJPEG 640×480 at 7.5 fps");
        for (format, fps, code, interval) in [
            (None, 30.0, b"MJPG", "1001/30000"),
            (None, 15.0, b"MJPG", "1/15"),
            (Some(FrameFormat::Yuyv), 7.5, b"YUYV", "2/15"),
        ] {
            let webcam = webcam();
            set(&webcam, &wanted(format, fps)).unwrap();
            let (format, found) = webcam.state.get();
            assert_eq!((&format.fourcc.repr, format.width, found.to_string().as_str()), (code, 640, interval));
        }
    }

    #[test]
    fn depth_is_chosen_only_when_it_is_asked_for() {
        let depth_camera = Webcam { formats: &[b"Z16 "], ..webcam() };
        assert!(set(&depth_camera, &wanted(None, 15.0)).unwrap_err().contains("Z16 640×480 at 15 fps"));
        set(&depth_camera, &wanted(Some(FrameFormat::Z16), 15.0)).unwrap();
        assert_eq!(&depth_camera.state.get().0.fourcc.repr, b"Z16 ");
    }

    #[test]
    fn a_camera_that_fails_says_why() {
        let unusable = enumerate(&Webcam { formats: &[b"H264"], ..webcam() }, None);
        assert!(unusable.unwrap_err().contains("and Z16 among its formats (H264)"));
        assert!(enumerate(&Webcam { intervals: &[], ..webcam() }, None).unwrap_err().contains("broken pipe"));
        let ignored = set(&Webcam { ignores_rate: true, ..webcam() }, &wanted(None, 15.0));
        assert!(ignored.unwrap_err().contains("reads back as MJPG 640×480 at 60 fps"));
        assert!(set(&webcam(), &wanted(None, 25.0)).unwrap_err().contains("YUYV 640×480 at 7.5 fps"));
        let mut wider = wanted(None, 30.0);
        wider.intrinsics.width = 641;
        assert_eq!(set(&webcam(), &wider).unwrap_err(), "it has no 641×480 mode");
    }
}
