//! Resolving names across files, crates and models.

use std::sync::Arc;

use crate::frontend::Program;
use crate::frontend::ir::{Name, Path, PathRoot};
use crate::frontend::outline::{DefId, Lowered, Symbol};
use crate::frontend::rust::resolve::resolve;
use crate::project::{Language, Project, Scope};
use crate::tables::Tables;

const MANIFEST: (&str, &str) = ("Cargo.toml", "[package]\nname = \"my-app\"\n");

fn program(files: &[(&str, &str)]) -> Program {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let scope = Scope {
        paths: &[folder.path().to_owned()],
        is_excluded: &|_| false,
        force_exclude: false,
        include_tests: false,
        overlay: &[],
    };
    Program::new(
        Project::open(&scope).unwrap().remove(0),
        Arc::new(Tables::built_in()),
    )
}

fn def_named(program: &Program, name: &str) -> DefId {
    let mut defs = program.files(Language::Rust).flat_map(|file| {
        (0..program.outline(file).defs.len() as u32).map(move |index| DefId { file, index })
    });
    defs.find(|&def| program.def(def).name == name).unwrap()
}

/// A project's definition is shown as its text, and a model's by its library and name.
fn show(program: &Program, symbol: &Symbol) -> String {
    match symbol {
        Symbol::Def(def) => match program.model(def.file) {
            Some(model) => format!("{} model {}", model.module, program.def(*def).name),
            None => program.source(program.span(*def)).to_owned(),
        },
        Symbol::Variant(def, name) => format!("variant {}::{name}", program.def(*def).name),
        other => format!("{other:?}"),
    }
}

/// Resolves each path inside the definition named `here`.
#[track_caller]
fn check(program: &Program, cases: &[(&str, &str)]) {
    for (path, expected) in cases {
        let segments: Vec<_> = path.split("::").map(Name::new).collect();
        let length = segments.len();
        let (symbol, used) = program.resolve(
            def_named(program, "here"),
            &Path {
                root: PathRoot::Scope,
                segments,
            },
        );
        assert_eq!(
            show(program, &symbol) + &" +".repeat(length - used),
            *expected,
            "{path}"
        );
    }
}

#[test]
fn modules_and_imports() {
    let program = program(&[
        MANIFEST,
        (
            "src/lib.rs",
            "mod a; #[path = \"odd/place.rs\"] mod b; pub use b::*; pub use a::*; mod wait; pub use wait::wait; fn private() {}",
        ),
        (
            "src/a.rs",
            "mod inner { mod deep; } pub use crate::*; use std::io::Error; pub fn up() {}",
        ),
        (
            "src/a/inner/deep.rs",
            "use crate::{*, a::{self, up as renamed}}; fn here() { use Error::*; }",
        ),
        (
            "src/odd/place.rs",
            "pub enum Error { #[a] Slow(u8, Busy), Busy } #[cfg(target_arch = \"wasm32\")] pub fn twin() {} pub fn twin() { 1 }",
        ),
        ("src/wait/mod.rs", "pub fn wait() {}"),
    ]);
    check(
        &program,
        &[
            ("renamed", "pub fn up() {}"),
            ("a::up", "pub fn up() {}"),
            ("super::super::up", "pub fn up() {}"),
            ("private", "fn private() {}"),
            ("Error::Slow", "variant Error::Slow"),
            ("Busy", "variant Error::Busy"),
            ("twin", "pub fn twin() { 1 }"),
            ("crate::wait", "pub fn wait() {}"),
            ("wait::wait", "pub fn wait() {}"),
            ("missing", "External(\"missing\")"),
        ],
    );
}

#[test]
fn crates_and_models() {
    let program = program(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = [\"part\"]\n[package]\nname = \"my-app\"\n[dependencies]\nweb = { package = \"reqwest\", version = \"0.12\" }\n",
        ),
        ("src/lib.rs", "pub fn own() {}"),
        (
            "src/bin/tool.rs",
            "use tokio::time; use anyhow::anyhow; extern crate part as old; fn here() {}",
        ),
        ("part/Cargo.toml", "[package]\nname = \"part\"\n"),
        ("part/src/lib.rs", "pub fn shared() {}"),
    ]);
    check(
        &program,
        &[
            ("my_app::own", "pub fn own() {}"),
            ("old::shared", "pub fn shared() {}"),
            ("crate::here", "fn here() {}"),
            ("time::sleep", "tokio model sleep"),
            ("web::Client::new", "reqwest model new"),
            ("anyhow::Error::msg", "anyhow model msg"),
            ("core::hint::spin_loop", "External(\"std.hint.spin_loop\")"),
            ("other::Thing::new", "External(\"other.Thing.new\")"),
        ],
    );
    assert_eq!(
        program.named_crates(def_named(&program, "here").file),
        ["anyhow", "tokio"]
    );
}

#[test]
fn members_of_types() {
    let program = program(&[
        MANIFEST,
        ("src/main.rs", "mod more; struct S; type Alias = S; type Map = x::Map; type Ring = Ring; trait T { fn given(&self) {} fn asked(&self); }
            impl fmt::Debug for S { fn fmt(&self) { debug } } impl fmt::Display for S { fn fmt(&self) { display } }
            #[cfg(test)] mod checks;"),
        ("src/more.rs", "use super::*; impl<A: Fn() -> u8> T\nfor S { fn asked(&self) { 1 } fn here() {} } impl From<u8> for S { fn from(n: u8) {} }"),
        ("src/checks.rs", "impl super::S { fn asked(&self) { 2 } fn fake() {} }"),
    ]);
    check(
        &program,
        &[
            ("Self::asked", "fn asked(&self) { 1 }"),
            ("Alias::given", "fn given(&self) {}"),
            ("T::asked", "fn asked(&self);"),
            ("S::fmt", "fn fmt(&self) { display }"),
            ("Alias::fake", "struct S; +"),
            ("Map::new", "External(\"x.Map.new\")"),
            ("Ring::new", "type Ring = Ring; +"),
        ],
    );
    let [here, ty, of_trait, from, fake] =
        ["here", "S", "T", "from", "fake"].map(|name| def_named(&program, name));
    assert_eq!(program.owner(here), Some(ty));
    assert_eq!(program.subtypes(of_trait), [ty]);
    assert_eq!(program.implemented_trait(here), Some(Symbol::Def(of_trait)));
    assert_eq!(program.conversions(ty), [from]);
    assert_eq!(program.methods_named(here.file, "asked").len(), 2);
    assert_eq!(program.methods_named(here.file, "from"), []);
    assert!(program.is_test_module(fake.file) && !program.is_test_module(here.file));
}

#[test]
fn every_model_parses_and_its_imports_resolve() {
    let program = program(&[MANIFEST, ("src/lib.rs", "fn here() {}")]);
    let from = def_named(&program, "here").file;
    for module in program.tables.libraries.modules(Language::Rust) {
        let file = program.model_of(from, module).unwrap();
        let outline = program.outline(file);
        for index in 0..outline.defs.len() as u32 {
            let def = DefId { file, index };
            let lowered = program.lowered(def);
            assert!(
                !matches!(lowered, Lowered::Broken(_)),
                "{module}: {lowered:?} in {}",
                program.source(program.span(def))
            );
        }
        let imports = outline.rust.imports(program.text(file)).iter();
        for name in imports
            .filter(|import| import.parent.is_none())
            .flat_map(|import| &import.name)
        {
            let (symbol, _) = resolve(
                &program,
                DefId { file, index: 0 },
                std::slice::from_ref(name),
            );
            assert_ne!(symbol, Symbol::External(name.clone()), "in {module}");
        }
    }
}
