//! `saccade infer`.

mod columns;

use std::path::{Path, PathBuf};
use std::time::Duration;

use saccade_camera::{Decoder, Frame};
use saccade_contract::{Contract, PolicyCamera, PolicyFile, PolicyState};
use saccade_infer::Policy;
use saccade_support::document::suggest;
use saccade_support::{InputError, console, files};
use serde_json::Value;

use self::columns::Heading;

const MAX_IMAGE_BYTES: u64 = 8 << 20;

type Object = serde_json::Map<String, Value>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy
    #[arg(value_name = "POLICY.onnx")]
    policy: PathBuf,
    /// CSV or JSON: each row is the network's whole input, or an object of values by term (see docs/wrapping.md)
    #[arg(value_name = "OBSERVATIONS")]
    observations: PathBuf,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let file = PolicyFile::load(&args.policy)?;
    let (contract, mut policy) = (file.contract(), Policy::new(&file)?);
    let (path, remedy) = (args.observations.display(), "correct it (see docs/wrapping.md)");
    let unusable = |cause: String| InputError::new(&path, cause, remedy);
    let (headings, rows) = parse(&files::read_text(&args.observations)?).map_err(unusable)?;
    let order = columns::order(contract, &headings).map_err(unusable)?;
    let folder = args.observations.parent().unwrap_or(Path::new(""));

    let (mut state, mut actions) = ([PolicyState::new(contract)], Vec::new());
    for (number, row) in (1..).zip(&rows) {
        match row {
            Value::Object(terms) => observe_terms(contract, terms, folder, &mut state[0]),
            _ => whole_state(contract, row, order.as_deref()).map(|input| state[0].set_inputs(&input, [])),
        }
        .map_err(|cause| InputError::new(format!("{path}, row {number}"), cause, remedy))?;
        policy.act(&mut state)?;
        actions.push(state[0].action.clone());
    }
    let line = |action: &Vec<f32>| action.iter().map(f32::to_string).collect::<Vec<_>>().join(",");
    console::answer(json, serde_json::json!({ "actions": actions }), actions.iter().map(line))
}

fn parse(text: &str) -> Result<(Vec<Heading>, Vec<Value>), String> {
    let is_json = text.trim_start().starts_with(['[', '{']);
    let (headings, rows) = if is_json { (Vec::new(), parse_json(text)?) } else { parse_table(text)? };
    if rows.is_empty() { Err("holds no observations".to_owned()) } else { Ok((headings, rows)) }
}

/// One row, a list of rows, or a row on each line.
fn parse_json(text: &str) -> Result<Vec<Value>, String> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<Value>().collect::<Result<Vec<_>, _>>();
    let rows_of = |value| match value {
        Value::Array(rows) if !rows.first().is_some_and(Value::is_number) => rows,
        row => vec![row],
    };
    Ok(values.map_err(|error| format!("is not valid JSON: {error}"))?.into_iter().flat_map(rows_of).collect())
}

/// Leading lines with no number in them are headings. With semicolons or tabs between cells, a comma is a decimal mark.
fn parse_table(text: &str) -> Result<(Vec<Heading>, Vec<Value>), String> {
    let (mut headings, mut rows) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let comment = line.trim_start().strip_prefix("# ");
        let line = comment.unwrap_or(line).trim_matches(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        let cells: Vec<&str> = match [';', '\t', ','].into_iter().find(|&mark| line.contains(mark)) {
            Some(mark) => line.split(mark).collect(),
            None => line.split_whitespace().collect(),
        };
        let read = |cell: &&str| {
            let plain = cell.trim().trim_matches('"').trim().replace(',', ".").replace('−', "-");
            plain.parse::<f64>().ok().filter(|value| value.is_finite())
        };
        let is_heading = rows.is_empty() && cells.iter().all(|cell| read(cell).is_none());
        match cells.iter().find(|cell| read(cell).is_none()) {
            Some(_) if is_heading => {
                let cells = cells.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
                headings.push(Heading { cells, is_comment: comment.is_some() });
            }
            _ if comment.is_some() || cells.is_empty() => {}
            None => rows.push(cells.iter().filter_map(read).collect()),
            Some(cell) => return Err(format!("line {number} has `{}`, which is not a number", cell.trim())),
        }
    }
    Ok((headings, rows))
}

