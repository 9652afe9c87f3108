//! Takes out a Python layer that does nothing but retry.

use crate::finding::Edit;
use crate::fix::draft::{Draft, has_long_string};
use crate::fix::edits::{apply, merge};
use crate::fix::effects::{is_quiet, is_quiet_but_for, targets};
use crate::fix::recipe::keyword;
use crate::fix::syntax::{Kind, Node, Role, has_word};
use crate::text::line_end;

const DOES_MORE: &str = "the layer does more than retry, or its callers set its count";
const OWN_ENDING: &str = "callers would get another error or result than the layer gives them";

pub(super) fn remove_layer(draft: &mut Draft) -> Option<()> {
    let case = draft.case;
    let site = case.code.node(case.finding.span)?;
    let Some(library) = case.layer_table() else {
        let plain = draft.need(PlainLoop::read(case.body()?), DOES_MORE)?;
        draft.require(plain.passes_error_on(), OWN_ENDING)?;
        if case.finding.span == case.layer.origin.site {
            draft.require(!plain.is_configurable(), DOES_MORE)?;
            return plain.unwrap(draft);
        }
        draft.require(plain.is_whole_function(), DOES_MORE)?;
        return remove_decorator(draft, site);
    };
    let (policy, fixes) = (case.code.node(case.layer.origin.site)?, &library.fixes);
    let is_kept =
        |word: &String| has_word(site.file_text(), word) || has_word(policy.root().text(), word);
    draft.require(
        !fixes.kept_by.is_empty() && !fixes.kept_by.iter().any(is_kept),
        DOES_MORE,
    )?;
    let is_on = |name: &String| {
        let value = policy.call().and_then(|call| keyword(call, name));
        value.is_some_and(|it| it.text() == "True")
    };
    draft.require(fixes.passes_error_on_with.iter().all(is_on), OWN_ENDING)?;
    if site.enclosing(Kind::Decorator).is_some() {
        return remove_decorator(draft, site);
    }
    // `for attempt in Retrying(..):` with `with attempt:` as all of its body.
    let repeat = site
        .call()
        .filter(|it| it.role() == Role::Right)?
        .parent()?
        .of_kind(Kind::For)?;
    let attempt = repeat
        .child(Role::Body)?
        .only_child()
        .filter(|it| it.text().starts_with("with "))?;
    let (name, body) = (repeat.child(Role::Left)?.text(), attempt.child(Role::Body)?);
    let is_plain = attempt.text().starts_with(&format!("with {name}:"))
        && body.mentions(name).next().is_none();
    if !is_plain || repeat.child(Role::Otherwise).is_some() || steers(body) {
        return None;
    }
    hoist(
        draft,
        repeat,
        body.children().next()?,
        body.children().last()?,
    )
}

fn remove_decorator(draft: &mut Draft, site: Node) -> Option<()> {
    let decorator = site
        .enclosing(Kind::Decorator)
        .filter(|it| !it.text().contains('#'))?;
    draft.delete_lines(decorator)
}

fn steers(code: Node) -> bool {
    code.has(Kind::Break) || code.has(Kind::Continue)
}

/// A loop that tries some statements, and otherwise only counts, reports, waits and raises.
struct PlainLoop<'a> {
    repeat: Node<'a>,
    tried: Vec<Node<'a>>,
    counters: Vec<&'a str>,
    /// The counters that are set before it, and the `raise` after it.
    trappings: Vec<Node<'a>>,
}

impl<'a> PlainLoop<'a> {
    fn read(repeat: Node<'a>) -> Option<Self> {
        let body = repeat
            .child(Role::Body)
            .filter(|_| !repeat.is(Kind::Function))?;
        let attempt = body.children().find(|it| it.is(Kind::Try))?;
        let mut tried: Vec<_> = attempt.child(Role::Body)?.children().collect();
        match tried.last()?.kind() {
            Kind::Return => {}
            Kind::Break => drop(tried.pop()),
            _ => return None,
        }
        let mut clauses = attempt.children().skip(1);
        let is_plain = clauses
            .all(|it| it.is(Kind::Handler) && it.child(Role::Body).is_some_and(is_idle))
            && body.children().all(|it| it == attempt || is_idle(it))
            && repeat.child(Role::Otherwise).is_none_or(is_idle)
            && !tried.iter().copied().any(steers);
        if !is_plain {
            return None;
        }

        let is_tried = |node: Node| tried.iter().any(|it| it.contains(node));
        let bound = targets(repeat).filter(|it| !is_tried(*it));
        let counters: Vec<_> = bound
            .flat_map(|it| it.all(Kind::Name))
            .map(Node::text)
            .collect();
        let sets_counter = |it: &Node| {
            let target = it
                .bare()
                .of_kind(Kind::Assignment)
                .and_then(|it| it.child(Role::Left));
            target.is_some_and(|name| counters.contains(&name.text())) && !it.has(Kind::Call)
        };
        let mut trappings: Vec<_> = repeat.earlier_siblings().filter(sets_counter).collect();
        if attempt
            .child(Role::Body)?
            .children()
            .last()?
            .is(Kind::Return)
        {
            // What follows runs only after the last failure, and anything but a plain error is a fallback.
            match repeat.next_sibling() {
                Some(next) => {
                    trappings.push(Some(next).filter(|it| it.is(Kind::Raise) && is_idle(*it))?)
                }
                None => _ = repeat.parent()?.parent()?.of_kind(Kind::Function)?,
            }
        }
        let is_left_over = |name: Node| {
            let is_removed = repeat.contains(name) && !is_tried(name)
                || trappings.iter().any(|it| it.contains(name));
            !is_removed && !name.ancestors().any(|it| it.role() == Role::Parameters)
        };
        let function = repeat.scope()?;
        let is_needed = counters
            .iter()
            .any(|name| function.mentions(name).any(is_left_over));
        (!is_needed).then_some(Self {
            repeat,
            tried,
            counters,
            trappings,
        })
    }

