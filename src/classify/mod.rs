//! Says what one HTTP response means and what to do about it.

/// What a response means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Ok,
    RateLimit,
    Acceleration,
    UpstreamCapacity,
    DailyQuota,
    SpendCap,
    Overloaded,
    ServerError,
    Timeout,
    Conflict,
    Auth,
    InvalidRequest,
}
