//! Tests of the real binary.

#![cfg(feature = "cli")]

mod accuracy;
mod cases;
mod fixtures;
