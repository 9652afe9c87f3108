//! `retrylint classify`, and a team's own table files.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const RESPONSES: &str = include_str!("../data/responses.jsonl");

const TABLE_CONFIG: (&str, &str) = ("retrylint.toml", "tables = [\"team.toml\"]");

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs in a fresh project that holds these files.
fn run(files: &[(&str, &str)], args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let input = folder.path().join("stdin");
    fs::write(&input, stdin).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrylint"));
    let output = command
        .current_dir(&folder)
        .args(args)
        .stdin(fs::File::open(input).unwrap())
        .output()
        .unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn answer(files: &[(&str, &str)], response: impl AsRef<[u8]>) -> Value {
    let run = run(files, &["classify", "--format", "json"], response);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn recorded_responses_get_their_verdict_with_or_without_a_provider() {
    let cases = json_lines(RESPONSES);
    let unnamed = cases.iter().cloned().map(|mut case| {
        case["provider"].take();
        case.to_string()
    });
    for input in [RESPONSES.to_owned(), unnamed.collect::<Vec<_>>().join("\n")] {
        let answers = json_lines(&run(&[], &["classify", "--jsonl"], input).stdout);
        assert_eq!(answers.len(), cases.len());
        let gist = |verdict: &Value| {
            (
                verdict["class"].clone(),
                verdict["retry"].clone(),
                verdict["wait_seconds"].as_f64(),
            )
        };
        for (case, answer) in cases.iter().zip(&answers) {
            assert_eq!(gist(answer), gist(&case["expect"]), "{}", case["id"]);
        }
    }
}

#[test]
fn curl_output_is_explained_in_words() {
    let response = "HTTP/1.1 200 Connection established\r\nProxy-Agent: p\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n\
        HTTP/2 429 \r\nopenai-version: 2020-10-01\r\nx-request-id: req_0123456789abcdef0123456789abcdef\r\n\
        not a header\r\nretry-after-ms: 644\r\nx-ratelimit-limit-tokens: 30000\r\nx-ratelimit-remaining-tokens: 63\r\n\
        x-ratelimit-reset-tokens: 6m0s\r\n\r\n\
        {\"error\":{\"message\":\"Rate limit reached for gpt-4o.\",\"code\":\"rate_limit_exceeded\"}}";
    let utf16: Vec<u8> = format!("\u{feff}{response}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let words = run(&[], &["classify"], response).stdout;
    assert_eq!(run(&[], &["classify"], utf16).stdout, words);
    for ending in ["\n", "\r", "\r\r\n"] {
        let saved = response.replace("\r\n", ending);
        assert_eq!(
            run(&[("saved", &saved)], &["classify", "saved"], "").stdout,
            words
        );
    }
    insta::assert_snapshot!(words, @r"
    rate-limit: too much was sent in a short time
      response    OpenAI 429 (rate_limit_exceeded)
      message     Rate limit reached for gpt-4o.
      retry       yes, after 0.644 s, as the server asks
      what to do  lower concurrency if this keeps happening
      limit       tokens: 63 of 30000 left, resets in 6 min
      request id  req_0123456789abcdef0123456789abcdef
    ");
}

#[test]
fn a_response_can_be_given_in_options() {
    let body = "data: {\"type\":\"message_start\"}\n\n";
    let args = [
        "classify",
        "--provider",
        "Anthropic",
        "--status",
        "200",
        "--header",
        "Request-Id: req_1",
        "--body",
        body,
    ];
    insta::assert_snapshot!(run(&[], &args, "").stdout, @r"
    incomplete: the stream was cut short
      response    Anthropic 200
      retry       no, the stream ended without its final event, and a retry would repeat its output
      what to do  discard the partial output before sending the request again
      request id  req_1
    ");
}

#[test]
fn a_body_that_starts_like_a_response_is_a_body() {
    assert_eq!(
        answer(
            &[],
            "HTTP/2 200\ncontent-type: text/plain\n\nHTTP/1.1 500 Oops\n"
        )["class"],
        "ok"
    );
}

#[test]
fn generated_text_does_not_name_the_provider() {
    let event = r#"{"candidates":[{"content":"try openrouter","finishReason":"STOP"}]}"#;
    let answer = answer(&[], format!("HTTP/2 200\n\ndata: {event}\n\n"));
    assert_eq!(
        [&answer["provider"], &answer["reason"]],
        ["gemini", "succeeded"]
    );
}

#[test]
fn credentials_and_control_characters_are_never_printed() {
    let response = r#"HTTP/2 401
set-cookie: session=hushcookie; Path=/
authorization: Basic hushbasic

{"error":{"code":"sk-hushcode","message":"\u001b[2J sk-proj-hush, hush****abcd, ?key=hushq, Bearer hushb, hushcookie, hushbasic, hush0123456789abcdef0123 {\"Cookie\": \"a=hush1; b=hush2\"}"}}"#;
    for format in ["text", "json"] {
        let run = run(&[], &["classify", "--format", format], response);
        assert!(
            run.stdout.contains("auth")
                && !run.stdout.contains("hush")
                && !run.stdout.contains('\u{1b}'),
            "{}",
            run.stdout
        );
    }
    let misplaced = run(
        &[],
        &["classify", "--jsonl"],
        r#"{"status":429,"headers":"Authorization: Bearer hush"}"#,
    );
    let no_colon = run(
        &[],
        &["classify", "--status", "401", "--header", "Bearer hush"],
        "",
    );
    for run in [misplaced, no_colon] {
        assert_eq!(run.status, 2);
        assert!(!(run.stdout + &run.stderr).contains("hush"));
    }
}

#[test]
fn secrets_in_a_message_are_hidden_and_its_words_are_kept() {
    let shown = |messages: &[&str]| {
        let line = |text| json!({"status": 401, "body": {"error": {"message": text}}}).to_string();
        let lines: Vec<_> = messages.iter().map(line).collect();
        let answers = json_lines(&run(&[], &["classify", "--jsonl"], lines.join("\n")).stdout);
        let message = |answer: &Value| answer["message"].as_str().unwrap().to_owned();
        answers.iter().map(message).collect::<Vec<_>>()
    };
    insta::assert_snapshot!(shown(&[
        "cannot reach https://ada:p@ss/w0rd@proxy.example/v1 or redis://:hush@cache",
        "as ada:hush@db.example, with https://hush@git.example",
        "host=db password=hu$h.word! user=ada, PWD=hush; ?sig=hush&v=1",
        r#"got {"password": "two words", 'client_secret': 'hush'}, password is hunter2"#,
        "sent Basic YWRhOmh1c2g= and basic dXNlcjpwYXNz",
        "signed with abCdEfGhiJKLM/N7OPQRS/tUvWxyZEXAMPLEHUSH today",
        "no such key 123e4567-e89b-42d3-a456-426614174000 or 0123456789abcdef0123456789abcdef.HushHushHushHush",
    ]).join("\n"), @r#"
    cannot reach https://[redacted]@proxy.example/v1 or redis://[redacted]@cache
    as [redacted]@db.example, with https://[redacted]@git.example
    host=db password=[redacted] user=ada, PWD=[redacted] ?sig=[redacted]&v=1
    got {"password": [redacted], 'client_secret': [redacted]}, password is [redacted]
    sent Basic [redacted] and basic [redacted]
    signed with [redacted] today
    no such key [redacted] or [redacted]
    "#);
    let plain = [
        "The Basic plan allows max_tokens: 4096 on meta-llama/Llama-4-Maverick-17B-128E-Instruct",
        "See https://platform.openai.com/docs/guides/error-codes/api-errors or write to help@example.com",
        "Your API key is invalid for GenerateRequestsPerDayPerProjectPerModel",
    ];
    assert_eq!(shown(&plain), plain);
}

#[test]
fn a_pasted_exception_log_line_or_body_gets_its_verdict() {
    for case in include_str!("../data/pasted.txt").split("\n== ").skip(1) {
        let (expected, text) = case.split_once('\n').unwrap();
        let coloured = text.replace(": ", "\x1b[0m: \x1b[35m");
        let (old_mac, from_chat) = (text.replace('\n', "\r"), text.replace(' ', "\u{a0}"));
        for text in [text.to_owned(), old_mac, coloured, from_chat] {
            let answer = answer(&[], &text);
            let found = ["class", "provider", "status"].map(|key| answer[key].to_string());
            assert_eq!(found.join(" ").replace('"', ""), expected, "{text}");
        }
    }
}

#[test]
fn botocores_count_of_retries_is_no_part_of_the_message() {
    let text = "An error occurred (ThrottlingException) when calling the Converse operation \
        (reached max retries: 4): Too many tokens.";
    assert_eq!(answer(&[], text)["message"], "Too many tokens.");
}

#[test]
fn what_was_not_read_is_said() {
    insta::assert_snapshot!(run(&[], &["classify"], "HTTP/2 429\n\n{\"error\":{\"code\":\"insuff").stdout, @r"
    rate-limit: too much was sent in a short time
      response    HTTP 429
      retry       yes, with backoff: the server names no wait
      what to do  lower concurrency if this keeps happening
      note        the body's JSON is cut off, so it was not read and its code is not known
    ");
    assert_eq!(answer(&[], "HTTP/2 502\n\n<html>")["unread"], "not-json");
    assert_eq!(answer(&[], "HTTP/2 200\n\n{\"id\":")["incomplete"], true);
    let note = answer(&[], "openai.RateLimitError: Error code: 429")["note"].to_string();
    assert!(note.contains("no error code"), "{note}");
}

#[test]
fn a_status_can_be_given_for_a_file() {
    for text in [r#"{"error":{"message":"No."}}"#, "litellm.APIError: No."] {
        assert_eq!(run(&[], &["classify"], text).status, 2);
        let words = run(&[], &["classify", "--status", "402", "-"], text).stdout;
        assert!(
            words.starts_with("spend-cap") && words.contains("  No.\n"),
            "{words}"
        );
    }
}

#[test]
fn a_bad_line_gets_an_error_in_its_place() {
    let input = b"\xef\xbb\xbf{\"status\":429,\"headers\":{\"Retry-After\":7,\"a b\":\"\\n\"}}\r\n{\"status\":\n\xff\n\
        {\"status\":42}\n{\"status\":429,\"provider\":\"opnai\"}\n{\"status\":429,\"now\":\"noon\"}\n\
        {\"status\":429,\"body\":{\"error\":{\"code\":\"insufficient_quota\"}}}\n\n";
    let run = run(&[], &["classify", "--jsonl"], input);
    let answers = json_lines(&run.stdout);
    assert_eq!((run.status, answers.len()), (2, 7));
    assert_eq!(answers[0]["wait_seconds"], 7.0);
    for (answer, line) in answers[1..6].iter().zip(2..) {
        assert!(
            answer["error"].is_string() && answer["line"] == line,
            "{answer}"
        );
    }
    assert_eq!(answers[6]["class"], "spend-cap");
}

#[test]
fn input_that_is_no_response_is_refused() {
    let run = run(&[], &["classify"], "{\"error\":{}}");
    assert_eq!((run.status, run.stdout.as_str()), (2, ""));
    assert!(run.stderr.contains("curl -i"), "{}", run.stderr);
}

const TEAM_CODE: [(&str, &str); 2] = [
    TABLE_CONFIG,
    (
        "team.toml",
        "\u{feff}name = \"openai\"\r\n[[failure]]\r\nclass = \"spend-cap\"\r\ncodes = [\"team_budget_spent\"]\r\n",
    ),
];

#[test]
fn a_teams_spend_cap_code_changes_classify() {
    let response = "HTTP/2 429\nopenai-version: 1\n\n{\"error\":{\"code\":\"team_budget_spent\"}}";
    assert_eq!(answer(&[], response)["class"], "rate-limit");
    assert_eq!(answer(&TEAM_CODE, response)["class"], "spend-cap");
}

#[test]
fn a_teams_row_wins_over_a_relayed_spend_cap() {
    let table = "name = 'http'\n[[failure]]\nclass = 'rate-limit'\ncodes = ['insufficient_quota']";
    let body = r#"{"error":{"code":"insufficient_quota"}}"#;
    let args = [
        "classify",
        "--provider",
        "http",
        "--status",
        "429",
        "--body",
        body,
    ];
    assert!(run(&[], &args, "").stdout.starts_with("spend-cap"));
    let words = run(&[TABLE_CONFIG, ("team.toml", table)], &args, "").stdout;
    assert!(words.starts_with("rate-limit"), "{words}");
}

#[test]
fn a_teams_spend_cap_code_changes_check() {
    let app = (
        "app.py",
        r#"import time
import openai

client = openai.OpenAI(max_retries=0)

def ask(messages):
    for attempt in range(3):
        try:
            return client.chat.completions.create(model="m", messages=messages)
        except openai.RateLimitError as error:
            if error.type == "insufficient_quota" or attempt == 2:
                raise
            time.sleep(2**attempt)
"#,
    );
    let args = [
        "check",
        "--select",
        "retry-on-spend-cap",
        "--format",
        "concise",
    ];
    assert_eq!(run(&[app], &args, "").status, 0);
    let with_table = run(&[app, TEAM_CODE[0], TEAM_CODE[1]], &args, "");
    assert_eq!(with_table.status, 1);
    assert!(
        with_table.stdout.contains("team_budget_spent"),
        "{}",
        with_table.stdout
    );
}

#[test]
fn the_documented_gateway_table_works() {
    let page = include_str!("../../docs/tables.md");
    let table = page
        .split("```")
        .find(|block| block.contains("name = \"acme\""))
        .unwrap()
        .trim_start_matches("toml");
    let files = [TABLE_CONFIG, ("team.toml", table)];
    let classify = |error: &str| {
        answer(
            &files,
            format!("HTTP/2 429\nx-acme-trace: t1\n\n{{\"error\":{error}}}"),
        )
    };
    let capped = classify(r#"{"code":"team_budget_spent"}"#);
    assert_eq!(
        [&capped["provider"], &capped["class"], &capped["request_id"]],
        ["acme", "spend-cap", "t1"]
    );
    assert_eq!(
        classify(r#"{"code":"insufficient_quota"}"#)["class"],
        "spend-cap"
    );
    let queued = classify(r#"{"message":"Queue is full","queue":{"seconds":4}}"#);
    assert!(
        queued["class"] == "overloaded" && queued["wait_seconds"] == 4.0,
        "{queued}"
    );
}

#[test]
fn a_mistake_in_a_table_names_its_file_line_and_key() {
    for (rest, expected) in [
        ("hots = []", "team.toml:2: in `hots`: unknown field"),
        (
            "hosts = [\n  'https://a.example',\n]",
            "in `hosts`: expected a host name",
        ),
        (
            "extends = 'opnai'",
            "team.toml:2: in `extends`: unknown provider",
        ),
        ("title = unquoted", "team.toml:2: in `title`:"),
        (
            "[[failure]]\nclass = 'spendcap'",
            "team.toml:3: in `class`: unknown variant",
        ),
        (
            "[[failure]]\ncodes = ['a']",
            "team.toml:2: in `failure`: missing field `class`",
        ),
        (
            "[[failure]]\nclass = 'auth'",
            "team.toml:2: in `failure`: give `status`",
        ),
        (
            "[[failure]]\nclass = 'auth'\nstatus = [42]",
            "team.toml:4: in `status`: expected 200 or",
        ),
        (
            "[[failure]]\nclass = 'auth'\nphrases = ['']",
            "team.toml:4: in `phrases`: this must not be blank",
        ),
    ] {
        let table = format!("name = 'acme'\n{rest}\n");
        let run = run(
            &[TABLE_CONFIG, ("team.toml", &table)],
            &["classify", "--status", "429"],
            "",
        );
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains(expected), "{}", run.stderr);
    }
}

#[test]
fn the_reqwest_example_is_clean() {
    let manifest = "[package]\nname = \"example\"\nversion = \"0.1.0\"\n[dependencies]\nreqwest = \"0.13\"\nreqwest-middleware = \"0.5\"\n";
    let files = [
        ("Cargo.toml", manifest),
        (
            "src/main.rs",
            include_str!("../../examples/reqwest_retry.rs"),
        ),
    ];
    let run = run(&files, &["check", "--strict"], "");
    assert_eq!((run.status, run.stdout.as_str()), (0, ""), "{}", run.stderr);
}

#[test]
fn help_names_the_runtime_only_where_it_is_a_dependency() {
    let code = "import requests\ndef get(url):\n    for _ in range(3):\n        try:\n            \
        return requests.get(url)\n        except requests.ConnectionError:\n            pass\n";
    for (requirement, is_named) in [("retrylint", false), ("retrylint-runtime", true)] {
        let files = [("app.py", code), ("requirements.txt", requirement)];
        let words = run(&files, &["check", "--select", "missing-backoff"], "").stdout;
        assert!(words.contains("missing-backoff"), "{words}");
        assert_eq!(words.contains("@retrylint.retry()"), is_named, "{words}");
    }
}

#[test]
fn the_runtime_is_the_layer_to_keep() {
    let code = "import openai, retrylint\n@retrylint.retry\ndef ask(text):\n    \
        return openai.OpenAI().responses.create(model='m', input=text)\n";
    let words = run(&[("app.py", code)], &["check"], "").stdout;
    assert!(
        words.contains("turn off the retries in the OpenAI SDK"),
        "{words}"
    );
}
