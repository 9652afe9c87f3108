//! The thread that owns the documents and projects: it takes events, analyses, and publishes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tower_lsp_server::ls_types::{
    DidChangeTextDocumentParams, PublishDiagnosticsParams, TextDocumentItem, Uri,
};

use super::backend::Notice;
use super::open_project::{OpenProject, anchors};
use super::text::{self, Lines};
use super::view::{Abilities, Document, Documents, View, path_of};
use super::{diagnostics, explain};
use crate::analysis::{Progress, Redo, guarded, on_workers};
use crate::project::Language;

/// Projects with no open document are kept, since closing one file often comes just before opening another.
const MAX_IDLE_PROJECTS: usize = 2;
/// After this long with no event, provisional and missing results are worked out, project-wide.
const PAUSE: Duration = Duration::from_millis(400);

pub(super) enum Event {
    Started(Abilities),
    Folders {
        added: Vec<PathBuf>,
        removed: Vec<PathBuf>,
    },
    Opened(TextDocumentItem),
    Changed(DidChangeTextDocumentParams),
    Saved(Uri),
    Closed(Uri),
    /// The client says that something on disk changed.
    DiskTouched,
    DiskChanged {
        anchors: Vec<PathBuf>,
        paths: Vec<PathBuf>,
    },
    Query(Query),
}

/// A request about one document. It is dropped if the document changes before it is answered.
pub(super) struct Query {
    pub(super) path: PathBuf,
    pub(super) needs_fixed_text: bool,
    pub(super) answer: Answer,
}

type Answer = Box<dyn FnOnce(Option<&View>) + Send>;

#[derive(Clone)]
pub(super) struct Inbox {
    events: Sender<Event>,
    /// How many events are queued. Work stops for them, and goes on from there unless they outdate it.
    waiting: Arc<AtomicUsize>,
    /// How many of them are edits, which also end the simulations that are under way.
    edits: Arc<AtomicUsize>,
}

impl Inbox {
    pub(super) fn send(&self, event: Event) {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        self.edits
            .fetch_add(event.is_edit().into(), Ordering::Relaxed);
        let _ = self.events.send(event);
    }

    pub(super) fn has_events(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    pub(super) fn progress(&self) -> Progress {
        Progress {
            interrupt: Arc::clone(&self.edits),
            ..Progress::default()
        }
    }
}

impl Event {
    fn is_edit(&self) -> bool {
        matches!(self, Self::Changed(_))
    }
}

pub(super) fn start(notices: UnboundedSender<Notice>) -> Inbox {
    let (events, queue) = mpsc::channel();
    let inbox = Inbox {
        events,
        waiting: Arc::default(),
        edits: Arc::default(),
    };
    let mut session = Session {
        inbox: inbox.clone(),
        notices,
        abilities: Abilities::default(),
        folders: Vec::new(),
        documents: Documents::new(),
        projects: BTreeMap::new(),
        queries: Vec::new(),
    };
    std::thread::spawn(move || {
        loop {
            let pause = if session.is_provisional() {
                PAUSE
            } else {
                Duration::MAX
            };
            let first = queue.recv_timeout(pause).ok();
            let events: Vec<_> = first.into_iter().chain(queue.try_iter()).collect();
            // Even dropping a syntax tree needs the workers' large stack.
            on_workers(|| session.step(events));
        }
    });
    inbox
}

struct Session {
    inbox: Inbox,
    notices: UnboundedSender<Notice>,
    abilities: Abilities,
    folders: Vec<PathBuf>,
    documents: Documents,
    /// By their anchors.
    projects: BTreeMap<Vec<PathBuf>, OpenProject>,
    queries: Vec<Query>,
}

impl Session {
    fn step(&mut self, events: Vec<Event>) {
        let redo = if events.is_empty() {
            Redo::Everything
        } else {
            Redo::Outdated
        };
        self.inbox
            .waiting
            .fetch_sub(events.len(), Ordering::Relaxed);
        let edits = events.iter().filter(|it| it.is_edit()).count();
        self.inbox.edits.fetch_sub(edits, Ordering::Relaxed);
        let mut is_sound = true;
        for event in events {
            is_sound &= guarded(|| self.take(event)).is_some();
        }
        if is_sound && guarded(|| self.catch_up(redo)).is_some() {
            return;
        }
        // The buffers are the truth, and all else can be made again from them.
        self.projects.clear();
        self.queries.clear();
        let message = "retrylint: internal fault, so findings may be out of date (this is a bug in retrylint)";
        self.tell(Notice::Error(message.to_owned()));
    }

    fn is_provisional(&self) -> bool {
        let mut projects = self
            .documents
            .keys()
            .filter_map(|path| self.project_of(path));
        projects.any(|project| project.is_provisional)
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Started(abilities) => self.abilities = abilities,
            Event::Folders { added, removed } => {
                self.folders.retain(|folder| !removed.contains(folder));
                self.folders.extend(added);
                self.find_anchors();
            }
            Event::Opened(item) => self.open(item),
            Event::Changed(params) => self.change(params),
            Event::Saved(uri) => {
                if let Some(document) = path_of(&uri).and_then(|it| self.documents.get_mut(&it)) {
                    document.published = None;
                }
                self.take(Event::DiskTouched);
            }
            Event::Closed(uri) => self.close(&uri),
            Event::DiskTouched => self
                .projects
                .values_mut()
                .for_each(OpenProject::look_at_disk),
            Event::DiskChanged { anchors, paths } => {
                if let Some(project) = self.projects.get_mut(&anchors) {
                    project.changed_on_disk(paths);
                }
                // A new manifest or repository moves a root.
                self.find_anchors();
            }
            Event::Query(query) => self.queries.push(query),
        }
    }

