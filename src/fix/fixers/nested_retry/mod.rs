//! Leaves each failure to one layer: by turning the client's retries off for a call, or by removing the
//! outer layer.

mod other_errors;
mod removal;

use super::Fixer;
use crate::fix::case::{distinct, only};
use crate::fix::draft::Draft;
use crate::fix::syntax::{Kind, Node, Role};
use crate::fix::{callers, recipe};
use crate::layer::{Behaviour, Count, Failure, Request, rank};
use crate::rules::words;
use crate::tables::libraries::{Library, LibraryKind};

pub(super) const FIXER: Fixer = Fixer {
    rule: "nested-retry",
    may_be_safe: false,
    write: keep_one_layer,
};

/// A layer that pauses longer than this in all outlasts a rate limit's minute, which no client does.
const PATIENT_SECONDS: f64 = 60.0;

fn keep_one_layer(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    draft.require(case.is_python(), "this fix is for Python only")?;
    let nested = case.retried().filter(|it| !it.inner.is_empty());
    let worst = nested.max_by_key(|it| rank(it.requests))?;
    let is_seen = |it: &Behaviour| !it.is_doubtful && !it.has_hidden_inner && it.outer.is_none();
    let why = "not every test and setting of the layers can be read";
    draft.require(
        case.behaviours()
            .filter(|it| is_worth_retrying(it))
            .all(is_seen),
        why,
    )?;
    let name = words::other_layer(&worst.inner[0].origin);
    draft.claim = Some(case.finding.extent);
    let (title, left) = match draft.attempt(turn_client_off) {
        Some(()) => (
            format!("turn off the retries in {name} for this call"),
            worst.attempts,
        ),
        None => (
            format!("remove this layer and leave retrying to {name}"),
            remove(draft, worst)?,
        ),
    };
    draft.title = match (worst.requests, left) {
        (Count::Exactly(before), Count::Exactly(after)) => {
            format!("{title} ({before} → {after} requests)")
        }
        _ => title,
    };
    Some(())
}

/// Right only if the layer does all that the client did: for each failure, the pause and the server's wait.
fn turn_client_off(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let takes_over = |it: &Behaviour| {
        let obeys = case.retried().any(Behaviour::sleeps_server_wait);
        it.inner.iter().all(|inner| {
            it.is_retried()
                && (it.has_pause() || !inner.pauses)
                && (obeys || !inner.obeys_server_wait)
        })
    };
    let mut all = case.behaviours();
    all.all(|it| has_only_client_beneath(it) && (takes_over(it) || !is_worth_retrying(it)))
        .then(|| set_retries(draft, 0))?
}

/// Removes the layer and hands its count to the client if that can be done. Gives the requests left.
fn remove(draft: &mut Draft, worst: &Behaviour) -> Option<Count> {
    let case = draft.case;
    // Code that picks out a rejection to send it again knows something about its server.
    let matters =
        |it: &&Behaviour| is_worth_retrying(it) || it.is_named && it.failure.is_permanent();
    let is_covered = |it: &Behaviour| {
        let beneath = || {
            it.inner
                .iter()
                .filter(|inner| inner.attempts.is_at_least(2))
        };
        beneath().any(|inner| inner.pauses || !it.has_pause())
            && (!it.sleeps_server_wait() || beneath().any(|inner| inner.obeys_server_wait))
    };
    let why = "each layer does something that the other does not";
    draft.require(case.retried().filter(matters).all(is_covered), why)?;
    draft.require(
        !other_errors::may_be_retried(case),
        "the layer may also retry errors that are not the request's",
    )?;
    let is_brief = |it: &Behaviour| {
        let total = it.pause_lengths().map(|all| all.iter().sum::<f64>());
        it.sleeps_server_wait() || total.is_some_and(|it| it <= PATIENT_SECONDS)
    };
    let tries = only(case.retried().map(|it| it.attempts));
    let (Some(Count::Exactly(tries)), true) = (tries, case.retried().all(is_brief)) else {
        return draft.need(
            None,
            "the layer may wait out a longer outage than the one beneath it",
        );
    };

    let left = worst
        .inner
        .iter()
        .try_fold(1, |product: u64, it| match it.attempts {
            Count::Exactly(tries) => product.checked_mul(tries),
            _ => None,
        });
    let is_raised = left.is_some_and(|left| left < tries)
        && case.retried().all(has_only_client_beneath)
        && draft
            .attempt(|draft| set_retries(draft, tries - 1))
            .is_some();
    let why =
        "the layer beneath has fewer tries, and its count cannot be raised for this call alone";
    draft.require(is_raised || left.is_none_or(|left| left >= tries), why)?;
    removal::remove_layer(draft)?;
    Some(left.map_or(Count::Unknown, |left| Count::Exactly(left.max(tries))))
}

fn has_only_client_beneath(behaviour: &Behaviour) -> bool {
    let mut libraries = behaviour.inner.iter().map(|it| it.origin.library());
    behaviour.inner.len() < 2
        && libraries.all(|it| it.is_some_and(|it| it.kind == LibraryKind::Client))
}

/// 408 and 409 are rare, so they count only where the code names them.
fn is_worth_retrying(behaviour: &Behaviour) -> bool {
    match &behaviour.failure {
        Failure::BadAnswer | Failure::CutStream => true,
        failure => {
            failure.is_transient()
                && (behaviour.is_named || !matches!(failure.status(), Some(408 | 409)))
        }
    }
}

/// Sets the client's retries at each request, since the client itself may be shared.
fn set_retries(draft: &mut Draft, retries: u64) -> Option<()> {
    let case = draft.case;
    let nested = case
        .subjects
        .iter()
        .filter(|it| it.usage.behaviours.iter().any(|it| !it.inner.is_empty()));
    let mut requests: Vec<&Request> = nested.map(|it| &it.usage.request).collect();
    requests.sort_by_key(|request| request.site);
    requests.dedup_by_key(|request| request.site);
    for request in requests {
        let library = case.table(request.library.as_ref()?)?;
        let recipe = library.fixes.retries.first()?;
        let (keyword, call) = (recipe.keyword.as_ref()?, case.call(request.site)?);
        // Another caller would lose its retries.
        callers::is_the_layers_own(case, request.site).then_some(())?;
        recipe::check_usable(draft, Some(library), recipe, request.site.file)?;
        let client = client_of(call, library)?;
        let options = match &recipe.method {
            Some(method) if client.last_name() != method => {
                draft.insert(
                    client,
                    client.end(),
                    &format!(".{method}({keyword}={retries})"),
                );
                continue;
            }
            Some(_) => client,
            None => call,
        };
        match recipe::keyword(options, keyword) {
            Some(old) => draft.replace(old, &retries.to_string()),
            None => recipe::add_keyword(draft, options, keyword, &retries.to_string())?,
        }
    }
    Some(())
}

/// `self.client` of `self.client.chat.completions.create(..)`.
fn client_of<'a>(call: Node<'a>, library: &Library) -> Option<Node<'a>> {
    let recipes = library.fixes.retries.iter().flat_map(|it| &it.inside);
    let parts = distinct(
        library
            .calls
            .iter()
            .chain(recipes)
            .flat_map(|it| it.split('.')),
    );
    let mut chain = std::iter::successors(call.receiver(), |it| it.child(Role::Object));
    let client = chain.find(|it| !it.is(Kind::Attribute) || !parts.contains(&it.last_name()))?;
    // A resource that was put in a variable has no options of its own.
    (Some(client) != call.receiver()).then_some(client)
}
