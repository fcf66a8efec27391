//! Things that can go wrong with the twin, written as `NAME[=VALUE][@SECONDS]`.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use saccade_sim::Colour;
use saccade_support::document::suggest;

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
    /// The fraction of packets lost or damaged, on both links and in both directions.
    Loss(f64),
    CablePulled,
    /// Each way.
    SlowLink(Duration),
    FrozenCamera,
    /// The time between frames.
    SlowCamera(Duration),
    Image(ImageFault),
    WrongJointCount,
    WrongFirmware,
    ControllerReset,
    Unprovisioned,
    StopButton,
    Voltage(f64),
    Servo(u8, ServoFault),
    /// Metres and radians, each in a direction that the seed chooses.
    MovedCamera(f64, f64),
    /// A servo's id, and how far its horn has slipped, in radians.
    ZeroOff(u8, f64),
    /// The share of their gain that the servos keep.
    SoftServos(f64),
    /// These two are added to the usual delays.
    CameraDelay(Duration),
    CommandDelay(Duration),
    /// The share of the light that is left.
    DimLight(f64),
    ObjectColour(Colour),
    Legs(LegFault),
}

/// What only a Go2 can suffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LegFault {
    /// A sideways change of speed, in metres a second.
    Push(f64),
    Tipped,
    /// States go on coming, with the same tick.
    StaleState,
    Battery(f64),
    LostRemote,
    OtherWriter,
    StuckSportMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServoFault {
    Silent,
    Jammed,
    Hot,
    Overloaded,
    WrongMode,
    MultiTurn,
    ZeroSpeedStops,
    OldFirmware,
    // These happen once, where the others last.
    ExtraTurn,
    Overcurrent,
    Brownout,
}

/// Frames go on coming, and do not show the scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageFault {
    Dark,
    /// All of this shade, with the sensor's noise.
    Uniform(u8),
    /// The last JPEG, byte for byte.
    Repeated,
    /// The last image, encoded again at one quality after another.
    Reencoded,
}

