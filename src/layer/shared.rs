//! Writes what an [`Arc`] holds, and reads it back into one of its own.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) trait Shared {
    type Plain: DeserializeOwned;
    fn plain(&self) -> impl Serialize;
    fn share(plain: Self::Plain) -> Self;
}

impl<T: Serialize + ?Sized> Shared for Arc<T>
where
    Box<T>: DeserializeOwned,
{
    type Plain = Box<T>;
    fn plain(&self) -> impl Serialize {
        &**self
    }
    fn share(plain: Box<T>) -> Self {
        plain.into()
    }
}

impl<T: Shared> Shared for Option<T> {
    type Plain = Option<T::Plain>;
    fn plain(&self) -> impl Serialize {
        self.as_ref().map(T::plain)
    }
    fn share(plain: Self::Plain) -> Self {
        plain.map(T::share)
    }
}

pub(super) fn serialize<S: Serializer>(value: &impl Shared, to: S) -> Result<S::Ok, S::Error> {
    value.plain().serialize(to)
}

pub(super) fn deserialize<'de, T: Shared, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::Plain::deserialize(from).map(T::share)
}
