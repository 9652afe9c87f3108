//! A finding, with the facts that a fix for it starts from.

use rustc_hash::FxHashMap;

use super::code::Code;
use super::syntax::{Kind, Node};
use crate::analysis::Analysis;
use crate::finding::Finding;
use crate::frontend::Program;
use crate::layer::subject::{Subject, subjects};
use crate::layer::{Behaviour, Count, Deadline, Form, Layer, LibraryUse};
use crate::project::{FileId, Language, Package, Span};
use crate::tables::libraries::Library;
use crate::tables::libraries::fixes::LanguageFixes;

/// What all the findings of one analysis share.
pub(super) struct Context<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) code: Code<'a>,
    /// By the layer's site, and by the place where it is applied.
    subjects: FxHashMap<Span, Vec<Subject<'a>>>,
    /// By a layer's site, what the layers that retry it do.
    above: FxHashMap<Span, Vec<&'a Behaviour>>,
}

pub(super) struct Case<'a> {
    pub(super) program: &'a Program,
    pub(super) code: &'a Code<'a>,
    pub(super) finding: &'a Finding,
    pub(super) layer: &'a Layer,
    /// The uses that the finding is about.
    pub(super) subjects: Vec<Subject<'a>>,
    /// What the layers that retry this one do.
    pub(super) above: &'a [&'a Behaviour],
}

impl<'a> Context<'a> {
    pub(super) fn new(analysis: &'a Analysis) -> Self {
        let mut context = Self {
            analysis,
            code: Code::new(&analysis.program),
            subjects: FxHashMap::default(),
            above: FxHashMap::default(),
        };
        for subject in subjects(&analysis.facts()) {
            let site = subject.layer.origin.site;
            let applied_at = subject.usage.applied_at.filter(|at| *at != site);
            for place in applied_at.into_iter().chain([site]) {
                context.subjects.entry(place).or_default().push(subject);
            }
            for behaviour in subject.retried() {
                for inner in &behaviour.inner {
                    let above = context.above.entry(inner.origin.site).or_default();
                    above.push(behaviour);
                }
            }
        }
        context
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(context: &'a Context<'a>, finding: &'a Finding) -> Option<Self> {
        let mut subjects = context.subjects.get(&finding.span)?.clone();
        subjects.sort_by_key(|subject| subject.layer.origin.site != finding.span);
        let layer = subjects.first()?.layer;
        subjects.retain(|subject| subject.layer.origin.site == layer.origin.site);
        Some(Self {
            program: context.code.program,
            code: &context.code,
            finding,
            layer,
            subjects,
            above: context.above.get(&layer.origin.site).map_or(&[], |it| it),
        })
    }

    pub(super) fn is_python(&self) -> bool {
        self.layer.language == Language::Python
    }

    pub(super) fn package(&self, file: FileId) -> &'a Package {
        &self.program.project.packages[self.program.package(file).0 as usize]
    }

    /// What happens on every failure, in every use.
    pub(super) fn behaviours(&self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        self.subjects.iter().flat_map(|it| &it.usage.behaviours)
    }

    pub(super) fn retried(&self) -> impl Iterator<Item = &'a Behaviour> + Clone {
        self.behaviours().filter(|it| it.is_retried())
    }

    /// Whether the length of a pause can change the number of tries, here or in a layer above.
    pub(super) fn is_under_deadline(&self) -> bool {
        let mut all = self.retried().chain(self.above.iter().copied());
        all.any(|it| it.deadline != Deadline::None || matches!(it.requests, Count::About(_)))
    }

    /// Whether the project seeds the shared generator, so that each draw moves those after it.
    pub(super) fn is_seeded(&self) -> bool {
        self.language_fixes().seeding.iter().any(|path| {
            let (call, name) = (format!("{path}("), path.rsplit(['.', ':']).next());
            let places = (self.program).mentions(self.layer.language, name.unwrap_or(path));
            places.iter().any(|&(file, at)| {
                let end = at as usize + name.map_or(0, str::len) + 1;
                (self.program.text(file).get(..end)).is_some_and(|it| it.ends_with(&call))
            })
        })
    }

    pub(super) fn table(&self, library: &LibraryUse) -> Option<&'a Library> {
        let libraries = &self.program.tables.libraries;
        libraries.by_name(self.layer.language, &library.name)
    }

    /// The library that the layer is built with.
    pub(super) fn layer_table(&self) -> Option<&'a Library> {
        self.table(self.layer.origin.library()?)
    }

    pub(super) fn language_fixes(&self) -> &'static LanguageFixes {
        LanguageFixes::of(self.layer.language)
    }

    /// The call at a place.
    pub(super) fn call(&self, site: Span) -> Option<Node<'a>> {
        self.code.node(site)?.call()
    }

    /// The loop, or the function that calls itself. `None` for a library's layer.
    pub(super) fn body(&self) -> Option<Node<'a>> {
        let mut around = self.code.node(self.layer.origin.site)?.ancestors();
        match self.layer.origin.form {
            Form::Loop => around.find(|it| it.is_loop()),
            Form::Recursion => around.find(|it| it.is(Kind::Function)),
            Form::Library(_) => None,
        }
    }
}

/// Each item once, in the order of first appearance.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for item in items {
        if !found.contains(&item) {
            found.push(item);
        }
    }
    found
}

/// The one distinct item, if there is just one.
pub(super) fn only<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}
