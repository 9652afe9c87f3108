//! What the project's own code puts in an environment variable.

use super::walk;
use crate::frontend::Program;
use crate::frontend::ir::{Expr, Place, Stmt, StmtKind};
use crate::frontend::outline::Lowered;
use crate::project::Language;

/// Every value that is assigned to the variable outside test code.
pub(crate) fn assigned<'p>(
    program: &'p Program,
    language: Language,
    variable: &str,
) -> Vec<&'p Expr> {
    let places = program.mentions(language, variable);
    let code = places.iter().filter_map(|&(file, offset)| {
        match program.lowered(program.user_at(file, offset)?) {
            Lowered::Function(function) | Lowered::Initializer(function) => Some(function),
            _ => None,
        }
    });
    let statements = code
        .flat_map(walk::functions)
        .flat_map(|function| walk::statements(&function.body));
    let is_named = |key: &Expr| matches!(key, Expr::Text(key) if **key == *variable);
    statements
        .filter_map(assignment)
        .filter(|(key, _)| is_named(key))
        .map(|(_, value)| value)
        .collect()
}

fn assignment(stmt: &Stmt) -> Option<(&Expr, &Expr)> {
    match &stmt.kind {
        StmtKind::Assign(Place::Index(_, key), value) => Some((key, value)),
        StmtKind::Call(call) if matches!(call.name(), "setdefault" | "putenv" | "set_var") => {
            Some((&call.args.first()?.value, &call.args.get(1)?.value))
        }
        _ => None,
    }
}
