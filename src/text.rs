//! Lines and fingerprints of text. A project's text ends its lines with LF or CRLF.

pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    let before = &text.as_bytes()[..offset.min(text.len())];
    memchr::memrchr(b'\n', before).map_or(0, |at| at + 1)
}

/// The offset after the line's break.
pub(crate) fn line_end(text: &str, offset: usize) -> usize {
    let rest = &text.as_bytes()[offset..];
    memchr::memchr(b'\n', rest).map_or(text.len(), |at| offset + at + 1)
}

/// FNV-1a. Baselines and services store these, and no hasher that we depend on
/// promises the same value in every release.
pub(crate) fn fingerprint(key: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", key.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}
