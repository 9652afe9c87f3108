//! The policy, the route and one call through them.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use retrylint::classify::{self, Decision, GiveUp};
use retrylint::runtime::{self, Action, Admission, RouteLimits};

use crate::verdict::Verdict;

pyo3::create_exception!(
    retrylint,
    Refused,
    PyException,
    "The route let no request of this call through."
);

#[pyclass(frozen)]
pub(crate) struct Policy(classify::Policy);

#[pymethods]
impl Policy {
    #[new]
    #[pyo3(signature = (max_attempts=None, deadline=None, first_pause=None, max_pause=None))]
    fn new(
        max_attempts: Option<i64>,
        deadline: Option<f64>,
        first_pause: Option<f64>,
        max_pause: Option<f64>,
    ) -> PyResult<Self> {
        let default = classify::Policy::default();
        Ok(Self(classify::Policy {
            max_attempts: count("max_attempts", max_attempts, 1)?.unwrap_or(default.max_attempts),
            deadline: seconds("deadline", deadline)?.unwrap_or(default.deadline),
            first_pause: seconds("first_pause", first_pause)?.unwrap_or(default.first_pause),
            max_pause: seconds("max_pause", max_pause)?.unwrap_or(default.max_pause),
        }))
    }

    /// The pause after this attempt, for a caller that keeps count and time itself.
    fn pause(&self, verdict: &Verdict, attempt: u32) -> Option<f64> {
        let policy = classify::Policy {
            max_attempts: u32::MAX,
            ..self.0
        };
        pause(policy.decide(verdict.0.as_ref()?, attempt, Duration::ZERO))
    }
}

/// A concurrency limit, a retry budget and a circuit breaker for the calls to one model on one account.
#[pyclass(frozen, module = "retrylint")]
pub(crate) struct Route(runtime::Route);

#[pymethods]
impl Route {
    #[new]
    #[pyo3(signature = (*, max_concurrency=None, max_waiting=None, retry_budget=None, on_event=None))]
    fn new(
        max_concurrency: Option<i64>,
        max_waiting: Option<i64>,
        retry_budget: Option<i64>,
        on_event: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let default = RouteLimits::default();
        let route = runtime::Route::new(RouteLimits {
            max_concurrency: count("max_concurrency", max_concurrency, 1)?
                .unwrap_or(default.max_concurrency),
            max_waiting: count("max_waiting", max_waiting, 0)?.unwrap_or(default.max_waiting),
            retry_budget: count("retry_budget", retry_budget, 0)?.unwrap_or(default.retry_budget),
        });
        Ok(Self(match on_event.map(Callback) {
            Some(hook) => route.on_event(move |event| hook.call((Event::from(event),))),
            None => route,
        }))
    }
}

/// One decision, with the state of the route after it.
#[pyclass(frozen, get_all, module = "retrylint")]
#[derive(Debug)]
pub(crate) struct Event {
    action: String,
    reason: Option<String>,
    attempt: u32,
    kind: Option<String>,
    wait_seconds: Option<f64>,
    limit: u32,
    in_flight: u32,
    waiting: usize,
}

#[pymethods]
impl Event {
    fn __repr__(&self) -> String {
        format!("{self:?}")
    }
}

impl From<&runtime::Event> for Event {
    fn from(event: &runtime::Event) -> Self {
        Self {
            action: event.action.to_string(),
            reason: match event.action {
                Action::GiveUp(why) => Some(why.to_string()),
                _ => None,
            },
            attempt: event.attempt,
            kind: event.class.map(|class| class.to_string()),
            wait_seconds: event.wait.map(|wait| wait.as_secs_f64()),
            limit: event.limit,
            in_flight: event.in_flight,
            waiting: event.waiting,
        }
    }
}

#[pyclass]
pub(crate) struct Call(Option<runtime::Call>);

#[pymethods]
impl Call {
    #[new]
    fn new(policy: &Policy, route: Option<&Route>) -> Self {
        let route = route.map(|route| route.0.clone());
        Self(Some(runtime::Call::new(policy.0, route, Instant::now())))
    }

    /// `None` if the attempt may start, and else the longest time to wait for `wake` before asking again.
    #[pyo3(signature = (wake=None))]
    fn admit(&mut self, python: Python<'_>, wake: Option<Py<PyAny>>) -> PyResult<Option<f64>> {
        let waker = wake.map_or_else(
            || Waker::noop().clone(),
            |wake| Arc::new(Callback(wake)).into(),
        );
        match self.step(|call| call.admit(&waker, Instant::now()))? {
            None | Some(Admission::Send) => Ok(None),
            Some(Admission::Wait(longest)) => Ok(Some(longest.as_secs_f64())),
            Some(Admission::GiveUp(why)) => {
                let (kind, wait) = match why {
                    GiveUp::Held { class, wait } => Some((class.to_string(), wait.as_secs_f64())),
                    _ => None,
                }
                .unzip();
                let error = Refused::new_err(why.to_string());
                error.value(python).setattr("kind", kind)?;
                error.value(python).setattr("wait_seconds", wait)?;
                Err(error)
            }
        }
    }

    /// The pause before another attempt, if one follows. With no verdict, the attempt has succeeded.
    fn finish(&mut self, verdict: Option<&Verdict>) -> PyResult<Option<f64>> {
        let finish = |call: &mut runtime::Call| match verdict.map(|it| it.0.as_ref()) {
            Some(None) => None,
            Some(Some(verdict)) if !verdict.is_success() => {
                pause(call.fail(verdict, Instant::now()))
            }
            _ => {
                call.succeed(Instant::now());
                None
            }
        };
        Ok(self.step(finish)?.flatten())
    }

    fn close(&mut self) -> PyResult<()> {
        self.0 = None;
        INTERRUPT.take().map_or(Ok(()), Err)
    }
}

impl Call {
    fn step<T>(&mut self, step: impl FnOnce(&mut runtime::Call) -> T) -> PyResult<Option<T>> {
        let result = self.0.as_mut().map(step);
        INTERRUPT.take().map_or(Ok(result), Err)
    }
}

thread_local! {
    /// Ctrl-C can land in a callback, and is raised when the route returns.
    static INTERRUPT: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

struct Callback(Py<PyAny>);

impl Callback {
    /// A hook's own error is printed, and does not cost the call.
    fn call(&self, args: impl for<'py> PyCallArgs<'py>) {
        Python::try_attach(|python| match self.0.call1(python, args) {
            Err(error) if error.is_instance_of::<PyException>(python) => {
                error.write_unraisable(python, None)
            }
            Err(interrupt) => INTERRUPT.set(Some(interrupt)),
            Ok(_) => {}
        });
    }
}

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        self.call(());
    }
}

fn pause(decision: Decision) -> Option<f64> {
    match decision {
        Decision::Wait(pause) => Some(pause.as_secs_f64()),
        Decision::GiveUp(_) => None,
    }
}

fn count(name: &str, value: Option<i64>, least: u32) -> PyResult<Option<u32>> {
    match value {
        Some(value) if value < least.into() => Err(PyValueError::new_err(format!(
            "{name} must be {least} or more"
        ))),
        _ => Ok(value.map(|value| value.try_into().unwrap_or(u32::MAX))),
    }
}

fn seconds(name: &str, value: Option<f64>) -> PyResult<Option<Duration>> {
    match value {
        Some(value) if value.is_nan() || value < 0.0 => {
            Err(PyValueError::new_err(format!("{name} must be 0 or more")))
        }
        _ => Ok(value.map(|value| Duration::try_from_secs_f64(value).unwrap_or(Duration::MAX))),
    }
}
