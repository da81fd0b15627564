//! Vendors' shared libraries, opened when first needed, and their functions.

use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use enq_backend::{Error, Result};

/// A shared library that may be missing. The outcome of the first attempt lasts for the process.
#[derive(Debug)]
pub struct Library {
    name: &'static str,
    file_names: fn() -> Vec<String>,
    remedy: &'static str,
    opened: OnceLock<Result<(libloading::Library, String)>>,
}

impl Library {
    /// A library that people call `name`. The loader is asked for each of `file_names` in turn, and
    /// `remedy` is a sentence that says how to get it.
    ///
    /// # Safety
    /// - Whatever the loader finds under those names is sound to load into this process.
    pub const unsafe fn new(
        name: &'static str,
        file_names: fn() -> Vec<String>,
        remedy: &'static str,
    ) -> Self {
        Self { name, file_names, remedy, opened: OnceLock::new() }
    }

    /// What people call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Opens it, and returns the file name that worked.
    pub fn open(&self) -> Result<&str> {
        self.opened().map(|(_, file)| file.as_str())
    }

    /// Fails unless it can be opened and has every one of `symbols`.
    pub fn require(&self, symbols: &[&str]) -> Result<()> {
        // SAFETY: an address is not called.
        symbols
            .iter()
            .try_for_each(|symbol| unsafe { self.resolve::<*const ()>(&[symbol]) }.map(drop))
    }

    /// The first of `names` that it has.
    ///
    /// # Safety
    /// - `F` is the type of a pointer to each of them.
    pub(crate) unsafe fn resolve<F: Copy>(&self, names: &[&str]) -> Result<F> {
        let (library, file) = self.opened()?;
        // SAFETY: the caller's promise.
        let found = names.iter().find_map(|&name| unsafe { library.get::<F>(name) }.ok());
        found.map(|symbol| *symbol).ok_or_else(|| {
            Error::symbol_not_found(
                format!("{} ({file})", self.name),
                names.join(" or "),
                self.remedy,
            )
        })
    }

    fn opened(&self) -> Result<&(libloading::Library, String)> {
        self.opened.get_or_init(|| self.search()).as_ref().map_err(Error::clone)
    }

    #[cold]
    fn search(&self) -> Result<(libloading::Library, String)> {
        let files = (self.file_names)();
        let mut reason = None;
        for file in &files {
            // SAFETY: the promise of `new`.
            match unsafe { libloading::Library::new(file.as_str()) } {
                Ok(library) => return Ok((library, file.clone())),
                Err(error) => {
                    // A complaint about another file means that this one is there, but broken.
                    let text =
                        error.source().map_or_else(|| error.to_string(), ToString::to_string);
                    if reason.is_none() || !text.starts_with(file.as_str()) {
                        reason = Some(text);
                    }
                }
            }
        }
        Err(Error::library_not_found(self.name, files, reason.unwrap_or_default(), self.remedy))
    }
}

/// A function of a [`Library`], found when first needed. Only the calls that need a missing one
/// fail, and finding it again costs one load.
#[derive(Debug)]
pub struct Symbol<F> {
    library: &'static Library,
    names: &'static [&'static str],
    found: OnceLock<Result<F>>,
}

impl<F: Copy> Symbol<F> {
    /// The first of `names` that `library` has.
    ///
    /// # Safety
    /// - `F` is a function pointer with the signature of each of them, or is never called.
    pub const unsafe fn new(library: &'static Library, names: &'static [&'static str]) -> Self {
        Self { library, names, found: OnceLock::new() }
    }

    /// The function, or what was looked for and how to get it.
    #[inline(always)]
    pub fn get(&self) -> Result<F> {
        // SAFETY: the promise of `new`; the library is never closed.
        let found = self.found.get_or_init(|| unsafe { self.library.resolve(self.names) });
        found.as_ref().copied().map_err(Error::clone)
    }
}

/// Whether `name` is one of `names`, at compile time: for a list that [`Library::require`] checks.
pub const fn is_listed(name: &str, names: &[&str]) -> bool {
    let [first, rest @ ..] = names else {
        return false;
    };
    let (mut a, mut b) = (name.as_bytes(), first.as_bytes());
    while let ([x, after_a @ ..], [y, after_b @ ..]) = (a, b) {
        if *x != *y {
            break;
        }
        (a, b) = (after_a, after_b);
    }
    (a.is_empty() && b.is_empty()) || is_listed(name, rest)
}

/// The text that a C function left in `buffer`.
pub fn text_of(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// The text that a C function returned, which is empty for a null pointer.
///
/// # Safety
/// - `text` is null, or the address of a string that ends in a zero.
pub unsafe fn text_at(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}

/// Defines a `static` [`Library`] for each of a vendor's libraries, and `ALL`, which lists them.
///
/// # Safety
/// - As for [`Library::new`], which the `unsafe` of the invocation promises.
#[doc(hidden)]
#[macro_export]
macro_rules! libraries {
    (unsafe { $($item:ident: $name:literal, $file_names:expr, $remedy:literal;)* }) => {
        $(
            #[doc = concat!($name, ".")]
            // SAFETY: the invocation's promise.
            pub static $item: $crate::Library = unsafe {
                $crate::Library::new($name, || $file_names, concat!($remedy, ", or set ENQ_DEVICE=cpu"))
            };
        )*

        /// All of them.
        pub static ALL: &[&$crate::Library] = &[$(&$item),*];
    };
}
