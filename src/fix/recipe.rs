//! Follows a table's recipe: sets an argument of a call, or adds a method to a chain.

use super::case::{Case, distinct};
use super::draft::Draft;
use super::syntax::{Kind, Node, Role, has_word};
use crate::project::FileId;
use crate::tables::libraries::Library;
use crate::tables::libraries::fixes::{Fixes, Recipe};

/// The places that a recipe could be meant for are tried in turn, so they are kept few.
const MAX_PLACES: usize = 3;

/// A draft for each way in which the layer's library can be given a setting.
pub(super) fn on_layer<'a>(base: &Draft<'a>, pick: fn(&Fixes) -> &[Recipe]) -> Vec<Draft<'a>> {
    with_test(base, pick, "")
}

/// As [`on_layer`], for recipes that hold `$test`, a template in which `$error` is the error.
pub(super) fn with_test<'a>(
    base: &Draft<'a>,
    pick: fn(&Fixes) -> &[Recipe],
    test: &str,
) -> Vec<Draft<'a>> {
    let case = base.case;
    let (Some(library), Some(site)) = (case.layer_table(), case.node(case.layer.origin.site))
    else {
        return Vec::new();
    };
    let recipes = pick(&library.fixes).iter();
    let usable = recipes.filter(|recipe| is_usable(case, Some(library), recipe, site.span().file));
    let drafts = usable.flat_map(|recipe| {
        let places = places(case, site, recipe).into_iter().take(MAX_PLACES);
        places.filter_map(move |place| base.attempt(|draft| follow(draft, recipe, place, test)))
    });
    drafts.collect()
}

/// Whether the package has what the recipe needs.
pub(super) fn is_usable(
    case: &Case,
    library: Option<&Library>,
    recipe: &Recipe,
    file: FileId,
) -> bool {
    let package = case.package(file);
    let dependency = library.and_then(|library| package.dependency(&library.name));
    let is_too_old =
        (recipe.since.as_ref().zip(dependency)).is_some_and(|(since, it)| it.may_be_before(since));
    let is_there = |name: &String| match case.is_python() {
        true => case.program.text(file).contains(&format!("import {name}")),
        false => package.can_use_crate(name, &recipe.features),
    };
    !is_too_old && recipe.needs.iter().all(is_there)
}

/// The call at the site, or those that the recipe names, the nearest first.
fn places<'a>(case: &'a Case, site: Node<'a>, recipe: &Recipe) -> Vec<Node<'a>> {
    let own = site.call().unwrap_or(site);
    if recipe.inside.is_empty() {
        return vec![own];
    }
    let is_named = |call: &Node| {
        let path = call
            .child(Role::Callee)
            .and_then(|it| it.of_kind(Kind::Name));
        let is_it = |name: &String| {
            call.last_name() == name || path.is_some_and(|it| has_word(it.text(), name))
        };
        recipe.inside.iter().any(is_it)
    };
    let near: Vec<_> = own.all(Kind::Call).filter(is_named).collect();
    if !near.is_empty() {
        return near;
    }
    let elsewhere = case.definitions_with(&recipe.inside).into_iter();
    distinct(elsewhere.flat_map(|it| it.all(Kind::Call)).filter(is_named))
}

pub(super) fn follow<'a>(
    draft: &mut Draft<'a>,
    recipe: &Recipe,
    call: Node<'a>,
    test: &str,
) -> Option<()> {
    let whole = std::iter::successors(Some(call), |it| it.next_in_chain()).last()?;
    if recipe.unless.iter().any(|word| whole.text().contains(word)) {
        return None;
    }
    let fill =
        |template: &str, error: &str| template.replace("$test", test).replace("$error", error);
    if let Some(method) = &recipe.method {
        return add_method(draft, recipe, call, &fill(method, "error"));
    }
    if !call.is(Kind::Call) {
        let value = draft.expand(call, &fill(recipe.value.as_ref()?, "error"))?;
        let decorator = call
            .enclosing(Kind::Decorator)
            .filter(|it| !it.has(Kind::Call))?;
        let name = decorator.only_child()?;
        draft.insert(
            name,
            name.end(),
            &format!("({}={value})", recipe.keyword.as_ref()?),
        );
        return Some(());
    }
    let Some(old) = argument(call, recipe) else {
        let value = draft.expand(
            call,
            &fill(recipe.value.as_ref().filter(|it| !it.is_empty())?, "error"),
        )?;
        return add_keyword(draft, call, recipe.keyword.as_ref()?, &value);
    };
    if let (Some(body), Kind::Closure) = (&recipe.body, old.kind()) {
        let parameter = old.child(Role::Parameters)?.all(Kind::Name).next()?.text();
        let result = old.child(Role::Body)?;
        let result = match result.kind() {
            Kind::Block if !result.has(Kind::Return) => result.children().last()?.only_child()?,
            _ => result,
        };
        if parameter == "_" || result.is(Kind::Block) {
            return None;
        }
        return draft.rewrite(result, &fill(body, parameter));
    }
    if let Some(prefix) = &recipe.built_by {
        let mut operands = std::iter::successors(Some(old), |it| it.child(Role::Left));
        operands.find(|it| it.is(Kind::Call) && it.last_name().starts_with(prefix))?;
    }
    let value = fill(recipe.value.as_ref()?, "error");
    let is_replaced = recipe
        .replaces
        .iter()
        .any(|it| it == "*" || old.text().ends_with(it.as_str()));
    match (value.is_empty(), value.contains("$old")) {
        (true, _) if is_replaced => remove_argument(draft, old.parent()?.of_kind(Kind::Keyword)?),
        (false, has_old) if has_old || is_replaced => draft.rewrite(old, &value),
        _ => None,
    }
}

