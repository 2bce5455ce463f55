//! What is wrong with a config, and where.

use std::fmt;
use std::path::Path;

use crate::document::{KeyPath, Node};

/// Of errors, and of warnings.
const MAX_PROBLEMS: usize = 1_000;

/// Reads `file:line: key: what is wrong and how to mend it`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(String, pub(crate) Option<(KeyPath, String)>);

impl Problem {
    pub(crate) fn at(file: &Path, line: usize, message: impl fmt::Display) -> Self {
        Self(format!("{}:{line}: {message}", file.display()), None)
    }

    pub(crate) fn general(message: impl fmt::Display) -> Self {
        Self(message.to_string(), None)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct ConfigError(pub(crate) Vec<Problem>);

impl ConfigError {
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    /// Whether every problem here is one that `earlier` had too, on whatever line.
    pub(crate) fn adds_nothing_to(&self, earlier: &Self) -> bool {
        let unplaced =
            |problem: &Problem| problem.0.split_once(": ").map(|(_, what)| what.to_owned());
        self.0.iter().all(|new| earlier.0.iter().any(|old| unplaced(old) == unplaced(new)))
    }
}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// Gathers problems by key, so that one run shows them all.
pub(crate) struct Report {
    pub(crate) as_written: Node,
    pub(crate) errors: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
}

impl Report {
    pub(crate) fn new(as_written: Node) -> Self {
        Self { as_written, errors: Vec::new(), warnings: Vec::new() }
    }

    pub(crate) fn error(&mut self, key: &KeyPath, message: impl fmt::Display) {
        if self.errors.len() < MAX_PROBLEMS {
            self.add(self.locate(key, message));
        }
    }

    /// Several agents may trip over the same default, which is still one problem.
    pub(crate) fn add(&mut self, problem: Problem) {
        if !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    pub(crate) fn warn(&mut self, key: &KeyPath, message: impl fmt::Display) {
        let problem = (self.warnings.len() < MAX_PROBLEMS).then(|| self.locate(key, message));
        self.warnings.extend(problem.filter(|new| !self.warnings.contains(new)));
    }

    pub(crate) fn stop_on_errors(&mut self) -> Result<(), ConfigError> {
        let errors = std::mem::take(&mut self.errors);
        if errors.is_empty() { Ok(()) } else { Err(ConfigError(errors)) }
    }

    pub(crate) fn locate(&self, key: &KeyPath, message: impl fmt::Display) -> Problem {
        let origin = &self.as_written.nearest(key).origin;
        let placed = Problem::at(&origin.file, origin.line, format!("{key}: {message}"));
        Problem(placed.0, Some((key.clone(), message.to_string())))
    }
}
