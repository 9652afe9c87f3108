//! Gives each attempt a timeout, where the request shows how long a good answer may take.

use super::Fixer;
use crate::fix::case::distinct;
use crate::fix::draft::Draft;
use crate::fix::effects::takes_error;
use crate::fix::recipe;
use crate::fix::syntax::{Kind, Node, Role, has_word};
use crate::layer::{Request, Timeout};
use crate::tables::libraries::fixes::LanguageFixes;

pub(super) const FIXER: Fixer = Fixer {
    rule: "missing-timeout",
    may_be_safe: false,
    write: add_timeouts,
};

/// What the OpenAI and Anthropic SDKs allow, since a long completion takes minutes.
const LLM_SECONDS: u32 = 600;
const OTHER_SECONDS: u32 = 60;

fn add_timeouts(draft: &mut Draft) -> Option<()> {
    let requests = draft.case.subjects.iter().map(|it| &it.usage.request);
    let missing = requests.filter(|it| it.timeout == Timeout::Missing);
    let mut limits = Vec::new();
    let mut done = Vec::new();
    for request in missing {
        limits.push(add_timeout(draft, request, &mut done)?);
    }
    let limits = distinct(limits.into_iter().map(|it| it.to_string()));
    draft.title = format!("give each attempt a timeout of {} s", limits.join(" or "));
    Some(())
}

fn add_timeout<'a>(
    draft: &mut Draft<'a>,
    request: &Request,
    done: &mut Vec<Node<'a>>,
) -> Option<u32> {
    let case = draft.case;
    let (library, call) = (
        case.table(request.library.as_ref()?)?,
        case.call(request.site)?,
    );
    let is_form = call.all(Kind::Call).any(|it| it.last_name() == "form");
    let seconds = match request.method.as_deref() {
        Some("GET" | "HEAD" | "DELETE") => Some(OTHER_SECONDS),
        _ if is_form => Some(OTHER_SECONDS),
        _ => request.target.is_llm().then_some(LLM_SECONDS),
    };
    let seconds = draft.need(seconds, "nothing shows how long a good answer may take")?;
    // A Python client's timeout is on each read, and reqwest's is on the whole body.
    let may_be_cut = match call.is_python() {
        true => seconds != LLM_SECONDS && has_word(call.text(), "stream"),
        false => !is_read_at_once(call),
    };
    let why = "the answer may be a stream or a long download, which a timeout would cut off";
    draft.require(!may_be_cut, why)?;

    let recipe = library.fixes.timeout.first()?;
    // A wrapper such as LangChain's need not pass the SDK's options on.
    let is_wrapped = !library.fixes.retries.is_empty()
        && !library
            .calls
            .iter()
            .any(|it| it.ends_with(call.last_name()));
    let place = match recipe.on_client || is_wrapped {
        true => case.call(request.client?)?,
        false => call,
    };
    if !done.contains(&place) {
        done.push(place);
        draft.set_duration(seconds.into());
        recipe::check_usable(draft, Some(library), recipe, place.span().file)?;
        recipe::follow(draft, recipe, place)?;
    }
    Some(seconds)
}

/// Whether a Rust response, or a result that holds one, goes nowhere but to one of the `whole_reads`.
fn is_read_at_once(response: Node) -> bool {
    let table = LanguageFixes::of(response.language());
    if let Some(call) = response.next_in_chain() {
        let is_among = |names: &[String]| names.iter().any(|it| it == call.last_name());
        return is_among(&table.whole_reads)
            || is_among(&table.response_adapters) && is_read_at_once(call);
    }
    let Some(parent) = response.parent() else {
        return false;
    };
    let is_bound_and_read = |pattern: Node, region: Node| {
        let mut names = pattern.all(Kind::Name).filter(|it| it.text() != "_");
        names.all(|name| {
            let mut later = region
                .mentions(name.text())
                .filter(|it| it.start() >= response.end());
            later.all(|it| it == name || is_read_at_once(it))
        })
    };
    let is_read_in = |region: Option<Node>, binder: Node| {
        (binder.child(Role::Left).zip(region))
            .is_some_and(|(pattern, region)| is_bound_and_read(pattern, region))
    };
    match parent.kind() {
        Kind::Await | Kind::Parenthesised => is_read_at_once(parent),
        Kind::Other if parent.text().ends_with('?') => is_read_at_once(parent),
        Kind::Statement => parent.text().ends_with(';'),
        Kind::Macro => parent.file_text()[response.end()..].starts_with(".status()"),
        Kind::Assignment if parent.text().starts_with("let ") => {
            is_read_in(parent.enclosing(Kind::Block), parent)
        }
        Kind::Let => parent
            .parent()
            .is_some_and(|it| takes_error(it) || is_read_in(Some(it), parent)),
        Kind::Match => {
            let mut arms = parent.children().filter(|it| it.is(Kind::Handler));
            arms.all(|arm| takes_error(arm) || is_read_in(Some(arm), arm))
        }
        // The value of an arm is the value of its `match`.
        Kind::Handler => parent.parent().is_some_and(is_read_at_once),
        _ => false,
    }
}
