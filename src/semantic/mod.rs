//! Facts about code, read from the IR and shared by all threads. It knows no values.

#![deny(clippy::disallowed_methods)]

pub(crate) mod callers;
pub(crate) mod effects;
pub(crate) mod environment;
pub(crate) mod facts;
pub(crate) mod outside;
pub(crate) mod walk;

use std::sync::Arc;

use crate::frontend::memo::Memo;
use crate::frontend::outline::DefId;

/// What has been worked out so far for one program.
#[derive(Default)]
pub(crate) struct Cache {
    own_effects: Memo<DefId, Arc<effects::OwnEffects>>,
    effects: Memo<(DefId, effects::Effects), bool>,
    callers: Memo<DefId, Arc<[DefId]>>,
    subtypes: Memo<DefId, Arc<[DefId]>>,
    builders: Memo<(DefId, Option<crate::frontend::ir::Name>), Arc<[DefId]>>,
}
