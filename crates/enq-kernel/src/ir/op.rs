//! The operations of the IR.

/// What an instruction of the IR does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Compares two numbers; or for equality, two vectors, complex numbers or enums.
    Compare(Relation),
    /// Computes on numbers, on complex numbers, or on vectors lane by lane. Beside a vector or a complex
    /// number, an operand may be one number.
    Numeric(Numeric),
    /// Combines, compares or moves the lanes of vectors or masks.
    Vector(VectorOp),
    /// Asks an `Item` or the `Group` where the work-item is.
    Position(Position),
    /// Waits for other work-items of the `Group`, and may exchange values with them.
    Collective(Collective),
    /// Works on cooperative matrices, or on asynchronous copies.
    Matrix(super::MatrixOp),
    /// Works on the result of [`Op::AtomicAt`].
    Atomic(AtomicOp),
    /// An element of a slice, at a checked index, for atomic operations.
    AtomicAt,
    /// Takes a memory order and a scope.
    Fence,
    /// In an unchecked kernel, waits for the kernel ahead, once its operand has been computed.
    WaitForInputs,
    /// The same, unless the launch may load early.
    WaitUnlessEarly,

    /// A tuple, an array, a vector or a complex number, from its parts in order.
    Make,
    /// A struct, from the values of the fields with these names.
    MakeStruct(&'static [&'static str]),
    /// An array or a vector with one value everywhere.
    Splat,
    FromArray,
    ToArray,
    /// One lane of a vector, at an index that is not checked.
    LaneOf,
    /// `as`, to the type of the result.
    Cast,
    FromBits,
    /// Its operand, unchanged.
    Identity,

    /// The length of an array or a slice, through any references.
    Len,
    IsEmpty,
    /// A part of a slice or of a borrowed array, from its start and its length, with no check.
    Subslice,
    /// Takes a reference to the `Option`, as does [`Op::IsNone`].
    IsSome,
    IsNone,
    /// Whether an index of any integer type is below a length.
    InBounds,
    /// Reads a vector from an address and an index, with one access and no check.
    LoadPack,
    /// Writes a vector to an address and an index, likewise.
    StorePack,
    /// A reference to the element at an index from a `Ptr`, with no check.
    Follow,

    /// Ends the work-item after a fault, if its operand, a count of iterations, says that it is time to look.
    CheckFaults,
    /// Ends the work-item after a fault, if its operand, a loop's counter, has 64 bits.
    CheckFaultsIfWide,
    /// A side effect, which keeps a C++ compiler from assuming that a loop ends.
    KeepLooping,
}

