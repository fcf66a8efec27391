use std::sync::{Arc, Mutex};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_contract::Pose;
use saccade_sim::{
    Batch, Card, CardFrame, Images, ObservationConfig, ObservationKind, OpenGlCamera, OpenGlOptions, Sampling,
    SceneState, Task,
};

use crate::{Folder, edited, images, project, public_data, reach};

/// Anything farther is the background.
const FAR: f32 = 3.0;
const SHAPES: &str = r#"
    <geom type="sphere" pos="0.3 -0.05 0.1" size="0.03"/>
    <geom type="ellipsoid" pos="0.2 0.12 0.1" size="0.02 0.05 0.03" euler="0.4 0.8 0"/>
    <geom type="capsule" pos="0.33 0.1 0.06" size="0.015 0.04" euler="1 0.3 0"/>
    <geom type="cylinder" pos="0.15 -0.15 0.12" size="0.03 0.04" euler="0.7 -0.5 0"/>
    <geom type="capsule" fromto="0.6 0.1 0.3 0.3 0.2 0.1" size="0.01"/>
    <body name="cube""#;

/// EGL's display is shared by the threads of a process.
static DISPLAY: Mutex<()> = Mutex::new(());

const MESHES: &str = r#"
    <asset>
      <mesh name="gem" vertex="0 0 0.1  0.08 0 0  0 0.05 0  -0.04 0.01 0.02  0 -0.06 0  0.01 0 -0.07"/>
      <hfield name="hills" nrow="4" ncol="5" size="0.12 0.1 0.08 0.02"
              elevation="0 3 1 0 2  5 0 4 1 0  1 2 0 5 3  0 4 2 1 0"/>
    </asset>
    <worldbody>
      <geom type="mesh" mesh="gem" pos="0.2 0.14 0.12" euler="0.4 0.8 0" contype="0" conaffinity="0"/>
      <geom type="mesh" mesh="gem" pos="0.5 0.27 0.24" contype="0" conaffinity="0"/>
      <geom type="hfield" hfield="hills" pos="0.25 -0.1 0.03" euler="0.2 0 0.5" contype="0" conaffinity="0"/>"#;

/// How ours differs from MuJoCo's, over 16 poses.
#[derive(Debug)]
struct Comparison {
    /// Intersection over union of the pixels that show something.
    silhouette: f64,
    /// Of the pixels that both cover, the fraction whose depths are within the tolerance.
    depth: f64,
}

/// `reference` is the scene that MuJoCo draws.
fn compare(task: &Arc<Task>, reference: &Task, tolerance: f32) -> Comparison {
    let _display = DISPLAY.lock();
    let (mut batch, mut rng) = (Batch::new(task.clone(), 16, 0), Pcg32::seed_from_u64(0));
    let actions: Vec<f32> = (0..16 * 6).map(|_| rng.random_range(-1.0..1.0)).collect();
    for _ in 0..10 {
        batch.step(&actions);
    }
    batch.set_sampling(Sampling::Single);
    let states: Vec<SceneState> = batch.envs().iter().map(|env| env.scene_state()).collect();
    let mut images = Images::default();
    images.depth = Some(Vec::new());
    batch.render_states(&states.iter().map(|state| (state, None)).collect::<Vec<_>>(), &mut images);

    let view = &task.contract().cameras[0].view;
    let mut options = OpenGlOptions::new(0, [view.width, view.height]);
    (options.depth, options.slices) = (true, 128);
    let (mut opengl, mut theirs) = (OpenGlCamera::new(reference, &options).unwrap(), Vec::new());
    for state in &states {
        opengl.draw(state).unwrap();
        theirs.extend_from_slice(opengl.depth().unwrap());
    }
    let ours = &images.depth.unwrap()[0];
    assert_eq!(ours.len(), theirs.len());
    let count =
        |test: &dyn Fn(f32, f32) -> bool| ours.iter().zip(&theirs).filter(|&(&a, &b)| test(a, b)).count() as f64;
    let both = count(&|ours, theirs| ours.max(theirs) < FAR);
    assert!(both > 0.05 * ours.len() as f64);
    Comparison {
        silhouette: both / count(&|ours, theirs| ours.min(theirs) < FAR),
        depth: count(&|ours, theirs| ours < FAR && (ours - theirs).abs() < tolerance) / both,
    }
}

