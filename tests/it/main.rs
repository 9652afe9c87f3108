//! Tests of the real binary.

#![cfg(feature = "cli")]

mod accuracy;
mod cases;
mod fixtures;
mod server;
mod server_client;
