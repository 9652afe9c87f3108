//! Hovers and inlay hints: what a layer or a client does on each failure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use tower_lsp_server::ls_types::{
    Hover, HoverContents, InlayHint, MarkupContent, MarkupKind, Position, Range,
};

use super::rule_pages;
use super::view::View;
use crate::config::find_rule;
use crate::finding::Finding;
use crate::layer::subject::{Subject, subjects};
use crate::layer::{
    Behaviour, Count, Facts, Failure, Form, Layer, Role, ServerWait, Use, rank, worst,
};
use crate::project::Span;
use crate::rules::words;

pub(super) fn hover(view: &View, position: Position) -> Option<Hover> {
    // The first line of a call stands for it. Its further lines are arguments, with their own hovers.
    let under_cursor = |span: Span| {
        let range = (span.file == view.file).then(|| view.range(span))?;
        let range = Range::new(
            range.start,
            range.end.min(view.lines.end_of(range.start.line)),
        );
        (range.start <= position && position < range.end).then_some(range)
    };
    let mut range = None;
    let mut is_hit = |span: Span| {
        let hit = under_cursor(span);
        range = range.or(hit);
        hit.is_some()
    };
    let mut sections = tables(&view.analysis.facts(), view, &mut is_hit);
    if sections.is_empty() {
        let offset = view.lines.offset(position) as u32;
        let bare = view.analysis.bare_calls_at(view.file, offset);
        sections = tables(&[&bare], view, &mut is_hit);
    }
    let findings = view.findings().filter(|finding| is_hit(finding.span));
    let rules: String = findings.map(|finding| rule_text(view, finding)).collect();
    sections.extend(Some(rules).filter(|it| !it.is_empty()));
    Some(Hover {
        range: Some(range?),
        contents: HoverContents::Markup(MarkupContent {
            kind: match view.abilities.shows_markdown {
                true => MarkupKind::Markdown,
                false => MarkupKind::PlainText,
            },
            value: sections.join("\n"),
        }),
    })
}

pub(super) fn hints(view: &View) -> Vec<InlayHint> {
    let hints = hint_labels(view)
        .into_iter()
        .map(|(line, label)| InlayHint {
            position: view.lines.end_of(line),
            label: label.into(),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        });
    hints.collect()
}

/// The worst count of each line on which a layer is written or applied.
pub(super) fn hint_labels(view: &View) -> Vec<(u32, String)> {
    let mut by_line = BTreeMap::<u32, Count>::new();
    for Subject { layer, usage } in subjects(&view.analysis.facts()) {
        let places = [Some(layer.origin.site), usage.applied_at]
            .into_iter()
            .flatten();
        let is_shown = |span: &Span| span.file == view.file && layer.role != Role::Bare;
        for span in places.filter(is_shown) {
            let requests = most_requests(usage);
            let most = by_line
                .entry(view.range(span).start.line)
                .or_insert(requests);
            *most = std::cmp::max_by_key(*most, requests, |count| rank(*count));
        }
    }
    let label = |count| match count {
        Count::Exactly(0) | Count::Unknown => None,
        Count::Exactly(1) => Some("1 request".to_owned()),
        Count::Unbounded => Some("no limit on requests".to_owned()),
        _ => Some(format!("up to {} requests", words::count(count))),
    };
    let counts = by_line.into_iter();
    counts
        .filter_map(|(line, count)| Some((line, label(count)?)))
        .collect()
}

fn plain(usage: &Use) -> impl Iterator<Item = &Behaviour> {
    let behaviours = usage.behaviours.iter();
    behaviours.filter(|it| it.server_wait == ServerWait::Absent)
}

fn most_requests(usage: &Use) -> Count {
    worst(plain(usage)).map_or(Count::Unknown, |it| it.requests)
}

/// The worst of the ways in which the layers at a place behave, and how many others there are.
fn tables(facts: &[&Facts], view: &View, is_hit: &mut impl FnMut(Span) -> bool) -> Vec<String> {
    let mut found = subjects(facts);
    found.retain(|Subject { layer, usage }| {
        let places = [
            Some(layer.origin.site),
            usage.applied_at,
            Some(usage.request.site),
        ];
        places
            .into_iter()
            .chain([usage.request.client])
            .flatten()
            .any(&mut *is_hit)
    });
    found.sort_by_key(|subject| Reverse(rank(most_requests(subject.usage))));
    let Some(&Subject { layer, usage }) = found.first() else {
        return Vec::new();
    };
    let mut sections = vec![format!(
        "{}\n\n{}",
        heading(view, layer, usage),
        table(usage)
    )];
    let more = BTreeSet::from_iter(found.iter().map(|it| table(it.usage))).len() - 1;
    sections.extend((more > 0).then(|| format!("{more} more: see `retrylint budget`\n")));
    sections
}

