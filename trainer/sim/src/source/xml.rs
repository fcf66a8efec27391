//! Changes to MJCF text that leave the rest of it, and its line numbers, as they were.

use std::fmt::Display;
use std::ops::Range;

use roxmltree::{Document, Node};
use saccade_support::InputError;

const MAX_QUOTED_CHARS: usize = 120;

pub(super) fn parse(text: &str, origin: impl Display) -> Result<Document<'_>, InputError> {
    Document::parse(text)
        .map_err(|error| InputError::new(origin, format!("is not valid XML: {error}"), "correct it there"))
}

/// Blanks what MuJoCo's reader passes over and a strict one refuses: a declaration that is not the very first thing,
/// a plain DOCTYPE, and the dashes of a banner in a comment. Every line stays where it was.
pub(super) fn strict(mut text: String) -> String {
    let mut done = 0;
    while let Some(start) = text[done..].find('<').map(|at| done + at) {
        let between = |open: &str, close: &str| {
            let len = text[start..].strip_prefix(open)?.find(close);
            Some(len.map(|len| start + open.len()..start + open.len() + len))
        };
        done = match (between("<!--", "-->"), between("<?xml ", ">").or_else(|| between("<!DOCTYPE", ">"))) {
            // Left open, which the parser will report.
            (Some(None), _) | (_, Some(None)) => break,
            (Some(Some(comment)), _) => {
                if text[comment.start..=comment.end].contains("--") {
                    text.replace_range(comment.clone(), &text[comment.clone()].replace('-', " "));
                }
                comment.end
            }
            (_, Some(Some(inside))) if start > 0 || text.starts_with("<!") => {
                let blank = text[start..=inside.end].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
                text.replace_range(start..=inside.end, &blank.collect::<String>());
                inside.end
            }
            _ => start + 1,
        };
    }
    text
}

/// Adds sections at the end of a scene, where they override its own. What is not XML is left for its reader to refuse.
pub(crate) fn append_sections(scene: &str, sections: &str) -> String {
    let Ok(document) = Document::parse(scene) else { return scene.to_owned() };
    let (root, mut edits) = (document.root_element(), Edits::default());
    edits.add_inside(root, sections);
    edits.apply(&scene[..root.range().end])
}

/// The line that one of MuJoCo's messages gives the number of.
pub(super) fn quote_line(mjcf: &str, message: &str) -> Option<String> {
    let (_, after) = message.rsplit_once("line ")?;
    let number: usize = after.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?;
    Some(mjcf.lines().nth(number.checked_sub(1)?)?.trim().chars().take(MAX_QUOTED_CHARS).collect())
}

pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

/// With its namespace's prefix, if it has one.
fn written_tag<'a>(element: Node<'_, 'a>) -> &'a str {
    let text = &element.document().input_text()[element.range()][1..];
    text.split([' ', '\t', '\r', '\n', '/', '>']).next().unwrap_or(text)
}

/// Replacements for parts of one text, none of which may overlap.
#[derive(Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub(super) fn set(&mut self, element: Node, attribute: &str, value: &str) {
        let written = format!("{attribute}=\"{}\"", escaped(value));
        let after_tag = element.range().start + 1 + written_tag(element).len();
        self.0.push(match element.attribute_node(attribute) {
            Some(present) => (present.range(), written),
            None => (after_tag..after_tag, format!(" {written}")),
        });
    }

    pub(super) fn remove(&mut self, element: Node, attribute: &str) {
        self.0.extend(element.attribute_node(attribute).map(|present| (present.range(), String::new())));
    }

    pub(super) fn replace(&mut self, element: Node, text: &str) {
        self.0.push((element.range(), text.to_owned()));
    }

    /// Gives an element further children.
    pub(super) fn add_inside(&mut self, element: Node, children: &str) {
        let Range { start, end } = element.range();
        let text = &element.document().input_text()[start..end];
        self.0.push(match text.rfind("</").filter(|_| !text.ends_with("/>")) {
            Some(closing) => (start + closing..start + closing, children.to_owned()),
            None => (end - 2..end, format!(">{children}</{}>", written_tag(element))),
        });
    }

    pub(super) fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut changed, mut done) = (String::new(), 0);
        for (range, replacement) in self.0 {
            changed.extend([&text[done..range.start], &replacement]);
            done = range.end;
        }
        changed + &text[done..]
    }
}
