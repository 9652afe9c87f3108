//! Whole outputs, as a user or a CI service reads them.

use serde_json::{Value, json};

use super::{CLIENT, LOOP, project};
use crate::common::{Run, Sandbox};

#[test]
fn the_example_in_each_format() {
    let example = Sandbox::example();
    for (name, arguments) in [
        ("check_full", "check"),
        ("check_concise", "check --format concise"),
        ("check_statistics", "check --statistics"),
        ("check_json", "check --format json --select nested-retry"),
        (
            "check_github",
            "check --format github --select nested-retry",
        ),
        (
            "check_gitlab",
            "check --format gitlab --select nested-retry",
        ),
        ("check_junit", "check --format junit --select nested-retry"),
        ("budget_text", "budget"),
        ("budget_on_timeout", "budget --on timeout app/summarise.py"),
        (
            "budget_json",
            "budget --on timeout --format json app/summarise.py",
        ),
        ("budget_mermaid", "budget --format mermaid app/summarise.py"),
        ("outage_text", "outage --on 429"),
        (
            "outage_json",
            "outage --on 429 --format json app/summarise.py",
        ),
    ] {
        insta::assert_snapshot!(name, example.run(arguments), arguments);
    }
}

#[test]
fn copies_share_a_frame_and_a_long_run_says_where_to_start() {
    let decorated = |name: &str, tries: u32| {
        format!(
            "\n@retry(stop=stop_after_attempt({tries}), wait=wait_fixed(1), reraise=True)\n\
             def {name}():\n    return requests.get('https://feeds.example/{name}')\n"
        )
    };
    let mut app =
        "import requests\nfrom tenacity import retry, stop_after_attempt, wait_fixed\n".to_owned();
    app.extend([("a", 3), ("b", 3), ("c", 3)].map(|(name, tries)| decorated(name, tries)));
    let project = Sandbox::new(&[("feeds.py", &(app + &decorated("d", 9)))]);
    assert!(!project.run("check").stdout.contains("Start with"));
    project.write("clients.py", CLIENT);
    project.write("app.py", LOOP);
    insta::assert_snapshot!("check_long", project.run("check"), "check");
}

#[test]
fn a_policy_that_never_fires_is_told_what_to_write() {
    let app = "import requests, urllib3

def send():
    session = requests.Session()
    policy = urllib3.Retry(total=3, status_forcelist=[503])
    session.mount('https://', requests.adapters.HTTPAdapter(max_retries=policy))
    return session.post('https://feeds.example', timeout=5)
";
    let run =
        Sandbox::new(&[("app.py", app)]).run("check --select ineffective-retry --format json");
    assert_eq!(
        run.json()["findings"][0]["help"],
        "pass `allowed_methods=['GET', 'POST']` to `Retry`, if the request is safe to repeat"
    );
}

