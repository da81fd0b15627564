//! Which implementation a device gets.

use enq_core::{BackendId, DeviceId, DeviceInfo, ErrorKind, Queue, Result};
use enq_fake::Fake;
use enq_kit::{Implementations, Provider, Route, Vendor};

const NONE: Implementations = Implementations::NONE;
const LIBRARIES: Implementations = NONE.vendor(Vendor::Nvidia).vendor(Vendor::Amd);

fn refusal(route: Result<Route>) -> String {
    let error = route.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Unsupported { .. }), "{error}");
    error.to_string()
}

#[test]
fn the_cpu_gets_host_code_before_kernels() -> Result<()> {
    let cpu = Queue::new(&enq_cpu::device()?)?;
    assert_eq!(LIBRARIES.kernel().host().route("f", &cpu)?, Route::Host);
    assert_eq!(LIBRARIES.kernel().route("f", &cpu)?, Route::Kernel);
    Ok(())
}

#[test]
fn a_gpu_of_an_unknown_vendor_gets_kernels_or_a_refusal_that_says_what_would_do() -> Result<()> {
    let gpu = Queue::new(&Fake::new(0).open()?)?;
    assert_eq!(LIBRARIES.host().kernel().route("f", &gpu)?, Route::Kernel);
    let text = refusal(NONE.host().vendor(Vendor::Amd).route("f", &gpu));
    assert!(text.contains("fake:0. Use a device with host memory, or a HIP device"), "{text}");
    Ok(())
}

#[test]
fn a_vendors_device_gets_that_vendors_library_before_kernels() {
    for (backend, vendor, other) in [
        (BackendId::CUDA, Vendor::Nvidia, Vendor::Amd),
        (BackendId::HIP, Vendor::Amd, Vendor::Nvidia),
    ] {
        let mut gpu = DeviceInfo::new(DeviceId::numbered(backend, 0), String::new(), 0);
        assert_eq!(
            NONE.host().kernel().find(Provider::Enq, &gpu),
            None,
            "it does not claim to run kernels yet"
        );
        gpu.launch_limits = Some(Default::default());
        assert_eq!(
            LIBRARIES.host().kernel().find(Provider::Enq, &gpu),
            Some(Route::Vendor(vendor))
        );
        assert_eq!(NONE.kernel().vendor(other).find(Provider::Enq, &gpu), Some(Route::Kernel));
        assert_eq!(
            NONE.kernel().provider(Provider::Cudnn).find(Provider::Enq, &gpu),
            Some(Route::Kernel)
        );

        let on_request = NONE.kernel().provider(Provider::Vendor);
        assert_eq!(on_request.find(Provider::Enq, &gpu), Some(Route::Kernel));
        assert_eq!(on_request.find(Provider::Vendor, &gpu), Some(Route::Vendor(vendor)));
        assert_eq!(NONE.kernel().find(Provider::Vendor, &gpu), Some(Route::Kernel));
    }
}

#[test]
fn a_provider_that_is_named_never_falls_back() -> Result<()> {
    let (gpu, own) = (Fake::new(0).open()?, NONE.host().kernel());
    let with_cudnn = own.provider(Provider::Cudnn);
    assert_eq!(with_cudnn.route_for(Provider::Enq, "f", &gpu)?, Route::Kernel);
    let text = refusal(with_cudnn.route_for(Provider::Cudnn, "f", &gpu));
    assert!(text.contains("f with cuDNN") && text.contains("needs a CUDA device"), "{text}");
    assert!(refusal(own.route_for(Provider::Cudnn, "f", &gpu)).contains("no such provider"));
    Ok(())
}
