//! The documented limits. Input past one is refused with `tooLarge`.

/// The largest protocol message, imported line or record body.
pub const MESSAGE_BYTES: usize = 64 << 20;
/// The largest imported file that is one JSON value, and so cannot be streamed.
pub const DOCUMENT_BYTES: u64 = 128 << 20;
/// How many JSON values a message, an imported line or a record body may hold. Each costs far more memory than text.
pub const MESSAGE_VALUES: usize = 1_000_000;
/// The same for an imported file that is one JSON value.
pub const DOCUMENT_VALUES: usize = 4_000_000;
/// The largest inline export. It fits in a message even if every byte needs an escape.
pub const INLINE_BYTES: usize = 31 << 20;
/// How deep arrays and objects may nest.
pub const NESTING: usize = 128;
/// The same for what is stored and passed on. A reader, a record and a bundle each wrap what was accepted.
pub const STORED_NESTING: usize = NESTING + 16;
/// Where a page stops, once it holds one item.
pub const PAGE_BYTES: usize = 4 << 20;
/// How many bindings a session may have. Each becomes an environment variable.
pub const BINDINGS: usize = 1000;
/// The longest session or entry id.
pub const ID_BYTES: usize = 256;
