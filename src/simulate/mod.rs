//! Runs code against each failure and says what it does.

use crate::frontend::Program;
use crate::frontend::outline::DefId;
use crate::layer::Facts;
use crate::project::{FileId, Problem};

/// What a run of the simulation is asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// Also find calls of a retrying client with no layer around them, as budgets need.
    pub(crate) bare_calls: bool,
    /// Try this failure alone, as `budget --on` spells it.
    pub(crate) only: Option<FailureChoice>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FailureChoice {
    Status(u16, Option<String>),
    Connection,
    Timeout,
}

/// The result for one definition, with what it depends on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Examined {
    pub(crate) facts: Facts,
    pub(crate) problems: Vec<Problem>,
    /// The project files that were read. An edit to one of them outdates the result.
    pub(crate) files: Vec<FileId>,
    /// The names whose uses were searched for. So does an edit to a file that holds one.
    pub(crate) searched: Vec<String>,
}

/// The definitions of a file that may hold a layer, a fan-out or a wait-header read.
pub(crate) fn candidates(_program: &Program, _file: FileId, _question: &Question) -> Vec<DefId> {
    Vec::new()
}

pub(crate) fn examine(_program: &Program, _def: DefId, _question: &Question) -> Examined {
    Examined::default()
}
