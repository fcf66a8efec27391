//! Records the joints' ranges of motion while the user turns them.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::bail;
use saccade_calibrate::RangeOfMotion;
use saccade_control::{Clock, SystemClock};
use saccade_support::{InputError, console, escape};

use super::arm::Arm;

const REDRAW: Duration = Duration::from_millis(200);

/// What ends the recording.
#[derive(Clone, Copy)]
pub(super) enum Until {
    /// With the remedy for when standard input has ended.
    Enter(&'static str),
    Seconds(u32),
}

/// Prints `request`, and extends each servo's range. A terminal shows those with the indices in `shown`.
pub(super) fn record(
    arm: &mut Arm,
    request: &str,
    until: Until,
    motions: &mut [RangeOfMotion],
    shown: &[usize],
) -> anyhow::Result<()> {
    let read = |arm: &mut Arm, motions: &mut [RangeOfMotion]| {
        arm.ticks().map(|ticks| motions.iter_mut().zip(ticks).for_each(|(motion, tick)| motion.add(tick.into())))
    };
    read(arm, motions)?;
    let (enter, entered) = mpsc::channel();
    match until {
        Until::Seconds(seconds) => console::note(format_args!("{request}, within {seconds} s.")),
        Until::Enter(_) => {
            console::prompt(format_args!("{request}. Then press Enter."));
            std::thread::spawn(move || enter.send(console::read_line().is_some()));
        }
    }
    let (clock, mut drawn) = (SystemClock::start(), Duration::ZERO);
    loop {
        let answer = entered.try_recv();
        read(arm, motions)?;
        if io::stderr().is_terminal() && clock.now() > drawn + REDRAW {
            drawn = clock.now();
            let each =
                shown.iter().map(|&at| format!("{} {:.0}°", arm.servos[at].name, motions[at].width().to_degrees()));
            // Wrapping is off meanwhile, as a line that wraps cannot be drawn over.
            let _ =
                write!(io::stderr(), "\r\x1b[K\x1b[?7l{}\x1b[?7h", escape::line(each.collect::<Vec<_>>().join(" ")));
        }
        match (until, answer) {
            (Until::Enter(_), Ok(true)) => break,
            (Until::Enter(remedy), Ok(false)) => {
                bail!(InputError::new("the movement", "has no keyboard to end it", remedy))
            }
            (Until::Seconds(seconds), _) if clock.now().as_secs() >= u64::from(seconds) => break,
            _ => {}
        }
    }
    if !drawn.is_zero() {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
    Ok(())
}
