//! Tests of the Python front end.

mod lowering;
mod outlining;
mod render;
mod resolution;
