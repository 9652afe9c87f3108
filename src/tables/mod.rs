//! The facts in `rules/`, compiled in, with a team's own table files on top.

#[cfg(feature = "cli")]
pub(crate) mod libraries;
pub(crate) mod providers;

/// Everything that is known about providers and libraries.
#[derive(Debug, Default)]
pub struct Tables {
    pub(crate) providers: providers::Providers,
    #[cfg(feature = "cli")]
    pub(crate) libraries: libraries::Libraries,
}
