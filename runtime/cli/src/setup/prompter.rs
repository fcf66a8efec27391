//! Prompts for the user's answers.

use saccade_support::{InputError, console};

/// Invalid answers before giving up, so that a faulty script ends.
const ATTEMPTS: usize = 5;

/// Shows a question, and returns a line, or None at the end of input.
type Replies = Box<dyn FnMut(&str) -> Option<String>>;

/// A phrase of each question that a test expects, and its answer.
#[cfg(test)]
pub(super) type Script = [(&'static str, &'static str)];

pub(super) struct Prompter(Replies);

impl Prompter {
    pub(super) fn stdin() -> Self {
        Self(Box::new(|question| {
            console::prompt(question);
            console::read_line()
        }))
    }

    /// Asks until `parse` accepts the answer. Its error says what is expected.
    pub(super) fn ask<T>(
        &mut self,
        question: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, InputError> {
        let fail = |cause: &str| InputError::new("standard input", cause, "answer each line that starts with >");
        for _ in 0..ATTEMPTS {
            match parse(self.0(question).ok_or_else(|| fail("ended before a question was answered"))?.trim()) {
                Ok(answer) => return Ok(answer),
                Err(wanted) => console::note(wanted),
            }
        }
        Err(fail("gave no answer that the question takes"))
    }

    pub(super) fn wait(&mut self, request: &str) -> Result<(), InputError> {
        self.ask(&format!("{request} Then press Enter."), |_| Ok(()))
    }

    pub(super) fn confirm(&mut self, question: &str) -> Result<bool, InputError> {
        self.ask(&format!("{question} Type yes or no."), |answer| match answer.to_lowercase().as_str() {
            "yes" | "y" => Ok(true),
            "no" | "n" => Ok(false),
            _ => Err("That is neither yes nor no.".to_owned()),
        })
    }

    /// One of `indices`, which the user counts from 1. None for a bare Enter.
    pub(super) fn choose(&mut self, question: &str, indices: &[usize]) -> Result<Option<usize>, InputError> {
        let numbers: Vec<String> = indices.iter().map(|index| (index + 1).to_string()).collect();
        self.ask(question, |answer| match numbers.iter().position(|number| number == answer) {
            None if !answer.is_empty() => Err(format!("The numbers to choose from are: {}.", numbers.join(", "))),
            chosen => Ok(chosen.map(|at| indices[at])),
        })
    }

    #[cfg(test)]
    pub(super) fn scripted(script: &Script) -> Self {
        let mut script = std::collections::VecDeque::from(script.to_vec());
        Self(Box::new(move |question| {
            let (phrase, answer) = script.pop_front()?;
            assert!(question.contains(phrase), "no `{phrase}` in: {question}");
            Some(format!("{answer}\n"))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unclear_answer_is_asked_for_again_and_never_taken_for_a_yes() {
        assert_eq!(Prompter::scripted(&[("Go?", ""), ("Go?", "maybe"), ("Go?", " YES ")]).confirm("Go?"), Ok(true));
        assert!(Prompter::scripted(&[("Go?", "")]).confirm("Go?").unwrap_err().to_string().contains("ended before"));
        assert!(Prompter::scripted(&[("Go?", ""); 9]).confirm("Go?").unwrap_err().to_string().contains("no answer"));
        assert_eq!(Prompter::scripted(&[("", "0"), ("", "2"), ("", "3")]).choose("", &[0, 2]), Ok(Some(2)));
    }
}
