//! The rules and the budget on facts that are built by hand, for what source code shows badly:
//! merging, placing, and the wording of advice. `fixtures/` tests them on source.

use std::sync::Arc;

use super::{Context, check};
use crate::budget::call_paths;
use crate::classify::Class;
use crate::finding::Finding;
use crate::layer::{
    Behaviour, Count, Deadline, Defect, Facts, Failure, Form, Layer, LibraryUse, Neighbour, Origin,
    Pause, Request, Role, ServerWait, Timeout, Use,
};
use crate::project::{FileId, Language, Span};
use crate::tables::Tables;
use crate::tables::libraries::LibraryKind;
use crate::tables::providers::{Sample, Target};

const LOOP: u32 = 10;
const CLIENT: u32 = 20;
const REQUEST: u32 = 30;

#[test]
fn nested_advice_drops_a_layer_that_adds_nothing() {
    let facts = layer(
        LOOP,
        vec![
            over_sdk(status(429), 5),
            over_sdk(status(500), 1),
            over_sdk(Failure::Connection, 1),
        ],
    );
    let [finding] = &run("nested-retry", &[&facts])[..] else {
        panic!("expected one finding")
    };
    assert_eq!(
        finding.message,
        "one call can send 15 requests: 5 tries here × 3 in the OpenAI SDK"
    );
    assert!(finding.help.starts_with("keep one layer: drop this loop"));
    assert!(finding.notes[0].contains("leave 500 and connection errors with no retry at all"));
    assert!(finding.notes[0].contains("`Retry-After`"));
    assert_eq!(
        finding.related[0].message,
        "retries twice (openai 3.77.0 assumed)"
    );
}

#[test]
fn nested_advice_keeps_a_failure_that_only_this_layer_retries() {
    let facts = layer(
        LOOP,
        vec![over_sdk(status(429), 5), tries(Failure::BadAnswer, 5)],
    );
    assert_eq!(
        run("nested-retry", &[&facts])[0].help,
        "give each failure one layer: retry only bad answers here, and leave 429 to the OpenAI SDK",
    );
}

#[test]
fn the_numbers_of_a_nested_retry_add_up() {
    let message = |requests| {
        let behaviour = Behaviour {
            requests: Count::Exactly(requests),
            ..over_sdk(status(429), 4)
        };
        run("nested-retry", &[&layer(LOOP, vec![behaviour])])
            .remove(0)
            .message
    };
    assert_eq!(
        message(16),
        "one call can send 16 requests: 4 tries here × 3 in the OpenAI SDK, and 4 more besides"
    );
    assert_eq!(
        message(9),
        "one call can send 9 requests: 4 tries here, with up to 3 in the OpenAI SDK"
    );
}

#[test]
fn layers_that_share_a_budget_do_not_nest() {
    let behaviour = Behaviour {
        requests: Count::Exactly(5),
        ..over_sdk(status(429), 5)
    };
    assert!(run("nested-retry", &[&layer(LOOP, vec![behaviour])]).is_empty());
}

#[test]
fn a_helper_is_reported_once_but_nests_at_each_use() {
    let used = |at, attempts| {
        let behaviour = Behaviour {
            pauses: pauses(&[1.0, 2.0]),
            ..over_sdk(status(429), attempts)
        };
        applied(at, layer(LOOP, vec![behaviour]))
    };
    let facts = [&used(100, 3), &used(200, 4), &used(100, 3)];

    let [jitter] = &run("missing-jitter", &facts)[..] else {
        panic!("expected one finding")
    };
    assert_eq!(
        (jitter.span, jitter.label.as_str()),
        (span(LOOP), "4 tries")
    );
    assert_eq!(jitter.related.last().unwrap().span, span(200));

    let nested = run("nested-retry", &facts);
    assert_eq!(
        nested.iter().map(|f| f.span).collect::<Vec<_>>(),
        [span(100), span(200)]
    );
    assert_eq!(nested[0].related.last().unwrap().span, span(LOOP));
}

