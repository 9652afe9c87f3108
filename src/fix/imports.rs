//! Adds the imports that edits need, and removes those that only the code they delete used.

use std::ops::Range;

use super::case::distinct;
use super::code::Code;
use super::edits;
use super::names::{Binding, Import, bindings, is_standard};
use super::syntax::{Kind, Node, has_word};
use crate::finding::Edit;
use crate::frontend::Program;
use crate::frontend::prose::marker;
use crate::frontend::words::occurrences;
use crate::project::{FileId, Language};
use crate::text::{line_end, line_start};

/// The edits to the imports of one file.
struct Writer<'a> {
    program: &'a Program,
    head: Node<'a>,
    edits: Vec<Edit>,
}

impl Writer<'_> {
    fn splice(&mut self, range: Range<usize>, text: &str) {
        (self.edits).push(edits::new(self.program, self.head.span().file, range, text));
    }
}

/// Merged edits, with those to the imports.
pub(super) fn write(
    code: &Code,
    edits: Vec<Edit>,
    mut imports: Vec<(FileId, Import)>,
) -> Option<Vec<Edit>> {
    imports.sort();
    imports.dedup();
    let (program, mut all) = (code.program, Vec::new());
    for edits in edits.chunk_by(|a, b| a.span.file == b.span.file) {
        let file = edits[0].span.file;
        if program.language(file) == Language::Rust {
            all.extend(unused_uses(program, file, edits));
            continue;
        }
        let Some(head) = code.head(file) else {
            continue;
        };
        let mut writer = Writer {
            program,
            head,
            edits: Vec::new(),
        };
        let mut unused = unused(head, program, edits);
        for (_, import) in imports.iter().filter(|it| it.0 == file) {
            match import {
                Import::Module(module) => {
                    add_line(&mut writer, module, &format!("import {module}"))?
                }
                Import::From(module, name) => {
                    // One statement cannot be edited both ways.
                    unused.retain(|it| it.from != Some(module));
                    add_name(&mut writer, module, name)?;
                }
            }
        }
        for statement in distinct(unused.iter().map(|it| it.statement)) {
            remove(&mut writer, statement, &unused);
        }
        all.append(&mut writer.edits);
    }
    all.extend(edits);
    edits::merge(all)
}

/// Where isort puts an import in its group: plain ones first, then by the module's name.
fn order(import: &str) -> (bool, &str) {
    (import.starts_with("from"), import)
}

/// A standard module goes in order among the first imports, and any other after the last.
fn add_line(writer: &mut Writer, module: &str, line: &str) -> Option<()> {
    let (head, text) = (writer.head, writer.head.file_text());
    let imports = head.children().filter(|it| !bindings(*it).is_empty());
    let imports: Vec<_> = imports.collect();
    let Some(&first) = imports.first() else {
        let is_preamble = |it: &Node| {
            it.is(Kind::Import) || it.text().ends_with(['"', '\'']) && !it.has(Kind::Assignment)
        };
        let (at, line) = match head.children().take_while(is_preamble).last() {
            Some(preamble) => (line_end(text, preamble.end()), format!("\n{line}\n")),
            None => {
                let comments = text
                    .split_inclusive('\n')
                    .take_while(|it| it.starts_with('#'));
                (comments.map(str::len).sum(), format!("{line}\n\n"))
            }
        };
        writer.splice(at..at, &line);
        return Some(());
    };
    let is_next = |pair: &&[Node]| line_end(text, pair[0].end()) >= pair[1].start();
    let (at, gap) = if is_standard(module) {
        let group = &imports[..=imports.windows(2).take_while(is_next).count()];
        let is_earlier = |it: &&Node| order(it.text()) < order(line);
        let is_foreign = bindings(first).iter().any(|it| {
            let module = it.from.unwrap_or(it.name);
            !is_standard(module.split('.').next().unwrap_or(module))
        });
        match group.iter().take_while(is_earlier).last() {
            Some(earlier) if !is_foreign => (line_end(text, earlier.end()), ""),
            _ => (first.line_start(), if is_foreign { "\n" } else { "" }),
        }
    } else {
        (line_end(text, imports.last()?.end()), "")
    };
    writer.splice(at..at, &format!("{line}\n{gap}"));
    Some(())
}

fn add_name(writer: &mut Writer, module: &str, name: &str) -> Option<()> {
    let all = writer.head.children().flat_map(bindings);
    let kin: Vec<_> = all
        .filter(|it| it.from == Some(module) && it.name != "*")
        .collect();
    let Some(last) = kin.last() else {
        return add_line(writer, module, &format!("from {module} import {name}"));
    };
    let gap = |item: Node| match item.starts_line() {
        true => format!("\n{}", item.indent()),
        false => " ".to_owned(),
    };
    let next = kin.iter().find(|it| it.name > name);
    let (at, text) = match next.filter(|_| kin.is_sorted_by_key(|it| it.name)) {
        Some(next) => (next.item.start(), format!("{name},{}", gap(next.item))),
        None => (last.item.end(), format!(",{}{name}", gap(last.item))),
    };
    writer.splice(at..at, &text);
    Some(())
}

