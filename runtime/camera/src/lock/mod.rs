//! Locks auto exposure, white balance and focus: finds the manual values that reproduce the frame they converge to.
//!
//! Many webcams do not report what those modes have chosen, and mjpg-streamer reports only what it last wrote. So each
//! value that is read is checked against the frame, and searched for if they disagree. That takes a still scene.

mod stats;

use std::time::{Duration, Instant};

use saccade_contract::{CameraControls, Control, RobotCamera};
use saccade_support::InputError;

use self::stats::FrameStats;
use crate::controls::{self, ControlDevice, ControlInfo, ControlInfos};
use crate::slot::subject;
use crate::{Camera, DecodeError, Decoder};

/// How long the automatic modes get at least, and how many more frames are measured while the image still changes.
const SETTLING: Duration = Duration::from_millis(1500);
const SETTLING_FRAMES: usize = 8;
/// From writing a control until frames show it.
const CONTROL_LATENCY: Duration = Duration::from_millis(350);
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);
/// As natural logarithms of ratios. Training varies the exposure by 30% and each colour by 10%.
const BRIGHTNESS_TOLERANCE: f64 = 0.15;
const COLOUR_TOLERANCE: f64 = 0.1;
const SHARPNESS_TOLERANCE: f64 = 0.25;
/// What can still be told of the brightness while the scene changes, from the mean of this many frames.
const ROUGH_TOLERANCE: f64 = 0.35;
const ROUGH_FRAMES: usize = 5;
const FOCUS_STEPS: i64 = 8;

/// Lets the camera's automatic exposure, white balance and focus settle on what it sees, and leaves them locked there.
/// Gives the controls that do so, for [`RobotCamera::controls`]: none for a camera that has none.
///
/// If the scene keeps changing, the camera's own figures are taken. Where those give another brightness, exposure and
/// white balance stay automatic.
///
/// It opens the camera itself. It takes about 3 s, or up to 20 s where it has to search.
pub async fn lock_controls(camera: &RobotCamera) -> Result<CameraControls, InputError> {
    let (config, mut unlocked, began) = (camera.clone(), camera.clone(), Instant::now());
    unlocked.controls.clear();
    let opened = Camera::open(&unlocked, move || began.elapsed()).await?;
    if opened.controls.is_empty() {
        return Ok(CameraControls::new());
    }
    let locked = controls::run_blocking(move || {
        let mut device = controls::open(&config).ok_or("it has gone")?;
        let mut decoder = Decoder::new(config.intrinsics.width, config.intrinsics.height, 1);
        let mut measure = |wait: Duration| {
            let (since, size) = (began.elapsed() + wait, decoder.size());
            while began.elapsed() < since + FRAME_TIMEOUT {
                let frame = opened.newest().map_err(|lost| lost.0)?.filter(|frame| frame.arrived >= since);
                match frame.map(|frame| decoder.decode(&frame).map(|rgb| FrameStats::of(rgb, size))) {
                    None | Some(Err(DecodeError::Corrupt(_))) => std::thread::sleep(Duration::from_millis(10)),
                    Some(stats) => return stats.map_err(|error| error.to_string()),
                }
            }
            Err(format!("it sent no frame for {} s", FRAME_TIMEOUT.as_secs()))
        };
        lock(&mut *device, &mut measure, &config)
    });
    locked.await.map_err(|cause| InputError::new(subject(camera), cause, "check its cable and power, and try again"))
}

/// Measures a frame that arrives after this delay.
type Measure<'a> = dyn FnMut(Duration) -> Result<FrameStats, String> + 'a;

