use enq_core::{AsView, Buffer, View};

/// It could pass a check with one buffer, and then give the other.
struct Fickle(Buffer<u32>, Buffer<u32>, std::cell::Cell<bool>);

impl AsView<u32> for Fickle {
    fn view(&self) -> View<'_, u32> {
        if self.2.replace(true) { self.0.view() } else { self.1.view() }
    }
}

fn main() {}
