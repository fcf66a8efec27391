use saccade_calibrate::{Movement, RangeOfMotion, builtin_robot};

#[test]
fn only_a_long_movement_that_is_held_shows_a_direction() {
    let rose = |path: &[i32]| {
        let mut range = RangeOfMotion::default();
        path.iter().for_each(|&tick| range.add(tick));
        range.rose()
    };
    assert_eq!([rose(&[1000, 1400]), rose(&[1000, 600, 620]), rose(&[3900, 4095, 200])], [true, false, true].map(Some));
    // Noise, a joint that fell back, and one that was backed off its stop and turned only part of the way again.
    assert_eq!([rose(&[1000, 1001, 999]), rose(&[1000, 1800, 1010]), rose(&[3000, 2000, 2500])], [None; 3]);
}

#[test]
fn a_direction_other_than_the_files_needs_two_movements_that_agree() {
    let both = Movement::both(&builtin_robot(), "gripper").unwrap();
    let measure = |seen: &[Option<bool>]| {
        let mut seen = seen.iter();
        let reversed = Movement::measure(&both, false, |_| seen.next().copied().ok_or("asked too often"));
        (reversed.unwrap(), seen.count())
    };
    let (up, down) = (Some(true), Some(false));
    assert_eq!([measure(&[up]), measure(&[None, down])], [(Some(false), 0); 2]);
    assert_eq!(measure(&[down, up]), (Some(true), 0));
    // One wrong movement is outvoted.
    assert_eq!(measure(&[down, down, up]), (Some(false), 0));
    assert_eq!(measure(&[None; 6]), (None, 0));
}

/// The robot looks along x, with y to its left and z up.
#[test]
fn the_so101s_words_say_what_its_model_does() {
    let robot = builtin_robot();
    let at = |angles: &[f64], body: usize, point: [f64; 3]| robot.body_poses(angles)[body].apply(point);
    let (fingers, finger_tip) = (|angles: &[f64]| at(angles, 5, [0.0, 0.0, -0.1]), [0.0, -0.08, 0.019]);
    let camera = robot.cameras.iter().find(|camera| camera.name == "wrist").unwrap().pose.position;
    let progress = |words: &str, angles: &[f64]| match words {
        _ if words.contains("clockwise as seen from above") => -fingers(angles)[1],
        _ if words.contains("upper arm forwards") => at(angles, 3, [0.0; 3])[0],
        _ if words.contains("raising the forearm") => at(angles, 4, [0.0; 3])[2],
        _ if words.contains("tilt the gripper up") => fingers(angles)[2],
        // Someone whom the fingers point at has y to their right, and clockwise is from above to there.
        _ if words.contains("twist the gripper clockwise") => {
            let ([_, y, z], [_, axis_y, axis_z]) = (at(angles, 5, camera), fingers(angles));
            (y - axis_y).atan2(z - axis_z)
        }
        "Open the jaws" => {
            let (moving, fixed) = (at(angles, 6, finger_tip), at(angles, 5, [-0.013, 0.0, -0.1]));
            moving.iter().zip(fixed).map(|(one, other)| (one - other).powi(2)).sum()
        }
        _ => panic!("{words}"),
    };
    for (index, joint) in robot.joints.iter().enumerate() {
        let ([first, second], mut turned) = (Movement::both(&robot, &joint.name).unwrap(), [0.0; 6]);
        turned[index] = if first.rises { 0.3 } else { -0.3 };
        assert!(progress(&first.words, &turned) > progress(&first.words, &[0.0; 6]), "{first:?}");
        assert!(first.rises != second.rises && !first.words.contains("anticlockwise"), "{second:?}");
    }
}

#[test]
fn another_robots_words_come_from_its_axes() {
    let mut robot = builtin_robot();
    robot.model = "mine".to_owned();
    let rising = |joint: &str| Movement::both(&robot, joint).unwrap().into_iter().find(|it| it.rises).unwrap().words;
    assert!(rising("shoulder_pan").ends_with("it clockwise as seen from above"));
    assert!(rising("shoulder_lift").ends_with("it anticlockwise as seen from the robot's own left"));
    assert_eq!(Movement::both(&robot, "tail"), None);
}
