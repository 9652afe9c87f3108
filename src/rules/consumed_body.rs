use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey};
use crate::finding::Severity;
use crate::layer::Hazard;
use crate::layer::subject::Subject;

pub(super) static RULE: Rule = Rule {
    name: "consumed-body",
    severity: Severity::Error,
    is_default: true,
    summary: "A retry sends a file or iterator that the first try used up",
    check: Check::Layer(&[], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let (behaviour, site) = subject.hazard_site(|hazard| match hazard {
        Hazard::SpentBody(site) => Some(*site),
        _ => None,
    })?;
    let message = "the first try uses up the body, so a retry uploads nothing or a fragment";
    let help = format!(
        "open the body inside each try, rewind it there with `{}`, or read it into bytes first",
        subject.in_language("seek(0)", "rewind()"),
    );
    Some(
        Report::on(behaviour, message, help)
            .related(subject.usage.request.site, "sent again from where it ended")
            .related(site, "made once, outside the attempt"),
    )
}

const DOCS: Docs = Docs {
    what: "\
A file, iterator or stream that is opened outside the attempt and sent again.

It is silent when the body is reopened or rewound for each attempt, by your code or by
the client.",
    why: "\
The first try reads the body to its end. The retry then uploads nothing or a fragment,
and the server may accept that as the whole file.",
    cure: "\
Open the body inside the attempt, or seek to its start before each try. A small body can
be read into bytes once.",
    from_tables: None,
    limits: "\
A body is followed only where the code shows that it is a file or an iterator.",
    python: Example {
        bad: r#"
import requests


def upload(url, path):
    with open(path, "rb") as file:
        for attempt in range(2):
            try:
                return requests.put(url, data=file, timeout=60)
            except requests.Timeout:
                if attempt == 1:
                    raise
"#,
        good: r#"
import requests


def upload(url, path):
    with open(path, "rb") as file:
        for attempt in range(2):
            file.seek(0)
            try:
                return requests.put(url, data=file, timeout=60)
            except requests.Timeout:
                if attempt == 1:
                    raise
"#,
    },
    rust: Example {
        bad: r#"
pub fn upload(url: &str, path: &str) -> anyhow::Result<()> {
    let client = reqwest::blocking::Client::new();
    let file = std::fs::File::open(path)?;
    for _ in 0..2 {
        if client.put(url).body(file.try_clone()?).send().is_ok() {
            return Ok(());
        }
    }
    anyhow::bail!("the upload failed twice")
}
"#,
        good: r#"
pub fn upload(url: &str, path: &str) -> anyhow::Result<()> {
    let client = reqwest::blocking::Client::new();
    for _ in 0..2 {
        let file = std::fs::File::open(path)?;
        if client.put(url).body(file).send().is_ok() {
            return Ok(());
        }
    }
    anyhow::bail!("the upload failed twice")
}
"#,
    },
};
