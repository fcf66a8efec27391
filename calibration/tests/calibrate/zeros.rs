use saccade_calibrate::{JointZero, RangeOfMotion};
use saccade_contract::{Joint, Sweep};

#[test]
fn a_centred_servo_reports_its_travel_unbroken_at_every_mounting() {
    // As an SO-101's wrist does, it turns 330°.
    let (half, old_offset) = (1877, -1480);
    for mounting in 0..4096 {
        let reported = |ticks: i32, offset: i16| (mounting + ticks - i32::from(offset)).rem_euclid(4096);
        let mut range = RangeOfMotion::default();
        [300, 1000, half, 0, -1500, -half, -100].iter().for_each(|&ticks| range.add(reported(ticks, old_offset)));
        let Sweep { homing_offset, ticks } = range.centred(old_offset);
        assert_eq!([-half, half].map(|end| reported(end, homing_offset) as u16), ticks, "{mounting}");
        assert!(homing_offset.abs() <= 2047 && ticks[1] - ticks[0] == 2 * half as u16, "{mounting}");

        let [low, high] = [-half, half].map(|end| reported(end, old_offset) as u16);
        assert_eq!(range.ticks(), (20 <= low && low < high && high < 4076).then_some([low, high]), "{mounting}");
    }
}

#[test]
fn a_lopsided_joint_is_measured_from_the_stop_nearer_its_zero_whichever_way_it_turns() {
    let zero = |range: [f64; 2], reversed: bool| {
        let joint = Joint::new("jaw", range.map(f64::to_radians), 1.0, 1.0);
        JointZero::between(&joint, [1000, 2400], reversed).unwrap().zero_tick
    };
    assert_eq!([zero([-10.0, 100.0], false), zero([-10.0, 100.0], true)], [1114, 2286]);
    assert_eq!([zero([-100.0, 10.0], false), zero([-100.0, 10.0], true)], [2286, 1114]);
}
