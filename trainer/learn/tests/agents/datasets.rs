use std::path::Path;

use npyz::WriterBuilder;
use npyz::npz::NpzWriter;
use saccade_learn::{Actions, Agent, Outcome};
use saccade_support::InputError;

use crate::own_environments::Doors;
use crate::{agent, checkpoint, refusal, small_settings};

/// It pays nothing, so whatever a policy comes to prefer was in the dataset.
fn barren() -> Doors {
    Doors { actions: Actions::Continuous(vec![[0.0, 10.0]]), ending: Outcome::Terminated, reward_scale: 0.0 }
}

fn write_npz(path: &Path, arrays: &[(&str, Vec<f32>)]) {
    let mut archive = NpzWriter::create(path).unwrap();
    for (name, values) in arrays {
        let builder = archive.array(name, Default::default()).unwrap().default_dtype();
        let mut array = builder.shape(&[values.len() as u64]).begin_nd().unwrap();
        array.extend(values.iter().copied()).and_then(|()| array.finish()).unwrap();
    }
}

/// Single steps from the state −1, which the environment never shows. They pay most for the action `best`.
fn arrays(best: f32) -> Vec<(&'static str, Vec<f32>)> {
    let actions: Vec<f32> = (0..=100).map(|step| step as f32 / 10.0).collect();
    let rewards = actions.iter().map(|action| -(action - best).abs() / 2.0).collect();
    vec![("observations", vec![-1.0; 101]), ("actions", actions), ("rewards", rewards), ("terminals", vec![1.0; 101])]
}

fn rlpd(dataset: &Path) -> Result<Agent, InputError> {
    let line = "rlpd n_critics=3 net_arch=[16,16] batch_size=64 learning_rate=0.01 ent_coef=0.01 train_freq=2";
    Agent::with_environment(barren, small_settings(&format!("{line} dataset={}", dataset.display()))?, 0)
}

#[test]
fn rlpd_learns_from_its_dataset_even_after_the_file_is_gone() {
    let folder = tempfile::tempdir().unwrap();
    let dataset = folder.path().join("steps.npz");
    for best in [2.0, 7.0] {
        write_npz(&dataset, &arrays(best));
        let saved = checkpoint(&rlpd(&dataset).unwrap());
        std::fs::remove_file(&dataset).unwrap();
        let mut agent = Agent::load_with(saved.path(), barren).unwrap();
        agent.learn(600).unwrap();
        let chosen = agent.predict(&[-1.0]).unwrap()[0];
        assert!((chosen - best).abs() < 1.0, "{chosen} for {best}");
    }
}

#[test]
fn a_faulty_dataset_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("steps.npz");
    for (name, values, cause) in [
        ("reward", vec![0.0; 101], "has no array `rewards`"),
        ("rewards", vec![0.0; 100], "`rewards` is 100 by 1, and should be 101 by 1"),
        ("rewards", vec![f32::NAN; 101], "`rewards` is not all finite"),
    ] {
        let mut arrays = arrays(0.0);
        arrays[2] = (name, values);
        write_npz(&path, &arrays);
        let message = refusal(rlpd(&path));
        assert!(message.contains("steps.npz") && message.contains(cause), "{message}");
    }
    std::fs::write(&path, "observations").unwrap();
    assert!(refusal(rlpd(&path)).contains("steps.npz"));
    for (file, cause, remedy) in [
        ("../../runtime/record/fixtures/format-1.rrd", "holds outcomes", "sparse_reward"),
        ("fixtures/agent-1.safetensors", "holds other tensors", "eval --save"),
    ] {
        let message = refusal(rlpd(file.as_ref()));
        assert!(message.contains(cause) && message.contains(remedy), "{message}");
        assert!(!message.contains("damaged"), "{message}");
    }
    let of_another_task = refusal(agent("Pendulum-v1", "rlpd dataset=fixtures/trajectories-1.safetensors"));
    assert!(of_another_task.contains("are not those of `Pendulum-v1`"), "{of_another_task}");
}
