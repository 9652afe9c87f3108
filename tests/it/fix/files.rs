//! Which files are written, and how.

use std::fs;

use super::{LOOP, with_jitter};
use crate::common::{Run, Sandbox};

#[test]
fn a_file_keeps_its_mark_line_ends_tabs_and_encoding() {
    type Save = fn(&str) -> Vec<u8>;
    let ways: [Save; 3] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace("    ", "\t").into(),
        |text| {
            format!("# coding: latin-1\n{text}")
                .chars()
                .map(|it| it as u8)
                .collect()
        },
    ];
    for save in ways {
        let sandbox = Sandbox::new(&[]);
        sandbox.write("app.py", save(LOOP));
        sandbox.run("check --fix");
        assert_eq!(
            fs::read(sandbox.path("app.py")).unwrap(),
            save(&with_jitter(LOOP))
        );
    }
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_mode_and_a_read_only_one_is_left_alone() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new(&[("app.py", LOOP)]);
    let path = sandbox.path("app.py");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    sandbox
        .run("check --fix")
        .assert_refused("app.py was not fixed: it is read-only");
    assert_eq!(sandbox.read("app.py"), LOOP);

    fs::set_permissions(&path, fs::Permissions::from_mode(0o751)).unwrap();
    sandbox.run("check --fix");
    assert_eq!(sandbox.read("app.py"), with_jitter(LOOP));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o751);
}

#[test]
fn standard_input_is_fixed_to_standard_output() {
    let sandbox = Sandbox::new(&[("app.py", "saved = 1\n")]);
    let filter = |text| {
        Run::of(
            &mut sandbox.command("check --fix --stdin-filename app.py"),
            text,
        )
        .stdout
    };
    assert_eq!(filter(LOOP), with_jitter(LOOP));
    assert_eq!(filter("\u{feff}clean = 1\n"), "\u{feff}clean = 1\n");
    assert_eq!(sandbox.read("app.py"), "saved = 1\n");
}

#[test]
fn only_the_paths_given_and_findings_not_suppressed_are_fixed() {
    let suppressed = LOOP.replace(
        "range(4):",
        "range(4):  # retrylint: ignore[missing-jitter]",
    );
    let sandbox = Sandbox::new(&[("a.py", LOOP), ("b.py", LOOP), ("c.py", &suppressed)]);
    sandbox.run("check --fix a.py c.py");
    assert_eq!(
        ["a.py", "b.py", "c.py"].map(|it| sandbox.read(it)),
        [with_jitter(LOOP), LOOP.to_owned(), suppressed]
    );
}

#[cfg(unix)]
#[test]
fn a_symbolic_link_is_not_written_through() {
    let outside = Sandbox::new(&[("shared.py", LOOP)]);
    let sandbox = Sandbox::new(&[("app.py", LOOP), ("lib/real.py", LOOP)]);
    std::os::unix::fs::symlink(outside.path("shared.py"), sandbox.path("out.py")).unwrap();
    std::os::unix::fs::symlink("lib/real.py", sandbox.path("in.py")).unwrap();
    let run = sandbox.run("check --fix app.py in.py out.py");
    assert!(run.stderr.contains("out.py is a symbolic link"), "{run}");
    assert_eq!(sandbox.read("app.py"), with_jitter(LOOP));
    assert_eq!(sandbox.read("lib/real.py"), LOOP);
    sandbox.run("check --fix");
    assert_eq!(sandbox.read("lib/real.py"), with_jitter(LOOP));
    assert_eq!(outside.read("shared.py"), LOOP);
}

#[cfg(unix)]
#[test]
fn hard_links_stay_one_file() {
    let sandbox = Sandbox::new(&[("a.py", LOOP)]);
    fs::hard_link(sandbox.path("a.py"), sandbox.path("b.py")).unwrap();
    assert_eq!(sandbox.run("check --fix").status, 1);
    assert_eq!(sandbox.read("b.py"), with_jitter(LOOP));
    sandbox.write("a.py", "one = 1\n");
    assert_eq!(sandbox.read("b.py"), "one = 1\n");
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_whole_files_and_no_others() {
    use std::process::{Command, Stdio};
    let names: Vec<_> = (0..100).map(|it| format!("app{it:03}.py")).collect();
    let files: Vec<_> = names.iter().map(|it| (it.as_str(), LOOP)).collect();
    let sandbox = Sandbox::new(&files);
    let mut command = sandbox.command("check --fix");
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while sandbox.read(&names[0]) == LOOP && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    // The id is the child's for as long as it has not been waited for.
    if child.try_wait().unwrap().is_none() {
        let interrupt = format!("kill -INT {}", child.id());
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap();
    }
    child.wait().unwrap();
    assert_eq!(sandbox.read(&names[0]), with_jitter(LOOP));
    assert_eq!(
        fs::read_dir(sandbox.path("")).unwrap().count(),
        names.len() + [".git"].len()
    );
    for name in names {
        assert!([LOOP, &with_jitter(LOOP)].contains(&&*sandbox.read(&name)));
    }
}