#[test]
fn silhouettes_and_depth_match_mujocos_renderer() {
    let no_table = ("rgba=\"0.7 0.7 0.68 1\"", "group=\"3\"");
    let wrist_view = ("camera = \"front\", width = 64, height = 64", "camera = \"wrist\", width = 75, height = 50");
    for (scene, task) in [
        ("the reach scene", Ok(reach())),
        ("the arm alone", edited(&[no_table])),
        ("every primitive", edited(&[no_table, ("<body name=\"cube\"", SHAPES)])),
        ("meshes and a height field", edited(&[no_table, ("<worldbody>\n    <light", &format!("{MESHES}<light"))])),
        ("a wrist camera", edited(&[wrist_view])),
    ] {
        let task = task.unwrap();
        let comparison = compare(&task, &task, 1e-3);
        println!("{scene}: {comparison:?}");
        assert!(comparison.silhouette > 0.995 && comparison.depth > 0.995, "{scene}: {comparison:?}");
    }
}

#[test]
#[ignore = "needs SACCADE_PUBLIC_DATA"]
fn public_data_the_makers_meshes_match_mujocos_renderer_whole_and_simplified() {
    let folder = Folder::new();
    let (example, scene) = (project("examples/menagerie-so101/reach.toml"), public_data("so101/so101.xml"));
    let [whole, simplified] = ["mesh_tolerance = 0", ""].map(|tolerance| {
        let no_table = "more_scene_edits = [{ tag = 'geom', with.name = 'table', set.group = '3' }]";
        Arc::new(folder.task(&format!("extends = {example:?}\nscene = {scene:?}\n{no_table}\n{tolerance}")).unwrap())
    });
    let (exact, close) = (compare(&whole, &whole, 1e-3), compare(&simplified, &whole, 3e-3));
    println!("{} triangles: {exact:?}\n{} triangles: {close:?}", whole.triangles(), simplified.triangles());
    assert!(exact.silhouette > 0.995 && exact.depth > 0.995, "{exact:?}");
    assert!(close.silhouette > 0.97 && close.depth > 0.9, "{close:?}");
}

