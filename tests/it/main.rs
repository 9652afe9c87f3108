//! Tests of the real binary.

#![cfg(feature = "cli")]

mod accuracy;
mod cache;
mod cases;
mod classify;
mod classify_cli;
mod cli;
mod common;
mod fix;
mod fixtures;
mod on_demand;
mod robustness;
mod server;
mod server_client;
