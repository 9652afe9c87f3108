//! A provider table as it is written.

use http::{HeaderName, StatusCode};
use memchr::memmem::Finder;
use serde::Deserialize;
use toml::Spanned;

use super::Target;
use crate::classify::Class;
use crate::tables::error::Mistake;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Table {
    pub(super) name: Text,
    pub(super) title: Option<String>,
    pub(super) target: Option<Target>,
    pub(super) extends: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) aliases: Vec<Text>,
    #[serde(default)]
    pub(super) hosts: Vec<Host>,
    #[serde(default)]
    pub(super) clue_headers: Vec<Header>,
    #[serde(default)]
    pub(super) clue_texts: Vec<Text>,
    #[serde(default)]
    pub(super) key_prefixes: Vec<Text>,
    pub(super) envelope: Option<Envelope>,
    pub(super) envelope_with_code: Option<Envelope>,
    pub(super) nested_errors: Option<bool>,
    pub(super) code_header: Option<Header>,
    pub(super) header_copies: Option<Field>,
    #[serde(default)]
    pub(super) code_fields: Vec<Field>,
    #[serde(default)]
    pub(super) message_fields: Vec<Field>,
    #[serde(default)]
    pub(super) status_fields: Vec<Field>,
    #[serde(default)]
    pub(super) wait_fields: Vec<Field>,
    #[serde(default)]
    pub(super) request_id_headers: Vec<Header>,
    #[serde(default)]
    pub(super) request_id_fields: Vec<Field>,
    #[serde(default)]
    pub(super) stream_ends: Vec<Text>,
    #[serde(default)]
    pub(super) stream_end_fields: Vec<Field>,
    #[serde(default)]
    pub(super) limits: Vec<Spanned<LimitGroup>>,
    #[serde(default)]
    pub(super) ordinary: Vec<Spanned<Example>>,
    #[serde(default)]
    pub(super) failure: Vec<Spanned<Failure>>,
}

/// One kind of failure. Every condition that is given must hold, each by any one of its items.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "only the linter builds samples")
)]
pub(crate) struct Failure {
    pub(crate) class: Class,
    /// A 200 stands for an error inside a success that gives no status of its own.
    #[serde(default)]
    pub(crate) status: Vec<Status>,
    #[serde(default)]
    pub(crate) codes: Vec<Text>,
    #[serde(default)]
    pub(crate) phrases: Vec<Phrase>,
    /// Where to look for the phrases instead of the message. With no phrases, one must be set.
    #[serde(default)]
    pub(crate) fields: Vec<Field>,
    pub(crate) advice: Option<String>,
    /// Stands for the code in `budget --on` where the failure has none of its own.
    pub(super) name: Option<Text>,
    pub(super) common: Option<bool>,
    pub(super) simulate: Option<bool>,
    #[serde(default)]
    pub(super) example: Example,
    #[serde(skip)]
    pub(crate) is_teams: bool,
}

/// What a realistic response holds beyond what decides its class.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "only the linter builds samples")
)]
pub(super) struct Example {
    pub(super) status: Option<Status>,
    pub(super) code: Option<String>,
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) message: Option<String>,
    /// Further members of the error object, as JSON.
    pub(super) extra: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct LimitGroup {
    header: String,
    names: Vec<Text>,
    reset: ResetFormat,
    window_seconds: Option<u64>,
}

