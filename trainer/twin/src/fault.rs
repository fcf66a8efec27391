//! Things that can go wrong with the twin, written as `NAME[=VALUE][@SECONDS]`.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use saccade_support::document::suggest;

use crate::camera_fault::{CameraFault, Flaw};

/// Something that goes wrong, and when. Parse one from text such as `silent-servo=3@2.5`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub(crate) kind: Kind,
    /// Counted from when a servo is first powered. None for at once.
    pub(crate) after_arming: Option<Duration>,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The share of packets lost or damaged, on both links and in both directions.
    Loss(f64),
    CablePulled,
    /// Each way.
    SlowLink(Duration),
    Camera(CameraFault),
    WrongJointCount,
    WrongFirmware,
    ControllerReset,
    Unprovisioned,
    StopButton,
    Voltage(f64),
    Servo(u8, Ailment),
    Mishap(u8, Mishap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ailment {
    Silent,
    Jammed,
    Hot,
    Overloaded,
    WrongMode,
    MultiTurn,
    ZeroSpeedStops,
    OldFirmware,
}

/// What happens to a servo once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    ExtraTurn,
    Overcurrent,
    Brownout,
}

enum Form {
    Plain(Kind),
    Number(&'static str, RangeInclusive<f64>, fn(f64) -> Kind),
    OfServo(Ailment),
    ToServo(Mishap),
}

const FORMS: &[(&str, Form)] = &[
    ("loss", Form::Number("SHARE", 0.0..=1.0, Kind::Loss)),
    ("cable-pulled", Form::Plain(Kind::CablePulled)),
    ("slow-link", Form::Number("MS", 0.0..=1000.0, |ms| Kind::SlowLink(Duration::from_secs_f64(ms / 1e3)))),
    ("frozen-camera", Form::Plain(Kind::Camera(CameraFault::Frozen))),
    (
        "slow-camera",
        Form::Number("FPS", 1.0..=30.0, |fps| Kind::Camera(CameraFault::Slow(Duration::from_secs_f64(1.0 / fps)))),
    ),
    ("dark-image", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Dark)))),
    ("black-image", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Uniform(0))))),
    ("grey-image", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Uniform(128))))),
    ("white-image", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Uniform(255))))),
    ("repeated-frame", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Repeated)))),
    ("reencoded-frame", Form::Plain(Kind::Camera(CameraFault::Picture(Flaw::Reencoded)))),
    ("wrong-joint-count", Form::Plain(Kind::WrongJointCount)),
    ("wrong-firmware", Form::Plain(Kind::WrongFirmware)),
    ("controller-reset", Form::Plain(Kind::ControllerReset)),
    ("unprovisioned", Form::Plain(Kind::Unprovisioned)),
    ("stop-button", Form::Plain(Kind::StopButton)),
    ("voltage", Form::Number("VOLTS", 0.0..=25.0, Kind::Voltage)),
    ("silent-servo", Form::OfServo(Ailment::Silent)),
    ("jammed-servo", Form::OfServo(Ailment::Jammed)),
    ("hot-servo", Form::OfServo(Ailment::Hot)),
    ("overloaded-servo", Form::OfServo(Ailment::Overloaded)),
    ("wrong-mode", Form::OfServo(Ailment::WrongMode)),
    ("multi-turn", Form::OfServo(Ailment::MultiTurn)),
    ("zero-speed-stops", Form::OfServo(Ailment::ZeroSpeedStops)),
    ("extra-turn", Form::ToServo(Mishap::ExtraTurn)),
    ("over-current", Form::ToServo(Mishap::Overcurrent)),
    ("brown-out", Form::ToServo(Mishap::Brownout)),
    ("old-servo-firmware", Form::OfServo(Ailment::OldFirmware)),
];

impl Fault {
    /// How each kind is written, such as `silent-servo=ID`.
    pub fn forms() -> impl Iterator<Item = String> {
        FORMS.iter().map(|(name, form)| match form {
            Form::Plain(_) => (*name).to_owned(),
            Form::Number(unit, ..) => format!("{name}={unit}"),
            Form::OfServo(_) | Form::ToServo(_) => format!("{name}=ID"),
        })
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (what, when) = split(text, '@');
        let (name, value) = split(what, '=');
        let Some((_, form)) = FORMS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            return Err(format!("there is no fault `{name}`; {}", suggest(name, FORMS.iter().map(|(name, _)| name))));
        };
        let id = || {
            let id = value.and_then(|id| id.parse().ok());
            id.ok_or_else(|| format!("write {name}=ID, with a servo's id such as 3"))
        };
        let kind = match form {
            Form::Plain(kind) if value.is_none() => *kind,
            Form::Plain(_) => return Err(format!("`{name}` takes no value")),
            Form::Number(unit, range, kind) => kind(number(value, range).ok_or_else(|| {
                format!("write {name}={unit}, with a number from {} to {}", range.start(), range.end())
            })?),
            Form::OfServo(ailment) => Kind::Servo(id()?, *ailment),
            Form::ToServo(mishap) => Kind::Mishap(id()?, *mishap),
        };
        let seconds = when.map(|_| number(when, &(0.0..=1e6)).ok_or("after `@`, give seconds such as 2.5"));
        Ok(Self { kind, after_arming: seconds.transpose()?.map(Duration::from_secs_f64), text: text.trim().to_owned() })
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

fn split(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text.trim(), None), |(before, after)| (before.trim(), Some(after.trim())))
}

fn number(text: Option<&str>, range: &RangeInclusive<f64>) -> Option<f64> {
    text?.parse().ok().filter(|number| range.contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_has_a_name_a_value_and_a_time() {
        let fault: Fault = " Silent-Servo = 3 @ 2.5".parse().unwrap();
        assert_eq!(fault.kind, Kind::Servo(3, Ailment::Silent));
        assert_eq!(fault.after_arming, Some(Duration::from_millis(2500)));
        assert_eq!(
            "loss=0.01".parse::<Fault>().map(|fault| (fault.kind, fault.after_arming)),
            Ok((Kind::Loss(0.01), None))
        );
    }

    #[test]
    fn mistakes_say_how_to_write_it() {
        for (text, remedy) in [
            ("frozen-camra", "did you mean `frozen-camera`?"),
            ("loss", "loss=SHARE"),
            ("loss=5", "from 0 to 1"),
            ("loss=NaN", "from 0 to 1"),
            ("hot-servo=elbow", "hot-servo=ID"),
            ("cable-pulled=1", "takes no value"),
            ("cable-pulled@-1", "give seconds"),
        ] {
            let message = text.parse::<Fault>().unwrap_err();
            assert!(message.contains(remedy), "{text}: {message}");
        }
    }
}
