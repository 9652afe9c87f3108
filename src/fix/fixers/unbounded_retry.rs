//! Puts a limit on an endless layer.

use super::Fixer;
use super::pause::statement_of;
use crate::fix::case::{Case, distinct, only};
use crate::fix::draft::Draft;
use crate::fix::effects::{is_log, leaves, takes_error};
use crate::fix::recipe;
use crate::fix::syntax::{Kind, Node, Role, has_word};
use crate::layer::{self, Behaviour, Count};

const TRIES: u64 = 5;
const RETRIES: u64 = TRIES - 1;

pub(super) const FIXER: Fixer = Fixer {
    rule: "unbounded-retry",
    may_be_safe: false,
    write: add_limit,
};

fn add_limit(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let is_request = case.layer.role == layer::Role::Retry
        && (case.subjects.iter()).all(|it| it.usage.request.library.is_some());
    draft.require(
        is_request,
        "the operation is not a known request, and may be meant to go on until it works",
    )?;
    let is_all_endless = case.retried().all(|it| it.attempts == Count::Unbounded);
    draft.require(
        is_all_endless,
        "some failures have a limit already, which a second would override",
    )?;
    draft.title = format!("stop after {TRIES} tries");
    draft.set("tries", TRIES);
    draft.set("retries", RETRIES);
    if case.layer.origin.library().is_some() {
        draft.claim = Some(case.finding.extent);
        return recipe::on_layer(draft, |fixes| &fixes.limit).map(drop);
    }

    let layer = case.body()?;
    let has_no_test =
        (layer.child(Role::Condition)).is_none_or(|it| matches!(it.text(), "True" | "1"));
    draft.require(
        has_no_test && !layer.is(Kind::For),
        "the loop has a test of its own for when to end",
    )?;
    let counter = draft.fresh_name(layer, &["retries", "retries_made"])?;
    let step = match (layer.is_loop(), layer.is_python()) {
        (true, true) => {
            (draft.prepend(layer, &format!("{counter} = 0"))).map(|()| format!("{counter} += 1"))?
        }
        (true, false) => (draft.prepend(layer.statement()?, &format!("let mut {counter} = 0;")))
            .map(|()| format!("{counter} += 1;"))?,
        (false, true) => pass_along(draft, layer, counter).map(|()| String::new())?,
        (false, false) => return draft.require(false, "every caller would have to pass the count"),
    };
    let handlers: Option<Vec<_>> = case.retried().map(|it| handler(case, it, layer)).collect();
    let why = "a failure goes round with no error to pass on once the tries are used up";
    for handler in distinct(draft.need(handlers, why)?) {
        let why = "the loop may go on after a success, so one count would span many requests";
        draft.require(!layer.is_loop() || ends_on_success(layer, handler), why)?;
        let place = last_moment(case, handler)?;
        match handler.is_python() {
            true => draft.prepend(
                place,
                &format!("if {counter} >= {RETRIES}:\n    raise\n{step}"),
            )?,
            false => bound_arm(draft, handler, place, counter, &step)?,
        }
    }
    Some(())
}

/// The `except` clause or the match arm of the layer that takes a failure.
fn handler<'a>(case: &Case<'a>, behaviour: &Behaviour, layer: Node) -> Option<Node<'a>> {
    let mut around = case.code.node(behaviour.handler?)?.ancestors().take(3);
    let found = around.find(|it| it.is(Kind::Handler) && takes_error(*it))?;
    (layer.contains(found) && found.enclosing_loop() == layer.is_loop().then_some(layer))
        .then_some(found)
}

fn ends_on_success(repeat: Node, handler: Node) -> bool {
    let clauses = handler.parent().into_iter().flat_map(Node::children);
    let mut successes = clauses.filter_map(|it| match it.kind() {
        Kind::Handler if !takes_error(it) => it.child(Role::Body),
        Kind::Block | Kind::Else => Some(it),
        _ => None,
    });
    repeat.child(Role::Body).is_some_and(leaves)
        || match handler.is_python() {
            true => successes.any(leaves),
            false => successes.all(leaves),
        }
}

