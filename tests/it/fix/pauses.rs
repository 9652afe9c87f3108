//! The fixes to pauses, and the names that they need.

use serde_json::Value;

use super::{LOOP, assert_refused, examples, finding_of, fix_of, fixed, project, with_jitter};
use crate::common::Sandbox;

const JITTER: &str = "missing-jitter";
const LAST: &str = "sleep-after-last-attempt";
const BLOCKING: &str = "blocking-sleep";
const UNCAPPED: &str = "uncapped-backoff";

/// [`LOOP`], but it sleeps after the last try too.
fn sleepy() -> String {
    LOOP.replace("            if attempt == 3:\n                raise\n", "")
        + "    raise Failed(url)\n"
}

fn is_safe(rule: &str, app: &str) -> bool {
    fix_of(&project(app).0, rule)["safe"].as_bool().unwrap()
}

#[test]
fn a_helper_that_pauses_is_not_edited_or_skipped() {
    let helper = "\n\ndef pause(seconds):\n    database.roll_back()\n    time.sleep(seconds)\n";
    let app = sleepy()
        .replace("time.sleep(", "pause(")
        .replace("(4)", "(14)")
        + helper;
    for rule in [JITTER, LAST, UNCAPPED] {
        assert_refused(rule, &app, "in a helper");
    }
}

#[test]
fn a_sleep_that_also_paces_successes_gets_no_jitter() {
    let app = "\
import time

import requests


def fetch(url):
    while url:
        try:
            url = requests.get(url, timeout=5).links.get('next')
        except requests.ConnectionError:
            print('failed')
        time.sleep(1)
";
    let (sandbox, path) = project(app);
    sandbox.run("check --fix");
    assert_eq!(sandbox.read(path), app);
}

#[test]
fn the_last_pause_goes_only_if_nothing_follows_it() {
    assert!(is_safe(LAST, &sleepy()));
    for (old, new, why) in [
        (
            "raise Failed(url)",
            "return mirror.load(url)",
            "after the loop",
        ),
        (
            "**attempt)\n",
            "**attempt)\n            pool.reset()\n",
            "round goes on",
        ),
        ("2**attempt", "pauses.pop()", "effect of its own"),
    ] {
        assert_refused(LAST, &sleepy().replace(old, new), why);
    }
    let caller =
        "\n\ndef twice(url):\n    with ignored(Failed):\n        fetch(url)\n    fetch(url)\n";
    assert!(!is_safe(LAST, &(sleepy() + caller)));
}

#[test]
fn the_last_round_of_a_while_loop_is_told_by_where_its_counter_moves() {
    let app = sleepy().replace(
        "for attempt in range(4)",
        "attempt = 0\n    while attempt < 4",
    );
    let (sleep, step) = ("time.sleep(2**attempt)", "attempt += 1");
    for (first, second, test) in [
        (sleep, step, "if attempt + 1 < 4:"),
        (step, sleep, "if attempt < 4:"),
    ] {
        let text = fixed(
            LAST,
            &app.replace(sleep, &format!("{first}\n            {second}")),
        );
        assert!(text.contains(test), "{text}");
    }
}

#[test]
fn a_cap_is_unsafe_says_what_it_costs_and_covers_all_that_grows() {
    let app = with_jitter(LOOP)
        .replace("(4)", "(14)")
        .replace("== 3", "== 13");
    let fix = fix_of(&project(&app).0, UNCAPPED);
    assert_eq!(fix["safe"], false);
    assert!(
        fix["title"].as_str().unwrap().ends_with("not 2.3 hours)"),
        "{fix}"
    );
    assert!(fixed(UNCAPPED, &app).contains("min(2**attempt, 60) + random"));
    assert_refused(
        UNCAPPED,
        &app.replace("(0, 1)", "(0, 2**attempt)"),
        "may grow too",
    );
}

#[test]
fn a_pause_is_awaited_only_where_no_lock_may_be_held() {
    let app = LOOP.replace("def ", "async def ");
    assert!(!is_safe(BLOCKING, &app));
    assert!(fixed(BLOCKING, &app).starts_with("import asyncio\n\nimport requests"));
    let middle = "\n\nasync def load(url):\n    return await fetch(url)\n\n\n";
    for top in [
        "async def top(url):\n    with gate:\n        await load(url)\n",
        "async def top(url):\n    gate.acquire()\n    await load(url)\n",
        "async def alone(work):\n    with gate:\n        await work\n\n\nasync def top(url):\n    await alone(load(url))\n",
    ] {
        assert_refused(BLOCKING, &format!("{app}{middle}{top}"), "deadlock");
    }
}

