//! Fixes to the pause between tries.

use super::case::{Case, distinct};
use super::draft::{Draft, fresh_name};
use super::recipe;
use super::syntax::{Kind, Node, Role, has_word};
use crate::layer::{Behaviour, Pause};
use crate::tables::libraries::fixes::Recipe;

/// In seconds: the least that is above the first pause is used.
const CEILINGS: [f64; 3] = [60.0, 300.0, 600.0];

pub(super) fn add_jitter<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let steady = || {
        let unjittered = case
            .retried()
            .filter(|it| !it.real_pauses().any(|pause| pause.is_random));
        let own = unjittered.filter(|it| !it.sleeps_server_wait() && it.real_pauses().count() > 1);
        own.flat_map(Behaviour::real_pauses)
    };
    let shortest = steady().filter_map(Pause::longest).reduce(f64::min);
    // A long pause needs a wide spread, and a short one must stay short.
    let seconds = shortest.map_or(1.0, |it| {
        if it < 1.0 {
            it.max(0.001)
        } else {
            (it / 2.0).clamp(1.0, 30.0).floor()
        }
    });
    let millis = (seconds * 1e3).round();
    let base = Draft::new(case, "add a random part to each pause");
    let base = base.with("seconds", millis / 1e3).with("millis", millis);
    if case.layer.origin.library().is_some() {
        return recipe::on_layer(&base, |fixes| &fixes.jitter);
    }
    let lengths = case
        .sleeps(steady())
        .and_then(|calls| calls.into_iter().map(length).collect::<Option<Vec<_>>>());
    let recipes = case.language_fixes().jitter.iter();
    let drafts = recipes.filter_map(|recipe| {
        base.attempt(|draft| {
            lengths
                .as_ref()?
                .iter()
                .try_for_each(|it| rewrite(draft, recipe, *it))
        })
    });
    drafts.collect()
}

pub(super) fn add_ceiling<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let growing = || {
        let own = case.retried().filter(|it| !it.sleeps_server_wait());
        own.filter(|it| {
            it.pause_lengths()
                .is_some_and(|all| all.first() < all.last())
        })
        .flat_map(Behaviour::real_pauses)
        .filter(|pause| !pause.has_ceiling)
    };
    let first = growing().find_map(Pause::longest).unwrap_or_default();
    let Some(seconds) = CEILINGS.into_iter().find(|ceiling| *ceiling > first) else {
        return Vec::new();
    };
    let base = Draft::new(case, format!("cap the pause at {seconds} s"));
    let base = base.with("seconds", seconds).with("millis", seconds * 1e3);
    if case.layer.origin.library().is_some() {
        return recipe::on_layer(&base, |fixes| &fixes.ceiling);
    }
    let calls = case.sleeps(growing()).unwrap_or_default();
    let cap = |recipe: &Recipe, at_source: bool| {
        base.attempt(|draft| {
            let lengths = calls
                .iter()
                .map(|call| length(*call))
                .collect::<Option<Vec<_>>>()?;
            let parts = lengths.into_iter().map(|it| steady_part(it, at_source));
            distinct(parts)
                .into_iter()
                .try_for_each(|it| rewrite(draft, recipe, it))
        })
    };
    let recipes = case.language_fixes().ceiling.iter();
    recipes
        .flat_map(|it| [cap(it, true), cap(it, false)])
        .flatten()
        .collect()
}

/// What to cap: not the random part, and with `at_source` the assignment, which a log line may show.
fn steady_part(length: Node<'_>, at_source: bool) -> Node<'_> {
    let random = length.child(Role::Right).filter(|it| {
        ["rand", "uniform", "jitter"]
            .iter()
            .any(|word| it.text().contains(word))
    });
    if let (Kind::Binary, "+", Some(_), Some(left)) = (
        length.kind(),
        length.operator(),
        random,
        length.child(Role::Left),
    ) {
        return steady_part(left, at_source);
    }
    let earlier = length
        .statement()
        .into_iter()
        .flat_map(Node::earlier_siblings);
    let assignments = earlier.filter_map(|it| it.bare().of_kind(Kind::Assignment));
    let source = assignments
        .filter(|it| {
            it.child(Role::Left)
                .is_some_and(|name| name.text() == length.text())
        })
        .last();
    match source
        .and_then(|it| it.child(Role::Right))
        .filter(|_| at_source)
    {
        Some(value) => steady_part(value, false),
        None => length,
    }
}

/// The argument of a call that plainly sleeps.
fn length(sleep: Node<'_>) -> Option<Node<'_>> {
    let name = sleep.last_name();
    let first = sleep.arguments().next().filter(|it| !it.is(Kind::Splat))?;
    let is_plain = name.ends_with("sleep") || sleep.is_python() && name == "wait";
    first
        .of_kind(Kind::Keyword)
        .map_or(Some(first), |it| it.child(Role::Value))
        .filter(|_| is_plain)
}

fn rewrite<'a>(draft: &mut Draft<'a>, recipe: &Recipe, node: Node<'a>) -> Option<()> {
    if !recipe::is_usable(draft.case, None, recipe, node.span().file)
        || recipe
            .unless
            .iter()
            .any(|word| has_word(node.file_text(), word))
    {
        return None;
    }
    if let Some(helper) = &recipe.helper {
        draft.define(node, helper)?;
    }
    draft.rewrite(node, recipe.value.as_ref()?)
}

pub(super) fn await_sleep<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let pauses = case
        .retried()
        .flat_map(|it| it.pauses.iter().chain(&it.last_pause));
    let calls = case
        .sleeps(pauses.filter(|pause| pause.blocks_executor))
        .unwrap_or_default();
    let base = Draft::new(case, "await the pause");
    let convert = |draft: &mut Draft<'a>, recipe: &Recipe, call: Node<'a>| {
        let scope = call.scope().filter(|_| call.last_name() == "sleep")?;
        let is_async = has_word(scope.text().split(['(', '{', '|']).next()?, "async");
        // A lock that is held over an `await` can deadlock, and in Rust may not compile.
        if !is_async || holds_lock(call, scope) {
            return None;
        }
        rewrite(draft, recipe, call.child(Role::Callee)?)?;
        if !call.is_python() {
            draft.insert(call, call.end(), ".await");
        }
        Some(())
    };
    let recipes = case.language_fixes().async_sleep.iter();
    recipes
        .filter_map(|recipe| {
            base.attempt(|draft| {
                calls
                    .iter()
                    .try_for_each(|call| convert(draft, recipe, *call))
            })
        })
        .collect()
}

