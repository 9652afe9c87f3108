use super::docs::{Docs, Example};
use super::report::Report;
use super::{Check, Rule, Survey, words};
use crate::finding::Severity;
use crate::layer::subject::Subject;
use crate::layer::{Behaviour, Count, Failure, Form, Neighbour, worst};
use crate::tables::libraries::LibraryKind;

pub(super) static RULE: Rule = Rule {
    name: "nested-retry",
    severity: Severity::Error,
    is_default: true,
    summary: "Two layers retry the same failure, so their requests multiply",
    check: Check::Layer(&[super::scope::Also::ByDefault], check),
    docs: DOCS,
};

fn check(subject: Subject, _: &Survey) -> Option<Report> {
    let shared: Vec<&Behaviour> = subject
        .surely_retried()
        // That each layer names an error of no known kind does not mean that they name the same one.
        .filter(|b| multiplies(b) && b.failure != Failure::Unspecified)
        .collect();
    let behaviour = worst(shared.iter().copied())?;

    let message = arithmetic(behaviour);
    let other = behaviour.neighbours().next()?;
    let (help, note) = advice(subject, &shared, other);
    let mut report = Report::on(behaviour, message, help).note(note);
    for neighbour in behaviour.neighbours() {
        let retries = words::retries(neighbour.attempts);
        let what = match neighbour.origin.library() {
            Some(library) => format!("retries {retries} ({})", library.version),
            None => format!("retries {retries}"),
        };
        report = report.related(neighbour.origin.site, what);
    }
    let report = report.related(subject.usage.request.site, "the request");
    Some(report.requests(behaviour.requests).at_use())
}

/// "one call can send 15 requests: 5 tries here × 3 in the OpenAI SDK". It claims a product only where there is one.
fn arithmetic(behaviour: &Behaviour) -> String {
    let factor = |other: &Neighbour| {
        let name = words::other_layer(&other.origin);
        match other.attempts.number() {
            Some(_) => format!("{} in {name}", words::count(other.attempts)),
            None => format!("{} in {name}", words::tries(other.attempts)),
        }
    };
    let own = format!("{} here", words::tries(behaviour.attempts));
    let others: Vec<_> = behaviour.neighbours().map(factor).collect();
    let total = match behaviour.requests {
        Count::Unknown => "requests multiply".to_owned(),
        requests => format!("one call can send {} requests", words::count(requests)),
    };
    let mut counts =
        (behaviour.neighbours().map(|other| other.attempts)).chain([behaviour.attempts]);
    let product = counts.try_fold(1, |product: u64, count| {
        Some(product.saturating_mul(count.number()?))
    });
    let factors = format!("{own} × {}", others.join(" × "));
    match behaviour.requests.number().zip(product) {
        // A deadline or a shared count cuts some of the later tries short.
        Some((requests, product)) if requests < product => {
            format!("{total}: {own}, with up to {}", words::list(others))
        }
        // A try also falls back to another request, or sends this one again by hand.
        Some((requests, product)) if requests > product => {
            format!(
                "{total}: {factors}, and {} more besides",
                requests - product
            )
        }
        _ => format!("{total}: {factors}"),
    }
}

fn multiplies(behaviour: &Behaviour) -> bool {
    // A layer that goes round on a rejected request or a bad answer is often repairing it.
    let failure = &behaviour.failure;
    if matches!(failure.status(), Some(408 | 409))
        || failure.is_permanent()
        || *failure == Failure::BadAnswer
    {
        return false;
    }
    behaviour.neighbours().any(|other| {
        match (behaviour.attempts, other.attempts, behaviour.requests) {
            // Layers that spend one budget send fewer requests than even the sum of their tries.
            (Count::Exactly(own), Count::Exactly(others), Count::Exactly(requests)) => {
                others > 1 && requests >= own.saturating_add(others)
            }
            // A client's setting that cannot be seen is quite likely there to turn its retries off.
            (_, Count::Unknown, _) => other
                .origin
                .library()
                .is_none_or(|library| library.kind != LibraryKind::Client),
            (_, attempts, _) => attempts.is_at_least(2),
        }
    })
}

