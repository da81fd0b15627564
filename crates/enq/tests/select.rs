//! Choosing a device by name.

use enq::ErrorKind;

#[test]
fn a_name_that_no_device_could_have_is_an_invalid_argument() {
    for name in ["", "gpu", "cuda:", "cuda:x", "cuda:-1", "cuda:0:0", "cpu:1"] {
        let error = enq::device(name).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::InvalidArgument { .. }), "{name}: {error}");
        assert!(error.to_string().contains("cuda[:N]"), "{name}: {error}");
    }
}

#[test]
fn a_missing_device_is_an_error_and_no_fallback() {
    for name in ["cuda:4096", "hip:4096"] {
        let error = enq::device(name).unwrap_err();
        assert!(!matches!(error.kind(), ErrorKind::InvalidArgument { .. }), "{name}: {error}");
    }
}

#[test]
fn a_backend_that_is_not_built_names_its_feature() {
    for (name, built) in [("cpu", cfg!(feature = "cpu")), ("cuda", cfg!(feature = "cuda"))] {
        let feature = format!("without its `{name}` feature");
        let blamed = enq::device(name).is_err_and(|error| error.to_string().contains(&feature));
        assert_eq!(blamed, !built, "{name}");
    }
}

#[test]
fn every_listed_device_opens_under_its_name() -> enq::Result<()> {
    let ids: Vec<_> = enq::backends().iter().flat_map(|b| b.devices()).flatten().collect();
    assert_eq!(ids.iter().any(|id| id.to_string() == "cpu"), cfg!(feature = "cpu"));
    for id in ids {
        let device = enq::device(&id.to_string())?;
        assert_eq!(device.id(), id);
        assert_eq!(enq::device(&format!(" {id} ").to_uppercase())?, device);
    }
    Ok(())
}
