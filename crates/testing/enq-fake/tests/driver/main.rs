//! The core and the shared GPU logic, on the fake driver.

mod across;
mod batches;
mod branches;
mod compiling;
mod conformance;
mod current;
mod devices;
mod direct_path;
mod failures;
mod foreign;
mod injection;
mod memory;
mod misuse;
mod outliving;
mod prefix;
mod pressure;
mod same_bits;
mod simulator;
mod transfers;
mod watching;

#[global_allocator]
static HEAP: enq_fake::heap::Counting = enq_fake::heap::Counting::new();
