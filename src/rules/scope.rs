//! Which kinds of layer a rule applies to.

use crate::layer::Role;
use crate::layer::subject::Subject;
use crate::tables::providers::Target;

/// Every rule applies to an ordinary retry of a remote call. This lists what else it applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Also {
    Reask,
    Reconnect,
    UnknownTarget,
    /// A use on which no failure goes round.
    NeverFiring,
    /// A framework's layer that the user has not set up.
    ByDefault,
}

pub(super) fn applies(also: &[Also], subject: Subject) -> bool {
    let fits_role = match subject.layer.role {
        Role::Retry => true,
        Role::Reask => also.contains(&Also::Reask),
        Role::Reconnect => also.contains(&Also::Reconnect),
        Role::Bare => false,
    };
    let fits_target = match subject.target() {
        Target::Local => false,
        Target::Unknown => also.contains(&Also::UnknownTarget),
        _ => true,
    };
    let fires = subject.retried().next().is_some();
    let is_users = !subject.usage.is_by_default || also.contains(&Also::ByDefault);
    fits_role && fits_target && is_users && (fires || also.contains(&Also::NeverFiring))
}
