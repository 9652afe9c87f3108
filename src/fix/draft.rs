//! A fix in the making: edits that keep the file's indentation, line ends and brackets right.

use std::ops::Range;

use super::case::Case;
use super::names::{self, Import};
use super::syntax::{Kind, Node, Role};
use super::{Refusal, UNKNOWN_SHAPE, edits};
use crate::finding::Edit;
use crate::frontend::words::occurrences;
use crate::project::{FileId, Span};
use crate::text::{line_end, line_start};

/// The default of Black and Ruff.
pub(super) const LONG_LINE: usize = 88;

/// A method that returns `None` gives up on the fix, and `refusal` says why.
pub(super) struct Draft<'a> {
    pub(super) case: &'a Case<'a>,
    pub(super) title: String,
    pub(super) is_safe: bool,
    pub(super) edits: Vec<Edit>,
    /// What is added to each file's imports.
    pub(super) imports: Vec<(FileId, Import)>,
    /// The code, beside the edits, that no other fix may change at the same time.
    pub(super) claim: Option<Span>,
    pub(super) refusal: Refusal,
    values: Vec<(&'static str, String)>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(case: &'a Case<'a>) -> Self {
        Self {
            case,
            title: String::new(),
            is_safe: false,
            edits: Vec::new(),
            imports: Vec::new(),
            claim: None,
            refusal: UNKNOWN_SHAPE,
            values: Vec::new(),
        }
    }

    /// Passes `found` on, with the reason to give if it is `None`.
    pub(super) fn need<T>(&mut self, found: Option<T>, or_else: Refusal) -> Option<T> {
        if found.is_none() {
            self.refusal = or_else;
        }
        found
    }

    pub(super) fn require(&mut self, holds: bool, or_else: Refusal) -> Option<()> {
        self.need(holds.then_some(()), or_else)
    }

    /// Keeps what `edit` does only if it succeeds, so that something else can be tried.
    pub(super) fn attempt<T>(&mut self, edit: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (edits, imports) = (self.edits.len(), self.imports.len());
        let outcome = edit(self);
        if outcome.is_none() {
            self.edits.truncate(edits);
            self.imports.truncate(imports);
        }
        outcome
    }

    /// Gives a `$name` of the templates its value.
    pub(super) fn set(&mut self, name: &'static str, value: impl ToString) {
        self.values.retain(|(known, _)| *known != name);
        self.values.push((name, value.to_string()));
    }

    /// Gives `$seconds` and `$millis` their values.
    pub(super) fn set_duration(&mut self, seconds: f64) {
        let millis = (seconds * 1e3).round();
        self.set("seconds", millis / 1e3);
        self.set("millis", millis);
    }

    /// A name for a new variable, which the definition around `place` does not use yet.
    pub(super) fn fresh_name(
        &mut self,
        place: Node,
        choices: &[&'static str],
    ) -> Option<&'static str> {
        let root = place.root();
        // At the top of a module it would be a global, which any code may read.
        let text = match place.ancestors().any(|it| it.is(Kind::Function)) {
            true => root.text(),
            false => place.file_text(),
        };
        let is_free = |name: &&str| {
            let uses = occurrences(text, name).count();
            let is_in_prose = text == root.text() && root.mentions(name).next().is_none();
            uses == 0 || is_in_prose && !text.contains(&format!("{{{name}"))
        };
        // Another fix could choose the same name.
        self.claim = Some(root.span());
        let name = choices.iter().copied().find(is_free);
        self.need(name, "the names for a new variable are taken")
    }

    /// Fills in each `$name`, and spells each `${a.b}` as the code at `place` can.
    pub(super) fn expand(&mut self, place: Node<'a>, template: &str) -> Option<String> {
        let mut pieces = template.split('$');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            if let Some((path, rest)) = piece.strip_prefix('{').and_then(|it| it.split_once('}')) {
                text += &names::spell(self, place, path)?;
                text += rest;
                continue;
            }
            let is_name = |c: char| c.is_ascii_lowercase() || c == '_';
            let rest = piece.trim_start_matches(is_name);
            let name = &piece[..piece.len() - rest.len()];
            text += &self.values.iter().find(|(known, _)| *known == name)?.1;
            text += rest;
        }
        Some(text)
    }

    pub(super) fn splice(&mut self, file: FileId, range: Range<usize>, text: &str) {
        (self.edits).push(edits::new(self.case.program, file, range, text));
    }

    pub(super) fn insert(&mut self, near: Node, offset: usize, text: &str) {
        self.splice(near.span().file, offset..offset, text);
    }

    pub(super) fn replace(&mut self, node: Node, text: &str) {
        self.splice(node.span().file, node.start()..node.end(), text);
    }

    /// Rewrites an expression by a template, in which `$old` stands for it.
    pub(super) fn rewrite(&mut self, node: Node<'a>, template: &str) -> Option<()> {
        let Some((before, after)) = template.split_once("$old") else {
            let text = self.expand(node, template)?;
            self.replace(node, &text);
            return Some(());
        };
        let (mut before, mut after) = (self.expand(node, before)?, self.expand(node, after)?);
        let beside = [
            before.split_whitespace().last(),
            after.split_whitespace().next(),
        ];
        let needed = match after.starts_with(['.', '(']) {
            true => Some(u8::MAX),
            false => beside.into_iter().flatten().filter_map(strength).max(),
        };
        if needed.is_some_and(|needed| strength_of(node) < needed) {
            before.push('(');
            after.insert(0, ')');
        }
        break_long_line(node, &before, &mut after);
        self.insert(node, node.start(), &before);
        self.insert(node, node.end(), &after);
        Some(())
    }

    /// Adds an argument at the end of a call, on a line of its own if the others have theirs.
    pub(super) fn append(&mut self, list: Node, item: &str) {
        let Some(last) = list.children().last() else {
            return self.insert(list, list.end() - 1, item);
        };
        let width = list.end() - list.line_start() + item.len();
        if list.is_python() && width + ", ".len() > LONG_LINE && !list.text().contains('\n') {
            return self.spread(list, item);
        }
        let tail = &list.file_text()[last.end()..list.end()];
        if !last.starts_line() || !tail.contains('\n') {
            let has_lines = last.starts_line() && last.earlier_siblings().next().is_some();
            let gap = if has_lines {
                format!("\n{}", last.indent())
            } else {
                " ".to_owned()
            };
            return self.insert(list, last.end(), &format!(",{gap}{item}"));
        }
        let has_comma = tail.trim_start().starts_with(',');
        let comma = if has_comma { "," } else { "" };
        if !has_comma {
            self.insert(list, last.end(), ",");
        }
        let next_line = line_end(list.file_text(), last.end());
        self.insert(
            list,
            next_line,
            &format!("{}{item}{comma}\n", last.indent()),
        );
    }

    /// Gives each argument of a one-line call, and then `item`, a line of its own.
    fn spread(&mut self, list: Node, item: &str) {
        let (file, indent) = (list.span().file, list.indent());
        let line = format!("\n{indent}{}", list.indent_step());
        let (mut done, mut comma) = (list.start() + 1, "");
        for argument in list.children() {
            self.splice(file, done..argument.start(), &format!("{comma}{line}"));
            (done, comma) = (argument.end(), ",");
        }
        self.splice(
            file,
            done..list.end() - 1,
            &format!(",{line}{item},\n{indent}"),
        );
    }

    /// Puts statements, indented by four spaces a level, before a statement and its comments.
    pub(super) fn prepend(&mut self, statement: Node, lines: &str) -> Option<()> {
        if statement.role() == Role::Body {
            return self.enclose_arm(statement, lines, "");
        }
        statement.starts_line().then(|| {
            let text = indented(lines, statement.indent(), statement.indent_step());
            self.insert(
                statement,
                comments_start(statement.file_text(), statement.start()),
                &text,
            );
        })
    }

    /// Makes a statement run only if `condition` holds.
    pub(super) fn guard(&mut self, statement: Node, condition: &str) -> Option<()> {
        if statement.role() == Role::Body {
            return self.enclose_arm(statement, &format!("if {condition} {{"), "}");
        }
        let (text, indent, step) = (
            statement.file_text(),
            statement.indent(),
            statement.indent_step(),
        );
        let end = line_end(text, statement.end());
        let is_alone = statement
            .next_sibling()
            .is_none_or(|next| next.start() >= end);
        if !statement.starts_line() || !is_alone || has_long_string(statement) {
            return None;
        }
        let start = comments_start(text, statement.start());
        let (open, close) = match statement.is_python() {
            true => (":", String::new()),
            false => (" {", format!("{indent}}}\n")),
        };
        let lines = text[start..end].split_inclusive('\n');
        let inner: String = lines.map(|line| format!("{step}{line}")).collect();
        let text = format!("{indent}if {condition}{open}\n{inner}{close}");
        self.splice(statement.span().file, start..end, &text);
        Some(())
    }

    /// Turns a match arm's one expression into a block.
    fn enclose_arm(&mut self, body: Node, before: &str, after: &str) -> Option<()> {
        let (indent, step) = (body.parent()?.indent(), body.indent_step());
        let (depth, end) = if after.is_empty() {
            ("", "")
        } else {
            (step, ";")
        };
        let inner = format!("{indent}{step}");
        let (before, after) = (
            indented(before, &inner, step),
            indented(after, &inner, step),
        );
        let comma = usize::from(body.file_text()[body.end()..].starts_with(','));
        self.insert(body, body.start(), &format!("{{\n{before}{inner}{depth}"));
        let close = format!("{end}\n{after}{indent}}}");
        self.splice(body.span().file, body.end()..body.end() + comma, &close);
        (!body.text().contains('\n')).then_some(())
    }

    /// Deletes the lines of a node that has them to itself.
    pub(super) fn delete_lines(&mut self, node: Node) -> Option<()> {
        let end = line_end(node.file_text(), node.end());
        let is_alone = node.starts_line() && node.file_text()[node.end()..end].trim().is_empty();
        is_alone.then(|| self.splice(node.span().file, node.line_start()..end, ""))
    }
}

