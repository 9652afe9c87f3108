//! What the simulation found out about a piece of code. Rules read this and nothing else.

mod queries;
mod shared;
pub(crate) mod subject;
mod trials;

pub(crate) use queries::{compare, rank, worst};
pub(crate) use trials::{Decoy, Instead, LostRetry, Trials, ZeroCount};

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::classify::Class;
use crate::project::{FileId, Language, Span};
use crate::tables::libraries::LibraryKind;
use crate::tables::providers::{Sample, Target};

/// Everything found in one definition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) layers: Vec<Layer>,
    pub(crate) header_faults: Vec<HeaderFault>,
    pub(crate) fan_outs: Vec<FanOut>,
    pub(crate) zero_counts: Vec<ZeroCount>,
}

/// A construct that runs the same operation again because it failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) origin: Origin,
    pub(crate) role: Role,
    pub(crate) language: Language,
    /// The function that holds it, with its class or type: `Client.send`.
    pub(crate) function: String,
    /// One for each request that it wraps and each way in which it is set up. Never empty.
    pub(crate) uses: Vec<Use>,
}

/// Where a layer comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The loop's header, the recursive call, or the call that built the library's policy or client.
    pub(crate) site: Span,
    /// The whole loop or recursive function; for a library, the same as `site`.
    pub(crate) extent: Span,
    pub(crate) form: Form,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Form {
    Loop,
    Recursion,
    Library(#[serde(with = "shared")] Arc<LibraryUse>),
}

/// A library, as of the version that the project uses.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LibraryUse {
    /// The key of its table: `openai`.
    pub(crate) name: String,
    /// "the OpenAI SDK"
    pub(crate) title: String,
    /// "openai 3.77.0, from uv.lock", or "openai 3.77.0 assumed".
    pub(crate) version: String,
    pub(crate) kind: LibraryKind,
    pub(crate) knob: Option<String>,
    pub(crate) offers_jitter: bool,
    pub(crate) passes_server_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Retry,
    /// It repeats only after a bad answer, or after a repair that fits the failure.
    Reask,
    /// It goes on after success, and is endless on purpose.
    Reconnect,
    /// A call of a client with nothing around it. Only `budget` looks for these.
    Bare,
}

/// One request under a layer, and what the layer does on each way that it can fail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Use {
    /// Where a helper, or a policy that is kept for later, is applied. `None` when the layer wraps the
    /// request in place.
    pub(crate) applied_at: Option<Span>,
    /// The function that a budget path starts in, and its header.
    pub(crate) entry: (String, Span),
    pub(crate) request: Request,
    pub(crate) behaviours: Vec<Behaviour>,
    pub(crate) trials: Trials,
    /// Why the layer cannot fire for a failure that it is meant for.
    pub(crate) defect: Option<Defect>,
    /// It runs on a framework's own defaults, so how it pauses and what it retries are not the user's choices.
    pub(crate) is_by_default: bool,
    /// The files whose code was read to find this.
    #[serde(with = "shared")]
    pub(crate) reads: Arc<[FileId]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    /// The call, in the user's code.
    pub(crate) site: Span,
    /// `None` for an opaque call, which no table describes.
    #[serde(with = "shared")]
    pub(crate) library: Option<Arc<LibraryUse>>,
    /// Where the client was built, if that was seen.
    pub(crate) client: Option<Span>,
    pub(crate) target: Target,
    /// The provider table that the failures came from.
    pub(crate) provider: String,
    /// Upper case, where known.
    pub(crate) method: Option<String>,
    pub(crate) timeout: Timeout,
    /// Every attempt carries the same idempotency key.
    pub(crate) has_stable_key: bool,
}

/// The limit on one attempt, from the call, its client or an enclosing scope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Timeout {
    Missing,
    Seconds(f64),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Failure {
    Response(#[serde(with = "shared")] Arc<Sample>),
    /// The connection is refused.
    Connection,
    Timeout,
    /// A stream breaks after its first chunk.
    CutStream,
    /// The request succeeds and its answer does not parse.
    BadAnswer,
    /// An opaque call raises whatever its handler names.
    Unspecified,
}

/// The `Retry-After` of a 429. The last three exist only where something reads the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum ServerWait {
    Absent,
    Short,
    Long,
    Date,
}