fn numbers(value: &Value) -> Option<Vec<f64>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(Value::as_f64).collect()
}

fn whole_state(contract: &Contract, row: &Value, order: Option<&[usize]>) -> Result<Vec<f32>, String> {
    let given = numbers(row).ok_or("holds something other than numbers")?;
    if let Some(camera) = contract.cameras.first() {
        return Err(format!("has no image for the camera `{}`, which only a JSON object can name", camera.name));
    }
    if given.len() != contract.state_len() {
        return Err(format!("has {}", contract.explain_width(given.len())));
    }
    Ok((0..given.len()).map(|index| given[order.map_or(index, |order| order[index])] as f32).collect())
}

fn observe_terms(contract: &Contract, given: &Object, folder: &Path, state: &mut PolicyState) -> Result<(), String> {
    let labels = contract.observation.iter().map(|term| term.label());
    let known: Vec<String> = labels.chain(contract.cameras.iter().map(PolicyCamera::input_name)).collect();
    if let Some(key) = given.keys().find(|key| !known.contains(key)) {
        return Err(format!("`{key}` is not one of the policy's terms ({})", suggest(key, &known)));
    }
    let mut values = Vec::new();
    for (term, label) in contract.observation.iter().zip(&known) {
        let found = given.get(label).ok_or_else(|| format!("the term `{label}` is missing"))?;
        let (found, width) = (numbers(found).unwrap_or_default(), contract.width_of(term));
        if found.len() != width {
            return Err(format!("the term `{label}` has {} numbers, and needs {width}", found.len()));
        }
        values.push(found);
    }
    let images = contract.cameras.iter().map(|camera| read_image(camera, given, folder));
    state.observe_values(contract, |term, element| values[term][element], &images.collect::<Result<Vec<_>, _>>()?);
    Ok(())
}

fn read_image(camera: &PolicyCamera, given: &Object, folder: &Path) -> Result<Vec<u8>, String> {
    let (key, [width, height]) = (camera.input_name(), [camera.view.width, camera.view.height]);
    let name = given.get(&key).and_then(Value::as_str).ok_or_else(|| format!("`{key}` must name a JPEG file"))?;
    let jpeg = files::read_bytes(&folder.join(name), MAX_IMAGE_BYTES).map_err(|error| error.problem())?;
    let decoded = Decoder::new(width, height, 1).decode(&Frame::new(jpeg, 0, Duration::ZERO)).map(<[u8]>::to_vec);
    let rgb = decoded.map_err(|_| format!("{name} is not a whole JPEG of {width}×{height} pixels"))?;
    // Depth is given as a greyscale image.
    Ok(rgb.into_iter().step_by(3 / camera.shape()[2]).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_usual_way_of_writing_a_table_reads_the_same() {
        for text in [
            "1.5,-2\n0.25,1e3\n",
            "# from numpy\n1.5 -2\n\n0.25   1000",
            "My rows,,\nangle,speed,\n\"1.5\", \"−2\",\n.25,1E+03,\n,,\n",
            "a;b\n1,5;-2\n0,25;1000",
            "1,5\t-2\n0.25\t1000",
            "[[1.5, -2.0], [0.25, 1000.0]]",
            "[1.5, -2.0]\n[0.25, 1000.0]",
        ] {
            assert_eq!(parse(text).unwrap().1, [json!([1.5, -2.0]), json!([0.25, 1000.0])], "{text}");
        }
    }

    #[test]
    fn a_cell_that_is_no_number_is_never_skipped() {
        for (text, cause) in [
            ("1,2\n3,x", "line 2 has `x`"),
            ("1,2\n#DIV/0!,4", "line 2"),
            ("1,,2", "line 1"),
            ("1,nan", "`nan`"),
            ("a,b", "no observations"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
