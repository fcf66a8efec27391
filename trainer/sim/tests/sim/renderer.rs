use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use saccade_sim::{Batch, Images, Moment, OpenGlCamera, OpenGlOptions, Sampling, Task};

use crate::{edited, reach};

/// Anything farther is the background.
const FAR: f32 = 3.0;
const SHAPES: &str = r#"
    <geom type="sphere" pos="0.3 -0.05 0.1" size="0.03"/>
    <geom type="ellipsoid" pos="0.2 0.12 0.1" size="0.02 0.05 0.03" euler="0.4 0.8 0"/>
    <geom type="capsule" pos="0.33 0.1 0.06" size="0.015 0.04" euler="1 0.3 0"/>
    <geom type="cylinder" pos="0.15 -0.15 0.12" size="0.03 0.04" euler="0.7 -0.5 0"/>
    <geom type="capsule" fromto="0.6 0.1 0.3 0.3 0.2 0.1" size="0.01"/>
    <body name="cube""#;

/// How ours differs from MuJoCo's, over 16 poses.
#[derive(Debug)]
struct Comparison {
    /// Intersection over union of the pixels that show something.
    silhouette: f64,
    /// Of the pixels that both cover, the share whose depths are within a millimetre.
    depth: f64,
}

fn compare(task: &Arc<Task>) -> Comparison {
    let (mut batch, mut rng) = (Batch::new(task.clone(), 16, 0), Pcg32::seed_from_u64(0));
    let actions: Vec<f32> = (0..16 * 6).map(|_| rng.random_range(-1.0..1.0)).collect();
    for _ in 0..10 {
        batch.step(&actions);
    }
    batch.set_sampling(Sampling::Single);
    let moments: Vec<Moment> = batch.envs().iter().map(|env| env.moment()).collect();
    let mut images = Images::with_depth();
    batch.render_moments(&moments.iter().map(|moment| (moment, None)).collect::<Vec<_>>(), &mut images);

    let view = &task.contract().cameras[0].view;
    let mut options = OpenGlOptions::new(0, [view.width, view.height]);
    (options.depth, options.slices) = (true, 128);
    let (mut opengl, mut theirs) = (OpenGlCamera::new(task, &options).unwrap(), Vec::new());
    for moment in &moments {
        opengl.draw(moment).unwrap();
        theirs.extend_from_slice(opengl.depth().unwrap());
    }
    let ours = &images.depth.unwrap()[0];
    assert_eq!(ours.len(), theirs.len());
    let count = |test: fn(f32, f32) -> bool| ours.iter().zip(&theirs).filter(|&(&a, &b)| test(a, b)).count() as f64;
    let both = count(|ours, theirs| ours.max(theirs) < FAR);
    assert!(both > 0.05 * ours.len() as f64);
    Comparison {
        silhouette: both / count(|ours, theirs| ours.min(theirs) < FAR),
        depth: count(|ours, theirs| ours < FAR && (ours - theirs).abs() < 1e-3) / both,
    }
}

/// One test, because EGL's display is shared by the threads of a process.
#[test]
fn silhouettes_and_depth_match_mujocos_renderer() {
    let no_table = ("rgba=\"0.7 0.7 0.68 1\"", "group=\"3\"");
    let wrist_view = ("camera = \"front\", width = 64, height = 64", "camera = \"wrist\", width = 75, height = 50");
    for (scene, task) in [
        ("the reach scene", Ok(reach())),
        ("the arm alone", edited(&[no_table])),
        ("every primitive", edited(&[no_table, ("<body name=\"cube\"", SHAPES)])),
        ("a wrist camera", edited(&[wrist_view])),
    ] {
        let comparison = compare(&task.unwrap());
        println!("{scene}: {comparison:?}");
        assert!(comparison.silhouette > 0.995 && comparison.depth > 0.995, "{scene}: {comparison:?}");
    }
}

#[test]
fn the_cube_is_red_in_every_look_and_looks_differ() {
    let batch =
        Batch::new(edited(&[("x = [0.17, 0.27], y = [-0.1, 0.1]", "x = [0.3, 0.3], y = [0.1, 0.1]")]).unwrap(), 1, 0);
    let moment = batch.envs()[0].moment();
    let mut images = Images::default();
    batch.render_moments(&(0..50).map(|look| (&moment, Some(look))).collect::<Vec<_>>(), &mut images);
    let looks: Vec<&[u8]> = images.rgb[0].chunks(64 * 64 * 3).collect();
    for (index, look) in looks.iter().enumerate() {
        let is_red = |pixel: &&[u8]| f32::from(pixel[0]) > 1.5 * f32::from(pixel[1].max(pixel[2]));
        assert!(look.chunks(3).filter(is_red).count() >= 8, "look {index}");
        assert!(!looks[..index].contains(look));
    }
}