/// The Python imports whose last uses some edits delete.
fn unused<'a>(head: Node<'a>, program: &Program, edits: &[Edit]) -> Vec<Binding<'a>> {
    let is_unused = |it: &Binding| {
        loses_last_use(
            program,
            edits,
            it.local,
            it.statement.start()..it.statement.end(),
        ) && !it.statement.text().contains('#')
            && !may_be_imported(program, head.span().file, it.local)
    };
    head.children()
        .flat_map(bindings)
        .filter(is_unused)
        .collect()
}

/// Removes each Rust `use` of a single name whose last use some edits delete.
fn unused_uses(program: &Program, file: FileId, edits: &[Edit]) -> Vec<Edit> {
    let text = program.text(file);
    let removal = |start: usize| {
        let line = start..line_end(text, start);
        let (_, name) = text[line.clone()]
            .trim_end()
            .strip_suffix(';')?
            .rsplit_once("::")?;
        let is_plain = line_start(text, start) == start && !text[..start].trim_end().ends_with(']');
        (is_plain && loses_last_use(program, edits, name, line.clone()))
            .then(|| edits::new(program, file, line, ""))
    };
    occurrences(text, "use").filter_map(removal).collect()
}

/// Whether the merged edits of one file leave a word nowhere but in its `import` and in comments.
fn loses_last_use(program: &Program, edits: &[Edit], word: &str, import: Range<usize>) -> bool {
    let file = edits[0].span.file;
    let (text, marker) = (program.text(file), marker(program.language(file)));
    let is_deleted = |at: usize| {
        let earlier = &edits[..edits.partition_point(|it| it.span.start as usize <= at)];
        earlier.last().is_some_and(|it| at < it.span.end as usize)
    };
    // A comment about a retry is no use of `retry`, but a type comment is one.
    let is_prose = |at: usize| {
        let line = text[line_start(text, at)..at].trim_start();
        line.starts_with(marker) && !line.contains("type:") || line.contains("retrylint:")
    };
    let uses = || occurrences(text, word).filter(|at| !import.contains(at) && !is_prose(*at));
    let is_written = |edit: &Edit| {
        occurrences(&edit.text, word).any(|at| !edit.text[..at].ends_with(['.', ':']))
    };
    edits
        .iter()
        .any(|it| has_word(program.source(it.span), word))
        && !edits.iter().any(is_written)
        && uses().next().is_some()
        && uses().all(is_deleted)
}

/// Whether another file may take a name from this one.
fn may_be_imported(program: &Program, file: FileId, word: &str) -> bool {
    let stem = program.project.file(file).path.file_stem();
    let stem = stem.unwrap_or_default().to_string_lossy();
    let mut others = program.files_that_may_mention(Language::Python, &stem);
    stem == "__init__"
        || others.any(|other| {
            let text = program.text(other);
            let takes_it = |at: usize| {
                let after = &text[at + stem.len()..];
                let names = after.strip_prefix(" import ").and_then(|names| {
                    names
                        .split(if names.starts_with('(') { ')' } else { '\n' })
                        .next()
                });
                names.is_some_and(|it| has_word(it, word) || it.starts_with('*'))
                    || after
                        .strip_prefix('.')
                        .is_some_and(|it| it.starts_with(word))
            };
            other != file && occurrences(text, &stem).any(takes_it)
        })
}

fn remove(writer: &mut Writer, statement: Node, unused: &[Binding]) {
    let items: Vec<_> = bindings(statement).iter().map(|it| it.item).collect();
    let is_unused = |item: &Node| unused.iter().any(|it| it.item == *item);
    let text = statement.file_text();
    let Some(last_kept) = items.iter().rposition(|item| !is_unused(item)) else {
        // A line that holds a comment too stays, and one that is a paragraph takes its gap along.
        let (start, end) = (statement.line_start(), line_end(text, statement.end()));
        if statement.starts_line() && text[statement.end()..end].trim().is_empty() {
            let is_blank = |at: usize| {
                text[line_start(text, at)..line_end(text, at)]
                    .trim()
                    .is_empty()
            };
            let is_replaced = (writer.edits.iter())
                .any(|it| !it.text.is_empty() && (start..=end).contains(&(it.span.start as usize)));
            let is_paragraph = (start == 0 || is_blank(start - 1)) && is_blank(end) && !is_replaced;
            writer.splice(
                start..if is_paragraph {
                    line_end(text, end)
                } else {
                    end
                },
                "",
            );
        }
        return;
    };
    for pair in items[..=last_kept]
        .windows(2)
        .filter(|pair| is_unused(&pair[0]))
    {
        writer.splice(pair[0].start()..pair[1].start(), "");
    }
    writer.splice(items[last_kept].end()..items[items.len() - 1].end(), "");
}