#[test]
fn textures_lie_as_in_mujocos_renderer() {
    let (folder, _display) = (Folder::new(), DISPLAY.lock());
    // No two blocks have the same colour, so any flip or shift shows.
    let blocks = |x: u32, y: u32| {
        image::Rgb([30 + x / 32 * 70, 30 + y / 32 % 4 * 70, 30 + y / 128 * 40].map(|value| value as u8))
    };
    for (name, height) in [("square.png", 128), ("six.png", 768)] {
        image::RgbImage::from_fn(128, height, blocks).save(folder.0.path().join(name)).unwrap();
    }
    let wedge = "v -1 0 -1\nv 1 0 -1\nv 0 0 1\nv 0 -1 0\nvt 0 0\nvt 1 0.1\nvt 0.4 1\nvt 0.6 0.3\n\
                 f 1/1 2/2 4/4\nf 2/2 3/3 4/4\nf 3/3 1/1 4/4\nf 1/1 3/3 2/2\n";
    folder.write("wedge.obj", wedge);
    let flat = "type='2d' file='square.png'";
    let cube = "type='cube' file='six.png' gridsize='6 1' gridlayout='RLUDFB'";
    let mut mismatched = Vec::new();
    for (geom, texture, material) in [
        ("type='plane' size='1.5 1 1' zaxis='0 -1 0.3'", flat, "texrepeat='1 2'"),
        ("type='plane' size='0 0 1' zaxis='0 -1 0.3'", flat, "texuniform='true' texrepeat='0.7 1'"),
        ("type='box' size='0.9 0.6 0.4' euler='50 0 40'", flat, "texuniform='true'"),
        ("type='cylinder' size='0.7 0.5' euler='50 20 0'", flat, "texrepeat='2 1'"),
        ("type='sphere' size='0.9' euler='50 20 0'", flat, ""),
        ("type='box' size='0.7 0.5 0.4' euler='30 20 40'", cube, ""),
        ("type='ellipsoid' size='0.9 0.6 0.7' euler='190 20 140'", cube, "texuniform='true'"),
        ("type='mesh' mesh='wedge'", flat, ""),
        ("type='hfield' hfield='hills' euler='80 0 0'", flat, ""),
        ("type='sphere' size='0.01'", &cube.replace("cube", "skybox"), ""),
    ] {
        // White light from all around, so that a pixel is its texel.
        let task = folder.task(&format!(
            "extends = 'hopper'
            looks = [{{ term = 'light', tilt_degrees = [0, 0], ambient = [1, 1], diffuse = [0, 0], headlight = [0, 0] }}]
            observation = {{ kind = 'pixels', cameras = [{{ camera = 'lens', width = 96, height = 96 }}] }}
            scene_edits = [{{ tag = 'geom', set.group = '3' }}, {{ tag = 'geom', with.material = 'it', set.group = '0' }}]
            scene_additions = '''<visual><headlight ambient='1 1 1' diffuse='0 0 0' specular='0 0 0'/></visual>
            <asset><texture name='it' {texture}/><material name='it' {} {material}/><mesh file='wedge.obj'/>
            <hfield name='hills' nrow='2' ncol='2' size='1 0.8 0.1 0.01' elevation='0 1 0.5 0'/></asset>
            <worldbody><geom {geom} pos='9 0 2' material='it'/>
            <camera name='lens' pos='9.1 -2.5 2.2' xyaxes='1 0.1 0 0 0 1' fovy='60'/></worldbody>''' ",
            if texture.contains("skybox") { "" } else { "texture='it'" },
        ));
        let (mut batch, mut images) = (Batch::new(task.unwrap().into(), 1, 0), Images::default());
        batch.set_sampling(Sampling::Single);
        batch.render(&[0], &mut images);
        let mut options = OpenGlOptions::new(0, [96, 96]);
        options.slices = 128;
        let mut opengl = OpenGlCamera::new(batch.task(), &options).unwrap();
        let theirs = opengl.draw(&batch.envs()[0].scene_state()).unwrap();
        let shown: Vec<_> =
            images.rgb[0].chunks(3).zip(theirs.chunks(3)).filter(|(_, theirs)| *theirs != [0; 3]).collect();
        let alike =
            shown.iter().filter(|(ours, theirs)| ours.iter().zip(*theirs).all(|(a, b)| a.abs_diff(*b) < 35)).count();
        if shown.len() < 1000 || (alike as f64) < 0.9 * shown.len() as f64 {
            mismatched.push(format!("{geom}: {alike} of {}", shown.len()));
        }
    }
    assert!(mismatched.is_empty(), "{mismatched:#?}");
}

