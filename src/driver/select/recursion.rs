//! Which functions may call themselves after a failure.

use memchr::memmem::Finder;
use rustc_hash::FxHashSet;

use super::handling::{handlers, sees_failure};
use super::loops::{FOR, may_retry};
use crate::driver::select::skim::{
    Keyword, indentation, indented_block, keywords, statement, up_to_code,
};
use crate::frontend::Program;
use crate::frontend::outline::{DefId, DefKind};
use crate::frontend::words::{identifiers, occurrences};
use crate::project::Language;
use crate::retry::vocabulary::vocabulary;
use memchr::memmem;

static DEF: Keyword = Keyword::new(|| Finder::new("def"));
static FN: Keyword = Keyword::new(|| Finder::new("fn"));
static STATUS_CODE: Keyword = Keyword::new(|| Finder::new("status_code"));
static RETURN: Keyword = Keyword::new(|| Finder::new("return "));

/// A function as it is written.
pub struct Function<'a> {
    pub start: usize,
    language: Language,
    name: &'a str,
    /// All that follows the name.
    body: &'a str,
}

/// `code` is the definition without its prose. After a loop, any call that is handed on may be the last try.
pub fn may_recurse(program: &Program, def: DefId, code: &str, has_loop: bool) -> bool {
    recursions(code, program.language(def.file)).any(|function| {
        has_loop
            || function.calls_itself()
            || (function.hand_overs()).any(|call| function.may_return(program, def, call))
    })
}

/// A Python function that calls itself again has to see a failure, pause or count its tries.
pub fn may_have_recursion(file: &str, may_mention: &dyn Fn(&str) -> bool) -> bool {
    let has_part = |part: &&str| memmem::find(file.as_bytes(), part.as_bytes()).is_some();
    ["except", "suppress", "ok", "is_success"]
        .into_iter()
        .any(may_mention)
        || [
            "status", "sleep", "etry", "tries", "ttempt", "RETR", "backoff",
        ]
        .iter()
        .any(has_part)
}

/// The functions that call themselves after a failure, or hand one on to another function.
pub fn recursions(source: &str, language: Language) -> impl Iterator<Item = Function<'_>> {
    let is_rust = language == Language::Rust;
    let keyword = if is_rust { &FN } else { &DEF };
    let starts: Vec<_> = keywords(source, keyword)
        .filter_map(|at| Some((at, if is_rust { 0 } else { indentation(source, at)? })))
        .collect();
    (0..starts.len()).filter_map(move |index| {
        let (start, indent) = starts[index];
        let rest = source[start + keyword.needle().len()..].trim_start();
        let is_after_name = |c: char| !c.is_alphanumeric() && c != '_';
        let (name, body) = rest.split_at(rest.find(is_after_name).filter(|&end| end > 0)?);
        let with = |body| Function {
            start,
            language,
            name,
            body,
        };
        if is_rust {
            return Some(with(body)).filter(Function::calls_itself);
        }
        let may_matter = |it: &Function| it.calls_itself() || it.hand_overs().next().is_some();
        // The next function is much quicker to find than the last line, and rules out most.
        let later = starts[index + 1..].iter().filter(|next| next.1 <= indent);
        let offset = source.len() - body.len();
        let rough = with(up_to_code(
            body,
            later.filter_map(|next| next.0.checked_sub(offset)),
        ));
        let rough = Some(rough).filter(may_matter)?;
        Some(with(indented_block(rough.body, indent))).filter(may_matter)
    })
}

impl<'a> Function<'a> {
    fn calls_itself(&self) -> bool {
        if !self.body.contains(self.name) {
            return false;
        }
        let is_call = |at: &usize| self.body[at + self.name.len()..].starts_with('(');
        let calls: Vec<_> = self.uses_in(self.body).filter(is_call).collect();
        if calls.is_empty() {
            return false;
        }
        // A call for each of some items walks a tree.
        let walks: Vec<_> = keywords(self.body, &FOR)
            .filter_map(|at| {
                let (header, whole) = statement(self.body, at, self.language)?;
                let is_open =
                    self.language == Language::Rust && at + whole.len() == self.body.len();
                (!is_open && !may_retry(header, whole)).then(|| at..at + whole.len())
            })
            .collect();
        let last_call = calls
            .into_iter()
            .rfind(|at| !walks.iter().any(|walk| walk.contains(at)));
        last_call.map(|at| &self.body[..at]).is_some_and(|before| {
            sees_failure(before) || before.contains("sleep") || vocabulary().retry.is_in(before)
        })
    }

    /// Where its name may mean this function.
    fn uses_in(&self, code: &'a str) -> impl Iterator<Item = usize> {
        let is_method =
            (self.body.trim_start_matches(['(', ' ', '\n', '\r', '&'])).starts_with("self");
        occurrences(code, self.name).filter(move |&at| {
            let before = code[..at].trim_end();
            match before.strip_suffix('.') {
                Some(owner) => ["self", "cls"]
                    .iter()
                    .any(|own| owner.trim_end().ends_with(own)),
                None => before.ends_with("Self::") || (!before.ends_with("::") && !is_method),
            }
        })
    }

    /// The callee and the arguments of each call that is returned to deal with a failure.
    fn hand_overs(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let body = self.body;
        let start = (handlers(body).next()).or_else(|| STATUS_CODE.find(body.as_bytes()));
        let handling = &body[start.unwrap_or(body.len())..];
        let calls = RETURN.find_iter(handling.as_bytes()).filter_map(|at| {
            let rest = &handling[at + RETURN.needle().len()..];
            let rest = rest.trim_start_matches("await ");
            let line = rest.lines().next().unwrap_or_default();
            // The arguments may go on over further lines.
            let is_open = line.matches('(').count() > line.matches(')').count();
            match is_open.then(|| rest[line.len()..].find(')')).flatten() {
                Some(end) => rest[..line.len() + end].split_once('('),
                None => line.split_once('('),
            }
        });
        let pauses = handling.contains("sleep(");
        calls.filter(move |(callee, args)| {
            !callee.contains(' ')
                && !callee.starts_with(char::is_uppercase)
                && (pauses || callee.contains("retry") || vocabulary().retry.is_in(args))
        })
    }

    /// Whether such a call has a way back: it is given one, or functions of the same file lead here.
    fn may_return(&self, program: &Program, def: DefId, (callee, args): (&str, &str)) -> bool {
        let is_given_self = occurrences(args, "self").any(|at| !args[at..].starts_with("self."));
        if is_given_self || self.uses_in(self.body).next().is_some() {
            return true;
        }
        let (receiver, callee) = callee.rsplit_once('.').unwrap_or(("", callee));
        let defs = program.outline(def.file).defs.iter().zip(0..);
        let mut functions: Vec<_> = defs
            .filter(|(other, index)| other.kind == DefKind::Function && *index != def.index)
            .map(|(other, index)| (&*other.name, program.span(DefId { index, ..def })))
            .collect();
        // A base class or a collaborator in another file may know of this object.
        if receiver.starts_with("self") && functions.iter().all(|(name, _)| *name != callee) {
            return true;
        }
        let is_call = |source: &str, at: usize| {
            !source[..at].ends_with("def ")
                && !source[at + self.name.len()..].starts_with(['=', ':', '.'])
        };
        let mut names = FxHashSet::from_iter([callee]);
        while let Some(next) = functions.iter().position(|(name, _)| names.contains(name)) {
            let source = program.source(functions.swap_remove(next).1);
            if occurrences(source, self.name).any(|at| is_call(source, at)) {
                return true;
            }
            names.extend(identifiers(source));
        }
        false
    }
}