#[test]
fn a_clean_run_still_gives_a_whole_document_and_says_what_it_saw() {
    let project = Sandbox::new(&[("clients.py", CLIENT)]);
    let run = |format| project.run(&format!("check --format {format}"));
    assert_eq!(
        run("full").to_string(),
        "----- stderr\nchecked 1 file: 0 retry layers (0 not followed), \
         0 findings (0 fixable)\n----- exit status 0"
    );
    assert_eq!(
        run("json").json(),
        json!({"version": 1, "findings": [], "problems": [], "unfollowed": []})
    );
    assert_eq!(run("gitlab").json(), json!([]));
    assert_eq!(run("sarif").json()["runs"][0]["results"], json!([]));
    assert!(
        run("junit")
            .stdout
            .contains(r#"tests="1" failures="0" errors="0""#)
    );
}

#[test]
fn sarif_has_help_related_places_and_fingerprints_that_survive_moved_lines() {
    let project = project();
    let sarif = || project.run("check --format sarif").json()["runs"][0].take();
    let before = sarif();
    project.replace("app.py", "def ask", "\n\ndef ask");
    let after = sarif();

    let result = &before["results"][0];
    let rule = &before["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(
        (&rule["id"], &result["ruleId"]),
        (&json!("nested-retry"), &json!("nested-retry"))
    );
    assert!(rule["help"]["markdown"].as_str().unwrap().contains("```"));
    assert!(
        result["relatedLocations"]
            .to_string()
            .contains(r#""uri":"clients.py""#)
    );
    assert_ne!(result["locations"], after["results"][0]["locations"]);
    let print = |run: &Value, index: usize| run["results"][index]["partialFingerprints"].clone();
    assert_eq!(print(&before, 0), print(&after, 0));
    assert_ne!(print(&before, 0), print(&before, 1));
}

#[test]
fn a_notebook_finding_is_given_by_cell_and_line() {
    let cell = |source: &str| json!({"cell_type": "code", "source": source});
    let code = LOOP.replace("from clients import client", "%time pass");
    let notebook = json!({"nbformat": 4, "cells": [cell(CLIENT), cell(&code)]});
    let project = Sandbox::new(&[("notes.ipynb", &notebook.to_string())]);
    insta::assert_snapshot!("check_notebook", project.run("check --select nested-retry"));
    let finding = &project.run("check --format json").json()["findings"][0];
    assert_eq!((&finding["cell"], &finding["line"]), (&json!(2), &json!(7)));
    let concise = project.run("check --format concise").stdout;
    assert!(concise.starts_with("notes.ipynb:cell 2:7:5: "), "{concise}");
}

#[test]
fn line_ends_and_a_bom_do_not_show_in_a_frame() {
    let project = project();
    let clean = project.run("check").to_string();
    project.write("app.py", format!("\u{feff}{}", LOOP.replace('\n', "\r\n")));
    assert_eq!(project.run("check").to_string(), clean);
}

#[cfg(unix)]
#[test]
fn odd_names_and_source_text_stay_text() {
    let name = "a,b: <i>&\"é\" 100%\n::error::\u{1b}[31m.py";
    let code = LOOP.replace("range(5):", "range(5):  # \u{1b}[2J\u{7}");
    let project = Sandbox::new(&[("clients.py", CLIENT), (name, &code)]);
    let output = |arguments: &str| {
        let run = Run::of(project.command(arguments).env("CLICOLOR_FORCE", "1"), "");
        for raw in ["\u{1b}[31m.py", "\u{1b}[2J", "\u{7}", "\n::error::"] {
            assert!(!run.stdout.contains(raw), "{raw:?} in `{arguments}`");
        }
        run
    };
    assert_eq!(
        output("check --format json").json()["findings"][0]["path"],
        name
    );
    assert_eq!(
        output("check --format gitlab").json()[0]["location"]["path"],
        name
    );
    let shown = r#"a,b: <i>&"é" 100%\n::error::\u{1b}[31m.py:"#;
    for (arguments, expected) in [
        ("check", shown),
        ("check --format concise", shown),
        ("budget", shown),
        (
            "check --format github",
            r#"file=a%2Cb%3A <i>&"é" 100%25%0A%3A%3Aerror"#,
        ),
        (
            "check --format junit",
            r#"file="a,b: &lt;i&gt;&amp;&quot;é&quot; 100%\n"#,
        ),
        (
            "check --format sarif",
            "a%2Cb%3A%20%3Ci%3E%26%22%C3%A9%22%20100%25%0A",
        ),
        (
            "budget --format mermaid",
            "a,b: #60;i#62;#38;#34;é#34; 100#37;",
        ),
    ] {
        let run = output(arguments);
        assert!(run.stdout.contains(expected), "{run}");
    }
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let project = project();
    let run = |arguments, variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        Run::of(project.command(arguments).envs(variables), "").stdout
    };
    let plain = run("check", &[]);
    assert!(!plain.contains('\u{1b}'));
    assert!(run("check", &["CLICOLOR_FORCE"]).contains('\u{1b}'));
    assert_eq!(run("check", &["CLICOLOR_FORCE", "NO_COLOR"]), plain);
    assert_eq!(
        run("check --output-file out/report.txt", &["CLICOLOR_FORCE"]),
        ""
    );
    assert_eq!(project.read("out/report.txt"), plain);
}

#[test]
fn rules_are_listed_and_explained_and_shells_get_completions() {
    let sandbox = Sandbox::new(&[]);
    let list = sandbox.run("rule").stdout;
    let (on, off) = list.split_once("Off by default").unwrap();
    assert!(
        on.contains("nested-retry") && off.contains("constant-backoff"),
        "{list}"
    );
    assert!(
        sandbox
            .run("rule nested-retry")
            .stdout
            .contains("max_retries")
    );
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            sandbox
                .run(&format!("completions {shell}"))
                .stdout
                .contains("write-baseline")
        );
    }
}
