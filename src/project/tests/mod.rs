mod versions;

use std::fs;

use tempfile::TempDir;

use super::*;

fn tree<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn empty_files(names: &str) -> TempDir {
    tree(&names.split(' ').map(|name| (name, "")).collect::<Vec<_>>())
}

/// Opens one path, with `generated` excluded.
fn open_with(folder: &TempDir, named: &str, force_exclude: bool) -> Project {
    let mut projects = Project::open(&Scope {
        paths: &[folder.path().join(named)],
        is_excluded: &|path| path.ends_with("generated"),
        force_exclude,
        include_tests: false,
        overlay: &[],
    })
    .unwrap();
    assert_eq!(projects.len(), 1);
    projects.remove(0)
}

fn open(folder: &TempDir, named: &str) -> Project {
    open_with(folder, named, false)
}

/// The files that were read, those that are only context in brackets.
fn listing(project: &Project) -> String {
    let names = project.files.iter().map(|file| {
        let name = file.path.strip_prefix(&project.root).unwrap().display();
        let name = name.to_string().replace('\\', "/");
        if file.is_reported {
            name
        } else {
            format!("({name})")
        }
    });
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_named_file_brings_its_monorepo_in_its_own_language() {
    let folder = empty_files(".git/HEAD a/pyproject.toml a/x.py b/pyproject.toml b/y.py b/z.rs");
    let project = open(&folder, "a/../a/x.py");
    assert_eq!(listing(&project), "a/x.py (b/y.py)");
    assert_eq!(project.packages[1].root, folder.path().join("b"));
    assert_eq!(listing(&open(&folder, "b")), "(a/x.py) b/y.py b/z.rs");
}

#[test]
fn without_a_manifest_the_root_is_the_import_root() {
    let folder = empty_files("other.py src/app/__init__.py src/app/jobs/run.py src/util.py");
    let expected = "(app/__init__.py) app/jobs/run.py (util.py)";
    assert_eq!(listing(&open(&folder, "src/app/jobs/run.py")), expected);
}

#[test]
fn the_home_folder_is_never_the_project_of_a_script() {
    let home = empty_files(".git/HEAD run.py util.py lib/__init__.py code/big/main.py");
    let named = [home.path().join("run.py")];
    let groups = root::group(&named, false, &[home.path().join("Downloads")]);
    let scope = Scope {
        paths: &named,
        is_excluded: &|_| false,
        force_exclude: false,
        include_tests: false,
        overlay: &[],
    };
    let found = walk::walk(&groups[0].0, &named, &[], &scope, &|_, _| {
        ((), super::Text::Keep)
    });
    let (project, _) = Project::assemble(home.path(), found);
    assert_eq!(listing(&project), "(lib/__init__.py) run.py (util.py)");
}

#[test]
fn environments_and_build_output_are_known_by_what_they_hold() {
    let folder = empty_files(
        "pyproject.toml any/pyvenv.cfg any/x.py build/lib/x.py target/debug/x.rs node_modules/x.py \
         app/build/__init__.py env/__init__.py dist/release.py .github/x.py",
    );
    let expected = ".github/x.py app/build/__init__.py dist/release.py env/__init__.py";
    assert_eq!(listing(&open(&folder, ".")), expected);
}

#[test]
fn ignore_files_apply_outside_a_repository_but_not_to_named_paths() {
    let folder = tree(&[
        ("setup.cfg", ""),
        (".gitignore", "\u{feff}out/\r\n*_pb2.py\r\n"),
        ("api/.gitignore", "!kept_pb2.py"),
        ("api/kept_pb2.py", ""),
        ("api/lost_pb2.py", ""),
        ("out/a/x.py", ""),
        ("out/y.py", ""),
    ]);
    assert_eq!(listing(&open(&folder, ".")), "api/kept_pb2.py");
    assert_eq!(
        listing(&open(&folder, "out/a")),
        "(api/kept_pb2.py) out/a/x.py"
    );
    assert_eq!(
        listing(&open_with(&folder, "out/y.py", true)),
        "(api/kept_pb2.py)"
    );
}

#[test]
fn tests_are_read_only_to_be_reported_on_and_excluded_files_stay_as_context() {
    let folder = empty_files("setup.cfg a.py test_a.py conftest.py tests/b.py generated/c.py");
    let context = "(a.py) (generated/c.py)";
    assert_eq!(listing(&open(&folder, ".")), "a.py (generated/c.py)");
    assert_eq!(
        listing(&open(&folder, "tests/b.py")),
        format!("{context} tests/b.py")
    );
    assert_eq!(
        listing(&open(&folder, "generated/c.py")),
        "(a.py) generated/c.py"
    );
    assert_eq!(listing(&open_with(&folder, "tests/b.py", true)), context);
    assert_eq!(
        listing(&open_with(&folder, "generated/c.py", true)),
        context
    );
}

#[test]
fn an_overlay_replaces_a_file_or_stands_in_for_a_missing_one() {
    let folder = empty_files("setup.cfg a.py");
    let (old, new) = (folder.path().join("a.py"), folder.path().join("new/b.py"));
    let scope = Scope {
        paths: std::slice::from_ref(&new),
        is_excluded: &|_| false,
        force_exclude: false,
        include_tests: false,
        overlay: &[(old, "a = 1".to_owned()), (new.clone(), "b = 1".to_owned())],
    };
    let mut project = Project::open(&scope).unwrap().remove(0);
    assert_eq!(listing(&project), "(a.py) new/b.py");
    assert_eq!(project.files[0].text(), "a = 1");
    assert_eq!(project.find(&new), Some(FileId(1)));
    assert_eq!(project.set_text(FileId(1), String::new()), "b = 1");
    assert!(
        Project::open(&Scope {
            overlay: &[],
            ..scope
        })
        .is_err()
    );
}

#[cfg(unix)]
#[test]
fn absurd_files_are_named_problems() {
    let folder = tree(&[
        ("binary.py", &b"\x7fELF\0"[..]),
        ("bad.py", b"\n'\xe9'"),
        ("ok.py", b""),
    ]);
    let at = |name: &str| folder.path().join(name);
    let huge = fs::File::create(at("huge.py")).unwrap();
    huge.set_len(decode::MAX_SOURCE_BYTES + 1).unwrap();
    for (target, link) in [
        (".", "circle"),
        ("self.py", "self.py"),
        ("ok.py", "twin.py"),
    ] {
        std::os::unix::fs::symlink(target, at(link)).unwrap();
    }
    let made = std::process::Command::new("mkfifo")
        .arg(at("pipe.py"))
        .status();
    assert!(made.unwrap().success());
    let project = open(&folder, ".");
    assert_eq!(listing(&project), "ok.py");
    let causes = ["UTF-8", "binary", "32 MiB", "regular file", "regular file"];
    assert_eq!(project.problems.len(), causes.len());
    for (problem, cause) in project.problems.iter().zip(causes) {
        assert!(problem.message.contains(cause), "{problem:?}");
    }
    assert_eq!(project.problems[0].line, Some(2));
}

#[test]
fn text_is_written_back_as_it_was_saved() {
    let cases: [(&[u8], &str); 5] = [
        (b"\xef\xbb\xbfa\r\n", "a\r\n"),
        (b"\xff\xfea\0\n\0", "a\n"),
        (
            b"# -*- coding: latin-1 -*-\n\xe9",
            "# -*- coding: latin-1 -*-\né",
        ),
        (
            b"#!python\n# coding=cp1251\n\xff",
            "#!python\n# coding=cp1251\nя",
        ),
        (b"a\n# coding=cp1251\n\xc3\xa9", "a\n# coding=cp1251\né"),
    ];
    for (bytes, text) in cases {
        let project = open(&tree(&[("a.py", bytes)]), ".");
        assert_eq!(project.files[0].text(), text);
        assert_eq!(project.files[0].encode(text).unwrap(), bytes);
    }
    let project = open(&tree(&[("a.py", cases[2].0)]), ".");
    assert_eq!(project.files[0].encode("я"), None);
}

#[test]
fn columns_count_characters() {
    let project = open(&tree(&[("a.py", "a\r\n'é🙂' + b")]), ".");
    let at = project.position(FileId(0), 14);
    assert_eq!((at.cell, at.line, at.column), (None, 2, 8));
}

#[test]
fn a_notebook_is_one_module_with_positions_by_cell() {
    let json = serde_json::json!({"cells": [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": ["%%bash\n", "ls"]},
        {"cell_type": "code", "source": "%%time\nif a:\n  !ls\nb = !ls\nc = (1\n% 2)\n'''\n!x\n'''\nd?\nend"},
    ]});
    let project = open(&tree(&[("a.ipynb", json.to_string())]), ".");
    let file = &project.files[0];
    let module = "      \n  \n      \nif a:\n  _  \nb = _  \nc = (1\n% 2)\n'''\n!x\n'''\n  \nend\n";
    assert_eq!(file.text(), module);
    let at = project.position(FileId(0), module.find("end").unwrap() as u32);
    assert_eq!((at.cell, at.line, at.column), (Some(3), 11, 1));
    assert_eq!(file.encode(module), None);
    let broken = open(&tree(&[("a.ipynb", "{")]), ".");
    assert!(broken.problems[0].message.contains("notebook"));
}

#[test]
fn released_text_is_read_again_and_a_change_is_noticed() {
    let folder = tree(&[("a.py", "a = 1"), ("b.py", "b = 1"), ("c.py", "c = 1")]);
    let scope = Scope {
        paths: &[folder.path().to_owned()],
        is_excluded: &|_| false,
        force_exclude: false,
        include_tests: false,
        overlay: &[(folder.path().join("d.py"), "d = 1".to_owned())],
    };
    let opened = Project::open_with(&scope, &|_, _| ((), super::Text::Release)).unwrap();
    std::fs::write(folder.path().join("b.py"), "\nb = 22").unwrap();
    std::fs::remove_file(folder.path().join("c.py")).unwrap();
    let files = opened[0].0.files.iter();
    assert_eq!(
        files
            .map(|it| (it.text(), it.has_changed()))
            .collect::<Vec<_>>(),
        [
            ("a = 1", false),
            ("\nb = 22", true),
            ("", true),
            ("d = 1", false)
        ]
    );
}

#[test]
fn an_import_with_a_non_breaking_space_is_a_problem() {
    let folder = tree(&[
        ("a.py", "import os\nfrom openai\u{a0}import OpenAI\n"),
        ("b.py", "import\u{a0}requests"),
        (
            "c.py",
            "import os  #\u{a0}why\n'''\nimport\u{a0}duties are high\n'''",
        ),
    ]);
    let lines: Vec<_> = open(&folder, "")
        .problems
        .iter()
        .map(|it| it.line)
        .collect();
    assert_eq!(lines, [Some(2), Some(1)]);
}

#[test]
fn a_rust_item_with_a_non_breaking_space_is_a_problem() {
    let text = "// fn\u{a0}said() {}\npub fn\u{a0}send() {}\n";
    let folder = tree(&[("lib.rs", text)]);
    let problems = open(&folder, "").problems;
    let lines: Vec<_> = problems.iter().map(|it| it.line).collect();
    assert_eq!(lines, [Some(2)]);
}
