//! Findings and problems as diagnostics.

use std::fmt::Write;
use std::path::Path;

use tower_lsp_server::ls_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, NumberOrString, Position, Range,
};

use super::view::View;
use crate::analysis::{Analysis, Report};
use crate::finding::{Finding, Severity};

const SOURCE: &str = "retrylint";

pub(super) fn of_finding(view: &View, finding: &Finding) -> Diagnostic {
    let mut message = finding.message.clone();
    let mut related = Vec::new();
    for place in &finding.related {
        if view.abilities.shows_related {
            related.extend(view.location(place.span).map(|location| {
                DiagnosticRelatedInformation {
                    location,
                    message: place.message.clone(),
                }
            }));
        } else if place.span.file != view.file {
            let _ = write!(message, "\n{}: {}", view.place(place.span), place.message);
        }
    }
    for note in &finding.notes {
        let _ = write!(message, "\nnote: {note}");
    }
    if !finding.help.is_empty() {
        let _ = write!(message, "\nhelp: {}", finding.help);
    }
    Diagnostic {
        range: view.range(finding.span),
        severity: Some(match finding.severity {
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Error => DiagnosticSeverity::ERROR,
        }),
        code: Some(NumberOrString::String(finding.rule.to_owned())),
        source: Some(SOURCE.to_owned()),
        message,
        related_information: Some(related).filter(|related| !related.is_empty()),
        ..Diagnostic::default()
    }
}

/// Says where silence does not mean safety. Syntax errors are left to the language's own server.
pub(super) fn of_problems(analysis: &Analysis, report: &Report, path: &Path) -> Vec<Diagnostic> {
    let project = analysis.project();
    let problems = report.problems.iter().filter(|problem| {
        let is_here = problem.path == path || problem.path == project.root;
        is_here && (problem.is_fatal || project.problems.contains(problem))
    });
    let diagnostics = problems.map(|problem| {
        let start = Position::new(problem.line.unwrap_or(1).saturating_sub(1), 0);
        Diagnostic {
            range: Range::new(start, start),
            severity: Some(DiagnosticSeverity::INFORMATION),
            source: Some(SOURCE.to_owned()),
            message: problem.message.clone(),
            ..Diagnostic::default()
        }
    });
    diagnostics.collect()
}
