//! Whether a Python layer retries more than its request's failures.
//!
//! The simulation fails only the request, so a layer says nothing of any other error.

use crate::fix::case::{Case, distinct, only};
use crate::fix::effects::is_quiet_but_for;
use crate::fix::syntax::{Kind, Node, Role};
use crate::frontend::Program;
use crate::frontend::outline::{DefId, DefKind};
use crate::frontend::words::occurrences;
use crate::tables::libraries::LibraryKind;

/// How far constants and helpers are followed.
const MAX_DEPTH: usize = 4;
/// Calls that fail only as the simulation makes them fail.
const RESPONSE_CALLS: [&str; 3] = ["raise_for_status", "json", "loads"];

/// What a name in a layer's handlers or settings says about the errors that it takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Takes {
    /// A class that the client raises for a failed request.
    Failures,
    Anything,
    /// Any other class, or the project's own predicate or hook.
    Other,
}

/// True unless the code shows that nothing but a failed request makes the layer go round.
pub(super) fn may_be_retried(case: &Case) -> bool {
    let Some(tried) = tried(case) else {
        return true;
    };
    let filters = filters(case).into_iter();
    match filters.filter_map(|it| takes(case, it, 0)).max() {
        Some(Takes::Failures) => raises_anew(tried),
        Some(Takes::Anything) | None => !only_sends(case, tried, 0),
        Some(Takes::Other) => true,
    }
}

/// The code that the layer runs again: a `try` block, a decorated function or a loop's body.
fn tried<'a>(case: &Case<'a>) -> Option<Node<'a>> {
    let site = case.code.node(case.finding.span)?;
    let holder = match (site.enclosing(Kind::Decorator), case.body()) {
        (Some(decorator), _) => decorator.parent()?.children().last()?,
        (None, Some(repeat)) => repeat.all(Kind::Try).next()?,
        (None, None) => site.enclosing(Kind::For)?,
    };
    holder.child(Role::Body)
}

/// The code that says which errors are retried: the handlers' classes, and the layer's settings.
fn filters<'a>(case: &Case<'a>) -> Vec<Node<'a>> {
    let handlers = case.body().into_iter().flat_map(|it| it.all(Kind::Handler));
    let mut filters: Vec<_> = handlers.filter_map(|it| it.children().next()).collect();
    for site in [case.layer.origin.site, case.finding.span] {
        let call = case.call(site);
        filters.extend(call.and_then(|it| it.child(Role::Arguments)));
    }
    filters
}

/// The widest that any name in `code` takes.
fn takes(case: &Case, code: Node, depth: usize) -> Option<Takes> {
    if code.has(Kind::Closure) || depth > MAX_DEPTH {
        return Some(Takes::Other);
    }
    // A bare `except:` starts with its block.
    if code.is(Kind::Block) && depth == 0 {
        return Some(Takes::Anything);
    }
    let references = code.descendants().filter(|it| {
        let is_bound = it.role() == Role::Left
            && it.parent().is_some_and(|it| it.is(Kind::Assignment))
            || it.file_text()[..it.start()].trim_end().ends_with(" as");
        matches!(it.kind(), Kind::Name | Kind::Attribute)
            && !matches!(it.role(), Role::Object | Role::Name)
            && !is_bound
    });
    references.filter_map(|it| meaning(case, it, depth)).max()
}

fn meaning(case: &Case, reference: Node, depth: usize) -> Option<Takes> {
    let (program, name) = (case.program, reference.last_name());
    if matches!(name, "Exception" | "BaseException")
        || name.split('_').any(|word| matches!(word, "not" | "unless"))
    {
        return Some(Takes::Anything);
    }
    let is_class = reference.role() != Role::Callee
        && name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase);
    let Some(def) = case.code.meaning(reference) else {
        // A class that a helper is given as an argument is not known either.
        let is_caught = reference.enclosing(Kind::Handler).is_some();
        return if is_class {
            Some(Takes::Other)
        } else {
            is_caught.then_some(Takes::Anything)
        };
    };
    match (Program::is_model(def.file), program.def(def).kind) {
        (true, _) if is_class && is_raised_by_client(case, def) => Some(Takes::Failures),
        (true, _) => is_class.then_some(Takes::Other),
        (false, DefKind::Variable) => takes(case, case.code.definition(def)?, depth + 1),
        (false, _) => Some(Takes::Other),
    }
}

