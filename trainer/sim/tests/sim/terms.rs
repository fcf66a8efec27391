//! Commands, terrain and the other terms, against values worked out here.

use saccade_sim::{Batch, Task, World};

use crate::{Folder, images};

pub(crate) fn batch(task: &str, count: usize) -> Batch {
    Batch::new(Folder::new().task(task).unwrap().into(), count, 0)
}

pub(crate) fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{found:?} is not {expected:?}");
}

#[test]
fn a_command_is_drawn_for_each_episode_and_moves_a_goal_and_a_reward() {
    let task = "extends = 'hopper'
        commands = [{ name = 'pace', range = [1, 3], default = 2 }]
        points = { goal = { offset = [0, 0, 5], x = 'pace' } }
        reward = [{ term = 'follow_speed', command = 'pace', joint = 'x', sharpness = 0.5, weight = 2 }]
        observation.policy = [{ term = 'command', name = 'pace' }]
        observation.privileged = [{ term = 'position', point = 'goal' }, { term = 'velocities', joints = ['x'] }]";
    let mut batch = batch(task, 50);
    let steps = batch.step(&[0.3; 150]).to_vec();
    for (env, step) in batch.envs().iter().zip(steps) {
        let &[pace, x, y, z, speed] = env.policy_state() else { panic!() };
        let reward = 2.0 * (1.0 - (0.5 * (speed - pace).abs()).tanh());
        assert_near(&[x, y, z, step.reward], &[pace, 0.0, 5.0, reward], 1e-5);
    }
    let paces = || batch.envs().iter().map(|env| env.policy_state()[0]);
    assert_near(&[paces().fold(9.0, f32::min), paces().fold(0.0, f32::max)], &[1.1, 2.9], 0.1);
    assert_eq!(batch.task().contract().commands[0].default, 2.0);
}

#[test]
fn directions_and_speeds_are_along_a_points_own_axes() {
    // A weightless ball, turned a quarter to the left, flies along the world's x axis.
    let task = "extends = 'hopper'
        scene_additions = '''<worldbody><body name='ball' gravcomp='1'><freejoint/><geom type='sphere' size='0.1'/>
            <camera name='lens' xyaxes='0 -1 0 0 0 1'/></body></worldbody>'''
        place = [{ body = 'ball', x = [5, 5], y = [0, 0], z = [3, 3], yaw_degrees = [90, 90], velocity = [[2, 2], [0, 0], [0, 0]] }]
        points = { ball = { body = 'ball' }, lens = { camera = 'lens' }, mark = { offset = [5.02, 3, 7] } }
        reward = [{ term = 'facing', from = 'lens', to = 'mark', sharpness = 1, weight = 1 }]
        success = [
            { term = 'aimed', from = 'lens', to = 'mark', degrees = 54 },
            { term = 'inside', point = 'mark', of = 'ball', half_size = [3.1, 0.1, 4.1] },
            { term = 'none', of = [
                { term = 'aimed', from = 'lens', to = 'mark', degrees = 53 },
                { term = 'still', point = 'ball', speed = 1.9 },
                { term = 'tilted', point = 'ball', degrees = 1 },
            ] },
        ]
        observation.privileged = [
            { term = 'velocity', point = 'ball' },
            { term = 'spin', point = 'ball' },
            { term = 'up', point = 'lens' },
            { term = 'bearing', from = 'lens', to = 'mark' },
            { term = 'distance', from = 'ball', to = 'mark' },
        ]";
    let mut batch = batch(task, 1);
    assert_near(&batch.envs()[0].policy_state()[..3], &[0.0, -2.0, 0.0], 1e-5);
    let step = batch.step(&[0.0; 3])[0];
    let expected = [0.0, -2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, -0.4, 0.0, 0.8, 5.0];
    assert_near(batch.envs()[0].policy_state(), &expected, 1e-5);
    assert_near(&[step.reward], &[1.0 - 0.6_f32.acos().tanh()], 1e-5);
    assert_eq!(step.success, Some(true));
}