#[test]
fn a_scene_that_mujoco_is_told_to_simplify_takes_a_surface_and_a_card() {
    let (folder, _display) = (Folder::new(), DISPLAY.lock());
    let mut options = OpenGlOptions::new(0, [32, 32]);
    (options.depth, options.surface) = (true, Some(saccade_sim::Surface { rgb: vec![200; 3 * 4 * 4], metres: 0.5 }));
    options.cards = vec![Card { grey: vec![255; 4], pixels: [2, 2], size: [1.0, 1.0] }];
    for (setting, shows_card) in [("fusestatic", true), ("discardvisual", false)] {
        let addition = format!("scene_additions = '<compiler {setting}=\"true\"/>'");
        let task = format!("extends = 'hopper'\nobservation.kind = 'pixels'\n{addition}");
        let batch = Batch::new(folder.task(&task).unwrap().into(), 1, 0);
        let (mut opengl, state) = (OpenGlCamera::new(batch.task(), &options).unwrap(), batch.envs()[0].scene_state());
        // Half-way from the hopper to its camera, which is 2 m away.
        let upright = Pose::IDENTITY.displaced([0.0, -1.0, 1.0], [-std::f64::consts::FRAC_PI_2, 0.0, 0.0]);
        opengl.place_cards(&[(CardFrame::World, upright)]);
        opengl.draw(&state).unwrap();
        let ahead = opengl.depth().unwrap()[16 * 32 + 16];
        assert_eq!((ahead - 1.0).abs() < 0.01, shows_card, "{setting}: {ahead}");
    }
}

#[test]
fn antialiased_frames_are_closer_to_a_shrunk_frame_than_supersampled_ones() {
    const ENVS: usize = 16;
    let lift = crate::Folder::new().task("extends = 'so101-lift-plain'\nlooks.noise = false").unwrap();
    let hopper = Task::load("hopper").unwrap();
    for (task, camera, side) in
        [(&lift, "wrist", 64), (&lift, "wrist", 32), (&lift, "front", 64), (&hopper, "side", 32)]
    {
        let frames = |side: usize, sampling: Sampling| {
            let mut config = ObservationConfig::default();
            (config.kind, config.cameras) = (Some(ObservationKind::Pixels), Some(vec![camera.to_owned()]));
            (config.size, config.frames) = (Some(side as u32), Some(1));
            let (mut batch, mut rng) =
                (Batch::new(task.with_observation(&config).unwrap().into(), ENVS, 0), Pcg32::seed_from_u64(0));
            let actions: Vec<f32> =
                (0..ENVS * task.contract().action_len()).map(|_| rng.random_range(-0.5..0.5)).collect();
            for _ in 0..10 {
                batch.step(&actions);
            }
            batch.set_sampling(sampling);
            images(&batch).rgb.remove(0)
        };
        // Each pixel is the mean of 64 samples.
        let mut shrunk = vec![0.0; ENVS * side * side * 3];
        for (index, value) in frames(4 * side, Sampling::Supersampled).into_iter().enumerate() {
            let (row, column) = (index / 3 / (4 * side), index / 3 % (4 * side));
            shrunk[(row / 4 * side + column / 4) * 3 + index % 3] += f64::from(value) / 16.0;
        }
        let [analytic, supersampled] = [Sampling::Antialiased, Sampling::Supersampled].map(|sampling| {
            let errors = frames(side, sampling).into_iter().zip(&shrunk).map(|(value, mean)| f64::from(value) - mean);
            (errors.map(|error| error * error).sum::<f64>() / shrunk.len() as f64).sqrt()
        });
        println!("{camera} at {side}: {analytic:.2} levels against {supersampled:.2}");
        assert!(analytic < supersampled, "{camera} at {side}: {analytic} against {supersampled}");
    }
}

#[test]
fn the_cube_is_red_in_every_look_and_looks_differ() {
    let batch =
        Batch::new(edited(&[("x = [0.17, 0.27], y = [-0.1, 0.1]", "x = [0.3, 0.3], y = [0.1, 0.1]")]).unwrap(), 1, 0);
    let state = batch.envs()[0].scene_state();
    let mut images = Images::default();
    batch.render_states(&(0..50).map(|look| (&state, Some(look))).collect::<Vec<_>>(), &mut images);
    let looks: Vec<&[u8]> = images.rgb[0].chunks(64 * 64 * 3).collect();
    for (index, look) in looks.iter().enumerate() {
        let is_red = |pixel: &&[u8]| f32::from(pixel[0]) > 1.5 * f32::from(pixel[1].max(pixel[2]));
        assert!(look.chunks(3).filter(is_red).count() >= 8, "look {index}");
        assert!(!looks[..index].contains(look));
    }
}
