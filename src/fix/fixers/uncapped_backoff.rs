//! Puts a ceiling on a pause that grows. The layer then gives up sooner, so this is never safe.

use super::Fixer;
use super::pause::{length, own_sleeps};
use crate::fix::case::distinct;
use crate::fix::draft::Draft;
use crate::fix::effects::{changes, value_of};
use crate::fix::recipe;
use crate::fix::syntax::{Kind, Node, Role};
use crate::layer::{Behaviour, Count, Hazard, Pause};
use crate::rules::words;

pub(super) const FIXER: Fixer = Fixer {
    rule: "uncapped-backoff",
    may_be_safe: false,
    write: add_ceiling,
};

/// In seconds: the least that is above the first pause is used.
const CEILINGS: [f64; 3] = [60.0, 300.0, 600.0];

fn add_ceiling(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let grows = |it: &&Behaviour| {
        !it.sleeps_server_wait()
            && it
                .pause_lengths()
                .is_some_and(|all| all.first() < all.last())
    };
    let growing = || case.retried().filter(grows);
    let pauses = || (growing().flat_map(Behaviour::real_pauses)).filter(|it| !it.has_ceiling);
    let first = pauses().find_map(Pause::longest)?;
    let seconds = CEILINGS.into_iter().find(|ceiling| *ceiling > first)?;
    draft.set_duration(seconds);
    let loss = growing().find_map(|it| lost_patience(it, seconds));
    draft.title = format!("cap the pause at {seconds} s{}", loss.unwrap_or_default());
    if case.layer.origin.library().is_some() {
        return recipe::on_layer(draft, |fixes| &fixes.ceiling).map(drop);
    }

    let may_overflow = |it: &Behaviour| {
        !matches!(it.attempts, Count::Exactly(_))
            || (it.hazards.iter()).any(|it| matches!(it, Hazard::Overflow { .. }))
    };
    let why = "the term under a cap would go on growing, and overflow once tries come faster";
    draft.require(!growing().any(may_overflow), why)?;
    let (layer, is_random) = (case.body()?, pauses().any(|it| it.is_random));
    let template = case
        .language_fixes()
        .fixes
        .ceiling
        .first()?
        .value
        .as_ref()?;
    let sleeps = own_sleeps(draft, pauses())?;
    let lengths: Option<Vec<_>> = sleeps.into_iter().map(length).collect();
    // The variable is capped where it is set, since a log line may show it.
    let sources = lengths?.into_iter().map(|it| value_of(it).unwrap_or(it));
    distinct(sources).into_iter().try_for_each(|whole| {
        let part = if is_random {
            steady_part(whole, layer)
        } else {
            Some(whole)
        };
        let part = draft.need(part, "the random part of the pause may grow too")?;
        draft.rewrite(part, template)
    })
}

/// " (gives up after 8 min, not 2.3 hours)", if every pause is known.
fn lost_patience(behaviour: &Behaviour, ceiling: f64) -> Option<String> {
    let lengths = behaviour.pause_lengths()?;
    (behaviour.attempts == Count::Exactly(lengths.len() as u64 + 1)).then(|| {
        let after = words::duration(lengths.iter().map(|it| it.min(ceiling)).sum());
        let before = words::duration(lengths.iter().sum());
        format!(" (gives up after {after}, not {before})")
    })
}

/// `a` of `a + b`, where `b` is drawn from the same range on every try.
fn steady_part<'a>(length: Node<'a>, layer: Node<'a>) -> Option<Node<'a>> {
    (length.is(Kind::Binary) && length.operator() == "+").then_some(())?;
    let (steady, random) = (length.child(Role::Left)?, length.child(Role::Right)?);
    let random = value_of(random).unwrap_or(random);
    let is_fixed = layer.is_loop() && random.is(Kind::Call) && !changes(layer, random);
    let calls_method = |it: Node| it.receiver().is_some_and(|it| it.text() == "self");
    (is_fixed && !random.descendants().any(calls_method) && changes(layer, steady))
        .then(|| value_of(steady).unwrap_or(steady))
}
