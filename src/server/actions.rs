//! Quick fixes: a finding's own fix, and a comment that suppresses it.

use tower_lsp_server::ls_types::{
    CodeAction, CodeActionKind, CodeActionResponse, DocumentChanges, OneOf,
    OptionalVersionedTextDocumentIdentifier, Position, Range, TextDocumentEdit, TextEdit, Uri,
    WorkspaceEdit,
};

use super::diagnostics;
use super::view::View;
use crate::finding::Finding;
use crate::project::{FileId, Language};

/// For the findings on the lines of `range`: every fix, then every suppression.
pub(super) fn offer(view: &View, range: Range) -> CodeActionResponse {
    let findings = || {
        view.findings().filter(|finding| {
            let at = view.range(finding.span);
            at.start.line <= range.end.line && range.start.line <= at.end.line
        })
    };
    let fixes = findings().filter_map(|finding| fix(view, finding));
    let suppressions = findings().filter_map(|finding| suppress(view, finding));
    fixes.chain(suppressions).map(Into::into).collect()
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
        Some((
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
    mut edits: Vec<(FileId, Uri, TextEdit)>,
) -> CodeAction {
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
    CodeAction {
        title,
        kind: Some(CodeActionKind::QUICKFIX),
        diagnostics: Some(vec![diagnostics::of_finding(view, finding)]),
        edit: Some(edit),
        ..CodeAction::default()
    }
}