    fn open(&mut self, item: TextDocumentItem) {
        let is_code = |path: &PathBuf| match path.extension() {
            // An editor shows a notebook as cells or as JSON, and positions in the module fit neither.
            Some(extension) => {
                Language::of(path).is_some() && !extension.eq_ignore_ascii_case("ipynb")
            }
            None => item.language_id == "python",
        };
        let Some(path) = path_of(&item.uri).filter(is_code) else {
            return;
        };
        let document = Document {
            uri: item.uri,
            version: item.version,
            text: item.text,
            is_edited: false,
            anchors: anchors(&path, &self.folders),
            published: None,
            hints: Vec::new(),
        };
        if let Some(project) = self.projects.get_mut(&document.anchors) {
            project.admit(&path);
        }
        self.touch(&path);
        self.documents.insert(path, document);
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(path) = path_of(&params.text_document.uri) else {
            return;
        };
        let Some(document) = self.documents.get_mut(&path) else {
            return;
        };
        for change in params.content_changes {
            text::apply(&mut document.text, change, self.abilities.encoding);
        }
        document.is_edited = true;
        document.version = params.text_document.version;
        document.published = None;
        self.touch(&path);
    }

    fn close(&mut self, uri: &Uri) {
        let Some((path, document)) = path_of(uri).and_then(|it| self.documents.remove_entry(&it))
        else {
            return;
        };
        self.touch(&path);
        let cleared = PublishDiagnosticsParams::new(document.uri, Vec::new(), None);
        self.tell(Notice::Diagnostics(cleared));
    }

    fn touch(&mut self, path: &Path) {
        self.queries.retain(|query| query.path != path);
        self.projects
            .values_mut()
            .for_each(|project| project.touch(path));
    }

    fn find_anchors(&mut self) {
        for (path, document) in &mut self.documents {
            let before = std::mem::replace(&mut document.anchors, anchors(path, &self.folders));
            if before != document.anchors
                && let Some(project) = self.projects.get_mut(&document.anchors)
            {
                project.admit(path);
            }
        }
    }

    /// Analyses and publishes, unless another event comes first. What was finished by then is kept.
    fn catch_up(&mut self, redo: Redo) {
        let mut open = BTreeMap::<&Vec<PathBuf>, Vec<&Path>>::new();
        for (path, document) in &self.documents {
            open.entry(&document.anchors).or_default().push(path);
        }
        for (&anchors, paths) in &open {
            let project = (self.projects.entry(anchors.clone()))
                .or_insert_with(|| OpenProject::new(anchors.clone()));
            if let Some(error) = project.synchronise(&self.documents, &self.inbox) {
                let _ = self.notices.send(Notice::Error(error));
            }
            if !project.analyse(paths, redo, &self.inbox) {
                return;
            }
        }
        let idle = self
            .projects
            .iter()
            .filter(|(anchors, _)| !open.contains_key(anchors));
        let mut idle: Vec<_> = idle
            .map(|(anchors, it)| (it.used_at, anchors.clone()))
            .collect();
        idle.sort();
        for (_, anchors) in idle.iter().rev().skip(MAX_IDLE_PROJECTS) {
            self.projects.remove(anchors);
        }
        self.publish();
        for query in std::mem::take(&mut self.queries) {
            let fixed_text = query
                .needs_fixed_text
                .then(|| self.fixed_text(&query.path))
                .flatten();
            let view = self
                .view(&query.path)
                .map(|view| View { fixed_text, ..view });
            (query.answer)(view.as_ref());
        }
    }

    fn publish(&mut self) {
        let mut hints_changed = false;
        for path in self.documents.keys().cloned().collect::<Vec<_>>() {
            let (mut found, mut hints) = (Vec::new(), Vec::new());
            if let Some((analysis, report)) = self.project_of(&path).and_then(OpenProject::results)
            {
                found = diagnostics::of_problems(analysis, report, &path);
            }
            if let Some(view) = self.view(&path) {
                found.extend(view.findings().map(|it| diagnostics::of_finding(&view, it)));
                hints = explain::hint_labels(&view);
            }
            let Some(document) = self.documents.get_mut(&path) else {
                continue;
            };
            // A client asks again by itself for the hints of a document that it edits.
            hints_changed |= document.published.is_some() && document.hints != hints;
            document.hints = hints;
            if document.published.as_ref() != Some(&found) {
                document.published = Some(found.clone());
                let (uri, version) = (document.uri.clone(), Some(document.version));
                self.tell(Notice::Diagnostics(PublishDiagnosticsParams::new(
                    uri, found, version,
                )));
            }
        }
        if hints_changed && self.abilities.refreshes_hints {
            self.tell(Notice::HintsChanged);
        }
    }

    fn fixed_text(&mut self, path: &Path) -> Option<String> {
        let anchors = &self.documents.get(path)?.anchors;
        self.projects.get_mut(anchors)?.fixed_text(path)
    }

    fn project_of(&self, path: &Path) -> Option<&OpenProject> {
        self.projects.get(&self.documents.get(path)?.anchors)
    }

    /// `None` for a document that a full run would not report on.
    fn view(&self, path: &Path) -> Option<View<'_>> {
        let project = self.project_of(path)?;
        let (analysis, report) = project.results()?;
        let file = analysis.project().find(path)?;
        analysis.is_reported(file).then(|| View {
            abilities: self.abilities,
            analysis,
            report,
            documents: &self.documents,
            held: &project.held,
            fixed_text: None,
            file,
            lines: Lines::new(&self.documents[path].text, self.abilities.encoding),
        })
    }

    fn tell(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }
}