/// The help, and a warning against the obvious cure where that would do harm.
fn advice(subject: Subject, shared: &[&Behaviour], other: &Neighbour) -> (String, Option<String>) {
    let name = words::other_layer(&other.origin);
    let knob = other
        .origin
        .library()
        .and_then(|library| library.knob.as_deref());
    let setting = knob.map(|knob| format!(" (`{knob}`)")).unwrap_or_default();
    if super::runtime::is_ours(subject) {
        let help = format!(
            "keep one layer: turn off the retries in {name}{setting} for this call, {}",
            super::runtime::ALREADY_HERE
        );
        return (help, None);
    }
    let harm = harm_of_turning_off(subject, shared);
    let only_here: Vec<&Behaviour> = subject
        .plain()
        .filter(|b| b.is_retried() && b.neighbours().next().is_none())
        .filter(|b| b.failure.is_transient() || b.failure.sample().is_none() || b.is_named)
        .collect();

    let help = if only_here.is_empty() {
        let this = match subject.layer.origin.form {
            Form::Loop if subject.applied_at().is_none() => "this loop",
            _ => "this retry",
        };
        let more = knob.map(|knob| format!(", using `{knob}` if it needs more tries"));
        format!(
            "keep one layer: drop {this} and leave retrying to {name}{}",
            more.unwrap_or_default()
        )
    } else if harm.is_none() {
        format!(
            "keep one layer: turn off the retries in {name}{setting} for this call alone, since other callers may rely on them"
        )
    } else {
        format!(
            "give each failure one layer: retry only {} here, and leave {} to {name}",
            words::failures(subject, only_here),
            words::failures(subject, shared.iter().copied()),
        )
    };
    let note =
        harm.map(|harm| format!("only turning off the retries in {name}{setting} would {harm}"));
    (help, note)
}

fn harm_of_turning_off(subject: Subject, shared: &[&Behaviour]) -> Option<String> {
    let orphans = subject
        .plain()
        .filter(|b| !b.is_retried() && b.failure.is_transient() && b.neighbours().next().is_some());
    let unpaused = shared.iter().copied().filter(|b| {
        b.failure.is_transient() && !b.has_pause() && b.neighbours().any(|other| other.pauses)
    });
    let loses_wait = subject
        .usage
        .behaviours
        .iter()
        .flat_map(Behaviour::neighbours)
        .any(|other| other.obeys_server_wait)
        && !subject.retried().any(Behaviour::sleeps_server_wait);

    let mut harms = Vec::new();
    for (failures, loss) in [
        (words::failures(subject, orphans), "no retry at all"),
        (words::failures(subject, unpaused), "no pause"),
    ] {
        if !failures.is_empty() {
            harms.push(format!("leave {failures} with {loss}"));
        }
    }
    if loses_wait {
        harms.push("stop `Retry-After` from being obeyed".to_owned());
    }
    (!harms.is_empty()).then(|| harms.join(", and "))
}

const DOCS: Docs = Docs {
    what: "\
Two layers, at least one of them set up by you, that retry the same failure of one call.
Yours may be the inner one, such as a retrying transport that is handed to an SDK.

It is silent when the other layer is off, when the layers retry different failures (or
share only 408 and 409), and when they spend one budget.",
    why: "\
Tries multiply. The OpenAI and Anthropic SDKs send three requests by default, so five
tries around one send fifteen, just when the provider is asking for less. Failed
requests can count against a rate limit, and the caller waits through every one before
it can fall back.",
    cure: "\
Keep one layer for each failure. Usually that is the SDK's, which already backs off with
jitter and obeys `Retry-After`: remove yours and raise its count.

Turning the SDK's retries off is safe only if your layer takes over all that they did:
429, 5xx, network errors and the server's wait. The finding says what would be lost. Do
it for one call, as with `client.with_options(max_retries=0)`, since other callers may
rely on the client.

More tries do not outlast a long outage. For that, use a circuit breaker, a bounded
queue or a fallback model.",
    from_tables: None,
    limits: "\
A client that is passed in from outside the project, or whose retry setting cannot be
seen, is not counted. Nor are retries in a gateway or proxy, unless the config's `gateways`
names it. Layers that share only a rejected request or a bad answer are not
reported.",
    python: Example {
        bad: r#"
import openai
import tenacity

client = openai.OpenAI()


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(openai.InternalServerError),
    stop=tenacity.stop_after_attempt(5),
    wait=tenacity.wait_random_exponential(max=30),
)
def ask(prompt):
    return client.responses.create(model="gpt-5", input=prompt)
"#,
        good: r#"
import openai

client = openai.OpenAI()


def ask(prompt):
    return client.with_options(max_retries=4).responses.create(model="gpt-5", input=prompt)
"#,
    },
    rust: Example {
        bad: r"
use async_openai::types::chat::CreateChatCompletionRequest;
use backon::{ExponentialBuilder, Retryable};

pub async fn ask(request: CreateChatCompletionRequest) -> anyhow::Result<String> {
    let client = async_openai::Client::new();
    let answer = (|| async { client.chat().create(request.clone()).await })
        .retry(ExponentialBuilder::default().with_jitter())
        .await?;
    Ok(answer.id)
}
",
        good: r"
use async_openai::types::chat::CreateChatCompletionRequest;

pub async fn ask(request: CreateChatCompletionRequest) -> anyhow::Result<String> {
    let client = async_openai::Client::new();
    let answer = client.chat().create(request).await?;
    Ok(answer.id)
}
",
    },
};
