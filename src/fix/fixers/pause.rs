//! Finds the pauses of a hand-written layer, and shows that they are its own.

use crate::fix::case::{distinct, only};
use crate::fix::draft::Draft;
use crate::fix::effects::{changes, is_exit, takes_error};
use crate::fix::syntax::{Kind, Node, Role};
use crate::layer::{self, Pause};

/// The distinct calls behind some pauses, if each only sleeps, and only for this layer's failures.
pub(super) fn own_sleeps<'a>(
    draft: &mut Draft<'a>,
    pauses: impl Iterator<Item = &'a Pause>,
) -> Option<Vec<Node<'a>>> {
    let (case, layer) = (draft.case, draft.case.body()?);
    let mut sleeps = Vec::new();
    for site in distinct(pauses.filter_map(|pause| pause.site)) {
        let sleep = case.call(site).filter(|it| {
            it.enclosing(Kind::Function) == layer.enclosing(Kind::Function)
                && layer.contains(*it)
                && case.code.function(*it).is_none()
        });
        let why = "the pause is in a helper or a macro, which may do more or serve other code";
        let sleep = draft.need(sleep, why)?;
        let is_whole = sleep.enclosing_loop() == layer.is_loop().then_some(layer);
        draft.require(is_whole, "the sleep is one slice of a pause")?;
        let is_own = is_in_handler(sleep, layer)
            || case.layer.role != layer::Role::Reconnect && is_skipped_on_success(sleep, layer);
        draft.require(is_own, "the sleep may also run when nothing has failed")?;
        sleeps.push(sleep);
    }
    Some(sleeps)
}

fn is_in_handler(code: Node, layer: Node) -> bool {
    let mut around = code.ancestors().take_while(|it| *it != layer);
    around.any(|it| it.role() == Role::Body && it.parent().is_some_and(takes_error))
}

/// Looks back from a sleep for a test or an exit that parts it from success. The search fails at a
/// handler with no such exit beside it, since success and failure go on together from there.
fn is_skipped_on_success(sleep: Node, layer: Node) -> bool {
    let depends_on_round = |branch: Node| match branch.child(Role::Condition) {
        Some(test) if branch.is(Kind::If) => {
            !layer.is_loop() || changes(layer, test) || test.has(Kind::Await)
        }
        _ => branch.is(Kind::Handler),
    };
    let diverts = |it: Node| {
        (is_exit(it) || it.is(Kind::Continue))
            && it.enclosing_loop() == sleep.enclosing_loop()
            && !is_in_handler(it, layer)
    };
    for level in sleep.ancestors().take_while(|it| *it != layer) {
        if level.is(Kind::Finally) {
            return false;
        }
        if depends_on_round(level) {
            return true;
        }
        let earlier: Vec<_> = level.earlier_siblings().collect();
        for statement in earlier.into_iter().rev() {
            if statement.descendants().any(diverts) {
                return true;
            }
            if statement.descendants().any(takes_error) {
                return false;
            }
        }
    }
    false
}

/// The argument of a call that plainly sleeps.
pub(super) fn length(sleep: Node<'_>) -> Option<Node<'_>> {
    let name = sleep.last_name();
    let first = only(sleep.arguments()).filter(|it| !it.is(Kind::Splat))?;
    let is_plain = match sleep.is_python() {
        true => name == "sleep" || name == "wait",
        false => name == "sleep" && !first.is(Kind::Number),
    };
    let value = (first.of_kind(Kind::Keyword)).map_or(Some(first), |it| it.child(Role::Value));
    value.filter(|_| is_plain)
}

/// The statement that a call is all of.
pub(super) fn statement_of(call: Node<'_>) -> Option<Node<'_>> {
    call.statement().filter(|it| it.bare() == call)
}
