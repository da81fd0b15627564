//! Devices, queues, events and buffers of the enq runtime.
