//! Finding, reading and applying config files.

use std::path::Path;
use std::{env, fs};

use super::{BOTH, NONE, found, lone_loop, project};
use crate::common::{Run, Sandbox};

#[test]
fn a_mistake_in_a_table_is_shown_from_the_working_directory() {
    let sandbox = Sandbox::new(&[
        ("retrylint.toml", "tables = ['tools/acme.toml']\n"),
        ("tools/acme.toml", "name = 3\n"),
        ("app.py", ""),
    ]);
    for command in ["check", "classify --status 429"] {
        sandbox
            .run(command)
            .assert_refused("error: tools/acme.toml:1");
    }
}

#[test]
fn each_kind_of_file_can_hold_the_config() {
    for (name, header) in [
        ("retrylint.toml", ""),
        (".retrylint.toml", ""),
        ("retrylint.toml", "\u{feff}# saved on Windows\r"),
        ("pyproject.toml", "[tool.retrylint]"),
        ("Cargo.toml", "[package.metadata.retrylint]"),
        ("Cargo.toml", "[workspace.metadata.retrylint]"),
    ] {
        let project = project();
        project.write(name, format!("{header}\nignore = ['missing-jitter']\n"));
        assert_eq!(found(&project, ""), [BOTH[0]], "{name} {header}");
        assert_eq!(found(&project, &format!("--config {name}")), [BOTH[0]]);
        assert_eq!(found(&project, "--isolated"), BOTH);
    }
}

#[test]
fn a_misspelt_or_misplaced_table_is_refused() {
    for (name, written, meant) in [
        ("pyproject.toml", "tool.retry-lint", "tool"),
        ("pyproject.toml", "tool.Retry_Lint", "tool"),
        ("pyproject.toml", "tool.retyrlint", "tool"),
        ("pyproject.toml", "tools.retrylint", "tool"),
        ("pyproject.toml", "retrylint", "tool"),
        ("Cargo.toml", "package.retrylint", "package.metadata"),
        (
            "Cargo.toml",
            "workspace.metadata.retry-lint",
            "workspace.metadata",
        ),
    ] {
        let project = project();
        project.write(name, format!("\n[{written}]\nignore = ['ALL']\n"));
        project.run("check").assert_refused(&format!(
            "{name}:2: unknown table `[{written}]`; did you mean `[{meant}.retrylint]`?"
        ));
    }
    let project = project();
    project.write(
        "pyproject.toml",
        "[tool.retrying]\n[tool.uv.sources.retrylint]\n",
    );
    project.write("Cargo.toml", "[dependencies.retrylint]\n");
    assert_eq!(found(&project, ""), BOTH);
}

#[test]
fn a_config_saved_as_utf_16_is_read() {
    let project = project();
    let units = "\u{feff}ignore = ['missing-jitter']\r\n".encode_utf16();
    project.write(
        "retrylint.toml",
        Vec::from_iter(units.flat_map(u16::to_le_bytes)),
    );
    assert_eq!(found(&project, ""), [BOTH[0]]);
}

#[test]
fn each_file_of_a_monorepo_follows_its_nearest_config() {
    let project = Sandbox::new(&[
        ("retrylint.toml", "select = ['missing-jitter']"),
        ("a/app.py", &lone_loop()),
        ("a/pyproject.toml", "[project]\nname = 'a'"),
        ("b/app.py", &lone_loop()),
        (
            "b/pyproject.toml",
            "[tool.retrylint]\nselect = ['budget-exceeded']\nmax-requests = 10",
        ),
    ]);
    assert_eq!(
        found(&project, ""),
        ["a/app.py missing-jitter", "b/app.py budget-exceeded"]
    );
    let mut below = project.command("check --format concise . ../a/app.py");
    let run = Run::of(below.current_dir(project.path("b")), "");
    assert!(
        run.stdout
            .starts_with("../a/app.py:7:5: warning[missing-jitter]"),
        "{run}"
    );
    assert_eq!(found(&project, "b --max-requests 15"), NONE);
}

#[test]
fn flags_and_config_select_rules_together() {
    let project = project();
    for (config, arguments, expected) in [
        (
            "ignore = ['nested-retry']",
            "--select nested-retry",
            &BOTH[..1],
        ),
        (
            "select = ['nested-retry']",
            "--extend-select missing-jitter",
            &BOTH,
        ),
        ("", "--ignore nested-retry,missing-jitter", &NONE),
        (
            "select = ['nested-retry']\nignore = ['nested-retry']",
            "",
            &NONE,
        ),
        (
            "select = ['Nested-Retry']\nignore = ['ALL']",
            "",
            &BOTH[..1],
        ),
        (
            "per-file-ignores = {'app.py' = ['nested-retry']}",
            "",
            &BOTH[1..],
        ),
        ("per-file-ignores = {'*.py' = ['ALL']}", "", &NONE),
        ("per-file-ignores = {'clients.py' = ['ALL']}", "", &BOTH),
    ] {
        project.write("retrylint.toml", config);
        assert_eq!(found(&project, arguments), expected, "{config} {arguments}");
    }
}

