//! Sources, config, lock and requirements files, as editors and shells save them.

use serde_json::{Value, json};

use crate::common::Sandbox;

const ASK: &str = "import openai
client = openai.OpenAI()
def ask(prompt):
    for attempt in range(5):
        try:
            return client.responses.create(input=prompt)
        except openai.RateLimitError:
            pass
";

const FETCH: &str = "pub fn fetch(url: &str) -> Option<reqwest::blocking::Response> {
    loop {
        if let Ok(response) = reqwest::blocking::get(url) {
            return Some(response);
        }
    }
}
";
const MANIFEST: &str = "[package]\nname = \"app\"\n[dependencies]\nreqwest = \"0.12\"\n";

#[test]
fn a_coding_line_names_the_encoding() {
    for (name, word) in [
        ("latin-1", &b"gr\xf6\xdfe"[..]),
        ("cp1251", b"\xef\xee\xe2\xf2\xee\xf0"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let head = format!("#!/usr/bin/python\n# -*- coding: {name} -*-\n{ASK}");
            let sandbox = Sandbox::new(&[]);
            sandbox.write(
                "app.py",
                [head.replace('\n', end).as_bytes(), word, b" = 1"].concat(),
            );
            assert_eq!(
                places(&sandbox, "nested-retry"),
                [json!(["app.py", 6, 5])],
                "{name} {end:?}"
            );
        }
    }
}

#[test]
fn line_ends_may_be_mixed() {
    let text = ASK.replacen('\n', "\r", 2).replacen('\n', "\r\n", 2);
    let sandbox = Sandbox::new(&[("app.py", &text)]);
    assert_eq!(places(&sandbox, "nested-retry"), [json!(["app.py", 4, 5])]);
}

#[test]
fn names_and_paths_need_not_be_ascii() {
    let (client, rest) = ASK.split_at(ASK.find("def").unwrap());
    let [client, rest] = [client, rest].map(|text| text.replace("client", "клиент"));
    let sandbox = Sandbox::new(&[
        ("mein büro/客户.py", &client),
        (
            "mein büro/Größe.PY",
            &format!("import openai\nfrom 客户 import клиент\n{rest}"),
        ),
    ]);
    assert_eq!(
        places(&sandbox, "nested-retry"),
        [json!(["mein büro/Größe.PY", 4, 5])]
    );
}

#[test]
fn new_and_awkward_python_is_read() {
    for statement in [
        "type Pair[T = int, *Ts = *tuple[int], **P = [int]] = tuple[T, T]",
        "def inner[T: (int, str) = int](x: T, /, *a: *Ts) -> T: ...",
        "text = t\"{prompt!r:>{width}}\" + f\"{\"nested\" + f'{prompt}'}\"",
        "try: pass\n    except KeyError, ValueError: pass",
        "try: pass\n    except* KeyError: pass",
        "with (open(prompt) as a, open(prompt) as b,): pass",
        "match prompt:\n        case [1, *rest] | {\"a\": rest} if rest: pass",
        "total = (1 +\n2)",
        "print(size := 1 if prompt else 2, table[*prompt], file=log)",
        "match = type = print = exec = 1",
    ] {
        let text = ASK.replace("    for", &format!("    {statement}\n    for"));
        let sandbox = Sandbox::new(&[("app.py", &text)]);
        let line = 4 + statement.lines().count();
        assert_eq!(
            places(&sandbox, "nested-retry"),
            [json!(["app.py", line, 5])],
            "{statement}"
        );
    }
}

#[test]
fn every_edition_of_rust_is_read() {
    for (edition, statement) in [
        (2015, "let size = try!(url.parse::<u8>());"),
        (2015, "let async = 1; let dyn = async;"),
        (
            2015,
            "let call: Box<Fn(u8) -> u8 + Send> = make(); match 1 { 0...9 => {} _ => {} }",
        ),
        (2018, "let gen = r#try(1);"),
        (
            2021,
            "let Some(name) = c\"a\".to_str().ok() else { return None };",
        ),
        (
            2024,
            "if let Some(a) = url.find('a') && a > 1 { let _ = (&raw const a, async || 1, const { 1 }); }",
        ),
    ] {
        let manifest = MANIFEST.replace("[dep", &format!("edition = \"{edition}\"\n[dep"));
        let text = FETCH.replace("    loop", &format!("    {statement}\n    loop"));
        let sandbox = Sandbox::new(&[("Cargo.toml", &manifest), ("src/lib.rs", &text)]);
        assert_eq!(
            places(&sandbox, "unbounded-retry"),
            [json!(["src/lib.rs", 3, 5])],
            "{statement}"
        );
    }
}

#[test]
fn a_version_is_read_however_its_file_is_saved() {
    for (name, text) in [
        ("requirements.txt", "requests\nopenai==1.40.0\n"),
        (
            "requirements.txt",
            "# Pinned.\nOpenAI [datalib] == 1.40.0 ; python_version >= '3.9'\n",
        ),
        (
            "requirements.txt",
            "openai==1.40.0 \\\n    --hash=sha256:0a \\\n    --hash=sha256:0b\n",
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\"openai==1.40.0\"]\n",
        ),
        (
            "uv.lock",
            "[[package]]\nname = \"openai\"\nversion = \"1.40.0\"\n",
        ),
    ] {
        for bytes in saved_forms(text) {
            let sandbox = Sandbox::new(&[("app.py", ASK)]);
            sandbox.write(name, &bytes);
            let run = sandbox.run("check --select nested-retry --format json");
            assert!(
                run.stdout.contains("openai 1.40.0"),
                "{}\n{run}",
                bytes.escape_ascii()
            );
        }
    }
}

#[test]
fn a_config_is_read_however_it_is_saved() {
    // TOML forbids a lone carriage return, and a config that breaks its rules is refused.
    let [_, allowed @ ..] = saved_forms("# Für alle.\nselect = [\"nested-retry\"]\n");
    for bytes in allowed {
        let sandbox = Sandbox::new(&[("app.py", ASK)]);
        sandbox.write("retrylint.toml", &bytes);
        let report = sandbox.run("check --format json").json();
        assert_eq!(
            report["findings"].as_array().unwrap().len(),
            1,
            "{}",
            bytes.escape_ascii()
        );
    }
}

fn saved_forms(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

#[track_caller]
fn places(sandbox: &Sandbox, rule: &str) -> Vec<Value> {
    let report = sandbox
        .run(&format!("check --select {rule} --format json"))
        .json();
    assert_eq!(report["problems"], json!([]));
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| json!([it["path"], it["line"], it["column"]]))
        .collect()
}