    /// Whether every handler ends, after the last try, by raising the error that it caught.
    fn passes_error_on(&self) -> bool {
        let is_last_try = |test: Node| {
            let condition = test.child(Role::Condition);
            let counts = |it: Node| {
                self.counters
                    .iter()
                    .any(|name| it.mentions(name).next().is_some())
            };
            test.is(Kind::If) && condition.is_some_and(counts) && test.has(Kind::Raise)
        };
        let mut afterwards = self
            .trappings
            .iter()
            .copied()
            .chain(self.repeat.child(Role::Otherwise));
        let mut handlers = (self.repeat.all(Kind::Handler))
            .filter(|handler| !self.tried.iter().any(|it| it.contains(*handler)));
        afterwards.any(|it| it.has(Kind::Raise))
            || handlers.all(|it| !it.has(Kind::Break) && it.descendants().any(is_last_try))
    }

    /// Whether a decorator that is made of it would do nothing else.
    fn is_whole_function(&self) -> bool {
        let is_known = |it: Node| {
            it == self.repeat
                || self.trappings.contains(&it)
                || !it.has(Kind::Call) && !it.has(Kind::Return)
        };
        let passes_through = matches!(self.tried[..], [only] if only.all(Kind::Call).count() == 1 && only.all(Kind::Splat).count() == 2);
        passes_through
            && self
                .repeat
                .parent()
                .is_some_and(|block| block.children().all(is_known))
    }

    /// Whether a parameter or an attribute sets the count, which would then go unheeded.
    fn is_configurable(&self) -> bool {
        let Some(parameters) = self
            .repeat
            .scope()
            .and_then(|it| it.child(Role::Parameters))
        else {
            return false;
        };
        let tests = self.repeat.descendants().filter(|it| {
            it.role() == Role::Condition
                || it.role() == Role::Right && it.parent() == Some(self.repeat)
        });
        tests
            .filter(|test| !self.tried.iter().any(|it| it.contains(*test)))
            .chain(
                self.trappings
                    .iter()
                    .copied()
                    .filter(|it| !it.is(Kind::Raise)),
            )
            .any(|test| {
                let mut names = parameters.all(Kind::Name);
                names.any(|name| test.mentions(name.text()).next().is_some())
            })
    }

    fn unwrap(&self, draft: &mut Draft) -> Option<()> {
        for trapping in &self.trappings {
            draft.delete_lines(*trapping)?;
        }
        hoist(
            draft,
            self.repeat,
            *self.tried.first()?,
            *self.tried.last()?,
        )
    }
}

fn is_idle(code: Node) -> bool {
    match code.kind() {
        Kind::Pass | Kind::Continue | Kind::Break => true,
        Kind::Block | Kind::Else => code.children().all(is_idle),
        Kind::If => code.children().all(|it| match it.role() {
            Role::Condition => is_quiet(it),
            _ => is_idle(it),
        }),
        // A caller may be waiting for any other class.
        Kind::Raise => code.children().all(|error| {
            let is_assigned = |it: Node| it.text() == error.text();
            error.is(Kind::Name)
                && (code.enclosing(Kind::Handler).is_some()
                    || targets(code.root()).any(is_assigned))
                && !error.text().starts_with(char::is_uppercase)
        }),
        Kind::Statement => {
            let sleeps =
                |it: Node| it.bare().last_name() == "sleep" && it.bare().arguments().all(is_quiet);
            is_quiet_but_for(code, &sleeps) && targets(code).all(|it| it.is(Kind::Name))
        }
        _ => false,
    }
}

/// Puts a run of statements from inside `outer` in its place, with the edits that they already have.
fn hoist(draft: &mut Draft, outer: Node, first: Node, last: Node) -> Option<()> {
    let (file, text) = (outer.span().file, outer.file_text());
    let header = &text[..first.line_start()];
    let comments = header
        .split_inclusive('\n')
        .rev()
        .take_while(|it| it.trim_start().starts_with('#'));
    let kept =
        first.line_start() - comments.map(str::len).sum::<usize>()..line_end(text, last.end());
    let whole = outer.line_start()..line_end(text, outer.end());
    let has_comment = [whole.start..kept.start, kept.end..whole.end]
        .into_iter()
        .any(|it| text[it].contains('#'));
    if has_comment || !first.starts_line() || has_long_string(first.parent()?) {
        return None;
    }
    let is_inside =
        |edit: &mut Edit| edit.span.file == file && kept.contains(&(edit.span.start as usize));
    let inside = merge(draft.edits.extract_if(.., is_inside).collect())?;
    let moved = |line: &str| match line.strip_prefix(first.indent()) {
        Some(code) => format!("{}{code}", outer.indent()),
        None => line.to_owned(),
    };
    let lines: String = apply(text, kept, &inside)
        .split_inclusive('\n')
        .map(moved)
        .collect();
    draft.splice(file, whole, &lines);
    Some(())
}
