//! A policy's model card: the `README.md` that the Hub shows, with the metadata that it indexes.

use saccade_contract::PolicyFile;
use serde_json::json;

use super::client::RepoId;
use crate::escape::printable;
use crate::eval::Scores;
use crate::provenance::Provenance;

pub(super) fn card(repo: &RepoId, file: &PolicyFile, scores: &Scores, license: Option<&str>) -> String {
    let (contract, provenance) = (file.contract(), Provenance::of(file));
    let Scores { task, episodes, mean_return, std_return, success_rate, .. } = scores;
    let names = |names: Vec<&str>| if names.is_empty() { "none".to_owned() } else { markdown(&names.join(", ")) };
    let mut facts = vec![
        ("Return", format!("{mean_return:.1} ± {std_return:.1} over {episodes} simulated episodes")),
        ("Robot", contract.robot.as_deref().map_or_else(|| "none: it exists only in simulation".to_owned(), markdown)),
        ("Joints", names(contract.joints.iter().map(|joint| joint.name.as_str()).collect())),
        ("Cameras", names(contract.cameras.iter().map(|camera| camera.name.as_str()).collect())),
        ("Control rate", format!("{:.0} Hz", contract.control_period.recip())),
    ];
    facts.splice(..0, success_rate.map(|rate| ("Success", format!("{:.0}%", rate * 100.0))));
    if let Some(Provenance { algorithm, version, seed, env_steps, seconds, .. }) = &provenance {
        let (algorithm, version) = (markdown(algorithm), markdown(version));
        let run = format!("{algorithm}, seed {seed}: {env_steps} steps in {seconds:.0} s, by saccade {version}");
        facts.push(("Training", run));
    }
    let facts: String = facts.into_iter().map(|(name, fact)| format!("| {name} | {fact} |\n")).collect();
    let name = &repo.name;
    let mut card = format!(
        "---\n{}---\n\n# A policy for {}\n\nOne ONNX file, which also holds its task and what it expects of a robot. \
         **These scores are from simulation.**\n\n| | |\n|---|---|\n{facts}\n\
         ```sh\nsaccade-lab hub pull {repo}\nsaccade-lab eval {name}.onnx\nsaccade inspect {name}.onnx\n```\n",
        metadata(scores, provenance.as_ref(), license),
        markdown(task),
    );
    if let Some(provenance) = provenance {
        // Indented and not fenced, so that no text in them can end the block.
        let settings: String =
            format!("{:#}", provenance.settings).lines().map(|line| format!("    {line}\n")).collect();
        card += &format!("\n## Settings\n\n{settings}");
    }
    card
}

/// YAML, with each value written as JSON so that any name stays one string.
fn metadata(scores: &Scores, provenance: Option<&Provenance>, license: Option<&str>) -> String {
    let task = printable(&scores.task);
    let algorithm = printable(provenance.map_or("policy", |provenance| &provenance.algorithm));
    let reward = format!("{:.2} +/- {:.2}", scores.mean_return, scores.std_return);
    let result = json!({
        "task": { "type": "reinforcement-learning", "name": "reinforcement-learning" },
        "dataset": { "type": task, "name": task },
        "metrics": [{ "type": "mean_reward", "name": "mean_reward", "value": reward, "verified": false }],
    });
    let entries = [
        ("library_name", json!("saccade")),
        ("pipeline_tag", json!("reinforcement-learning")),
        ("tags", json!(["reinforcement-learning", "robotics", "onnx", task, algorithm])),
        ("model-index", json!([{ "name": algorithm, "results": [result] }])),
    ];
    let license = license.map(|license| ("license", json!(license)));
    entries.into_iter().chain(license).map(|(key, value)| format!("{key}: {value}\n")).collect()
}

/// Escapes Markdown.
fn markdown(words: &str) -> String {
    let escaped = |letter: char| {
        let is_plain = !letter.is_ascii_punctuation() || ",-".contains(letter);
        if is_plain { letter.to_string() } else { format!("\\{letter}") }
    };
    printable(words).chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::markdown;

    #[test]
    fn a_name_makes_no_link_tag_or_cell() {
        assert_eq!(markdown("[a](b)|<i>\n`é`"), r"\[a\]\(b\)\|\<i\> \`é\`");
    }
}
