//! Looks for erased secrets, and for their masks, in the bytes of a file.

use std::io::BufRead;

use crate::agents::kit::Input;
use crate::model::error::Result;
use crate::model::masking::{self, Masking, Patch, Secrets};

/// Whether `input` holds any of `secrets`.
pub fn are_in(input: &Input, secrets: &Secrets) -> Result<bool> {
    Ok(!secrets.is_empty() && !patches(input, secrets)?.is_empty())
}

/// Whether a secret has been masked in the file itself. A conversion of a masked session has other masks.
pub fn were_masked_in(input: &Input) -> Result<bool> {
    for line in input.read_from(0)?.split(b'\n') {
        if masking::has_long_mask(&line.map_err(|error| input.unreadable(error))?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The changes that would mask each secret in `input`.
pub(super) fn patches(input: &Input, secrets: &Secrets) -> Result<Vec<Patch>> {
    Masking::new(input.read_from(0)?, secrets.clone()).into_patches().map_err(|error| input.unreadable(error))
}