#[test]
fn an_import_that_another_file_takes_is_not_removed() {
    let app = LOOP.replace("def ", "async def ");
    let sandbox = Sandbox::new(&[
        ("app.py", &app),
        ("main.py", "from app import *\n\ntime.time()\n"),
    ]);
    sandbox.run("check --fix --unsafe-fixes --select blocking-sleep");
    assert!(
        sandbox
            .read("app.py")
            .starts_with("import asyncio\nimport time\n")
    );
}

#[test]
fn a_rust_import_goes_with_its_last_use() {
    let sandbox = examples("rust");
    sandbox.replace("src/loops.rs", "std::thread::sleep", "thread::sleep");
    sandbox.replace(
        "src/loops.rs",
        "use std::time",
        "use std::thread;\nuse std::time",
    );
    sandbox.run("check --fix --unsafe-fixes --select blocking-sleep");
    assert!(!sandbox.read("src/loops.rs").contains("thread"));
}

#[test]
fn a_name_that_may_be_taken_is_not_imported_over() {
    for app in [
        LOOP.replace("fetch(url)", "fetch(url, random)"),
        format!("from random import random\n{LOOP}"),
        format!("import random\nfrom numpy import *\n{LOOP}"),
        format!("import random\n{LOOP}    import random\n"),
    ] {
        let text = fixed(JITTER, &app);
        assert!(text.contains("+ SystemRandom()"), "{text}");
    }
    let importer = "from random import random\nfrom app import *\n\nrandom()\n";
    let sandbox = Sandbox::new(&[("app.py", LOOP), ("main.py", importer)]);
    sandbox.run("check --fix");
    assert!(sandbox.read("app.py").contains("+ SystemRandom()"));
    let shadowed = Sandbox::new(&[("app.py", LOOP), ("random.py", "def pick(): ...\n")]);
    assert_eq!(fix_of(&shadowed, JITTER), Value::Null);
}

const TRANSPORT: &str = "\
import requests
from urllib3.util import Retry

session = requests.Session()
session.mount('https://', requests.adapters.HTTPAdapter(max_retries=Retry(5, backoff_factor=1)))


def status():
    return session.get('https://example.com', timeout=10)
";

#[test]
fn a_setting_is_safe_only_on_versions_that_surely_have_it() {
    for (pins, is_safe) in [
        ("urllib3>=2", Some(true)),
        ("requests==2.32.3", Some(false)),
        ("urllib3>=1.26", None),
        ("requests==2.28.2", None),
    ] {
        let sandbox = Sandbox::new(&[("app.py", TRANSPORT), ("requirements.txt", pins)]);
        assert_eq!(
            fix_of(&sandbox, JITTER)["safe"].as_bool(),
            is_safe,
            "{pins}"
        );
    }
}

#[test]
fn a_librarys_jitter_is_left_off_where_the_generator_is_seeded() {
    let seeding = "import random\n\nrandom.seed(7)\n";
    let sandbox = Sandbox::new(&[("app.py", TRANSPORT), ("train.py", seeding)]);
    assert!(
        finding_of(&sandbox, JITTER)["no_fix"]
            .as_str()
            .unwrap()
            .contains("seeds")
    );
}

#[test]
fn jitter_is_unsafe_if_it_can_shorten_a_pause_or_change_a_count() {
    let sandbox = examples("rust");
    sandbox.run("check --fix");
    let text = sandbox.read("src/builders.rs");
    assert!(
        text.contains("with_jitter()") && !text.contains("strategy::jitter"),
        "{text}"
    );
    let timed = LOOP
        .replace("attempt == 3", "time.monotonic() > end")
        .replace(
            "    for attempt in range(4)",
            "    end = time.monotonic() + 60\n    for attempt in range(9)",
        );
    assert!(!is_safe(JITTER, &timed));
}

#[test]
fn rust_fixes_use_a_crate_only_if_it_is_a_real_dependency() {
    let sandbox = examples("rust");
    assert!(sandbox.run("check --diff").stdout.contains("fastrand::u64"));
    sandbox.replace("Cargo.toml", "fastrand = \"2\"\n", "");
    sandbox.replace(
        "Cargo.toml",
        "[workspace]",
        "[dev-dependencies]\nfastrand = \"2\"",
    );
    assert!(!sandbox.run("check --diff").stdout.contains("fastrand"));
}

#[test]
fn a_wrapped_rust_sleep_has_its_length_named() {
    let sandbox = examples("rust");
    let wrapped = "from_secs(\n            attempt,\n        ))\n        .await;";
    sandbox.replace("src/loops.rs", "from_secs(attempt)).await;", wrapped);
    sandbox.run("check --fix");
    let expected = "
        let pause = Duration::from_secs(attempt);
        tokio::time::sleep(pause + jitter).await;
";
    assert!(sandbox.read("src/loops.rs").contains(expected));
}
