//! What the classifier answers.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Limit;

/// What one response means.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// What happened.
    pub class: Class,
    /// Why to retry, or why not.
    pub reason: Reason,
    /// How long the server asks for, uncapped. It is `None` unless [`retry`](Self::retry) is true.
    pub wait: Option<Duration>,
    /// The `x-should-retry` header.
    pub should_retry: Option<bool>,
    /// The provider's most specific code or type for the error.
    pub code: Option<String>,
    /// The provider's message as it was sent. It can quote the request, or a part of the key.
    pub message: Option<String>,
    /// The id to quote to the provider's support.
    pub request_id: Option<String>,
    /// The rate limits that the response reports.
    pub limits: Vec<Limit>,
    /// Why the body could not be read, which left the status to decide.
    pub unread: Option<Unread>,
    pub(super) advice: Option<String>,
    /// The class comes from more than the response's own status.
    pub(crate) is_explained: bool,
}

impl Verdict {
    /// The verdict on an attempt that got no whole response. It is to retry.
    pub fn unanswered(fault: Fault) -> Self {
        Self {
            class: match fault {
                Fault::Connection => Class::ServerError,
                Fault::Timeout => Class::Timeout,
            },
            reason: Reason::Transient,
            wait: None,
            should_retry: None,
            code: None,
            message: None,
            request_id: None,
            limits: Vec::new(),
            unread: None,
            advice: (fault == Fault::Connection)
                .then(|| "check the URL, the network and any proxy if it lasts".to_owned()),
            is_explained: true,
        }
    }

    /// Whether sending the same request again can succeed.
    pub fn retry(&self) -> bool {
        self.reason == Reason::Transient
    }

    /// Whether the response is a whole answer. One that was cut short has the class `Ok`, but is not whole.
    pub fn is_success(&self) -> bool {
        self.reason == Reason::Succeeded
    }

    /// What a person can do about it.
    pub fn advice(&self) -> &str {
        self.advice
            .as_deref()
            .unwrap_or(match (self.reason, self.class) {
                (Reason::IncompleteStream | Reason::PassedOn, _) => {
                    "discard the partial output before sending the request again"
                }
                (Reason::IncompleteBody, _) => "send the request again if it is safe to run twice",
                (Reason::NotFinal, _) => "follow the redirect, or correct the URL",
                (Reason::ServerForbids, _) => "use a fallback, or report the failure",
                (_, Class::Ok) => "nothing",
                (_, Class::RateLimit) => "lower concurrency if this keeps happening",
                (_, Class::Acceleration) => "lower concurrency, then raise it gradually",
                (_, Class::UpstreamCapacity) => {
                    "use a fallback model or provider, or bring your own provider key"
                }
                (_, Class::DailyQuota) => {
                    "defer the work until the quota resets, raise the quota, or use a fallback"
                }
                (_, Class::SpendCap) => "top up or raise the spend limit, or use a fallback",
                (_, Class::Overloaded) => {
                    "use a fallback model or provider if it lasts; another key does not help"
                }
                (_, Class::ServerError) => "use a fallback or contact support if it lasts",
                (_, Class::Timeout) => {
                    "stream long answers, and retry only what is safe to run twice"
                }
                (_, Class::Conflict) => "let the other request finish first",
                (_, Class::Auth) => "check the key and its permissions",
                (_, Class::InvalidRequest) => "change the request",
            })
    }
}

/// One line for a log. It leaves out the provider's message, which can quote a key.
impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.class, self.reason)?;
        match &self.request_id {
            Some(id) => write!(out, " (request {})", id.escape_debug()),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Verdict {}

/// How an attempt ended without a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// The connection was refused or dropped.
    Connection,
    /// The client stopped waiting.
    Timeout,
}

/// Why a body could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unread {
    /// It is HTML, plain text, compressed or damaged.
    NotJson,
    /// Its JSON stops part way.
    CutOff,
    /// It is over 8 MiB.
    TooLarge,
}

impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotJson => "the body is not JSON",
            Self::CutOff => "the body's JSON is cut off",
            Self::TooLarge => "the body is over 8 MiB",
        })
    }
}

/// What a response means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Class {
    /// No error.
    Ok,
    /// Too many requests or tokens in a short window.
    RateLimit,
    /// Traffic grew too fast.
    Acceleration,
    /// A router relays the 429 of the provider behind it.
    UpstreamCapacity,
    /// The day's allowance is used up.
    DailyQuota,
    /// The credit is used up, or a spend limit is reached.
    SpendCap,
    /// The provider has no capacity.
    Overloaded,
    /// The server failed.
    ServerError,
    /// The server or a gateway ran out of time.
    Timeout,
    /// Another request is changing the same thing.
    Conflict,
    /// The key is wrong or lacks a permission.
    Auth,
    /// The request can never succeed as it is.
    InvalidRequest,
}

impl Class {
    /// Whether a failure of this class clears after a short wait.
    pub fn is_transient(self) -> bool {
        !matches!(
            self,
            Self::Ok | Self::DailyQuota | Self::SpendCap | Self::Auth | Self::InvalidRequest
        )
    }

    pub(super) fn of_failed_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Auth,
            402 => Self::SpendCap,
            408 | 504 | 522 | 524 => Self::Timeout,
            409 => Self::Conflict,
            429 => Self::RateLimit,
            503 | 529 => Self::Overloaded,
            400..500 => Self::InvalidRequest,
            _ => Self::ServerError,
        }
    }
}

/// The name that tables and JSON use, such as `spend-cap`.
impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// Why a request should be sent again, or should not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The response is a whole answer.
    Succeeded,
    /// The failure clears by waiting. This is the only reason to retry.
    Transient,
    /// No short wait clears a failure of this class.
    Permanent,
    /// The server sent `x-should-retry: false`.
    ServerForbids,
    /// A stream ended with no error, but without its final event. Only the caller knows whether its output was used.
    IncompleteStream,
    /// A stream failed in a way that clears, but a part of it has been passed on.
    PassedOn,
    /// A success whose JSON stops part way. The server may have done the work.
    IncompleteBody,
    /// A 1xx or 3xx, which is neither an answer nor a failure.
    NotFinal,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Succeeded => "the request succeeded",
            Self::Transient => "this failure clears by waiting",
            Self::Permanent => "waiting does not help",
            Self::ServerForbids => "the server says not to retry",
            Self::IncompleteStream => {
                "the stream ended without its final event, and a retry would repeat its output"
            }
            Self::IncompleteBody => "the answer was cut off, and the server may have done the work",
            Self::PassedOn => "a retry would repeat the output that was passed on",
            Self::NotFinal => "this is a redirect or an interim response",
        })
    }
}