/// Defines enums of operations, each with the name that it has in Rust.
macro_rules! families {
    ($($(#[$doc:meta])* $family:ident { $($variant:ident $name:literal)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $family {
            $($variant),*
        }

        impl $family {
            /// The name of the Rust function, which the C++ prelude's names follow.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    )*};
}

families! {
    Relation {
        Eq "eq" Ne "ne" Lt "lt" Le "le" Gt "gt" Ge "ge"
    }

    /// `types::ops` defines what each means.
    Numeric {
        // Any number.
        Add "add" Sub "sub" Mul "mul" Div "div" Neg "neg" MulAdd "mul_add"
        // Integers and `bool`.
        And "and" Or "or" Xor "xor" Not "not"
        // Integers and floats.
        Rem "rem" Abs "abs" Min "min" Max "max" Clamp "clamp" Signum "signum"
        DivEuclid "div_euclid" RemEuclid "rem_euclid"
        // Integers.
        Shl "shl" Shr "shr" CountOnes "count_ones" LeadingZeros "leading_zeros"
        TrailingZeros "trailing_zeros" ReverseBits "reverse_bits" SwapBytes "swap_bytes"
        RotateLeft "rotate_left" RotateRight "rotate_right" Pow "pow" DivCeil "div_ceil"
        SaturatingAdd "saturating_add"
        SaturatingSub "saturating_sub" MulHigh "mul_high"
        // The counter of a `for` loop.
        Succ "succ" Pred "pred" CheckedStep "checked_step" HasRoom "has_room" ChunkEnd "chunk_end"
        ChunkStart "chunk_start" Advance "advance" Retreat "retreat"
        // Floats.
        Sqrt "sqrt" Recip "recip" Floor "floor" Ceil "ceil" Round "round"
        RoundTiesEven "round_ties_even" Trunc "trunc" Fract "fract" Copysign "copysign"
        IsNan "is_nan" IsFinite "is_finite" IsInfinite "is_infinite"
        IsSignNegative "is_sign_negative" ToBits "to_bits" Powi "powi" Exp "exp" Exp2 "exp2"
        ExpM1 "exp_m1" Ln "ln" Log2 "log2" Log10 "log10" Ln1p "ln_1p" Powf "powf" Sin "sin"
        Cos "cos" Tan "tan" Asin "asin" Acos "acos" Atan "atan" Atan2 "atan2" Sinh "sinh"
        Cosh "cosh" Tanh "tanh" Asinh "asinh" Acosh "acosh" Atanh "atanh" Cbrt "cbrt" Hypot "hypot"
        Erf "erf" Erfc "erfc" ExpApprox "exp_approx" LnApprox "ln_approx" TanhApprox "tanh_approx"
        RecipApprox "recip_approx" RsqrtApprox "rsqrt_approx" SqrtApprox "sqrt_approx"
        Exp2Native "exp2_native" Log2Native "log2_native" RecipNative "recip_native"
        SinCos "sin_cos"
        // Complex numbers, and floats as those without an imaginary part.
        Re "re" Im "im" Conj "conj" Inv "inv" Norm "norm" NormSqr "norm_sqr" L1Norm "l1_norm" Arg "arg"
        ToPolar "to_polar" Scale "scale" Unscale "unscale" FromParts "from_parts" FromReal "from_real"
        Cis "cis" FromPolar "from_polar"
    }

    /// `VecN` and `Mask` define what each means.
    VectorOp {
        Sum "sum" Product "product" MinElement "min_element" MaxElement "max_element" Dot "dot"
        Cross "cross" Length "length" LengthSquared "length_squared" Normalize "normalize"
        Swizzle "swizzle" ConcatSwizzle "concat_swizzle" SimdEq "simd_eq" SimdNe "simd_ne"
        SimdLt "simd_lt" SimdLe "simd_le" SimdGt "simd_gt" SimdGe "simd_ge" Select "select" Any "any"
        All "all"
    }

    Position {
        GlobalId "global_id" GlobalSize "global_size" GlobalIndex "global_index" Item "item"
        LocalId "local_id" LocalIndex "local_index" Lane "lane" GroupId "group_id"
        GroupIndex "group_index" GroupSize "group_size" GroupLen "group_len"
        GroupCount "group_count" SubGroupId "sub_group_id" SubGroupSize "sub_group_size"
        SubGroupCount "sub_group_count"
    }

    Collective {
        RootBarrier "root_barrier" Barrier "barrier" Reduce "reduce" InclusiveScan "inclusive_scan"
        ExclusiveScan "exclusive_scan" Broadcast "broadcast" Any "any" All "all"
        SubGroupBarrier "sub_group_barrier" SubGroupReduce "sub_group_reduce"
        SubGroupInclusiveScan "sub_group_inclusive_scan"
        SubGroupExclusiveScan "sub_group_exclusive_scan" SubGroupBroadcast "sub_group_broadcast"
        SubGroupAny "sub_group_any" SubGroupAll "sub_group_all" Ballot "ballot" Shuffle "shuffle"
        ShuffleUp "shuffle_up" ShuffleDown "shuffle_down" ShuffleXor "shuffle_xor"
    }

    AtomicOp {
        Scoped "scoped" Load "load" Store "store" Swap "swap" CompareAndSwap "compare_and_swap"
        FetchAdd "fetch_add" FetchSub "fetch_sub" FetchMin "fetch_min" FetchMax "fetch_max"
        FetchAnd "fetch_and" FetchOr "fetch_or" FetchXor "fetch_xor"
    }
}

impl Numeric {
    /// Whether a routine of the vendor's maths library computes it, to within a few units in the last place.
    #[rustfmt::skip]
    pub(crate) fn is_library_function(self) -> bool {
        use Numeric::*;
        matches!(
            self,
            Exp | Exp2 | ExpM1 | Ln | Log2 | Log10 | Ln1p | Powf | Sin | Cos | Tan | Asin | Acos
                | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Cbrt | Hypot | Erf
                | Erfc | SinCos | Norm | Arg | ToPolar | Cis | FromPolar
        )
    }
}
