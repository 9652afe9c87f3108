//! Replaying an outage.

use serde_json::{Value, json};

use super::{LOOP, lone_loop, project};
use crate::common::Sandbox;

/// A loop over `tries` around a request with a timeout of 5 s, which sleeps `pause` after each failure.
fn looped(tries: &str, pause: &str) -> Sandbox {
    let app = format!(
        "import itertools, os, random, time, requests

def fetch():
    for n in {tries}:
        try:
            return requests.get('https://feeds.example', timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep({pause})
"
    );
    Sandbox::new(&[("app.py", &app)])
}

#[track_caller]
fn worst(project: &Sandbox, arguments: &str) -> Value {
    let run = project.run(&format!("outage --format json {arguments}"));
    assert_eq!(run.status, 0, "{run}");
    run.json()["paths"][0].clone()
}

fn figures(path: &Value) -> Value {
    let keys = [
        "requests",
        "peak_per_second",
        "calls_failed",
        "survives_seconds",
    ];
    keys.iter().map(|key| path[key].clone()).collect()
}

#[test]
fn fixed_pauses_give_exact_figures() {
    // A call sends at 0, 3 and 7 s, and the next starts at 13 s. The fifth has not failed by 58 s.
    let project = looped("range(3)", "2**n + 1");
    let arguments = "--workers 50 --minutes 0.97 --latency 1";
    assert_eq!(
        figures(&worst(&project, arguments)),
        json!([700, 50, 200, 7.0])
    );
    // Now at 0, 7 and 15 s, and again from 25 s and 50 s.
    let on_timeout = worst(&project, &format!("{arguments} --on timeout"));
    assert_eq!(figures(&on_timeout), json!([400, 50, 100, 15.0]));
}

#[test]
fn a_recommended_policy_that_sends_more_is_explained() {
    for format in ["text", "html"] {
        let is_explained = |pause| {
            let run =
                looped("range(3)", pause).run(&format!("outage --minutes 1 --format {format}"));
            run.stdout.contains("A call that gives up sooner")
        };
        assert_eq!((is_explained("30"), is_explained("0.1")), (true, false));
    }
}

#[test]
fn a_long_or_endless_layer_follows_the_trend_of_its_pauses() {
    type Pause = fn(f64) -> f64;
    let cases: [(&str, Pause); 7] = [
        ("3", |_| 3.0),
        ("n", |n| n),
        ("n * n", |n| n * n),
        ("2**n", |n| n.exp2()),
        ("1.1**n", |n| 1.1f64.powf(n)),
        ("min(n, 30)", |n| n.min(30.0)),
        ("min(2**n, 60)", |n| n.exp2().min(60.0)),
    ];
    for (written, pause) in cases {
        let (mut now, mut requests) = (0.0, 0.0);
        while now < 1200.0 {
            now += 0.5 + pause(requests);
            requests += 1.0;
        }
        for tries in ["range(900)", "itertools.count()"] {
            // Three pauses of an endless layer cannot tell a square from a power.
            if (written, tries) != ("n * n", "itertools.count()") {
                let path = worst(
                    &looped(tries, written),
                    "--workers 1 --minutes 20 --latency 0.5",
                );
                assert_eq!(path["requests"], requests as u64, "{written} in {tries}");
            }
        }
    }
}

#[test]
fn jitter_flattens_the_waves_and_a_seed_repeats_them() {
    let late_peak = |pause| {
        let text = looped("itertools.count()", pause).run("outage").stdout;
        let line = text
            .lines()
            .find(|line| line.contains("as written"))
            .unwrap();
        line.chars().rev().take(30).max()
    };
    assert!(late_peak("10") >= Some('▄'));
    assert_eq!(late_peak("random.uniform(0, 20)"), Some('▁'));

    let project = looped("range(3)", "random.uniform(0, 20)");
    let with = |arguments| worst(&project, arguments)["requests"].as_f64().unwrap();
    assert_eq!(with("--seed 1"), with("--seed 1"));
    assert_ne!(with("--seed 1"), with("--seed 2"));
    // So many workers are not all replayed.
    assert!((with("--workers 1000000") / with("") / 5000.0 - 1.0).abs() < 0.02);
}

#[test]
fn the_pauses_of_every_layer_count() {
    let inner = "import tenacity, requests

@tenacity.retry(stop=tenacity.stop_after_attempt(2), wait=tenacity.wait_fixed(3), reraise=True)
def get(url, timeout):
    requests.get(url, timeout=timeout).raise_for_status()
";
    let project = looped("range(3)", "10");
    project.write("inner.py", inner);
    project.replace("app.py", "requests.get(", "inner.get(");
    project.replace("app.py", ".raise_for_status()", "");
    project.replace("app.py", "import itertools", "import inner, itertools");
    assert_eq!(worst(&project, "--latency 1")["survives_seconds"], 34.0);
    // Five times the SDK's 1.3125 s on average, the loop's 15 s, and 14 requests.
    let sdk = worst(&super::project(), "--on connection --latency 1");
    assert_eq!(sdk["survives_seconds"], 35.563);
}

#[test]
fn a_pause_after_an_inner_layers_last_try_counts() {
    let project = looped("range(2)", "3");
    let outer = "    raise OSError\n\ndef outer():\n    for _ in range(2):\n        try:
            return fetch()
        except OSError:
            time.sleep(10)\n";
    project.write("app.py", project.read("app.py") + outer);
    // Three requests, both of the inner loop's pauses, the outer loop's, and the inner loop's first again.
    assert_eq!(
        worst(&project, "--latency 1")["survives_seconds"],
        3.0 + 6.0 + 10.0 + 3.0
    );
}

#[test]
fn the_default_failure_is_the_overload_of_each_provider() {
    let anthropic = lone_loop()
        .replace("openai.OpenAI", "openai.Anthropic")
        .replace("openai", "anthropic");
    let anthropic = anthropic.replace("chat.completions", "messages");
    for (app, failure) in [(lone_loop(), "503"), (anthropic, "529")] {
        assert_eq!(
            worst(&Sandbox::new(&[("app.py", &app)]), "")["failure"],
            failure
        );
    }
}

#[test]
fn calls_to_models_come_first_and_paths_that_retry_alike_are_shown_once() {
    let project = looped("range(100)", "0.1");
    project.write("ask.py", lone_loop());
    project.write("copy.py", lone_loop());
    let text = project.run("outage --on connection").stdout;
    let headings: Vec<_> = text
        .lines()
        .filter_map(|line| Some(line.split_once(", when")?.0))
        .collect();
    assert_eq!(
        headings,
        ["ask (ask.py:6) and 1 path like it", "fetch (app.py:3)"]
    );
}

#[test]
fn what_cannot_be_seen_is_unknown() {
    for (tries, pause, why) in [
        (
            "range(3)",
            "float(os.environ['PAUSE'])",
            "the pauses of the loop",
        ),
        (
            "range(int(os.environ['TRIES']))",
            "1",
            "the count of the loop",
        ),
    ] {
        let project = looped(tries, pause);
        let path = worst(&project, "");
        assert_eq!(figures(&path), json!([null, null, null, null]));
        assert!(path["recommended"]["requests"].is_u64());
        for format in ["text", "html"] {
            let run = project.run(&format!("outage --format {format}"));
            assert!(
                run.stdout
                    .contains(&format!("unknown: {why} cannot be seen")),
                "{run}"
            );
        }
    }
}

#[test]
fn bad_and_absurd_numbers_are_refused() {
    let project = project();
    for (arguments, message) in [
        ("--workers 0", "0 is not in 1..=1000000"),
        ("--workers 1000001", "is not in 1..=1000000"),
        ("--workers -3", "invalid value '-3' for '--workers"),
        ("--minutes 0", "a number from 0.01 to 1440"),
        ("--minutes -1", "a number from 0.01 to 1440"),
        ("--minutes nan", "a number from 0.01 to 1440"),
        ("--minutes 1e9", "a number from 0.01 to 1440"),
        ("--latency 0", "a number from 0.001 to 600"),
        ("--on 200", "a status from 400 to 599"),
    ] {
        project
            .run(&format!("outage {arguments}"))
            .assert_refused(message);
    }
}

#[test]
#[cfg(unix)]
fn the_page_has_charts_and_findings_loads_nothing_and_keeps_text_as_text() {
    let project = project();
    project.write("<img src=x onerror=\"alert(1)\">&.py", LOOP);
    let run = project.run("outage --on connection --format html --output-file page.html");
    assert_eq!((run.status, run.stdout.as_str()), (0, ""), "{run}");
    let page = project.read("page.html");
    assert_eq!(page.matches("<svg").count(), 2);
    assert!(page.contains("1 more path like it"));
    assert_eq!(page.matches("one call can send 15 requests").count(), 2);
    assert!(page.contains("&lt;img src=x onerror=&quot;alert(1)&quot;&gt;&amp;.py:6"));
    for loader in ["<img", "<script", "<link", "href=", "url(", "@import"] {
        assert!(!page.contains(loader), "{loader}");
    }
}
