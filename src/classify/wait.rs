//! Reads how long the server asks a client to wait.

use std::time::{Duration, SystemTime};

use http::HeaderName;
use http::header::RETRY_AFTER;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::Response;
use super::body::ErrorObject;
use crate::tables::Provider;

/// In the order that they are believed in.
pub(crate) static WAIT_HEADERS: [HeaderName; 2] =
    [HeaderName::from_static("retry-after-ms"), RETRY_AFTER];

pub(super) fn server_wait(
    provider: &Provider,
    response: &Response<'_>,
    error: Option<ErrorObject<'_>>,
) -> Option<Duration> {
    let [in_milliseconds, in_seconds] = &WAIT_HEADERS;
    let values = |name| response.header_values(name);
    let seconds_or_date =
        |text: &str| parse_seconds(text).or_else(|| until_http_date(text, response.now()));
    values(in_milliseconds)
        .find_map(|text| seconds(text.parse::<f64>().ok()? / 1000.0))
        .or_else(|| values(in_seconds).find_map(seconds_or_date))
        .or_else(|| {
            error?.find(&provider.wait_fields, |value| {
                match value.as_str().map(str::trim) {
                    Some(text) => parse_seconds(text.strip_suffix('s').unwrap_or(text)),
                    None => seconds(value.as_f64()?),
                }
            })
        })
}

pub(super) fn parse_seconds(text: &str) -> Option<Duration> {
    seconds(text.parse().ok()?)
}

fn seconds(count: f64) -> Option<Duration> {
    (count.is_finite() && count >= 0.0)
        .then(|| Duration::try_from_secs_f64(count).unwrap_or(Duration::MAX))
}

/// The time left until a moment, which is none if it has passed.
pub(super) fn until(moment: Timestamp, now: SystemTime) -> Option<Duration> {
    Some(
        moment
            .duration_since(Timestamp::try_from(now).ok()?)
            .try_into()
            .unwrap_or_default(),
    )
}

/// Reads the three spellings of RFC 9110. The weekday adds nothing, so a wrong one does not lose the wait.
pub(super) fn until_http_date(text: &str, now: SystemTime) -> Option<Duration> {
    let (_weekday, date) = text.split_once(' ')?;
    let date = ["GMT", "UTC", "+0000"]
        .iter()
        .find_map(|zone| date.strip_suffix(zone))
        .unwrap_or(date)
        .trim();
    let read = |format: &str| DateTime::strptime(format, date).ok();
    let moment = read("%d %b %Y %H:%M:%S")
        .or_else(|| read("%b %e %H:%M:%S %Y"))
        .or_else(|| in_nearest_century(read("%d-%b-%y %H:%M:%S")?, now))?;
    until(Offset::UTC.to_timestamp(moment).ok()?, now)
}

/// A two-digit year is the latest one that is at most 50 years ahead.
fn in_nearest_century(moment: DateTime, now: SystemTime) -> Option<DateTime> {
    let latest = Offset::UTC
        .to_datetime(Timestamp::try_from(now).ok()?)
        .checked_add(jiff::Span::new().years(50))
        .ok()?;
    let year = latest.year() - (latest.year() - moment.year()).rem_euclid(100);
    let in_year = |year| moment.with().year(year).build().ok();
    in_year(year)
        .filter(|moment| *moment <= latest)
        .or_else(|| in_year(year - 100))
}
