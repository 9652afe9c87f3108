//! The `full` format: one frame of code for each layer, with all of its findings. Copies share a frame.

use std::hash::Hash;

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};

use super::{Item, Results, counted, grouped_by, printable, priorities, severity_name};
use crate::finding::{Finding, Severity};
use crate::project::Span;
use crate::text::line_start;

/// With findings on this many layers, the output ends by saying where to start.
const LONG_RUN: usize = 5;

/// A labelled place in a frame.
struct Mark {
    span: Span,
    label: String,
    kind: AnnotationKind,
}

pub(super) fn render(results: &Results) -> String {
    let items: Vec<Item> = results.items().collect();
    let layers = items.chunk_by(|left, right| {
        std::ptr::eq(left.project, right.project) && left.finding.span == right.finding.span
    });
    let alike = grouped_by(layers.clone(), |layer| likeness(layer));
    let frames = alike.iter().map(|it| frame(it[0], &it[1..]) + "\n\n");
    let ending = (layers.count() >= LONG_RUN).then(|| priorities::render(results));
    frames.chain(ending).collect()
}

/// The same for two layers that have the same code, however it is laid out, and get the same advice.
fn likeness<'a>(items: &[Item<'a>]) -> (String, Vec<impl Hash + Eq + use<'a>>) {
    let Span { file, start, end } = items[0].finding.extent;
    let code = items[0]
        .project
        .file(file)
        .text()
        .get(start as usize..end as usize);
    let advice = items.iter().map(|&Item { finding: it, .. }| {
        let fix = it.fix.as_ref().map(|fix| &fix.title);
        (
            severity_name(it.severity),
            it.rule,
            &it.message,
            &it.help,
            &it.notes,
            fix,
        )
    });
    (
        code.unwrap_or_default().split_whitespace().collect(),
        advice.collect(),
    )
}

/// The first finding is the worst. It gives the title, and the others become labels.
fn frame(items: &[Item], copies: &[&[Item]]) -> String {
    let first = items[0];
    let level = match first.finding.severity {
        Severity::Warning => Level::WARNING,
        Severity::Error => Level::ERROR,
    };
    let title = level.primary_title(printable(&first.finding.message));
    let mut marks = marks(items);
    let section = |mark: &Mark| {
        let position = first.project.position(mark.span.file, mark.span.start);
        (mark.span.file, position.cell)
    };
    let home = section(&marks[0]);
    marks.sort_by_key(|mark| (section(mark) != home, section(mark)));
    let snippets = (marks.chunk_by(|left, right| section(left) == section(right)))
        .map(|marks| snippet(first, marks));

    let mut group = title.id(first.finding.rule).elements(snippets);
    for (index, Item { finding, .. }) in items.iter().enumerate() {
        let name = |kind: &str| match index {
            0 => kind.to_owned(),
            _ => format!("{kind}[{}]", finding.rule),
        };
        let help = Level::HELP.with_name(name("help"));
        group = group.element(help.message(printable(&finding.help)));
        for note in &finding.notes {
            group = group.element(Level::NOTE.with_name(name("note")).message(printable(note)));
        }
        if let Some(fix) = &finding.fix {
            let kind = name(if fix.is_safe { "fix" } else { "unsafe fix" });
            group = group.element(Level::HELP.with_name(kind).message(printable(&fix.title)));
        }
    }
    if !copies.is_empty() {
        let places = (copies.iter().map(|layer| layer[0]))
            .map(|it| format!("\n{} in `{}`", it.place(), printable(&it.finding.function)));
        let others = counted(copies.len(), "other place");
        let note = format!(
            "the same code has the same findings in {others}:{}",
            String::from_iter(places)
        );
        group = group.element(Level::NOTE.message(note));
    }
    Renderer::styled().render(&[group])
}

fn marks(items: &[Item]) -> Vec<Mark> {
    let first = items[0].finding;
    let context = |span, label: &str| Mark {
        span,
        label: printable(label),
        kind: AnnotationKind::Context,
    };
    let mut marks = vec![Mark {
        kind: AnnotationKind::Primary,
        ..context(first.span, &first.label)
    }];
    marks.extend(first.related.iter().map(|it| context(it.span, &it.message)));
    for Item { finding, .. } in &items[1..] {
        let severity = severity_name(finding.severity);
        let label = format!("{severity}[{}]: {}", finding.rule, finding.message);
        marks.push(context(shows_best_at(finding), &label));
    }
    // The other findings' places are added only where the frame says nothing yet.
    for related in items[1..].iter().flat_map(|item| &item.finding.related) {
        if marks.iter().all(|mark| mark.span != related.span) {
            marks.push(context(related.span, &related.message));
        }
    }
    marks
}

fn shows_best_at(finding: &Finding) -> Span {
    let first = finding.related.first().map(|related| related.span);
    (first.filter(|span| finding.extent.contains(*span))).unwrap_or(finding.span)
}

/// The lines from the first mark to the last, which are all in one file or one notebook cell.
fn snippet<'a>(item: Item<'a>, marks: &'a [Mark]) -> Snippet<'a, Annotation<'a>> {
    let spans = || marks.iter().map(|mark| mark.span);
    let (first, last) = (spans().min().unwrap_or(marks[0].span), spans().max());
    let text = item.project.file(first.file).text();
    let line_end = |at: u32| {
        let rest = &text.as_bytes()[at as usize..];
        at as usize + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
    };
    let start = line_start(text, first.start as usize);
    let end = line_end(last.unwrap_or(first).start);
    // A call can run over a page of arguments, so only the first line of a span is underlined.
    let annotations = marks.iter().map(|mark| {
        let stop = line_end(mark.span.start).min(mark.span.end as usize);
        let annotation = mark
            .kind
            .span(mark.span.start as usize - start..stop - start);
        annotation.label(Some(mark.label.as_str()).filter(|label| !label.is_empty()))
    });
    let place = item.at(first);
    Snippet::source(&text[start..end])
        .line_start(place.start.line as usize)
        .path(printable(&place.path))
        .section(place.start.cell.map(|cell| format!("cell {cell}")))
        .annotations(annotations)
}
