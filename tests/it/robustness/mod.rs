//! The binary on files as people save them, on absurd input, and on code that says the same in other ways.

mod absurd;
mod files;
mod forwarders;
mod names;
mod properties;
mod rewrites;
mod saved;
mod tokens;
mod uses;
