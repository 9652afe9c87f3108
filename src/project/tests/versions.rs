use super::{open, tree};
use crate::project::Dependency;

fn version(files: &[(&str, &str)], source: &str, name: &str) -> String {
    let folder = tree(&[files, &[(source, "")]].concat());
    let project = open(&folder, source);
    let file = project.file(project.find(&folder.path().join(source)).unwrap());
    let dependency = project.packages[file.package.0 as usize].dependency(name);
    dependency.map_or_else(String::new, |it| {
        format!("{} {}", it.requirement, it.source)
    })
}

#[test]
fn a_range_is_before_the_first_version_that_it_rules_out() {
    for (source, requirement, allowed, ruled_out) in [
        ("uv.lock", "1.2.3", "1.2.3", "1.2.4"),
        ("Cargo.lock", "0.12.4+build", "0.12.4", "0.12.5"),
        ("METADATA", ">=1,<2", "1.99", "2.0.0"),
        ("METADATA", "<=1.5,!=1.2", "1.5.0", "1.5.1"),
        ("METADATA", "~=1.4", "1.9", "2"),
        ("METADATA", "~=1.4.2", "1.4.9", "1.5"),
        ("METADATA", "==1.4.*", "1.4.9", "1.5"),
        ("pyproject.toml", "^1.4 || ^2.0", "2.9", "3"),
        ("pyproject.toml", ">=1.0 <2.0", "1.99", "2"),
        ("pyproject.toml", ">= 0.27 < 1 | >=1.2, <1.4", "1.3", "1.4"),
        ("Cargo.toml", "0.12", "0.12.28", "0.13"),
        ("Cargo.toml", "1.2.3", "1.9", "2"),
        ("Cargo.toml", "~1.2", "1.2.9", "1.3"),
        ("Cargo.toml", "=1.2", "1.2.9", "1.3"),
    ] {
        let dependency = Dependency {
            requirement: requirement.to_owned(),
            source: source.to_owned(),
        };
        assert!(!dependency.is_before(allowed), "{requirement}");
        assert!(dependency.is_before(ruled_out), "{requirement}");
    }
}

#[test]
fn a_lock_file_comes_before_a_pin_and_a_pin_before_a_range() {
    let files = [
        (
            "uv.lock",
            "[[package]]\r\nname = \"openai\"\r\nversion = \"1.9.0\"\r\n",
        ),
        ("requirements.txt", "openai==1.5.0"),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['openai >= 1, < 2']",
        ),
        (
            "a-1.dist-info/METADATA",
            "Name: a\nRequires-Dist: openai (<3) ; extra == 'x'\n",
        ),
    ];
    let expected = [
        "1.9.0 uv.lock",
        "1.5.0 requirements.txt",
        ">=1,<2 pyproject.toml",
        "<3 METADATA",
        "",
    ];
    for (skipped, expected) in expected.into_iter().enumerate() {
        assert_eq!(version(&files[skipped..], "a.py", "openai"), expected);
    }
}

#[test]
fn every_python_format_is_read() {
    let lock = "[[packages]]\nversion = '0.3.1'\nname = 'langchain-openai'\n[[packages.wheels]]\nname = 'x'";
    let poetry = "[tool.poetry.dependencies]\nLangChain_OpenAI = { version = '^0.3' }";
    let hashed = "-i x\nLangChain.OpenAI[a,b] == 0.3.1 \\\n  --hash=sha256:00 # via x";
    let markers = "langchain_openai==0.1 ; python_version<'3.9'\nlangchain_openai==0.3.1 ; python_version>='3.9'";
    for (name, text, expected) in [
        ("pylock.toml", lock, "0.3.1 pylock.toml"),
        (
            "Pipfile.lock",
            r#"{"_meta": {"pipfile-spec": 6}, "default": {"langchain-openai": {"version": "==0.3.1"}}}"#,
            "0.3.1 Pipfile.lock",
        ),
        (
            "Pipfile",
            "[packages]\nlangchain-openai = '<0.4'",
            "<0.4 Pipfile",
        ),
        ("requirements.lock", hashed, "0.3.1 requirements.lock"),
        ("constraints.txt", hashed, "0.3.1 constraints.txt"),
        ("constraints/prod.txt", hashed, "0.3.1 prod.txt"),
        (
            "pyproject.toml",
            "[tool.uv]\nconstraint-dependencies = ['langchain-openai<0.4']",
            "<0.4 pyproject.toml",
        ),
        ("pyproject.toml", poetry, "^0.3 pyproject.toml"),
        ("requirements-dev.txt", hashed, "0.3.1 requirements-dev.txt"),
        ("requirements/base.txt", markers, "0.3.1 base.txt"),
    ] {
        assert_eq!(
            version(&[(name, text)], "a.py", "langchain-openai"),
            expected
        );
    }
}

