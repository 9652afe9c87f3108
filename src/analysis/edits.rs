//! What an edit outdates.
//!
//! Results that ran the edited code are forgotten at once. The others that read its file are kept, but as
//! provisional: an edit can also change what a name resolves to, or what a call may do. [`Redo::Everything`]
//! redoes those, so in the end the results are those of a fresh run.
//!
//! [`Redo::Everything`]: super::Redo::Everything

use std::cell::LazyCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analysis, Change, guarded};
use crate::driver::Examined;
use crate::frontend::outline::{DefId, DefKind, Outline};
use crate::frontend::prose::line_comments;
use crate::frontend::reads::Reads;
use crate::frontend::words::{occurrences, probes};
use crate::project::{FileId, Language};
use crate::text::line_end;

impl Analysis {
    /// Replaces a file's text, and forgets the results that depended on what changed.
    pub(crate) fn set_text(&mut self, file: FileId, text: String) {
        let old_outline = self.program.take_outline(file);
        let old_text = self.program.project_mut().set_text(file, text);
        let new_text = self.program.text(file);
        let change = Change::between(&old_text, new_text);
        let new_outline = guarded(|| self.program.outline(file));
        let outlines = old_outline.as_ref().zip(new_outline);
        let edited =
            outlines.and_then(|(old, new)| change.function((&old_text, old), (new_text, new)));
        let language = self.program.language(file);
        let is_remark = outlines.is_some_and(|(old, new)| {
            old.defs.len() == new.defs.len() && change.is_remark(&old_text, old, new_text, language)
        });
        // A name that led nowhere before was not read, so only its spelling tells who wanted it.
        let new_names = match (&edited, outlines) {
            (None, Some((old, new))) => added_names(old, new),
            _ => Vec::new(),
        };
        let mut spells_new_name = FxHashMap::default();
        let mut wants_new_name = |def: &DefId| {
            *spells_new_name.entry(*def).or_insert_with(|| {
                let source = self.program.source(self.program.span(*def));
                new_names
                    .iter()
                    .any(|name| occurrences(source, name).next().is_some())
            })
        };
        // The code that a search for a name could find something new in, or miss something in.
        let affected = match &edited {
            Some(it) => [&old_text[it.old.clone()], &new_text[it.new.clone()]],
            None => [&*old_text, new_text],
        };
        let is_edited = |def: &DefId| {
            def.file == file && edited.as_ref().is_none_or(|it| it.index == def.index)
        };
        let path = &self.program.project.file(file).path;
        let mut is_outdated = |examined: &Examined| {
            let is_mentioned = |name: &String| {
                affected
                    .iter()
                    .any(|text| occurrences(text, name).next().is_some())
            };
            let has_problem = (examined.problems.iter()).any(|it| it.is_fatal || it.path == *path);
            has_problem
                || !is_remark
                    && (examined.read.iter().any(is_edited)
                        || !new_names.is_empty() && examined.read.iter().any(&mut wants_new_name)
                        || examined.searched.iter().any(is_mentioned))
        };
        let is_reported: Vec<_> = self
            .policies()
            .map(|(id, _)| self.is_reported(id))
            .collect();
        let words = LazyCell::new(|| probes(new_text, language));
        let may_see_edit = |reads: &Reads| !is_remark && reads.may_see_edit(file, &words);
        for state in &mut self.files {
            state.search.take_if(|reads| may_see_edit(reads));
        }
        for definition in self.files.iter_mut().flat_map(|it| &mut it.definitions) {
            definition.is_provisional |= may_see_edit(&definition.reads);
            let Some(examined) = &mut definition.examined else {
                continue;
            };
            definition.is_urgent = false;
            examined.facts.each_span(&mut |span| {
                change.shift(file, span);
                definition.is_urgent |= is_reported.get(span.file.0 as usize) == Some(&true);
            });
            examined
                .gaps
                .iter_mut()
                .for_each(|gap| change.shift(file, &mut gap.site));
            if !is_remark && is_edited(&definition.id) || is_outdated(examined) {
                definition.examined = None;
            }
        }
        let state = &mut self.files[file.0 as usize];
        state.cues = None;
        if is_remark {
            return;
        }
        state.search = None;
        self.has_stale_indexes = edited.is_some();
        if edited.is_none() {
            state.definitions.clear();
            self.program.forget_indexes();
        }
    }
}

/// The one function that an edit stayed within.
struct Edited {
    index: u32,
    old: Range<usize>,
    new: Range<usize>,
}

impl Change {
    /// Whether it only adds, removes or rewrites line comments and blank lines, which sway no result.
    fn is_remark(&self, old: &str, outline: &Outline, new: &str, language: Language) -> bool {
        // No comment or string is open where a definition starts.
        let started = outline.defs.partition_point(|def| def.start <= self.start);
        let from = outline.defs[..started]
            .last()
            .map_or(0, |def| def.start as usize);
        let code = |text: &str, end: usize| {
            let mut code = text[from..text.ceil_char_boundary(end)].to_owned();
            for comment in line_comments(&code, language).into_iter().rev() {
                code.replace_range(comment, "");
            }
            let lines = code.lines().map(str::trim_end).filter(|it| !it.is_empty());
            Vec::from_iter(lines.map(str::to_owned))
        };
        let [start, old_end, new_end] =
            [self.start, self.old_end, self.new_end].map(|it| it as usize);
        let before = code(old, start);
        before == code(old, old_end)
            && before == code(new, new_end)
            && code(old, line_end(old, old.ceil_char_boundary(old_end)))
                == code(new, line_end(new, new.ceil_char_boundary(new_end)))
    }

    /// `None` unless every other definition is as it was, and so keeps its [`DefId`].
    fn function(
        &self,
        (old_text, old): (&str, &Outline),
        (new_text, new): (&str, &Outline),
    ) -> Option<Edited> {
        let index = old
            .defs
            .partition_point(|def| def.start <= self.start)
            .checked_sub(1)?;
        let (before, after) = (&old.defs[index], new.defs.get(index)?);
        // Typing at the end of a Python function moves that end.
        let ends_within = |text: &str, function_end: u32, change_end: u32| {
            let beyond = text
                .as_bytes()
                .get(function_end as usize..change_end as usize);
            beyond.is_none_or(|beyond| beyond.trim_ascii().is_empty())
        };
        let is_inside = before.start == after.start
            && ends_within(old_text, before.end, self.old_end)
            && ends_within(new_text, after.end, self.new_end);
        let is_alike = old.defs.len() == new.defs.len()
            && old.defs.iter().zip(&new.defs).all(|(a, b)| {
                (&a.name, a.kind, a.parent, a.is_test) == (&b.name, b.kind, b.parent, b.is_test)
                    && (a.start == b.start && a.start <= self.start
                        || self.moved(a.start) == b.start)
            });
        (before.kind == DefKind::Function && is_inside && is_alike).then_some(Edited {
            index: index as u32,
            old: before.start as usize..before.end as usize,
            new: after.start as usize..after.end as usize,
        })
    }
}

fn added_names<'a>(old: &Outline, new: &'a Outline) -> Vec<&'a str> {
    let known: FxHashSet<&str> = old.defs.iter().map(|def| def.name.as_str()).collect();
    let names = new.defs.iter().map(|def| def.name.as_str());
    names
        .filter(|name| !name.is_empty() && !known.contains(name))
        .collect()
}