fn lock(device: &mut dyn ControlDevice, measure: &mut Measure, camera: &RobotCamera) -> Result<CameraControls, String> {
    use Control::*;
    let infos = device.read()?;
    let (mut locked, mut manual, mut modes_on) = (CameraControls::new(), Vec::new(), Vec::new());
    // What no automatic mode moves stays as the robot file has it, or else as it is.
    for (control, fixed) in [(ExposureDynamicFramerate, Some(0)), (ZoomAbsolute, None), (PowerLineFrequency, None)] {
        let Some(info) = infos.get(&control) else { continue };
        let value = fixed.or(camera.controls.get(&control).copied()).unwrap_or(info.value);
        locked.extend(device.write(control, value).ok().map(|()| (control, value)));
    }
    let modes = [(AutoExposure, &[3, 0][..], 1), (WhiteBalanceAutomatic, &[1], 0), (FocusAutomaticContinuous, &[1], 0)];
    for (mode, automatic, off) in modes.into_iter().filter(|(mode, ..)| infos.contains_key(mode)) {
        if let Some(&on) = automatic.iter().find(|&&value| device.write(mode, value).is_ok()) {
            manual.push((mode, off));
            modes_on.push((mode, on));
        }
    }
    let mut settled = measure(SETTLING)?;
    for _ in 0..SETTLING_FRAMES {
        let before = std::mem::replace(&mut settled, measure(CONTROL_LATENCY)?);
        if settled.shows_same_scene_as(&before)
            && settled.brighter_than(&before).abs() < BRIGHTNESS_TOLERANCE / 3.0
            && settled.sharper_than(&before).abs() < SHARPNESS_TOLERANCE / 2.0
        {
            break;
        }
    }

    let mut infos = device.read()?;
    if let Some(exposure) = infos.get_mut(&ExposureTimeAbsolute) {
        // A longer one would lower the frame rate.
        exposure.range[1] = exposure.range[1].min((1e4 / camera.fps) as i32).max(exposure.range[0]);
    }
    // A mode that cannot be switched off stays out of the robot file.
    locked.extend(manual.into_iter().filter(|&(mode, off)| device.write(mode, off).is_ok()));
    let mut search = Search { device, measure, infos, settled, locked, has_scene_changed: false };
    for (control, mode) in [
        (ExposureTimeAbsolute, AutoExposure),
        (Gain, AutoExposure),
        (WhiteBalanceTemperature, WhiteBalanceAutomatic),
        (FocusAbsolute, FocusAutomaticContinuous),
    ] {
        if let Some(info) = search.infos.get(&control).filter(|_| search.locked.contains_key(&mode)) {
            let value = info.round_down(info.value.into());
            search.locked.extend(search.device.write(control, value).ok().map(|()| (control, value)));
        }
    }
    let reported = search.locked.clone();
    let mut now = search.measure()?;
    now = search.bisect(ExposureTimeAbsolute, now, FrameStats::brighter_than, BRIGHTNESS_TOLERANCE)?;
    now = search.bisect(Gain, now, FrameStats::brighter_than, BRIGHTNESS_TOLERANCE)?;
    now = search.bisect(WhiteBalanceTemperature, now, FrameStats::redder_than, COLOUR_TOLERANCE)?;
    search.focus(&now)?;
    if search.has_scene_changed {
        modes_on.retain(|(mode, _)| *mode != FocusAutomaticContinuous);
        search.fall_back(reported, &modes_on)?;
    }

    // A driver may round what it is given.
    let read = search.device.read()?;
    let locked = search.locked.keys().filter_map(|control| Some((*control, read.get(control)?.value))).collect();
    controls::apply(search.device, &locked).map(|_| locked)
}

impl ControlInfo {
    /// The value that it can take at or next below this one.
    fn round_down(&self, value: i64) -> i32 {
        let [min, max] = self.range.map(i64::from);
        let above = (value.min(max) - min).max(0);
        (min + above - above % i64::from(self.step.max(1))) as i32
    }
}

struct Search<'a> {
    device: &'a mut dyn ControlDevice,
    measure: &'a mut Measure<'a>,
    infos: ControlInfos,
    /// The statistics to match.
    settled: FrameStats,
    locked: CameraControls,
    /// It ends the search.
    has_scene_changed: bool,
}

