//! A servo's own timers against too much current and a stall.

use saccade_firmware::feetech::register::TORQUE_ENABLE;

use super::table::*;

const AMPS_PER_UNIT: f64 = 0.0065;
const SECONDS_PER_UNIT: f64 = 0.01;
/// A joint that turns this many ticks is not stalled.
const STALL_TICKS: f64 = 50.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Protection {
    pub(super) overcurrent: bool,
    pub(super) overloaded: bool,
    current_seconds: f64,
    /// Where the heavy load began, and how long it has lasted.
    stall: Option<(f64, f64)>,
}

impl Protection {
    /// The torque goes off. The next goal switches it on again, and that clears the fault bit.
    pub(super) fn cut_out(&mut self, table: &mut Table) {
        (self.overcurrent, self.current_seconds) = (true, 0.0);
        table.set_byte(TORQUE_ENABLE, 0);
    }

    pub(super) fn watch(&mut self, table: &mut Table, ticks: f64, duty: f64, amps: f64, seconds: f64) {
        let setting = |address: u8| f64::from(table.byte(address));
        let (is_on, percent) = (table.byte(TORQUE_ENABLE) != 0, duty.abs() * 100.0);
        let heavy = (percent > setting(OVERLOAD_TORQUE)).then(|| self.stall.unwrap_or((ticks, 0.0)));
        self.stall =
            heavy.filter(|(from, _)| (ticks - from).abs() <= STALL_TICKS).map(|(at, so_far)| (at, so_far + seconds));
        self.overloaded |= self.stall.is_some_and(|(_, so_far)| so_far > setting(OVERLOAD_TIME) * SECONDS_PER_UNIT);
        // It has let go once it needs clearly less than the torque that it is left with.
        self.overloaded &= is_on && percent >= setting(HOLDING_TORQUE) - 1.0;

        let (current, longest) = (amps.abs() / AMPS_PER_UNIT, setting(OVERCURRENT_TIME) * SECONDS_PER_UNIT);
        table.set_word(CURRENT, current.round() as u16);
        if current < table.word(PROTECTION_CURRENT).into() {
            self.current_seconds = 0.0;
            self.overcurrent &= !is_on;
        } else if self.current_seconds > longest {
            self.cut_out(table);
        } else {
            self.current_seconds += seconds;
        }
    }
}
