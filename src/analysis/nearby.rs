//! Which candidates elsewhere in a project can bear on a few of its files.
//!
//! A finding lies in code that its candidate runs, or in code that uses the candidate. Both are
//! found here by names alone, which costs far less than simulating.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::frontend::Program;
use crate::frontend::outline::{DefId, DefKind};
use crate::project::{FileId, Language};

/// How many calls may lead from a candidate down to the files.
const MOST_CALLS_DOWN: u32 = 6;
/// How many calls may lead from the files down to a candidate.
const MOST_CALLS_UP: u32 = 3;
/// Past this many definitions, following names costs as much as it saves.
const MOST_DEFINITIONS: usize = 1500;
/// The simulation runs no more users of a layer than this.
const MOST_USERS: usize = 24;
/// A method name in more files than this is probably someone else's too.
const MOST_FILES_OF_RARE_NAME: usize = 12;

/// The code that leads to some files.
pub(super) struct Nearby<'p> {
    program: &'p Program,
    /// The files' definitions and their users, each with its number of calls from the files.
    distances: FxHashMap<DefId, u32>,
    /// The names of the files' functions.
    names: FxHashSet<&'p str>,
    /// Every word of the files' definitions.
    words: FxHashSet<&'p str>,
}

impl<'p> Nearby<'p> {
    /// `None` if so much leads to the files that everything may as well be examined.
    pub(super) fn new(program: &'p Program, files: &[FileId]) -> Option<Self> {
        let mut nearby = Self {
            program,
            distances: FxHashMap::default(),
            names: FxHashSet::default(),
            words: FxHashSet::default(),
        };
        let own = files.iter().flat_map(|&file| {
            let count = program.outline(file).defs.len() as u32;
            (0..count).map(move |index| DefId { file, index })
        });
        let mut level: Vec<_> = own.take(MOST_DEFINITIONS + 1).collect();
        for distance in 0..MOST_CALLS_DOWN {
            let mut next = Vec::new();
            for def in level {
                if nearby.distances.len() >= MOST_DEFINITIONS {
                    return None;
                }
                if nearby.add(def, distance) && distance + 1 < MOST_CALLS_DOWN {
                    next.extend(users(program, def));
                }
            }
            level = next;
        }
        Some(nearby)
    }

    /// Says whether the definition is new.
    fn add(&mut self, def: DefId, distance: u32) -> bool {
        if self.distances.contains_key(&def) {
            return false;
        }
        self.distances.insert(def, distance);
        if distance == 0 {
            self.words.extend(words(self.program, def));
            if self.program.def(def).kind == DefKind::Function {
                self.names.insert(name_in_use(self.program, def));
            }
        }
        true
    }

    pub(super) fn holds(&self, candidate: DefId) -> bool {
        let program = self.program;
        if self.distances.contains_key(&candidate)
            || words(program, candidate).any(|word| self.names.contains(word))
        {
            return true;
        }
        let (mut seen, mut level) = (FxHashSet::default(), vec![candidate]);
        for calls in 1..=MOST_CALLS_UP {
            // A user of both may hand the files' code to the candidate.
            let is_reached = |def: &DefId| {
                self.words.contains(name_in_use(program, *def))
                    || (self.distances.get(def)).is_some_and(|it| it + calls <= MOST_CALLS_UP)
            };
            if level.iter().any(is_reached) {
                return true;
            }
            if calls < MOST_CALLS_UP {
                let users = level.iter().flat_map(|def| users(program, *def));
                level = users
                    .filter(|user| seen.insert(*user))
                    .take(MOST_USERS)
                    .collect();
            }
        }
        false
    }
}

/// The definitions that probably use this one.
fn users(program: &Program, def: DefId) -> Vec<DefId> {
    let (name, language) = (name_in_use(program, def), program.language(def.file));
    if name.is_empty() {
        return Vec::new();
    }
    let owner = program.owner(def);
    let owner_name = owner.map(|owner| &*program.def(owner).name);
    let mut places = program.mentions(language, name);
    let files = places.chunk_by(|a, b| a.0 == b.0).count();
    places.retain(|&(file, at)| {
        let before = &program.text(file)[..at as usize];
        let is_plausible = match owner_name.filter(|owner| *owner != name) {
            Some(owner) => {
                before.ends_with(['.', ':'])
                    && (files <= MOST_FILES_OF_RARE_NAME || program.may_mention(file, owner))
            }
            None => files <= MOST_FILES_OF_RARE_NAME || may_see(program, file, def),
        };
        (is_plausible || file == def.file) && !before.ends_with("def ") && !before.ends_with("fn ")
    });
    let places = places.into_iter();
    let mut users: Vec<_> = places
        .filter_map(|(file, at)| program.def_at(file, at))
        .collect();
    users.dedup();
    // What a constructor stores, the other methods use.
    if matches!(&*program.def(def).name, "__init__" | "new") {
        users.extend(owner.into_iter().flat_map(|owner| program.members(owner)));
    }
    users
}

/// Whether a common name in `file` can mean this top-level definition.
fn may_see(program: &Program, file: FileId, def: DefId) -> bool {
    let is_variable = program.def(def).kind == DefKind::Variable;
    let stem = program.project.file(def.file).path.file_stem();
    !is_variable || program.may_mention(file, stem.and_then(|it| it.to_str()).unwrap_or_default())
}

/// The name by which other code comes to run a definition.
fn name_in_use(program: &Program, def: DefId) -> &str {
    let name = &*program.def(def).name;
    let is_implicit = match program.language(def.file) {
        Language::Python => name.starts_with("__") && name.ends_with("__"),
        Language::Rust => matches!(name, "new" | "default" | "from" | "fmt" | "drop"),
    };
    match program.owner(def) {
        Some(owner) if is_implicit => &program.def(owner).name,
        // A statement such as `session.mount(..)` sets up the variable that it starts with.
        _ if name.is_empty() && program.def(def).kind == DefKind::Script => {
            words(program, def).next().unwrap_or_default()
        }
        _ => name,
    }
}

fn words(program: &Program, def: DefId) -> impl Iterator<Item = &str> {
    let source = program.source(program.span(def));
    (source.split(|it: char| !it.is_alphanumeric() && it != '_')).filter(|word| !word.is_empty())
}
