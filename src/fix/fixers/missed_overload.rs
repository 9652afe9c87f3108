//! Adds 529 to the statuses or the classes that are retried.

use super::Fixer;
use crate::fix::case::{Case, distinct, only};
use crate::fix::draft::Draft;
use crate::fix::recipe;
use crate::fix::syntax::{Kind, Node};

pub(super) const FIXER: Fixer = Fixer {
    rule: "missed-overload",
    may_be_safe: false,
    write: add_overload,
};

fn add_overload(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    draft.title = "retry 529 too".to_owned();
    let code = deciding_code(case)?;
    let nodes = || code.iter().flat_map(|it| it.descendants());
    let why = "no one list of statuses or classes decides what is retried";

    let retried = case.retried().filter(|it| it.failure.is_server_error());
    let retried = distinct(retried.filter_map(|it| it.failure.status()));
    let lists = nodes().filter(|list| {
        let statuses: Vec<_> = list.children().filter_map(server_error).collect();
        retried.iter().all(|status| statuses.contains(status))
    });
    if let Some(list) = only(lists) {
        return extend(draft, list);
    }

    let clients = (case.subjects.iter()).filter_map(|it| it.usage.request.library.as_deref());
    let library = case.table(only(clients)?)?;
    let added = library.fixes.overload.iter().find_map(|recipe| {
        let class = only(nodes().filter(|it| {
            recipe.inside.iter().any(|name| name == it.last_name())
                && !it.is(Kind::Call)
                && it
                    .parent()
                    .is_some_and(|it| !matches!(it.kind(), Kind::Attribute | Kind::Call))
        }))?;
        recipe::check_usable(draft, Some(library), recipe, class.span().file)?;
        let added = recipe.value.as_ref()?;
        let template = match class.parent()?.is(Kind::Sequence) {
            true => format!("$old,{}{added}", gap(class)),
            false => format!("($old, {added})"),
        };
        draft.attempt(|draft| draft.rewrite(class, &template))
    });
    draft.need(added, why)
}

/// The definition that holds the layer, and the constants and functions that the layer names.
fn deciding_code<'a>(case: &Case<'a>) -> Option<Vec<Node<'a>>> {
    let site = case.code.node(case.layer.origin.site)?;
    let names = case.body().unwrap_or(site).descendants();
    let names = names.filter(|it| matches!(it.kind(), Kind::Name | Kind::Attribute));
    let named = names.filter_map(|it| case.code.definition(case.code.meaning(it)?));
    Some(distinct(named.chain([site.root()])))
}

fn server_error(number: Node) -> Option<u16> {
    let status = number.text().parse().ok();
    status.filter(|status| (500..529).contains(status))
}

/// Adds 529 after the last 5xx of a list or a pattern.
fn extend(draft: &mut Draft, list: Node) -> Option<()> {
    let last = list
        .children()
        .filter(|it| server_error(*it).is_some())
        .last()?;
    let text = last.file_text();
    let is_pattern = !last.is_python()
        && (text[..last.start()].trim_end().ends_with('|')
            || text[last.end()..].starts_with(" | "));
    let separator = match list.kind() {
        _ if list.children().any(|it| it.text() == "529") => return None,
        Kind::Sequence => ",",
        _ if is_pattern => " |",
        _ => return None,
    };
    draft.insert(last, last.end(), &format!("{separator}{}529", gap(last)));
    Some(())
}

/// What parts an item from the next: a line break if it has a line of its own.
fn gap(item: Node) -> String {
    match item.starts_line() {
        true => format!("\n{}", item.indent()),
        false => " ".to_owned(),
    }
}
