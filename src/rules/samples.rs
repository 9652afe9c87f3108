//! The code that a help text tells the user to write.

use super::Survey;
use crate::layer::LibraryUse;
use crate::layer::subject::Subject;
use crate::project::Language;
use crate::tables::libraries::fixes::{Fixes, Recipe};

const TRIES: u32 = 5;

impl Subject<'_> {
    /// The one of two texts that is for the layer's language.
    pub(super) fn in_language<'t>(self, python: &'t str, rust: &'t str) -> &'t str {
        match self.layer.language {
            Language::Python => python,
            Language::Rust => rust,
        }
    }
}

impl Survey<'_> {
    /// ", as in `timeout=60`", from the recipe in the library's table. Empty if it has none.
    pub(super) fn as_in(
        &self,
        subject: Subject,
        library: Option<&LibraryUse>,
        recipes: fn(&Fixes) -> &[Recipe],
        seconds: u32,
    ) -> String {
        let sample = || {
            let table = self
                .context
                .tables
                .libraries
                .by_name(subject.layer.language, &library?.name)?;
            let recipe = recipes(&table.fixes).first()?;
            let code = fill(&written(recipe)?, seconds);
            let place = if recipe.on_client {
                " on the client"
            } else {
                ""
            };
            let since = recipe
                .since
                .iter()
                .map(|it| format!(" ({} {it} or later)", table.name));
            Some(format!(
                ", as in `{code}`{place}{}",
                String::from_iter(since)
            ))
        };
        sample().unwrap_or_default()
    }
}

fn written(recipe: &Recipe) -> Option<String> {
    if let Some(method) = &recipe.method {
        return Some(format!(".{method}"));
    }
    let value = recipe.value.as_ref()?;
    match &recipe.keyword {
        Some(keyword) => Some(format!("{keyword}={value}")),
        None => Some(format!(".{}({value})", recipe.inside.first()?)),
    }
}

/// Puts usual values in the gaps, and keeps the last name of each `${path}`.
fn fill(template: &str, seconds: u32) -> String {
    let mut parts = template.split("${");
    let mut code = parts.next().unwrap_or_default().to_owned();
    for (path, rest) in parts.filter_map(|part| part.split_once('}')) {
        code += path.rsplit(['.', ':']).next().unwrap_or(path);
        code += rest;
    }
    let values = [
        ("$seconds", seconds),
        ("$millis", seconds * 1000),
        ("$tries", TRIES),
        ("$retries", TRIES - 1),
    ];
    let filled = |code: String, (gap, value): (&str, u32)| code.replace(gap, &value.to_string());
    values.into_iter().fold(code.replace("$old", "..."), filled)
}
