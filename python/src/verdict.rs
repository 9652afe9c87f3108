//! The tables and their verdicts.

use std::path::PathBuf;

use http::{HeaderMap, HeaderName, StatusCode};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use retrylint::classify::{self, Fault, Response};
use retrylint::tables;

/// The built-in provider tables, with a team's own files on top.
#[pyclass(frozen, module = "retrylint")]
pub(crate) struct Tables(tables::Tables);

#[pymethods]
impl Tables {
    #[new]
    #[pyo3(signature = (*paths))]
    fn new(paths: Vec<PathBuf>) -> PyResult<Self> {
        let tables = tables::Tables::with_files(&paths);
        tables
            .map(Self)
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn _classify(
        &self,
        url: &str,
        status: u16,
        headers: Vec<(String, String)>,
        body: &[u8],
    ) -> Verdict {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            if let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) {
                // A map that is full has thousands of headers already.
                let _ = map.try_append(name, value);
            }
        }
        let status = StatusCode::from_u16(status).ok();
        Verdict(status.map(|status| self.0.classify(url, &Response::new(status, &map, body))))
    }
}

/// What a failure means.
#[pyclass(frozen, module = "retrylint")]
pub(crate) struct Verdict(pub(crate) Option<classify::Verdict>);

#[pymethods]
impl Verdict {
    #[staticmethod]
    fn _unknown() -> Self {
        Self(None)
    }

    #[staticmethod]
    fn _unanswered(timed_out: bool) -> Self {
        let fault = if timed_out {
            Fault::Timeout
        } else {
            Fault::Connection
        };
        Self(Some(classify::Verdict::unanswered(fault)))
    }

    /// The class, such as `spend-cap`, or `unknown` for an error that is not a request's.
    #[getter]
    fn kind(&self) -> String {
        self.0
            .as_ref()
            .map_or("unknown".to_owned(), |it| it.class.to_string())
    }

    /// Whether sending the same request again can succeed.
    #[getter]
    fn retry(&self) -> bool {
        self.0.as_ref().is_some_and(classify::Verdict::retry)
    }

    /// Whether the response is a whole answer.
    #[getter]
    fn is_success(&self) -> bool {
        self.0.as_ref().is_some_and(classify::Verdict::is_success)
    }

    /// How long the server asks for, uncapped.
    #[getter]
    fn wait_seconds(&self) -> Option<f64> {
        Some(self.0.as_ref()?.wait?.as_secs_f64())
    }

    /// The id to quote to the provider's support.
    #[getter]
    fn request_id(&self) -> Option<&str> {
        self.0.as_ref()?.request_id.as_deref()
    }

    /// The provider's most specific code or type for the error.
    #[getter]
    fn code(&self) -> Option<&str> {
        self.0.as_ref()?.code.as_deref()
    }

    /// What a person can do about it.
    #[getter]
    fn advice(&self) -> Option<&str> {
        self.0.as_ref().map(classify::Verdict::advice)
    }

    fn __repr__(&self) -> String {
        format!(
            "<Verdict {}>",
            self.0
                .as_ref()
                .map_or_else(|| self.kind(), ToString::to_string)
        )
    }
}
