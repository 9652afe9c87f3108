//! Runs the real binary on every case in `fixtures/`, and on the examples in the rule reference.

use std::fs;

use serde_json::{Value, json};

use crate::cases::{self, Case, File};

#[test]
fn every_case_gets_exactly_its_marked_findings() {
    cases::assert_all(&cases::all(), |case| {
        let folder = case.write();
        let (report, layers) = case.check_counting(folder.path())?;
        let mut complaints = differences(case, &report);
        complaints.extend(wrong_layers(case, layers));
        complaints.extend(blemishes(&report));
        complaints.extend(case.wrong_counts(folder.path())?);
        Ok(complaints)
    });
}

#[test]
fn each_rule_fires_on_its_bad_examples_and_not_on_its_good_ones() {
    cases::assert_all(&examples(), |case| {
        let report = case.check(case.write().path())?;
        let rule = case.name.split(' ').next().unwrap();
        let finding = list(&report, "findings").find(|finding| finding["rule"] == rule);
        let mut complaints = blemishes(&report);
        match (finding, case.name.ends_with(BAD)) {
            (None, true) => complaints.push("nothing was reported".to_owned()),
            (Some(finding), false) => complaints.push(format!("reported: {}", finding["message"])),
            _ => {}
        }
        Ok(complaints)
    });
}

#[test]
fn every_rule_has_two_pairs_of_examples_and_a_case_that_fires() {
    let examples = examples();
    let reference = fs::read_to_string(cases::root().join(REFERENCE)).unwrap();
    let rules = reference
        .lines()
        .filter_map(|line| line.strip_prefix("| [`")?.split('`').next());
    let fixtures = cases::files_under(&cases::root().join("fixtures"));
    let fixtures: String = fixtures
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    for rule in rules {
        let own = examples.iter().filter(|case| case.name.starts_with(rule));
        // Rust cancels a future by dropping it, which no retry can catch.
        let languages = if rule == "retry-on-cancellation" {
            1
        } else {
            2
        };
        assert_eq!(own.count(), 2 * languages, "{rule}");
        assert!(fixtures.contains(&format!("expect: {rule}")), "{rule}");
    }
}

#[test]
fn the_harness_names_what_is_missing_and_what_is_extra() {
    let markdown = "rules: a, b\n```python\nimport x\n```\n## One\nrequests: 429 = 3\n\
                    ```python\nfirst()  # expect: a, b\nsecond()\n```\n";
    let [case] = &cases::parse("some.md", markdown)[..] else {
        panic!("expected one case")
    };
    assert_eq!(case.files[0].text, "import x\nfirst()\nsecond()\n");
    assert_eq!(case.rules, ["a", "b"]);
    assert_eq!(case.requests, [("429".to_owned(), json!(3))]);

    let finding = |line| json!({"rule": "a", "path": "app.py", "line": line, "message": "m"});
    assert_eq!(
        differences(case, &json!({"findings": [finding(2), finding(3)]})),
        ["some.md:9: unexpected a: \"m\"", "some.md:8: missing b"],
    );
}

#[test]
fn the_harness_demands_a_count_of_layers_from_a_silent_case() {
    let markdown = "## Counted\nlayers: 1\n```python\nx\n```\n## Silent\n```python\nx\n```\n\
                    ## Marked\n```python\nx  # expect: a\n```\n";
    let cases = cases::parse("some.md", markdown);
    let is_wrong = |index: usize, found| wrong_layers(&cases[index], found).is_some();
    assert!(is_wrong(0, 0) && !is_wrong(0, 1));
    assert!(is_wrong(1, 0) && !is_wrong(2, 0));
}

/// Silence alone proves little, because a layer that was lost is silent too.
fn wrong_layers(case: &Case, found: usize) -> Option<String> {
    let is_silent = case.files.iter().all(|file| file.expected.is_empty());
    match case.layers {
        Some(layers) => (layers != found).then(|| format!("has {layers} layers, found {found}")),
        None => {
            is_silent.then(|| format!("expects no finding, so needs `layers:` (found {found})"))
        }
    }
}