impl Search<'_> {
    fn try_value(&mut self, control: Control, value: i32) -> Result<FrameStats, String> {
        self.device.write(control, value).map_err(|cause| format!("it refused `{control}` = {value}: {cause}"))?;
        self.locked.insert(control, value);
        self.measure()
    }

    fn measure(&mut self) -> Result<FrameStats, String> {
        let stats = (self.measure)(CONTROL_LATENCY)?;
        self.has_scene_changed |= !stats.shows_same_scene_as(&self.settled);
        Ok(stats)
    }

    /// Takes the `reported` values if they give about the brightness that the `automatic` modes do, and else those modes.
    fn fall_back(&mut self, reported: CameraControls, automatic: &[(Control, i32)]) -> Result<(), String> {
        let mut unlocked = reported.clone();
        let dependent = [Control::ExposureTimeAbsolute, Control::Gain, Control::WhiteBalanceTemperature];
        unlocked.retain(|control, _| !dependent.contains(control));
        unlocked.extend(automatic.iter().copied());
        let mut brightness = |controls: &CameraControls| {
            controls.iter().try_for_each(|(&control, &value)| self.device.write(control, value))?;
            let measure = |_| Ok((self.measure)(CONTROL_LATENCY)?.brightness() / ROUGH_FRAMES as f64);
            (0..ROUGH_FRAMES).map(measure).sum::<Result<f64, String>>()
        };
        let is_close = (brightness(&unlocked)? - brightness(&reported)?).abs() < ROUGH_TOLERANCE;
        self.locked = if is_close { reported } else { unlocked };
        self.locked.iter().try_for_each(|(&control, &value)| self.device.write(control, value))
    }

    /// For a control that raises `excess`. Takes the current statistics, and returns those that it leaves.
    fn bisect(
        &mut self,
        control: Control,
        mut now: FrameStats,
        excess: fn(&FrameStats, &FrameStats) -> f64,
        tolerance: f64,
    ) -> Result<FrameStats, String> {
        let Some((&info, &value)) = self.infos.get(&control).zip(self.locked.get(&control)) else { return Ok(now) };
        let ([mut low, mut high], mut tried) = (info.range.map(i64::from), value);
        let mut best = (excess(&now, &self.settled).abs(), value);
        let enough = if best.0 <= tolerance { tolerance } else { tolerance / 3.0 };
        while best.0 > enough && !self.has_scene_changed {
            *(if excess(&now, &self.settled) > 0.0 { &mut high } else { &mut low }) = tried.into();
            let next = info.round_down((low + high) / 2);
            if i64::from(next) <= low || i64::from(next) >= high {
                return self.try_value(control, best.1);
            }
            (tried, now) = (next, self.try_value(control, next)?);
            let error = excess(&now, &self.settled).abs();
            if error < best.0 {
                best = (error, next);
            }
        }
        Ok(now)
    }

    /// Sharpness peaks, so its whole range is tried, and then the neighbourhood of the best.
    fn focus(&mut self, now: &FrameStats) -> Result<(), String> {
        let control = Control::FocusAbsolute;
        let Some((&info, &value)) = self.infos.get(&control).zip(self.locked.get(&control)) else { return Ok(()) };
        let ([mut low, mut high], mut best) = (info.range.map(i64::from), (now.sharper_than(&self.settled), value));
        if best.0 >= -SHARPNESS_TOLERANCE || self.has_scene_changed {
            return Ok(());
        }
        for _ in 0..2 {
            for value in (0..=FOCUS_STEPS).map(|step| info.round_down(low + (high - low) * step / FOCUS_STEPS)) {
                let sharpness = self.try_value(control, value)?.sharper_than(&self.settled);
                if sharpness > best.0 {
                    best = (sharpness, value);
                }
            }
            let stride = (high - low) / FOCUS_STEPS;
            (low, high) = (i64::from(best.1) - stride, i64::from(best.1) + stride);
        }
        self.try_value(control, best.1).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use saccade_contract::Control::*;
    use saccade_contract::{Intrinsics, Pose};

    use super::*;

    /// What the automatic modes choose: an exposure, a colour temperature and a focus.
    const CHOSEN: [(Control, Control, i32); 3] = [
        (AutoExposure, ExposureTimeAbsolute, 600),
        (WhiteBalanceAutomatic, WhiteBalanceTemperature, 5400),
        (FocusAutomaticContinuous, FocusAbsolute, 85),
    ];

    struct Webcam {
        infos: RefCell<ControlInfos>,
        reports_auto_values: bool,
    }

    impl Webcam {
        fn new(reports_auto_values: bool) -> Self {
            let infos = [
                (AutoExposure, 3, [0, 3], 1),
                (ExposureDynamicFramerate, 1, [0, 1], 1),
                (ExposureTimeAbsolute, 156, [3, 2047], 1),
                (Gain, 0, [0, 255], 1),
                (WhiteBalanceAutomatic, 1, [0, 1], 1),
                (WhiteBalanceTemperature, 4000, [2000, 6500], 10),
                (FocusAutomaticContinuous, 1, [0, 1], 1),
                (FocusAbsolute, 0, [0, 250], 5),
            ];
            let infos = infos.map(|(control, value, range, step)| (control, ControlInfo { value, range, step }));
            Self { infos: RefCell::new(infos.into()), reports_auto_values }
        }

        fn value(&self, control: Control) -> i32 {
            self.infos.borrow()[&control].value
        }

        fn is_on(&self, mode: Control) -> bool {
            self.value(mode) != i32::from(mode == AutoExposure)
        }

        /// Its brightness, its redness and its contrast, each 1 when it is as the automatic modes have it.
        fn appearance(&self) -> [f64; 3] {
            let [exposure, kelvins, focus] = CHOSEN
                .map(|(mode, control, chosen)| f64::from(if self.is_on(mode) { chosen } else { self.value(control) }));
            let gain = if self.is_on(AutoExposure) { 1.0 } else { 1.0 + f64::from(self.value(Gain)) / 64.0 };
            [exposure / 600.0 * gain, kelvins / 5400.0, 1.0 / (1.0 + ((focus - 85.0) / 30.0).powi(2))]
        }

        /// A white board hides `board` columns.
        fn measure(&self, board: std::ops::Range<usize>) -> FrameStats {
            let [brightness, redness, contrast] = self.appearance();
            let pixel = |at: usize| {
                let shade = brightness
                    * (if board.contains(&(at % 64)) { 200.0 } else { 100.0 }
                        + if (at + at / 64).is_multiple_of(2) { 40.0 } else { -40.0 } * contrast);
                [shade * redness, shade, shade].map(|value| value as u8)
            };
            FrameStats::of(&(0..64 * 48).flat_map(pixel).collect::<Vec<_>>(), [64, 48])
        }
    }

    impl ControlDevice for &Webcam {
        fn read(&mut self) -> Result<ControlInfos, String> {
            let mut infos = self.infos.borrow().clone();
            let is_reported = |&(mode, ..): &(Control, _, _)| self.reports_auto_values && self.is_on(mode);
            for (_, control, chosen) in CHOSEN.into_iter().filter(is_reported) {
                infos.get_mut(&control).unwrap().value = chosen;
            }
            Ok(infos)
        }

        fn write(&mut self, control: Control, value: i32) -> Result<(), String> {
            if CHOSEN.iter().any(|&(mode, dependent, _)| dependent == control && self.is_on(mode)) {
                return Err("permission denied".to_owned());
            }
            let mut infos = self.infos.borrow_mut();
            let info = infos.get_mut(&control).unwrap();
            info.value = info.round_down(value.into());
            Ok(())
        }
    }

    #[test]
    fn the_locked_image_is_the_settled_one_at_the_full_frame_rate_whatever_the_camera_reports() {
        let config = RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(64, 48, 1.0));
        for reports_auto_values in [true, false] {
            let webcam = Webcam::new(reports_auto_values);
            let locked = lock(&mut &webcam, &mut |_| Ok(webcam.measure(0..0)), &config).unwrap();
            assert!(locked[&ExposureTimeAbsolute] <= 333 && locked[&ExposureDynamicFramerate] == 0, "{locked:?}");

            let replugged = Webcam::new(reports_auto_values);
            assert_eq!(controls::apply(&mut &replugged, &locked), Ok(locked.clone()));
            assert!(CHOSEN.iter().all(|&(mode, ..)| !replugged.is_on(mode)));
            assert!(replugged.appearance().iter().all(|share| (share - 1.0).abs() < 0.06), "{locked:?}");
        }
    }

    #[test]
    fn a_scene_that_keeps_changing_never_locks_a_wrong_exposure() {
        let mut config = RobotCamera::new("front", "", Pose::IDENTITY, Intrinsics::pinhole(64, 48, 1.0));
        config.fps = 15.0;
        for (reports_auto_values, mode) in [(true, 1), (false, 3)] {
            let (webcam, mut places) = (Webcam::new(reports_auto_values), [0..36, 28..64, 14..50].into_iter().cycle());
            let locked = lock(&mut &webcam, &mut |_| Ok(webcam.measure(places.next().unwrap())), &config).unwrap();
            assert_eq!((locked[&AutoExposure], locked[&FocusAutomaticContinuous]), (mode, 0));
            assert_eq!(webcam.appearance()[0], 1.0);
        }
    }

    #[test]
    fn a_control_that_does_not_take_its_value_is_named() {
        for (wanted, cause) in [
            (vec![(ZoomAbsolute, 1)], "it has no control `zoom_absolute`"),
            (vec![(Gain, 256)], "`gain` runs from 0 to 255"),
            (vec![(FocusAbsolute, 30)], "refused `focus_absolute` = 30"),
            (vec![(FocusAbsolute, 32), (FocusAutomaticContinuous, 0)], "was set to 32, but reads back as 30"),
        ] {
            let message = controls::apply(&mut &Webcam::new(true), &wanted.into_iter().collect()).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
