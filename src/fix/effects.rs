//! What a piece of code can do, as far as its syntax shows. A call that is not known may do anything.

use super::syntax::{Kind, Node, Role, has_word};
use crate::tables::libraries::fixes::LanguageFixes;

/// Whether code does nothing but compute, assign and log.
pub(super) fn is_quiet(code: Node) -> bool {
    is_quiet_but_for(code, &|_| false)
}

/// As [`is_quiet`], leaving out the parts that are `allowed`.
pub(super) fn is_quiet_but_for(code: Node, allowed: &dyn Fn(Node) -> bool) -> bool {
    let pure_calls = &LanguageFixes::of(code.language()).pure_calls;
    match code.kind() {
        _ if allowed(code) || is_log(code) => true,
        Kind::Macro => !has_word(code.text(), "await") && code.macro_name() != "select",
        Kind::Await | Kind::With => false,
        Kind::Call if !pure_calls.iter().any(|name| name == code.last_name()) => false,
        _ => code.children().all(|it| is_quiet_but_for(it, allowed)),
    }
}

pub(super) fn is_log(call: Node) -> bool {
    let is_logger = |it: Node| it.text().to_lowercase().contains("log") || it.text() == "traceback";
    let log_calls = &LanguageFixes::of(call.language()).log_calls;
    let name = match call.kind() {
        Kind::Call => call.last_name(),
        Kind::Macro => call.macro_name(),
        _ => return false,
    };
    log_calls.iter().any(|it| it == name) && call.receiver().is_none_or(is_logger)
}

/// Whether `code` assigns to a variable or a field that `expression` reads.
pub(super) fn changes(code: Node, expression: Node) -> bool {
    let is_read = |target: Node| {
        expression
            .descendants()
            .any(|it| it.text() == target.text())
    };
    targets(code).any(|target| match target.kind() {
        Kind::Name | Kind::Attribute => is_read(target),
        _ => target.all(Kind::Name).any(is_read),
    })
}

/// What the assignments, updates, loops and mutable borrows in some code write to.
pub(super) fn targets(code: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    code.descendants().filter_map(|it| match it.kind() {
        Kind::Assignment | Kind::Update | Kind::For => it.child(Role::Left),
        Kind::Unary if it.text().starts_with("&mut ") => it.only_child(),
        Kind::Loose if it.operator() == ":=" => it.children().next(),
        _ => None,
    })
}

/// The expression that a variable was last given, if that was plainly earlier in the same block.
pub(super) fn value_of(variable: Node<'_>) -> Option<Node<'_>> {
    let earlier = variable
        .of_kind(Kind::Name)?
        .statement()?
        .earlier_siblings();
    let last = earlier.filter(|it| changes(*it, variable)).last()?;
    let assignment = last.bare().of_kind(Kind::Assignment)?;
    assignment.child(Role::Left)?.of_kind(Kind::Name)?;
    assignment.child(Role::Right)
}

pub(super) fn is_exit(node: Node) -> bool {
    match node.kind() {
        Kind::Raise | Kind::Return | Kind::Break => true,
        Kind::Macro => matches!(node.macro_name(), "bail" | "panic"),
        _ => false,
    }
}

/// Whether a statement, or the end of a block, leaves the loop that it is in.
pub(super) fn leaves(code: Node) -> bool {
    match code.kind() {
        Kind::Block | Kind::Else => code.children().last().is_some_and(leaves),
        _ => is_exit(code.bare()),
    }
}

/// Whether this is an `except` clause, or the match arm or `if let` of an `Err`.
pub(super) fn takes_error(branch: Node) -> bool {
    let pattern = match branch.kind() {
        Kind::Handler if branch.is_python() => return true,
        Kind::Handler => Some(branch),
        Kind::If => (branch.child(Role::Condition)).and_then(|it| it.of_kind(Kind::Let)),
        _ => None,
    };
    (pattern.and_then(|it| it.child(Role::Left))).is_some_and(|it| it.text().starts_with("Err"))
}

/// The statements that run after `statement` until the loop goes round.
pub(super) fn rest_of_round<'a>(statement: Node<'a>, repeat: Node<'a>) -> Vec<Node<'a>> {
    let around = statement.ancestors().take_while(|it| *it != repeat);
    let later = around.flat_map(|it| {
        let is_in_block = it.parent().is_some_and(|it| it.is(Kind::Block));
        (it.later_siblings()).filter(move |next| is_in_block || next.is(Kind::Finally))
    });
    later
        .take_while(|it| !it.bare().is(Kind::Continue))
        .collect()
}