#[test]
fn a_changed_severity_counts_for_the_exit_status() {
    let project = project();
    project.write(
        "retrylint.toml",
        "fail-on = 'error'\nseverity = {nested-retry = 'warning'}",
    );
    assert_eq!(project.run("check").status, 0);
    project.write(
        "retrylint.toml",
        "severity = {nested-retry = 'warning', ALL = 'error'}",
    );
    let run = project.run("check --format concise");
    assert!(
        run.stdout.starts_with("app.py:7:5: error[missing-jitter]"),
        "{run}"
    );
    assert!(run.stdout.contains("warning[nested-retry]"), "{run}");
}

#[test]
fn naming_a_path_overrides_an_exclude_unless_it_is_forced() {
    let project = Sandbox::new(&[
        ("retrylint.toml", "exclude = ['vendor']"),
        ("vendor/lib/app.py", &lone_loop()),
        ("vendor/own/app.py", &lone_loop()),
        ("vendor/own/retrylint.toml", ""),
        ("vendor/bad/app.py", ""),
        ("vendor/bad/retrylint.toml", "not TOML"),
    ]);
    for (arguments, count) in [
        ("", 0),
        ("vendor/lib", 2),
        ("vendor/lib/app.py", 2),
        ("vendor/lib/app.py vendor/own/app.py --force-exclude", 0),
        ("--exclude bad", 4),
        ("--extend-exclude bad", 0),
    ] {
        assert_eq!(found(&project, arguments).len(), count, "{arguments}");
    }
}

#[test]
fn a_bad_config_is_refused_with_its_line_and_the_mend() {
    let project = project();
    for (setting, message) in [
        (
            "max_requests = 3",
            "unknown key `max_requests`; did you mean `max-requests`?",
        ),
        ("zzz = 3", "unknown key `zzz`, expected one of `select`"),
        (
            "ignore = ['jitter']",
            "unknown rule `jitter`; did you mean `missing-jitter`?",
        ),
        (
            "severity = {nested = 'error'}",
            "unknown rule `nested`; did you mean `nested-retry`?",
        ),
        (
            "severity = {ALL = 'warn'}",
            "unknown value `warn`; did you mean `warning`?",
        ),
        (
            "select = 'ALL'",
            "invalid type: string \"ALL\", expected a list",
        ),
        (
            "strict = 'yes'",
            "invalid type: string \"yes\", expected `true` or `false`",
        ),
        (
            "max-requests = 0",
            "invalid value: integer `0`, expected a whole number above 0",
        ),
        ("max-seconds = -1", "expected a number of seconds above 0"),
        ("exclude = ['a[']", "`a[` is not a valid glob"),
        ("select = [,]", "extra comma"),
    ] {
        project.write(
            "pyproject.toml",
            format!("[project]\n\n[tool.retrylint]\n{setting}\n"),
        );
        project
            .run("check")
            .assert_refused(&format!("error: pyproject.toml:4: {message}"));
    }
    project.write(
        "retrylint.toml",
        "ignore = [\n  'nested-retry',\n  'jitter',\n]",
    );
    project
        .run("check")
        .assert_refused("retrylint.toml:3: unknown rule");
    project.write("retrylint.toml", "[tool.retrylint]\nstrict = true");
    project
        .run("check")
        .assert_refused("leave out the `[tool.retrylint]` line");
    project.write("retrylint.toml", "tables = ['gone.toml']");
    project.run("check").assert_refused("gone.toml");
}

#[test]
fn the_committed_schema_is_current() {
    let schema = Sandbox::new(&[]).run("schema").stdout;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("retrylint.schema.json");
    if env::var_os("RETRYLINT_UPDATE").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|committed| committed == schema),
        "retrylint.schema.json is stale: run `RETRYLINT_UPDATE=1 cargo test schema`"
    );
}

#[test]
fn the_manual_names_every_key() {
    let schema = Sandbox::new(&[]).run("schema").json();
    let manual = include_str!("../../../docs/configuration.md");
    for key in schema["properties"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("| `{key}` |")), "{key}");
    }
}

#[test]
fn a_bad_gateway_is_refused() {
    let project = Sandbox::new(&[("app.py", "")]);
    project.write("proxy.yaml", "services: {}");
    for (gateway, message) in [
        ("url = 'http://a'", "either `tries` or `litellm-config`"),
        ("url = 'a:4000', tries = 2", "starts with `http://`"),
        ("tries = 0", "nonzero"),
        ("litellm-config = 'gone.yaml'", "gone.yaml"),
        ("litellm-config = 'proxy.yaml'", "no `model_list`"),
    ] {
        project.write("retrylint.toml", format!("gateways = [{{ {gateway} }}]"));
        project.run("check").assert_refused(message);
    }
}