/// The value that a call gives for the recipe's keyword or position.
fn argument<'a>(call: Node<'a>, recipe: &Recipe) -> Option<Node<'a>> {
    let by_keyword = recipe.keyword.as_ref().and_then(|name| keyword(call, name));
    by_keyword.or_else(|| {
        let mut plain = call
            .arguments()
            .take_while(|it| !matches!(it.kind(), Kind::Keyword | Kind::Splat));
        plain.nth(recipe.position?)
    })
}

pub(super) fn keyword<'a>(call: Node<'a>, name: &str) -> Option<Node<'a>> {
    let is_it = |it: &Node| {
        it.is(Kind::Keyword) && it.child(Role::Name).is_some_and(|it| it.text() == name)
    };
    call.arguments().find(is_it)?.child(Role::Value)
}

pub(super) fn add_keyword(draft: &mut Draft, call: Node, name: &str, value: &str) -> Option<()> {
    let list = call.child(Role::Arguments)?.of_kind(Kind::Arguments)?;
    // What is unpacked may hold the keyword too, and giving one twice is an error.
    (!call.arguments().any(|it| it.is(Kind::Splat)))
        .then(|| draft.append(list, &format!("{name}={value}")))
}

fn remove_argument(draft: &mut Draft, argument: Node) -> Option<()> {
    let range = match (argument.next_sibling(), argument.earlier_siblings().last()) {
        (Some(next), _) => argument.start()..next.start(),
        (None, Some(previous)) => previous.end()..argument.end(),
        (None, None) => return None,
    };
    let has_comment = argument.file_text()[range.clone()].contains('#');
    (!has_comment).then(|| draft.splice(argument.span().file, range, ""))
}

fn add_method<'a>(
    draft: &mut Draft<'a>,
    recipe: &Recipe,
    first: Node<'a>,
    method: &str,
) -> Option<()> {
    let chain: Vec<_> =
        std::iter::successors(Some(first.of_kind(Kind::Call)?), |it| it.next_in_chain()).collect();
    let (last, method) = (*chain.last()?, draft.expand(first, method)?);
    if recipe.changes_type && !may_change_type(last) {
        return None;
    }
    let named = |names: &[String]| {
        let mut methods = chain.iter().filter(|call| call.receiver().is_some());
        methods
            .find(|call| names.iter().any(|name| name == call.last_name()))
            .copied()
    };
    if let Some(old) = named(&recipe.replaces) {
        let start = old.child(Role::Callee)?.child(Role::Name)?.start();
        draft.splice(old.span().file, start..old.end(), &method);
        return Some(());
    }
    let next = named(&recipe.before);
    let after = next.map_or(Some(last), Node::receiver)?;
    // In a chain with one method a line, the new one gets its own.
    let name = next.unwrap_or(last).child(Role::Callee)?.child(Role::Name);
    let own_line = name.filter(|it| it.file_text()[it.line_start()..it.start()].trim() == ".");
    let gap = own_line
        .map(|it| format!("\n{}", it.indent()))
        .unwrap_or_default();
    draft.insert(after, after.end(), &format!("{gap}.{method}"));
    Some(())
}

/// Whether nothing spells out the type of this value.
fn may_change_type(value: Node) -> bool {
    let Some(parent) = value.parent() else {
        return false;
    };
    let returns_impl = || {
        let result = value.scope().and_then(|it| it.child(Role::Type));
        result.is_some_and(|it| it.text().starts_with("impl "))
    };
    match parent.kind() {
        Kind::Arguments => true,
        Kind::Assignment => parent.text().starts_with("let") && parent.child(Role::Type).is_none(),
        _ => returns_impl(),
    }
}
