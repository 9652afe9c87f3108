//! Which ways control can take through a loop, and what the code after it can know of them.

use super::walk::{self, statements};
use crate::frontend::ir::{
    Arm, Call, Callee, Expr, Function, Label, Local, Loop, LoopKind, Pattern, Place, Slot, Stmt,
    StmtKind, Wrapper,
};
use crate::project::Span;

/// Whether a round in which nothing fails can be followed by another.
pub(super) fn repeats_without_failure(it: &Loop) -> bool {
    let mut continues = false;
    falls_through(&it.body, it.label, &mut continues) || continues
}

/// Whether a function gives no result, and has an endless loop that waits for something and then goes round.
pub(crate) fn works_for_ever(function: &Function) -> bool {
    let all = || statements(&function.body);
    let is_nothing = |value: &Expr| match value {
        Expr::Wrap(Wrapper::Ok, inner) => matches!(**inner, Expr::Unit),
        _ => matches!(value, Expr::Unit | Expr::None | Expr::Wrap(Wrapper::Err, _)),
    };
    let gives_result =
        |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Return(Some(value)) if !is_nothing(value));
    let is_work = |stmt: &Stmt| {
        stmt.as_call()
            .is_some_and(|call| call.is_awaited() || !call.is_dropped())
    };
    let is_main_loop = |stmt: &Stmt| {
        let StmtKind::Loop(it) = &stmt.kind else {
            return false;
        };
        // `while let` is lowered to an endless loop round a match.
        let is_test =
            |own: &Stmt| matches!(own.kind, StmtKind::Match { .. }) && own.span == stmt.span;
        matches!(it.kind, LoopKind::Forever)
            && !it.body.iter().any(is_test)
            && walk::calls(&it.body).any(Call::is_awaited)
            && repeats_without_failure(it)
            && !all().any(|later| later.span.start >= stmt.span.end && is_work(later))
    };
    !all().any(gives_result) && all().any(is_main_loop)
}

/// Whether a block can run to its end with no handler taken. Notes a `continue` on the way.
fn falls_through(block: &[Stmt], label: Label, continues: &mut bool) -> bool {
    block.iter().all(|stmt| {
        let mut falls = |block: &[Stmt]| falls_through(block, label, continues);
        match &stmt.kind {
            StmtKind::Continue(to) => {
                *continues |= *to == label;
                false
            }
            StmtKind::Return(_) | StmtKind::Raise { .. } | StmtKind::Panic | StmtKind::Break(_) => {
                false
            }
            StmtKind::Try(it) => falls(&it.body) && falls(&it.otherwise),
            StmtKind::If {
                then, otherwise, ..
            } => falls(then) | falls(otherwise),
            StmtKind::With { body, .. } => falls(body),
            StmtKind::Choose(blocks) => blocks.iter().fold(false, |any, it| any | falls(it)),
            StmtKind::Match { arms, .. } => {
                // What follows an arm for every `Ok` is for errors.
                let last = arms.iter().position(takes_every_success);
                let open = &arms[..last.map_or(arms.len(), |at| at + 1)];
                let successes = open.iter().filter(|arm| !takes_error(&arm.pattern));
                let may_miss = last.is_none() && arms.len() == 1;
                successes.fold(may_miss, |any, arm| any | falls(&arm.body))
            }
            _ => {
                stmt.each_block(&mut |inner| _ = falls(inner));
                true
            }
        }
    })
}

fn takes_every_success(arm: &Arm) -> bool {
    let is_any = |pattern: &Pattern| match pattern {
        Pattern::Bind(_, inner) => matches!(**inner, Pattern::Any),
        _ => matches!(pattern, Pattern::Any),
    };
    arm.guard.is_none()
        && matches!(&arm.pattern, Pattern::Wrapped(Wrapper::Ok, inner) if is_any(inner))
}

pub(super) fn takes_error(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Wrapped(Wrapper::Err, _) => true,
        Pattern::Wrapped(_, inner) | Pattern::Bind(_, inner) => takes_error(inner),
        Pattern::Or(options) | Pattern::Tuple(options) => options.iter().any(takes_error),
        _ => false,
    }
}