enum Syntax {
    Plain(Kind),
    Number(&'static str, RangeInclusive<f64>, fn(f64) -> Kind),
    Servo(ServoFault),
    Pair(&'static str, [RangeInclusive<f64>; 2], fn([f64; 2]) -> Kind),
    Colour,
}

const NAMES: &[(&str, Syntax)] = &[
    ("loss", Syntax::Number("SHARE", 0.0..=1.0, Kind::Loss)),
    ("cable-pulled", Syntax::Plain(Kind::CablePulled)),
    ("slow-link", Syntax::Number("MS", 0.0..=1000.0, |ms| Kind::SlowLink(Duration::from_secs_f64(ms / 1e3)))),
    ("frozen-camera", Syntax::Plain(Kind::FrozenCamera)),
    ("slow-camera", Syntax::Number("FPS", 1.0..=30.0, |fps| Kind::SlowCamera(Duration::from_secs_f64(1.0 / fps)))),
    ("dark-image", Syntax::Plain(Kind::Image(ImageFault::Dark))),
    ("black-image", Syntax::Plain(Kind::Image(ImageFault::Uniform(0)))),
    ("grey-image", Syntax::Plain(Kind::Image(ImageFault::Uniform(128)))),
    ("white-image", Syntax::Plain(Kind::Image(ImageFault::Uniform(255)))),
    ("repeated-frame", Syntax::Plain(Kind::Image(ImageFault::Repeated))),
    ("reencoded-frame", Syntax::Plain(Kind::Image(ImageFault::Reencoded))),
    ("wrong-joint-count", Syntax::Plain(Kind::WrongJointCount)),
    ("wrong-firmware", Syntax::Plain(Kind::WrongFirmware)),
    ("controller-reset", Syntax::Plain(Kind::ControllerReset)),
    ("unprovisioned", Syntax::Plain(Kind::Unprovisioned)),
    ("stop-button", Syntax::Plain(Kind::StopButton)),
    ("voltage", Syntax::Number("VOLTS", 0.0..=25.0, Kind::Voltage)),
    ("silent-servo", Syntax::Servo(ServoFault::Silent)),
    ("jammed-servo", Syntax::Servo(ServoFault::Jammed)),
    ("hot-servo", Syntax::Servo(ServoFault::Hot)),
    ("overloaded-servo", Syntax::Servo(ServoFault::Overloaded)),
    ("wrong-mode", Syntax::Servo(ServoFault::WrongMode)),
    ("multi-turn", Syntax::Servo(ServoFault::MultiTurn)),
    ("zero-speed-stops", Syntax::Servo(ServoFault::ZeroSpeedStops)),
    ("extra-turn", Syntax::Servo(ServoFault::ExtraTurn)),
    ("over-current", Syntax::Servo(ServoFault::Overcurrent)),
    ("brown-out", Syntax::Servo(ServoFault::Brownout)),
    ("old-servo-firmware", Syntax::Servo(ServoFault::OldFirmware)),
    (
        "moved-camera",
        Syntax::Pair("MM,DEGREES", [0.0..=200.0, 0.0..=45.0], |[mm, degrees]| {
            Kind::MovedCamera(mm / 1e3, degrees.to_radians())
        }),
    ),
    (
        "zero-off",
        Syntax::Pair("ID,DEGREES", [1.0..=253.0, -30.0..=30.0], |[id, degrees]| {
            Kind::ZeroOff(id as u8, degrees.to_radians())
        }),
    ),
    ("soft-servos", Syntax::Number("SHARE", 0.05..=1.0, Kind::SoftServos)),
    ("camera-delay", Syntax::Number("MS", 0.0..=1000.0, |ms| Kind::CameraDelay(Duration::from_secs_f64(ms / 1e3)))),
    ("command-delay", Syntax::Number("MS", 0.0..=1000.0, |ms| Kind::CommandDelay(Duration::from_secs_f64(ms / 1e3)))),
    ("dim-light", Syntax::Number("SHARE", 0.01..=1.0, Kind::DimLight)),
    ("object-colour", Syntax::Colour),
    ("push", Syntax::Number("SPEED", 0.0..=10.0, |speed| Kind::Legs(LegFault::Push(speed)))),
    ("tipped", Syntax::Plain(Kind::Legs(LegFault::Tipped))),
    ("stale-state", Syntax::Plain(Kind::Legs(LegFault::StaleState))),
    ("battery", Syntax::Number("PERCENT", 0.0..=100.0, |percent| Kind::Legs(LegFault::Battery(percent)))),
    ("lost-remote", Syntax::Plain(Kind::Legs(LegFault::LostRemote))),
    ("other-writer", Syntax::Plain(Kind::Legs(LegFault::OtherWriter))),
    ("stuck-sport-mode", Syntax::Plain(Kind::Legs(LegFault::StuckSportMode))),
];

impl Fault {
    /// How each kind is written, such as `silent-servo=ID`.
    pub fn forms() -> impl Iterator<Item = String> {
        NAMES.iter().map(|(name, form)| match form {
            Syntax::Plain(_) => (*name).to_owned(),
            Syntax::Colour => format!("{name}=#RRGGBB"),
            Syntax::Number(unit, ..) | Syntax::Pair(unit, ..) => format!("{name}={unit}"),
            Syntax::Servo(_) => format!("{name}=ID"),
        })
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (what, when) = split(text, '@');
        let (name, value) = split(what, '=');
        let Some((_, form)) = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            return Err(format!("there is no fault `{name}`; {}", suggest(name, NAMES.iter().map(|(name, _)| name))));
        };
        let id = value.and_then(|id| id.parse().ok());
        let kind = match form {
            Syntax::Plain(kind) if value.is_none() => *kind,
            Syntax::Plain(_) => return Err(format!("`{name}` takes no value")),
            Syntax::Number(unit, range, kind) => kind(number(value, range).ok_or_else(|| {
                format!("write {name}={unit}, with a number from {} to {}", range.start(), range.end())
            })?),
            Syntax::Pair(unit, [first, second], kind) => {
                let (one, other) = split(value.unwrap_or_default(), ',');
                let ranges = [first, second].map(|range| format!("{} to {}", range.start(), range.end())).join(" and ");
                let pair = number(Some(one), first).zip(number(other, second));
                kind(pair.ok_or_else(|| format!("write {name}={unit}, with numbers from {ranges}"))?.into())
            }
            Syntax::Colour => {
                Kind::ObjectColour(value.unwrap_or_default().parse().map_err(|_| format!("write {name}=#RRGGBB"))?)
            }
            Syntax::Servo(fault) => {
                Kind::Servo(id.ok_or_else(|| format!("write {name}=ID, with a servo's id such as 3"))?, *fault)
            }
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
        assert_eq!(fault.kind, Kind::Servo(3, ServoFault::Silent));
        assert_eq!(fault.after_arming, Some(Duration::from_millis(2500)));
        let fault: Fault = "loss=0.01".parse().unwrap();
        assert_eq!((fault.kind, fault.after_arming), (Kind::Loss(0.01), None));
    }

    #[test]
    fn mistakes_say_how_to_write_it() {
        for (text, remedy) in [
            ("frozen-camra", "did you mean `frozen-camera`?"),
            ("loss", "loss=SHARE"),
            ("loss=5", "from 0 to 1"),
            ("loss=NaN", "from 0 to 1"),
            ("hot-servo=elbow", "hot-servo=ID"),
            ("moved-camera=30", "moved-camera=MM,DEGREES"),
            ("object-colour=teal", "#RRGGBB"),
            ("cable-pulled=1", "takes no value"),
            ("cable-pulled@-1", "give seconds"),
        ] {
            let message = text.parse::<Fault>().unwrap_err();
            assert!(message.contains(remedy), "{text}: {message}");
        }
    }
}