/// Moves an operand that is added to a Python argument to a line of its own, if it needs one.
fn break_long_line(node: Node, before: &str, after: &mut String) {
    let last_line = line_start(node.file_text(), node.end());
    let is_long = node.end() - last_line + before.len() + after.len() >= LONG_LINE;
    let operand = after.trim_start_matches(')');
    let (closing, operand) = (&after[..after.len() - operand.len()], operand.trim_start());
    let is_operation = operand.split(' ').next().and_then(strength).is_some();
    let has_own_line = (node.parent()).is_some_and(|it| it.is(Kind::Keyword) && it.starts_line());
    if is_long && is_operation && has_own_line {
        *after = format!("{closing}\n{}{operand}", node.indent());
    }
}

/// Indenting its lines would change a string.
pub(super) fn has_long_string(node: Node) -> bool {
    let text = node.text();
    let is_open = |line: &str| line.matches('"').count() % 2 == 1;
    text.contains('\n')
        && (text.contains("'''")
            || text.contains("\"\"\"")
            || text.lines().any(is_open)
            || text.lines().any(|line| line.ends_with('\\')))
}

/// The start of the line at `offset`, or of the comments right above it.
fn comments_start(text: &str, offset: usize) -> usize {
    let own = line_start(text, offset);
    let mut start = own;
    while start > 0 {
        let above = line_start(text, start - 1);
        let line = text[above..start].trim_start();
        if !line.starts_with(['#', '/']) || line.starts_with("#!") || line.starts_with("//!") {
            return start;
        }
        start = above;
    }
    // Comments at the very top are about the file.
    own
}