/// The statement after a loop, if nothing from there on reads a variable that the loop may change.
pub(crate) fn sequel_ignoring(function: &Function, extent: Span) -> Option<Span> {
    let all = || statements(&function.body);
    let mut changed: Vec<Slot> = Vec::new();
    for stmt in all().filter(|stmt| extent.contains(stmt.span)) {
        changed.extend(stmt.destination());
        let mut note = |expr: &Expr| expr.each(&mut |part| changed.extend(slot_of(part)));
        match &stmt.kind {
            StmtKind::Assign(Place::Attr(owner, _) | Place::Index(owner, _), _) => note(owner),
            StmtKind::Assign(Place::Global(_) | Place::Local(Local { up: 1.., .. }), _) => {
                return None;
            }
            StmtKind::Assign(Place::Deref(local), _) => changed.push(local.slot),
            StmtKind::Assign(Place::Unpack(_), _) | StmtKind::Yield(_) => return None,
            StmtKind::Call(call) if let Callee::Method(receiver, _) = &call.callee => {
                call.is_dropped().then(|| note(receiver));
            }
            StmtKind::Loop(it) if !it.otherwise.is_empty() => return None,
            StmtKind::Loop(it) if let LoopKind::For { item, .. } = it.kind => changed.push(item),
            _ => {}
        }
    }
    changed.retain(|slot| !function.slots[usize::from(*slot)].is_empty());
    let later = || all().filter(|stmt| stmt.span.start >= extent.end);
    let mut is_read = false;
    for stmt in later() {
        walk::each_expr(std::slice::from_ref(stmt), &mut |part| {
            is_read |= matches!(part, Expr::Closure(_))
                || slot_of(part).is_some_and(|slot| changed.contains(&slot));
        });
    }
    later().next().filter(|_| !is_read).map(|stmt| stmt.span)
}

fn slot_of(expr: &Expr) -> Option<Slot> {
    match expr {
        Expr::Local(Local { up: 0, slot }) => Some(*slot),
        _ => None,
    }
}

/// The collection in which each round leaves the next just those items whose work failed.
pub(super) fn backlog(outer: &Loop) -> Option<Slot> {
    let all = || statements(&outer.body);
    all().find_map(|stmt| {
        let StmtKind::Loop(inner) = &stmt.kind else {
            return None;
        };
        let LoopKind::For { item, .. } = inner.kind else {
            return None;
        };
        // The collection whose method is given the item, as in `failed.append(item)`.
        let holder = |stmt: &Stmt| match stmt.as_call().filter(|call| call.is_dropped())? {
            Call {
                callee: Callee::Method(receiver, _),
                args,
                ..
            } if args.len() == 1 && args[0].value.is_slot(item) => slot_of(receiver),
            _ => None,
        };
        let is_carried_over = |slot| {
            let mut later = all().filter(|it| it.span.start >= stmt.span.end);
            later.any(|it| matches!(&it.kind, StmtKind::Assign(_, value) if value.is_slot(slot)))
        };
        let is_awaited_empty =
            |slot| matches!(&outer.kind, LoopKind::While(test) if test.value.is_slot(slot));
        let is_only_change = |slot| all().filter(|it| holder(it) == Some(slot)).count() == 1;
        statements(&inner.body).find_map(|step| {
            let (successes, failures) = outcomes(step);
            let changed = |blocks: &[&[Stmt]], is_backlog: &dyn Fn(Slot) -> bool| {
                let mut holders = blocks.iter().copied().flatten().filter_map(holder);
                holders.find(|slot| is_backlog(*slot) && is_only_change(*slot))
            };
            changed(&failures, &is_carried_over).or_else(|| changed(&successes, &is_awaited_empty))
        })
    })
}

/// The blocks that follow a success and those that follow a failure, of a statement that tells the two apart.
pub(super) fn outcomes(stmt: &Stmt) -> (Vec<&[Stmt]>, Vec<&[Stmt]>) {
    let (successes, failures): (Vec<&[Stmt]>, Vec<&[Stmt]>) = match &stmt.kind {
        StmtKind::Try(it) => (
            vec![&it.body, &it.otherwise],
            it.handlers.iter().map(|it| &it.body[..]).collect(),
        ),
        StmtKind::Match { arms, .. } => {
            let bodies = |of_errors| {
                let picked = arms
                    .iter()
                    .filter(|arm| takes_error(&arm.pattern) == of_errors);
                picked.map(|arm| &arm.body[..]).collect()
            };
            (bodies(false), bodies(true))
        }
        _ => return Default::default(),
    };
    if failures.is_empty() {
        Default::default()
    } else {
        (successes, failures)
    }
}

/// Whether a function may give `None` other than by running off its end or by passing on a call's result.
pub(crate) fn returns_none_outright(function: &Function) -> bool {
    statements(&function.body).any(|stmt| match &stmt.kind {
        StmtKind::Return(None | Some(Expr::None)) => true,
        StmtKind::Return(Some(value)) => slot_of(value).is_some_and(|slot| {
            statements(&function.body).any(|it| {
                it.destination() == Some(slot) && matches!(it.kind, StmtKind::Assign(_, Expr::None))
            })
        }),
        _ => false,
    })
}