/// The statement at which a handler has done its work and only announces, awaits or starts the next try.
fn last_moment<'a>(case: &Case<'a>, handler: Node<'a>) -> Option<Node<'a>> {
    let sites = case
        .retried()
        .flat_map(Behaviour::real_pauses)
        .filter_map(|it| it.site);
    let sleeps = distinct(sites.filter(|site| handler.span().contains(*site)));
    let body = handler.child(Role::Body)?;
    let mut place = match sleeps[..] {
        [] => (body.children().last().filter(|_| body.is(Kind::Block))).unwrap_or(body),
        _ => statement_of(case.call(only(sleeps)?)?)?,
    };
    let is_going_round = matches!(
        place.bare().kind(),
        Kind::Continue | Kind::Pass | Kind::Return
    ) || is_log(place.bare())
        || place.bare().last_name() == "sleep";
    while let Some(log) = place
        .earlier_siblings()
        .last()
        .filter(|it| is_log(it.bare()))
    {
        place = log;
    }
    (is_going_round && place.enclosing(Kind::Handler) == Some(handler)).then_some(place)
}

/// Gives a function that calls itself a parameter that counts the calls.
fn pass_along(draft: &mut Draft, function: Node, counter: &str) -> Option<()> {
    let parameters = function
        .child(Role::Parameters)
        .filter(|it| !it.has(Kind::Splat))?;
    let is_typed = parameters.descendants().any(|it| it.role() == Role::Type);
    draft.append(
        parameters,
        &format!("{counter}{}0", if is_typed { ": int = " } else { "=" }),
    );
    let name = function.child(Role::Name)?.text();
    let mut calls = function
        .all(Kind::Call)
        .filter(|call| call.last_name() == name);
    calls.try_for_each(|call| {
        let is_own = call
            .receiver()
            .is_none_or(|it| matches!(it.text(), "self" | "cls"));
        if is_own {
            recipe::add_keyword(draft, call, counter, &format!("{counter} + 1"))
        } else {
            Some(())
        }
    })
}

/// Ends a Rust arm's retries: by leaving the error to a later arm, or by returning it.
fn bound_arm<'a>(
    draft: &mut Draft<'a>,
    arm: Node<'a>,
    place: Node<'a>,
    counter: &str,
    step: &str,
) -> Option<()> {
    if let Some(guard) = arm.child(Role::Condition) {
        let mut rest = arm.later_siblings().filter_map(|it| it.child(Role::Body));
        (rest.all(leaves) && !guard.has(Kind::Let)).then_some(())?;
        draft.rewrite(guard, &format!("$old && {counter} < {RETRIES}"))?;
        return draft.prepend(place, step);
    }
    let conversion = conversion(draft.case, arm);
    let conversion = draft.need(
        conversion,
        "the error's type may not fit the function's result",
    )?;
    let bound = arm.child(Role::Left)?.only_child()?.of_kind(Kind::Name)?;
    let error = match bound.text() {
        "_" => {
            (draft.fresh_name(arm, &["error", "failure"])).inspect(|it| draft.replace(bound, it))?
        }
        name => name,
    };
    // Any earlier use may have moved the error.
    let mut uses = arm.child(Role::Body)?.mentions(error);
    uses.all(|it| it.start() >= place.start()).then_some(())?;
    let exit = format!("if {counter} >= {RETRIES} {{\n    return Err({error}{conversion});\n}}");
    draft.prepend(place, &format!("{exit}\n{step}"))
}

/// What turns the handler's error into the function's, where the signatures show that it compiles.
fn conversion(case: &Case, handler: Node) -> Option<&'static str> {
    let result = handler
        .scope()?
        .of_kind(Kind::Function)?
        .child(Role::Type)?
        .text();
    let call = handler.parent()?.child(Role::Value)?.bare();
    let request = &case.subjects.first()?.usage.request;
    let own_error = error_type(result)?;
    (case.call(request.site)? == call).then_some(())?;
    let library = request.library.as_ref()?.name.replace('-', "_");
    let imports_anyhow = handler
        .file_text()
        .lines()
        .any(|line| line.starts_with("use anyhow") && has_word(line, "Result"));
    match own_error {
        _ if own_error.starts_with(&format!("{library}::")) => Some(""),
        "Result" if imports_anyhow => Some(".into()"),
        _ => (own_error.starts_with("anyhow::") || own_error.starts_with("Box<dyn"))
            .then_some(".into()"),
    }
}

/// `E` of `Result<T, E>`, or the alias that stands for it.
fn error_type(result: &str) -> Option<&str> {
    let (alias, arguments) = result.strip_suffix('>')?.split_once('<')?;
    let mut depth = 0;
    let comma = arguments.find(|c: char| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == ',' && depth == 0
    });
    alias
        .ends_with("Result")
        .then(|| comma.map_or(alias, |at| arguments[at + 1..].trim()))
}
