//! The fix for `nested-retry`.

use super::{assert_refused, fix_of, fixed};
use crate::common::Sandbox;

const NESTED: &str = "\
import anthropic
import tenacity

client = anthropic.Anthropic()


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(anthropic.RateLimitError),
    stop=tenacity.stop_after_attempt(5),
    wait=tenacity.wait_random_exponential(max=30),
    reraise=True,
)
def ask(messages):
    return client.messages.create(model='claude', max_tokens=64, messages=messages)
";

#[test]
fn a_redundant_layer_goes_and_the_sdk_keeps_its_retries() {
    let sandbox = Sandbox::new(&[("app.py", &format!("{NESTED}# No tenacity is left.\n"))]);
    let fix = fix_of(&sandbox, "nested-retry");
    assert!(
        fix["title"]
            .as_str()
            .unwrap()
            .ends_with("(15 → 5 requests)"),
        "{fix}"
    );
    assert_eq!(fix["safe"], false);
    assert_eq!(sandbox.run("check --fix --unsafe-fixes").status, 0);
    let fixed = sandbox.read("app.py");
    assert!(
        fixed.contains("client.with_options(max_retries=4).messages")
            && !fixed.contains("import tenacity"),
        "{fixed}"
    );
}

#[test]
fn a_layer_with_a_fallback_gets_no_fix_that_would_cost_other_failures_their_retries() {
    let text = NESTED.replace(
        "    stop=",
        "    retry_error_callback=lambda state: None,\n    stop=",
    );
    assert_refused("nested-retry", &text, "may also retry");
}

#[test]
fn a_layer_that_names_another_error_goes_on_retrying_it() {
    let own = "class Invalid(Exception):\n    pass\n\n\nERRORS = (anthropic.RateLimitError, Invalid)\nclient =";
    for classes in [
        "(anthropic.RateLimitError, Invalid)",
        "ERRORS",
        "(anthropic.RateLimitError, TimeoutError)",
        "(anthropic.RateLimitError, anthropic.APIResponseValidationError)",
    ] {
        let app = NESTED.replace("(anthropic.RateLimitError)", &format!("({classes})"));
        let text = fixed("nested-retry", &app.replace("client =", own));
        assert!(text.contains(&format!("_type({classes})")), "{text}");
    }
    let rejected = "((anthropic.RateLimitError, anthropic.BadRequestError))";
    let app = NESTED.replace("(anthropic.RateLimitError)", rejected);
    assert!(fixed("nested-retry", &app).contains(rejected));
}

const WIDE: &str = "\
import time

import openai

client = openai.OpenAI()


def send(text):
    return client.responses.create(model='gpt-5', input=text)


def ask(text):
    for attempt in range(3):
        try:
            return send(text)
        except Exception as error:
            last = error
            time.sleep(1)
    raise last
";

#[test]
fn a_wide_layer_goes_only_if_nothing_else_under_it_can_fail() {
    assert!(!fixed("nested-retry", WIDE).contains("for attempt"));
    for (old, new) in [
        ("return send(text)", "return store.save(send(text))"),
        ("input=text)", "input=text).output_text.strip()"),
        (
            "send(text):\n",
            "send(text):\n    if not ready:\n        raise Busy\n",
        ),
    ] {
        let text = fixed("nested-retry", &WIDE.replace(old, new));
        assert!(text.contains("for attempt"), "{text}");
    }
}

#[test]
fn a_layer_with_a_predicate_of_its_own_stays() {
    let predicate = "\
def is_passing(error):
    return isinstance(error, anthropic.RateLimitError) or is_passing(error.__cause__)


client =";
    let app = NESTED
        .replace("_type(anthropic.RateLimitError)", "(is_passing)")
        .replace("client =", predicate);
    assert!(fixed("nested-retry", &app).contains("@tenacity.retry"));
}

#[test]
fn a_loop_whose_count_callers_set_is_not_removed() {
    let app = (WIDE.replace("ask(text)", "ask(text, tries=3)")).replace("range(3)", "range(tries)");
    assert!(fixed("nested-retry", &app).contains("range(tries)"));
}

#[test]
fn a_layer_stays_if_callers_would_get_another_ending() {
    let why = "another error or result";
    assert_refused(
        "nested-retry",
        &NESTED.replace("    reraise=True,\n", ""),
        why,
    );
    assert_refused("nested-retry", &WIDE.replace("    raise last\n", ""), why);
    let own_error = WIDE.replace("raise last", "raise RuntimeError(last)");
    assert_refused("nested-retry", &own_error, "does more than retry");
}

#[test]
fn a_layer_that_outlasts_a_rate_limit_stays() {
    let patient = WIDE.replace("sleep(1)", "sleep(65)");
    assert_refused("nested-retry", &patient, "longer outage");
}

#[test]
fn the_client_is_turned_off_only_under_a_layer_that_does_all_that_it_did() {
    let obeying = WIDE.replace(
        "time.sleep(1)",
        "headers = error.response.headers if isinstance(error, openai.APIStatusError) else {}
            wait = headers.get('retry-after', '1')
            time.sleep(int(wait) if wait.isdigit() else 1)",
    );
    assert!(fixed("nested-retry", &obeying).contains("with_options(max_retries=0)"));
    let shared = obeying + "\n\ndef once():\n    return send('hello')\n";
    assert!(!fixed("nested-retry", &shared).contains("max_retries=0"));
}
