//! Adds a random part to each pause.

use super::Fixer;
use super::pause::{length, own_sleeps, statement_of};
use crate::fix::draft::{Draft, LONG_LINE};
use crate::fix::recipe;
use crate::fix::syntax::{Node, Role};
use crate::layer::{Behaviour, Pause};
use crate::tables::libraries::fixes::Recipe;
use crate::text::line_end;

pub(super) const FIXER: Fixer = Fixer {
    rule: "missing-jitter",
    may_be_safe: true,
    write: add_jitter,
};

/// Timers and networks vary by about this much anyway.
const LEAST_SECONDS: f64 = 0.01;
/// The default of rustfmt.
const RUST_LINE: usize = 100;
const NAMES: [&str; 2] = ["jitter", "spread"];
const SEEDED: &str = "it would draw from a generator that the project seeds";

fn add_jitter(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let steady = || {
        let unjittered = (case.retried()).filter(|it| !it.real_pauses().any(|it| it.is_random));
        let own = unjittered.filter(|it| !it.sleeps_server_wait() && it.real_pauses().count() > 1);
        own.flat_map(Behaviour::real_pauses)
    };
    // A long pause needs a wide spread, and a short one must stay short.
    let shortest = steady().filter_map(Pause::longest).reduce(f64::min)?;
    draft.require(
        shortest >= LEAST_SECONDS,
        "the pause is too short for a random part to spread anything",
    )?;
    draft.set_duration(match shortest {
        ..1.0 => shortest,
        _ => (shortest / 2.0).clamp(1.0, 30.0).floor(),
    });
    draft.title = "add a random part to each pause".to_owned();
    draft.is_safe = !case.is_under_deadline();

    if let Some(library) = case.layer_table() {
        let recipe = recipe::on_layer(draft, |fixes| &fixes.jitter)?;
        draft.require(recipe.has_own_generator || !case.is_seeded(), SEEDED)?;
        let package = case.package(case.layer.origin.site.file);
        let declared = package.dependency(&library.name);
        draft.is_safe &= recipe.only_adds && (recipe.since.is_none() || declared.is_some());
        return Some(());
    }
    let sleeps = own_sleeps(draft, steady())?;
    let mut recipes = case.language_fixes().fixes.jitter.iter();
    let outcome = recipes.find_map(|recipe| {
        draft.attempt(|draft| {
            recipe::check_usable(draft, None, recipe, case.layer.origin.site.file)?;
            draft.require(recipe.has_own_generator || !case.is_seeded(), SEEDED)?;
            (sleeps.iter()).try_for_each(|sleep| lengthen(draft, recipe, *sleep))
        })
    });
    // Each new variable is read at once, so other fixes may use its name too.
    draft.claim = None;
    outcome
}

/// Adds the recipe's value to a sleep: in place where that leaves a short line, or else by a variable.
fn lengthen<'a>(draft: &mut Draft<'a>, recipe: &Recipe, sleep: Node<'a>) -> Option<()> {
    let length = length(sleep)?;
    let random = draft.expand(length, recipe.value.as_ref()?)?;
    let added = length.child(Role::Right).map(Node::text);
    if added.is_some_and(|it| it == random || NAMES.contains(&it)) {
        return None;
    }
    let line =
        &length.file_text()[length.line_start()..line_end(length.file_text(), length.start())];
    let fits = |added: usize, limit| line.trim_end().chars().count() + " + ".len() + added <= limit;
    let statement = sleep.statement().filter(|it| !it.is_loop())?;
    if sleep.is_python() && (fits(random.len(), LONG_LINE) || !statement.starts_line()) {
        return draft.rewrite(length, &format!("$old + {random}"));
    }
    let name = draft.fresh_name(sleep, &NAMES)?;
    draft.prepend(statement, &definition(statement, name, &random))?;
    let is_wrapped = statement.text().contains('\n') || !fits(name.len(), RUST_LINE);
    let may_move = statement_of(sleep).is_some() && !statement.text().contains(['"', '/', '{']);
    if sleep.is_python() || !is_wrapped || !may_move {
        return draft.rewrite(length, &format!("$old + {name}"));
    }
    // A sum inside a call that is wrapped reads badly, so the length gets a name too.
    let pause = draft.fresh_name(sleep, &["pause", "steady"])?;
    draft.prepend(
        statement,
        &definition(statement, pause, &on_one_line(length.text())),
    )?;
    let text = statement.file_text();
    let (before, after) = (
        &text[statement.start()..length.start()],
        &text[length.end()..statement.end()],
    );
    let call = format!("{before}{pause} + {name}{after}");
    draft.replace(statement, &on_one_line(&call));
    Some(())
}

/// A variable's definition, to go before a statement.
fn definition(statement: Node, name: &str, value: &str) -> String {
    let line = format!("let {name} = {value};");
    match statement.is_python() {
        true => format!("{name} = {value}"),
        false if statement.indent().len() + line.len() <= RUST_LINE => line,
        false => format!("let {name} =\n    {value};"),
    }
}

/// Rust code that has no string or comment, without its line breaks.
fn on_one_line(code: &str) -> String {
    let spaced = code.split_whitespace().collect::<Vec<_>>().join(" ");
    (spaced.replace(", )", ")").replace(" )", ")"))
        .replace("( ", "(")
        .replace(" .", ".")
}
