//! Awaits a pause that blocks the executor. Other tasks then run in the middle, so this is never safe.

use super::Fixer;
use super::pause::statement_of;
use crate::fix::case::distinct;
use crate::fix::draft::Draft;
use crate::fix::syntax::{Node, Role, has_word};
use crate::fix::{callers, recipe};

pub(super) const FIXER: Fixer = Fixer {
    rule: "blocking-sleep",
    may_be_safe: false,
    write: await_pauses,
};

fn await_pauses(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let pauses = (case.retried()).flat_map(|it| it.pauses.iter().chain(&it.last_pause));
    let blocking = pauses.filter(|pause| pause.blocks_executor);
    draft.title = "await the pause".to_owned();
    let mut sites = distinct(blocking.filter_map(|pause| pause.site)).into_iter();
    sites.try_for_each(|site| await_sleep(draft, case.call(site)?))
}

fn await_sleep<'a>(draft: &mut Draft<'a>, sleep: Node<'a>) -> Option<()> {
    let case = draft.case;
    statement_of(sleep).filter(|_| sleep.last_name() == "sleep")?;
    let scope = sleep.scope()?.text();
    let is_async = has_word(scope.split(['(', '{', '|']).next()?, "async");
    draft.require(is_async, "the pause is in a function that is not async")?;
    let why = "a lock may be held here or by a caller, and an `await` under it can deadlock";
    draft.require(!callers::may_hold_lock(case, sleep), why)?;
    let why = "a value that is not `Send` may be alive at the pause";
    draft.require(sleep.is_python() || !has_word(scope, "dyn"), why)?;

    let (callee, text) = (sleep.child(Role::Callee)?, sleep.file_text());
    let recipes = case.language_fixes().fixes.async_sleep.iter();
    let mut fitting = recipes.filter(|it| !it.unless.iter().any(|word| has_word(text, word)));
    fitting.find_map(|recipe| {
        recipe::check_usable(draft, None, recipe, sleep.span().file)?;
        draft.attempt(|draft| draft.rewrite(callee, recipe.value.as_ref()?))
    })?;
    if !sleep.is_python() {
        draft.insert(sleep, sleep.end(), ".await");
    }
    Some(())
}
