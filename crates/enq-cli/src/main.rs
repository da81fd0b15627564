//! The enq program: lists devices, solves linear systems and checks a device.

fn main() {}