fn heading(view: &View, layer: &Layer, usage: &Use) -> String {
    let name = match &layer.origin.form {
        Form::Loop => "a loop",
        Form::Recursion => "recursion",
        Form::Library(library) => &library.title,
    };
    let mut heading = format!("**Retries by {}**", escape(name));
    let request = &usage.request;
    if layer.role != Role::Bare && view.location(request.site).is_some() {
        let _ = write!(
            heading,
            ", over the request at {}",
            escape(&view.place(request.site))
        );
    }
    if let Some(library) = &request.library {
        let _ = write!(heading, " ({})", escape(&library.version));
    }
    heading
}

/// The failures that end alike share a row.
fn table(usage: &Use) -> String {
    let mut behaviours: Vec<_> = plain(usage).collect();
    behaviours.sort_by_key(|it| Reverse(rank(it.requests)));
    let mut groups: Vec<([String; 4], Vec<&Failure>)> = Vec::new();
    for behaviour in behaviours {
        let outcome = outcome(behaviour);
        match groups.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, failures)) => failures.push(&behaviour.failure),
            None => groups.push((outcome, vec![&behaviour.failure])),
        }
    }
    let mut rows =
        vec![["failure", "retried", "requests", "pauses", "worst time"].map(str::to_owned)];
    for ([retried, requests, pauses, time], failures) in groups {
        rows.push([
            failure_names(failures, usage),
            retried,
            requests,
            pauses,
            time,
        ]);
    }
    // An editor in a terminal shows the table as it is written, so the columns line up.
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; 5] = std::array::from_fn(|column| width(column).unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let mut table = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(widths) {
            let _ = write!(table, "| {cell:width$} ");
        }
        table.push_str("|\n");
    }
    table
}

fn outcome(behaviour: &Behaviour) -> [String; 4] {
    let beneath = behaviour.inner.iter().map(|inner| {
        let name = escape(words::other_layer(&inner.origin));
        format!("{} in {name}", words::tries(inner.attempts))
    });
    let own = behaviour
        .is_retried()
        .then(|| words::tries(behaviour.attempts));
    let tries: Vec<_> = own.into_iter().chain(beneath).collect();
    let retried = match (tries.join(" × "), behaviour.is_doubtful) {
        (tries, _) if tries.is_empty() => "no".to_owned(),
        (tries, true) => format!("perhaps: {tries}"),
        (tries, false) => tries,
    };
    let requests = match behaviour.requests {
        Count::Unknown => "unknown".to_owned(),
        count => words::count(count),
    };
    let time = match behaviour.seconds {
        Some(seconds) if seconds.is_finite() => words::duration(seconds),
        Some(_) => "no limit".to_owned(),
        None => "unknown".to_owned(),
    };
    [retried, requests, pauses(behaviour), time]
}

fn pauses(behaviour: &Behaviour) -> String {
    if !behaviour.has_pause() {
        let is_beneath = behaviour.inner.iter().any(|inner| inner.pauses);
        return if is_beneath { "only beneath" } else { "none" }.to_owned();
    }
    let Some(lengths) = behaviour.pause_lengths() else {
        return "of unknown length".to_owned();
    };
    match behaviour.real_pauses().any(|pause| pause.is_random) {
        true => format!("random, up to {}", words::schedule(&lengths)),
        false => words::schedule(&lengths),
    }
}

/// "400, 429 (spend-cap), connection". The classes are given where a status can mean several things.
fn failure_names(mut failures: Vec<&Failure>, usage: &Use) -> String {
    failures.sort_by_key(|failure| failure.status().unwrap_or(u16::MAX));
    let by_status = failures.chunk_by(|a, b| a.status().is_some() && a.status() == b.status());
    let names = by_status.map(|alike| {
        let Some(status) = alike[0].status() else {
            return alike[0].label().to_owned();
        };
        let all = plain(usage).map(|it| &it.failure);
        if all
            .filter(|it| it.status() == Some(status))
            .all(|it| it.class() == alike[0].class() && alike.contains(&it))
        {
            return status.to_string();
        }
        let classes = alike.iter().filter_map(|it| Some(it.class()?.to_string()));
        format!("{status} ({})", words::list(classes))
    });
    names.collect::<Vec<_>>().join(", ")
}

fn rule_text(view: &View, finding: &Finding) -> String {
    let mut text = format!("**{}**", finding.rule);
    if let Ok(rule) = find_rule(finding.rule) {
        if let Some(page) = rule_pages::link(rule, &view.analysis.program.tables) {
            text = format!("[{text}]({})", page.as_str());
        }
        let _ = write!(text, ": {}", rule.summary);
    }
    format!("- {text}\n")
}

/// Keeps names from the user's code and disk from being read as Markdown or HTML.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|&~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() {
            ' '
        } else {
            character
        });
    }
    escaped
}
