//! Code actions: a finding's own fix, a comment that suppresses it, and all the safe fixes of a file.

use tower_lsp_server::ls_types::{
    CodeAction, CodeActionKind, DocumentChanges, OneOf, OptionalVersionedTextDocumentIdentifier,
    Position, Range, TextDocumentEdit, TextEdit, Uri, WorkspaceEdit,
};

use super::view::View;
use super::{diagnostics, held};
use crate::finding::Finding;
use crate::project::{FileId, Language, Span};

pub(super) const FIX_ALL: &str = "source.fixAll.retrylint";

/// The fixes of the findings that the lines of `range` have a part in, then the suppressions of those on them.
pub(super) fn offer(view: &View, range: Range) -> Vec<CodeAction> {
    let is_hit = |span: Span| {
        span.file == view.file && {
            let at = view.range(span);
            at.start.line <= range.end.line && range.start.line <= at.end.line
        }
    };
    let has_part = |finding: &&Finding| {
        let related = finding.related.iter().map(|it| it.span);
        related.chain([finding.span, finding.extent]).any(is_hit)
    };
    let fixes = view
        .findings()
        .filter(has_part)
        .filter_map(|finding| fix(view, finding));
    let here = view.findings().filter(|finding| is_hit(finding.span));
    fixes
        .chain(here.filter_map(|finding| suppress(view, finding)))
        .collect()
}

pub(super) fn fix_all(view: &View) -> Option<CodeAction> {
    let fixed = view.fixed_text.as_ref()?;
    let edits = held::hunks(view.analysis.program.text(view.file), fixed);
    let edits = edits.into_iter().map(|(old, new)| {
        let (start, end) = (old.start as u32, old.end as u32);
        let location = view.location(Span {
            file: view.file,
            start,
            end,
        })?;
        let edit = TextEdit::new(location.range, fixed[new].to_owned());
        Some((view.file, location.uri, edit))
    });
    Some(CodeAction {
        title: "retrylint: apply all safe fixes".to_owned(),
        kind: Some(CodeActionKind::new(FIX_ALL)),
        edit: Some(workspace_edit(view, edits.collect::<Option<_>>()?)),
        ..CodeAction::default()
    })
}

fn fix(view: &View, finding: &Finding) -> Option<CodeAction> {
    let fix = crate::fix::for_finding(view.analysis, finding)?;
    let caution = if fix.is_safe {
        ""
    } else {
        " (changes behaviour)"
    };
    let edits = fix.edits.iter().map(|edit| {
        let location = view.location(edit.span)?;
        let is_clear = !view.held(edit.span.file).touches(edit.span);
        is_clear.then_some((
            edit.span.file,
            location.uri,
            TextEdit::new(location.range, edit.text.clone()),
        ))
    });
    let title = format!("{}: {}{caution}", finding.rule, fix.title);
    Some(CodeAction {
        is_preferred: Some(fix.is_safe),
        ..action(view, finding, title, edits.collect::<Option<_>>()?)
    })
}

fn suppress(view: &View, finding: &Finding) -> Option<CodeAction> {
    // The way to be rid of an idle comment is not another comment.
    if finding.rule == crate::suppression::UNUSED {
        return None;
    }
    let location = view.location(finding.span)?;
    let is_python = view.analysis.program.language(view.file) == Language::Python;
    let line = location.range.start.line;
    // Python allows no comment between lines that a backslash joins.
    if is_python && line > 0 && view.lines.line(line - 1).ends_with('\\') {
        return None;
    }
    let code = view.lines.line(line);
    let indent = &code[..code.len() - code.trim_start().len()];
    let marker = if is_python { "#" } else { "//" };
    let line_end = if view.lines.text.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let comment = format!(
        "{indent}{marker} retrylint: ignore[{}]{line_end}",
        finding.rule
    );
    let start = match code.starts_with('\u{feff}') {
        true => view.lines.position('\u{feff}'.len_utf8()),
        false => Position::new(line, 0),
    };
    let edit = TextEdit::new(Range::new(start, start), comment);
    let needs_reason = view.analysis.policy(view.file).settings.require_reason;
    let reminder = if needs_reason {
        " (then add a reason)"
    } else {
        ""
    };
    let title = format!("{}: suppress this finding{reminder}", finding.rule);
    Some(action(
        view,
        finding,
        title,
        vec![(view.file, location.uri, edit)],
    ))
}

fn action(
    view: &View,
    finding: &Finding,
    title: String,
    edits: Vec<(FileId, Uri, TextEdit)>,
) -> CodeAction {
    CodeAction {
        title,
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![diagnostics::of_finding(view, finding)]),
        edit: Some(workspace_edit(view, edits)),
        ..CodeAction::default()
    }
}

fn workspace_edit(view: &View, mut edits: Vec<(FileId, Uri, TextEdit)>) -> WorkspaceEdit {
    edits.sort_by_key(|(file, ..)| *file);
    let by_file = edits.chunk_by(|a, b| a.0 == b.0).map(|edits| {
        let (file, uri, _) = &edits[0];
        (
            *file,
            uri.clone(),
            edits.iter().map(|(.., edit)| edit.clone()),
        )
    });
    let mut edit = WorkspaceEdit::default();
    if view.abilities.checks_versions {
        let documents = by_file.map(|(file, uri, edits)| TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier {
                uri,
                version: view.document(file).map(|open| open.version),
            },
            edits: edits.map(OneOf::Left).collect(),
        });
        edit.document_changes = Some(DocumentChanges::Edits(documents.collect()));
    } else {
        edit.changes = Some(
            by_file
                .map(|(_, uri, edits)| (uri, edits.collect()))
                .collect(),
        );
    }
    edit
}