#[test]
fn the_installed_version_counts_only_where_nothing_pins() {
    for folder in [".venv/lib/python3.12", "venv/Lib"] {
        let installed = format!("{folder}/site-packages/openai-1.9.0.dist-info/METADATA");
        let with = |line| {
            let files = [
                ("setup.cfg", ""),
                (&installed, ""),
                ("a/requirements.txt", line),
            ];
            version(&files, "a/x.py", "openai")
        };
        let expected = format!("1.9.0 {}", folder.split('/').next().unwrap());
        assert_eq!([with(""), with("openai>=1")], [&*expected; 2]);
        assert_eq!(with("openai==1.5.0"), "1.5.0 requirements.txt");
        assert_eq!(with("openai>=2"), ">=2 requirements.txt");
    }
}

#[test]
fn a_script_with_a_header_has_its_own_versions() {
    let header = "#!/usr/bin/env python\r\n# /// script\r\n# dependencies = [\r\n#   'openai<1',\r\n# ]\r\n# ///\r\n";
    let lock = "[[package]]\nname = 'openai'\nversion = '0.27.0'\n";
    let folder = tree(&[
        ("requirements.txt", "openai==1.5.0"),
        ("a.py", ""),
        ("b.py", header),
        ("c.py", "# /// script\n# dependencies = ['openai<1']\n"),
        ("d.py", header),
        ("d.py.lock", lock),
        ("e.py", &header.replace("# ]", "# }")),
    ]);
    let project = open(&folder, ".");
    let versions = project.files.iter().map(|file| {
        let dependency = project.packages[file.package.0 as usize].dependency("openai");
        dependency.map_or("", |it| &it.requirement)
    });
    assert_eq!(
        Vec::from_iter(versions),
        ["1.5.0", "<1", "1.5.0", "0.27.0", ""]
    );
    assert_eq!(project.problems[0].line, Some(5));
}

#[test]
fn requirements_include_each_other_in_any_encoding() {
    let frozen = "\u{feff}-r ../requirements.txt\r\nopenai==0.28.1\r\n".encode_utf16();
    let folder = tree(&[
        ("requirements.txt", b"-r deps/frozen.txt".to_vec()),
        (
            "deps/frozen.txt",
            frozen.flat_map(u16::to_le_bytes).collect(),
        ),
        ("a.py", Vec::new()),
    ]);
    let project = open(&folder, ".");
    assert_eq!(
        project.packages[0]
            .dependency("openai")
            .unwrap()
            .requirement,
        "0.28.1"
    );
}

#[test]
fn a_lock_file_further_up_counts_only_where_it_fits() {
    let lock = (
        "poetry.lock",
        "[[package]]\nname = \"openai\"\nversion = \"1.9.0\"\n",
    );
    let with = |range| version(&[lock, ("a/requirements.txt", range)], "a/x.py", "openai");
    assert_eq!(with("openai>=1"), "1.9.0 poetry.lock");
    assert_eq!(with("openai<1"), "<1 requirements.txt");
}

#[test]
fn a_crate_takes_versions_and_renames_from_its_workspace() {
    let files = [
        (
            "Cargo.lock",
            "[[package]]\nname = \"reqwest\"\nversion = \"0.11.2\"\n\n[[package]]\nname = \"reqwest\"\nversion = \"0.12.4\"\n",
        ),
        (
            "Cargo.toml",
            "[workspace.dependencies]\nweb-client = { package = 'reqwest', version = '0.11' }",
        ),
        (
            "a/Cargo.toml",
            "[package]\nname = 'my-app'\n[dependencies]\nweb-client.workspace = true",
        ),
        ("a/src/lib.rs", ""),
    ];
    assert_eq!(
        version(&files, "a/src/x.rs", "reqwest"),
        "0.11.2 Cargo.lock"
    );
    assert_eq!(
        version(&files[1..], "a/src/x.rs", "reqwest"),
        "0.11 Cargo.toml"
    );
    let folder = tree(&files);
    let project = open(&folder, ".");
    assert_eq!(project.packages[0].crate_name.as_deref(), Some("my_app"));
    assert_eq!(
        project.packages[0].renamed_crate("web_client"),
        Some("reqwest")
    );
}