impl ServerWait {
    /// The wait asked for, when it is spelled as a number.
    pub(crate) fn seconds(self) -> Option<f64> {
        match self {
            Self::Short => Some(7.0),
            Self::Long => Some(86_400.0),
            Self::Absent | Self::Date => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Count {
    Exactly(u64),
    /// A deadline ends it, so the number varies from run to run.
    About(u64),
    Unbounded,
    /// There is a limit, but its value cannot be seen.
    Unknown,
}

/// What a layer does when a request fails in one way every time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Behaviour {
    pub(crate) failure: Failure,
    pub(crate) server_wait: ServerWait,
    /// This layer's own tries, the first included.
    pub(crate) attempts: Count,
    /// Requests on the wire, through every layer.
    pub(crate) requests: Count,
    /// Timeouts plus pauses at worst, leaving out the server's waits. Infinite if unbounded.
    pub(crate) seconds: Option<f64>,
    /// Going round depended on a test of the failure that could not be read.
    pub(crate) is_doubtful: bool,
    /// The code picks this failure out by its status, class or text, and not by a wide handler.
    pub(crate) is_named: bool,
    /// The server's wait is read, and no run with one came to its end.
    pub(crate) has_untried_wait: bool,
    /// The handler or match arm that takes the failure.
    pub(crate) handler: Option<Span>,
    /// The pause before each further try. A long or endless layer gives those up to where the trend is settled.
    pub(crate) pauses: Vec<Pause>,
    /// A pause after the final failure.
    pub(crate) last_pause: Option<Pause>,
    /// The other layers that retry this failure beneath this one, outermost first.
    pub(crate) inner: Vec<Neighbour>,
    /// An SDK that retries above this layer, which was handed to it as its transport.
    pub(crate) outer: Option<Neighbour>,
    /// A layer beneath may retry or pause, but its settings cannot be seen.
    pub(crate) has_hidden_inner: bool,
    pub(crate) deadline: Deadline,
    /// Each attempt waits on a rate limiter.
    pub(crate) is_rate_limited: bool,
    /// Control falls out after the last failure as if all were well.
    pub(crate) swallowed: Option<Swallowed>,
    pub(crate) hazards: Vec<Hazard>,
}

/// All the sleeping between two tries, over every path that goes round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    /// The sleep call; `None` when there is no pause at all.
    pub(crate) site: Option<Span>,
    /// The least and the most, or `None` when the length cannot be seen.
    pub(crate) seconds: Option<(f64, f64)>,
    pub(crate) is_random: bool,
    pub(crate) is_from_server: bool,
    /// It passed through `min` or the like.
    pub(crate) has_ceiling: bool,
    /// It is the server's wait under a ceiling, although its length cannot be seen.
    pub(crate) is_cut: bool,
    /// It sleeps the thread while an async function is running.
    pub(crate) blocks_executor: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Neighbour {
    pub(crate) origin: Origin,
    pub(crate) attempts: Count,
    pub(crate) pauses: bool,
    /// As [`Behaviour::pauses`] and [`Behaviour::last_pause`].
    pub(crate) schedule: Vec<Pause>,
    pub(crate) last_pause: Option<Pause>,
    pub(crate) obeys_server_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Deadline {
    None,
    /// The clock is checked, or a timeout encloses the layer.
    Kept,
    /// The clock is checked, but a pause runs past the deadline.
    Overrun,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Swallowed {
    ImplicitNone,
    /// A name that only success binds is read here.
    UnboundName(Span),
    /// `Ok(..)` is returned here.
    ClaimsSuccess(Span),
    /// The failed response is used here as an answer.
    GoesOn(Span),
}

/// Something that goes wrong on a later try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Hazard {
    /// This arithmetic overflows on the given try.
    Overflow { site: Span, attempt: u64 },
    /// Chunks that were already passed on are passed on again here.
    Replay(Span),
    /// The file or iterator made here is sent again without being rewound.
    SpentBody(Span),
    /// A write or tool call here succeeds and is then repeated.
    RepeatedEffect(Span),
    /// The next try uses another API key.
    SwitchesKey,
    /// The next try asks for fewer output tokens.
    LowersMaxTokens,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Defect {
    /// The decorated function is a generator, or a coroutine under a library that cannot await it.
    RunsLater,
    /// The error is caught here and not raised again, or raised as something else.
    Intercepted(Span),
    /// The client never raises these classes.
    NeverRaised(Vec<String>),
    /// A bad status comes back as a response, and nothing turns it into an error.
    StatusNotRaised,
    /// This `?` leaves the loop on a bad status, ahead of the test for it.
    LeavesFirst(Span),
    /// This sleep is never awaited.
    SleepNotAwaited(Span),
    /// The library's model says why, in words that follow "this retry never fires: ".
    Stated(String),
    /// A transport turns one request away unsent, for a reason that its model states.
    Refuses(String),
}

/// A wait header that is read in a way that a valid response breaks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HeaderFault {
    pub(crate) function: String,
    pub(crate) header: String,
    pub(crate) read: Span,
    /// Where it raises, panics or goes wrong.
    pub(crate) site: Span,
    pub(crate) kind: HeaderFaultKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum HeaderFaultKind {
    Missing,
    HttpDate,
    /// The provider's real value, given here, is read as a number of seconds.
    WrongFormat(String),
}

/// LLM calls that all start at once, with no limiter on the way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FanOut {
    pub(crate) function: String,
    pub(crate) site: Span,
    pub(crate) request: Request,
    /// `None` when it is up to the caller.
    pub(crate) size: Option<u64>,
}

impl Failure {
    pub(crate) fn status(&self) -> Option<u16> {
        self.sample().map(|sample| sample.status)
    }

    pub(crate) fn class(&self) -> Option<Class> {
        self.sample().map(|sample| sample.class)
    }

    pub(crate) fn sample(&self) -> Option<&Sample> {
        match self {
            Self::Response(sample) => Some(sample),
            _ => None,
        }
    }

    /// As `budget --on` spells it.
    pub(crate) fn label(&self) -> &str {
        match self {
            Self::Response(sample) => &sample.label,
            Self::Connection => "connection",
            Self::Timeout => "timeout",
            Self::CutStream => "cut stream",
            Self::BadAnswer => "bad answer",
            Self::Unspecified => "error",
        }
    }
}

impl Behaviour {
    pub(crate) fn is_retried(&self) -> bool {
        !matches!(self.attempts, Count::Exactly(0 | 1))
    }
}
