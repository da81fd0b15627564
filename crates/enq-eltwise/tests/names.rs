//! Layouts and algorithms, from their names and their numbers.

use enq_eltwise::{Alg, Block, TensorLayout};

#[test]
fn a_tag_gives_the_strides_and_blocks_of_its_letters() {
    let block = |dim, size| Block { dim, size };
    let check = |dims: &[usize], tag, strides: &[usize], blocks: &[Block], len| {
        let layout = TensorLayout::from_tag(dims, tag).unwrap();
        assert_eq!(
            (layout.strides(), layout.blocks(), layout.storage_len()),
            (strides, blocks, len),
            "{tag}"
        );
    };
    for tag in ["abx", "abcd", "abcdef", "nchw", "x"] {
        check(&[2, 3, 4, 5], tag, &[60, 20, 5, 1], &[], 120);
    }
    for tag in ["axb", "acdb", "nhwc"] {
        check(&[2, 3, 4, 5], tag, &[60, 1, 15, 3], &[], 120);
    }
    for tag in ["aBx16b", "aBcd16b", "nChw16c"] {
        check(&[2, 17, 4, 5], tag, &[640, 320, 80, 16], &[block(1, 16)], 1280);
    }
    check(&[33, 3, 2], "ABx32a16b", &[1024, 1024, 512], &[block(0, 32), block(1, 16)], 2048);
    check(&[7], "aBx16b", &[1], &[], 7);
    check(&[2, 0, 3], "abx", &[3, 3, 1], &[], 0);
}

#[test]
fn the_last_block_varies_fastest() {
    let layout = TensorLayout::from_tag(&[8, 3], "AB2a4b2a").unwrap();
    assert_eq!(layout.offset(&[7, 2]), Some(16 + 8 + 2 * 2 + 1));
    assert_eq!((layout.offset(&[7, 3]), layout.offset(&[7])), (None, None));
    let axes: Vec<_> =
        layout.axes().map(|axis| [axis.dim, axis.size, axis.stride, axis.weight]).collect();
    assert_eq!(axes, [[0, 2, 16, 4], [1, 1, 16, 4], [0, 2, 8, 2], [1, 4, 2, 1], [0, 2, 1, 1]]);
}

#[test]
fn a_bad_layout_is_refused_with_its_fault() {
    let (tagged, huge) = (|tag| TensorLayout::from_tag(&[2, 3, 4], tag), 1 << (usize::BITS - 2));
    for (result, words) in [
        (tagged(""), "named once"),
        (tagged("ab"), "named once"),
        (tagged("aabc"), "named once"),
        (tagged("abé"), "not a dimension"),
        (tagged("aBc"), "needs a block"),
        (tagged("abc16b"), "must be a capital"),
        (tagged("aBc0b"), "not a block"),
        (tagged("aBc16"), "not a block"),
        (tagged("aBc99999999999999999999b"), "not a block"),
        (tagged("aBc2b2b2b2b2b"), "the limit is 4"),
        (TensorLayout::row_major(&[]), "1 to 8"),
        (TensorLayout::row_major(&[1; 9]), "1 to 8"),
        (TensorLayout::row_major(&[huge, 4]), "more than the limit"),
        (TensorLayout::strided(&[huge, 4], &[0, 0]), "more than the limit"),
        (TensorLayout::strided(&[2, 2], &[usize::MAX, 1]), "more than the limit"),
        (TensorLayout::strided(&[2, 2], &[1]), "for 2 dimensions"),
        (TensorLayout::blocked(&[2, 2], &[0, 0], &[]), "once"),
        (
            TensorLayout::blocked(&[2], &[0], &[Block { dim: 1, size: 2 }]),
            "one of the 1 dimensions",
        ),
    ] {
        let text = result.unwrap_err().to_string();
        assert!(text.contains(words), "{text:?} lacks {words:?}");
    }
}

#[test]
fn all_28_algorithms_parse_from_their_short_and_long_names() {
    assert_eq!((Alg::ALL.len(), Alg::ALL.iter().filter(|alg| alg.uses_dst()).count()), (28, 7));
    for &alg in Alg::ALL {
        let long = format!("eltwise_{alg}").replace("_dst", "_use_dst_for_bwd");
        assert_eq!([alg.name().parse::<Alg>().unwrap(), long.parse().unwrap()], [alg; 2]);
    }
    assert!("gelu".parse::<Alg>().unwrap_err().to_string().contains("gelu_erf"));
}