#[test]
fn roles_and_targets_gate_the_rules() {
    let rules = |role, target| {
        let endless = Behaviour {
            attempts: Count::Unbounded,
            ..tries(Failure::Connection, 2)
        };
        let mut facts = layer(LOOP, vec![endless]);
        facts.layers[0].role = role;
        facts.layers[0].uses[0].request.target = target;
        let fires = |rule| !run(rule, &[&facts]).is_empty();
        (fires("unbounded-retry"), fires("missing-backoff"))
    };
    assert_eq!(rules(Role::Retry, Target::Remote), (true, true));
    assert_eq!(rules(Role::Reask, Target::Remote), (true, false));
    assert_eq!(rules(Role::Reconnect, Target::Remote), (false, true));
    assert_eq!(rules(Role::Retry, Target::Unknown), (true, false));
    assert_eq!(rules(Role::Retry, Target::Local), (false, false));
    assert_eq!(rules(Role::Bare, Target::Remote), (false, false));
}

#[test]
fn a_dropped_sleep_is_one_finding() {
    let mut facts = layer(LOOP, vec![tries(Failure::Connection, 4)]);
    facts.layers[0].uses[0].defect = Some(Defect::SleepNotAwaited(span(11)));
    assert_eq!(run("ineffective-retry", &[&facts]).len(), 1);
    assert!(run("missing-backoff", &[&facts]).is_empty());
}

#[test]
fn a_trend_is_followed_to_the_last_try() {
    let messages = |lengths: &[f64], attempts| {
        let behaviour = Behaviour {
            pauses: pauses(lengths),
            ..tries(Failure::Connection, attempts)
        };
        let findings = run("uncapped-backoff", &[&layer(LOOP, vec![behaviour])]);
        findings.into_iter().map(|f| f.message).collect::<Vec<_>>()
    };
    assert!(messages(&[1.0, 2.0, 4.0], 11).is_empty());
    assert_eq!(
        messages(&[1.0, 2.0, 4.0], 12),
        ["the pause has no ceiling and can grow to 17.1 min"]
    );
    assert!(messages(&[100.0, 200.0, 300.0], 50).is_empty());
    assert!(messages(&[900.0, 900.0, 900.0], 4).is_empty());
}

#[test]
fn a_path_starts_at_the_outermost_layer() {
    let inner = layer(LOOP, vec![tries(status(500), 3)]);
    let outer = layer(
        40,
        vec![over(inner.layers[0].origin.clone(), status(500), 1)],
    );
    let mut bare = layer(CLIENT, vec![tries(status(500), 9)]);
    bare.layers[0].role = Role::Bare;

    let paths = call_paths(&[&inner, &bare, &outer, &outer], &|_| true);
    assert_eq!(
        paths
            .iter()
            .map(|p| p.layer.origin.site)
            .collect::<Vec<_>>(),
        [span(40)]
    );
    assert_eq!(call_paths(&[&bare], &|_| true).len(), 1);
}

#[test]
fn a_helper_applied_twice_keeps_its_outer_uses() {
    let once = applied(100, layer(LOOP, vec![tries(status(500), 3)]));
    let twice = |at, attempts| {
        applied(
            at,
            layer(
                LOOP,
                vec![over(once.layers[0].origin.clone(), status(500), attempts)],
            ),
        )
    };
    let facts = [&once, &twice(200, 2), &twice(300, 3)];
    let uses: Vec<_> = call_paths(&facts, &|_| true)
        .iter()
        .map(|p| p.usage.applied_at)
        .collect();
    assert_eq!(uses, [Some(span(300)), Some(span(200))]);
}

#[test]
fn unbounded_comes_before_unknown_and_unknown_before_any_number() {
    let sending = |site, requests| {
        layer(
            site,
            vec![
                tries(status(429), 2),
                Behaviour {
                    requests,
                    ..tries(status(500), 2)
                },
            ],
        )
    };
    let facts = [
        &sending(1, Count::Exactly(99)),
        &sending(2, Count::Unknown),
        &sending(3, Count::Unbounded),
    ];
    let requests: Vec<_> = call_paths(&facts, &|_| true)
        .iter()
        .map(|p| p.behaviour.requests)
        .collect();
    assert_eq!(
        requests,
        [Count::Unbounded, Count::Unknown, Count::Exactly(99)]
    );
}

