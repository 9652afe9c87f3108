//! Sleeps only when a try is left.

use super::Fixer;
use super::pause::{length, own_sleeps, statement_of};
use crate::fix::callers;
use crate::fix::draft::Draft;
use crate::fix::effects::{changes, is_exit, is_quiet, is_quiet_but_for, leaves, rest_of_round};
use crate::fix::syntax::{Kind, Node, Role};

pub(super) const FIXER: Fixer = Fixer {
    rule: "sleep-after-last-attempt",
    may_be_safe: true,
    write: skip_last_pause,
};

const NO_LAST_ROUND: &str = "the layer is not a loop whose header shows its last round";

fn skip_last_pause(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let repeat = case.body().filter(|it| it.is_loop());
    let repeat = draft.need(repeat, NO_LAST_ROUND)?;
    let pauses = || case.retried().filter_map(|it| it.last_pause.as_ref());
    let sleeps = own_sleeps(draft, pauses())?;
    let why = "another layer retries this one, so the last pause comes before its next try";
    draft.require(case.above.is_empty(), why)?;
    let why = "the code after the loop does more than give up, and may need the pause";
    draft.require(only_gives_up(repeat), why)?;
    let steps_left = match repeat.kind() {
        Kind::For => steps_left(draft, repeat),
        _ => None,
    };
    for sleep in sleeps {
        let statement = statement_of(sleep)?;
        let rest = rest_of_round(statement, repeat);
        let is_idle = |it: &Node| is_quiet(*it) && !it.descendants().any(is_exit);
        draft.require(
            rest.iter().all(is_idle),
            "the round goes on after the pause, and may need it",
        )?;
        let why = "working out the length of the pause may have an effect of its own";
        draft.require(is_quiet(length(sleep)?), why)?;
        let condition = steps_left.clone().or_else(|| goes_on(repeat, &rest));
        let condition = draft.need(condition, NO_LAST_ROUND)?;
        let mut tests = sleep.ancestors().take_while(|it| *it != repeat);
        if tests.any(|it| {
            it.child(Role::Condition)
                .is_some_and(|it| it.text() == condition)
        }) {
            return None;
        }
        draft.guard(statement, &condition)?;
    }
    draft.title = "sleep only when a try is left".to_owned();
    let skips_a_draw = pauses().any(|it| it.is_random) && case.is_seeded();
    draft.is_safe = !skips_a_draw && !callers::may_try_again(case);
    Some(())
}

/// Whether nothing runs between the loop and the end of its function but logging and giving up.
fn only_gives_up(repeat: Node) -> bool {
    let builds_error =
        |it: Node| (it.is(Kind::Raise) || it.last_name() == "Err") && !it.has(Kind::Await);
    let is_idle = |code: Node| is_quiet_but_for(code, &builds_error);
    let Some(function) = repeat.scope() else {
        return false;
    };
    let around = || repeat.ancestors().take_while(|it| *it != function);
    let may_be_caught = around().any(|it| it.is(Kind::Try));
    let mut later = repeat
        .child(Role::Otherwise)
        .into_iter()
        .collect::<Vec<_>>();
    for level in around() {
        if level.is_loop() && level != repeat {
            return false;
        }
        // The other branches of an `if` or a `match` do not run.
        if level
            .parent()
            .is_some_and(|it| matches!(it.kind(), Kind::Block | Kind::Try))
        {
            later.extend(level.later_siblings());
        }
        if later.iter().any(|it| leaves(*it) && !it.has(Kind::Break)) && !may_be_caught {
            break;
        }
    }
    later.into_iter().all(is_idle)
}

/// A test that a `for` loop is not in its last round.
fn steps_left<'a>(draft: &mut Draft<'a>, repeat: Node<'a>) -> Option<String> {
    let target = repeat.child(Role::Left)?.of_kind(Kind::Name)?;
    let (steps, body) = (repeat.child(Role::Right)?, repeat.child(Role::Body)?);
    let bounds: Vec<_> = match steps.kind() {
        Kind::Range => steps.children().collect(),
        Kind::Call if steps.child(Role::Callee)?.text() == "range" => steps.arguments().collect(),
        _ => return None,
    };
    let end = *bounds
        .last()
        .filter(|it| bounds.len() <= 2 && it.end() + 1 >= steps.end())?;
    let name = match target.text() {
        // Python can read `_`, and it is often gettext.
        "_" if repeat.is_python() && repeat.root().mentions("_").any(is_read) => return None,
        "_" => (draft.fresh_name(repeat, &["attempt", "tried"]))
            .inspect(|name| draft.replace(target, name))?,
        name => Some(name).filter(|_| !changes(body, target))?,
    };
    // The limit is worked out again in each round, so it must stay as it is.
    if !is_plain(end) || changes(body, end) {
        return None;
    }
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

fn is_read(name: Node) -> bool {
    let is_target =
        |it: Node| it.role() == Role::Left && it.parent().is_some_and(|it| !it.is(Kind::Binary));
    !name.ancestors().any(is_target)
}

/// Names, numbers and operators, on one line.
fn is_plain(expression: Node) -> bool {
    use Kind::{Attribute, Binary, Name, Number, Parenthesised};
    let is_part = |it: Node| {
        matches!(
            it.kind(),
            Name | Attribute | Number | Binary | Parenthesised
        )
    };
    expression.descendants().all(is_part) && !expression.text().contains('\n')
}

/// A test that a `while` loop will go round again, given the statements left in this round.
fn goes_on(repeat: Node, rest: &[Node]) -> Option<String> {
    let condition = repeat.child(Role::Condition).filter(|it| is_plain(*it))?;
    let mut steps = rest.iter().filter(|it| changes(**it, condition));
    let Some(step) = steps.next() else {
        return changes(repeat, condition).then(|| condition.text().to_owned());
    };
    let step = step.bare().of_kind(Kind::Update)?;
    let mut operands = condition.children().map(Node::text);
    let (counter, limit) = (operands.next()?, operands.next()?);
    let is_single = steps.next().is_none() && operands.next().is_none();
    if !is_single || !step.children().map(Node::text).eq([counter, "1"]) {
        return None;
    }
    match (condition.operator(), step.operator()) {
        ("<", "+=") => Some(format!("{counter} + 1 < {limit}")),
        (">", "-=") => Some(format!("{counter} > {}", limit.parse::<u64>().ok()? + 1)),
        ("<=", "+=") => Some(format!("{counter} + 1 <= {limit}")),
        _ => None,
    }
}
