//! How a file can spell a library's name, without a clash with any name that it has, takes or gives.

use super::code::Code;
use super::draft::Draft;
use super::effects::targets;
use super::syntax::{Kind, Node, Role, has_word};
use crate::frontend::Program;
use crate::frontend::ir::{Path, PathRoot};
use crate::frontend::outline::Symbol;
use crate::frontend::words::occurrences;
use crate::project::{FileId, Language};
use crate::tables::libraries::fixes::LanguageFixes;
use crate::text::{line_end, line_start};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Import {
    Module(String),
    /// A module, and a name in it.
    From(String, String),
}

/// One name that a Python import binds.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub(super) statement: Node<'a>,
    pub(super) item: Node<'a>,
    /// The module after `from`.
    pub(super) from: Option<&'a str>,
    pub(super) name: &'a str,
    pub(super) local: &'a str,
}

/// `path` as the code at `place` can write it, noting the import that this needs.
pub(super) fn spell<'a>(draft: &mut Draft<'a>, place: Node<'a>, path: &str) -> Option<String> {
    if !place.is_python() {
        return Some(in_rust(place, path).to_owned());
    }
    let spelled = in_python(draft.case.code, place, path);
    let (spelling, import) = draft.need(spelled, "a name that the fix needs may be taken")?;
    (draft.imports).extend(import.map(|it| (place.span().file, it)));
    Some(spelling)
}

/// The last name if the module around `place` plainly imports it, and otherwise the whole path.
fn in_rust<'p>(place: Node, path: &'p str) -> &'p str {
    let (text, mut segments) = (place.file_text(), path.rsplit("::"));
    let (name, module) = (segments.next().unwrap_or(path), segments.next());
    let is_it = |at: usize| {
        let item = text[at..].split(';').next().unwrap_or_default();
        let has_attribute = text[..at].ends_with("]\n") || text[..at].ends_with("]\r\n");
        line_start(text, at) == at
            && !has_attribute
            && [Some(name), module]
                .into_iter()
                .flatten()
                .all(|it| has_word(item, it))
            && !item.contains(" as ")
    };
    // An inline module has imports of its own.
    let opens_module = |at: usize| text[at..line_end(text, at)].trim_end().ends_with('{');
    let may_be_inside = occurrences(&text[..place.start()], "mod").any(opens_module);
    match !may_be_inside && occurrences(text, "use").any(is_it) {
        true => name,
        false => path,
    }
}