fn run(rule: &str, facts: &[&Facts]) -> Vec<Finding> {
    let context = Context {
        tables: &Tables::default(),
        max_requests: None,
        max_seconds: None,
    };
    check(facts, &context, &|name| name == rule)
}

fn span(start: u32) -> Span {
    Span {
        file: FileId(0),
        start,
        end: start + 1,
    }
}

fn origin(site: u32, form: Form) -> Origin {
    Origin {
        site: span(site),
        extent: span(site),
        form,
    }
}

fn sdk() -> Arc<LibraryUse> {
    Arc::new(LibraryUse {
        name: "openai".to_owned(),
        title: "the OpenAI SDK".to_owned(),
        version: "openai 3.77.0 assumed".to_owned(),
        kind: LibraryKind::Client,
        knob: Some("max_retries".to_owned()),
        offers_jitter: true,
        passes_server_wait: true,
    })
}

fn layer(site: u32, behaviours: Vec<Behaviour>) -> Facts {
    let request = Request {
        site: span(REQUEST),
        library: Some(sdk()),
        client: Some(span(CLIENT)),
        target: Target::OpenAi,
        provider: "openai".to_owned(),
        method: None,
        timeout: Timeout::Seconds(600.0),
        has_stable_key: false,
    };
    let usage = Use {
        applied_at: None,
        entry: ("ask".to_owned(), span(site)),
        request,
        behaviours,
        trials: Default::default(),
        defect: None,
        reads: Default::default(),
        is_by_default: false,
    };
    let layer = Layer {
        origin: origin(site, Form::Loop),
        role: Role::Retry,
        language: Language::Python,
        function: "ask".to_owned(),
        uses: vec![usage],
    };
    Facts {
        layers: vec![layer],
        ..Facts::default()
    }
}

fn applied(at: u32, mut facts: Facts) -> Facts {
    facts.layers[0].uses[0].applied_at = Some(span(at));
    facts
}

fn status(status: u16) -> Failure {
    Failure::Response(Arc::new(Sample {
        label: status.to_string(),
        status,
        code: String::new(),
        kind: String::new(),
        message: String::new(),
        body: String::new(),
        headers: Vec::new(),
        class: if status == 429 {
            Class::RateLimit
        } else {
            Class::ServerError
        },
        common: false,
    }))
}

fn tries(failure: Failure, attempts: u64) -> Behaviour {
    Behaviour {
        failure,
        server_wait: ServerWait::Absent,
        attempts: Count::Exactly(attempts),
        requests: Count::Exactly(attempts),
        seconds: None,
        is_doubtful: false,
        has_untried_wait: false,
        is_named: false,
        handler: None,
        pauses: Vec::new(),
        last_pause: None,
        inner: Vec::new(),
        outer: None,
        has_hidden_inner: false,
        deadline: Deadline::None,
        is_rate_limited: false,
        swallowed: None,
        hazards: Vec::new(),
    }
}

/// Over a layer that makes three tries.
fn over(origin: Origin, failure: Failure, attempts: u64) -> Behaviour {
    let inner = Neighbour {
        origin,
        attempts: Count::Exactly(3),
        pauses: true,
        schedule: Vec::new(),
        last_pause: None,
        obeys_server_wait: true,
    };
    Behaviour {
        requests: Count::Exactly(attempts * 3),
        inner: vec![inner],
        ..tries(failure, attempts)
    }
}

fn over_sdk(failure: Failure, attempts: u64) -> Behaviour {
    over(origin(CLIENT, Form::Library(sdk())), failure, attempts)
}

fn pauses(lengths: &[f64]) -> Vec<Pause> {
    let pause = |&seconds| Pause {
        site: Some(span(11)),
        seconds: Some((seconds, seconds)),
        is_random: false,
        is_from_server: false,
        has_ceiling: false,
        is_cut: false,
        blocks_executor: false,
    };
    lengths.iter().map(pause).collect()
}
