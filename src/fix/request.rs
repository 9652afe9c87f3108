//! Fixes to what one attempt does: its timeout, and the statuses that count as failures.

use super::case::{Case, distinct};
use super::draft::Draft;
use super::recipe;
use super::syntax::{Kind, Node};
use crate::layer::Timeout;

/// What the OpenAI and Anthropic SDKs allow, since a long completion takes minutes.
const LLM_SECONDS: u64 = 600;
const OTHER_SECONDS: u64 = 60;
/// The most recipes that one library has for a timeout.
const ALTERNATIVES: usize = 2;

pub(super) fn add_timeout<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let requests = case.subjects.iter().map(|it| &it.usage.request);
    let requests: Vec<_> = requests
        .filter(|it| it.timeout == Timeout::Missing)
        .collect();
    let is_llm = requests.iter().any(|it| it.target.is_llm());
    let seconds = if is_llm { LLM_SECONDS } else { OTHER_SECONDS };
    let base = Draft::new(case, format!("give each attempt a timeout of {seconds} s"));
    let base = base.with("seconds", seconds).with("millis", seconds * 1000);
    let draft = |choice: usize| {
        base.attempt(|draft| {
            let mut done = Vec::new();
            for request in &requests {
                let library = case.table(request.library.as_ref()?)?;
                let recipe = library.fixes.timeout.get(choice)?;
                // A wrapper such as LangChain's need not pass the SDK's options on.
                let name = case.node(request.site)?.call()?.last_name();
                let is_wrapped = !library.fixes.retries.is_empty()
                    && !library.calls.iter().any(|call| call.ends_with(name));
                let site = if recipe.on_client || is_wrapped {
                    request.client?
                } else {
                    request.site
                };
                let call = case.node(site)?.call()?;
                if !done.contains(&call) {
                    recipe::is_usable(case, Some(library), recipe, site.file).then_some(())?;
                    recipe::follow(draft, recipe, call, "")?;
                    done.push(call);
                }
            }
            Some(())
        })
    };
    (0..ALTERNATIVES).filter_map(draft).collect()
}

pub(super) fn add_overload<'a>(case: &'a Case<'a>) -> Vec<Draft<'a>> {
    let base = Draft::new(case, "retry 529 too");
    let numbers = case
        .definitions_with(&["50"])
        .into_iter()
        .flat_map(|it| it.all(Kind::Number));
    let mut drafts: Vec<_> = numbers
        .filter_map(|it| base.attempt(|draft| extend_list(draft, it)))
        .collect();

    let clients = case
        .subjects
        .iter()
        .filter_map(|it| it.usage.request.library.as_deref());
    for library in distinct(clients)
        .into_iter()
        .filter_map(|it| case.table(it))
    {
        for recipe in &library.fixes.overload {
            let nodes = case
                .definitions_with(&recipe.inside)
                .into_iter()
                .flat_map(Node::descendants);
            let classes = nodes.filter(|it| {
                recipe.inside.iter().any(|name| name == it.last_name())
                    && !it.is(Kind::Call)
                    && it
                        .parent()
                        .is_some_and(|parent| !parent.is(Kind::Attribute))
                    && recipe::is_usable(case, Some(library), recipe, it.span().file)
            });
            drafts.extend(classes.filter_map(|class| {
                let (added, is_listed) =
                    (recipe.value.as_ref()?, class.parent()?.is(Kind::Sequence));
                let template = match (is_listed, class.starts_line()) {
                    (true, true) => format!("$old,\n{}{added}", class.indent()),
                    (true, false) => format!("$old, {added}"),
                    (false, _) => format!("($old, {added})"),
                };
                base.attempt(|draft| draft.rewrite(class, &template))
            }));
        }
    }
    drafts
}

/// Adds 529 after the last 5xx of a list or a pattern.
fn extend_list(draft: &mut Draft, number: Node) -> Option<()> {
    let is_earlier = |it: Node| {
        it.text()
            .parse()
            .is_ok_and(|status: u16| (500..529).contains(&status))
    };
    let text = number.file_text();
    let (before, after) = (
        text[..number.start()].trim_end(),
        text[number.end()..].trim_start(),
    );
    let following = after.trim_start_matches([',', '|']).trim_start();
    if !is_earlier(number)
        || ["50", "51", "52"]
            .iter()
            .any(|it| following.starts_with(it))
    {
        return None;
    }
    let is_listed = number.parent()?.is(Kind::Sequence);
    let is_pattern = !number.is_python() && (before.ends_with('|') || after.starts_with("| "));
    let gap = if number.starts_line() && is_listed {
        format!("\n{}", number.indent())
    } else {
        " ".to_owned()
    };
    let separator = if is_listed { "," } else { " |" };
    (is_listed || is_pattern)
        .then(|| draft.insert(number, number.end(), &format!("{separator}{gap}529")))
}
