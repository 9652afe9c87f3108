use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::finding::Related;

/// What is left of a `missing-jitter` finding on `LOOP`, related to `SLEEP` inside it and `CLIENT` outside.
fn findings_left(text: &str, language: Language, requires_reason: bool) -> Vec<Finding> {
    let context = Context {
        file: FileId(0),
        text,
        language,
        requires_reason,
        is_enabled: &|rule| rule != "constant-backoff",
        was_checked: &|_| true,
    };
    let word = |word: &str| {
        text.find(word)
            .map(|at| span(&context, at, at + word.len()))
    };
    let related = ["SLEEP", "CLIENT"].into_iter().filter_map(word);
    let related = related.map(|span| Related {
        span,
        message: String::new(),
    });
    let mut findings = Vec::from_iter(word("LOOP").map(|site| Finding {
        rule: "missing-jitter",
        severity: Severity::Warning,
        message: "jitter".to_owned(),
        help: String::new(),
        notes: Vec::new(),
        span: site,
        label: String::new(),
        extent: span(&context, site.start as usize, text.len()),
        related: related.collect(),
        function: String::new(),
        requests: None,
        fix: None,
        no_fix: None,
    }));
    apply(&context, &mut findings);
    findings
}

fn messages(text: &str, language: Language, requires_reason: bool) -> Vec<String> {
    let findings = findings_left(text, language, requires_reason);
    findings.into_iter().map(|it| it.message).collect()
}

const NOTHING_THERE: &str = "there is no `missing-jitter` finding here to silence";

#[test]
fn a_comment_silences_from_each_place_that_it_may_stand() {
    for text in [
        "LOOP  # retrylint: ignore[missing-jitter]",
        "# retrylint: ignore[missing-jitter] one client\r\nLOOP\r\n",
        "# retrylint: ignore[missing-jitter] a reason\n# that goes on\nLOOP",
        "LOOP\n  work\n  SLEEP  #retrylint:ignore[ missing-jitter ]",
        "LOOP\n  work\n  # retrylint: ignore[missing-jitter]\n  SLEEP",
        "LOOP  # noqa: B007  # retrylint: ignore[missing-jitter] see #12  # nosec",
        "LOOP  # RetryLint: Ignore[Missing-Jitter]",
        "LOOP  # retrylint: ignore[constant-backoff, missing-jitter]",
        "x = \"it's\"; LOOP  # retrylint: ignore[missing-jitter]",
        "LOOP\n\n\n# retrylint: file-ignore[missing-jitter]",
    ] {
        assert_eq!(messages(text, Language::Python, false), [""; 0], "{text}");
    }
    for code in [
        "'a: ",
        "f('\"', '\\''); ",
        "r#\"\\\"# ",
        "/* /* \" */ */ ",
        "'é' ",
    ] {
        let text = format!("{code}LOOP // retrylint: ignore[missing-jitter]");
        assert_eq!(messages(&text, Language::Rust, false), [""; 0], "{text}");
    }
}

#[test]
fn a_comment_elsewhere_silences_nothing_and_is_reported() {
    for text in [
        "# retrylint: ignore[missing-jitter]\n\nLOOP",
        "CLIENT  # retrylint: ignore[missing-jitter]\n\nLOOP",
        "LOOP\n  work  # retrylint: ignore[missing-jitter]\n",
    ] {
        let left = messages(text, Language::Python, false);
        assert_eq!(left, ["jitter", NOTHING_THERE], "{text}");
    }
}

#[test]
fn text_that_only_looks_like_a_suppression_is_none() {
    for (language, text) in [
        (
            Language::Python,
            "LOOP('# retrylint: ignore[missing-jitter]')",
        ),
        (
            Language::Python,
            "'''\n# retrylint: ignore[missing-jitter]\n'''; LOOP",
        ),
        (
            Language::Python,
            "LOOP(\"\\\" # retrylint: ignore[missing-jitter]\")",
        ),
        (
            Language::Python,
            "LOOP  # try `# retrylint: ignore[missing-jitter]`",
        ),
        (Language::Python, "LOOP  # retrylint: ignored this once"),
        (
            Language::Rust,
            "r##\"\"#\n// retrylint: ignore[missing-jitter]\n\"##; LOOP",
        ),
        (
            Language::Rust,
            "\"\n// retrylint: ignore[missing-jitter]\n\"; LOOP",
        ),
        (
            Language::Rust,
            "/// // retrylint: ignore[missing-jitter]\nLOOP",
        ),
    ] {
        assert_eq!(messages(text, language, false), ["jitter"], "{text}");
    }
}

#[test]
fn a_comment_that_cannot_work_says_why() {
    let no_rule = "this suppression names no rule, so it silences nothing";
    for (comment, message) in [
        ("ignore", no_rule),
        ("ignore[]", no_rule),
        ("ignore[missing-jitter", no_rule),
        (
            "ignore[missing_jitter] why",
            "`missing_jitter` is not a rule",
        ),
        (
            "ignore[missing-jitter] --",
            "this suppression gives no reason, so it silences nothing",
        ),
    ] {
        let left = messages(
            &format!("LOOP  # retrylint: {comment}"),
            Language::Python,
            true,
        );
        assert_eq!(left, ["jitter", message], "{comment}");
    }
}

#[test]
fn an_unused_comment_is_let_be_when_its_rule_is_off_or_it_says_so() {
    for text in [
        "# retrylint: ignore[constant-backoff]",
        "# retrylint: ignore[missing-jitter, unused-suppression]",
        "# retrylint: file-ignore[unused-suppression]\n# retrylint: ignore[missing-jitter]",
    ] {
        assert_eq!(messages(text, Language::Python, false), [""; 0], "{text}");
    }
}

#[test]
fn the_fix_removes_the_comment_and_nothing_else() {
    for (before, after) in [
        (
            "a\r\n  # retrylint: ignore[missing-jitter] why\r\nb",
            "a\r\nb",
        ),
        ("a  # retrylint: ignore[missing-jitter] why\nb", "a\nb"),
        (
            "a  # noqa  # retrylint: ignore[missing-jitter]",
            "a  # noqa",
        ),
        (
            "a  # retrylint: ignore[missing-jitter]  # nosec\n",
            "a  # nosec\n",
        ),
    ] {
        let fix = findings_left(before, Language::Python, false).remove(0).fix;
        let Span { start, end, .. } = fix.unwrap().edits[0].span;
        assert_eq!(
            [&before[..start as usize], &before[end as usize..]].concat(),
            after
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_span_lies_on_characters_of_the_text(pieces in prop::collection::vec(
        prop::sample::select(&[
            "# retrylint: ignore[", "// retrylint: ignore[", "# retrylint: file-", "ignore", "]", ",",
            "missing-jitter", "missing-jitter]", "LOOP", "SLEEP", "#", "//", "/*", "*/", "r#", "\"", "'",
            "'''", "\\", "\n", "\r", " ", "é", "\u{3000}",
        ][..]),
        0..16,
    )) {
        let text = pieces.concat();
        for language in [Language::Python, Language::Rust] {
            for finding in findings_left(&text, language, false) {
                let edits = finding.fix.iter().flat_map(|fix| &fix.edits);
                for span in edits.map(|edit| edit.span).chain([finding.span]) {
                    prop_assert!(text.get(span.start as usize..span.end as usize).is_some());
                }
            }
        }
    }
}
