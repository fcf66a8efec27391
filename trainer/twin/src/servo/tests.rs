//! A servo by itself, against the figures of its documents.

use super::*;

pub(crate) const STILL: ServoInputs = ServoInputs { angle: 0.0, speed: 0.0, load: 0.0, volts: 5.0 };

pub(crate) fn servo(preset: Preset, id: u8, tick: i32) -> Servo {
    let motor = Motor { gain: 1.0 / 32.0, strength: 1.0 };
    Servo::new(preset.table(id, false), Mounting { tick, reversed: false }, motor, 0.0)
}

fn after(servo: &mut Servo, now: ServoInputs, milliseconds: u32) -> ServoOutput {
    (0..milliseconds).map(|_| servo.step(&now, 0.001)).last().unwrap()
}

fn go_to(servo: &mut Servo, tick: u16) {
    servo.write(GOAL_POSITION, &tick.to_le_bytes());
}

#[test]
fn a_turn_counted_by_hand_outlasts_a_new_offset_until_it_is_cleared_or_the_power_is() {
    type Remedy = fn(&mut Servo);
    let remedies: [(Remedy, f64); 3] =
        [(|_| (), -1.0), (|servo| assert!(servo.clear_turns()), 0.0), (Servo::power_up, 0.0)];
    for (remedy, turns) in remedies {
        let (mut servo, swept) =
            (servo(Preset::Stock, 1, 4000), ServoInputs { angle: 200.0 * RADIANS_PER_TICK, ..STILL });
        after(&mut servo, swept, 1);
        assert!(servo.table.word(POSITION).abs_diff(104) <= 1);
        servo.write(LOCK, &[0]);
        servo.write(TORQUE_ENABLE, &[RECENTRE]);
        remedy(&mut servo);
        after(&mut servo, swept, 1);
        assert!(servo.table.word(POSITION).abs_diff(2048) <= 1 && !servo.is_on());
        go_to(&mut servo, 2048);
        let away = after(&mut servo, swept, 2000).goal - swept.angle;
        assert!(servo.is_on() && (away - turns * TAU).abs() < 0.002, "{away}");
    }
}

#[test]
fn a_locked_eeprom_forgets_with_the_power() {
    for (lock, kept) in [(0, 20), (1, 16)] {
        let mut servo = servo(Preset::Stock, 1, 2048);
        servo.write(LOCK, &[lock]);
        servo.write(P_GAIN, &[20]);
        servo.power_up();
        assert_eq!(servo.read(P_GAIN, 1), Some(vec![kept]));
    }
}

#[test]
fn it_speeds_up_as_its_registers_say() {
    for (preset, register, expected) in [
        (Preset::Factory, (ACCELERATION, 0), 7.67),
        (Preset::Factory, (ACCELERATION, 254), 7.67),
        (Preset::Factory, (ACCELERATION_MULTIPLIER, 2), 15.3),
        (Preset::Stock, (ACCELERATION, 0), 39.0),
        (Preset::Stock, (ACCELERATION, 10), 1.53),
        (Preset::Stock, (PHASE, PHASE_FINE_SPEED), 0.0),
    ] {
        let mut servo = servo(preset, 1, 2048);
        servo.write(register.0, &[register.1]);
        go_to(&mut servo, 4000);
        let found = 2.0 * after(&mut servo, STILL, 100).goal / 0.1_f64.powi(2);
        assert!((found - expected).abs() <= 0.02 * expected, "{register:?}: {found}");
    }
    let mut unlimited = servo(Preset::Stock, 1, 2048);
    unlimited.write(ACCELERATION_MULTIPLIER, &[0]);
    go_to(&mut unlimited, 3072);
    assert!((after(&mut unlimited, STILL, 3).goal - TAU / 4.0).abs() < 1e-9);
}

#[test]
fn two_seconds_of_stall_current_cut_it_out_and_the_next_goal_hides_that() {
    for (volts, is_on) in [(5.0, true), (7.4, false)] {
        let (mut servo, stalled) = (servo(Preset::Factory, 1, 2048), ServoInputs { load: volts / 5.0, volts, ..STILL });
        go_to(&mut servo, 3000);
        after(&mut servo, stalled, 2010);
        assert_eq!((servo.is_on(), servo.fault_bits() & FAULT_OVERCURRENT == 0), (is_on, is_on));
        assert_eq!(servo.fault_bits() & FAULT_OVERLOAD != 0, is_on);
        go_to(&mut servo, 3000);
        after(&mut servo, STILL, 1);
        assert_eq!((servo.is_on(), servo.fault_bits()), (true, 0));
    }
}

#[test]
fn speed_comes_in_steps_of_fifty_ticks_and_position_has_a_tick_of_noise() {
    let mut servo = servo(Preset::Stock, 1, 2048);
    let mut positions = std::collections::BTreeSet::new();
    for _ in 0..100 {
        after(&mut servo, ServoInputs { speed: -130.0 * RADIANS_PER_TICK, ..STILL }, 1);
        positions.insert(servo.table.word(POSITION));
    }
    assert_eq!((servo.table.signed(SPEED, 15), Vec::from_iter(positions)), (-150, vec![2047, 2048, 2049]));
}
