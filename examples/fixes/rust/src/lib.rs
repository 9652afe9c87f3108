pub mod builders;
pub mod loops;
