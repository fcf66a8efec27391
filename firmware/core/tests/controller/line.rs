//! The servo bus over a slow, echoing or lossy line.

use saccade_firmware::RamStorage;
use saccade_firmware::feetech::MAX_PACKET_BYTES;
use saccade_protocol::*;

use crate::bench::*;

/// Swings the first joint for `seconds`. No servo may go anywhere that it was not sent.
fn swing(bench: &mut Bench, seconds: u32) {
    let [_, second, third] = [0, 1, 2].map(|joint| bench.telemetry.as_ref().unwrap().joints[joint].target);
    for step in 0..seconds * 200 {
        let goal = if step / 100 % 2 == 0 { 300_000 } else { -300_000 };
        bench.stream(&[goal, second, third], 5);
        let ticks = bench.ticks();
        assert!(ticks[0].abs_diff(2048) <= 196 && ticks[1..] == START_TICKS[1..], "{ticks:?} at {:?}", bench.now);
    }
    assert_eq!(bench.state(), (State::Active, Cause::Armed, None));
}

#[test]
fn latency_and_echo_lose_nothing() {
    // A line that is always slow keeps a few requests in flight, and those are counted once.
    for (latency_us, spike_us, counted) in [(0, 0, 0), (4_000, 21_000, 0), (16_000, 0, 2), (25_000, 0, 3)] {
        for echo in [false, true] {
            let mut bench = Bench::new();
            (bench.bus.latency_us, bench.bus.spike_us, bench.bus.echo) = (latency_us, spike_us, echo);
            let mut bench = bench.armed();
            swing(&mut bench, 5);
            assert!(bench.losses().iter().all(|&lost| lost <= counted), "{latency_us} µs: {:?}", bench.losses());
        }
    }
}

#[test]
fn one_percent_of_damaged_packets_is_counted_and_ridden_out() {
    let mut bench = Bench::new();
    (bench.bus.latency_us, bench.bus.spike_us, bench.bus.echo) = (4_000, 21_000, true);
    bench.bus.damage_percent = 1;
    let mut bench = bench.armed();
    swing(&mut bench, 120);
    // About 18,000 rounds, each of which loses the request or the reply twice in a hundred times.
    assert!(bench.losses().iter().all(|lost| (200..500).contains(lost)), "{:?}", bench.losses());
}

#[test]
fn losses_are_counted_against_the_servo_that_had_them() {
    let mut bench = Bench::new().armed();
    for _ in 0..4 {
        bench.bus.servos[0].mute = true;
        bench.stay(5);
        bench.bus.servos[0].mute = false;
        bench.stay(200);
    }
    assert_eq!((bench.state().0, bench.losses()), (State::Active, vec![4, 0, 0]));
}

#[test]
fn nothing_is_sent_into_a_busy_line_unless_it_never_falls_quiet() {
    // Before a round's writes, and before the next round's read.
    for (since_read_ms, expected_ms) in [(0, 32), (2, 28)] {
        let mut bench = Bench::new().armed();
        bench.bus.reads.clear();
        assert!((0..10).any(|_| {
            bench.stay(1);
            !bench.bus.reads.is_empty()
        }));
        bench.stay(since_read_ms);
        let waited_ms = (1..100).find(|_| {
            bench.now.0 += 1_000;
            bench.controller.receive_from_bus(bench.now, &[0x55]);
            bench.controller.tick(bench.now, true);
            bench.controller.next_bus_packet(bench.now, &mut [0; MAX_PACKET_BYTES]).is_some()
        });
        assert_eq!(waited_ms, Some(expected_ms));
    }
}

#[test]
fn writes_wait_until_a_slow_bus_has_had_time_to_carry_the_replies() {
    let mut provision = arm();
    provision.bus_baud = 250_000;
    let mut bench = Bench::with_storage(RamStorage::holding(&provision)).armed();
    bench.bus.reads.clear();
    bench.bus.writes.clear();
    assert!((0..10).any(|_| {
        bench.stay(1);
        !bench.bus.reads.is_empty()
    }));
    // A request of 11 bytes and three replies of 31 take 4.2 ms, though this bus delivers them at once.
    bench.stop_button = true;
    bench.wait(4);
    assert_eq!(bench.torques_on(), [true; 3]);
    bench.wait(1);
    assert_eq!(bench.torques_on(), [false; 3]);
}
