//! What only shows when a kernel's IR is built: its launch is refused, on every device.

use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

mod imported {
    #[enq_kernel::device_fn]
    pub(crate) fn step<T: enq_kernel::Int>(x: T) -> T {
        x + T::ONE
    }
}

#[test]
fn a_plain_function_that_hides_a_device_function_is_not_passed_over() {
    use imported::*;

    fn step<T>(x: T) -> T {
        x
    }

    #[kernel]
    fn advance(y: &mut u32) {
        *y = step(*y);
    }

    let q = Queue::new(&enq_cpu::device().unwrap()).unwrap();
    let error = q.launch(1, advance(&mut q.zeros(1).unwrap())).unwrap_err().to_string();
    assert!(error.contains("another function hides the device function `step`"), "{error}");
}

#[test]
fn an_enums_own_equality_is_not_passed_over() {
    #[derive(Clone, Copy, KernelType)]
    #[repr(u8)]
    enum Card {
        Ace,
        Joker,
    }

    impl PartialEq for Card {
        fn eq(&self, other: &Self) -> bool {
            matches!((self, other), (Self::Joker, _) | (_, Self::Joker) | (Self::Ace, Self::Ace))
        }
    }

    #[kernel]
    fn beats(card: Card, y: &mut u32) {
        *y = (card == Card::Ace) as u32;
    }

    let q = Queue::new(&enq_cpu::device().unwrap()).unwrap();
    let error = q.launch(1, beats(Card::Joker, &mut q.zeros(1).unwrap())).unwrap_err().to_string();
    assert!(error.contains("Card` has a `PartialEq` of its own"), "{error}");
}

#[test]
fn recursion_through_methods_and_arguments_is_refused() {
    #[derive(Clone, Copy, KernelType)]
    #[repr(C)]
    struct Count(u32);

    #[device_fn]
    impl Count {
        fn is_even(self) -> bool {
            self.0 == 0 || Count(self.0 - 1).is_odd()
        }

        fn is_odd(self) -> bool {
            self.0 != 0 && Count(self.0 - 1).is_even()
        }
    }

    #[device_fn]
    fn apply(f: impl Fn(u32) -> u32, x: u32) -> u32 {
        f(x)
    }

    #[device_fn]
    fn halve(x: u32) -> u32 {
        if x < 2 { x } else { apply(halve, x / 2) }
    }

    #[kernel]
    fn parity(y: &mut u32) {
        *y = Count(*y).is_even() as u32;
    }

    #[kernel]
    fn top_bit(y: &mut u32) {
        *y = halve(*y);
    }

    let q = Queue::new(&enq_cpu::device().unwrap()).unwrap();
    let error = q.launch(1, parity(&mut q.zeros(1).unwrap())).unwrap_err().to_string();
    assert!(error.contains("`is_even` is recursive"), "{error}");
    let error = q.launch(1, top_bit(&mut q.zeros(1).unwrap())).unwrap_err().to_string();
    assert!(error.contains("`halve` is recursive"), "{error}");
}

#[test]
fn a_method_with_a_built_in_name_cannot_hide_a_release_from_a_split_kernel() {
    #[derive(Clone, Copy, KernelParam)]
    struct Flag {
        word: Atomics<u32>,
    }

    #[device_fn]
    impl Flag {
        fn max(&self, value: u32) -> u32 {
            self.word[0].fetch_max(value, MemoryOrder::Release)
        }

        fn min(&self, value: u32) -> u32 {
            self.word[0].fetch_min(value, MemoryOrder::Relaxed)
        }
    }

    #[kernel]
    fn publish(g: Group, data: Cells<u32>, word: Atomics<u32>) {
        data[g.global_id(0)] = 7;
        let flag = Flag { word };
        let _ = flag.max(1);
    }

    #[kernel]
    fn lower(_g: Group, word: Atomics<u32>) {
        let flag = Flag { word };
        let _ = flag.min(3);
    }

    let (q, range) = (Queue::new(&enq_cpu::device().unwrap()).unwrap(), NdRange::new(4, 4));
    let (mut data, mut word) = (q.zeros(4).unwrap(), q.filled(1, 9).unwrap());
    let error = q.launch(range, publish(&mut data, &mut word)).unwrap_err().to_string();
    assert!(error.contains("the method `max`") && error.contains("rename it"), "{error}");
    q.launch(range, lower(&mut word)).unwrap();
    assert_eq!(q.download(&word).unwrap().wait().unwrap(), [3]);
}
