//! Reads the rate limits that a response reports.

use std::borrow::Cow;
use std::slice;
use std::time::{Duration, SystemTime};

use http::HeaderName;
use jiff::{SignedDuration, Timestamp};

use super::Response;
use super::body::ErrorObject;
use super::json::Json;
use super::wait::{parse_seconds, until, until_http_date};
use crate::tables::Provider;
use crate::tables::providers::{LimitHeaders, ResetFormat};

static STATE: HeaderName = HeaderName::from_static("ratelimit");
static POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");

/// Servers list a handful of policies, and each is looked up among those before it.
const MAX_POLICIES: usize = 32;

/// One rate limit. A part that is missing or unreadable, such as Azure's `-1`, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// What is counted, such as `requests` or `input-tokens`, or the name of a `RateLimit` policy.
    pub name: String,
    /// The allowance for one window.
    pub limit: Option<u64>,
    /// What is left of it.
    pub remaining: Option<u64>,
    /// The time until it is full again. A retry can succeed much sooner, so this is never the server's wait.
    pub reset: Option<Duration>,
    /// The length of the window, where it is known.
    pub window: Option<Duration>,
}

pub(super) fn read(
    provider: &Provider,
    response: &Response<'_>,
    error: Option<ErrorObject<'_>>,
) -> Vec<Limit> {
    let copies = provider
        .header_copies
        .as_ref()
        .and_then(|field| error?.find(slice::from_ref(field), Json::as_object));
    let header = |name: &HeaderName| {
        response.header(name).map(Cow::Borrowed).or_else(|| {
            let (_, value) = copies?
                .iter()
                .find(|(copy, _)| copy.eq_ignore_ascii_case(name.as_str()))?;
            value
                .as_str()
                .map(Cow::Borrowed)
                .or_else(|| Some(value.as_f64()?.to_string().into()))
        })
    };
    let read_limit = |names: &LimitHeaders| {
        let limit = header(&names.limit).and_then(|text| text.parse().ok());
        let remaining = header(&names.remaining).and_then(|text| text.parse().ok());
        let reset = header(&names.reset)
            .and_then(|text| parse_reset(names.format, &text, &|| response.now()));
        (limit.is_some() || remaining.is_some() || reset.is_some()).then(|| {
            let window = names.window_seconds.map(Duration::from_secs);
            Limit {
                name: names.name.clone(),
                limit,
                remaining,
                reset,
                window,
            }
        })
    };
    let mut limits = provider.limits.iter().filter_map(read_limit).collect();
    add_policies(&mut limits, response);
    limits
}

fn parse_reset(format: ResetFormat, text: &str, now: &dyn Fn() -> SystemTime) -> Option<Duration> {
    let since_epoch =
        |elapsed: Duration| until(Timestamp::UNIX_EPOCH.checked_add(elapsed).ok()?, now());
    match format {
        ResetFormat::Seconds => parse_seconds(text),
        // Go writes a zero duration with no unit.
        ResetFormat::GoDuration if text == "0" => Some(Duration::ZERO),
        ResetFormat::GoDuration => text.parse::<SignedDuration>().ok()?.try_into().ok(),
        ResetFormat::Rfc3339 => until(text.parse().ok()?, now()),
        ResetFormat::EpochSeconds => since_epoch(parse_seconds(text)?),
        ResetFormat::EpochMilliseconds => since_epoch(parse_seconds(text)? / 1000),
        // No window is thirty years long, so a number's size tells its unit.
        ResetFormat::Varies => match parse_seconds(text).map(|number| number.as_secs()) {
            Some(..1_000_000_000) => parse_seconds(text),
            Some(..1_000_000_000_000) => parse_reset(ResetFormat::EpochSeconds, text, now),
            Some(_) => parse_reset(ResetFormat::EpochMilliseconds, text, now),
            None => parse_reset(ResetFormat::GoDuration, text, now)
                .or_else(|| parse_reset(ResetFormat::Rfc3339, text, now))
                .or_else(|| until_http_date(text, now())),
        },
    }
}

/// Reads the IETF draft's `RateLimit: "default";r=0;t=50` and `RateLimit-Policy: "default";q=100;w=60`.
fn add_policies(limits: &mut Vec<Limit>, response: &Response<'_>) {
    let values = [&POLICY, &STATE]
        .into_iter()
        .flat_map(|name| response.header_values(name));
    for item in values.flat_map(|list| list.split(',')).take(MAX_POLICIES) {
        let Some((name, parameters)) = item.split_once(';') else {
            continue;
        };
        let name = name.trim().trim_matches('"');
        for parameter in parameters.split(';') {
            let Some((key @ ("q" | "w" | "r" | "t"), value)) = parameter.trim().split_once('=')
            else {
                continue;
            };
            let Ok(number) = value.parse() else { continue };
            let index = limits
                .iter()
                .position(|limit| limit.name == name)
                .unwrap_or_else(|| {
                    limits.push(Limit {
                        name: name.to_owned(),
                        ..Limit::default()
                    });
                    limits.len() - 1
                });
            match key {
                "q" => limits[index].limit = Some(number),
                "w" => limits[index].window = Some(Duration::from_secs(number)),
                "r" => limits[index].remaining = Some(number),
                _ => limits[index].reset = Some(Duration::from_secs(number)),
            }
        }
    }
}
