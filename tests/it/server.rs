//! The language server, over the protocol.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cases;
use crate::server_client::{Editor, range};

const NESTED: &str = "nested-retry";
const CLIENTS: &str = "from openai import OpenAI\n\nclient = OpenAI()\n";
const QUIET_CLIENTS: &str = "from openai import OpenAI\n\nclient = OpenAI(max_retries=0)\n";
const APP: &str = r#"import time

import openai
from clients import client


def ask(prompt):
    for attempt in range(5):
        try:
            return client.responses.create(model="m", input=prompt)
        except openai.RateLimitError:
            if attempt == 4:
                raise
            time.sleep(2**attempt)


def once(prompt):
    return client.responses.create(model="m", input=prompt)
"#;
/// Where the loop starts in `APP`, and the inside of the brackets in `CLIENTS`.
const LOOP: (u64, u64) = (7, 4);
const ARGUMENTS: (u64, u64) = (2, 16);

const MANIFEST: &str =
    "[package]\nname = 'app'\nedition = '2024'\n[dependencies]\nreqwest = '0.12'\n";
const LIB: &str = r#"pub fn first() {
}

pub async fn fetch(client: &reqwest::Client) -> reqwest::Response {
    loop {
        match client.get("https://api.example.com").send().await {
            Ok(response) => return response,
            Err(_) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
"#;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        write(folder.path(), name, text);
    }
    folder
}

fn write(root: &Path, name: &str, text: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn project() -> TempDir {
    tree(&[
        ("pyproject.toml", ""),
        ("app.py", APP),
        ("clients.py", CLIENTS),
    ])
}

/// An editor that shows `nested-retry` in `app.py`.
fn editing(folder: &TempDir) -> Editor {
    let mut editor = Editor::start(folder.path());
    editor.open("app.py");
    editor.wait_for_rule("app.py", NESTED, true);
    editor
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

/// Each finding of `check` and each diagnostic, as one comparable line.
fn both_ways(editor: &mut Editor, report: &Value, names: &[&str]) -> [Vec<String>; 2] {
    let findings = report["findings"].as_array().unwrap().iter().map(|it| {
        let place =
            ["line", "column", "end_line", "end_column"].map(|key| it[key].as_u64().unwrap() - 1);
        let related = it["related"].as_array().map_or(0, Vec::len);
        let [path, rule, severity, message] =
            ["path", "rule", "severity", "message"].map(|key| text(&it[key]));
        format!("{path} {place:?} {rule} {severity} {related} {message}")
    });
    let mut diagnostics = Vec::new();
    for name in names {
        let source = fs::read_to_string(editor.root.join(name)).unwrap();
        // `check` counts characters, and the protocol UTF-16 units.
        let position = |at: &Value| {
            let [line, units] = ["line", "character"].map(|key| at[key].as_u64().unwrap() as usize);
            let before = source
                .lines()
                .nth(line)
                .unwrap_or_default()
                .encode_utf16()
                .take(units);
            [line, char::decode_utf16(before).count()]
        };
        diagnostics.extend(editor.diagnostics(name).iter().map(|it| {
            let place = [
                position(&it["range"]["start"]),
                position(&it["range"]["end"]),
            ]
            .concat();
            let severity = if it["severity"] == 1 {
                "error"
            } else {
                "warning"
            };
            let related = it["relatedInformation"].as_array().map_or(0, Vec::len);
            let message = text(&it["message"]).lines().next().unwrap();
            format!(
                "{name} {place:?} {} {severity} {related} {message}",
                it["code"].as_str().unwrap_or("problem")
            )
        }));
    }
    [findings.collect(), diagnostics].map(|mut lines| {
        lines.sort();
        lines
    })
}

#[test]
fn diagnostics_equal_check_on_every_fixture_also_after_edits() {
    cases::assert_all(&cases::all(), |case| {
        let folder = case.write();
        let report = case.check(folder.path())?;
        let config = fs::read_to_string(folder.path().join("retrylint.toml")).unwrap_or_default();
        if !case.rules.is_empty() {
            write(
                folder.path(),
                "retrylint.toml",
                &format!("select = {:?}\n{config}", case.rules),
            );
        }
        let is_source =
            |file: &&cases::File| file.path.ends_with(".py") || file.path.ends_with(".rs");
        let sources: Vec<_> = case.files.iter().filter(is_source).collect();
        let names: Vec<_> = sources.iter().map(|file| &*file.path).collect();
        let mut editor = Editor::start(folder.path());
        let mut complaints = Vec::new();
        let mut compare = |editor: &mut Editor, when: &str| {
            // The answer comes once all that was sent before has been analysed.
            for name in &names {
                editor.change(name, json!([]));
            }
            let [expected, mut found] = both_ways(editor, &report, &names);
            // What an edit changes from afar follows after a pause.
            while expected != found && editor.hears_more() {
                [_, found] = both_ways(editor, &report, &names);
            }
            if expected != found {
                complaints.push(format!(
                    "{when}: check gives {expected:#?}, the server {found:#?}"
                ));
            }
        };
        names.iter().for_each(|name| editor.open(name));
        compare(&mut editor, "on opening");
        let mut random = fastrand::Rng::with_seed(case.place.1 as u64);
        // Whatever is left over from the damaged text would show once it is mended.
        if let Some(file) = random.choice(&sources) {
            let line = random.u64(..=file.text.lines().count() as u64);
            editor.edit(&file.path, (line, 0), (line + random.u64(1..4), 0), "");
            editor.diagnostics(&file.path);
            editor.change(&file.path, json!([{"text": file.text}]));
            compare(
                &mut editor,
                &format!("after an edit at {}:{}", file.path, line + 1),
            );
        }
        Ok(complaints)
    });
}

#[test]
fn an_unsaved_edit_in_one_file_clears_a_finding_in_another() {
    let folder = project();
    let mut editor = editing(&folder);
    let nested = editor.wait_for_rule("app.py", NESTED, true).unwrap();
    assert_eq!(nested["range"], range(LOOP, (7, 28)));
    assert_eq!(
        (&nested["severity"], &nested["source"]),
        (&json!(1), &json!("retrylint"))
    );
    let related = nested["relatedInformation"].as_array().unwrap();
    assert!(
        related
            .iter()
            .any(|it| it["location"]["uri"] == editor.uri("clients.py"))
    );

    editor.open("clients.py");
    editor.edit("clients.py", ARGUMENTS, ARGUMENTS, "max_retries=0");
    editor.wait_for_rule("app.py", NESTED, false);
    // Closing without saving goes back to the file on disk.
    editor.close("clients.py");
    editor.wait_for_rule("app.py", NESTED, true);
    editor.close("app.py");
    let uri = editor.uri("app.py");
    editor.message(|it| it["params"]["uri"] == uri && it["params"]["diagnostics"] == json!([]));
}

#[test]
fn an_edit_to_a_file_that_only_passes_a_name_on_is_followed() {
    let files = [
        ("app.py", APP),
        ("loud.py", CLIENTS),
        ("calm.py", QUIET_CLIENTS),
        ("clients.py", "from loud import client"),
    ];
    let folder = tree(&files);
    let mut editor = editing(&folder);
    editor.open("clients.py");
    editor.edit("clients.py", (0, 5), (0, 9), "calm");
    editor.wait_for_rule("app.py", NESTED, false);
}

#[test]
fn findings_below_an_edited_function_move_with_it() {
    let folder = project();
    let mut editor = Editor::start(folder.path());
    editor.open_with("app.py", &format!("def first():\n    pass\n{APP}"));
    let before = editor.diagnostics("app.py");
    editor.edit("app.py", (1, 0), (1, 0), "    a = '🙂'\n");
    assert_eq!(
        editor.diagnostics("app.py")[0]["range"],
        range((10, 4), (10, 28))
    );
    editor.edit("app.py", (1, 0), (2, 0), "");
    assert_eq!(editor.diagnostics("app.py"), before);
}

#[test]
fn a_burst_of_edits_ends_in_the_right_state() {
    let folder = project();
    let mut editor = editing(&folder);
    for count in 0..100 {
        // Each edit is right only after all those before it.
        editor.edit("app.py", (count, 0), (count, 0), &format!("# {count}\n"));
    }
    let nested = editor.wait_for_rule("app.py", NESTED, true).unwrap();
    assert_eq!(nested["range"], range((107, 4), (107, 28)));
    let versions = editor
        .received
        .iter()
        .filter_map(|it| it["params"]["version"].as_u64());
    assert!(versions.is_sorted());
}

#[test]
fn columns_after_an_emoji_are_in_the_agreed_units() {
    let line = "s = '🙂é'  # retrylint: ignore[missing-jitter]\r\n";
    for (offered, encoding, column) in [
        (json!(["utf-32"]), "utf-16", 11),
        (json!(["utf-16", "utf-8"]), "utf-8", 14),
    ] {
        let folder = tree(&[("a.py", "")]);
        let capabilities = json!({"general": {"positionEncodings": offered}});
        let mut editor = Editor::start_with(folder.path(), &[""], &capabilities);
        assert_eq!(editor.capabilities["positionEncoding"], encoding);
        editor.open_with("a.py", &format!("\u{feff}\r\n{line}"));
        assert_eq!(
            editor.diagnostics("a.py")[0]["range"]["start"],
            json!({"line": 1, "character": column})
        );
        editor.edit("a.py", (1, column - 1), (1, column), "; t = 1 ");
        assert_eq!(
            editor.diagnostics("a.py")[0]["range"]["start"]["character"],
            column + 7
        );
    }
}

#[test]
fn a_half_typed_function_leaves_the_others_their_diagnostics() {
    let folder = project();
    write(folder.path(), "Cargo.toml", MANIFEST);
    write(folder.path(), "src/lib.rs", LIB);
    let mut editor = editing(&folder);
    editor.open("src/lib.rs");
    editor.edit("app.py", (4, 0), (4, 0), "def new():\n    \n");
    for (name, (line, column), rule, typed) in [
        ("app.py", (5, 4), NESTED, "if f(a, [\"b\", {'c': 1}]):"),
        (
            "src/lib.rs",
            (0, 16),
            "unbounded-retry",
            " if f(a, ['b', \"c\"]) { g::<u8>() }",
        ),
    ] {
        for (character, column) in typed.chars().zip(column..) {
            editor.edit(name, (line, column), (line, column), &character.to_string());
            let diagnostics = editor.diagnostics(name);
            assert!(
                diagnostics.iter().any(|it| it["code"] == rule),
                "{name}, column {column}"
            );
        }
    }
}

/// The rule and the line of each diagnostic.
fn shown(editor: &mut Editor, name: &str) -> Vec<(String, u64)> {
    let place = |it: &Value| {
        (
            text(&it["code"]).to_owned(),
            it["range"]["start"]["line"].as_u64().unwrap(),
        )
    };
    editor.diagnostics(name).iter().map(place).collect()
}

#[test]
fn a_function_that_does_not_parse_keeps_its_last_findings() {
    let folder = project();
    let mut editor = editing(&folder);
    let mut expected = shown(&mut editor, "app.py");
    editor.edit("app.py", (7, 0), (7, 0), "    \n");
    expected.iter_mut().for_each(|it| it.1 += 1);
    for (character, column) in "size = len([prompt, \"a\"".chars().zip(4..) {
        editor.edit("app.py", (7, column), (7, column), &character.to_string());
        assert_eq!(shown(&mut editor, "app.py"), expected, "column {column}");
    }
    // The rest of the file is still followed, above the damage and below it.
    editor.edit("app.py", (0, 0), (0, 0), "import random\n");
    expected.iter_mut().for_each(|it| it.1 += 1);
    assert_eq!(shown(&mut editor, "app.py"), expected);
    editor.edit("app.py", (15, 23), (15, 23), "random.random() * ");
    editor.wait_for_rule("app.py", "missing-jitter", false);
    let nested = editor.wait_for_rule("app.py", NESTED, true).unwrap();
    assert_eq!(nested["range"], range((9, 4), (9, 28)));
}

#[test]
fn an_open_bracket_elsewhere_changes_no_finding() {
    let folder = project();
    write(folder.path(), "Cargo.toml", MANIFEST);
    let lib = LIB.replace(
        "tokio::time::sleep(std::time::Duration::from_secs(1))",
        "wait::pause()",
    );
    write(folder.path(), "src/lib.rs", &format!("mod wait;\n{lib}"));
    let wait = "mod inner {\n}\npub async fn pause() {\n    tokio::time::sleep(std::time::Duration::from_secs(1)).await\n}\n";
    write(folder.path(), "src/wait.rs", wait);
    let mut editor = editing(&folder);
    for (name, other, start, end) in [
        ("app.py", "clients.py", (2, 16), (2, 17)),
        ("src/lib.rs", "src/wait.rs", (1, 0), (1, 1)),
        ("src/lib.rs", "src/wait.rs", (4, 0), (4, 1)),
    ] {
        editor.open(name);
        editor.open(other);
        let before = shown(&mut editor, name);
        assert!(!before.is_empty());
        editor.edit(other, start, end, "");
        editor.change(name, json!([]));
        assert_eq!(shown(&mut editor, name), before, "{other}");
        editor.close(other);
    }
}

#[test]
fn a_comment_moves_findings_and_code_that_becomes_one_is_gone() {
    let folder = project();
    let mut editor = editing(&folder);
    editor.edit("app.py", (7, 0), (7, 0), "    # It's busy (at times.\n\n");
    let nested = editor.wait_for_rule("app.py", NESTED, true).unwrap();
    assert_eq!(nested["range"], range((9, 4), (9, 28)));
    editor.edit("app.py", (15, 12), (15, 12), "# ");
    editor.wait_for_rule("app.py", "missing-jitter", false);
    editor.edit("app.py", (15, 12), (15, 14), "");
    editor.wait_for_rule("app.py", "missing-jitter", true);
}

#[test]
fn a_fix_is_offered_from_the_sleep_and_all_safe_ones_at_once() {
    let folder = project();
    let last_pause = APP.replace("            if attempt == 4:\n                raise\n", "");
    write(folder.path(), "app.py", &last_pause);
    write(folder.path(), "clients.py", QUIET_CLIENTS);
    let mut editor = Editor::start(folder.path());
    editor.open("app.py");
    let before = editor.diagnostics("app.py");
    let actions = editor.ask("codeAction", "app.py", (11, 14), (11, 14));
    assert!(
        actions.to_string().contains("\"missing-jitter: "),
        "{actions}"
    );

    let fix_all = |editor: &mut Editor| {
        let mut params = editor.place("app.py", (0, 0), (0, 0));
        params["context"]["only"] = json!(["source.fixAll"]);
        editor.request("textDocument/codeAction", params)
    };
    let actions = fix_all(&mut editor);
    editor.change("app.py", json!([]));
    assert_eq!(editor.diagnostics("app.py"), before);
    editor.apply("app.py", &actions[0]);
    editor.wait_for_rule("app.py", "missing-jitter", false);
    editor.wait_for_rule("app.py", "sleep-after-last-attempt", false);
    assert!(
        json!(before)
            .to_string()
            .contains("sleep-after-last-attempt")
    );
    assert_eq!(fix_all(&mut editor), json!([]));
}

#[test]
fn changes_on_disk_are_noticed_with_no_help_from_the_client() {
    let folder = project();
    let root = folder.path();
    let mut editor = editing(&folder);
    for (name, text, is_nested) in [
        ("clients.py", QUIET_CLIENTS, false),
        ("clients/__init__.py", CLIENTS, true),
        ("retrylint.toml", "ignore = ['nested-retry']", false),
        ("retrylint.toml", "", true),
        ("requirements.txt", "openai==1.99.1", true),
        (".gitignore", "app.py", false),
    ] {
        if name == "clients/__init__.py" {
            fs::remove_file(root.join("clients.py")).unwrap();
        }
        write(root, name, text);
        editor.wait_for_rule("app.py", NESTED, is_nested);
        if name == "requirements.txt" {
            editor.diagnostics_when("app.py", |all| json!(all).to_string().contains("1.99.1"));
        }
    }
}

#[test]
fn a_baseline_is_honoured_once_it_is_written() {
    let folder = project();
    let mut editor = editing(&folder);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_retrylint"));
    let written = command
        .args(["check", "--write-baseline"])
        .current_dir(folder.path())
        .output();
    assert!(written.unwrap().status.success());
    editor.diagnostics_when("app.py", <[_]>::is_empty);
    editor.edit("app.py", (7, 25), (7, 26), "9");
    editor.edit("app.py", (11, 26), (11, 27), "8");
    editor.wait_for_rule("app.py", NESTED, true);
}

#[test]
fn a_broken_config_is_shown_and_the_last_good_one_stays() {
    let folder = project();
    write(
        folder.path(),
        "retrylint.toml",
        "severity = { nested-retry = 'warning' }",
    );
    let mut editor = editing(&folder);
    write(folder.path(), "retrylint.toml", "\nselekt = []");
    let shown = editor.message(|it| it["method"] == "window/showMessage");
    assert!(
        text(&shown["params"]["message"]).contains("retrylint.toml:2"),
        "{shown}"
    );
    editor.open_with("new.py", APP);
    assert_eq!(
        editor.wait_for_rule("new.py", NESTED, true).unwrap()["severity"],
        2
    );
    write(folder.path(), "retrylint.toml", "ignore = ['nested-retry']");
    editor.wait_for_rule("app.py", NESTED, false);
    let shown = editor
        .received
        .iter()
        .filter(|it| it["method"] == "window/showMessage");
    assert_eq!(shown.count(), 1);
}

#[test]
fn what_a_full_run_leaves_out_has_no_diagnostics() {
    let folder = project();
    write(folder.path(), "retrylint.toml", "exclude = ['old.py']");
    let left_out = ["old.py", "test_app.py", ".venv/lib/app.py"];
    left_out
        .iter()
        .for_each(|name| write(folder.path(), name, APP));
    let mut editor = editing(&folder);
    for name in left_out {
        editor.open(name);
        assert_eq!(editor.diagnostics(name), [] as [Value; 0], "{name}");
    }
}

#[test]
fn each_workspace_folder_is_its_own_project() {
    let files = [
        ("a/app.py", APP),
        ("a/clients.py", CLIENTS),
        ("b/app.py", APP),
        ("b/clients.py", QUIET_CLIENTS),
    ];
    let folder = tree(&files);
    let mut editor = Editor::start_with(folder.path(), &["a"], &json!({}));
    let added = json!([{"uri": editor.uri("b"), "name": "b"}]);
    editor.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": added, "removed": []}}),
    );
    editor.open("a/app.py");
    editor.open("b/app.py");
    let nested = editor.wait_for_rule("a/app.py", NESTED, true).unwrap();
    // This client shows no related places, so the message names the other file.
    assert!(
        text(&nested["message"]).contains("\nclients.py:3: "),
        "{nested}"
    );
    editor.wait_for_rule("b/app.py", "missing-jitter", true);
    editor.wait_for_rule("b/app.py", NESTED, false);
}

#[test]
fn a_lone_file_sees_its_neighbours_but_not_the_home_folder() {
    let deep = APP.replace("from clients", "from code.big.clients");
    let files = [
        ("home/app.py", APP),
        ("home/clients.py", CLIENTS),
        ("home/deep.py", &deep),
        ("home/code/big/clients.py", CLIENTS),
    ];
    let folder = tree(&files);
    for workspace in [&[][..], &["home"]] {
        let mut editor = Editor::start_with(folder.path(), workspace, &json!({}));
        editor.open("home/app.py");
        editor.open("home/deep.py");
        editor.wait_for_rule("home/app.py", NESTED, true);
        assert!(
            editor
                .diagnostics("home/deep.py")
                .iter()
                .all(|it| it["code"] != NESTED)
        );
    }
}

#[test]
fn hover_and_hints_say_what_each_failure_costs() {
    let folder = project();
    let mut editor = Editor::start_with(
        folder.path(),
        &[""],
        &json!({"workspace": {"inlayHint": {"refreshSupport": true}}}),
    );
    editor.open("app.py");
    let hover = editor.ask("hover", "app.py", LOOP, LOOP);
    let story = text(&hover["contents"]["value"]);
    assert!(story.lines().count() <= 16, "{story}");
    let link = story
        .split_once("**nested-retry**](")
        .unwrap()
        .1
        .split(')')
        .next()
        .unwrap();
    let page = link.parse::<tower_lsp_server::ls_types::Uri>().unwrap();
    assert!(
        fs::read_to_string(page.to_file_path().unwrap())
            .unwrap()
            .contains("nested-retry")
    );
    let unpadded = |hover: &Value| {
        let words = text(&hover["contents"]["value"]).split_whitespace();
        words.collect::<Vec<_>>().join(" ")
    };
    let hover = unpadded(&hover);
    assert!(hover.contains("429 (rate-limit, spend-cap"), "{hover}");
    assert!(
        hover.contains("| 5 tries × 3 tries in the OpenAI SDK | 15 | 1, 2, 4, 8 s |"),
        "{hover}"
    );
    assert!(
        hover.contains("| no | 1 | none |") && hover.contains("**nested-retry**"),
        "{hover}"
    );
    let bare = editor.ask("hover", "app.py", (17, 30), (17, 30));
    assert!(unpadded(&bare).contains("| 3 |"), "{bare}");
    assert_eq!(editor.ask("hover", "app.py", (0, 2), (0, 2)), Value::Null);

    let hints = editor.ask("inlayHint", "app.py", (0, 0), (99, 0));
    assert_eq!(
        hints,
        json!([{"position": {"line": 7, "character": 28}, "label": "up to 15 requests", "paddingLeft": true}])
    );
    editor.open_with("clients.py", QUIET_CLIENTS);
    editor.message(|it| it["method"] == "workspace/inlayHint/refresh");
    assert_eq!(
        editor.ask("inlayHint", "app.py", (0, 0), (99, 0))[0]["label"],
        "up to 5 requests"
    );
}

#[test]
fn code_actions_suppress_a_finding_and_apply_a_fix() {
    let folder = project();
    let mut editor = editing(&folder);
    let action = |editor: &mut Editor, title: &str| {
        let actions = editor.ask("codeAction", "app.py", LOOP, LOOP);
        let found = actions
            .as_array()
            .unwrap()
            .iter()
            .find(|it| text(&it["title"]).starts_with(title));
        editor.apply("app.py", found.unwrap_or_else(|| panic!("{actions}")));
    };
    action(&mut editor, "nested-retry: suppress");
    editor.wait_for_rule("app.py", NESTED, false);
    editor.wait_for_rule("app.py", "missing-jitter", true);
    editor.open_with("clients.py", QUIET_CLIENTS);
    editor.wait_for_rule("app.py", "unused-suppression", true);
    action(&mut editor, "unused-suppression: remove");
    editor.wait_for_rule("app.py", "unused-suppression", false);
    assert_eq!(
        editor
            .wait_for_rule("app.py", "missing-jitter", true)
            .unwrap()["range"]["start"]["line"],
        LOOP.0
    );
}

#[test]
fn every_cancelled_request_is_answered_once() {
    let folder = project();
    let mut editor = Editor::start(folder.path());
    editor.open("app.py");
    let mut cancelled = 0;
    let send = |_| {
        let id = editor.send_request("textDocument/hover", editor.place("app.py", LOOP, LOOP));
        editor.notify("$/cancelRequest", json!({"id": id}));
        id
    };
    let ids: Vec<_> = (0..50).map(send).collect();
    editor.notify("$/cancelRequest", json!({"id": 999}));
    assert!(editor.ask("hover", "app.py", LOOP, LOOP).is_object());
    for id in ids {
        // The answer may win the race.
        let response = editor.response(id);
        assert!(
            response["error"]["code"] == -32800 || response["result"].is_object(),
            "{response}"
        );
        cancelled += usize::from(response["result"].is_null());
        assert_eq!(
            editor.received.iter().filter(|it| it["id"] == id).count(),
            1
        );
    }
    assert!(cancelled > 0);
}

#[test]
fn bad_messages_and_edits_do_not_end_the_server() {
    let folder = project();
    let mut editor = editing(&folder);
    for body in [
        &b"{not json"[..],
        b"\xff\xfe",
        b"",
        b"[1]",
        br#"{"id": 77}"#,
    ] {
        editor.send_body(body);
    }
    editor.message(|it| it["error"]["code"] == -32700);
    assert_eq!(editor.response(77)["error"]["code"], -32600);
    let unknown = editor.send_request("no/suchMethod", Value::Null);
    assert_eq!(editor.response(unknown)["error"]["code"], -32601);
    editor.notify("textDocument/didChange", json!({"textDocument": 5}));
    editor.edit("never-opened.py", (0, 0), (0, 0), "x");
    editor.edit("app.py", (900, 900), (800, 0), "\n# the end");
    editor.open_with("missing/folder/new.py", &"(".repeat(50_000));
    editor.diagnostics("missing/folder/new.py");
    editor.wait_for_rule("app.py", NESTED, true);
}

#[test]
fn it_ends_on_exit_and_when_its_input_closes() {
    let folder = tree(&[]);
    let mut editor = Editor::start(folder.path());
    editor.request("shutdown", Value::Null);
    editor.notify("exit", Value::Null);
    assert_eq!(editor.exit_status(), Some(0));

    let mut editor = Editor::start(folder.path());
    editor.notify("exit", Value::Null);
    assert_eq!(editor.exit_status(), Some(1));

    let mut editor = Editor::start(folder.path());
    editor.open_with("app.py", APP);
    editor.send_request("textDocument/hover", editor.place("app.py", LOOP, LOOP));
    editor.close_input();
    assert_eq!(editor.exit_status(), Some(1));
}
