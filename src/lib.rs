//! Finds retry misuse in code that calls LLM and HTTP APIs, and says at run time what a response means.

pub mod classify;
pub mod runtime;
pub mod tables;

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod baseline;
#[cfg(feature = "cli")]
mod budget;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod config;
#[cfg(feature = "cli")]
mod driver;
#[cfg(feature = "cli")]
mod finding;
#[cfg(feature = "cli")]
mod fix;
#[cfg(feature = "cli")]
mod frontend;
#[cfg(all(test, feature = "cli"))]
mod fuzz;
#[cfg(feature = "cli")]
mod interp;
#[cfg(feature = "cli")]
mod layer;
#[cfg(feature = "cli")]
mod outage;
#[cfg(feature = "cli")]
mod output;
#[cfg(feature = "cli")]
mod paths;
#[cfg(feature = "cli")]
mod project;
#[cfg(feature = "cli")]
mod retry;
#[cfg(feature = "cli")]
mod rules;
#[cfg(feature = "cli")]
mod save;
#[cfg(feature = "cli")]
mod semantic;
#[cfg(feature = "cli")]
mod server;
#[cfg(feature = "cli")]
mod since;
#[cfg(feature = "cli")]
mod suppression;
#[cfg(feature = "cli")]
mod text;
#[cfg(feature = "cli")]
mod workspace;
