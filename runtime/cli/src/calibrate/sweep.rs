//! Follows the joints while a person turns them.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::bail;
use saccade_calibrate::Travel;
use saccade_control::{Clock, SystemClock};
use saccade_support::{InputError, escape};

use super::arm::Arm;
use crate::console;

const REDRAW: Duration = Duration::from_millis(200);

/// What ends it.
#[derive(Clone, Copy)]
pub(super) enum Until {
    /// The remedy is for when standard input has ended.
    Enter {
        remedy: &'static str,
    },
    Seconds(u32),
}

/// Makes the `request`, and adds to each servo's travel. A terminal is shown those with these indices.
pub(super) fn follow(
    arm: &mut Arm,
    request: &str,
    until: Until,
    travels: &mut [Travel],
    shown: &[usize],
) -> anyhow::Result<()> {
    let read = |arm: &mut Arm, travels: &mut [Travel]| {
        arm.ticks().map(|ticks| travels.iter_mut().zip(ticks).for_each(|(travel, tick)| travel.add(tick.into())))
    };
    read(arm, travels)?;
    let (enter, entered) = mpsc::channel();
    match until {
        Until::Seconds(seconds) => console::note(format_args!("{request}, within {seconds} s.")),
        Until::Enter { .. } => {
            console::prompt(format_args!("{request}. Then press Enter."));
            std::thread::spawn(move || enter.send(console::read_line().is_some()));
        }
    }
    let (clock, mut drawn) = (SystemClock::start(), Duration::ZERO);
    loop {
        let answer = entered.try_recv();
        read(arm, travels)?;
        if io::stderr().is_terminal() && clock.now() > drawn + REDRAW {
            drawn = clock.now();
            let each =
                shown.iter().map(|&at| format!("{} {:.0}°", arm.servos[at].name, travels[at].width().to_degrees()));
            // Wrapping is off meanwhile, as a line that wraps cannot be drawn over.
            let _ =
                write!(io::stderr(), "\r\x1b[K\x1b[?7l{}\x1b[?7h", escape::line(each.collect::<Vec<_>>().join(" ")));
        }
        match (until, answer) {
            (Until::Enter { .. }, Ok(true)) => break,
            (Until::Enter { remedy }, Ok(false)) => {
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
