//! What names mean across files and models.

use std::sync::Arc;

use crate::frontend::Program;
use crate::frontend::ir::{Name, Path, PathRoot};
use crate::frontend::outline::{DefId, Lowered, Symbol};
use crate::project::{FileId, Language, Project, Scope};
use crate::tables::Tables;

struct Tree {
    program: Program,
    _folder: tempfile::TempDir,
}

impl Tree {
    /// Each file also gets a function `here` to resolve from.
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (name, text) in [("pyproject.toml", "")].iter().chain(files) {
            let path = root.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            let here = if path.extension().is_some_and(|end| end == "py") {
                "\ndef here(): pass\n"
            } else {
                ""
            };
            std::fs::write(path, format!("{text}{here}")).unwrap();
        }
        let scope = Scope {
            paths: &[root],
            is_excluded: &|_| false,
            force_exclude: false,
            include_tests: true,
            overlay: &[],
        };
        let project = Project::open(&scope).unwrap().remove(0);
        Self {
            program: Program::new(project, Arc::new(Tables::built_in())),
            _folder: folder,
        }
    }

    fn file(&self, name: &str) -> FileId {
        self.program
            .project
            .find(&self.program.project.root.join(name))
            .unwrap()
    }

    fn resolve(&self, file: &str, root: PathRoot, dotted: &str) -> Symbol {
        let file = self.file(file);
        let here = DefId {
            file,
            index: self.program.outline(file).defs.len() as u32 - 1,
        };
        self.program
            .resolve(
                here,
                &Path {
                    root,
                    segments: dotted.split('.').map(Name::new).collect(),
                },
            )
            .0
    }

    fn def(&self, file: &str, dotted: &str) -> DefId {
        match self.resolve(file, PathRoot::Scope, dotted) {
            Symbol::Def(def) => def,
            other => panic!("{dotted} is {other:?}"),
        }
    }

    fn meaning(&self, file: &str, dotted: &str) -> String {
        match self.resolve(file, PathRoot::Scope, dotted) {
            Symbol::Def(def) => self.describe(def),
            other => format!("{other:?}"),
        }
    }

    fn describe(&self, def: DefId) -> String {
        let name = &self.program.def(def).name;
        if Program::is_model(def.file) {
            return format!("model {name}");
        }
        let project = &self.program.project;
        let path = project
            .file(def.file)
            .path
            .strip_prefix(&project.root)
            .unwrap();
        let line = project.position(def.file, self.program.def(def).start).line;
        format!(
            "{}:{line} {name}",
            path.to_string_lossy().replace('\\', "/")
        )
    }
}

