//! The fused and merged kernels of a device: compiled in the background, shared by its queues, and evicted.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock, Weak};

use enq_backend::{Code, RawFunction, RawModule};

use super::recipe::{Interface, KernelSource, Recipe};
use crate::driver::{Driver, Object};
use crate::fusion::Fuser;
use crate::lru::LruCache;
use crate::scope::Scope;
use crate::{Error, Result, worker};

/// The most fused kernels that a device remembers. The one that was asked for longest ago is
/// forgotten first, and is unloaded once no plan or graph has it.
const MAX_FUSED_KERNELS: usize = 256;

/// Each compilation with its recipe, by the recipe's hash.
pub(crate) struct FusedKernels(LruCache<(Recipe, Arc<Compilation>)>);

impl Default for FusedKernels {
    fn default() -> Self {
        Self(LruCache::new(MAX_FUSED_KERNELS))
    }
}

/// A kernel that is being compiled, or the outcome of that. It is not compiled if the last reference
/// is dropped before its turn comes.
#[derive(Default)]
pub(crate) struct Compilation(OnceLock<Result<CompiledKernel>>);

/// A loaded kernel. Whoever launches it keeps it until the launch has finished.
pub(crate) struct CompiledKernel {
    pub(crate) function: RawFunction,
    pub(crate) interface: Interface,
    _module: Module,
}

struct Module {
    driver: Arc<Driver>,
    raw: RawModule,
}

/// Fails its compilation if it is dropped before that has an outcome, so that nobody waits for ever.
struct Pending(Weak<Compilation>);

impl FusedKernels {
    /// The compilation of `recipe`, and whether this call has started it. A failure is remembered as
    /// a success is.
    pub(crate) fn request(
        &mut self,
        driver: &Arc<Driver>,
        fuser: &'static dyn Fuser,
        recipe: Recipe,
    ) -> (Arc<Compilation>, bool) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&recipe);
        if let Some((_, compilation)) = self.0.get(hash).filter(|(known, _)| *known == recipe) {
            return (compilation.clone(), false);
        }
        let own = recipe.clone();
        let compilation = Compilation::start(driver, move |driver| own.write(fuser, driver));
        self.0.insert(hash, (recipe, compilation.clone()));
        (compilation, true)
    }
}

impl Compilation {
    /// Has a runtime thread `write` some code, compile it and load it. Until it begins, that keeps
    /// neither the result nor the device alive.
    fn start(
        driver: &Arc<Driver>,
        write: impl FnOnce(&Driver) -> Result<(KernelSource, Interface)> + Send + 'static,
    ) -> Arc<Self> {
        let compilation = Arc::default();
        let (pending, driver) = (Pending(Arc::downgrade(&compilation)), Arc::downgrade(driver));
        worker::compile(move || {
            let (Some(compilation), Some(driver)) = (pending.upgrade(), driver.upgrade()) else {
                return;
            };
            let outcome = &compilation.0;
            let compiled = Scope::Outside.run(|| {
                let kernel = CompiledKernel::load(&driver, write(&driver)?)?;
                outcome.get_or_init(|| Ok(kernel));
                Ok(())
            });
            if let Err(error) = compiled {
                outcome.get_or_init(|| Err(error));
            }
        });
        compilation
    }

    /// `None` until it has ended.
    pub(crate) fn outcome(&self) -> Option<Result<&CompiledKernel, &Error>> {
        self.0.get().map(Result::as_ref)
    }

    pub(crate) fn wait(&self) {
        self.0.wait();
    }
}

impl Pending {
    fn upgrade(&self) -> Option<Arc<Compilation>> {
        self.0.upgrade()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let reason = "too many are waiting, or the process is exiting";
        if let Some(compilation) = self.upgrade() {
            compilation.0.get_or_init(|| Err(Error::unsupported("compiling a kernel", reason)));
        }
    }
}

impl CompiledKernel {
    fn load(driver: &Arc<Driver>, (source, interface): (KernelSource, Interface)) -> Result<Self> {
        // SAFETY: it is source, which the compiler checks.
        let raw = unsafe { driver.load_unseen(Code::source(&source.text)) }?;
        driver.objects.add(Object::FusedKernel);
        let module = Module { driver: driver.clone(), raw };
        // SAFETY: the module is this device's.
        let found = unsafe { driver.backend().function(raw, &source.entry) };
        let (function, _) = found.map_err(|error| driver.note(error))?;
        Ok(Self { function, interface, _module: module })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let (driver, raw) = (self.driver.clone(), self.raw);
        worker::destroy(move || {
            // SAFETY: the module is this driver's, and its launches have finished.
            unsafe { driver.backend().unload(raw) };
            driver.objects.remove(Object::FusedKernel);
        });
    }
}
