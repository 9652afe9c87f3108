//! The worst call paths in a few lines each.

use std::fmt::Write;

use annotate_snippets::renderer::DEFAULT_EMPHASIS_STYLE as BOLD;

use super::{COLUMNS, FIRST_MINUTE, RECOMMENDED, Replay, Row, WRITTEN, figures};
use crate::outage::Load;
use crate::output::{counted, printable};

const SHOWN: usize = 5;

pub(super) fn render(replay: &Replay) -> String {
    let (retried, others) = replay.split();
    let mut text = format!("{}\n\n", replay.title());
    text.extend(retried.iter().take(SHOWN).map(|alike| table(alike)));
    if let more @ 1.. = retried.iter().skip(SHOWN).map(Vec::len).sum() {
        let more = counted(more, "more call path");
        let _ = writeln!(
            text,
            "{more} with retries: `--format html` or `json` has them all."
        );
    }
    if !others.is_empty() {
        let others = counted(others.len(), "call path");
        let _ = writeln!(
            text,
            "On {others} nothing retries this failure, so every call fails at once."
        );
    }
    text + &replay.assumptions().join("\n") + "\n"
}

fn table(alike: &[&Row]) -> String {
    let row = alike[0];
    let others = match alike.len() - 1 {
        0 => String::new(),
        count => format!(" and {} like it", counted(count, "path")),
    };
    let (function, header) = &row.budget.path.usage.entry;
    let (function, place) = (printable(function), row.budget.at(*header).line());
    let cause = printable(&row.budget.cause());
    let (written, recommended) = (row.loads.written.as_deref(), &*row.loads.recommended);
    let loads = written.into_iter().chain([recommended]);
    let top = loads
        .flat_map(first_minute)
        .copied()
        .max()
        .unwrap_or_default();
    let line = |name: &str, [requests, peak, failed, patience]: [String; 4], end: &str| {
        format!("  {name:11} {requests:>11} {peak:>14} {failed:>13} {patience:>16}  {end}\n")
    };
    let of = |name, load| line(name, figures(load), &sparkline(first_minute(load), top));
    let caveat = row.caveat().map_or(String::new(), |it| format!("  {it}\n"));
    format!(
        "{BOLD}{function}{BOLD:#} ({place}){others}, when {cause}\n{}{}{}{caveat}\n",
        line("", COLUMNS.map(str::to_owned), "the first minute"),
        written.map_or_else(
            |why| format!("  {WRITTEN:11} unknown: {}\n", printable(why)),
            |it| of(WRITTEN, it)
        ),
        of(RECOMMENDED, recommended),
    )
}

fn first_minute(load: &Load) -> &[u64] {
    &load.rate[..load.rate.len().min(FIRST_MINUTE)]
}

/// One character for each second, and a dot where nothing is sent.
fn sparkline(rate: &[u64], top: u64) -> String {
    const BARS: [char; 9] = ['.', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |requests: &u64| BARS[(requests * 8).div_ceil(top.max(1)) as usize];
    rate.iter().map(bar).collect()
}
