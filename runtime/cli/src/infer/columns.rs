//! Which of the network's inputs each column of a table is, by the names in its header.

use saccade_contract::{Contract, ObservationTerm, Quantity};

/// A line above a table's numbers: a header, or else a title, units or a remark.
#[derive(Debug, PartialEq)]
pub(super) struct Heading {
    pub(super) cells: Vec<String>,
    /// NumPy writes its header as a comment.
    pub(super) is_comment: bool,
}

/// The ways of naming one number of the state input. The first is the one to suggest.
type Names = Vec<String>;

/// For each input, the column that holds it. None if they go by position.
pub(super) fn order(contract: &Contract, headings: &[Heading]) -> Result<Option<Vec<usize>>, String> {
    let candidates = || headings.iter().rev().filter(|heading| heading.cells.len() == contract.state_len());
    if candidates().next().is_none() {
        return Ok(None);
    }
    let (inputs, mut refusal) = (inputs(contract), None);
    // Such a contract has no names for a header to disagree with.
    let is_nameless = matches!(&contract.observation[..], [only] if only.term == Quantity::Other);
    for Heading { cells, is_comment } in candidates() {
        let unknown = match by_name(cells, &inputs).or_else(|unknown| by_number(cells).ok_or(unknown)) {
            Ok(order) => return Ok(Some(order)),
            Err(unknown) => unknown,
        };
        if !(*is_comment || is_nameless) || cells.iter().any(|cell| inputs.iter().any(|names| is_among(cell, names))) {
            refusal = Some(unknown);
        }
    }
    let Some(unknown) = refusal else { return Ok(None) };
    let known = inputs.iter().map(|names| names[0].as_str()).collect::<Vec<_>>().join(",");
    let problem = format!("the header's `{unknown}` is none of the policy's inputs, or one too many");
    Err(format!("{problem}. With no header they go in the order {known}"))
}

fn inputs(contract: &Contract) -> Vec<Names> {
    let of_term = |term: &ObservationTerm| {
        let elements: Vec<Names> = (0..contract.width_of(term)).map(|element| names(contract, term, element)).collect();
        vec![elements; term.history].concat()
    };
    vec![contract.observation.iter().flat_map(of_term).collect::<Vec<_>>(); contract.history.steps].concat()
}

fn names(contract: &Contract, term: &ObservationTerm, element: usize) -> Names {
    let (label, joint) = (term.label(), contract.joints.get(element).map(|joint| joint.name.as_str()));
    let axis = ["x", "y", "z"].get(element).copied();
    let (part, short_labels): (_, &[&str]) = match term.term {
        Quantity::JointPosition => (joint, &["", "position", "pos"]),
        Quantity::JointVelocity => (joint, &["", "velocity", "vel"]),
        Quantity::TargetError | Quantity::LastAction => (joint, &[""]),
        Quantity::Command if term.name.is_none() => (contract.commands.get(element).map(|it| it.name.as_str()), &[""]),
        Quantity::AngularVelocity | Quantity::LinearVelocity | Quantity::Gravity => (axis, &[]),
        _ => (None, &[]),
    };
    let labels = [label.as_str()].into_iter().chain(short_labels.iter().copied());
    let by_part = labels.flat_map(|label| part.map(|part| [format!("{label}.{part}"), format!("{part}.{label}")]));
    let mut names: Names = by_part.flatten().chain([format!("{label}.{element}")]).collect();
    names.insert(if contract.width_of(term) == 1 { 0 } else { names.len() }, label);
    names
}

/// Letter case and punctuation do not count.
fn is_among(cell: &str, names: &Names) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    names.iter().any(|name| letters(name).eq(letters(cell)))
}

/// A name that is repeated, as for a history, takes its inputs in their order. The error is a cell that has none.
fn by_name<'a>(cells: &'a [String], inputs: &[Names]) -> Result<Vec<usize>, &'a String> {
    let mut columns = vec![None; inputs.len()];
    for (column, cell) in cells.iter().enumerate() {
        let free = columns.iter_mut().zip(inputs).find(|(taken, names)| taken.is_none() && is_among(cell, names));
        *free.ok_or(cell)?.0 = Some(column);
    }
    Ok(columns.into_iter().flatten().collect())
}

/// One word with consecutive numbers, such as `obs_0,obs_1`.
fn by_number(cells: &[String]) -> Option<Vec<usize>> {
    let split = |cell: &String| {
        let cell = cell.trim_end_matches([']', ')']);
        let word = cell.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((word.to_owned(), cell[word.len()..].parse::<u32>().ok()?))
    };
    let parts: Vec<(String, u32)> = cells.iter().map(split).collect::<Option<_>>()?;
    let mut order: Vec<usize> = (0..cells.len()).collect();
    order.sort_by_key(|&column| parts[column].1);
    let follows = |pair: &[usize]| parts[pair[0]].0 == parts[pair[1]].0 && parts[pair[1]].1 - parts[pair[0]].1 == 1;
    order.windows(2).all(follows).then_some(order)
}

#[cfg(test)]
mod tests {
    use saccade_support::document;

    use super::*;

    fn order_of(terms: &str, header: &str) -> Result<Option<Vec<usize>>, String> {
        let joint = |name: &str| format!("{{ name = '{name}', range = [-1, 1], max_speed = 1, max_acceleration = 1 }}");
        let [pan, tilt] = ["pan", "tilt"].map(joint);
        let text = format!(
            "format = 1\ncontrol_period = 0.1\nstart_pose = [0, 0]\njoints = [{pan}, {tilt}]\nobservation = [{terms}]\n\
             action = {{ kind = 'joint_position', offset = 0, scale = 1 }}"
        );
        let cells = header.trim_start_matches("# ").split(',').map(str::to_owned).collect();
        order(&document::parse_toml(&text, "", 1).unwrap(), &[Heading { cells, is_comment: header.starts_with('#') }])
    }

    #[test]
    fn columns_go_by_name_or_number_or_are_refused() {
        let both = "{ term = 'joint_position' }, { term = 'joint_velocity' }";
        let (stacked, nameless) =
            ("{ term = 'joint_position', history = 2 }", "{ term = 'other', name = 's', width = 2 }");
        for (terms, header, order) in [
            (both, "joint_velocity.pan,Joint Position[1],joint_position.pan,tilt.vel", Some(vec![2, 1, 0, 3])),
            (both, "obs[10],obs[8],obs[9],obs[7]", Some(vec![3, 1, 2, 0])),
            (both, "# tilt.pos,pan.pos,pan.vel,tilt.vel", Some(vec![1, 0, 2, 3])),
            (both, "# one,two,three,four", None),
            (both, "A title", None),
            (stacked, "tilt,tilt,pan,pan", Some(vec![2, 0, 3, 1])),
            (nameless, "cos,sin", None),
        ] {
            assert_eq!(order_of(terms, header), Ok(order), "{header}");
        }
        for (header, cell) in [("a,b,c,d", "`a`"), ("# pan.pos,pan.pos,x,y", "`pan.pos`"), ("q0,q1,v0,v1", "`q0`")] {
            let message = order_of(both, header).unwrap_err();
            assert!(message.contains(cell) && message.contains("joint_position.tilt,joint_velocity.pan"), "{message}");
        }
    }
}
