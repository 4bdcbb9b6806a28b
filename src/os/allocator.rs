//! Settings for glibc's memory allocator. Other systems keep their own.
//!
//! Left alone, glibc adapts two limits to the largest block that has been freed. That goes wrong both ways for us. A
//! window's buffers go back to the system after each call, and have to be paged in again for the next. After an import,
//! each thread keeps tens of megabytes that it has freed.

/// Call it before any other thread starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn tune() {
    /// A block of this size or more goes back to the system as soon as it is freed.
    const LARGE_BLOCK_BYTES: libc::c_int = 1_536 << 10;
    /// How much freed memory a thread may keep for smaller blocks.
    const SPARE_BYTES: libc::c_int = 4 << 20;

    #[expect(unsafe_code, reason = "the standard library has no way to set these")]
    // SAFETY: `mallopt` takes no pointer, and refuses a value that is out of range.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, SPARE_BYTES);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn tune() {}

/// Gives all freed memory back to the system. It is worth its time only after much has been freed.
pub fn release_spare_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "the standard library has no way to ask for this")]
    // SAFETY: `malloc_trim` takes no pointer, and any thread may call it.
    unsafe {
        libc::malloc_trim(0);
    }
}