/// The three headers that describe one limit.
#[derive(Clone, Debug)]
pub(crate) struct LimitHeaders {
    pub(crate) name: String,
    pub(crate) limit: HeaderName,
    pub(crate) remaining: HeaderName,
    pub(crate) reset: HeaderName,
    pub(crate) format: ResetFormat,
    pub(crate) window_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ResetFormat {
    GoDuration,
    Seconds,
    Rfc3339,
    EpochSeconds,
    EpochMilliseconds,
    /// Servers differ, so the value's own shape decides.
    Varies,
}

impl Table {
    /// Finds the mistakes that no single value shows.
    pub(super) fn validate(&self) -> Result<(), Mistake> {
        fn mistake<T>(place: &Spanned<T>, message: &str) -> Result<(), Mistake> {
            Err(Mistake {
                span: place.span(),
                message: message.to_owned(),
            })
        }
        for place in &self.failure {
            let row = place.get_ref();
            if row.status.is_empty()
                && row.codes.is_empty()
                && row.phrases.is_empty()
                && row.fields.is_empty()
            {
                return mistake(
                    place,
                    "give `status`, `codes`, `phrases` or `fields`, or this matches every failure",
                );
            }
            if row.common == Some(true) && row.class != Class::SpendCap {
                return mistake(place, "`common` is only for the class `spend-cap`");
            }
            if !row.example.has_valid_extra() {
                return mistake(
                    place,
                    "`example.extra` is not a list of JSON members such as '\"plan\":\"free\"'",
                );
            }
        }
        for place in &self.ordinary {
            if place.get_ref().status.is_none() {
                return mistake(place, "missing field `status`");
            }
            if !place.get_ref().has_valid_extra() {
                return mistake(
                    place,
                    "`extra` is not a list of JSON members such as '\"plan\":\"free\"'",
                );
            }
        }
        for place in &self.limits {
            let group = place.get_ref();
            if !group.header.contains("{field}") || group.headers().count() < group.names.len() {
                return mistake(
                    place,
                    "`header` must be a header name that holds `{field}`, and may hold `{name}`",
                );
            }
        }
        Ok(())
    }
}

impl Example {
    fn has_valid_extra(&self) -> bool {
        self.extra
            .as_ref()
            .is_none_or(|members| is_json(&format!("{{\"\":0,{members}}}")))
    }
}

impl LimitGroup {
    pub(super) fn headers(&self) -> impl Iterator<Item = LimitHeaders> {
        self.names.iter().filter_map(|Text(name)| {
            let header = |field| {
                self.header
                    .replace("{name}", name)
                    .replace("{field}", field)
                    .parse()
                    .ok()
            };
            Some(LimitHeaders {
                name: name.clone(),
                limit: header("limit")?,
                remaining: header("remaining")?,
                reset: header("reset")?,
                format: self.reset,
                window_seconds: self.window_seconds,
            })
        })
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Text that is not blank. A blank code or phrase would match everything or nothing.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Text(pub(crate) String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() {
            return Err("this must not be blank");
        }
        Ok(Self(text))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Text")]
pub(crate) struct Phrase {
    #[cfg(feature = "cli")]
    pub(crate) written: String,
    pub(crate) lower_case: Finder<'static>,
}

impl From<Text> for Phrase {
    fn from(Text(written): Text) -> Self {
        Self {
            lower_case: Finder::new(&written.to_ascii_lowercase()).into_owned(),
            #[cfg(feature = "cli")]
            written,
        }
    }
}

/// A dotted path from the error object or, after `$.`, from the top of the document.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Field {
    pub(crate) from_top: bool,
    pub(crate) keys: Vec<String>,
}

impl TryFrom<String> for Field {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let below_top = path.strip_prefix("$.");
        let keys: Vec<String> = below_top
            .unwrap_or(&path)
            .split('.')
            .map(str::to_owned)
            .collect();
        if keys.iter().any(|key| key.is_empty() || key.contains('[')) {
            return Err(
                "expected keys joined by dots, such as `details.reason`; lists need no index",
            );
        }
        Ok(Self {
            from_top: below_top.is_some(),
            keys,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "u16")]
pub(crate) struct Status(pub(crate) u16);

impl TryFrom<u16> for Status {
    type Error = String;

    fn try_from(status: u16) -> Result<Self, Self::Error> {
        if status != StatusCode::OK && !(400..600).contains(&status) {
            return Err(format!(
                "expected 200 or a status from 400 to 599, found {status}"
            ));
        }
        Ok(Self(status))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Header(pub(crate) HeaderName);

impl TryFrom<String> for Header {
    type Error = http::header::InvalidHeaderName;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse().map(Self)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Text")]
pub(super) struct Host(pub(super) String);

impl TryFrom<Text> for Host {
    type Error = &'static str;

    fn try_from(Text(host): Text) -> Result<Self, Self::Error> {
        if host.contains(['/', '*', ' ']) {
            return Err(
                "expected a host name such as `llm.example.com`, with no scheme, path or wildcard",
            );
        }
        Ok(Self(host.to_ascii_lowercase()))
    }
}

/// A body with places for the parts of an example.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Envelope(pub(super) String);

impl TryFrom<String> for Envelope {
    type Error = &'static str;

    fn try_from(template: String) -> Result<Self, Self::Error> {
        let envelope = Self(template);
        let values = [
            ("status", "0"),
            ("code", "0"),
            ("type", "0"),
            ("message", "0"),
            ("extra", ""),
        ];
        if !is_json(&fill(
            &envelope.0,
            &values.map(|(name, value)| (name, value.to_owned())),
        )) {
            return Err(
                "expected JSON with `$status`, `$code`, `$type` or `$message` in place of values",
            );
        }
        Ok(envelope)
    }
}

/// Puts each value in the place of its `$name`, in one pass so that a `$` in a value stays as it is.
pub(super) fn fill(template: &str, values: &[(&str, String)]) -> String {
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = values
            .iter()
            .find_map(|(name, value)| Some([value.as_str(), piece.strip_prefix(name)?]));
        text.extend(filled.unwrap_or(["$", piece]));
    }
    text
}
