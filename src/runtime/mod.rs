//! One correct retry layer.
//!
//! A [`Call`] decides when one call may send and when it must stop, and a [`Route`] is what the calls to one model share.
//! Neither does I/O or reads a clock. `Retry` drives them on tokio: as a helper with the feature `tokio`, as a
//! middleware with `reqwest-middleware`, and as a layer with `tower`.

#[cfg(any(feature = "reqwest-middleware", feature = "tower"))]
mod body;
mod call;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
#[cfg(feature = "tokio")]
mod retry;
mod route;
#[cfg(feature = "tower")]
mod service;
mod traffic;

#[cfg(feature = "tower")]
pub use body::RetryBody;
pub use call::{Admission, Call};
#[cfg(feature = "tokio")]
pub use retry::{Error, Retry};
pub use route::{Action, Event, Route, RouteLimits};
#[cfg(feature = "tower")]
pub use service::RetryService;