fn indented(lines: &str, indent: &str, step: &str) -> String {
    let line = |line: &str| {
        let code = line.trim_start_matches("    ");
        let depth = (line.len() - code.len()) / 4;
        match code.is_empty() {
            true => "\n".to_owned(),
            false => format!("{indent}{}{code}\n", step.repeat(depth)),
        }
    };
    lines.lines().map(line).collect()
}

/// How tightly an operator binds. The two languages agree on all of these.
fn strength(operator: &str) -> Option<u8> {
    Some(match operator {
        "or" | "||" => 1,
        "and" | "&&" => 2,
        "not" => 3,
        "<" | "<=" | ">" | ">=" | "==" | "!=" | "in" | "not in" | "is" | "is not" => 4,
        "|" | "^" => 5,
        "&" => 6,
        "<<" | ">>" => 7,
        "+" | "-" => 8,
        "*" | "/" | "//" | "%" | "**" => 9,
        _ => return None,
    })
}

fn strength_of(node: Node) -> u8 {
    match node.kind() {
        Kind::Binary => strength(node.operator()).unwrap_or(0),
        Kind::Unary if node.text().starts_with("not") => 3,
        Kind::Unary => 10,
        Kind::Await if node.is_python() => 10,
        Kind::Loose | Kind::Closure | Kind::If | Kind::Match | Kind::Range => 0,
        _ => u8::MAX,
    }
}
