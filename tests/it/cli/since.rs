//! What a change made worse.

use std::fs;
use std::process::Command;

use super::{BOTH, CLIENT, LOOP, NONE, found, project};
use crate::common::{Run, Sandbox};

#[track_caller]
fn git(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(sandbox.path("")).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    command.args(["-c", "protocol.file.allow=always"]);
    let run = Run::of(command.args(arguments.split(' ')), "");
    assert_eq!(run.status, 0, "{run}");
    run.stdout
}

fn commit(sandbox: &Sandbox) {
    git(sandbox, "add --all");
    git(sandbox, "commit --quiet --allow-empty --message change");
}

/// The files are committed to `main`, and a branch is started there.
fn branched(sandbox: Sandbox) -> Sandbox {
    git(&sandbox, "init --quiet --initial-branch main");
    commit(&sandbox);
    git(&sandbox, "switch --quiet --create topic");
    sandbox
}

#[test]
fn only_new_findings_are_reported_and_the_work_tree_is_left_alone() {
    let project = branched(project());
    project.replace("app.py", "def ask", "LIMIT = 3\n\n\ndef ask");
    let run = project.run("check --since main");
    assert!(
        run.status == 0
            && run
                .stderr
                .starts_with("left out 2 findings that `main` had"),
        "{run}"
    );

    project.write("new.py", LOOP);
    let state = || {
        (
            fs::read(project.path(".git/index")).unwrap(),
            project.read("app.py"),
        )
    };
    let before = state();
    let new = ["new.py nested-retry", "new.py missing-jitter"];
    assert_eq!(found(&project, "--since main"), new);
    assert_eq!(found(&project, "--since main new.py"), new);
    assert_eq!(found(&project, "--since main app.py"), NONE);
    assert_eq!(state(), before);
    commit(&project);
    assert_eq!(found(&project, "--since HEAD~1"), new);
    assert_eq!(found(&project, "--since HEAD"), NONE);
}

#[test]
fn a_count_that_grew_is_reported_wherever_the_change_was_made() {
    let project = branched(project());
    project.write(
        "clients.py",
        CLIENT.replace("OpenAI()", "OpenAI(max_retries=1)"),
    );
    assert_eq!(found(&project, "--since main"), NONE);
    project.write(
        "clients.py",
        CLIENT.replace("OpenAI()", "OpenAI(max_retries=5)"),
    );
    assert_eq!(found(&project, "--since main"), BOTH);
    let run = project.run("check --since main clients.py");
    assert!(
        run.stdout
            .contains("`main` had a request count of 15, and it is now 30"),
        "{run}"
    );
}

#[test]
fn a_lock_file_counts_unless_it_is_not_versioned() {
    let app = LOOP
        .replace(
            "from clients import client",
            "import boto3\nclient = boto3.client('bedrock-runtime')",
        )
        .replace("chat.completions.create", "converse")
        .replace("openai.APIConnectionError", "Exception");
    let lock = |version| format!("[[package]]\nname = 'botocore'\nversion = '{version}'\n");
    let since = "--since main --select nested-retry";
    let project = branched(Sandbox::new(&[
        ("app.py", &app),
        ("uv.lock", &lock("1.45.0")),
    ]));
    project.write("uv.lock", lock("1.35.0"));
    assert_eq!(found(&project, since), [BOTH[0]]);

    for (path, text) in [
        ("uv.lock", &*lock("1.35.0")),
        (
            ".venv/Lib/site-packages/botocore-1.35.0.dist-info/METADATA",
            "",
        ),
    ] {
        let project = branched(Sandbox::new(&[("app.py", &app), (".gitignore", "uv.lock")]));
        project.write(path, text);
        assert!(project.run("check").stdout.contains("25 requests"));
        assert_eq!(found(&project, since), NONE, "{path}");
    }
}

#[test]
fn moving_and_renaming_bring_nothing_back() {
    let project = branched(project());
    fs::remove_file(project.path("app.py")).unwrap();
    project.write("lib/chat.py", LOOP.replace("ask", "query"));
    assert_eq!(found(&project, "--since main"), NONE);
    assert_eq!(found(&project, "--since main lib/chat.py"), NONE);
    // Git can tell a file that was moved and edited.
    project.write(
        "lib/chat.py",
        LOOP.replace("raise", "print('giving up'); raise"),
    );
    commit(&project);
    assert_eq!(found(&project, "--since main"), NONE);
}

#[test]
fn a_mend_in_one_function_does_not_excuse_the_same_fault_in_another() {
    let project = branched(project());
    project.write(
        "app.py",
        LOOP.replace("ask", "query") + "\n\ndef ask(text):\n    return text\n",
    );
    assert_eq!(found(&project, "--since main"), BOTH);
}

#[test]
fn what_the_other_branch_has_mended_since_is_not_new_here() {
    let project = branched(project());
    git(&project, "switch --quiet main");
    project.write("app.py", "");
    commit(&project);
    git(&project, "switch --quiet topic");
    assert_eq!(found(&project, "--since main"), NONE);
}

#[test]
fn both_sides_are_checked_under_the_config_of_today() {
    let project = project();
    project.write("retrylint.toml", "select = ['missing-jitter']");
    project.replace(
        "app.py",
        "(5):",
        "(5):  # retrylint: ignore[missing-jitter]",
    );
    let project = branched(project);
    project.write("retrylint.toml", "max-requests = 4");
    assert_eq!(found(&project, "--since main"), NONE);
    project.write("app.py", LOOP);
    assert_eq!(found(&project, "--since main"), [BOTH[1]]);
}

#[test]
fn a_submodule_is_compared_at_the_commit_that_it_had() {
    let library = branched(project());
    let outer = Sandbox::new(&[]);
    git(&outer, "init --quiet --initial-branch main");
    git(
        &outer,
        &format!("submodule --quiet add {} lib", library.path("").display()),
    );
    let outer = branched(outer);
    assert_eq!(found(&outer, "").len(), 2);
    assert_eq!(found(&outer, "--since main"), NONE);
    outer.replace("lib/clients.py", "OpenAI()", "OpenAI(max_retries=5)");
    assert_eq!(found(&outer, "--since main").len(), 2);
}

#[test]
fn a_missing_commit_gets_an_error_that_says_what_to_fetch() {
    project()
        .run("check --since main")
        .assert_refused("cannot read a repository");
    let origin = branched(project());
    commit(&origin);
    origin
        .run("check --since mian")
        .assert_refused("there is no commit `mian` here; check the name\n");
    origin
        .run("check --since=--all")
        .assert_refused("there is no commit `--all`");
    origin
        .run("check --since main --fix")
        .assert_refused("cannot be used with");

    let clone = Sandbox::new(&[]);
    fs::remove_dir(clone.path(".git")).unwrap();
    git(
        &clone,
        &format!(
            "clone --quiet --depth 1 file://{} .",
            origin.path("").display()
        ),
    );
    clone
        .run("check --since HEAD~1")
        .assert_refused("there is no commit `HEAD~1` here; this is a shallow clone");
    for advice in [
        "fetch origin main:refs/remotes/origin/main",
        "fetch --unshallow",
    ] {
        clone
            .run("check --since origin/main")
            .assert_refused(&format!("run `git {advice}`"));
        git(&clone, advice);
    }
    assert_eq!(found(&clone, "--since origin/main"), NONE);
}