fn differences(case: &Case, report: &Value) -> Vec<String> {
    let place = |path: &str, line: usize| {
        let file = case.files.iter().find(|file| file.path == path);
        match file.and_then(|file| file.origins.get(line - 1)) {
            Some(origin) => format!("{}:{origin}", case.place.0),
            None => format!("{path}:{line}"),
        }
    };
    let mut missing: Vec<(&str, usize, &str)> = Vec::new();
    for file in &case.files {
        missing.extend(
            file.expected
                .iter()
                .map(|(line, rule)| (&*file.path, *line, &**rule)),
        );
    }

    let mut complaints = Vec::new();
    for finding in list(report, "findings") {
        let (path, rule) = (
            finding["path"].as_str().unwrap(),
            finding["rule"].as_str().unwrap(),
        );
        let line = usize::try_from(finding["line"].as_u64().unwrap()).unwrap();
        if let Some(index) = missing
            .iter()
            .position(|expected| *expected == (path, line, rule))
        {
            missing.remove(index);
        } else {
            complaints.push(format!(
                "{}: unexpected {rule}: {}",
                place(path, line),
                finding["message"]
            ));
        }
    }
    complaints.extend(
        missing
            .into_iter()
            .map(|(path, line, rule)| format!("{}: missing {rule}", place(path, line))),
    );
    complaints
}

/// Code that could not be analysed, and texts that break the convention for messages.
fn blemishes(report: &Value) -> Vec<String> {
    let texts = list(report, "findings").flat_map(|finding| {
        let related = list(finding, "related").map(|related| &related["message"]);
        related.chain([&finding["message"], &finding["help"]])
    });
    let badly_worded = texts
        .map(|text| text.as_str().unwrap_or_default())
        .filter(|text| {
            text.is_empty() || text.starts_with(char::is_uppercase) || text.ends_with('.')
        })
        .map(|text| format!("must start in lower case and have no full stop: {text:?}"));
    let problems = list(report, "problems").map(|problem| format!("not analysed: {problem}"));
    problems.chain(badly_worded).collect()
}

fn list<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[key].as_array().into_iter().flatten()
}

const REFERENCE: &str = "docs/rules.md";
const BAD: &str = "Reported:";
const GOOD: &str = "Better:";

/// A case for each example in the reference, which another test holds equal to the rules' own text.
fn examples() -> Vec<Case> {
    let reference = fs::read_to_string(cases::root().join(REFERENCE)).unwrap();
    let (mut rule, mut caption, mut config) = ("", "", None);
    let mut examples = Vec::new();
    let mut lines = (1..).zip(reference.lines());
    while let Some((number, line)) = lines.next() {
        if let Some(heading) = line.strip_prefix("## ") {
            (rule, config) = (heading, None);
        }
        let Some(info) = line.strip_prefix("```") else {
            caption = if line.is_empty() { caption } else { line };
            continue;
        };
        let code = lines
            .by_ref()
            .map(|(_, line)| line)
            .take_while(|line| *line != "```");
        let code: String = code.flat_map(|line| [line, "\n"]).collect();
        if info == "toml" {
            config = Some(File::new("retrylint.toml", &code));
        } else if [BAD, GOOD].contains(&caption) {
            // A suppression can be judged only when the rule that it names has run.
            let suppressed = code
                .split_once("ignore[")
                .and_then(|(_, rest)| rest.split(']').next());
            let file = File::new(cases::path_of(info).unwrap(), &code);
            examples.push(Case {
                place: (REFERENCE.to_owned(), number),
                name: format!("{rule} {caption}"),
                files: config.iter().cloned().chain([file]).collect(),
                rules: suppressed
                    .into_iter()
                    .chain([rule])
                    .map(str::to_owned)
                    .collect(),
                ..Case::default()
            });
        }
    }
    examples
}
