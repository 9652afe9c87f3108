//! The layers of a call path, each with its pauses.

use super::CallPath;
use crate::layer::{Count, Neighbour, Origin, Pause, Role};

/// One layer of a path.
#[derive(Clone, Debug)]
pub(crate) struct Step<'a> {
    pub(crate) origin: &'a Origin,
    pub(crate) attempts: Count,
    /// `None` if one of them cannot be seen.
    pub(crate) pauses: Option<Pauses>,
    /// It is the layer that the path was simulated from.
    pub(crate) is_own: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Pauses {
    /// Before each further try. A long or endless layer has only those that show the trend.
    pub(crate) between: Vec<Length>,
    /// After the final failure.
    pub(crate) last: Option<Length>,
    /// No later pause is longer than the longest here.
    pub(crate) has_ceiling: bool,
}

/// The least and the most, in seconds. They differ only if the pause is random.
pub(crate) type Length = (f64, f64);

impl<'a> CallPath<'a> {
    /// Outermost first.
    pub(crate) fn steps(self) -> Vec<Step<'a>> {
        let CallPath {
            layer, behaviour, ..
        } = self;
        let other = |neighbour: &'a Neighbour| Step {
            origin: &neighbour.origin,
            attempts: neighbour.attempts,
            pauses: Pauses::new(&neighbour.schedule, &neighbour.last_pause),
            is_own: false,
        };
        let own = (layer.role != Role::Bare).then(|| Step {
            origin: &layer.origin,
            attempts: behaviour.attempts,
            pauses: Pauses::new(&behaviour.pauses, &behaviour.last_pause),
            is_own: true,
        });
        (behaviour.outer.iter().map(other).chain(own))
            .chain(behaviour.inner.iter().map(other))
            .collect()
    }
}

impl Pauses {
    fn new(between: &[Pause], last: &Option<Pause>) -> Option<Self> {
        let length = |pause: &Pause| {
            let (least, most) = pause.seconds?;
            Some((if pause.is_random { least } else { most }, most))
        };
        Some(Self {
            between: between.iter().map(length).collect::<Option<_>>()?,
            last: last
                .as_ref()
                .map_or(Some(None), |pause| length(pause).map(Some))?,
            has_ceiling: between.last().is_some_and(|pause| pause.has_ceiling),
        })
    }
}