fn holds_lock(call: Node, scope: Node) -> bool {
    if call.is_python() {
        let mut headers = call
            .ancestors()
            .filter_map(|it| it.text().strip_prefix("with ")?.lines().next());
        return headers.any(|header| header.to_lowercase().contains("lock"));
    }
    let is_pinned = |it: Node| {
        matches!(
            it.last_name(),
            "lock" | "borrow" | "borrow_mut" | "rng" | "thread_rng"
        )
    };
    let is_awaited = |it: &Node| it.parent().is_some_and(|parent| parent.is(Kind::Await));
    scope
        .all(Kind::Call)
        .filter(|it| !is_awaited(it))
        .any(is_pinned)
}

pub(super) fn skip_last_pause<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let calls = case.sleeps(case.retried().filter_map(|it| it.last_pause.as_ref()));
    let (Some(repeat), Some(calls)) = (case.body(), calls) else {
        return Vec::new();
    };
    let base = Draft::new(case, "sleep only when a try is left");
    let draft = |is_counted: bool| {
        base.attempt(|draft| {
            let condition = match repeat.kind() {
                Kind::For => steps_left(draft, repeat)?,
                _ => goes_on(repeat, is_counted)?,
            };
            calls.iter().try_for_each(|call| {
                let statement = sleeping_statement(case, repeat, *call)?;
                draft.guard(statement, &condition)
            })
        })
    };
    [true, false].into_iter().filter_map(draft).collect()
}

/// The statement of the loop that only sleeps, itself or through the helper that holds `sleep`.
pub(super) fn sleeping_statement<'a>(
    case: &Case,
    repeat: Node<'a>,
    sleep: Node<'a>,
) -> Option<Node<'a>> {
    let call = match repeat.contains(sleep) {
        true => sleep,
        false => {
            let helper = case.program.def_at(sleep.span().file, sleep.span().start)?;
            let name = &case.program.def(helper).name;
            let mut calls = repeat
                .all(Kind::Call)
                .filter(|call| call.last_name() == name);
            calls.next().filter(|_| calls.next().is_none())?
        }
    };
    call.statement().filter(|it| it.bare() == call)
}

/// A test that a `for` loop is not in its last round.
fn steps_left<'a>(draft: &mut Draft<'a>, repeat: Node<'a>) -> Option<String> {
    let (target, steps) = (
        repeat.child(Role::Left)?.of_kind(Kind::Name)?,
        repeat.child(Role::Right)?,
    );
    let name = match target.text() {
        "_" => {
            fresh_name(repeat, &["attempt", "tried"]).inspect(|name| draft.replace(target, name))?
        }
        name => name,
    };
    let bounds: Vec<_> = match steps.kind() {
        Kind::Range => steps.children().collect(),
        Kind::Call if steps.last_name() == "range" => steps.arguments().collect(),
        _ => return None,
    };
    // The limit is worked out again in each round, so it must not do anything.
    let end = *bounds
        .last()
        .filter(|it| bounds.len() <= 2 && !it.has(Kind::Call) && !it.has(Kind::Loose))?;
    if steps.operator() == "..=" {
        return Some(format!("{name} < {}", end.text()));
    }
    let adds_one =
        end.operator() == "+" && end.child(Role::Right).is_some_and(|it| it.text() == "1");
    Some(match end.text().parse::<u64>() {
        Ok(number) => format!("{name} < {}", number.checked_sub(1)?),
        _ if adds_one => format!("{name} < {}", end.child(Role::Left)?.text()),
        _ if end.is(Kind::Binary) => format!("{name} + 1 < ({})", end.text()),
        _ => format!("{name} < {} - 1", end.text()),
    })
}

/// A test that a `while` loop will go round again, before or after its counter has moved.
fn goes_on(repeat: Node, is_counted: bool) -> Option<String> {
    let condition = repeat.child(Role::Condition)?;
    if condition.has(Kind::Call)
        || condition.has(Kind::Let)
        || condition.has(Kind::Loose)
        || condition.text().contains('\n')
    {
        return None;
    }
    if is_counted {
        return Some(condition.text().to_owned());
    }
    let (counter, limit) = (
        condition.children().next()?.text(),
        condition.children().nth(1)?.text(),
    );
    match condition.operator() {
        "<" => Some(format!("{counter} + 1 < {limit}")),
        "<=" => Some(format!("{counter} < {limit}")),
        ">" => Some(format!("{counter} > {}", limit.parse::<u64>().ok()? + 1)),
        _ => None,
    }
}