#[test]
fn the_table_bears_the_weight_of_a_resting_cube() {
    let task = "extends = 'so101-reach'
        success = [{ term = 'touched', geom = 'cube' }, { term = 'none', of = [{ term = 'touched', geom = 'fixed_pad' }] }]
        reward = [{ term = 'action', joint = 'gripper', weight = 2, when = [{ term = 'touched', geom = 'table' }] }]
        dynamics.mass = false
        observation.estimate = [
            { term = 'force', geom = 'cube' },
            { term = 'holds', when = [{ term = 'touched', geom = 'table' }] },
            { term = 'holds', when = [{ term = 'touched', geom = 'moving_pad' }] },
        ]";
    let mut batch = batch(task, 1);
    let last = (0..10).map(|_| batch.step(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.25])[0]).last().unwrap();
    assert_near(batch.envs()[0].estimate(), &[0.02 * 9.81, 1.0, 0.0], 1e-3);
    assert_eq!((last.success, last.reward), (Some(true), 0.5));
}

/// The walker floats along at 4 m/s, above every hurdle.
const FLYING: &str = "extends = 'walker-hurdles'
    start_spread = 0
    more_scene_edits = [{ tag = 'body', with.name = 'torso', set.pos = '0 0 1.8' }, { tag = 'option', set.gravity = '0.8 0 0' }]
    points = { torso = { body = 'torso' } }
    observation.estimate = [
        { term = 'coordinates', joints = ['x'] },
        { term = 'hurdles_ahead', count = 2, range = 100 },
        { term = 'ground', point = 'torso', places = [[0, 0]] },
    ]";

#[test]
fn hurdles_are_where_the_terms_say_and_within_their_ranges() {
    let (mut batch, mut hurdles, mut found_below) = (batch(FLYING, 1), Vec::<[f32; 2]>::new(), 0);
    for _ in 0..1000 {
        batch.step(&[0.0; 6]);
        let &[x, ahead, height, _, _, ground] = batch.envs()[0].estimate() else { panic!() };
        if hurdles.last().is_none_or(|last| x + ahead > last[0] + 0.01) {
            hurdles.push([x + ahead, height]);
        }
        if (ahead.abs() - 0.05).abs() > 1e-3 {
            assert_near(&[ground + 1.8], &[if ahead.abs() < 0.05 { height } else { 0.0 }], 1e-3);
            found_below += usize::from(ahead.abs() < 0.05);
        }
    }
    assert!(hurdles.len() > 8 && found_below > 8, "{hurdles:?}");
    assert!(hurdles.windows(2).all(|pair| (2.0..=5.0).contains(&(pair[1][0] - pair[0][0]))));
    assert!(hurdles.iter().all(|[_, height]| (0.1..=0.35).contains(height)));
    let env = &batch.envs()[0];
    assert_eq!(env.measures(), [hurdles.iter().filter(|[x, _]| x + 1.0 < env.estimate()[0]).count() as f32]);
}

#[test]
fn lowered_terrain_keeps_its_places_and_waits_for_the_next_episode() {
    let [mut whole, mut lowered] = [(); 2].map(|()| batch(FLYING, 1));
    lowered.set_difficulty(saccade_sim::Difficulty { terrain: 0.25, ..saccade_sim::Difficulty::TASKS_OWN });
    assert!(whole.envs() == lowered.envs());
    whole.reset(0);
    lowered.reset(0);
    let &[_, ahead, height, ..] = whole.envs()[0].estimate() else { panic!() };
    assert_near(&lowered.envs()[0].estimate()[1..3], &[ahead, height / 4.0], 1e-6);
}

