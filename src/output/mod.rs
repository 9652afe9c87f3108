//! Turns findings and call paths into text.
