//! What the callers of a function do. They are found by its name, so a namesake's count too.

use super::case::Case;
use super::syntax::{Kind, Node, Role, has_word};
use crate::frontend::outline::DefId;
use crate::project::Span;
use crate::text::line_start;

/// How many calls away from the layer a request may be and still be shown to be the layer's alone.
const MAX_DISTANCE: usize = 4;
/// With more functions than this above it, nothing is shown about a function's callers.
const MAX_CALLERS: usize = 100;

/// Whether the project reaches this place only through the layer.
pub(super) fn is_the_layers_own(case: &Case, place: Span) -> bool {
    is_reached_from_layer(case, place, 0)
}

fn is_reached_from_layer(case: &Case, place: Span, distance: usize) -> bool {
    let program = case.program;
    let Some(def) = program.def_at(place.file, place.start) else {
        return false;
    };
    let span = program.span(def);
    let extent = case.layer.origin.extent;
    let is_wrapped = |at: Span| {
        span.contains(at)
            && (distance == 0 || !program.source(span).starts_with("def") || at.contains(place))
    };
    let mut applied = case.subjects.iter().filter_map(|it| it.usage.applied_at);
    if extent.contains(place)
        || applied.any(is_wrapped)
        || case.layer.origin.library().is_some() && is_wrapped(extent)
    {
        return true;
    }
    let calls = uses(case, def);
    distance < MAX_DISTANCE
        && (1..=MAX_CALLERS).contains(&calls.len())
        && (calls.iter()).all(|call| is_reached_from_layer(case, *call, distance + 1))
}

/// Whether a thread's lock may be held at a place, by its function or by any task that awaits it.
pub(super) fn may_hold_lock(case: &Case, place: Node) -> bool {
    let (mut pending, mut seen) = (vec![place.span()], Vec::new());
    while let Some(span) = pending.pop() {
        let def = case.program.def_at(span.file, span.start);
        let is_async =
            |def: &DefId| has_word(case.program.source(case.program.span(*def)), "async");
        let Some(def) = def.filter(is_async) else {
            continue;
        };
        if seen.len() > MAX_CALLERS || case.code.node(span).is_none_or(|it| is_locked(case, it)) {
            return true;
        }
        if !seen.contains(&def) {
            seen.push(def);
            pending.extend(uses(case, def));
        }
    }
    false
}

/// Any plain `with` may be a lock, and so may a decorator or a helper that is handed the call.
fn is_locked(case: &Case, place: Node) -> bool {
    let is_plain_with = |it: Node| it.is(Kind::With) && !it.text().starts_with("async");
    let takes_lock = |it: Node| {
        let is_awaited = it.parent().is_some_and(|parent| parent.is(Kind::Await));
        let locking_calls = &case.language_fixes().locking_calls;
        it.is(Kind::Call) && !is_awaited && locking_calls.iter().any(|name| name == it.last_name())
    };
    let root = place.root();
    let decorators = root.all(Kind::Decorator).filter_map(Node::only_child);
    let handed_to =
        (place.ancestors().filter(|it| it.role() == Role::Arguments)).flat_map(Node::parent);
    let wrappers = (decorators.chain(handed_to)).filter_map(|it| case.code.function(it));
    place.ancestors().any(is_plain_with)
        || root.descendants().any(takes_lock)
        || (wrappers.flat_map(Node::descendants)).any(|it| is_plain_with(it) || takes_lock(it))
}

/// Whether a caller may follow the layer's failure with another try, in a loop or written out.
pub(super) fn may_try_again(case: &Case) -> bool {
    let site = case.layer.origin.site;
    let def = case.program.def_at(site.file, site.start);
    let applied = case.subjects.iter().filter_map(|it| it.applied_at());
    let users = applied.filter_map(|at| case.program.def_at(at.file, at.start));
    let requests = (case.subjects.iter()).filter_map(|it| case.call(it.usage.request.site));
    let senders: Vec<_> = requests.filter_map(|it| it.child(Role::Callee)).collect();
    def.into_iter().chain(users).any(|def| {
        let name = &case.program.def(def).name;
        let sends = |call: Node| {
            let callee = call.child(Role::Callee).map(Node::text);
            call.last_name() == name || senders.iter().any(|it| Some(it.text()) == callee)
        };
        let places = uses(case, def);
        let mut calls = places.iter().filter_map(|place| case.code.node(*place));
        calls.any(|call| {
            let mut later = call
                .root()
                .all(Kind::Call)
                .filter(|it| it.start() > call.end());
            call.enclosing(Kind::Decorator).is_none()
                && (call.enclosing_loop().is_some() || later.any(sends))
        })
    })
}

/// The places that call a function or pass it on.
fn uses(case: &Case, def: DefId) -> Vec<Span> {
    let (program, name) = (case.program, &case.program.def(def).name);
    if name.is_empty() {
        return Vec::new();
    }
    let is_use = |span: &Span| {
        let (text, at) = (program.text(span.file), span.start as usize);
        let before = text[line_start(text, at)..at].trim_start();
        let openings = ["from ", "import ", "use ", "#", "//"];
        !openings.iter().any(|it| before.starts_with(it))
            && !["def ", "fn "].iter().any(|it| before.ends_with(it))
    };
    let mentions = program.mentions(case.layer.language, name);
    let spans = mentions.iter().map(|&(file, start)| Span {
        file,
        start,
        end: start + name.len() as u32,
    });
    spans.filter(is_use).collect()
}