#[test]
fn a_hurdle_stops_a_walker_that_slides_into_it() {
    let sliding = "extends = 'walker-hurdles'
        terminate = []
        more_scene_edits = [{ tag = 'option', set.gravity = '1 0 -9.81' }, { tag = 'geom', set = { condim = '1' } }]
        observation.estimate = [{ term = 'coordinates', joints = ['x'] }]";
    let [stopped, free] = [sliding.to_owned(), format!("terrain = []\nmeasures.hurdles_cleared = {{ term = 'command_delay' }}\nobservation.privileged = []\n{sliding}")].map(|task| {
        let mut batch = batch(&task, 1);
        (0..600).for_each(|_| assert!(batch.step(&[0.0; 6])[0].reward.is_finite()));
        batch.envs()[0].estimate()[0]
    });
    assert!(stopped < 12.0 && free > 17.0, "{stopped} {free}");
}

#[test]
fn bumps_differ_in_each_episode_and_the_camera_sees_the_ground_that_is_felt() {
    let task = "extends = 'hopper'
        scene_additions = '''<asset><hfield name='field' nrow='20' ncol='30' size='1 1 0.3 0.1'/></asset>
            <worldbody><geom name='field' type='hfield' hfield='field' pos='5 0 0'/>
            <camera name='above' pos='5.2 0.3 1' fovy='1'/></worldbody>'''
        terrain = [{ term = 'bumps', geom = 'field', wavelength = [0.5, 1], height = [0.2, 0.2] }]
        points = { above = { offset = [5.2, 0.3, 1] } }
        [observation]
        kind = 'pixels'
        cameras = [{ camera = 'above', width = 9, height = 9 }]
        estimate = [{ term = 'ground', point = 'above', places = [[0, 0]] }]";
    let batch = batch(task, 30);
    let seen: Vec<f32> = images(&batch).depth.unwrap()[0].chunks(81).map(|depths| 1.0 - depths[40]).collect();
    assert_near(&seen, &batch.envs().iter().map(|env| 1.0 + env.estimate()[0]).collect::<Vec<_>>(), 2e-3);
    let (lowest, highest) = (seen.iter().copied().fold(1.0, f32::min), seen.iter().copied().fold(0.0, f32::max));
    assert!(lowest >= 0.0 && highest <= 0.2 && highest - lowest > 0.06, "{seen:?}");
}

#[test]
fn the_tray_lies_beside_the_cube_and_only_a_cube_that_rests_in_it_succeeds() {
    let mut beside =
        batch("extends = 'so101-place'\nobservation.estimate = [{ term = 'offset', from = 'cube', to = 'tray' }]", 100);
    assert!(beside.step(&[0.0; 600]).iter().all(|step| step.success == Some(false)));
    assert!(beside.envs().iter().all(|env| (0.089..0.151).contains(&env.estimate()[0].hypot(env.estimate()[1]))));

    // Dropped from 4 cm, at these distances from the tray's middle.
    for (aside, expected) in [(0.0, true), (0.02, true), (0.045, false), (0.06, false)] {
        let (cube, tray) = (format!("y = [{0}, {0}]", 0.2 + aside), "y = [0.2, 0.2]");
        let task = format!(
            "extends = 'so101-place'
            place = [{{ body = 'cube', x = [0.3, 0.3], {cube}, z = [0.04, 0.04] }}, {{ body = 'tray', x = [0.3, 0.3], {tray} }}]"
        );
        let task: Task = Folder::new().task(&task).unwrap();
        let mut world = World::new(task.into(), 0.002);
        world.place_objects(0);
        assert_eq!(world.success(), Some(false));
        assert!((0..1000).all(|_| world.step()));
        assert_eq!(world.success(), Some(expected), "{aside}");
    }
}

#[test]
fn a_point_can_follow_a_geom() {
    let task = "extends = 'hopper'
        scene_additions = '''<worldbody><body pos='1 2 3'>
            <geom name='post' type='sphere' size='0.1' pos='0.5 0 0'/></body></worldbody>'''
        points = { top = { geom = 'post', offset = [0, 0, 0.25] } }
        observation.privileged = [{ term = 'position', point = 'top' }]";
    let batch = batch(task, 1);
    assert_near(batch.envs()[0].policy_state(), &[1.5, 2.0, 3.25], 1e-6);
}