#[test]
fn imports_reach_through_packages() {
    let tree = Tree::new(&[
        (
            "src/app/__init__.py",
            "from .make import make\nfrom .star import *\nfrom . import star",
        ),
        ("src/app/make.py", "def make(): pass"),
        ("src/app/star.py", "from app import *\nLIMIT = 1"),
        (
            "src/app/loose/deep.py",
            "from ..make import make as m\nX = 1",
        ),
        (
            "tools/run.py",
            "import app.loose.deep, helper\nfrom app import (make,  # why\n LIMIT as L, absent)",
        ),
        ("tools/helper.py", "X = 1"),
    ]);
    assert_eq!(
        tree.meaning("tools/run.py", "make"),
        "src/app/make.py:1 make"
    );
    assert_eq!(tree.meaning("tools/run.py", "L"), "src/app/star.py:2 LIMIT");
    assert_eq!(
        tree.meaning("tools/run.py", "app.star.LIMIT"),
        "src/app/star.py:2 LIMIT"
    );
    assert_eq!(
        tree.meaning("tools/run.py", "app.loose.deep.X"),
        "src/app/loose/deep.py:2 X"
    );
    assert_eq!(
        tree.meaning("tools/run.py", "helper.X"),
        "tools/helper.py:1 X"
    );
    assert_eq!(
        tree.meaning("src/app/loose/deep.py", "m"),
        "src/app/make.py:1 make"
    );
    assert_eq!(
        tree.meaning("tools/run.py", "absent"),
        r#"External(".absent")"#
    );
    assert_eq!(tree.meaning("tools/run.py", "len"), r#"External("len")"#);
    let inside_function = tree.resolve("tools/run.py", PathRoot::Import(0), "app.make.make");
    assert_eq!(
        inside_function,
        Symbol::Def(tree.def("tools/run.py", "make"))
    );
}

#[test]
fn a_library_is_not_a_sibling() {
    let tree = Tree::new(&[
        ("app/__init__.py", ""),
        ("app/openai.py", "class OpenAI: pass"),
        (
            "app/use.py",
            "import openai, tenacity, nowhere.sub\nfrom urllib3.util.retry import Retry\nfrom tests.fake import X",
        ),
        ("script/openai.py", "class OpenAI: pass"),
        ("script/use.py", "import openai"),
        ("tests/fake.py", "X = 1"),
    ]);
    assert_eq!(tree.meaning("app/use.py", "openai.OpenAI"), "model OpenAI");
    assert_eq!(
        tree.meaning("script/use.py", "openai.OpenAI"),
        "script/openai.py:1 OpenAI"
    );
    assert_eq!(tree.meaning("app/use.py", "Retry"), "model Retry");
    assert_eq!(
        tree.meaning("app/use.py", "tenacity.retry.retry_if_exception"),
        "model retry_if_exception"
    );
    assert_eq!(
        tree.meaning("app/use.py", "openai.no.Such"),
        r#"External("openai.no.Such")"#
    );
    assert_eq!(
        tree.meaning("app/use.py", "nowhere.sub.f"),
        r#"External("nowhere.sub.f")"#
    );
    assert_eq!(
        tree.meaning("app/use.py", "X"),
        r#"External("tests.fake.X")"#
    );
}

#[test]
fn the_last_real_definition_wins() {
    let text = "try:\n  import lib\nexcept ImportError:\n  lib = None\ndef f(): pass\ndef f(): pass\n@overload\ndef f(): ...\n\
                class C:\n  @property\n  def p(self): pass\n  @p.setter\n  def p(self, v): pass\ndef g(): pass\ng = wrap(g)";
    let tree = Tree::new(&[("m.py", text)]);
    assert_eq!(tree.meaning("m.py", "lib"), r#"External("lib")"#);
    assert_eq!(tree.meaning("m.py", "f"), "m.py:6 f");
    let members = tree.program.members(tree.def("m.py", "C"));
    assert_eq!(
        members
            .iter()
            .map(|&def| tree.describe(def))
            .collect::<Vec<_>>(),
        ["m.py:10 p"]
    );
    let wrapped = tree.def("m.py", "g");
    let (earlier, _) = tree.program.resolve(
        wrapped,
        &Path {
            root: PathRoot::Scope,
            segments: vec!["g".into()],
        },
    );
    assert_eq!(
        earlier,
        Symbol::Def(DefId {
            index: wrapped.index - 1,
            ..wrapped
        })
    );
}

#[test]
fn searches_find_subclasses_writers_settings_and_imports() {
    let tree = Tree::new(&[
        (
            "base.py",
            "class Base: pass\nclient = None\ndef connect():\n  global a, client\n  from google import genai",
        ),
        (
            "one.py",
            "import base\nclass One(\n  Mixin,\n  base.Base,\n): pass\nif x:\n  base.client = 5",
        ),
        (
            "two.py",
            "from base import Base as B\nclass Two(B): pass\nclass Base: pass\nclass Other(Base): pass",
        ),
    ]);
    let describe = |defs: Vec<DefId>| {
        defs.into_iter()
            .map(|def| tree.describe(def))
            .collect::<Vec<_>>()
    };
    let (program, client) = (&tree.program, tree.def("base.py", "client"));
    assert_eq!(
        describe(program.subtypes(tree.def("base.py", "Base"))),
        ["one.py:2 One", "two.py:2 Two"]
    );
    assert_eq!(describe(program.assigned_by(client)), ["base.py:3 connect"]);
    assert_eq!(
        tree.describe(program.library_setting(client).unwrap()),
        "one.py:7 base.client"
    );
    assert_eq!(
        program.imported_modules(tree.file("base.py")),
        ["google", "google.genai"]
    );
    assert!(program.imported_modules(tree.file("one.py")).is_empty());
}

#[test]
fn every_model_lowers_and_builtins_are_in_scope() {
    let tree = Tree::new(&[("m.py", "")]);
    assert_eq!(tree.meaning("m.py", "ValueError"), "model ValueError");
    let program = &tree.program;
    for module in program.tables.libraries.modules(Language::Python) {
        let file = program.model_of(tree.file("m.py"), module).unwrap();
        for index in 0..program.outline(file).defs.len() as u32 {
            let lowered = program.lowered(DefId { file, index });
            assert!(
                !matches!(lowered, Lowered::Broken(_)),
                "{module}: {lowered:?}"
            );
        }
    }
}

#[test]
fn a_package_in_a_namespace_does_not_hide_the_library_of_its_name() {
    let tree = Tree::new(&[
        (
            "suite/openai/__init__.py",
            "from suite.openai.chat import OpenAI",
        ),
        ("suite/openai/chat.py", "import openai\nclass OpenAI: pass"),
    ]);
    assert_eq!(
        tree.meaning("suite/openai/chat.py", "openai.OpenAI"),
        "model OpenAI"
    );
}