fn in_python(code: &Code, place: Node, path: &str) -> Option<(String, Option<Import>)> {
    let (module, name) = path.rsplit_once('.')?;
    let (program, file, definition) = (code.program, place.span().file, place.root());
    let (head, scope) = (code.head(file)?, program.def_at(file, place.span().start)?);
    let top = Path {
        root: PathRoot::Import(0),
        segments: vec![module.split('.').next()?.into()],
    };
    // A module of the project may have the library's name.
    matches!(program.resolve(scope, &top).0, Symbol::External(_)).then_some(())?;

    let text = head.file_text();
    let is_defined = |word: &str| {
        let mut defs = program.outline(file).defs.iter();
        let mut parameters = definition
            .descendants()
            .filter(|it| it.role() == Role::Parameters);
        defs.any(|it| it.name == word && it.parent.is_none())
            || parameters.any(|it| it.mentions(word).next().is_some())
            || targets(definition).any(|it| it.mentions(word).any(|it| it.role() != Role::Object))
    };
    let is_unbound = |word: &str| {
        !is_defined(word) && program.resolve_name(scope, word) == Symbol::External(word.into())
    };
    if module == "builtins" {
        let is_built_in = match program.resolve_name(scope, name) {
            Symbol::Def(def) => program
                .model(def.file)
                .is_some_and(|it| it.module == module),
            _ => is_unbound(name),
        };
        return (is_built_in && !is_defined(name)).then(|| (name.to_owned(), None));
    }

    let inner = || definition.all(Kind::Import).flat_map(bindings);
    let is_last_word = |binding: &Binding| {
        let (word, after) = (binding.local, binding.statement.end());
        let is_local = definition.contains(binding.statement);
        let is_overridden = import_lines(&text[after..], word).next().is_some()
            || has_star_import(&text[after..])
            || inner().any(|it| it.local == word);
        !is_defined(word) && (is_local || !is_overridden)
    };
    let earlier = place.ancestors().flat_map(Node::earlier_siblings);
    let above = head.children().filter(|it| it.end() < place.start());
    let visible = earlier.chain(above).flat_map(bindings);
    let spelling = |binding: Binding| match binding.from {
        None if binding.name == module => Some(format!("{}.{name}", binding.local)),
        Some(from) if from == module && binding.name == name => Some(binding.local.to_owned()),
        _ => None,
    };
    let mut fitting = visible.filter(|it| spelling(*it).is_some());
    if let Some(binding) = fitting.find(is_last_word) {
        return Some((spelling(binding)?, None));
    }

    let is_free = |word: &str| {
        let is_used = match has_star_import(text) {
            true => has_word(text, word),
            false => [head, definition]
                .iter()
                .any(|it| it.mentions(word).next().is_some()),
        };
        is_unbound(word)
            && !is_used
            && import_lines(text, word).next().is_none()
            && !may_reach_another_file(program, file, word)
    };
    let at_top = || head.children().flat_map(bindings);
    let has_kin = at_top().any(|it| it.from == Some(module));
    // A library that is imported only further in may be optional.
    let may_import = has_kin
        || is_standard(module)
        || at_top().any(|it| module.split('.').next() == Some(it.name))
        || !has_word(text, module);
    // A new import goes among the others, which must have run by then.
    (may_import && at_top().all(|it| it.item.end() < place.start())).then_some(())?;
    // A star import from outside the project may bring a module's name, as NumPy's does `random`.
    if !has_kin && !module.contains('.') && !has_star_import(text) && is_free(module) {
        return Some((path.to_owned(), Some(Import::Module(module.to_owned()))));
    }
    let import = Import::From(module.to_owned(), name.to_owned());
    is_free(name).then(|| (name.to_owned(), Some(import)))
}

/// Where an import at the top level of a module binds `word`, going by the text alone.
fn import_lines<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = usize> {
    occurrences(text, word).filter(move |&at| {
        let (start, after) = (line_start(text, at), &text[at + word.len()..]);
        let line = text[start..line_end(text, at)].trim_end();
        let is_import = line.starts_with("from ") || line.starts_with("import ");
        is_import && has_word(&text[start..at], "import") && !after.starts_with('.')
            || line.trim_start().strip_suffix(',') == Some(word)
    })
}

pub(super) fn has_star_import(text: &str) -> bool {
    occurrences(text, "import").any(|at| text[at + "import".len()..].trim_start().starts_with('*'))
}

/// Whether a star import could carry a new name to a file that uses it for something else.
fn may_reach_another_file(program: &Program, file: FileId, word: &str) -> bool {
    let mentions = program.mentions(Language::Python, word);
    let mut files = mentions.chunk_by(|a, b| a.0 == b.0).map(|it| it[0].0);
    files.any(|other| other != file && has_star_import(program.text(other)))
}

pub(super) fn is_standard(module: &str) -> bool {
    let modules = &LanguageFixes::of(Language::Python).standard_modules;
    modules.iter().any(|it| it == module)
}

pub(super) fn bindings(statement: Node<'_>) -> Vec<Binding<'_>> {
    if !statement.is(Kind::Import) || statement.text().starts_with("from __future__") {
        return Vec::new();
    }
    let mut items = statement.children();
    let from = statement
        .text()
        .starts_with("from")
        .then(|| items.next())
        .flatten();
    let binding = |item| {
        let text = Node::text(item);
        let mut words = text.split_whitespace();
        let name = words.next().unwrap_or(text);
        Binding {
            statement,
            item,
            from: from.map(Node::text),
            name,
            local: words.last().unwrap_or(name),
        }
    };
    items.map(binding).collect()
}
