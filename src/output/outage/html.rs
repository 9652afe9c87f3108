//! One page for a post-mortem. It has no script, and loads nothing.

use std::fmt::Write;

use anyhow::Result;

use super::{COLUMNS, FIRST_MINUTE, RECOMMENDED, Replay, Row, WRITTEN, chart, figures};
use crate::finding::Finding;
use crate::outage::Load;
use crate::output::{counted, escape_markup as escape, severity_name};
use crate::paths;

/// The paths after these get their figures alone, which keeps the page small enough to attach.
const CHARTED: usize = 20;

pub(super) fn render(replay: &Replay) -> Result<String> {
    let title = replay.title();
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n\
         <p class=\"quiet\">Replayed from the code by retrylint {}, with seed {}. {}</p>\n",
        include_str!("page.css"),
        env!("CARGO_PKG_VERSION"),
        replay.outage.seed,
        replay.assumptions().join(" "),
    );
    let (retried, others) = replay.split();
    if retried.is_empty() {
        page += "<p>No call path that was found retries this failure.</p>\n";
    }
    for (index, alike) in retried.iter().enumerate() {
        section(&mut page, alike, index < CHARTED)?;
    }
    let others = others.iter().map(|row| {
        format!(
            "{} when {}{}",
            heading(row),
            escape(&row.budget.cause()),
            list(findings(row))
        )
    });
    appendix(
        &mut page,
        "Not retried, so every call fails at once",
        others,
    )?;
    let problems = replay.problems.iter().map(|problem| {
        let path = paths::relative(replay.directory, &problem.path);
        format!(
            "<code>{}</code>: {}",
            escape(&path),
            escape(&problem.message)
        )
    });
    appendix(&mut page, "What could not be read", problems)?;
    Ok(page + "</html>\n")
}

fn section(page: &mut String, alike: &[&Row], has_charts: bool) -> Result<()> {
    let (row, others) = (alike[0], &alike[1..]);
    let recommended = &row.loads.recommended;
    writeln!(
        page,
        "<section>\n<h2>{}</h2>\n<p>{}</p>",
        heading(row),
        escape(&row.story())
    )?;

    let cells = |load: &Load| figures(load).map(|it| format!("<td>{it}</td>")).concat();
    let unknown = |why: &String| format!("<td colspan=\"4\">unknown: {}</td>", escape(why));
    writeln!(
        page,
        "<table>\n<tr><th></th>{}</tr>\n<tr class=\"written\"><th>{WRITTEN}</th>{}</tr>\n\
         <tr class=\"recommended\"><th>{RECOMMENDED}</th>{}</tr>\n</table>",
        COLUMNS.map(|it| format!("<th>{it}</th>")).concat(),
        row.loads.written.as_deref().map_or_else(unknown, cells),
        cells(recommended),
    )?;
    if let Some(caveat) = row.caveat() {
        writeln!(page, "<p class=\"quiet\">{}</p>", prose(caveat))?;
    }
    if let Some(written) = row.loads.written.as_ref().ok().filter(|_| has_charts) {
        let (top, seconds) = (written.peak().max(recommended.peak()), written.rate.len());
        let start = (seconds > FIRST_MINUTE).then_some(("the first minute", FIRST_MINUTE));
        *page += "<div class=\"charts\">\n";
        for (caption, end) in start.into_iter().chain([("the whole outage", seconds)]) {
            let svg = chart::render(&written.rate[..end], &recommended.rate[..end], top)?;
            writeln!(
                page,
                "<figure><figcaption>Requests a second, {caption}</figcaption>\n{svg}</figure>"
            )?;
        }
        *page += "</div>\n";
    }
    *page += &list(findings(row));
    if !others.is_empty() {
        let each = others.iter().map(|it| heading(it) + &list(findings(it)));
        let count = counted(others.len(), "more path");
        writeln!(
            page,
            "<details><summary>{count} like it</summary>\n{}</details>",
            list(each)
        )?;
    }
    Ok(writeln!(page, "</section>")?)
}

fn heading(row: &Row) -> String {
    let (function, header) = &row.budget.path.usage.entry;
    let place = escape(&row.budget.at(*header).line());
    let request = escape(&row.budget.at(row.budget.path.usage.request.site).line());
    format!(
        "<code>{}</code> <small>{place}, sending at {request}</small>",
        escape(function)
    )
}

fn findings<'a>(row: &'a Row) -> impl Iterator<Item = String> + 'a {
    let own = row.findings.iter().filter(|it| row.budget.path.has(it));
    own.map(
        |Finding {
             rule,
             severity,
             message,
             help,
             span,
             ..
         }| {
            format!(
                "<code class=\"{}\">{rule}</code> {} <small>{}</small><br><small>help: {}</small>",
                severity_name(*severity),
                prose(message),
                escape(&row.budget.at(*span).line()),
                prose(help),
            )
        },
    )
}

/// A message, with its backticks as code.
fn prose(text: &str) -> String {
    let parts = text.split('`').map(escape).enumerate();
    let part = |(index, part)| {
        if index % 2 == 1 {
            format!("<code>{part}</code>")
        } else {
            part
        }
    };
    parts.map(part).collect()
}

fn appendix(page: &mut String, title: &str, items: impl Iterator<Item = String>) -> Result<()> {
    let items = list(items);
    if !items.is_empty() {
        writeln!(page, "<section>\n<h2>{title}</h2>\n{items}</section>")?;
    }
    Ok(())
}

/// The items are HTML already. With none, there is no list.
fn list(items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| format!("<li>{item}</li>\n")).collect();
    if items.is_empty() {
        items
    } else {
        format!("<ul>\n{items}</ul>\n")
    }
}