fn is_raised_by_client(case: &Case, class: DefId) -> bool {
    let program = case.program;
    let clients = (case.subjects.iter()).filter_map(|it| it.usage.request.library.as_deref());
    let layers = case.retried().flat_map(|it| &it.inner);
    let mut beneath = clients.chain(layers.filter_map(|it| it.origin.library()));
    let is_beneath = (program.library(class.file))
        .is_some_and(|library| beneath.any(|it| it.name == library.name));
    // A model also declares classes that it never raises, such as that of a cut-off answer.
    let mut mentions = occurrences(program.text(class.file), &program.def(class).name);
    is_beneath && mentions.nth(1).is_some()
}

/// Whether `code` does nothing that can fail but send the request, itself or through helpers.
fn only_sends(case: &Case, code: Node, depth: usize) -> bool {
    let is_tame = |part: Node| {
        let call = part.bare();
        let is_known = || {
            RESPONSE_CALLS.contains(&call.last_name())
                || leads_to_request(case, call)
                || builds_client_or_policy(case, call)
                || depth < MAX_DEPTH
                    && helper_body(case, call).is_some_and(|it| only_sends(case, it, depth + 1))
        };
        call.is(Kind::Call) && is_known() && call.children().all(|it| only_sends(case, it, depth))
    };
    !raises_anew(code) && is_quiet_but_for(code, &is_tame)
}

/// The request, or an earlier call in its chain.
fn leads_to_request(case: &Case, call: Node) -> bool {
    let mut chain = std::iter::successors(Some(call), |it| {
        it.parent()
            .filter(|_| matches!(it.role(), Role::Object | Role::Callee))
    });
    let requests = || case.subjects.iter().map(|it| it.usage.request.site);
    chain.any(|link| requests().any(|site| case.call(site) == Some(link)))
}

fn builds_client_or_policy(case: &Case, call: Node) -> bool {
    let (program, def) = (case.program, case.code.meaning(call));
    def.is_some_and(|def| match program.library(def.file).map(|it| it.kind) {
        Some(LibraryKind::Client | LibraryKind::Transport) => {
            program.def(def).kind == DefKind::Type
        }
        kind => kind == Some(LibraryKind::Retry),
    })
}

/// The body of the project's function or constructor that a call runs.
fn helper_body<'a>(case: &Case<'a>, call: Node) -> Option<Node<'a>> {
    let program = case.program;
    let named = |def: &DefId, name: &str| program.def(*def).name == name;
    let function = match case.code.meaning(call).map(|it| (it, program.def(it).kind)) {
        Some((function, DefKind::Function)) => function,
        Some((class, DefKind::Type)) if call.last_name() == program.def(class).name => program
            .members(class)
            .into_iter()
            .find(|it| named(it, "__init__"))?,
        // A method is known only if it is the one that holds the request.
        _ => {
            let sites = case.subjects.iter().map(|it| it.usage.request.site);
            let holders = distinct(sites.filter_map(|it| program.def_at(it.file, it.start)));
            only(holders.into_iter().filter(|it| named(it, call.last_name())))?
        }
    };
    let mut functions = case.code.definition(function)?.all(Kind::Function);
    functions.next()?.child(Role::Body)
}

/// A `raise` of its own may be there to ask for another try.
fn raises_anew(code: Node) -> bool {
    code.all(Kind::Raise)
        .any(|raise| raise.children().next().is_some())
}
