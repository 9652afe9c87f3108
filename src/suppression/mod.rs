//! `retrylint: ignore[rule]` comments: what they silence, and which of them do nothing.

mod directive;

use crate::config::{advice_on_unknown_rule, find_rule};
use crate::finding::{Edit, Finding, Fix, Severity};
use crate::project::{FileId, Language, Span};
use crate::text::line_start;
use directive::Directive;
pub(crate) use directive::SPELLINGS;

pub(crate) const UNUSED: &str = "unused-suppression";

/// One file, and what its settings say.
pub(crate) struct Context<'a> {
    pub(crate) file: FileId,
    pub(crate) text: &'a str,
    pub(crate) language: Language,
    pub(crate) requires_reason: bool,
    pub(crate) is_enabled: &'a dyn Fn(&str) -> bool,
    /// Whether the code at this offset was analysed.
    pub(crate) was_checked: &'a dyn Fn(u32) -> bool,
}

/// Takes the silenced findings out of one file's, and adds one for each comment that does nothing.
pub(crate) fn apply(context: &Context, findings: &mut Vec<Finding>) {
    let directives = directive::find(context.text, context.language);
    if directives.is_empty() {
        return;
    }
    let lines: Vec<_> = findings.iter().map(|it| lines_of(context, it)).collect();
    let counts = |directive: &Directive| !context.requires_reason || directive.has_reason;
    let file_allows_unused =
        (directives.iter()).any(|it| it.is_for_file && it.names(UNUSED) && counts(it));
    let mut is_silenced = vec![false; findings.len()];
    let mut complaints = Vec::new();
    for directive in &directives {
        let matched = matched_by(directive, findings, &lines);
        for &index in &matched {
            if counts(directive) {
                is_silenced[index] = true;
            } else {
                let note = "its suppression comment gives no reason, and the config requires one";
                findings[index].notes.push(note.to_owned());
            }
        }
        let allows_unused = file_allows_unused || (directive.names(UNUSED) && counts(directive));
        if (context.is_enabled)(UNUSED) && !allows_unused {
            let used: Vec<_> = matched.iter().map(|&index| findings[index].rule).collect();
            complaints.extend(complaint(context, directive, &used));
        }
    }
    let mut is_silenced = is_silenced.into_iter();
    findings.retain(|_| is_silenced.next() == Some(false));
    findings.extend(complaints);
}

/// The starts of the lines on which a finding can be silenced.
fn lines_of(context: &Context, finding: &Finding) -> Vec<usize> {
    let inside = (finding.related.iter().map(|related| related.span))
        .filter(|span| span.file == context.file && finding.extent.contains(*span));
    // A formatter moves a trailing comment to the last line of a call that it wraps.
    (inside.chain([finding.span]))
        .flat_map(|span| [span.start, span.end.saturating_sub(1).max(span.start)])
        .map(|offset| line_start(context.text, offset as usize))
        .collect()
}

/// The indexes of the findings that a comment is about: those on its line, else those below it.
fn matched_by(directive: &Directive, findings: &[Finding], lines: &[Vec<usize>]) -> Vec<usize> {
    let on = |line: usize| -> Vec<usize> {
        (0..findings.len())
            .filter(|&index| directive.is_for_file || lines[index].contains(&line))
            .filter(|&index| directive.names(findings[index].rule))
            .collect()
    };
    let here = on(directive.line);
    if here.is_empty() {
        on(directive.next_line)
    } else {
        here
    }
}

/// What is wrong with a comment, given the rules of the findings that it is about.
fn complaint(context: &Context, directive: &Directive, used: &[&str]) -> Option<Finding> {
    let raise = |message: String, help: &str| Some(finding(context, directive, message, help));
    if directive.rules.is_empty() {
        return raise(
            "this suppression names no rule, so it silences nothing".to_owned(),
            "write it as `retrylint: ignore[rule] why`",
        );
    }
    let mut unused = Vec::new();
    for name in &directive.rules {
        match find_rule(name) {
            Err(_) => {
                return raise(
                    format!("`{name}` is not a rule"),
                    &advice_on_unknown_rule(name),
                );
            }
            Ok(rule) if (context.is_enabled)(rule.name) && !used.contains(&rule.name) => {
                unused.push(format!("`{}`", rule.name));
            }
            Ok(_) => {}
        }
    }
    if context.requires_reason && !directive.has_reason && !used.is_empty() {
        return raise(
            "this suppression gives no reason, so it silences nothing".to_owned(),
            "say after the `]` why the finding is acceptable: the config sets `require-reason`",
        );
    }
    if unused.is_empty() || !(context.was_checked)(directive.range.start as u32) {
        return None;
    }
    let message = format!(
        "there is no {} finding here to silence",
        unused.join(" or ")
    );
    if unused.len() < directive.rules.len() {
        return raise(
            message,
            &format!("take {} out of the list", unused.join(" and ")),
        );
    }
    let help = "remove the comment, or move it to the line that the finding is reported on";
    Some(Finding {
        fix: Some(removal(context, directive)),
        ..raise(message, help)?
    })
}

fn finding(context: &Context, directive: &Directive, message: String, help: &str) -> Finding {
    let span = span(context, directive.range.start, directive.range.end);
    Finding {
        rule: UNUSED,
        severity: Severity::Warning,
        message,
        help: help.to_owned(),
        notes: Vec::new(),
        span,
        label: String::new(),
        extent: span,
        related: Vec::new(),
        function: String::new(),
        requests: None,
        fix: None,
        no_fix: None,
    }
}

/// Takes the comment out, and its line too if nothing else is on it.
fn removal(context: &Context, directive: &Directive) -> Fix {
    let (text, range) = (context.text, &directive.range);
    let before = text[directive.line..range.start].trim_end();
    let after = text[range.end..]
        .split_inclusive('\n')
        .next()
        .unwrap_or_default();
    let (start, end) = match (before.is_empty(), after.trim().is_empty()) {
        (true, true) => (directive.line, range.end + after.len()),
        (false, true) => (directive.line + before.len(), range.end),
        (_, false) => (
            range.start,
            range.end + after.len() - after.trim_start().len(),
        ),
    };
    Fix {
        title: "remove the comment".to_owned(),
        is_safe: true,
        edits: vec![Edit {
            span: span(context, start, end),
            text: String::new(),
        }],
    }
}

fn span(context: &Context, start: usize, end: usize) -> Span {
    Span {
        file: context.file,
        start: start as u32,
        end: end as u32,
    }
}

#[cfg(test)]
mod tests;
