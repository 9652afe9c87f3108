//! Follows a table's recipe: sets an argument of a call, or adds a method to a chain.

use super::case::only;
use super::draft::Draft;
use super::effects::value_of;
use super::syntax::{Kind, Node, Role, has_word};
use crate::project::FileId;
use crate::tables::libraries::Library;
use crate::tables::libraries::fixes::{Fixes, Recipe};

/// Gives the layer's library a setting, by the first recipe that fits.
pub(super) fn on_layer<'a>(
    draft: &mut Draft<'a>,
    pick: fn(&Fixes) -> &[Recipe],
) -> Option<&'a Recipe> {
    let case = draft.case;
    let (library, site) = (case.layer_table()?, case.code.node(case.layer.origin.site)?);
    let recipes = pick(&library.fixes);
    draft.require(!recipes.is_empty(), "the library has no such setting")?;
    recipes.iter().find(|recipe| {
        let outcome = draft.attempt(|draft| {
            let place = place(site.call().unwrap_or(site), recipe);
            let place = draft.need(place, "the policy is built elsewhere, and may be shared")?;
            check_usable(draft, Some(library), recipe, site.span().file)?;
            follow(draft, recipe, place)
        });
        outcome.is_some()
    })
}

/// Gives up unless the package has what the recipe needs.
pub(super) fn check_usable(
    draft: &mut Draft,
    library: Option<&Library>,
    recipe: &Recipe,
    file: FileId,
) -> Option<()> {
    let (case, package) = (draft.case, draft.case.package(file));
    let may_be_before =
        |name: &str, since: &str| Some(package.dependency(name)?.may_be_before(since));
    let own = library.zip(recipe.since.as_ref());
    let is_too_old = (own.and_then(|(library, since)| may_be_before(&library.name, since)))
        .unwrap_or_else(|| {
            let mut others = recipe.allowed_since.iter();
            others.any(|(name, since)| may_be_before(name, since) == Some(true))
        });
    draft.require(
        !is_too_old,
        "the project allows a version of the library that lacks the setting",
    )?;
    let is_there = |name: &String| match case.is_python() {
        true => case.program.text(file).contains(&format!("import {name}")),
        false => package.can_use_crate(name, &recipe.features),
    };
    let has_all = recipe.needs.iter().all(is_there);
    draft.require(
        has_all,
        "it needs a library or a feature that is not a dependency",
    )
}

/// The policy's own call, or the one that the recipe names among those that make it up.
fn place<'a>(policy: Node<'a>, recipe: &Recipe) -> Option<Node<'a>> {
    if recipe.inside.is_empty() {
        return Some(policy);
    }
    let is_named = |call: &Node| {
        let path = (call.child(Role::Callee)).and_then(|it| it.of_kind(Kind::Name));
        let is_it = |name: &String| {
            call.last_name() == name || path.is_some_and(|it| has_word(it.text(), name))
        };
        recipe.inside.iter().any(is_it)
    };
    // A local variable is part of the policy if nothing else reads it.
    let values = policy.all(Kind::Name).filter_map(|name| {
        let value = value_of(name)?;
        (policy.root().mentions(name.text()).count() == 2).then_some(value)
    });
    let parts = values.chain([policy]);
    only(parts.flat_map(|it| it.all(Kind::Call)).filter(is_named))
}

pub(super) fn follow<'a>(draft: &mut Draft<'a>, recipe: &Recipe, call: Node<'a>) -> Option<()> {
    let whole = std::iter::successors(Some(call), |it| it.next_in_chain()).last()?;
    let holds = |text: &String| whole.text().contains(text);
    if recipe.unless.iter().any(holds)
        || !(recipe.only_with.is_empty() || recipe.only_with.iter().any(holds))
    {
        return None;
    }
    if let Some(method) = &recipe.method {
        return add_method(draft, recipe, call, method);
    }
    let value = recipe.value.as_ref()?;
    if !call.is(Kind::Call) {
        let decorator = call.enclosing(Kind::Decorator);
        let name = decorator.filter(|it| !it.has(Kind::Call))?.only_child()?;
        let arguments = format!(
            "({}={})",
            recipe.keyword.as_ref()?,
            draft.expand(call, value)?
        );
        draft.insert(name, name.end(), &arguments);
        return Some(());
    }
    let Some(old) = argument(call, recipe) else {
        let value = draft.expand(call, value)?;
        return add_keyword(draft, call, recipe.keyword.as_ref()?, &value);
    };
    if let Some(prefix) = &recipe.built_by {
        let mut operands = std::iter::successors(Some(old), |it| it.child(Role::Left));
        let is_own = |it: &Node| it.is(Kind::Call) && draft.case.code.function(*it).is_none();
        operands.find(|it| is_own(it) && it.last_name().starts_with(prefix))?;
    }
    let is_it = |it: &String| it == "*" || it == old.text() || it == old.last_name();
    let may_replace = value.contains("$old") || recipe.replaces.iter().any(is_it);
    draft.require(
        may_replace,
        "the setting already has a value, which the fix would override",
    )?;
    draft.rewrite(old, value)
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
    let is_unpacked = call.arguments().any(|it| it.is(Kind::Splat));
    draft.require(
        !is_unpacked,
        "the call unpacks arguments, which may hold the setting already",
    )?;
    draft.append(list, &format!("{name}={value}"));
    Some(())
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
    if recipe.changes_type && !may_change_type(last) || last.text().contains(&method) {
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
