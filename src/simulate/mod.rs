//! Runs code against each failure and says what it does.

mod entries;
mod machine;
mod native;
mod retry;
mod select;
mod vocabulary;

pub(crate) use select::candidates;

use crate::frontend::Program;
use crate::frontend::outline::{DefId, Lowered};
use crate::layer::Facts;
use crate::project::Problem;

/// What a run of the simulation is asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// Also find calls of a retrying client with no layer around them, as budgets need.
    pub(crate) bare_calls: bool,
    /// Try this failure alone, as `budget --on` spells it.
    pub(crate) only: Option<FailureChoice>,
    /// Simulate every definition, to check that the selection loses nothing.
    pub(crate) takes_everything: bool,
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
    /// The project definitions that were read. An edit to one of them outdates the result.
    pub(crate) read: Vec<DefId>,
    /// The names whose uses were searched for. So does an edit to code that holds one.
    pub(crate) searched: Vec<String>,
}

pub(crate) fn examine(program: &Program, def: DefId, question: &Question) -> Examined {
    let mut machine = machine::Machine::new(program, def, question);
    let facts = machine.examine(def, select::reasons(program, def, question));
    let mut read: Vec<DefId> = machine.read.iter().copied().chain([def]).collect();
    read.sort_unstable();
    let problems = read
        .iter()
        .filter_map(|def| problem(program, *def))
        .collect();
    Examined {
        facts,
        problems,
        read,
        searched: machine.searched.keys().cloned().collect(),
    }
}

fn problem(program: &Program, def: DefId) -> Option<Problem> {
    let Lowered::Broken(error) = program.lowered(def) else {
        return None;
    };
    Some(Problem {
        path: program.project.file(def.file).path.clone(),
        line: Some(program.project.position(def.file, error.offset).line),
        message: error.message.clone(),
        is_fatal: false,
    })
}
